//! What to do, validated. Flags and scenario files both compile to a [`Plan`].

mod kubernetes;
mod step;
mod target;

pub use self::kubernetes::*;
pub use self::step::*;
pub use self::target::*;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::model::secrets::Secrets;
use crate::model::verdict::Verdict;

#[derive(Clone, Debug)]
pub struct Plan {
    /// The targets at the start, with a cluster's next to each other. Only a set may have none.
    pub targets: Vec<Arc<TargetSpec>>,
    /// Whether workloads may join and leave during the run.
    pub has_set: bool,
    /// `None` leaves the number of probing threads to the load.
    pub threads: Option<usize>,
    /// Never empty.
    pub steps: Vec<Step>,
    pub rollback: Option<Command>,
    pub on_failure: Option<Command>,
    pub outputs: Vec<Output>,
    pub detail: Detail,
    pub listen: Option<SocketAddr>,
    pub window: Duration,
    pub recording: Recording,
    pub secrets: Secrets,
    /// Warnings about settings that are valid but probably not meant.
    pub warnings: Vec<String>,
}

impl Plan {
    #[cfg(test)]
    pub fn first_target_mut(&mut self) -> &mut TargetSpec {
        Arc::make_mut(&mut self.targets[0])
    }

    /// Whether any cluster has its pods watched.
    pub fn watches_pods(&self) -> bool {
        self.has_set || self.targets.iter().any(|target| target.cluster.pods.is_some())
    }

    /// Whether the scenario has `requests`, so that each probe is a pair with a name like `eu/cart`.
    pub fn has_requests(&self) -> bool {
        self.targets.iter().any(|target| target.id.request.is_some())
    }

    /// A command as it may be shown.
    pub fn shown(&self, command: &Command) -> String {
        let hide = |text: &String| self.secrets.hide(text).into_owned();
        match command {
            // Quoting may change how a secret is spelt, so it comes second.
            Command::Arguments(arguments) => {
                Command::Arguments(arguments.iter().map(hide).collect()).to_string()
            }
            Command::Shell { .. } => hide(&command.to_string()),
        }
    }
}

/// What `serve` does about each rollout.
#[derive(Clone, Debug)]
pub struct Recording {
    /// What it is judged by.
    pub step: Step,
    pub state_dir: Option<PathBuf>,
    pub notify: Option<Receiver>,
    pub notify_on: Vec<Verdict>,
    pub writes_events: bool,
}

#[derive(Clone, Debug)]
pub struct Receiver {
    /// A secret.
    pub url: hyper::Uri,
    pub tls: Arc<rustls::ClientConfig>,
}

/// How much is told as text.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Detail {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub format: Format,
    /// `None` is standard output.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Format {
    Json,
    Junit,
    Html,
    Markdown,
    Metrics,
}
