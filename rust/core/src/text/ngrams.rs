//! Ngram hashing, as in fastText and StarSpace. Stored features depend on it: it never changes.

use super::{Text, Tokenizer, Tokens, claim_tokens, expected_tokens, partition};
use crate::limits::HASH_BUCKETS;
pub use crate::limits::NGRAM_ORDER as MAX_ORDER;
use crate::parallel::{self, Monitor};
use crate::{Error, Result, memory};

const FNV_START: u32 = 2_166_136_261;

#[inline]
fn fnv(hash: u32, byte: u8) -> u32 {
    (hash ^ byte as i8 as u32).wrapping_mul(16_777_619)
}

/// 32-bit FNV-1a, with each byte and the result sign-extended as the originals do.
#[inline]
pub fn word_hash(word: &str) -> u64 {
    word.bytes().fold(FNV_START, fnv) as i32 as u64
}

/// The hash of an ngram followed by one more word.
#[inline]
pub fn extend_hash(ngram: u64, word: u64) -> u64 {
    ngram.wrapping_mul(116_049_371).wrapping_add(word)
}

/// Calls `visit(start, length, hash)` for every run of two to `order` words, given their hashes.
#[inline(always)]
pub fn for_each_ngram(words: &[u64], order: usize, mut visit: impl FnMut(usize, usize, u64)) {
    for (start, &first) in words.iter().enumerate() {
        let mut hash = first;
        for (length, &next) in (2..order + 1).zip(&words[start + 1..]) {
            hash = extend_hash(hash, next);
            visit(start, length, hash);
        }
    }
}

/// Visits the hash of each run of `shortest` to `longest` characters in `<word>`, except the whole.
#[inline]
pub fn for_each_char_ngram(
    word: &str,
    [shortest, longest]: [usize; 2],
    mut visit: impl FnMut(u32),
) {
    /// What follows so many characters is no spelling, but data such as an attachment.
    const MOST: usize = 40;
    let end = word.char_indices().nth(MOST).map_or(word.len(), |(end, _)| end);
    let mut marked = [b'<'; 4 * MOST + 3];
    marked[1..=end].copy_from_slice(&word.as_bytes()[..end]);
    marked[end + 1] = b'>';
    let starts_character = |at: usize| marked[at] as i8 >= -0x40;
    for start in (0..end + 2).filter(|&at| starts_character(at)) {
        let (mut hash, mut length) = (FNV_START, 0);
        for (next, &byte) in (start + 1..).zip(&marked[start..end + 1 + usize::from(start > 0)]) {
            hash = fnv(hash, byte);
            if starts_character(next) {
                length += 1;
                if length >= shortest {
                    visit(hash);
                }
                if length >= longest {
                    break;
                }
            }
        }
    }
}

/// The distinct buckets of one text after another, rising, their counts, and how many each has.
#[derive(Default)]
pub struct BucketCounts {
    pub buckets: Vec<u32>,
    pub counts: Vec<f32>,
    pub lengths: Vec<u32>,
}

#[derive(Clone)]
pub struct NgramHasher {
    order: usize,
    buckets: u64,
    words: Vec<u64>,
}

impl NgramHasher {
    pub fn new(order: usize, buckets: u64) -> Result<Self> {
        if !(1..=MAX_ORDER).contains(&order) || !(1..=HASH_BUCKETS).contains(&buckets) {
            return Err(Error::Invalid(format!(
                "n must be 1 to {MAX_ORDER} and buckets 1 to 2**32, not {order} and {buckets}"
            )));
        }
        Ok(Self { order, buckets, words: Vec::new() })
    }

    pub fn order(&self) -> usize {
        self.order
    }

    /// Appends the bucket of every word, then of every pair, and so on.
    pub fn hash(&mut self, tokens: &Tokens, out: &mut Vec<u32>) {
        self.words.clear();
        self.words.extend(tokens.iter().map(|token| word_hash(token.text)));
        let (count, first, buckets) = (self.words.len(), out.len(), self.buckets);
        let bucket = |hash: u64| match buckets.is_power_of_two() {
            true => (hash & (buckets - 1)) as u32,
            false => (hash % buckets) as u32,
        };
        // How many ngrams have at most so many words.
        let up_to = |length: usize| length * (2 * count + 1 - length) / 2;
        out.extend(self.words.iter().map(|&hash| bucket(hash)));
        out.resize(first + up_to(self.order.min(count)), 0);
        let out = &mut out[first..];
        for_each_ngram(&self.words, self.order, |start, length, hash| {
            out[up_to(length - 1) + start] = bucket(hash);
        });
    }

    pub fn count(
        &self,
        texts: &[Text],
        tokenizer: &Tokenizer,
        monitor: &Monitor,
    ) -> Result<BucketCounts> {
        claim_tokens::<[u32; 4]>(texts, self.order)?;
        let parts = parallel::map(partition(texts, 2 * parallel::threads()), |texts| {
            let (mut hasher, mut tokens, mut all) = (self.clone(), Tokens::default(), Vec::new());
            let expected = expected_tokens(texts) * self.order.min(3);
            let (buckets, counts) =
                (memory::with_capacity(expected), memory::with_capacity(expected));
            let mut found = BucketCounts { buckets, counts, lengths: Vec::new() };
            for &text in texts {
                monitor.check()?;
                tokenizer.tokenize(text, &mut tokens);
                all.clear();
                hasher.hash(&tokens, &mut all);
                all.sort_unstable();
                let before = found.buckets.len();
                for equal in all.chunk_by(u32::eq) {
                    found.buckets.push(equal[0]);
                    found.counts.push(equal.len() as f32);
                }
                found.lengths.push((found.buckets.len() - before) as u32);
            }
            Ok(found)
        });
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        let len = parts.iter().map(|part| part.buckets.len()).sum();
        let (buckets, counts) = (memory::with_capacity(len), memory::with_capacity(len));
        let mut whole = BucketCounts { buckets, counts, lengths: Vec::new() };
        for part in parts {
            whole.buckets.extend(part.buckets);
            whole.counts.extend(part.counts);
            whole.lengths.extend(part.lengths);
        }
        Ok(whole)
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

    #[test]
    fn character_ngrams_are_counted_in_characters_and_mark_the_ends() {
        let hashes = |word| {
            let mut found = Vec::new();
            for_each_char_ngram(word, [3, 5], |hash| found.push(hash));
            found
        };
        let expected = ["<ép", "<épi", "épi", "épi>", "pi>"];
        assert_eq!(hashes("épi"), expected.map(|it| word_hash(it) as u32));
        assert!(hashes("a").is_empty());
        assert_eq!(hashes(&"x".repeat(10_000)), hashes(&"x".repeat(40)));
    }
}
