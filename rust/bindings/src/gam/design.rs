use lexigam_core::lasso::{self, Group, PathSettings, Penalties, Smoothing};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::bases::{Shape, shape_of};
use super::family::Family;
use super::{Numbers, with_numbers};
use crate::errors::OrRaise;
use crate::text::Corpus;
use crate::vectors::{Matrix, Similarity, Vector, to_matrix};
use crate::waiting::wait_for;

#[pyclass(module = "lexigam._native")]
pub struct DesignBuilder(lasso::DesignBuilder);

#[pymethods]
impl DesignBuilder {
    #[new]
    fn new() -> Self {
        Self(lasso::DesignBuilder::default())
    }

    fn add_numbers(
        &mut self,
        py: Python,
        x: Numbers,
        n_splines: usize,
        roughness: f64,
    ) -> PyResult<()> {
        let binned = with_numbers!(x => {
            let x = x.as_array();
            wait_for(py, None, |monitor| lasso::bin_numbers(x.nrows(), x.ncols(), |row, column| to_double(x[(row, column)]), monitor))?
        });
        py.detach(|| {
            self.0.add_smooths(binned, Smoothing { n_splines, roughness, spreads_crowds: true })
        })
        .or_raise()
    }

    fn add_similarities(
        &mut self,
        py: Python,
        similarity: &Similarity,
        corpus: &Corpus,
        n_splines: usize,
        roughness: f64,
    ) -> PyResult<()> {
        wait_for(py, None, |monitor| {
            let binned = lasso::bin_similarities(&similarity.0, &corpus.inner, monitor)?;
            self.0.add_smooths(binned, Smoothing { n_splines, roughness, spreads_crowds: false })
        })
    }

    fn add_factor(&mut self, codes: PyReadonlyArray1<u32>, levels: usize) -> PyResult<()> {
        self.0.add_factor(codes.as_slice()?, levels).or_raise()
    }

    /// Moves the columns into a design, and gives the basis of each that is in it.
    fn finish(
        &mut self,
        py: Python,
        rows: usize,
        kept: Vec<usize>,
    ) -> PyResult<(Design, Vec<Option<Shape>>)> {
        let (design, bases) =
            py.detach(|| std::mem::take(&mut self.0).finish(rows, &kept)).or_raise()?;
        Ok((Design(design), bases.into_iter().map(|basis| basis.map(shape_of)).collect()))
    }
}

fn to_double(value: impl Into<f64>) -> f64 {
    value.into()
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Design(lasso::Design);

/// A group's codes, its basis with a row for each code, and its share of the penalty.
type GroupIn<'py> = (PyReadonlyArray1<'py, u8>, PyReadonlyArray2<'py, f64>, f32);
type GroupOut<'py> = (Vector<'py, u8>, Matrix<'py, f32>, f32);

#[derive(FromPyObject)]
struct Target<'py> {
    native_family: PyRef<'py, Family>,
    y: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray1<'py, f64>,
    offset: PyReadonlyArray1<'py, f64>,
}

/// A tuple of the step ratio and the most steps, or a list of penalties.
#[derive(FromPyObject)]
enum PenaltyPlan {
    Search(f64, usize),
    Given(Vec<f64>),
}

/// See `lasso::PathFit`.
#[pyclass(frozen, get_all, module = "lexigam._native")]
pub struct PathFit {
    penalties: Vec<f64>,
    errors: Vec<f64>,
    coefficients: Py<PyArray2<f64>>,
    sizes: Vec<usize>,
    converged: bool,
    null_error: f64,
    best: usize,
    gain: f64,
    gain_error: f64,
    norms: Py<PyArray2<f64>>,
    fitted: Py<PyArray2<f64>>,
    held_out: Py<PyArray1<f64>>,
}

#[pymethods]
impl Design {
    #[new]
    fn new(groups: Vec<GroupIn>) -> PyResult<Self> {
        let groups = groups.iter().enumerate().map(|(column, (codes, basis, weight))| {
            Group::from_rows(
                column,
                codes.as_slice()?.to_vec(),
                basis.as_slice()?,
                basis.shape()[1],
                *weight,
            )
            .or_raise()
        });
        let groups: Vec<Group> = groups.collect::<PyResult<_>>()?;
        let rows = groups.first().map_or(0, |group| group.codes().len());
        lasso::Design::new(groups, rows).map(Self).or_raise()
    }

    /// The inverse of the constructor.
    fn groups<'py>(&self, py: Python<'py>) -> PyResult<Vec<GroupOut<'py>>> {
        let export = |group: &Group| {
            let codes = self.0.distinct_row().iter().map(|&row| group.codes()[row as usize]);
            let basis = (0..group.bins())
                .flat_map(|code| group.basis().iter().map(move |table| table[code]));
            Ok((
                PyArray1::from_iter(py, codes),
                to_matrix(py, basis.collect(), group.bins(), group.size())?,
                group.weight,
            ))
        };
        self.0.groups().iter().map(export).collect()
    }

    /// The column that each group comes from.
    fn columns(&self) -> Vec<usize> {
        self.0.groups().iter().map(|group| group.column).collect()
    }

    /// `outcomes` replaces the target's with one for each fit.
    #[pyo3(signature = (target, splits, penalties, *, tolerance, ridge=0.0, most_groups=None, screening=0.0, scales=None, outcomes=None, progress=None))]
    #[expect(clippy::too_many_arguments, reason = "keyword arguments of a Python method")]
    fn fit_path<'py>(
        &self,
        target: Target<'py>,
        splits: PyReadonlyArray2<u8>,
        penalties: PenaltyPlan,
        tolerance: f32,
        ridge: f32,
        most_groups: Option<usize>,
        screening: f32,
        scales: Option<PyReadonlyArray2<f64>>,
        outcomes: Option<PyReadonlyArray2<f64>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<PathFit> {
        let Target { native_family, y, weights, offset } = &target;
        let py = y.py();
        let outcomes = outcomes.as_ref().map_or_else(|| Ok(vec![y.as_slice()?]), rows_of)?;
        let target = lasso::Target {
            family: native_family.0,
            y: &outcomes,
            weights: weights.as_slice()?,
            offset: offset.as_slice()?,
        };
        let (splits, scales) = (rows_of(&splits)?, scales.as_ref().map(rows_of).transpose()?);
        let penalties = match penalties {
            PenaltyPlan::Search(ratio, most) => Penalties::Search { ratio, most },
            PenaltyPlan::Given(given) => Penalties::Given(given),
        };
        let settings = PathSettings {
            penalties,
            ridge,
            tolerance,
            screening,
            most_groups: most_groups.unwrap_or(usize::MAX),
        };
        let path = wait_for(py, progress.as_ref(), |monitor| {
            lasso::fit_path(&self.0, &target, &splits, scales.as_deref(), &settings, monitor)
        })?;
        let stack = |rows: &[Vec<f64>]| {
            to_matrix(py, rows.concat(), rows.len(), rows.first().map_or(0, Vec::len))
                .map(Bound::unbind)
        };
        Ok(PathFit {
            coefficients: stack(&path.coefficients)?,
            norms: stack(&path.norms)?,
            fitted: stack(&path.fitted)?,
            held_out: path.held_out.into_pyarray(py).unbind(),
            penalties: path.penalties,
            errors: path.errors,
            sizes: path.sizes,
            converged: path.converged,
            null_error: path.null_error,
            best: path.best,
            gain: path.gain,
            gain_error: path.gain_error,
        })
    }
}

fn rows_of<'a, T: numpy::Element>(matrix: &'a PyReadonlyArray2<T>) -> PyResult<Vec<&'a [T]>> {
    let (values, columns) = (matrix.as_slice()?, matrix.shape()[1]);
    Ok((0..matrix.shape()[0]).map(|row| &values[row * columns..][..columns]).collect())
}
