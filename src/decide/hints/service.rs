//! A Service that selects the wrong pods.

use std::collections::BTreeSet;

use super::advice::hint;
use crate::decide::bursts::{self, Burst, INGRESS_LAG, NEARBY};
use crate::decide::drain::Drain;
use crate::decide::evidence::Evidence;
use crate::model::pod_history::Transition;
use crate::model::replica::Replica;
use crate::model::time::Moment;
use crate::model::wording::some_of;
use crate::model::workload_state::SelectorChange;
use crate::report::Hint;

pub fn selector_changed(evidence: &Evidence<'_>) -> Option<Hint> {
    let SelectorChange { at, from, to } = evidence.workload_state.selector_change.as_ref()?;
    // The selector change may be seen only after the errors have begun.
    let bursts = bursts::explained_by(evidence, |burst| burst.sent.first.distance(*at) <= INGRESS_LAG);
    let was_empty = evidence.workload_state.last_empty_at.is_some_and(|empty| empty + INGRESS_LAG >= *at);
    (was_empty && !bursts.is_empty()).then(|| {
        let message = format!(
            "errors began as the Service's selector changed from {from} to {to}, which no ready pod had. Give \
             the pods the new labels in one release, and change the selector in the next"
        );
        hint("selector_changed", message)
    })
}

pub fn foreign_pod(evidence: &Evidence<'_>) -> Option<Hint> {
    let drain = Drain::of(evidence);
    let of_stops: Vec<Moment> = drain
        .iter()
        .flat_map(Drain::tied)
        .flat_map(|spell| &spell.bursts)
        .map(|burst| burst.sent.first)
        .collect();
    let strays = strays(evidence);
    let fits = |burst: &Burst<'_>, &(_, ready_at): &(&Replica, Moment)| {
        (ready_at - NEARBY..=ready_at + INGRESS_LAG).contains(&burst.sent.first)
            && burst.is_undelivered()
            && !of_stops.contains(&burst.sent.first)
    };
    let bursts = bursts::explained_by(evidence, |burst| {
        // If nothing answers at all, one extra pod among the workload's own is not the explanation.
        strays.iter().any(|stray| fits(burst, stray)) && evidence.tally.last_reply() > Some(burst.span.first)
    });
    let blamed = strays.iter().filter(|stray| bursts.iter().any(|burst| fits(burst, stray)));
    let names = blamed.map(|(pod, _)| match &pod.owner {
        Some(owner) => format!("{}, of {owner}", pod.name),
        None => pod.name.to_string(),
    });
    let names = Some(names.collect::<BTreeSet<_>>()).filter(|names| !names.is_empty())?;
    let message = format!(
        "requests got no reply from the time that the Service selected a pod that is not the workload's ({}). \
         Give that pod other labels, or the Service a narrower selector",
        some_of(names)
    );
    Some(hint("foreign_pod", message))
}

/// Ready pods of other owners that never answered, each with the time at which it joined the Service.
fn strays<'a>(evidence: &Evidence<'a>) -> Vec<(&'a Replica, Moment)> {
    let (state, start) = (evidence.workload_state, evidence.period.start);
    let arrivals = state.history.since(start).filter(|change| change.transition == Transition::Ready);
    let mut pods: Vec<_> = arrivals.map(|change| (&*change.pod, change.at)).collect();
    // A pod that was there from the start is suspect only if it is a Job's, or replies name other pods.
    let stands_out = |pod: &Replica| pod.is_of_a_job() || !evidence.tally.pods.is_empty();
    let earlier =
        state.ready().filter(|pod| stands_out(pod) && pods.iter().all(|(new, _)| new.name != pod.name));
    pods.extend(earlier.map(|pod| (pod, start)).collect::<Vec<_>>());
    pods.retain(|(pod, _)| state.is_foreign(pod) && !evidence.has_answered(pod));
    pods
}
