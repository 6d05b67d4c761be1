//! One pod behind a Service, as Kubernetes describes it.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};

use super::name::Name;
use super::pod_settings::PodSettings;

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Replica {
    pub name: Name,
    pub addresses: Vec<IpAddr>,
    /// The pod's version, if known.
    pub label: Option<Name>,
    /// The hash of its template.
    pub revision: Option<Name>,
    /// Whether it belongs to the workload that is followed.
    pub is_of_workload: bool,
    /// `None` unless a workload or a controller is followed, and the pod is one of its own.
    pub role: Option<Role>,
    pub ready: bool,
    pub terminating: bool,
    /// What keeps it from being ready, such as `ImagePullBackOff`.
    pub problem: Option<String>,
    /// The zone or node whose callers the Service keeps it for.
    pub locality: Option<Name>,
    /// How often its containers have ended.
    pub exits: u32,
    /// The latest of those ends: `container app exited with code 1`
    pub last_exit: Option<String>,
    /// What may be its version, such as its image's tag, by where that stands.
    pub clues: BTreeMap<&'static str, Name>,
    pub settings: PodSettings,
    /// Where the Service sends to, if it has only one port.
    pub port: Option<u16>,
    /// `job/migrate`
    pub owner: Option<String>,
    /// Why Kubernetes itself stops it.
    pub disruption: Option<StopReason>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum StopReason {
    Rollout,
    ScaleDown,
    Deleted,
    Evicted,
    Preempted,
    /// The pod's node was tainted, shut down, lost or short of a resource.
    Node,
}

impl StopReason {
    /// The names are part of reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rollout => "rollout",
            Self::ScaleDown => "scale_down",
            Self::Deleted => "deleted",
            Self::Evicted => "evicted",
            Self::Preempted => "preempted",
            Self::Node => "node",
        }
    }

    /// What follows "the pod was".
    pub fn words(self) -> &'static str {
        match self {
            Self::Rollout => "replaced",
            Self::ScaleDown => "scaled away",
            Self::Node => "removed for trouble on a node",
            Self::Deleted | Self::Evicted | Self::Preempted => self.name(),
        }
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Role {
    /// The pod has the latest revision.
    New,
    Old,
}

impl Replica {
    /// Whether it should be serving and is not.
    pub fn is_unready(&self) -> bool {
        !self.ready && !self.terminating
    }

    /// Whether it is not ready, and nothing has gone wrong with it.
    pub fn is_starting(&self) -> bool {
        self.is_unready() && self.problem.is_none() && self.exits == 0
    }

    pub fn is_of_a_job(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.starts_with("job/"))
    }

    pub fn is_named_by(&self, reference: PodReference<'_>) -> bool {
        match reference {
            PodReference::Address(address) => self.addresses.contains(&address),
            // A pod with a subdomain may give its full host name.
            PodReference::Name(name) => {
                name.strip_prefix(&*self.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            }
        }
    }
}

/// `web-5d8f7 (ImagePullBackOff)`
impl fmt::Display for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.problem.iter().try_for_each(|problem| write!(f, " ({problem})"))
    }
}

/// How a reply names its pod.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum PodReference<'a> {
    Name(&'a str),
    Address(IpAddr),
}

impl<'a> PodReference<'a> {
    /// An ingress that retried lists every pod that it tried, and the last one answered.
    pub fn parse(text: &'a str) -> Self {
        let last = text.rsplit(',').next().unwrap_or(text).trim();
        let address = last.parse().or_else(|_| last.parse().map(|socket: SocketAddr| socket.ip()));
        address.map_or(Self::Name(last), Self::Address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_names_a_pod_by_its_name_or_its_address() {
        let pod =
            Replica { name: "web-1".into(), addresses: vec![[10, 0, 0, 7].into()], ..Replica::default() };
        let names = |text| pod.is_named_by(PodReference::parse(text));
        assert!(
            ["web-1", "web-1.web.shop.svc", "10.0.0.7", "10.0.0.6:80, 10.0.0.7:80"].into_iter().all(names)
        );
        assert!(!["web-10", "web", "10.0.0.7:80, 10.0.0.6:80"].into_iter().any(names));
    }
}
