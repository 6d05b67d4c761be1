//! What the Ingress API itself says, and the points at which a controller may differ from it.

use serde_json::Value;

use crate::kube::routes::entrance::{Access, Entrance, Entry};
use crate::kube::routes::json::{self, items, text};
use crate::kube::routes::request::{Condition, Text};
use crate::kube::routes::rule::{Action, Backend, Rank, Route, Rule};

pub trait Controller {
    /// The word that the names of its IngressClasses usually have.
    fn name(&self) -> &'static str;

    /// The starts of the keys of its annotations.
    fn annotations(&self) -> &'static [&'static str];

    /// `paths` are those of all its Ingresses, the oldest first.
    fn rules(&self, paths: &[Path<'_>]) -> Vec<Rule> {
        paths.iter().map(Path::rule).collect()
    }

    /// `has_certificate` says whether the `tls` of this Ingress, or of another in its class, covers the host.
    fn entrances(&self, ingress: &Value, has_certificate: bool) -> Vec<Entrance> {
        listeners(ingress, Access::Open, open_if(has_certificate))
    }
}

/// Any controller that is not known by name.
pub struct Standard;

impl Controller for Standard {
    fn name(&self) -> &'static str {
        "standard"
    }

    fn annotations(&self) -> &'static [&'static str] {
        &[]
    }
}

pub fn class(ingress: &Value) -> Option<&str> {
    ingress["spec"]["ingressClassName"].as_str().or(json::annotation(ingress, "kubernetes.io/ingress.class"))
}

pub fn open_if(is_declared: bool) -> Access {
    if is_declared { Access::Open } else { Access::Undeclared }
}

/// Ports 80 and 443 of a proxy that all Ingresses of the class share.
pub fn listeners(ingress: &Value, http: Access, https: Access) -> Vec<Entrance> {
    let front = class(ingress).unwrap_or_default();
    let at = |(tls, access)| Entrance { access, ..listener(front, ingress, tls, if tls { 443 } else { 80 }) };
    [(false, http), (true, https)].map(at).into()
}

pub fn listener(front: &str, ingress: &Value, tls: bool, port: u16) -> Entrance {
    Entrance::new(
        front,
        Some(port.to_string()),
        Entry { tls, addresses: json::published_addresses(ingress), port },
    )
}

/// The front of an Ingress that has a load balancer to itself.
pub fn own_front(ingress: &Value) -> String {
    format!("{}/{}", json::namespace(ingress), json::name(ingress))
}

/// One path of one Ingress.
pub struct Path<'a> {
    pub ingress: &'a Route,
    /// Which of the Ingress's `rules` has it.
    pub section: usize,
    pub host: Option<&'a str>,
    pub text: &'a str,
    pub kind: PathKind,
    pub backend: &'a Value,
    watched: &'a str,
}

/// Path types, in order of precedence.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum PathKind {
    Exact,
    Prefix,
    ImplementationSpecific,
    DefaultBackend,
}

impl<'a> Path<'a> {
    pub fn all_of(ingress: &'a Route, watched: &'a str) -> Vec<Self> {
        let (sections, mut paths) = (items(&ingress.spec()["rules"]), Vec::new());
        for (section, rule) in sections.iter().enumerate() {
            paths.extend(items(&rule["http"]["paths"]).iter().map(|path| {
                let kind = match text(&path["pathType"]) {
                    "Exact" => PathKind::Exact,
                    "Prefix" => PathKind::Prefix,
                    _ => PathKind::ImplementationSpecific,
                };
                let (host, backend) =
                    (rule["host"].as_str().filter(|host| !host.is_empty()), &path["backend"]);
                Self { ingress, section, host, text: text(&path["path"]), kind, backend, watched }
            }));
        }
        if let Some(backend) = ingress.spec().get("defaultBackend") {
            let hosts = sections.iter().filter_map(|rule| rule["host"].as_str()).map(Some).chain([None]);
            let (section, kind) = (sections.len(), PathKind::DefaultBackend);
            paths.extend(hosts.map(|host| Self { ingress, section, host, text: "", kind, backend, watched }));
        }
        paths
    }

    pub fn annotation(&self, prefix: &str, key: &str) -> Option<&'a str> {
        json::annotation(&self.ingress.object, &format!("{prefix}{key}"))
    }

    pub fn rule(&self) -> Rule {
        self.rule_with(self.matcher())
    }

    /// Where the controller decides what a path means, the usual ways to write a pattern are known.
    pub fn matcher(&self) -> Text {
        match self.kind {
            PathKind::Exact => Text::Exact(self.text.to_owned()),
            PathKind::Prefix => Text::Segments(self.text.to_owned()),
            _ if self.text.contains(['(', '[', '$', '|', '+']) || self.text.contains(".*") => {
                Text::Regex(format!("^{}", self.text))
            }
            _ => Text::Prefix(self.text.trim_end_matches('*').to_owned()),
        }
    }

    pub fn rule_with(&self, matcher: Text) -> Rule {
        let is_listed = self.kind != PathKind::DefaultBackend;
        let rank = vec![is_listed.into(), matches!(matcher, Text::Exact(_)).into(), self.text.len() as i64];
        let action = Action::forward([Ok(self.backend_with(1.0))]);
        Rule::new(self.ingress, self.host, vec![Condition::Path(matcher)], Rank::AfterHost(rank), action)
    }

    pub fn backend_with(&self, weight: f64) -> Backend {
        let (service, resource) = (&self.backend["service"], &self.backend["resource"]);
        let port = service["port"].get("number").unwrap_or(&service["port"]["name"]);
        match service["name"].as_str() {
            Some(name) => self.service(name, port, weight),
            None => Backend::Unknown(format!("the {} {}", text(&resource["kind"]), text(&resource["name"]))),
        }
    }

    pub fn service(&self, name: &str, port: &Value, weight: f64) -> Backend {
        Backend::service(self.watched, self.ingress.namespace(), name, port, weight)
    }
}
