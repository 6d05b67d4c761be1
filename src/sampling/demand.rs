//! How much probing a target's verdict needs just now.

use crate::model::time::Moment;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Demand {
    /// Nothing about the target is changing, so it is probed at `--idle-rate`.
    Idle,
    /// The full rate of requests but few new connections, because no more samples are needed for now.
    Holding,
    /// The full rate of requests and of new connections.
    Sampling,
}

/// Whether the step's command has started. This decides whether a broken asset is blamed on the rollout.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Stage {
    NoCommand,
    BeforeCommand,
    /// The command was started at this moment.
    CommandStarted(Moment),
}
