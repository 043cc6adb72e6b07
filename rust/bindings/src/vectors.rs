//! Word vectors and their expressions.

use std::path::PathBuf;

use lexigam_core::Result;
use lexigam_core::parallel::Monitor;
use lexigam_core::text::{self, Text};
use lexigam_core::vectors::{self as core, WordVectors, formats};
use numpy::ndarray::ArrayView2;
use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use polars_core::prelude::*;
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use crate::columns::{matrix, matrix_dtype};
use crate::errors::{OrRaise, from_name};
use crate::registry::{Handle, TextFunction};
use crate::text::{Corpus, tokenizer_from};
use crate::waiting::{wait_for, wait_for_rows};

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
pub type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

pub fn to_matrix<T: Element>(
    py: Python,
    values: Vec<T>,
    rows: usize,
    columns: usize,
) -> PyResult<Matrix<T>> {
    values.into_pyarray(py).reshape([rows, columns])
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Vectors(pub Arc<WordVectors>);

impl From<WordVectors> for Vectors {
    fn from(vectors: WordVectors) -> Self {
        Self(Arc::new(vectors))
    }
}

#[pymethods]
impl Vectors {
    #[new]
    fn new(py: Python, words: Vec<String>, matrix: PyReadonlyArray2<f32>) -> PyResult<Self> {
        let (values, dim) = (matrix.as_slice()?, matrix.shape()[1]);
        py.detach(|| WordVectors::new(&words, values, dim)).map(Self::from).or_raise()
    }

    #[staticmethod]
    fn read(
        py: Python,
        path: PathBuf,
        member: Option<String>,
        limit: Option<usize>,
        words: Option<Vec<String>>,
        progress: Py<PyAny>,
    ) -> PyResult<(Self, usize)> {
        let options = formats::ReadOptions { member, limit, words };
        wait_for(py, Some(&progress), |monitor| formats::read(&path, &options, monitor))
            .map(|(vectors, undecodable)| (vectors.into(), undecodable))
    }

    #[staticmethod]
    fn read_input_table(py: Python, weights: PathBuf, tokenizer_json: PathBuf) -> PyResult<Self> {
        py.detach(|| formats::read_input_table(&weights, &tokenizer_json))
            .map(Self::from)
            .or_raise()
    }

    #[staticmethod]
    fn from_pieces(py: Python, tokenizer: String, matrix: PyReadonlyArray2<f32>) -> PyResult<Self> {
        let (values, dim) = (matrix.as_slice()?, matrix.shape()[1]);
        py.detach(|| formats::from_pieces(tokenizer, values, dim)).map(Self::from).or_raise()
    }

    fn write_word2vec_text(&self, py: Python, path: PathBuf) -> PyResult<()> {
        wait_for(py, None, |monitor| formats::write_word2vec_text(&self.0, &path, monitor))
    }

    fn with_tokenizer(&self, settings: &str) -> PyResult<Self> {
        Ok(self.0.with_tokenizer(tokenizer_from(settings)?).into())
    }

    /// The texts in this table's own spellings.
    fn corpus(&self, py: Python, column: PySeries) -> PyResult<Corpus> {
        Corpus::read(py, column, (&*self.0).into())
    }

    fn weighted(&self, py: Python, corpus: &Corpus) -> PyResult<Self> {
        wait_for_rows(py, corpus.inner.token_count() / 16, |monitor| {
            self.0.weighted(&corpus.inner, monitor)
        })
        .map(Self::from)
    }

    #[getter]
    fn is_weighted(&self) -> bool {
        self.0.is_weighted()
    }

    fn tokenizer(&self) -> String {
        serde_json::json!(self.0.tokenizer().settings()).to_string()
    }

    fn __len__(&self) -> usize {
        self.0.words().len()
    }

    fn __contains__(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    #[getter]
    fn dim(&self) -> usize {
        self.0.dim()
    }

    fn words(&self) -> Vec<&str> {
        self.0.words().iter().collect()
    }

    /// A read-only view that keeps the vectors alive.
    fn matrix<'py>(this: &Bound<'py, Self>) -> Matrix<'py, f32> {
        let vectors = &this.get().0;
        let view = ArrayView2::from_shape((vectors.words().len(), vectors.dim()), vectors.matrix())
            .expect("a row for each word");
        // SAFETY: the array owns `this`, which is frozen, so the values never move. NumPy cannot
        // make it writable again, as `this` offers no writable buffer.
        let array = unsafe { PyArray2::borrow_from_array(&view, this.clone().into_any()) };
        array.readwrite().make_nonwriteable();
        array
    }

    fn look_up<'py>(&self, py: Python<'py>, words: Vec<String>) -> PyResult<Matrix<'py, f32>> {
        lexigam_core::memory::claim::<f32>(words.len(), self.0.dim()).or_raise()?;
        let values =
            py.detach(|| self.0.vectors(&words).map(|vectors| vectors.concat())).or_raise()?;
        to_matrix(py, values, words.len(), self.0.dim())
    }

    fn row_of(&self, word: &str) -> Option<u32> {
        self.0.row_of(word)
    }

    fn word_at(&self, row: usize) -> Option<&str> {
        (row < self.0.words().len()).then(|| self.0.words().word(row as u32))
    }

    /// For each word of the corpus, whether it has a vector.
    fn known_words<'py>(&self, py: Python<'py>, corpus: &Corpus) -> Vector<'py, bool> {
        py.detach(|| self.0.known_words(&corpus.inner)).into_pyarray(py)
    }

    /// For each text, how many of its tokens have a vector.
    fn known_counts<'py>(&self, py: Python<'py>, corpus: &Corpus) -> Vector<'py, u64> {
        py.detach(|| self.0.known_counts(&corpus.inner)).into_pyarray(py)
    }

    /// For each word of the corpus, how many subword pieces it needs.
    fn piece_counts<'py>(&self, py: Python<'py>, corpus: &Corpus) -> PyResult<Vector<'py, u64>> {
        let count = |word| Ok(self.0.piece_count(word)? as u64);
        let counts =
            py.detach(|| corpus.inner.words().iter().map(count).collect::<Result<Vec<_>>>());
        Ok(counts.or_raise()?.into_pyarray(py))
    }

    fn embedding(&self) -> Handle {
        Handle::new(Arc::new(Embedding(self.0.clone())))
    }

    fn unknown_share(&self) -> Handle {
        Handle::new(Arc::new(UnknownShare(self.0.clone())))
    }
}

struct Embedding(Arc<WordVectors>);

impl TextFunction for Embedding {
    fn dtype(&self) -> DataType {
        matrix_dtype(self.0.dim())
    }

    fn apply(&self, texts: &[Text], monitor: &Monitor) -> Result<Series> {
        Ok(matrix(
            self.0.embed(&text::Corpus::new(texts, &*self.0, monitor)?, monitor)?,
            self.0.dim(),
            texts,
        ))
    }
}

struct UnknownShare(Arc<WordVectors>);

impl TextFunction for UnknownShare {
    fn dtype(&self) -> DataType {
        DataType::Float64
    }

    fn apply(&self, texts: &[Text], monitor: &Monitor) -> Result<Series> {
        let corpus = text::Corpus::new(texts, &*self.0, monitor)?;
        let share = |((text, tokens), known): ((&Text, &[u32]), u64)| {
            (!text.is_null())
                .then(|| (tokens.len() as u64 - known) as f64 / tokens.len().max(1) as f64)
        };
        let shares: Float64Chunked =
            texts.iter().zip(corpus.texts()).zip(self.0.known_counts(&corpus)).map(share).collect();
        Ok(shares.into_series())
    }
}

impl TextFunction for core::Similarity {
    fn dtype(&self) -> DataType {
        matrix_dtype(self.width())
    }

    fn apply(&self, texts: &[Text], monitor: &Monitor) -> Result<Series> {
        Ok(matrix(
            self.dense(&text::Corpus::new(texts, self.vectors(), monitor)?, monitor)?,
            self.width(),
            texts,
        ))
    }
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Similarity(pub Arc<core::Similarity>);

#[pymethods]
impl Similarity {
    #[new]
    fn new(
        py: Python,
        vectors: &Vectors,
        words: Vec<String>,
        method: &str,
        epsilon: Option<f32>,
    ) -> PyResult<Self> {
        let reduction = from_name("method", method)?;
        let similarity =
            py.detach(|| core::Similarity::new(vectors.0.clone(), &words, reduction, epsilon));
        Ok(Self(Arc::new(similarity.or_raise()?)))
    }

    fn handle(&self) -> Handle {
        Handle::new(self.0.clone())
    }

    /// A text with no known word gets NaN.
    fn dense<'py>(&self, py: Python<'py>, corpus: &Corpus) -> PyResult<Matrix<'py, f32>> {
        let rows = corpus.inner.len();
        let values =
            wait_for_rows(py, rows, |monitor| self.0.dense_or(f32::NAN, &corpus.inner, monitor))?;
        to_matrix(py, values, rows, self.0.width())
    }

    fn best_words<'py>(&self, py: Python<'py>, corpus: &Corpus) -> PyResult<Matrix<'py, i64>> {
        let rows = corpus.inner.len();
        let ids = wait_for_rows(py, rows, |monitor| self.0.best_words(&corpus.inner, monitor))?;
        to_matrix(py, ids, rows, self.0.width())
    }

    /// The values, columns and row bounds of a compressed sparse row matrix.
    fn sparse<'py>(
        &self,
        py: Python<'py>,
        corpus: &Corpus,
    ) -> PyResult<(Vector<'py, f32>, Vector<'py, i32>, Vector<'py, i64>)> {
        let rows = wait_for(py, None, |monitor| {
            self.0.sparse(&corpus.inner, |row| corpus.is_null[row], monitor)
        })?;
        Ok((
            rows.values.into_pyarray(py),
            rows.columns.into_pyarray(py),
            rows.row_bounds.into_pyarray(py),
        ))
    }
}

#[pyfunction]
pub fn input_table_name(names: Vec<String>) -> Option<String> {
    formats::input_table_name(&names).cloned()
}
