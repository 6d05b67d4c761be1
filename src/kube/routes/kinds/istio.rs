//! Istio's VirtualService, with its Gateways and the subsets of its DestinationRules.

use serde_json::Value;

use crate::kube::cache::{Kind, Object, Optional, Unread};
use crate::kube::routes::entrance::{Access, Balancer, Entrance, Entry, IN_THE_MESH};
use crate::kube::routes::json::{self, alternatives, entries, items, text};
use crate::kube::routes::request::{Condition, Text, common_hosts, is_service_name, service_name};
use crate::kube::routes::router::{Router, Routes};
use crate::kube::routes::rule::{Action, Backend, Destination, Rank, Route, Rule, Scope};
use crate::model::route::RouteKind;

/// Istio serves `v1` only from 1.22 on. Older releases serve this version too.
const API: &str = "networking.istio.io/v1beta1";
const VIRTUAL_SERVICES: Kind = Kind::new(API, "VirtualService", "virtualservices");
const DESTINATION_RULES: Kind = Kind::new(API, "DestinationRule", "destinationrules");
const GATEWAYS: Kind = Kind::new(API, "Gateway", "gateways");
/// The reserved Gateway name that stands for callers with a sidecar.
const MESH: &str = "mesh";

pub struct Istio;

impl Router for Istio {
    fn kinds(&self) -> &'static [(RouteKind, Kind)] {
        &[(RouteKind::VirtualService, VIRTUAL_SERVICES)]
    }

    fn rules(&self, routes: &Routes<'_>) -> Result<Vec<Rule>, Unread> {
        let mut rules = Vec::new();
        // A VirtualService with no hosts is a delegate, whose rules count only where another names it.
        for route in routes.all.iter() {
            for host in items(&route.spec()["hosts"]) {
                let host = full_name(text(host), route.namespace());
                let mut own = Vec::new();
                for rule in items(&route.spec()["http"]) {
                    own.extend(with_delegate(rule, route, routes)?);
                }
                let reachable = own.iter().position(is_catch_all).map_or(own.len(), |last| last + 1);
                // Istio merges a host's VirtualServices in no stated order, but moves catch-alls to the end.
                rules.extend(own.into_iter().take(reachable).map(|rule| Rule {
                    host: Some(host.to_ascii_lowercase()).filter(|host| host != "*"),
                    rank: Rank::AfterHost(vec![i64::from(!is_catch_all(&rule))]),
                    ..rule
                }));
            }
        }
        Ok(rules)
    }

    fn entrances(&self, rule: &Rule, routes: &Routes<'_>) -> Result<Vec<Entrance>, Unread> {
        let declared =
            alternatives(&rule.route.spec()["gateways"]).iter().map(|name| name.as_str().unwrap_or(MESH));
        let names: Vec<&str> = match rule.scope.gateways.as_slice() {
            [] => declared.collect(),
            own => own.iter().map(String::as_str).collect(),
        };
        let mut entrances = Vec::new();
        for reference in names {
            let (namespace, name) = (reference.split_once('/').or_else(|| service_of(reference)))
                .unwrap_or((rule.route.namespace(), reference));
            let unread = || Entrance::unknown(format!("{namespace}/{name}"), Access::Open);
            if reference == MESH {
                entrances.push(Entrance::unknown(MESH, IN_THE_MESH));
                continue;
            }
            match routes.snapshot.once().get(GATEWAYS, namespace, name) {
                Ok(Some(gateway)) => entrances.extend(servers(&gateway, rule)),
                Ok(None) => entrances.push(unread()),
                Err(Unread::Forbidden(error)) => {
                    entrances.push(Entrance { forbidden: Some(error), ..unread() })
                }
                Err(other) => return Err(other),
            }
        }
        if entrances.is_empty() {
            entrances
                .push(Entrance::unknown("none", Access::Closed("no server of its Gateway takes its host")));
        }
        Ok(entrances)
    }
}

/// The rules that one entry of `http` makes, still without a host or a rank.
fn with_delegate(rule: &Value, route: &Route, routes: &Routes<'_>) -> Result<Vec<Rule>, Unread> {
    let own = rules_of(rule, route, routes)?;
    let (namespace, name) =
        (json::namespace_in(&rule["delegate"], &route.object), text(&rule["delegate"]["name"]));
    let Some(delegate) = routes.named(route.kind, namespace, name) else { return Ok(own) };
    let mut rules = Vec::new();
    for inner in items(&delegate.spec()["http"]) {
        for inner in rules_of(inner, delegate, routes)? {
            rules.extend(own.iter().map(|outer| Rule {
                parts: vec![delegate.clone()],
                conditions: [&outer.conditions[..], &inner.conditions].concat(),
                action: inner.action.clone(),
                ..outer.clone()
            }));
        }
    }
    Ok(rules)
}

fn rules_of(rule: &Value, route: &Route, routes: &Routes<'_>) -> Result<Vec<Rule>, Unread> {
    let action = action(rule, route, routes)?;
    let read = |matched: &Value| Rule {
        scope: Scope {
            tls: matched["scheme"]["exact"].as_str().map(|scheme| scheme == "https"),
            port: json::port(&matched["port"]),
            gateways: items(&matched["gateways"]).iter().map(|name| text(name).to_owned()).collect(),
        },
        ..Rule::new(route, None, conditions(matched), Rank::HostOnly, action.clone())
    };
    Ok(alternatives(&rule["match"]).iter().map(read).collect())
}

fn is_catch_all(rule: &Rule) -> bool {
    let takes_any = |condition: &Condition| {
        [Text::Prefix("/".to_owned()), Text::whole_regex(".*")].map(Condition::Path).contains(condition)
    };
    let Scope { tls, port, gateways } = &rule.scope;
    rule.conditions.iter().all(takes_any) && tls.is_none() && port.is_none() && gateways.is_empty()
}

fn conditions(matched: &Value) -> Vec<Condition> {
    let each = |map: &Value, condition: fn(String, Text) -> Condition| -> Vec<Condition> {
        entries(map).map(|(name, value)| condition(name.clone(), string_match(value))).collect()
    };
    let read = |(key, value): (&String, &Value)| match key.as_str() {
        "uri" => vec![Condition::Path(match (string_match(value), matched["ignoreUriCase"] == true) {
            (Text::Exact(path), true) => Text::Regex(format!("(?i)^{}$", regex::escape(&path))),
            (Text::Prefix(path), true) => Text::Regex(format!("(?i)^{}", regex::escape(&path))),
            (path, _) => path,
        })],
        "method" => vec![Condition::Method(string_match(value))],
        "authority" => vec![Condition::Header("host".to_owned(), string_match(value))],
        "headers" => each(value, Condition::Header),
        "withoutHeaders" => each(value, |name, text| Condition::Not(Condition::Header(name, text).into())),
        "queryParams" => each(value, Condition::Query),
        "name" | "statPrefix" | "ignoreUriCase" | "gateways" | "port" => Vec::new(),
        "scheme" if value["exact"].is_string() => Vec::new(),
        _ => vec![Condition::Unknown(format!("its match on {key}"))],
    };
    entries(matched).flat_map(read).collect()
}

fn string_match(value: &Value) -> Text {
    match ["exact", "prefix", "regex"].map(|key| value[key].as_str()) {
        [Some(exact), ..] => Text::Exact(exact.to_owned()),
        [_, Some(prefix), _] => Text::Prefix(prefix.to_owned()),
        [.., Some(pattern)] => Text::whole_regex(pattern),
        _ => Text::any(),
    }
}

fn action(rule: &Value, route: &Route, routes: &Routes<'_>) -> Result<Action, Unread> {
    if let Some(delegate) = rule.get("delegate") {
        return Ok(Action::Unreadable(format!(
            "it delegates to the VirtualService {}",
            text(&delegate["name"])
        )));
    } else if rule.get("redirect").is_some() {
        return Ok(Action::Answer("a redirect"));
    } else if rule.get("directResponse").is_some() {
        return Ok(Action::Answer("a fixed reply"));
    }
    let (backends, watched) = (items(&rule["route"]), routes.watched);
    let mut destination_rules: Vec<Object> = Vec::new();
    let is_local = |backend: &Value| {
        let host = full_name(text(&backend["destination"]["host"]), route.namespace());
        service_of(&host).is_some_and(|(namespace, _)| namespace == watched)
    };
    if backends.iter().any(|backend| backend["destination"]["subset"].is_string() && is_local(backend)) {
        for namespace in [watched, route.namespace()] {
            destination_rules.extend(routes.snapshot.list(DESTINATION_RULES, namespace).if_permitted()?);
        }
    }
    Ok(Action::forward(backends.iter().map(|backend| {
        let (destination, written) = (&backend["destination"], text(&backend["destination"]["host"]));
        let weight = if backends.len() == 1 { 1.0 } else { json::weight(&backend["weight"], 0)? };
        let host = full_name(written, route.namespace());
        let Some((namespace, name)) = service_of(&host) else {
            return Ok(Backend::Other(format!("the host {host}")));
        };
        let whole = Backend::service(watched, namespace, name, &destination["port"]["number"], weight);
        match (whole, destination["subset"].as_str()) {
            (Backend::Pods(whole), Some(subset)) => {
                let labels =
                    subset_labels(&destination_rules, (namespace, name), subset).ok_or_else(|| {
                        format!("no DestinationRule that can be read gives {written} a subset {subset}")
                    })?;
                Ok(Backend::Pods(Destination {
                    name: format!("{} subset {subset}", whole.name),
                    labels,
                    ..whole
                }))
            }
            (whole, _) => Ok(whole),
        }
    })))
}

fn subset_labels(rules: &[Object], service: (&str, &str), subset: &str) -> Option<json::Labels> {
    let is_for_it = |rule: &&Object| {
        service_of(&full_name(text(&rule["spec"]["host"]), json::namespace(rule))) == Some(service)
    };
    let mut subsets = rules.iter().filter(is_for_it).flat_map(|rule| items(&rule["spec"]["subsets"]));
    subsets.find(|own| own["name"] == subset).map(|own| json::labels(&own["labels"]))
}

/// Istio takes a host with no dot for a Service in the object's own namespace.
fn full_name(host: &str, namespace: &str) -> String {
    if host.contains(['.', '*']) { host.to_owned() } else { service_name(host, namespace) }
}

/// The namespace and the name, for `web.shop.svc.cluster.local`.
fn service_of(host: &str) -> Option<(&str, &str)> {
    let mut labels = host.split('.').filter(|_| is_service_name(host));
    labels.next().zip(labels.next()).map(|(name, namespace)| (namespace, name))
}

/// An entrance for each host of each server that takes the rule.
fn servers(gateway: &Value, rule: &Rule) -> Vec<Entrance> {
    let (pods, mut entrances) = (json::labels(&gateway["spec"]["selector"]), Vec::new());
    // Gateways that select the same pods are one proxy.
    let front = pods.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",");
    for server in items(&gateway["spec"]["servers"]) {
        let tls = match text(&server["port"]["protocol"]).to_ascii_uppercase().as_str() {
            "HTTPS" if !text(&server["tls"]["mode"]).ends_with("PASSTHROUGH") => true,
            "HTTP" | "HTTP2" | "GRPC" => false,
            _ => continue,
        };
        let port = json::port(&server["port"]["number"]);
        let Some(port) = port.filter(|port| rule.scope.port.is_none_or(|own| own == *port)) else { continue };
        for pattern in items(&server["hosts"]) {
            let (from, host) = text(pattern).split_once('/').unwrap_or(("*", text(pattern)));
            let from = if from == "." { json::namespace(gateway) } else { from };
            let host = Some(host).filter(|host| *host != "*");
            if (from == "*" || from == rule.route.namespace())
                && common_hosts(host, rule.host.as_deref()).is_some()
            {
                let balancer =
                    Balancer { namespace: None, pods: pods.clone(), port_name: None, likely_port: None };
                entrances.push(Entrance {
                    host: host.map(str::to_owned),
                    access: if !tls && server["tls"]["httpsRedirect"] == true {
                        Access::Redirects
                    } else {
                        Access::Open
                    },
                    balancer: Some(balancer),
                    ..Entrance::new(
                        &front,
                        Some(port.to_string()),
                        Entry { tls, addresses: Vec::new(), port },
                    )
                });
            }
        }
    }
    entrances
}
