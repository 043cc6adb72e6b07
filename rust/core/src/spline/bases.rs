//! The splines of a matrix's columns, side by side.

use super::Spline;
use super::pieces::Pieces;
use crate::{Result, memory, parallel};

/// One spline for each column of a matrix, which the methods take row by row.
pub struct Bases {
    splines: Vec<Spline>,
    starts: Vec<usize>,
    width: usize,
}

impl Bases {
    pub fn new(splines: Vec<Spline>) -> Self {
        let starts = splines
            .iter()
            .scan(0, |end, spline| Some(std::mem::replace(end, *end + spline.size)))
            .collect();
        Self { width: splines.iter().map(Spline::size).sum(), splines, starts }
    }

    pub fn columns(&self) -> usize {
        self.splines.len()
    }

    /// The number of basis functions in all.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Every basis side by side and then a column of ones, each row times its scale.
    pub fn design<T: Value>(&self, x: &[T], scales: &[f64]) -> Result<Vec<f64>> {
        self.map_rows(x, scales.len(), self.width + 1, |row, x, out| {
            self.terms(x).for_each(|(spline, start, x)| spline.fill(x, &mut out[start..]));
            out[self.width] = 1.0;
            out.iter_mut().for_each(|value| *value *= scales[row]);
        })
    }

    /// Each column's curve at its values.
    pub fn effects<T: Value>(
        &self,
        x: &[T],
        rows: usize,
        coefficients: &[f64],
    ) -> Result<Vec<f64>> {
        self.map_rows(x, rows, self.columns(), |_, x, out| {
            self.terms(x).zip(out).for_each(|((spline, start, x), out)| {
                *out = spline.evaluate(x, &coefficients[start..])
            });
        })
    }

    /// The sum of each row's effects.
    pub fn sums<T: Value>(&self, x: &[T], rows: usize, coefficients: &[f64]) -> Result<Vec<f64>> {
        let curves = self.splines.iter().zip(&self.starts);
        let pieces = Pieces::new(curves.map(|(spline, &start)| (spline, &coefficients[start..])));
        self.map_rows(x, rows, 1, |_, x, out| out[0] = pieces.sum(x))
    }

    /// Each basis function's sum over the rows, weighted by `values`.
    pub fn totals<T: Value>(&self, x: &[T], values: &[f64]) -> Vec<f64> {
        const ROWS_PER_JOB: usize = 2048;
        let jobs = x.chunks(ROWS_PER_JOB * self.columns().max(1)).zip(values.chunks(ROWS_PER_JOB));
        let parts = parallel::map(jobs, |(x, values)| {
            let mut totals = vec![0.0; self.width];
            for (row, value) in x.chunks(self.columns()).zip(values) {
                for (spline, start, x) in self.terms(row).filter(|(_, _, x)| !x.is_nan()) {
                    let (first, basis) = spline.at(x);
                    let totals = &mut totals[start + first..start + spline.size];
                    totals.iter_mut().zip(basis).for_each(|(total, basis)| *total += value * basis);
                }
            }
            totals
        });
        (0..self.width).map(|index| parts.iter().map(|part| part[index]).sum()).collect()
    }

    #[inline]
    fn terms<T: Value>(&self, row: &[T]) -> impl Iterator<Item = (&Spline, usize, f64)> {
        self.splines
            .iter()
            .zip(&self.starts)
            .zip(row)
            .map(|((spline, &start), &x)| (spline, start, x.into()))
    }

    fn map_rows<T: Value>(
        &self,
        x: &[T],
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &[T], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        const VALUES_PER_JOB: usize = 1 << 15;
        let mut out = memory::zeroed(rows, width)?;
        if width > 0 {
            let (columns, rows_per_job) =
                (self.columns(), VALUES_PER_JOB.div_ceil(self.columns() + 1));
            parallel::map(out.chunks_mut(rows_per_job * width).enumerate(), |(job, out)| {
                for (row, out) in (job * rows_per_job..).zip(out.chunks_mut(width)) {
                    fill(row, &x[row * columns..][..columns], out);
                }
            });
        }
        Ok(out)
    }
}

/// A float of either width.
pub trait Value: Copy + Sync + Into<f64> {}
impl<T: Copy + Sync + Into<f64>> Value for T {}
