//! What discovery asks of the routes, and the answer.

use super::entrance::Entry;
use super::json::Labels;
use super::request::Request;
use super::rule::{Destination, Rule};
use crate::config::ClusterQuery;
use crate::kube::cache::Unread;
use crate::kube::error::ApiError;
use crate::model::grpc;
use crate::model::route::{AttachedRoute, RouteName, Upstream};

/// What the request must reach.
#[derive(Clone, Debug)]
pub enum Goal {
    /// Pods behind one of these Services. Their `labels` tell Istio's subsets apart.
    Pods { services: Vec<String>, labels: Labels },
    /// Any rule of this route.
    Route(RouteName),
}

impl Goal {
    /// The rule's destinations that count as reaching it.
    pub(super) fn destinations<'a>(&self, rule: &'a Rule) -> impl Iterator<Item = &'a Destination> {
        rule.destinations().iter().filter(move |destination| match self {
            Self::Route(_) => true,
            Self::Pods { services, labels } => {
                // A label that the template lacks may be one that a controller adds, such as a hash.
                let may_have = |(key, value)| labels.get(key).is_none_or(|own| own == value);
                destination.service.as_ref().is_some_and(|service| services.contains(service))
                    && destination.labels.iter().all(may_have)
            }
        })
    }

    /// A weight of 0 beside other backends counts, since a release raises it.
    pub(super) fn is_met_by(&self, rule: &Rule, namespace: &str) -> bool {
        match self {
            Self::Route(name) => rule.rests_on(namespace, name),
            Self::Pods { .. } => self.destinations(rule).any(|own| own.weight > 0.0 || rule.is_weighted()),
        }
    }
}

/// What the user said about the request.
pub struct Typed<'a> {
    pub query: &'a ClusterQuery,
    pub is_forwarded: bool,
    /// Whether the first of several equally good routes is taken, so that nobody is asked to choose.
    pub takes_any: bool,
}

impl Typed<'_> {
    pub(super) fn host(&self) -> Option<&str> {
        self.query.host.as_ref().map(|host| host.host())
    }

    /// The path that the user gave, with its query.
    pub(super) fn path(&self) -> Option<&str> {
        self.query.path.as_ref().map(|path| path.as_str())
    }

    pub(super) fn is_grpc(&self) -> bool {
        self.path() == Some(grpc::HEALTH_PATH)
    }

    /// Whether it says where to connect, with no help from a route.
    pub(super) fn is_addressed(&self) -> bool {
        self.query.address.is_some() || self.is_forwarded && self.query.host.is_some()
    }

    /// What is dialled, in the place of what a route declares.
    pub(super) fn entry(&self, declared: &Entry) -> Entry {
        match &self.query.address {
            Some(typed) if self.is_forwarded && typed.tls => Entry::on_usual_port(true, Vec::new()),
            _ if self.is_forwarded => Entry { addresses: Vec::new(), ..declared.clone() },
            Some(typed) => Entry { tls: typed.tls, addresses: vec![typed.dial.clone()], port: typed.port },
            None => declared.clone(),
        }
    }

    /// The request that is sent to that host and path. With no host, the address is the host.
    pub(super) fn request(&self, host: Option<&str>, path: &str, entry: &Entry) -> Request {
        let host = self.host().or(host).or(entry.addresses.first().map(String::as_str)).unwrap_or_default();
        let typed_query = self.query.address.as_ref().and_then(|typed| typed.path.query());
        let (path, query) = path
            .split_once('?')
            .unwrap_or((path, typed_query.filter(|_| self.path().is_none()).unwrap_or("")));
        Request {
            host: host.to_ascii_lowercase(),
            path: path.to_owned(),
            query: query.to_owned(),
            method: self.query.method.clone(),
            headers: self.query.headers.clone(),
        }
    }
}

/// The request to probe, with what was typed in the place of what a route declares.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Choice {
    /// `None` if no route names one.
    pub service: Option<String>,
    /// The Service's port, by number or name.
    pub port: Option<String>,
    /// `None` leaves it to the address.
    pub host: Option<String>,
    pub path: String,
    pub entry: Entry,
    /// The route that takes the request. `None` if the address is taken on the user's word.
    pub route: Option<AttachedRoute>,
    /// Whether that route splits the request among backends whose weights can be followed.
    pub is_weighted: bool,
    /// What the router of `route` dials.
    pub upstream: Option<Upstream>,
}

impl Choice {
    /// A choice made only from what the user gave, with no route.
    pub fn unrouted(typed: &Typed<'_>) -> Self {
        Self {
            service: None,
            port: None,
            host: typed.query.host.as_ref().map(ToString::to_string),
            path: typed.path().unwrap_or("/").to_owned(),
            entry: typed.entry(&Entry::on_usual_port(false, Vec::new())),
            route: None,
            is_weighted: false,
            upstream: None,
        }
    }
}

/// Why there is nothing to probe. `seen` has a line for each thing that came close.
#[derive(Debug)]
pub enum Refusal {
    Unread(Unread),
    /// The route or its address may be among the objects that the account may not read.
    Forbidden(ApiError),
    /// No usable route leads to the goal, and no address was typed.
    NoRoute {
        seen: Vec<String>,
    },
    /// A route leads to the goal, and its controller has not said where it is entered.
    Unpublished(String),
    /// A route may lead to the goal, and has a part that is not understood.
    Unreadable(String),
    Unresolved {
        message: String,
        seen: Vec<String>,
    },
}

impl Refusal {
    pub(super) fn because(message: String) -> Self {
        Self::Unresolved { message, seen: Vec::new() }
    }
}

impl From<Unread> for Refusal {
    fn from(unread: Unread) -> Self {
        Self::Unread(unread)
    }
}
