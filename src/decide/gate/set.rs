//! What a set of workloads must show as a whole.

use std::time::Duration;

use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::plan::{ByTarget, LeftOut, MissingEntry, Plan, Step, Unjudged};
use crate::model::time::Moment;
use crate::model::wording::{duration, some_of};

/// Even a step that has failed waits this long for a last listing.
const LEAST_WAIT_FOR_A_LISTING: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("the workloads have not been listed since the command")]
    NotListed,
    #[error("the workloads could no longer be listed, so one that came later would not have been judged")]
    Stale,
    #[error("no workload matches the selection")]
    Empty,
    #[error("every selected workload is left out, so nothing was judged")]
    AllLeftOut,
    #[error("no workload began a new revision within {}, and --require-rollout asks for one", duration(*.0))]
    NoRollout(Duration),
    #[error(
        "the settings for {} under `workloads` were never used, as no such workload was found; correct the name, or add `skip: true`",
        some_of(.0)
    )]
    Missing(Vec<String>),
    #[error("{0}")]
    Doubt(String),
}

#[derive(Clone, Debug, Default)]
pub struct Set {
    /// The index of the plan's last step.
    pub last_step: usize,
    /// The workloads that the selection itself leaves out.
    pub left_out: Vec<LeftOut>,
    /// The targets that were removed during the step, and have not come back.
    pub removed: ByTarget<Removed>,
    /// The list of workloads is known to be complete up to this time.
    pub known_until: Moment,
    /// Whether the step ended on a listing that is older than its verdicts.
    pub is_stale: bool,
}

#[derive(Clone, Debug)]
pub struct Removed {
    pub left_out: LeftOut,
    pub was_healthy: bool,
}

impl Set {
    pub fn of(plan: &Plan) -> Option<Self> {
        plan.has_set.then(|| Self { last_step: plan.steps.len() - 1, ..Self::default() })
    }

    /// Whether to keep waiting for a listing as recent as `decided_at`. The wait ends `timeout` after the
    /// latest listing.
    pub fn awaits_a_listing(&self, decided_at: Moment, timeout: Duration, now: Moment) -> bool {
        let deadline = (self.known_until + timeout).max(decided_at + LEAST_WAIT_FOR_A_LISTING);
        self.known_until < decided_at && now < deadline
    }

    /// The workloads that the selection leaves out, and those that are gone.
    pub fn unjudged(&self) -> impl Iterator<Item = &LeftOut> {
        self.left_out.iter().chain(self.removed.values().map(|removed| &removed.left_out))
    }

    /// `judged_since` is the end of the step's command, or its start if it has none.
    pub fn finding<'a>(
        &self,
        step: &Step,
        has_targets: bool,
        mut judged: impl Iterator<Item = Evidence<'a>> + Clone,
        judged_since: Option<Moment>,
        now: Moment,
    ) -> Option<Finding> {
        let Some(since) = judged_since.filter(|&since| self.known_until > since) else {
            let is_overdue = judged_since.is_some_and(|since| now >= since + step.timeout);
            return Some(
                if is_overdue { Severity::Inconclusive } else { Severity::Pending }
                    .because(Reason::NotListed),
            );
        };
        if self.is_stale {
            return Some(Severity::Inconclusive.because(Reason::Stale));
        }
        let missing = self.left_out.iter().filter_map(|own| match &own.subject {
            Unjudged::Missing(entry) => Some(entry),
            _ => None,
        });
        let doubt = missing.clone().find_map(MissingEntry::doubt);
        let missing: Vec<String> = missing.map(|entry| entry.name.clone()).collect();
        let (reason, at_last) = match judged.clone().next() {
            None if self.left_out.len() == missing.len() && self.removed.is_empty() && !has_targets => {
                (Reason::Empty, Severity::Inconclusive)
            }
            None => (Reason::AllLeftOut, Severity::Inconclusive),
            Some(_)
                if step.criteria.requires_rollout && !judged.any(|evidence| evidence.has_new_revision()) =>
            {
                (Reason::NoRollout(step.settle), Severity::Failed)
            }
            Some(_) if let Some(doubt) = doubt => (Reason::Doubt(doubt), Severity::Inconclusive),
            // Until the last step, a later command may still create the workload.
            Some(_) if !missing.is_empty() && step.index == self.last_step => {
                (Reason::Missing(missing), Severity::Inconclusive)
            }
            Some(_) => return None,
        };
        Some(if now >= since + step.settle { at_last } else { Severity::Settling }.because(reason))
    }
}
