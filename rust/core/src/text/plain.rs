//! The tokeniser beside a plain, obviously right version of it, for tests and fuzzing.

use super::{Split, Text, Tokenizer, TokenizerSettings, Tokens, unicode};

fn texts_of(tokens: &Tokens) -> Vec<String> {
    tokens.iter().map(|token| token.text.to_owned()).collect()
}

pub fn tokenize(text: &str, split: Split, lowercase: bool) -> Vec<String> {
    let tokenizer = Tokenizer::new(TokenizerSettings { lowercase, split, ..Default::default() });
    let mut tokens = Tokens::default();
    tokenizer.tokenize(Text::Raw(text), &mut tokens);
    texts_of(&tokens)
}

/// Normalisation, then Unicode segmentation of every piece, with no short cut.
pub fn tokenize_plainly(text: &str, split: Split, lowercase: bool) -> Vec<String> {
    let mut tokens = Tokens::default();
    for piece in unicode::normalize(text, lowercase).split_whitespace() {
        match split {
            Split::Words => unicode::split_words(piece, &mut tokens),
            Split::Whitespace => tokens.push(piece),
        }
    }
    tokens.finish();
    texts_of(&tokens)
}
