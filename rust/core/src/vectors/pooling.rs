//! One result per text from its words' vectors.

use super::WordVectors;
use super::bags::{Bags, Repeats};
use crate::simd::vectorized;
use crate::text::Corpus;
use crate::{Result, memory, parallel};

impl WordVectors {
    /// The mean vector of each text's known words, repeats included; zeros where there is none.
    pub fn embed(&self, corpus: &Corpus) -> Result<Vec<f32>> {
        let dim = self.dim();
        let mut out = memory::zeroed(corpus.len(), dim)?;
        self.for_each_block(corpus, Repeats::Keep, 0, |bags| {
            let texts = bags.texts_per_job(dim);
            let jobs = out[bags.rows.start * dim..bags.rows.end * dim].chunks_mut(texts * dim);
            parallel::map(jobs.enumerate(), |(job, out)| average(bags, job * texts, dim, out));
            Ok(())
        })?;
        Ok(out)
    }

    /// For each text, how many of its tokens have a vector.
    pub fn known_counts(&self, corpus: &Corpus) -> Vec<u64> {
        let known = self.known_words(corpus);
        corpus
            .texts()
            .map(|text| text.iter().map(|&id| u64::from(known[id as usize])).sum())
            .collect()
    }
}

fn average(bags: &Bags, first: usize, dim: usize, out: &mut [f32]) {
    vectorized(
        #[inline(always)]
        || {
            for (text, out) in out.chunks_mut(dim).enumerate() {
                let bag = bags.bag(first + text);
                let mut done = 0;
                done = average_strips::<64>(bags, bag, done, out);
                done = average_strips::<16>(bags, bag, done, out);
                done = average_strips::<4>(bags, bag, done, out);
                average_strips::<1>(bags, bag, done, out);
            }
        },
    );
}

/// Fills `out` from `start` on in strips whose sums stay in registers, and says how far it got.
#[inline(always)]
fn average_strips<const WIDTH: usize>(
    bags: &Bags,
    bag: &[u32],
    mut start: usize,
    out: &mut [f32],
) -> usize {
    let scale = 1.0 / bag.len().max(1) as f32;
    for strip in out[start..].as_chunks_mut::<WIDTH>().0 {
        let mut sums = [0.0; WIDTH];
        for &word in bag {
            let values = &bags.vectors[word as usize][start..start + WIDTH];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
        strip.iter_mut().zip(sums).for_each(|(mean, sum)| *mean = sum * scale);
        start += WIDTH;
    }
    start
}
