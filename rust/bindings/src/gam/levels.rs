//! The keys of levels, and the sparse ridge of large factors.

use lexigam_core::levels;
use lexigam_core::sparse::SparseRows;
use lexigam_core::text::Text;
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use crate::columns::with_texts;
use crate::errors::OrRaise;
use crate::vectors::Vector;
use crate::waiting::wait_for;

type Doubles<'py> = PyReadonlyArray1<'py, f64>;

/// NaN for a null.
#[pyfunction]
pub fn level_keys<'py>(py: Python<'py>, names: PySeries) -> PyResult<Vector<'py, f64>> {
    let key = |text: &Text| match text {
        Text::Raw(name) => levels::key(name.bytes()),
        _ => f64::NAN,
    };
    let keys = py.detach(|| with_texts(&names.0, |it| Ok(it.iter().map(key).collect::<Vec<_>>())));
    Ok(keys.or_raise()?.into_pyarray(py))
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct SparseRidge(SparseRows);

#[pymethods]
impl SparseRidge {
    /// From the arrays of a matrix in SciPy's CSR form.
    #[new]
    fn new(
        ends: PyReadonlyArray1<i64>,
        columns: PyReadonlyArray1<u32>,
        values: PyReadonlyArray1<f32>,
        width: usize,
    ) -> PyResult<Self> {
        let entries = columns.as_slice()?.iter().copied().zip(values.as_slice()?.iter().copied());
        let ends = ends.as_slice()?.iter().map(|&end| end as usize).collect();
        SparseRows::new(entries.collect(), ends, width).map(Self).or_raise()
    }

    /// A fit is its response, its weights and the coefficients to start from.
    fn solve<'py>(
        &self,
        py: Python<'py>,
        penalties: Doubles,
        fits: Vec<(Doubles, Doubles, Doubles)>,
        tolerance: f64,
    ) -> PyResult<Vec<Vector<'py, f64>>> {
        let mut borrowed = Vec::new();
        for (response, weights, start) in &fits {
            let (response, weights) = (response.as_slice()?, weights.as_slice()?);
            borrowed.push(levels::Fit { response, weights, start: start.as_slice()? });
        }
        let penalties = penalties.as_slice()?;
        let solved =
            wait_for(py, None, |it| levels::solve(&self.0, penalties, &borrowed, tolerance, it))?;
        Ok(solved.into_iter().map(|it| it.into_pyarray(py)).collect())
    }
}
