//! The matrix during training, and the step that changes it.

use pulp::{Simd, WithSimd};

use super::TrainingSettings;
use crate::memory::{self, Aligned};
use crate::simd::{dispatch, prefetch};
use crate::space::kernels::{PADDING, add_scaled, dot, scale};
use crate::{Error, Result, parallel};

/// Rows are dealt to this many shelves, and a thread owns a run of whole shelves. Frequent words
/// have neighbouring rows, so dealing them out spreads the work.
pub const SHELVES: usize = 64;

/// Updates between asking for memory and using it.
const LOOK_AHEAD: usize = 16;

/// Beyond this, the squares in a norm overflow.
const DIVERGED: f32 = 1e15;

/// Each row is padded to whole cache lines. Its last two floats, which thus come into the cache
/// with it, are a factor of its learning rate and Adagrad's sum of squared gradients. The last
/// float of a gradient is its own mean square.
pub struct Weights {
    values: Aligned,
    rows: usize,
    dim: usize,
    shelf_len: usize,
}

/// Asks for `weight` times a gradient to be taken from the row in a slot.
#[derive(Clone, Copy)]
pub struct Update {
    pub slot: u32,
    pub weight: f32,
    pub gradient: u32,
}

/// The rows that one thread may change.
pub struct Share<'a> {
    pub owner: usize,
    first_slot: usize,
    width: usize,
    values: &'a mut [f32],
}

/// The floats at the end of a row that are not part of its vector.
pub const EXTRAS: usize = 2;

pub fn padded(dim: usize) -> usize {
    (dim + EXTRAS).next_multiple_of(PADDING)
}

#[inline(always)]
fn shelf(row: u32) -> usize {
    // Near the golden section of the shelves, so that consecutive rows land far apart.
    row as usize * 39 % SHELVES
}

#[inline(always)]
pub fn owner(row: u32, threads: usize) -> usize {
    shelf(row) * threads / SHELVES
}

pub fn diverged() -> Error {
    Error::Invalid("training diverged; lower learning_rate, or set max_norm".to_owned())
}

impl Weights {
    /// `fill(row, values)` is given each row as zeros, and returns the factor of its learning rate.
    pub fn new(
        rows: usize,
        dim: usize,
        fill: impl Fn(u32, &mut [f32]) -> f32 + Sync,
    ) -> Result<Self> {
        // Odd, so that the busy first rows of the shelves do not compete for one cache set.
        let (shelf_len, width) = (rows.div_ceil(SHELVES) | 1, padded(dim));
        let mut values = Aligned::zeroed(SHELVES * shelf_len, width)?;
        parallel::map(values.chunks_mut(shelf_len * width).enumerate(), |(index, values)| {
            let first = (0..).find(|&row| shelf(row) == index).expect("every shelf is used");
            for (row, values) in (first..rows as u32).step_by(SHELVES).zip(values.chunks_mut(width))
            {
                values[width - 2] = fill(row, &mut values[..dim]);
            }
        });
        Ok(Self { values, rows, dim, shelf_len })
    }

    /// The rows in the order of their slots.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    #[inline(always)]
    pub fn slot(&self, row: u32) -> u32 {
        (shelf(row) * self.shelf_len + row as usize / SHELVES) as u32
    }

    /// Starts a row on its way to the cache.
    #[inline(always)]
    pub fn prefetch(&self, row: u32) {
        let width = padded(self.dim);
        prefetch(&self.values[self.slot(row) as usize * width..][..width]);
    }

    pub fn shares(&mut self, threads: usize) -> impl Iterator<Item = Share<'_>> {
        let (shelf_len, width) = (self.shelf_len, padded(self.dim));
        let first_slot = move |owner: usize| (owner * SHELVES).div_ceil(threads) * shelf_len;
        let mut rest = &mut self.values[..];
        (0..threads).map(move |owner| {
            let len = (first_slot(owner + 1) - first_slot(owner)) * width;
            let values = rest.split_off_mut(..len).expect("the shares add up to the whole");
            Share { owner, first_slot: first_slot(owner), width, values }
        })
    }

    /// The plain matrix, in the order of the rows.
    pub fn to_matrix(&self) -> Result<Vec<f32>> {
        const ROWS_PER_JOB: usize = 8192;
        let (dim, width) = (self.dim, padded(self.dim));
        let mut matrix = memory::zeroed(self.rows, dim)?;
        let sound =
            parallel::map(matrix.chunks_mut(ROWS_PER_JOB * dim).enumerate(), |(job, out)| {
                let mut is_sound = true;
                for (row, out) in (job as u32 * ROWS_PER_JOB as u32..).zip(out.chunks_mut(dim)) {
                    out.copy_from_slice(&self.values[self.slot(row) as usize * width..][..dim]);
                    is_sound &= out.iter().fold(true, |all, value| all & (value.abs() < DIVERGED));
                }
                is_sound
            });
        if sound.contains(&false) { Err(diverged()) } else { Ok(matrix) }
    }
}

impl Share<'_> {
    pub fn apply(
        &mut self,
        updates: &[Update],
        gradients: &[f32],
        rate: f32,
        settings: &TrainingSettings,
    ) {
        dispatch(Step { share: self, updates, gradients, rate, settings });
    }
}

struct Step<'a, 'w> {
    share: &'a mut Share<'w>,
    updates: &'a [Update],
    gradients: &'a [f32],
    rate: f32,
    settings: &'a TrainingSettings,
}

impl WithSimd for Step<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (width, first_slot) = (self.share.width, self.share.first_slot);
        let values = &mut *self.share.values;
        let TrainingSettings { adagrad, adagrad_epsilon: epsilon, max_norm, .. } = *self.settings;
        for (index, update) in self.updates.iter().enumerate() {
            // Both may be in the cache of another core, which can be as far away as memory.
            if let Some(later) = self.updates.get(index + LOOK_AHEAD) {
                prefetch(&self.gradients[later.gradient as usize * width..][..width]);
                prefetch(&values[(later.slot as usize - first_slot) * width..][..width]);
            }
            let row = &mut values[(update.slot as usize - first_slot) * width..][..width];
            let gradient = &self.gradients[update.gradient as usize * width..][..width];
            let squares = row[width - 1] + update.weight * update.weight * gradient[width - 1];
            let rate = if adagrad { self.rate / (squares + epsilon).sqrt() } else { self.rate };
            let pace = row[width - 2];
            add_scaled(simd, row, -rate * pace * update.weight, gradient);
            if let Some(limit) = max_norm {
                row[width - EXTRAS..].fill(0.0);
                let norm = dot(simd, row, row).sqrt();
                if norm > limit {
                    scale(simd, row, if norm.is_finite() { limit / norm } else { f32::NAN });
                }
                row[width - 2] = pace;
            }
            row[width - 1] = squares;
        }
    }
}
