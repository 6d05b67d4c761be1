//! What a probe does beyond sending one fixed request: what it asks of a reply, and varies in a request.

use std::fmt;

use hyper::header::HeaderName;

use super::label::Source;
use crate::model::headers::Headers;

/// What every good reply must hold.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub source: Source,
    /// `None` for a regex, which only has to match.
    pub value: Option<String>,
}

impl Requirement {
    pub fn is_met_by(&self, headers: &Headers, body: &[u8]) -> bool {
        match &self.source {
            Source::Regex(pattern) => pattern.is_match(body),
            source => source.read(headers, body).as_deref() == self.value.as_deref(),
        }
    }
}

/// Writes the requirement in `--require` syntax.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.source)?;
        self.value.iter().try_for_each(|value| write!(f, "={value}"))
    }
}

/// A part of the request that gets a new random value each time.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Variation {
    /// The name, percent-encoded.
    Query(String),
    Header(HeaderName),
    Cookie(String),
}
