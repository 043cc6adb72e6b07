//! Word vectors inside a model file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ReadOptions, Rows};
use crate::limits::{check_dim, check_words};
use crate::model_file::{ModelWriter, TensorFile};
use crate::parallel::Monitor;
use crate::text::{Tokenizer, TokenizerSettings, Vocabulary};
use crate::vectors::subwords::Subwords;
use crate::vectors::table::{Table, all_finite};
use crate::vectors::weighting::Weighting;
use crate::vectors::{Spelling, WordVectors};
use crate::{Error, Result, memory};

const SECTION: &str = "vectors";
const MATRIX: &str = "vectors.matrix";
const WORDS: &str = "vectors.words";
const WORD_ENDS: &str = "vectors.word_ends";
const PIECE_TOKENIZER: &str = "vectors.piece_tokenizer";
const PIECE_ROWS: &str = "vectors.piece_rows";
const CHAR_NGRAMS: &str = "vectors.char_ngrams";
const TEXT_COUNTS: &str = "vectors.text_counts";
const CENTRE: &str = "vectors.centre";

#[derive(Serialize, Deserialize)]
struct Section {
    tokenizer: TokenizerSettings,
    subwords: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    char_ngrams: Option<CharNgrams>,
    /// How many texts the weights come from.
    #[serde(skip_serializing_if = "Option::is_none")]
    weighted_texts: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct CharNgrams {
    lengths: [usize; 2],
    first_row: u32,
}

impl WordVectors {
    pub fn write_to<'a>(&'a self, writer: &mut ModelWriter<'a>) {
        let table = &*self.table;
        let section = Section {
            tokenizer: self.tokenizer().settings().clone(),
            subwords: self.is_open(),
            char_ngrams: (table.spelling.as_ref())
                .map(|(it, first_row)| CharNgrams { lengths: it.lengths(), first_row: *first_row }),
            weighted_texts: self.weighting.as_ref().map(|it| it.texts),
        };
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
        if let Some((spelling, _)) = &table.spelling {
            writer.add_copy(CHAR_NGRAMS, spelling.hashes());
        }
        if let Some(weighting) = &self.weighting {
            let mut counts: Vec<_> = weighting.text_counts.iter().map(|(&a, &b)| [a, b]).collect();
            counts.sort_unstable();
            writer.add_copy(TEXT_COUNTS, counts.as_flattened());
            writer.add_copy(CENTRE, &weighting.centre);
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
            rows.push(word.as_bytes(), &values)?;
        }
    }
    complete(rows.finish(), file, section, monitor)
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
    let mut spelling = None;
    if let Some(CharNgrams { lengths, first_row }) = section.char_ngrams {
        let hashes = file.values(CHAR_NGRAMS, monitor)?;
        if first_row as usize + hashes.len() > rows {
            return Err(mismatch(file));
        }
        spelling = Some((Spelling::new(lengths, hashes).map_err(|it| file.error(it))?, first_row));
    }
    let values: Box<dyn AsRef<[f32]> + Send + Sync> = match file.mapped(MATRIX)? {
        Some(mapped) => Box::new(mapped),
        None => Box::new(file.checked_values(MATRIX, monitor, |it| check_finite(file, it))?),
    };
    let vectors = WordVectors::from_table(Table { words, dim, values, subwords, spelling });
    complete(vectors, file, section, monitor)
}

/// Adds the tokenizer and any weighting.
fn complete(
    mut vectors: WordVectors,
    file: &TensorFile,
    section: Section,
    monitor: &Monitor,
) -> Result<WordVectors> {
    if let Some(texts) = section.weighted_texts {
        let centre = file.checked_values(CENTRE, monitor, |it| check_finite(file, it))?;
        if centre.len() != vectors.dim() {
            return Err(mismatch(file));
        }
        let counts = file.values::<u32>(TEXT_COUNTS, monitor)?;
        let text_counts = counts.as_chunks().0.iter().map(|&[hash, count]| (hash, count)).collect();
        vectors.weighting = Some(Arc::new(Weighting { text_counts, texts, centre }));
    }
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
