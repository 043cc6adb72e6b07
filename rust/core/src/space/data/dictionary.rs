//! The words and labels that earn a row.

use std::cmp::Reverse;

use crate::parallel;
use crate::text::ngrams::word_hash;
use crate::text::{Token, Vocabulary};

/// Set in the token id of a label. Words and labels are numbered apart, so they never collide.
pub(super) const LABEL: u32 = 1 << 31;
const DROPPED: u32 = u32::MAX;

/// Symbols as they are read, and how often each occurs in the training rows.
#[derive(Default)]
pub(super) struct Tally {
    pub symbols: Vocabulary,
    pub counts: Vec<u64>,
    /// The first symbols come from the model that training starts from, and are always kept.
    inherited: usize,
}

impl Tally {
    pub fn inheriting(symbols: &Vocabulary) -> Self {
        Self { symbols: symbols.clone(), counts: Vec::new(), inherited: symbols.len() }
    }

    /// The ids to keep, commonest first. Ties go by spelling, as ids depend on the batches.
    fn ranked(&mut self, min_count: u64) -> Vec<u32> {
        self.counts.resize(self.symbols.len(), 0);
        let is_kept = |&id: &usize| id < self.inherited || self.counts[id] >= min_count;
        let key = |id| {
            let symbol = self.symbols.word(id as u32);
            (Reverse(self.counts[id]), Token::from(symbol).head.swap_bytes(), symbol, id as u32)
        };
        let mut keys: Vec<_> = (0..self.counts.len()).filter(is_kept).map(key).collect();
        parallel::pool()
            .install(|| rayon::slice::ParallelSliceMut::par_sort_unstable(&mut keys[..]));
        keys.into_iter().map(|(.., id)| id).collect()
    }
}

pub struct Dictionary {
    pub words: Vocabulary,
    pub labels: Vocabulary,
    /// For each word, then each label.
    pub counts: Vec<u64>,
    word_rows: Vec<u32>,
    label_rows: Vec<u32>,
    /// Of every word read, since rare ones still take part in ngrams.
    hashes: Vec<u64>,
}

impl Dictionary {
    pub(super) fn new(words: Tally, labels: Tally, min_counts: [u64; 2]) -> Self {
        let hashes = words.symbols.iter().map(word_hash).collect();
        let mut counts = Vec::new();
        let mut keep = |mut tally: Tally, min_count| {
            let (ranked, mut rows) = (tally.ranked(min_count), vec![DROPPED; tally.symbols.len()]);
            for &id in &ranked {
                rows[id as usize] = counts.len() as u32;
                counts.push(tally.counts[id as usize]);
            }
            (ranked.iter().map(|&id| tally.symbols.word(id)).collect(), rows)
        };
        let (words, word_rows) = keep(words, min_counts[0]);
        let (labels, label_rows) = keep(labels, min_counts[1]);
        Self { words, labels, counts, word_rows, label_rows, hashes }
    }

    /// The row of a token, unless it is too rare to have one.
    #[inline]
    pub fn row(&self, id: u32) -> Option<u32> {
        let rows = if id & LABEL == 0 { &self.word_rows } else { &self.label_rows };
        Some(rows[(id & !LABEL) as usize]).filter(|&row| row != DROPPED)
    }

    #[inline]
    pub fn word_row(&self, id: u32) -> Option<u32> {
        self.word_rows.get(id as usize).copied().filter(|&row| row != DROPPED)
    }

    /// A label has none.
    #[inline]
    pub fn hash(&self, id: u32) -> Option<u64> {
        self.hashes.get(id as usize).copied()
    }
}
