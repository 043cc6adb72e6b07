//! Random numbers that are a function of their place in the run, not of the thread that asks.

/// What numbers are drawn for. Each purpose has streams of its own.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    HoldOut,
    InitialRow,
    LabelOrder,
    BlockOrder,
    ExampleOrder,
    Block,
    Part,
}

/// SplitMix64, which costs nothing to seed: every block of pairs has a generator of its own.
pub(super) struct Random(u64);

#[inline(always)]
fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

impl Random {
    pub fn new(seed: u64, purpose: Purpose, place: &[u64]) -> Self {
        let absorb = |state: u64, part: &u64| Self(state).next() ^ part;
        Self(mix(place.iter().fold(absorb(seed, &(purpose as u64)), absorb)))
    }

    #[inline(always)]
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.0)
    }

    #[inline(always)]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.next()) * bound as u128) >> 64) as usize
    }

    /// From 0 up to, but not including, 1.
    #[inline(always)]
    pub fn fraction(&mut self) -> f32 {
        (self.next() >> 40) as i32 as f32 / (1 << 24) as f32
    }
}

/// A shuffle of `0..len` that takes no memory: a Feistel network, repeated until it is in range.
pub(super) struct Shuffle {
    len: usize,
    half_bits: u32,
    keys: [u64; 4],
}

impl Shuffle {
    pub fn new(len: usize, mut random: Random) -> Self {
        let half_bits = len.next_power_of_two().ilog2().div_ceil(2).max(1);
        Self { len, half_bits, keys: std::array::from_fn(|_| random.next()) }
    }

    pub fn get(&self, index: usize) -> usize {
        assert!(index < self.len);
        let mask = (1 << self.half_bits) - 1;
        let mut value = index as u64;
        loop {
            for key in self.keys {
                let (high, low) = (value >> self.half_bits, value & mask);
                value = low << self.half_bits | (high ^ mix(low ^ key) & mask);
            }
            if value < self.len as u64 {
                return value as usize;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shuffled(len: usize, epoch: u64) -> Vec<usize> {
        let shuffle = Shuffle::new(len, Random::new(0, Purpose::ExampleOrder, &[epoch]));
        (0..len).map(|index| shuffle.get(index)).collect()
    }

    #[test]
    fn a_shuffle_visits_everything_once() {
        for len in 0..300 {
            let mut order = shuffled(len, 0);
            order.sort_unstable();
            assert!(order.into_iter().eq(0..len));
        }
    }

    #[test]
    fn any_item_is_about_as_likely_to_come_first() {
        let mut firsts = [0; 50];
        (0..10_000).for_each(|epoch| firsts[shuffled(50, epoch)[0]] += 1);
        assert!(firsts.iter().all(|count| (140..260).contains(count)), "{firsts:?}");
    }
}
