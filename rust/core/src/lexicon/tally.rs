//! Counting the features of one text. Whether a feature is new is a coin toss, so a general hash
//! table or a sort spends most of its time on mispredicted branches. This table has none for that.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

/// So many slots for each feature make a clash rare. A long text makes do with two.
const SLOTS_PER_FEATURE: usize = 8;
const MOST_SPARE_SLOTS: usize = 1 << 15;
/// Room is made for so many at a time, as a long text has far fewer features than uses.
const USES_AT_ONCE: usize = if cfg!(test) { 16 } else { 4096 };

pub(super) struct Tally {
    /// Places in `counts`, and zero where empty.
    slots: Vec<u32>,
    /// From place 1 on, the features in order of first use.
    counts: Vec<(u64, u32)>,
    uses: Vec<u64>,
    /// Random, so that no text can be made to clash. No result depends on it.
    multiplier: u64,
}

impl Default for Tally {
    fn default() -> Self {
        let multiplier = RandomState::default().hash_one(0) | 1;
        Self { slots: Vec::new(), counts: Vec::new(), uses: Vec::new(), multiplier }
    }
}

impl Tally {
    /// Counts the features that `list` writes at the start of so much room. It returns their number.
    #[inline(always)]
    pub fn recount(&mut self, room: usize, list: impl FnOnce(&mut [u64]) -> usize) {
        self.uses.resize(room.max(self.uses.len()), 0);
        let uses = list(&mut self.uses);
        let Self { slots, counts, multiplier, .. } = self;
        slots.clear();
        slots.extend([0, 0]);
        counts.clear();
        counts.push((0, 0));
        for uses in self.uses[..uses].chunks(USES_AT_ONCE) {
            let (mut len, most) = (counts.len() - 1, counts.len() + uses.len());
            let size = (SLOTS_PER_FEATURE * most).min(2 * most + MOST_SPARE_SLOTS);
            if slots.len() < size {
                slots.clear();
                slots.resize(size.next_power_of_two(), 0);
                for (place, &(feature, _)) in (1..).zip(&counts[1..]) {
                    let slot = search(slots, feature, *multiplier, |place| place == 0);
                    slots[slot] = place;
                }
            }
            counts.resize(most, (0, 0));
            let (slots, found) = (&mut slots[..], &mut counts[..]);
            for &feature in uses {
                // An empty slot then matches too, so that one test ends the search.
                found[0].0 = feature;
                let slot = search(slots, feature, *multiplier, |place| found[place].0 == feature);
                let place = slots[slot] as usize;
                len += usize::from(place == 0);
                let place = std::hint::select_unpredictable(place == 0, len, place);
                slots[slot] = place as u32;
                found[place] = (feature, found[place].1 + 1);
            }
            counts.truncate(len + 1);
        }
    }

    #[inline]
    pub fn count(&self, feature: u64) -> usize {
        let ends = |place: usize| place == 0 || self.counts[place].0 == feature;
        let slot = search(&self.slots, feature, self.multiplier, ends);
        self.counts[self.slots[slot] as usize].1 as usize
    }

    /// Each feature with its count, in order of first use.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (u64, usize)> {
        self.counts[1..].iter().map(|&(feature, count)| (feature, count as usize))
    }
}

/// The first slot from the feature's own on whose content `ends` the search.
#[inline(always)]
fn search(slots: &[u32], feature: u64, multiplier: u64, ends: impl Fn(usize) -> bool) -> usize {
    let mask = slots.len() - 1;
    let mut slot = (feature.wrapping_mul(multiplier) >> (mask as u64).leading_zeros()) as usize;
    while !ends(slots[slot] as usize) {
        slot = (slot + 1) & mask;
    }
    slot
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn it_counts_as_a_plain_search_does(
            texts in prop::collection::vec(prop::collection::vec(0..60u64, 0..90), 1..4),
        ) {
            let mut tally = Tally::default();
            for text in texts {
                tally.recount(text.len(), |uses| {
                    uses[..text.len()].copy_from_slice(&text);
                    text.len()
                });
                let count = |feature| text.iter().filter(|&&it| it == feature).count();
                let firsts = (0..text.len()).filter(|&at| !text[..at].contains(&text[at]));
                prop_assert!(tally.iter().eq(firsts.map(|at| (text[at], count(text[at])))));
                prop_assert!((0..60).all(|feature| tally.count(feature) == count(feature)));
            }
        }
    }
}
