//! The interface that receives traffic and cluster events. A gate ends in one verdict; a monitor keeps
//! running.

use std::sync::Arc;

use crate::model::plan::{LeftOut, TargetId, TargetSpec};
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;
use crate::report;
use crate::sampling::batch::Batch;
use crate::sampling::demand::{Demand, Stage};

/// Batches and events are ignored for a target that has not been added, or has been removed.
pub trait Observer {
    fn add_target(&mut self, spec: Arc<TargetSpec>, now: Moment);

    /// Replaces the spec of a target that keeps its workload and request, as when its route changes.
    fn replace_target(&mut self, spec: Arc<TargetSpec>, now: Moment);

    /// Reports that the set's targets are up to date as of `known_until`, and which workloads are `left_out`.
    fn on_selection(&mut self, _left_out: Vec<LeftOut>, _known_until: Moment) {}

    fn remove_target(&mut self, id: &TargetId, now: Moment);

    fn on_batch(&mut self, id: &TargetId, batch: Batch, now: Moment);

    fn on_cluster_event(&mut self, id: &TargetId, event: ClusterEvent, now: Moment);

    fn demand(&self, id: &TargetId) -> Demand;

    fn stage(&self) -> Stage {
        Stage::NoCommand
    }

    /// The current report of every target. A target with no verdict yet is inconclusive.
    fn snapshot(&self, now: Moment) -> Vec<report::Cluster>;
}
