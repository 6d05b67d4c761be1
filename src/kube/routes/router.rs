//! What a kind of route must tell.

use std::rc::Rc;

use super::entrance::Entrance;
use super::rule::{Route, Rule};
use crate::kube::cache::{Kind, Snapshot, Unread};
use crate::model::route::RouteKind;

/// A kind of route, or several that only make sense together.
pub trait Router {
    /// The objects that declare its rules.
    fn kinds(&self) -> &'static [(RouteKind, Kind)];

    /// The rules of all the routes, each route's in the order in which it declares them.
    fn rules(&self, routes: &Routes<'_>) -> Result<Vec<Rule>, Unread>;

    /// Where the rule is served. If that is nowhere, one closed entrance says why.
    fn entrances(&self, rule: &Rule, routes: &Routes<'_>) -> Result<Vec<Entrance>, Unread>;
}

/// The objects of one router's kinds.
pub struct Routes<'a> {
    /// The oldest first.
    pub all: Rc<Vec<Route>>,
    /// The namespaces that were read. An empty name stands for all.
    pub namespaces: Vec<String>,
    /// The namespace whose pods are watched. Routes may be in others too.
    pub watched: &'a str,
    pub snapshot: &'a Snapshot,
}

impl Routes<'_> {
    pub fn named(&self, kind: RouteKind, namespace: &str, name: &str) -> Option<&Route> {
        let is_named =
            |route: &&Route| route.namespace() == namespace && route.object["metadata"]["name"] == name;
        self.all.iter().filter(|route| route.kind == kind).find(is_named)
    }
}
