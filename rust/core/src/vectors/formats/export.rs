use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::text::parse_row;
use crate::parallel::{self, Monitor};
use crate::vectors::WordVectors;
use crate::{Error, Result};

/// Writes word2vec text, with the fewest digits that read back to the same floats.
pub fn write_word2vec_text(vectors: &WordVectors, path: &Path, monitor: &Monitor) -> Result<()> {
    if let Some(word) = vectors.words().iter().find(|word| !reads_back(word)) {
        return Err(Error::Invalid(format!(
            "the word {word:?} would not read back from word2vec text"
        )));
    }
    let (count, dim) = (vectors.words().len(), vectors.dim());
    let mut file = File::create(path).map_err(Error::io(path))?;
    writeln!(file, "{count} {dim}").map_err(Error::io(path))?;
    let jobs: Vec<_> = parallel::ranges(count, (1 << 15) / dim).collect();
    for jobs in jobs.chunks(16 * parallel::threads()) {
        let texts = parallel::try_map(jobs, monitor, |rows| {
            let (mut text, mut digits) = (String::new(), ryu::Buffer::new());
            for row in rows.clone() {
                text.push_str(vectors.words().word(row as u32));
                for &value in &vectors.matrix()[row * dim..][..dim] {
                    text.push(' ');
                    text.push_str(digits.format(value));
                }
                text.push('\n');
            }
            text
        })?;
        texts
            .iter()
            .try_for_each(|text| file.write_all(text.as_bytes()))
            .map_err(Error::io(path))?;
    }
    Ok(())
}

fn reads_back(word: &str) -> bool {
    let line = format!("{word} 0");
    !word.contains('\n')
        && parse_row(line.as_bytes().trim_ascii(), &mut [0.0]) == Ok(word.as_bytes())
}
