//! word2vec binary: each word, a space, and its values as little-endian floats.

use super::Rows;
use super::source::Source;
use super::text::{Layout, not_finite};
use crate::Result;
use crate::limits::LINE_BYTES;
use crate::parallel::Monitor;
use crate::vectors::table::all_finite;

/// Reads every row and returns how many there were.
pub(super) fn read(
    source: &mut Source,
    layout: &Layout,
    rows: &mut Rows,
    monitor: &Monitor,
) -> Result<usize> {
    let mut block = Vec::new();
    let mut values = vec![0.0; layout.dim];
    let mut count = 0;
    loop {
        monitor.check()?;
        let status = source.append(&mut block, 1 << 20);
        let mut rest = block.as_slice();
        while let Some((word, bytes, after)) = split_row(rest, layout.dim) {
            count += 1;
            values
                .iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(value, bytes)| *value = f32::from_le_bytes(*bytes));
            if !all_finite(&values) {
                return Err(source.error_at("word", count, not_finite(word)));
            }
            rows.push(word, &values)?;
            if rows.is_full() {
                return Ok(count);
            }
            rest = after;
        }
        match status {
            Ok(true) if rest.len() <= LINE_BYTES => {}
            Ok(false) if rest.trim_ascii().is_empty() => return Ok(count),
            Err(error) if error.kind() == std::io::ErrorKind::FileTooLarge => {
                return Err(source.unreadable(error, &[], 0));
            }
            _ => return Err(source.error_at("word", count + 1, "damaged or cut off")),
        }
        let used = block.len() - rest.len();
        monitor.advance(used);
        block.drain(..used);
    }
}

/// The word, its values and what follows, if the whole row is there.
fn split_row(bytes: &[u8], dim: usize) -> Option<(&[u8], &[u8], &[u8])> {
    // Some writers end each row with a newline.
    let bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
    let space = memchr::memchr(b' ', bytes)?;
    let (values, rest) = bytes[space + 1..].split_at_checked(4 * dim)?;
    Some((&bytes[..space], values, rest))
}
