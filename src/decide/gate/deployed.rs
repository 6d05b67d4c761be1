//! Whether the commands so far have deployed anything. If not, a rollback would undo the previous, healthy
//! release.

use std::rc::Rc;
use std::time::Duration;

use super::baseline::Baseline;
use super::origin::{Change, Origin};
use super::step_run::StepRun;
use crate::decide::evidence::Targets;
use crate::model::plan::{ByTarget, Step};
use crate::model::time::Moment;
use crate::model::verdict::Verdict;

/// How long after a command Kubernetes is given to say whether it changed the workload.
const LONGEST_WAIT_FOR_WORKLOAD: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum NothingDeployed {
    #[error("no command has run")]
    NoCommand,
    #[error("the workload has not changed")]
    SameWorkload,
    #[error("the first command failed, and replies state the same versions")]
    SameTraffic,
}

/// What is known of the commands that have run.
#[derive(Default)]
pub struct Deploys {
    /// The state of each target that existed when the first command started.
    pub origins: ByTarget<Origin>,
    /// Whether a target has been added, replaced or removed since then.
    pub have_targets_changed: bool,
    /// How many commands have run and ended.
    count: usize,
    /// The latest command's step, and when the command ended.
    pub latest: Option<(Rc<Step>, Moment)>,
}

impl Deploys {
    pub fn record(&mut self, step: Rc<Step>, now: Moment) {
        (self.count, self.latest) = (self.count + 1, Some((step, now)));
    }

    /// Whether [`Self::check`] should wait for the next reading of a workload.
    pub fn is_awaited(&self, targets: &Targets, now: Moment) -> bool {
        let changes = self.changes(targets);
        changes.contains(&Change::Awaited)
            && !changes.contains(&Change::Seen)
            && self.latest.as_ref().is_some_and(|(_, ended)| now < *ended + LONGEST_WAIT_FOR_WORKLOAD)
    }

    /// Decides whether a step that did not pass deployed anything. Without evidence to the contrary, it did.
    pub fn check(
        &self,
        step_run: &StepRun,
        baselines: &ByTarget<Baseline>,
        targets: &Targets,
        now: Moment,
    ) -> Result<(), NothingDeployed> {
        let changes = self.changes(targets);
        let is_traffic_changed = || {
            self.origins.iter().any(|(id, origin)| {
                let evidence = step_run.runs[id].evidence(targets, now);
                step_run.runs[id].evaluate(&evidence).verdict() == Verdict::Fail
                    || origin.differs_from(&evidence, &baselines[id])
            })
        };
        if self.count == 0 {
            Err(NothingDeployed::NoCommand)
        } else if changes.contains(&Change::Seen) || step_run.judged(targets).any(|run| run.repair.is_some())
        {
            Ok(())
        } else if changes.iter().all(|&change| change == Change::Absent) {
            Err(NothingDeployed::SameWorkload)
        } else if self.count == 1
            && step_run.has_command_run_and_failed()
            && self.origins.values().all(|origin| origin.split.is_some())
            && !is_traffic_changed()
        {
            Err(NothingDeployed::SameTraffic)
        } else {
            Ok(())
        }
    }

    fn changes(&self, targets: &Targets) -> Vec<Change> {
        let ended = self.latest.as_ref().map_or(Moment::ZERO, |(_, ended)| *ended);
        let changes =
            self.origins.iter().map(|(id, origin)| origin.change(&targets[id].workload_state, ended));
        changes.chain(self.have_targets_changed.then_some(Change::Seen)).collect()
    }
}
