//! A workload's own settings: its entry under `workloads`, and its annotations.

use std::collections::BTreeMap;
use std::fmt;

use crate::config::file::section;
use crate::config::options::{LABEL, MAX_ERROR_RATE, MAX_LATENCY, OK_STATUS, OptionSpec, PATH, Place};
use crate::config::sources::layer::Layer;
use crate::config::sources::node::{ConfigError, Node, Value, unknown};
use crate::config::sources::settings::Settings;
use crate::config::targets::{address, service};
use crate::config::values;
use crate::model::limits;
use crate::model::plan::Workload;
use crate::model::secrets::Secrets;

pub const ANNOTATION_PREFIX: &str = "rollcheck/";
pub const SKIP: &str = "skip";
/// Whoever may edit a workload sets these, so none supplies a host, an address, a method or a command.
const ANNOTATED: [&OptionSpec; 5] = [&PATH, &OK_STATUS, &LABEL, &MAX_ERROR_RATE, &MAX_LATENCY];

/// A selected workload, as far as its settings depend on it.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub namespace: String,
    pub workload: Workload,
    /// The annotations that begin with [`ANNOTATION_PREFIX`].
    pub annotations: BTreeMap<String, String>,
    /// Whether it was named, and not selected by a set.
    pub is_typed: bool,
    /// The workload's index under `workloads`.
    pub entry: Option<usize>,
}

/// `shop/deployment/web`
impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.workload)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Node,
    /// `None` is that of `-n`, or else the context's.
    pub namespace: Option<String>,
    pub workload: Workload,
    pub skip: Option<bool>,
    pub layer: Layer,
}

impl Entry {
    /// Whether the entry would name that workload but for its kind, a typing error, or a prefix such as Helm adds.
    pub fn is_similar_to(&self, namespace: &str, workload: &Workload) -> bool {
        let (typed, real) = (self.workload.name.as_str(), workload.name.as_str());
        let adds_a_prefix =
            |long: &str, short: &str| long.strip_suffix(short).is_some_and(|prefix| prefix.ends_with('-'));
        self.namespace.as_ref().is_none_or(|own| is_nearly(own, namespace))
            && (adds_a_prefix(real, typed) || adds_a_prefix(typed, real) || is_nearly(typed, real))
    }
}

/// Whether the names are equal but for a typing error.
fn is_nearly(typed: &str, real: &str) -> bool {
    let most_edits = (typed.len() / 3).min(2);
    typed.len().abs_diff(real.len()) <= most_edits && strsim::osa_distance(typed, real) <= most_edits
}

/// A map from workloads to their settings, or a list of workloads.
pub fn entries(node: &Node) -> Result<Vec<Entry>, ConfigError> {
    let listed: Vec<(&Node, Option<&Node>)> = match &node.value {
        Value::Map(entries) => entries.iter().map(|(key, value)| (key, Some(value))).collect(),
        _ => node.items().iter().map(|key| (key, None)).collect(),
    };
    if listed.is_empty() || listed.len() > limits::CLUSTERS {
        let form = "as in \"deploy/web: {path: /healthz}\"";
        return Err(node
            .error(format!("workloads maps 1 to {} workloads to their settings, {form}", limits::CLUSTERS)));
    }
    let mut entries: Vec<Entry> = Vec::new();
    for (key, value) in listed {
        let (namespace, workload) = key.parse(service::workload)?;
        if entries.iter().any(|earlier| (&earlier.namespace, &earlier.workload) == (&namespace, &workload)) {
            return Err(key.error(format!("{workload} is named twice")));
        }
        let own = value
            .filter(|value| !matches!(value.value, Value::Missing))
            .map(|value| section::read(value, Place::Workload, [SKIP]));
        let (settings, [skip]) = own.transpose()?.unwrap_or_default();
        let skip = skip.map(|skip| skip.parse(values::switch)).transpose()?;
        // Compiling the plan collects the same secrets again.
        let layer = Layer::read(&settings, &mut Secrets::default())?;
        entries.push(Entry { key: key.clone(), namespace, workload, skip, layer });
    }
    Ok(entries)
}

impl Member {
    pub fn asks_to_be_skipped(&self) -> bool {
        self.annotations
            .get(&format!("{ANNOTATION_PREFIX}{SKIP}"))
            .is_some_and(|value| values::switch(value) == Ok(true))
    }

    /// The annotations that no other setting overrides, as settings and as they are written.
    pub fn annotated(
        &self,
        is_set: impl Fn(&OptionSpec) -> bool,
    ) -> Result<(Settings, BTreeMap<String, String>), ConfigError> {
        let (mut settings, mut in_effect) = (Settings::default(), BTreeMap::new());
        for (key, value) in &self.annotations {
            let name = key.strip_prefix(ANNOTATION_PREFIX).unwrap_or(key);
            let wrong = |why: String| ConfigError::new(format!("its annotation {key} is wrong: {why}"));
            let Some(option) = ANNOTATED.into_iter().find(|option| option.flag == name) else {
                let known: Vec<&str> = ANNOTATED.iter().map(|option| option.flag).chain([SKIP]).collect();
                let checked = if name == SKIP {
                    values::switch(value).map(drop)
                } else {
                    Err(unknown("name", name, &known))
                };
                checked.map_err(wrong)?;
                continue;
            };
            if !is_set(option) {
                settings.set(option, Node::flag(value));
                check(&settings).map_err(|error| wrong(error.message))?;
                in_effect.insert(key.clone(), value.clone());
            }
        }
        Ok((settings, in_effect))
    }
}

fn check(annotated: &Settings) -> Result<(), ConfigError> {
    annotated.parse(&PATH, |path| match path.starts_with('/') && !path.starts_with("//") {
        true => address::path(path),
        false => Err("a path starts with one /, and names no host".to_owned()),
    })?;
    annotated.parse_list(&OK_STATUS, values::statuses)?;
    annotated.parse(&LABEL, values::label_source)?;
    annotated.parse(&MAX_ERROR_RATE, values::error_rate)?;
    annotated.read(&MAX_LATENCY, values::latency_limits).map(drop)
}
