//! What a pass needs for a workload whose traffic is not fully judged, because it is idle or is not probed.

use std::time::Duration;

use crate::decide::durations::LONGEST_SILENCE;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::pod_history::Transition;
use crate::model::wording::duration;

/// New pods must stay up this long, because one in a crash loop looks ready between crashes.
const STAYS_UP: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{0}")]
    Fault(String),
    #[error("its state is unknown: {0}")]
    Lost(String),
    #[error("waiting for Kubernetes to show its state")]
    NotRead,
    #[error("waiting for a good reply")]
    NoReply,
    #[error("waiting for a usable route to it")]
    NoRoute,
    #[error("waiting until it has been watched for {}", duration(*.0))]
    TooShort(Duration),
    #[error("waiting for its new pods to stay up for {}", duration(STAYS_UP))]
    JustStarted,
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let fault =
        evidence.target.terms.fault.clone().map(|fault| Severity::Inconclusive.because(Reason::Fault(fault)));
    // Not final, because the entry's own workload may still come.
    let doubt = evidence.targets.get(&evidence.target.id).and_then(|own| own.doubt_of_settings.clone());
    let doubt = doubt.map(|doubt| Severity::Unknown.because(Reason::Fault(doubt)));
    fault.or(doubt).or_else(|| unproven(evidence)).into_iter().collect()
}

fn unproven(
    Evidence { target, tally, workload_state: state, period, is_idle, now, .. }: &Evidence<'_>,
) -> Option<Finding> {
    if target.is_probed() && !is_idle {
        return None;
    }
    if let Some(cause) = state.why_lost() {
        return Some(Severity::Unknown.because(Reason::Lost(cause.to_owned())));
    }
    let is_current = period.judged_since.is_some_and(|since| state.known_until() >= since);
    // A workload added in the period may have been ready when first seen, so fall back on its rollout's end.
    let last_ready = state.history.since(period.start).rfind(|change| change.transition == Transition::Ready);
    let last_start = last_ready.map(|change| change.at).max(
        state
            .rollout
            .as_ref()
            .and_then(|rollout| rollout.ended_at)
            .filter(|&at| at > period.start && last_ready.is_none()),
    );
    let reason = match () {
        () if !(state.is_wholly_known() && is_current) || state.silence(*now) > LONGEST_SILENCE => {
            Reason::NotRead
        }
        () if target.is_probed() && tally.replies() == period.earlier_replies => Reason::NoReply,
        () if target.terms.awaits_a_route && state.ready().next().is_some() => Reason::NoRoute,
        () if last_start.is_some_and(|start| state.known_until() < start + STAYS_UP) => Reason::JustStarted,
        () if !period.has_lasted(*now) => Reason::TooShort(period.duration),
        () => return None,
    };
    Some(Severity::Pending.because(reason))
}
