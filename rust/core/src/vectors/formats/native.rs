//! Word vectors inside a model file.

use serde::{Deserialize, Serialize};

use super::{ReadOptions, Rows};
use crate::limits::{check_dim, check_words};
use crate::model_file::{ModelWriter, TensorFile};
use crate::parallel::Monitor;
use crate::text::{Tokenizer, TokenizerSettings, Vocabulary};
use crate::vectors::WordVectors;
use crate::vectors::subwords::Subwords;
use crate::vectors::table::{Table, all_finite};
use crate::{Error, Result, memory};

const SECTION: &str = "vectors";
const MATRIX: &str = "vectors.matrix";
const WORDS: &str = "vectors.words";
const WORD_ENDS: &str = "vectors.word_ends";
const PIECE_TOKENIZER: &str = "vectors.piece_tokenizer";
const PIECE_ROWS: &str = "vectors.piece_rows";

#[derive(Serialize, Deserialize)]
struct Section {
    tokenizer: TokenizerSettings,
    subwords: bool,
}

impl WordVectors {
    pub fn write_to<'a>(&'a self, writer: &mut ModelWriter<'a>) {
        let table = &*self.table;
        let section =
            Section { tokenizer: self.tokenizer().settings().clone(), subwords: self.is_open() };
        writer.header.insert(SECTION.to_owned(), serde_json::json!(section));
        writer.add(MATRIX, &[table.values().len() / table.dim, table.dim], table.values());
        let mut text = String::new();
        let end_after = |word| {
            text.push_str(word);
            text.len() as u64
        };
        let ends: Vec<u64> = table.words.iter().map(end_after).collect();
        writer.add_copy(WORDS, text.as_bytes());
        writer.add_copy(WORD_ENDS, &ends);
        if let Some(subwords) = &table.subwords {
            writer.add_copy(PIECE_TOKENIZER, subwords.definition.as_bytes());
            writer.add_copy(PIECE_ROWS, &subwords.rows);
        }
    }

    /// The word vectors of a model file, if it has any.
    pub fn read_from(file: &TensorFile, monitor: &Monitor) -> Result<Option<Self>> {
        let section = file.section::<Section>(SECTION)?;
        section.map(|section| read_whole(file, section, monitor)).transpose()
    }
}

/// The vectors of a model file of any kind, or those of them that `options` ask for.
pub(super) fn read(
    file: &TensorFile,
    options: &ReadOptions,
    monitor: &Monitor,
) -> Result<WordVectors> {
    file.verify(monitor)?;
    let section = file.section::<Section>(SECTION)?;
    let section = section.ok_or_else(|| file.error("this model holds no word vectors"))?;
    if options.limit.is_none() && options.words.is_none() {
        return read_whole(file, section, monitor);
    }
    if section.subwords {
        return Err(Error::Invalid("limit and words do not apply to a subword table".into()));
    }
    let (words, [_, dim]) = read_words(file, monitor)?;
    let (mut rows, mut values) = (Rows::new(dim, options, 0), vec![0.0; dim]);
    let matrix = file.info(MATRIX)?;
    for (row, word) in words.iter().enumerate() {
        if rows.wants(word) {
            monitor.check()?;
            file.read_values(matrix, row * dim, &mut values)?;
            check_finite(file, &values)?;
            rows.push(word, &values)?;
        }
    }
    Ok(rows.finish().with_tokenizer(Tokenizer::new(section.tokenizer)))
}

fn read_whole(file: &TensorFile, section: Section, monitor: &Monitor) -> Result<WordVectors> {
    let (words, [rows, dim]) = read_words(file, monitor)?;
    let mut subwords = None;
    if section.subwords {
        let pieces = Subwords::new(file.text(PIECE_TOKENIZER, monitor)?)
            .map_err(|problem| file.error(problem))?;
        subwords.insert(pieces).rows = file.values(PIECE_ROWS, monitor)?;
    }
    if subwords.iter().flat_map(|it| &it.rows).any(|&row| row as usize >= rows) {
        return Err(mismatch(file));
    }
    let values: Box<dyn AsRef<[f32]> + Send + Sync> = match file.mapped(MATRIX)? {
        Some(mapped) => Box::new(mapped),
        None => Box::new(file.checked_values(MATRIX, monitor, |it| check_finite(file, it))?),
    };
    let vectors = WordVectors::from_table(Table { words, dim, values, subwords });
    Ok(vectors.with_tokenizer(Tokenizer::new(section.tokenizer)))
}

/// The words, and the shape of a matrix that has a row for each.
fn read_words(file: &TensorFile, monitor: &Monitor) -> Result<(Vocabulary, [usize; 2])> {
    let &[rows, dim] = file.info_of::<f32>(MATRIX)?.shape.as_slice() else {
        return Err(mismatch(file));
    };
    let (text, ends) = (file.text(WORDS, monitor)?, file.values::<u64>(WORD_ENDS, monitor)?);
    check_dim(dim).and(check_words(ends.len())).map_err(|problem| file.error(problem))?;
    if ends.len() > rows || ends.last().map_or(0, |&end| end as usize) != text.len() {
        return Err(mismatch(file));
    }
    memory::claim::<u8>(ends.len(), Vocabulary::BYTES_PER_WORD)?;
    let (mut words, mut start) = (Vocabulary::with_capacity(ends.len()), 0);
    for end in ends {
        monitor.check()?;
        let word = text.get(start..end as usize);
        word.filter(|word| words.insert(word)).ok_or_else(|| mismatch(file))?;
        start = end as usize;
    }
    Ok((words, [rows, dim]))
}

fn mismatch(file: &TensorFile) -> Error {
    file.error("damaged (its words do not match its vectors)")
}

fn check_finite(file: &TensorFile, values: &[f32]) -> Result<()> {
    if all_finite(values) { Ok(()) } else { Err(file.error("damaged (a vector is not finite)")) }
}
