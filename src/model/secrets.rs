//! Keeps what the user sent in confidence out of all that a server sends back.
//!
//! One rule finds a secret however it is encoded. Encoders leave letters and digits alone, and any other
//! character may have become an escape: `\`, `%` or `&`, and a few more characters, whatever they are.

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use percent_encoding::percent_decode_str;

const MASK: &str = "[redacted]";
/// Hiding a value such as `1` or `no` would garble every message and protect nothing.
const SHORTEST: usize = 4;
/// A label explains the verdict, so only what could be a credential is hidden in one.
const SHORTEST_IN_A_NAME: usize = 8;
/// A tally may hold a label that echoed a token long ago.
const TOKENS_KEPT: usize = 1024;
/// A reply that has only just come can echo no older token than these.
const TOKENS_IN_FLIGHT: usize = 32;
/// The longest escape of one byte. This allows for an escape within an escape, such as `\u0026equals;`.
const LONGEST_ESCAPE: usize = 18;

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    values: BTreeSet<Secret>,
    /// The secrets as given, to skip duplicates: each of a thousand clusters may give the same ones.
    added: BTreeSet<String>,
    /// Newest first. Every clone shares them, as they are learnt during the run.
    rotated_tokens: Arc<RwLock<VecDeque<BTreeSet<Secret>>>>,
    public_names: BTreeSet<String>,
}

impl Secrets {
    pub fn add(&mut self, value: &str) {
        if !self.added.contains(value) {
            self.added.insert(value.to_owned());
            self.values.extend(with_parts(value));
        }
    }

    pub fn add_rotated_token(&self, token: &str) {
        let mut tokens = self.rotated_tokens.write().unwrap_or_else(PoisonError::into_inner);
        tokens.truncate(TOKENS_KEPT - 1);
        tokens.push_front(with_parts(token));
    }

    /// A label that the user expects is no secret, even if a routing header carries it too.
    pub fn allow_name(&mut self, name: &str) {
        self.public_names.insert(name.to_owned());
    }

    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        mask(text, self.find(text))
    }

    /// Hides secrets in a label, a pod's name, or one of rollcheck's own sentences that quotes them.
    pub fn hide_in_name<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found = self.find(text);
        found.retain(|secret| {
            let mut public = self.public_names.iter().flat_map(|name| occurrences(text, name));
            secret.len() >= SHORTEST_IN_A_NAME
                && !public.any(|name| name.start <= secret.start && secret.end <= name.end)
        });
        mask(text, found)
    }

    /// Hides secrets in about the first `length` bytes of a reply. It never cuts inside a secret, whose first
    /// half would then show.
    pub fn hide_in_start(&self, bytes: &[u8], length: usize) -> String {
        let tokens = self.tokens();
        let secrets = || tokens.iter().take(TOKENS_IN_FLIGHT).flatten().chain(&self.values);
        let reach = length.saturating_add(secrets().map(|secret| secret.longest_echo).max().unwrap_or(0));
        let text = String::from_utf8_lossy(&bytes[..reach.min(bytes.len())]);
        let cut = text.floor_char_boundary(length);
        let found: Vec<_> = secrets().flat_map(|secret| secret.echoes(&text, cut)).collect();
        let end = found.iter().map(|echo| echo.end).fold(cut, usize::max);
        mask(&text[..end], found).into_owned()
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let tokens = self.tokens();
        let secrets = tokens.iter().flatten().chain(&self.values);
        secrets.flat_map(|secret| secret.echoes(text, text.len())).collect()
    }

    fn tokens(&self) -> RwLockReadGuard<'_, VecDeque<BTreeSet<Secret>>> {
        self.rotated_tokens.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A value and its parts: the token of `Bearer TOKEN`, and each cookie. A server may percent-decode any of them.
fn with_parts(value: &str) -> BTreeSet<Secret> {
    let parts = value
        .split([' ', ';', ','])
        .flat_map(|part| [Some(part), part.split_once('=').map(|(_, value)| value.trim_matches('"'))]);
    let is_scheme = |part: &str| ["bearer", "basic"].iter().any(|name| part.eq_ignore_ascii_case(name));
    let parts = parts.flatten().chain([value]).filter(|part| !is_scheme(part));
    let parts = parts.flat_map(|part| [part.into(), percent_decode_str(part).decode_utf8_lossy()]);
    parts.filter(|part| part.len() >= SHORTEST).map(|part| Secret::new(&part)).collect()
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
struct Secret {
    text: String,
    /// Every echo holds it, so one quick search rules out nearly every text.
    longest_word: String,
    /// The greatest length of an encoded form of the secret, in bytes.
    longest_echo: usize,
}

impl Secret {
    fn new(text: &str) -> Self {
        let words = text.split(|character: char| !character.is_ascii_alphanumeric());
        let longest_word = words.max_by_key(|word| word.len()).unwrap_or_default();
        let longest_echo =
            text.bytes().map(|byte| if byte.is_ascii_alphanumeric() { 1 } else { LONGEST_ESCAPE }).sum();
        Self { text: text.to_owned(), longest_word: longest_word.to_owned(), longest_echo }
    }

    /// The secret's occurrences that start before `cut`, one for each possible end of an escape.
    fn echoes(&self, text: &str, cut: usize) -> Vec<Range<usize>> {
        if !text.contains(&self.longest_word) {
            return Vec::new();
        }
        let mut echoes: Vec<_> = text[..cut].char_indices().map(|(start, _)| start..start).collect();
        for character in self.text.chars() {
            let longer = echoes.iter().flat_map(|&Range { start, end }| {
                spellings(character, &text[end..]).map(move |length| start..end + length)
            });
            echoes = longer.collect();
            echoes.sort_unstable_by_key(|echo| (echo.end, echo.start));
            echoes.dedup_by_key(|echo| echo.end);
        }
        echoes
    }
}

/// The length of each start of `text` that could stand for `character`.
fn spellings(character: char, text: &str) -> impl Iterator<Item = usize> {
    let mut buffer = [0; 4];
    let bytes = character.encode_utf8(&mut buffer).as_bytes();
    let is_itself = text.starts_with(character) || (character == ' ' && text.starts_with('+'));
    // Many servers take a header's bytes for Latin-1.
    let is_misread = !character.is_ascii()
        && text.chars().take(bytes.len()).eq(bytes.iter().map(|&byte| char::from(byte)));
    let is_escaped = !character.is_ascii_alphanumeric() && text.starts_with(['\\', '%', '&']);
    let is_of_escape = |next: &char| {
        next.is_ascii_alphanumeric() || r"\%&#;{}".contains(*next) || (*next == character && next.is_ascii())
    };
    let most = if is_escaped { LONGEST_ESCAPE * bytes.len() } else { 0 };
    let longest_escape = text.chars().take(most).take_while(is_of_escape).count();
    is_itself
        .then_some(bytes.len())
        .into_iter()
        .chain(is_misread.then_some(2 * bytes.len()))
        .chain(2..=longest_escape)
}

fn occurrences(text: &str, part: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(part).map(|(start, found)| start..start + found.len())
}

/// Secrets that overlap get one mask.
fn mask(text: &str, mut secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut masked, mut done) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= done {
            masked.extend([&text[done..secret.start], MASK]);
        }
        done = done.max(secret.end);
    }
    Cow::Owned(masked + &text[done..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_hidden_however_it_is_echoed() {
        let mut secrets = Secrets::default();
        secrets.add("Bearer ab/cd+ef=");
        secrets.add("theme=1; session=s3cr3t");
        let echoed = r"ab/cd+ef= ab\/cd+ef= ab%2Fcd%2Bef%3D s3cr3t 1";
        assert_eq!(secrets.hide(echoed), "[redacted] [redacted] [redacted] [redacted] 1");
    }

    fn hiding(value: &str) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add(value);
        secrets
    }

    #[test]
    fn a_secret_is_hidden_in_any_kind_of_escape() {
        for (value, echo) in [
            ("a<b>c&d", r"a\u003cb\u003ec\u0026d"),
            ("ab'cd==", r"ab\u0027cd\u003d\u003d"),
            ("+ab+cd", r"\u002Bab\u002Bcd"),
            ("ab/cd+ef=", "ab%2fcd%2bef%3d"),
            ("ab/cd+ef=", "ab/cd%252Bef%253D"),
            ("ab/cd+ef=", "ab&#x2F;cd&#43;ef&equals;"),
            ("ab/cd+ef=", r"ab\u0026sol;cd\x2bef\075"),
            ("ab%2Fcd", "ab%2fcd"),
            ("a\"b\\c", r#"a\\\"b\\\\c"#),
            ("a b c", "a+b%20c"),
            ("päß🔑", r"p\u00e4\u00df\ud83d\udd11"),
            ("päss", "pÃ¤ss"),
            ("ключ", "%D0%BA%D0%BB%D1%8E%D1%87"),
        ] {
            let (secrets, text) = (hiding(value), format!("bad key \"{echo}\", sorry"));
            assert_eq!(secrets.hide(&text), "bad key \"[redacted]\", sorry", "{echo}");
            for length in 10..9 + echo.len() {
                let start = secrets.hide_in_start(text.as_bytes(), length);
                assert_eq!(start, "bad key \"[redacted]", "{echo} cut at {length}");
            }
        }
    }

    #[test]
    fn text_that_is_only_like_a_secret_stays_readable() {
        for (value, text) in
            [("release-42", "release-142 release_42 release42"), ("a-b-c", "a%20 b c"), ("ключ", "клин")]
        {
            assert_eq!(hiding(value).hide(text), text);
        }
    }

    #[test]
    fn a_cut_never_leaves_half_a_token() {
        let mut secrets = Secrets::default();
        secrets.add("0123456789");
        assert_eq!(secrets.hide_in_start(b"no 0123456789 here", 8), "no [redacted]");
    }

    #[test]
    fn an_expected_label_stays_readable() {
        let mut secrets = Secrets::default();
        secrets.add("release-42");
        assert_eq!(secrets.hide_in_name("release-42"), MASK);
        secrets.allow_name("release-42");
        assert_eq!(secrets.hide_in_name("release-42"), "release-42");
        secrets.add("frontend");
        secrets.allow_name("frontend-v2");
        assert_eq!(secrets.hide_in_name("frontend-v1, not frontend-v2"), "[redacted]-v1, not frontend-v2");
    }

    #[test]
    fn a_rotated_token_is_known_to_every_clone() {
        let secrets = Secrets::default();
        ["Bearer token-one", "Bearer token-one-more"]
            .iter()
            .for_each(|token| secrets.clone().add_rotated_token(token));
        assert_eq!(secrets.hide_in_name("token-one token-one-more"), "[redacted] [redacted]");
    }
}
