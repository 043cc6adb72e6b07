//! The binned design, the group lasso on it, families, spline bases, levels and the lexicon.

pub mod attribution;
pub mod bases;
pub mod design;
pub mod family;
pub mod levels;
pub mod lexicon;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

/// A matrix of either precision.
#[derive(FromPyObject)]
pub enum Numbers<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

/// Evaluates `$body` with `$x` as the array inside, whichever it is.
macro_rules! with_numbers {
    ($x:ident => $body:expr) => {
        match &$x {
            $crate::gam::Numbers::Single($x) => $body,
            $crate::gam::Numbers::Double($x) => $body,
        }
    };
}
use with_numbers;
