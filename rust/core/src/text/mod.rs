//! From raw text to tokens, ngram hashes and word ids.

pub(crate) mod ascii;
mod compatible;
mod corpus;
mod entries;
mod markup;
mod negation;
pub mod ngrams;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod plain;
mod signs;
mod simplified;
mod tokenizer;
mod tokens;
mod unicode;
mod unspaced;
mod vocabulary;

pub use corpus::{Corpus, Reading};
pub(crate) use entries::{Compounds, Entries, parts};
pub use markup::without_tags;
pub use negation::NEGATORS;
pub use tokenizer::{Split, Tokenizer, TokenizerSettings};
pub use tokens::{Token, Tokens};
pub(crate) use unspaced::is_ideograph;
pub use vocabulary::Vocabulary;

/// One row of a text column.
#[derive(Clone, Copy, Debug)]
pub enum Text<'a> {
    Null,
    Raw(&'a str),
    /// Tokens that the user has split already.
    Split(&'a [&'a str]),
}

impl Text<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self, Text::Null)
    }

    /// The number of bytes, with one separator after each string.
    pub fn size(&self) -> usize {
        match self {
            Text::Null => 1,
            Text::Raw(text) => text.len() + 1,
            Text::Split(tokens) => tokens.iter().map(|token| token.len() + 1).sum(),
        }
    }
}

/// A generous guess, for reserving memory.
pub fn expected_tokens(texts: &[Text]) -> usize {
    texts.iter().map(Text::size).sum::<usize>() / 4
}

/// Refuses texts whose tokens would not fit in memory at `T` each. A column can repeat one long
/// string a million times at no cost, so its own size is no bound.
pub fn claim_tokens<T>(texts: &[Text], ngram_order: usize) -> crate::Result<()> {
    /// More than any language averages, so that no job that would fit is refused.
    const BYTES_PER_TOKEN: usize = 16;
    let features = |text: &Text| {
        let tokens = text.size() / BYTES_PER_TOKEN;
        tokens * ngram_order.min(tokens.div_ceil(2))
    };
    crate::memory::claim::<T>(texts.iter().map(features).sum(), 1)
}

/// The texts in about `count` consecutive parts of equal size; fewer where threads would not pay.
pub fn partition<'t, 'a>(texts: &'t [Text<'a>], count: usize) -> Vec<&'t [Text<'a>]> {
    const SMALLEST_PART: usize = 32 << 10;
    let target = (texts.iter().map(Text::size).sum::<usize>() / count + 1).max(SMALLEST_PART);
    let mut size = 0;
    let is_last = |text: &Text| {
        size += text.size();
        let full = size >= target;
        size = if full { 0 } else { size };
        full
    };
    texts.split_inclusive(is_last).collect()
}
