//! Where an HTTPRoute or a GRPCRoute is entered: the listeners of its parents that take it.

use serde_json::Value;

use super::status;
use crate::kube::cache::{Kind, Object, Snapshot, Unread};
use crate::kube::routes::entrance::{Access, Balancer, Entrance, Entry, IN_THE_MESH};
use crate::kube::routes::json::{self, Labels, items, text};
use crate::kube::routes::request::{Condition, common_hosts, host_fits, service_name};
use crate::kube::routes::rule::{Route, Rule};

const GATEWAYS: Kind = Kind::new("gateway.networking.k8s.io/v1", "Gateway", "gateways");
const LISTENER_SETS: Kind = Kind::new("gateway.networking.k8s.io/v1", "ListenerSet", "listenersets");

const NOT_ACCEPTED: Access = Access::Closed("its Gateway has not accepted it");
const NO_LISTENER: Access = Access::Closed("its Gateway has no HTTP or HTTPS listener that takes it");

pub fn entrances(rule: &Rule, snapshot: &Snapshot) -> Result<Vec<Entrance>, Unread> {
    let (route, mut entrances) = (&rule.route.object, Vec::new());
    for parent in items(&route["spec"]["parentRefs"]) {
        let mut own = of_parent(parent, rule, snapshot)?;
        if status::is_refused_by(route, parent) {
            own.iter_mut().for_each(|entrance| entrance.access = NOT_ACCEPTED);
        }
        entrances.extend(own);
    }
    if entrances.is_empty() {
        entrances.push(Entrance::unknown("none", Access::Closed("it names no Gateway")));
    }
    Ok(entrances)
}

fn of_parent(parent: &Value, rule: &Rule, snapshot: &Snapshot) -> Result<Vec<Entrance>, Unread> {
    let (namespace, name) = (json::namespace_in(parent, &rule.route.object), text(&parent["name"]));
    let found = match parent["kind"].as_str().unwrap_or("Gateway") {
        "Gateway" => snapshot.get(GATEWAYS, namespace, name).map(|gateway| gateway.clone().zip(gateway)),
        "ListenerSet" => listener_set(snapshot, namespace, name),
        "Service" => {
            let host = Some(service_name(name, namespace));
            return Ok(vec![Entrance { host, ..Entrance::unknown("mesh", IN_THE_MESH) }]);
        }
        _ => Ok(None),
    };
    let (holder, gateway) = match found {
        Ok(Some(found)) => found,
        Ok(None) => return Ok(vec![unread(parent, namespace)]),
        Err(Unread::Forbidden(error)) => {
            return Ok(vec![Entrance { forbidden: Some(error), ..unread(parent, namespace) }]);
        }
        Err(other) => return Err(other),
    };
    let takes_it = |listener: &&Value| {
        matches!(text(&listener["protocol"]), "HTTP" | "HTTPS")
            && parent.get("sectionName").is_none_or(|name| *name == listener["name"])
            && parent.get("port").is_none_or(|port| *port == listener["port"])
            && allows(&listener["allowedRoutes"], json::namespace(&holder), &rule.route)
            && common_hosts(listener["hostname"].as_str(), rule.host.as_deref()).is_some()
    };
    let listeners = items(&holder["spec"]["listeners"]).iter().filter(takes_it);
    let entrances: Vec<Entrance> = listeners.filter_map(|listener| at(listener, &holder, &gateway)).collect();
    Ok(if entrances.is_empty() { vec![Entrance::unknown(front(&gateway), NO_LISTENER)] } else { entrances })
}

/// The ListenerSet, and the Gateway that it adds its listeners to.
fn listener_set(
    snapshot: &Snapshot,
    namespace: &str,
    name: &str,
) -> Result<Option<(Object, Object)>, Unread> {
    let Some(set) = snapshot.get(LISTENER_SETS, namespace, name)? else { return Ok(None) };
    let parent = &set["spec"]["parentRef"];
    let gateway = snapshot.get(GATEWAYS, json::namespace_in(parent, &set), text(&parent["name"]))?;
    Ok(gateway.map(|gateway| (set, gateway)))
}

/// The entrance of a parent that cannot be read, guessed from the reference to it.
fn unread(parent: &Value, namespace: &str) -> Entrance {
    let (section, port) = (parent["sectionName"].as_str(), json::port(&parent["port"]));
    let tls =
        port == Some(443) || section.is_some_and(|name| name.starts_with("https") || name == "websecure");
    let listener = section.map(str::to_owned).or(port.map(|port| port.to_string()));
    let front = format!("{namespace}/{}", text(&parent["name"]));
    Entrance::new(front, listener, Entry::on_usual_port(tls, Vec::new()))
}

/// A selector is left to the route's status, since reading a namespace's labels takes another right.
fn allows(allowed: &Value, own_namespace: &str, route: &Route) -> bool {
    let (kinds, namespaces) = (items(&allowed["kinds"]), &allowed["namespaces"]);
    let is_its_kind = |kind: &Value| text(&kind["kind"]).eq_ignore_ascii_case(route.kind.name());
    let selected_name = namespaces["selector"]["matchLabels"]["kubernetes.io/metadata.name"].as_str();
    (kinds.is_empty() || kinds.iter().any(is_its_kind))
        && match text(&namespaces["from"]) {
            "All" => true,
            "Selector" => selected_name.is_none_or(|name| name == route.namespace()),
            _ => route.namespace() == own_namespace,
        }
}

/// `holder` is the Gateway itself, or a ListenerSet.
fn at(listener: &Value, holder: &Value, gateway: &Value) -> Option<Entrance> {
    let (port, host) = (json::port(&listener["port"])?, listener["hostname"].as_str());
    let addresses =
        items(&gateway["status"]["addresses"]).iter().filter_map(|address| address["value"].as_str());
    let entry =
        Entry { tls: listener["protocol"] == "HTTPS", addresses: addresses.map(Into::into).collect(), port };
    // A request belongs to the one listener of its port whose hostname fits it most closely.
    let siblings = [holder, gateway].into_iter().flat_map(|own| items(&own["spec"]["listeners"]));
    let narrower = (siblings.filter(|other| other["port"] == port))
        .filter_map(|other| other["hostname"].as_str())
        .filter(|other| host.is_none_or(|host| host != *other && host_fits(host, other)));
    // Traefik's listeners have the ports of its pods. Its chart publishes these two as 80 and 443.
    let is_traefik = text(&gateway["spec"]["gatewayClassName"]).contains("traefik");
    let balancer = Balancer {
        namespace: Some(json::namespace(gateway).to_owned()),
        pods: Labels::new(),
        port_name: listener["name"].as_str().map(Into::into),
        likely_port: [(8000, 80), (8443, 443)]
            .iter()
            .find(|own| is_traefik && own.0 == port)
            .map(|own| own.1),
    };
    let is_refused_set = holder["spec"].get("parentRef").is_some()
        && items(&holder["status"]["conditions"])
            .iter()
            .any(|own| own["type"] == "Accepted" && own["status"] == "False");
    Some(Entrance {
        host: host.map(str::to_owned),
        conditions: narrower.map(|other| Condition::Not(Condition::Host(other.to_owned()).into())).collect(),
        access: if is_refused_set {
            Access::Closed("its Gateway has not accepted its ListenerSet")
        } else {
            Access::Open
        },
        balancer: (![80, 443].contains(&port) && !entry.addresses.is_empty()).then_some(balancer),
        ..Entrance::new(front(gateway), Some(port.to_string()), entry)
    })
}

fn front(gateway: &Value) -> String {
    format!("{}/{}", json::namespace(gateway), json::name(gateway))
}
