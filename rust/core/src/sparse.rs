//! A sparse matrix, row by row.

use crate::{Error, Result};

/// A column and its value.
pub type Entry = (u32, f32);

pub struct SparseRows {
    entries: Vec<Entry>,
    ends: Vec<usize>,
    width: usize,
}

impl SparseRows {
    pub fn empty(width: usize) -> Self {
        Self { entries: Vec::new(), ends: Vec::new(), width }
    }

    /// `ends` has where each row ends among the entries.
    pub fn new(entries: Vec<Entry>, ends: Vec<usize>, width: usize) -> Result<Self> {
        let is_sound = ends.is_sorted()
            && ends.last().copied().unwrap_or(0) == entries.len()
            && entries.iter().all(|&(column, _)| (column as usize) < width);
        let matrix = is_sound.then_some(Self { entries, ends, width });
        matrix.ok_or_else(|| Error::Invalid("these entries are no sparse matrix".into()))
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Entry>) {
        self.entries.extend(row);
        self.ends.push(self.entries.len());
    }

    pub fn height(&self) -> usize {
        self.ends.len()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[Entry] {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.entries[start..self.ends[row]]
    }
}
