//! Checks that probes reach the app. Good replies prove nothing about a silent pod or an app behind a cache.

use super::coverage::LEAST_GOOD_REPLIES;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::label::{Name, UNLABELLED};
use crate::model::wording::some_of;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("ready pods got no request, so nothing shows that they work: {}", some_of(.0))]
    SilentPods(Vec<Name>),
    #[error("most replies come from a cache, so they would not show what the release does to the app")]
    Cached,
    #[error("replies stated {}, and now state no version", some_of(.0))]
    VersionLost(Vec<Name>),
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    [unreached_pods(evidence), cached_release(evidence), lost_version(evidence)]
        .into_iter()
        .flatten()
        .collect()
}

/// The ready pods that are silent for longer than chance explains, and the number of pods that have answered.
pub fn silent_pods<'a>(evidence: &Evidence<'a>) -> Option<(Vec<&'a Name>, usize)> {
    let Evidence { tally, workload_state, splits, criteria, .. } = *evidence;
    let test = splits.iter().find(|tracker| tracker.source.is_ready_pods())?.test()?;
    let has_answered = |name: &Name| {
        tally.pods.get(name).is_some_and(|pod| pod.span.last >= test.since)
            || tally.errors.by_pod.contains_key(name)
    };
    let (answering, silent): (Vec<&Name>, Vec<&Name>) =
        workload_state.reachable().map(|pod| &pod.name).partition(|name| has_answered(name));
    let ready = (answering.len() + silent.len()) as f64;
    let by_chance = ready * (1.0 - 1.0 / ready).powf(test.counts.samples as f64);
    // If none answered, replies do not carry the pods' names.
    let is_shown = !answering.is_empty() && by_chance < criteria.alpha() / 100.0;
    (is_shown && !silent.is_empty() && workload_state.changed_at <= test.since)
        .then_some((silent, answering.len()))
}

fn unreached_pods(evidence: &Evidence<'_>) -> Option<Finding> {
    let Evidence { tally, splits, period, now, .. } = *evidence;
    // Wait for the step's end: a wrong share is the better finding, and a balancer may be slow to add a pod.
    let is_decided = period.has_lasted(now) && splits.iter().all(|tracker| tracker.holds());
    let (mut silent, answering) = silent_pods(evidence).filter(|_| is_decided)?;
    silent.retain(|&pod| !tally.pods.contains_key(pod));
    // If only one pod answers, session affinity may be the reason, which is no fault.
    (answering > 1 && !silent.is_empty())
        .then(|| Severity::Inconclusive.because(Reason::SilentPods(silent.into_iter().cloned().collect())))
}

/// Whether most sampled replies came from a cache.
pub fn is_mostly_cached(Evidence { tally, samples, .. }: &Evidence<'_>) -> bool {
    2 * tally.caveats.cache_hits.count > samples.replies
}

/// Cached replies hide a release, unless `--expect` gives a split that shows it even through the cache.
fn cached_release(evidence: &Evidence<'_>) -> Option<Finding> {
    let Evidence { samples, splits, period, .. } = evidence;
    let is_unseen = period.has_rollout() && !splits.iter().any(|tracker| tracker.is_typed());
    (is_unseen && samples.replies >= LEAST_GOOD_REPLIES && is_mostly_cached(evidence))
        .then(|| Severity::Inconclusive.because(Reason::Cached))
}

/// Detects that only replies with no version are left. Such a reply is no error if the first replies had no
/// version either, but it must not replace every stated version.
fn lost_version(evidence: &Evidence<'_>) -> Option<Finding> {
    let labels = &evidence.tally.labels;
    let stated = labels.keys().filter(|&label| &**label != UNLABELLED);
    (labels.len() > 1
        && labels.contains_key(UNLABELLED)
        && stated.clone().all(|label| evidence.has_left(label)))
    .then(|| Severity::Unknown.because(Reason::VersionLost(stated.cloned().collect())))
}
