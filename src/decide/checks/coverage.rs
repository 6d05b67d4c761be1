//! Requires enough replies and enough time, without which "no errors" means nothing.

use std::time::Duration;

use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::wording::{counted, duration};

pub const LEAST_GOOD_REPLIES: u64 = 30;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("waiting for the first replies, before judging begins")]
    NotBegun,
    #[error("waiting for the command to end")]
    CommandRunning,
    #[error("no reply has arrived")]
    NoReply,
    #[error("only {} so far, and a pass needs {LEAST_GOOD_REPLIES}", counted(*.0, "good reply", "good replies"))]
    TooFewReplies(u64),
    #[error("waiting for {} of settled traffic", duration(*.0))]
    TooShort(Duration),
}

pub fn check(Evidence { tally, splits, workload_state, period, now, .. }: &Evidence<'_>) -> Vec<Finding> {
    let replies = tally.replies().saturating_sub(period.earlier_replies);
    // An undecided split already blocks the pass, and deciding it takes far more replies anyway.
    let is_split_open = splits.iter().any(|split| {
        !split.holds() && !split.source.is_silent(workload_state) && !split.source.is_doubtful(workload_state)
    });
    let reason = match period.judged_since {
        None if period.command_started.is_some() => Reason::CommandRunning,
        None => Reason::NotBegun,
        Some(_) if tally.replies() == 0 => Reason::NoReply,
        Some(_) if is_split_open => return Vec::new(),
        Some(_) if replies < LEAST_GOOD_REPLIES => Reason::TooFewReplies(replies),
        Some(_) if !period.has_lasted(*now) => Reason::TooShort(period.duration),
        Some(_) => return Vec::new(),
    };
    vec![Severity::Pending.because(reason)]
}
