//! The steps of a transformer that run here, on the memory of torch's tensors.

use lexigam_core::layers::{Attention, bytes};
use numpy::{
    IntoPyArray, PyReadonlyArray1, PyReadonlyArray3, PyReadonlyArray4, PyReadonlyArrayDyn,
    PyReadwriteArray4, PyReadwriteArrayDyn, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::vectors::Vector;

#[pyfunction]
pub fn attend(
    py: Python,
    arrays: [PyReadonlyArray4<f32>; 3],
    bias: Option<PyReadonlyArray3<f32>>,
    scale: f32,
    mut out: PyReadwriteArray4<f32>,
) -> PyResult<()> {
    let [queries, keys, values] = &arrays;
    let attention = Attention {
        queries: queries.as_slice()?,
        keys: keys.as_slice()?,
        values: values.as_slice()?,
        bias: bias.as_ref().map_or(Ok(&[][..]), |it| it.as_slice())?,
        shape: queries.as_array().dim().into(),
        scale,
    };
    let out = out.as_slice_mut()?;
    py.detach(|| attention.write(out)).or_raise()
}

/// Returns the range of each row, for `restore_products`.
#[pyfunction]
pub fn to_bytes<'py>(
    py: Python<'py>,
    values: PyReadonlyArrayDyn<f32>,
    mut out: PyReadwriteArrayDyn<u8>,
) -> PyResult<Vector<'py, f32>> {
    let width = values.shape().last().copied().unwrap_or(0);
    let (values, out) = (values.as_slice()?, out.as_slice_mut()?);
    let ranges = py.detach(|| bytes::to_bytes(values, width, out)).or_raise()?;
    Ok(ranges.into_flattened().into_pyarray(py))
}

#[pyfunction]
pub fn restore_products(
    py: Python,
    mut products: PyReadwriteArrayDyn<f32>,
    ranges: PyReadonlyArray1<f32>,
    totals: PyReadonlyArray1<f32>,
    bias: PyReadonlyArray1<f32>,
    has_gelu: bool,
) -> PyResult<()> {
    let (products, ranges) = (products.as_slice_mut()?, ranges.as_slice()?.as_chunks().0);
    let (totals, bias) = (totals.as_slice()?, bias.as_slice()?);
    py.detach(|| bytes::restore(products, ranges, totals, bias, has_gelu)).or_raise()
}
