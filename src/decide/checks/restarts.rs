//! Checks that new pods stay up. A pod in a crash loop is ready between crashes, which satisfies its
//! controller.

use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::label::Name;
use crate::model::pod_health::Restart;
use crate::model::replica::Role;
use crate::model::rollout::TIME_TO_CLEAR;
use crate::model::wording::counted;

#[derive(Debug, thiserror::Error)]
#[error(
    "pod {pod} did not stay up after it was ready: {exit} ({} in all); `kubectl logs --previous {pod}` shows why",
    counted(*count, "restart", "restarts")
)]
struct Crashed {
    pod: Name,
    exit: String,
    count: u64,
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let crashed = of_new_pods(evidence).next().map(|Restart { pod, .. }| Crashed {
        pod: pod.name.clone(),
        exit: pod.last_exit.clone().unwrap_or_else(|| "a container restarted".to_owned()),
        count: of_new_pods(evidence).count() as u64,
    });
    crashed.map(|reason| Severity::Failed.because(reason)).into_iter().collect()
}

/// The restarts that count against the release. Restarts of the pods that it replaces are left out.
pub fn of_new_pods<'a>(evidence: &Evidence<'a>) -> impl Iterator<Item = &'a Restart> + use<'a> {
    let Evidence { workload_state, period, .. } = *evidence;
    // Until the command's revision appears, the pods that it will replace still have the role `New`.
    let is_latest_from = match period.command_started {
        _ if evidence.criteria.requires_rollout && !evidence.has_new_revision() => None,
        Some(_) => period.judged_since.map(|ended| ended + TIME_TO_CLEAR),
        None => period.judged_since,
    };
    let began =
        workload_state.rollout.iter().flat_map(|rollout| rollout.revisions_after(period.start)).last();
    let is_latest_from = is_latest_from.map(|from| began.map_or(from, |(at, _)| from.max(*at)));
    // The pods in a target's first listing count as having appeared when the target was added.
    let added_at = evidence.targets[&evidence.target.id].started;
    workload_state.health.restarts_after(period.start).filter(move |Restart { at, pod, pod_since }| {
        let has_appeared = added_at.max(*pod_since) > period.command_started.unwrap_or(period.start);
        match pod.role {
            Some(Role::New) => has_appeared || is_latest_from.is_some_and(|from| *at >= from),
            Some(Role::Old) => false,
            None => has_appeared && workload_state.rollout.is_none(),
        }
    })
}
