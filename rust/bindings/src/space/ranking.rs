//! Predictions: candidates in order, with the ids that the user knows them by.

use lexigam_core::Result;
use lexigam_core::parallel::Monitor;
use lexigam_core::space::{self as core, Choice};
use lexigam_core::text::Text;
use numpy::IntoPyArray;
use polars_arrow::array::{ArrayRef, PrimitiveArray, StructArray, Utf8ViewArray};
use polars_core::prelude::*;
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use super::Space;
use crate::columns::{bounds, lists, matrix, matrix_dtype, series, with_texts};
use crate::errors::{OrRaise, invalid};
use crate::registry::{Handle, TextFunction};
use crate::vectors::Vector;
use crate::waiting::{wait_for, wait_for_rows, wait_for_texts};

#[pyclass(frozen, module = "lexigam._native")]
pub struct Ranker {
    inner: Arc<core::Ranker>,
    ids: Series,
}

#[pymethods]
impl Ranker {
    /// `ids` are what predictions show. `documents` are the candidates' ids as strings and their
    /// texts; without them the candidates are the labels.
    #[new]
    fn new(
        py: Python,
        space: &Space,
        ids: PySeries,
        documents: Option<(PySeries, PySeries)>,
    ) -> PyResult<Self> {
        let space = space.0.clone();
        let ranker = wait_for_rows(py, ids.0.len(), |monitor| match documents {
            None => core::Ranker::of_labels(space),
            Some((names, texts)) => with_texts(&names.0, |names| {
                with_texts(&texts.0, |texts| {
                    core::Ranker::of_documents(space, names, texts, monitor)
                })
            }),
        });
        let inner = Arc::new(ranker?);
        if ids.0.len() != inner.width() {
            return Err(invalid("every candidate needs an id")).or_raise();
        }
        Ok(Self { inner, ids: ids.0.rechunk() })
    }

    fn best(&self, k: usize, threshold: f32) -> Handle {
        Handle::new(Arc::new(self.best_of(k, threshold)))
    }

    fn best_excluding(
        &self,
        py: Python,
        texts: PySeries,
        excluded: PySeries,
        k: usize,
        threshold: f32,
    ) -> PyResult<PySeries> {
        let best = self.best_of(k, threshold);
        let choose = |texts: &[Text]| {
            with_texts(&excluded.0, |excluded| {
                Ok(wait_for_texts(texts, |monitor| best.choose(texts, excluded, monitor)))
            })
        };
        py.detach(|| with_texts(&texts.0, choose)).or_raise()??.or_raise().map(PySeries)
    }

    fn all(&self, as_probabilities: bool) -> Handle {
        Handle::new(Arc::new(All(self.inner.clone(), as_probabilities)))
    }

    fn ranks<'py>(
        &self,
        py: Python<'py>,
        texts: PySeries,
        answers: PySeries,
        excluded: PySeries,
    ) -> PyResult<Vector<'py, u32>> {
        let ranks = wait_for(py, None, |monitor| {
            with_texts(&texts.0, |texts| {
                with_texts(&answers.0, |answers| {
                    with_texts(&excluded.0, |excluded| {
                        self.inner.ranks(texts, answers, excluded, monitor)
                    })
                })
            })
        })?;
        Ok(ranks.into_pyarray(py))
    }
}

impl Ranker {
    fn best_of(&self, k: usize, threshold: f32) -> Best {
        Best { ranker: self.inner.clone(), ids: self.ids.clone(), k, threshold }
    }
}

struct Best {
    ranker: Arc<core::Ranker>,
    ids: Series,
    k: usize,
    threshold: f32,
}

impl Best {
    fn choice_dtype(&self) -> DataType {
        DataType::Struct(vec![
            Field::new("label".into(), self.ids.dtype().clone()),
            Field::new("score".into(), DataType::Float32),
            Field::new("probability".into(), DataType::Float32),
        ])
    }

    fn choose(&self, texts: &[Text], excluded: &[Text], monitor: &Monitor) -> Result<Series> {
        let (choices, lengths) =
            self.ranker.best(texts, excluded, self.k, self.threshold, monitor)?;
        let floats = |field: fn(&Choice) -> f32| {
            PrimitiveArray::from_vec(choices.iter().map(field).collect()).boxed()
        };
        let fields =
            vec![self.ids_of(&choices)?, floats(|it| it.score), floats(|it| it.probability)];
        let dtype = self.choice_dtype().to_physical().to_arrow(CompatLevel::newest());
        let choices = StructArray::new(dtype, choices.len(), fields, None);
        Ok(series(vec![lists(choices.boxed(), bounds(lengths), texts)], &self.dtype()))
    }

    fn ids_of(&self, choices: &[Choice]) -> Result<ArrayRef> {
        let candidates = choices.iter().map(|choice| choice.candidate);
        let Some(ids) = self.ids.chunks()[0].as_any().downcast_ref::<Utf8ViewArray>() else {
            let ids = self.ids.take_slice(&candidates.collect::<Vec<_>>());
            return Ok(ids.map_err(invalid)?.rechunk().chunks()[0].clone());
        };
        // Polars is built without optimisation here, and its gather would outlast the prediction.
        let views: Vec<_> = candidates.map(|candidate| ids.views()[candidate as usize]).collect();
        // SAFETY: the views are those of a valid array, and keep its buffers.
        let ids = unsafe {
            Utf8ViewArray::new_unchecked(
                ArrowDataType::Utf8View,
                views.into(),
                ids.data_buffers().clone(),
                None,
                None,
                ids.total_buffer_len(),
            )
        };
        Ok(ids.boxed())
    }
}

impl TextFunction for Best {
    fn dtype(&self) -> DataType {
        DataType::List(Box::new(self.choice_dtype()))
    }

    fn apply(&self, texts: &[Text], monitor: &Monitor) -> Result<Series> {
        self.choose(texts, &[], monitor)
    }
}

struct All(Arc<core::Ranker>, bool);

impl TextFunction for All {
    fn dtype(&self) -> DataType {
        matrix_dtype(self.0.width())
    }

    fn apply(&self, texts: &[Text], monitor: &Monitor) -> Result<Series> {
        Ok(matrix(self.0.all(texts, self.1, monitor)?, self.0.width(), texts))
    }
}
