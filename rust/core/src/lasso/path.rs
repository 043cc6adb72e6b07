//! The path of penalties, for the full fit and its folds together.

use super::design::Design;
use super::lanes::{LANES, Lanes};
use super::solver::Solver;
use crate::parallel::{self, Monitor};
use crate::{Error, Result};

pub enum Penalties {
    /// These, falling, to the end.
    Given(Vec<f64>),
    /// Down from the largest useful one by `ratio` a step, until the held-out error turns up.
    Search { ratio: f64, most: usize },
}

pub struct PathSettings {
    pub penalties: Penalties,
    pub tolerance: f32,
}

/// Fit 0 uses all rows. The others leave out one fold each, repeat after repeat.
#[derive(Default)]
pub struct PathFit {
    pub penalties: Vec<f64>,
    /// Held-out mean squared error at each penalty.
    pub errors: Vec<f64>,
    /// The full fit's intercept, coefficients and number of groups at each penalty.
    pub intercepts: Vec<f64>,
    pub coefficients: Vec<Vec<f64>>,
    pub sizes: Vec<usize>,
    pub converged: bool,
    /// Held-out error of the mean alone.
    pub null_error: f64,
    /// The step with the lowest error; the fields below describe it.
    pub best: usize,
    /// The standard error of its gain over the mean alone.
    pub gain_error: f64,
    /// For each fit, the norm of each group.
    pub norms: Vec<Vec<f64>>,
    pub fitted: Vec<f64>,
}

/// `folds` gives each row's fold, once for each repeat. `scales`, if given, divides each group's
/// penalty in each fit: the adaptive lasso, in which a zero leaves the group out.
pub fn fit_path(
    design: &Design,
    y: &[f64],
    folds: &[&[u32]],
    scales: Option<&[&[f64]]>,
    settings: &PathSettings,
    monitor: &Monitor,
) -> Result<PathFit> {
    let (groups, distinct_row) = (design.groups(), design.distinct_row());
    let held_out: Vec<Option<(&[u32], u32)>> = std::iter::once(None)
        .chain(folds.iter().flat_map(|&ids| {
            (0..=ids.iter().copied().max().unwrap_or(0)).map(move |fold| Some((ids, fold)))
        }))
        .collect();
    let rows_agree = distinct_row.len() == y.len() && folds.iter().all(|ids| ids.len() == y.len());
    let scales_agree = scales.is_none_or(|scales| {
        scales.len() == held_out.len() && scales.iter().all(|fit| fit.len() == groups.len())
    });
    if y.is_empty() || folds.is_empty() || !rows_agree || !scales_agree {
        return Err(Error::Invalid("the design, target, folds and scales differ in size".into()));
    }

    // Solved on a standard scale, where single precision is enough and units cannot matter.
    let mean = y.iter().sum::<f64>() / y.len() as f64;
    let spread = (y.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / y.len() as f64)
        .sqrt()
        .max(f64::MIN_POSITIVE);
    let response: Vec<f32> = y.iter().map(|y| ((y - mean) / spread) as f32).collect();
    let penalty_unit = if scales.is_some() { spread * spread } else { spread };
    let factor = |fit: usize, group: usize| match scales {
        _ if fit >= held_out.len() => f32::INFINITY,
        Some(scales) => (spread / scales[fit][group]) as f32,
        None => groups[group].weight,
    };
    let solvers = parallel::map(held_out.chunks(LANES).enumerate(), |(pack, fits)| {
        let factors = (0..groups.len())
            .map(|group| Lanes::from_fn(|lane| factor(pack * LANES + lane, group)));
        let (weights, means) = pool_rows(design, fits, &response);
        Solver::new(groups, factors.collect(), means, weights)
    });
    let mut fits =
        Fits { solvers, held_out, distinct_row, response: &response, repeats: folds.len() };

    let penalties = match &settings.penalties {
        Penalties::Given(given) => given.clone(),
        &Penalties::Search { ratio, most } => {
            let entries =
                fits.solvers[0].entry_penalties(&(0..groups.len()).collect::<Vec<_>>(), monitor)?;
            let largest = entries.iter().map(|entry| entry.0[0]).fold(1e-12, f32::max);
            (0..most)
                .map(|step| f64::from(largest) * penalty_unit * ratio.powi(step as i32))
                .collect()
        }
    };
    let null_losses = fits.held_out_losses();
    let mut path = PathFit {
        null_error: average(&null_losses) * spread * spread,
        converged: true,
        ..PathFit::default()
    };
    for (step, &penalty) in penalties.iter().enumerate() {
        let solve = |solver: &mut Solver| {
            solver.solve((penalty / penalty_unit) as f32, settings.tolerance, monitor)
        };
        for converged in parallel::map(&mut fits.solvers, solve) {
            path.converged &= converged?;
        }
        let (losses, full) = (fits.held_out_losses(), &fits.solvers[0]);
        let unscaled = |value: &Lanes| f64::from(value.0[0]) * spread;
        path.penalties.push(penalty);
        path.errors.push(average(&losses) * spread * spread);
        path.intercepts.push(mean + unscaled(&full.intercept()));
        path.coefficients.push(
            (0..groups.len()).flat_map(|group| full.coefficients(group)).map(unscaled).collect(),
        );
        path.sizes.push((0..groups.len()).filter(|&group| fits.norm(0, group) > 0.0).count());
        if step == 0 || path.errors[step] < path.errors[path.best] {
            let gains: Vec<f64> =
                null_losses.iter().zip(&losses).map(|(null, loss)| null - loss).collect();
            path.best = step;
            path.gain_error = standard_error(&gains) * spread * spread;
            path.norms = (0..fits.held_out.len())
                .map(|fit| (0..groups.len()).map(|group| fits.norm(fit, group) * spread).collect())
                .collect();
            path.fitted = (0..y.len())
                .map(|row| {
                    mean + f64::from(full.prediction(distinct_row[row] as usize, 0)) * spread
                })
                .collect();
        }
        monitor.advance(1);
        if matches!(settings.penalties, Penalties::Search { .. }) && path.has_turned_up() {
            break;
        }
    }
    Ok(path)
}

impl PathFit {
    /// Whether the last few errors are all clearly above the best; a wobble is not a turn.
    fn has_turned_up(&self) -> bool {
        const PATIENCE: usize = 3;
        let bar = self.errors[self.best] * 1.001;
        self.errors[self.best..].iter().rev().take_while(|&&error| error > bar).count() >= PATIENCE
    }
}

/// For each distinct row and fit, its share of the training rows and their mean response.
fn pool_rows(
    design: &Design,
    fits: &[Option<(&[u32], u32)>],
    response: &[f32],
) -> (Vec<Lanes>, Vec<Lanes>) {
    let mut weights = vec![Lanes::ZERO; design.distinct_rows()];
    let mut means = weights.clone();
    for (lane, held_out) in fits.iter().enumerate() {
        let mut totals = vec![(0.0, 0.0); design.distinct_rows()];
        for row in
            (0..response.len()).filter(|&row| held_out.is_none_or(|(ids, fold)| ids[row] != fold))
        {
            let (count, sum) = &mut totals[design.distinct_row()[row] as usize];
            (*count, *sum) = (*count + 1.0, *sum + f64::from(response[row]));
        }
        let training_rows: f64 = totals.iter().map(|(count, _)| count).sum();
        for ((weight, mean), (count, sum)) in weights.iter_mut().zip(&mut means).zip(totals) {
            (weight.0[lane], mean.0[lane]) =
                ((count / training_rows) as f32, (sum / f64::max(count, 1.0)) as f32);
        }
    }
    (weights, means)
}

struct Fits<'a> {
    solvers: Vec<Solver<'a>>,
    held_out: Vec<Option<(&'a [u32], u32)>>,
    distinct_row: &'a [u32],
    response: &'a [f32],
    repeats: usize,
}

impl Fits<'_> {
    fn norm(&self, fit: usize, group: usize) -> f64 {
        f64::from(Lanes::norm(self.solvers[fit / LANES].coefficients(group)).0[fit % LANES])
    }

    /// Each row's squared error when it is held out, averaged over the repeats.
    fn held_out_losses(&self) -> Vec<f64> {
        let mut losses = vec![0.0; self.response.len()];
        for (first_fit, held_out) in self.held_out.iter().enumerate() {
            let Some((ids, 0)) = held_out else { continue };
            for (row, (loss, &fold)) in losses.iter_mut().zip(*ids).enumerate() {
                let fit = first_fit + fold as usize;
                let error = self.response[row]
                    - self.solvers[fit / LANES]
                        .prediction(self.distinct_row[row] as usize, fit % LANES);
                *loss += f64::from(error).powi(2) / self.repeats as f64;
            }
        }
        losses
    }
}

fn average(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn standard_error(values: &[f64]) -> f64 {
    let mean = average(values);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt() / values.len() as f64
}
