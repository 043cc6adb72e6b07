//! From columns to groups: a spline for a number, and indicators for a factor.

use std::collections::HashSet;

use nalgebra::DMatrix;

use super::binning::{BinnedColumn, counts};
use super::design::Design;
use super::group::Group;
use crate::spline::Spline;
use crate::{Result, parallel};

#[derive(Clone, Copy)]
pub struct Smoothing {
    pub n_splines: usize,
    /// The weight of squared second differences in the group norm.
    pub roughness: f64,
    /// Whether a column whose rows crowd into a small part of its range is stretched there.
    pub spreads_crowds: bool,
}

/// A design being put together, column by column.
#[derive(Default)]
pub struct DesignBuilder {
    groups: Vec<Group>,
    /// Each column's basis for the final model; `None` for a constant one, which has no group.
    bases: Vec<Option<Spline>>,
}

impl DesignBuilder {
    pub fn add_smooths(&mut self, columns: Vec<BinnedColumn>, smoothing: Smoothing) -> Result<()> {
        let columns = (self.bases.len()..).zip(columns);
        for smooth in parallel::map(columns, |(index, column)| smooth(index, column, smoothing)) {
            let (group, spline) = smooth?.unzip();
            self.groups.extend(group);
            self.bases.push(spline);
        }
        Ok(())
    }

    /// `codes` has each row's level. One that is not below `levels` is missing.
    pub fn add_factor(&mut self, codes: &[u32], levels: usize) -> Result<()> {
        // A group's codes are bytes and its update is cubic in its size, so levels go in batches.
        const LEVELS_PER_GROUP: usize = 32;
        let mut counts = vec![0.0; levels];
        codes
            .iter()
            .filter(|&&code| (code as usize) < levels)
            .for_each(|&code| counts[code as usize] += 1.0);
        let present: f64 = counts.iter().sum();
        let varies = counts.iter().all(|&count| count < present) && present > 0.0;
        for batch in parallel::ranges(if varies { levels } else { 0 }, LEVELS_PER_GROUP) {
            let (size, shares) = (
                batch.len(),
                counts[batch.clone()].iter().map(|count| count / present).collect::<Vec<_>>(),
            );
            let recode = |&code: &u32| match code as usize {
                level if batch.contains(&level) => (level - batch.start) as u8,
                level => size as u8 + u8::from(level >= levels),
            };
            let basis = DMatrix::from_fn(size + 1, size, |code, level| {
                f64::from(code == level) - shares[level]
            });
            let variance = shares.iter().map(|share| share * (1.0 - share)).sum::<f64>() * present
                / codes.len() as f64;
            self.groups.push(Group::new(
                self.bases.len(),
                codes.iter().map(recode).collect(),
                &basis,
                variance.sqrt() as f32,
            )?);
        }
        self.bases.push(varies.then(|| Spline::levels(levels)));
        Ok(())
    }

    /// The design, and each column's basis. The `kept` columns escape the lasso. Of equal columns
    /// that do not, all but the first are left out.
    pub fn finish(mut self, rows: usize, kept: &[usize]) -> Result<(Design, Vec<Option<Spline>>)> {
        let mut seen = HashSet::with_hasher(foldhash::fast::RandomState::default());
        let is_copy = |(column, identity)| {
            let column: usize = column;
            let is_smooth = self.bases[column].as_ref().is_some_and(|basis| !basis.is_factor());
            is_smooth && !kept.contains(&column) && !seen.insert(identity)
        };
        let copies: Vec<bool> =
            self.groups.iter().map(|group| (group.column, group.identity())).map(is_copy).collect();
        drop(seen);
        let mut groups = Vec::new();
        for (mut group, is_copy) in self.groups.into_iter().zip(copies) {
            if kept.contains(&group.column) {
                // A prior worth two rows, so that a rare level or an empty stretch stays finite.
                (group.weight, group.ridge) = (0.0, 2.0 / rows as f32);
            }
            if is_copy {
                self.bases[group.column] = None;
            } else {
                groups.push(group);
            }
        }
        Ok((Design::new(groups, rows)?, self.bases))
    }
}

/// A centred spline basis in which the Euclidean norm of the coefficients is
/// `sqrt(mean(f^2) + roughness * |D2 beta|^2)`. `None` for a constant column.
fn smooth(
    index: usize,
    column: BinnedColumn,
    smoothing: Smoothing,
) -> Result<Option<(Group, Spline)>> {
    let share = |&count: &usize| count as f64 / column.codes.len() as f64;
    let shares: Vec<_> = counts(&column.codes)[..column.values.len()].iter().map(share).collect();
    let seen: Vec<f64> = column
        .values
        .iter()
        .zip(&shares)
        .filter(|(_, share)| **share > 0.0)
        .map(|(&value, _)| value)
        .collect();
    let [low, .., high] = seen[..] else { return Ok(None) };
    let anchors = smoothing
        .spreads_crowds
        .then(|| crowd_anchors(&column.values, &shares, column.codes.len(), low, high));
    let spline = Spline::new(
        anchors.flatten().unwrap_or(vec![low, high]),
        smoothing.n_splines.min(seen.len()),
    )?;

    // The functions sum to one, so after centring the last adds nothing.
    let size = spline.size() - 1;
    let mut functions = DMatrix::zeros(spline.size(), shares.len());
    for (&value, row) in
        column.values.iter().zip(functions.as_mut_slice().chunks_mut(spline.size()))
    {
        spline.fill(value, row);
    }
    let mut centred = functions.rows(0, size).transpose();
    let present: f64 = shares.iter().sum();
    for mut function in centred.column_iter_mut() {
        let mean =
            function.iter().zip(&shares).map(|(value, share)| value * share).sum::<f64>() / present;
        function.add_scalar_mut(-mean);
    }
    let weighted =
        DMatrix::from_fn(shares.len(), size, |code, index| shares[code] * centred[(code, index)]);
    let variance = weighted.tr_mul(&centred);
    let differences = DMatrix::from_fn(size - 1, size, |row, index| {
        [1.0, -2.0, 1.0].get(index.wrapping_sub(row)).copied().unwrap_or(0.0)
    });
    let norm =
        (&variance + smoothing.roughness * differences.tr_mul(&differences)).symmetric_eigen();
    let floor = 1e-12 * norm.eigenvalues.max();
    let scales =
        norm.eigenvalues.map(|value| if value > floor { value.sqrt().recip() } else { 0.0 });
    let whitening = norm.eigenvectors * DMatrix::from_diagonal(&scales);
    // The size of the group's gradient under pure noise, so that no column has a head start.
    let weight = (whitening.tr_mul(&variance) * &whitening).trace().sqrt();
    Ok(Some((Group::new(index, column.codes, &(centred * whitening), weight as f32)?, spline)))
}

/// Anchors that put a column on the scale of its normal scores, if skew or an outlier would leave
/// most rows between two equally spaced knots. For a log-normal column that scale is the log.
fn crowd_anchors(
    values: &[f64],
    shares: &[f64],
    rows: usize,
    low: f64,
    high: f64,
) -> Option<Vec<f64>> {
    const CROWDED: f64 = 1.0 / 7.0;
    let total: f64 = shares.iter().sum();
    let quantile = |level: f64| {
        let mut below = 0.0;
        let reaches = |share: &f64| {
            below += share;
            below >= level * total
        };
        shares.iter().position(reaches).map_or(high, |code| values[code])
    };
    // The logistic curve with this slope is within 0.01 of the normal distribution function.
    let inner = (-10..=10).map(|step| quantile(1.0 / (1.0 + (-1.7 * f64::from(step) / 4.0).exp())));
    let mut anchors: Vec<f64> = [low].into_iter().chain(inner).chain([high]).collect();
    anchors.dedup();
    // A column of cosines, in any unit, has a broad crowd and several rows at its very top. Those
    // rows are its signal.
    let crowd = (quantile(0.9) - quantile(0.1)) / (high - low);
    let at_top =
        shares.iter().rfind(|&&share| share > 0.0).map_or(0.0, |share| share * rows as f64);
    (crowd < if at_top > 2.5 { CROWDED / 3.0 } else { CROWDED }).then_some(anchors)
}
