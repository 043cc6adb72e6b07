use crate::{Error, Result};

/// Rows of hidden states, numbered through several buffers, so that neither a model's layers nor
/// a column's chunks have to be copied into one.
pub struct States<'a> {
    parts: Vec<&'a [f32]>,
    /// The number of each part's first row, and then the number of rows.
    bounds: Vec<usize>,
    dim: usize,
}

impl<'a> States<'a> {
    pub fn new(parts: Vec<&'a [f32]>, dim: usize) -> Result<Self> {
        if dim == 0 || parts.iter().any(|part| part.len() % dim != 0) {
            return Err(Error::Invalid(format!("hidden states must be rows of {dim} values")));
        }
        let mut bounds = vec![0];
        parts.iter().for_each(|part| bounds.push(bounds[bounds.len() - 1] + part.len() / dim));
        Ok(Self { parts, bounds, dim })
    }

    pub(super) fn dim(&self) -> usize {
        self.dim
    }

    pub(super) fn len(&self) -> usize {
        self.bounds[self.parts.len()]
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &'a [f32] {
        let part = self.bounds.partition_point(|&start| start <= row) - 1;
        &self.parts[part][(row - self.bounds[part]) * self.dim..][..self.dim]
    }
}
