//! Matching texts by their spelling.

use lexigam_core::matching;
use lexigam_core::text::Text;
use polars_arrow::bitmap::Bitmap;
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use crate::columns::{bounds, validity, with_texts};
use crate::errors::OrRaise;
use crate::matrices::neighbour_lists;
use crate::vectors::Vectors;
use crate::waiting::{ordinary_rows, wait_for_texts, wait_if_long};

#[pyclass(frozen, module = "lexigam._native")]
pub struct TextIndex {
    inner: matching::TextIndex,
    is_valid: Option<Bitmap>,
    /// The rows of ordinary work that its texts amount to.
    work: usize,
}

#[pymethods]
impl TextIndex {
    #[new]
    fn new(py: Python, column: PySeries, vectors: Option<&Vectors>) -> PyResult<Self> {
        let vectors = vectors.map(|it| &*it.0);
        let build = |texts: &[Text]| {
            Ok(wait_for_texts(texts, |monitor| {
                let inner = matching::TextIndex::new(texts, vectors, monitor)?;
                Ok(Self { inner, is_valid: validity(texts), work: ordinary_rows(texts) })
            }))
        };
        py.detach(|| with_texts(&column.0, build)).or_raise()??.or_raise()
    }

    /// A list for each query. Without them, for each of its own rows among the others.
    fn neighbours(
        &self,
        py: Python,
        queries: Option<PySeries>,
        k: usize,
        floor: f32,
        progress: Py<PyAny>,
    ) -> PyResult<PySeries> {
        /// A query takes as long as an ordinary row for each so many that it is searched among.
        const AMONG: usize = 1 << 14;
        let search = |queries: Option<&[Text]>| {
            let is_valid = queries.map_or_else(|| self.is_valid.clone(), validity);
            let work =
                queries.map_or(self.work, ordinary_rows).saturating_mul(1 + self.work / AMONG);
            Ok(wait_if_long(work, Some(&progress), |monitor| {
                let found = self.inner.search(queries, k, floor, monitor)?;
                let bounds = bounds(found.lengths.iter().copied());
                neighbour_lists(&[found], |it| it.index, bounds, is_valid)
            }))
        };
        let found = py.detach(|| match queries {
            None => search(None),
            Some(column) => with_texts(&column.0, |texts| search(Some(texts))),
        });
        found.or_raise()??.or_raise()
    }
}
