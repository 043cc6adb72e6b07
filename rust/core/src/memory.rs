//! Large buffers: refused with an error when they cannot be had, and backed by huge pages.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;

use crate::{Error, Result, headroom};

const HUGE_PAGE: usize = 2 << 20;

/// Refuses a matrix of `T` that is about to be filled, if the process cannot have that much more.
#[inline]
pub fn claim<T>(rows: usize, columns: usize) -> Result<()> {
    /// Asking the system costs as much as filling a megabyte, so small claims are added up.
    const STEP: usize = 32 << 20;
    static UNCHECKED: AtomicUsize = AtomicUsize::new(0);
    let bytes = rows.checked_mul(columns).and_then(|len| len.checked_mul(size_of::<T>()));
    let bytes = bytes.ok_or(Error::TooLarge { rows, columns })?;
    if bytes < STEP && UNCHECKED.fetch_add(bytes, Ordering::Relaxed) + bytes < STEP {
        return Ok(());
    }
    let needed = bytes.max(STEP) as u64;
    if let Some(available) = headroom::available()?.filter(|&available| available < needed) {
        return Err(Error::OutOfMemory { needed, available });
    }
    UNCHECKED.store(0, Ordering::Relaxed);
    Ok(())
}

/// A matrix of zeros whose pages are first touched by whichever thread fills them.
pub fn zeroed<T: Pod>(rows: usize, columns: usize) -> Result<Vec<T>> {
    claim::<T>(rows, columns)?;
    let values = bytemuck::allocation::try_zeroed_vec(rows * columns)
        .map_err(|()| Error::TooLarge { rows, columns })?;
    advise_huge_pages(&values);
    Ok(values)
}

/// Makes room for `more` values at the end of a vector whose final length is not known.
#[inline]
pub fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    claim::<T>(more, 1)?;
    let reserved = values.try_reserve(more).or_else(|_| values.try_reserve_exact(more));
    reserved.map_err(|_| Error::TooLarge { rows: values.len() + more, columns: 1 })
}

/// An empty vector with room for `capacity` values. That is a guess, so being refused is no error.
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut values = Vec::new();
    if values.try_reserve_exact(capacity).is_ok() {
        advise_huge_pages(&values);
    }
    values
}

/// A copy of a few megabytes, and where in the vector it starts: on a huge page, so that it has some.
pub fn copy_to_huge_pages(bytes: &[u8]) -> (Vec<u8>, usize) {
    let slack = if bytes.len() < HUGE_PAGE { 0 } else { HUGE_PAGE };
    let mut copy = Vec::<u8>::with_capacity(bytes.len() + slack);
    let start = copy.as_ptr().align_offset(HUGE_PAGE).min(slack);
    advise_huge_pages(&copy);
    copy.resize(start, 0);
    copy.extend_from_slice(bytes);
    (copy, start)
}

/// Faulting in a large result 4 KB at a time takes several times as long as computing it.
#[cfg(target_os = "linux")]
fn advise_huge_pages<T>(values: &Vec<T>) {
    let address = values.as_ptr() as usize;
    let start = address.next_multiple_of(HUGE_PAGE);
    let end = (address + values.capacity() * size_of::<T>()) / HUGE_PAGE * HUGE_PAGE;
    if start < end {
        // SAFETY: the range lies inside the allocation, and this advice never changes content.
        unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_: &Vec<T>) {}

/// Hands freed memory back to the system. The C library keeps each thread's for that thread, where
/// the next step of a long job may have no use for it.
pub fn release() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Zeroed floats that start on a cache line, so that no vector load straddles two.
///
/// An over-aligned `Vec` would be cleared by the allocator on one thread, in small pages.
pub struct Aligned {
    values: Vec<f32>,
    start: usize,
}

impl Aligned {
    const LINE: usize = 64;

    pub fn zeroed(rows: usize, columns: usize) -> Result<Self> {
        let spare_rows = (Self::LINE / size_of::<f32>()).div_ceil(columns.max(1));
        let mut values = zeroed::<f32>(rows + spare_rows, columns.max(1))?;
        let start = values.as_ptr().align_offset(Self::LINE);
        values.truncate(start + rows * columns);
        Ok(Self { values, start })
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.values[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.start..]
    }
}
