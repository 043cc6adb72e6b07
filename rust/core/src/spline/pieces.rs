//! Fitted curves as piecewise cubics, which unlike B-splines are summed several columns at a time.

use super::{Spline, Value};
use crate::simd::vectorized;

const LANES: usize = 8;
type Lanes = [f64; LANES];

/// Every piece is computed for every value, so a curve of more is quicker alone.
const MOST_PIECES: usize = 8;

pub(super) struct Pieces<'a> {
    groups: Vec<Group>,
    /// The curves that are in no group, with their columns.
    others: Vec<(usize, &'a Spline, &'a [f64])>,
}

/// The curves of `LANES` neighbouring columns. An unused lane is zero.
#[derive(Default)]
struct Group {
    low: Lanes,
    pieces_per_unit: Lanes,
    at_low: Lanes,
    /// For each piece, the coefficients of `t`, `t^2` and `t^3` in its rise from its own start.
    rises: Vec<[Lanes; 3]>,
}

impl<'a> Pieces<'a> {
    pub fn new(curves: impl Iterator<Item = (&'a Spline, &'a [f64])>) -> Self {
        let (mut groups, mut others) = (Vec::new(), Vec::new());
        for (column, (spline, coefficients)) in curves.enumerate() {
            groups.resize_with(column / LANES + 1, Group::default);
            let pieces = spline.size - spline.degree;
            if spline.anchors.len() > 2 || spline.is_factor() || pieces > MOST_PIECES {
                others.push((column, spline, coefficients));
            } else {
                groups[column / LANES].add(column % LANES, spline, coefficients);
            }
        }
        Self { groups, others }
    }

    /// The sum of the curves at a row's values. A missing one adds nothing.
    pub fn sum<T: Value>(&self, row: &[T]) -> f64 {
        let mut sums = [0.0; LANES];
        let (whole, rest) = row.as_chunks::<LANES>();
        vectorized(
            #[inline(always)]
            || {
                for (group, values) in self.groups.iter().zip(whole) {
                    group.add_values(std::array::from_fn(|lane| values[lane].into()), &mut sums);
                }
                if let Some(group) = self.groups.get(whole.len()) {
                    let value = |lane| rest.get(lane).map_or(0.0, |&value: &T| value.into());
                    group.add_values(std::array::from_fn(value), &mut sums);
                }
            },
        );
        let alone = self.others.iter().map(|&(column, spline, coefficients)| {
            spline.evaluate(row[column].into(), coefficients)
        });
        sums.into_iter().chain(alone).sum()
    }
}

impl Group {
    fn add(&mut self, lane: usize, spline: &Spline, coefficients: &[f64]) {
        let pieces = spline.size - spline.degree;
        self.rises.resize(self.rises.len().max(pieces), Default::default());
        self.low[lane] = spline.anchors[0];
        self.pieces_per_unit[lane] = spline.intervals_per_unit;
        let at = |position| spline.combine(spline.at_position(position), coefficients);
        self.at_low[lane] = at(0.0);
        for (piece, rise) in self.rises[..pieces].iter_mut().enumerate() {
            // The cubic through four equally spaced points.
            let start = at(piece as f64);
            let [a, b, c] = [1.0, 2.0, 3.0].map(|third| at(piece as f64 + third / 3.0) - start);
            rise[0][lane] = 9.0 * a - 4.5 * b + c;
            rise[1][lane] = -22.5 * a + 18.0 * b - 4.5 * c;
            rise[2][lane] = 13.5 * (a - b) + 4.5 * c;
        }
    }

    #[inline(always)]
    fn add_values(&self, x: Lanes, sums: &mut Lanes) {
        let (mut positions, mut values) = ([0.0; LANES], self.at_low);
        for lane in 0..LANES {
            positions[lane] = (x[lane] - self.low[lane]) * self.pieces_per_unit[lane];
        }
        for [linear, square, cube] in &self.rises {
            for lane in 0..LANES {
                // Comparisons, not `clamp`, so that these are single instructions.
                let t = if positions[lane] > 0.0 { positions[lane] } else { 0.0 };
                let t = if t < 1.0 { t } else { 1.0 };
                values[lane] += t * (linear[lane] + t * (square[lane] + t * cube[lane]));
                positions[lane] -= 1.0;
            }
        }
        for lane in 0..LANES {
            sums[lane] += if x[lane].is_nan() { 0.0 } else { values[lane] };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn the_sum_is_that_of_the_splines() {
        let numbers = |count, seed| uniform(count, seed).into_iter().map(f64::from);
        let mut splines: Vec<_> =
            (2..20).map(|size| Spline::new(vec![-0.7, 0.6], size).unwrap()).collect();
        splines.insert(3, Spline::levels(3));
        splines.insert(5, Spline::new(vec![-1.0, -0.9, 1.0], 6).unwrap());
        let coefficients: Vec<Vec<f64>> =
            splines.iter().map(|it| numbers(it.size, it.size as u64).collect()).collect();
        for columns in 0..=splines.len() {
            let curves =
                || splines.iter().zip(coefficients.iter().map(Vec::as_slice)).take(columns);
            let pieces = Pieces::new(curves());
            for seed in 0..50 {
                let mut row: Vec<f64> = numbers(columns, seed).collect();
                row.iter_mut().skip(seed as usize).take(1).for_each(|value| *value = f64::NAN);
                let expected: f64 =
                    curves().zip(&row).map(|((spline, it), &x)| spline.evaluate(x, it)).sum();
                assert!((pieces.sum(&row) - expected).abs() < 1e-12);
            }
        }
    }
}
