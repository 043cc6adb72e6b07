//! What each word does to a text score, through the curves and the lexicon together.

mod deletions;
mod items;
mod shares;

pub use deletions::{Scorer, Table, deletion_effects};
pub use items::Items;
pub use shares::{Shares, word_shares};

use crate::text::Corpus;
use crate::{Error, Result};

/// Each word's cosines with the words of some curves.
#[derive(Clone, Copy)]
pub struct Cosines<'a> {
    /// A row for each word of the corpus. That of a word without a vector is minus infinity.
    values: &'a [f32],
    columns: usize,
}

impl<'a> Cosines<'a> {
    pub fn new(corpus: &Corpus, values: &'a [f32], columns: usize) -> Result<Self> {
        check(values.len() == corpus.words().len() * columns)?;
        Ok(Self { values, columns })
    }

    /// Empty for a token that moves no curve: a negated one, or one without a vector.
    #[inline]
    fn of(&self, token: u32) -> &'a [f32] {
        let row = &self.values[token as usize / 2 * self.columns..][..self.columns];
        if token.is_multiple_of(2) && row.first().is_some_and(|it| it.is_finite()) {
            row
        } else {
            &[]
        }
    }
}

fn check(fits: bool) -> Result<()> {
    fits.then_some(()).ok_or_else(|| Error::Invalid("the arrays do not match the texts".into()))
}
