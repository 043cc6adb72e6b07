//! The rows before the first step.

use super::TrainingSettings;
use super::lexicon::Lexicon;
use super::weights::Weights;
use crate::space::data::Dataset;
use crate::space::layout::{Layout, Side};
use crate::space::random::{Purpose, Random};
use crate::space::{Space, Start};
use crate::{Error, Result};

pub fn initial_weights(
    data: &Dataset,
    lexicon: &Lexicon,
    layout: Layout,
    settings: &TrainingSettings,
) -> Result<Weights> {
    let inherited_dim = data.start.table().map_or(settings.dim, |table| table.dim());
    if inherited_dim != settings.dim {
        return Err(Error::Invalid(format!("dim must be {inherited_dim}, as it is in init")));
    }
    let failure = std::sync::OnceLock::new();
    let weights = Weights::new(layout.rows(), settings.dim, |row, values| {
        let side = if (row as usize) < layout.rows_per_side() { Side::Query } else { Side::Answer };
        let index = row - layout.first_row(side);
        let same = match &data.start {
            Start::Space(space) if index < layout.char_ngram_row(0) => same_row(data, space, index)
                .map(|old| space.row(space.layout.first_row(side) + old).into()),
            _ => None,
        };
        let word = || {
            let table = data.start.table().filter(|_| (index as usize) < layout.words)?;
            table.vector(data.dictionary.words.word(index)).map_err(|it| failure.set(it)).ok()?
        };
        let is_inherited = same.or_else(word).map(|it| values.copy_from_slice(&it)).is_some();
        let pace = pace(data, lexicon, layout, index as usize, settings.idf);
        // Ngrams start at zero, so that one never seen adds no noise to a text.
        if !is_inherited && (index as usize) < layout.words + layout.labels {
            let random = Random::new(settings.seed, Purpose::InitialRow, &[row.into()]);
            fill_uniform(values, pace * settings.init_sd, random);
        }
        pace
    });
    failure.into_inner().map_or(weights, Err)
}

/// Adds the earlier model's character ngrams to those of one side. Its words include them already,
/// so in training the ngrams' rows hold only what is new.
pub fn add_inherited_ngrams(data: &Dataset, layout: &Layout, side: Side, rows: &mut [f32]) {
    let Some(table) = data.start.table() else { return };
    let Some((spelling, first_row)) = table.spelling() else { return };
    let side_row = if let Start::Space(it) = &data.start { it.layout.first_row(side) } else { 0 };
    let earlier = &table.all_rows()[(side_row + first_row) as usize * table.dim()..];
    let rows = &mut rows[layout.char_ngram_row(0) as usize * table.dim()..];
    let earlier = earlier.iter().take(spelling.hashes().len() * table.dim());
    rows.iter_mut().zip(earlier).for_each(|(value, earlier)| *value += earlier);
}

/// The factor of a row's start and of its steps. Scaling both is the same as weighting the feature,
/// and leaves nothing to fold into the row afterwards.
fn pace(data: &Dataset, lexicon: &Lexicon, layout: Layout, row: usize, idf: bool) -> f32 {
    /// Features that occur less than once in this many rows all have the full weight.
    const RARE: f32 = 2000.0;
    /// Most ngrams of words occur once, and at full weight they would learn their row by heart.
    const NGRAM: f32 = 0.3;
    let count = match row.checked_sub(layout.char_ngram_row(0) as usize) {
        Some(place) => lexicon.counts[place],
        None if row < layout.words => data.counts()[row],
        None if row < layout.words + layout.labels => return 1.0,
        None => return NGRAM,
    };
    let rarity = data.training.rows.len() as f32 / count.max(1) as f32;
    if idf { rarity.min(RARE).ln_1p() / RARE.ln_1p() } else { 1.0 }
}

/// The row that a word, a label or a bucket has in an earlier model.
fn same_row(data: &Dataset, earlier: &Space, row: u32) -> Option<u32> {
    let (words, labels) = (&data.dictionary.words, &data.dictionary.labels);
    let Some(label) = row.checked_sub(words.len() as u32) else {
        return earlier.table().words().get(words.word(row));
    };
    let Some(bucket) = label.checked_sub(labels.len() as u32) else {
        return earlier.labels().get(labels.word(label)).map(|it| earlier.layout.label_row(it));
    };
    ((bucket as usize) < earlier.layout.buckets).then(|| earlier.layout.bucket_row(bucket.into()))
}

fn fill_uniform(values: &mut [f32], sd: f32, mut random: Random) {
    let unit = sd * 3f32.sqrt() / 32_768.0;
    for values in values.chunks_mut(4) {
        let draws: [i16; 4] = bytemuck::cast(random.next());
        values
            .iter_mut()
            .zip(draws)
            .for_each(|(value, draw)| *value = (f32::from(draw) + 0.5) * unit);
    }
}
