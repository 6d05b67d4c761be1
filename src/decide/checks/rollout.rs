//! With `-w`, checks that the rollout is complete, every old pod has gone, and traffic has been watched
//! since.

use std::fmt;
use std::time::Duration;

use super::restarts;
use crate::decide::evidence::{Evidence, Target};
use crate::decide::finding::{Finding, Severity};
use crate::model::plan::Workload;
use crate::model::replica::Replica;
use crate::model::rollout::{Obstacle, Rollout, TIME_TO_CLEAR};
use crate::model::wording::{duration, some_of};
use crate::report::{self, RolloutState, millis};

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("the state of {0} is unknown: {1}")]
    Lost(Workload, String),
    #[error("{0} has not been read yet")]
    NotRead(Workload),
    #[error("waiting for a new revision of {0}")]
    NotBegun(Workload),
    #[error("no new revision of {} began within {}, and --require-rollout asks for one", .0, duration(*.1))]
    NeverBegan(Workload, Duration),
    #[error("waiting for {0}: {1}")]
    InProgress(Workload, Remaining),
    #[error("the rollout of {0} failed: {1}")]
    GivenUp(Workload, Remaining),
    #[error("the rollout of {} is not complete after the --settle of {}: {}", .0, duration(*.1), .2)]
    Stalled(Workload, Duration, Remaining),
    #[error("the rollout of {} has not moved on within the --settle of {}: {}", .0, duration(*.1), .2)]
    StillPaused(Workload, Duration, Remaining),
    #[error("{0} cannot be judged here: {1}")]
    NotPlaced(Workload, Obstacle),
    #[error(
        "{0} is scaled to 0, so no pod ran its new revision; if Flagger or Argo Rollouts releases it, rollcheck \
         needs the right to list canaries or rollouts"
    )]
    NeverRan(Workload),
    #[error("the rollout of {} ended less than {} ago", .0, duration(*.1))]
    JustEnded(Workload, Duration),
    #[error(
        "the command began no rollout of {0}; if one should follow it, as with GitOps, add --require-rollout"
    )]
    Unchanged(Workload),
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Some((workload, rollout)) = followed(evidence) else { return Vec::new() };
    let (Evidence { period, now, .. }, workload) = (*evidence, workload.clone());
    let is_overdue = period.settle_deadline().is_some_and(|deadline| rollout.read_at >= deadline);
    let finding = match (&rollout.lost, rollout.complete_since) {
        _ if let Some(cause) = abort(evidence, rollout) => {
            let obstacle = Some(Obstacle::Aborted(cause.clone()));
            Severity::Failed
                .because(Reason::GivenUp(workload, Remaining { obstacle, ..Remaining::of(evidence) }))
        }
        (Some(cause), _) => Severity::Unknown.because(Reason::Lost(workload, cause.clone())),
        _ if rollout.status.is_none() => Severity::Settling.because(Reason::NotRead(workload)),
        (None, None) if !follows_to_the_end(evidence) => return Vec::new(),
        (None, None) => unfinished(evidence, workload, rollout),
        // An unfinished rollout is matched first, above, because its obstacle is the likely reason for no new
        // revision.
        _ if awaits_a_revision(evidence) => match is_overdue {
            true => Severity::Failed.because(Reason::NeverBegan(workload, period.settle)),
            false => Severity::Settling.because(Reason::NotBegun(workload)),
        },
        _ if period.judged_since.is_some_and(|since| rollout.read_at < since) => {
            Severity::Settling.because(Reason::NotRead(workload))
        }
        _ if may_be_released_unseen(evidence, rollout) => {
            Severity::Inconclusive.because(Reason::NeverRan(workload))
        }
        _ if rollout.ended_at.is_some_and(|at| at > period.start && now < at + period.duration) => {
            Severity::Pending.because(Reason::JustEnded(workload, period.duration))
        }
        _ if has_command_changed_nothing(evidence, rollout) => {
            Severity::Warning.because(Reason::Unchanged(workload))
        }
        _ => return Vec::new(),
    };
    vec![finding]
}

/// The rollout's part of the cluster's report.
pub fn summary(evidence: &Evidence<'_>) -> Option<report::Rollout> {
    let (workload, rollout) = followed(evidence).filter(|(_, rollout)| rollout.status.is_some())?;
    let start = evidence.period.start;
    let began = rollout.revisions_after(start).next().map(|(at, _)| *at);
    let is_aborted = matches!(rollout.obstacle(), Some(Obstacle::Aborted(_)));
    let state = match rollout.complete_since {
        _ if abort(evidence, rollout).is_some() || is_aborted => RolloutState::Aborted,
        Some(_) if began.is_some() => RolloutState::Complete,
        Some(_) => RolloutState::Unchanged,
        None if is_given_up(evidence, rollout) || is_stalled(evidence, rollout) => RolloutState::Stalled,
        None if began.is_none() && is_idle(evidence, rollout) => RolloutState::Unchanged,
        None => RolloutState::InProgress,
    };
    Some(report::Rollout {
        workload: workload.to_string(),
        state,
        from_revision: rollout.revision_at(start).cloned(),
        to_revision: rollout.latest_revision().cloned(),
        duration_ms: began.map(|began| millis(rollout.ended_at.unwrap_or(evidence.now).since(began))),
        restarts: restarts::of_new_pods(evidence).count() as u64,
    })
}

/// Whether `--require-rollout` is still waiting for a new revision.
fn awaits_a_revision(evidence: &Evidence<'_>) -> bool {
    evidence.criteria.requires_rollout && !evidence.has_new_revision()
}

/// Whether the verdict waits for the release to end. It does not when a controller asks about its current
/// step, because the controller is itself waiting for the verdict.
pub fn follows_to_the_end(Evidence { criteria, workload_state, .. }: &Evidence<'_>) -> bool {
    let is_in_steps = |rollout: &Rollout| matches!(rollout.obstacle(), Some(Obstacle::Waiting(_)));
    workload_state
        .rollout
        .as_ref()
        .is_some_and(|rollout| !(criteria.is_for_a_controller && is_in_steps(rollout)))
}

fn followed<'a>(evidence: &Evidence<'a>) -> Option<(&'a Workload, &'a Rollout)> {
    evidence.target.cluster.pods.as_ref()?.workload.as_ref().zip(evidence.workload_state.rollout.as_ref())
}

fn unfinished(evidence: &Evidence<'_>, workload: Workload, rollout: &Rollout) -> Finding {
    let (Evidence { workload_state, period, .. }, remaining) = (*evidence, Remaining::of(evidence));
    if is_given_up(evidence, rollout) {
        Severity::Failed.because(Reason::GivenUp(workload, remaining))
    } else if rollout.obstacle() == Some(&Obstacle::NotPlacedHere) && is_reading_current(evidence, rollout) {
        Severity::Inconclusive.because(Reason::NotPlaced(workload, Obstacle::NotPlacedHere))
    } else if is_stalled(evidence, rollout) {
        Severity::Failed.because(Reason::Stalled(workload, period.settle, remaining))
    } else if has_stood_still(evidence, rollout) {
        Severity::Inconclusive.because(Reason::StillPaused(workload, period.settle, remaining))
    } else {
        // Scaling after the rollout is waited for, but does not restart `--duration`.
        let is_scaling = period.settled_at.is_some()
            && rollout.ended_at.is_some()
            && !own_pods(evidence).any(|pod| workload_state.health.has_relapsed(pod));
        let severity = if is_scaling { Severity::Pending } else { Severity::Settling };
        severity.because(Reason::InProgress(workload, remaining))
    }
}

/// Why the controller undid a release during the period.
fn abort<'a>(evidence: &Evidence<'_>, rollout: &'a Rollout) -> Option<&'a String> {
    let (at, cause) = rollout.aborted.as_ref()?;
    (*at > evidence.period.start && rollout.revisions_after(*at).next().is_none()).then_some(cause)
}

fn is_given_up(evidence: &Evidence<'_>, rollout: &Rollout) -> bool {
    // The awaited revision may be the fix for the one that failed.
    rollout.obstacle().is_some_and(Obstacle::is_given_up)
        && is_reading_current(evidence, rollout)
        && !awaits_a_revision(evidence)
}

/// Whether the controllers have had time to act on the command and on the latest revision.
fn is_reading_current(Evidence { period, .. }: &Evidence<'_>, rollout: &Rollout) -> bool {
    let has_begun = rollout.revisions_after(period.start).last().map(|(at, _)| *at);
    let command_ended = period.command_started.and(period.judged_since);
    period.judged_since.is_some()
        && command_ended.max(has_begun).is_none_or(|change| rollout.read_at >= change + TIME_TO_CLEAR)
}

/// Each pod gets `--settle` only once. Neither brief readiness nor a new controller step restarts it.
fn is_stalled(evidence: &Evidence<'_>, rollout: &Rollout) -> bool {
    let state = evidence.workload_state;
    let unsteady_since = state.health.unsteady_since(own_pods(evidence)).filter(|_| state.is_known());
    unsteady_since.is_some_and(|since| evidence.period.has_stalled(since, rollout.read_at))
        || (has_stood_still(evidence, rollout) && !rollout.obstacle().is_some_and(Obstacle::is_pause))
}

fn has_stood_still(Evidence { period, workload_state, .. }: &Evidence<'_>, rollout: &Rollout) -> bool {
    let since = rollout.incomplete_since.map(|since| since.max(rollout.progressed_at));
    // After an outage of the API, the workload is read before its pods, which may have settled meanwhile.
    let is_current = workload_state.is_known() || rollout.obstacle().is_some();
    is_current && since.is_some_and(|since| period.has_stalled(since, rollout.read_at))
}

fn may_be_released_unseen(evidence: &Evidence<'_>, rollout: &Rollout) -> bool {
    rollout.status.as_ref().is_some_and(|status| status.may_have_a_controller)
        && evidence.has_new_revision()
        && evidence.period.judged_since.is_some()
}

/// Whether no pod is being replaced, though some may be unknown or not ready.
fn is_idle(evidence: &Evidence<'_>, rollout: &Rollout) -> bool {
    let mut revisions = own_pods(evidence).map(|pod| &pod.revision);
    let first = revisions.next();
    matches!(rollout.obstacle(), None | Some(Obstacle::Unavailable { .. } | Obstacle::NotScheduled))
        && revisions.all(|revision| Some(revision) == first)
}

/// An eviction, a scale-down or a move to another member counts as a change too, so a drill gets no warning.
fn has_command_changed_nothing(evidence: &Evidence<'_>, rollout: &Rollout) -> bool {
    let Evidence { workload_state, shifts, period, .. } = *evidence;
    // A typed split may say that this cluster is meant to stay as it is while another changes.
    let has_typed_split = evidence.splits.iter().any(|split| split.is_typed());
    let has_released = |other: &Target| {
        (has_typed_split || other.spec.id.workload != evidence.target.id.workload)
            && other
                .workload_state
                .rollout
                .iter()
                .any(|own| own.revisions_after(period.start).next().is_some())
    };
    period.command_started.is_some_and(|started| workload_state.history.since(started).next().is_none())
        && period.judged_since.is_some()
        && !evidence.has_new_revision()
        && shifts.history.is_empty()
        && !evidence.target.terms.is_in_set
        && !evidence.targets.values().any(has_released)
        && rollout.member_changes.iter().all(|change| change.at < period.start)
}

fn own_pods<'a>(evidence: &Evidence<'a>) -> impl Iterator<Item = &'a Replica> + Clone + use<'a> {
    evidence.workload_state.all().filter(|pod| pod.is_of_workload)
}

/// What a rollout still waits for: `1 of 2 pods are updated; not ready: web-5d8f7 (ImagePullBackOff)`
#[derive(Debug)]
struct Remaining {
    obstacle: Option<Obstacle>,
    unready: Vec<String>,
    stopping: Vec<String>,
    has_pods: bool,
}

impl Remaining {
    fn of(evidence: &Evidence<'_>) -> Self {
        let own = own_pods(evidence);
        Self {
            obstacle: evidence.workload_state.rollout.as_ref().and_then(Rollout::obstacle).cloned(),
            has_pods: own.clone().next().is_some(),
            unready: own.clone().filter(|pod| pod.is_unready()).map(Replica::to_string).collect(),
            stopping: own.filter(|pod| pod.terminating).map(Replica::to_string).collect(),
        }
    }
}

impl fmt::Display for Remaining {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed =
            |what: &str, pods: &[String]| (!pods.is_empty()).then(|| format!("{what}: {}", some_of(pods)));
        let parts = [
            self.obstacle.as_ref().map(Obstacle::to_string),
            listed("not ready", &self.unready),
            listed("still stopping", &self.stopping),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        match parts.is_empty() {
            true if self.has_pods => Obstacle::OldPods.fmt(f),
            true => f.write_str("the Service selects none of its pods, so probes do not reach it"),
            false => f.write_str(&parts.join("; ")),
        }
    }
}
