//! The rows before the first step.

use super::TrainingSettings;
use super::weights::Weights;
use crate::space::data::Dataset;
use crate::space::layout::{Layout, Side};
use crate::space::random::{Purpose, Random};
use crate::space::{Space, Start};
use crate::{Error, Result};

pub fn initial_weights(
    data: &Dataset,
    layout: Layout,
    settings: &TrainingSettings,
) -> Result<Weights> {
    let inherited_dim = match &data.start {
        Start::Random => settings.dim,
        Start::Space(space) => space.dim(),
        Start::Vectors(vectors) => vectors.dim(),
    };
    if inherited_dim != settings.dim {
        return Err(Error::Invalid(format!("dim must be {inherited_dim}, as it is in init")));
    }
    Weights::new(layout.rows(), settings.dim, |row, values| {
        let side = if (row as usize) < layout.rows_per_side() { Side::Query } else { Side::Answer };
        let index = row - layout.first_row(side);
        let is_inherited = match &data.start {
            Start::Space(space) => same_row(data, space, index)
                .map(|old| values.copy_from_slice(space.row(space.layout.first_row(side) + old)))
                .is_some(),
            Start::Vectors(vectors) if (index as usize) < layout.words => vectors
                .vector(data.dictionary.words.word(index))
                .map(|vector| values.copy_from_slice(&vector))
                .is_some(),
            _ => false,
        };
        let pace = pace(data, layout, index as usize, settings.idf);
        // Buckets start at zero, so that an ngram never seen adds no noise to a text.
        if !is_inherited && (index as usize) < layout.words + layout.labels {
            let random = Random::new(settings.seed, Purpose::InitialRow, &[row.into()]);
            fill_uniform(values, pace * settings.init_sd, random);
        }
        pace
    })
}

/// The factor of a row's start and of its steps. Scaling both is the same as weighting the feature,
/// and leaves nothing to fold into the row afterwards.
fn pace(data: &Dataset, layout: Layout, row: usize, idf: bool) -> f32 {
    /// Words that occur less than once in this many rows all have the full weight.
    const RARE: f32 = 200.0;
    /// Most ngrams occur once, and at full weight they would learn their row by heart.
    const NGRAM: f32 = 0.3;
    match data.counts().get(row) {
        Some(&count) if idf && row < layout.words => {
            let rarity = data.training.rows.len() as f32 / count.max(1) as f32;
            rarity.min(RARE).ln_1p() / RARE.ln_1p()
        }
        Some(_) => 1.0,
        None => NGRAM,
    }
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
