//! Which tokens a negator such as "no" reaches: the next three, within its clause.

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

pub(super) fn ends_clause(c: char) -> bool {
    matches!(c, '.' | ',' | ';' | ':' | '!' | '?' | '(' | ')' | '–' | '—' | '…')
        || matches!(
            c,
            '。' | '，' | '、' | '；' | '：' | '！' | '？' | '（' | '）' | '،' | '؟' | '।'
        )
}

#[derive(Clone)]
pub(super) struct Negation {
    /// The negators, and then the words that start a new clause.
    words: Vocabulary,
    negators: u32,
    has_contractions: bool,
}

impl Negation {
    pub fn new<'a>(negators: impl Iterator<Item = Cow<'a, str>>) -> Self {
        let mut words = Vocabulary::default();
        negators.for_each(|word| add_spellings(&mut words, &word));
        let (negators, has_contractions) = (words.len() as u32, words.get(CONTRACTION).is_some());
        NEW_CLAUSE.iter().for_each(|word| add_spellings(&mut words, word));
        Self { words, negators, has_contractions }
    }

    /// Appends whether each token is negated. Stop words get no mark, and use up no reach.
    pub fn mark(&self, tokens: &Tokens, stopwords: &Vocabulary, is_negated: &mut Vec<bool>) {
        let (mut reach, mut before) = (0, "");
        for (index, token) in tokens.iter().enumerate() {
            let place = self.words.get(token);
            let is_negator =
                place.is_some_and(|it| it < self.negators) || self.is_contraction(token);
            if reach > 0
                && (is_negator || place.is_some() || is_break(before, tokens.gap_before(index)))
            {
                reach = 0;
            }
            if stopwords.is_empty() || stopwords.get(token).is_none() {
                is_negated.push(reach > 0);
                reach -= usize::from(reach > 0);
            }
            (reach, before) = (if is_negator { REACH } else { reach }, token.text);
        }
    }

    #[inline]
    fn is_contraction(&self, token: Token) -> bool {
        let ending = token.text.as_bytes().last_chunk::<3>();
        ending.is_some_and(|it| it[1] == b'\'' && it.eq_ignore_ascii_case(CONTRACTION.as_bytes()))
            && self.has_contractions
    }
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
    fn the_other_settings_are_respected() {
        let default = TokenizerSettings::default;
        let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        let stopping = TokenizerSettings { stopwords: words(&["no", "the"]), ..default() };
        assert_eq!(marked("no fire in the hall today", stopping), "[fire] [in] [hall] today");
        let verbatim =
            TokenizerSettings { lowercase: false, split: Split::Whitespace, ..default() };
        assert_eq!(marked("NO fire, Not wet", verbatim), "NO [fire,] Not [wet]");
        let dutch = TokenizerSettings { negators: words(&["Geen"]), ..default() };
        assert_eq!(marked("no, isn't it? geen brand", dutch), "no isn't it geen [brand]");
    }
}
