//! The rules of every kind of route, in one form.

use std::fmt;

use serde_json::Value;

use super::json::{self, Labels};
use super::request::{Condition, Text};
use crate::kube::cache::Object;
use crate::model::limits;
use crate::model::route::{RouteFault, RouteKind, RouteName};
use crate::model::wording::{shell_word, some_of};

/// An object that declares rules.
#[derive(Clone, Debug)]
pub struct Route {
    pub kind: RouteKind,
    pub object: Object,
}

impl Route {
    pub fn name(&self) -> RouteName {
        RouteName { kind: self.kind, name: json::name(&self.object).to_owned() }
    }

    pub fn namespace(&self) -> &str {
        json::namespace(&self.object)
    }

    pub fn is(&self, namespace: &str, name: &RouteName) -> bool {
        (self.kind, self.namespace(), json::name(&self.object)) == (name.kind, namespace, &name.name)
    }

    pub fn spec(&self) -> &Value {
        &self.object["spec"]
    }
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        self.is(other.namespace(), &other.name())
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// The object that has its host, and says where it is entered.
    pub route: Route,
    /// Other objects that it rests on, such as a canary Ingress or a TraefikService.
    pub parts: Vec<Route>,
    /// `None` takes any host. It may start with `*`.
    pub host: Option<String>,
    /// A request must meet all of them.
    pub conditions: Vec<Condition>,
    pub scope: Scope,
    pub rank: Rank,
    pub action: Action,
    /// What the controller says against it.
    pub fault: Option<RouteFault>,
}

/// Limits a rule to some of its route's entrances. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub tls: Option<bool>,
    pub port: Option<u16>,
    pub gateways: Vec<String>,
}

/// A rule's precedence. The greatest matching rule takes the request; within one route, the first wins a tie.
#[derive(Clone, Debug)]
pub enum Rank {
    /// The most specific host wins, and then the greatest of these numbers.
    AfterHost(Vec<i64>),
    /// The most specific host wins, and the rest is up to the controller.
    HostOnly,
    /// The greatest wins, whatever the hosts.
    Priority(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Forward {
        destinations: Vec<Destination>,
        /// Backends whose pods are not watched, such as `the Service billing/web`.
        others: Vec<String>,
    },
    /// The router answers by itself, with `a redirect` or the like.
    Answer(&'static str),
    /// Why the backends cannot be told.
    Unreadable(String),
}

/// One backend of a rule.
pub enum Backend {
    Pods(Destination),
    Other(String),
    /// A backend that may lead to any pods, such as a ServiceImport or a target group.
    Unknown(String),
}

/// Pods of the watched namespace that get a part of a rule's requests.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    /// `service/web-canary`
    pub name: String,
    /// `None` is any Service of the namespace.
    pub service: Option<String>,
    /// The Service's port, by number or name.
    pub port: Option<String>,
    /// The labels that narrow the Service's pods, as in an Istio subset.
    pub labels: Labels,
    pub weight: f64,
}

impl Destination {
    pub fn service(name: &str, weight: f64) -> Self {
        let (service, labels) = (Some(name.to_owned()), Labels::new());
        Self { name: format!("service/{name}"), service, port: None, labels, weight }
    }
}

impl Backend {
    /// `watched` is the only namespace whose pods are read.
    pub fn service(watched: &str, namespace: &str, name: &str, port: &Value, weight: f64) -> Self {
        if namespace == watched {
            Self::Pods(Destination { port: json::port_name(port), ..Destination::service(name, weight) })
        } else {
            Self::Other(format!("the Service {namespace}/{name}"))
        }
    }
}

impl Action {
    pub fn forward(backends: impl IntoIterator<Item = Result<Backend, String>>) -> Self {
        let (mut destinations, mut others, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for backend in backends {
            match backend {
                Ok(Backend::Pods(destination)) => destinations.push(destination),
                Ok(Backend::Other(other)) => others.push(other),
                Ok(Backend::Unknown(other)) => unknown.push(other),
                Err(doubt) => return Self::Unreadable(doubt),
            }
        }
        match (destinations.is_empty(), unknown.first()) {
            (true, Some(backend)) => {
                Self::Unreadable(format!("its backend is {backend}, which is no Service"))
            }
            (true, None) if others.is_empty() => Self::Answer("an error, as the rule has no backend"),
            _ => Self::Forward { destinations, others: [others, unknown].concat() },
        }
    }

    /// The destinations, with weights that add up to 1.
    pub fn shares(&self) -> Result<Vec<Destination>, String> {
        match self {
            Self::Forward { destinations, others } => match others.first() {
                Some(other) => Err(format!("one backend is {other}, which is no Service of this namespace")),
                None => shares(destinations.clone()),
            },
            Self::Answer(answer) => Err(format!("our request gets {answer}")),
            Self::Unreadable(doubt) => Err(doubt.clone()),
        }
    }
}

/// Follows a request in a sentence: `goes to service/web`.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forward { destinations, others } => {
                let names = destinations.iter().map(|destination| &destination.name).chain(others);
                write!(f, "goes to {}", some_of(names))
            }
            Self::Answer(answer) => write!(f, "gets {answer}"),
            Self::Unreadable(doubt) => write!(f, "goes to backends that cannot be read ({doubt})"),
        }
    }
}

/// Scales the weights to add up to 1.
pub fn shares(destinations: Vec<Destination>) -> Result<Vec<Destination>, String> {
    let total: f64 = destinations.iter().map(|destination| destination.weight).sum();
    if destinations.len() > limits::ROUTE_BACKENDS {
        return Err(format!("it has more than the limit of {} backends", limits::ROUTE_BACKENDS));
    } else if total <= 0.0 {
        return Err("the rule that our request matches gives no backend any weight".to_owned());
    }
    Ok(destinations.into_iter().map(|own| Destination { weight: own.weight / total, ..own }).collect())
}

impl Rule {
    pub fn new(
        route: &Route,
        host: Option<&str>,
        conditions: Vec<Condition>,
        rank: Rank,
        action: Action,
    ) -> Self {
        let host = host.filter(|host| !matches!(*host, "" | "*")).map(str::to_ascii_lowercase);
        let (route, parts, scope) = (route.clone(), Vec::new(), Scope::default());
        Self { route, parts, host, conditions, scope, rank, action, fault: None }
    }

    pub fn origins(&self) -> impl Iterator<Item = &Route> {
        [&self.route].into_iter().chain(&self.parts)
    }

    pub fn rests_on(&self, namespace: &str, name: &RouteName) -> bool {
        self.origins().any(|origin| origin.is(namespace, name))
    }

    pub fn destinations(&self) -> &[Destination] {
        match &self.action {
            Action::Forward { destinations, .. } => destinations,
            _ => &[],
        }
    }

    /// Whether it has several backends, even if one has all the weight for now.
    pub fn is_weighted(&self) -> bool {
        matches!(&self.action, Action::Forward { destinations, others } if destinations.len() + others.len() > 1)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Text> {
        self.conditions.iter().filter_map(|condition| match condition {
            Condition::Path(text) => Some(text),
            _ => None,
        })
    }

    pub fn takes_path(&self, path: &str) -> bool {
        self.paths().all(|text| text.fits(path) == Ok(true))
    }

    /// `None` if none can be made from its pattern.
    pub fn example_path(&self) -> Option<String> {
        let mut examples = self.paths().filter_map(Text::example).chain(["/".to_owned()]);
        examples.find(|path| path.starts_with('/') && self.takes_path(path))
    }

    /// The flags that a request needs, besides the host, to match it.
    pub fn flags(&self) -> Vec<String> {
        let mut query = form_urlencoded::Serializer::new(String::new());
        for condition in &self.conditions {
            if let Condition::Query(name, text) = condition {
                query.append_pair(name, text.example().as_deref().unwrap_or("VALUE"));
            }
        }
        let (path, query) = (self.example_path().unwrap_or_else(|| "PATH".to_owned()), query.finish());
        let path = if query.is_empty() { path } else { format!("{path}?{query}") };
        let path = (path != "/").then(|| format!("--path {}", shell_word(&path)));
        path.into_iter().chain(self.conditions.iter().filter_map(Condition::flag)).collect()
    }
}
