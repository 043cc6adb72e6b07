//! Word vectors inside a model file. The matrix stays in the mapped file.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::model_file::{ModelWriter, TensorFile};
use crate::text::{Tokenizer, TokenizerSettings, Vocabulary};
use crate::vectors::WordVectors;
use crate::vectors::subwords::Subwords;
use crate::vectors::table::{Table, check_dim};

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
    pub fn read_from(file: &TensorFile) -> Result<Option<Self>> {
        let Some(section) = file.section::<Section>(SECTION)? else {
            return Ok(None);
        };
        let damaged = || file.error("damaged (its words do not match its vectors)");
        let &[rows, dim] = file.info(MATRIX)?.shape.as_slice() else {
            return Err(damaged());
        };
        check_dim(dim).map_err(|problem| file.error(problem))?;

        let (text, mut start) = (file.text(WORDS)?, 0);
        let mut words = Vocabulary::default();
        for &end in file.values::<u64>(WORD_ENDS)? {
            text.get(start..end as usize).filter(|word| words.insert(word)).ok_or_else(damaged)?;
            start = end as usize;
        }
        let mut subwords = None;
        if section.subwords {
            let pieces = Subwords::new(file.text(PIECE_TOKENIZER)?.to_owned())
                .map_err(|problem| file.error(problem))?;
            subwords.insert(pieces).rows = file.values(PIECE_ROWS)?.to_vec();
        }
        if words.len() > rows
            || subwords.iter().flat_map(|it| &it.rows).any(|&row| row as usize >= rows)
        {
            return Err(damaged());
        }
        let table = Table { words, dim, values: Box::new(file.mapped(MATRIX)?), subwords };
        Ok(Some(Self::from_table(table).with_tokenizer(Tokenizer::new(section.tokenizer))))
    }
}
