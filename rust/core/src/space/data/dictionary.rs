//! The words and labels that earn a row.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::parallel;
use crate::text::ngrams::word_hash;
use crate::text::{Token, Vocabulary};

/// Set in the token id of a label. Words and labels are numbered apart, so they never collide.
pub(super) const LABEL: u32 = 1 << 31;
const DROPPED: u32 = u32::MAX;

/// Symbols as they are read.
#[derive(Default)]
pub(super) struct Symbols {
    pub symbols: Vocabulary,
    /// The first symbols come from the model that training starts from, and are always kept.
    inherited: usize,
}

impl Symbols {
    pub fn inheriting(symbols: &Vocabulary) -> Self {
        Self { symbols: symbols.clone(), inherited: symbols.len() }
    }

    /// The ids to keep, commonest first. Ties go by spelling, as ids depend on the batches.
    fn ranked(&self, counts: &[u64], min_count: u64) -> Vec<u32> {
        let is_kept = |&id: &usize| id < self.inherited || counts[id] >= min_count;
        let key = |id| {
            let symbol = self.symbols.word(id as u32);
            (Reverse(counts[id]), Token::from(symbol).head.swap_bytes(), symbol, id as u32)
        };
        let mut keys: Vec<_> = (0..counts.len()).filter(is_kept).map(key).collect();
        parallel::pool()
            .install(|| rayon::slice::ParallelSliceMut::par_sort_unstable(&mut keys[..]));
        keys.into_iter().map(|(.., id)| id).collect()
    }
}

/// How often each word and each label that was read occurs in the training rows.
#[derive(Default)]
pub(super) struct Counts([Vec<u64>; 2]);

impl Counts {
    pub fn resize(&mut self, words: &Symbols, labels: &Symbols) {
        self.0[0].resize(words.symbols.len(), 0);
        self.0[1].resize(labels.symbols.len(), 0);
    }

    pub fn add(&mut self, ids: &[u32]) {
        ids.iter().for_each(|&id| self.0[usize::from(id >= LABEL)][(id & !LABEL) as usize] += 1);
    }
}

/// All that was read. Rare words still take part in ngrams.
struct Read {
    kinds: [Symbols; 2],
    min_counts: [u64; 2],
    hashes: Vec<u64>,
}

pub struct Dictionary {
    pub words: Vocabulary,
    pub labels: Vocabulary,
    /// For each word, then each label.
    pub counts: Vec<u64>,
    word_rows: Vec<u32>,
    label_rows: Vec<u32>,
    read: Arc<Read>,
    read_counts: Counts,
}

impl Dictionary {
    pub(super) fn new(kinds: [Symbols; 2], counts: Counts, min_counts: [u64; 2]) -> Self {
        let hashes = kinds[0].symbols.iter().map(word_hash).collect();
        Self::choose(Arc::new(Read { kinds, min_counts, hashes }), counts)
    }

    /// The dictionary that some of the documents would have by themselves.
    pub(super) fn of_part<'a>(&self, documents: impl Iterator<Item = &'a [u32]>) -> Self {
        let mut counts = Counts::default();
        counts.resize(&self.read.kinds[0], &self.read.kinds[1]);
        documents.for_each(|ids| counts.add(ids));
        Self::choose(self.read.clone(), counts)
    }

    fn choose(read: Arc<Read>, mut read_counts: Counts) -> Self {
        read_counts.resize(&read.kinds[0], &read.kinds[1]);
        let mut counts = Vec::new();
        let [(words, word_rows), (labels, label_rows)] = [0, 1].map(|kind| {
            let (read_symbols, found) = (&read.kinds[kind], &read_counts.0[kind]);
            let ranked = read_symbols.ranked(found, read.min_counts[kind]);
            let mut rows = vec![DROPPED; found.len()];
            for &id in &ranked {
                rows[id as usize] = counts.len() as u32;
                counts.push(found[id as usize]);
            }
            (ranked.iter().map(|&id| read_symbols.symbols.word(id)).collect(), rows)
        });
        Self { words, labels, counts, word_rows, label_rows, read, read_counts }
    }

    /// Every word that was read, in the order of the ids, with its count.
    pub fn read_words(&self) -> impl Iterator<Item = (&str, u64)> {
        self.read.kinds[0].symbols.iter().zip(self.read_counts.0[0].iter().copied())
    }

    pub fn read_word(&self, id: u32) -> &str {
        self.read.kinds[0].symbols.word(id)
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
        self.read.hashes.get(id as usize).copied()
    }
}
