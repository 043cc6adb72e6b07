//! The groups together, with equal rows stored once.

use hashbrown::HashMap;

use super::group::Group;
use super::sketch::Sketch;
use crate::simd::vectorized;
use crate::{Error, Result, parallel};

pub struct Design {
    /// Their codes are those of the distinct rows.
    groups: Vec<Group>,
    /// For each row of the data, which distinct row it is.
    distinct_row: Vec<u32>,
    distinct_rows: usize,
    pub(super) sketch: Option<Sketch>,
}

impl Design {
    pub fn new(mut groups: Vec<Group>, rows: usize) -> Result<Self> {
        if groups.iter().any(|group| group.codes().len() != rows) || u32::try_from(rows).is_err() {
            return Err(Error::Invalid(format!(
                "every group must have {rows} rows, and fewer than 2**32"
            )));
        }
        let (mut seen, mut firsts) = (HashMap::new(), Vec::new());
        let number = |(row, fingerprint)| {
            *seen.entry(fingerprint).or_insert_with(|| {
                firsts.push(row);
                firsts.len() as u32 - 1
            })
        };
        let distinct_row: Vec<u32> =
            fingerprints(&groups, rows).into_iter().enumerate().map(number).collect();
        parallel::map(&mut groups, |group| *group = group.of_rows(&firsts));
        let mut counts = vec![0.0; firsts.len()];
        distinct_row.iter().for_each(|&row| counts[row as usize] += 1.0);
        let sketch = Sketch::new(&groups, &counts);
        Ok(Self { groups, distinct_row, distinct_rows: firsts.len(), sketch })
    }

    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    pub fn distinct_row(&self) -> &[u32] {
        &self.distinct_row
    }

    pub fn distinct_rows(&self) -> usize {
        self.distinct_rows
    }
}

/// A 64-bit hash of each row's codes. Among a million rows, two that differ share one once in
/// thirty million designs.
fn fingerprints(groups: &[Group], rows: usize) -> Vec<u64> {
    const ROWS_PER_JOB: usize = 2048;
    let mut hashes = vec![1u64; rows];
    parallel::map(hashes.chunks_mut(ROWS_PER_JOB).enumerate(), |(job, hashes)| {
        vectorized(
            #[inline(always)]
            || {
                for group in groups {
                    let codes = &group.codes()[job * ROWS_PER_JOB..];
                    for (hash, &code) in hashes.iter_mut().zip(codes) {
                        let mixed = (*hash ^ u64::from(code)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                        *hash = mixed.rotate_left(29);
                    }
                }
            },
        )
    });
    hashes
}
