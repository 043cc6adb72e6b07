//! Lists laid end to end.

use std::ops::Range;

use bytemuck::Pod;

use crate::parallel::Monitor;
use crate::{Result, memory};

pub(super) struct Lists<T> {
    values: Vec<T>,
    /// Where each list begins, and where the last one ends.
    bounds: Vec<usize>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { values: Vec::new(), bounds: vec![0] }
    }
}

impl<T: Copy> Lists<T> {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline(always)]
    pub fn get(&self, list: usize) -> &[T] {
        self.span(list..list + 1)
    }

    /// Consecutive lists as one.
    #[inline(always)]
    pub fn span(&self, lists: Range<usize>) -> &[T] {
        &self.values[self.bounds[lists.start]..self.bounds[lists.end]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        self.bounds.windows(2).map(|ends| &self.values[ends[0]..ends[1]])
    }

    pub fn push(&mut self, list: &[T]) -> Result<()> {
        let len = self.values.len();
        // Threads share the tally of claims, so it is asked only when the room doubles.
        if len + list.len() > self.values.capacity() {
            memory::reserve(&mut self.values, list.len().max(len))?;
        }
        self.values.extend_from_slice(list);
        self.bounds.push(self.values.len());
        Ok(())
    }
}

impl<T: Pod> Lists<T> {
    /// Deals each value of each batch to the list whose number it comes with, keeping their order.
    pub fn dealt<B: IntoIterator<Item = (usize, T)>>(
        count: usize,
        batches: impl Iterator<Item = B> + Clone,
        monitor: &Monitor,
    ) -> Result<Self> {
        // Shifted by one, so that filling each list moves its start to where its end belongs.
        let mut bounds = memory::zeroed::<usize>(count + 2, 1)?;
        for batch in batches.clone() {
            monitor.check()?;
            batch.into_iter().for_each(|(list, _)| bounds[list + 2] += 1);
        }
        (1..count + 2).for_each(|list| bounds[list] += bounds[list - 1]);
        let mut values = memory::zeroed(bounds.pop().unwrap_or(0), 1)?;
        for batch in batches {
            monitor.check()?;
            for (list, value) in batch {
                values[bounds[list + 1]] = value;
                bounds[list + 1] += 1;
            }
        }
        Ok(Self { values, bounds })
    }
}

impl Lists<u32> {
    /// For each of `count` ids, the places in `ids` that hold it.
    pub fn places(count: usize, ids: &[u32], monitor: &Monitor) -> Result<Self> {
        Self::dealt(count, ids.iter().zip(0..).map(|(&id, at)| [(id as usize, at)]), monitor)
    }
}
