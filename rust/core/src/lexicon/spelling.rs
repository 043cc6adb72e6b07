//! What a word borrows from the words that are spelt like it.
//!
//! After the texts' regression, a second one predicts each word's weight from its character
//! ngrams. It has a row for each distinct word, so it costs little. That prediction then stands in
//! for the zero towards which the word was shrunk: a common word hardly moves, and a rare, inflected
//! or mistyped one gets most of its weight so.

use std::cmp::Reverse;

use hashbrown::HashMap;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::features::{Index, NONE};
use super::solver::{Lanes, add_product};
use crate::Result;
use crate::sparse::{Entry, SparseRows};
use crate::text::Corpus;
use crate::text::ngrams::for_each_char_ngram;
use crate::vectors::WordVectors;

const LENGTHS: [usize; 2] = [2, 5];
/// The variance of the part of a word's weight that its spelling explains, and of the rest.
const PRIOR: f32 = 1.0;
const NOISE: f32 = 0.2;
const PASSES: usize = 2;

/// How much a word without a weight of its own gets from its vector, and from its spelling.
#[derive(Clone, Copy)]
pub(super) struct Trust {
    pub vector: f32,
    pub spelling: f32,
}

impl Trust {
    /// A word that the table has whole is no slip, and may be a name that merely looks like another
    /// word. The pieces of any other make a poor vector, for which its spelling stands in.
    pub fn of(vectors: &WordVectors, word: &str) -> Result<Self> {
        let is_whole = vectors.words().get(word).is_some()
            || (vectors.contains(word) && vectors.piece_count(word)? < 2);
        let (vector, spelling) = if is_whole { (1.0, 0.0) } else { (0.5, 1.5) };
        Ok(Self { vector, spelling })
    }
}

/// The `most` commonest ngrams of two or more texts. `counts` has the texts that hold each word.
/// An ngram's idf counts words.
pub(super) fn index_of(corpus: &Corpus, counts: &[u64], most: usize) -> Index {
    let words = || corpus.words().iter().zip(counts).filter(|(_, count)| **count > 0);
    let mut seen = HashMap::<u32, (usize, u64)>::new();
    for (word, &count) in words() {
        for_each_char_ngram(word, LENGTHS, |key| {
            let (words, texts) = seen.entry(key).or_default();
            (*words, *texts) = (*words + 1, *texts + count);
        });
    }
    let mut common: Vec<_> = seen.into_iter().filter(|(_, (_, texts))| *texts > 1).collect();
    common.sort_unstable_by_key(|&(key, (_, texts))| Reverse((texts, key)));
    common.truncate(most);
    Index::counted(common.iter().map(|&(key, (words, _))| (words, key)), words().count())
}

/// Leaves in `entries` a word's ngrams that the index has. With the others they have unit length.
pub(super) fn read(index: &Index, word: &str, entries: &mut Vec<Entry>) {
    entries.clear();
    let mut squares = 0.0;
    for_each_char_ngram(word, LENGTHS, |key| {
        let (place, idf) = index.look_up(key);
        squares += idf * idf;
        entries.extend((place != NONE).then_some((place, idf)));
    });
    let scale = squares.sqrt().recip();
    entries.iter_mut().for_each(|(_, value)| *value *= scale);
}

/// What the texts' regression found out about a word, in each of its fits.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    /// The sum of the duals of the texts that hold it, each times its value there.
    pub pull: Lanes,
    /// The precision with which those texts measure its weight.
    pub information: Lanes,
    /// The prior variance of its own weight; zero if it has none.
    pub prior: Lanes,
}

impl Evidence {
    pub const NONE: Self = Self { pull: Lanes::ZERO, information: Lanes::ZERO, prior: Lanes::ZERO };
}

/// The weight of each ngram, and what to add to that of each word, by dual coordinate ascent.
#[inline(always)]
pub(super) fn regress<S: pulp::Simd>(
    simd: S,
    spellings: &SparseRows,
    words: &[Evidence],
    trusts: &[Trust],
) -> (Vec<Lanes>, Vec<Lanes>) {
    let [one, prior, noise] = [1.0, PRIOR, NOISE].map(Lanes::splat);
    let mut weights = vec![Lanes::ZERO; spellings.width()];
    let mut duals = vec![Lanes::ZERO; words.len()];
    let mut order: Vec<usize> = (0..words.len()).collect();
    order.retain(|&word| words[word].information.any_above(Lanes::ZERO));
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for _ in 0..PASSES {
        order.shuffle(&mut rng);
        for &word in &order {
            let (row, Evidence { pull, information, prior: own }) =
                (spellings.row(word), words[word]);
            let (score, squares) = score(simd, row, &weights);
            // The word's unshrunk weight is `pull * (own + 1 / information)`.
            let (reach, dual) = (prior * squares, duals[word]);
            let best = (pull * (own * information + one) - information * (score - reach * dual))
                / (one + information * (noise + reach));
            duals[word] = best;
            let step = prior * (best - dual);
            for &(place, value) in row {
                add_product(simd, &mut weights[place as usize], &step, Lanes::splat(value));
            }
        }
    }
    let mut shifts = duals;
    for (word, (shift, evidence)) in shifts.iter_mut().zip(words).enumerate() {
        let (score, squares) = score(simd, spellings.row(word), &weights);
        let from_others = score - prior * squares * *shift;
        let shrunk = from_others / (one + evidence.prior * evidence.information);
        *shift = evidence.prior.if_above(
            Lanes::ZERO,
            shrunk,
            score * Lanes::splat(trusts[word].spelling),
        );
    }
    (weights, shifts)
}

/// Of one row, with its squared length.
#[inline(always)]
fn score<S: pulp::Simd>(simd: S, row: &[Entry], weights: &[Lanes]) -> (Lanes, Lanes) {
    let (mut score, mut squares) = (Lanes::ZERO, 0.0);
    for &(place, value) in row {
        add_product(simd, &mut score, &weights[place as usize], Lanes::splat(value));
        squares += value * value;
    }
    (score, Lanes::splat(squares))
}
