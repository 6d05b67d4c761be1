//! A route that splits traffic by weight: its name, and what it declares for our request.

use std::fmt;

use super::label::Name;
use super::time::Moment;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum RouteKind {
    HttpRoute,
    GrpcRoute,
    Ingress,
    VirtualService,
    TraefikService,
    /// Argo's
    Rollout,
    /// Flagger's
    Canary,
    /// Traefik's. It leads to a TraefikService, and cannot be named itself.
    IngressRoute,
}

impl RouteKind {
    /// The kinds that `--route` takes.
    pub const ALL: [Self; 7] = [
        Self::HttpRoute,
        Self::GrpcRoute,
        Self::Ingress,
        Self::VirtualService,
        Self::TraefikService,
        Self::Rollout,
        Self::Canary,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::HttpRoute => "httproute",
            Self::GrpcRoute => "grpcroute",
            Self::Ingress => "ingress",
            Self::VirtualService => "virtualservice",
            Self::TraefikService => "traefikservice",
            Self::Rollout => "rollout",
            Self::Canary => "canary",
            Self::IngressRoute => "ingressroute",
        }
    }
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct RouteName {
    pub kind: RouteKind,
    pub name: String,
}

/// `httproute/shop`
impl fmt::Display for RouteName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name(), self.name)
    }
}

/// A route, and where our request enters it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct AttachedRoute {
    /// The route's own, which may not be that of the pods.
    pub namespace: String,
    pub name: RouteName,
    /// `None` if it was not served anywhere at the start.
    pub entrance: Option<EntranceId>,
}

/// What a router dials to reach a Service's pods.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Upstream {
    Pods,
    ClusterIp,
    NodePort,
}

/// One listener of one proxy or load balancer.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct EntranceId {
    /// A Gateway, a class of Ingress or the like. Empty if it is not known.
    pub front: String,
    /// The listener's port or name. `None` stands for all listeners.
    pub listener: Option<String>,
}

impl EntranceId {
    pub fn may_be(&self, other: &Self) -> bool {
        (self.front.is_empty() || other.front.is_empty() || self.front == other.front)
            && (self.listener.is_none() || other.listener.is_none() || self.listener == other.listener)
    }
}

/// What a route declares for our request.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    /// When the API server told of the backends and their shares.
    pub declared_at: Moment,
    /// Empty if the route cannot be read.
    pub backends: Vec<Backend>,
    pub fault: Option<RouteFault>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Backend {
    /// `service/web-canary`
    pub name: String,
    /// The backend's share of the traffic. A route's shares add up to 1.
    pub share: f64,
    /// The names of its ready pods, in order.
    pub ready: Vec<Name>,
}

impl Backend {
    fn is_called(&self, words: &[&str]) -> bool {
        self.name.split(['/', '-', ' ']).any(|word| words.contains(&word))
    }
}

/// Why a route cannot pass, whatever traffic does. Each follows the route's name in a sentence.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum RouteFault {
    #[error("cannot be read for certain: {0}")]
    Unreadable(String),
    #[error("is rejected: {0}")]
    Rejected(String),
    #[error("has not been taken up by its controller: {0}")]
    Unconfirmed(String),
}

impl Weights {
    /// The backend whose name says that it is the stable one, or the only one whose name does not say
    /// otherwise. Weights cannot tell: late in a release, the canary has the most.
    pub fn named_stable(&self) -> Option<&Backend> {
        let others = || self.backends.iter().filter(|backend| !backend.is_called(&["canary", "preview"]));
        only(others()).or_else(|| only(others().filter(|backend| backend.is_called(&["stable", "primary"]))))
    }

    /// The backend that gets all of the traffic.
    pub fn only_served(&self) -> Option<&Backend> {
        only(self.served())
    }

    /// The backends that should get traffic.
    pub fn served(&self) -> impl Iterator<Item = &Backend> {
        self.backends.iter().filter(|backend| backend.share > 0.0)
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stable_backend_is_told_by_its_name() {
        for (names, stable) in [
            (&["service/web-canary", "service/web-primary"][..], Some(1)),
            (&["service/web", "service/web-canary"], Some(0)),
            (&["service/web subset next", "service/web subset stable"], Some(1)),
            (&["the stable ReplicaSet a", "the canary ReplicaSet b", "service/experiment"], Some(0)),
            (&["the active ReplicaSet a", "the preview ReplicaSet b"], Some(0)),
            (&["service/web-v1", "service/web-v2"], None),
            (&["service/primary-blue", "service/primary-green"], None),
        ] {
            let backend = |name: &&str| Backend { name: (*name).to_owned(), share: 0.5, ready: Vec::new() };
            let backends = names.iter().map(backend).collect();
            let weights = Weights { declared_at: Moment::ZERO, backends, fault: None };
            assert_eq!(weights.named_stable(), stable.map(|index| &weights.backends[index]), "{names:?}");
        }
    }
}
