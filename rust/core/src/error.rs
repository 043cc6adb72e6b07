use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A file whose content is not what it must be. `place` is its name, with the line if known.
    #[error("{place}: {problem}")]
    Format { place: String, problem: String },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("no vector for {}", quoted_list(.0))]
    UnknownWords(Vec<String>),
    #[error(
        "a result of {rows} x {columns} values does not fit in memory; work on fewer rows at a time"
    )]
    TooLarge { rows: usize, columns: usize },
    /// The allocator might grant it, but filling it would get the process killed.
    #[error(
        "this needs {:.2} GB more, which does not fit in memory: the process has {:.2} GB left. \
         Use fewer rows at a time, or a smaller model",
        *.needed as f64 / 1e9, *.available as f64 / 1e9
    )]
    OutOfMemory { needed: u64, available: u64 },
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn format(place: impl ToString, problem: impl ToString) -> Self {
        Self::Format { place: place.to_string(), problem: problem.to_string() }
    }

    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}

/// The first few items in quotes, and how many more there are.
pub(crate) fn quoted_list(items: &[String]) -> String {
    const SHOWN: usize = 10;
    let quoted: Vec<_> = items.iter().take(SHOWN).map(|item| format!("{item:?}")).collect();
    match items.len().saturating_sub(SHOWN) {
        0 => quoted.join(", "),
        more => format!("{} and {more} more", quoted.join(", ")),
    }
}
