//! Word vectors on disk: other programs' files, a hub model's input table, and our own format.

mod binary;
mod decimal;
mod export;
mod native;
mod pretrained;
mod rows;
mod source;
mod text;
pub(super) mod tokenizer_json;

use std::path::Path;

pub use export::write_word2vec_text;
pub use pretrained::{from_pieces, input_table_name, read_input_table};
pub use source::check_unpacked_size;

use self::rows::Rows;
use super::WordVectors;
use crate::limits::{check_dim, check_words};
use crate::model_file::TensorFile;
use crate::parallel::Monitor;
use crate::{Result, memory};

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
/// Beside them comes the number of words that were left out for not being UTF-8.
pub fn read(path: &Path, options: &ReadOptions, monitor: &Monitor) -> Result<(WordVectors, usize)> {
    source::open(path, options.member.as_deref(), |source| {
        let start = source.peek()?.to_vec();
        if TensorFile::is_start_of_one(&start) && !source.is_packed {
            return Ok((native::read(&TensorFile::open(path)?, options, monitor)?, 0));
        }
        if let Some(kind) = other_kind(&start) {
            return Err(source.error(format!("{kind}, not a GloVe, word2vec or .vec file")));
        }
        let layout = text::Layout::of(&start).map_err(|problem| source.error(problem))?;
        check_dim(layout.dim).map_err(|problem| source.error_at("line", 1, problem))?;
        if let Some(promised) = layout.count.filter(|_| options.words.is_none()) {
            let kept = promised.min(options.limit.unwrap_or(usize::MAX));
            check_words(kept)
                .map_err(|it| source.error_at("line", 1, format!("the header promises {it}")))?;
            memory::claim::<f32>((kept * layout.dim).min(source.most_values()), 1)?;
        }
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
            _ => {
                let undecodable = rows.undecodable;
                Ok((rows.finish(), undecodable))
            }
        }
    })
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
