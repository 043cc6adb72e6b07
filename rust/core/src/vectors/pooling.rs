//! One result per text from its words' vectors.

use super::WordVectors;
use super::blocks::Block;
use super::fold::Fold;
use crate::parallel::{self, Monitor};
use crate::text::Corpus;
use crate::{Result, memory};

impl WordVectors {
    /// The mean vector of each text's known words, repeats included; zeros where there is none.
    pub fn embed(&self, corpus: &Corpus, monitor: &Monitor) -> Result<Vec<f32>> {
        let mut out = memory::zeroed(corpus.len(), self.dim())?;
        self.for_each_block(corpus, 0, |block| {
            let vectors = self.vectors(&block.words)?;
            let vectors: Vec<&[f32]> = vectors.iter().map(AsRef::as_ref).collect();
            block.fill(&mut out, monitor, |first, out| {
                average(block, &vectors, first, self.dim(), out)
            })
        })?;
        Ok(out)
    }

    /// For each text, how many of its tokens have a vector.
    pub fn known_counts(&self, corpus: &Corpus) -> Vec<u64> {
        let known = self.known_words(corpus);
        let count = |row| corpus.text(row).iter().map(|&id| u64::from(known[id as usize])).sum();
        let jobs = parallel::ranges(corpus.len(), 1 << 14);
        parallel::map(jobs, |rows| rows.map(count).collect::<Vec<u64>>()).concat()
    }
}

fn average(block: &Block, vectors: &[&[f32]], first: usize, dim: usize, out: &mut [f32]) {
    let mut rows = Vec::new();
    for (text, out) in (first..).zip(out.chunks_mut(dim)) {
        rows.clear();
        rows.extend(block.text(text).map(|word| vectors[word as usize]));
        let share = 1.0 / rows.len() as f32;
        Fold::Sum.over(rows.iter().map(|&row| (row, share)), out);
    }
}
