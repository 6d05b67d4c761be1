//! What can be asked of an API server, and why there may be no answer.

use std::collections::BTreeMap;

use crate::kube::error::ApiError;

pub type Labels = BTreeMap<String, String>;

pub const SERVICES: Kind = Kind::new("v1", "Service", "services");
pub const PODS: Kind = Kind::new("v1", "Pod", "pods");
pub const SLICES: Kind = Kind::new("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");

/// A kind of object, and where the API serves it.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural }
    }

    /// The group of core objects is empty.
    pub fn group_and_version(self) -> (&'static str, &'static str) {
        self.api_version.split_once('/').unwrap_or(("", self.api_version))
    }
}

/// Variants are in reading order, so that a member's copy is no older than the template it is compared with.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Server {
    ControlPlane,
    Cluster,
}

/// A request for some objects of one kind.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Query {
    pub(super) server: Server,
    pub(super) kind: Kind,
    /// Empty for all namespaces, and for a kind that has none.
    pub(super) namespace: String,
    /// The object to `get`. `None` makes the query a `list`.
    pub(super) name: Option<String>,
    pub(super) labels: Labels,
    pub(super) fields: Labels,
}

impl Query {
    pub fn all(kind: Kind, namespace: &str) -> Self {
        let (namespace, labels, fields) = (namespace.to_owned(), Labels::new(), Labels::new());
        Self { server: Server::Cluster, kind, namespace, name: None, labels, fields }
    }

    pub fn labels(self, labels: &Labels) -> Self {
        Self { labels: labels.clone(), ..self }
    }

    pub fn field(mut self, path: &str, value: &str) -> Self {
        self.fields.insert(path.to_owned(), value.to_owned());
        self
    }

    /// Whether its answer holds all of `other`'s.
    pub(super) fn covers(&self, other: &Self) -> bool {
        has_labels(&other.labels, &self.labels) && *self == other.clone().labels(&self.labels)
    }
}

/// Whether `labels` has all of `wanted`.
pub fn has_labels(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// `app=web,tier=front`
pub fn selector(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// Why a snapshot has no answer to a query.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Unread {
    /// The cache reads it next.
    #[error("the API server has not answered yet")]
    Pending,
    #[error("the cluster has no such kind of object")]
    NoSuchKind,
    #[error(transparent)]
    Forbidden(ApiError),
    #[error(transparent)]
    Failed(ApiError),
}

impl From<ApiError> for Unread {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::NotFound { .. } => Self::NoSuchKind,
            ApiError::Forbidden { .. } => Self::Forbidden(error),
            _ => Self::Failed(error),
        }
    }
}

/// Turns errors into empty results, for objects that the reader can do without.
pub trait Optional: Sized {
    /// A kind that is not installed has no objects.
    fn or_absent(self) -> Self;
    /// A kind that the account may not read is treated as having no objects.
    fn if_permitted(self) -> Self;
}

impl<T: Default> Optional for Result<T, Unread> {
    fn or_absent(self) -> Self {
        self.or_else(|unread| if unread == Unread::NoSuchKind { Ok(T::default()) } else { Err(unread) })
    }

    fn if_permitted(self) -> Self {
        match self {
            Err(Unread::Forbidden(_)) => Ok(T::default()),
            other => other.or_absent(),
        }
    }
}
