//! Which revisions of a workload's pods a route has given weight to.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::label::Name;
use crate::model::replica::{Replica, Role};
use crate::model::route::Weights;
use crate::model::time::{Moment, Span};
use crate::model::workload_state::WorkloadState;

/// For each revision that still has a pod, the first and the last time at which one of its pods had weight.
#[derive(Clone, Debug, Default)]
pub struct WeightedRevisions(BTreeMap<Option<Name>, Span>);

impl WeightedRevisions {
    pub fn record(&mut self, state: &WorkloadState, now: Moment) {
        self.0.retain(|revision, _| state.all().any(|pod| pod.revision == *revision));
        for pod in weighted_pods(state) {
            self.0.entry(pod.revision.clone()).or_insert(Span::at(now)).cover(Span::at(now));
        }
    }

    /// Whether the pods of the workload's latest revision had weight for at least that long.
    pub fn has_latest_for(&self, state: &WorkloadState, least: Duration) -> bool {
        let mut latest = state.all().filter(|pod| pod.is_of_workload && pod.role != Some(Role::Old));
        latest.any(|pod| self.0.get(&pod.revision).is_some_and(|span| span.length() >= least))
    }
}

/// The workload's ready pods that are behind a backend with some weight.
pub fn weighted_pods(state: &WorkloadState) -> impl Iterator<Item = &Replica> {
    state.ready().filter(move |pod| {
        let mut served = state.weights.iter().flat_map(Weights::served);
        pod.is_of_workload && served.any(|backend| backend.ready.binary_search(&pod.name).is_ok())
    })
}
