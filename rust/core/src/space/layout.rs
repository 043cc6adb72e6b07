//! Which row of the matrix belongs to which feature.

use serde::Deserialize;

/// A row of the matrix, and how much of it goes into a sum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Feature {
    pub row: u32,
    pub weight: f32,
}

/// The two sides of a pair. They have rows of their own unless embeddings are shared.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Query,
    Answer,
}

/// Words, labels, buckets for ngrams of words, and character ngrams; and all four again for
/// answers, if not shared.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub words: usize,
    pub labels: usize,
    pub buckets: usize,
    pub char_ngrams: usize,
    pub ngrams: usize,
    pub sublinear: bool,
    pub shared: bool,
}

impl Layout {
    pub const MAX_ROWS: usize = crate::limits::SPACE_ROWS;

    pub fn rows_per_side(&self) -> usize {
        self.words + self.labels + self.buckets + self.char_ngrams
    }

    pub fn rows(&self) -> usize {
        self.rows_per_side() * if self.shared { 1 } else { 2 }
    }

    #[inline]
    pub fn first_row(&self, side: Side) -> u32 {
        if self.shared || side == Side::Query { 0 } else { self.rows_per_side() as u32 }
    }

    #[inline]
    pub fn label_row(&self, label: u32) -> u32 {
        self.words as u32 + label
    }

    #[inline]
    pub fn bucket_row(&self, ngram_hash: u64) -> u32 {
        (self.words + self.labels) as u32 + (ngram_hash % self.buckets as u64) as u32
    }

    #[inline]
    pub fn char_ngram_row(&self, place: u32) -> u32 {
        (self.words + self.labels + self.buckets) as u32 + place
    }
}
