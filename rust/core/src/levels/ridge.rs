//! Eight sparse ridge regressions at a time, by conjugate gradients with a diagonal preconditioner
//! (Hestenes and Stiefel, 1952).
//!
//! Each minimises `sum(weight * residual^2) + sum(penalty * coefficient^2)`. A strong factor has
//! next to no penalty. That would stall the lexicon's dual ascent, and costs this method nothing.
//! One thread does all the work on a lane, so no result depends on the number of threads.

use std::array::from_fn;

use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::sparse::SparseRows;
use crate::{Error, Result, memory};

const LANES: usize = 8;
const MOST_STEPS: usize = 300;
type Lanes = [f64; LANES];

/// One regression. A row of weight zero is held out.
pub struct Fit<'a> {
    pub response: &'a [f64],
    pub weights: &'a [f64],
    /// The coefficients to start from.
    pub start: &'a [f64],
}

/// Each fit's coefficients. A fit is done once a step could gain less than `tolerance` times its
/// weighted sum of squares.
pub fn solve(
    x: &SparseRows,
    penalties: &[f64],
    fits: &[Fit],
    tolerance: f64,
    monitor: &Monitor,
) -> Result<Vec<Vec<f64>>> {
    let lengths = |fit: &Fit| [fit.response.len(), fit.weights.len(), fit.start.len()];
    if fits.iter().any(|fit| lengths(fit) != [x.height(), x.height(), x.width()])
        || penalties.len() != x.width()
        || !penalties.iter().all(|&penalty| penalty > 0.0)
    {
        return Err(Error::Invalid("a fit needs a value for each row, and penalties".into()));
    }
    memory::claim::<Lanes>(x.height() + 5 * x.width(), parallel::threads())?;
    let packs = parallel::try_map(fits.chunks(LANES), monitor, |fits| {
        let solved = vectorized(
            #[inline(always)]
            || solve_pack(x, penalties, fits, tolerance, monitor),
        )?;
        let lane = |lane: usize| solved.iter().map(|it| it[lane]).collect();
        Ok((0..fits.len()).map(lane).collect::<Vec<_>>())
    })?;
    Ok(packs.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

#[inline(always)]
fn solve_pack(
    x: &SparseRows,
    penalties: &[f64],
    fits: &[Fit],
    tolerance: f64,
    monitor: &Monitor,
) -> Result<Vec<Lanes>> {
    let each = |value: &dyn Fn(&Fit) -> f64| from_fn(|lane| fits.get(lane).map_or(0.0, value));
    let weights: Vec<Lanes> = (0..x.height()).map(|row| each(&|it| it.weights[row])).collect();
    let mut at: Vec<Lanes> = (0..x.width()).map(|column| each(&|it| it.start[column])).collect();
    let mut diagonal: Vec<Lanes> = penalties.iter().map(|&penalty| [penalty; LANES]).collect();
    let (mut residual, mut bar) = (vec![[0.0; LANES]; x.width()], [0.0; LANES]);
    for (row, &weight) in weights.iter().enumerate() {
        let response = each(&|it| it.response[row]);
        let weighted = times(weight, response);
        add(&mut bar, weighted, times(response, [tolerance; LANES]));
        for &(column, value) in x.row(row) {
            add(&mut residual[column as usize], weighted, splat(value));
            add(&mut diagonal[column as usize], weight, splat(value * value));
        }
    }
    diagonal.iter_mut().for_each(|it| *it = it.map(f64::recip));
    let (inverse, mut product) = (diagonal, vec![[0.0; LANES]; x.width()]);
    let mut direction = product.clone();
    multiply(x, &weights, penalties, &at, &mut product);
    let (mut length, mut last_size) = ([1.0; LANES], [0.0; LANES]);
    for _ in 0..MOST_STEPS {
        monitor.check()?;
        let (mut size, back) = ([0.0; LANES], length.map(|it| -it));
        for ((residual, &product), &inverse) in residual.iter_mut().zip(&product).zip(&inverse) {
            add(residual, product, back);
            add(&mut size, times(*residual, inverse), *residual);
        }
        // A lane that is done stands still, so that its result does not depend on the others.
        let size: Lanes = from_fn(|lane| if size[lane] > bar[lane] { size[lane] } else { 0.0 });
        if size == [0.0; LANES] {
            break;
        }
        let kept = ratio(size, last_size);
        for ((direction, &residual), &inverse) in direction.iter_mut().zip(&residual).zip(&inverse)
        {
            *direction = times(*direction, kept);
            add(direction, residual, inverse);
        }
        multiply(x, &weights, penalties, &direction, &mut product);
        let mut curvature = [0.0; LANES];
        direction.iter().zip(&product).for_each(|(&a, &b)| add(&mut curvature, a, b));
        (length, last_size) = (ratio(size, curvature), size);
        at.iter_mut().zip(&direction).for_each(|(at, &direction)| add(at, direction, length));
    }
    Ok(at)
}

/// `(X' diag(weights) X + diag(penalties)) vector`.
#[inline(always)]
fn multiply(
    x: &SparseRows,
    weights: &[Lanes],
    penalties: &[f64],
    vector: &[Lanes],
    out: &mut [Lanes],
) {
    for ((out, &penalty), &value) in out.iter_mut().zip(penalties).zip(vector) {
        *out = times(value, [penalty; LANES]);
    }
    for (row, &weight) in weights.iter().enumerate() {
        let mut score = [0.0; LANES];
        for &(column, value) in x.row(row) {
            add(&mut score, vector[column as usize], splat(value));
        }
        let weighted = times(score, weight);
        for &(column, value) in x.row(row) {
            add(&mut out[column as usize], weighted, splat(value));
        }
    }
}

#[inline(always)]
fn splat(value: f32) -> Lanes {
    [value.into(); LANES]
}

#[inline(always)]
fn times(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| a[lane] * b[lane])
}

/// `sum += a * b`.
#[inline(always)]
fn add(sum: &mut Lanes, a: Lanes, b: Lanes) {
    *sum = from_fn(|lane| sum[lane] + a[lane] * b[lane]);
}

/// Zero where the divisor is.
#[inline(always)]
fn ratio(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| if b[lane] > 0.0 { a[lane] / b[lane] } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;
    use crate::testing::uniform;

    #[test]
    fn every_lane_solves_its_normal_equations_whatever_the_others_are() {
        const ROWS: usize = 400;
        const WIDTH: usize = 60;
        let draws = |len, seed| uniform(len, seed).into_iter().map(f64::from).collect::<Vec<_>>();
        let (mut x, mut dense) = (SparseRows::empty(WIDTH), DMatrix::zeros(ROWS, WIDTH));
        for (row, own) in draws(2 * ROWS, 0).chunks(2).enumerate() {
            let level = (own[0].abs() * 39.0) as u32;
            let entries = [(level, 1.0), (40 + level / 4, 0.5), (59, own[1] as f32)];
            entries.iter().for_each(|&(at, value)| dense[(row, at as usize)] = f64::from(value));
            x.push(entries);
        }
        let penalties: Vec<_> = (0..WIDTH).map(|at| if at < 40 { 0.01 } else { 3.0 }).collect();
        let weights = |seed| draws(ROWS, seed).iter().map(|it| (it + 0.5).max(0.0)).collect();
        let data: Vec<[Vec<f64>; 3]> =
            (1..12).map(|it| [draws(ROWS, it), weights(20 + it), draws(WIDTH, 40 + it)]).collect();
        let fits: Vec<_> = data
            .iter()
            .map(|[response, weights, start]| Fit { response, weights, start })
            .collect();
        let solved = |fits, tolerance| solve(&x, &penalties, fits, tolerance, &Monitor::default());
        for (fit, found) in fits.iter().zip(solved(&fits, 1e-20).unwrap()) {
            let weighted = DMatrix::from_diagonal(&DVector::from_row_slice(fit.weights)) * &dense;
            let gram = weighted.tr_mul(&dense)
                + DMatrix::from_diagonal(&DVector::from_row_slice(&penalties));
            let moments = weighted.tr_mul(&DVector::from_row_slice(fit.response));
            let expected = gram.cholesky().unwrap().solve(&moments);
            assert!((DVector::from_vec(found) - expected).abs().max() < 1e-5);
        }
        assert_eq!(solved(&fits[3..4], 1e-4).unwrap()[0], solved(&fits, 1e-4).unwrap()[3]);
    }
}
