//! Pooling hidden states, and the columns that go into and come out of a transformer.

use std::borrow::Cow;

use lexigam_core::Result;
use lexigam_core::layers::{self as core, States};
use lexigam_core::parallel::Monitor;
use lexigam_core::text::Text;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use polars_arrow::array::MutablePlString;
use polars_core::prelude::*;
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use crate::columns::{lists, matrix, series};
use crate::errors::{OrRaise, from_name, invalid};
use crate::registry::TextFunction;

/// Any text column as plain strings, with words that were split already joined by spaces.
pub struct Strings;

impl TextFunction for Strings {
    fn dtype(&self) -> DataType {
        DataType::String
    }

    fn apply(&self, texts: &[Text], _: &Monitor) -> Result<Series> {
        let strings = texts.iter().map(|text| match *text {
            Text::Null => None,
            Text::Raw(text) => Some(Cow::Borrowed(text)),
            Text::Split(words) => Some(words.join(" ").into()),
        });
        Ok(series(vec![strings.collect::<MutablePlString>().freeze().boxed()], &self.dtype()))
    }
}

/// Stand-ins that make the result null wherever there was no token.
fn null_if_empty(counts: &[usize]) -> Vec<Text<'static>> {
    counts.iter().map(|&count| if count == 0 { Text::Null } else { Text::Raw("") }).collect()
}

#[pyclass(module = "lexigam._native")]
pub struct Pool(Option<core::Pool>);

fn finished() -> lexigam_core::Error {
    invalid("the pool is finished")
}

#[pymethods]
impl Pool {
    #[new]
    fn new(
        groups: usize,
        layers: usize,
        dim: usize,
        across_layers: &str,
        across_tokens: &str,
    ) -> PyResult<Self> {
        let across_layers = from_name("across_layers", across_layers)?;
        let across_tokens = from_name("across_tokens", across_tokens)?;
        let pool = core::Pool::new(groups, layers, dim, across_layers, across_tokens);
        Ok(Self(Some(pool.or_raise()?)))
    }

    fn add(
        &mut self,
        py: Python,
        parts: Vec<PyReadonlyArray2<f32>>,
        rows: PyReadonlyArray2<usize>,
        groups: PyReadonlyArray1<usize>,
    ) -> PyResult<()> {
        let pool = self.0.as_mut().ok_or_else(finished).or_raise()?;
        let dim = parts.first().map_or(0, |part| part.shape()[1]);
        let parts = parts.iter().map(|part| Ok(part.as_slice()?)).collect::<PyResult<_>>()?;
        let (rows, groups) = (rows.as_slice()?, groups.as_slice()?);
        py.detach(|| pool.add(&States::new(parts, dim)?, rows, groups)).or_raise()
    }

    /// An Array for each group, or null if it had no token.
    fn finish(&mut self, py: Python) -> PyResult<PySeries> {
        let pool = self.0.take().ok_or_else(finished).or_raise()?;
        let pooled = py.detach(|| pool.finish());
        Ok(PySeries(matrix(pooled.values, pooled.width, &null_if_empty(&pooled.counts))))
    }
}

/// Consecutive runs of `items` as lists, without a copy. An empty run is null.
#[pyfunction]
pub fn split_into_lists(items: PySeries, lengths: PyReadonlyArray1<usize>) -> PyResult<PySeries> {
    let (items, lengths) = (items.0.rechunk(), lengths.as_slice()?);
    let mut bounds = vec![0];
    lengths.iter().for_each(|&length| bounds.push(bounds[bounds.len() - 1] + length as i64));
    if bounds[lengths.len()] != items.len() as i64 {
        return Err(invalid("the lengths do not add up to the items")).or_raise();
    }
    let chunk = lists(items.chunks()[0].clone(), bounds, &null_if_empty(lengths));
    Ok(PySeries(series(vec![chunk], &DataType::List(Box::new(items.dtype().clone())))))
}
