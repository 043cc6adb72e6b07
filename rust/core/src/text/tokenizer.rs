use std::borrow::Cow;
use std::sync::OnceLock;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::negation::{CONTRACTION, NEGATORS, Negation};
use super::simplified::Rules;
use super::{Text, Token, Tokens, Vocabulary, ascii, compatible, markup, signs, unicode, unspaced};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// Unicode word segmentation, keeping words, numbers and emoji.
    Words,
    Whitespace,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TokenizerSettings {
    pub lowercase: bool,
    pub split: Split,
    pub stopwords: Vec<String>,
    /// Files of format 1 have none.
    #[serde(default)]
    pub negators: Vec<String>,
    /// Of the rules, which never change under a saved model. Version 1 knows no compatibility
    /// forms, HTML or dictionaries, and matches a table token for token. Version 2 knows no
    /// `signs` or scripts in HTML, and ends a negation only at punctuation.
    #[serde(default = "first_version", deserialize_with = "known_version")]
    pub version: u8,
}

pub(super) const LATEST_VERSION: u8 = 3;

fn first_version() -> u8 {
    1
}

fn known_version<'de, D: Deserializer<'de>>(field: D) -> Result<u8, D::Error> {
    match u8::deserialize(field)? {
        known @ 1..=LATEST_VERSION => Ok(known),
        other => Err(D::Error::custom(format!("tokenizer version {other} needs a newer lexigam"))),
    }
}

impl Default for TokenizerSettings {
    fn default() -> Self {
        let negators = NEGATORS.map(String::from).to_vec();
        Self {
            lowercase: true,
            split: Split::Words,
            stopwords: Vec::new(),
            negators,
            version: LATEST_VERSION,
        }
    }
}

#[derive(Clone)]
pub struct Tokenizer {
    settings: TokenizerSettings,
    stopwords: Vocabulary,
    negation: OnceLock<Negation>,
    /// Whether `hasnt` is read as `hasn't`. The negators tell English from French, which has `dont`.
    mends_contractions: bool,
}

impl Default for Tokenizer {
    fn default() -> Self {
        Self::new(TokenizerSettings::default())
    }
}

impl Tokenizer {
    pub fn new(settings: TokenizerSettings) -> Self {
        let (stopwords, negation) = Default::default();
        let mut tokenizer = Self { settings, stopwords, negation, mends_contractions: false };
        tokenizer.mends_contractions = tokenizer.reads_signs()
            && tokenizer.settings.negators.iter().any(|it| it == CONTRACTION);
        let words = tokenizer.settings.stopwords.iter();
        tokenizer.stopwords = words.map(|word| tokenizer.normalize(word)).collect();
        tokenizer
    }

    pub fn settings(&self) -> &TokenizerSettings {
        &self.settings
    }

    pub fn is_first_version(&self) -> bool {
        self.settings.version == first_version()
    }

    /// Whether HTML, scripts without spaces and a table's own spellings are understood.
    pub(crate) fn reads_prose(&self) -> bool {
        self.settings.split == Split::Words && !self.is_first_version()
    }

    fn reads_signs(&self) -> bool {
        self.settings.split == Split::Words && self.settings.version >= 3
    }

    pub(crate) fn is_stopword(&self, token: Token) -> bool {
        !self.stopwords.is_empty() && self.stopwords.get(token).is_some()
    }

    /// `word` as it would appear among the tokens of a text.
    pub fn normalize<'a>(&self, word: &'a str) -> Cow<'a, str> {
        let lowercase = self.settings.lowercase;
        let is_normal = |byte: u8| byte.is_ascii() && !(lowercase && byte.is_ascii_uppercase());
        let word = match word.bytes().all(is_normal) {
            true => Cow::Borrowed(word),
            false => Cow::Owned(unicode::normalize(&self.fold(word), lowercase)),
        };
        let mended = self.mends_contractions.then(|| signs::with_apostrophe(&word));
        mended.flatten().map_or(word, Cow::Owned)
    }

    /// `text` normalised and without its HTML, so that each of its tokens is found in it.
    pub fn plain_text(&self, text: &str) -> String {
        self.with_prepared(text, |text, _| {
            let (mut plain, mut done) = (String::new(), 0);
            self.for_each_sign(text, |sign| {
                if !sign.token.is_empty() {
                    plain.extend([&text[done..sign.place.start], &sign.token]);
                    done = sign.place.end;
                }
            });
            unicode::normalize(&(plain + &text[done..]), self.settings.lowercase)
        })
    }

    fn fold<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.is_first_version() {
            true => text.into(),
            false => compatible::fold(text, self.settings.lowercase, self.settings.version),
        }
    }

    /// Lends the text as it is to be split, and says whether it is known to be ASCII.
    #[inline]
    fn with_prepared<T>(&self, text: &str, visit: impl FnOnce(&str, bool) -> T) -> T {
        let version = self.settings.version;
        let text = if self.reads_prose() { markup::strip(text, version) } else { text.into() };
        if text.is_ascii() {
            return visit(&text, true);
        }
        if compatible::is_settled(&text) {
            return visit(&text, false);
        }
        let text = if self.reads_prose() { compatible::respell_signs(text, version) } else { text };
        visit(&self.fold(&text), false)
    }

    /// Replaces the content of `tokens` with the tokens of `text`.
    pub fn tokenize(&self, text: Text, tokens: &mut Tokens) {
        self.split_any(text, tokens);
        self.drop_stopwords(tokens);
    }

    /// As `tokenize`, and appends to `is_negated` whether each token follows a negator.
    pub fn tokenize_marked(&self, text: Text, tokens: &mut Tokens, is_negated: &mut Vec<bool>) {
        self.split_any(text, tokens);
        let negators = self.settings.negators.iter().map(|word| self.normalize(word));
        let negation = self.negation.get_or_init(|| Negation::new(negators, self.settings.version));
        // Before the stop words go, as most lists of them hold the negators.
        negation.mark(tokens, &self.stopwords, is_negated);
        self.drop_stopwords(tokens);
    }

    fn split_any(&self, text: Text, tokens: &mut Tokens) {
        tokens.clear();
        match text {
            Text::Null => {}
            Text::Raw(text) => self.split_raw(text, tokens, |text, is_ascii, tokens| {
                self.split(text, is_ascii, tokens)
            }),
            Text::Split(words) => {
                let words = words.iter().map(|word| self.normalize(word));
                words.filter(|word| !word.is_empty()).for_each(|word| tokens.push(&word));
            }
        }
        tokens.finish();
    }

    /// Takes the signs and the scripts without spaces, and gives `split_rest` what is between them.
    #[inline]
    pub(super) fn split_raw(
        &self,
        text: &str,
        tokens: &mut Tokens,
        split_rest: impl Fn(&str, bool, &mut Tokens),
    ) {
        self.with_prepared(text, |text, is_ascii| {
            let may_have_runs = !is_ascii && self.reads_prose() && unspaced::may_be_in(text);
            let split_words = |mut text: &str, tokens: &mut Tokens| {
                while may_have_runs && let Some((before, run, after)) = unspaced::next_run(text) {
                    split_rest(before, false, tokens);
                    unspaced::split(run, self.settings.version, tokens);
                    text = after;
                }
                split_rest(text, is_ascii, tokens);
            };
            let mut done = 0;
            self.for_each_sign(text, |sign| {
                split_words(&text[done..sign.place.start], tokens);
                tokens.push_gap(sign.gap);
                if !sign.token.is_empty() {
                    tokens.push(&self.normalize(&sign.token));
                }
                done = sign.place.end;
            });
            split_words(&text[done..], tokens);
        })
    }

    #[inline]
    fn for_each_sign<'a>(&self, text: &'a str, visit: impl FnMut(signs::Sign<'a>)) {
        if self.reads_signs() {
            signs::for_each(text, self.mends_contractions, visit);
        }
    }

    fn drop_stopwords(&self, tokens: &mut Tokens) {
        if !self.stopwords.is_empty() {
            tokens.retain_from(0, |token| self.stopwords.get(token).is_none());
        }
    }

    /// Sends only the space-delimited pieces that cannot be simplified down the general path.
    fn split(&self, mut text: &str, is_ascii: bool, tokens: &mut Tokens) {
        let TokenizerSettings { lowercase, split, .. } = self.settings;
        if is_ascii {
            return ascii::split(text, split, lowercase, tokens);
        }
        let (rules, mut simple) = (Rules { split, lowercase }, std::mem::take(&mut tokens.scratch));
        while !text.is_empty() {
            simple.clear();
            let mut hard = text.len()..text.len();
            if let Err(at) = rules.simplify(text, &mut simple) {
                let (before, after) = text.as_bytes().split_at(at);
                let is_space = |&byte: &u8| ascii::is_space(byte);
                hard.start = before.iter().rposition(is_space).map_or(0, |space| space + 1);
                hard.end = after.iter().position(is_space).map_or(text.len(), |space| at + space);
                simple.clear();
                rules.simplify(&text[..hard.start], &mut simple).expect("it has been simplified");
            }
            // Both paths start with a space of their own, and a second would hide `new york`.
            let easy = simple.strip_prefix(' ').unwrap_or(&simple);
            if hard.is_empty() {
                ascii::split(easy, split, lowercase, tokens);
            } else {
                if !easy.is_empty() {
                    ascii::split(easy.strip_suffix(' ').unwrap_or(easy), split, lowercase, tokens);
                }
                unicode::split(&text[hard.clone()], split, lowercase, tokens);
            }
            text = &text[hard.end..];
        }
        tokens.scratch = simple;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;
    use crate::text::plain::{tokenize, tokenize_plainly};

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn fast_paths_give_the_tokens_of_the_general_one(
            text in prop_oneof![
                "[aZ09_'.,;: \"-]{0,200}",
                "[\\x00-\\x7f]{0,200}",
                "[aZ1_'.: \n\u{a0}’éÀ×\u{301}Σςжҁ中😀\u{200d}\u{ad}]{0,100}",
                "[À-ӿ ]{0,30}",
                "[a1_'.,\" ，。：—«’ʼ‿·中のカ한אב״क्ि٣Ⅷ☀\u{fe0f}İſẞ\u{3000}]{0,12}",
                "[a1'\" .א\u{5b4}\u{5bc}’क\u{93c}\u{94d}ि中\u{200d}☀，\u{64e}ب]{0,8}",
                "(<|>|&|;|#|/|b|br|amp|lt|39|x|=| |<!--|-->|é|ﬁ|™|²|№|´|火|灾|น|\u{e49}|ำ){0,20}",
                "(dont|A|5|D|é|火|•|’|\u{301}|\u{2028}|[-+#^:;<3()'_. \n]){0,20}",
                "\\PC{0,40}",
            ],
            split in prop_oneof![Just(Split::Words), Just(Split::Whitespace)],
            lowercase: bool,
            version in 1..=LATEST_VERSION,
        ) {
            let settings = TokenizerSettings { lowercase, split, version, ..Default::default() };
            prop_assert_eq!(tokenize(&text, &settings), tokenize_plainly(&text, &settings));
        }
    }

    #[test]
    fn every_character_that_can_be_simplified_gives_the_tokens_of_the_general_path() {
        for c in
            ('\u{80}'..='\u{ffff}').filter(|&c| c < '\u{3400}' || (c as u32).is_multiple_of(31))
        {
            let text = format!(
                "{c}{c}x Z{c}7 2.{c} я{c}中 é'{c} {c}\u{301} x_{c} {c}，{c} 3{c}4 a{c}☀ א{c}' ב{c}א क्{c}"
            );
            for version in [1, LATEST_VERSION] {
                let settings = TokenizerSettings { version, ..Default::default() };
                assert_eq!(tokenize(&text, &settings), tokenize_plainly(&text, &settings));
            }
        }
    }

    #[test]
    fn words_may_end_on_any_byte_of_a_block() {
        for len in 1..200 {
            let word = "x".repeat(len);
            assert_eq!(tokenize(&word, &Default::default()), [word]);
        }
    }
}
