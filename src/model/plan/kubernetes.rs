//! What is watched in Kubernetes, and how it is reached.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::model::route::{AttachedRoute, RouteName, Upstream};

/// How a cluster's API server is reached, and how its pods are read.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Kubernetes {
    /// Empty for kubectl's own choice.
    pub kubeconfigs: Vec<PathBuf>,
    /// The context of Karmada's control plane.
    pub karmada: Option<String>,
    pub version: PodVersion,
    pub grace: Duration,
}

/// The pods behind one cluster's Service.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct WatchedPods {
    /// `None` is the context's.
    pub namespace: Option<String>,
    pub service: String,
    /// The workload whose rollout is followed. It is in the same namespace.
    pub workload: Option<Workload>,
    /// The route whose weights are followed. If set, the pods of all its backends are watched, not only
    /// `service`'s.
    pub route: Option<WatchedRoute>,
    /// `None` if no known route takes the request, so that the URL is taken on the user's word.
    pub front: Option<Front>,
}

/// The route that takes the request to the pods, weighted or not.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Front {
    pub route: AttachedRoute,
    /// Every Service through which the request would reach the right pods.
    pub services: Vec<String>,
    /// The port of the Service that it leads to, by name or number.
    pub port: Option<String>,
    /// `None` if the route had no known way in when it was found.
    pub upstream: Option<Upstream>,
}

/// A route whose weights are expected.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct WatchedRoute {
    /// The object that has the weights.
    pub followed: RouteName,
    /// What `--route` names, such as a Canary in front of `followed`. `None` if `-w` found the route.
    pub named: Option<RouteName>,
    /// The Rollout or Canary that runs the release, if one does.
    pub controller: Option<RouteName>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub name: String,
}

impl Workload {
    /// The name of its ResourceBinding on Karmada.
    pub fn binding_name(&self) -> String {
        format!("{}-{}", self.name, self.kind.name())
    }
}

/// `deployment/web`
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name(), self.name)
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    /// Argo's
    Rollout,
}

impl WorkloadKind {
    pub const ALL: [Self; 4] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet, Self::Rollout];

    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "deployment",
            Self::StatefulSet => "statefulset",
            Self::DaemonSet => "daemonset",
            Self::Rollout => "rollout",
        }
    }
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum PodVersion {
    Env(String),
    Label(String),
    Annotation(String),
    Image,
    Revision,
    /// The label in the pod's replies or, until it has given one, its `ROLLOUT_LABEL`.
    Replies,
}

impl PodVersion {
    pub const USUAL_VARIABLE: &str = "ROLLOUT_LABEL";
}
