//! What a pod's spec and its workload's say about starting, stopping and replacing pods.

use std::time::Duration;

use super::name::Name;

/// The settings of the container that takes the Service's traffic.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct PodSettings {
    pub container: Name,
    pub pre_stop: PreStop,
    /// A hash of a hook whose length cannot be read, to tell when it changes.
    pub other_hook: Option<u64>,
    /// The termination grace period, which includes the time in the preStop hook.
    pub grace: Duration,
    pub has_readiness_probe: bool,
    /// What the kubelet asks for, which therefore needs no credentials.
    pub probe_path: Option<String>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum PreStop {
    Absent,
    /// Kubernetes' own action.
    Sleep(Duration),
    /// A command that only runs `sleep`, which the image may lack. Its last word ends with the length.
    Command(Vec<String>, Duration),
    /// Any other command, or a request.
    Unreadable,
}

impl Default for PodSettings {
    fn default() -> Self {
        Self {
            container: Name::default(),
            pre_stop: PreStop::Absent,
            other_hook: None,
            grace: Duration::from_secs(30),
            has_readiness_probe: true,
            probe_path: None,
        }
    }
}

impl PodSettings {
    /// `None` for a hook whose length cannot be read.
    pub fn sleep(&self) -> Option<Duration> {
        match self.pre_stop {
            PreStop::Absent => Some(Duration::ZERO),
            PreStop::Sleep(length) | PreStop::Command(_, length) => Some(length),
            PreStop::Unreadable => None,
        }
    }

    /// The least that the pod goes on serving after it is told to stop, if its hook works.
    pub fn hold(&self) -> Duration {
        self.sleep().unwrap_or_default().min(self.grace)
    }
}

/// What a workload asks for.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct WorkloadSettings {
    /// `None` for a DaemonSet.
    pub replicas: Option<u64>,
    pub strategy: Strategy,
    /// A hash of its pod template. With Recreate, the revision changes only once the old pods have gone.
    pub template: u64,
    /// The settings of each container in the pod template.
    pub containers: Vec<PodSettings>,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Strategy {
    #[default]
    Other,
    Recreate,
    /// Both limits count pods. Percentages are rounded as Kubernetes rounds them.
    Rolling {
        max_unavailable: u64,
        max_surge: u64,
    },
}
