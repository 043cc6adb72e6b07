//! The tokeniser beside a plain, obviously right version of it, for tests and fuzzing.

use super::{Text, Tokenizer, TokenizerSettings, Tokens, unicode};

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
    tokenizer.split_raw(text, &mut tokens, |text, _, tokens| {
        unicode::split(text, settings.split, settings.lowercase, tokens)
    });
    tokens.finish();
    texts_of(&tokens)
}
