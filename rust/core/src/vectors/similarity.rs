//! TAGAM's matrix: how close each text comes to each of a list of words.
//!
//! The cosines of a block's distinct words with the column words are computed once, and each
//! text then reduces its words' rows of that table.

use std::sync::Arc;

use serde::Deserialize;

use super::WordVectors;
use super::bags::{Bags, Repeats};
use super::product::{BLOCK_ROWS, Metric, Targets};
use crate::memory::{self, Aligned};
use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::text::Corpus;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reduction {
    Max,
    Sum,
    Mean,
}

/// Columns whose running results fit in the registers of any CPU.
const TILE: usize = 64;
type Tile = [f32; TILE];

/// What a text with no known word scores.
const NO_MATCH: f32 = -1.0;

pub struct Similarity {
    vectors: Arc<WordVectors>,
    columns: Targets,
    reduction: Reduction,
    /// Results below this become zero.
    epsilon: f32,
}

/// A matrix in compressed sparse row form.
pub struct SparseRows {
    pub values: Vec<f32>,
    pub columns: Vec<i32>,
    pub row_bounds: Vec<i64>,
}

impl Similarity {
    pub fn new(
        vectors: Arc<WordVectors>,
        words: &[String],
        reduction: Reduction,
        epsilon: Option<f32>,
    ) -> Result<Self> {
        if words.is_empty() {
            return Err(Error::Invalid(
                "words is empty: a similarity matrix needs a column".into(),
            ));
        }
        // As tokens, so that a text which holds the word scores exactly one.
        let tokens: Vec<_> = words.iter().map(|word| vectors.tokenizer().normalize(word)).collect();
        let columns = Targets::new(&vectors.vectors(&tokens)?, vectors.dim(), Metric::Cosine)?;
        Ok(Self { vectors, columns, reduction, epsilon: epsilon.unwrap_or(f32::NEG_INFINITY) })
    }

    pub fn vectors(&self) -> &WordVectors {
        &self.vectors
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn dense(&self, corpus: &Corpus) -> Result<Vec<f32>> {
        let width = self.width();
        let mut out = memory::zeroed(corpus.len(), width)?;
        self.for_each_table(corpus, |table| {
            let texts = table.bags.texts_per_job(width);
            let jobs = out[table.bags.rows.start * width..table.bags.rows.end * width]
                .chunks_mut(texts * width);
            parallel::map(jobs.enumerate(), |(job, out)| table.fill(job * texts, out));
            Ok(())
        })?;
        Ok(out)
    }

    /// The matrix without its zeros. Texts for which `skip` holds get an empty row.
    pub fn sparse(
        &self,
        corpus: &Corpus,
        skip: impl Fn(usize) -> bool + Sync,
        monitor: &Monitor,
    ) -> Result<SparseRows> {
        let mut matrix =
            SparseRows { values: Vec::new(), columns: Vec::new(), row_bounds: vec![0] };
        self.for_each_table(corpus, |table| {
            let rows = &table.bags.rows;
            let jobs = parallel::ranges(rows.len(), table.bags.texts_per_job(self.width()));
            let parts = parallel::map(jobs, |texts| {
                monitor.check()?;
                let mut part =
                    SparseRows { values: Vec::new(), columns: Vec::new(), row_bounds: Vec::new() };
                let mut row = vec![0.0; self.width()];
                for text in texts {
                    if !skip(rows.start + text) {
                        table.fill(text, &mut row);
                        part.push_nonzero(&row);
                    }
                    part.row_bounds.push(part.values.len() as i64);
                }
                Ok(part)
            });
            parts.into_iter().try_for_each(|part: Result<_>| matrix.append(&part?, self.width()))
        })?;
        Ok(matrix)
    }

    /// Visits the corpus in blocks of texts, each with the table that its rows are made from.
    pub(crate) fn for_each_table(
        &self,
        corpus: &Corpus,
        mut visit: impl FnMut(&CosineTable) -> Result<()>,
    ) -> Result<()> {
        // An odd number of tiles, or the rows of a text would all compete for the same cache sets.
        let stride = (self.width().div_ceil(TILE) | 1) * TILE;
        self.vectors.for_each_block(corpus, Repeats::Drop, stride, |bags| {
            let mut cosines = Aligned::zeroed(bags.vectors.len(), stride)?;
            let jobs = bags.vectors.chunks(BLOCK_ROWS).zip(cosines.chunks_mut(BLOCK_ROWS * stride));
            parallel::map(jobs, |(words, out)| {
                self.columns.score(
                    words,
                    #[inline(always)]
                    |word, first, scores| {
                        out[word * stride + first..][..scores.len()].copy_from_slice(scores)
                    },
                );
            });
            visit(&CosineTable {
                similarity: self,
                bags,
                tiles: cosines.as_chunks().0,
                tiles_per_word: stride / TILE,
            })
        })
    }
}

impl SparseRows {
    fn push_nonzero(&mut self, row: &[f32]) {
        // Writes every value and advances past the kept ones: a branch would be mispredicted.
        let mut kept = self.values.len();
        self.values.resize(kept + row.len(), 0.0);
        self.columns.resize(kept + row.len(), 0);
        for (column, &value) in (0..).zip(row) {
            (self.values[kept], self.columns[kept]) = (value, column);
            kept += usize::from(value != 0.0);
        }
        self.values.truncate(kept);
        self.columns.truncate(kept);
    }

    /// Adds rows whose bounds are their ends, counted from their own start.
    fn append(&mut self, part: &Self, width: usize) -> Result<()> {
        let reserved = self
            .values
            .try_reserve(part.values.len())
            .and(self.columns.try_reserve(part.values.len()));
        reserved.map_err(|_| Error::TooLarge { rows: self.row_bounds.len(), columns: width })?;
        let offset = self.values.len() as i64;
        self.row_bounds.extend(part.row_bounds.iter().map(|end| offset + end));
        self.values.extend_from_slice(&part.values);
        self.columns.extend_from_slice(&part.columns);
        Ok(())
    }
}

pub(crate) struct CosineTable<'a> {
    similarity: &'a Similarity,
    bags: &'a Bags<'a>,
    tiles: &'a [Tile],
    tiles_per_word: usize,
}

impl CosineTable<'_> {
    /// The texts of the corpus that this table serves.
    pub fn rows(&self) -> std::ops::Range<usize> {
        self.bags.rows.clone()
    }

    pub fn has_words(&self, text: usize) -> bool {
        !self.bags.bag(text).is_empty()
    }

    /// Each column's lowest cosine with a word of the block, if the block has one.
    pub fn lowest(&self) -> Option<Vec<f32>> {
        let mut words = self.tiles.chunks(self.tiles_per_word).map(<[Tile]>::as_flattened);
        let mut lowest = words.next()?[..self.similarity.width()].to_vec();
        for cosines in words {
            lowest
                .iter_mut()
                .zip(cosines)
                .for_each(|(low, &cosine)| *low = if cosine < *low { cosine } else { *low });
        }
        Some(lowest)
    }

    /// Writes the rows of the block's texts from the `first` on, as many as `out` holds.
    pub fn fill(&self, first: usize, out: &mut [f32]) {
        vectorized(
            #[inline(always)]
            || match self.similarity.reduction {
                Reduction::Max => self
                    .reduce(first, out, |best, cosine| if best > cosine { best } else { cosine }),
                Reduction::Sum | Reduction::Mean => {
                    self.reduce(first, out, |sum, cosine| sum + cosine)
                }
            },
        );
    }

    #[inline(always)]
    fn reduce(&self, first: usize, out: &mut [f32], combine: impl Fn(f32, f32) -> f32) {
        let Similarity { reduction, epsilon, .. } = *self.similarity;
        let cut = |value: f32| if value < epsilon { 0.0 } else { value };
        for (text, out) in out.chunks_mut(self.similarity.width()).enumerate() {
            let bag = self.bags.bag(first + text);
            let Some((&first_word, other_words)) = bag.split_first() else {
                out.fill(cut(NO_MATCH));
                continue;
            };
            for (tile, out) in out.chunks_mut(TILE).enumerate() {
                let tile_of = |word: u32| &self.tiles[word as usize * self.tiles_per_word + tile];
                let mut results = *tile_of(first_word);
                for &word in other_words {
                    for (result, &cosine) in results.iter_mut().zip(tile_of(word)) {
                        *result = combine(*result, cosine);
                    }
                }
                if reduction == Reduction::Mean {
                    results.iter_mut().for_each(|result| *result /= bag.len() as f32);
                }
                results.iter_mut().for_each(|result| *result = cut(*result));
                match out.first_chunk_mut() {
                    Some(whole) => *whole = results,
                    None => out.copy_from_slice(&{ results }[..out.len()]),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{plain_cosine, seeded, uniform};
    use crate::text::Text;

    const DIM: usize = 7;
    const KNOWN: usize = 150;

    fn plain_score(text: &[usize], column: usize, values: &[f32], reduction: Reduction) -> f64 {
        let known: std::collections::BTreeSet<_> =
            text.iter().filter(|&&word| word < KNOWN).collect();
        let vector = |word: usize| &values[word * DIM..][..DIM];
        let cosines = known.iter().map(|&&word| plain_cosine(vector(word), vector(column)));
        match reduction {
            _ if known.is_empty() => -1.0,
            Reduction::Max => cosines.fold(-1.0, f64::max),
            Reduction::Sum => cosines.sum(),
            Reduction::Mean => cosines.sum::<f64>() / known.len() as f64,
        }
    }

    proptest! {
        #![proptest_config(seeded(60))]

        #[test]
        fn the_matrix_matches_its_definition(
            texts in prop::collection::vec(prop::collection::vec(0..KNOWN + 30, 0..12), 0..30),
            width in 1..KNOWN,
            reduction in prop_oneof![Just(Reduction::Max), Just(Reduction::Sum), Just(Reduction::Mean)],
        ) {
            let words: Vec<String> = (0..KNOWN).map(|word| format!("w{word}")).collect();
            let values = uniform(KNOWN * DIM, 0);
            let vectors = Arc::new(WordVectors::new(&words, &values, DIM).unwrap());
            let raw: Vec<String> = texts.iter().map(|text| text.iter().map(|word| format!("w{word} ")).collect()).collect();
            let raw: Vec<Text> = raw.iter().map(|text| Text::Raw(text)).collect();
            let corpus = Corpus::new(&raw, vectors.tokenizer());
            let matrix = Similarity::new(vectors, &words[..width], reduction, None).unwrap().dense(&corpus).unwrap();
            prop_assert_eq!(matrix.len(), texts.len() * width);
            for (text, row) in texts.iter().zip(matrix.chunks(width)) {
                for (column, &found) in row.iter().enumerate() {
                    prop_assert!((f64::from(found) - plain_score(text, column, &values, reduction)).abs() < 1e-5);
                }
            }
        }
    }
}
