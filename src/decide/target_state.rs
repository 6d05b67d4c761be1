//! What is known of each target: its workload for as long as it is probed, and its traffic in one period.

use std::sync::Arc;

use super::evidence::{Evidence, Period, Target, Targets};
use super::limits::phases::Phases;
use super::mix::Mix;
use super::shares::counts::SampleCounts;
use super::shares::tracker::SplitTracker;
use super::shifts::Shifts;
use crate::model::plan::{Criteria, PodVersion, TargetId, TargetSpec};
use crate::model::rollout::{Obstacle, Rollout, WorkloadStatus};
use crate::model::time::{Epoch, Moment};
use crate::model::workload_state::{ClusterEvent, WorkloadState};
use crate::sampling::batch::Batch;
use crate::sampling::tally::Tally;
use crate::sampling::timeline::Timeline;

impl Target {
    /// Creates a target that is added during the run. Its first revision counts as a new one.
    pub fn arriving(spec: Arc<TargetSpec>, now: Moment) -> Self {
        let mut target = Self::new(spec, now);
        if target.spec.terms.deploys_anyway && now > Moment::ZERO {
            let unseen =
                WorkloadStatus { obstacle: Some(Obstacle::NotObserved), ..WorkloadStatus::default() };
            target.workload_state.update(ClusterEvent::Workload(unseen, now), now);
        }
        target
    }

    /// Learns the pods' versions from replies. Returns whether that ends an interval of constant ready pods.
    pub fn learn(&mut self, batch: &Batch, now: Moment) -> bool {
        let (state, labels) = (&mut self.workload_state, batch.labels.iter().map(|replies| &replies.label));
        state.first_label = state.first_label.take().or_else(|| labels.clone().next().cloned());
        state.learn(batch.labels_by_pod(), now) | state.learn_versions(labels, now)
    }

    /// Replaces the spec, and returns whether the URL changed. If so, a diversion of the old route is
    /// forgotten.
    pub fn take_spec(&mut self, spec: Arc<TargetSpec>) -> bool {
        let is_another_way = self.spec.cluster.url != spec.cluster.url;
        self.workload_state.diversion.take_if(|_| is_another_way);
        self.spec = spec;
        is_another_way
    }

    /// Whether Kubernetes has shown any sign of a change or of trouble since then.
    pub fn has_stirred_since(&self, since: Moment) -> bool {
        let state = &self.workload_state;
        let is_changing = |rollout: &Rollout| {
            rollout.incomplete_since.is_some() || rollout.revisions_after(since).next().is_some()
        };
        state.rollout.as_ref().is_some_and(is_changing)
            || state.history.since(since).next().is_some()
            || state.health.restarts_after(since).next().is_some()
            || state.weights.as_ref().is_some_and(|weights| {
                weights.fault.is_some() || weights.declared_at > since.max(state.listed_at)
            })
            || state.diversion.as_ref().is_some_and(|(_, ended)| *ended > since)
    }

    /// Creates a target with nothing known about its workload yet.
    pub fn new(spec: Arc<TargetSpec>, started: Moment) -> Self {
        let TargetSpec { cluster, request, .. } = &*spec;
        let by_replies = cluster.kubernetes.as_ref().is_some_and(|own| own.version == PodVersion::Replies);
        let has_workload = cluster.pods.as_ref().is_some_and(|pods| pods.workload.is_some());
        let workload_state = WorkloadState::new(has_workload, by_replies && request.reader.reads_labels());
        Self { spec, workload_state, started, doubt_of_settings: None }
    }
}

/// One target's traffic in one period: a whole step for the gate, or a window for the monitor.
#[derive(Clone)]
pub struct TargetState {
    pub id: TargetId,
    pub criteria: Criteria,
    pub tally: Tally,
    pub timeline: Timeline,
    pub samples: SampleCounts,
    pub splits: Vec<SplitTracker>,
    pub shifts: Shifts,
    pub phases: Phases,
    pub mix: Mix,
    pub period: Period,
    pub is_idle: bool,
    pub epoch: Epoch,
}

impl TargetState {
    /// `targets` must contain this target.
    pub fn evidence<'a>(&'a self, targets: &'a Targets, now: Moment) -> Evidence<'a> {
        let Target { spec, workload_state, .. } = &targets[&self.id];
        Evidence {
            target: spec,
            criteria: &self.criteria,
            tally: &self.tally,
            timeline: &self.timeline,
            samples: &self.samples,
            splits: &self.splits,
            shifts: &self.shifts,
            phases: &self.phases,
            mix: &self.mix,
            workload_state,
            targets,
            period: self.period,
            is_idle: self.is_idle,
            epoch: self.epoch,
            now,
        }
    }
}
