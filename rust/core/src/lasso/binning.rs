//! Columns reduced to one byte a row.

use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::text::Corpus;
use crate::vectors::Similarity;
use crate::{Error, Result, memory};

pub const BINS: usize = 256;
const MISSING: u8 = u8::MAX;

#[derive(Clone)]
pub struct BinnedColumn {
    pub codes: Vec<u8>,
    /// What each code stands for, rising. A code past the end marks a missing value.
    pub values: Vec<f64>,
}

/// How many rows have each code.
pub(super) fn counts(codes: &[u8]) -> [usize; BINS] {
    // Several tables take turns, as adding to one count twice in a row stalls.
    let (mut tables, (whole, rest)) = ([[0; BINS]; 4], codes.as_chunks::<4>());
    for &codes in whole {
        for (table, code) in tables.iter_mut().zip(u32::from_le_bytes(codes).to_le_bytes()) {
            table[usize::from(code)] += 1;
        }
    }
    rest.iter().for_each(|&code| tables[0][usize::from(code)] += 1);
    std::array::from_fn(|code| tables.iter().map(|table| table[code]).sum())
}

/// Bins the columns of the matrix that `value(row, column)` reads. NaN is a missing value.
pub fn bin_numbers(
    rows: usize,
    columns: usize,
    value: impl Fn(usize, usize) -> f64 + Sync,
    monitor: &Monitor,
) -> Result<Vec<BinnedColumn>> {
    // Neighbouring columns share cache lines in a row-major matrix.
    let binned = parallel::try_map(parallel::ranges(columns, 8), monitor, |columns| {
        let mut copies = vec![vec![0.0; rows]; columns.len()];
        for row in 0..rows {
            copies
                .iter_mut()
                .zip(columns.clone())
                .for_each(|(copy, column)| copy[row] = value(row, column));
        }
        copies.iter().map(|copy| bin_column(copy)).collect::<Vec<_>>()
    })?;
    Ok(binned.into_iter().flatten().collect())
}

fn bin_column(column: &[f64]) -> BinnedColumn {
    let present = || column.iter().copied().filter(|value| !value.is_nan());
    let exact = few_distinct(present());
    let starts = exact.clone().unwrap_or_else(|| mixed_starts(present(), column.len()));
    let mut totals = vec![(0.0, 0.0); BINS];
    let encode = |&value: &f64| {
        let code = if value.is_nan() {
            MISSING
        } else {
            (starts.partition_point(|&start| start <= value) - 1) as u8
        };
        let (sum, count) = &mut totals[usize::from(code)];
        (*sum, *count) = (*sum + value, *count + 1.0);
        code
    };
    let codes = column.iter().map(encode).collect();
    let mean_or_start = |(&start, &(sum, count)): (&f64, &(f64, f64))| {
        if count > 0.0 { sum / count } else { start }
    };
    BinnedColumn {
        codes,
        values: exact.unwrap_or_else(|| starts.iter().zip(&totals).map(mean_or_start).collect()),
    }
}

/// The distinct values in order, if each can have a code of its own.
fn few_distinct(values: impl Iterator<Item = f64>) -> Option<Vec<f64>> {
    let mut distinct = Vec::new();
    for value in values {
        let at = distinct.partition_point(|&seen| seen < value);
        if distinct.get(at) != Some(&value) {
            distinct.insert(at, value);
            if distinct.len() == BINS {
                return None;
            }
        }
    }
    Some(distinct)
}

/// Half of the bins at quantiles, to resolve the crowd, and half evenly spaced, to resolve the tails.
fn mixed_starts(values: impl Iterator<Item = f64> + Clone, rows: usize) -> Vec<f64> {
    const HALF: usize = BINS / 2 - 1;
    let (low, high) = values
        .clone()
        .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let mut sample: Vec<f64> = values.step_by(rows.div_ceil(16 * HALF)).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let quantiles = (1..HALF).map(|step| sample[step * sample.len() / HALF]);
    let even = (0..HALF).map(|step| low + (high / HALF as f64 - low / HALF as f64) * step as f64);
    // The two ends have bins of their own, so that the range is exact.
    let mut starts: Vec<f64> = quantiles.chain(even).chain([low.next_up(), high]).collect();
    starts.sort_unstable_by(f64::total_cmp);
    starts.dedup();
    starts
}

/// Even bins from a column's lowest cosine up to one, and a bin for one itself: an exact match.
#[derive(Clone, Copy)]
struct Grid {
    low: f32,
    bins_per_unit: f32,
}

impl Grid {
    const EXACT: u8 = MISSING - 1;

    fn from_lowest(cosine: f32) -> Self {
        let low = cosine.min(0.999);
        Self { low, bins_per_unit: f32::from(Self::EXACT) / (1.0 - low) }
    }

    #[inline(always)]
    fn code(self, cosine: f32) -> u8 {
        /// Adding it leaves a whole number in a float's lowest bits. A cast would not vectorise.
        const SHIFT: f32 = 8_388_608.0;
        let bin = ((cosine - self.low) * self.bins_per_unit).floor();
        let bin = bin.clamp(0.0, f32::from(Self::EXACT - 1));
        (if cosine < 1.0 { bin } else { f32::from(Self::EXACT) } + SHIFT).to_bits() as u8
    }

    fn values(self) -> Vec<f64> {
        let middle = |code| f64::from(self.low + (f32::from(code) + 0.5) / self.bins_per_unit);
        (0..Self::EXACT).map(middle).chain([1.0]).collect()
    }
}

/// A cache line of codes.
type Line = [u8; 64];
const LINE: usize = size_of::<Line>();

/// The columns of a similarity matrix of maxima, which itself never exists. Codes rise with
/// cosines, so a text's code is the highest of its words'. A text with no known word is missing.
pub fn bin_similarities(
    similarity: &Similarity,
    corpus: &Corpus,
    monitor: &Monitor,
) -> Result<Vec<BinnedColumn>> {
    const ROWS_PER_JOB: usize = 1024;
    const WORDS_PER_JOB: usize = 256;
    let width = similarity.width();
    memory::zeroed::<u8>(corpus.len(), width)?;
    let mut columns = vec![vec![MISSING; corpus.len()]; width];
    let mut grids: Option<Vec<Grid>> = None;
    similarity.for_each_table(corpus, monitor, |table| {
        if grids.is_none() {
            grids =
                table.lowest().map(|lowest| lowest.into_iter().map(Grid::from_lowest).collect());
        }
        let Some(grids) = &grids else { return Ok(()) };
        let stride = width.next_multiple_of(LINE);
        let mut of_words = memory::zeroed::<u8>(table.cosines.len(), stride)?;
        let jobs = of_words.chunks_mut(WORDS_PER_JOB * stride);
        parallel::try_map(
            jobs.zip(table.cosines.chunks(WORDS_PER_JOB)),
            monitor,
            |(out, rows)| {
                vectorized(
                    #[inline(always)]
                    || {
                        for (out, cosines) in out.chunks_mut(stride).zip(rows) {
                            for ((out, &cosine), grid) in out.iter_mut().zip(*cosines).zip(grids) {
                                *out = grid.code(cosine);
                            }
                        }
                    },
                )
            },
        )?;
        let mut slices: Vec<_> =
            columns.iter_mut().map(|codes| codes[table.rows()].chunks_mut(ROWS_PER_JOB)).collect();
        let jobs = std::iter::from_fn(|| {
            slices.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>()
        });
        parallel::try_map(jobs.enumerate(), monitor, |(job, mut codes)| {
            let (mut lines, mut words) = (vec![[[0; LINE]; LINE]; stride / LINE], Vec::new());
            for rows in parallel::ranges(codes[0].len(), LINE) {
                for (at, row) in rows.clone().enumerate() {
                    words.clear();
                    words.extend(table.words(job * ROWS_PER_JOB + row));
                    vectorized(
                        #[inline(always)]
                        || highest(&words, of_words.as_chunks().0, &mut lines, at),
                    );
                }
                for (column, codes) in codes.iter_mut().enumerate() {
                    let pairs = codes[rows.clone()].iter_mut().zip(&lines[column / LINE]);
                    pairs.for_each(|(code, line)| *code = line[column % LINE]);
                }
            }
        })?;
        Ok(())
    })?;
    let grids = grids.ok_or_else(|| Error::Invalid("no text has a word with a vector".into()))?;
    Ok(columns
        .into_iter()
        .zip(grids)
        .map(|(codes, grid)| BinnedColumn { codes, values: grid.values() })
        .collect())
}

/// Writes the highest codes of some words into one row of each square of `out`.
#[inline(always)]
fn highest(words: &[u32], of_words: &[Line], out: &mut [[Line; LINE]], row: usize) {
    let stride = out.len();
    for (strip, square) in out.iter_mut().enumerate() {
        let mut best = [if words.is_empty() { MISSING } else { 0 }; LINE];
        for &word in words {
            let codes = &of_words[word as usize * stride + strip];
            for at in 0..LINE {
                best[at] = best[at].max(codes[at]);
            }
        }
        square[row] = best;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;
    use crate::text::Text;
    use crate::vectors::{Reduction, WordVectors};

    fn decoded(column: &[f64]) -> Vec<Option<f64>> {
        let binned = bin_column(column);
        binned.codes.iter().map(|&code| binned.values.get(usize::from(code)).copied()).collect()
    }

    #[test]
    fn few_distinct_values_are_kept_exactly() {
        let column: Vec<f64> =
            (0..1000).map(|row| f64::from(row % 255).sqrt()).chain([f64::NAN]).collect();
        assert!(
            decoded(&column)
                .into_iter()
                .eq(column.iter().map(|&value| (!value.is_nan()).then_some(value)))
        );
    }

    #[test]
    fn binned_similarities_are_within_half_a_bin_of_the_matrix() {
        let words: Vec<String> = (0..90).map(|word| format!("w{word}")).collect();
        let vectors = WordVectors::new(&words, &uniform(90 * 7, 0), 7).unwrap();
        let word = |draw: &f32| format!("w{} ", (draw.abs() * 100.0) as usize);
        let texts: Vec<String> = (uniform(5 * 1100, 1).chunks(5).enumerate())
            .map(|(row, draws)| draws[..row % 6].iter().map(word).collect())
            .collect();
        let texts: Vec<Text> = texts.iter().map(|text| Text::Raw(text)).collect();
        let monitor = Monitor::default();
        let corpus = Corpus::new(&texts, vectors.tokenizer(), &monitor).unwrap();
        let similarity =
            Similarity::new(vectors.into(), &words[..70], Reduction::Max, None).unwrap();
        let matrix = similarity.dense_or(f32::NAN, &corpus, &monitor).unwrap();
        let binned = bin_similarities(&similarity, &corpus, &monitor).unwrap();
        for (at, &cosine) in matrix.iter().enumerate() {
            let BinnedColumn { codes, values } = &binned[at % 70];
            match values.get(usize::from(codes[at / 70])) {
                None => assert!(cosine.is_nan()),
                Some(&value) if cosine >= 1.0 => assert_eq!(value, 1.0),
                Some(value) => assert!((value - f64::from(cosine)).abs() < 1.0 / 254.0),
            }
        }
    }

    #[test]
    fn a_skewed_column_is_resolved_in_its_crowd_and_in_its_tail() {
        let column: Vec<f64> =
            uniform(20_000, 0).iter().map(|&value| (8.0 * f64::from(value)).exp()).collect();
        for (value, found) in column.iter().zip(decoded(&column)) {
            let error = (found.unwrap() - value).abs();
            assert!(error < 8f64.exp() / 127.0 && error < 0.3 * value);
        }
    }
}
