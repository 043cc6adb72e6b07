//! The binned design, the group lasso on it, and spline bases.

use lexigam_core::Result;
use lexigam_core::lasso::{self, BinnedColumn, Group, PathSettings, Penalties, Smoothing};
use lexigam_core::spline::{self, Spline};
use numpy::ndarray::ArrayView2;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{OrRaise, invalid};
use crate::text::Corpus;
use crate::vectors::{Matrix, Similarity, Vector, to_matrix};
use crate::waiting::wait_for;

#[derive(FromPyObject)]
enum Numbers<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

/// Binned columns on their way to a `Design`, each with its smoothing.
#[pyclass(module = "lexigam._native")]
#[derive(Default)]
pub struct Columns {
    binned: Vec<BinnedColumn>,
    smoothings: Vec<Smoothing>,
}

impl Columns {
    fn extend(&mut self, binned: Vec<BinnedColumn>, n_splines: usize, roughness: f64) {
        self.binned.extend(binned);
        self.smoothings.resize(self.binned.len(), Smoothing { n_splines, roughness });
    }
}

fn bin<T: Copy + Into<f64> + Sync>(py: Python, x: ArrayView2<T>) -> PyResult<Vec<BinnedColumn>> {
    wait_for(py, None, |monitor| {
        lasso::bin_numbers(x.nrows(), x.ncols(), |row, column| x[(row, column)].into(), monitor)
    })
}

#[pymethods]
impl Columns {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add_numbers(
        &mut self,
        py: Python,
        x: Numbers,
        n_splines: usize,
        roughness: f64,
    ) -> PyResult<()> {
        let binned = match x {
            Numbers::Single(x) => bin(py, x.as_array()),
            Numbers::Double(x) => bin(py, x.as_array()),
        };
        self.extend(binned?, n_splines, roughness);
        Ok(())
    }

    fn add_similarities(
        &mut self,
        py: Python,
        similarity: &Similarity,
        corpus: &Corpus,
        n_splines: usize,
        roughness: f64,
    ) -> PyResult<()> {
        let binned = wait_for(py, None, |monitor| {
            lasso::bin_similarities(&similarity.0, &corpus.inner, monitor)
        })?;
        self.extend(binned, n_splines, roughness);
        Ok(())
    }

    /// Moves the columns into a design.
    fn take_design(&mut self, py: Python) -> PyResult<Design> {
        let Self { binned, smoothings } = std::mem::take(self);
        let rows = binned.first().map_or(0, |column| column.codes.len());
        py.detach(|| {
            lasso::Design::new(lasso::smooth_groups(binned, |column| smoothings[column])?, rows)
        })
        .map(Design)
        .or_raise()
    }
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Design(lasso::Design);

#[pymethods]
impl Design {
    /// From the codes, the basis (a row for each code) and the penalty weight of each group.
    #[new]
    fn new(groups: Vec<(PyReadonlyArray1<u8>, PyReadonlyArray2<f64>, f32)>) -> PyResult<Self> {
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
    fn groups<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Vec<(Vector<'py, u8>, Matrix<'py, f32>, f32)>> {
        let export = |group: &Group| {
            let codes = group.bins();
            let basis = (0..codes)
                .flat_map(|code| group.basis().iter().map(move |table| table[code]))
                .collect();
            Ok((
                PyArray1::from_iter(
                    py,
                    self.0.distinct_row().iter().map(|&row| group.codes()[row as usize]),
                ),
                to_matrix(py, basis, codes, group.size())?,
                group.weight,
            ))
        };
        self.0.groups().iter().map(export).collect()
    }

    /// The column that each group comes from.
    fn columns(&self) -> Vec<usize> {
        self.0.groups().iter().map(|group| group.column).collect()
    }

    /// The number of coefficients in each group.
    fn sizes(&self) -> Vec<usize> {
        self.0.groups().iter().map(Group::size).collect()
    }

    #[pyo3(signature = (y, folds, penalties, *, tolerance, scales=None, progress=None))]
    fn fit_path<'py>(
        &self,
        y: PyReadonlyArray1<'py, f64>,
        folds: PyReadonlyArray2<u32>,
        penalties: PenaltyPlan,
        tolerance: f32,
        scales: Option<PyReadonlyArray2<f64>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let py = y.py();
        let (y, folds, scales) =
            (y.as_slice()?, rows_of(&folds)?, scales.as_ref().map(rows_of).transpose()?);
        let penalties = match penalties {
            PenaltyPlan::Search(ratio, most) => Penalties::Search { ratio, most },
            PenaltyPlan::Given(given) => Penalties::Given(given),
        };
        let settings = PathSettings { penalties, tolerance };
        let path = wait_for(py, progress.as_ref(), |monitor| {
            lasso::fit_path(&self.0, y, &folds, scales.as_deref(), &settings, monitor)
        })?;
        let stack = |rows: &[Vec<f64>]| {
            to_matrix(py, rows.concat(), rows.len(), rows.first().map_or(0, Vec::len))
        };
        let result = PyDict::new(py);
        result.set_item("penalties", path.penalties.into_pyarray(py))?;
        result.set_item("errors", path.errors.into_pyarray(py))?;
        result.set_item("intercepts", path.intercepts.into_pyarray(py))?;
        result.set_item("coefficients", stack(&path.coefficients)?)?;
        result.set_item("sizes", path.sizes)?;
        result.set_item("converged", path.converged)?;
        result.set_item("null_error", path.null_error)?;
        result.set_item("best", path.best)?;
        result.set_item("gain_error", path.gain_error)?;
        result.set_item("norms", stack(&path.norms)?)?;
        result.set_item("fitted", path.fitted.into_pyarray(py))?;
        Ok(result)
    }
}

/// A tuple of the step ratio and the most steps, or a list of penalties.
#[derive(FromPyObject)]
enum PenaltyPlan {
    Search(f64, usize),
    Given(Vec<f64>),
}

fn rows_of<'a, T: numpy::Element>(matrix: &'a PyReadonlyArray2<T>) -> PyResult<Vec<&'a [T]>> {
    let (values, columns) = (matrix.as_slice()?, matrix.shape()[1]);
    Ok((0..matrix.shape()[0]).map(|row| &values[row * columns..][..columns]).collect())
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Bases(spline::Bases);

impl Bases {
    fn values_of<'a>(&self, x: &'a PyReadonlyArray2<f64>) -> PyResult<(&'a [f64], usize)> {
        if x.shape()[1] != self.0.columns() || !x.is_c_contiguous() {
            return Err(invalid(format!("expected {} columns in row order", self.0.columns())))
                .or_raise();
        }
        Ok((x.as_slice()?, x.shape()[0]))
    }
}

#[pymethods]
impl Bases {
    /// From the lowest value, the highest value and the size of each spline.
    #[new]
    fn new(splines: Vec<(f64, f64, usize)>) -> PyResult<Self> {
        let splines: Result<_> =
            splines.into_iter().map(|(low, high, size)| Spline::new(low, high, size)).collect();
        Ok(Self(spline::Bases::new(splines.or_raise()?)))
    }

    /// The number of basis functions in all.
    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    fn design<'py>(&self, py: Python<'py>, x: PyReadonlyArray2<f64>) -> PyResult<Matrix<'py, f64>> {
        let (x, rows) = self.values_of(&x)?;
        to_matrix(py, py.detach(|| self.0.design(x, rows)).or_raise()?, rows, self.0.width() + 1)
    }

    fn effects<'py>(
        &self,
        py: Python<'py>,
        x: PyReadonlyArray2<f64>,
        coefficients: Vec<f64>,
    ) -> PyResult<Matrix<'py, f64>> {
        let (x, rows) = self.values_of(&x)?;
        if coefficients.len() != self.0.width() {
            return Err(invalid(format!("expected {} coefficients", self.0.width()))).or_raise();
        }
        to_matrix(
            py,
            py.detach(|| self.0.effects(x, rows, &coefficients)).or_raise()?,
            rows,
            self.0.columns(),
        )
    }
}
