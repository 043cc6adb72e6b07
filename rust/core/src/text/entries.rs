//! From tokens to the entries of a table that was made with other rules: it may have `x-ray`,
//! which is two tokens, and lack `neighbor's`, which is one.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::negation::{CONTRACTION, ends_clause};
use super::unspaced::{self, Script};
use super::{Split, Token, Tokens, Vocabulary, ascii, signs};

/// The most tokens, or parts of a token, that an entry is looked for in.
const LONGEST: usize = 6;

/// What a table tells about its entries.
pub trait Entries: Sync {
    fn has(&self, token: &str) -> bool;
    fn compounds(&self) -> &Compounds;
}

/// What rules out most spans of a text without a search of the table.
#[derive(Default)]
pub struct Compounds {
    /// Of each entry that is more than a token, the rest from each of its words on.
    endings: Vocabulary,
    /// The last token of each of those.
    lasts: Vocabulary,
    /// Whether any entry has a space, as `new york` does.
    has_phrases: bool,
}

impl Compounds {
    pub fn add(&mut self, entry: &str) {
        const MOST_BYTES: usize = 64;
        let is_gap = |c: char| c == ' ' || c.is_ascii_punctuation();
        if entry.len() > MOST_BYTES || !entry.contains(is_gap) {
            return;
        }
        let mut tokens = Tokens::default();
        ascii::split(entry, Split::Words, false, &mut tokens);
        if tokens.is_empty() || tokens.span(0).len() == entry.len() {
            return;
        }
        self.lasts.insert(&tokens.text()[tokens.span(tokens.len() - 1)]);
        self.has_phrases |= entry.contains(' ');
        let starts = entry.match_indices(is_gap).map(|(at, _)| at + 1).chain([0]);
        starts.for_each(|start| _ = self.endings.insert(&entry[start..]));
    }

    /// Outside ASCII, words can meet with nothing between them.
    #[inline]
    fn may_end_with(&self, span: &str) -> bool {
        !span.is_ascii() || self.endings.get(span).is_some()
    }
}

/// Visits each token, or else its parts, and then any entries that end with it, each with the
/// index of the token that it starts in. `c++` also gives `c`.
#[inline]
pub(super) fn for_each(
    tokens: &Tokens,
    table: &dyn Entries,
    is_raw: bool,
    mut visit: impl FnMut(usize, Token),
) {
    let (bytes, Compounds { lasts, has_phrases, .. }) =
        (tokens.text().as_bytes(), table.compounds());
    let may_have_runs = unspaced::may_be_in(tokens.text());
    let may_join = is_raw && (may_have_runs || !lasts.is_empty());
    let mut joiners = memchr::memchr2_iter(b'\'', b'_', bytes);
    let mut joiner = joiners.next().unwrap_or(usize::MAX);
    for (index, token) in tokens.iter().enumerate() {
        let Range { start, end } = tokens.span(index);
        let may_be_unspaced = may_have_runs && !token.text.is_ascii();
        if is_raw && let Some(word) = signs::unsigned(token.text) {
            if word != token.text && table.has(word) {
                visit(index, word.into());
            }
            visit(index, token);
        } else if (joiner < end || may_be_unspaced)
            && let found @ [_, ..] = &parts(token.text, table)[..]
        {
            found.iter().for_each(|&part| visit(index, part.into()));
        } else {
            visit(index, token);
        }
        if joiner < end {
            joiner = joiners.find(|&at| at >= end).unwrap_or(usize::MAX);
        }
        let stands_alone = (bytes[start.saturating_sub(1)] <= b' ') & (bytes[end] <= b' ');
        if (may_join & (has_phrases | !stands_alone))
            && (may_be_unspaced || lasts.get(token).is_some())
        {
            for_each_joined(tokens, index, table, &mut visit);
        }
    }
}

/// The entries that end with the `last` token, or with the punctuation after it.
fn for_each_joined(
    tokens: &Tokens,
    last: usize,
    table: &dyn Entries,
    visit: &mut impl FnMut(usize, Token),
) {
    let (text, own, compounds) = (tokens.text(), tokens.span(last), table.compounds());
    let is_mark = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_punctuation);
    let after = (own.end..own.end + 2).take_while(|&at| is_mark(at)).count();
    // `fire.` and `"fire"` are the word `fire`, even in a table that has them. `c++` is not `c`.
    let is_new = |entry: &&str| {
        let bare = || entry.trim_matches(|c| ends_clause(c) || c == '"' || c == '\'');
        entry.len() > own.len()
            && table.has(entry)
            && (bare().len() > own.len() || !table.has(&text[own.clone()]))
    };
    // A gap with letters holds a stop word.
    let joins = |byte: u8| byte.is_ascii_punctuation() || (byte == b' ' && compounds.has_phrases);
    for end in (own.end..own.end + after + 1).rev() {
        let mut is_found = false;
        for first in (last.saturating_sub(LONGEST - 1)..last + 1).rev() {
            let start = tokens.span(first).start;
            if !compounds.may_end_with(&text[start..end]) {
                break;
            }
            let starts = start.checked_sub(1).filter(|&at| is_mark(at)).into_iter().chain([start]);
            if let Some(entry) = starts.map(|start| &text[start..end]).find(is_new) {
                visit(first, entry.into());
                is_found = true;
            }
            if first == 0 || !tokens.gap_before(first).bytes().all(joins) {
                break;
            }
        }
        // A table may have both `u.s.` and `u.s`.
        if is_found {
            return;
        }
    }
}

/// The longest entries within a token that is none itself, and the words between them. Empty if
/// there is no such entry. Parts meet at apostrophes, underscores and in scripts without spaces.
pub fn parts<'a>(token: &'a str, table: &dyn Entries) -> Vec<&'a str> {
    let is_joiner = |c: char| c == '\'' || c == '_';
    let is_cut = |c: char| is_joiner(c) || (Script::of(c).is_some() && !is_combining_mark(c));
    if !token.contains(is_cut) || table.has(token) {
        return Vec::new();
    }
    // `won't` is not `won`, and is `wo` only in a table that was made that way.
    if let Some(verb) = token.strip_suffix(CONTRACTION) {
        let parts = [verb, CONTRACTION];
        return if parts.iter().all(|it| table.has(it)) { parts.into() } else { Vec::new() };
    }
    let inner = token.char_indices().skip(1);
    let inner = inner.filter(|&(at, c)| is_cut(c) || token[..at].ends_with(is_joiner));
    let cuts: Vec<usize> =
        [0].into_iter().chain(inner.map(|it| it.0)).chain([token.len()]).collect();
    let is_entry = |part: &str| !part.chars().all(is_joiner) && table.has(part);
    // What is left of `'s` or `l'` is no word.
    let unknown =
        |span: Range<usize>| Some(token[span].trim_matches(is_joiner)).filter(|it| it.len() > 2);
    let (mut parts, mut done, mut at) = (Vec::new(), 0, 0);
    while at + 1 < cuts.len() {
        let mut ends = (at + 1..cuts.len().min(at + LONGEST + 1)).rev();
        let Some(end) = ends.find(|&end| is_entry(&token[cuts[at]..cuts[end]])) else {
            at += 1;
            continue;
        };
        parts.extend(unknown(done..cuts[at]).into_iter().chain([&token[cuts[at]..cuts[end]]]));
        (done, at) = (cuts[end], end);
    }
    parts.extend(unknown(done..token.len()).filter(|_| done > 0));
    parts
}
