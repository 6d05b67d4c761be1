//! What a route declares for our request, as a run goes on.

use super::choice::Goal;
use super::entrance::Access;
use super::kinds;
use super::matcher::{self, Outcome, Way};
use super::request::{Request, all_hold, host_fits};
use super::rule::{Destination, Route, Rule};
use super::table::Table;
use crate::kube::cache::{Snapshot, Unread};
use crate::model::route::{AttachedRoute, RouteFault, RouteName};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declaration {
    /// The backends, with weights that add up to 1. Empty if the route cannot be read.
    pub destinations: Vec<Destination>,
    pub fault: Option<RouteFault>,
    /// The objects that it rests on.
    pub origins: Vec<RouteName>,
}

/// `namespace` is that of the pods.
pub fn declaration(
    snapshot: &Snapshot,
    namespace: &str,
    route: &AttachedRoute,
    request: &Request,
) -> Result<Declaration, Unread> {
    let unreadable = |doubt: String| Declaration {
        destinations: Vec::new(),
        fault: Some(RouteFault::Unreadable(doubt)),
        origins: vec![route.name.clone()],
    };
    let table = table_of(snapshot, namespace, route)?;
    let Some(table) =
        table.filter(|table| table.routes.all.iter().any(|own| own.is(&route.namespace, &route.name)))
    else {
        return Ok(unreadable("it does not exist".to_owned()));
    };
    let ways = ways_for(&table, route, request)?;
    let declared = match outcome(&ways, route, request) {
        Outcome::Taken(Way { rule, .. }) if is_of(rule, route) => {
            rule.origins().for_each(|origin| table.wake_on(origin.namespace(), &origin.name()));
            let origins = rule.origins().map(Route::name).collect();
            rule.action.shares().map(|destinations| Declaration {
                destinations,
                fault: rule.fault.clone(),
                origins,
            })
        }
        Outcome::Taken(way) => Err(format!("{request} goes to {} instead; see --host and --path", way.label)),
        Outcome::Uncertain { why, .. } => Err(why),
        Outcome::NoRule => {
            Err(format!("none of its rules matches {request}; see --host, --path and --header"))
        }
    };
    Ok(declared.unwrap_or_else(unreadable))
}

/// What has become of the request, if it no longer reaches the goal where it entered the route. Any route of the
/// same kind may lead there by now.
pub fn diversion(
    snapshot: &Snapshot,
    namespace: &str,
    route: &AttachedRoute,
    goal: &Goal,
    request: &Request,
) -> Result<Option<String>, Unread> {
    let Some(table) = table_of(snapshot, namespace, route)? else { return Ok(None) };
    let ways = ways_for(&table, route, request)?;
    let is_served = |way: &Way| goal.destinations(&way.rule).any(|destination| destination.weight > 0.0);
    Ok(match outcome(&ways, route, request) {
        Outcome::Taken(way) if is_served(way) => None,
        Outcome::Taken(way) if goal.destinations(&way.rule).next().is_some() => {
            Some(format!("{} gives its Service no weight for {request}", way.label))
        }
        Outcome::Taken(way) => Some(format!("{request} {}, by {}", way.rule.action, way.label)),
        Outcome::Uncertain { why, contenders } => (!contenders.into_iter().any(is_served)).then_some(why),
        Outcome::NoRule => Some(format!("no rule matches {request}")),
    })
}

/// `None` for a kind that carries no traffic itself.
fn table_of<'a>(
    snapshot: &'a Snapshot,
    namespace: &'a str,
    route: &AttachedRoute,
) -> Result<Option<Table<'a>>, Unread> {
    let Some(router) = kinds::router_of(route.name.kind) else { return Ok(None) };
    let table = Table::read(router, snapshot, namespace, &route.namespace)?.whole()?;
    table.wake_on(&route.namespace, &route.name);
    Ok(Some(table))
}

fn is_of(rule: &Rule, route: &AttachedRoute) -> bool {
    rule.rests_on(&route.namespace, &route.name)
}

/// The route's own ways, and the others that may take the request.
fn ways_for(table: &Table<'_>, route: &AttachedRoute, request: &Request) -> Result<Vec<Way>, Unread> {
    let may_match = |rule: &Rule| {
        rule.host.as_ref().is_none_or(|host| host_fits(host, &request.host))
            && all_hold(&rule.conditions, request) != Ok(false)
    };
    table.ways(table.rules()?.iter().filter(|rule| may_match(rule) || is_of(rule, route)))
}

/// Matches the request at the entrance chosen at the start, or the nearest if the route has moved or gone.
fn outcome<'a>(ways: &'a [Way], route: &AttachedRoute, request: &Request) -> Outcome<'a> {
    let is_entered = |way: &Way| route.entrance.as_ref().is_some_and(|own| own.may_be(&way.entrance.id));
    let distance = |way: &&Way| {
        let has_listener =
            route.entrance.as_ref().is_some_and(|own| own.listener == way.entrance.id.listener);
        (!way.takes_host(&request.host), !is_entered(way), !is_of(&way.rule, route), !has_listener)
    };
    let entered = ways.iter().filter(|way| is_of(&way.rule, route) || is_entered(way)).min_by_key(distance);
    // The route's own rules count even where it is refused, so that its fault says why.
    let is_served = |way: &Way| is_of(&way.rule, route) || !matches!(way.entrance.access, Access::Closed(_));
    let is_rival = |way: &&Way| entered.is_some_and(|entered| way.competes_with(entered)) && is_served(way);
    matcher::find(ways.iter().filter(is_rival), request)
}
