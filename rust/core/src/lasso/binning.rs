//! Columns reduced to one byte a row.

use crate::parallel::{self, Monitor};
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
        if cosine < 1.0 {
            (((cosine - self.low) * self.bins_per_unit) as u8).min(Self::EXACT - 1)
        } else {
            Self::EXACT
        }
    }

    fn values(self) -> Vec<f64> {
        let middle = |code| f64::from(self.low + (f32::from(code) + 0.5) / self.bins_per_unit);
        (0..Self::EXACT).map(middle).chain([1.0]).collect()
    }
}

/// The columns of a similarity matrix of maxima, binned a few rows at a time so that the matrix
/// itself never exists. A text with no known word is missing.
pub fn bin_similarities(
    similarity: &Similarity,
    corpus: &Corpus,
    monitor: &Monitor,
) -> Result<Vec<BinnedColumn>> {
    const ROWS_PER_JOB: usize = 1024;
    const ROWS_AT_ONCE: usize = 32;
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
        let mut slices: Vec<_> =
            columns.iter_mut().map(|codes| codes[table.rows()].chunks_mut(ROWS_PER_JOB)).collect();
        let jobs = std::iter::from_fn(|| {
            slices.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>()
        });
        parallel::try_map(jobs.enumerate(), monitor, |(job, mut codes)| {
            let mut cosines = vec![0.0; ROWS_AT_ONCE * width];
            for rows in parallel::ranges(codes[0].len(), ROWS_AT_ONCE) {
                let first = job * ROWS_PER_JOB + rows.start;
                table.fill(first, &mut cosines[..rows.len() * width]);
                let known: Vec<usize> =
                    (0..rows.len()).filter(|row| table.has_words(first + row)).collect();
                for (column, (codes, grid)) in codes.iter_mut().zip(grids).enumerate() {
                    known.iter().for_each(|row| {
                        codes[rows.start + row] = grid.code(cosines[row * width + column])
                    });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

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
    fn a_skewed_column_is_resolved_in_its_crowd_and_in_its_tail() {
        let column: Vec<f64> =
            uniform(20_000, 0).iter().map(|&value| (8.0 * f64::from(value)).exp()).collect();
        for (value, found) in column.iter().zip(decoded(&column)) {
            let error = (found.unwrap() - value).abs();
            assert!(error < 8f64.exp() / 127.0 && error < 0.3 * value);
        }
    }
}
