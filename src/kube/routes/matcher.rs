//! The one matcher: which rule takes a request at an entrance.

use std::fmt;

use super::entrance::Entrance;
use super::request::{Request, all_hold, common_hosts, host_fits};
use super::rule::{Rank, Rule};
use crate::model::route::RouteKind;

/// A rule at one of its entrances.
#[derive(Clone, Debug)]
pub struct Way {
    /// Stands for its router. How the rules of two routers rank in one proxy is not known.
    pub router: RouteKind,
    pub rule: Rule,
    pub entrance: Entrance,
    /// The hosts that both the rule and the entrance take. `None` is any.
    pub host: Option<String>,
    /// The route that messages name, with its namespace if that is not the watched one.
    pub label: String,
}

pub enum Outcome<'a> {
    Taken(&'a Way),
    /// Any of `contenders` may take the request.
    Uncertain {
        why: String,
        contenders: Vec<&'a Way>,
    },
    NoRule,
}

impl Way {
    /// `None` if the rule and the entrance have no request in common.
    pub fn new(router: RouteKind, rule: &Rule, entrance: Entrance, watched: &str) -> Option<Self> {
        let host = common_hosts(entrance.host.as_deref(), rule.host.as_deref())?.map(str::to_owned);
        let label = match rule.route.namespace() {
            namespace if namespace == watched => rule.route.name().to_string(),
            namespace => format!("{namespace}/{}", rule.route.name()),
        };
        let is_in_scope = rule.scope.tls.is_none_or(|tls| tls == entrance.entry.tls);
        is_in_scope.then(|| Self { router, rule: rule.clone(), entrance, host, label })
    }

    pub fn competes_with(&self, other: &Self) -> bool {
        self.router == other.router && self.entrance.is_shared_with(&other.entrance)
    }

    pub fn takes_host(&self, host: &str) -> bool {
        self.host.as_ref().is_none_or(|own| host_fits(own, host))
    }

    /// The error names what cannot be told.
    fn matches(&self, request: &Request) -> Result<bool, String> {
        if !self.takes_host(&request.host) || all_hold(&self.entrance.conditions, request) == Ok(false) {
            return Ok(false);
        }
        all_hold(&self.rule.conditions, request)
    }

    /// An exact host beats any wildcard, and a longer one a shorter. `None` leaves the rest to the controller.
    fn rank(&self) -> ((bool, usize), Option<&[i64]>) {
        let host = self.host.as_ref().map_or((false, 0), |host| (!host.starts_with('*'), host.len()));
        match &self.rule.rank {
            Rank::AfterHost(order) => (host, Some(order)),
            Rank::HostOnly => (host, None),
            Rank::Priority(priority) => ((false, 0), Some(std::slice::from_ref(priority))),
        }
    }

    fn is_tied_with(&self, other: &Self) -> bool {
        match (self.rank(), other.rank()) {
            ((own_host, _), (host, _)) if own_host != host => false,
            ((_, Some(own)), (_, Some(order))) => own == order && self.rule.route != other.rule.route,
            _ => true,
        }
    }
}

/// `ingress/web, https://shop.example/cart`
impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.entrance.entry.tls { "https" } else { "http" };
        let path = self.rule.paths().last().map(|path| path.shown()).filter(|path| !path.is_empty());
        write!(f, "{}, {scheme}://{}{}", self.label, self.host.as_deref().unwrap_or("*"), path.unwrap_or("/"))
    }
}

/// What becomes of the request among `rivals`, the ways of one entrance.
pub fn find<'a>(rivals: impl IntoIterator<Item = &'a Way>, request: &Request) -> Outcome<'a> {
    let mut matching: Vec<_> = rivals.into_iter().map(|way| (way, way.matches(request))).collect();
    matching.retain(|(_, matches)| *matches != Ok(false));
    // The sort is stable, so that the first of a route's equal rules wins.
    matching.sort_by(|(a, _), (b, _)| b.rank().cmp(&a.rank()));
    if let Some(best) = matching.iter().position(|(_, matches)| matches.is_ok()) {
        // A rule that may come before the best certain one matters only if it does something else.
        let winner = matching[best].0;
        let contends = |place: usize, way: &Way| {
            place == best
                || (place < best || winner.is_tied_with(way)) && way.rule.action != winner.rule.action
        };
        let places = matching.into_iter().enumerate();
        matching = places.filter(|(place, (way, _))| contends(*place, way)).map(|(_, own)| own).collect();
    }
    let why = match matching.as_slice() {
        [] => return Outcome::NoRule,
        [(way, Ok(_))] => return Outcome::Taken(way),
        [(way, Err(what)), ..] | [_, (way, Err(what)), ..] => {
            format!("whether a rule of {} takes {request} depends on {what}", way.label)
        }
        [(a, _), (b, _), ..] => format!(
            "a rule of {} and one of {} both match {request}, and the controller decides which wins",
            a.label, b.label
        ),
    };
    Outcome::Uncertain { why, contenders: matching.into_iter().map(|(way, _)| way).collect() }
}
