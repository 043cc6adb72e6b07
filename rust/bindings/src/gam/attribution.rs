//! Words' shares of a text score, and the effects of deleting them.

use std::sync::Arc;

use lexigam_core::attribution::{self, Cosines, Scorer, Table};
use lexigam_core::text::Corpus;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::lexicon::{Lexicon, MarkedCorpus, row_numbers};
use crate::errors::OrRaise;
use crate::vectors::{Matrix, Vector, to_matrix};
use crate::waiting::{wait_for, wait_for_rows};

/// The fields of `attribution::Shares`.
type Shares<'py> = (Vector<'py, u32>, Vector<'py, u32>, Vector<'py, u32>, Matrix<'py, f64>);

#[pyfunction]
pub fn word_shares<'py>(
    corpus: &MarkedCorpus,
    cosines: PyReadonlyArray2<'py, f32>,
    effects: PyReadonlyArray2<f64>,
    owners: Vec<usize>,
    lexicon: Option<&Lexicon>,
    width: usize,
) -> PyResult<Shares<'py>> {
    let (py, corpus, curves) = (cosines.py(), &*corpus.0, (effects.as_slice()?, &owners[..]));
    let cosines = Cosines::new(corpus, cosines.as_slice()?, owners.len()).or_raise()?;
    let shares = wait_for_rows(py, corpus.len(), |monitor| {
        attribution::word_shares(corpus, cosines, curves, lexicon.map(|it| &it.0), width, monitor)
    })?;
    let values = to_matrix(py, shares.values, shares.tokens.len(), width)?;
    let [lengths, tokens, counts] =
        [shares.lengths, shares.tokens, shares.counts].map(|it| it.into_pyarray(py));
    Ok((lengths, tokens, counts, values))
}

#[derive(FromPyObject)]
struct TableIn<'py>(f32, f32, PyReadonlyArray1<'py, f32>);

impl TableIn<'_> {
    fn table(&self) -> Table {
        Table { low: self.0, high: self.1, values: self.2.as_array().to_vec() }
    }
}

/// See `attribution::Scorer`.
#[derive(FromPyObject)]
pub struct ScorerIn<'py> {
    lexicon: Option<PyRef<'py, Lexicon>>,
    cosines: PyReadonlyArray2<'py, f32>,
    curves: Vec<Vec<(usize, TableIn<'py>)>>,
    calibration: Option<TableIn<'py>>,
    scores: PyReadonlyArray2<'py, f32>,
    empty_scores: Option<Vec<f32>>,
}

/// The common words and phrases of a corpus, found in a sample of its texts.
#[pyclass(frozen, module = "lexigam._native")]
pub struct Items {
    inner: attribution::Items,
    corpus: Arc<Corpus>,
    sample: Vec<usize>,
}

#[pymethods]
impl Items {
    #[new]
    fn new(
        py: Python,
        corpus: &MarkedCorpus,
        sample: PyReadonlyArray1<i64>,
        is_listable: Vec<bool>,
        least: u32,
        most: usize,
    ) -> PyResult<Self> {
        let (sample, corpus) = (row_numbers(&sample, corpus.0.len())?, corpus.0.clone());
        let inner =
            py.detach(|| attribution::Items::new(&corpus, &sample, &is_listable, least, most));
        Ok(Self { inner, corpus, sample })
    }

    fn tokens<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, u32>> {
        to_matrix(py, self.inner.tokens.concat(), self.inner.tokens.len(), 2)
    }

    /// The items of each text of the corpus in turn, and how many each has.
    fn held<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py, u32>, Vector<'py, u32>)> {
        let (items, lengths) = wait_for(py, None, |it| self.inner.held(&self.corpus, it))?;
        Ok((items.into_pyarray(py), lengths.into_pyarray(py)))
    }

    /// Each item's effect in each model.
    fn deletion_effects<'py>(
        &self,
        py: Python<'py>,
        scorer: ScorerIn,
    ) -> PyResult<Matrix<'py, f32>> {
        let (corpus, width) = (&*self.corpus, scorer.scores.shape()[1]);
        let tables = |own: &Vec<(usize, TableIn)>| {
            own.iter().map(|(model, it)| (*model, it.table())).collect()
        };
        let scorer = Scorer {
            lexicon: scorer.lexicon.as_ref().map(|it| &it.0),
            cosines: Cosines::new(corpus, scorer.cosines.as_slice()?, scorer.cosines.shape()[1])
                .or_raise()?,
            curves: scorer.curves.iter().map(tables).collect(),
            calibration: scorer.calibration.as_ref().map(TableIn::table),
            scores: scorer.scores.as_slice()?,
            empty_scores: scorer.empty_scores.as_deref(),
            width,
        };
        let effects = wait_for(py, None, |monitor| {
            attribution::deletion_effects(corpus, &self.sample, &self.inner, &scorer, monitor)
        })?;
        to_matrix(py, effects, self.inner.tokens.len(), width)
    }
}
