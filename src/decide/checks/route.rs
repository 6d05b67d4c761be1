//! Checks that the route leads to the workload, is readable and live, has weights that can be judged, and
//! that traffic follows each change of weights in time.
//!
//! The shares check decides whether the shares are right once traffic has converged.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use super::coverage::LEAST_GOOD_REPLIES;
use crate::decide::durations::LONGEST_SILENCE;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::decide::shares::criteria::part_for_attempt;
use crate::decide::shifts::{Shift, weighted_pods};
use crate::model::plan::WatchedRoute;
use crate::model::route::{Backend, RouteFault, RouteName, Weights};
use crate::model::split::Split;
use crate::model::verdict::Verdict;
use crate::model::wording::{duration, percent, round_percent, some_of, time_of_day};
use crate::report::{self, millis};

/// Weights that lasted this long in a step with a command should have been followed, even if later ones
/// replaced them.
const LASTING_STEP: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{0} has not been read")]
    NotRead(RouteName),
    #[error("{0} {1}")]
    Fault(RouteName, RouteFault),
    #[error("{route} gives {} of the traffic to {}, which has no ready pod", round_percent(backend.share), backend.name)]
    EmptyBackend { route: RouteName, backend: Backend },
    #[error("the weights of {0} are not judged: replies do not show which backend answered; {1}")]
    UnknownVersions(RouteName, &'static str),
    #[error("the weights of {0} between {1} and {2} are not judged: both serve the same version")]
    SameVersion(RouteName, String, String),
    #[error("traffic is still on its way to the weights of {0}")]
    OnItsWay(NewWeights),
    #[error("traffic did not follow the weights of {weights}; --max-convergence is {}", duration(*limit))]
    NotFollowed { weights: NewWeights, limit: Duration },
    #[error("traffic took at least {} to follow the weights of {weights}; --max-convergence is {}", duration(*taken), duration(*limit))]
    TooSlow { weights: NewWeights, limit: Duration, taken: Duration },
    #[error("before they changed again, traffic did not follow the weights of {0}")]
    Overtaken(NewWeights),
    #[error("{0} gives the workload no traffic, so {1} was not probed")]
    Unreached(RouteName, &'static str),
    #[error("the route stopped leading to the workload: {0}")]
    Diverted(String),
    #[error("the command changed neither the weights of {0} nor its ready pods")]
    Unchanged(RouteName),
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    diversion(evidence).into_iter().chain(check_weights(evidence)).collect()
}

fn check_weights(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { workload_state, shifts, period, .. } = *evidence;
    let Some(watched) = evidence.target.cluster.route() else { return Vec::new() };
    let route = || watched.followed.clone();
    let mut findings: Vec<Finding> = (shifts.history.iter().enumerate())
        .filter_map(|(index, shift)| lateness(evidence, watched, index, shift))
        .collect();
    // The pods check reports why the pods are unknown.
    if !workload_state.is_known() {
        return findings;
    }
    let Some(weights) = &workload_state.weights else {
        return vec![Severity::Settling.because(Reason::NotRead(route()))];
    };
    findings.extend(fault(evidence, route(), weights));
    findings.extend(blind_spot(evidence, watched, weights));
    if is_workload_unreached(evidence) {
        let is_overdue = period.settle_deadline().is_some_and(|deadline| evidence.now >= deadline);
        let severity = if is_overdue { Severity::Inconclusive } else { Severity::Settling };
        let what = if evidence.has_new_revision() { "its new revision" } else { "it" };
        findings.push(severity.because(Reason::Unreached(route(), what)));
    }
    let is_unchanged = period
        .command_started
        .is_some_and(|started| workload_state.changed_at.max(weights.declared_at) <= started);
    if is_unchanged && workload_state.rollout.is_none() && period.judged_since.is_some() {
        findings.push(Severity::Warning.because(Reason::Unchanged(route())));
    }
    findings
}

/// Once the route has led elsewhere, replies prove nothing about the workload, even after it changes back.
fn diversion(Evidence { workload_state, period, .. }: &Evidence<'_>) -> Option<Finding> {
    let (cause, _) = workload_state.diversion.as_ref().filter(|(_, until)| *until > period.start)?;
    Some(Severity::Inconclusive.because(Reason::Diverted(cause.clone())))
}

/// Whether the route has given the workload no traffic for the whole period. If the workload has a new
/// revision, earlier traffic to its old pods does not count.
fn is_workload_unreached(evidence: &Evidence<'_>) -> bool {
    let Evidence { target, targets, workload_state, splits, shifts, period, .. } = *evidence;
    let Some(status) = workload_state.rollout.as_ref().and_then(|rollout| rollout.status.as_ref()) else {
        return false;
    };
    // A step may be meant to show that a canary gets nothing.
    let is_meant_to_be_idle = status.wants_no_pods || splits.iter().any(|split| split.is_typed());
    let may_be_idle = match evidence.has_new_revision() {
        true => is_meant_to_be_idle && period.command_started.is_none(),
        false => is_meant_to_be_idle || target.terms.is_in_set,
    };
    let had_traffic = match evidence.has_new_revision() && !status.wants_no_pods {
        true => shifts.has_served_new_pods(workload_state),
        false => !shifts.history.is_empty(),
    };
    if may_be_idle || had_traffic || shifts.may_skip_the_workload {
        return false;
    }
    // One request may be meant for the workload's pods, and its other requests for another backend.
    let mut own_requests =
        targets.iter().filter(|(id, _)| id.cluster == target.id.cluster && id.workload == target.id.workload);
    own_requests.all(|(_, other)| weighted_pods(&other.workload_state).next().is_none())
}

/// Reports a faulty route or an empty backend. Either may be transient, so it gets time to clear.
fn fault(
    Evidence { shifts, criteria, period, now, .. }: &Evidence<'_>,
    route: RouteName,
    weights: &Weights,
) -> Option<Finding> {
    use Severity::{Failed, Inconclusive, Settling, Unknown};
    let is_before_command = period.judged_since.is_none() && period.command_started.is_none();
    let (wait, at_first, at_last) = match weights.fault {
        Some(RouteFault::Unreadable(_)) if is_before_command => (Duration::ZERO, Inconclusive, Inconclusive),
        Some(RouteFault::Unreadable(_)) => (shifts.patience, Unknown, Inconclusive),
        Some(RouteFault::Rejected(_)) => (shifts.patience, Unknown, Failed),
        Some(RouteFault::Unconfirmed(_)) => (criteria.max_convergence, Settling, Inconclusive),
        None => (criteria.max_convergence, Settling, Failed),
    };
    let reason = match weights.fault.clone() {
        Some(fault) => Reason::Fault(route, fault),
        None => Reason::EmptyBackend {
            route,
            backend: weights.served().find(|backend| backend.ready.is_empty())?.clone(),
        },
    };
    let is_overdue = shifts.faulty_since.is_some_and(|since| *now >= since + wait);
    Some(if is_overdue { at_last } else { at_first }.because(reason))
}

/// Reports weights that replies cannot verify. With `-w` alone it only warns, as the rollout can be judged.
fn blind_spot(evidence: &Evidence<'_>, watched: &WatchedRoute, weights: &Weights) -> Option<Finding> {
    let (Evidence { target, workload_state, tally, now, .. }, route) = (evidence, watched.followed.clone());
    if !(target.request.reader.reads_labels() && workload_state.knows_versions()) {
        let has_waited =
            tally.replies() >= LEAST_GOOD_REPLIES && *now >= workload_state.changed_at + LONGEST_SILENCE;
        let severity = match watched.named {
            None => Severity::Warning,
            Some(_) if has_waited => Severity::Inconclusive,
            Some(_) => Severity::Settling,
        };
        return Some(severity.because(Reason::UnknownVersions(route, how_to_tell_versions(evidence))));
    }
    let served: Vec<_> =
        weights.served().filter_map(|own| Some((&own.name, workload_state.versions_of(own)?))).collect();
    served.iter().enumerate().find_map(|(index, (name, versions))| {
        let (twin, _) = served[..index]
            .iter()
            .find(|(twin, others)| twin != name && others.keys().eq(versions.keys()))?;
        Some(Severity::Warning.because(Reason::SameVersion(
            route.clone(),
            twin.to_string(),
            name.to_string(),
        )))
    })
}

/// Advice on how to tell the versions apart, without the flags that already work.
fn how_to_tell_versions(Evidence { target, workload_state, .. }: &Evidence<'_>) -> &'static str {
    match (target.request.reader.label.is_none(), workload_state.seen.name_pods) {
        (true, _) => "say where a reply names its version with --label",
        (false, false) => {
            "say where a reply names its pod with --pod, or a pod its version with --pod-version"
        }
        (false, true) => "some pods state no version where --pod-version looks for it",
    }
}

fn lateness(evidence: &Evidence<'_>, watched: &WatchedRoute, index: usize, shift: &Shift) -> Option<Finding> {
    let limit = evidence.criteria.max_convergence;
    let weights = NewWeights::new(evidence, watched, shift)?;
    // In `serve`, a shift that has left the window no longer counts.
    let is_recent = |moment| moment >= evidence.period.start;
    Some(match (time_taken_if_too_long(evidence, index, shift), shift.ended_at) {
        (Some(taken), _) if !is_recent(shift.at + taken) => return None,
        (Some(taken), _) if shift.convergence().is_some() => Severity::Failed.because(Reason::TooSlow {
            weights: NewWeights { seen: Vec::new(), ..weights },
            limit,
            taken,
        }),
        (Some(_), _) => Severity::Failed.because(Reason::NotFollowed { weights, limit }),
        _ if shift.verdict != Verdict::Inconclusive || shift.seems_followed() => {
            return None;
        }
        (None, Some(end)) if !is_recent(end) => return None,
        (None, Some(end)) => {
            let was_missed = evidence.period.command_started.is_some() && end >= shift.at + LASTING_STEP;
            let severity = if was_missed { Severity::Inconclusive } else { Severity::Warning };
            severity.because(Reason::Overtaken(weights))
        }
        (None, None) => Severity::Settling.because(Reason::OnItsWay(weights)),
    })
}

/// The lower bound on the shift's convergence time, if it exceeds `--max-convergence`.
fn time_taken_if_too_long(
    Evidence { targets, criteria, .. }: &Evidence<'_>,
    index: usize,
    shift: &Shift,
) -> Option<Duration> {
    let alpha = criteria.alpha() * part_for_attempt(index as u64 + 1) / targets.len() as f64;
    Some(shift.unfollowed_until(alpha).since(shift.at)).filter(|taken| *taken > criteria.max_convergence)
}

/// The latest change of weights, if traffic is shown not to have followed it in time, and still has not.
pub fn unfollowed_shift<'a>(evidence: &Evidence<'a>) -> Option<&'a Shift> {
    let (index, shift) = evidence.shifts.history.iter().enumerate().next_back()?;
    time_taken_if_too_long(evidence, index, shift).filter(|_| shift.convergence().is_none()).map(|_| shift)
}

/// The shifts' part of the cluster's report.
pub fn summary(evidence: &Evidence<'_>) -> Vec<report::Shift> {
    let has_failed = evidence.splits.iter().any(|tracker| tracker.source.is_weights() && tracker.has_failed);
    let is_wrong = |index, shift: &Shift| {
        time_taken_if_too_long(evidence, index, shift).is_some()
            || (has_failed && shift.ended_at.is_none() && !shift.has_arrived)
    };
    let summarise = |(index, shift): (usize, &Shift)| report::Shift {
        at: Some(evidence.epoch.at(shift.at)),
        expected: shift
            .after
            .iter()
            .flat_map(Split::served)
            .map(|(group, share)| (group.to_string(), share))
            .collect(),
        verdict: if is_wrong(index, shift) { Verdict::Fail } else { shift.verdict },
        converged_ms: shift.convergence().map(|(lower, upper)| (millis(lower), millis(upper))),
    };
    evidence.shifts.history.iter().enumerate().map(summarise).collect()
}

/// `httproute/shop, v1=75%,v2=25% from 10:41:14.210Z: since then v1 got 90.1%, v2 got 9.9%`
#[derive(Debug)]
struct NewWeights {
    route: RouteName,
    split: Split,
    at: Timestamp,
    seen: Vec<(String, f64)>,
}

impl NewWeights {
    fn new(evidence: &Evidence<'_>, watched: &WatchedRoute, shift: &Shift) -> Option<Self> {
        let total = shift.seen.values().sum::<u64>() as f64;
        Some(Self {
            route: watched.followed.clone(),
            split: shift.after.clone()?,
            at: evidence.epoch.at(shift.at),
            seen: shift
                .seen
                .iter()
                .map(|(label, count)| (label.to_string(), *count as f64 / total))
                .collect(),
        })
    }
}

impl fmt::Display for NewWeights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} from {}", self.route, self.split, time_of_day(self.at))?;
        let seen = some_of(self.seen.iter().map(|(label, share)| format!("{label} got {}", percent(*share))));
        if seen.is_empty() { Ok(()) } else { write!(f, ": since then {seen}") }
    }
}
