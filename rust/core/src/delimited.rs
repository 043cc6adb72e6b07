//! Splitting a block of CSV that is clean: each row has all its cells, and quotes stand only around
//! whole cells. Polars drops misplaced quotes and fills short rows without a word, and checking its
//! result takes longer than this.

use std::ops::Range;

use crate::simd::vectorized;
use crate::text::ascii::{BLOCK, pack_bits};

pub struct Cell {
    /// In the block, without the quotes around it.
    pub place: Range<usize>,
    /// Whether it holds quotes, which are written twice.
    pub is_escaped: bool,
}

/// Visits the cells in order, each with its column, and returns the number of line feeds.
/// `None` means that the block is not clean, and that the cells visited so far are to be dropped.
pub fn split_clean(
    block: &str,
    separator: u8,
    width: usize,
    mut visit: impl FnMut(usize, Cell),
) -> Option<usize> {
    let bytes = block.as_bytes();
    let (chunks, rest) = bytes.as_chunks::<BLOCK>();
    // The last line may lack its line feed.
    let (mut last, is_unended) = ([0x80; BLOCK], bytes.last().is_some_and(|&it| it != b'\n'));
    last[..rest.len()].copy_from_slice(rest);
    last[rest.len()] = if is_unended { b'\n' } else { 0x80 };
    vectorized(
        #[inline(always)]
        || {
            let (mut start, mut column, mut lines) = (0, 0, 0);
            // Of the cell that is being read. An odd number of quotes means that it is open.
            let (mut quotes, mut last_quote) = (0, 0);
            for (index, chunk) in chunks.iter().chain([&last]).enumerate() {
                let mut marks = marks_of(chunk, separator);
                while marks != 0 {
                    let offset = marks.trailing_zeros() as usize;
                    let (at, byte) = (index * BLOCK + offset, chunk[offset]);
                    marks &= marks - 1;
                    match byte {
                        b'"' => {
                            let may_open =
                                if quotes == 0 { at == start } else { at == last_quote + 1 };
                            (quotes % 2 == 1 || may_open).then_some(())?;
                            (quotes, last_quote) = (quotes + 1, at);
                        }
                        // Quotes around a tab may be two stray ones that join rows.
                        b'\t' if quotes % 2 == 1 => return None,
                        _ if quotes % 2 == 1 => lines += usize::from(byte == b'\n'),
                        b'\r' => (bytes.get(at + 1) == Some(&b'\n')).then_some(())?,
                        _ => {
                            let ends_row = byte == b'\n';
                            let end =
                                at - usize::from(ends_row && bytes[start..at].ends_with(b"\r"));
                            let is_closed = quotes == 0 || last_quote + 1 == end;
                            (is_closed && ends_row == (column + 1 == width)).then_some(())?;
                            let place = if quotes == 0 { start..end } else { start + 1..end - 1 };
                            visit(column, Cell { place, is_escaped: quotes > 2 });
                            lines += usize::from(ends_row);
                            (start, column, quotes) =
                                (at + 1, if ends_row { 0 } else { column + 1 }, 0);
                        }
                    }
                }
            }
            (quotes == 0).then(|| lines - usize::from(is_unended))
        },
    )
}

/// A bit for each separator, quote and line break.
#[inline(always)]
fn marks_of(chunk: &[u8; BLOCK], separator: u8) -> u64 {
    let mut is_mark = [0; BLOCK];
    for (flag, &it) in is_mark.iter_mut().zip(chunk) {
        *flag = u8::from((it == separator) | (it == b'"') | (it == b'\n') | (it == b'\r'));
    }
    pack_bits(&is_mark)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(block: &str, separator: u8) -> Option<(Vec<String>, usize)> {
        let mut cells = Vec::new();
        let lines = split_clean(block, separator, 2, |_, cell| {
            let text = &block[cell.place];
            assert_eq!(cell.is_escaped, text.contains('"'));
            cells.push(text.replace("\"\"", "\""))
        })?;
        Some((cells, lines))
    }

    #[test]
    fn quotes_hold_separators_line_breaks_and_quotes() {
        let (found, lines) = cells("é,\"a,\r\n\"\"b\"\"\"\r\n\"\",\n,\"\"\"\"", b',').unwrap();
        assert_eq!(found, ["é", "a,\r\n\"b\"", "", "", "", "\""]);
        assert_eq!(lines, 3);
    }

    #[test]
    fn a_block_that_is_not_clean_is_declined() {
        for block in ["a\n", "a,b,c\n", "a,b\n\n", "a,b\"\"\n", "\"a\"b,c\n", "a,\"b\n", "a,b\rc"] {
            assert_eq!(cells(block, b','), None, "{block:?}");
        }
        assert_eq!(cells("\"a\tb\"\tc\n", b'\t'), None);
        assert!(cells("\"a\tb\",c\n", b',').is_some());
    }
}
