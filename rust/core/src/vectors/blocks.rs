//! A corpus in blocks of texts whose vocabulary is bounded.

use std::ops::Range;

use super::WordVectors;
use crate::Result;
use crate::parallel::{self, Monitor};
use crate::text::Corpus;

/// What may be held per block for its words, however large the corpus's vocabulary.
const BLOCK_BYTES: usize = 256 << 20;

const UNSEEN: u32 = u32::MAX;
const UNKNOWN: u32 = u32::MAX - 1;

pub(super) struct Block<'a> {
    corpus: &'a Corpus,
    /// The texts of the corpus that this block covers.
    pub rows: Range<usize>,
    /// The known words of those texts, roughly commonest first.
    pub words: Vec<&'a str>,
    /// The id of each of `words` in the corpus.
    pub ids: &'a [u32],
    /// For each word of the corpus, its place in `words`.
    places: &'a [u32],
}

impl Block<'_> {
    /// The places in `words` of the known words of the block's `index`-th text.
    #[inline(always)]
    pub fn text(&self, index: usize) -> impl Iterator<Item = u32> {
        let ids = self.corpus.text(self.rows.start + index).iter();
        ids.map(|&id| self.places[id as usize]).filter(|&place| place != UNKNOWN)
    }

    /// How many texts make a job worth a thread, when each word costs `width` operations.
    pub fn texts_per_job(&self, width: usize) -> usize {
        const OPERATIONS_PER_JOB: usize = 4 << 20;
        let words_per_text = self.corpus.token_count() / self.corpus.len() + 2;
        (OPERATIONS_PER_JOB / (words_per_text * (width + 64))).max(1)
    }

    /// Calls `fill(first_text, rows)` in parallel on this block's part of the corpus's matrix.
    pub fn fill(
        &self,
        matrix: &mut [f32],
        monitor: &Monitor,
        fill: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Result<()> {
        let width = matrix.len() / self.corpus.len();
        let texts = self.texts_per_job(width);
        let jobs = matrix[self.rows.start * width..self.rows.end * width].chunks_mut(texts * width);
        parallel::try_map(jobs.enumerate(), monitor, |(job, out)| fill(job * texts, out)).map(drop)
    }
}

impl WordVectors {
    /// For each word of the corpus, whether it has a vector.
    pub fn known_words(&self, corpus: &Corpus) -> Vec<bool> {
        let words = corpus.words();
        let is_known = |id| self.knows_token(words.word(id as u32));
        let jobs = parallel::ranges(words.len(), 4096);
        parallel::map(jobs, |ids| ids.map(is_known).collect::<Vec<_>>()).concat()
    }

    /// Visits the corpus block by block. The visitor may keep `width` floats for each word.
    pub(super) fn for_each_block(
        &self,
        corpus: &Corpus,
        width: usize,
        mut visit: impl FnMut(&Block) -> Result<()>,
    ) -> Result<()> {
        // Only composed vectors take memory of their own.
        let floats = width + if self.composes() { self.dim() } else { 1 };
        let most_words = (BLOCK_BYTES / (size_of::<f32>() * floats)).max(1);
        let known = self.known_words(corpus);
        let mut places: Vec<u32> =
            known.iter().map(|&known| if known { UNSEEN } else { UNKNOWN }).collect();
        let fits_at_once = known.iter().filter(|&&known| known).count() <= most_words;
        let mut next_row = 0;
        while next_row < corpus.len() {
            let (first_row, mut members) = (next_row, Vec::new());
            let mut admit = |id: u32| {
                if places[id as usize] == UNSEEN {
                    places[id as usize] = members.len() as u32;
                    members.push(id);
                }
                members.len()
            };
            if fits_at_once {
                (0..known.len() as u32).for_each(|id| _ = admit(id));
                next_row = corpus.len();
            }
            let mut admitted = 0;
            while next_row < corpus.len() && admitted < most_words {
                corpus.text(next_row).iter().for_each(|&id| admitted = admit(id));
                next_row += 1;
            }
            let words = members.iter().map(|&id| corpus.words().word(id)).collect();
            visit(&Block {
                corpus,
                rows: first_row..next_row,
                words,
                ids: &members,
                places: &places,
            })?;
            members.iter().for_each(|&id| places[id as usize] = UNSEEN);
        }
        Ok(())
    }
}
