//! HTML in a text: a character reference becomes its character, and a tag becomes white space.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr2, memmem};

use super::Vocabulary;
use super::tokenizer::LATEST_VERSION;

type Names = LazyLock<Vocabulary>;

/// Only these make a tag, so that `<unk>` and `<John>` stay words.
static ELEMENTS: Names = LazyLock::new(|| {
    names(
        "a abbr address article aside b big blockquote body br button caption center cite code \
        col colgroup dd del div dl dt em figcaption figure font footer form h1 h2 h3 h4 h5 h6 \
        head header hr html i iframe img input ins label li link main mark meta nav o:p ol \
        option p pre q s script section select small span strike strong style sub sup table \
        tbody td textarea tfoot th thead title tr tt u ul wbr",
    )
});

/// Those that version 3 of the rules added.
static LATER_ELEMENTS: Names = LazyLock::new(|| {
    names(
        "acronym area audio base bdi canvas details dfn embed fieldset frame frameset kbd legend \
        noscript nobr object optgroup param path picture samp source summary svg time var video",
    )
});
/// These start a paragraph or a cell.
static BLOCKS: Names = LazyLock::new(|| {
    names(
        "address article aside blockquote body caption center dd details div dl dt fieldset \
        figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hr legend li main nav ol \
        option p pre section summary table tbody td tfoot th thead title tr ul",
    )
});
/// The attributes that need no value, or that editors often leave without one.
static FLAGS: Names = LazyLock::new(|| {
    names(
        "allowfullscreen alt async autofocus autoplay border checked class compact controls defer \
        disabled download hidden id ismap itemscope loop multiple muted name noresize noshade \
        novalidate nowrap open readonly rel required reversed selected style target title",
    )
});

/// How each part that holds no text for a reader opens and closes, and the first version that
/// knows it.
const HIDDEN: [(&str, &str, u8); 7] = [
    ("<!--", "-->", 2),
    ("<!doctype", ">", 2),
    ("<?xml", ">", 2),
    ("<style", "</style>", 2),
    ("<script", "</script>", 3),
    ("<![if", ">", 3),
    ("<![endif", ">", 3),
];

#[inline]
pub(super) fn strip(text: &str, version: u8) -> Cow<'_, str> {
    replace(text, version, reference)
}

/// What may be shown of a text: it lacks all that the latest rules take for a tag, a comment, a
/// script or a style sheet. References stay, so that a tokenizer does not read them twice.
pub fn without_tags(text: &str) -> Cow<'_, str> {
    replace(text, LATEST_VERSION, |_| None)
}

#[inline]
fn replace(
    text: &str,
    version: u8,
    reference: impl Fn(&str) -> Option<(usize, Cow<'static, str>)>,
) -> Cow<'_, str> {
    let (mut plain, mut copied, mut at) = (String::new(), 0, 0);
    let mut may_close = [true; HIDDEN.len()];
    while let Some(found) = memchr2(b'<', b'&', &text.as_bytes()[at..]) {
        let rest = &text[at + found..];
        let markup = match rest.starts_with('&') {
            true => reference(rest),
            false => match hidden(rest, version, &mut may_close) {
                Some(len) => Some((len, " ".into())),
                None if version < 3 => loose_tag(rest).map(|len| (len, " ".into())),
                None => tag(rest).or_else(|| loose_tag(rest)).map(|len| (len, space(rest).into())),
            },
        };
        let Some((len, replacement)) = markup else {
            at += found + 1;
            continue;
        };
        plain.extend([&text[copied..at + found], &replacement]);
        at += found + len;
        copied = at;
    }
    if copied == 0 { text.into() } else { (plain + &text[copied..]).into() }
}

/// Its length and its meaning. It needs its semicolon, or `cut&copy` would hold a `©`.
fn reference(text: &str) -> Option<(usize, Cow<'static, str>)> {
    // Exports often escape what was escaped already: `&amp;#39;`.
    let inner = text[1..].trim_start_matches("amp;");
    let escapes = text.len() - inner.len();
    let name = inner.bytes().take_while(|&it| it.is_ascii_alphanumeric() || it == b'#').count();
    if inner[name..].starts_with(';') {
        let written = format!("&{}", &inner[..=name]);
        if let meaning = htmlize::unescape_attribute(&written)
            && meaning != written
        {
            return Some((escapes + name + 1, meaning.into_owned().into()));
        }
    }
    (escapes > 1).then(|| (escapes, "&".into()))
}

fn names(list: &str) -> Vocabulary {
    list.split(' ').collect()
}

fn is_among(names: &Names, name: &str) -> bool {
    names.get(name.to_ascii_lowercase().as_str()).is_some()
}

/// A name of an element or an attribute, and what follows it.
fn split_name(text: &str) -> (&str, &str) {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b":-_".contains(byte);
    text.split_at(text.bytes().take_while(is_in_name).count())
}

/// What stands for a tag.
fn space(tag: &str) -> &'static str {
    match split_name(tag.trim_start_matches(['<', '/'])).0 {
        name if name.eq_ignore_ascii_case("br") => "\n",
        name if is_among(&BLOCKS, name) => "\n\n",
        _ => " ",
    }
}

/// The length of a well-formed tag, which the end of the text may cut short. An unknown name makes
/// one too if it is plainly markup, as in `</w:p>` and `<x id="a">`.
///
/// A `<` outside quotes ends the search. So few searches cross any byte, and the time is linear.
fn tag(text: &str) -> Option<usize> {
    let is_space = |c: char| c.is_ascii_whitespace();
    let is_closing = text.starts_with("</");
    let (name, mut rest) = split_name(&text[1 + usize::from(is_closing)..]);
    name.bytes().next().filter(u8::is_ascii_alphabetic)?;
    let mut has_quotes = false;
    loop {
        let next = rest.trim_start_matches(is_space);
        if let Some(after) = next.strip_prefix('>').or_else(|| next.strip_prefix("/>")) {
            let is_plain = is_closing || has_quotes || next.starts_with('/');
            let is_tag = is_plain || is_among(&ELEMENTS, name) || is_among(&LATER_ELEMENTS, name);
            return is_tag.then_some(text.len() - after.len());
        }
        let (attribute, after) = split_name(next);
        let Some(value) = after.trim_start_matches(is_space).strip_prefix('=') else {
            if after.is_empty() && has_quotes {
                return Some(text.len());
            }
            let is_flag = is_among(&FLAGS, attribute) || attribute.contains('-');
            rest = (is_flag && !attribute.is_empty()).then_some(after)?;
            continue;
        };
        if attribute.is_empty() {
            return None;
        }
        let value = value.trim_start_matches(is_space);
        rest = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                has_quotes = true;
                match value[1..].split_once(quote) {
                    Some((_, after)) => after,
                    None => return (!value.contains('>')).then_some(text.len()),
                }
            }
            _ => value.trim_start_matches(|c| !is_space(c) && !"<>\"'".contains(c)),
        };
    }
}

/// Its length. Attributes have values, which tells a tag from `a<b and c>d`.
fn loose_tag(text: &str) -> Option<usize> {
    let end = 1 + memchr2(b'<', b'>', &text.as_bytes()[1..])?;
    let inside = text[1..=end].strip_suffix('>')?;
    let inside = inside.strip_prefix('/').unwrap_or(inside).trim_end_matches([' ', '/']);
    let mut fields = inside.split(|c: char| c.is_ascii_whitespace());
    let name = fields.next()?;
    let mut have_values = fields.filter(|it| !it.is_empty()).map(|it| it.contains('='));
    let starts_with_value = have_values.next().unwrap_or(true);
    let has_quotes = || inside.contains("=\"") || inside.contains("='");
    let is_tag = match name.len() {
        // One letter may well be a variable, as in `a<b n=30 and c>d`.
        1 => starts_with_value && (have_values.all(|it| it) || has_quotes()),
        _ => starts_with_value || has_quotes(),
    };
    (is_tag && is_among(&ELEMENTS, name)).then_some(end + 1)
}

/// Its length. An end that was not found is not sought again, which keeps the time linear.
fn hidden(text: &str, version: u8, may_close: &mut [bool]) -> Option<usize> {
    let starts = |at: usize, with: &str| {
        text.as_bytes()[at..]
            .get(..with.len())
            .is_some_and(|it| it.eq_ignore_ascii_case(with.as_bytes()))
    };
    let opens = |&(open, _, since): &(&str, &str, u8)| version >= since && starts(0, open);
    let kind = HIDDEN.iter().position(opens).filter(|&it| may_close[it])?;
    let close = HIDDEN[kind].1;
    let end = memmem::find_iter(text.as_bytes(), &close[..1]).find(|&at| starts(at, close));
    may_close[kind] = end.is_some();
    end.map(|at| at + close.len())
}
