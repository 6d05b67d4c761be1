//! Where an expected split comes from. It may change over time.

use std::sync::Arc;
use std::time::Duration;

use crate::model::plan::{Request, TargetSpec};
use crate::model::route::Weights;
use crate::model::split::Split;
use crate::model::time::Moment;
use crate::model::workload_state::{WATCH_DELAY, WorkloadState};

#[derive(Clone, Debug)]
pub enum SplitSource {
    /// `--expect`
    Typed(Split),
    /// `--service`. The ingress is given `grace` to follow each change.
    ReadyPods { grace: Duration, request: Arc<Request> },
    /// `--route`. [`crate::decide::shifts`] decides from when the weights apply.
    Weights { request: Arc<Request> },
}

/// What traffic should follow at present.
pub struct Expectation {
    pub split: Split,
    /// The split does not apply to traffic before this time.
    pub since: Moment,
    /// Later traffic cannot fail the test, as it may follow a change that has not been reported yet.
    pub confirmed_until: Moment,
}

impl SplitSource {
    /// Every source of splits that applies to the target.
    pub fn all(target: &TargetSpec, typed: Option<&Split>) -> Vec<Self> {
        let watched = target.cluster.kubernetes.as_ref().filter(|_| {
            target.cluster.pods.is_some() && target.is_probed() && target.request.reader.reads_labels()
        });
        let declared = watched.map(|kubernetes| match target.cluster.route() {
            Some(_) => Self::Weights { request: target.request.clone() },
            None => Self::ReadyPods { grace: kubernetes.grace, request: target.request.clone() },
        });
        typed.filter(|_| target.is_probed()).cloned().map(Self::Typed).into_iter().chain(declared).collect()
    }

    /// `None` while the expected split is unknown.
    pub fn expectation(&self, workload_state: &WorkloadState) -> Option<Expectation> {
        let confirmed_until = if self.is_doubtful(workload_state) {
            Moment::ZERO
        } else {
            workload_state.confirmed_at - WATCH_DELAY
        };
        Some(match self {
            Self::Typed(split) => {
                Expectation { split: split.clone(), since: Moment::ZERO, confirmed_until: Moment::MAX }
            }
            _ if self.is_silent(workload_state) => return None,
            Self::Weights { .. } => {
                Expectation { split: workload_state.weighted_split()?, since: Moment::ZERO, confirmed_until }
            }
            Self::ReadyPods { grace, .. } => Expectation {
                split: workload_state.ready_split()?,
                since: (workload_state.changed_at + *grace).max(workload_state.drained_at()),
                confirmed_until,
            },
        })
    }

    /// Whether this source gives no split, and waiting will not change that.
    pub fn is_silent(&self, workload_state: &WorkloadState) -> bool {
        let (Self::ReadyPods { request, .. } | Self::Weights { request }) = self else { return false };
        request.reader.label.is_none() || (workload_state.is_known() && !workload_state.knows_versions())
    }

    /// Whether the Service keeps traffic local, so that other shares may be correct. A match still passes.
    pub fn is_doubtful(&self, workload_state: &WorkloadState) -> bool {
        workload_state.has_localities()
            && match self {
                Self::Typed(_) => false,
                Self::ReadyPods { .. } => {
                    workload_state.reached_locality().is_none() && workload_state.ready_counts().len() > 1
                }
                Self::Weights { .. } => {
                    (workload_state.weights.iter().flat_map(Weights::served)).any(|backend| {
                        workload_state.versions_of(backend).is_some_and(|versions| versions.len() > 1)
                    })
                }
            }
    }

    pub fn is_ready_pods(&self) -> bool {
        matches!(self, Self::ReadyPods { .. })
    }

    pub fn is_weights(&self) -> bool {
        matches!(self, Self::Weights { .. })
    }

    pub fn typed(&self) -> Option<&Split> {
        match self {
            Self::Typed(split) => Some(split),
            Self::ReadyPods { .. } | Self::Weights { .. } => None,
        }
    }

    /// The words that follow "expected" in a reason.
    pub fn basis(&self) -> &'static str {
        match self {
            Self::Typed(_) => "",
            Self::ReadyPods { .. } => " from the ready pods",
            Self::Weights { .. } => " from the route's weights",
        }
    }
}
