//! Each word's cosines with a fixed list of words, remembered from one call to the next.
//!
//! A streaming query, a batch job or a service brings the same words in every call, and computing
//! their rows again would cost more than all the rest.

use std::sync::{Arc, Mutex};

use super::WordVectors;
use super::product::{BLOCK_ROWS, MAX_PANEL, Metric, Targets};
use crate::Result;
use crate::memory::Aligned;
use crate::parallel::{self, Monitor};
use crate::text::Vocabulary;

const MOST_KEPT_BYTES: usize = 64 << 20;

pub(super) struct Cosines {
    columns: Targets,
    /// Never waited for, as a fork could copy it in the locked state.
    shelf: Mutex<Arc<Shelf>>,
}

#[derive(Clone, Default)]
struct Shelf {
    words: Vocabulary,
    /// For each word, its block and its row there.
    places: Vec<(u32, u32)>,
    blocks: Vec<Arc<Aligned>>,
    bytes: usize,
}

impl Cosines {
    pub fn new(vectors: &WordVectors, words: &[impl AsRef<str> + Sync]) -> Result<Self> {
        let columns = Targets::new(&vectors.vectors(words)?, vectors.dim(), Metric::Cosine)?;
        Ok(Self { columns, shelf: Default::default() })
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// An odd number of cache lines, or the rows of a text would compete for the same cache sets.
    pub fn stride(&self) -> usize {
        (self.width().div_ceil(32) * 2 + 1) * 16
    }

    /// Lends a row for each of `words`, which must be distinct and known.
    pub fn with_rows<T>(
        &self,
        vectors: &WordVectors,
        words: &[&str],
        monitor: &Monitor,
        visit: impl FnOnce(&[&[f32]]) -> Result<T>,
    ) -> Result<T> {
        let shelf = self.shelf.try_lock().map(|it| it.clone()).unwrap_or_default();
        let kept_row = |&word: &&str| {
            let (block, row) = shelf.places[shelf.words.get(word)? as usize];
            Some(&shelf.blocks[block as usize][row as usize * self.stride()..][..self.stride()])
        };
        let mut rows: Vec<&[f32]> = words.iter().map(|it| kept_row(it).unwrap_or(&[])).collect();
        let new = words.iter().zip(&rows).filter(|(_, row)| row.is_empty());
        let new: Vec<&str> = new.map(|(word, _)| *word).collect();
        let mut bytes = shelf.bytes;
        let fits = |word: &&&str| {
            bytes += self.bytes_to_keep(word);
            bytes <= MOST_KEPT_BYTES
        };
        let (to_keep, others) = new.split_at(new.iter().take_while(fits).count());
        let (first, second) =
            (self.compute(vectors, to_keep, monitor)?, self.compute(vectors, others, monitor)?);
        let computed = first.chunks(self.stride()).chain(second.chunks(self.stride()));
        rows.iter_mut().filter(|row| row.is_empty()).zip(computed).for_each(|(row, it)| *row = it);
        let result = visit(&rows);
        drop(shelf);
        self.keep(to_keep, first);
        result
    }

    fn bytes_to_keep(&self, word: &str) -> usize {
        size_of::<f32>() * self.stride() + word.len() + 2 * Vocabulary::BYTES_PER_WORD
    }

    fn keep(&self, words: &[&str], rows: Aligned) {
        let Ok(mut shelf) = self.shelf.try_lock() else { return };
        let bytes = shelf.bytes + words.iter().map(|word| self.bytes_to_keep(word)).sum::<usize>();
        // Other threads may have used the room by now. If they are reading, the list of words must
        // be copied, which a few more words do not repay.
        let is_worth = Arc::strong_count(&shelf) == 1 || 8 * words.len() > shelf.words.len();
        if words.is_empty() || bytes > MOST_KEPT_BYTES || !is_worth {
            return;
        }
        let shelf = Arc::make_mut(&mut shelf);
        for (row, word) in (0..).zip(words) {
            if shelf.words.insert(word) {
                shelf.places.push((shelf.blocks.len() as u32, row));
            }
        }
        shelf.blocks.push(Arc::new(rows));
        shelf.bytes = bytes;
    }

    fn compute(&self, vectors: &WordVectors, words: &[&str], monitor: &Monitor) -> Result<Aligned> {
        let stride = self.stride();
        let mut rows = Aligned::zeroed(words.len(), stride)?;
        // With a model's few columns, one text's words take less time than waking a thread.
        let size = if self.width() <= 2 * MAX_PANEL { 4 * BLOCK_ROWS } else { BLOCK_ROWS };
        let jobs = words.chunks(size).zip(rows.chunks_mut(size * stride));
        parallel::try_map(jobs, monitor, |(words, out)| {
            let found = words.iter().filter_map(|word| vectors.vector(word).transpose());
            let found = found.collect::<Result<Vec<_>>>()?;
            assert_eq!(found.len(), words.len(), "the words are known");
            self.columns.score(
                &found,
                #[inline(always)]
                |word, first, scores| {
                    out[word * stride + first..][..scores.len()].copy_from_slice(scores)
                },
            );
            Ok(())
        })?
        .into_iter()
        .collect::<Result<()>>()?;
        Ok(rows)
    }
}
