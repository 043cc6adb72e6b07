//! HTML in a text: a character reference becomes its character, and a tag becomes a space.

use std::borrow::Cow;

use memchr::{memchr2, memmem};

/// Only these make a tag, so that `<unk>` and `<John>` stay words.
const ELEMENTS: &str = "a abbr address article aside b big blockquote body br button caption \
    center cite code col colgroup dd del div dl dt em figcaption figure font footer form h1 h2 h3 \
    h4 h5 h6 head header hr html i iframe img input ins label li link main mark meta nav o:p ol \
    option p pre q s script section select small span strike strong style sub sup table tbody td \
    textarea tfoot th thead title tr tt u ul wbr";

/// How each part that holds no text for a reader opens and closes.
const HIDDEN: [(&str, &str); 4] =
    [("<!--", "-->"), ("<!doctype", ">"), ("<?xml", ">"), ("<style", "</style>")];

#[inline]
pub(super) fn strip(text: &str) -> Cow<'_, str> {
    let (mut plain, mut copied, mut at) = (String::new(), 0, 0);
    let mut may_close = [true; HIDDEN.len()];
    while let Some(found) = memchr2(b'<', b'&', &text.as_bytes()[at..]) {
        let rest = &text[at + found..];
        let markup = match rest.starts_with('&') {
            true => reference(rest),
            false => hidden(rest, &mut may_close).or_else(|| tag(rest)).map(|it| (it, " ".into())),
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

/// Its length. Attributes have values, which tells a tag from `a<b and c>d`.
fn tag(text: &str) -> Option<usize> {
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
    (is_tag && ELEMENTS.split(' ').any(|it| it.eq_ignore_ascii_case(name))).then_some(end + 1)
}

/// Its length. An end that was not found is not sought again, which keeps the time linear.
fn hidden(text: &str, may_close: &mut [bool]) -> Option<usize> {
    let starts = |at: usize, with: &str| {
        text.as_bytes()[at..]
            .get(..with.len())
            .is_some_and(|it| it.eq_ignore_ascii_case(with.as_bytes()))
    };
    let kind = HIDDEN.iter().position(|(open, _)| starts(0, open)).filter(|&it| may_close[it])?;
    let close = HIDDEN[kind].1;
    let end = memmem::find_iter(text.as_bytes(), &close[..1]).find(|&at| starts(at, close));
    may_close[kind] = end.is_some();
    end.map(|at| at + close.len())
}
