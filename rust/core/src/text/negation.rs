//! Which tokens a negator such as "no" reaches: the next three, within its clause. As the answer to
//! a label, as in `fire: no`, it reaches the three before it.

use std::borrow::Cow;

use super::{Token, Tokens, Vocabulary};

/// In order. `n't` also stands for every word that ends so.
pub const NEGATORS: [&str; 22] = [
    "arent", "barely", "cannot", "cant", "couldnt", "didnt", "doesnt", "dont", "hardly", "isnt",
    "n't", "neither", "never", "no", "none", "nor", "not", "nothing", "wasnt", "without", "wont",
    "wouldnt",
];
pub(super) const CONTRACTION: &str = "n't";
const NEW_CLAUSE: [&str; 7] = ["although", "but", "except", "however", "though", "whereas", "yet"];
const REACH: usize = 3;
const SIEVE_BITS: u32 = 12;
/// These negate only as the answer to a label.
const ANSWERS: [&str; 3] = ["false", "n", "nil"];
/// A line that ends with one of these is complete.
const WHOLE: [&str; 2] = ["none", "nothing"];
/// Negators, and the next words with which they deny nothing.
const IDIOMS: [(&[&str], &[&str]); 3] = [
    (
        &["not", "isn't", "wasn't", "aren't", "weren't"],
        &["only", "just", "merely", "solely", "least"],
    ),
    (&["no"], &["doubt", "wonder", "matter", "fewer", "less"]),
    (&["without"], &["doubt"]),
];

pub(super) fn ends_clause(c: char) -> bool {
    matches!(c, '.' | ',' | ';' | ':' | '!' | '?' | '(' | ')' | '–' | '—' | '…')
        || matches!(
            c,
            '。' | '，' | '、' | '；' | '：' | '！' | '？' | '（' | '）' | '،' | '؟' | '।'
        )
}

/// With those of the fonts that a word processor exports.
pub(super) fn is_bullet(c: char) -> bool {
    matches!(c, '•' | '·' | '‣' | '⁃' | '∙' | '│' | '■'..='◦' | '❖' | '➢'..='➤')
        || matches!(c, '\u{f0a7}' | '\u{f0b7}' | '\u{f0d8}' | '\u{f0fc}')
}

#[derive(Clone)]
pub(super) struct Negation {
    /// The negators, then the words that start a new clause, then those that only answer.
    words: Vocabulary,
    negators: u32,
    answers: u32,
    /// By `sieve_place`, whether one of `words` is there. It rules out most tokens at little cost.
    sieve: Vec<bool>,
    has_contractions: bool,
    /// Whether line breaks, bullets, forms and idioms count, as they do from version 3 on.
    reads_layout: bool,
}

#[derive(PartialEq)]
enum Role {
    Negator,
    NewClause,
    Answer,
    Other,
}

impl Negation {
    pub fn new<'a>(negators: impl Iterator<Item = Cow<'a, str>>, version: u8) -> Self {
        let (mut words, reads_layout) = (Vocabulary::default(), version >= 3);
        negators.for_each(|word| add_spellings(&mut words, &word));
        let (negators, has_contractions) = (words.len() as u32, words.get(CONTRACTION).is_some());
        NEW_CLAUSE.iter().for_each(|word| add_spellings(&mut words, word));
        let answers = words.len() as u32;
        if reads_layout && words.get("no").is_some() {
            ANSWERS.iter().for_each(|word| add_spellings(&mut words, word));
        }
        let mut sieve = vec![false; 1 << SIEVE_BITS];
        words.iter().for_each(|word| sieve[sieve_place(word.into())] = true);
        Self { words, negators, answers, sieve, has_contractions, reads_layout }
    }

    /// Appends whether each token is negated. Stop words get no mark, and use up no reach.
    pub fn mark(&self, tokens: &Tokens, stopwords: &Vocabulary, is_negated: &mut Vec<bool>) {
        let is_kept = |token: Token| stopwords.is_empty() || stopwords.get(token).is_none();
        let (bytes, mut reach, mut first) = (tokens.text().as_bytes(), 0, 0);
        for (index, token) in tokens.iter().enumerate() {
            let may_be_contraction = bytes[tokens.span(index).end.saturating_sub(2)] == b'\'';
            if !((reach > 0) | self.sieve[sieve_place(token)] | may_be_contraction) {
                is_negated.extend(is_kept(token).then_some(false));
                continue;
            }
            let role = self.role(token);
            if reach > 0
                && (matches!(role, Role::Negator | Role::NewClause)
                    || self.breaks_before(tokens, index, index == first))
            {
                reach = 0;
            }
            let is_answer = matches!(role, Role::Negator | Role::Answer)
                && self.reads_layout
                && self.is_answer(tokens, index);
            if is_answer {
                let label = self.label(tokens, index).filter(|&it| is_kept(it)).take(REACH).count();
                let start = is_negated.len() - label;
                is_negated[start..].fill(true);
            }
            if is_kept(token) {
                is_negated.push(reach > 0);
                reach -= usize::from(reach > 0);
            }
            if role == Role::Negator
                && !is_answer
                && !(self.reads_layout && is_idiom(tokens, index))
            {
                (reach, first) = (REACH, index + 1);
            }
        }
    }

    #[inline]
    fn role(&self, token: Token) -> Role {
        match self.words.get(token) {
            Some(place) if place < self.negators => Role::Negator,
            Some(place) if place < self.answers => Role::NewClause,
            Some(_) => Role::Answer,
            None if self.has_contractions && is_contraction(token.text) => Role::Negator,
            None => Role::Other,
        }
    }

    /// Whether a clause ends before a token. Straight after a negator a line may merely wrap.
    fn breaks_before(&self, tokens: &Tokens, index: usize, follows_negator: bool) -> bool {
        let (before, gap) = (tokens.word(index - 1), tokens.gap_before(index));
        let may_wrap = || {
            let starts_line = index > 1 && line_breaks(tokens.gap_before(index - 1)) > 0;
            follows_negator && (is_unfinished(before) || !(starts_line || is_any(before, &WHOLE)))
        };
        is_break(before, gap)
            || self.reads_layout
                && (gap.contains(['|', '\x0c'])
                    || before.ends_with(|c| c == '|' || is_bullet(c))
                    || gap.as_bytes().array_windows().any(is_starred)
                    || line_breaks(gap) > 1
                    || gap.contains(['\n', '\r', '\t', '\x0b']) && !may_wrap())
    }

    /// Whether a token is the whole reply to the label before it, as in `fire: no`.
    fn is_answer(&self, tokens: &Tokens, index: usize) -> bool {
        if !follows_label(tokens, index) || is_idiom(tokens, index) {
            return false;
        }
        let (word, next) = (tokens.word(index), index + 1);
        if next == tokens.len() || is_any(word, &["none"]) {
            return true;
        }
        // On one line of a form, the next label follows at once: `fire: no smoke: yes`.
        let is_reply = |at: usize| {
            let word = tokens.word(at);
            follows_label(tokens, at)
                && (is_any(word, &["yes"]) || self.role(word.into()) == Role::Negator)
        };
        self.breaks_before(tokens, next, is_unfinished(word))
            || is_any(word, &["no"]) && (next + 1..tokens.len()).take(REACH).any(is_reply)
    }

    /// The tokens of the clause before an answer, from the last.
    fn label<'a>(&self, tokens: &'a Tokens, answer: usize) -> impl Iterator<Item = Token<'a>> {
        let is_in_clause = move |&at: &usize| {
            (at + 1 == answer || !self.breaks_before(tokens, at + 1, false))
                && self.role(tokens.word(at).into()) == Role::Other
        };
        (0..answer).rev().take_while(is_in_clause).map(|at| tokens.word(at).into())
    }
}

#[inline]
fn sieve_place(token: Token) -> usize {
    (token.head.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SIEVE_BITS)) as usize
}

#[inline]
fn is_contraction(word: &str) -> bool {
    let ending = word.as_bytes().last_chunk::<3>();
    ending.is_some_and(|it| it[1] == b'\'' && it.eq_ignore_ascii_case(CONTRACTION.as_bytes()))
}

fn is_any(word: &str, words: &[&str]) -> bool {
    words.iter().any(|it| it.eq_ignore_ascii_case(word))
}

/// Whether a negator needs more words, so that a line which ends with it has only wrapped.
fn is_unfinished(negator: &str) -> bool {
    is_contraction(negator) || is_any(negator, &["not", "cannot", "without", "nor"])
}

/// Whether a negator only seems to negate: `No 5`, `not only`, `no doubt`.
fn is_idiom(tokens: &Tokens, index: usize) -> bool {
    if index + 1 == tokens.len() {
        return false;
    }
    let (word, next) = (tokens.word(index), tokens.word(index + 1));
    let gap = tokens.gap_before(index + 1);
    // `2nd` and `3rd` are no house numbers, as `5a` is.
    let digits = next.strip_suffix(char::is_alphabetic).unwrap_or(next);
    let is_number = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
    if is_number && is_any(word, &["no"]) {
        return gap.bytes().all(|it| b" .#".contains(&it));
    }
    gap.trim().is_empty() && IDIOMS.iter().any(|it| is_any(word, it.0) && is_any(next, it.1))
}

/// Whether what stands before a token is what a form puts after a label.
fn follows_label(tokens: &Tokens, index: usize) -> bool {
    index > 0 && {
        let gap = tokens.gap_before(index);
        match gap.trim_matches(|c: char| c.is_whitespace() || "\"'*)".contains(c)) {
            ":" | "?" | "?:" | "=" => true,
            "-" => gap.len() > 1,
            "" => tokens.word(index - 1).ends_with([':', '?']),
            _ => false,
        }
    }
}

fn line_breaks(gap: &str) -> usize {
    gap.matches('\n').count().max(gap.matches('\r').count())
}

/// A star between spaces is a bullet. One that touches a word is emphasis.
fn is_starred([before, byte, after]: &[u8; 3]) -> bool {
    *byte == b'*' && before.is_ascii_whitespace() && after.is_ascii_whitespace()
}

/// For a tokenizer that keeps letter case.
fn add_spellings(words: &mut Vocabulary, word: &str) {
    let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
    for spelling in [word.to_owned(), first.to_uppercase() + rest, word.to_uppercase()] {
        words.insert(&spelling);
    }
}

/// Whether a clause ends after the token `before`, which holds its own punctuation if the text was
/// split at spaces. A hyphen joins, but one beside a space is a dash.
fn is_break(before: &str, gap: &str) -> bool {
    before.ends_with(ends_clause) || gap.contains(|c| ends_clause(c) || (c == '-' && gap.len() > 1))
}

#[cfg(test)]
mod tests {
    use crate::text::{Split, Text, Tokenizer, TokenizerSettings, Tokens};

    /// The tokens, with the negated ones in brackets.
    fn marked(text: &str, settings: TokenizerSettings) -> String {
        let (mut tokens, mut marks) = (Tokens::default(), Vec::new());
        Tokenizer::new(settings).tokenize_marked(Text::Raw(text), &mut tokens, &mut marks);
        assert_eq!(tokens.len(), marks.len());
        let show = |(token, is_negated): (super::Token, bool)| {
            if is_negated { format!("[{}]", token.text) } else { token.text.to_owned() }
        };
        tokens.iter().zip(marks).map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_negator_reaches_three_tokens_of_its_clause() {
        for (text, expected) in [
            ("No fire in the basement", "no [fire] [in] [the] basement"),
            ("no fire, water", "no [fire] water"),
            ("No. 5 boiler", "no 5 boiler"),
            ("№ 5 boiler, nº7 pump", "no 5 boiler no 7 pump"),
            ("no fire but smoke", "no [fire] but smoke"),
            ("no fire - smoke", "no [fire] smoke"),
            ("not 1,000 x-rays", "not [1,000] [x] [rays]"),
            ("it didn’t burn; it does n't leak", "it didn't [burn] it does n't [leak]"),
            ("neither hail nor wind hit us here", "neither [hail] nor [wind] [hit] [us] here"),
            ("no café… tea", "no [café] tea"),
            ("no 🔥, smoke", "no [🔥] smoke"),
            ("no 火，水", "no [火] 水"),
            ("no fire—smoke", "no [fire] smoke"),
        ] {
            assert_eq!(marked(text, TokenizerSettings::default()), expected);
        }
    }

    #[test]
    fn a_line_a_block_or_a_bullet_ends_a_negation() {
        for gap in [
            "\n",
            "\r\n",
            "\r",
            "\t",
            "\u{2028}",
            "\u{85}",
            " | ",
            "|",
            "｜",
            " • ",
            "•",
            " · ",
            " * ",
            " ▪ ",
            "\u{f0b7} ",
            "<br>",
            "<BR />",
            "</p><p>",
            "</li><li>",
            "</td><td>",
            "<div>",
        ] {
            for (word, folded) in [("Injuries", "injuries"), ("Αίμα😀x", "αίμα] [😀] [x")]
            {
                let found = marked(&format!("No {word}{gap}Tornado"), Default::default());
                assert_eq!(found, format!("no [{folded}] tornado"), "{gap:?}");
            }
            let found = marked(&format!("no é{gap}é"), Default::default());
            assert_eq!(found, "no [é] é", "{gap:?}");
        }
    }

    #[test]
    fn wrapped_lines_forms_and_idioms_are_read_as_a_person_reads_them() {
        for (text, expected) in [
            ("was not\ndamaged", "was not [damaged]"),
            ("there was no\r\n  fire\nhail", "there was no [fire] hail"),
            ("result: not<br>damaged", "result not [damaged]"),
            ("it wasnt\nwet", "it wasn't [wet]"),
            ("no <b>fire</b> or *hail*", "no [fire] [or] [hail]"),
            ("hurt or not\n\nfire", "hurt or not fire"),
            ("hurt or not\n* fire", "hurt or not fire"),
            ("<td>hurt</td><td>no</td><td>fire</td>", "hurt no fire"),
            ("hurt\nno\nfire", "hurt no fire"),
            ("injuries none\nfire", "injuries none fire"),
            ("no problem :) fire", "no [problem] :) fire"),
            ("Depot No 5 tornado", "depot no 5 tornado"),
            ("unit no #12b fire", "unit no 12b fire"),
            ("site: No. 5 boiler", "site no 5 boiler"),
            ("no 3rd party", "no [3rd] [party]"),
            ("not only fire but also smoke", "not only fire but also smoke"),
            ("it isnt just wet", "it isn't just wet"),
            ("no doubt arson", "no doubt arson"),
            ("it doesn't matter", "it doesn't [matter]"),
            ("at school. fire: no", "at school [fire] no"),
            ("fire: no\nhail: yes", "[fire] no hail yes"),
            ("fire: no water damage: yes", "[fire] no water damage yes"),
            ("Was anyone badly hurt? No. Fire", "was [anyone] [badly] [hurt] no fire"),
            ("<b>Fire:</b> N | hail=false, wind - nil", "[fire] n [hail] false [wind] nil"),
            ("{\"fire\": \"no\", \"hail\": 1}", "[fire] no hail 1"),
            ("damage: none reported", "[damage] none reported"),
            ("fire: no damage", "fire no [damage]"),
            ("fire: n/a, false alarm", "fire n a false alarm"),
        ] {
            assert_eq!(marked(text, TokenizerSettings::default()), expected);
        }
    }

    #[test]
    fn version_2_ends_a_negation_only_at_punctuation() {
        let text = "no harm\n| fire. No 5, not only, hasnt hit. fire: no";
        assert_eq!(
            marked(text, TokenizerSettings { version: 2, ..Default::default() }),
            "no [harm] [fire] no [5] not [only] hasnt hit fire no"
        );
    }

    #[test]
    fn the_other_settings_are_respected() {
        let default = TokenizerSettings::default;
        let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        let stopping = TokenizerSettings { stopwords: words(&["no", "the"]), ..default() };
        assert_eq!(
            marked("no fire in the hall today", stopping.clone()),
            "[fire] [in] [hall] today"
        );
        assert_eq!(marked("big fire in the hall: no", stopping), "big [fire] [in] [hall]");
        let verbatim =
            TokenizerSettings { lowercase: false, split: Split::Whitespace, ..default() };
        assert_eq!(marked("NO fire, Not wet", verbatim), "NO [fire,] Not [wet]");
        let spaced = TokenizerSettings { split: Split::Whitespace, ..default() };
        assert_eq!(marked("no harm\nhail\nfire: no", spaced), "no [harm] hail [fire:] no");
        let dutch = TokenizerSettings { negators: words(&["Geen"]), ..default() };
        assert_eq!(marked("no, isn't it? geen brand", dutch), "no isn't it geen [brand]");
    }
}
