//! The Gateway API's HTTPRoute and GRPCRoute.

mod listeners;
mod status;

use serde_json::Value;

use crate::kube::cache::{Kind, Unread};
use crate::kube::routes::entrance::Entrance;
use crate::kube::routes::json::{self, alternatives, items, text};
use crate::kube::routes::request::{Condition, Text};
use crate::kube::routes::router::{Router, Routes};
use crate::kube::routes::rule::{Action, Backend, Rank, Route, Rule};
use crate::model::route::RouteKind;

const API: &str = "gateway.networking.k8s.io/v1";

pub const HTTP: GatewayRoutes = GatewayRoutes {
    kinds: &[(RouteKind::HttpRoute, Kind::new(API, "HTTPRoute", "httproutes"))],
    read_match: http_match,
};
pub const GRPC: GatewayRoutes = GatewayRoutes {
    kinds: &[(RouteKind::GrpcRoute, Kind::new(API, "GRPCRoute", "grpcroutes"))],
    read_match: grpc_match,
};

/// The conditions of one match, and its precedence. The API leaves that of a regular expression open.
type Match = (Vec<Condition>, Option<Vec<usize>>);

pub struct GatewayRoutes {
    kinds: &'static [(RouteKind, Kind)],
    read_match: fn(&Value) -> Match,
}

impl Router for GatewayRoutes {
    fn kinds(&self) -> &'static [(RouteKind, Kind)] {
        self.kinds
    }

    fn rules(&self, routes: &Routes<'_>) -> Result<Vec<Rule>, Unread> {
        let mut rules = Vec::new();
        for (juniority, route) in (0..).zip(routes.all.iter()) {
            let (hosts, fault) = (alternatives(&route.spec()["hostnames"]), status::fault(&route.object));
            for rule in items(&route.spec()["rules"]) {
                let action = action(rule, route, routes.watched);
                for (conditions, precedence) in alternatives(&rule["matches"]).iter().map(self.read_match) {
                    let rank = precedence.map_or(Rank::HostOnly, |sizes| {
                        Rank::AfterHost(sizes.iter().map(|size| *size as i64).chain([-juniority]).collect())
                    });
                    rules.extend(hosts.iter().map(|host| Rule {
                        fault: fault.clone(),
                        ..Rule::new(route, host.as_str(), conditions.clone(), rank.clone(), action.clone())
                    }));
                }
            }
        }
        Ok(rules)
    }

    fn entrances(&self, rule: &Rule, routes: &Routes<'_>) -> Result<Vec<Entrance>, Unread> {
        listeners::entrances(rule, &routes.snapshot.once())
    }
}

fn http_match(matched: &Value) -> Match {
    let value = matched["path"]["value"].as_str().unwrap_or("/");
    let (path, is_exact) = match text(&matched["path"]["type"]) {
        "Exact" => (Text::Exact(value.into()), Some(1)),
        "RegularExpression" => (Text::whole_regex(value), None),
        _ => (Text::Segments(value.into()), Some(0)),
    };
    let method = matched["method"].as_str().map(|method| Condition::Method(Text::Exact(method.into())));
    let (headers, query) =
        (pairs(&matched["headers"], Condition::Header), pairs(&matched["queryParams"], Condition::Query));
    let precedence =
        is_exact.map(|is_exact| vec![is_exact, value.len(), method.iter().len(), headers.len(), query.len()]);
    ([Condition::Path(path)].into_iter().chain(method).chain(headers).chain(query).collect(), precedence)
}

/// A call's path is `/SERVICE/METHOD`.
fn grpc_match(matched: &Value) -> Match {
    let is_regex = matched["method"]["type"] == "RegularExpression";
    let parts = ["service", "method"].map(|part| text(&matched["method"][part]));
    let [service, method] = parts.map(|part| match part {
        "" => "[^/]+".to_owned(),
        _ if is_regex => format!("(?:{part})"),
        _ => regex::escape(part),
    });
    let call =
        matched.get("method").map(|_| Condition::Path(Text::whole_regex(&format!("/{service}/{method}"))));
    let headers = pairs(&matched["headers"], Condition::Header);
    let precedence = (!is_regex).then(|| vec![parts[0].len(), parts[1].len(), headers.len()]);
    (call.into_iter().chain(headers).collect(), precedence)
}

fn pairs(list: &Value, condition: fn(String, Text) -> Condition) -> Vec<Condition> {
    let read = |pair: &Value| {
        let value = match (text(&pair["type"]), text(&pair["value"])) {
            ("RegularExpression", pattern) => Text::whole_regex(pattern),
            (_, value) => Text::Exact(value.into()),
        };
        condition(text(&pair["name"]).to_owned(), value)
    };
    items(list).iter().map(read).collect()
}

fn action(rule: &Value, route: &Route, watched: &str) -> Action {
    if items(&rule["filters"]).iter().any(|filter| filter["type"] == "RequestRedirect") {
        return Action::Answer("a redirect");
    }
    Action::forward(items(&rule["backendRefs"]).iter().map(|backend| {
        let (namespace, name) = (json::namespace_in(backend, &route.object), text(&backend["name"]));
        let weight = json::weight(&backend["weight"], 1)?;
        match backend["kind"].as_str().unwrap_or("Service") {
            "Service" => Ok(Backend::service(watched, namespace, name, &backend["port"], weight)),
            kind => Ok(Backend::Unknown(format!("the {kind} {name}"))),
        }
    }))
}
