//! A period with no good reply: between the old pods and the new, with no pod ready, or with no known cause.

use std::time::Duration;

use super::advice::{describe_pod, has_pods, hint};
use super::gap;
use super::patch::patched;
use crate::decide::bursts::{self, Burst, NEARBY, overlap};
use crate::decide::evidence::Evidence;
use crate::model::failure::Kind;
use crate::model::pod_history::Transition;
use crate::model::replica::Replica;
use crate::model::time::Span;
use crate::model::wording::{duration, some_of};
use crate::report::Hint;

/// A shorter time between two good replies may be a run of scattered errors.
const LONG: Duration = Duration::from_millis(500);
const FEWEST_ERRORS: u64 = 5;
/// Replies on different connections may be seen out of order by up to this much.
const REORDERING: Duration = Duration::from_millis(50);

/// The longest outage, if there were good replies before it.
struct Outage<'a> {
    span: Span,
    /// The largest burst of errors that overlaps the outage.
    burst: Burst<'a>,
    is_long: bool,
    is_over: bool,
}

impl<'a> Outage<'a> {
    fn of(evidence: &Evidence<'a>) -> Option<Self> {
        let tally = evidence.tally;
        let span = evidence.timeline.outages.longest?;
        let bursts = bursts::all(evidence).filter(|burst| overlap(burst.span, span));
        let burst = bursts.max_by_key(|burst| burst.errors.total())?;
        // Time in which no request was sent is not known to be part of the outage.
        let unobserved = tally.unobserved_time();
        let is_long = span.length() >= LONG + unobserved.unwrap_or_default();
        let holds_the_burst = unobserved.is_none()
            && 2 * burst.errors.total() > tally.errors.total()
            && span.first <= burst.span.first + REORDERING
            && burst.span.last <= span.last + REORDERING;
        let is_outage = (is_long || holds_the_burst)
            && tally.errors.total() >= FEWEST_ERRORS
            && !burst.is_mostly(burst.errors.with_status(429..=429))
            && tally.labels.values().any(|totals| totals.span.first <= span.first);
        is_outage.then(|| Self { span, burst, is_long, is_over: tally.last_reply() >= Some(span.last) })
    }

    /// Whether a pod or version that answered during `answering` did so both before and after the outage.
    fn is_outlived_by(&self, answering: Span) -> bool {
        answering.first <= self.span.first && answering.last >= self.span.last
    }

    fn had_no_ready_pod(&self, Evidence { workload_state, .. }: &Evidence<'_>) -> bool {
        workload_state.is_known()
            && workload_state.last_empty_at.is_some_and(|at| at + NEARBY >= self.span.first)
    }

    /// Whether requests mostly timed out, and no 404, 503 or refusal showed that there was no backend.
    fn only_hung(&self) -> bool {
        let errors = self.burst.errors;
        let turned_away =
            errors.with_status(404..=404) + errors.with_status(503..=503) + errors.by_kind.get(Kind::Refused);
        turned_away == 0
            && self.burst.is_mostly(errors.by_kind.get(Kind::Timeout) + errors.with_status(504..=504))
    }
}

pub fn total_gap(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { tally, workload_state, period, .. } = evidence;
    // A slow start can outlast the probing. Only the workload's state tells it from a pod that cannot start.
    let is_starting = workload_state.rollout.is_some()
        && workload_state.unready().next().is_some()
        && workload_state.unready().all(Replica::is_starting);
    let gap = Outage::of(evidence)
        .filter(|gap| (gap.is_over || is_starting) && !gap.burst.is_from_a_new_version(evidence))?;
    let are_pods_replaced = if workload_state.is_known() {
        let changes =
            workload_state.history.since(period.start).take_while(|change| change.at <= gap.span.last);
        let last_loss = changes.filter(|change| change.transition != Transition::Ready).last();
        gap.had_no_ready_pod(evidence)
            && last_loss.is_some_and(|change| change.transition != Transition::Unready)
    } else {
        !tally.pods.is_empty()
            && !tally.pods.values().any(|pod| gap.is_outlived_by(pod.span))
            && !gap.only_hung()
    };
    let length = duration(gap.span.length());
    if are_pods_replaced {
        let (cause, spec) = gap::cause(gap.span, evidence);
        let seen = match some_of(gap.burst.errors.by_status.keys().map(u16::to_string)).as_str() {
            "" => "nothing answered".to_owned(),
            statuses => format!("every reply was a {statuses}"),
        };
        let bound = if gap.is_over { "" } else { "at least " };
        let message = format!("{seen} for {bound}{length}, between the old pods and the new. {cause}");
        return gap.is_long.then(|| patched(hint("total_gap", message), spec, evidence));
    }
    let is_version_replaced = !workload_state.is_known()
        && !tally.labels.values().any(|totals| gap.is_outlived_by(totals.span))
        && !gap.only_hung();
    is_version_replaced.then(|| {
        let message = format!(
            "an outage of {length} came between the old version and the new: either the old one stopped before \
             the new one was ready, or the route to them was down for that time"
        );
        hint("total_gap", message)
    })
}

pub fn no_ready_pod(evidence: &Evidence<'_>) -> Option<Hint> {
    let outage = Outage::of(evidence).filter(|outage| outage.is_long && outage.had_no_ready_pod(evidence))?;
    let message = format!(
        "no good reply came for {}, and the Service had no ready pod: {} shows failed probes and restarts",
        duration(outage.span.length()),
        describe_pod(evidence),
    );
    Some(hint("no_ready_pod", message))
}

pub fn outage(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { tally, workload_state, .. } = evidence;
    let outage = Outage::of(evidence)?;
    let length = duration(outage.span.length());
    let aftermath = if !outage.is_over {
        "and was not over when probing ended"
    } else if has_pods(evidence) && tally.pods.values().any(|pod| outage.is_outlived_by(pod.span)) {
        "and then the same pods answered again"
    } else {
        "and then replies came again"
    };
    let has_ready_pods = workload_state.is_known() && !outage.had_no_ready_pod(evidence);
    let pods = if has_ready_pods { ". The Service had ready pods throughout" } else { "" };
    Some(hint("outage", format!("an outage with no good reply lasted {length}, {aftermath}{pods}")))
}
