use std::borrow::Cow;

use lexigam_core::family;
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::vectors::Vector;

#[pyclass(frozen, module = "lexigam._native")]
pub struct Family(pub family::Family);

type Values<'py> = PyReadonlyArray1<'py, f64>;

fn contiguous<'a>(values: &'a Values) -> Cow<'a, [f64]> {
    values.as_slice().map_or_else(|_| values.as_array().to_vec().into(), Cow::from)
}

fn map<'py>(values: &Values<'py>, function: impl Fn(f64) -> f64 + Sync) -> Vector<'py, f64> {
    map_pairs(values, values, |value, _| function(value))
}

fn map_pairs<'py>(
    a: &Values<'py>,
    b: &Values<'py>,
    function: impl Fn(f64, f64) -> f64 + Sync,
) -> Vector<'py, f64> {
    /// For fewer values, waiting to get the GIL back would take longer than the work.
    const FEWEST_DETACHED: usize = 1 << 15;
    let (py, a, b) = (a.py(), contiguous(a), contiguous(b));
    let run = || a.iter().zip(&*b).map(|(&a, &b)| function(a, b)).collect::<Vec<_>>();
    if a.len() < FEWEST_DETACHED { run() } else { py.detach(run) }.into_pyarray(py)
}

#[pymethods]
impl Family {
    #[new]
    fn new(name: &str, parameter: f64) -> PyResult<Self> {
        family::Family::named(name, parameter).map(Self).or_raise()
    }

    fn mean<'py>(&self, eta: Values<'py>) -> Vector<'py, f64> {
        map(&eta, |eta| self.0.mean(eta))
    }

    fn link<'py>(&self, mean: Values<'py>) -> Vector<'py, f64> {
        map(&mean, |mean| self.0.link(mean))
    }

    fn deviance<'py>(&self, y: Values<'py>, eta: Values<'py>) -> Vector<'py, f64> {
        map_pairs(&y, &eta, |y, eta| {
            (2.0 * (self.0.loss(y, eta).value - self.0.least_loss(y))).max(0.0)
        })
    }

    fn score<'py>(&self, y: Values<'py>, eta: Values<'py>) -> Vector<'py, f64> {
        map_pairs(&y, &eta, |y, eta| self.0.loss(y, eta).score)
    }

    fn curvature<'py>(&self, y: Values<'py>, eta: Values<'py>) -> Vector<'py, f64> {
        map_pairs(&y, &eta, |y, eta| self.0.loss(y, eta).curvature)
    }
}
