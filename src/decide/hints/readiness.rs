//! Watched pods whose readiness does not match what they serve.

use std::collections::BTreeSet;

use super::advice::{describe_pod, hint};
use super::patch::{Template, patched};
use super::stops;
use crate::decide::bursts::{self, Burst, INGRESS_LAG, NEARBY, REMOVAL_LAG};
use crate::decide::checks::{reach, restarts};
use crate::decide::drain::Drain;
use crate::decide::evidence::Evidence;
use crate::model::label::Name;
use crate::model::pod_history::Transition;
use crate::model::time::Moment;
use crate::model::wording::{counted, some_of};
use crate::report::Hint;

pub fn failed_pod(evidence: &Evidence<'_>) -> Option<Hint> {
    let silent = stops::fallen_silent(evidence).into_iter().map(|stop| (stop.name, stop.span.last));
    let failures = silent.chain(changes(evidence, Transition::Unready));
    let failures: Vec<_> = failures.filter(|(pod, _)| stops::is_still_wanted(evidence, pod)).collect();
    // A readiness probe must fail a few times, so the errors come first.
    let pods = pods_at_errors(evidence, &failures, |burst, _, at| {
        (burst.sent.first - NEARBY..=burst.span.last + NEARBY).contains(&at)
    })?;
    let message = format!(
        "errors came as pods stopped answering or being ready, though nothing told them to stop ({pods}): {} \
         shows failed probes and restarts",
        describe_pod(evidence),
    );
    Some(hint("failed_pod", message))
}

pub fn crash_loop(evidence: &Evidence<'_>) -> Option<Hint> {
    let restarts: Vec<_> = restarts::of_new_pods(evidence).collect();
    let exit = restarts.last()?.pod.last_exit.as_deref().unwrap_or("a container restarted");
    let cure = match exit.contains("OOMKilled") {
        true => "Raise its memory limit",
        false => {
            "Kubernetes counts such a pod as available in between; minReadySeconds makes a rollout wait it out"
        }
    };
    let pods = some_of(restarts.iter().map(|restart| &restart.pod.name).collect::<BTreeSet<_>>());
    let times = counted(restarts.len() as u64, "time", "times");
    Some(hint("crash_loop", format!("new pods got ready and then exited, {times} ({pods}): {exit}. {cure}")))
}

/// Kubernetes marks a pod with no readiness probe as ready as soon as its process starts.
pub fn no_readiness_probe(evidence: &Evidence<'_>) -> Option<Hint> {
    let state = evidence.workload_state;
    let unprobed: Vec<_> = (state.history.since(evidence.period.start))
        .filter(|change| change.transition == Transition::Ready)
        .filter(|change| !change.pod.settings.has_readiness_probe && !state.is_foreign(&change.pod))
        .collect();
    let arrivals: Vec<_> = unprobed.iter().map(|change| (&change.pod.name, change.at)).collect();
    let pods = pods_at_errors(evidence, &arrivals, |burst, _, at| {
        (at - NEARBY..=at + INGRESS_LAG).contains(&burst.sent.first) && burst.is_undelivered()
    })?;
    // Pods that never start serving have another fault, which a readiness probe would not fix.
    if evidence.timeline.outages.is_down()
        || Drain::of(evidence).is_some_and(|drain| drain.explains_most_errors())
    {
        return None;
    }
    let pod = &unprobed.last()?.pod;
    let present = state.next_settings(&pod.settings.container).unwrap_or(&pod.settings);
    let message = format!(
        "errors began as new pods became ready ({pods}), while no old pod had quit. They have no readiness probe, \
         so they get traffic before they listen: add one"
    );
    Some(patched(
        hint("ready_too_soon", message),
        Template::new(present).readiness_probe(pod.port).spec(),
        evidence,
    ))
}

pub fn ready_too_soon(evidence: &Evidence<'_>) -> Option<Hint> {
    let arrivals: Vec<_> = changes(evidence, Transition::Ready).collect();
    let pods = pods_at_errors(evidence, &arrivals, |burst, pod, _| {
        let begins_it =
            |&(_, at): &(&Name, Moment)| (at - NEARBY..=at + INGRESS_LAG).contains(&burst.sent.first);
        let ends_it = |first: Moment| first > burst.span.first && first.distance(burst.sent.last) <= NEARBY;
        evidence.tally.pods.get(pod).is_some_and(|replies| ends_it(replies.span.first))
            && arrivals.iter().any(begins_it)
            && burst.is_undelivered()
            && !may_be_from_old_pods(burst, evidence)
    })?;
    let message = format!(
        "errors began as new pods became ready ({pods}), and ended with their first replies: they got traffic \
         before they could serve it. Their readiness probe passes too soon: have it test the Service's port"
    );
    Some(hint("ready_too_soon", message))
}

/// An old pod is told to stop as a new one gets ready, so either may be the cause. The old pod is ruled out
/// only if it outlived the errors, and they lasted longer than an ingress needs to drop it.
fn may_be_from_old_pods(Burst { span, sent, .. }: &Burst<'_>, evidence: &Evidence<'_>) -> bool {
    let mut nearby = stops::terminations(evidence)
        .filter(|change| (sent.first - INGRESS_LAG..=span.last + REMOVAL_LAG).contains(&change.at));
    nearby.any(|change| change.transition == Transition::Gone || sent.last <= change.at + INGRESS_LAG)
}

pub fn silent_pod(evidence: &Evidence<'_>) -> Option<Hint> {
    reach::silent_pods(evidence).map(|(silent, _)| {
        let hidden = if evidence.tally.errors.total() == 0 { "An ingress that retries hides a dead pod: check" } else { "Check" };
        let message = format!(
            "ready, but never answered: {}. {hidden} that the pod listens on the Service's port, and that its \
             readiness probe tests that port",
            some_of(silent),
        );
        hint("silent_pod", message)
    })
}

fn changes<'a>(
    evidence: &Evidence<'a>,
    wanted: Transition,
) -> impl Iterator<Item = (&'a Name, Moment)> + use<'a> {
    let changes = evidence.workload_state.history.since(evidence.period.start);
    changes.filter(move |change| change.transition == wanted).map(|change| (&change.pod.name, change.at))
}

/// The pods whose events fit a burst, if such bursts contain most of the errors.
fn pods_at_errors(
    evidence: &Evidence<'_>,
    events: &[(&Name, Moment)],
    fits: impl Fn(&Burst<'_>, &Name, Moment) -> bool,
) -> Option<String> {
    let bursts = bursts::explained_by(evidence, |burst| events.iter().any(|&(pod, at)| fits(burst, pod, at)));
    let events = events.iter().filter(|&&(pod, at)| bursts.iter().any(|burst| fits(burst, pod, at)));
    let pods: BTreeSet<&Name> = events.map(|&(pod, _)| pod).collect();
    (!pods.is_empty()).then(|| some_of(pods))
}
