//! Why there is no target.

use crate::config::ConfigError;
use crate::kube::cache::Unread;
use crate::kube::error::ApiError;

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Config(ConfigError),
    #[error(transparent)]
    Unread(#[from] Unread),
    /// The route may be among the objects that the account may not read.
    #[error("{0}. No route needs to be read if --cluster gives a whole URL, with its host and path")]
    RouteForbidden(ApiError),
    /// There is no candidate, or there are several. `seen` has a line for each thing that came close.
    #[error("{message}")]
    Unresolved { message: String, seen: Vec<String>, gap: Gap },
}

/// What stands between a workload and a target. One that is typed alone is refused for each; a set goes on.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Gap {
    NoWorkload,
    NoService,
    NoRoute,
    NoAddress,
    UnreadableRoute,
    /// The workload has settings in its annotations, which must be read first.
    Annotations,
    Other,
}

impl Cause {
    pub fn unresolved(message: String, seen: impl IntoIterator<Item = String>) -> Self {
        Self::Unresolved { message, seen: seen.into_iter().collect(), gap: Gap::Other }
    }

    pub fn for_lack_of(self, gap: Gap) -> Self {
        match self {
            Self::Unresolved { message, seen, .. } => Self::Unresolved { message, seen, gap },
            other => other,
        }
    }
}

impl From<ApiError> for Cause {
    fn from(error: ApiError) -> Self {
        Self::Unread(Unread::Failed(error))
    }
}
