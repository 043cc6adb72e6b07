//! Ngram hashing, as in fastText and StarSpace. Stored features depend on it: it never changes.

use super::Tokens;
use crate::limits::HASH_BUCKETS;
pub use crate::limits::NGRAM_ORDER as MAX_ORDER;
use crate::{Error, Result};

/// 32-bit FNV-1a, with each byte and the result sign-extended as the originals do.
#[inline]
pub fn word_hash(word: &str) -> u64 {
    let step = |hash: u32, byte: u8| (hash ^ byte as i8 as u32).wrapping_mul(16_777_619);
    word.bytes().fold(2_166_136_261, step) as i32 as u64
}

/// The hash of an ngram followed by one more word.
#[inline]
pub fn extend_hash(ngram: u64, word: u64) -> u64 {
    ngram.wrapping_mul(116_049_371).wrapping_add(word)
}

#[derive(Clone)]
pub struct NgramHasher {
    order: usize,
    buckets: u64,
    words: Vec<u64>,
    ngrams: Vec<u64>,
}

impl NgramHasher {
    pub fn new(order: usize, buckets: u64) -> Result<Self> {
        if !(1..=MAX_ORDER).contains(&order) || !(1..=HASH_BUCKETS).contains(&buckets) {
            return Err(Error::Invalid(format!(
                "n must be 1 to {MAX_ORDER} and buckets 1 to 2**32, not {order} and {buckets}"
            )));
        }
        Ok(Self { order, buckets, words: Vec::new(), ngrams: Vec::new() })
    }

    pub fn order(&self) -> usize {
        self.order
    }

    /// Appends the bucket of every word, then of every pair, and so on.
    pub fn hash(&mut self, tokens: &Tokens, out: &mut Vec<u32>) {
        self.words.clear();
        self.words.extend(tokens.iter().map(|token| word_hash(token.text)));
        self.ngrams.clone_from(&self.words);
        for order in 1..=self.order.min(self.words.len()) {
            if self.buckets.is_power_of_two() {
                out.extend(self.ngrams.iter().map(|hash| (hash & (self.buckets - 1)) as u32));
            } else {
                out.extend(self.ngrams.iter().map(|hash| (hash % self.buckets) as u32));
            }
            self.ngrams.pop();
            for (ngram, &word) in self.ngrams.iter_mut().zip(&self.words[order..]) {
                *ngram = extend_hash(*ngram, word);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn word_hash_matches_the_published_fnv_vectors() {
        assert_eq!(word_hash("a") as u32, 0xe40c_292c);
        assert_eq!(word_hash("foobar") as u32, 0xbf9c_f968);
    }
}
