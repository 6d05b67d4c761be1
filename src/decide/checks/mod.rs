//! The checks. Every command runs each check that is listed here.

mod assets;
mod availability;
mod canary;
mod connections;
mod coverage;
mod drain;
mod error_rate;
mod errors;
mod latency;
mod members;
mod names;
pub mod near_match;
mod placement;
pub mod pods;
mod prober;
pub mod reach;
mod regressions;
pub mod release_end;
pub mod restarts;
pub mod rollout;
pub mod route;
mod sessions;
mod shares;
pub mod slowdown;

use self::Applies::{Always, Changing, InTraffic};
pub use self::coverage::LEAST_GOOD_REPLIES;
use super::evidence::Evidence;
use super::finding::Finding;

/// The targets that a check is for.
#[derive(Clone, Copy)]
pub enum Applies {
    Always,
    /// Every target except the idle ones of a set.
    Changing,
    /// Every target that is probed and is not idle.
    InTraffic,
}

impl Applies {
    pub fn to(self, evidence: &Evidence<'_>) -> bool {
        match self {
            Always => true,
            Changing => !evidence.is_idle,
            InTraffic => !evidence.is_idle && evidence.target.is_probed(),
        }
    }
}

pub type Check = fn(&Evidence<'_>) -> Vec<Finding>;

/// The checks of errors. They run first, and in `serve` they can look further back than the others.
pub const ERROR_CHECKS: &[(Applies, Check)] = &[
    (Always, errors::check),
    (InTraffic, error_rate::check),
    (InTraffic, assets::broken_share),
    (InTraffic, availability::check),
];

/// The other checks, in the order in which their reasons are shown.
pub const CHECKS: &[(Applies, Check)] = &[
    (InTraffic, latency::check),
    (InTraffic, slowdown::check),
    (InTraffic, connections::check),
    (Always, prober::check),
    (InTraffic, names::check),
    (InTraffic, near_match::check),
    (InTraffic, placement::check),
    (Changing, restarts::check),
    (Changing, rollout::check),
    (InTraffic, canary::check),
    (InTraffic, route::check),
    (InTraffic, pods::check),
    (InTraffic, release_end::check),
    (InTraffic, sessions::check),
    (InTraffic, reach::check),
    (InTraffic, shares::check),
    (InTraffic, coverage::check),
    (Always, members::check),
];

/// Checks that give only warnings, and so run only when a report is written.
pub const ADVISORIES: &[Check] = &[assets::warnings, regressions::check, drain::check];
