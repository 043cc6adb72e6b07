//! Texts with their negation, and the lexicon on them.

use std::sync::Arc;

use lexigam_core::lexicon::{self, Index, Weighted};
use lexigam_core::text::{self, Text};
use lexigam_core::{levels, memory};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use crate::columns::with_texts;
use crate::errors::{OrRaise, invalid};
use crate::text::Corpus;
use crate::vectors::{Matrix, Vector, Vectors, to_matrix};
use crate::waiting::{wait_for, wait_for_rows, wait_for_texts};

type Singles<'py> = PyReadonlyArray1<'py, f32>;

/// A corpus in which the tokens that follow a negator are marked.
#[pyclass(frozen, module = "lexigam._native")]
pub struct MarkedCorpus(pub Arc<text::Corpus>);

#[pymethods]
impl MarkedCorpus {
    #[new]
    fn new(py: Python, column: PySeries, vectors: &Vectors) -> PyResult<Self> {
        let vectors = &*vectors.0;
        let read = |texts: &[Text]| {
            Ok(wait_for_texts(texts, |it| text::Corpus::with_negation(texts, vectors, it)))
        };
        let corpus = py.detach(|| with_texts(&column.0, read)).or_raise()??.or_raise()?;
        Ok(Self(Arc::new(corpus)))
    }

    /// Without the negated tokens.
    fn affirmed(&self, py: Python) -> Corpus {
        Corpus { inner: py.detach(|| self.0.affirmed()), is_null: vec![false; self.0.len()] }
    }

    fn has_tokens<'py>(&self, py: Python<'py>) -> Vector<'py, bool> {
        PyArray1::from_iter(py, self.0.texts().map(|text| !text.is_empty()))
    }

    /// Each text's length, and all their tokens: twice the word's id, plus one if it is negated.
    fn tokens<'py>(&self, py: Python<'py>) -> (Vector<'py, i64>, Vector<'py, i64>) {
        let tokens = (0..self.0.len()).flat_map(|row| lexicon::tokens(&self.0, row));
        let lengths = self.0.texts().map(|text| text.len() as i64);
        (PyArray1::from_iter(py, lengths), PyArray1::from_iter(py, tokens.map(i64::from)))
    }

    /// For each text and each word, plain or negated, 1 if it holds the word and else 0.
    fn holds<'py>(
        &self,
        py: Python<'py>,
        words: Vec<(String, bool)>,
    ) -> PyResult<Matrix<'py, f32>> {
        let token = |(word, is_negated): &(String, bool)| {
            self.0.words().get(word.as_str()).map(|id| 2 * id + u32::from(*is_negated))
        };
        let wanted: Vec<_> = words.iter().map(token).collect();
        let mut held = memory::zeroed::<f32>(self.0.len(), words.len()).or_raise()?;
        for (row, held) in held.chunks_mut(words.len().max(1)).enumerate() {
            for (held, wanted) in held.iter_mut().zip(&wanted) {
                *held = f32::from(lexicon::tokens(&self.0, row).any(|it| Some(it) == *wanted));
            }
        }
        to_matrix(py, held, self.0.len(), words.len())
    }

    /// Each text's key as a level, which texts of the same tokens share.
    fn keys<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        // UTF-8 has neither of the bytes that end a token.
        let bytes = |(&id, &is_negated): (&u32, &bool)| {
            self.0.words().word(id).bytes().chain([0xfe + u8::from(is_negated)])
        };
        let key = |row| levels::key(self.0.text(row).iter().zip(self.0.marks(row)).flat_map(bytes));
        py.detach(|| (0..self.0.len()).map(key).collect::<Vec<_>>()).into_pyarray(py)
    }

    fn first_equals<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        let firsts = py.detach(|| self.0.first_equals());
        PyArray1::from_iter(py, firsts.into_iter().map(|row| row as i64))
    }
}

pub fn row_numbers(rows: &PyReadonlyArray1<i64>, len: usize) -> PyResult<Vec<usize>> {
    let checked = |&row: &i64| usize::try_from(row).ok().filter(|&row| row < len);
    let rows: Option<_> = rows.as_array().iter().map(checked).collect();
    rows.ok_or_else(|| invalid("a row is out of range")).or_raise()
}

/// For each word of the corpus, how many of these texts hold it.
#[pyfunction]
pub fn count_among<'py>(
    py: Python<'py>,
    corpus: &Corpus,
    rows: PyReadonlyArray1<i64>,
) -> PyResult<Vector<'py, u64>> {
    let rows = row_numbers(&rows, corpus.inner.len())?;
    Ok(py.detach(|| corpus.inner.counts_among(rows)).into_pyarray(py))
}

#[pyfunction]
pub fn halved_vectors(py: Python, vectors: &Vectors) -> PyResult<Option<Vectors>> {
    Ok(py.detach(|| vectors.0.halved()).or_raise()?.map(Vectors::from))
}

#[derive(FromPyObject)]
struct Fit<'py> {
    response: Singles<'py>,
    base: Singles<'py>,
    weights: Singles<'py>,
    penalty: f32,
    vector_prior: f32,
    dense_prior: f32,
    column_priors: Vec<f32>,
    scales_priors: bool,
    has_margin: bool,
}

impl Fit<'_> {
    fn borrowed(&self) -> PyResult<lexicon::Fit<'_>> {
        Ok(lexicon::Fit {
            response: self.response.as_slice()?,
            base: self.base.as_slice()?,
            weights: self.weights.as_slice()?,
            penalty: self.penalty,
            vector_prior: self.vector_prior,
            dense_prior: self.dense_prior,
            column_priors: &self.column_priors,
            scales_priors: self.scales_priors,
            has_margin: self.has_margin,
        })
    }
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct LexiconDesign(lexicon::Design);

#[pymethods]
impl LexiconDesign {
    #[new]
    fn new(
        py: Python,
        vectors: &Vectors,
        columns: Vec<(PyRef<MarkedCorpus>, PyReadonlyArray1<i64>)>,
        most_features: usize,
    ) -> PyResult<Self> {
        let columns =
            columns.iter().map(|(it, rows)| Ok((it.0.clone(), row_numbers(rows, it.0.len())?)));
        let (vectors, columns) = (vectors.0.clone(), columns.collect::<PyResult<_>>()?);
        wait_for(py, None, |monitor| lexicon::Design::new(vectors, columns, most_features, monitor))
            .map(Self)
    }

    /// Each fit's scores, what spelling would add to them, and its coefficients.
    fn solve<'py>(
        &self,
        py: Python<'py>,
        dense: PyReadonlyArray2<f32>,
        fits: Vec<Fit>,
        tolerance: f32,
        spells: bool,
        progress: Py<PyAny>,
    ) -> PyResult<Vec<[Vector<'py, f32>; 3]>> {
        let fits: Vec<_> = fits.iter().map(Fit::borrowed).collect::<PyResult<_>>()?;
        let dense = dense.as_slice()?;
        let solutions = wait_for(py, Some(&progress), |it| {
            lexicon::solve(&self.0, dense, &fits, tolerance, spells, it)
        })?;
        let arrays = |it: lexicon::Solution| {
            [it.scores, it.spelling_scores, it.coefficients].map(|it| it.into_pyarray(py))
        };
        Ok(solutions.into_iter().map(arrays).collect())
    }

    /// For each column of texts, the arguments of a `Lexicon`.
    fn tables<'py>(
        &self,
        py: Python<'py>,
        coefficients: Vec<Singles>,
        spelling_share: f32,
    ) -> PyResult<Vec<Table<'py>>> {
        let fits: Vec<_> = coefficients.iter().map(|it| it.as_slice()).collect::<Result<_, _>>()?;
        let arrays = |Weighted { index, weights }| {
            (
                index.keys.into_pyarray(py),
                index.idf.into_pyarray(py),
                weights.into_pyarray(py),
                index.least_squares,
            )
        };
        let table = |it: lexicon::Lexicon| {
            (arrays(it.own), it.slopes.into_pyarray(py), it.spelling.map(arrays))
        };
        Ok(wait_for(py, None, |it| self.0.lexicons(&fits, spelling_share, it))?
            .into_iter()
            .map(table)
            .collect())
    }
}

/// Keys, their idf, their weights, and the least squared length of a text.
type Arrays<'py> = (Vector<'py, u32>, Vector<'py, f32>, Vector<'py, f32>, f32);
type GivenArrays<'py> = (PyReadonlyArray1<'py, u32>, Singles<'py>, Singles<'py>, f32);
type Table<'py> = (Arrays<'py>, Vector<'py, f32>, Option<Arrays<'py>>);

fn weighted((keys, idf, weights, least_squares): GivenArrays) -> PyResult<Weighted> {
    let index = Index::new(keys.as_slice()?.to_vec(), idf.as_slice()?.to_vec(), least_squares);
    Ok(Weighted { index, weights: weights.as_slice()?.to_vec() })
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Lexicon(pub lexicon::Lexicon);

#[pymethods]
impl Lexicon {
    #[new]
    fn new(
        vectors: &Vectors,
        own: GivenArrays,
        slopes: Singles,
        spelling: Option<GivenArrays>,
    ) -> PyResult<Self> {
        let (slopes, spelling) = (slopes.as_slice()?.to_vec(), spelling.map(weighted).transpose()?);
        lexicon::Lexicon::new(vectors.0.clone(), weighted(own)?, slopes, spelling)
            .map(Self)
            .or_raise()
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    fn scores<'py>(&self, py: Python<'py>, corpus: &MarkedCorpus) -> PyResult<Matrix<'py, f32>> {
        let scores = wait_for_rows(py, corpus.0.len(), |it| self.0.scores(&corpus.0, it))?;
        to_matrix(py, scores, corpus.0.len(), self.0.width())
    }
}
