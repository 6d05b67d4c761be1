//! Explains a gap with no ready pod between the old pods and the new, from the workload's settings and why
//! its pods stopped.

use serde_json::{Value, json};

use crate::decide::drain::stops::{self, Stop};
use crate::decide::evidence::Evidence;
use crate::model::plan::WorkloadKind;
use crate::model::pod_settings::Strategy;
use crate::model::replica::StopReason;
use crate::model::time::Span;
use crate::model::workload_state::WATCH_DELAY;

const ROLL: &str = "use RollingUpdate with maxUnavailable: 0";
const NO_SUCCESSOR: &str = "The rollout stopped the last old pod before a new one was ready";

/// The cause and its fix as text, and the change to the workload's `spec` if there is one.
pub fn cause(gap: Span, evidence: &Evidence<'_>) -> (String, Option<Value>) {
    let state = evidence.workload_state;
    if !state.is_known() {
        let both = format!(
            "Either every old pod stopped before a new one was ready, as with `strategy: Recreate`, or the route \
             or the Service led nowhere for that time. -w tells which; for the first, {ROLL}"
        );
        return (both, None);
    }
    let stops = stops::all(evidence);
    let last = stops.iter().rfind(|stop| stop.at <= gap.last);
    let settings =
        state.rollout.as_ref().and_then(|rollout| rollout.status.as_ref()).map(|status| &status.settings);
    let (Some(Stop { reason: Some(reason), at, .. }), Some(settings)) = (last, settings) else {
        let both = format!(
            "Every old pod stopped before a new one was ready: they were deleted together, or the strategy is \
             Recreate. -w tells which; for the second, {ROLL}"
        );
        return (both, None);
    };
    let workload = evidence.target.cluster.pods.as_ref().and_then(|pods| pods.workload.as_ref());
    let kind = workload.map(|workload| workload.kind);
    let (is_single, two) = (settings.replicas == Some(1), Some(json!({"replicas": 2})));
    let surge = json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}});
    let together = stops.iter().filter(|stop| stop.at.distance(*at) <= WATCH_DELAY * 2).count();
    match (reason, settings.strategy) {
        (StopReason::ScaleDown, _) => ("The workload was scaled to no pods".to_owned(), None),
        (StopReason::Rollout, Strategy::Recreate) => {
            (format!("That is what `strategy: Recreate` does: {ROLL}"), Some(json!({"strategy": surge})))
        }
        (StopReason::Rollout, _) if kind == Some(WorkloadKind::StatefulSet) && is_single => (
            "A StatefulSet stops a pod before it starts the next, and this has one: run two or more"
                .to_owned(),
            two,
        ),
        (StopReason::Rollout, Strategy::Rolling { max_unavailable, .. })
            if settings.replicas.is_some_and(|replicas| max_unavailable < replicas) =>
        {
            // The watches can briefly show no ready pod as one pod replaces another, so that proves nothing.
            let cause = match state.history.was_empty_during(gap, evidence.now) {
                true => {
                    "More pods stopped than the strategy allows, so something else deleted them during the \
                     rollout"
                }
                false => NO_SUCCESSOR,
            };
            (cause.to_owned(), None)
        }
        (StopReason::Rollout, Strategy::Rolling { max_unavailable: 1.., max_surge }) => {
            let key = if kind == Some(WorkloadKind::DaemonSet) { "updateStrategy" } else { "strategy" };
            let limits = if max_surge == 0 { surge } else { json!({"rollingUpdate": {"maxUnavailable": 0}}) };
            let cure = "maxUnavailable lets the last pod stop before a new one is ready: set it to 0, so that a new pod starts first";
            (format!("The strategy's {cure}"), Some(json!({key: limits})))
        }
        (StopReason::Rollout, _) => (NO_SUCCESSOR.to_owned(), None),
        _ if is_single => (format!("The only pod was {}: run two or more", reason.words()), two),
        _ => {
            let how = if together > 1 { "at once" } else { "before any successor was ready" };
            let cure = match reason {
                StopReason::Deleted => "`kubectl rollout restart` replaces them in turn",
                StopReason::Evicted => "a PodDisruptionBudget makes a drain wait",
                _ => "spread them over nodes",
            };
            (format!("All pods were {} {how}, and not by a rollout: {cure}", reason.words()), None)
        }
    }
}
