//! Text in other scripts, rewritten so that the ASCII rules find the right tokens in it.
//!
//! Most characters behave like a letter, like a word of their own, or like a space. Which of these
//! a character is, if any, is learnt on first sight by trying it on the general path.

use std::sync::atomic::{AtomicU32, Ordering};

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, is_nfc_quick};

use super::{Split, Tokens, ascii, unicode};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// As a letter, or as the ASCII character that it is normalised to.
    Plain = 1,
    /// A token whatever its neighbours, as a Chinese character is.
    Alone,
    /// No part of a token, unless it stands between two letters or digits.
    Gap,
    /// Only the general path will do.
    Hard,
}

/// For each setting and each character of the Basic Multilingual Plane: its normal form, then its
/// role in the low byte; zero if it has not been seen. Only the pages in use take memory.
static KNOWN: [[AtomicU32; 1 << 16]; 4] = [const { [const { AtomicU32::new(0) }; 1 << 16] }; 4];

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub split: Split,
    pub lowercase: bool,
}

impl Rules {
    /// Appends `text` to `out`, or says where its first hard character is.
    pub fn simplify(self, text: &str, out: &mut String) -> Result<(), usize> {
        self.rewrite(text, out, |c| self.look_up(c))
    }

    #[inline(always)]
    fn rewrite(
        self,
        text: &str,
        out: &mut String,
        look_up: impl Fn(char) -> (Role, char),
    ) -> Result<(), usize> {
        let is_plain = |c: Option<char>| {
            c.is_some_and(|c| {
                c.is_ascii_alphanumeric() || (!c.is_ascii() && look_up(c).0 == Role::Plain)
            })
        };
        let mut rest = text.chars();
        while let Some(c) = rest.next() {
            if c.is_ascii() {
                let run = ascii::prefix(rest.as_str());
                out.push(c);
                if !run.is_empty() {
                    out.push_str(run);
                    rest = rest.as_str()[run.len()..].chars();
                }
                continue;
            }
            let at = || text.len() - rest.as_str().len() - c.len_utf8();
            match look_up(c) {
                (Role::Plain, normal) => out.push(normal),
                (Role::Alone, normal) => out.extend([' ', normal, ' ']),
                (Role::Gap, _)
                    if !is_plain(rest.clone().next()) || !is_plain(text[..at()].chars().last()) =>
                {
                    out.push(' ')
                }
                _ => return Err(at()),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn look_up(self, c: char) -> (Role, char) {
        let setting = 2 * usize::from(self.split == Split::Words) + usize::from(self.lowercase);
        let Some(slot) = KNOWN[setting].get(c as usize) else { return (Role::Hard, c) };
        let mut entry = slot.load(Ordering::Relaxed);
        if entry == 0 {
            let (role, normal) = self.learn(c);
            entry = u32::from(normal) << 8 | role as u32;
            slot.store(entry, Ordering::Relaxed);
        }
        let role = [Role::Hard, Role::Plain, Role::Alone, Role::Gap][entry as usize & 3];
        (role, char::from_u32(entry >> 8).unwrap_or(c))
    }

    #[cold]
    fn learn(self, c: char) -> (Role, char) {
        /// Between them these tell apart every class of Unicode's word rules.
        const CONTEXTS: [&str; 16] = [
            "?", "??", "a?", "?a", "a?a", "1?", "?1", "1?1", "_?_", "a'?", "?'a", "?'", "?\"?",
            "?.?", "?,?", "?:?",
        ];
        let is_inert = |c| {
            canonical_combining_class(c) == 0
                && is_nfc_quick([c].into_iter()) != IsNormalized::Maybe
        };
        let normal: Vec<char> =
            unicode::normalize(&c.to_string(), self.lowercase).chars().collect();
        let [normal] = normal[..] else { return (Role::Hard, c) };
        let agrees = |role: Role, context: &str| {
            let (text, mut simple) = (context.replace('?', &c.to_string()), String::new());
            let (mut quick, mut general) = (Tokens::default(), Tokens::default());
            let is_simple = self.rewrite(&text, &mut simple, |_| (role, normal)).is_ok();
            ascii::split(&simple, self.split, self.lowercase, &mut quick);
            unicode::split(&text, self.split, self.lowercase, &mut general);
            quick.finish();
            general.finish();
            !is_simple || quick.iter().map(|it| it.text).eq(general.iter().map(|it| it.text))
        };
        let fits = |&role: &Role| CONTEXTS.iter().all(|context| agrees(role, context));
        let role = [Role::Plain, Role::Alone, Role::Gap].into_iter().find(fits);
        (role.filter(|_| is_inert(c) && is_inert(normal)).unwrap_or(Role::Hard), normal)
    }
}
