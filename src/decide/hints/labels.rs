//! An expected label that never answered: it is spelt differently, another came instead, or the release
//! stalled.

use super::advice::{describe_pod, has_pods, hint};
use super::stops::MISSED_REPLIES;
use crate::decide::bursts::NEARBY;
use crate::decide::checks::near_match::{self, NearMatch, OtherSource};
use crate::decide::checks::pods;
use crate::decide::evidence::Evidence;
use crate::model::label::Name;
use crate::model::split::Group;
use crate::model::wording::{shell_word, some_of};
use crate::report::Hint;
use crate::sampling::tally::LabelTotals;

pub fn near_match(evidence: &Evidence<'_>) -> Option<Hint> {
    let NearMatch { expected, seen } = near_match::find(evidence)?;
    let message = format!(
        "{expected} never answered, but {seen} did, which looks like the same version. Labels must match \
         exactly: expect {seen}"
    );
    Some(hint("near_match", message))
}

pub fn other_source(evidence: &Evidence<'_>) -> Option<Hint> {
    let (OtherSource { expected, found, .. }, _) = near_match::find_elsewhere(evidence)?;
    let message = format!(
        "replies hold {expected} in {found}. If that is their version, use --label {}",
        shell_word(&found)
    );
    Some(hint("near_match", message))
}

pub fn wrong_label(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { tally, timeline, splits, period, .. } = evidence;
    let split = splits.iter().find_map(|tracker| tracker.source.typed()).filter(|_| period.has_rollout())?;
    // A rare version may have been there all along, so it is new only if it would have been seen earlier.
    let is_new = |totals: &LabelTotals| {
        let since = timeline.replies_after(totals.span.first).max(totals.latencies.count());
        let share = totals.latencies.count() as f64 / since as f64;
        totals.span.first > period.command_started.unwrap_or(period.start + NEARBY)
            && tally.replies().saturating_sub(since) as f64 * share >= MISSED_REPLIES
    };
    let unnamed = tally.labels.iter().filter(|(label, _)| split.group_of(label) == Group::Rest);
    let arrived = some_of(unnamed.filter(|(_, totals)| is_new(totals)).map(|(label, _)| label));
    let absent = some_of(absent_labels(evidence));
    (!arrived.is_empty() && !absent.is_empty()).then(|| {
        let message = format!(
            "{absent} never answered, but {arrived} began to: the release is not the one expected, or gives \
             another label"
        );
        hint("wrong_label", message)
    })
}

pub fn stalled(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { tally, workload_state, .. } = evidence;
    // A version with a ready pod has not stalled, even if it gets no traffic.
    let is_released = |label: &Name| workload_state.ready().any(|pod| pod.label.as_ref() == Some(label));
    let absent = some_of(absent_labels(evidence).iter().filter(|label| !is_released(label)));
    let unready = some_of(workload_state.unready().map(|pod| &pod.name));
    let look =
        format!("{} shows failed readiness probes, image pulls and scheduling", describe_pod(evidence));
    let message = if absent.is_empty() {
        pods::has_stalled(evidence)
            .then(|| format!("the release has stalled while old pods serve: {look}"))?
    } else if !unready.is_empty() {
        format!("{absent} never answered: the release has stalled on {unready}. {look}")
    } else {
        let look = if has_pods(evidence) { format!(". For new pods, {look}") } else { String::new() };
        format!(
            "{absent} never answered, only {}: the release has stalled or gets no traffic, or the label is \
             misspelt{look}",
            some_of(tally.labels.keys()),
        )
    };
    Some(hint("stalled", message))
}

/// The expected labels that never answered, though their shares make that too unlikely to be chance.
fn absent_labels(evidence: &Evidence<'_>) -> Vec<Name> {
    let (Some(split), tally) = (evidence.shown_split(), evidence.tally) else { return Vec::new() };
    let seen = tally.labels_seen();
    let absent = split.served().filter_map(|(group, share)| match group {
        Group::Label(label) if !seen.contains(label) => {
            (tally.replies() as f64 * share >= MISSED_REPLIES).then(|| label.clone())
        }
        _ => None,
    });
    absent.collect()
}
