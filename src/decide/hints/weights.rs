//! Traffic that follows something other than the expected weights.

use std::collections::BTreeMap;

use super::advice::hint;
use crate::decide::checks::route;
use crate::decide::evidence::Evidence;
use crate::model::label::Name;
use crate::model::split::{Group, Split};
use crate::report::Hint;

const CAUSE: &str = "weights_not_in_effect";

pub fn of_route(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { target, workload_state, splits, tally, .. } = evidence;
    let route = &target.cluster.route()?.followed;
    // A faulty route is a reason already, and errors distort the shares, so give no hint for either.
    workload_state.weights.as_ref().filter(|weights| weights.fault.is_none() && tally.errors.total() == 0)?;
    let expected = workload_state.weighted_split()?;
    let shift = route::unfollowed_shift(evidence);
    let seen = match shift {
        Some(shift) => Seen::of(shift.seen.iter().map(|(label, &count)| (label, count as f64))),
        None if splits.iter().any(|tracker| tracker.source.is_weights() && tracker.has_failed) => {
            Seen::in_samples(evidence)
        }
        None => return None,
    };
    let is_followed = |split: &Split| seen.follows(split, &expected);
    let pods = workload_state.ready_split().filter(|pods| !pods.is_exact() && is_followed(pods));
    let before = shift.and_then(|shift| shift.before.as_ref()).filter(|before| is_followed(before));
    let what = match (before, pods, seen.only_label()) {
        (_, _, Some(label)) if expected.share(&Group::Label(label.clone())) < 1.0 => {
            format!("all traffic went to {label}, though the other backends have ready pods")
        }
        (Some(before), _, _) => format!("traffic stayed at {before}"),
        (_, Some(pods), _) => format!("traffic follows the pod counts ({pods})"),
        _ => return None,
    };
    let message = format!(
        "{what}: the weights of {route} are not in effect. Check that no other route takes this host and path, \
         that its controller applies weights, and that each backend's Service reaches its own pods, and no others"
    );
    Some(hint(CAUSE, message))
}

pub fn of_pod_counts(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { tally, workload_state, splits, .. } = evidence;
    let test = splits.iter().find(|tracker| tracker.is_typed() && tracker.has_failed)?.test()?;
    let expected = &test.criteria.split;
    let mut counts: BTreeMap<Name, u64> = BTreeMap::new();
    if workload_state.is_known() && workload_state.knows_versions() {
        counts = workload_state.ready_counts();
    } else {
        let answering = tally.pods.values().filter(|pod| pod.span.last >= test.since);
        answering.for_each(|pod| *counts.entry(pod.label.clone()).or_default() += 1);
    }
    let pods = Split::of_counts(&counts).filter(|pods| !pods.is_exact())?;
    let is_shown = evidence.target.cluster.route().is_none()
        && !counts.keys().any(|label| expected.forbids(label))
        && expected.served().all(|(group, _)| share_of(group, &pods, expected) > 0.0)
        && !may_be_a_replica_ratio(expected, &pods, counts.values().sum())
        && Seen::in_samples(evidence).follows(&pods, expected);
    is_shown.then(|| {
        let message = format!(
            "traffic follows the pod counts ({pods}), so the weights {expected} are not in effect. Check that a \
             route has them and that probes go through it: without one, the pod counts decide"
        );
        hint(CAUSE, message)
    })
}

/// Whether `expected` may be a ratio of about `count` pods. Then a pod is missing, and weights are not the
/// problem.
fn may_be_a_replica_ratio(expected: &Split, pods: &Split, count: u64) -> bool {
    let is_whole = |pods: f64| (pods - pods.round()).abs() < 0.05;
    let fits = |count: u64| expected.served().all(|(_, share)| is_whole(share * count as f64));
    let is_close = expected.served().all(|(group, share)| share_of(group, pods, expected) < 2.0 * share);
    is_close && (count - 1..=count + 1).any(fits)
}

/// The share that `split` gives to `group`, which is one of the groups of `expected`.
fn share_of(group: &Group, split: &Split, expected: &Split) -> f64 {
    let labels = split.labels().filter(|label| expected.group_of(label) == *group);
    labels.map(|label| split.share(&Group::Label(label.clone()))).sum()
}

/// The shares among sampled replies.
struct Seen<'a> {
    shares: BTreeMap<&'a Name, f64>,
    replies: f64,
}

impl<'a> Seen<'a> {
    fn of(counts: impl Iterator<Item = (&'a Name, f64)>) -> Self {
        let mut shares: BTreeMap<&Name, f64> = counts.filter(|&(_, count)| count > 0.0).collect();
        let replies = shares.values().sum();
        shares.values_mut().for_each(|count| *count /= replies);
        Self { shares, replies }
    }

    fn in_samples(evidence: &Evidence<'a>) -> Self {
        let count = |label: &Name| evidence.shown_samples().of(&Group::Label(label.clone())).totals().0;
        Self::of(evidence.tally.labels.keys().map(|label| (label, count(label))))
    }

    fn only_label(&self) -> Option<&'a Name> {
        self.shares.keys().next().copied().filter(|_| self.shares.len() == 1)
    }

    /// Whether the shares are within chance of `split`, and much closer to it than to `expected`.
    fn follows(&self, split: &Split, expected: &Split) -> bool {
        let (mut from_split, mut from_expected, mut is_by_chance) = (0.0, 0.0, true);
        for (group, share) in expected.served() {
            let own = self.shares.iter().filter(|(label, _)| expected.group_of(label) == *group);
            let (seen, other): (f64, f64) =
                (own.map(|(_, share)| share).sum(), share_of(group, split, expected));
            let standard_error = (other * (1.0 - other).max(0.0) / self.replies).sqrt();
            is_by_chance &= (seen - other).abs() <= 4.0 * standard_error;
            from_split += (seen - other).abs();
            from_expected += (seen - share).abs();
        }
        is_by_chance && 2.0 * from_split < from_expected
    }
}
