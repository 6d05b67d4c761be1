//! Checks that probes reach the canary of an Argo or Flagger release.
//!
//! Traffic can match the weights without reaching it: Argo gives a crashed canary a weight of 0 and goes on,
//! a blue-green preview has no weight, and an A/B canary gets only matching requests.

use super::rollout::follows_to_the_end;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::plan::TargetId;
use crate::model::replica::{Replica, Role};
use crate::model::rollout::Canary;
use crate::model::wording::some_of;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("no probe reaches {}, which has no pod", .0.name)]
    NoPod(Canary),
    #[error("no probe reaches {}, which has no ready pod: {}", .0.name, some_of(.1))]
    NotReady(Canary, Vec<String>),
    #[error("no probe reaches {}, as the route gives it none of these requests; {}", .0.name, .0.cure)]
    NoTraffic(Canary),
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { workload_state, period, now, .. } = *evidence;
    let Some(canary) = workload_state.canary.clone() else { return Vec::new() };
    if !workload_state.is_known() || follows_to_the_end(evidence) || is_reached_by_any(evidence) {
        return Vec::new();
    }
    let pods: Vec<&Replica> =
        workload_state.all().filter(|pod| pod.role == Some(Role::New) && !pod.terminating).collect();
    let (reason, at_last) = match pods.as_slice() {
        [] => (Reason::NoPod(canary), Severity::Inconclusive),
        pods if pods.iter().any(|pod| pod.ready) => (Reason::NoTraffic(canary), Severity::Inconclusive),
        pods => (Reason::NotReady(canary, pods.iter().map(ToString::to_string).collect()), Severity::Failed),
    };
    let severity = if period.has_stalled(period.start, now) { at_last } else { Severity::Settling };
    vec![severity.because(reason)]
}

/// One request that reaches the canary is enough: the workload's others may be meant for the stable pods.
fn is_reached_by_any(Evidence { target, targets, .. }: &Evidence<'_>) -> bool {
    let is_sibling = |id: &TargetId| (&id.cluster, &id.workload) == (&target.id.cluster, &target.id.workload);
    targets.iter().any(|(id, other)| is_sibling(id) && other.workload_state.serves_new_pods())
}
