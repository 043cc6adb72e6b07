//! Training rows, kept as token ids.

mod dataset;
mod dictionary;
mod reader;
mod spill;

use serde::Deserialize;

pub use dataset::{Dataset, Skipped};
pub(super) use dataset::{Examples, SPAN};
pub(super) use dictionary::Dictionary;
pub(super) use reader::Document;
pub use reader::{Batch, Reader, ReadingSettings};

/// How rows become pairs of a query and its answers.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// A text, and its labels.
    Tag,
    /// A text, and another.
    Pair,
    /// The other items of a group, and one item.
    Page,
    /// The other texts of a group, and one text.
    Doc,
    /// One text, and the others of its group.
    Article,
    /// One text, and another of its group.
    Sentence,
    /// An entity with a relation, and the entity at its other end.
    Graph,
    /// The words around a word, and that word.
    Word,
}

impl Task {
    pub(super) fn ranks_labels(self) -> bool {
        matches!(self, Self::Tag | Self::Page | Self::Graph)
    }

    fn is_grouped(self) -> bool {
        matches!(self, Self::Page | Self::Doc | Self::Article | Self::Sentence)
    }

    fn documents_per_row(self) -> usize {
        if matches!(self, Self::Tag | Self::Pair | Self::Graph) { 2 } else { 1 }
    }
}
