//! Durations that several decisions share.

use std::time::Duration;

/// A source is stale once it has been silent for this much longer than the rate and the usual latency
/// explain.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(3);

/// The least time to watch traffic. A few seconds can fall between two slow periods or bursts of errors,
/// however many requests they contain.
pub const LEAST_WATCH: Duration = Duration::from_secs(10);

/// A release counts as over once the versions' shares have not changed for this long.
pub const STEADY_MIX: Duration = Duration::from_secs(60);

/// How long traffic is watched after a release or a rollback when nothing shows its end.
pub const UNSEEN_RELEASE: Duration = Duration::from_secs(60);

/// The longest that a first command waits to learn the rate of background errors.
pub const LONGEST_BACKGROUND: Duration = Duration::from_secs(30);
