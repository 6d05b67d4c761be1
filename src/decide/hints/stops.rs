//! When pods stopped, according to their replies and according to Kubernetes.

use std::time::Duration;

use crate::decide::bursts::{NEARBY, REMOVAL_LAG};
use crate::decide::evidence::Evidence;
use crate::model::label::{Name, OVERFLOW};
use crate::model::pod_history::{PodChange, Transition};
use crate::model::replica::PodReference;
use crate::model::time::Span;

/// A pod or version has stopped once its share predicts this many replies and none has come.
pub const MISSED_REPLIES: f64 = 8.0;

pub struct Stop<'a> {
    /// The pod's name or, if replies name no pods, the version.
    pub name: &'a Name,
    /// The pod stopped serving at some time in this span.
    pub span: Span,
    /// Whether the stop comes from the Kubernetes watch. Traffic reacts to such a stop only after a delay.
    pub is_watched: bool,
}

/// The pods that were replaced or removed, in two lists: from their last replies (exact), and from the watch.
pub fn by_each_source<'a>(evidence: &Evidence<'a>) -> [Vec<Stop<'a>>; 2] {
    let mut silent = fallen_silent(evidence);
    silent.retain(|stop| !is_still_wanted(evidence, stop.name));
    let watched = terminations(evidence).map(|PodChange { at, pod, transition, .. }| {
        let lag = if *transition == Transition::Gone { REMOVAL_LAG } else { Duration::ZERO };
        Stop { name: &pod.name, span: Span { first: *at - lag, last: *at }, is_watched: true }
    });
    [silent, watched.collect()]
}

/// The pods that stopped answering while others went on.
pub fn fallen_silent<'a>(evidence: &Evidence<'a>) -> Vec<Stop<'a>> {
    let Evidence { tally, timeline, workload_state, .. } = *evidence;
    let end = tally.last_reply().unwrap_or_default();
    let has_stopped = |span: Span, replies: u64| {
        let later = timeline.replies_after(span.last);
        let meanwhile = timeline.replies_after(span.first) - later;
        replies as f64 * later as f64 >= MISSED_REPLIES * meanwhile.max(replies) as f64
    };
    let pods = tally.pods.iter().map(|(name, pod)| (name, pod.span, pod.count));
    // If nothing identifies pods, use versions: a version's last reply marks the stop of its last pod.
    let labels = tally.labels.iter().filter(|_| tally.pods.is_empty() && !workload_state.is_known());
    let labels = labels.map(|(name, totals)| (name, totals.span, totals.latencies.count()));
    (pods.chain(labels))
        .filter(|&(name, span, replies)| {
            &**name != OVERFLOW && end >= span.last + NEARBY && has_stopped(span, replies)
        })
        .map(|(name, span, _)| Stop { name, span: Span::at(span.last), is_watched: false })
        .collect()
}

/// Whether the watch shows the pod that a reply named, and nothing has told it to stop.
pub fn is_still_wanted(evidence: &Evidence<'_>, named: &str) -> bool {
    let reference = PodReference::parse(named);
    let pod = evidence.workload_state.all().find(|pod| pod.is_named_by(reference) && !pod.terminating);
    // A StatefulSet gives an old pod's name to its successor.
    pod.is_some_and(|pod| !terminations(evidence).any(|change| change.pod.name == pod.name))
}

pub fn terminations<'a>(evidence: &Evidence<'a>) -> impl Iterator<Item = &'a PodChange> + use<'a> {
    let changes = evidence.workload_state.history.since(evidence.period.start);
    changes.filter(|change| matches!(change.transition, Transition::Stopping | Transition::Gone))
}
