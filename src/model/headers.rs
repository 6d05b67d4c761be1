//! A reply's headers. Few of them are ever read, so a plain list costs far less than a `HeaderMap`.

use hyper::HeaderMap;

const USUAL_BYTES: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct Headers {
    /// Each name, in lower case, followed by its value.
    text: Vec<u8>,
    lines: Vec<Line>,
}

/// Positions in the text.
#[derive(Clone, Copy, Debug)]
struct Line {
    name: usize,
    value: usize,
    end: usize,
}

impl Headers {
    pub fn with_capacity(lines: usize) -> Self {
        Self { text: Vec::with_capacity(USUAL_BYTES), lines: Vec::with_capacity(lines) }
    }

    pub fn push(&mut self, name: &str, value: &[u8]) {
        let start = self.text.len();
        self.text.extend(name.bytes().map(|byte| byte.to_ascii_lowercase()));
        self.text.extend_from_slice(value);
        self.lines.push(Line { name: start, value: start + name.len(), end: self.text.len() });
    }

    /// The first value of that name, which must be in lower case.
    pub fn get(&self, name: impl AsRef<str>) -> Option<&[u8]> {
        self.get_all(name).next()
    }

    pub fn get_all(&self, name: impl AsRef<str>) -> impl DoubleEndedIterator<Item = &[u8]> {
        let is_named = move |line: &&Line| {
            let name = name.as_ref().as_bytes();
            line.value - line.name == name.len() && self.text[line.name..line.value] == *name
        };
        self.lines.iter().filter(is_named).map(|line| &self.text[line.value..line.end])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.lines.iter().map(|line| {
            let name = str::from_utf8(&self.text[line.name..line.value]).unwrap_or_default();
            (name, &self.text[line.value..line.end])
        })
    }
}

impl From<&HeaderMap> for Headers {
    fn from(map: &HeaderMap) -> Self {
        let mut headers = Self::with_capacity(map.len());
        map.iter().for_each(|(name, value)| headers.push(name.as_str(), value.as_bytes()));
        headers
    }
}

#[cfg(test)]
impl<N: AsRef<str>, V: AsRef<[u8]>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(lines: I) -> Self {
        let mut headers = Self::default();
        lines.into_iter().for_each(|(name, value)| headers.push(name.as_ref(), value.as_ref()));
        headers
    }
}
