//! The metrics of the rollouts that `serve` has judged.

use std::collections::BTreeMap;

use super::page::{Family, Page};
use crate::model::plan::TargetId;
use crate::model::verdict::Verdict;
use crate::report::{Record, RecordKind};

const ROLLOUTS: Family = ("rollcheck_rollouts_total", "Rollouts that have ended, by verdict.");
const LATEST: Family = (
    "rollcheck_last_rollout_verdict",
    "1 for the verdict of the latest rollout that has ended, 0 for the others.",
);
const IN_PROGRESS: Family =
    ("rollcheck_rollout_in_progress", "1 while the rollout of a revision is being judged.");
const FAULTS: Family = (
    "rollcheck_faults_total",
    "Records that could not be read, stored or delivered, losses of the Kubernetes API, and workloads that go unwatched.",
);

#[derive(Clone, Default)]
pub struct RolloutCounts {
    pub totals: BTreeMap<Verdict, u64>,
    pub latest: Option<Verdict>,
}

impl RolloutCounts {
    pub fn add(&mut self, verdict: Verdict) {
        *self.totals.entry(verdict).or_default() += 1;
        self.latest = Some(verdict);
    }
}

pub fn of_records<'a>(
    workloads: impl Iterator<Item = (&'a TargetId, RolloutCounts)>,
    running: &[Record],
    faults: &BTreeMap<&'static str, u64>,
) -> String {
    let mut page = Page::default();
    faults.iter().for_each(|(cause, &count)| page.counter(FAULTS, &[("cause", cause)], count));
    for (id, RolloutCounts { totals, latest }) in workloads {
        page.set_target(&id.cluster, id.workload.as_deref(), id.request.as_deref());
        for verdict in Verdict::ALL {
            let label = [("verdict", verdict.name())];
            page.counter(ROLLOUTS, &label, totals.get(&verdict).copied().unwrap_or(0));
            page.gauge(LATEST, &label, latest.map(|latest| f64::from(latest == verdict)));
        }
    }
    for record in running.iter().filter(|record| record.kind == RecordKind::Rollout) {
        page.set_target(&record.cluster, record.workload.as_deref(), record.request.as_deref());
        page.gauge(IN_PROGRESS, &[("revision", record.revision.as_deref().unwrap_or_default())], Some(1.0));
    }
    page.encode()
}
