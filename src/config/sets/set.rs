//! `--release`, `--selector`, `--all` and `--all-namespaces`: which workloads a set has.

use crate::config::options::{ALL, ALL_NAMESPACES, RELEASE, SELECTOR};
use crate::config::sources::node::ConfigError;
use crate::config::sources::settings::Settings;

const HELM_RELEASE: &str = "meta.helm.sh/release-name";
/// Argo CD only renders a chart, so its objects lack Helm's annotation.
const INSTANCE: &str = "app.kubernetes.io/instance";

#[derive(Clone, Debug)]
pub struct Set {
    release: Option<String>,
    requirements: Vec<Requirement>,
    has_all_namespaces: bool,
}

/// One part of a label selector.
#[derive(Clone, Debug)]
struct Requirement {
    key: String,
    /// `None` for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Set {
    /// `None` if nothing selects one.
    pub fn read(settings: &Settings) -> Result<Option<Self>, ConfigError> {
        let selectors = settings.read(&SELECTOR, |node| {
            node.items().iter().map(|item| item.parse(requirements)).collect::<Result<Vec<_>, _>>()
        })?;
        let set = Self {
            release: settings.parse(&RELEASE, |name| checked(name, "a release's name"))?,
            requirements: selectors.unwrap_or_default().concat(),
            has_all_namespaces: settings.switch(&ALL_NAMESPACES)?,
        };
        let is_selected = settings.switch(&ALL)?
            || set.has_all_namespaces
            || set.release.is_some()
            || !set.requirements.is_empty();
        Ok(is_selected.then_some(set))
    }

    /// Where its workloads are: in `own`, or in all namespaces if the result is empty.
    pub fn namespace<'a>(&self, own: &'a str) -> &'a str {
        if self.has_all_namespaces { "" } else { own }
    }

    pub fn selects<'a>(
        &self,
        label: impl Fn(&str) -> Option<&'a str>,
        annotation: impl Fn(&str) -> Option<&'a str>,
    ) -> bool {
        let is_met = |Requirement { key, values, is_negated }: &Requirement| {
            label(key).is_some_and(|own| {
                values.as_ref().is_none_or(|values| values.iter().any(|value| value == own))
            }) != *is_negated
        };
        self.requirements.iter().all(is_met)
            && self
                .release
                .as_deref()
                .is_none_or(|release| annotation(HELM_RELEASE).or(label(INSTANCE)) == Some(release))
    }
}

fn requirements(selector: &str) -> Result<Vec<Requirement>, String> {
    let mut is_in_brackets = false;
    let ends_a_part = |character| {
        is_in_brackets = character == '(' || (is_in_brackets && character != ')');
        character == ',' && !is_in_brackets
    };
    let read = |part: &str| {
        requirement(part.trim()).map_err(|why| {
            format!("{why}; write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY")
        })
    };
    selector.split(ends_a_part).map(read).collect()
}

fn requirement(text: &str) -> Result<Requirement, String> {
    let (key, values, is_negated) =
        if let Some((start, list)) = text.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
            match *start.split_whitespace().collect::<Vec<_>>() {
                [key, operator @ ("in" | "notin")] if !list.trim().is_empty() => {
                    (key, Some(list), operator == "notin")
                }
                _ => return Err(format!("\"{text}\" is no requirement")),
            }
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, Some(value), true)
        } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
            (key, Some(value), false)
        } else {
            text.strip_prefix('!').map_or((text, None, false), |key| (key, None, true))
        };
    let key = key.trim();
    if !key.splitn(2, '/').all(is_name) {
        return Err(format!("\"{key}\" is not a label's key"));
    }
    let value = |text: &str| {
        if text.trim().is_empty() { Ok(String::new()) } else { checked(text.trim(), "a label's value") }
    };
    Ok(Requirement {
        key: key.to_owned(),
        values: values.map(|list| list.split(',').map(value).collect()).transpose()?,
        is_negated,
    })
}

fn checked(text: &str, what: &str) -> Result<String, String> {
    (is_name(text) && text.len() <= 63)
        .then(|| text.to_owned())
        .ok_or_else(|| format!("\"{text}\" is not {what}"))
}

fn is_name(text: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|own| is_plain(own) || "-_.".contains(own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_is_read_as_kubectl_reads_it() {
        let label = |key: &str| {
            [("app", "web"), ("a.io/tier", "front")].into_iter().find(|own| own.0 == key).map(|own| own.1)
        };
        let selects = |selector: &str| {
            requirements(selector).map(|requirements| {
                Set { release: None, requirements, has_all_namespaces: false }.selects(label, |_| None)
            })
        };
        for selector in
            ["app=web", "app == web, a.io/tier", "team!=a", "!team", "app in (api, web),team notin (a,b)"]
        {
            assert_eq!(selects(selector), Ok(true), "{selector}");
        }
        for selector in ["app=api", "app=", "app!=web", "team", "!app", "app=web,app notin (web)"] {
            assert_eq!(selects(selector), Ok(false), "{selector}");
        }
        for selector in [
            "=web",
            "app=web,",
            "app in web",
            "app in ()",
            "app in (a",
            "app=a=b",
            "!app=web",
            "a/b/c",
            "app>1",
        ] {
            assert!(selects(selector).is_err(), "{selector}");
        }
    }
}
