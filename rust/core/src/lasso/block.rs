//! The exact minimiser over one group's coefficients, with the others fixed.

use nalgebra::DMatrix;

use super::binning::BINS;
use super::group::Group;
use super::sweep::{histogram, project};
use crate::lanes::Lanes;
use crate::simd::vectorized;

/// A group's weighted means and covariance, which differ between the fits.
pub struct Block {
    pub means: Vec<Lanes>,
    /// The covariance's eigenvectors, one after the other, and their eigenvalues.
    axes: Vec<Lanes>,
    curvatures: Vec<Lanes>,
}

/// `threshold * |beta| + ridge * |beta|^2 / 2`.
#[derive(Clone, Copy)]
pub struct Penalty {
    pub threshold: Lanes,
    pub ridge: f32,
}

/// Keeps the step finite along a direction that a fold's rows say nothing about.
const LEAST_CURVATURE: f64 = 1e-6;

impl Block {
    /// Only the first `fits` lanes are in use.
    pub fn new(group: &Group, weights: &[Lanes], fits: usize) -> Self {
        let size = group.size();
        let (mut means, mut moments) = (vec![Lanes::ZERO; size], vec![Lanes::ZERO; size * size]);
        vectorized(
            #[inline(always)]
            || {
                let shares = histogram(group.codes(), weights);
                project(group, &shares, &mut means);
                let total = shares
                    .iter()
                    .fold(Lanes::splat(f32::MIN_POSITIVE), |total, &share| total + share);
                means.iter_mut().for_each(|mean| *mean = *mean / total);
                let mut weighted = [Lanes::ZERO; BINS];
                for ((basis, &mean), moments) in
                    group.basis().iter().zip(&means).zip(moments.chunks_mut(size))
                {
                    for code in 0..group.bins() {
                        weighted[code] = shares[code] * (Lanes::splat(basis[code]) - mean);
                    }
                    project(group, &weighted, moments);
                }
            },
        );
        let (mut axes, mut curvatures) =
            (vec![Lanes::ZERO; size * size], vec![Lanes::splat(1.0); size]);
        for lane in 0..fits {
            let covariance = DMatrix::from_iterator(
                size,
                size,
                moments.iter().map(|moment| f64::from(moment.0[lane])),
            );
            let eigen = covariance.symmetric_eigen();
            axes.iter_mut()
                .zip(&eigen.eigenvectors)
                .for_each(|(axis, &value)| axis.0[lane] = value as f32);
            for (curvature, value) in curvatures.iter_mut().zip(&eigen.eigenvalues) {
                curvature.0[lane] = value.max(LEAST_CURVATURE) as f32;
            }
        }
        Self { means, axes, curvatures }
    }

    /// Moves `coefficients` to the minimum under the penalty. `step` holds the
    /// gradient on entry and the change on return. Returns the variance of the change of curve.
    #[inline(always)]
    pub fn minimize(
        &self,
        Penalty { threshold, ridge }: Penalty,
        coefficients: &mut [Lanes],
        step: &mut [Lanes],
        scratch: &mut [Lanes],
    ) -> Lanes {
        let size = coefficients.len();
        let (before, pulls) = scratch[..2 * size].split_at_mut(size);
        for (index, axis) in self.axes.chunks_exact(size).enumerate() {
            before[index] = Lanes::dot(axis, coefficients);
            pulls[index] = Lanes::dot(axis, step) + self.curvatures[index] * before[index];
        }
        let (pull, ridge) = (Lanes::norm(pulls), Lanes::splat(ridge));
        // A lane that stays at zero gets a harmless threshold, as its own may be infinite.
        let is_active = |then, otherwise| pull.if_above(threshold, then, otherwise);
        let threshold = is_active(threshold, Lanes::splat(1.0));
        let norm = self.solve_norm(pulls, is_active(pull, Lanes::ZERO), threshold, ridge);

        step.copy_from_slice(coefficients);
        coefficients.fill(Lanes::ZERO);
        let mut variance = Lanes::ZERO;
        for (index, axis) in self.axes.chunks_exact(size).enumerate() {
            let curvature = self.curvatures[index];
            let after = is_active(
                pulls[index] * norm / ((curvature + ridge) * norm + threshold),
                Lanes::ZERO,
            );
            variance += curvature * (after - before[index]) * (after - before[index]);
            coefficients
                .iter_mut()
                .zip(axis)
                .for_each(|(coefficient, &along)| *coefficient += along * after);
        }
        step.iter_mut().zip(&*coefficients).for_each(|(step, &after)| *step = after - *step);
        variance
    }

    /// The norm `h` of the minimiser solves `|pulls / (curvatures * h + threshold)| = 1`. The
    /// reciprocal of that length is concave and nearly straight in `h`, so Newton's method climbs
    /// to the root in a few steps.
    #[inline(always)]
    fn solve_norm(&self, pulls: &[Lanes], pull: Lanes, threshold: Lanes, ridge: Lanes) -> Lanes {
        const MOST_STEPS: usize = 30;
        let one = Lanes::splat(1.0);
        let steepest =
            self.curvatures.iter().fold(Lanes::ZERO, |most, &curvature| most.max(curvature));
        let mut norm = ((pull - threshold) / (steepest + ridge)).max(Lanes::ZERO);
        for _ in 0..MOST_STEPS {
            let (mut squares, mut slope) = (Lanes::ZERO, Lanes::ZERO);
            for (&pull, &curvature) in pulls.iter().zip(&self.curvatures) {
                let curvature = curvature + ridge;
                let inverse = one / (curvature * norm + threshold);
                let square = (pull * inverse) * (pull * inverse);
                squares += square;
                slope += square * curvature * inverse;
            }
            let excess = pull.if_above(Lanes::ZERO, squares.sqrt() - one, Lanes::ZERO);
            norm += excess.if_above(Lanes::ZERO, excess * squares / slope, Lanes::ZERO);
            if !excess.any_above(Lanes::splat(1e-4)) {
                break;
            }
        }
        norm
    }
}
