//! Epochs, in batches of blocks.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::TrainingSettings;
use super::block::{Block, Outcome, Tally, Updates};
use super::lexicon::Lexicon;
use super::loss::Loss;
use super::sampling::{LabelRing, Sampler};
use super::start::{add_inherited_ngrams, initial_weights};
use super::team::Team;
use super::weights::{SHELVES, Weights, diverged, padded};
use super::windows::WordOdds;
use crate::parallel::{self, Monitor};
use crate::space::data::{Dataset, Examples, SPAN, Task};
use crate::space::layout::{Layout, Side};
use crate::space::random::{Purpose, Random, Shuffle};
use crate::space::{Calibration, Space, SpaceSettings};
use crate::vectors::WordVectors;
use crate::{Error, Result};

/// For words that are trained beside another task.
const SIDE_NEGATIVES: usize = 16;
/// The multiply-adds in a batch that make up for the coordination of one more thread.
const WORK_PER_THREAD: usize = 1 << 20;
const MAX_BATCH_BYTES: usize = 2 << 30;

/// One model in training.
pub(super) struct Run {
    plan: Plan,
    weights: Weights,
    threads: usize,
    epochs_done: usize,
}

/// All that stays fixed during training. None of it depends on the number of threads.
struct Plan {
    data: Arc<Dataset>,
    settings: TrainingSettings,
    layout: Layout,
    lexicon: Lexicon,
    ring: LabelRing,
    odds: WordOdds,
    /// The examples that share one draw of negatives.
    block_size: usize,
    blocks_per_batch: usize,
}

impl Run {
    /// Unless the settings say how many threads to take, it takes at most `spare_threads`.
    pub fn new(
        data: Arc<Dataset>,
        settings: TrainingSettings,
        spare_threads: usize,
    ) -> Result<Self> {
        let plan = Plan::new(data, settings)?;
        let useful = || plan.useful_threads().min(spare_threads);
        let threads = settings.threads.unwrap_or_else(useful).clamp(1, SHELVES);
        let weights = initial_weights(&plan.data, &plan.lexicon, plan.layout, &settings)?;
        Ok(Self { plan, weights, threads, epochs_done: 0 })
    }

    pub fn data(&self) -> &Dataset {
        &self.plan.data
    }

    pub fn batches_per_epoch(&self) -> usize {
        Epoch::new(&self.plan, &self.plan.data.training, 0)
            .len()
            .div_ceil(self.plan.blocks_per_batch)
    }

    /// Trains for an epoch, or until the time is up, and returns the mean loss.
    pub fn train_epoch(&mut self, deadline: Option<Instant>, monitor: &Monitor) -> Result<f64> {
        let batches = self.batches_per_epoch();
        let Self { plan, weights, threads, epochs_done } = self;
        let (settings, threads) = (&plan.settings, *threads);
        let epoch = Epoch::new(plan, &plan.data.training, *epochs_done as u64);
        let mut batch = Batch::new(plan.blocks_per_batch, threads, threads);
        Team::run(threads, |team| {
            for (step, blocks) in parallel::ranges(epoch.len(), plan.blocks_per_batch).enumerate() {
                monitor.check()?;
                let outcomes = batch.evaluate(team, &epoch, blocks, weights)?;
                let done =
                    (*epochs_done as f64 + step as f64 / batches as f64) / settings.epochs as f64;
                let rate = settings.learning_rate * (1.0 - done).max(0.0) as f32;
                team.for_each(weights.shares(threads), |mut share| {
                    for Outcome { updates, gradients, .. } in outcomes {
                        share.apply(&updates[share.owner].0, gradients.values(), rate, settings);
                    }
                });
                monitor.advance(1);
                if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    break;
                }
            }
            Ok(())
        })?;
        *epochs_done += 1;
        Ok(batch.mean_loss())
    }

    /// The mean loss of the held-out rows, with the same pairs and negatives every time.
    pub fn validation_loss(&self, monitor: &Monitor) -> Result<f64> {
        let epoch = Epoch::new(&self.plan, &self.plan.data.validation, 0);
        let mut batch = Batch::new(self.plan.blocks_per_batch, self.threads, 0);
        Team::run(self.threads, |team| {
            parallel::ranges(epoch.len(), self.plan.blocks_per_batch).try_for_each(|blocks| {
                monitor.check()?;
                batch.evaluate(team, &epoch, blocks, &self.weights).map(drop)
            })
        })?;
        Ok(batch.mean_loss())
    }

    /// The model as it now stands, not calibrated.
    pub fn space(&self) -> Result<Space> {
        let Plan { data, settings: TrainingSettings { space: settings, .. }, .. } = &self.plan;
        // Prediction weighs a label against all others, not against a sample of them.
        let offset = settings.calibration.offset.map(|_| base_offset(data, data.label_count()));
        let settings =
            SpaceSettings { calibration: Calibration { temperature: 1.0, offset }, ..*settings };
        Space::new(self.table()?, data.dictionary.labels.clone(), settings)
    }

    fn table(&self) -> Result<Arc<WordVectors>> {
        let Plan { data, settings, layout, lexicon, .. } = &self.plan;
        let mut matrix = self.weights.to_matrix()?;
        let sides = matrix.chunks_mut(layout.rows_per_side() * settings.dim);
        for (side, rows) in [Side::Query, Side::Answer].into_iter().zip(sides) {
            lexicon.fold_into_words(layout, rows, settings.dim);
            add_inherited_ngrams(data, layout, side, rows);
        }
        let words = data.dictionary.words.clone();
        let spelling = lexicon.spelling.clone().map(|it| (it, layout.char_ngram_row(0)));
        let table = WordVectors::with_spelling(words, matrix, settings.dim, spelling);
        Ok(Arc::new(table.with_tokenizer(data.tokenizer.clone())))
    }
}

impl Plan {
    fn new(data: Arc<Dataset>, mut settings: TrainingSettings) -> Result<Self> {
        let lexicon = Lexicon::new(&data, &settings)?;
        let (words, labels) = (data.dictionary.words.len(), data.label_count());
        let layout = settings.space.layout(words, labels, lexicon.counts.len())?;
        if data.task.ranks_labels() {
            settings.negatives = settings.negatives.min(layout.labels);
        }
        if settings.loss == Loss::Ova {
            settings.space.calibration.offset = Some(base_offset(&data, settings.negatives));
        }
        // A block must be large enough to repay its negatives, and a label is the cheapest kind.
        let repaying = settings.negatives / if data.task.ranks_labels() { 4 } else { 1 };
        let block_size = match data.task {
            Task::Word => SPAN,
            _ => repaying.next_power_of_two().clamp(8, 128).min(settings.batch_size.div_ceil(2)),
        };
        let blocks_per_batch = settings.batch_size.div_ceil(block_size);
        let vectors = blocks_per_batch * (2 * block_size + settings.negatives);
        if vectors * padded(settings.dim) * size_of::<f32>() > MAX_BATCH_BYTES {
            let problem = "a batch would take over 2 GB; lower batch_size, negatives or dim";
            return Err(Error::Invalid(problem.to_owned()));
        }
        let trains_words = data.task == Task::Word || settings.word_weight > 0.0;
        let word_counts = &data.counts()[..if trains_words { layout.words } else { 0 }];
        let odds = WordOdds::new(word_counts, settings.subsample);
        let ring = LabelRing::new(layout.labels, settings.seed);
        Ok(Self { data, settings, layout, lexicon, ring, odds, block_size, blocks_per_batch })
    }

    fn useful_threads(&self) -> usize {
        // Fetching and updating a row takes about as long as this many products with it.
        const ROW_COST: usize = 24;
        let (examples, settings) = (&self.data.training, &self.settings);
        let features = match self.data.task {
            Task::Word => settings.window + 2,
            _ => examples.tokens / examples.rows.len().max(1),
        };
        let rows_per_word = self.layout.ngrams + 8 * usize::from(self.layout.char_ngrams > 0);
        let per_example = 3 * settings.negatives + ROW_COST * features * rows_per_word;
        let work = self.blocks_per_batch * self.block_size * per_example * padded(settings.dim);
        self.blocks_per_batch.min(work / WORK_PER_THREAD)
    }
}

/// The log odds of a right answer against so many wrong ones. With an offset a little below them, a
/// similarity of zero is a clear no, so that the many wrong labels need no pushing away.
fn base_offset(data: &Dataset, negatives: usize) -> f32 {
    let rows = &data.training.rows;
    let answers = rows.iter().map(|&row| data.labels(row).count()).sum::<usize>() as f32;
    let per_row = (answers + 1.0) / (rows.len() as f32 + 2.0);
    let share_wrong = (1.0 - per_row / data.label_count() as f32).max(0.01);
    (per_row / (negatives as f32 * share_wrong)).ln() - 2.0
}

/// The blocks of one pass over some examples: those of the task, mixed with spans of words.
struct Epoch<'a> {
    plan: &'a Plan,
    examples: &'a Examples,
    number: u64,
    task_blocks: usize,
    spans: &'a [u32],
    block_order: Shuffle,
    example_order: Shuffle,
}

impl<'a> Epoch<'a> {
    fn new(plan: &'a Plan, examples: &'a Examples, number: u64) -> Self {
        let is_words = plan.data.task == Task::Word;
        let task_blocks = if is_words { 0 } else { examples.rows.len().div_ceil(plan.block_size) };
        let has_spans = is_words || (plan.settings.word_weight > 0.0 && !examples.held_out);
        let spans = if has_spans { &examples.spans[..] } else { &[] };
        let shuffle =
            |len, purpose| Shuffle::new(len, Random::new(plan.settings.seed, purpose, &[number]));
        let block_order = shuffle(task_blocks + spans.len(), Purpose::BlockOrder);
        let example_order = shuffle(examples.rows.len(), Purpose::ExampleOrder);
        Self { plan, examples, number, task_blocks, spans, block_order, example_order }
    }

    fn len(&self) -> usize {
        self.task_blocks + self.spans.len()
    }

    fn draw(&self, place: usize, block: &mut Block) {
        let (Plan { data, settings, layout, lexicon, ring, odds, block_size, .. }, examples) =
            (self.plan, self.examples);
        let random = Random::new(settings.seed, Purpose::Block, &[self.number, place as u64]);
        let (index, Block { pairs, features, .. }) = (self.block_order.get(place), block);
        let mut sampler =
            Sampler { data, examples, layout: *layout, settings, random, lexicon, features };
        pairs.clear();
        if let Some(span) = index.checked_sub(self.task_blocks) {
            let (negatives, weight) = match data.task {
                Task::Word => (settings.negatives, 1.0),
                _ => (SIDE_NEGATIVES, settings.word_weight),
            };
            sampler.draw_words(self.spans[span] as usize, odds, negatives, weight, pairs);
        } else {
            let places = index * block_size..examples.rows.len().min((index + 1) * block_size);
            sampler.draw(places.map(|place| self.example_order.get(place)), ring, pairs);
        }
    }
}

/// The memory of one batch after another, and their loss so far.
struct Batch {
    outcomes: Vec<Outcome>,
    /// One for each thread, so that it stays in that thread's cache.
    blocks: Vec<Mutex<Block>>,
    tally: Tally,
}

impl Batch {
    /// With no `owners`, only the loss is worked out.
    fn new(blocks: usize, threads: usize, owners: usize) -> Self {
        let outcome =
            |_| Outcome { updates: vec![Updates::default(); owners], ..Outcome::default() };
        Self {
            outcomes: (0..blocks).map(outcome).collect(),
            blocks: (0..threads).map(|_| Mutex::default()).collect(),
            tally: Tally::default(),
        }
    }

    fn evaluate(
        &mut self,
        team: &Team,
        epoch: &Epoch,
        places: std::ops::Range<usize>,
        weights: &Weights,
    ) -> Result<&[Outcome]> {
        let outcomes = &mut self.outcomes[..places.len()];
        team.for_each(places.zip(&mut *outcomes), |(place, outcome)| {
            let thread = rayon::current_thread_index().unwrap_or(0) % self.blocks.len();
            let mut block = self.blocks[thread].lock().unwrap_or_else(PoisonError::into_inner);
            epoch.draw(place, &mut block);
            block.evaluate(weights, &epoch.plan.settings, outcome);
        });
        for outcome in &*outcomes {
            self.tally.loss += outcome.tally.loss;
            self.tally.weight += outcome.tally.weight;
        }
        if self.tally.loss.is_finite() { Ok(outcomes) } else { Err(diverged()) }
    }

    /// NaN if there was no pair.
    fn mean_loss(&self) -> f64 {
        self.tally.loss / self.tally.weight
    }
}
