//! Tokens, ngram hashes and corpora.

use lexigam_core::parallel::Monitor;
use lexigam_core::text::ngrams::NgramHasher;
use lexigam_core::text::{self, Reading, Text, Token, Tokenizer, Tokens, partition};
use lexigam_core::{Result, memory, parallel};
use numpy::{IntoPyArray, PyArray1};
use polars_arrow::array::{ArrayRef, PrimitiveArray, Utf8ViewArray, View};
use polars_buffer::Buffer;
use polars_core::prelude::*;
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use crate::columns::{bounds, lists, series, with_texts};
use crate::errors::{OrRaise, from_json};
use crate::registry::TextFunction;
use crate::vectors::{Vector, Vectors};
use crate::waiting::wait_for_texts;

/// Makes a chunk from each part of the texts. `make` is told how many tokens to expect.
fn in_chunks(
    texts: &[Text],
    dtype: &DataType,
    make: impl Fn(&[Text], usize) -> Result<ArrayRef> + Sync,
) -> Result<Series> {
    let parts = partition(texts, 2 * parallel::threads());
    let chunks = parallel::map(parts, |part| make(part, text::expected_tokens(part)));
    Ok(series(chunks.into_iter().collect::<Result<_>>()?, dtype))
}

/// Calls `append` with each text's tokens. It returns the length of its output, and those are the bounds.
fn list_bounds(
    tokenizer: &Tokenizer,
    texts: &[Text],
    monitor: &Monitor,
    mut append: impl FnMut(&Tokens) -> usize,
) -> Result<Vec<i64>> {
    let mut tokens = Tokens::default();
    let mut bounds = Vec::with_capacity(texts.len() + 1);
    bounds.push(0);
    for &text in texts {
        monitor.check()?;
        tokenizer.tokenize(text, &mut tokens);
        bounds.push(append(&tokens) as i64);
    }
    Ok(bounds)
}

pub struct Tokenize(pub Tokenizer);

impl TextFunction for Tokenize {
    fn dtype(&self) -> DataType {
        DataType::List(Box::new(DataType::String))
    }

    fn apply(&self, texts: &[Text], monitor: &Monitor) -> Result<Series> {
        text::claim_tokens::<View>(texts, 1)?;
        in_chunks(texts, &self.dtype(), |texts, expected| {
            let (mut views, mut buffers) = (memory::with_capacity(expected), Vec::new());
            let bounds = list_bounds(&self.0, texts, monitor, |tokens| {
                views.extend(tokens.iter().map(|token| view_of(token, &mut buffers)));
                views.len()
            })?;
            views.shrink_to_fit();
            let buffered = buffers.iter().map(Vec::len).sum();
            let buffers = buffers.into_iter().map(Buffer::from).collect();
            // SAFETY: each view is inline or points into `buffers`, and was made from a `&str`.
            let strings = unsafe {
                Utf8ViewArray::new_unchecked(
                    ArrowDataType::Utf8View,
                    views.into(),
                    buffers,
                    None,
                    None,
                    buffered,
                )
            };
            Ok(lists(strings.boxed(), bounds, texts))
        })
    }
}

#[inline]
fn view_of(token: Token, buffers: &mut Vec<Vec<u8>>) -> View {
    if token.text.len() > size_of_val(&token.head) {
        return View::new_with_buffers(token.text.as_bytes(), 0, buffers);
    }
    // An inline view is the length and then the bytes, which the head holds already.
    View {
        length: token.text.len() as u32,
        prefix: token.head as u32,
        buffer_idx: (token.head >> 32) as u32,
        offset: 0,
    }
}

pub struct HashNgrams(pub Tokenizer, pub NgramHasher);

impl TextFunction for HashNgrams {
    fn dtype(&self) -> DataType {
        DataType::List(Box::new(DataType::UInt32))
    }

    fn apply(&self, texts: &[Text], monitor: &Monitor) -> Result<Series> {
        text::claim_tokens::<u32>(texts, self.1.order())?;
        in_chunks(texts, &self.dtype(), |texts, expected| {
            let mut hasher = self.1.clone();
            let mut buckets = memory::with_capacity(expected * hasher.order().min(3));
            let bounds = list_bounds(&self.0, texts, monitor, |tokens| {
                hasher.hash(tokens, &mut buckets);
                buckets.len()
            })?;
            buckets.shrink_to_fit();
            Ok(lists(PrimitiveArray::from_vec(buckets).boxed(), bounds, texts))
        })
    }
}

/// The counts, columns and row bounds of a compressed sparse row matrix of ngram buckets.
#[pyfunction]
pub fn count_ngrams<'py>(
    py: Python<'py>,
    column: PySeries,
    tokenizer: &str,
    n: usize,
    buckets: u64,
) -> PyResult<(Vector<'py, f32>, Vector<'py, u32>, Vector<'py, i64>)> {
    let (tokenizer, hasher) =
        (tokenizer_from(tokenizer)?, NgramHasher::new(n, buckets).or_raise()?);
    let count = |texts: &[Text]| {
        Ok(wait_for_texts(texts, |monitor| hasher.count(texts, &tokenizer, monitor)))
    };
    let found = py.detach(|| with_texts(&column.0, count)).or_raise()??.or_raise()?;
    let bounds = bounds(found.lengths).into_pyarray(py);
    Ok((found.counts.into_pyarray(py), found.buckets.into_pyarray(py), bounds))
}

pub fn tokenizer_from(settings: &str) -> PyResult<Tokenizer> {
    from_json(settings).map(Tokenizer::new).or_raise()
}

/// The words as they would appear among a text's tokens.
#[pyfunction]
pub fn normalize(tokenizer: &str, words: Vec<String>) -> PyResult<Vec<String>> {
    let tokenizer = tokenizer_from(tokenizer)?;
    Ok(words.iter().map(|word| tokenizer.normalize(word).into_owned()).collect())
}

/// The texts as they are split: normalised, and without their HTML.
#[pyfunction]
pub fn plain_texts(tokenizer: &str, texts: Vec<String>) -> PyResult<Vec<String>> {
    let tokenizer = tokenizer_from(tokenizer)?;
    Ok(texts.iter().map(|text| tokenizer.plain_text(text)).collect())
}

/// What may be shown of a text, whichever tokenizer reads it.
#[pyfunction]
pub fn without_tags(text: &str) -> String {
    text::without_tags(text).into_owned()
}

/// For each token that is no stop word, the words read in it, and whether each is negated.
#[pyfunction]
pub fn words_by_token(text: &str, vectors: &Vectors) -> Vec<Vec<(String, bool)>> {
    Reading::from(&*vectors.0).by_token(text)
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Corpus {
    pub inner: text::Corpus,
    pub is_null: Vec<bool>,
}

impl Corpus {
    pub fn read(py: Python, column: PySeries, reading: Reading) -> PyResult<Self> {
        let read = |texts: &[Text]| {
            let is_null = texts.iter().map(Text::is_null).collect();
            let inner = wait_for_texts(texts, |monitor| text::Corpus::new(texts, reading, monitor));
            Ok(inner.and_then(|inner| Ok(Self { inner: inner.or_raise()?, is_null })))
        };
        py.detach(|| with_texts(&column.0, read)).or_raise()?
    }
}

#[pymethods]
impl Corpus {
    #[new]
    fn new(py: Python, column: PySeries, tokenizer: &str) -> PyResult<Self> {
        Self::read(py, column, (&tokenizer_from(tokenizer)?).into())
    }

    fn words(&self) -> Vec<&str> {
        self.inner.words().iter().collect()
    }

    /// For each word, the number of texts that hold it.
    fn text_counts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<u64>> {
        py.detach(|| self.inner.text_counts()).into_pyarray(py)
    }

    /// For each text, its number of tokens.
    fn lengths<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<u64>> {
        PyArray1::from_iter(py, self.inner.texts().map(|text| text.len() as u64))
    }
}
