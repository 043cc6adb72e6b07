//! Reading rows, and training on them an epoch at a time.

use std::time::Duration;

use lexigam_core::space::{self as core, Batch, Start};
use numpy::{PyArray1, PyReadonlyArray1};
use polars_core::prelude::*;
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use super::Space;
use crate::columns::with_texts;
use crate::errors::{OrRaise, from_json, invalid};
use crate::text::tokenizer_from;
use crate::vectors::{Vector, Vectors};
use crate::waiting::wait_for;

#[derive(FromPyObject)]
pub enum Init<'py> {
    Space(PyRef<'py, Space>),
    Vectors(PyRef<'py, Vectors>),
}

#[pyclass(module = "lexigam._native")]
pub struct RowReader(Option<core::Reader>);

fn finished() -> lexigam_core::Error {
    invalid("the reader has finished")
}

#[pymethods]
impl RowReader {
    #[new]
    fn new(settings: &str, tokenizer: &str, init: Option<Init>) -> PyResult<Self> {
        let start = match init {
            None => Start::Random,
            Some(Init::Space(space)) => Start::Space(space.0.clone()),
            Some(Init::Vectors(vectors)) => Start::Vectors(vectors.0.clone()),
        };
        let (settings, tokenizer) = (from_json(settings).or_raise()?, tokenizer_from(tokenizer)?);
        Ok(Self(Some(core::Reader::new(settings, tokenizer, start))))
    }

    fn add(
        &mut self,
        py: Python,
        columns: (PySeries, PySeries),
        weights: Option<PyReadonlyArray1<f32>>,
        feature_weights: Option<PyReadonlyArray1<f32>>,
        held_out: bool,
    ) -> PyResult<()> {
        let reader = self.0.as_mut().ok_or_else(finished).or_raise()?;
        let weights = weights.as_ref().map(|it| it.as_slice()).transpose()?;
        let feature_weights = feature_weights.as_ref().map(|it| it.as_slice()).transpose()?;
        let add = || {
            with_texts(&columns.0.0, |first| {
                with_texts(&columns.1.0, |second| {
                    reader.add(&Batch { first, second, weights, feature_weights, held_out })
                })
            })
        };
        py.detach(add).or_raise()
    }

    #[getter]
    fn has_label_sets(&self) -> bool {
        self.0.as_ref().is_some_and(core::Reader::has_label_sets)
    }

    fn finish(&mut self, py: Python, keeps_unlabelled: bool) -> PyResult<Dataset> {
        let reader = self.0.take().ok_or_else(finished).or_raise()?;
        Ok(Dataset(Arc::new(py.detach(|| reader.finish(keeps_unlabelled)).or_raise()?)))
    }
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Dataset(Arc<core::Dataset>);

#[pymethods]
impl Dataset {
    /// How many rows give a pair, and as JSON how many do not, by reason.
    fn row_counts(&self, held_out: bool) -> (usize, String) {
        let (used, skipped) = self.0.row_counts(held_out);
        (used, serde_json::json!(skipped).to_string())
    }

    #[getter]
    fn token_count(&self) -> usize {
        self.0.token_count()
    }

    #[getter]
    fn label_count(&self) -> usize {
        self.0.label_count()
    }

    fn counts<'py>(&self, py: Python<'py>) -> Vector<'py, u64> {
        PyArray1::from_slice(py, self.0.counts())
    }
}

#[pyclass(module = "lexigam._native")]
pub struct Trainer(core::Trainer);

#[pymethods]
impl Trainer {
    #[new]
    fn new(py: Python, data: &Dataset, settings: &str) -> PyResult<Self> {
        py.detach(|| core::Trainer::new(data.0.clone(), from_json(settings)?)).map(Self).or_raise()
    }

    #[getter]
    fn batches_per_epoch(&self) -> usize {
        self.0.batches_per_epoch()
    }

    fn train_epoch(&mut self, py: Python, seconds: f64, progress: Py<PyAny>) -> PyResult<f64> {
        // An infinite time is no limit.
        let time = Duration::try_from_secs_f64(seconds.max(0.0)).ok();
        wait_for(py, Some(&progress), |monitor| self.0.train_epoch(time, monitor))
    }

    fn validation_loss(&self, py: Python) -> PyResult<f64> {
        wait_for(py, None, |monitor| self.0.validation_loss(monitor))
    }

    fn space(&self, py: Python) -> PyResult<Space> {
        Ok(Space(Arc::new(wait_for(py, None, |monitor| self.0.space(monitor))?)))
    }
}
