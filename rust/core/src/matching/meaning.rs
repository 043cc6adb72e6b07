//! Mixing the cosine of two texts' embeddings into that of their spelling.

use crate::Result;
use crate::lanes::Pack;
use crate::parallel::Monitor;
use crate::text::{Corpus, Text};
use crate::vectors::WordVectors;
use crate::vectors::neighbours::Neighbour;
use crate::vectors::product::inverse_norm;

/// The embeddings' share of a similarity.
const SHARE: f32 = 0.15;

pub(super) struct Meaning {
    vectors: WordVectors,
    /// Of the texts that are searched.
    embeddings: Vec<f32>,
}

impl Meaning {
    /// Vectors that are not weighted yet are weighted by these texts.
    pub fn new(vectors: &WordVectors, texts: &[Text], monitor: &Monitor) -> Result<Self> {
        let corpus = Corpus::new(texts, vectors, monitor)?;
        let vectors = match vectors.is_weighted() {
            true => vectors.with_tokenizer(vectors.tokenizer().clone()),
            false => vectors.weighted(&corpus, monitor)?,
        };
        Ok(Self { embeddings: unit_embeddings(&vectors, &corpus, monitor)?, vectors })
    }

    /// How many texts to find by spelling, and with what least score, for the `k` best in the end.
    pub fn shortlist(k: usize, floor: f32) -> (usize, f32) {
        const SPARE: usize = 30;
        (k.saturating_add(SPARE), (floor - SHARE) / (1.0 - SHARE) - 1e-6)
    }

    pub fn dim(&self) -> usize {
        self.vectors.dim()
    }

    pub fn embed(&self, texts: &[Text], monitor: &Monitor) -> Result<Vec<f32>> {
        unit_embeddings(&self.vectors, &Corpus::new(texts, &self.vectors, monitor)?, monitor)
    }

    /// Where either text has no known word, spelling alone decides.
    pub fn mix(&self, query: &[f32], found: &mut [Neighbour]) {
        let is_known = |embedding: &[f32]| embedding.iter().any(|&it| it != 0.0);
        for Neighbour { index, score } in found {
            let other = &self.embeddings[*index as usize * query.len()..][..query.len()];
            if is_known(query) && is_known(other) {
                // By the distance, so that equal embeddings have a cosine of exactly 1.
                *score += SHARE * (1.0 - squared_distance(query, other) / 2.0 - *score);
            }
        }
    }
}

fn unit_embeddings(vectors: &WordVectors, corpus: &Corpus, monitor: &Monitor) -> Result<Vec<f32>> {
    let mut embeddings = vectors.embed(corpus, monitor)?;
    for embedding in embeddings.chunks_mut(vectors.dim()) {
        let scale = inverse_norm(embedding);
        embedding.iter_mut().for_each(|it| *it *= scale);
    }
    Ok(embeddings)
}

fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = Pack::ZERO;
    for (&a, &b) in a.iter().zip(b) {
        let difference = Pack(a) - Pack(b);
        sums += difference * difference;
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).powi(2)).chain(sums.0).sum()
}
