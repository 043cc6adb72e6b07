//! TAGAM's matrix: how close each text comes to each of a list of words.
//!
//! The cosines of a block's distinct words with the column words are computed once, and each
//! text then reduces its words' rows of that table.

use std::sync::Arc;

use hashbrown::HashSet;
use serde::Deserialize;

use super::WordVectors;
use super::blocks::Block;
use super::cosines::Cosines;
use super::fold::{Fold, unweighted};
use crate::memory;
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

/// What a text with no known word scores.
const NO_MATCH: f32 = -1.0;

pub struct Similarity {
    vectors: Arc<WordVectors>,
    columns: Cosines,
    reduction: Reduction,
    /// Results below this become zero.
    epsilon: Option<f32>,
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
        let columns = Cosines::new(&vectors, &tokens)?;
        Ok(Self { vectors, columns, reduction, epsilon })
    }

    pub fn vectors(&self) -> &WordVectors {
        &self.vectors
    }

    pub fn width(&self) -> usize {
        self.columns.width()
    }

    pub fn dense(&self, corpus: &Corpus, monitor: &Monitor) -> Result<Vec<f32>> {
        self.dense_or(NO_MATCH, corpus, monitor)
    }

    /// With `no_match` for a text with no known word.
    pub fn dense_or(&self, no_match: f32, corpus: &Corpus, monitor: &Monitor) -> Result<Vec<f32>> {
        let mut out = memory::zeroed(corpus.len(), self.width())?;
        self.for_each_table(corpus, monitor, |table| {
            table.block.fill(&mut out, monitor, |first, out| table.fill_or(no_match, first, out))
        })?;
        Ok(out)
    }

    /// For each text and column, the id of the text's first word with the highest cosine, or -1.
    pub fn best_words(&self, corpus: &Corpus, monitor: &Monitor) -> Result<Vec<i64>> {
        let mut best = memory::zeroed::<i64>(corpus.len(), self.width())?;
        let mut highest = vec![0.0; self.width()];
        self.for_each_table(corpus, monitor, |table| {
            for (text, row) in table.rows().enumerate() {
                let best = &mut best[row * self.width()..][..self.width()];
                best.fill(-1);
                highest.fill(f32::NEG_INFINITY);
                for place in table.block.text(text) {
                    let columns = best.iter_mut().zip(&mut highest);
                    for ((best, highest), &cosine) in columns.zip(table.cosines[place as usize]) {
                        if cosine > *highest {
                            (*best, *highest) = (table.block.ids[place as usize].into(), cosine);
                        }
                    }
                }
            }
            Ok(())
        })?;
        Ok(best)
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
        self.for_each_table(corpus, monitor, |table| {
            let rows = &table.block.rows;
            let jobs = parallel::ranges(rows.len(), table.block.texts_per_job(self.width()));
            let parts = parallel::try_map(jobs, monitor, |texts| {
                let mut part =
                    SparseRows { values: Vec::new(), columns: Vec::new(), row_bounds: Vec::new() };
                let mut dense = vec![0.0; texts.len() * self.width()];
                table.fill(texts.start, &mut dense);
                for (text, row) in texts.zip(dense.chunks(self.width())) {
                    if !skip(rows.start + text) {
                        part.push_nonzero(row);
                    }
                    part.row_bounds.push(part.values.len() as i64);
                }
                memory::claim::<(f32, i32)>(part.values.len(), 1)?;
                Ok(part)
            })?;
            parts.into_iter().try_for_each(|part: Result<_>| matrix.append(&part?, self.width()))
        })?;
        Ok(matrix)
    }

    /// Visits the corpus in blocks of texts, each with the table that its rows are made from.
    pub(crate) fn for_each_table(
        &self,
        corpus: &Corpus,
        monitor: &Monitor,
        mut visit: impl FnMut(&CosineTable) -> Result<()>,
    ) -> Result<()> {
        self.vectors.for_each_block(corpus, self.columns.stride(), |block| {
            self.columns.with_rows(&self.vectors, &block.words, monitor, |cosines| {
                visit(&CosineTable { similarity: self, block, cosines })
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
        memory::claim::<(f32, i32)>(part.values.len(), 1)?;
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
    block: &'a Block<'a>,
    /// A row for each word of the block.
    pub cosines: &'a [&'a [f32]],
}

impl CosineTable<'_> {
    /// The texts of the corpus that this table serves.
    pub fn rows(&self) -> std::ops::Range<usize> {
        self.block.rows.clone()
    }

    /// The rows of `cosines` for the known words of one of the block's texts.
    #[inline(always)]
    pub fn words(&self, text: usize) -> impl Iterator<Item = u32> {
        self.block.text(text)
    }

    /// Each column's lowest cosine with a word of the block, if the block has one.
    pub fn lowest(&self) -> Option<Vec<f32>> {
        let mut lowest = vec![0.0; self.similarity.width()];
        Fold::Min.over(unweighted(self.cosines), &mut lowest);
        (!self.cosines.is_empty()).then_some(lowest)
    }

    /// Writes the rows of the block's texts from the `first` on, as many as `out` holds.
    pub fn fill(&self, first: usize, out: &mut [f32]) {
        self.fill_or(NO_MATCH, first, out)
    }

    fn fill_or(&self, no_match: f32, first: usize, out: &mut [f32]) {
        let Similarity { reduction, epsilon, .. } = *self.similarity;
        let (mut words, mut seen, mut cosines) = (Vec::new(), HashSet::new(), Vec::new());
        for (text, out) in (first..).zip(out.chunks_mut(self.similarity.width())) {
            words.clear();
            words.extend(self.block.text(text));
            // A repeat cannot change a maximum. A short text has few, and a short row costs less to
            // read again than to rule out.
            if reduction != Reduction::Max || (words.len() > 32 && out.len() > 128) {
                seen.clear();
                seen.shrink_to(4 * words.len().max(256));
                words.retain(|&word| seen.insert(word));
            }
            cosines.clear();
            cosines.extend(words.iter().map(|&word| self.cosines[word as usize]));
            match reduction {
                _ if words.is_empty() => out.fill(no_match),
                Reduction::Max => Fold::Max.over(unweighted(&cosines), out),
                Reduction::Sum | Reduction::Mean => Fold::Sum.over(unweighted(&cosines), out),
            }
            if reduction == Reduction::Mean && words.len() > 1 {
                update(out, |sum| sum / words.len() as f32);
            }
            if let Some(epsilon) = epsilon {
                // A mask, as a branch would be compiled to masked stores, which are slow.
                let keep = |value: f32| u32::from(value >= epsilon).wrapping_neg();
                update(out, |value| f32::from_bits(value.to_bits() & keep(value)));
            }
        }
    }
}

#[inline(always)]
fn update(values: &mut [f32], change: impl Fn(f32) -> f32) {
    vectorized(
        #[inline(always)]
        || values.iter_mut().for_each(|value| *value = change(*value)),
    );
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
            let corpus = Corpus::new(&raw, vectors.tokenizer(), &Monitor::default()).unwrap();
            let matrix = Similarity::new(vectors, &words[..width], reduction, None).unwrap().dense(&corpus, &Monitor::default()).unwrap();
            prop_assert_eq!(matrix.len(), texts.len() * width);
            for (text, row) in texts.iter().zip(matrix.chunks(width)) {
                for (column, &found) in row.iter().enumerate() {
                    prop_assert!((f64::from(found) - plain_score(text, column, &values, reduction)).abs() < 1e-5);
                }
            }
        }
    }
}
