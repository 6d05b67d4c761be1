//! How one request can reach one of several workloads, or why that workload is only followed.

use std::net::SocketAddr;

use serde_json::Value;

use super::error::{Cause, Gap};
use super::service::{Port, Service};
use super::target::target;
use crate::config::{ClusterLookup, ClusterQuery};
use crate::kube::access::IN_CLUSTER;
use crate::kube::cache::{Snapshot, Unread};
use crate::kube::routes::json;
use crate::kube::workloads::Release;
use crate::model::plan::{Cluster, WatchedPods};

#[derive(Clone, Debug, PartialEq)]
pub enum Coverage {
    /// `ways` is never empty. If the path is a guess, they are tried in turn, and none may turn out to answer well.
    Traffic {
        ways: Vec<Cluster>,
        is_guess: bool,
        warnings: Vec<String>,
    },
    Followed {
        gap: Gap,
        why: String,
        seen: Vec<String>,
    },
}

impl Coverage {
    pub fn followed(gap: Gap, why: impl Into<String>) -> Self {
        Self::Followed { gap, why: why.into(), seen: Vec::new() }
    }

    pub fn lacks_an_address(&self) -> bool {
        matches!(self, Self::Followed { gap: Gap::NoAddress, .. })
    }
}

/// An `httpGet` probe of the pod template.
#[derive(Debug)]
pub struct HealthCheck {
    /// `None` for a readiness probe, which fails on purpose while a pod drains.
    path: Option<String>,
    /// The container's port, by number and by name.
    port: Vec<Value>,
}

impl HealthCheck {
    /// Liveness probes first.
    pub fn all(workload: &Value) -> Vec<Self> {
        let (containers, mut checks) =
            (json::items(&workload["spec"]["template"]["spec"]["containers"]), Vec::new());
        for kind in ["livenessProbe", "startupProbe", "readinessProbe"] {
            for container in containers {
                let get = &container[kind]["httpGet"];
                if get.is_null() || get["scheme"] == "HTTPS" {
                    continue;
                }
                let spellings = json::items(&container["ports"])
                    .iter()
                    .map(|port| vec![port["containerPort"].clone(), port["name"].clone()]);
                let port = spellings
                    .into_iter()
                    .find(|port| port.contains(&get["port"]))
                    .unwrap_or_else(|| vec![get["port"].clone()]);
                let path = get["path"].as_str().filter(|_| kind != "readinessProbe");
                checks.push(Self { path: path.map(str::to_owned), port });
            }
        }
        checks
    }
}

pub struct Candidate<'a> {
    pub snapshot: &'a Snapshot,
    pub namespace: &'a str,
    /// The cluster's lookup, with this workload and its own settings filled in.
    pub lookup: &'a ClusterLookup,
    pub release: &'a Release,
    pub checks: &'a [HealthCheck],
}

impl Candidate<'_> {
    pub fn coverage(&self, query: &ClusterQuery) -> Result<Coverage, Unread> {
        let is_in_set = self.lookup.objects.is_in_set;
        if is_in_set && self.release.status.wants_no_pods && self.release.controller.is_none() {
            return Ok(Coverage::followed(Gap::Other, "it is scaled to no pods"));
        }
        let (is_guess, mut warnings) = (is_in_set && query.path.is_none(), Vec::new());
        let own = self.way(query, &mut warnings)?;
        let mut ways: Vec<Cluster> = own.iter().cloned().collect();
        let paths = self.checks.iter().filter_map(|check| check.path.as_ref()?.parse().ok());
        for path in paths.filter(|_| is_guess) {
            let way = self.way(&ClusterQuery { path: Some(path), ..query.clone() }, &mut Vec::new())?;
            ways.extend(way.ok().filter(|way| !ways.contains(way)));
        }
        Ok(match own {
            Err(followed) if ways.is_empty() => followed,
            _ => Coverage::Traffic { ways, is_guess, warnings },
        })
    }

    fn way(
        &self,
        query: &ClusterQuery,
        warnings: &mut Vec<String>,
    ) -> Result<Result<Cluster, Coverage>, Unread> {
        let is_in_set = self.lookup.objects.is_in_set;
        let followed = match target(self.snapshot, self.namespace, self.lookup, query, warnings) {
            // An address that was typed for a whole set is no word about this workload.
            Ok(way) if is_in_set && way.pods.as_ref().is_none_or(|pods| pods.front.is_none()) => {
                Coverage::followed(Gap::NoRoute, "no route leads to it from the typed address and host")
            }
            Ok(way) => return Ok(Ok(Cluster { context: self.lookup.context.clone(), ..way })),
            Err(Cause::Unread(unread)) => return Err(unread),
            Err(Cause::RouteForbidden(error)) => return Err(Unread::Forbidden(error)),
            Err(Cause::Config(error)) => Coverage::followed(Gap::Other, error.to_string()),
            Err(Cause::Unresolved { gap: Gap::NoService, .. }) => {
                Coverage::followed(Gap::NoService, "no Service selects its pods")
            }
            Err(Cause::Unresolved { gap: Gap::NoRoute, .. }) if is_in_set => {
                match self.at_its_service(query)? {
                    Some(way) => return Ok(Ok(way)),
                    None => Coverage::followed(Gap::NoRoute, "no route leads to its Service"),
                }
            }
            Err(Cause::Unresolved { gap, message, seen }) => Coverage::Followed { gap, why: message, seen },
        };
        Ok(Err(followed))
    }

    /// Probes the Service directly. This works only inside the cluster, on a port known to speak HTTP.
    fn at_its_service(&self, query: &ClusterQuery) -> Result<Option<Cluster>, Unread> {
        let ClusterLookup { name, context, kubernetes, objects, .. } = self.lookup;
        let is_inside = context.as_deref() == Some(IN_CLUSTER)
            && kubernetes.as_ref().is_some_and(|own| own.karmada.is_none());
        if !is_inside || query.host.is_some() || query.address.is_some() || objects.forward.is_some() {
            return Ok(None);
        }
        let services = Service::all(self.snapshot, self.namespace)?;
        let mut selecting = services.iter().filter(|service| service.selects(&self.release.pod_labels));
        Ok(selecting.find_map(|service| {
            let port = service.tcp_ports().into_iter().find(|port| self.speaks_http(port))?;
            let address = format!("http://{}", SocketAddr::new(service.cluster_ip()?, port.port));
            let (host, path) = (
                format!("{}.{}.svc", service.name, self.namespace),
                query.path.as_ref().map_or("/", |path| path.as_str()),
            );
            let pods = WatchedPods {
                namespace: Some(self.namespace.to_owned()),
                service: service.name.clone(),
                workload: objects.workload.clone(),
                route: None,
                front: None,
            };
            let url = query.url(&address, Some(&host), path).ok()?;
            Some(Cluster {
                name: name.clone(),
                url,
                context: context.clone(),
                kubernetes: kubernetes.clone(),
                pods: Some(pods),
                forward: None,
            })
        }))
    }

    fn speaks_http(&self, port: &Port) -> bool {
        let of_pod =
            if port.target_port.is_null() { Value::from(port.port) } else { port.target_port.clone() };
        match port.app_protocol.as_str() {
            "" => port.name == "http" || self.checks.iter().any(|check| check.port.contains(&of_pod)),
            stated => stated.eq_ignore_ascii_case("http"),
        }
    }
}
