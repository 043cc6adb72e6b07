//! Texts as lists of their known words, in blocks whose vocabulary is bounded.

use std::borrow::Cow;
use std::ops::Range;

use super::WordVectors;
use crate::text::Corpus;
use crate::{Result, memory};

/// What may be held per block for its words, however large the corpus's vocabulary.
const BLOCK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeats {
    Keep,
    Drop,
}

pub(super) struct Bags<'v> {
    /// The texts of the corpus that this block covers.
    pub rows: Range<usize>,
    pub vectors: Vec<Cow<'v, [f32]>>,
    /// Indices into `vectors`, in the order of each text.
    words: Vec<u32>,
    bounds: Vec<usize>,
}

impl Bags<'_> {
    /// The words of the block's `index`-th text.
    #[inline(always)]
    pub fn bag(&self, index: usize) -> &[u32] {
        &self.words[self.bounds[index]..self.bounds[index + 1]]
    }

    /// How many texts make a job worth a thread, when each word costs `width` operations.
    pub fn texts_per_job(&self, width: usize) -> usize {
        const OPERATIONS_PER_JOB: usize = 4 << 20;
        let words_per_text = self.words.len() / self.rows.len() + 2;
        (OPERATIONS_PER_JOB / (words_per_text * width)).max(1)
    }
}

#[derive(Clone, Copy)]
struct Seen {
    /// The word's index in the current block.
    index: u32,
    /// One more than the last text that held it.
    row: u32,
}

const UNSEEN: u32 = u32::MAX;
const UNKNOWN: u32 = u32::MAX - 1;

impl WordVectors {
    /// For each word of the corpus, whether it has a vector.
    pub fn known_words(&self, corpus: &Corpus) -> Vec<bool> {
        corpus
            .words()
            .iter()
            .map(|word| self.is_open() || self.row_of_token(word).is_some())
            .collect()
    }

    /// Visits the corpus block by block. The visitor may keep `width` floats for each word.
    pub(super) fn for_each_block(
        &self,
        corpus: &Corpus,
        repeats: Repeats,
        width: usize,
        mut visit: impl FnMut(&Bags) -> Result<()>,
    ) -> Result<()> {
        let max_words = (BLOCK_BYTES / (size_of::<f32>() * (width + self.dim()))).max(1);
        let unseen = |known| Seen { index: if known { UNSEEN } else { UNKNOWN }, row: 0 };
        let mut seen: Vec<Seen> = self.known_words(corpus).into_iter().map(unseen).collect();
        let mut next_row = 0;
        while next_row < corpus.len() {
            const MAX_TOKENS: usize = 1 << 24;
            let first_row = next_row;
            let mut members = Vec::new();
            let mut words = memory::with_capacity(corpus.token_count().min(MAX_TOKENS));
            let mut bounds = vec![0];
            while next_row < corpus.len()
                && members.len() < max_words
                && words.len() + bounds.len() < MAX_TOKENS
            {
                let row = bounds.len() as u32;
                for &id in corpus.text(next_row) {
                    let word = &mut seen[id as usize];
                    if word.index == UNSEEN {
                        word.index = members.len() as u32;
                        members.push(id);
                    }
                    if word.index != UNKNOWN && (repeats == Repeats::Keep || word.row != row) {
                        word.row = row;
                        words.push(word.index);
                    }
                }
                bounds.push(words.len());
                next_row += 1;
            }
            members.iter().for_each(|&id| seen[id as usize] = unseen(true));
            let members: Vec<&str> = members.iter().map(|&id| corpus.words().word(id)).collect();
            visit(&Bags {
                rows: first_row..next_row,
                vectors: self.vectors(&members)?,
                words,
                bounds,
            })?;
        }
        Ok(())
    }
}
