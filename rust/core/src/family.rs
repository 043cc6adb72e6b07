//! The distributions of a target, each with its link: identity, logit, or log for the rest.

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Gaussian,
    Binomial,
    /// Variance `mean^power`, from Poisson at one to gamma at two.
    Tweedie {
        power: f64,
    },
    /// Variance `mean + mean^2 / theta`.
    NegativeBinomial {
        theta: f64,
    },
}

/// Half the deviance of one row, less a constant, and how it changes with the linear predictor.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    pub value: f64,
    /// Minus the first derivative.
    pub score: f64,
    /// The second derivative.
    pub curvature: f64,
}

/// Keeps every power of a mean finite.
const LARGEST_LOG: f64 = 300.0;

impl Family {
    pub fn named(name: &str, parameter: f64) -> Result<Self> {
        Ok(match name {
            "gaussian" => Self::Gaussian,
            "binomial" => Self::Binomial,
            "poisson" => Self::Tweedie { power: 1.0 },
            "gamma" => Self::Tweedie { power: 2.0 },
            "tweedie" if (1.0..=2.0).contains(&parameter) => Self::Tweedie { power: parameter },
            "negative_binomial" if parameter > 0.0 => Self::NegativeBinomial { theta: parameter },
            _ => {
                return Err(Error::Invalid(format!("no family {name} with parameter {parameter}")));
            }
        })
    }

    pub fn mean(self, eta: f64) -> f64 {
        match self {
            Self::Gaussian => eta,
            Self::Binomial => 1.0 / (1.0 + (-eta).exp()),
            _ => eta.clamp(-LARGEST_LOG, LARGEST_LOG).exp(),
        }
    }

    /// The inverse of `mean`, kept finite at the ends of its range.
    pub fn link(self, mean: f64) -> f64 {
        match self {
            Self::Gaussian => mean,
            Self::Binomial => (mean / (1.0 - mean)).ln().clamp(-LARGEST_LOG, LARGEST_LOG),
            _ => mean.ln().clamp(-LARGEST_LOG, LARGEST_LOG),
        }
    }

    #[inline(always)]
    pub fn loss(self, y: f64, eta: f64) -> Loss {
        let bounded = eta.clamp(-LARGEST_LOG, LARGEST_LOG);
        let (value, score, curvature) = match self {
            Self::Gaussian => (0.5 * (y - eta) * (y - eta), y - eta, 1.0),
            Self::Binomial => {
                let odds = (-eta.abs()).exp();
                let likelier = 1.0 / (1.0 + odds);
                let mean = if eta > 0.0 { likelier } else { odds * likelier };
                (eta.max(0.0) - likelier.ln() - y * eta, y - mean, odds * likelier * likelier)
            }
            Self::Tweedie { power: 1.0 } => {
                let mean = bounded.exp();
                (mean - y * eta, y - mean, mean)
            }
            Self::Tweedie { power: 2.0 } => {
                let ratio = y * (-bounded).exp();
                (ratio + eta, ratio - 1.0, ratio)
            }
            Self::Tweedie { power } => {
                let (up, down) = (2.0 - power, power - 1.0);
                let (rising, falling) = ((up * bounded).exp(), y * (-down * bounded).exp());
                (rising / up + falling / down, falling - rising, up * rising + down * falling)
            }
            Self::NegativeBinomial { theta } => {
                let mean = bounded.exp();
                let share = mean / (mean + theta);
                (
                    (y + theta) * (mean / theta).ln_1p() - y * eta,
                    y - (y + theta) * share,
                    (y + theta) * share * theta / (mean + theta),
                )
            }
        };
        Loss { value, score, curvature }
    }

    /// The value of the loss where the mean is `y` itself.
    pub fn least_loss(self, y: f64) -> f64 {
        match self {
            // The limit, which a power near two approaches only slowly.
            Self::Tweedie { .. } if y == 0.0 => 0.0,
            _ => self.loss(y, self.link(y)).value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_and_curvatures_are_the_derivatives_of_the_loss() {
        const STEP: f64 = 1e-5;
        let names = ["gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial"];
        for family in names.map(|name| Family::named(name, 1.3).unwrap()) {
            for (y, eta) in [(0.2, -1.5), (1.0, 0.7), (0.6, 2.0)] {
                let [below, at, above] = [-STEP, 0.0, STEP].map(|step| family.loss(y, eta + step));
                assert!((at.score + (above.value - below.value) / (2.0 * STEP)).abs() < 1e-7);
                assert!((at.curvature + (above.score - below.score) / (2.0 * STEP)).abs() < 1e-7);
                assert!(family.loss(y, family.link(y)).score.abs() < 1e-12);
            }
        }
    }
}
