//! B-splines on equally spaced knots, as pyGAM and mgcv's P-splines define them.

mod bases;
mod pieces;

pub use bases::{Bases, Value};

use crate::Result;

/// A basis of `size` functions over a range, flat outside. It is cubic from four functions
/// up, a parabola with three and a line with two. A factor's is of degree zero: an indicator for
/// each of the levels 0, 1, 2, ...
#[derive(Clone, Debug)]
pub struct Spline {
    /// Rising values from the low end to the high, which are mapped to equal steps. More than two
    /// stretch a crowded part of the range.
    anchors: Vec<f64>,
    size: usize,
    degree: usize,
    intervals_per_unit: f64,
}

/// The most functions in a basis that is not a factor's.
pub const MAX_SIZE: usize = 64;

impl Spline {
    pub fn new(anchors: Vec<f64>, size: usize) -> Result<Self> {
        let degree = size.saturating_sub(1).min(3);
        let is_step =
            |pair: &[f64]| pair[1] > pair[0] && (MAX_SIZE as f64 / (pair[1] - pair[0])).is_normal();
        if !(2..=MAX_SIZE).contains(&size) || anchors.len() < 2 || !anchors.windows(2).all(is_step)
        {
            return Err(crate::Error::Invalid(format!(
                "no basis of {size} splines spans {anchors:?}"
            )));
        }
        let intervals_per_unit = (size - degree) as f64 / (anchors[anchors.len() - 1] - anchors[0]);
        Ok(Self { anchors, size, degree, intervals_per_unit })
    }

    pub fn levels(count: usize) -> Self {
        let size = count.max(1);
        Self { anchors: vec![-0.5, size as f64 - 0.5], size, degree: 0, intervals_per_unit: 1.0 }
    }

    pub fn anchors(&self) -> &[f64] {
        &self.anchors
    }

    pub fn is_factor(&self) -> bool {
        self.degree == 0
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The first function that is not zero at `x`, and the values from it on.
    #[inline]
    fn at(&self, x: f64) -> (usize, [f64; 4]) {
        let intervals = self.size - self.degree;
        let position = match self.anchors[..] {
            [low, _] => (x - low) * self.intervals_per_unit,
            ref anchors => {
                let step = anchors[1..anchors.len() - 1].partition_point(|&anchor| anchor <= x);
                let within = (x - anchors[step]) / (anchors[step + 1] - anchors[step]);
                (step as f64 + within) * intervals as f64 / (anchors.len() - 1) as f64
            }
        };
        self.at_position(position)
    }

    /// As `at`, for a place counted in intervals from the low end.
    #[inline]
    fn at_position(&self, position: f64) -> (usize, [f64; 4]) {
        let intervals = self.size - self.degree;
        let position = position.clamp(0.0, intervals as f64);
        let first = (position as usize).min(intervals - 1);
        let t = position - first as f64;
        let s = 1.0 - t;
        let values = match self.degree {
            0 => [1.0, 0.0, 0.0, 0.0],
            1 => [s, t, 0.0, 0.0],
            2 => [s * s / 2.0, 0.5 + s * t, t * t / 2.0, 0.0],
            _ => {
                [s * s * s, 4.0 - 3.0 * t * t * (1.0 + s), 4.0 - 3.0 * s * s * (1.0 + t), t * t * t]
                    .map(|value| value * (1.0 / 6.0))
            }
        };
        (first, values)
    }

    /// Writes the basis at `x` into a row of zeros. A missing `x` leaves it so.
    #[inline]
    pub fn fill(&self, x: f64, row: &mut [f64]) {
        if !x.is_nan() {
            let (first, values) = self.at(x);
            row[first..self.size].iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        }
    }

    /// The curve's value. A missing `x` gives zero, the average of a centred curve.
    #[inline]
    pub fn evaluate(&self, x: f64, coefficients: &[f64]) -> f64 {
        if x.is_nan() { 0.0 } else { self.combine(self.at(x), coefficients) }
    }

    #[inline]
    fn combine(&self, (first, values): (usize, [f64; 4]), coefficients: &[f64]) -> f64 {
        let terms = coefficients[first..self.size].iter().zip(values);
        match coefficients[first..self.size].first_chunk::<4>() {
            Some([a, b, c, d]) => (a * values[0] + b * values[1]) + (c * values[2] + d * values[3]),
            None => terms.map(|(coefficient, value)| coefficient * value).sum(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The Cox-de Boor recursion on the knots 0, 1, 2, ...
    fn plain(index: usize, degree: usize, x: f64) -> f64 {
        let start = index as f64;
        if degree == 0 {
            return f64::from(u8::from((start..start + 1.0).contains(&x)));
        }
        let rising = (x - start) * plain(index, degree - 1, x);
        let falling = (start + degree as f64 + 1.0 - x) * plain(index + 1, degree - 1, x);
        (rising + falling) / degree as f64
    }

    #[test]
    fn the_basis_follows_the_recursion_and_is_flat_outside() {
        for size in 2..12 {
            let (spline, degree) = (Spline::new(vec![2.0, 5.0], size).unwrap(), (size - 1).min(3));
            for x in (0..=70).map(|step| f64::from(step) / 10.0) {
                let mut row = vec![0.0; size];
                spline.fill(x, &mut row);
                let position =
                    degree as f64 + (x.clamp(2.0, 5.0) - 2.0) / 3.0 * (size - degree) as f64;
                for (index, value) in row.iter().enumerate() {
                    assert!((value - plain(index, degree, position)).abs() < 1e-12);
                }
            }
        }
    }
}
