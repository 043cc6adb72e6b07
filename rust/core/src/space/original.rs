//! The binary model files of StarSpace and ruimtehol.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Take};
use std::path::Path;

use serde::Serialize;

use crate::limits::{self, LINE_BYTES};
use crate::parallel::Monitor;
use crate::text::Vocabulary;
use crate::vectors::WordVectors;
use crate::{Error, Result, memory};

/// What a file says of its training.
#[derive(Serialize)]
pub struct Header {
    pub mode: i32,
    pub file_format: String,
    pub similarity: String,
    pub ngrams: usize,
    pub buckets: usize,
    pub share_embeddings: bool,
    /// As written, with their prefix.
    pub labels: Vec<String>,
    /// For each word, then each label.
    pub counts: Vec<i64>,
}

/// The header, and the words with every row of the model.
pub fn read(path: &Path, monitor: &Monitor) -> Result<(Header, WordVectors)> {
    let file = File::open(path).map_err(Error::io(path))?;
    let len = file.metadata().map_err(Error::io(path))?.len();
    let rest = BufReader::with_capacity(1 << 18, file).take(len);
    Parser { path, rest, taken: Vec::new(), monitor }.model()
}

struct Parser<'a> {
    path: &'a Path,
    rest: Take<BufReader<File>>,
    /// The bytes read last.
    taken: Vec<u8>,
    monitor: &'a Monitor,
}

impl Parser<'_> {
    fn model(&mut self) -> Result<(Header, WordVectors)> {
        let is_2018 = match self.until(0)? {
            b"STARSPACE-2018-2" => true,
            b"STARSPACE-2017-2" => false,
            _ => return Err(self.error("its version is neither 2017-2 nor 2018-2")),
        };
        let dim = self.count("dimension")?;
        // Epochs, two minimum counts and two numbers of negatives.
        self.take(5 * 4)?;
        let (ngrams, buckets) = (self.count("ngram length")?, self.count("number of buckets")?);
        let mode = i32::from_le_bytes(self.array()?);
        let [shared, _uses_weights] = self.array()?;
        self.take(usize::from(is_2018))?; // The weight separator.
        let (file_format, similarity) = (self.string()?, self.string()?);
        self.take(4 * usize::from(is_2018))?; // The batch size.
        let size = self.count("dictionary size")?;
        let (word_count, label_count) = (self.count("word count")?, self.count("label count")?);
        self.take(8)?; // The number of tokens.
        if !(1..=limits::DIM).contains(&dim) || size != word_count + label_count {
            return Err(self.error("its sizes do not agree"));
        }
        limits::check_words(size).map_err(|problem| self.error(problem))?;

        let (mut words, mut labels) = (Vocabulary::default(), Vocabulary::default());
        let mut counts = Vec::new();
        for entry in 0..size {
            self.monitor.check()?;
            let mut symbol = String::from_utf8_lossy(self.until(0)?).into_owned();
            counts.push(i64::from_le_bytes(self.array()?));
            if self.array()? != [u8::from(entry >= word_count)] {
                return Err(self.error("its words and labels are out of order"));
            }
            // Symbols that are not UTF-8 can come out equal, and each must keep its row.
            let symbols = if entry < word_count { &mut words } else { &mut labels };
            while !symbols.insert(&symbol) {
                symbol = format!("{symbol}\u{fffd}{entry}");
            }
        }

        let buckets = if ngrams > 1 { buckets } else { 0 };
        let (rows, sides) = (size + buckets, if shared == 0 { 2 } else { 1 });
        // A number takes at least two bytes, so the header cannot ask for more than the file holds.
        if sides * rows * dim > self.rest.limit() as usize / 2 {
            return Err(self.cut_off());
        }
        memory::claim::<f32>(sides * rows, dim)?;
        let mut values = memory::with_capacity(sides * rows * dim);
        (0..sides).try_for_each(|_| self.matrix(rows, dim, &mut values))?;
        let header = Header {
            mode,
            file_format,
            similarity,
            ngrams,
            buckets,
            share_embeddings: shared != 0,
            labels: labels.iter().map(str::to_owned).collect(),
            counts,
        };
        Ok((header, WordVectors::with_extra_rows(words, values, dim)))
    }

    /// Reads `[2,2]((a,b),(c,d))`.
    fn matrix(&mut self, rows: usize, dim: usize, values: &mut Vec<f32>) -> Result<()> {
        if self.until(b'(')?.trim_ascii_start() != format!("[{rows},{dim}]").as_bytes() {
            return Err(self.wrong_shape());
        }
        for row in 0..rows {
            self.monitor.check()?;
            self.expect(if row == 0 { b"(" } else { b",(" })?;
            let mut rest = self.until(b')')?;
            for column in 1..=dim {
                let parsed = fast_float2::parse_partial::<f32, _>(rest).ok();
                let Some((value, len)) = parsed.filter(|(value, _)| value.is_finite()) else {
                    return Err(self.error(format!("row {row} has a value that is not a number")));
                };
                values.push(value);
                rest = match &rest[len..] {
                    [b',', rest @ ..] if column < dim => rest,
                    [] if column == dim => &[],
                    _ => return Err(self.wrong_shape()),
                };
            }
        }
        self.expect(b")")
    }

    fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::format(self.path.display(), format!("a damaged StarSpace model ({problem})"))
    }

    fn cut_off(&self) -> Error {
        self.error("it is cut off")
    }

    fn wrong_shape(&self) -> Error {
        self.error("its matrix does not have the shape of its header")
    }

    fn take(&mut self, len: usize) -> Result<&[u8]> {
        if len > LINE_BYTES.min(self.rest.limit() as usize) {
            return Err(self.cut_off());
        }
        self.taken.resize(len, 0);
        self.rest.read_exact(&mut self.taken).map_err(Error::io(self.path))?;
        Ok(&self.taken)
    }

    fn expect(&mut self, bytes: &[u8]) -> Result<()> {
        if self.take(bytes.len())? == bytes { Ok(()) } else { Err(self.wrong_shape()) }
    }

    fn until(&mut self, end: u8) -> Result<&[u8]> {
        self.taken.clear();
        let mut line = (&mut self.rest).take(LINE_BYTES as u64);
        line.read_until(end, &mut self.taken).map_err(Error::io(self.path))?;
        self.taken.strip_suffix(&[end]).ok_or_else(|| self.cut_off())
    }

    fn array<const LEN: usize>(&mut self) -> Result<[u8; LEN]> {
        Ok(self.take(LEN)?.try_into().expect("LEN bytes"))
    }

    fn count(&mut self, name: &str) -> Result<usize> {
        let value = i32::from_le_bytes(self.array()?);
        usize::try_from(value).map_err(|_| self.error(format!("its {name} is {value}")))
    }

    fn string(&mut self) -> Result<String> {
        let len = usize::try_from(u64::from_le_bytes(self.array()?)).unwrap_or(usize::MAX);
        Ok(String::from_utf8_lossy(self.take(len)?).into_owned())
    }
}
