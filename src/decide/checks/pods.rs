//! Checks that the Service's pods are known, ready and steady.
//!
//! Good traffic is not enough: old pods can serve without error while new ones never get ready.

use std::time::Duration;

use crate::decide::durations::LONGEST_SILENCE;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::replica::Replica;
use crate::model::wording::{duration, some_of};

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("the ready pods are unknown: {0}")]
    Lost(String),
    #[error("the Service's pods have not been listed")]
    NotListed,
    #[error("the API server has not answered for {}", duration(*.0))]
    Unconfirmed(Duration),
    #[error("the release stalled: not ready after {}: {}", duration(*.0), some_of(.1))]
    Stalled(Duration, Vec<String>),
    #[error("waiting for pods to be ready: {}", some_of(.0))]
    Starting(Vec<String>),
    #[error("waiting for pods to stop: {}", some_of(.0))]
    Stopping(Vec<String>),
    #[error("the Service has no ready pod")]
    NoneReady,
    #[error("the Service's pods have not been steady for long enough")]
    NotSteady,
    #[error("the command changed none of the ready pods; with -w, rollcheck follows the rollout itself")]
    Unchanged,
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { target, workload_state, splits, period, now, .. } = *evidence;
    let (Some(watched), Some(kubernetes)) = (&target.cluster.pods, &target.cluster.kubernetes) else {
        return Vec::new();
    };
    // The rollout check covers the workload's own pods.
    let others = |wanted: fn(&Replica) -> bool| -> Vec<String> {
        workload_state
            .all()
            .filter(|pod| !pod.is_of_workload && wanted(pod))
            .map(Replica::to_string)
            .collect()
    };
    let (unready, stopping) = (others(Replica::is_unready), others(|pod| pod.terminating));
    let may_wait = !period.settle.is_zero();
    let is_settling = period.settle_deadline().is_none_or(|deadline| now < deadline);
    // With no workload to follow, a command's effect shows only in the pods, and only after a delay.
    let last_change = period.judged_since.map_or(now, |since| since.max(workload_state.changed_at));
    let is_too_soon = watched.workload.is_none() && is_settling && now < last_change + kubernetes.grace;
    let is_unchanged = watched.workload.is_none()
        && watched.route.is_none()
        && period.command_started.is_some_and(|started| workload_state.changed_at <= started)
        && !splits.iter().any(|split| split.is_typed());
    let silence = workload_state.silence(now);

    vec![match &workload_state.lost {
        Some(cause) => Severity::Unknown.because(Reason::Lost(cause.clone())),
        None if !workload_state.is_known() => Severity::Settling.because(Reason::NotListed),
        None if !unready.is_empty() && has_stalled(evidence) => {
            Severity::Failed.because(Reason::Stalled(period.settle, unready))
        }
        None if !unready.is_empty() && may_wait => Severity::Settling.because(Reason::Starting(unready)),
        None if !stopping.is_empty() && is_settling => Severity::Settling.because(Reason::Stopping(stopping)),
        None if workload_state.ready().next().is_none() => Severity::Settling.because(Reason::NoneReady),
        None if is_too_soon && splits.iter().all(|split| split.is_typed()) => {
            Severity::Settling.because(Reason::NotSteady)
        }
        None if silence > LONGEST_SILENCE => Severity::Pending.because(Reason::Unconfirmed(silence)),
        // With no `--settle`, unready pods do not delay `--duration`, but they still block a pass.
        None if !unready.is_empty() => Severity::Pending.because(Reason::Starting(unready)),
        None if is_unchanged => Severity::Warning.because(Reason::Unchanged),
        None => return Vec::new(),
    }]
}

/// Whether pods are still not ready, or are again not ready, after `--settle`.
pub fn has_stalled(Evidence { workload_state, period, now, .. }: &Evidence<'_>) -> bool {
    let unsteady_since = workload_state.health.unsteady_since(workload_state.all());
    let mut times = workload_state.unready_since.into_iter().chain(unsteady_since);
    workload_state.is_known() && times.any(|since| period.has_stalled(since, *now))
}
