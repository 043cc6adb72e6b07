//! The tokeniser beside a plain, obviously right version of it, for tests and fuzzing.

use super::{Text, Tokenizer, TokenizerSettings, Tokens, unicode, unspaced};

fn texts_of(tokens: &Tokens) -> Vec<String> {
    tokens.iter().map(|token| token.text.to_owned()).collect()
}

pub fn tokenize(text: &str, settings: &TokenizerSettings) -> Vec<String> {
    let tokenizer = Tokenizer::new(settings.clone());
    let mut tokens = Tokens::default();
    tokenizer.tokenize(Text::Raw(text), &mut tokens);
    texts_of(&tokens)
}

/// Normalisation, then Unicode segmentation of every piece, with no short cut.
pub fn tokenize_plainly(text: &str, settings: &TokenizerSettings) -> Vec<String> {
    let (tokenizer, mut tokens) = (Tokenizer::new(settings.clone()), Tokens::default());
    let split = |text: &str, tokens: &mut Tokens| {
        unicode::split(text, settings.split, settings.lowercase, tokens)
    };
    tokenizer.with_prepared(text, |mut text, _| {
        while let Some((before, run, after)) =
            unspaced::next_run(text).filter(|_| tokenizer.reads_prose())
        {
            split(before, &mut tokens);
            unspaced::split(run, &mut tokens);
            text = after;
        }
        split(text, &mut tokens);
    });
    tokens.finish();
    texts_of(&tokens)
}
