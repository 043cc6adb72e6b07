//! An array that moves to a temporary file when it outgrows its allowance.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};

use bytemuck::Pod;
use memmap2::Mmap;

use crate::{Error, Result};

pub struct Spill<T> {
    /// What has not gone to the file.
    pub recent: Vec<T>,
    file: Option<File>,
    written: usize,
    max_bytes: usize,
}

pub enum Stored<T> {
    Memory(Vec<T>),
    Mapped(Mmap),
}

impl<T: Pod> Spill<T> {
    pub fn new(max_bytes: usize) -> Self {
        Self { recent: Vec::new(), file: None, written: 0, max_bytes }
    }

    pub fn len(&self) -> usize {
        self.written + self.recent.len()
    }

    /// Moves the recent values to the file, if the array is past its allowance.
    pub fn relieve(&mut self) -> Result<()> {
        if self.len() * size_of::<T>() > self.max_bytes {
            self.write().map_err(Error::io(&std::env::temp_dir()))?;
        }
        Ok(())
    }

    fn write(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(nameless_file()?),
        };
        file.write_all(bytemuck::cast_slice(&self.recent))?;
        self.written += std::mem::take(&mut self.recent).len();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Stored<T>> {
        self.relieve()?;
        let Some(file) = self.file else {
            return Ok(Stored::Memory(self.recent));
        };
        // SAFETY: the file was private to this user and lost its name at once, and its one
        // handle ends here, so nothing writes to it again.
        unsafe { Mmap::map(&file) }.map(Stored::Mapped).map_err(Error::io(&std::env::temp_dir()))
    }
}

impl<T: Pod> Stored<T> {
    #[inline]
    pub fn values(&self) -> &[T] {
        match self {
            Self::Memory(values) => values,
            Self::Mapped(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

/// The system reclaims such a file however the process ends.
fn nameless_file() -> io::Result<File> {
    let path = std::env::temp_dir().join(format!("lexigam-{:x}", RandomState::new().hash_one(0)));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).write(true).create_new(true).open(&path)?;
    fs::remove_file(path)?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_mapped_only_past_the_allowance() {
        for (max_bytes, is_mapped) in [(0, true), (399, true), (400, false)] {
            let mut spill = Spill::new(max_bytes);
            for start in (0..100u32).step_by(10) {
                spill.recent.extend(start..start + 10);
                spill.relieve().unwrap();
            }
            let stored = spill.finish().unwrap();
            assert_eq!(matches!(stored, Stored::Mapped(_)), is_mapped);
            assert!(stored.values().iter().copied().eq(0..100));
        }
    }
}
