//! The path of penalties, for the full fit and its folds together.

use super::design::Design;
use super::likelihood::{Likelihood, Target, role};
use super::problem::Problem;
use super::solver::Solver;
use crate::lanes::{LANES, Lanes};
use crate::parallel::{self, Monitor};
use crate::{Error, Result};

#[derive(Clone)]
pub enum Penalties {
    /// These, falling, to the end.
    Given(Vec<f64>),
    /// Down from the largest useful one by `ratio` a step, until the held-out error turns up.
    Search { ratio: f64, most: usize },
}

#[derive(Clone)]
pub struct PathSettings {
    pub penalties: Penalties,
    /// The ridge beside each penalty, as a multiple of it on the standard scale.
    pub ridge: f32,
    /// The path ends before the full fit has more penalised groups than this.
    pub most_groups: usize,
    pub tolerance: f32,
    /// An idle group is not checked again until it would last have entered at this share of the
    /// penalty. That saves most passes over the rows, but a group can enter late. Zero is exact.
    pub screening: f32,
}

/// Fit 0 uses all rows, and each split is one more. Errors are held-out mean deviances.
#[derive(Default)]
pub struct PathFit {
    pub penalties: Vec<f64>,
    pub errors: Vec<f64>,
    /// The full fit's coefficients, intercept last, and its number of groups at each penalty.
    pub coefficients: Vec<Vec<f64>>,
    pub sizes: Vec<usize>,
    pub converged: bool,
    /// The error of the mean alone.
    pub null_error: f64,
    /// The step with the lowest error; the fields below describe it.
    pub best: usize,
    /// How far that error is below the one of the unpenalised groups alone, and its standard error.
    pub gain: f64,
    pub gain_error: f64,
    /// For each fit, the norm of each group.
    pub norms: Vec<Vec<f64>>,
    /// Each fit's linear predictor, and each row's when held out (NaN if it never is).
    pub fitted: Vec<Vec<f64>>,
    pub held_out: Vec<f64>,
}

/// `splits` gives each row's role in each split. `scales`, if given, divides each group's penalty
/// in each fit: the adaptive lasso, in which a zero leaves the group out.
pub fn fit_path(
    design: &Design,
    target: &Target,
    splits: &[&[u8]],
    scales: Option<&[&[f64]]>,
    settings: &PathSettings,
    monitor: &Monitor,
) -> Result<PathFit> {
    let (groups, likelihood) = (design.groups(), Likelihood::new(target, design)?);
    let everything = vec![role::TRAIN; target.weights.len()];
    let roles: Vec<(usize, &[u8])> =
        std::iter::once(&everything[..]).chain(splits.iter().copied()).enumerate().collect();
    let is_usable = |roles: &&[u8]| {
        roles.len() == everything.len()
            && roles.contains(&role::TRAIN)
            && roles.contains(&role::TEST)
    };
    if splits.is_empty() || !splits.iter().all(is_usable) {
        return Err(Error::Invalid(
            "every fold needs rows to train on and rows to hold out".into(),
        ));
    }
    if scales.is_some_and(|scales| {
        scales.len() != roles.len() || scales.iter().any(|fit| fit.len() != groups.len())
    }) {
        return Err(Error::Invalid("scales must have a value for each fit and group".into()));
    }

    let Likelihood { constant, spread, curvature, .. } = likelihood;
    let penalty_unit = curvature * if scales.is_some() { spread * spread } else { spread };
    let factor = |fit: usize, group: usize| match scales {
        _ if fit >= roles.len() => f32::INFINITY,
        Some(scales) if groups[group].weight > 0.0 => (spread / scales[fit][group]) as f32,
        _ => groups[group].weight,
    };
    let solvers = parallel::map(roles.chunks(LANES).enumerate(), |(pack, fits)| {
        let factors = (0..groups.len())
            .map(|group| Lanes::from_fn(|lane| factor(pack * LANES + lane, group)));
        Solver::new(
            Problem::new(groups, factors.collect(), &likelihood, fits, settings.ridge),
            design.sketch.as_ref(),
        )
    });
    let held_out = |&(fit, roles): &(usize, &'_ [u8])| -> Vec<_> {
        (0..roles.len()).filter(|&row| roles[row] == role::TEST).map(|row| (fit, row)).collect()
    };
    let tested = roles.iter().flat_map(held_out).collect();
    let mut fits =
        Fits { solvers, tested, design, likelihood: &likelihood, weights: target.weights };
    let exact = PathSettings { screening: 0.0, ..settings.clone() };
    let converged = fits.solve(f32::INFINITY, settings, monitor)?;
    let null_error = fits.average(&fits.held_out_deviances());
    let mut path = PathFit { converged, null_error, ..PathFit::default() };
    // Too high for any group that is penalised at all.
    path.converged &= fits.solve(1e25, &exact, monitor)?;
    let baseline = fits.held_out_deviances();

    let penalties = match &settings.penalties {
        Penalties::Given(given) => given.clone(),
        &Penalties::Search { ratio, most } => {
            let largest = f64::from(fits.solvers[0].state.first_entry().max(1e-12)) * penalty_unit;
            (0..most).map(|step| largest * ratio.powi(step as i32)).collect()
        }
    };
    let mut best = (fits.etas(), baseline.clone());
    for (step, &penalty) in penalties.iter().enumerate() {
        path.converged &=
            fits.solve((penalty / penalty_unit).min(1e25) as f32, settings, monitor)?;
        let in_use: Vec<_> =
            groups.iter().zip(fits.norms(0)).filter(|(_, norm)| *norm > 0.0).collect();
        if step > 0
            && in_use.iter().filter(|(group, _)| group.weight > 0.0).count() > settings.most_groups
        {
            break;
        }
        let deviances = fits.held_out_deviances();
        let mut coefficients: Vec<f64> = fits.solvers[0]
            .state
            .coefficients()
            .iter()
            .map(|value| f64::from(value.0[0]) * spread)
            .collect();
        coefficients.last_mut().into_iter().for_each(|intercept| *intercept += constant);
        path.coefficients.push(coefficients);
        path.penalties.push(penalty);
        path.errors.push(fits.average(&deviances));
        path.sizes.push(in_use.len());
        if step == 0 || path.errors[step] < path.errors[path.best] {
            (path.best, best) = (step, (fits.etas(), deviances));
            path.norms = (0..roles.len()).map(|fit| fits.norms(fit)).collect();
        }
        monitor.advance(1);
        if matches!(settings.penalties, Penalties::Search { .. })
            && path.is_past_its_best(everything.len())
        {
            break;
        }
    }
    let (etas, deviances) = best;
    let gains: Vec<f64> = baseline.iter().zip(deviances).map(|(before, it)| before - it).collect();
    (path.gain, path.gain_error) = (fits.average(&gains), fits.standard_error(&gains));
    let eta = |fit: usize, row: usize| {
        let eta = etas[fit / LANES][design.distinct_row()[row] as usize].0[fit % LANES];
        target.offset[row] + constant + spread * f64::from(eta)
    };
    let fitted = |fit| (0..everything.len()).map(|row| eta(fit, row)).collect();
    (path.fitted, path.held_out) =
        ((0..roles.len()).map(fitted).collect(), fits.when_held_out(eta));
    Ok(path)
}

impl PathFit {
    /// Whether the last few errors are all clearly above the best (a wobble is not a turn), or
    /// next to nothing is left to explain.
    fn is_past_its_best(&self, rows: usize) -> bool {
        const PATIENCE: usize = 3;
        let wobble = (30.0 / rows as f64).min(1e-3);
        let best = self.errors[self.best];
        let worse = self.errors[self.best..]
            .iter()
            .rev()
            .take_while(|&&error| error > best * (1.0 + wobble));
        worse.count() >= PATIENCE || best <= 1e-7 * self.null_error
    }
}

struct Fits<'a> {
    solvers: Vec<Solver<'a>>,
    /// Each fit with each row that it holds out.
    tested: Vec<(usize, usize)>,
    design: &'a Design,
    likelihood: &'a Likelihood,
    weights: &'a [f64],
}

impl Fits<'_> {
    fn solve(&mut self, penalty: f32, settings: &PathSettings, monitor: &Monitor) -> Result<bool> {
        let solved =
            parallel::map(&mut self.solvers, |solver| solver.solve(penalty, settings, monitor));
        solved.into_iter().try_fold(true, |all, converged| Ok(all & converged?))
    }

    fn norms(&self, fit: usize) -> Vec<f64> {
        let norm = |group| f64::from(self.solvers[fit / LANES].state.norm(group).0[fit % LANES]);
        (0..self.design.groups().len()).map(|group| norm(group) * self.likelihood.spread).collect()
    }

    fn eta(&self, fit: usize, row: usize) -> f32 {
        self.solvers[fit / LANES].state.eta()[self.design.distinct_row()[row] as usize].0
            [fit % LANES]
    }

    fn etas(&self) -> Vec<Vec<Lanes>> {
        self.solvers.iter().map(|solver| solver.state.eta().to_vec()).collect()
    }

    /// For each row, the mean of `value(fit, row)` over the fits that hold it out; else NaN.
    fn when_held_out(&self, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let mut totals = vec![(0.0, 0.0); self.weights.len()];
        for &(fit, row) in &self.tested {
            totals[row] = (totals[row].0 + value(fit, row), totals[row].1 + 1.0);
        }
        totals.into_iter().map(|(sum, count)| sum / count).collect()
    }

    fn held_out_deviances(&self) -> Vec<f64> {
        self.when_held_out(|fit, row| self.likelihood.deviance(fit, row, self.eta(fit, row)))
    }

    /// The held-out rows' values, each with its weight.
    fn weighted<'v>(&'v self, values: &'v [f64]) -> impl Iterator<Item = (f64, f64)> + 'v {
        values
            .iter()
            .copied()
            .zip(self.weights.iter().copied())
            .filter(|(value, _)| !value.is_nan())
    }

    fn average(&self, values: &[f64]) -> f64 {
        let (sum, total) =
            self.weighted(values).fold((0.0, 0.0), |(sum, total), (value, weight)| {
                (sum + weight * value, total + weight)
            });
        sum / total
    }

    fn standard_error(&self, values: &[f64]) -> f64 {
        let (mean, total) =
            (self.average(values), self.weighted(values).map(|(_, weight)| weight).sum::<f64>());
        self.weighted(values)
            .map(|(value, weight)| (weight / total * (value - mean)).powi(2))
            .sum::<f64>()
            .sqrt()
    }
}
