//! Finds where replies state their version, for `--label auto`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use hyper::header::HeaderName;

use super::Source;
use crate::model::headers::Headers;
use crate::model::limits;

/// A source with more values than this holds something else, such as the revision of a record.
const MOST_VERSIONS: usize = 8;

/// In order of preference.
pub static CANDIDATES: LazyLock<[Source; 7]> = LazyLock::new(|| {
    let field = |path: &str| Source::Json(path.split('.').map(str::to_owned).collect());
    let header = |name| Source::Header(HeaderName::from_static(name));
    [
        field("rollout_label"),
        header("x-version"),
        header("x-app-version"),
        header("x-release"),
        header("x-revision"),
        field("version"),
        field("build.version"),
    ]
});

/// What some good replies held in each of the [`CANDIDATES`].
#[derive(Debug, Default)]
pub struct Survey {
    pub replies: usize,
    values: Vec<BTreeSet<String>>,
    /// How many replies held each.
    holders: Vec<usize>,
}

impl Survey {
    pub fn add(&mut self, headers: &Headers, body: &[u8]) {
        self.replies += 1;
        self.values.resize_with(CANDIDATES.len(), BTreeSet::new);
        self.holders.resize(CANDIDATES.len(), 0);
        for ((source, values), holders) in CANDIDATES.iter().zip(&mut self.values).zip(&mut self.holders) {
            if values.len() <= MOST_VERSIONS {
                let value = source.read(headers, body).filter(|value| value.len() <= limits::LABEL_BYTES);
                *holders += usize::from(value.is_some());
                values.extend(value.map(String::from));
            }
        }
    }

    /// Whether every reply held the best source.
    pub fn is_unanimous(&self) -> bool {
        self.best_place().is_some_and(|place| self.holders[place] == self.replies)
    }

    /// The candidates that rank above the best source, and that no reply held.
    pub fn unseen_above_best(&self) -> Vec<&'static Source> {
        let above = CANDIDATES.iter().zip(&self.holders).take(self.best_place().unwrap_or(usize::MAX));
        above.filter(|(_, holders)| **holders == 0).map(|(source, _)| source).collect()
    }

    fn best_place(&self) -> Option<usize> {
        self.values.iter().position(|values| (1..=MOST_VERSIONS).contains(&values.len()))
    }

    /// The first candidate that any reply had: in mid-rollout, only the new release may state it.
    pub fn best_source(&self) -> Option<&'static Source> {
        CANDIDATES.get(self.best_place()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each reply is the name of a header, if it has one, and its body.
    fn best_of<B: AsRef<[u8]>>(replies: impl IntoIterator<Item = (Option<&'static str>, B)>) -> String {
        let mut survey = Survey::default();
        for (header, body) in replies {
            let header = header.map(|name| (name, "1"));
            survey.add(&Headers::from_iter(header), body.as_ref());
        }
        survey.best_source().unwrap_or(&Source::None).to_string()
    }

    #[test]
    fn the_most_preferred_source_of_any_reply_wins() {
        let fields = r#"{"version": "1", "build": {"version": "2"}}"#;
        assert_eq!(best_of([(Some("x-version"), r#"{"rollout_label": "a"}"#)]), "json:rollout_label");
        assert_eq!(best_of([(None, fields), (Some("x-release"), fields), (None, "")]), "header:x-release");
        assert_eq!(best_of([(None, fields)]), "json:version");
        assert_eq!(best_of([(None, r#"{"version": {}, "build": {"version": 2}}"#)]), "json:build.version");
        assert_eq!(best_of([(Some("server"), "<html>")]), "none");
    }

    #[test]
    fn a_value_that_is_too_long_or_keeps_changing_is_no_version() {
        let version = |value: String| (None, format!(r#"{{"version": "{value}"}}"#));
        assert_eq!(best_of([version("a".repeat(limits::LABEL_BYTES + 1))]), "none");
        assert_eq!(best_of((0..20).map(|number| version(number.to_string()))), "none");
    }
}
