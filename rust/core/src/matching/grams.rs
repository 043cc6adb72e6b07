//! A text as a unit vector over its character 3-grams: TF-IDF with sublinear counts.

use hashbrown::HashMap;

use super::distinct::Distinct;
use super::index::{Entry, ONE};
use crate::parallel::{self, Monitor};
use crate::text::{Text, Tokenizer, Tokens};
use crate::vectors::inverse_frequency;
use crate::{Result, memory};

/// Three characters of 21 bits each, so no two grams collide.
type Gram = u64;

/// The bit that three characters leave free. It sets a gram apart from the number of a known one.
const UNNUMBERED: Gram = 1 << 63;

/// Buffers that serve one text after another.
#[derive(Default)]
pub(super) struct Reader {
    tokenizer: Tokenizer,
    closed: String,
    tokens: Tokens,
    grams: Vec<Gram>,
    weights: Vec<(Gram, f64)>,
    entries: Vec<Entry>,
}

impl Reader {
    /// The grams of each word, which has a space on either side.
    fn read(&mut self, text: &str) -> Result<&mut [Gram]> {
        close_up(text, &self.tokenizer, &mut self.closed);
        self.tokenizer.tokenize(Text::Raw(&self.closed), &mut self.tokens);
        self.grams.clear();
        if text.len() > self.grams.capacity() {
            memory::reserve(&mut self.grams, text.len())?;
        }
        let extend = |gram: Gram, c: char| gram << 21 | Gram::from(c) | UNNUMBERED;
        for token in self.tokens.iter() {
            let mut characters = token.text.chars();
            let mut gram = extend(Gram::from(' '), characters.next().unwrap_or(' '));
            for c in characters {
                gram = extend(gram, c);
                self.grams.push(gram);
            }
            self.grams.push(extend(gram, ' '));
        }
        Ok(&mut self.grams)
    }
}

/// Copies a text without the marks inside its words, so that `KX-TG/1032` is read as `KXTG1032`.
fn close_up(text: &str, tokenizer: &Tokenizer, closed: &mut String) {
    const MARKS: [char; 5] = ['-', '.', '/', '\'', '\u{2010}'];
    // Other spellings of the marks, and accents that stand apart, must be settled first.
    let plain = (!text.is_ascii() || text.contains('&')).then(|| tokenizer.plain_text(text));
    let mut rest = plain.as_deref().unwrap_or(text);
    closed.clear();
    while let Some(at) = rest.find(MARKS) {
        let (before, marked) = rest.split_at(at);
        let (mark, after) = marked.split_at(marked.ceil_char_boundary(1));
        let is_inside =
            before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        closed.extend([before, if is_inside { "" } else { mark }]);
        rest = after;
    }
    closed.push_str(rest);
}

/// The grams of a collection, numbered from the rarest, with their inverse document frequencies.
pub(super) struct Grams {
    numbers: HashMap<Gram, u32>,
    /// One more than there are grams: the last is for any that the collection lacks.
    weights: Vec<f64>,
}

impl Grams {
    /// A text counts once for each of its rows, unless it has no word.
    pub fn new(column: &Distinct, monitor: &Monitor) -> Result<Self> {
        let parts = parallel::map(column.parts(parallel::threads()), |part| -> Result<_> {
            // For each gram, the rows that hold it and the last text that did.
            let mut counts: HashMap<Gram, (u32, u32)> = HashMap::new();
            let (mut reader, mut rows) = (Reader::default(), 0);
            for text in part {
                monitor.check()?;
                let grams = reader.read(column.text(text))?;
                let (known, copies) = (counts.len(), column.rows.get(text).len());
                rows += if grams.is_empty() { 0 } else { copies };
                for &gram in &*grams {
                    let (count, last) = counts.entry(gram).or_insert((0, u32::MAX));
                    *count += copies as u32 * u32::from(*last != text as u32);
                    *last = text as u32;
                }
                if counts.len() > known {
                    memory::claim::<[Gram; 8]>(counts.len() - known, 1)?;
                }
            }
            Ok((counts, rows))
        });
        let (mut numbers, mut rows) = (HashMap::<Gram, u32>::new(), 0);
        for part in parts {
            let (counts, more_rows) = part?;
            numbers.reserve(counts.len().saturating_sub(numbers.len()));
            counts.iter().for_each(|(&gram, it)| *numbers.entry(gram).or_default() += it.0);
            rows += more_rows;
        }
        let mut ranked: Vec<_> = numbers.iter_mut().map(|(&gram, it)| (*it, gram, it)).collect();
        ranked.sort_unstable_by_key(|it| (it.0, it.1));
        let mut weights = Vec::with_capacity(ranked.len() + 1);
        for (count, _, number) in ranked {
            *number = weights.len() as u32;
            weights.push(inverse_frequency(count, rows as u64));
        }
        weights.push(inverse_frequency(0, rows as u64));
        Ok(Self { numbers, weights })
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// The known grams, rarest first. The others still count towards the vector's length.
    pub fn vector<'a>(&self, text: &str, reader: &'a mut Reader) -> Result<&'a [Entry]> {
        for gram in reader.read(text)? {
            *gram = self.numbers.get(gram).map_or(*gram, |&number| number.into());
        }
        let (Reader { grams, weights, entries, .. }, unknown) = (reader, self.len() as Gram);
        grams.sort_unstable();
        weights.clear();
        weights.extend(grams.chunk_by(Gram::eq).map(|equal| {
            let count = if equal.len() == 1 { 1.0 } else { 1.0 + (equal.len() as f64).ln() };
            (equal[0], count * self.weights[equal[0].min(unknown) as usize])
        }));
        let scale = f64::from(ONE) / weights.iter().map(|it| it.1 * it.1).sum::<f64>().sqrt();
        entries.clear();
        // Rounded up, so that a vector's product with itself is never short of 1.
        entries.extend(
            weights.iter().take_while(|it| it.0 < unknown).map(|&(gram, weight)| Entry {
                id: gram as u32,
                weight: (weight * scale) as u32 + 1,
            }),
        );
        Ok(entries)
    }
}
