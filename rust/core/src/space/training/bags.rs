//! What a block trains on: bags of features, and which of them belong together.

use crate::space::layout::Feature;
use crate::space::random::Random;

#[derive(Default)]
pub struct Bags {
    features: Vec<Feature>,
    /// Where each bag ends, and its size.
    ends: Vec<(u32, u32)>,
    start: usize,
    size: u32,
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

    /// Adds to the open bag the features that `append` gives, with the size that it returns.
    #[inline(always)]
    pub fn add(&mut self, append: impl FnOnce(&mut Vec<Feature>) -> usize) {
        self.size += append(&mut self.features) as u32;
    }

    /// Drops each feature of the open bag with this chance, and shrinks its size in proportion.
    #[inline(always)]
    pub fn drop_out(&mut self, chance: f32, random: &mut Random) {
        let open = &mut self.features[self.start..];
        if chance == 0.0 || open.is_empty() {
            return;
        }
        let (bar, mut kept, mut draws) = ((chance * 65_536.0) as u16, 0, 0);
        for index in 0..open.len() {
            draws = if index % 4 == 0 { random.next() } else { draws >> 16 };
            // Every feature is written, as a branch would be mispredicted.
            open[kept] = open[index];
            kept += usize::from(draws as u16 >= bar);
        }
        self.size = (self.size as f32 * kept as f32 / open.len() as f32).round() as u32;
        self.features.truncate(self.start + kept);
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
        self.features.push(Feature { row, weight: 1.0 });
        self.size += 1;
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
