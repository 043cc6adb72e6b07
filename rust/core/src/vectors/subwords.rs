//! Vectors for words that are not entries of a subword table.
//!
//! The plain mean of a word's pieces makes different words equal: any two emoji (`[UNK]`), `år`
//! and `är` (accents stripped), `1.5` and `5.1` (same pieces). So a word is its spelling plus its
//! pieces, the latter weighted by the share of the word that they cover.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;
use tokenizers::{DecodeOptions, EncodeOptions, Override};

use super::WordVectors;
use super::formats::tokenizer_json;
use super::product::inverse_norm;
use crate::Error;
use crate::simd::vectorized;
use crate::text::is_ideograph;
use crate::text::ngrams::word_hash;

/// Words are split behind this one, as tokenizers differ in whether they add a leading space.
const LEADER: &str = "a";

pub(super) struct Subwords {
    /// The `tokenizer.json` that `splitter` was built from.
    pub definition: String,
    splitter: tokenizers::Tokenizer,
    leader_pieces: usize,
    /// For each piece id, its `piece_len` once that has been needed.
    lengths: OnceLock<Vec<AtomicU32>>,
    /// The table's row for each piece id.
    pub rows: Vec<u32>,
}

impl Subwords {
    /// `rows` is left for the caller to fill.
    pub fn new(definition: String) -> Result<Self, String> {
        tokenizer_json::check(&definition)?;
        let splitter = guarded(|| tokenizers::from_str(&definition))?;
        let mut subwords = Self {
            definition,
            splitter,
            leader_pieces: 0,
            lengths: OnceLock::new(),
            rows: Vec::new(),
        };
        subwords.leader_pieces = subwords.split(LEADER)?.len();
        Ok(subwords)
    }

    pub fn piece_ids(&self) -> usize {
        self.splitter.get_vocab(true).map(|(_, id)| id as usize + 1).max().unwrap_or(0)
    }

    /// The pieces of `word` as it stands inside a sentence.
    pub fn pieces(&self, word: &str) -> Result<Vec<u32>, Error> {
        let mut pieces = self.split(&format!("{LEADER} {word}")).map_err(|problem| {
            Error::Invalid(format!("the table's tokenizer.json fails on \"{word:.40}\": {problem}"))
        })?;
        pieces.drain(..self.leader_pieces.min(pieces.len()));
        Ok(pieces)
    }

    fn split(&self, text: &str) -> Result<Vec<u32>, String> {
        // Files ship with padding and truncation on, which would drown the word.
        let mut options = EncodeOptions::no_specials();
        options.encode_special_tokens = true;
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let mut pieces = Vec::new();
        guarded(|| self.splitter.encode_into(text, &options, &mut pieces))?;
        Ok(pieces.iter().map(|piece| piece.id()).collect())
    }

    /// The word that a piece is on its own, if it is one.
    pub fn whole_word(&self, piece: u32) -> Result<Option<String>, Error> {
        let word = self.decode(&[piece]).trim().to_owned();
        Ok((!word.is_empty() && self.pieces(&word)? == [piece]).then_some(word))
    }

    fn decode(&self, pieces: &[u32]) -> String {
        guarded(|| self.splitter.decode(pieces, &DecodeOptions::default())).unwrap_or_default()
    }

    /// The characters that a piece stands for: none for `[UNK]` or for part of a character.
    fn piece_len(&self, piece: u32) -> usize {
        let count = |pieces: &[u32]| {
            let is_letter = |c: &char| !c.is_whitespace() && *c != char::REPLACEMENT_CHARACTER;
            self.decode(pieces).chars().filter(is_letter).count()
        };
        // A leading piece keeps its `##` when decoded, so measure it in second place.
        count(&[piece, piece]).saturating_sub(count(&[piece]))
    }

    /// Decoding a piece costs more than the rest of composing a word.
    fn remembered_len(&self, piece: u32) -> usize {
        const UNKNOWN: u32 = u32::MAX;
        let lengths =
            self.lengths.get_or_init(|| self.rows.iter().map(|_| UNKNOWN.into()).collect());
        let Some(len) = lengths.get(piece as usize) else { return 0 };
        if len.load(Ordering::Relaxed) == UNKNOWN {
            len.store(self.piece_len(piece) as u32, Ordering::Relaxed);
        }
        len.load(Ordering::Relaxed) as usize
    }

    pub fn compose(&self, word: &str, vectors: &WordVectors) -> Result<Vec<f32>, Error> {
        let (table, is_first_version) = (&*vectors.table, vectors.tokenizer().is_first_version());
        let mut meaning = vec![0.0; table.dim];
        let mut covered = 0;
        // Version 1 could not run a regular expression. It then found no words, and no pieces.
        let has_pieces = !(is_first_version && table.words.is_empty());
        for piece in if has_pieces { self.pieces(word)? } else { Vec::new() } {
            let len = self.remembered_len(piece);
            if let Some(&row) = self.rows.get(piece as usize).filter(|_| len > 1) {
                add_direction(&mut meaning, table.row(row), len as f32);
                covered += len;
            }
        }
        let share = (covered as f32 / word.chars().count().max(1) as f32).min(1.0);
        let spelling = spelling(word, table.dim);
        let mut vector = vec![0.0; table.dim];
        // Unlike letters, ideographs mean something, which the words that hold them share.
        let is_compound =
            !is_first_version && word.chars().nth(1).is_some() && word.chars().all(is_ideograph);
        add_direction(&mut vector, &spelling, if is_compound { 0.5 } else { 1.0 });
        add_direction(&mut vector, &meaning, share);
        for character in word.split_inclusive(|_| true).take_while(|_| is_compound) {
            add_direction(&mut vector, &vectors.vector(character)?.unwrap_or_default(), 1.0);
        }
        Ok(vector)
    }
}

/// The library panics on some damaged definitions, such as a table of characters that points
/// outside itself.
fn guarded<T, E: ToString>(call: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let result = catch_unwind(AssertUnwindSafe(call)).map_err(|_| "the tokenizer is damaged")?;
    result.map_err(|error| error.to_string())
}

/// Adds a vector of this length in the direction of `values`.
fn add_direction(sum: &mut [f32], values: &[f32], length: f32) {
    vectorized(
        #[inline(always)]
        || {
            let scale = length * inverse_norm(values);
            sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
        },
    );
}

/// The sum of a fixed vector of signs for `<word>` and for each of its 3- to 5-grams.
/// Saved models depend on these exact values.
fn spelling(word: &str, dim: usize) -> Vec<f32> {
    let marked = format!("<{word}>");
    let bounds: Vec<usize> =
        marked.char_indices().map(|(at, _)| at).chain([marked.len()]).collect();
    let ngrams = (3..=5)
        .flat_map(|n| bounds.windows(n + 1))
        .map(|ngram| &marked[ngram[0]..ngram[ngram.len() - 1]]);
    let mut sum = vec![[0i32; 32]; dim.div_ceil(32)];
    vectorized(
        #[inline(always)]
        || {
            for ngram in ngrams.chain([marked.as_str()]) {
                let mut signs = SplitMix64::seed_from_u64(word_hash(ngram));
                for part in &mut sum {
                    let bits = signs.next_u64() as u32;
                    for (bit, total) in part.iter_mut().enumerate() {
                        *total += if bits & (1 << bit) == 0 { -1 } else { 1 };
                    }
                }
            }
        },
    );
    sum.as_flattened()[..dim].iter().map(|&total| total as f32).collect()
}
