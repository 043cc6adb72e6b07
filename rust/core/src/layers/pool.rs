//! The arithmetic of aggregation. Tokens are folded into groups as they arrive, so a group (a
//! text, a word in all its contexts, or one token) may be spread over any number of batches.

use std::iter::once;

use serde::Deserialize;

use super::States;
use crate::simd::vectorized;
use crate::vectors::fold::Fold;
use crate::{Error, Result, memory, parallel};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AcrossLayers {
    Concatenate,
    Mean,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AcrossTokens {
    Mean,
    Min,
    Max,
    /// The sum, scaled to unit length.
    Normalize,
}

/// A job reads about this many values.
const JOB_VALUES: usize = 1 << 19;
/// So few tokens can be summed in single precision without a loss that shows in the result.
const RUN_TOKENS: usize = 64;

/// Folds each of `vectors` into `totals`. A NaN wins, where `Fold::over` could hide it.
#[inline(always)]
fn accumulate<'a>(
    fold: Fold,
    totals: &mut [f32],
    vectors: impl ExactSizeIterator<Item = &'a [f32]>,
) {
    match fold {
        Fold::Sum => fold_into(totals, vectors, |a, b| a + b),
        Fold::Min => fold_into(totals, vectors, |a, b| if b < a || b.is_nan() { b } else { a }),
        Fold::Max => fold_into(totals, vectors, |a, b| if b > a || b.is_nan() { b } else { a }),
    }
}

/// Four vectors at a time: the work waits on memory, which serves several streams at once.
#[inline(always)]
fn fold_into<'a>(
    totals: &mut [f32],
    mut vectors: impl ExactSizeIterator<Item = &'a [f32]>,
    fold: impl Fn(f32, f32) -> f32,
) {
    while vectors.len() >= 4 {
        let [a, b, c, d] = std::array::from_fn(|_| vectors.next().unwrap_or_default());
        for ((((total, &a), &b), &c), &d) in totals.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *total = fold(*total, fold(fold(a, b), fold(c, d)));
        }
    }
    for vector in vectors {
        totals.iter_mut().zip(vector).for_each(|(total, &value)| *total = fold(*total, value));
    }
}

#[derive(Clone, Copy)]
struct Rules {
    layers: usize,
    dim: usize,
    across_layers: AcrossLayers,
    across_tokens: AcrossTokens,
}

/// A vector for each group, from the tokens added so far.
pub struct Pool {
    rules: Rules,
    values: Vec<f32>,
    counts: Vec<usize>,
}

pub struct Pooled {
    /// A row of `width` for each group; zeros for a group without a token.
    pub values: Vec<f32>,
    pub width: usize,
    /// How many tokens each group had.
    pub counts: Vec<usize>,
}

impl Pool {
    pub fn new(
        groups: usize,
        layers: usize,
        dim: usize,
        across_layers: AcrossLayers,
        across_tokens: AcrossTokens,
    ) -> Result<Self> {
        if layers == 0 || dim == 0 {
            return Err(Error::Invalid("hidden states need a layer and a dimension".into()));
        }
        let rules = Rules { layers, dim, across_layers, across_tokens };
        Ok(Self { rules, values: memory::zeroed(groups, rules.width())?, counts: vec![0; groups] })
    }

    /// Adds token `i` to `groups[i]`. `rows` names each token's row of `states` in every layer,
    /// token by token, and `groups` is in rising order.
    pub fn add(&mut self, states: &States, rows: &[usize], groups: &[usize]) -> Result<()> {
        let (rules, width) = (self.rules, self.rules.width());
        if states.dim() != rules.dim
            || rows.len() != groups.len() * rules.layers
            || rows.iter().any(|&row| row >= states.len())
            || !groups.is_sorted()
            || groups.last().is_some_and(|&group| group >= self.counts.len())
        {
            return Err(Error::Invalid("the tokens do not match their hidden states".into()));
        }
        // A job ends where a group does, so each group has one writer.
        let job_tokens = JOB_VALUES.div_ceil(rules.layers * rules.dim);
        let (mut values, mut counts) = (&mut self.values[..], &mut self.counts[..]);
        let (mut jobs, mut start, mut first_group) = (Vec::new(), 0, 0);
        while start < groups.len() {
            let last_group = groups[groups.len().min(start + job_tokens) - 1];
            let end = groups.partition_point(|&group| group <= last_group);
            let span = last_group + 1 - first_group;
            let (own_values, own_counts);
            (own_values, values) = values.split_at_mut(span * width);
            (own_counts, counts) = counts.split_at_mut(span);
            jobs.push((start..end, first_group, own_values, own_counts));
            (start, first_group) = (end, last_group + 1);
        }
        parallel::map(jobs, |(tokens, first_group, values, counts)| {
            let mut rows = &rows[tokens.start * rules.layers..];
            let mut scratch = vec![0.0; width + rules.dim];
            let runs = groups[tokens].chunk_by(|a, b| a == b);
            for run in runs.flat_map(|run| run.chunks(RUN_TOKENS)) {
                let (group, run_rows) = (run[0] - first_group, &rows[..run.len() * rules.layers]);
                let pooled = &mut values[group * width..][..width];
                vectorized(
                    #[inline(always)]
                    || rules.add_run(states, run_rows, &mut scratch, pooled, counts[group]),
                );
                counts[group] += run.len();
                rows = &rows[run_rows.len()..];
            }
        });
        Ok(())
    }

    pub fn finish(self) -> Pooled {
        let Self { rules, mut values, counts } = self;
        let width = rules.width();
        if rules.across_tokens == AcrossTokens::Normalize {
            parallel::map(values.chunks_mut(JOB_VALUES.next_multiple_of(width)), |rows| {
                rows.chunks_mut(width).for_each(scale_to_unit_length);
            });
        }
        Pooled { values, width, counts }
    }
}

impl Rules {
    fn width(self) -> usize {
        if self.across_layers == AcrossLayers::Concatenate {
            self.layers * self.dim
        } else {
            self.dim
        }
    }

    /// Folds a few tokens into `pooled`, which is the mean, min or max of `seen` earlier ones.
    #[inline(always)]
    fn add_run(
        self,
        states: &States,
        rows: &[usize],
        scratch: &mut [f32],
        pooled: &mut [f32],
        seen: usize,
    ) {
        let fold = match self.across_tokens {
            AcrossTokens::Mean | AcrossTokens::Normalize => Fold::Sum,
            AcrossTokens::Min => Fold::Min,
            AcrossTokens::Max => Fold::Max,
        };
        let (run, token) = scratch.split_at_mut(pooled.len());
        run.fill(fold.identity());
        let tokens = rows.chunks(self.layers);
        if self.across_layers == AcrossLayers::Concatenate {
            for (layer, part) in run.chunks_mut(self.dim).enumerate() {
                accumulate(fold, part, tokens.clone().map(|rows| states.row(rows[layer])));
            }
        } else {
            for rows in tokens {
                self.combine_layers(states, rows, token);
                accumulate(fold, run, once(&*token));
            }
        }
        let share = 1.0 / (seen + rows.len() / self.layers) as f64;
        // Fresh memory is only written: reading it first would fault each page twice.
        match (fold, seen) {
            (Fold::Sum, 0) => {
                pooled.iter_mut().zip(run).for_each(|(mean, sum)| *mean = *sum * share as f32);
            }
            (Fold::Sum, _) => pooled.iter_mut().zip(run).for_each(|(mean, sum)| {
                *mean = ((f64::from(*mean) * seen as f64 + f64::from(*sum)) * share) as f32;
            }),
            (_, 0) => pooled.copy_from_slice(run),
            _ => accumulate(fold, pooled, once(&*run)),
        }
    }

    #[inline(always)]
    fn combine_layers(self, states: &States, rows: &[usize], token: &mut [f32]) {
        let (fold, scale) = match self.across_layers {
            AcrossLayers::Min => (Fold::Min, 1.0),
            AcrossLayers::Max => (Fold::Max, 1.0),
            _ => (Fold::Sum, 1.0 / self.layers as f32),
        };
        token.copy_from_slice(states.row(rows[0]));
        accumulate(fold, token, rows[1..].iter().map(|&row| states.row(row)));
        token.iter_mut().for_each(|value| *value *= scale);
    }
}

fn scale_to_unit_length(vector: &mut [f32]) {
    let norm = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
    if norm > 0.0 {
        vector.iter_mut().for_each(|value| *value = (f64::from(*value) / norm) as f32);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::testing::{seeded, uniform};

    /// Column by column, in double precision.
    fn plain_reduce(vectors: &[Vec<f64>], how: AcrossTokens) -> Vec<f64> {
        let reduce = |at: usize| {
            let column = vectors.iter().map(|vector| vector[at]);
            match how {
                AcrossTokens::Min => column.fold(f64::INFINITY, f64::min),
                AcrossTokens::Max => column.fold(f64::NEG_INFINITY, f64::max),
                _ => column.sum::<f64>() / vectors.len() as f64,
            }
        };
        let reduced: Vec<f64> = (0..vectors[0].len()).map(reduce).collect();
        let norm = reduced.iter().map(|value| value * value).sum::<f64>().sqrt();
        let scale = if how == AcrossTokens::Normalize { 1.0 / norm } else { 1.0 };
        reduced.iter().map(|value| value * scale).collect()
    }

    fn plain_token(values: &[f32], dim: usize, how: AcrossLayers) -> Vec<f64> {
        let layers: Vec<Vec<f64>> =
            values.chunks(dim).map(|row| row.iter().map(|&value| value.into()).collect()).collect();
        match how {
            AcrossLayers::Concatenate => layers.concat(),
            AcrossLayers::Mean => plain_reduce(&layers, AcrossTokens::Mean),
            AcrossLayers::Min => plain_reduce(&layers, AcrossTokens::Min),
            AcrossLayers::Max => plain_reduce(&layers, AcrossTokens::Max),
        }
    }

    proptest! {
        #![proptest_config(seeded(96))]

        #[test]
        fn agrees_with_the_definition_however_tokens_are_batched(
            sizes in prop::collection::vec(0..150usize, 1..12),
            layers in 1..4usize,
            dim in select(&[2, 7, 33, 1100][..]),
            batches in 1..4usize,
            across_layers in select(&[
                AcrossLayers::Concatenate, AcrossLayers::Mean, AcrossLayers::Min, AcrossLayers::Max,
            ][..]),
            across_tokens in select(&[
                AcrossTokens::Mean, AcrossTokens::Min, AcrossTokens::Max, AcrossTokens::Normalize,
            ][..]),
        ) {
            let groups: Vec<usize> =
                sizes.iter().enumerate().flat_map(|(group, &size)| vec![group; size]).collect();
            let values = uniform(groups.len() * layers * dim, 1);
            let (head, tail) = values.split_at(groups.len() / 2 * dim);
            let states = States::new(vec![head, &[], tail], dim).unwrap();
            let mut pool = Pool::new(sizes.len(), layers, dim, across_layers, across_tokens).unwrap();
            for batch in 0..batches {
                let tokens = (batch..groups.len()).step_by(batches);
                let rows: Vec<_> = tokens.clone().flat_map(|at| at * layers..(at + 1) * layers).collect();
                pool.add(&states, &rows, &tokens.map(|at| groups[at]).collect::<Vec<_>>()).unwrap();
            }
            let pooled = pool.finish();

            prop_assert_eq!(&pooled.counts, &sizes);
            let mut tokens = values.chunks(layers * dim).map(|it| plain_token(it, dim, across_layers));
            for (&size, found) in sizes.iter().zip(pooled.values.chunks(pooled.width)) {
                let own: Vec<_> = tokens.by_ref().take(size).collect();
                let expected =
                    if size == 0 { vec![0.0; pooled.width] } else { plain_reduce(&own, across_tokens) };
                prop_assert!(found.iter().zip(expected).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-5));
            }
        }
    }

    fn pool_all(values: &[f32], across_tokens: AcrossTokens) -> f32 {
        let mut pool = Pool::new(1, 1, 1, AcrossLayers::Mean, across_tokens).unwrap();
        let rows: Vec<_> = (0..values.len()).collect();
        pool.add(&States::new(vec![values], 1).unwrap(), &rows, &vec![0; rows.len()]).unwrap();
        pool.finish().values[0]
    }

    #[test]
    fn a_nan_is_never_hidden() {
        for how in [AcrossTokens::Mean, AcrossTokens::Min, AcrossTokens::Max] {
            assert!(pool_all(&[1.0, f32::NAN, 2.0], how).is_nan());
        }
    }

    #[test]
    fn the_mean_of_a_very_long_text_does_not_drift() {
        assert!((pool_all(&vec![0.1; 1_000_000], AcrossTokens::Mean) - 0.1).abs() < 1e-6);
    }

    #[test]
    fn a_zero_sum_stays_zero() {
        assert_eq!(pool_all(&[1.0, -1.0], AcrossTokens::Normalize), 0.0);
    }

    #[test]
    fn tokens_that_do_not_fit_are_refused() {
        let states = States::new(vec![&[1.0, 2.0]], 1).unwrap();
        let mut pool = Pool::new(2, 1, 1, AcrossLayers::Mean, AcrossTokens::Mean).unwrap();
        let cases: [(&[usize], &[usize]); 4] =
            [(&[2], &[0]), (&[0], &[2]), (&[0, 1], &[1, 0]), (&[0, 1], &[0])];
        for (rows, groups) in cases {
            assert!(pool.add(&states, rows, groups).is_err());
        }
    }
}
