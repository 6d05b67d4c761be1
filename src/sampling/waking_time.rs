//! Waking time: elapsed time minus the pauses in which the worker itself did not run.
//!
//! Time-outs and latencies use it, so a cluster is not blamed for a stopped or CPU-starved prober.

use std::time::Duration;

use crate::model::time::Moment;

/// A running worker reads its clock at least this often.
pub const READ_EVERY: Duration = Duration::from_millis(50);
pub const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// A whole outage could be missed in a pause this long, so nothing passes after one.
const LONG_PAUSE: Duration = Duration::from_secs(1);

/// One reading of a worker's clock.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub now: Moment,
    /// The time since the first reading, minus all pauses.
    pub awake: Duration,
    pub long_pauses: u32,
}

impl Reading {
    pub fn first(now: Moment) -> Self {
        Self { now, awake: Duration::ZERO, long_pauses: 0 }
    }

    /// The reading that follows this one at `now`.
    pub fn next(self, now: Moment) -> Self {
        let passed = now.since(self.now);
        Self {
            now,
            awake: if passed < SHORTEST_PAUSE { self.awake + passed } else { self.awake },
            long_pauses: self.long_pauses + u32::from(passed >= LONG_PAUSE),
        }
    }
}
