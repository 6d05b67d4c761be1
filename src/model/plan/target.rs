//! What is probed: a cluster, a request and a load.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::header::HeaderValue;
use hyper::http::uri::{Authority, PathAndQuery};
use hyper::{HeaderMap, Method, StatusCode};
use indexmap::IndexMap;

use crate::model::behaviour::{Requirement, Variation};
use crate::model::label::{Name, Reader};
use crate::model::split::Split;
use crate::model::wording::some_of;

use super::kubernetes::{Kubernetes, WatchedPods, WatchedRoute};
use super::step::{Criteria, LatencyLimit, Step};

/// What tells one target from every other, for as long as it is probed.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct TargetId {
    pub cluster: Name,
    /// `shop/deployment/web`
    pub workload: Option<Name>,
    /// The request's key in `requests`.
    pub request: Option<Name>,
}

impl TargetId {
    pub fn new(cluster: &Cluster, request: Option<&str>) -> Self {
        let workload = cluster.pods.as_ref().and_then(|pods| {
            let namespace = pods.namespace.as_ref().map(|namespace| format!("{namespace}/"));
            Some(format!("{}{}", namespace.unwrap_or_default(), pods.workload.as_ref()?))
        });
        Self {
            cluster: cluster.name.as_str().into(),
            workload: workload.map(Name::from),
            request: request.map(Name::from),
        }
    }
}

/// `eu/shop/deployment/web`
impl std::fmt::Display for TargetId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.cluster)?;
        [&self.workload, &self.request].into_iter().flatten().try_for_each(|part| write!(f, "/{part}"))
    }
}

/// A value for each target, in the order in which the targets were added. Reports keep that order.
pub type ByTarget<T> = IndexMap<TargetId, T>;

/// One request to one workload in one cluster, at one rate: the unit that is probed and judged.
#[derive(Clone, Debug)]
pub struct TargetSpec {
    pub id: TargetId,
    pub cluster: Cluster,

    pub request: Arc<Request>,
    pub load: Load,
    /// What each step expects of it; `None` accepts any split.
    pub splits: Vec<Option<Split>>,
    /// Whether its split in each step is the request's own, which a caller's does not replace.
    pub has_own_split: bool,
    pub terms: Terms,
}

/// How a target is judged, where a run has several workloads or may deploy to a broken one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// Why it is only followed. No request is sent to it, and its URL means nothing.
    pub unprobed: Option<String>,
    /// Whether a set selected it, so that the command may well leave it alone.
    pub is_in_set: bool,
    /// Whether the command runs though the target is missing or failing.
    pub deploys_anyway: bool,
    /// The workload's own limits, which win over the step's.
    pub max_error_rate: Option<f64>,
    pub latency_limits: Option<Vec<LatencyLimit>>,
    /// The workload's annotations that are in effect.
    pub annotations: BTreeMap<String, String>,
    /// Why it cannot be judged, such as a bad annotation.
    pub fault: Option<String>,
    /// Whether it is only followed for now, and its route may yet come to be usable.
    pub awaits_a_route: bool,
    /// Whether its name, its report and its metrics must say which workload it is.
    pub is_one_of_several: bool,
}

/// What a set selects and does not judge.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct LeftOut {
    pub subject: Unjudged,
    pub reason: String,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Unjudged {
    Workload(String),
    Missing(MissingEntry),
    /// New workloads that get no target, as beyond the limit of targets.
    Unstarted,
    /// New workloads of this cluster, which cannot be listed.
    Unlisted(String),
}

/// An entry under `workloads` that names no existing workload.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct MissingEntry {
    /// As it was typed.
    pub name: String,
    /// The selected workloads that have a similar name and no entry of their own.
    pub similar: BTreeSet<String>,
}

impl MissingEntry {
    /// Why the workloads with a similar name cannot pass. `None` if there is none.
    pub fn doubt(&self) -> Option<String> {
        let Self { name, similar } = self;
        (!similar.is_empty()).then(|| {
            format!(
                "{name} has settings under `workloads`, but was not found; correct the name, or give {} an entry \
                 of its own",
                some_of(similar)
            )
        })
    }
}

impl fmt::Display for Unjudged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workload(name) | Self::Missing(MissingEntry { name, .. }) => f.write_str(name),
            Self::Unstarted => f.write_str("new workloads"),
            Self::Unlisted(cluster) => write!(f, "new workloads in {cluster}"),
        }
    }
}

impl TargetSpec {
    pub fn split_in(&self, step: &Step) -> Option<&Split> {
        self.splits.get(step.index)?.as_ref()
    }

    /// Whether a reply with this status can be a good one.
    pub fn accepts(&self, status: StatusCode) -> bool {
        match self.cluster.url.is_websocket {
            true => status == StatusCode::SWITCHING_PROTOCOLS,
            false => self.request.ok_statuses.iter().any(|ok| ok.contains(&status.as_u16())),
        }
    }

    /// `eu`, with `requests` `eu/cart`, and with several workloads `eu/shop/deployment/web`.
    pub fn name(&self) -> String {
        let TargetId { cluster, workload, request } = &self.id;
        let workload = workload.as_deref().filter(|_| self.terms.is_one_of_several);
        [Some(&**cluster), workload, request.as_deref()].into_iter().flatten().collect::<Vec<_>>().join("/")
    }

    pub fn is_probed(&self) -> bool {
        self.terms.unprobed.is_none()
    }

    /// The step's criteria, with the workload's own limits. A set as a whole answers for `--require-rollout`.
    pub fn criteria(&self, of_step: &Criteria) -> Criteria {
        Criteria {
            max_error_rate: self.terms.max_error_rate.or(of_step.max_error_rate),
            latency_limits: self.terms.latency_limits.as_ref().unwrap_or(&of_step.latency_limits).clone(),
            requires_rollout: of_step.requires_rollout && !self.terms.is_in_set,
            ..of_step.clone()
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub name: String,
    pub url: TargetUrl,
    /// The kubeconfig context, if it is not named like the cluster.
    pub context: Option<String>,
    /// Present if the cluster's API server is used.
    pub kubernetes: Option<Kubernetes>,
    pub pods: Option<WatchedPods>,
    /// The tunnel for `--forward`. If set, the target's address is only shown, and never dialled.
    pub forward: Option<Forward>,
}

impl Cluster {
    pub fn route(&self) -> Option<&WatchedRoute> {
        self.pods.as_ref()?.route.as_ref()
    }
}

/// A Service whose pods are reached through the API server.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Forward {
    pub namespace: String,
    pub service: String,
    /// Empty for a Service's only port, if that has no name.
    pub port_name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TargetUrl {
    pub tls: bool,
    pub is_websocket: bool,
    /// A name or an IP address, without brackets.
    pub dial: String,
    /// The other addresses that its route publishes. New connections take all of them in turn.
    pub other_dials: Vec<String>,
    pub port: u16,
    /// The Host header; without its port, the TLS server name.
    pub host: Authority,
    pub path: PathAndQuery,
    /// The `Authorization` header made from credentials in the URL.
    pub authorization: Option<HeaderValue>,
}

impl TargetUrl {
    pub fn is_loopback(&self) -> bool {
        self.dial == "localhost" || self.dial.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// `HOST:PORT`, as it is connected to.
    pub fn dialled_authority(&self) -> String {
        let (open, close) = if self.dial.contains(':') { ("[", "]") } else { ("", "") };
        format!("{open}{}{close}:{}", self.dial, self.port)
    }

    pub fn server_name(&self) -> &str {
        self.host.host().trim_matches(['[', ']'])
    }
}

/// Leaves out the credentials and the query, which are secret.
impl fmt::Display for TargetUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_websocket { "ws" } else { "http" };
        let secure = if self.tls { "s" } else { "" };
        write!(f, "{scheme}{secure}://{}{}", self.dialled_authority(), self.path.path())
    }
}

/// What is sent to a cluster, and what makes a reply good.
#[derive(Clone, Debug)]
pub struct Request {
    pub protocol: Protocol,
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub bearer: Option<Bearer>,
    /// Present if the cluster is reached over TLS.
    pub tls: Option<Arc<rustls::ClientConfig>>,
    pub timeout: Duration,
    pub ok_statuses: Vec<RangeInclusive<u16>>,
    pub max_reply_bytes: usize,
    pub reader: Reader,
    pub requirements: Vec<Requirement>,
    pub variations: Vec<Variation>,
    pub proxy: Option<TargetUrl>,
    /// How long errors before the first good reply go uncounted.
    pub wait_ready: Duration,
    pub is_sticky: bool,
    /// Whether the reply is held open, and not read to an end.
    pub is_stream: bool,
    /// Whether a reply that is a page has its scripts and stylesheets fetched.
    pub loads_assets: bool,
}

impl Request {
    /// Whether judging a reply takes its body.
    pub fn needs_body(&self) -> bool {
        self.reader.needs_body()
            || self.requirements.iter().any(|requirement| requirement.source.reads_body())
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Protocol {
    Http1,
    Http2,
    GrpcHealth,
}

#[derive(Clone, Debug)]
pub struct Bearer {
    pub file: PathBuf,
    /// The header as it was at the start.
    pub authorization: HeaderValue,
}

impl Bearer {
    /// The header for a token file's contents, if they are one line of text.
    pub fn header(contents: &[u8]) -> Option<HeaderValue> {
        let text = crate::model::encoding::decode(contents).ok()?;
        let token = Some(text.trim()).filter(|token| !token.is_empty() && token.is_ascii())?;
        let mut header = HeaderValue::try_from(format!("Bearer {token}")).ok()?;
        header.set_sensitive(true);
        Some(header)
    }
}

/// How hard each cluster is probed.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Requests a second; `None` is as fast as replies come.
    pub rate: Option<f64>,
    /// The rate for a target of a set while nothing about it changes.
    pub idle_rate: Option<f64>,
    pub connections: usize,
    /// New connections a second.
    pub connect_rate: usize,
    pub keep_alive: bool,
    /// Whether evidence is gathered at the full rate even while no verdict needs it.
    pub always_samples: bool,
    /// The kind of session kept between requests. If set, connections are not pooled.
    pub sessions: Option<SessionKind>,
}

impl Load {
    /// The load at the idle rate, if the target has one.
    pub fn at_its_slowest(self) -> Self {
        Self { rate: self.idle_rate.or(self.rate), ..self }
    }

    pub fn holds_connections(&self) -> bool {
        matches!(self.sessions, Some(SessionKind::Streams | SessionKind::WebSockets))
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum SessionKind {
    Streams,
    WebSockets,
    StickyClients,
}
