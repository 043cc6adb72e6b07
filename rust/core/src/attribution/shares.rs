//! A text's scores, divided exactly among its words.

use hashbrown::HashMap;

use super::{Cosines, check};
use crate::lexicon::features::{ROWS_PER_JOB, tokens};
use crate::lexicon::{Lexicon, Scoring};
use crate::parallel::{self, Monitor};
use crate::text::Corpus;
use crate::{Result, memory};

/// Each text's distinct tokens, in order of appearance.
#[derive(Default)]
pub struct Shares {
    /// How many each text has.
    pub lengths: Vec<u32>,
    /// Twice the word's id, plus one if it is negated.
    pub tokens: Vec<u32>,
    /// How often the text has each.
    pub counts: Vec<u32>,
    /// A row of `width` for each.
    pub values: Vec<f64>,
}

/// `effects` has each curve's value at each of the cosines, and `owners` the score that each curve
/// adds to.
///
/// A curve is of the highest cosine, and is zero for no words. Its Shapley values then split each
/// step between one token's value and the next equally among the tokens that reach it. In the
/// lexicon a word keeps its own weight, and gets half of each pair's.
pub fn word_shares(
    corpus: &Corpus,
    cosines: Cosines,
    (effects, owners): (&[f64], &[usize]),
    lexicon: Option<&Lexicon>,
    width: usize,
    monitor: &Monitor,
) -> Result<Shares> {
    check(effects.len() == cosines.values.len() && owners.len() == cosines.columns)?;
    check(owners.iter().all(|&it| it < width) && lexicon.is_none_or(|it| it.width() == width))?;
    memory::claim::<f64>(corpus.token_count(), width + 1)?;
    let scoring = lexicon.map(|lexicon| Scoring::new(lexicon, corpus, monitor)).transpose()?;
    let parts = parallel::try_map(parallel::ranges(corpus.len(), ROWS_PER_JOB), monitor, |rows| {
        let (mut part, mut reader) =
            (Shares::default(), scoring.as_ref().map(|it| (it, it.reader())));
        let (mut entries, mut places, mut ranked) = (HashMap::new(), Vec::new(), Vec::new());
        for row in rows {
            let first = part.tokens.len();
            entries.clear();
            places.clear();
            for token in tokens(corpus, row) {
                let entry = *entries.entry(token).or_insert(part.tokens.len());
                if entry == part.tokens.len() {
                    part.tokens.push(token);
                    part.counts.push(0);
                }
                part.counts[entry] += 1;
                places.push(entry);
            }
            part.lengths.push((part.tokens.len() - first) as u32);
            part.values.resize(part.tokens.len() * width, 0.0);
            let moving =
                (first..part.tokens.len()).filter(|&it| !cosines.of(part.tokens[it]).is_empty());
            let moving: Vec<_> =
                moving.map(|it| (it, part.tokens[it] as usize / 2 * cosines.columns)).collect();
            let players: u32 = moving.iter().map(|&(entry, _)| part.counts[entry]).sum();
            for (curve, &owner) in owners.iter().enumerate() {
                ranked.clear();
                // Adding two makes the cosine positive, so that its bits are in its order.
                let key = |(index, &(_, start)): (usize, &(usize, usize))| {
                    ((f64::from(cosines.values[start + curve]) + 2.0).to_bits() >> 24 << 24)
                        | index as u64
                };
                ranked.extend(moving.iter().enumerate().map(key));
                ranked.sort_unstable();
                let (mut reaching, mut below, mut share) = (players, 0.0, 0.0);
                for key in &ranked {
                    let (entry, start) = moving[(key & 0xff_ffff) as usize];
                    share += (effects[start + curve] - below) / f64::from(reaching);
                    part.values[entry * width + owner] += share * f64::from(part.counts[entry]);
                    (reaching, below) = (reaching - part.counts[entry], effects[start + curve]);
                }
            }
            let Some((scoring, reader)) = &mut reader else { continue };
            for feature in reader.read(row) {
                let halves = match feature.pair_position() {
                    Some(second) => [places[second - 1], places[second]],
                    None => [entries[&feature.token]; 2],
                };
                for entry in halves {
                    let terms =
                        part.values[entry * width..].iter_mut().zip(scoring.weights(feature));
                    terms.for_each(|(sum, weight)| *sum += f64::from(feature.value * weight) / 2.0);
                }
            }
        }
        part
    })?;
    let mut whole = Shares::default();
    whole.values.reserve_exact(parts.iter().map(|part| part.values.len()).sum());
    for part in parts {
        whole.lengths.extend(part.lengths);
        whole.tokens.extend(part.tokens);
        whole.counts.extend(part.counts);
        whole.values.extend(part.values);
    }
    Ok(whole)
}
