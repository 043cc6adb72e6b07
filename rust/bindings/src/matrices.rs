//! Similarities between the rows of matrices.

use lexigam_core::vectors::Metric;
use lexigam_core::vectors::neighbours::{self as core, Found, Neighbour, Search};
use lexigam_core::{memory, parallel};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use polars_arrow::array::{PrimitiveArray, StructArray};
use polars_arrow::bitmap::Bitmap;
use polars_core::prelude::*;
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use crate::columns::{bounds, lists_where, series};
use crate::errors::{OrRaise, from_name, invalid};
use crate::vectors::{Matrix, to_matrix};
use crate::waiting::wait_for_rows;

/// The rows of ordinary work that take as long as the products of these two matrices.
fn as_rows(a: &[f32], b: &[f32], dim: usize) -> usize {
    (a.len() / dim).saturating_mul(b.len() / dim).saturating_mul(dim + 32) >> 14
}

#[pyfunction]
pub fn pairwise<'py>(
    py: Python<'py>,
    a: PyReadonlyArray2<f32>,
    b: PyReadonlyArray2<f32>,
    metric: &str,
) -> PyResult<Matrix<'py, f32>> {
    let (dim, metric): (usize, Metric) = (a.shape()[1], from_name("metric", metric)?);
    let work = as_rows(a.as_slice()?, b.as_slice()?, dim);
    let (a, b): (Vec<_>, Vec<_>) =
        (a.as_slice()?.chunks(dim).collect(), b.as_slice()?.chunks(dim).collect());
    let values = wait_for_rows(py, work, |monitor| core::pairwise(&a, &b, dim, metric, monitor))?;
    to_matrix(py, values, a.len(), b.len())
}

/// The first row with a value that is not finite.
#[pyfunction]
pub fn first_not_finite(py: Python, matrix: PyReadonlyArray2<f32>) -> PyResult<Option<usize>> {
    let (values, dim) = (matrix.as_slice()?, matrix.shape()[1]);
    Ok(py.detach(|| core::first_not_finite(values)).map(|place| place / dim))
}

#[pyfunction]
pub fn top_k<'py>(
    py: Python<'py>,
    a: PyReadonlyArray2<f32>,
    b: PyReadonlyArray2<f32>,
    k: usize,
    metric: &str,
) -> PyResult<(Matrix<'py, i64>, Matrix<'py, f32>)> {
    let (rows, dim, k) = (a.shape()[0], a.shape()[1], k.min(b.shape()[0]));
    let (a, b, metric) = (a.as_slice()?, b.as_slice()?, from_name("metric", metric)?);
    let search = Search { dim, metric, k, floor: f32::MIN, skips_own: false };
    let (indices, scores) = wait_for_rows(py, as_rows(a, b, dim), |monitor| {
        let parts = search.run(a, b, monitor)?;
        Ok((field(&parts, |it| it.index.into())?, field(&parts, |it| it.score)?))
    })?;
    if scores.len() < rows * k {
        return Err(invalid("the dot products are too large for float32")).or_raise();
    }
    Ok((to_matrix(py, indices, rows, k)?, to_matrix(py, scores, rows, k)?))
}

/// The rows of a column that can match, and which rows those are if there are others.
type Rows<'py> = (PyReadonlyArray2<'py, f32>, Option<PyReadonlyArray1<'py, bool>>);

/// A list for each row of `queries`. Without `among`, of its neighbours among the others.
#[pyfunction]
pub fn neighbours(
    py: Python,
    queries: Rows,
    is_present: Option<PyReadonlyArray1<bool>>,
    among: Option<Rows>,
    k: usize,
    floor: f32,
    metric: &str,
) -> PyResult<PySeries> {
    // A side without rows has no dimensions to speak of.
    let dim = queries.0.shape()[1].max(among.as_ref().map_or(0, |it| it.0.shape()[1]));
    let metric = from_name("metric", metric)?;
    let search = Search { dim, metric, k, floor, skips_own: among.is_none() };
    let (candidates, is_candidate) = among.as_ref().unwrap_or(&queries);
    let (a, b) = (queries.0.as_slice()?, candidates.as_slice()?);
    let (is_query, is_present) = (flags(&queries.1)?, flags(&is_present)?);
    let positions: Option<Vec<u32>> = flags(is_candidate)?
        .map(|flags| (0..).zip(flags).filter(|it| *it.1).map(|it| it.0).collect());
    let position =
        |it: &Neighbour| positions.as_ref().map_or(it.index, |all| all[it.index as usize]);
    wait_for_rows(py, as_rows(a, b, dim), |monitor| {
        let parts = search.run(a, b, monitor)?;
        let mut lengths = parts.iter().flat_map(|part| part.lengths.iter().copied());
        let bounds = match is_query {
            None => bounds(lengths),
            Some(flags) => {
                bounds(flags.iter().map(|it| it.then(|| lengths.next()).flatten().unwrap_or(0)))
            }
        };
        neighbour_lists(&parts, position, bounds, is_present.map(Into::into))
    })
}

fn flags<'a>(array: &'a Option<PyReadonlyArray1<bool>>) -> PyResult<Option<&'a [bool]>> {
    Ok(array.as_ref().map(|it| it.as_slice()).transpose()?)
}

/// The neighbours as `List(Struct{index, similarity})`.
pub fn neighbour_lists(
    parts: &[Found],
    position: impl Fn(&Neighbour) -> u32 + Sync,
    bounds: Vec<i64>,
    is_valid: Option<Bitmap>,
) -> lexigam_core::Result<PySeries> {
    let dtype = DataType::Struct(vec![
        Field::new("index".into(), DataType::UInt32),
        Field::new("similarity".into(), DataType::Float32),
    ]);
    let indices = PrimitiveArray::from_vec(field(parts, position)?);
    let scores = PrimitiveArray::from_vec(field(parts, |it| it.score)?);
    let (len, fields) = (scores.len(), vec![indices.boxed(), scores.boxed()]);
    let structs = StructArray::new(dtype.to_arrow(CompatLevel::newest()), len, fields, None);
    let lists = lists_where(structs.boxed(), bounds, is_valid);
    Ok(PySeries(series(vec![lists], &DataType::List(Box::new(dtype)))))
}

/// One value of every neighbour, end to end.
fn field<T: polars_arrow::types::NativeType>(
    parts: &[Found],
    value: impl Fn(&Neighbour) -> T + Sync,
) -> lexigam_core::Result<Vec<T>> {
    let mut all = memory::zeroed(parts.iter().map(|it| it.neighbours.len()).sum(), 1)?;
    let mut rest = &mut all[..];
    let jobs = parts.iter().map(|Found { neighbours, .. }| {
        (neighbours, rest.split_off_mut(..neighbours.len()).expect("room for all"))
    });
    parallel::map(jobs, |(neighbours, out)| {
        out.iter_mut().zip(neighbours).for_each(|(out, it)| *out = value(it));
    });
    Ok(all)
}
