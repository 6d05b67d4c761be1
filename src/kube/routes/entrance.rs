//! Where a route's requests enter the cluster. Rules compete for a request only at one entrance.

use serde_json::Value;

use super::json::{self, Labels, items};
use super::request::Condition;
use crate::kube::cache::{Object, Optional, SERVICES, Snapshot, Unread};
use crate::kube::error::ApiError;
use crate::model::route::{EntranceId, Upstream};

/// What a client dials.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Entry {
    pub tls: bool,
    /// Empty until the controller publishes one.
    pub addresses: Vec<String>,
    pub port: u16,
}

impl Entry {
    pub fn on_usual_port(tls: bool, addresses: Vec<String>) -> Self {
        Self { tls, addresses, port: if tls { 443 } else { 80 } }
    }

    /// The URL of the first address.
    pub fn url(&self) -> String {
        let address = self.addresses.first().map_or("ADDRESS", String::as_str);
        let (open, close) = if address.contains(':') { ("[", "]") } else { ("", "") };
        format!("{}://{open}{address}{close}:{}", if self.tls { "https" } else { "http" }, self.port)
    }

    pub fn has_any_of(&self, addresses: &[String]) -> bool {
        self.addresses.iter().any(|own| addresses.iter().any(|address| own.eq_ignore_ascii_case(address)))
    }
}

#[derive(Clone, Debug)]
pub struct Entrance {
    pub id: EntranceId,
    pub entry: Entry,
    /// The hosts that it takes. `None` is any.
    pub host: Option<String>,
    /// What else a request must meet to come in here.
    pub conditions: Vec<Condition>,
    pub access: Access,
    /// The Service in front of it, where only that has the public address or port.
    pub balancer: Option<Balancer>,
    pub upstream: Upstream,
    /// Why its address is not known, if the account may not read it.
    pub forbidden: Option<ApiError>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Access {
    Open,
    /// The router serves the route here too, though the route does not ask for it.
    Undeclared,
    /// Every request is redirected to HTTPS.
    Redirects,
    /// The entrance has no address of its own, as in a mesh. The text says why.
    Inside(&'static str),
    /// The route is not served here. The text says why.
    Closed(&'static str),
}

pub const IN_THE_MESH: Access = Access::Inside("it is only for callers inside the mesh");

#[derive(Clone, Debug)]
pub struct Balancer {
    /// Where it most likely is. If it is not there, all namespaces are searched.
    pub namespace: Option<String>,
    /// Labels of the router's pods, which it selects. If empty, it is the Service with the entrance's address.
    pub pods: Labels,
    /// The name that its port may have.
    pub port_name: Option<String>,
    /// The port to take if no Service may be read.
    pub likely_port: Option<u16>,
}

impl Entrance {
    pub fn new(front: impl Into<String>, listener: Option<String>, entry: Entry) -> Self {
        Self {
            id: EntranceId { front: front.into(), listener },
            entry,
            host: None,
            conditions: Vec::new(),
            access: Access::Open,
            balancer: None,
            upstream: Upstream::Pods,
            forbidden: None,
        }
    }

    /// An entrance of which only the name is known.
    pub fn unknown(front: impl Into<String>, access: Access) -> Self {
        Self { access, ..Self::new(front, None, Entry::on_usual_port(false, Vec::new())) }
    }

    /// Whether a request that comes in at one may meet the rules of the other.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        let is_unpublished = self.entry.addresses.is_empty() || other.entry.addresses.is_empty();
        self.id.may_be(&other.id) && (is_unpublished || self.entry.has_any_of(&other.entry.addresses))
    }

    /// Takes the address and the port from the Service in front of it.
    pub fn locate(&mut self, snapshot: &Snapshot) -> Result<(), Unread> {
        let Some(balancer) = &self.balancer else { return Ok(()) };
        let mut found: Vec<Object> = Vec::new();
        for namespace in balancer.namespace.as_deref().into_iter().chain([""]) {
            found = snapshot.list(SERVICES, namespace).if_permitted()?;
            found.retain(|service| balancer.is(service, &self.entry));
            if !found.is_empty() {
                break;
            }
        }
        let Some(service) = found.first() else {
            self.entry.port = balancer.likely_port.unwrap_or(self.entry.port);
            return Ok(());
        };
        let port = found.iter().find_map(|service| balancer.public_port(service, self.entry.port));
        self.entry.port = port.or(balancer.likely_port).unwrap_or(self.entry.port);
        // Do not guess between balancers with different addresses, such as an internal and a public one.
        let addresses = public_addresses(service);
        if self.entry.addresses.is_empty() && found.iter().all(|other| public_addresses(other) == addresses) {
            self.entry.addresses = addresses;
        }
        Ok(())
    }
}

impl Balancer {
    fn is(&self, service: &Value, entry: &Entry) -> bool {
        let (addresses, selector) = (public_addresses(service), &service["spec"]["selector"]);
        if self.pods.is_empty() {
            entry.has_any_of(&addresses)
        } else {
            !addresses.is_empty() && self.pods.iter().all(|(key, value)| selector[key] == *value)
        }
    }

    /// A listener may have the Service's port, or the pod's.
    fn public_port(&self, service: &Value, listener: u16) -> Option<u16> {
        let with =
            |key: &str, value: Value| items(&service["spec"]["ports"]).iter().find(|port| port[key] == value);
        let named = |key| with(key, self.port_name.as_deref()?.into());
        let port = (with("port", listener.into()).or_else(|| with("targetPort", listener.into())))
            .or_else(|| named("targetPort").or_else(|| named("name")));
        json::port(&port?["port"])
    }
}

/// The addresses of a Service's load balancer, or else its external IPs.
pub fn public_addresses(service: &Value) -> Vec<String> {
    let external = items(&service["spec"]["externalIPs"]).iter().map(|ip| json::text(ip).to_owned());
    Some(json::published_addresses(service))
        .filter(|own| !own.is_empty())
        .unwrap_or_else(|| external.collect())
}
