//! With no split to judge, traffic must show that the release is over. A fixed wait cannot show that.

use std::time::Duration;

use crate::decide::durations::{LEAST_WATCH, LONGEST_SILENCE, STEADY_MIX, UNSEEN_RELEASE};
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::decide::mix::{self, Counts};
use crate::model::label::{Name, UNLABELLED};
use crate::model::wording::{duration, some_of};

/// Extra traffic to look back on, since detecting a change needs some from before it.
const LEAD_IN: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error(
        "waiting for replies to change from {0}; if the command waits for its release, -d 10s ends this wait"
    )]
    Awaited(String),
    #[error(
        "replies still state {} after the --settle of {}, so the release was not seen. If it keeps its version, \
         follow it with -w, or give -d and a command that waits for it",
        .0, duration(*.1)
    )]
    NeverChanged(String, Duration),
    #[error("waiting until one of {} has all the traffic, or the shares have not moved for {}", .0, duration(STEADY_MIX))]
    NotSteady(String),
    #[error("the shares of {} were still moving after the --settle of {}; raise it", .0, duration(*.1))]
    NeverSteady(String, Duration),
    #[error("the shares of {0} are still moving")]
    Moving(String),
    #[error(
        "replies state no version, so traffic is watched for {} after the command; if the command waits for its \
         release, -d 10s ends this wait",
        duration(UNSEEN_RELEASE)
    )]
    NoVersion,
    #[error(
        "nothing showed when the release ended, so traffic was watched for {} after the command; -w follows a \
         rollout to its end",
        duration(UNSEEN_RELEASE)
    )]
    EndUnseen,
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { tally, mix, period, now, .. } = *evidence;
    if is_end_unseen(evidence) {
        let has_waited = period.judged_since.is_some_and(|since| now >= since + UNSEEN_RELEASE);
        return vec![match has_waited {
            true => Severity::Warning.because(Reason::EndUnseen),
            false => Severity::Pending.because(Reason::NoVersion),
        }];
    }
    if period.has_stopped_on_a_pass {
        return Vec::new();
    }
    let answering: Vec<&Name> = tally.labels.keys().filter(|label| !evidence.has_left(label)).collect();
    let finding = match &mix.before {
        Some(before) => unfinished_release(evidence, before, &answering),
        None => (answering.len() > 1 && mix.has_moved_since(now - LEAST_WATCH))
            .then(|| Severity::Pending.because(Reason::Moving(some_of(&answering)))),
    };
    finding.into_iter().collect()
}

/// Whether only traffic could show the end of the release, and no reply has stated a version.
pub fn is_end_unseen(Evidence { tally, mix, .. }: &Evidence<'_>) -> bool {
    mix.before
        .as_ref()
        .is_some_and(|before| before.keys().chain(tally.labels.keys()).all(|label| &**label == UNLABELLED))
}

fn unfinished_release(evidence: &Evidence<'_>, before: &Counts, answering: &[&Name]) -> Option<Finding> {
    let Evidence { tally, mix, period, now, .. } = *evidence;
    // Even with no `--settle`, wait briefly for the replies that follow the command.
    let deadline = period.settle_deadline().zip(period.judged_since);
    let deadline = deadline
        .map(|(deadline, since)| deadline.max(since + LONGEST_SILENCE))
        .filter(|&deadline| now >= deadline);
    let mut latest = mix.counts_since(now - LEAST_WATCH);
    latest.retain(|label, _| answering.contains(&label));
    let new = answering.iter().filter(|&&label| !before.contains_key(label));
    let newest = new.map(|&label| tally.labels[label].span.first).max();
    if newest.is_none() && !mix::have_different_shares(before, &latest) {
        let versions = some_of(before.keys());
        return Some(match deadline {
            Some(_) => Severity::Inconclusive.because(Reason::NeverChanged(versions, period.settle)),
            None => Severity::Settling.because(Reason::Awaited(versions)),
        });
    }
    let has_moved_within = |time: Duration| {
        newest.max(period.judged_since).is_some_and(|at| now < at + time)
            || mix.has_moved_since(now - time - LEAD_IN)
    };
    if answering.len() == 1 || !has_moved_within(STEADY_MIX) {
        return None;
    }
    let versions = some_of(answering);
    Some(if deadline.is_some_and(|deadline| mix.has_moved_since(deadline)) {
        Severity::Inconclusive.because(Reason::NeverSteady(versions, period.settle))
    } else if has_moved_within(STEADY_MIX.saturating_sub(period.duration)) {
        Severity::Settling.because(Reason::NotSteady(versions))
    } else {
        // The step's `--duration` runs during the last part of the steady time, not after it.
        Severity::Pending.because(Reason::NotSteady(versions))
    })
}
