//! Word vectors on disk: other programs' files, a hub model's input table, and our own format.

mod binary;
mod decimal;
mod export;
mod native;
mod pretrained;
mod source;
mod text;

use std::path::Path;

pub use export::write_word2vec_text;
pub use pretrained::{from_pieces, input_table_name, read_input_table};

use super::WordVectors;
use super::table::{Table, check_dim};
use crate::model_file::TensorFile;
use crate::parallel::Monitor;
use crate::text::Vocabulary;
use crate::{Error, Result};

#[derive(Default)]
pub struct ReadOptions {
    /// The file to read inside a zip archive.
    pub member: Option<String>,
    /// Stop after this many words.
    pub limit: Option<usize>,
    /// Keep only these words, in any letter case.
    pub words: Option<Vec<String>>,
}

/// Reads GloVe, word2vec or fastText vectors, or our own file. The content tells which.
pub fn read(path: &Path, options: &ReadOptions, monitor: &Monitor) -> Result<WordVectors> {
    source::open(path, options.member.as_deref(), |source| {
        let start = source.peek()?.to_vec();
        if TensorFile::is_start_of_one(&start) && !source.is_packed {
            return read_native(path, options);
        }
        if let Some(kind) = other_kind(&start) {
            return Err(source.error(format!("{kind}, not a GloVe, word2vec or .vec file")));
        }
        let layout = text::Layout::of(&start).map_err(|problem| source.error(problem))?;
        check_dim(layout.dim).map_err(|problem| source.error_at("line", 1, problem))?;
        source.consume(layout.start);
        let mut rows = Rows::new(layout.dim, options, source.size_hint);
        let read = if layout.is_binary { binary::read } else { text::read };
        let count = read(source, &layout, &mut rows, monitor)?;
        match layout.count {
            Some(promised) if promised != count && !rows.is_full() => Err(source.error_at(
                "line",
                1,
                format!(
                    "the header promises {promised} words, but the file has {count}; is it cut off?"
                ),
            )),
            _ => Ok(rows.finish()),
        }
    })
}

fn read_native(path: &Path, options: &ReadOptions) -> Result<WordVectors> {
    let file = TensorFile::open(path)?;
    let vectors = WordVectors::read_from(&file)?
        .ok_or_else(|| file.error("this model holds no word vectors"))?;
    if options.limit.is_none() && options.words.is_none() {
        return Ok(vectors);
    }
    if vectors.is_open() {
        return Err(Error::Invalid("limit and words do not apply to a subword table".into()));
    }
    let mut rows = Rows::new(vectors.dim(), options, 0);
    vectors
        .words()
        .iter()
        .zip(vectors.matrix().chunks(vectors.dim()))
        .for_each(|(word, row)| rows.push(word, row));
    Ok(rows.finish().with_tokenizer(vectors.tokenizer().clone()))
}

/// Files that are often given by mistake.
fn other_kind(start: &[u8]) -> Option<&'static str> {
    const FASTTEXT_MAGIC: [u8; 4] = 793_712_314_i32.to_le_bytes();
    let opening = text::without_bom(start)
        .trim_ascii_start()
        .iter()
        .take(64)
        .map(u8::to_ascii_lowercase)
        .collect::<Vec<_>>();
    Some(match start {
        _ if opening.starts_with(b"<!doctype html") || opening.starts_with(b"<html") => {
            "an HTML page"
        }
        _ if opening.starts_with(b"version https://git-lfs") => "a Git LFS pointer",
        _ if start.starts_with(&FASTTEXT_MAGIC) => "a fastText .bin model (use its .vec file)",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "UTF-16 text (save it as UTF-8)",
        _ => return None,
    })
}

/// The rows kept so far.
struct Rows {
    dim: usize,
    limit: usize,
    /// In lower case.
    wanted: Option<Vocabulary>,
    words: Vocabulary,
    values: Vec<f32>,
}

impl Rows {
    fn new(dim: usize, options: &ReadOptions, file_size: usize) -> Self {
        // Reserved, not touched: a value rarely takes fewer bytes in a file than in memory.
        const MOST_RESERVED: usize = 1 << 28;
        let limit = options.limit.unwrap_or(usize::MAX);
        let capacity =
            (file_size / size_of::<f32>()).min(limit.saturating_mul(dim)).min(MOST_RESERVED);
        Self {
            dim,
            limit,
            wanted: options
                .words
                .as_ref()
                .map(|words| words.iter().map(|word| word.to_lowercase()).collect()),
            words: Vocabulary::default(),
            values: crate::memory::with_capacity(capacity),
        }
    }

    fn is_full(&self) -> bool {
        self.words.len() >= self.limit
    }

    fn push(&mut self, word: &str, values: &[f32]) {
        let is_wanted = self
            .wanted
            .as_ref()
            .is_none_or(|wanted| wanted.get(word.to_lowercase().as_str()).is_some());
        if is_wanted && !self.is_full() && self.words.insert(word) {
            self.values.extend_from_slice(values);
        }
    }

    fn finish(mut self) -> WordVectors {
        self.values.shrink_to_fit();
        WordVectors::from_table(Table {
            words: self.words,
            dim: self.dim,
            values: Box::new(self.values),
            subwords: None,
        })
    }
}
