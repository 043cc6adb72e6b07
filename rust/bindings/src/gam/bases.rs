use lexigam_core::spline::{self, Spline};
use numpy::{Element, IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::{Numbers, with_numbers};
use crate::errors::{OrRaise, invalid};
use crate::vectors::{Matrix, Vector, to_matrix};

/// A basis as Python holds it: anchors, size, and whether it is a factor's.
pub type Shape = (Vec<f64>, usize, bool);

pub fn shape_of(spline: Spline) -> Shape {
    (spline.anchors().to_vec(), spline.size(), spline.is_factor())
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Bases(spline::Bases);

impl Bases {
    /// The values and the number of rows, if the matrix and the coefficients fit the bases.
    fn checked<'a, T: Element>(
        &self,
        x: &'a PyReadonlyArray2<T>,
        coefficients: usize,
    ) -> PyResult<(&'a [T], usize)> {
        let (columns, width) = (self.0.columns(), self.0.width());
        if x.shape()[1] != columns || !x.is_c_contiguous() || coefficients != width {
            return Err(invalid(format!(
                "expected {columns} columns in row order and {width} coefficients"
            )))
            .or_raise();
        }
        Ok((x.as_slice()?, x.shape()[0]))
    }
}

#[pymethods]
impl Bases {
    #[new]
    fn new(shapes: Vec<Shape>) -> PyResult<Self> {
        let spline = |(anchors, size, is_factor)| {
            if is_factor { Ok(Spline::levels(size)) } else { Spline::new(anchors, size) }
        };
        let splines: lexigam_core::Result<_> = shapes.into_iter().map(spline).collect();
        Ok(Self(spline::Bases::new(splines.or_raise()?)))
    }

    /// The number of basis functions in all.
    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    fn design<'py>(
        &self,
        py: Python<'py>,
        x: Numbers,
        scales: PyReadonlyArray1<f64>,
    ) -> PyResult<Matrix<'py, f64>> {
        with_numbers!(x => {
            let (x, rows) = self.checked(x, self.0.width())?;
            let scales = scales.as_slice()?.get(..rows).ok_or_else(|| invalid("too few scales")).or_raise()?;
            to_matrix(py, py.detach(|| self.0.design(x, scales)).or_raise()?, rows, self.0.width() + 1)
        })
    }

    fn totals<'py>(
        &self,
        py: Python<'py>,
        x: Numbers,
        values: PyReadonlyArray1<f64>,
    ) -> PyResult<Vector<'py, f64>> {
        let values = values.as_slice()?;
        with_numbers!(x => {
            let (x, _) = self.checked(x, self.0.width())?;
            Ok(py.detach(|| self.0.totals(x, values)).into_pyarray(py))
        })
    }

    fn effects<'py>(
        &self,
        py: Python<'py>,
        x: Numbers,
        coefficients: PyReadonlyArray1<f64>,
    ) -> PyResult<Matrix<'py, f64>> {
        let coefficients = coefficients.as_slice()?;
        with_numbers!(x => {
            let (x, rows) = self.checked(x, coefficients.len())?;
            to_matrix(py, py.detach(|| self.0.effects(x, rows, coefficients)).or_raise()?, rows, self.0.columns())
        })
    }

    fn sums<'py>(
        &self,
        py: Python<'py>,
        x: Numbers,
        coefficients: PyReadonlyArray1<f64>,
    ) -> PyResult<Vector<'py, f64>> {
        let coefficients = coefficients.as_slice()?;
        with_numbers!(x => {
            let (x, rows) = self.checked(x, coefficients.len())?;
            Ok(py.detach(|| self.0.sums(x, rows, coefficients)).or_raise()?.into_pyarray(py))
        })
    }
}
