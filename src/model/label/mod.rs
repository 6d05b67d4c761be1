//! Reads the version and the pod out of a reply.

pub mod detection;
mod json;
pub mod sightings;
pub mod spelling;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use hyper::header::HeaderName;
use regex::bytes::Regex;

pub use super::name::Name;
use super::pod_directory::PodDirectory;
use crate::model::headers::Headers;

/// The label of every reply under `--label none`.
pub const UNLABELLED: &str = "(none)";
/// Under `--label pod`, the label of a reply from a pod that the Service is not known to have.
pub const UNKNOWN_POD: &str = "(unknown pod)";
/// Stands for the labels or pods that no longer fit in a table.
pub const OVERFLOW: &str = "(other)";

#[derive(Clone, Debug)]
pub enum Source {
    Json(Vec<String>),
    Header(HeaderName),
    /// The first group, or the whole match if there is none. Probes share it, and so its scratch memory.
    Regex(Arc<Regex>),
    Body,
    /// The version of the pod that the reply names.
    Pod,
    None,
    Auto(Box<Auto>),
}

/// `--label auto`. The choice is made while probing, before the first good reply is counted.
#[derive(Clone, Debug, Default)]
pub struct Auto {
    pub choice: OnceLock<Source>,
    /// A source that ranks above the choice, and that only later replies had. It is read first.
    pub later_choice: OnceLock<Source>,
    /// Set if all of the first replies stated a version. A reply without is then an error: it may be a default page.
    pub was_always_stated: OnceLock<()>,
    /// Whether no verdict depends on the label. Only then may the choice be [`Source::None`], and a
    /// reply lack its label without being an error.
    pub is_optional: bool,
    /// Whether the choice may be [`Source::Pod`].
    pub may_use_pods: bool,
}

impl Source {
    /// What `auto` has chosen, if it has; otherwise this source itself.
    pub fn resolved(&self) -> &Self {
        match self {
            Self::Auto(auto) => auto.later_choice.get().or(auto.choice.get()).unwrap_or(self),
            _ => self,
        }
    }

    /// What `auto` chose at first, if it has since found a better source.
    fn superseded(&self) -> Option<&Self> {
        let Self::Auto(auto) = self else { return None };
        auto.later_choice.get().and(auto.choice.get())
    }

    pub fn is_undetected(&self) -> bool {
        matches!(self.resolved(), Self::Auto(_))
    }

    /// Whether `none` was typed, or chosen by `auto`.
    pub fn is_none(&self) -> bool {
        matches!(self.resolved(), Self::None)
    }

    pub fn reads_body(&self) -> bool {
        matches!(self.resolved(), Self::Json(_) | Self::Regex(_) | Self::Body)
    }

    fn json_path(&self) -> Option<&[String]> {
        match self {
            Self::Json(path) => Some(path),
            _ => None,
        }
    }

    pub fn read<'a>(&self, headers: &'a Headers, body: &'a [u8]) -> Found<'a> {
        let body = without_byte_order_mark(body);
        let [json, _] = json::scalars(body, [self.json_path(), None]);
        self.read_with(headers, body, json)
    }

    /// `json` is the value at this source's JSON path.
    fn read_with<'a>(&self, headers: &'a Headers, body: &'a [u8], json: Found<'a>) -> Found<'a> {
        let trimmed = |bytes: &'a [u8]| str::from_utf8(bytes).ok().map(|text| Cow::Borrowed(text.trim()));
        let found = match self {
            Self::Json(_) => json,
            Self::Header(name) => trimmed(headers.get(name.as_str())?),
            Self::Regex(regex) => {
                let groups = regex.captures(body)?;
                let group = groups.iter().skip(usize::from(groups.len() > 1)).flatten().next()?;
                trimmed(group.as_bytes())
            }
            Self::Body => trimmed(body),
            Self::Pod | Self::None | Self::Auto(_) => None,
        };
        found.filter(|text| !text.is_empty())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Json(path) if path.iter().all(|key| is_plain_key(key)) => {
                write!(f, "json:{}", path.join("."))
            }
            Self::Json(path) => {
                f.write_str("json:")?;
                path.iter().try_for_each(|key| write!(f, "/{}", key.replace('~', "~0").replace('/', "~1")))
            }
            Self::Header(name) => write!(f, "header:{name}"),
            Self::Regex(regex) => write!(f, "regex:{regex}"),
            Self::Body => f.write_str("body"),
            Self::Pod => f.write_str("pod"),
            Self::None => f.write_str("none"),
            Self::Auto(_) => f.write_str("auto"),
        }
    }
}

/// Whether it can stand in a dotted path. Any other needs a JSON pointer.
fn is_plain_key(key: &str) -> bool {
    !(key.is_empty() || key == "$" || key.trim() != key || key.starts_with('/') || key.contains('.'))
}

type Found<'a> = Option<Cow<'a, str>>;

#[derive(Clone, Debug)]
pub struct Reader {
    pub label: Source,
    pub pod: Source,
    /// The label of a reply that has none, which is otherwise an error.
    pub missing_label: Option<Name>,
    /// One cluster's pods. The directory stays empty unless that cluster's pods are watched.
    pub directory: Arc<PodDirectory>,
}

impl Reader {
    pub fn reads_labels(&self) -> bool {
        !matches!(self.label, Source::None)
    }

    /// The label and the pod. Where both are in JSON, one pass finds them.
    pub fn read<'a>(&'a self, headers: &'a Headers, body: &'a [u8]) -> (Found<'a>, Found<'a>) {
        let (label, pod) =
            match (self.read_from(self.label.resolved(), headers, body), self.label.superseded()) {
                ((None, _), Some(earlier)) => self.read_from(earlier, headers, body),
                (found, _) => found,
            };
        (label.or_else(|| self.fallback().map(Cow::Borrowed)), pod)
    }

    fn read_from<'a>(
        &'a self,
        source: &Source,
        headers: &'a Headers,
        body: &'a [u8],
    ) -> (Found<'a>, Found<'a>) {
        let body = without_byte_order_mark(body);
        let [label, pod] = json::scalars(body, [source.json_path(), self.pod.json_path()]);
        let pod = self.pod.read_with(headers, body, pod);
        if let (Source::Pod, Some(named)) = (source, &pod) {
            return match self.directory.find(named) {
                Some(entry) => (Some(entry.version.to_string().into()), Some(entry.name.to_string().into())),
                None => (Some(UNKNOWN_POD.into()), pod),
            };
        }
        (source.read_with(headers, body, label), pod)
    }

    /// Whether reading the label takes the body.
    pub fn needs_body(&self) -> bool {
        let mut sources = [Some(self.label.resolved()), self.label.superseded()].into_iter().flatten();
        sources.any(|source| if matches!(source, Source::Pod) { &self.pod } else { source }.reads_body())
    }

    /// Whether labels are to come from the directory, or may once `auto` has chosen.
    pub fn may_use_pods(&self) -> bool {
        matches!(&self.label, Source::Pod) || matches!(&self.label, Source::Auto(auto) if auto.may_use_pods)
    }

    pub fn names_a_known_pod(&self, headers: &Headers, body: &[u8]) -> bool {
        self.pod.read(headers, body).is_some_and(|named| self.directory.find(&named).is_some())
    }

    /// The label and the pod that a failed reply states. A whole error page is the name of neither.
    pub fn read_failed<'a>(&'a self, headers: &'a Headers, body: &'a [u8]) -> (Found<'a>, Found<'a>) {
        let read = |source: &Source| source.read(headers, body).filter(|_| !matches!(source, Source::Body));
        let label = |source: &Source| match source {
            Source::Pod if self.names_a_known_pod(headers, body) => self.read_from(source, headers, body).0,
            source => read(source),
        };
        let pod = read(&self.pod).map(|named| {
            self.directory
                .find(&named)
                .filter(|_| matches!(self.label.resolved(), Source::Pod))
                .map_or(named, |entry| entry.name.to_string().into())
        });
        (label(self.label.resolved()).or_else(|| label(self.label.superseded()?)), pod)
    }

    fn fallback(&self) -> Option<&str> {
        match &self.label {
            Source::None => Some(UNLABELLED),
            Source::Auto(auto) if auto.is_optional && auto.was_always_stated.get().is_none() => {
                Some(UNLABELLED)
            }
            _ => self.missing_label.as_deref(),
        }
    }
}

fn without_byte_order_mark(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}
