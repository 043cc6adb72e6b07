//! The lexicon beside a plain dense ridge regression on features that are spelt out.

use std::collections::BTreeMap;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::solver::INTERCEPT_PRIOR;
use super::*;
use crate::parallel::Monitor;
use crate::testing::uniform;
use crate::text::{Corpus, Text};
use crate::vectors::WordVectors;

const DIM: usize = 5;
const ROWS: usize = 300;
/// Words from this one on have no vector.
const KNOWN: usize = 70;

fn vectors() -> Arc<WordVectors> {
    let words: Vec<String> = (0..KNOWN).map(|word| format!("w{word}")).collect();
    Arc::new(WordVectors::new(&words, &uniform(KNOWN * DIM, 0), DIM).unwrap())
}

/// Common words and rare ones. Every third text ends in a negated word.
fn texts(seed: u64) -> Vec<String> {
    let word = |draw: &f32| format!("w{}", (draw.powi(4) * 90.0) as usize);
    let text = |(row, draws): (usize, &[f32])| {
        let words: Vec<_> = draws[..row % 7].iter().map(word).collect();
        words.join(" ") + &if row % 3 == 0 { format!(" no {}", word(&draws[7])) } else { "".into() }
    };
    uniform(8 * ROWS, seed).chunks(8).enumerate().map(text).collect()
}

fn corpus(texts: &[String]) -> Arc<Corpus> {
    let texts: Vec<Text> = texts.iter().map(|text| Text::Raw(text)).collect();
    Arc::new(Corpus::with_negation(&texts, vectors().tokenizer(), &Monitor::default()).unwrap())
}

fn design(texts: &[String]) -> Design {
    let columns = vec![(corpus(texts), (0..ROWS).collect())];
    Design::new(vectors(), columns, usize::MAX, &Monitor::default()).unwrap()
}

/// How often a text has each word, negated word (`!w3`) and pair.
fn counts(text: &str) -> BTreeMap<String, f64> {
    let text = text.replace("no ", "no !");
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut counts = BTreeMap::new();
    for name in words.iter().map(|it| it.to_string()).chain(words.windows(2).map(|it| it.join(" ")))
    {
        *counts.entry(name).or_insert(0.0) += 1.0;
    }
    counts
}

fn direction(word: &str) -> Option<DVector<f64>> {
    let vector = vectors().vector(word.trim_start_matches('!')).unwrap()?.to_vec();
    Some(DVector::from_vec(vector).cast::<f64>().normalize())
}

/// A column for each feature of two training texts, for each slope, and for the intercept.
fn dense(training: &[String], texts: &[String]) -> DMatrix<f64> {
    let (mut held, mut centre, mut total) = (BTreeMap::new(), DVector::zeros(DIM), 0.0);
    for text in training {
        counts(text).into_keys().for_each(|name| *held.entry(name).or_insert(0.0) += 1.0);
        let words: std::collections::BTreeSet<_> = text.split_whitespace().collect();
        for direction in words.into_iter().filter_map(direction) {
            (centre, total) = (centre + direction, total + 1.0);
        }
    }
    let names: Vec<&String> = held.iter().filter(|(_, it)| **it > 1.0).map(|it| it.0).collect();
    let mut x = DMatrix::zeros(ROWS + texts.len(), names.len() + 2 * DIM + 1);
    let mut lengths = Vec::new();
    for (text, mut row) in training.iter().chain(texts).zip(x.row_iter_mut()) {
        let mut squares = 0.0;
        for (name, count) in counts(text) {
            let place = names.binary_search(&&name).ok();
            let idf = ((1.0 + ROWS as f64) / (1.0 + held.get(&name).unwrap_or(&1.0))).ln() + 1.0;
            let value = (1.0 + count.ln()) * f64::from(half::bf16::from_f64(idf));
            squares += if place.is_some() || !name.contains(' ') { value * value } else { 0.0 };
            place.into_iter().for_each(|place| row[place] = value);
            if let Some(direction) = direction(&name) {
                let mut slopes =
                    row.columns_mut(names.len() + DIM * usize::from(name.starts_with('!')), DIM);
                slopes += ((direction - &centre / total) * value).transpose();
            }
        }
        lengths.push(f64::sqrt(squares));
    }
    let mut sorted: Vec<_> = lengths[..ROWS].iter().copied().filter(|&it| it > 0.0).collect();
    sorted.sort_by(f64::total_cmp);
    for (mut row, length) in x.row_iter_mut().zip(lengths) {
        row /= length.max(sorted[sorted.len() / 20]);
        row[names.len() + 2 * DIM] = 1.0;
    }
    x.remove_rows(0, ROWS)
}

/// Solves the normal equations; for the squared hinge, again on the rows inside the margin.
fn plain_ridge(x: &DMatrix<f64>, dense_width: usize, fit: &Fit) -> DVector<f64> {
    let column = |values: &[f32]| DVector::from_column_slice(values).cast::<f64>();
    let (y, base, weights) = (column(fit.response), column(fit.base), column(fit.weights));
    let features = x.ncols() - 2 * DIM - dense_width - 1;
    let mut priors = DVector::repeat(x.ncols(), f64::from(fit.vector_prior));
    priors.rows_mut(features + 2 * DIM, dense_width).fill(fit.dense_prior.into());
    priors[x.ncols() - 1] = INTERCEPT_PRIOR.into();
    let holds = x.columns(0, features).map(|value| f64::from(value != 0.0));
    let centred = y.add_scalar(-weights.dot(&y) / weights.sum()).component_mul(&weights);
    let totals = holds.tr_mul(&weights);
    let sizes = holds.tr_mul(&centred).abs().component_div(&totals.add_scalar(5.0));
    let mean = sizes.sum() / totals.iter().filter(|&&total| total > 0.0).count() as f64;
    for (prior, size) in priors.iter_mut().zip(&sizes) {
        *prior = if fit.scales_priors { 0.3 + 0.7 * size / mean } else { 1.0 };
    }
    priors.rows_mut(0, features + 2 * DIM).scale_mut(fit.column_priors[0].into());
    let penalty = DMatrix::from_diagonal(&priors.map(|prior| f64::from(fit.penalty) / prior));
    let mut solution = DVector::zeros(x.ncols());
    for _ in 0..if fit.has_margin { 8 } else { 1 } {
        let margins = (x * &solution + &base).component_mul(&y);
        let inside =
            weights.zip_map(&margins, |it, at| if fit.has_margin && at > 1.0 { 0.0 } else { it });
        let weighted =
            DMatrix::from_fn(ROWS, x.ncols(), |row, column| inside[row] * x[(row, column)]);
        let factor = (weighted.tr_mul(x) + &penalty).cholesky().unwrap();
        solution = factor.solve(&weighted.tr_mul(&(&y - &base)));
    }
    solution
}

fn largest_error(found: impl Iterator<Item = f32>, expected: DVector<f64>) -> f64 {
    (DVector::from_iterator(ROWS, found.map(f64::from)) - expected).abs().max()
}

#[test]
fn fits_and_their_lexicons_match_a_dense_ridge() {
    let (training, new, monitor) = (texts(1), texts(2), Monitor::default());
    let (x, new_x, design) =
        (dense(&training, &training), dense(&training, &new), design(&training));
    let signs: Vec<f32> =
        training.iter().map(|it| if it.contains("w1") { 1.0 } else { -1.0 }).collect();
    let base: Vec<f32> = uniform(ROWS, 3);
    let weights: Vec<f32> = uniform(ROWS, 4).iter().map(|it| (2.0 * it + 1.0).max(0.0)).collect();
    let fit = |setting: usize| Fit {
        response: &signs,
        base: &base,
        weights: &weights,
        penalty: 0.3 + 0.2 * setting as f32,
        vector_prior: 0.1 * (1 + setting % 3) as f32,
        dense_prior: 0.2 * (1 + setting % 5) as f32,
        column_priors: &[[1.0], [0.4]][usize::from(setting % 7 > 4)],
        scales_priors: setting % 2 == 1,
        has_margin: setting % 4 > 1,
    };
    let fits: Vec<Fit> = (0..18).map(fit).collect();
    let solutions = solve(&design, &[], &fits, 1e-11, true, &monitor).unwrap();
    let coefficients: Vec<&[f32]> = solutions.iter().map(|it| &it.coefficients[..]).collect();
    let lexicon = design.lexicons(&coefficients, 0.0, &monitor).unwrap().remove(0);
    let scores = lexicon.scores(&corpus(&new), &monitor).unwrap();
    for (index, (fit, solution)) in fits.iter().zip(&solutions).enumerate() {
        let expected = plain_ridge(&x, 0, fit);
        assert!(largest_error(solution.scores.iter().copied(), &x * &expected) < 1e-4);
        let intercept = solution.coefficients.last().unwrap();
        let own = scores[index..].iter().step_by(fits.len()).map(|score| score + intercept);
        // A saved weight has eight bits.
        assert!(largest_error(own, &new_x * expected) < 2e-2);
    }

    let (width, first) = (7, x.ncols() - 1);
    let (values, mut x) = (uniform(ROWS * width, 5), x.insert_columns(first, width, 0.0));
    x.columns_mut(first, width).copy_from(&DMatrix::from_row_slice(ROWS, width, &values).cast());
    for (fit, solution) in
        fits.iter().zip(solve(&design, &values, &fits, 1e-11, true, &monitor).unwrap())
    {
        let expected = plain_ridge(&x, width, fit);
        assert!(largest_error(solution.scores.into_iter(), &x * &expected) < 1e-4);
        let found = solution.coefficients[solution.coefficients.len() - 1 - width];
        assert!((f64::from(found) - expected[first]).abs() < 1e-4);
    }
}

#[test]
fn sums_that_are_not_kept_give_the_same_fit() {
    /// More than one strip of the sum, and a remainder.
    const WIDE: usize = 150;
    let words: Vec<String> = (0..KNOWN).map(|word| format!("w{word}")).collect();
    let vectors = Arc::new(WordVectors::new(&words, &uniform(KNOWN * WIDE, 0), WIDE).unwrap());
    let (response, monitor) = (uniform(ROWS, 3), Monitor::default());
    let fit = Fit {
        response: &response,
        base: &[0.0; ROWS],
        weights: &[1.0; ROWS],
        penalty: 1.0,
        vector_prior: 1.0,
        dense_prior: 0.0,
        column_priors: &[1.0, 0.5],
        scales_priors: true,
        has_margin: false,
    };
    let corpora = [1, 2].map(|seed| corpus(&texts(seed)));
    let [kept, some, none] = [0, 6, usize::MAX].map(|fewest| {
        let columns = corpora.iter().map(|it| (it.clone(), (0..ROWS).collect())).collect();
        let design = Design::summing(fewest, vectors.clone(), columns, 999, &monitor).unwrap();
        let found = solve(&design, &[], &[fit], 1e-11, true, &monitor).unwrap().remove(0);
        // The lexicons score with the table's own vectors.
        let lexicons = design.lexicons(&[&found.coefficients], 0.0, &monitor).unwrap();
        let mut expected = DVector::repeat(ROWS, f64::from(*found.coefficients.last().unwrap()));
        for (lexicon, corpus) in lexicons.iter().zip(&corpora) {
            expected += DVector::from_vec(lexicon.scores(corpus, &monitor).unwrap()).cast::<f64>();
        }
        assert!(largest_error(found.scores.iter().copied(), expected) < 2e-2);
        found.scores
    });
    for scores in [some, none] {
        assert!(largest_error(scores.into_iter(), DVector::from_vec(kept.clone()).cast()) < 1e-4);
    }
}

#[test]
fn a_new_word_borrows_from_words_that_are_spelt_like_it() {
    let endings = ["", "s", "ed", "ing"];
    let text = |row: usize| {
        format!("{}{} w{}", ["flood", "scratch"][row % 2], endings[row / 2 % 4], row % 31)
    };
    let (training, monitor): (Vec<_>, _) = ((0..ROWS).map(text).collect(), Monitor::default());
    let response: Vec<_> = (0..ROWS).map(|row| [1.0, -1.0][row % 2]).collect();
    let fit = Fit {
        response: &response,
        base: &[0.0; ROWS],
        weights: &[1.0; ROWS],
        penalty: 1.0,
        vector_prior: 0.3,
        dense_prior: 0.0,
        column_priors: &[1.0],
        scales_priors: false,
        has_margin: false,
    };
    let design = design(&training);
    let solution = solve(&design, &[], &[fit], 1e-9, true, &monitor).unwrap().remove(0);
    let scores = |share, texts: &[String]| {
        let lexicon =
            design.lexicons(&[&solution.coefficients], share, &monitor).unwrap().remove(0);
        lexicon.scores(&corpus(texts), &monitor).unwrap()
    };
    let new = ["flooder", "scrtach", "jump"].map(String::from);
    assert_eq!(scores(0.0, &new), [0.0; 3]);
    let found = scores(1.0, &new);
    assert!(found[0] > 0.3 && found[1] < -0.1 && found[2] == 0.0, "{found:?}");
    let expected = solution.scores.iter().zip(&solution.spelling_scores).map(|(a, b)| a + b);
    let intercept = solution.coefficients.last().unwrap();
    let expected = DVector::from_iterator(ROWS, expected.map(|it| f64::from(it - intercept)));
    assert!(largest_error(scores(1.0, &training).into_iter(), expected) < 2e-2);
}

#[test]
fn only_the_commonest_features_of_distinct_texts_are_kept() {
    let texts = ["a b", "a b c", "a c", "joannes", "joannes"].map(String::from);
    let features = |counted: &[usize], most| {
        Index::of(&corpus(&texts), counted, most, &Monitor::default()).unwrap().keys
    };
    assert_eq!(features(&[0, 1, 2, 3], 9).len(), ["a", "b", "c", "a b"].len());
    assert_eq!(features(&[0, 1, 2, 3, 4], 9).len(), 5);
    // FNV-1a's published value, which saved models depend on.
    assert_eq!(features(&[0, 1, 2, 3], 1), [0xe40c_292c]);
}
