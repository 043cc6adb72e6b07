//! The words of scripts that put no space between them, from the dictionaries of `icu_segmenter`.
//!
//! A run is cut into its likeliest words, as ICU4C cuts it. The crate's own iterator takes the
//! longest word each time, and needs time that grows with the square of a run's length.

use std::sync::LazyLock;

use icu_collections::char16trie::{Char16TrieIterator as Cursor, TrieResult};
use icu_provider::prelude::*;
use icu_segmenter::provider::{
    Baked, SegmenterDictionaryAutoV1, SegmenterDictionaryExtendedV1, UCharDictionaryBreakData,
};
use unicode_normalization::char::is_combining_mark;

use super::{Tokens, compatible};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Script {
    /// With hiragana. Unicode's word rules keep a run of katakana whole, which serves.
    Han,
    Thai,
    Lao,
    Burmese,
    Khmer,
}

impl Script {
    /// Of its letters and their marks, but not its digits and punctuation.
    #[inline]
    pub fn of(c: char) -> Option<Self> {
        Some(match c as u32 {
            ..0xe01 => return None,
            0x4e00..=0x9fff | 0x3400..=0x4dbf | 0x20000..=0x33479 | 0x3005 | 0x3007 => Self::Han,
            0x3041..=0x3096 | 0x309d..=0x309e => Self::Han,
            0xe01..=0xe3a | 0xe40..=0xe4e => Self::Thai,
            0xe81..=0xece | 0xedc..=0xedf => Self::Lao,
            0x1000..=0x103f | 0x1050..=0x108f => Self::Burmese,
            0x1780..=0x17d3 | 0x17d7 | 0x17dc..=0x17dd => Self::Khmer,
            _ => return None,
        })
    }
}

/// Whether this is a Chinese character, which has a meaning of its own, or hiragana.
pub fn is_ideograph(c: char) -> bool {
    Script::of(c) == Some(Script::Han)
}

/// The lowest byte that starts a character of these scripts.
const FIRST_LEAD: u8 = 0xe0;

/// A quick test, which rules out most texts of other scripts.
pub(super) fn may_be_in(text: &str) -> bool {
    text.bytes().fold(0, u8::max) >= FIRST_LEAD
}

/// What comes before the first run of such a script, the run, and what follows.
pub(super) fn next_run(text: &str) -> Option<(&str, &str, &str)> {
    /// Bounds the memory of a text that has neither spaces nor punctuation.
    const MOST_CHARACTERS: usize = 1 << 14;
    let script_at = |at: usize| Some((at, Script::of(text[at..].chars().next()?)?));
    let long_characters = text.bytes().enumerate().filter(|&(_, byte)| byte >= FIRST_LEAD);
    let (start, script) = long_characters.map(|(at, _)| at).find_map(script_at)?;
    let run = text[start..].chars().take(MOST_CHARACTERS);
    let len: usize = run.take_while(|&c| Script::of(c) == Some(script)).map(char::len_utf8).sum();
    Some((&text[..start], &text[start..start + len], &text[start + len..]))
}

/// The cheapest way from a place in a run to its end.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    cost: u32,
    /// Of the first word, in bytes.
    len: u32,
    is_known: bool,
}

/// The Han dictionary gives each word a cost of up to 255: the negative log of its frequency.
const UNKNOWN_COST: u32 = 255;
/// The others give none, so the fewest words win.
const LEAST_COST: u32 = 1;

/// Appends the words of a run.
pub(super) fn split(run: &str, version: u8, tokens: &mut Tokens) {
    let Some(script) = run.chars().next().and_then(Script::of) else { return };
    let (is_han, mut steps) = (script == Script::Han, std::mem::take(&mut tokens.steps));
    let may_end = |at: usize| is_han || !run[at..].starts_with(is_combining_mark);
    // The Lao dictionary has some words with a letter whole, and others with its two parts.
    let has_forks = script == Script::Lao && version >= 3;
    let parts = |c: char| if has_forks { compatible::parts_of(c) } else { None };
    let mut forks = Vec::new();
    steps.clear();
    steps.resize(run.len() + 1, Step::default());
    let mut next = run.len();
    for (start, first) in run.char_indices().rev().filter(|&(at, _)| at == 0 || may_end(at)) {
        let len = (next - start) as u32;
        let mut best = Step { cost: steps[next].cost + UNKNOWN_COST, len, is_known: false };
        let ((mut cursor, mut found), mut end) = (enter(script, first), start + first.len_utf8());
        forks.extend(parts(first).map(|(head, tail)| (enter(script, head).0, tail, end)));
        loop {
            if let TrieResult::Intermediate(cost) | TrieResult::FinalValue(cost) = found
                && let cost = steps[end].cost + (cost as u32).max(LEAST_COST)
                && cost <= best.cost
                && may_end(end)
            {
                best = Step { cost, len: (end - start) as u32, is_known: true };
            }
            let goes_on = matches!(found, TrieResult::Intermediate(_) | TrieResult::NoValue);
            if let Some(c) = run[end..].chars().next().filter(|_| goes_on) {
                end += c.len_utf8();
                if let Some((head, tail)) = parts(c) {
                    let mut fork = cursor.clone();
                    fork.next(head);
                    forks.push((fork, tail, end));
                }
                found = cursor.next(c);
            } else if let Some((fork, tail, fork_end)) = forks.pop() {
                (cursor, end) = (fork, fork_end);
                found = cursor.next(tail);
            } else {
                break;
            }
        }
        // Unknown letters in a row are one word, such as a name. An ideograph is a word alone.
        if !is_han && !best.is_known && !steps[next].is_known {
            best.len += steps[next].len;
        }
        (steps[start], next) = (best, start);
    }
    let mut start = 0;
    while start < run.len() {
        let word = &run[start..][..steps[start].len as usize];
        if is_han || word.contains(char::is_alphanumeric) {
            tokens.push(word);
        }
        start += word.len();
    }
    tokens.steps = steps;
}

/// A cursor after the first character of a word.
#[inline]
fn enter(script: Script, first: char) -> (Cursor<'static>, TrieResult) {
    const COMMON: std::ops::RangeInclusive<char> = '\u{4e00}'..='\u{9fff}';
    static ROOTS: LazyLock<[Cursor; 5]> = LazyLock::new(|| {
        let other = root::<SegmenterDictionaryExtendedV1>;
        let han = root::<SegmenterDictionaryAutoV1>("cjdict");
        [han, other("thaidict"), other("laodict"), other("burmesedict"), other("khmerdict")]
    });
    fn step(script: Script, first: char) -> (Cursor<'static>, TrieResult) {
        let mut cursor = ROOTS[script as usize].clone();
        let found = cursor.next(first);
        (cursor, found)
    }
    // The search among thousands of first characters would be half of the work.
    static ENTERED: LazyLock<Vec<(Cursor, TrieResult)>> =
        LazyLock::new(|| COMMON.map(|first| step(Script::Han, first)).collect());
    match COMMON.contains(&first) {
        true => ENTERED[first as usize - *COMMON.start() as usize].clone(),
        false => step(script, first),
    }
}

fn root<M>(name: &'static str) -> Cursor<'static>
where
    M: DataMarker<DataStruct = UCharDictionaryBreakData<'static>>,
    Baked: DataProvider<M>,
{
    let name = DataMarkerAttributes::from_str_or_panic(name);
    let id = DataIdentifierBorrowed::for_marker_attributes(name);
    let found = Baked.load(DataRequest { id, ..Default::default() }).ok();
    Cursor::new(&found.and_then(|it| it.payload.get_static()).expect("it is built in").trie_data)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::TokenizerSettings;
    use crate::text::plain::tokenize;

    fn list_words(start: &str, cursor: &Cursor, words: &mut Vec<String>) {
        for c in ('\u{e80}'..'\u{f00}').filter(|&c| Script::of(c).is_some()) {
            let mut cursor = cursor.clone();
            let found = cursor.next(c);
            if matches!(found, TrieResult::Intermediate(_) | TrieResult::FinalValue(_)) {
                words.push(format!("{start}{c}"));
            }
            if matches!(found, TrieResult::Intermediate(_) | TrieResult::NoValue) {
                list_words(&format!("{start}{c}"), &cursor, words);
            }
        }
    }

    #[test]
    fn every_lao_word_is_whole_however_the_dictionary_spells_it() {
        let mut words = Vec::new();
        list_words("", &root::<SegmenterDictionaryExtendedV1>("laodict"), &mut words);
        assert!(words.len() > 30_000);
        let cut = |version| {
            let settings = TokenizerSettings { version, ..Default::default() };
            words.iter().filter(|it| tokenize(it, &settings).len() > 1).collect::<Vec<_>>()
        };
        assert_eq!(cut(3), Vec::<&String>::new());
        assert!(cut(2).len() > 500);
    }
}
