//! What a block trains on: bags of features, and which of them belong together.

use crate::space::layout::Feature;

const RECENT: usize = 1024;

pub struct Bags {
    features: Vec<Feature>,
    /// Where each bag ends, and how many features went into it.
    ends: Vec<(u32, u32)>,
    start: usize,
    size: u32,
    /// By the low bits of a row, where it last went.
    recent: Box<[u32; RECENT]>,
}

impl Default for Bags {
    fn default() -> Self {
        Self { features: Vec::new(), ends: Vec::new(), start: 0, size: 0, recent: Box::new([0; _]) }
    }
}

impl Bags {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    fn clear(&mut self) {
        self.features.clear();
        self.ends.clear();
        (self.start, self.size) = (0, 0);
    }

    /// Adds to the open bag.
    #[inline(always)]
    pub fn push(&mut self, row: u32, weight: f32) {
        self.features.push(Feature { row, weight });
        self.size += 1;
    }

    /// Like `push`, but most repeats only add to the weight, which halves the work on a long text.
    #[inline(always)]
    pub fn merge(&mut self, row: u32, weight: f32) {
        let last = &mut self.recent[row as usize % RECENT];
        let open = &mut self.features[self.start..];
        if let Some(feature) = open.get_mut(*last as usize).filter(|feature| feature.row == row) {
            feature.weight += weight;
            self.size += 1;
        } else {
            *last = open.len() as u32;
            self.push(row, weight);
        }
    }

    pub fn open_bag(&self) -> &[Feature] {
        &self.features[self.start..]
    }

    #[inline(always)]
    pub fn close(&mut self) {
        self.ends.push((self.features.len() as u32, self.size));
        (self.start, self.size) = (self.features.len(), 0);
    }

    #[inline(always)]
    pub fn push_single(&mut self, row: u32) {
        self.push(row, 1.0);
        self.close();
    }

    /// Each bag's features and its size.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (&[Feature], u32)> {
        let mut start = 0;
        self.ends.iter().map(move |&(end, size)| {
            (&self.features[std::mem::replace(&mut start, end as usize)..end as usize], size)
        })
    }
}

/// Queries, each with its answers, and negatives that all of them share.
#[derive(Default)]
pub struct Pairs {
    pub queries: Bags,
    pub answers: Bags,
    pub negatives: Bags,
    /// For each query, where its answers end, and its weight.
    pub examples: Vec<(usize, f32)>,
    /// A query, and a negative that is not a wrong answer to it.
    pub exempt: Vec<(u32, u32)>,
}

impl Pairs {
    pub fn clear(&mut self) {
        [&mut self.queries, &mut self.answers, &mut self.negatives]
            .into_iter()
            .for_each(Bags::clear);
        self.examples.clear();
        self.exempt.clear();
    }

    /// Spares the query in the making from a negative.
    #[inline(always)]
    pub fn exempt(&mut self, negative: usize) {
        self.exempt.push((self.examples.len() as u32, negative as u32));
    }

    /// Closes the open query, whose answers are those closed since the last one.
    #[inline(always)]
    pub fn close_example(&mut self, weight: f32) {
        self.queries.close();
        self.examples.push((self.answers.len(), weight));
    }

    pub fn sides(&self) -> [&Bags; 3] {
        [&self.queries, &self.answers, &self.negatives]
    }
}
