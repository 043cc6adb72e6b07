//! The search beside a plain sparse product.

use std::collections::BTreeMap;

use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::testing::seeded;

/// Texts of a few words, some of which are far commoner than others.
fn made_texts(count: usize, most_words: usize, seed: u64) -> Vec<String> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut word = || -> String {
        (0..rng.random_range(1..8)).map(|_| char::from(rng.random_range(b'a'..b'h'))).collect()
    };
    let words: Vec<String> = (0..300).map(|_| word()).collect();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut text = || {
        let len = rng.random_range(0..=most_words);
        let drawn = (0..len).map(|_| &*words[(300.0 * rng.random::<f64>().powi(3)) as usize]);
        drawn.collect::<Vec<_>>().join(" ")
    };
    (0..count).map(|_| text()).collect()
}

fn raw(texts: &[String]) -> Vec<Text<'_>> {
    texts.iter().map(|it| Text::Raw(it)).collect()
}

fn search(
    among: &TextIndex,
    queries: Option<&[Text]>,
    k: usize,
    floor: f32,
) -> Vec<Vec<Neighbour>> {
    let found = among.search(queries, k, floor, &Monitor::default()).unwrap();
    let mut all = found.neighbours.into_iter();
    found.lengths.iter().map(|&len| all.by_ref().take(len as usize).collect()).collect()
}

/// The cosine of each query with each row, by the definition.
fn plain_cosines(queries: &[String], column: &[String]) -> Vec<Vec<f64>> {
    let counts = |text: &String| {
        let mut counts = BTreeMap::<Vec<u8>, f64>::new();
        for word in text.split_whitespace() {
            for gram in format!(" {word} ").as_bytes().windows(3) {
                *counts.entry(gram.into()).or_default() += 1.0;
            }
        }
        counts
    };
    let mut holders = BTreeMap::<Vec<u8>, f64>::new();
    for gram in column.iter().flat_map(|text| counts(text).into_keys()) {
        *holders.entry(gram).or_default() += 1.0;
    }
    let rows = column.iter().filter(|it| !it.is_empty()).count() as f64;
    let unit = |text| {
        let mut weights = counts(text);
        for (gram, count) in &mut weights {
            let rarity = (1.0 + rows) / (1.0 + holders.get(gram).unwrap_or(&0.0));
            *count = (1.0 + count.ln()) * (1.0 + rarity.ln());
        }
        let norm = weights.values().map(|it| it * it).sum::<f64>().sqrt();
        weights.values_mut().for_each(|it| *it /= norm);
        weights
    };
    let column: Vec<_> = column.iter().map(unit).collect();
    let cosines = |query: BTreeMap<_, f64>| {
        let dot = |row: &BTreeMap<_, _>| {
            query.iter().filter_map(|(gram, it)| Some(it * row.get(gram)?)).sum()
        };
        column.iter().map(dot).collect()
    };
    queries.iter().map(unit).map(cosines).collect()
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn the_best_rows_are_those_of_a_plain_product(
        count in 0..1500usize,
        most_words in 1..12usize,
        k in prop_oneof![Just(1), 2..20usize, Just(usize::MAX)],
        floor in prop_oneof![Just(f32::NEG_INFINITY), 0.0..1.0f32],
        seed: u64,
    ) {
        let (queries, column) = (made_texts(20, most_words, !seed), made_texts(count, most_words, seed));
        let index = TextIndex::new(&raw(&column), None, &Monitor::default()).unwrap();
        let found = search(&index, Some(&raw(&queries)), k, floor);
        prop_assert_eq!(found.len(), queries.len());
        for (found, cosines) in found.iter().zip(plain_cosines(&queries, &column)) {
            let mut best: Vec<f64> = cosines.iter().copied().filter(|&it| it > 0.0 && it >= floor.into()).collect();
            best.sort_by(|a, b| b.total_cmp(a));
            prop_assert_eq!(found.len(), best.len().min(k));
            for (found, expected) in found.iter().zip(best) {
                prop_assert!((f64::from(found.score) - expected).abs() < 1e-6);
                prop_assert!((cosines[found.index as usize] - expected).abs() < 1e-6);
            }
        }
    }

    /// With no limit and no floor, nothing is pruned.
    #[test]
    fn pruning_changes_no_bit_and_no_tie(most_words in 1..8usize, k in 1..12usize, rank in 0..30usize, seed: u64) {
        let column = made_texts(3000, most_words, seed);
        let index = TextIndex::new(&raw(&column), None, &Monitor::default()).unwrap();
        let (own, column) = (search(&index, None, k, 0.0), raw(&column));
        for (row, query) in column.chunks(1).enumerate().step_by(60) {
            let all = search(&index, Some(query), usize::MAX, 0.0).remove(0);
            let order = |it: &Neighbour| (-it.score, index.column.ids[it.index as usize] != index.column.ids[row], it.index);
            prop_assert!(all.is_sorted_by_key(order));
            prop_assert!(all.iter().filter(|it| it.index as usize != row).take(k).eq(&own[row]));
            let floor = all.get(rank).map_or(1.0, |it| it.score);
            let close = search(&index, Some(query), usize::MAX, floor).remove(0);
            prop_assert!(all.iter().filter(|it| it.score >= floor).eq(&close));
        }
    }
}

#[test]
fn a_searcher_forgets_its_earlier_queries_when_its_sums_wrap_round() {
    let column = made_texts(200, 4, 0);
    let among = TextIndex::new(&raw(&column), None, &Monitor::default()).unwrap();
    let (mut reader, mut used) = (Reader::default(), Searcher::new(&among.index).unwrap());
    for query in made_texts(3000, 4, 1) {
        let vector = among.grams.vector(&query, &mut reader).unwrap();
        let [found, expected] = [&mut used, &mut Searcher::new(&among.index).unwrap()].map(|it| {
            let mut found = Vec::new();
            it.search(vector, 3, 0.0, &mut found);
            found.sort();
            found
        });
        assert_eq!(found, expected);
    }
}
