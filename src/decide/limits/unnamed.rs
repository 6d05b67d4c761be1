//! Errors that name no version, such as an ingress's 502. They may all be a canary's, and break its limit
//! unseen.
//!
//! The traffic before the release gives their background rate. Any excess is attributed to the rarest
//! version.

use std::fmt;

use statrs::distribution::{Binomial, DiscreteCDF};

use super::count::Count;
use super::scope::Scope;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::failure::Kind;
use crate::model::label::Name;
use crate::model::wording::{count, percent};

/// The version that the errors are attributed to, and the limit that they may break.
#[derive(Debug)]
pub struct Suspect {
    pub label: Name,
    /// The requests whose replies name this version.
    pub own: Count,
    /// The share of its requests that may be bad.
    pub allowed: f64,
    /// The limit as a flag, for messages.
    pub limit: String,
}

#[derive(Debug)]
struct Reason {
    suspect: Suspect,
    before: Count,
    settled: Count,
    has_risen: bool,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { suspect: Suspect { label, limit, .. }, before, settled, has_risen } = self;
        let share = percent(settled.share());
        if *has_risen {
            let (bad, total) = (count(before.bad), count(before.total));
            write!(
                f,
                "errors that name no version rose from {bad} in {total} requests before the release to {share}; as {label}'s, they break {limit}"
            )
        } else {
            write!(
                f,
                "{share} of requests fail and name no version, and were not seen to rise with the release; if all were {label}'s, they would break {limit}"
            )
        }
    }
}

/// `counts` selects the kinds of error that the limit covers.
pub fn judge(
    evidence: &Evidence<'_>,
    scope: &Scope<'_>,
    suspect: Suspect,
    counts: impl Fn(Kind) -> bool,
) -> Option<Finding> {
    let Evidence { phases, period, now, .. } = *evidence;
    let (before, settled) =
        (phases.before.unnamed_errors(&counts), phases.settled.measured.unnamed_errors(&counts));
    let breaks = |share: f64| {
        let errors = (share * phases.settled.tally.requests() as f64) as u64;
        errors > 0 && suspect.own.and(errors).share() > suspect.allowed
    };
    if scope.labels.len() < 2 || !breaks(settled.share()) {
        return None;
    }
    let by_chance =
        if breaks(settled.share() - before.share()) { chance_of_so_few(before, settled) } else { 1.0 };
    let severity = match by_chance {
        _ if by_chance < scope.fail_alpha && period.has_lasted(now) => scope.failure,
        _ if by_chance < scope.pass_alpha && !period.has_stopped_on_a_pass => Severity::Pending,
        _ => Severity::Warning,
    };
    Some(severity.because(Reason { suspect, before, settled, has_risen: severity != Severity::Warning }))
}

/// The p-value for a rise: the chance of so few errors falling `before`, if both periods have one rate.
fn chance_of_so_few(before: Count, after: Count) -> f64 {
    let part = before.total as f64 / (before.total + after.total) as f64;
    Binomial::new(part, before.bad + after.bad).map_or(1.0, |errors| errors.cdf(before.bad))
}
