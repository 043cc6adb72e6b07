//! Which row of the matrix belongs to which feature.

use serde::Deserialize;

use crate::text::ngrams::extend_hash;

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

/// Words, then labels, then ngram buckets; and all three again for answers, if not shared.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub words: usize,
    pub labels: usize,
    pub buckets: usize,
    pub ngrams: usize,
    pub shared: bool,
}

impl Layout {
    pub const MAX_ROWS: usize = crate::limits::SPACE_ROWS;

    pub fn rows_per_side(&self) -> usize {
        self.words + self.labels + self.buckets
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

    /// Visits the row of every run of two to `ngrams` words, given the words' hashes.
    #[inline]
    pub fn for_each_ngram(&self, hashes: &[u64], mut visit: impl FnMut(u32)) {
        for (start, &first) in hashes.iter().enumerate() {
            let mut hash = first;
            for &next in hashes[start + 1..].iter().take(self.ngrams - 1) {
                hash = extend_hash(hash, next);
                visit(self.bucket_row(hash));
            }
        }
    }
}
