//! The loss and the step of a block, against their definitions.

use proptest::prelude::*;

use super::TrainingSettings;
use super::bags::{Bags, Pairs};
use super::block::{Block, Outcome, Updates};
use super::loss::Loss;
use super::weights::Weights;
use crate::space::layout::Feature;
use crate::space::random::{Purpose, Random};
use crate::testing::{seeded, uniform};
use crate::vectors::Metric;

const ROWS: usize = 12;
const OFFSET: f64 = -1.5;

fn settings(dim: usize, loss: Loss, similarity: Metric) -> TrainingSettings {
    let json = r#"{
        "input": "text", "similarity": "dot", "p": 0.7, "ngrams": 1, "buckets": 0, "scale": 3,
        "share_embeddings": true, "dim": 1, "epochs": 1, "learning_rate": 1, "loss": "hinge",
        "margin": 0.3, "negatives": 1, "max_negatives": 3, "adagrad": false, "idf": false,
        "adagrad_epsilon": 0, "batch_size": 1, "window": 1, "max_context": 1, "subsample": 0,
        "dropout_lhs": 0, "dropout_rhs": 0, "init_sd": 0, "word_weight": 0, "seed": 0
    }"#;
    let mut settings = TrainingSettings { dim, loss, ..serde_json::from_str(json).unwrap() };
    settings.space.similarity = similarity;
    settings.space.calibration.offset = Some(OFFSET as f32);
    settings
}

fn random_pairs(queries: usize, negatives: usize, seed: u64) -> Pairs {
    let (mut pairs, mut random) = (Pairs::default(), Random::new(seed, Purpose::Block, &[]));
    let fill = |bags: &mut Bags, random: &mut Random| {
        for _ in 0..=random.below(4) {
            bags.add(|out| {
                out.push(Feature {
                    row: random.below(ROWS) as u32,
                    weight: 0.5 + random.fraction(),
                });
                1
            });
        }
    };
    for _ in 0..negatives {
        fill(&mut pairs.negatives, &mut random);
        pairs.negatives.close();
    }
    for _ in 0..queries {
        fill(&mut pairs.queries, &mut random);
        for _ in 0..=random.below(2) {
            fill(&mut pairs.answers, &mut random);
            pairs.answers.close();
        }
        pairs.exempt(random.below(negatives));
        pairs.close_example(0.5 + random.fraction());
    }
    pairs
}

/// The loss by its definition, in double precision.
fn plain_loss(matrix: &[f64], pairs: &Pairs, settings: &TrainingSettings) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let embed = |(features, size): (&[Feature], u32)| {
        let term =
            |it: &Feature, at| f64::from(it.weight) * matrix[it.row as usize * settings.dim + at];
        let sum: Vec<f64> =
            (0..settings.dim).map(|at| features.iter().map(|it| term(it, at)).sum()).collect();
        let divisor = match settings.space.similarity {
            Metric::Cosine => dot(&sum, &sum).sqrt(),
            Metric::Dot => f64::from(size).powf(settings.space.p.into()),
        };
        sum.iter().map(|value| value / divisor).collect::<Vec<_>>()
    };
    let [queries, answers, negatives] =
        pairs.sides().map(|bags| bags.iter().map(embed).collect::<Vec<_>>());
    let (mut total, mut start) = (0.0, 0);
    for (index, (query, &(end, weight))) in (0..).zip(queries.iter().zip(&pairs.examples)) {
        let right: Vec<f64> = answers[start..end].iter().map(|it| dot(query, it)).collect();
        let counted = (0..).zip(&negatives).filter(|&(it, _)| !pairs.exempt.contains(&(index, it)));
        let wrong: Vec<f64> = counted.map(|(_, it)| dot(query, it)).collect();
        let loss = |score: &f64| match settings.loss {
            Loss::Softmax => {
                let share = |score: &f64| (f64::from(settings.space.scale) * score).exp();
                -(share(score) / right.iter().chain(&wrong).map(share).sum::<f64>()).ln()
            }
            Loss::Ova => {
                let odds = |score: &f64| (f64::from(settings.space.scale) * score + OFFSET).exp();
                let of_wrong: f64 = wrong.iter().map(|it| odds(it).ln_1p()).sum();
                right.len() as f64 * odds(score).recip().ln_1p() + of_wrong
            }
            Loss::Hinge => {
                let losses = wrong.iter().map(|other| f64::from(settings.margin) - score + other);
                let losses: Vec<_> =
                    losses.filter(|&it| it > 0.0).take(settings.max_negatives).collect();
                losses.iter().sum::<f64>() / losses.len().max(1) as f64
            }
        };
        total += f64::from(weight) * right.iter().map(loss).sum::<f64>() / right.len() as f64;
        start = end;
    }
    total
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_step_follows_the_finite_differences_of_the_loss(
        dim in prop_oneof![2..40usize, Just(126)],
        queries in 1..7usize,
        negatives in 1..20usize,
        loss in prop_oneof![Just(Loss::Softmax), Just(Loss::Hinge), Just(Loss::Ova)],
        similarity in prop_oneof![Just(Metric::Cosine), Just(Metric::Dot)],
        threads in 1..4usize,
        seed: u64,
    ) {
        let (settings, start) = (settings(dim, loss, similarity), uniform(ROWS * dim, seed));
        let copy = |row: u32, values: &mut [f32]| {
            values.copy_from_slice(&start[row as usize * dim..][..dim]);
            1.0
        };
        let mut weights = Weights::new(ROWS, dim, copy).unwrap();
        let mut block = Block::default();
        block.pairs = random_pairs(queries, negatives, seed);
        let mut outcome = Outcome { updates: vec![Updates::default(); threads], ..Outcome::default() };
        block.evaluate(&weights, &settings, &mut outcome);
        for mut share in weights.shares(threads) {
            share.apply(&outcome.updates[share.owner].0, outcome.gradients.values(), 1.0, &settings);
        }

        let matrix: Vec<f64> = start.iter().map(|&value| value.into()).collect();
        let expected = plain_loss(&matrix, &block.pairs, &settings);
        prop_assert!((outcome.tally.loss - expected).abs() < 1e-4 * (1.0 + expected));
        // Long rows are spot-checked.
        for (at, after) in weights.to_matrix().unwrap().into_iter().enumerate().step_by(1 + dim / 20 * 6) {
            let nudged = |by: f64| {
                let mut matrix = matrix.clone();
                matrix[at] += by;
                plain_loss(&matrix, &block.pairs, &settings)
            };
            let (slope, step) = ((nudged(1e-7) - nudged(-1e-7)) / 2e-7, f64::from(start[at] - after));
            prop_assert!((step - slope).abs() < 2e-4 * (1.0 + slope.abs()), "{step} for {slope}");
        }
    }
}
