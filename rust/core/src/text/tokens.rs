//! The reusable buffer that holds one text's tokens.

use std::ops::Range;

use super::unspaced::Step;

/// A token, with its first eight bytes as a number: enough to hash and compare most words.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Little-endian, and zero past the token's end.
    pub head: u64,
}

impl<'a> From<&'a str> for Token<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        let head = match text.as_bytes().first_chunk() {
            Some(first) => u64::from_le_bytes(*first),
            None => text.bytes().rev().fold(0, |head, byte| head << 8 | u64::from(byte)),
        };
        Self { text, head }
    }
}

#[derive(Default)]
pub struct Tokens {
    /// Normalised text. Always UTF-8, and once finished followed by padding for `Token::head`.
    pub(super) bytes: Vec<u8>,
    /// The start and the end of each token in turn, all on character boundaries.
    pub(super) bounds: Vec<usize>,
    /// Kept for their memory.
    pub(super) scratch: String,
    pub(super) steps: Vec<Step>,
}

impl Tokens {
    #[inline]
    pub fn len(&self) -> usize {
        self.bounds.len() / 2
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Token<'_>> {
        self.bounds.as_chunks().0.iter().map(|&bounds| token_at(&self.bytes, bounds))
    }

    /// The tokens with what stands between them. Of punctuation that is not ASCII, only a comma
    /// may be left where it ended a clause.
    #[inline]
    pub(super) fn text(&self) -> &str {
        // SAFETY: `bytes` is UTF-8 (see the field).
        unsafe { std::str::from_utf8_unchecked(&self.bytes) }
    }

    /// Where a token is in `text`.
    #[inline]
    pub(super) fn span(&self, index: usize) -> Range<usize> {
        self.bounds[2 * index]..self.bounds[2 * index + 1]
    }

    #[inline]
    pub(super) fn word(&self, index: usize) -> &str {
        &self.text()[self.span(index)]
    }

    /// What stands between the token before this one and this one.
    #[inline]
    pub(super) fn gap_before(&self, index: usize) -> &str {
        &self.text()[self.span(index - 1).end..self.span(index).start]
    }

    pub(super) fn push_gap(&mut self, gap: &str) {
        self.bytes.extend_from_slice(gap.as_bytes());
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.bounds.clear();
    }

    pub(super) fn push(&mut self, token: &str) {
        self.bounds.extend([self.bytes.len(), self.bytes.len() + token.len()]);
        self.bytes.extend_from_slice(token.as_bytes());
    }

    pub(super) fn finish(&mut self) {
        self.bytes.extend_from_slice(&[b' '; 8]);
    }

    /// Drops the tokens from the `first` on that fail the test. The bytes must end in padding.
    pub(super) fn retain_from(&mut self, first: usize, keep: impl Fn(Token) -> bool) {
        let bounds = self.bounds.as_chunks_mut().0;
        let mut kept = first;
        for index in first..bounds.len() {
            bounds[kept] = bounds[index];
            kept += usize::from(keep(token_at(&self.bytes, bounds[index])));
        }
        self.bounds.truncate(2 * kept);
    }
}

#[inline]
fn token_at(bytes: &[u8], [start, end]: [usize; 2]) -> Token<'_> {
    let first = bytes[start..].first_chunk().expect("tokens are followed by padding");
    let unused_bits = 64 - 8 * (end - start).clamp(1, 8);
    Token {
        // SAFETY: `bytes` is UTF-8 and the bounds lie on character boundaries (see the fields).
        text: unsafe { std::str::from_utf8_unchecked(&bytes[start..end]) },
        head: u64::from_le_bytes(*first) & (u64::MAX >> unused_bits),
    }
}
