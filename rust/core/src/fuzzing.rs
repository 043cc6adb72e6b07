//! What must hold of each parser for any bytes at all. The targets in `fuzz/` run these checks
//! under libFuzzer, and the tests below run them on seeded damage to valid files.

use std::path::Path;

use crate::delimited::split_clean;
use crate::model_file::{ModelWriter, TensorFile};
use crate::parallel::Monitor;
use crate::space::original;
use crate::text::plain::{tokenize, tokenize_plainly};
use crate::text::{Corpus, Split, Text, Tokenizer, TokenizerSettings};
use crate::vectors::WordVectors;
use crate::vectors::formats::{self, ReadOptions};

/// The fast paths give the tokens of the general one, and each token is UTF-8. Each is found in the
/// plain text, and a table of some of the text's own spellings can read it.
pub fn tokenizer(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for split in [Split::Words, Split::Whitespace] {
        for (lowercase, version) in
            [(true, 1), (false, 1), (true, 2), (false, 2), (true, 3), (false, 3)]
        {
            let settings = TokenizerSettings { lowercase, split, version, ..Default::default() };
            let tokens = tokenize(&text, &settings);
            assert!(
                tokens.iter().all(|it| !it.is_empty() && str::from_utf8(it.as_bytes()).is_ok())
            );
            assert_eq!(tokens, tokenize_plainly(&text, &settings));
        }
    }
    let cased = Tokenizer::new(TokenizerSettings { lowercase: false, ..Default::default() });
    let plain = cased.plain_text(&text);
    assert!(tokenize(&text, cased.settings()).iter().all(|token| plain.contains(token)));

    let spellings = text.split(' ').step_by(2).chain(text.split_inclusive(|_| true).step_by(3));
    let words: Vec<String> = spellings.map(String::from).collect();
    let vectors = WordVectors::new(&words, &vec![1.0; words.len()], 1).unwrap();
    let corpus = Corpus::with_negation(&[Text::Raw(&text)], &vectors, &Monitor::default()).unwrap();
    assert_eq!(corpus.marks(0).len(), corpus.token_count());
    assert!(corpus.words().iter().all(|word| !word.is_empty()));
}

/// A block of CSV is declined, or writing its cells out again gives it back.
pub fn csv_block(bytes: &[u8]) -> bool {
    let block = String::from_utf8_lossy(bytes);
    let is_clean = |(separator, width): (char, usize)| {
        let mut cells = Vec::new();
        let lines = split_clean(&block, separator as u8, width, |at, it| cells.push((at, it)));
        let Some(lines) = lines else { return false };
        assert_eq!((lines, cells.len() % width), (block.matches('\n').count(), 0));
        let mut rest = &*block;
        for (index, (column, cell)) in cells.into_iter().enumerate() {
            let text = block[cell.place].replace("\"\"", "\"");
            assert_eq!((column, cell.is_escaped), (index % width, text.contains('"')));
            let is_quoted = rest.starts_with('"');
            assert!(is_quoted || !text.contains([separator, '"', '\r', '\n']));
            let written =
                if is_quoted { format!("\"{}\"", text.replace('"', "\"\"")) } else { text };
            rest = rest.strip_prefix(&written).unwrap();
            rest = match column + 1 < width {
                true => rest.strip_prefix(separator).unwrap(),
                false if rest.is_empty() => rest,
                false => rest.strip_prefix("\r\n").or(rest.strip_prefix('\n')).unwrap(),
            };
        }
        assert!(rest.is_empty());
        true
    };
    [(',', 1), (',', 2), (',', 3), ('\t', 2)].map(is_clean).contains(&true)
}

/// A vector file is refused, or gives a usable table whose start is what `limit` gives.
/// Like the checks below, this says whether the file was accepted.
pub fn vector_file(bytes: &[u8]) -> bool {
    with_file(bytes, |path| {
        let read = |limit| {
            formats::read(path, &ReadOptions { limit, ..Default::default() }, &Monitor::default())
        };
        let Ok((vectors, _)) = read(None) else { return false };
        check_usable(&vectors);
        if !vectors.is_open() {
            let (first, _) = read(Some(1)).expect("the start of a readable file");
            assert!(first.words().iter().eq(vectors.words().iter().take(1)));
            assert!(vectors.matrix().starts_with(first.matrix()));
        }
        true
    })
}

/// A model of the original is refused, or has the rows that its header implies.
pub fn starspace_model(bytes: &[u8]) -> bool {
    let read = with_file(bytes, |path| original::read(path, &Monitor::default()));
    let Ok((header, table)) = read else { return false };
    let symbols = table.words().len() + header.labels.len();
    let rows = (symbols + header.buckets) * if header.share_embeddings { 1 } else { 2 };
    assert_eq!((header.counts.len(), table.all_rows().len()), (symbols, rows * table.dim()));
    check_usable(&table);
    true
}

/// A file of ours is refused, or its arrays have their shapes and its vectors are usable.
pub fn model_file(bytes: &[u8]) -> bool {
    let Ok(file) = TensorFile::from_bytes("fuzz", bytes) else { return false };
    let monitor = Monitor::default();
    for name in file.names() {
        if let Ok(values) = file.values::<f64>(&name, &monitor) {
            assert_eq!(values.len(), file.info(&name).unwrap().shape.iter().product::<usize>());
        }
    }
    WordVectors::read_from(&file, &monitor).ok().flatten().inspect(check_usable).is_some()
}

/// A `tokenizer.json`, as hub models and our files hold one, is refused or gives a usable table.
pub fn piece_tokenizer(bytes: &[u8]) -> bool {
    let definition = String::from_utf8_lossy(bytes).into_owned();
    formats::from_pieces(definition, &[0.5; 64], 2).inspect(check_usable).is_ok()
}

fn with_file<T>(bytes: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path())
}

/// It is finite, finds each of its words, embeds any text, and survives saving.
fn check_usable(vectors: &WordVectors) {
    assert!(vectors.all_rows().iter().all(|value| value.is_finite()));
    let words: Vec<&str> = vectors.words().iter().collect();
    assert_eq!(vectors.vectors(&words).unwrap().concat(), vectors.matrix());
    let texts = [Text::Split(&words), Text::Raw("Hailstorms, 1.5 år 🔥")];
    let corpus = Corpus::new(&texts, vectors, &Monitor::default()).unwrap();
    match vectors.embed(&corpus, &Monitor::default()) {
        Ok(embeddings) => assert_eq!(embeddings.len(), 2 * vectors.dim()),
        Err(error) => assert!(error.to_string().contains("tokenizer.json fails on"), "{error}"),
    }

    let (mut writer, mut saved) = (ModelWriter::default(), Vec::new());
    vectors.write_to(&mut writer);
    writer.write(&mut saved).unwrap();
    let file = TensorFile::from_bytes("saved", &saved).unwrap();
    let loaded = WordVectors::read_from(&file, &Monitor::default()).unwrap().unwrap();
    assert!(loaded.words().iter().eq(words) && loaded.all_rows() == vectors.all_rows());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;
    use crate::testing::seeded;

    /// The valid files in a folder of the repository.
    fn samples(folder: &str) -> Vec<Vec<u8>> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
        let mut paths: Vec<_> = folder.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_none_or(|it| it != "json"));
        paths.sort();
        paths.iter().map(|path| std::fs::read(path).unwrap()).collect()
    }

    /// One of the files with a few bytes replaced, added or dropped.
    fn damaged(folder: &str) -> impl Strategy<Value = Vec<u8>> {
        let byte = prop_oneof![any::<u8>(), select(&b"\0\xff\n\r\t \"-.,019e()"[..])];
        let edit =
            (any::<Index>(), prop_oneof![Just(1), 0..4usize], prop::option::weighted(0.8, byte));
        (select(samples(folder)), prop::collection::vec(edit, 1..4)).prop_map(
            |(mut file, edits)| {
                for (at, dropped, added) in edits {
                    let at = at.index(file.len() + 1);
                    file.splice(at..file.len().min(at + dropped), added);
                }
                file
            },
        )
    }

    const TEXTS: &str = "fuzz/seeds/tokenizer";
    const BLOCKS: &str = "fuzz/seeds/csv_block";
    const VECTORS: &str = "fuzz/seeds/vector_file";
    const STARSPACE: &str = "fuzz/seeds/starspace_model";
    const PIECES: &str = "fuzz/seeds/piece_tokenizer";
    const OURS: &str = "tests/saved/format1";

    #[test]
    fn the_undamaged_files_are_accepted() {
        assert!(samples(BLOCKS).iter().all(|file| csv_block(file)));
        assert!(samples(VECTORS).iter().all(|file| vector_file(file)));
        assert!(samples(STARSPACE).iter().all(|file| starspace_model(file)));
        assert!(samples(PIECES).iter().all(|file| piece_tokenizer(file)));
        // One of them is a GAM without word vectors.
        assert_eq!(samples(OURS).iter().filter(|file| !model_file(file)).count(), 1);
    }

    #[test]
    fn every_reader_stops_when_told_to() {
        let stopped = Monitor::default();
        stopped.stop();
        let vectors = |path: &Path| formats::read(path, &ReadOptions::default(), &stopped).err();
        let starspace = |path: &Path| original::read(path, &stopped).err();
        let errors = (samples(VECTORS).into_iter().chain(samples(OURS).pop()))
            .map(|file| with_file(&file, vectors))
            .chain(samples(STARSPACE).into_iter().map(|file| with_file(&file, starspace)));
        errors.for_each(|error| assert!(matches!(error, Some(crate::Error::Interrupted))));
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn damaged_texts(file in damaged(TEXTS)) {
            tokenizer(&file);
        }

        #[test]
        fn damaged_csv_blocks(file in damaged(BLOCKS)) {
            csv_block(&file);
        }

        #[test]
        fn damaged_vector_files(file in damaged(VECTORS)) {
            vector_file(&file);
        }

        #[test]
        fn damaged_starspace_models(file in damaged(STARSPACE)) {
            starspace_model(&file);
        }

        #[test]
        fn damaged_piece_tokenizers(file in damaged(PIECES)) {
            piece_tokenizer(&file);
        }

        #[test]
        fn damaged_model_files(file in damaged(OURS)) {
            model_file(&file);
        }
    }
}
