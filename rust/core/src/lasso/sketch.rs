//! A sample of the rows that stands in for all of them in the solver's quadratic approximation.
//!
//! On very many rows, descent streams the residuals from memory for every update. Descending on a
//! sample's curvature with the exact gradient reaches the same solution, and needs only a few
//! passes over all rows for each penalty.

use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::binning::BINS;
use super::group::Group;
use crate::lanes::Lanes;
use crate::parallel;

/// Up to here the residuals stay in cache, and a sample would gain little.
const LEAST_ROWS: usize = 150_000;
const SAMPLE_ROWS: f32 = 40_000.0;
/// Rows drawn for a feature that few rows have, such as a rare word or level.
const ROWS_PER_FEATURE: f32 = 16.0;

pub struct Sketch {
    /// The design's groups, over the sampled rows.
    pub groups: Vec<Group>,
    /// Each sampled row, and one over its chance of being drawn.
    rows: Vec<usize>,
    inflations: Vec<f32>,
}

impl Sketch {
    /// `counts` says how many rows of the data each distinct row stands for.
    pub fn new(groups: &[Group], counts: &[f32]) -> Option<Self> {
        if counts.len() < LEAST_ROWS {
            return None;
        }
        let total = counts.iter().map(|&count| f64::from(count)).sum::<f64>();
        let tables = parallel::map(groups, |group| leverages(group, counts, total));
        let highest = parallel::map(parallel::ranges(counts.len(), 8192), |rows| {
            let mut highest = vec![0.0f32; rows.len()];
            for (group, table) in groups.iter().zip(&tables) {
                for (highest, &code) in highest.iter_mut().zip(&group.codes()[rows.clone()]) {
                    *highest = highest.max(table[usize::from(code)]);
                }
            }
            highest
        });
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let draw = |(row, (leverage, count)): (usize, (f32, &f32))| {
            let chance =
                (count * SAMPLE_ROWS.max(ROWS_PER_FEATURE * leverage) / total as f32).min(1.0);
            (rng.random::<f32>() < chance).then_some((row, chance.recip()))
        };
        let (rows, inflations): (Vec<_>, _) =
            highest.into_iter().flatten().zip(counts).enumerate().filter_map(draw).unzip();
        Some(Self { groups: parallel::map(groups, |group| group.of_rows(&rows)), rows, inflations })
    }

    /// The sampled rows' weights, which estimate those of all rows without bias.
    pub fn weights(&self, all: &[Lanes]) -> Vec<Lanes> {
        self.rows
            .iter()
            .zip(&self.inflations)
            .map(|(&row, &inflation)| all[row] * Lanes::splat(inflation))
            .collect()
    }
}

/// For each code, about one over the share of the rows that resemble it.
fn leverages(group: &Group, counts: &[f32], total: f64) -> [f32; BINS] {
    let mut shares = [0.0; BINS];
    group
        .codes()
        .iter()
        .zip(counts)
        .for_each(|(&code, &count)| shares[usize::from(code)] += f64::from(count));
    let at = |code: usize| {
        DVector::from_iterator(
            group.size(),
            group.basis().iter().map(|table| f64::from(table[code])),
        )
    };
    let mut moments = DMatrix::identity(group.size(), group.size());
    (0..group.bins()).for_each(|code| moments.ger(shares[code], &at(code), &at(code), 1.0));
    let factor = (moments / total).cholesky();
    std::array::from_fn(|code| {
        factor.as_ref().map_or(f32::MAX, |factor| at(code).dot(&factor.solve(&at(code))) as f32)
    })
}
