//! A column's block of the design: its codes, and a row of basis values for each code.

use nalgebra::DMatrix;

use super::binning::{BINS, counts};
use crate::spline::MAX_SIZE;
use crate::{Error, Result};

pub struct Group {
    codes: Vec<u8>,
    /// One table over all codes for each coefficient.
    basis: Vec<[f32; BINS]>,
    /// All codes are below this.
    bins: usize,
    /// The group's share of the lasso penalty; zero if it must stay in the model.
    pub weight: f32,
    pub ridge: f32,
    /// The column that the group comes from.
    pub column: usize,
}

impl Group {
    /// `basis` has a row for each code. Codes past its end have a row of zeros.
    pub fn new(column: usize, codes: Vec<u8>, basis: &DMatrix<f64>, weight: f32) -> Result<Self> {
        if basis.nrows() > BINS || !(1..=MAX_SIZE).contains(&basis.ncols()) {
            return Err(Error::Invalid(format!(
                "a group has at most {BINS} codes and 1 to {MAX_SIZE} coefficients"
            )));
        }
        let table = |index| {
            std::array::from_fn(|code| basis.get((code, index)).map_or(0.0, |&value| value as f32))
        };
        Ok(Self {
            codes,
            basis: (0..basis.ncols()).map(table).collect(),
            bins: BINS,
            weight,
            ridge: 0.0,
            column,
        })
    }

    pub fn from_rows(
        column: usize,
        codes: Vec<u8>,
        rows: &[f64],
        size: usize,
        weight: f32,
    ) -> Result<Self> {
        Self::new(
            column,
            codes,
            &DMatrix::from_row_slice(rows.len() / size.max(1), size, rows),
            weight,
        )
    }

    #[inline(always)]
    pub fn codes(&self) -> &[u8] {
        &self.codes
    }

    #[inline(always)]
    pub fn basis(&self) -> &[[f32; BINS]] {
        &self.basis
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.basis.len()
    }

    #[inline(always)]
    pub fn bins(&self) -> usize {
        self.bins
    }

    /// Equal for two groups that are the same.
    pub(super) fn identity(&self) -> (&[u8], &[u8]) {
        (&self.codes, bytemuck::cast_slice(self.basis.as_flattened()))
    }

    /// The listed rows, with their codes renumbered for speed. Unused codes go. A common one
    /// becomes several that take turns, as adding to one bin twice in a row stalls a histogram.
    pub(super) fn of_rows(&self, rows: &[usize]) -> Self {
        const TURNS: usize = 8;
        const MOST_COPIES: usize = 24;
        let mut codes: Vec<u8> = rows.iter().map(|&row| self.codes[row]).collect();
        let counts = counts(&codes);
        let spare = counts.iter().filter(|&&count| count == 0).count().min(MOST_COPIES);
        let (mut originals, mut turns) = (Vec::new(), [[0; TURNS]; BINS]);
        for (code, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let (first, copies) = (originals.len(), (1 + spare * count / rows.len()).min(TURNS));
            originals.resize(first + copies, code);
            turns[code] = std::array::from_fn(|turn| (first + turn % copies) as u8);
        }
        for (row, code) in codes.iter_mut().enumerate() {
            *code = turns[usize::from(*code)][row % TURNS];
        }
        let renumber = |table: &[f32; BINS]| {
            std::array::from_fn(|code| originals.get(code).map_or(0.0, |&original| table[original]))
        };
        Self {
            codes,
            basis: self.basis.iter().map(renumber).collect(),
            bins: originals.len(),
            ..*self
        }
    }
}
