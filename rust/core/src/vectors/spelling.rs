//! Vectors for the words that training never met, from the character ngrams that it did.
//!
//! Unlike fastText's buckets, each ngram has a row to itself. So an ngram that only a typo has adds
//! nothing, where a bucket would add the meaning of some other ngram.

use hashbrown::HashMap;

use crate::limits::NGRAM_ORDER;
use crate::text::ngrams::for_each_char_ngram;

#[derive(Clone)]
pub struct Spelling {
    /// Of the shortest and the longest ngram, in characters.
    lengths: [usize; 2],
    /// In the order of their rows.
    hashes: Vec<u32>,
    places: HashMap<u32, u32>,
}

impl Spelling {
    pub fn new(lengths: [usize; 2], hashes: Vec<u32>) -> Result<Self, String> {
        let [shortest, longest] = lengths;
        if shortest < 1 || shortest > longest || longest > NGRAM_ORDER {
            return Err(format!("ngrams of {shortest} to {longest} characters are not possible"));
        }
        Ok(Self { lengths, places: hashes.iter().copied().zip(0..).collect(), hashes })
    }

    pub fn lengths(&self) -> [usize; 2] {
        self.lengths
    }

    pub fn hashes(&self) -> &[u32] {
        &self.hashes
    }

    /// Appends the place of each known ngram of `word`, and returns the weight that each has in it.
    /// With that weight, a word that a typo has robbed of half its ngrams still counts in full.
    pub fn spell(&self, word: &str, places: &mut Vec<u32>) -> f32 {
        let before = places.len();
        for_each_char_ngram(word, self.lengths, |hash| places.extend(self.places.get(&hash)));
        ((places.len() - before).max(1) as f32).sqrt().recip()
    }
}
