//! A reply's headers. Few of them are ever read, so a plain list costs far less than a `HeaderMap`.

use std::ops::Range;

use hyper::HeaderMap;

#[derive(Clone, Debug, Default)]
pub struct Headers {
    text: Vec<u8>,
    /// Where each name and its value are in the text.
    lines: Vec<(Range<usize>, Range<usize>)>,
}

impl Headers {
    /// Copies `text` in one piece. Each name and value must be a part of it.
    pub fn within<'a>(text: &'a [u8], lines: impl Iterator<Item = (&'a str, &'a [u8])>) -> Self {
        let place = |part: &[u8]| {
            let start = part.first().and_then(|first| text.element_offset(first)).unwrap_or_default();
            start..start + part.len()
        };
        Self {
            text: text.to_vec(),
            lines: lines.map(|(name, value)| (place(name.as_bytes()), place(value))).collect(),
        }
    }

    pub fn push(&mut self, name: &str, value: &[u8]) {
        let (start, middle) = (self.text.len(), self.text.len() + name.len());
        self.text.extend_from_slice(name.as_bytes());
        self.text.extend_from_slice(value);
        self.lines.push((start..middle, middle..self.text.len()));
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.get_all(name).next()
    }

    pub fn get_all<'a>(&'a self, name: &str) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        let is_wanted = |own: &Range<usize>| {
            own.end - own.start == name.len() && self.text[own.clone()].eq_ignore_ascii_case(name.as_bytes())
        };
        self.lines.iter().filter(move |(own, _)| is_wanted(own)).map(|(_, value)| &self.text[value.clone()])
    }

    /// The names are in lower case.
    pub fn iter(&self) -> impl Iterator<Item = (String, &[u8])> {
        self.lines.iter().map(|(name, value)| {
            (
                String::from_utf8_lossy(&self.text[name.clone()]).to_ascii_lowercase(),
                &self.text[value.clone()],
            )
        })
    }
}

impl From<&HeaderMap> for Headers {
    fn from(map: &HeaderMap) -> Self {
        const USUAL_BYTES: usize = 512;
        let mut headers =
            Self { text: Vec::with_capacity(USUAL_BYTES), lines: Vec::with_capacity(map.len()) };
        map.iter().for_each(|(name, value)| headers.push(name.as_str(), value.as_bytes()));
        headers
    }
}

impl<N: AsRef<str>, V: AsRef<[u8]>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(lines: I) -> Self {
        let mut headers = Self::default();
        lines.into_iter().for_each(|(name, value)| headers.push(name.as_ref(), value.as_ref()));
        headers
    }
}
