//! Traefik's IngressRoute, and the TraefikServices that it leads to.

mod matchers;

use serde_json::Value;

use crate::kube::cache::{Kind, Unread};
use crate::kube::routes::entrance::{Access, Balancer, Entrance, Entry};
use crate::kube::routes::json::{self, alternatives, items, text};
use crate::kube::routes::request::Condition;
use crate::kube::routes::router::{Router, Routes};
use crate::kube::routes::rule::{Action, Backend, Rank, Route, Rule};
use crate::model::limits;
use crate::model::route::{RouteKind, Upstream};

const API: &str = "traefik.io/v1alpha1";
const KINDS: [(RouteKind, Kind); 2] = [
    (RouteKind::IngressRoute, Kind::new(API, "IngressRoute", "ingressroutes")),
    (RouteKind::TraefikService, Kind::new(API, "TraefikService", "traefikservices")),
];
/// The label that Traefik's Helm chart gives its pods.
const POD_LABEL: (&str, &str) = ("app.kubernetes.io/name", "traefik");

pub struct Traefik;

/// Whether a Service's annotations make Traefik dial its IP, and not its pods.
pub fn asks_to_be_dialled(service: &Value) -> bool {
    let keys = ["traefik.ingress.kubernetes.io/service.nativelb", "traefik.io/service.nativelb"];
    keys.iter().any(|key| json::annotation(service, key) == Some("true"))
}

impl Router for Traefik {
    fn kinds(&self) -> &'static [(RouteKind, Kind)] {
        &KINDS
    }

    fn rules(&self, routes: &Routes<'_>) -> Result<Vec<Rule>, Unread> {
        let of_kind = |kind| routes.all.iter().filter(move |route| route.kind == kind);
        let mut rules: Vec<Rule> =
            of_kind(RouteKind::IngressRoute).flat_map(|route| rules_of(route, routes)).collect();
        // An Ingress, or an IngressRoute that cannot be seen, may lead to the others. Traffic shows whether one does.
        for service in of_kind(RouteKind::TraefikService) {
            if !rules
                .iter()
                .any(|rule| rule.route.kind == RouteKind::IngressRoute && rule.parts.contains(service))
            {
                let mut walk = Walk { routes, visited: Vec::new() };
                let action = action(walk.expand(service));
                let parts = walk.visited.into_iter().skip(1).collect();
                rules.push(Rule { parts, ..Rule::new(service, None, Vec::new(), Rank::Priority(0), action) });
            }
        }
        Ok(rules)
    }

    fn entrances(&self, rule: &Rule, _: &Routes<'_>) -> Result<Vec<Entrance>, Unread> {
        if rule.route.kind == RouteKind::TraefikService {
            let front = format!("{}/{}", rule.route.namespace(), rule.route.name());
            return Ok(vec![Entrance::unknown(front, Access::Inside("no IngressRoute leads to it"))]);
        }
        let spec = rule.route.spec();
        let services = (items(&spec["routes"]).iter().flat_map(|route| items(&route["services"])))
            .chain(rule.parts.iter().flat_map(|part| items(&part.spec()["weighted"]["services"])));
        let has = |key: &str| services.clone().any(|service| service[key] == true);
        let upstream = match (has("nativeLB"), has("nodePortLB")) {
            (true, _) => Upstream::ClusterIp,
            (_, true) => Upstream::NodePort,
            _ => Upstream::Pods,
        };
        let at = |entry_point: &Value| {
            let name = entry_point.as_str().map(str::to_owned);
            // The chart turns TLS on for all routes of `websecure`.
            let tls = !spec["tls"].is_null() || *entry_point == "websecure";
            let pods = [(POD_LABEL.0.to_owned(), POD_LABEL.1.to_owned())].into();
            Entrance {
                balancer: Some(Balancer {
                    namespace: None,
                    pods,
                    port_name: name.clone(),
                    likely_port: None,
                }),
                upstream,
                ..Entrance::new(
                    if tls { "tls" } else { "plain" },
                    name,
                    Entry::on_usual_port(tls, Vec::new()),
                )
            }
        };
        Ok(alternatives(&spec["entryPoints"]).iter().map(at).collect())
    }
}

fn rules_of(ingress_route: &Route, routes: &Routes<'_>) -> Vec<Rule> {
    let mut rules = Vec::new();
    for route in items(&ingress_route.spec()["routes"]) {
        let (expression, mut walk) = (text(&route["match"]), Walk { routes, visited: Vec::new() });
        let action = action(walk.weighted(&route["services"], ingress_route));
        let priority =
            route["priority"].as_i64().filter(|typed| *typed != 0).unwrap_or(expression.len() as i64);
        rules.extend(matchers::alternatives(expression).into_iter().map(|conditions| {
            let host = conditions.iter().find_map(|condition| match condition {
                Condition::Host(host) => Some(host.clone()),
                _ => None,
            });
            let rule = Rule::new(
                ingress_route,
                host.as_deref(),
                conditions,
                Rank::Priority(priority),
                action.clone(),
            );
            Rule { parts: walk.visited.clone(), ..rule }
        }));
    }
    rules
}

fn action(backends: Result<Vec<Backend>, String>) -> Action {
    backends.map_or_else(Action::Unreadable, |backends| Action::forward(backends.into_iter().map(Ok)))
}

/// Goes down through nested TraefikServices to the Services.
struct Walk<'a> {
    routes: &'a Routes<'a>,
    visited: Vec<Route>,
}

impl Walk<'_> {
    /// The weights add up to 1, or to 0.
    fn weighted(&mut self, list: &Value, owner: &Route) -> Result<Vec<Backend>, String> {
        let weights = items(list).iter().map(|reference| json::weight(&reference["weight"], 1));
        let weights: Vec<f64> = weights.collect::<Result<_, _>>()?;
        let (total, mut backends) = (weights.iter().sum::<f64>().max(1.0), Vec::new());
        for (reference, weight) in items(list).iter().zip(weights) {
            for mut backend in self.resolve(reference, owner)? {
                if let Backend::Pods(destination) = &mut backend {
                    destination.weight *= weight / total;
                }
                backends.push(backend);
            }
        }
        Ok(backends)
    }

    fn resolve(&mut self, reference: &Value, owner: &Route) -> Result<Vec<Backend>, String> {
        let (namespace, name) = (json::namespace_in(reference, &owner.object), text(&reference["name"]));
        if reference["kind"] != "TraefikService" {
            return Ok(vec![Backend::service(self.routes.watched, namespace, name, &reference["port"], 1.0)]);
        } else if name.ends_with("@internal") {
            return Ok(vec![Backend::Other(format!("Traefik's own {name}"))]);
        }
        let nested =
            self.routes.named(RouteKind::TraefikService, namespace, name.trim_end_matches("@kubernetescrd"));
        self.expand(nested.ok_or_else(|| format!("there is no TraefikService {name}"))?)
    }

    fn expand(&mut self, service: &Route) -> Result<Vec<Backend>, String> {
        self.visited.push(service.clone());
        let spec = service.spec();
        if self.visited.len() > limits::ROUTE_BACKENDS {
            Err(format!("its TraefikServices form a loop, or are more than {}", limits::ROUTE_BACKENDS))
        } else if !spec["weighted"].is_null() {
            self.weighted(&spec["weighted"]["services"], service)
        } else if !spec["mirroring"].is_null() {
            // Mirrors answer no client.
            self.resolve(&spec["mirroring"], service)
        } else {
            Err(format!(
                "the TraefikService {} is neither weighted nor mirroring",
                json::name(&service.object)
            ))
        }
    }
}
