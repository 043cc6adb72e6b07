//! GloVe, word2vec and fastText text: a word and its values on each line.

use super::Rows;
use super::source::Source;
use crate::Result;
use crate::limits::LINE_BYTES;
use crate::parallel::{self, Monitor};
use crate::vectors::table::all_finite;

/// What the start of a file says about the rest.
pub(super) struct Layout {
    pub dim: usize,
    /// The number of words, if there is a header.
    pub count: Option<usize>,
    /// Where the rows begin, in bytes and in lines.
    pub start: usize,
    lines_before: usize,
    pub is_binary: bool,
}

pub(super) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes)
}

fn is_separator(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn fields(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(is_separator).filter(|field| !field.is_empty())
}

fn number(field: &[u8]) -> Option<f32> {
    fast_float2::parse(field).ok()
}

fn first_line(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1)]
}

impl Layout {
    pub fn of(bytes: &[u8]) -> std::result::Result<Self, String> {
        let mut content = without_bom(bytes);
        while !content.is_empty() && first_line(content).trim_ascii().is_empty() {
            content = &content[first_line(content).len()..];
        }
        let line = first_line(content);
        let mut first: Vec<&[u8]> = fields(line.trim_ascii()).collect();
        if line.starts_with(b"\t") && first.iter().all(|field| number(field).is_some()) {
            first.insert(0, b"");
        }
        let whole = |field: &[u8]| std::str::from_utf8(field).ok()?.parse::<usize>().ok();
        let layout = |dim, count, rest: &[u8], is_binary| {
            let start = bytes.len() - rest.len();
            Self {
                dim,
                count,
                start,
                lines_before: memchr::memchr_iter(b'\n', &bytes[..start]).count(),
                is_binary,
            }
        };
        if let [count, dim] = first[..]
            && let (Some(count), Some(dim)) = (whole(count), whole(dim))
        {
            let rest = &content[line.len()..];
            return Ok(layout(dim, Some(count), rest, is_binary(rest, dim)));
        }
        match first.iter().skip(1).rev().take_while(|field| number(field).is_some()).count() {
            0 if first.is_empty() => Err("the file is empty".to_owned()),
            0 => Err(format!(
                "not a GloVe, word2vec or .vec file: line 1 should be a word and its numbers, but is {}",
                excerpt(line.trim_ascii())
            )),
            dim => Ok(layout(dim, None, content, false)),
        }
    }
}

/// Whether the first row fails as text, and has bytes that no text has.
fn is_binary(rows: &[u8], dim: usize) -> bool {
    let line = first_line(rows).trim_ascii();
    if fields(line).skip(1).filter(|field| number(field).is_some()).count() >= dim {
        return false;
    }
    let values = &rows[memchr::memchr(b' ', rows).unwrap_or(0)..];
    let values = &values[..values.len().min(dim.saturating_mul(4).max(256))];
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    values.iter().any(is_control)
        || std::str::from_utf8(values).is_err_and(|error| error.error_len().is_some())
}

fn excerpt(bytes: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&bytes[..bytes.len().min(40)]))
}

const BLOCK: usize = 4 << 20;
const PIECE: usize = 128 << 10;

/// Reads every row and returns how many there were. The next block is read, and the last one
/// stored, while this one is parsed.
pub(super) fn read(
    source: &mut Source,
    layout: &Layout,
    rows: &mut Rows,
    monitor: &Monitor,
) -> Result<usize> {
    let (mut lines, mut count) = (layout.lines_before, 0);
    let (mut block, mut next) = (Vec::new(), Vec::new());
    let mut parsed: Vec<Piece> = Vec::new();
    let mut spare: Vec<Piece> = Vec::new();
    let mut status = Ok(true);
    loop {
        monitor.check()?;
        let has_more = *status.as_ref().unwrap_or(&false);
        let is_whole = matches!(status, Ok(false));
        let end = if is_whole {
            block.len()
        } else {
            memchr::memrchr(b'\n', &block).map_or(0, |at| at + 1)
        };
        next.clear();
        next.extend_from_slice(&block[end..]);
        let is_overlong = next.len() > LINE_BYTES;
        let mut store = |pieces: &[Piece], source: &Source| -> Result<()> {
            for piece in pieces {
                piece
                    .words
                    .iter()
                    .zip(piece.values.chunks(layout.dim))
                    .filter(|(word, _)| !word.is_empty())
                    .try_for_each(|(word, row)| rows.push(word, row))?;
                (lines, count) = (lines + piece.lines, count + piece.words.len());
                if let Some(problem) = piece.problem.as_ref().filter(|_| !rows.is_full()) {
                    return Err(source.error_at("line", lines, problem));
                }
            }
            Ok(())
        };
        let (stored, ()) = parallel::pool().join(
            || {
                if has_more && !is_overlong {
                    status = source.append(&mut next, BLOCK);
                }
                store(&parsed, source)
            },
            || parse_block(&block[..end], layout.dim, &mut spare),
        );
        stored?;
        if !has_more || is_overlong {
            store(&spare, source)?;
            return match status {
                _ if rows.is_full() => Ok(count),
                _ if is_overlong => Err(source.error_at(
                    "line",
                    lines + 1,
                    format!("longer than {LINE_BYTES} bytes"),
                )),
                Err(error) => Err(source.unreadable(error, &[], lines)),
                Ok(_) => Ok(count),
            };
        }
        if rows.is_full() {
            return Ok(count);
        }
        monitor.advance(end);
        std::mem::swap(&mut block, &mut next);
        std::mem::swap(&mut parsed, &mut spare);
    }
}

/// The rows of a run of lines, up to the first faulty one.
#[derive(Default)]
struct Piece {
    words: Vec<Vec<u8>>,
    values: Vec<f32>,
    lines: usize,
    problem: Option<String>,
}

fn parse_block(mut block: &[u8], dim: usize, pieces: &mut Vec<Piece>) {
    let runs: Vec<&[u8]> = std::iter::from_fn(|| {
        let cut = PIECE.min(block.len());
        let run = block.split_off(..cut + first_line(&block[cut..]).len())?;
        (!run.is_empty()).then_some(run)
    })
    .collect();
    pieces.resize_with(runs.len(), Piece::default);
    parallel::map(runs.into_iter().zip(pieces), |(run, piece)| piece.parse(run, dim));
}

impl Piece {
    fn parse(&mut self, mut run: &[u8], dim: usize) {
        self.words.clear();
        self.values.clear();
        (self.lines, self.problem) = (0, None);
        while !run.is_empty() && self.problem.is_none() {
            let (line, rest) = run.split_at(first_line(run).len());
            run = rest;
            self.lines += 1;
            let line = line.trim_ascii_end();
            if line.is_empty() {
                continue;
            }
            let start = self.values.len();
            self.values.resize(start + dim, 0.0);
            match parse_row(line, &mut self.values[start..]) {
                Ok(word) => self.words.push(word.to_owned()),
                Err(problem) => self.problem = Some(problem),
            }
        }
    }
}

/// Fills `values` from a line and returns its word. StarSpace writes an empty one, and then a tab.
pub(super) fn parse_row<'a>(
    line: &'a [u8],
    values: &mut [f32],
) -> std::result::Result<&'a [u8], String> {
    let indent = line.iter().take_while(|byte| is_separator(byte)).count();
    let has_no_word = line.starts_with(b"\t") && fields(line).count() == values.len();
    let line = if has_no_word { line } else { &line[indent..] };
    let word = match parse_plain_row(line, values) {
        Some(word) => word,
        None => parse_any_row(line, values)?,
    };
    if all_finite(values) { Ok(word) } else { Err(not_finite(word)) }
}

pub(super) fn not_finite(word: &[u8]) -> String {
    format!("the vector of {} has a value that is not finite", excerpt(word))
}

/// The usual row: a word without spaces, and one separator before each value.
fn parse_plain_row<'a>(line: &'a [u8], values: &mut [f32]) -> Option<&'a [u8]> {
    let (word, mut rest) = line.split_at(line.iter().position(is_separator)?);
    for value in values {
        let (_, field) = rest.split_first().filter(|(first, _)| is_separator(first))?;
        let (parsed, len) = super::decimal::parse_start(field)?;
        (*value, rest) = (parsed, &field[len..]);
    }
    rest.is_empty().then_some(word)
}

/// Takes the values from the end of the line; what is left is the word, spaces and all.
fn parse_any_row<'a>(line: &'a [u8], values: &mut [f32]) -> std::result::Result<&'a [u8], String> {
    let dim = values.len();
    let wrong_count = || {
        let found = fields(line).skip(1).filter(|field| number(field).is_some()).count();
        format!("expected {dim} values, as line 1 has it, but found {found}")
    };
    let mut rest = line;
    for value in values.iter_mut().rev() {
        let at = rest.trim_ascii_end().iter().rposition(is_separator).ok_or_else(wrong_count)?;
        let field = rest[at + 1..].trim_ascii_end();
        *value = number(field)
            .ok_or_else(|| format!("{} is not a number; expected {dim} values", excerpt(field)))?;
        rest = &rest[..=at];
    }
    let word = rest.trim_ascii_end();
    // "route 66" cannot be told from a row with one value too many, unless a tab marks its end.
    let ends_in_number = fields(word).skip(1).last().and_then(number).is_some_and(f32::is_finite);
    let is_marked = rest.ends_with(b"\t") && !word.contains(&b'\t');
    if ends_in_number && !is_marked { Err(wrong_count()) } else { Ok(word) }
}
