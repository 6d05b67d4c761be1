//! The pods that were told to stop while they served, and why.

use std::time::Duration;

use crate::decide::evidence::Evidence;
use crate::model::pod_history::{PodChange, Transition};
use crate::model::pod_settings::{PodSettings, PreStop};
use crate::model::replica::{PodReference, Replica, Role, StopReason};
use crate::model::time::{Moment, Span};
use crate::model::workload_state::WATCH_DELAY;

/// Workloads are polled once a second, so on a slow API server a change may be seen this long after a pod's.
const READING_DELAY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Stop<'a> {
    pub pod: &'a Replica,
    /// When the watch reported the stop. The pod's `deletionTimestamp` is the deadline, not the start.
    pub at: Moment,
    pub gone_at: Option<Moment>,
    /// `None` if the reason is unknown.
    pub reason: Option<StopReason>,
    /// When the pod last answered, if replies name it.
    last_reply: Option<Moment>,
    /// How long after `at` the pod is known to have still been sent requests on new connections.
    pub lag: Option<Duration>,
}

impl Stop<'_> {
    pub fn settings(&self) -> &PodSettings {
        &self.pod.settings
    }

    /// Kubernetes does not wait after a hook fails, so the pod is gone before its sleep would have ended.
    pub fn has_broken_hook(&self) -> bool {
        matches!(self.settings().pre_stop, PreStop::Command(..))
            && self.gone_at.is_some_and(|gone| gone + WATCH_DELAY / 2 < self.at + self.settings().hold())
    }

    /// The least time for which the preStop hook kept the pod running.
    pub fn hold(&self) -> Duration {
        if self.has_broken_hook() { Duration::ZERO } else { self.settings().hold() }
    }

    /// The earliest time at which the pod can have stopped serving.
    pub fn quit_at(&self) -> Moment {
        (self.at + self.hold())
            .max(self.last_reply.unwrap_or_default())
            .min(self.gone_at.unwrap_or(Moment::MAX))
    }

    /// The latest time at which the pod can have stopped serving.
    pub fn ended_by(&self) -> Moment {
        self.gone_at.unwrap_or(self.at + self.settings().grace)
    }

    /// Whether the pod lasted to the end of its grace period, or still may.
    pub fn was_killed(&self) -> bool {
        self.ended_by() + WATCH_DELAY >= self.at + self.settings().grace
    }

    pub fn span(&self) -> Span {
        Span { first: self.at, last: self.ended_by() }
    }
}

/// The stops in the period, oldest first.
pub fn all<'a>(evidence: &Evidence<'a>) -> Vec<Stop<'a>> {
    let mut stops: Vec<Stop<'a>> = Vec::new();
    for change in evidence.workload_state.history.since(evidence.period.start) {
        let PodChange { at, pod, .. } = change;
        match change.transition {
            Transition::Stopping if change.was_serving && !evidence.workload_state.is_foreign(pod) => {
                let reason = reason(change, evidence);
                stops.push(Stop { pod, at: *at, gone_at: None, reason, last_reply: None, lag: None });
            }
            Transition::Gone => {
                let open = stops.iter_mut().rfind(|stop| stop.pod.name == pod.name && stop.gone_at.is_none());
                open.into_iter().for_each(|stop| stop.gone_at = Some(*at));
            }
            _ => {}
        }
    }
    for (named, replies) in evidence.tally.pods.iter().filter(|_| !stops.is_empty()).collect::<Vec<_>>() {
        let reference = PodReference::parse(named);
        // A later reply is from a successor with the same name or address.
        let is_its_own = |stop: &Stop<'_>| replies.span.last <= stop.ended_by() + WATCH_DELAY;
        if let Some(stop) = stops.iter_mut().find(|stop| stop.pod.is_named_by(reference) && is_its_own(stop))
        {
            stop.last_reply = Some(replies.span.last);
            stop.lag = replies.last_connection.map(|sent| sent.since(stop.at));
        }
    }
    stops
}

pub fn reason(PodChange { at, pod, .. }: &PodChange, evidence: &Evidence<'_>) -> Option<StopReason> {
    let rollout = evidence.workload_state.rollout.as_ref().filter(|_| pod.is_of_workload);
    pod.disruption.or_else(|| {
        let rollout = rollout?;
        let revisions = rollout.revisions_after(Moment::ZERO).map(|(began, _)| began);
        let began =
            revisions.chain(&rollout.template_changes).filter(|began| **began <= *at + READING_DELAY).max();
        let has_ended = |began: &Moment| rollout.ended_at.is_some_and(|ended| (*began..*at).contains(&ended));
        if pod.role == Some(Role::Old) || began.is_some_and(|began| !has_ended(began)) {
            Some(StopReason::Rollout)
        } else if rollout.scale_downs.iter().any(|scaled| scaled.distance(*at) <= READING_DELAY) {
            Some(StopReason::ScaleDown)
        } else {
            (rollout.read_at >= *at).then_some(StopReason::Deleted)
        }
    })
}
