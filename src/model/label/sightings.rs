//! Finds an expected label in the parts of a reply that `--label` does not read.

use serde_json::Value;

use super::Source;
use super::spelling::is_same_version;
use crate::model::headers::Headers;

/// A larger body holds data, in which any short text may turn up.
const MOST_BODY_BYTES: usize = 64 << 10;

/// Each header and JSON field whose value is one of the `expected` labels, with that label.
pub fn find<'a, N: AsRef<str>>(expected: &'a [N], headers: &Headers, body: &[u8]) -> Vec<(&'a N, Source)> {
    let label_in = |text: &str| expected.iter().find(|label| is_same_version(label.as_ref(), text));
    let in_headers = headers.iter().filter_map(|(name, value)| {
        Some((label_in(str::from_utf8(value).ok()?)?, Source::Header(name.parse().ok()?)))
    });
    let mut found: Vec<_> = in_headers.collect();
    let document = Some(body)
        .filter(|body| body.len() <= MOST_BODY_BYTES)
        .and_then(|body| serde_json::from_slice(body).ok());
    let mut unread: Vec<(Vec<String>, Value)> =
        document.map(|document| (Vec::new(), document)).into_iter().collect();
    while let Some((path, value)) = unread.pop() {
        match value {
            Value::Object(fields) => {
                unread.extend(fields.into_iter().map(|(key, value)| ([&path[..], &[key]].concat(), value)))
            }
            Value::String(text) if !path.is_empty() => {
                found.extend(label_in(&text).map(|label| (label, Source::Json(path))))
            }
            _ => {}
        }
    }
    found
}
