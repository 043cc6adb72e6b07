//! Clean blocks of CSV as columns.

use lexigam_core::delimited::{Cell, split_clean};
use lexigam_core::memory;
use polars_arrow::array::{Utf8ViewArray, View};
use polars_arrow::bitmap::Bitmap;
use polars_buffer::Buffer;
use polars_core::prelude::*;
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use crate::columns::series;

/// A column with less than one part in so many of a block gets a copy of its strings, so that
/// keeping it does not keep the whole block.
const LEAST_SHARE: usize = 4;

/// The columns, with null for an empty cell, the number of line feeds, and whether any cell starts
/// with an apostrophe. `None` unless the block is clean UTF-8.
#[pyfunction]
pub fn split_csv(
    py: Python,
    block: &[u8],
    separator: u8,
    width: usize,
) -> Option<(Vec<PySeries>, usize, bool)> {
    py.detach(|| {
        i32::try_from(block.len()).ok()?;
        let (copy, start) = memory::copy_to_huge_pages(block);
        let (mut views, mut sizes) = (vec![Vec::new(); width], vec![0; width]);
        let (mut unescaped, mut has_apostrophe) = (Vec::new(), false);
        let lines = split_clean(str::from_utf8(block).ok()?, separator, width, |at, cell| {
            let Cell { place, is_escaped } = cell;
            let mut view = view_at(&copy[start..], place.start, place.len());
            if is_escaped {
                let text = String::from_utf8_lossy(&block[place]).replace("\"\"", "\"");
                view = View::new_from_bytes(text.as_bytes(), 1, unescaped.len() as u32);
                unescaped.extend_from_slice(text.as_bytes());
            }
            has_apostrophe |= view.prefix as u8 == b'\'';
            sizes[at] += if view.is_inline() { 0 } else { view.length as usize };
            views[at].push(view);
        })?;
        let buffered = block.len() + unescaped.len();
        let buffers = Buffer::from(vec![Buffer::from(copy).sliced(start..), unescaped.into()]);
        let column = |(views, size): (Vec<View>, usize)| {
            let is_filled = |view: &View| view.length > 0;
            let validity: Option<Bitmap> =
                (!views.iter().all(is_filled)).then(|| views.iter().map(is_filled).collect());
            // SAFETY: each view is inline or points into `buffers`, at UTF-8 that was cut at ASCII.
            let strings = unsafe {
                Utf8ViewArray::new_unchecked(
                    ArrowDataType::Utf8View,
                    views.into(),
                    if size == 0 { Buffer::default() } else { buffers.clone() },
                    validity,
                    None,
                    if size == 0 { 0 } else { buffered },
                )
            };
            let strings = if LEAST_SHARE * size < buffered { strings.gc() } else { strings };
            PySeries(series(vec![strings.boxed()], &DataType::String))
        };
        Some((views.into_iter().zip(sizes).map(column).collect(), lines, has_apostrophe))
    })
}

/// As `View::new_from_bytes` in the first buffer, without a call to copy each short string.
#[inline(always)]
fn view_at(buffer: &[u8], start: usize, len: usize) -> View {
    match buffer[start..].first_chunk() {
        Some(&ahead) if len <= View::MAX_INLINE_SIZE as usize => {
            let bytes = u128::from_le_bytes(ahead) & ((1 << (8 * len)) - 1);
            let [prefix, buffer_idx, offset] = [0, 32, 64].map(|shift| (bytes >> shift) as u32);
            View { length: len as u32, prefix, buffer_idx, offset }
        }
        _ => View::new_from_bytes(&buffer[start..][..len], 0, start as u32),
    }
}
