//! A column's block of the design: its codes, and a row of basis values for each code.

use std::collections::HashSet;

use nalgebra::DMatrix;

use super::binning::{BINS, BinnedColumn};
use crate::spline::{MAX_SIZE, Spline};
use crate::{Error, Result, parallel};

pub struct Group {
    codes: Vec<u8>,
    /// One table over all codes for each coefficient.
    basis: Vec<[f32; BINS]>,
    /// All codes are below this.
    bins: usize,
    /// The group's share of the penalty.
    pub weight: f32,
    /// The column that the group comes from.
    pub column: usize,
}

#[derive(Clone, Copy)]
pub struct Smoothing {
    pub n_splines: usize,
    /// The weight of squared second differences in the group norm.
    pub roughness: f64,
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

    /// Keeps the listed rows, and renumbers their codes for speed. Unused codes go. A common one
    /// becomes several that take turns, as adding to one bin twice in a row stalls a histogram.
    pub(super) fn keep_rows(&mut self, rows: &[usize]) {
        const MOST_COPIES: usize = 24;
        let mut counts = [0; BINS];
        rows.iter().for_each(|&row| counts[usize::from(self.codes[row])] += 1);
        let spare = counts.iter().filter(|&&count| count == 0).count().min(MOST_COPIES);
        let (mut originals, mut copies) = (Vec::new(), [(0, 0); BINS]);
        for (code, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let first = originals.len();
            originals.resize(first + 1 + spare * count / rows.len(), code);
            copies[code] = (first, originals.len());
        }
        let mut next = copies.map(|(first, _)| first);
        let take_turn = |&row: &usize| {
            let code = usize::from(self.codes[row]);
            let (turn, (first, end)) = (next[code], copies[code]);
            next[code] = if turn + 1 == end { first } else { turn + 1 };
            turn as u8
        };
        self.codes = rows.iter().map(take_turn).collect();
        self.bins = originals.len();
        for table in &mut self.basis {
            *table = std::array::from_fn(|code| {
                originals.get(code).map_or(0.0, |&original| table[original])
            });
        }
    }

    /// A centred spline basis in which the Euclidean norm of the coefficients is
    /// `sqrt(mean(f^2) + roughness * |D2 beta|^2)`. `None` for a constant column.
    fn smooth(index: usize, column: BinnedColumn, smoothing: Smoothing) -> Result<Option<Self>> {
        let mut shares = vec![0.0; BINS];
        column.codes.iter().for_each(|&code| shares[usize::from(code)] += 1.0);
        shares.truncate(column.values.len());
        shares.iter_mut().for_each(|share| *share /= column.codes.len() as f64);
        let seen: Vec<f64> = column
            .values
            .iter()
            .zip(&shares)
            .filter(|(_, share)| **share > 0.0)
            .map(|(&value, _)| value)
            .collect();
        let [low, .., high] = seen[..] else { return Ok(None) };
        let spline = Spline::new(low, high, smoothing.n_splines.min(seen.len()))?;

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
                function.iter().zip(&shares).map(|(value, share)| value * share).sum::<f64>()
                    / present;
            function.add_scalar_mut(-mean);
        }
        let weighted = DMatrix::from_fn(shares.len(), size, |code, index| {
            shares[code] * centred[(code, index)]
        });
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
        Self::new(index, column.codes, &(centred * whitening), weight as f32).map(Some)
    }
}

/// A smooth group for each column that is neither constant nor a copy of an earlier one.
pub fn smooth_groups(
    columns: Vec<BinnedColumn>,
    smoothing: impl Fn(usize) -> Smoothing + Sync,
) -> Result<Vec<Group>> {
    let mut seen = HashSet::with_hasher(foldhash::fast::RandomState::default());
    let is_new: Vec<bool> = columns
        .iter()
        .map(|column| seen.insert((&column.codes, bytemuck::cast_slice::<_, u8>(&column.values))))
        .collect();
    drop(seen);
    let distinct = columns.into_iter().enumerate().filter(|(index, _)| is_new[*index]);
    let groups =
        parallel::map(distinct, |(index, column)| Group::smooth(index, column, smoothing(index)));
    groups.into_iter().filter_map(Result::transpose).collect()
}
