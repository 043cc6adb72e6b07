//! The fast path for ASCII. Whether a byte belongs to a word depends only on its two neighbours,
//! so 64 bytes are classified at once and the tokens are read off a bit mask.

use super::{Split, Tokens};
use crate::simd::vectorized;

pub(crate) const BLOCK: usize = 64;

/// Appends the tokens of `text`, in which whatever is not ASCII counts as a letter.
#[inline]
pub(super) fn split(text: &str, split: Split, lowercase: bool, tokens: &mut Tokens) {
    vectorized(
        #[inline(always)]
        || match split {
            Split::Words => split_by(text, lowercase, tokens, is_in_word),
            Split::Whitespace => split_by(text, lowercase, tokens, |_, byte, _| !is_space(byte)),
        },
    );
    if split == Split::Words && memchr::memchr(b'_', text.as_bytes()).is_some() {
        drop_bare_underscores(text.len(), tokens);
    }
    tokens.bytes.truncate(tokens.bytes.len() - PADDING.len());
}

/// Lets the last block read a full window, and closes a token that reaches the end of the text.
const PADDING: [u8; BLOCK + 1] = [b' '; BLOCK + 1];

#[inline(always)]
fn split_by(text: &str, lowercase: bool, tokens: &mut Tokens, keep: impl Fn(u8, u8, u8) -> bool) {
    let Tokens { bytes, bounds, .. } = tokens;
    bytes.push(b' ');
    let start = bytes.len();
    bytes.extend_from_slice(text.as_bytes());
    bytes.extend_from_slice(&PADDING);

    let case_bit = if lowercase { 0x20 } else { 0 };
    let mut in_token = 0;
    for at in (start..=start + text.len()).step_by(BLOCK) {
        let window: &mut [u8; BLOCK + 2] = bytes[at - 1..].first_chunk_mut().expect("padded");
        let mut kept = [0u8; BLOCK];
        for i in 0..BLOCK {
            kept[i] = u8::from(keep(window[i], window[i + 1], window[i + 2]));
        }
        for byte in &mut window[1..=BLOCK] {
            *byte |= if byte.wrapping_sub(b'A') < 26 { case_bit } else { 0 };
        }
        let mask = pack_bits(&kept);
        let mut edges = mask ^ (mask << 1 | in_token);
        in_token = mask >> 63;
        bounds.extend((0..edges.count_ones()).map(|_| {
            let edge = at + edges.trailing_zeros() as usize;
            edges &= edges - 1;
            edge
        }));
    }
}

/// Unicode's word rules as they fall on ASCII, less the joining of letters across `.` and `:`.
#[inline(always)]
fn is_in_word(before: u8, byte: u8, after: u8) -> bool {
    let joins_letters = byte == b'\'';
    let joins_digits = joins_letters | (byte == b'.') | (byte == b',') | (byte == b';');
    is_letter(byte)
        | is_digit(byte)
        | (byte == b'_')
        | (joins_letters & is_letter(before) & is_letter(after))
        | (joins_digits & is_digit(before) & is_digit(after))
}

#[inline(always)]
pub(super) fn is_letter(byte: u8) -> bool {
    ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte >= 0x80)
}

#[inline(always)]
pub(super) fn is_digit(byte: u8) -> bool {
    byte.wrapping_sub(b'0') < 10
}

#[inline(always)]
pub(super) fn is_space(byte: u8) -> bool {
    (byte == b' ') | (byte.wrapping_sub(b'\t') < 5)
}

/// The ASCII at the start of `text`.
#[inline(always)]
pub(super) fn prefix(text: &str) -> &str {
    let bytes = text.as_bytes();
    let whole = 8 * bytes.as_chunks::<8>().0.iter().take_while(|chunk| chunk.is_ascii()).count();
    &text[..whole + bytes[whole..].iter().take_while(|byte| byte.is_ascii()).count()]
}

/// One bit for each byte of 0 or 1.
#[inline(always)]
pub(crate) fn pack_bits(flags: &[u8; BLOCK]) -> u64 {
    // The product gathers the lowest bit of each byte in the top byte.
    let gather =
        |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags
        .as_chunks()
        .0
        .iter()
        .enumerate()
        .fold(0, |mask, (i, bytes)| mask | gather(bytes) << (8 * i))
}

/// Underscores join words, but a run of them alone is punctuation.
fn drop_bare_underscores(text_len: usize, tokens: &mut Tokens) {
    let start = tokens.bytes.len() - PADDING.len() - text_len;
    let first = tokens.bounds.partition_point(|&bound| bound < start) / 2;
    tokens.retain_from(first, |token| token.text.bytes().any(|byte| byte != b'_'));
}
