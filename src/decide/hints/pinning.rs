//! Traffic that reaches one pod, where it should reach several.

use super::advice::{hint, is_local_port};
use crate::decide::evidence::Evidence;
use crate::report::Hint;

const FEWEST_SAMPLES: u64 = 10;

pub fn one_pod(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { target, tally, workload_state, .. } = evidence;
    let (pod, _) = tally.pods.first_key_value().filter(|_| tally.pods.len() == 1)?;
    let has_others = match &workload_state.weights {
        // Traffic is not pinned if the route sends all of it to a backend that has only one pod.
        Some(weights) if !is_local_port(evidence) => {
            weights.backends.iter().any(|backend| backend.ready.len() > 1 && backend.ready.contains(pod))
        }
        _ if workload_state.is_known() => workload_state.reachable().count() > 1,
        _ => evidence.shown_split().is_some_and(|split| !split.is_exact()),
    };
    let are_others_failing = tally.errors.total() * 10 > tally.requests();
    if !has_others || are_others_failing || evidence.shown_samples().samples < FEWEST_SAMPLES {
        return None;
    }
    let mut message = format!("every reply came from one pod, {pod}. ");
    if is_local_port(evidence) {
        message += "A port-forward to the app's Service pins one pod: forward to the ingress instead. ";
    }
    message += "Session affinity pins one pod: turn it off";
    if target.request.variations.is_empty() {
        message += ", or --vary the header or cookie that it hashes";
    }
    if !workload_state.is_known() {
        message += ". Or no other pod is ready";
    }
    Some(hint("one_pod", message))
}
