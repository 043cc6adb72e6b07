//! Batches of rows in, one stream of token ids out. Where the batches end makes no difference.

use std::mem::replace;
use std::ops::Range;

use serde::Deserialize;

use super::dictionary::{Counts, Dictionary, LABEL, Symbols};
use super::spill::{Spill, Stored};
use super::{Dataset, Task};
use crate::parallel::Monitor;
use crate::space::Start;
use crate::space::layout::Layout;
use crate::space::model::{REVERSE, symbols};
use crate::space::random::{Purpose, Random};
use crate::text::{Corpus, Text, Tokenizer, Vocabulary};
use crate::{Error, Result};

#[derive(Deserialize)]
pub struct ReadingSettings {
    pub task: Task,
    pub min_count: u64,
    pub min_count_label: u64,
    /// The share of rows, or of groups, set aside for validation.
    pub held_out_share: f32,
    pub seed: u64,
    /// Token ids past this many bytes go to a file.
    pub max_memory: usize,
}

/// Columns of equal length.
pub struct Batch<'a> {
    /// A text, an item, or the three symbols of a triple.
    pub first: &'a [Text<'a>],
    /// Labels, a second text, or the key of a group; empty if the task has none of these.
    pub second: &'a [Text<'a>],
    pub weights: Option<&'a [f32]>,
    /// One for each element of each row of `first`. Given for every batch, or for none.
    pub feature_weights: Option<&'a [f32]>,
    pub held_out: bool,
}

#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub ids: &'a [u32],
    /// Empty if all are one.
    pub weights: &'a [f32],
}

impl Document<'_> {
    #[inline]
    pub fn weight(&self, place: usize) -> f32 {
        self.weights.get(place).copied().unwrap_or(1.0)
    }
}

/// The documents of every row, end to end.
pub struct Stream {
    ids: Stored<u32>,
    weights: Stored<f32>,
    ends: Vec<usize>,
}

impl Stream {
    #[inline]
    pub fn ids(&self) -> &[u32] {
        self.ids.values()
    }

    #[inline]
    pub fn range(&self, document: usize) -> Range<usize> {
        document.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[document]
    }

    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Document<'_> {
        let weights = self.weights.values().get(range.clone()).unwrap_or_default();
        Document { ids: &self.ids()[range], weights }
    }

    /// The documents that have a token in `tokens`, and any empty ones between them.
    pub fn documents_in(&self, tokens: Range<usize>) -> impl Iterator<Item = usize> {
        let first = self.ends.partition_point(|&end| end <= tokens.start);
        (first..self.ends.len())
            .take_while(move |&document| self.range(document).start < tokens.end)
    }
}

#[derive(Clone, Copy)]
pub struct Row {
    pub weight: f32,
    pub group: Option<u32>,
    pub held_out: bool,
    /// Whether its second column is null, which unlike an empty list says nothing of its labels.
    pub is_unanswered: bool,
}

/// One column of a batch as token ids.
#[derive(Default)]
struct Coded {
    ids: Vec<u32>,
    weights: Vec<f32>,
    ends: Vec<usize>,
}

impl Coded {
    fn document(&self, row: usize) -> Document<'_> {
        let range = row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row];
        let weights = self.weights.get(range.clone()).unwrap_or_default();
        Document { ids: &self.ids[range], weights }
    }
}

pub struct Reader {
    settings: ReadingSettings,
    tokenizer: Tokenizer,
    start: Start,
    words: Symbols,
    labels: Symbols,
    counts: Counts,
    has_label_sets: bool,
    groups: Vocabulary,
    ids: Spill<u32>,
    weights: Spill<f32>,
    ends: Vec<usize>,
    rows: Vec<Row>,
}

impl Reader {
    pub fn new(settings: ReadingSettings, tokenizer: Tokenizer, start: Start) -> Self {
        Self {
            tokenizer,
            words: start.table().map(|it| Symbols::inheriting(it.words())).unwrap_or_default(),
            labels: start.labels().map(Symbols::inheriting).unwrap_or_default(),
            start,
            counts: Counts::default(),
            has_label_sets: false,
            groups: Vocabulary::default(),
            ids: Spill::new(settings.max_memory),
            weights: Spill::new(settings.max_memory),
            ends: Vec::new(),
            rows: Vec::new(),
            settings,
        }
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        let task = self.settings.task;
        self.check(batch)?;
        let first = match task {
            Task::Graph => self.code_triples(batch.first),
            Task::Page => self.code_labels(batch.first, batch.feature_weights),
            _ => self.code_words(batch.first, batch.feature_weights)?,
        };
        let second = match task {
            Task::Tag => Some(self.code_label_sets(batch.second)),
            Task::Pair => Some(self.code_words(batch.second, None)?),
            _ => None,
        };
        self.counts.resize(&self.words, &self.labels);
        let is_weighted = batch.feature_weights.is_some();
        for index in 0..batch.first.len() {
            let row = self.describe(batch, index);
            if task == Task::Graph {
                self.push_triple(first.document(index).ids, row);
                continue;
            }
            self.rows.push(row);
            for column in std::iter::once(&first).chain(&second) {
                self.push(column.document(index), is_weighted, !row.held_out);
            }
        }
        self.ids.relieve()?;
        self.weights.relieve()
    }

    fn check(&self, batch: &Batch) -> Result<()> {
        let rows = batch.first.len();
        let has_second = !matches!(self.settings.task, Task::Graph | Task::Word);
        let elements = || batch.first.iter().map(|text| symbols(text).len()).sum::<usize>();
        if (has_second && batch.second.len() != rows)
            || batch.weights.is_some_and(|weights| weights.len() != rows)
            || batch.feature_weights.is_some_and(|weights| weights.len() != elements())
        {
            return Err(Error::Invalid("the columns of a batch differ in length".to_owned()));
        }
        if self.rows.len() + 2 * rows > Layout::MAX_ROWS {
            return Err(Error::Invalid("there are too many rows: the limit is 2**31".to_owned()));
        }
        Ok(())
    }

    fn describe(&mut self, batch: &Batch, index: usize) -> Row {
        let group = match batch.second.get(index) {
            Some(Text::Raw(key)) if self.settings.task.is_grouped() => {
                Some(self.groups.intern(*key))
            }
            _ => None,
        };
        let unit = group.map_or(self.rows.len() as u64, u64::from);
        let draw = Random::new(self.settings.seed, Purpose::HoldOut, &[unit]).fraction();
        Row {
            weight: batch.weights.map_or(1.0, |weights| weights[index]),
            group,
            held_out: batch.held_out || draw < self.settings.held_out_share,
            is_unanswered: batch.second.get(index).is_some_and(Text::is_null),
        }
    }

    fn push(&mut self, document: Document, is_weighted: bool, is_counted: bool) {
        self.ids.recent.extend_from_slice(document.ids);
        self.ends.push(self.ids.len());
        if is_weighted {
            let weights = document.weights.iter().copied().chain(std::iter::repeat(1.0));
            self.weights.recent.extend(weights.take(document.ids.len()));
        }
        if is_counted {
            self.counts.add(document.ids);
        }
    }

    /// A triple gives a row for each direction. Counting the queries counts each symbol once.
    fn push_triple(&mut self, ids: &[u32], row: Row) {
        for [query, answer] in [[0..2, 2..3], [2..4, 0..1]] {
            self.rows.push(row);
            for (range, is_counted) in [(query, !row.held_out), (answer, false)] {
                let ids = ids.get(range).unwrap_or_default();
                self.push(Document { ids, weights: &[] }, false, is_counted);
            }
        }
    }

    fn code_words(&mut self, texts: &[Text], weights: Option<&[f32]>) -> Result<Coded> {
        let Some(weights) = weights else {
            return self.tokenize(texts);
        };
        // Element by element, so that a dropped stop word takes its weight along.
        let elements = texts.iter().flat_map(|text| symbols(text).chunks(1));
        let mut coded = self.tokenize(&elements.map(Text::Split).collect::<Vec<_>>())?;
        for (&end, &weight) in coded.ends.iter().zip(weights) {
            coded.weights.resize(end, weight);
        }
        let mut seen = 0usize;
        let row_end = |text| {
            seen += symbols(text).len();
            seen.checked_sub(1).map_or(0, |last| coded.ends[last])
        };
        coded.ends = texts.iter().map(row_end).collect();
        Ok(coded)
    }

    fn tokenize(&mut self, texts: &[Text]) -> Result<Coded> {
        let corpus = Corpus::new(texts, &self.tokenizer, &Monitor::default())?;
        let ids: Vec<u32> = corpus.words().iter().map(|it| self.words.symbols.intern(it)).collect();
        let mut coded =
            Coded { ids: crate::memory::with_capacity(corpus.token_count()), ..Coded::default() };
        for text in corpus.texts() {
            coded.ids.extend(text.iter().map(|&id| ids[id as usize]));
            coded.ends.push(coded.ids.len());
        }
        Ok(coded)
    }

    fn code_labels(&mut self, rows: &[Text], weights: Option<&[f32]>) -> Coded {
        let mut coded = Coded::default();
        let mut weights = weights.into_iter().flatten();
        for row in rows {
            for &label in symbols(row) {
                let weight = weights.next();
                if !label.is_empty() {
                    coded.ids.push(LABEL | self.labels.symbols.intern(label));
                    coded.weights.extend(weight);
                }
            }
            coded.ends.push(coded.ids.len());
        }
        coded
    }

    /// A label that a row repeats counts once.
    fn code_label_sets(&mut self, rows: &[Text]) -> Coded {
        let (listed, mut coded) = (self.code_labels(rows, None), Coded::default());
        let mut last_rows = vec![usize::MAX; self.labels.symbols.len()];
        for row in 0..rows.len() {
            let is_new = |id: &&u32| replace(&mut last_rows[(*id & !LABEL) as usize], row) != row;
            coded.ids.extend(listed.document(row).ids.iter().filter(is_new));
            coded.ends.push(coded.ids.len());
            self.has_label_sets |= coded.document(row).ids.len() > 1;
        }
        coded
    }

    /// Head, relation, tail and reverse relation; nothing where one is missing.
    fn code_triples(&mut self, rows: &[Text]) -> Coded {
        let mut coded = Coded::default();
        for row in rows {
            if let triple @ &[head, relation, tail] = symbols(row)
                && !triple.contains(&"")
            {
                coded.ids.extend([
                    LABEL | self.labels.symbols.intern(head),
                    self.words.symbols.intern(relation),
                    LABEL | self.labels.symbols.intern(tail),
                    self.words.symbols.intern([relation, REVERSE].concat().as_str()),
                ]);
            }
            coded.ends.push(coded.ids.len());
        }
        coded
    }

    /// Whether a row so far has had several labels.
    pub fn has_label_sets(&self) -> bool {
        self.has_label_sets
    }

    /// With `keeps_unlabelled`, a text with an empty set of labels is an example too.
    pub fn finish(self, keeps_unlabelled: bool) -> Result<Dataset> {
        let ReadingSettings { task, min_count, min_count_label, .. } = self.settings;
        let min_counts = [min_count, min_count_label];
        let stream =
            Stream { ids: self.ids.finish()?, weights: self.weights.finish()?, ends: self.ends };
        Ok(Dataset {
            task,
            tokenizer: self.tokenizer,
            start: self.start,
            dictionary: Dictionary::new([self.words, self.labels], self.counts, min_counts),
            stream: stream.into(),
            training: Default::default(),
            validation: Default::default(),
            rows: self.rows,
            keeps_unlabelled,
        }
        .sorted())
    }
}
