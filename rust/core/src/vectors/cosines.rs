//! Each word's cosines with a fixed list of words, remembered from one call to the next.
//!
//! A streaming query or a batch job brings the same words in every chunk, and computing their
//! rows again would cost more than all the rest.

use std::sync::OnceLock;

use super::WordVectors;
use super::product::{BLOCK_ROWS, MAX_PANEL, Metric, Targets};
use crate::Result;
use crate::memory::Aligned;
use crate::parallel::{self, Monitor};
use crate::text::Vocabulary;

const MOST_KEPT_BYTES: usize = 64 << 20;
/// Fewer new words than this are not worth one of the shelves.
const FEWEST_KEPT_WORDS: usize = 512;

pub(super) struct Cosines {
    columns: Targets,
    /// Each is written once, so that readers need no lock.
    shelves: [OnceLock<Shelf>; 8],
}

struct Shelf {
    words: Vocabulary,
    rows: Aligned,
}

impl Cosines {
    pub fn new(vectors: &WordVectors, words: &[impl AsRef<str> + Sync]) -> Result<Self> {
        let columns = Targets::new(&vectors.vectors(words)?, vectors.dim(), Metric::Cosine)?;
        Ok(Self { columns, shelves: Default::default() })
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
        let mut rows: Vec<&[f32]> = words.iter().map(|word| self.kept_row(word)).collect();
        let new = words.iter().zip(&rows).filter(|(_, row)| row.is_empty());
        let new: Vec<&str> = new.map(|(word, _)| *word).collect();
        let (to_keep, others) = new.split_at(self.room_for(new.len()));
        let (first, second) =
            (self.compute(vectors, to_keep, monitor)?, self.compute(vectors, others, monitor)?);
        let computed = first.chunks(self.stride()).chain(second.chunks(self.stride()));
        rows.iter_mut().filter(|row| row.is_empty()).zip(computed).for_each(|(row, it)| *row = it);
        let result = visit(&rows);
        // Another thread may have used the room by now.
        if !to_keep.is_empty() && self.room_for(to_keep.len()) == to_keep.len() {
            let shelf = Shelf { words: to_keep.iter().collect(), rows: first };
            _ = self.shelves.iter().try_fold(shelf, |shelf, place| place.set(shelf).err());
        }
        result
    }

    fn kept(&self) -> impl Iterator<Item = &Shelf> {
        self.shelves.iter().map_while(OnceLock::get)
    }

    /// Empty if the word has not been kept.
    fn kept_row(&self, word: &str) -> &[f32] {
        let found = self.kept().find_map(|shelf| Some((shelf, shelf.words.get(word)?)));
        found.map_or(&[], |(shelf, row)| {
            &shelf.rows[row as usize * self.stride()..][..self.stride()]
        })
    }

    /// How many of so many new words can be kept.
    fn room_for(&self, words: usize) -> usize {
        let most = MOST_KEPT_BYTES / (size_of::<f32>() * self.stride());
        let room = words.min(most.saturating_sub(self.kept().map(|it| it.words.len()).sum()));
        if room >= FEWEST_KEPT_WORDS && self.kept().count() < self.shelves.len() { room } else { 0 }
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
