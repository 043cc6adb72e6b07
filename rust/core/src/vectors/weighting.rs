//! What a collection of texts adds to the mean of word vectors: rare words count for more, and what
//! all the texts have in common is taken out.

use hashbrown::HashMap;

use crate::text::Corpus;
use crate::text::ngrams::word_hash;

pub(super) struct Weighting {
    /// For the hash of each word, the texts that hold it. A saved file thus spells out no word.
    pub text_counts: HashMap<u32, u32>,
    pub texts: u64,
    /// The mean of the texts' weighted means.
    pub centre: Vec<f32>,
}

impl Weighting {
    /// With the centre still at zero.
    pub fn new(corpus: &Corpus, dim: usize) -> Self {
        let mut text_counts = HashMap::with_capacity(corpus.words().len());
        for (word, count) in corpus.words().iter().zip(corpus.text_counts()) {
            let kept: &mut u32 = text_counts.entry(word_hash(word) as u32).or_default();
            *kept = u32::try_from(count).unwrap_or(u32::MAX).max(*kept);
        }
        let texts = corpus.texts().filter(|text| !text.is_empty()).count() as u64;
        Self { text_counts, texts, centre: vec![0.0; dim] }
    }

    pub fn weight(&self, word: &str) -> f32 {
        let count = self.text_counts.get(&(word_hash(word) as u32)).copied().unwrap_or(0);
        inverse_frequency(count, self.texts) as f32
    }
}

/// The smoothed inverse document frequency, as scikit-learn has it.
pub(crate) fn inverse_frequency(count: u32, texts: u64) -> f64 {
    1.0 + ((texts as f64 + 1.0) / (f64::from(count) + 1.0)).max(1.0).ln()
}
