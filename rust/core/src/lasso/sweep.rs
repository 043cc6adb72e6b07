//! The passes over the rows, where the solver spends its time.

use super::binning::BINS;
use super::group::Group;
use crate::Result;
use crate::lanes::Lanes;
use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::spline::MAX_SIZE;

/// A value for each code, in each fit.
pub type Table = [Lanes; BINS];

/// Rows that one thread takes at a time. Fixed, so that sums do not depend on the thread count.
/// Their residuals fit in the second-level cache.
const BLOCK_ROWS: usize = 8192;

/// The group's curve at each code, less `offset`.
#[inline(always)]
pub fn curve(group: &Group, coefficients: &[Lanes], offset: Lanes, table: &mut Table) {
    const STRIP: usize = 8;
    for (strip, out) in
        table.as_chunks_mut::<STRIP>().0.iter_mut().enumerate().take(group.bins().div_ceil(STRIP))
    {
        let mut sums = [Lanes::ZERO - offset; STRIP];
        for (basis, &coefficient) in group.basis().iter().zip(coefficients) {
            for (sum, &value) in sums.iter_mut().zip(&basis.as_chunks::<STRIP>().0[strip]) {
                *sum += coefficient * Lanes::splat(value);
            }
        }
        *out = sums;
    }
}

/// The sum over codes of `histogram` times each basis function.
#[inline(always)]
pub fn project(group: &Group, histogram: &Table, out: &mut [Lanes]) {
    const CHAINS: usize = 4;
    let histogram = &histogram[..group.bins().next_multiple_of(CHAINS)];
    for (basis, out) in group.basis().iter().zip(out) {
        let mut sums = [Lanes::ZERO; CHAINS];
        for (values, totals) in
            basis.as_chunks::<CHAINS>().0.iter().zip(histogram.as_chunks::<CHAINS>().0)
        {
            for chain in 0..CHAINS {
                sums[chain] += totals[chain] * Lanes::splat(values[chain]);
            }
        }
        *out = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
}

/// Rows whose codes are fetched in one load. Read singly, each code would wait for the address of
/// the store before it on a CPU that does not speculate past stores, at three times the cost.
const BATCH: usize = 8;

#[inline(always)]
fn unpack(codes: &[u8; BATCH]) -> [usize; BATCH] {
    // Opaque to the compiler, which would otherwise go back to loading bytes.
    let word = std::hint::black_box(u64::from_le_bytes(*codes));
    std::array::from_fn(|row| usize::from((word >> (8 * row)) as u8))
}

#[inline(always)]
fn add_up(codes: &[u8], values: &[Lanes], sums: &mut Table) {
    let (codes, values) = (codes.as_chunks::<BATCH>(), values.as_chunks::<BATCH>());
    for (codes, values) in codes.0.iter().zip(values.0) {
        for (code, value) in unpack(codes).into_iter().zip(*values) {
            sums[code] += value;
        }
    }
    codes.1.iter().zip(values.1).for_each(|(&code, &value)| sums[usize::from(code)] += value);
}

/// The sum of `values` over the rows of each code.
#[inline(always)]
pub fn histogram(codes: &[u8], values: &[Lanes]) -> Table {
    let mut total = [Lanes::ZERO; BINS];
    let mut blocks = codes.chunks(BLOCK_ROWS).zip(values.chunks(BLOCK_ROWS));
    if let Some((codes, values)) = blocks.next() {
        add_up(codes, values, &mut total);
    }
    for (codes, values) in blocks {
        let mut part = [Lanes::ZERO; BINS];
        add_up(codes, values, &mut part);
        total.iter_mut().zip(&part).for_each(|(total, &part)| *total += part);
    }
    total
}

/// A group's change of curve that the residuals do not reflect yet.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub codes: &'a [u8],
    pub curve: &'a Table,
}

/// Takes `change` out of the weighted residuals and finds the gradient of `next`, in one pass.
#[inline(always)]
pub fn update_and_project(
    change: Option<Change>,
    next: &Group,
    weights: &[Lanes],
    residuals: &mut [Lanes],
    gradient: &mut [Lanes],
) {
    if residuals.len() <= BLOCK_ROWS {
        return update_and_project_block(change, next, 0, weights, residuals, gradient);
    }
    let parts =
        parallel::map(residuals.chunks_mut(BLOCK_ROWS).enumerate(), |(block, residuals)| {
            let mut part = vec![Lanes::ZERO; next.size()];
            vectorized(
                #[inline(always)]
                || {
                    update_and_project_block(
                        change,
                        next,
                        block * BLOCK_ROWS,
                        weights,
                        residuals,
                        &mut part,
                    )
                },
            );
            part
        });
    gradient.fill(Lanes::ZERO);
    for part in parts {
        gradient.iter_mut().zip(part).for_each(|(total, part)| *total += part);
    }
}

#[inline(always)]
fn update_and_project_block(
    change: Option<Change>,
    next: &Group,
    first: usize,
    weights: &[Lanes],
    residuals: &mut [Lanes],
    gradient: &mut [Lanes],
) {
    let codes = &next.codes()[first..][..residuals.len()];
    let Some(change) = change else {
        return project(next, &histogram(codes, residuals), gradient);
    };
    let mut sums = [Lanes::ZERO; BINS];
    let mut update = |residual: &mut Lanes, weight: Lanes, changed_code: usize, code: usize| {
        let updated = *residual - weight * change.curve[changed_code];
        *residual = updated;
        sums[code] += updated;
    };
    let (changed, weights) =
        (&change.codes[first..][..codes.len()], &weights[first..][..codes.len()]);
    let inputs =
        weights.as_chunks::<BATCH>().0.iter().zip(changed.as_chunks().0).zip(codes.as_chunks().0);
    for (residuals, ((weights, changed), codes)) in
        residuals.as_chunks_mut::<BATCH>().0.iter_mut().zip(inputs)
    {
        let (changed, codes) = (unpack(changed), unpack(codes));
        for row in 0..BATCH {
            update(&mut residuals[row], weights[row], changed[row], codes[row]);
        }
    }
    for row in codes.len() / BATCH * BATCH..codes.len() {
        update(&mut residuals[row], weights[row], changed[row].into(), codes[row].into());
    }
    project(next, &sums, gradient);
}

/// The gradient of each chosen group.
pub fn gradients(
    groups: &[Group],
    chosen: &[usize],
    residuals: &[Lanes],
    monitor: &Monitor,
) -> Result<Vec<Vec<Lanes>>> {
    // Several groups to a job, so that a block of residuals is fetched from memory once for all.
    const GROUPS_PER_JOB: usize = 32;
    let parts = parallel::map(chosen.chunks(GROUPS_PER_JOB), |chosen| {
        let mut gradients: Vec<_> =
            chosen.iter().map(|&index| vec![Lanes::ZERO; groups[index].size()]).collect();
        let mut part = [Lanes::ZERO; MAX_SIZE];
        for (block, residuals) in residuals.chunks(BLOCK_ROWS).enumerate() {
            monitor.check()?;
            vectorized(
                #[inline(always)]
                || {
                    for (&index, gradient) in chosen.iter().zip(&mut gradients) {
                        let group = &groups[index];
                        let mut sums = [Lanes::ZERO; BINS];
                        add_up(
                            &group.codes()[block * BLOCK_ROWS..][..residuals.len()],
                            residuals,
                            &mut sums,
                        );
                        project(group, &sums, &mut part);
                        gradient.iter_mut().zip(&part).for_each(|(total, &part)| *total += part);
                    }
                },
            );
        }
        Ok(gradients)
    });
    Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// In two levels, to keep the rounding small over many rows.
#[inline(always)]
pub fn sum(values: &[Lanes]) -> Lanes {
    let part = |values: &[Lanes]| values.iter().fold(Lanes::ZERO, |sum, &value| sum + value);
    values.chunks(1024).fold(Lanes::ZERO, |sum, values| sum + part(values))
}

/// Takes the best constant out of the weighted residuals. Returns it, and the change that it makes.
#[inline(always)]
pub fn centre(weights: &[Lanes], residuals: &mut [Lanes]) -> (Lanes, Lanes) {
    let total = sum(weights).max(Lanes::splat(f32::MIN_POSITIVE));
    let shift = sum(residuals) / total;
    residuals.iter_mut().zip(weights).for_each(|(residual, &weight)| *residual -= weight * shift);
    (shift, total * shift * shift)
}

/// Adds to each row of `out` the curves of the groups, under the coefficients beside them.
pub fn add_curves(terms: &[(&Group, &[Lanes])], out: &mut [Lanes]) {
    // Three tables fit in the first-level cache, and save two of every three passes over `out`.
    const AT_ONCE: usize = 3;
    let block_rows = out.len().div_ceil(2).clamp(1024, BLOCK_ROWS);
    parallel::map(out.chunks_mut(block_rows).enumerate(), |(block, out)| {
        vectorized(
            #[inline(always)]
            || {
                let mut tables = [[Lanes::ZERO; BINS]; AT_ONCE];
                for terms in terms.chunks(AT_ONCE) {
                    for ((group, coefficients), table) in terms.iter().zip(&mut tables) {
                        curve(group, coefficients, Lanes::ZERO, table);
                    }
                    tables[terms.len()..].fill([Lanes::ZERO; BINS]);
                    let codes = |index: usize| {
                        &terms[index.min(terms.len() - 1)].0.codes()[block * block_rows..]
                    };
                    for (((sum, &a), &b), &c) in
                        out.iter_mut().zip(codes(0)).zip(codes(1)).zip(codes(2))
                    {
                        *sum += tables[0][usize::from(a)]
                            + tables[1][usize::from(b)]
                            + tables[2][usize::from(c)];
                    }
                }
            },
        );
    });
}
