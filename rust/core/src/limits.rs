//! The stated limits, each well above what real data has. docs/limits.md lists them.
//! What a result may take depends on the machine, and is decided in [`crate::memory`].

use crate::text::Text;
use crate::{Error, Result};

/// The bytes of one text. Corpora such as fil9 come as a single line of 700 MB.
pub const TEXT_BYTES: usize = 1 << 30;
/// The values in a vector.
pub const DIM: usize = 1 << 16;
/// The same for a space that is being trained.
pub const TRAINED_DIM: usize = 1 << 12;
/// The words in a table of vectors.
pub const WORDS: usize = 1 << 28;
/// The words in an ngram: low enough that output stays proportional to input.
pub const NGRAM_ORDER: usize = 32;
/// The buckets of ngram hashes, which are `u32`.
pub const HASH_BUCKETS: u64 = 1 << 32;
/// The buckets of a space that is being trained, each of which is a row.
pub const TRAINED_BUCKETS: usize = 1 << 28;
/// The rows of a space's matrix, and of its training data: a `u32` with a bit to spare.
pub const SPACE_ROWS: usize = 1 << 31;
/// A line of a vector file: room for the most dimensions at full double precision.
pub const LINE_BYTES: usize = 4 << 20;
/// The JSON of a model file, whose length is recognised by its four high bytes being zero.
pub const HEADER_BYTES: usize = u32::MAX as usize;
/// How many times as long the rules of a `tokenizer.json` may make a word.
pub const TOKENIZER_GROWTH: usize = 1000;
/// What any archive may unpack to.
pub const UNPACKED_BYTES: u64 = 256 << 20;
/// Beyond that, how many times its own size. Vectors and text pack by a factor of 2 to 5.
pub const UNPACKED_RATIO: u64 = 100;

/// The most that an archive of `packed` bytes may unpack to.
pub fn most_unpacked(packed: u64) -> u64 {
    packed.saturating_mul(UNPACKED_RATIO).max(UNPACKED_BYTES)
}

pub(crate) fn check_dim(dim: usize) -> std::result::Result<(), String> {
    if (1..=DIM).contains(&dim) {
        return Ok(());
    }
    Err(format!("vectors must have 1 to {DIM} dimensions, not {dim}"))
}

pub(crate) fn check_words(count: usize) -> std::result::Result<(), String> {
    if count <= WORDS { Ok(()) } else { Err(format!("{count} words, over the limit of {WORDS}")) }
}

/// Refuses the first text that is too long. The rows are numbered from `first_row`.
pub fn check_texts(texts: &[Text], column: &str, first_row: usize) -> Result<()> {
    let Some(row) = texts.iter().position(|text| text.size() > TEXT_BYTES + 1) else {
        return Ok(());
    };
    let column = if column.is_empty() { "the texts".into() } else { format!("column {column:?}") };
    Err(Error::Invalid(format!(
        "row {} of {column} has {} bytes, over the limit of {TEXT_BYTES} for one text; split it",
        first_row + row,
        texts[row].size() - 1
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_may_be_as_long_as_the_limit_and_no_longer() {
        let long = "x".repeat(1 << 20);
        let mut words = vec![&long[1..]; TEXT_BYTES >> 20];
        words.push("");
        assert!(check_texts(&[Text::Split(&words)], "", 0).is_ok());
        words[0] = &long;
        let error = check_texts(&[Text::Null, Text::Split(&words)], "body", 40).unwrap_err();
        assert!(error.to_string().starts_with("row 41 of column \"body\" has 1073741825 bytes"));
    }

    #[test]
    fn the_largest_public_tables_pass() {
        // GloVe 840B, as zipped and as unpacked; then the Wikidata table of PyTorch-BigGraph.
        assert!(most_unpacked(2_100_000_000) > 5_700_000_000);
        assert!(check_words(78_000_000).is_ok());
    }
}
