//! The ways in which a request can go wrong, on the cluster's side and on ours.

use std::net::IpAddr;

use super::label::Name;

/// Names a cause on the cluster's side. The names are part of reports and metrics.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Kind {
    Dns,
    Refused,
    Connect,
    Tls,
    Reset,
    Closed,
    StaleConnection,
    Timeout,
    Protocol,
    Status,
    TooLarge,
    NoLabel,
    Mismatch,
    Unstuck,
    Asset,
}

impl Kind {
    pub const ALL: [Self; 15] = [
        Self::Dns,
        Self::Refused,
        Self::Connect,
        Self::Tls,
        Self::Reset,
        Self::Closed,
        Self::StaleConnection,
        Self::Timeout,
        Self::Protocol,
        Self::Status,
        Self::TooLarge,
        Self::NoLabel,
        Self::Mismatch,
        Self::Unstuck,
        Self::Asset,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Dns => "dns",
            Self::Refused => "refused",
            Self::Connect => "connect",
            Self::Tls => "tls",
            Self::Reset => "reset",
            Self::Closed => "closed",
            Self::StaleConnection => "stale_connection",
            Self::Timeout => "timeout",
            Self::Protocol => "protocol",
            Self::Status => "status",
            Self::TooLarge => "too_large",
            Self::NoLabel => "no_label",
            Self::Mismatch => "mismatch",
            Self::Unstuck => "unstuck",
            Self::Asset => "asset",
        }
    }
}

/// A count for each [`Kind`].
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct KindCounts([u64; Kind::ALL.len()]);

impl KindCounts {
    pub fn get(&self, kind: Kind) -> u64 {
        self.0[kind as usize]
    }

    pub fn increase(&mut self, kind: Kind, by: u64) {
        self.0[kind as usize] = self.get(kind).saturating_add(by);
    }

    pub fn add(&mut self, other: &Self) {
        for (count, more) in self.0.iter_mut().zip(other.0) {
            *count += more;
        }
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    pub fn total_without(&self, kinds: &[Kind]) -> u64 {
        self.seen().filter(|(kind, _)| !kinds.contains(kind)).map(|(_, count)| count).sum()
    }

    pub fn seen(&self) -> impl Iterator<Item = (Kind, u64)> {
        Kind::ALL.into_iter().zip(self.0).filter(|&(_, count)| count > 0)
    }
}

/// One request that the cluster did not answer well.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Failure {
    pub kind: Kind,
    /// The HTTP status, where it is the cause.
    pub status: Option<u16>,
    pub detail: String,
    /// Which of a name's several addresses the request went to.
    pub address: Option<IpAddr>,
    /// The version and the pod, where the failed reply names them.
    pub label: Option<Name>,
    pub pod: Option<Name>,
    /// Whether part of the reply had arrived before a time-out or a cut, or the server sent anything before a
    /// TLS error.
    pub has_reply_begun: bool,
    /// Whether the server showed that it speaks TLS where the address does not, or the reverse.
    pub is_wrong_scheme: bool,
    /// For a page load: whether it broke only for requests that reached no pod.
    pub is_undelivered_asset: bool,
}

impl Failure {
    pub fn new(kind: Kind, detail: impl Into<String>) -> Self {
        Self {
            kind,
            status: None,
            detail: detail.into(),
            address: None,
            label: None,
            pod: None,
            has_reply_begun: false,
            is_wrong_scheme: false,
            is_undelivered_asset: false,
        }
    }
}

/// Trouble on the prober's own side. It is never blamed on a cluster, and never passes.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Fault {
    Descriptors,
    Ports,
    Memory,
    Paused,
    DeadWorker,
    Tunnel,
    ProxyUnreachable,
    ProxyRefused,
}

impl Fault {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Descriptors => {
                "rollcheck ran out of file descriptors; raise `ulimit -n` or lower --connections"
            }
            Self::Ports => {
                "rollcheck ran out of local ports; lower --connect-rate or widen net.ipv4.ip_local_port_range"
            }
            Self::Memory => "rollcheck's machine ran out of socket memory; lower --connections",
            Self::Paused => {
                "rollcheck was stopped or starved of CPU for over a second, and saw nothing in that time"
            }
            Self::DeadWorker => "a probing thread of rollcheck died, so requests may be missing",
            Self::ProxyUnreachable => {
                "the --proxy could not be reached, or did not answer in HTTP, so requests are missing; check its address"
            }
            Self::ProxyRefused => {
                "the --proxy refused to pass requests on; check the credentials in its URL, and the ports that it allows"
            }
            Self::Tunnel => {
                "a tunnel of --forward broke or was slow to open, so requests are missing; check the API server \
                 and the forwarded Service's pods, or raise --request-timeout"
            }
        }
    }
}

/// Why a request got no reply.
#[derive(Clone, Debug)]
pub enum RequestError {
    /// Boxed, so that the results of good requests stay cheap to move.
    Remote(Box<Failure>),
    Local(Fault),
    /// The idle connection had been closed, and nothing was written.
    Unsent,
    /// HTTP/2 says that the server never took it, so it may be sent again. The failure is what it
    /// counts as if that keeps happening.
    Unprocessed(Box<Failure>),
}

impl From<Failure> for RequestError {
    fn from(failure: Failure) -> Self {
        Self::Remote(failure.into())
    }
}
