//! One result per text from its words' vectors.

use std::sync::Arc;

use super::WordVectors;
use super::blocks::Block;
use super::fold::Fold;
use super::weighting::Weighting;
use crate::parallel::{self, Monitor};
use crate::text::Corpus;
use crate::{Result, memory};

/// A word's vector and its weight.
type Term<'a> = (&'a [f32], f32);

impl WordVectors {
    /// The mean vector of each text's known words, repeats included; zeros where there is none.
    /// With a weighting it is their weighted mean, less the centre.
    pub fn embed(&self, corpus: &Corpus, monitor: &Monitor) -> Result<Vec<f32>> {
        let (dim, weighting) = (self.dim(), self.weighting.as_deref());
        let mut out = memory::zeroed(corpus.len(), dim)?;
        self.for_each_terms(corpus, weighting, |block, terms| {
            block.fill(&mut out, monitor, |first, out| {
                let mut rows = Vec::new();
                for (text, out) in (first..).zip(out.chunks_mut(dim)) {
                    rows.clear();
                    rows.extend(block.text(text).map(|word| terms[word as usize]));
                    let share = 1.0 / rows.iter().map(|row| row.1).sum::<f32>();
                    rows.iter_mut().for_each(|row| row.1 *= share);
                    let centre = weighting.filter(|_| !rows.is_empty());
                    rows.extend(centre.map(|it| (&it.centre[..], -1.0)));
                    Fold::Sum.over(rows.iter().copied(), out);
                }
            })
        })?;
        Ok(out)
    }

    /// The same vectors, shared, with the weights and the centre of these texts.
    pub fn weighted(&self, corpus: &Corpus, monitor: &Monitor) -> Result<Self> {
        let mut weighting = Weighting::new(corpus, self.dim());
        let (mut total, mut texts) = (vec![0.0; self.dim()], 0);
        // The sum of the texts' means, word by word, so that no text is embedded.
        self.for_each_terms(corpus, Some(&weighting), |block, terms| {
            let mut shares = vec![0.0; terms.len()];
            for text in 0..block.rows.len() {
                monitor.check()?;
                let weight = |word| f64::from(terms[word as usize].1);
                let sum: f64 = block.text(text).map(weight).sum();
                block.text(text).for_each(|word| shares[word as usize] += weight(word) / sum);
                texts += usize::from(sum > 0.0);
            }
            for ((vector, _), share) in terms.iter().zip(shares) {
                total.iter_mut().zip(*vector).for_each(|(sum, &it)| *sum += share * f64::from(it));
            }
            Ok(())
        })?;
        // A lone text would be its own centre, and nothing would be left of it.
        if texts > 1 {
            weighting.centre = total.iter().map(|sum| (sum / texts as f64) as f32).collect();
        }
        let mut vectors = self.with_tokenizer(self.tokenizer().clone());
        vectors.weighting = Some(Arc::new(weighting));
        Ok(vectors)
    }

    pub fn is_weighted(&self) -> bool {
        self.weighting.is_some()
    }

    /// Visits the corpus block by block, with a term for each of the block's words.
    fn for_each_terms(
        &self,
        corpus: &Corpus,
        weighting: Option<&Weighting>,
        mut visit: impl FnMut(&Block, &[Term]) -> Result<()>,
    ) -> Result<()> {
        self.for_each_block(corpus, 0, |block| {
            let vectors = self.vectors(&block.words)?;
            let weights =
                block.words.iter().map(|word| weighting.map_or(1.0, |it| it.weight(word)));
            visit(block, &vectors.iter().map(AsRef::as_ref).zip(weights).collect::<Vec<_>>())
        })
    }

    /// For each text, how many of its tokens have a vector.
    pub fn known_counts(&self, corpus: &Corpus) -> Vec<u64> {
        let known = self.known_words(corpus);
        let count = |row| corpus.text(row).iter().map(|&id| u64::from(known[id as usize])).sum();
        let jobs = parallel::ranges(corpus.len(), 1 << 14);
        parallel::map(jobs, |rows| rows.map(count).collect::<Vec<u64>>()).concat()
    }
}
