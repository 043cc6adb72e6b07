//! Sixteen ridge regressions at a time, in the lanes of a vector, by dual coordinate ascent
//! (Shalev-Shwartz and Zhang, "Stochastic dual coordinate ascent methods", 2013).
//!
//! Each lane minimises `sum(weight * residual^2) + penalty * sum(coefficient^2 / prior)`. Rows have
//! unit length, so the passes needed depend on the penalty, and not on the number of rows. One
//! thread does all the work on a lane, so no result depends on the number of threads.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use pulp::{Simd, WithSimd};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::design::Design;
use super::features::NONE;
use super::rows::Row;
use super::spelling::{self, Evidence};
use crate::lanes::Pack;
use crate::memory::Aligned;
use crate::parallel::{self, Monitor};
use crate::simd::{dispatch, prefetch};
use crate::{Error, Result};

const LANES: usize = 16;
pub(super) type Lanes = Pack<LANES>;

/// Beside a prior variance of one for a feature's own weight.
pub(super) const INTERCEPT_PRIOR: f32 = 0.1;

/// One regression. Each slice has a value for every row.
#[derive(Clone, Copy)]
pub struct Fit<'a> {
    pub response: &'a [f32],
    /// The part of the response that is explained already.
    pub base: &'a [f32],
    /// Zero for a row that is held out.
    pub weights: &'a [f32],
    pub penalty: f32,
    /// The prior variance of the slopes.
    pub vector_prior: f32,
    /// The same for the coefficients of the dense columns.
    pub dense_prior: f32,
    /// A factor on the priors of each column of texts.
    pub column_priors: &'a [f32],
    /// Whether a feature's prior grows with its association with the response.
    pub scales_priors: bool,
    /// Whether the response is -1 or 1, and a score beyond it costs nothing: the squared hinge.
    pub has_margin: bool,
}

pub struct Solution {
    /// Of every row, without the base.
    pub scores: Vec<f32>,
    /// In the order that `Design` describes.
    pub coefficients: Vec<f32>,
    /// What spelling would add to the scores; empty unless it was asked for.
    pub spelling_scores: Vec<f32>,
}

/// `dense` has further columns, row by row, and may be empty. A fit is done once a pass gains less
/// than `tolerance` times its loss at the start. The monitor counts the passes.
pub fn solve(
    design: &Design,
    dense: &[f32],
    fits: &[Fit],
    tolerance: f32,
    spells: bool,
    monitor: &Monitor,
) -> Result<Vec<Solution>> {
    let is_usable = |fit: &Fit| {
        [fit.response.len(), fit.base.len(), fit.weights.len()] == [design.rows(); 3]
            && fit.column_priors.len() == design.places().len()
            && fit.penalty > 0.0
    };
    let width = dense.len() / design.rows().max(1);
    if !fits.iter().all(is_usable) || dense.len() != width * design.rows() {
        return Err(Error::Invalid("a fit needs a value for each row, and a penalty".into()));
    }
    let packs = parallel::try_map(fits.chunks(LANES), monitor, |fits| {
        let mut features = Aligned::zeroed(design.features() + 1, 2 * LANES)?;
        let mut slopes = Aligned::zeroed(design.slopes(), LANES)?;
        let mut dense_slopes = Aligned::zeroed(width, LANES)?;
        let vector_prior = |set| each(fits, |fit| fit.vector_prior * fit.column_priors[set / 2]);
        let vector_priors: Vec<_> = (0..2 * design.places().len()).map(vector_prior).collect();
        dispatch(Job(
            Solver {
                design,
                fits,
                features: cast_slice_mut(&mut features),
                slopes: cast_slice_mut(&mut slopes),
                intercept: Lanes::ZERO,
                vector_priors: &vector_priors,
                dense,
                dense_slopes: cast_slice_mut(&mut dense_slopes),
                dense_prior: each(fits, |fit| fit.dense_prior),
                duals: Duals::new(design.rows(), fits)?,
                sums: &mut Aligned::zeroed(design.slopes(), 1)?,
            },
            tolerance,
            spells,
            monitor,
        ))
    })?;
    Ok(packs.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

struct Job<'a>(Solver<'a>, f32, bool, &'a Monitor);

impl WithSimd for Job<'_> {
    type Output = Result<Vec<Solution>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self(mut solver, tolerance, spells, monitor) = self;
        solver.set_priors(simd);
        let loss = solver.start(simd);
        solver.ascend(simd, Lanes::splat(tolerance) * loss, monitor)?;
        Ok(solver.solutions(simd, spells))
    }
}

/// `sum += a * b`. Left to itself, the compiler vectorises the loops around this, with shuffles.
#[inline(always)]
pub(super) fn add_product<S: Simd>(simd: S, sum: &mut Lanes, a: &Lanes, b: Lanes) {
    let factors = S::as_simd_f32s(&a.0).0.iter().zip(S::as_simd_f32s(&b.0).0);
    for (sum, (&a, &b)) in S::as_mut_simd_f32s(&mut sum.0).0.iter_mut().zip(factors) {
        *sum = simd.mul_add_e_f32s(a, b, *sum);
    }
}

/// Sums that do not wait for each other.
const CHAINS: usize = 4;

/// Adds `slopes . values`, spread over the chains.
#[inline(always)]
fn add_products<S: Simd>(simd: S, chains: &mut [Lanes; CHAINS], slopes: &[Lanes], values: &[f32]) {
    let slopes = slopes[..values.len()].as_chunks::<CHAINS>();
    let values = values.as_chunks::<CHAINS>();
    for (values, slopes) in values.0.iter().zip(slopes.0) {
        for chain in 0..CHAINS {
            add_product(simd, &mut chains[chain], &slopes[chain], Lanes::splat(values[chain]));
        }
    }
    for (&value, slope) in values.1.iter().zip(slopes.1) {
        add_product(simd, &mut chains[0], slope, Lanes::splat(value));
    }
}

#[inline(always)]
fn add_multiples<S: Simd>(simd: S, slopes: &mut [Lanes], step: &Lanes, values: &[f32]) {
    for (slope, &value) in slopes.iter_mut().zip(values) {
        add_product(simd, slope, step, Lanes::splat(value));
    }
}

/// An unused lane is zero.
#[inline(always)]
fn each(fits: &[Fit], value: impl Fn(&Fit) -> f32) -> Lanes {
    Lanes::from_fn(|lane| fits.get(lane).map_or(0.0, &value))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Feature {
    weight: Lanes,
    prior: Lanes,
}

/// A row's dual variable, whose best value is `keep * value + gain * (target - score)`.
struct Dual {
    value: Lanes,
    keep: Lanes,
    gain: Lanes,
    target: Lanes,
    /// The sign that the value must have; zero if it may have either.
    sign: Lanes,
}

/// Each row's `Dual` in only the lanes that are used, which for one outcome are 6 of the 16.
struct Duals {
    values: Aligned,
    width: usize,
    is_used: Lanes,
}

impl Duals {
    const FIELDS: usize = 5;

    fn new(rows: usize, fits: &[Fit]) -> Result<Self> {
        // The spare rows let the last one be read as whole vectors.
        let values = Aligned::zeroed(rows + LANES, Self::FIELDS * fits.len())?;
        Ok(Self { values, width: fits.len(), is_used: each(fits, |_| 1.0) })
    }

    #[inline(always)]
    fn stored(&self, row: usize) -> &[f32] {
        &self.values[row * Self::FIELDS * self.width..][..Self::FIELDS * self.width]
    }

    #[inline(always)]
    fn field(&self, row: usize, field: usize) -> Lanes {
        let values = &self.values[(row * Self::FIELDS + field) * self.width..][..LANES];
        self.is_used.if_above(Lanes::ZERO, Lanes::from_fn(|lane| values[lane]), Lanes::ZERO)
    }

    #[inline(always)]
    fn get(&self, row: usize) -> Dual {
        Dual {
            value: self.field(row, 0),
            keep: self.field(row, 1),
            gain: self.field(row, 2),
            target: self.field(row, 3),
            sign: self.field(row, 4),
        }
    }

    /// Rows must be set in order, as unused lanes spill into the next.
    #[inline(always)]
    fn set(&mut self, row: usize, Dual { value, keep, gain, target, sign }: Dual) {
        for (field, lanes) in [value, keep, gain, target, sign].iter().enumerate() {
            let first = (row * Self::FIELDS + field) * self.width;
            self.values[first..][..LANES].copy_from_slice(&lanes.0);
        }
    }

    #[inline(always)]
    fn set_value(&mut self, row: usize, value: Lanes) {
        let values = &mut self.values[row * Self::FIELDS * self.width..][..LANES];
        let new = self.is_used.if_above(Lanes::ZERO, value, Lanes::from_fn(|lane| values[lane]));
        values.copy_from_slice(&new.0);
    }
}

struct Solver<'a> {
    design: &'a Design,
    fits: &'a [Fit<'a>],
    /// The last stands for every word that is no feature, and its prior is zero.
    features: &'a mut [Feature],
    slopes: &'a mut [Lanes],
    intercept: Lanes,
    /// For each set of slopes.
    vector_priors: &'a [Lanes],
    dense: &'a [f32],
    dense_slopes: &'a mut [Lanes],
    dense_prior: Lanes,
    duals: Duals,
    /// The current row's, as floats.
    sums: &'a mut [f32],
}

impl<'a> Solver<'a> {
    /// Makes a row the current one.
    #[inline(always)]
    fn load(&mut self, index: usize) -> (Row<'a>, &'a [f32]) {
        let row = self.design.rows.row(index);
        row.write_sums(&self.design.words, self.design.dim(), self.sums);
        let width = self.dense_slopes.len();
        (row, &self.dense[index * width..][..width])
    }

    /// A scaled prior is `0.3 + 0.7 * |d| / mean|d|`, where `d` is the mean centred response of the
    /// training rows that hold the feature, shrunk as if five more were average.
    #[inline(always)]
    fn set_priors<S: Simd>(&mut self, simd: S) {
        let (fits, one, tiny) = (self.fits, Lanes::splat(1.0), Lanes::splat(f32::MIN_POSITIVE));
        let (mut sizes, mut held) = (Lanes::ZERO, Lanes::ZERO);
        if fits.iter().any(|fit| fit.scales_priors) {
            let means = each(fits, |fit| {
                let rows = fit.weights.iter().zip(fit.response);
                let add = |(sum, total): (f64, f64), (&weight, &y): (&f32, &f32)| {
                    (sum + f64::from(weight * y), total + f64::from(weight))
                };
                let (sum, total) = rows.fold((0.0, f64::MIN_POSITIVE), add);
                (sum / total) as f32
            });
            // The two fields are free to hold the sums until the ascent starts.
            for row in 0..self.design.rows() {
                let weight = each(fits, |fit| fit.weights[row]);
                let excess = weight * (each(fits, |fit| fit.response[row]) - means);
                self.design.rows.row(row).for_each(
                    &self.design.words,
                    #[inline(always)]
                    |place, _| {
                        add_product(simd, &mut self.features[place].weight, &excess, one);
                        add_product(simd, &mut self.features[place].prior, &weight, one);
                    },
                );
            }
            self.features[self.design.features()] = Feature::zeroed();
            for Feature { weight: sum, prior: total } in self.features.iter_mut() {
                *sum = sum.max(Lanes::ZERO - *sum) / (*total + Lanes::splat(5.0));
                sizes += *sum;
                held += total.if_above(Lanes::ZERO, one, Lanes::ZERO);
            }
        }
        let scaled_share = each(fits, |fit| if fit.scales_priors { 0.7 } else { 0.0 });
        let mean_size = (sizes / held.max(one)).max(tiny);
        for (column, places) in self.design.places().enumerate() {
            let of_column = each(fits, |fit| fit.column_priors[column]);
            for feature in &mut self.features[places] {
                let prior = of_column * (one + scaled_share * (feature.weight / mean_size - one));
                *feature = Feature { weight: Lanes::ZERO, prior };
            }
        }
    }

    /// Sets up the duals, and returns the loss over the penalty.
    #[inline(always)]
    fn start<S: Simd>(&mut self, simd: S) -> Lanes {
        let (fits, one, mut loss) = (self.fits, Lanes::splat(1.0), Lanes::ZERO);
        let inverse_penalty = each(fits, |fit| fit.penalty.recip());
        let has_margin = each(fits, |fit| f32::from(fit.has_margin));
        for row in 0..self.design.rows() {
            let (loaded, dense) = self.load(row);
            let mut squares = self.dense_prior * Lanes::splat(squared_length(simd, dense));
            for (sums, bag) in self.sums.chunks_exact(self.design.dim()).zip(loaded.bags) {
                let prior = self.vector_priors[bag.set as usize];
                squares += prior * Lanes::splat(squared_length(simd, sums));
            }
            loaded.for_each(
                &self.design.words,
                #[inline(always)]
                |place, value| {
                    let prior = &self.features[place].prior;
                    add_product(simd, &mut squares, prior, Lanes::splat(value * value));
                },
            );
            squares += Lanes::splat(INTERCEPT_PRIOR);
            let cost = each(fits, |fit| fit.weights[row]) * inverse_penalty;
            let (response, gain) =
                (each(fits, |fit| fit.response[row]), cost / (cost * squares + one));
            let (target, sign) =
                (response - each(fits, |fit| fit.base[row]), has_margin * response);
            let keep = gain * squares;
            self.duals.set(row, Dual { value: Lanes::ZERO, keep, gain, target, sign });
            loss += Lanes::ZERO.if_above(target * sign, Lanes::ZERO, cost * target * target);
        }
        loss
    }

    /// Rows that are beyond the margin in every lane are left out until the others have settled.
    #[inline(always)]
    fn ascend<S: Simd>(&mut self, simd: S, bar: Lanes, monitor: &Monitor) -> Result<()> {
        const MOST_PASSES: usize = 200;
        let all = 0..self.design.rows() as u32;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut rows: Vec<u32> = all.clone().collect();
        for _ in 0..MOST_PASSES {
            let is_complete = rows.len() == all.len();
            rows.shuffle(&mut rng);
            monitor.advance(1);
            if !self.pass(simd, &mut rows, monitor)?.any_above(bar) {
                if is_complete {
                    break;
                }
                rows = all.clone().collect();
            }
        }
        Ok(())
    }

    /// Updates each row's dual, drops the rows that are clear of the margin, and returns the gain.
    #[inline(always)]
    fn pass<S: Simd>(&mut self, simd: S, rows: &mut Vec<u32>, monitor: &Monitor) -> Result<Lanes> {
        const CLEARANCE: f32 = 0.05;
        let (mut gained, mut kept) = (Lanes::ZERO, 0);
        for position in 0..rows.len() {
            monitor.check()?;
            if let Some(&[next, soon, later]) = rows[position + 1..].first_chunk() {
                self.design.rows.prefetch(soon as usize, later as usize);
                prefetch(self.duals.stored(soon as usize));
                // Words are mostly in the cache already.
                for &(place, _) in self.design.rows.row(next as usize).others {
                    prefetch(std::slice::from_ref(&self.features[place as usize]));
                }
            }
            let index = rows[position];
            let row = self.load(index as usize);
            let Dual { value, keep, gain, target, sign } = self.duals.get(index as usize);
            let best = keep * value + gain * (target - self.score(simd, row));
            let allowed = Lanes::ZERO.if_above(best * sign, Lanes::ZERO, best);
            let step = allowed - value;
            if (step * step).any_above(Lanes::ZERO) {
                self.duals.set_value(index as usize, allowed);
                gained += step * step / gain.max(Lanes::splat(f32::MIN_POSITIVE));
                self.update(simd, row, step);
            }
            rows[kept] = index;
            kept += usize::from((best * sign).any_above(Lanes::splat(-CLEARANCE) * gain));
        }
        rows.truncate(kept);
        Ok(gained)
    }

    #[inline(always)]
    fn score<S: Simd>(&self, simd: S, (row, dense): (Row, &[f32])) -> Lanes {
        let (mut sparse, mut chains) = (self.intercept, [Lanes::ZERO; CHAINS]);
        row.for_each(
            &self.design.words,
            #[inline(always)]
            |place, value| {
                add_product(simd, &mut sparse, &self.features[place].weight, Lanes::splat(value))
            },
        );
        let dim = self.design.dim();
        for (values, bag) in self.sums.chunks_exact(dim).zip(row.bags) {
            add_products(simd, &mut chains, &self.slopes[bag.set as usize * dim..], values);
        }
        add_products(simd, &mut chains, self.dense_slopes, dense);
        sparse + (chains[0] + chains[1]) + (chains[2] + chains[3])
    }

    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S, (row, dense): (Row, &[f32]), step: Lanes) {
        self.intercept += Lanes::splat(INTERCEPT_PRIOR) * step;
        row.for_each(
            &self.design.words,
            #[inline(always)]
            |place, value| {
                let (Feature { weight, prior }, mut change) =
                    (&mut self.features[place], Lanes::ZERO);
                add_product(simd, &mut change, &step, Lanes::splat(value));
                add_product(simd, weight, prior, change);
            },
        );
        add_multiples(simd, self.dense_slopes, &(self.dense_prior * step), dense);
        let dim = self.design.dim();
        for (values, bag) in self.sums.chunks_exact(dim).zip(row.bags) {
            let step = self.vector_priors[bag.set as usize] * step;
            add_multiples(simd, &mut self.slopes[bag.set as usize * dim..], &step, values);
        }
    }

    /// The weights of the ngrams, and what they add to each word.
    #[inline(always)]
    fn spell<S: Simd>(&self, simd: S) -> (Vec<Lanes>, Vec<Lanes>) {
        let design = self.design;
        let mut words = vec![Evidence::NONE; design.word_places.len()];
        for (word, &place) in words.iter_mut().zip(&design.word_places).filter(|it| *it.1 != NONE) {
            word.prior = self.features[place as usize].prior;
        }
        for row in 0..design.rows() {
            let Dual { value: dual, gain, .. } = self.duals.get(row);
            // A row beyond the margin measures nothing.
            let precision = (dual * dual).if_above(Lanes::ZERO, gain, Lanes::ZERO);
            for &(token, value) in design.rows.row(row).tokens.iter().filter(|it| it.0 % 2 == 0) {
                let Evidence { pull, information, .. } = &mut words[token as usize / 2];
                add_product(simd, pull, &dual, Lanes::splat(value));
                add_product(simd, information, &precision, Lanes::splat(value * value));
            }
        }
        spelling::regress(simd, &design.spellings, &words, &design.trusts)
    }

    #[inline(always)]
    fn solutions<S: Simd>(&mut self, simd: S, spells: bool) -> Vec<Solution> {
        let (ngrams, shifts) = if spells { self.spell(simd) } else { Default::default() };
        let (rows, lanes) = (self.design.rows(), self.fits.len());
        let [mut scores, mut spelt] = [rows, rows * usize::from(spells)].map(|it| empty(lanes, it));
        for row in 0..rows {
            let row = self.load(row);
            push(&mut scores, &self.score(simd, row));
            if spells {
                let mut sum = Lanes::ZERO;
                for &(token, value) in row.0.tokens.iter().filter(|it| it.0 % 2 == 0) {
                    add_product(simd, &mut sum, &shifts[token as usize / 2], Lanes::splat(value));
                }
                push(&mut spelt, &sum);
            }
        }
        let features = &self.features[..self.design.features()];
        let others = [&*self.slopes, &ngrams, &shifts, self.dense_slopes, &[self.intercept]];
        let mut coefficients =
            empty(lanes, features.len() + others.map(<[_]>::len).iter().sum::<usize>());
        features.iter().for_each(|feature| push(&mut coefficients, &feature.weight));
        others.into_iter().flatten().for_each(|values| push(&mut coefficients, values));
        let solution = |((scores, coefficients), spelling_scores)| Solution {
            scores,
            coefficients,
            spelling_scores,
        };
        scores.into_iter().zip(coefficients).zip(spelt).map(solution).collect()
    }
}

/// A vector for each lane.
fn empty(lanes: usize, capacity: usize) -> Vec<Vec<f32>> {
    (0..lanes).map(|_| Vec::with_capacity(capacity)).collect()
}

#[inline(always)]
fn push(lanes: &mut [Vec<f32>], values: &Lanes) {
    lanes.iter_mut().zip(&values.0).for_each(|(lane, &value)| lane.push(value));
}

#[inline(always)]
fn squared_length<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (whole, rest) = values.as_chunks::<LANES>();
    let mut sums = Lanes::ZERO;
    for &values in whole {
        add_product(simd, &mut sums, &Pack(values), Pack(values));
    }
    sums.0.iter().sum::<f32>() + rest.iter().map(|value| value * value).sum::<f32>()
}
