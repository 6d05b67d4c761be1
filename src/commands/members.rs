//! Keeps the targets in step with the Karmada members that the workload is placed in.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::sleep;

use crate::config::{self, Discovery, Lookup, Scenario, Settings, Steps};
use crate::kube;
use crate::model::name::Name;
use crate::model::plan::{Cluster, TargetId, TargetSpec};
use crate::model::rollout::Obstacle;
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;

const RETRY_AFTER: Duration = Duration::from_secs(2);
/// A new member's route may be there before its pods. Until its first good reply, its errors are no release's.
const TIME_TO_START: Duration = Duration::from_mins(5);

/// What was typed, from which a new member's targets are compiled as the first ones were.
pub struct Typed {
    pub flags: Settings,
    pub scenario: Scenario,
    pub steps: Steps,
}

pub struct Members {
    typed: Typed,
    lookup: Arc<Lookup>,
    /// The way to each member that has been found, for each request.
    found: Vec<Vec<Cluster>>,
    /// As last read.
    placed: Vec<String>,
    placed_at: Moment,
    /// Members that are still probed, and no longer placed.
    left: BTreeSet<Name>,
    /// The member that is being looked up.
    search: Option<(String, JoinHandle<Result<Discovery, String>>)>,
    /// Why the latest member that joined cannot be probed yet.
    failure: Option<String>,
}

impl Members {
    /// `None` unless the placement names the clusters. Typed clusters stay as they were typed.
    pub fn new(typed: Typed, lookup: Lookup, found: Vec<Vec<Cluster>>) -> Option<Self> {
        let has_karmada = lookup.common.kubernetes.as_ref().is_some_and(|own| own.karmada.is_some());
        let is_placed = lookup.named.is_empty() && has_karmada && lookup.common.objects.workload.is_some();
        let placed = found.iter().map(|ways| ways[0].name.clone()).collect();
        is_placed.then(|| Self {
            typed,
            lookup: lookup.into(),
            found,
            placed,
            placed_at: Moment::ZERO,
            left: BTreeSet::new(),
            search: None,
            failure: None,
        })
    }

    /// What the observer is to hear of a target's event.
    pub fn on_event(
        &mut self,
        id: &TargetId,
        event: ClusterEvent,
        running: &[Arc<TargetSpec>],
    ) -> Vec<ClusterEvent> {
        let ClusterEvent::Workload(status, read_at) = &event else { return vec![event] };
        // Each member's targets read the placement in their own time.
        if *read_at >= self.placed_at {
            (self.placed, self.placed_at) = (status.members.clone(), *read_at);
        }
        // A member that has left is dropped, and not judged, unless the workload is nowhere else.
        let has_left = status.obstacle == Some(Obstacle::NotPlacedHere) && !status.members.is_empty();
        _ = if has_left { self.left.insert(id.cluster.clone()) } else { self.left.remove(&id.cluster) };
        // No target may pass while a member goes unprobed.
        let hold = self.unprobed(running).map(|member| {
            let why = self.failure.as_ref().map(|failure| format!(": {failure}")).unwrap_or_default();
            ClusterEvent::WorkloadLost(format!(
                "{member} has joined its placement, and is not probed yet{why}"
            ))
        });
        (!has_left).then_some(event).into_iter().chain(hold).collect()
    }

    /// The targets that should run, if they differ from those that do. Never empty.
    pub fn wanted(&mut self, running: &[Arc<TargetSpec>]) -> Option<Vec<Arc<TargetSpec>>> {
        let joined = self.joined(running);
        self.left.retain(|member| running.iter().any(|target| target.id.cluster == *member));
        let staying = running.iter().filter(|target| !self.left.contains(&target.id.cluster));
        let wanted: Vec<_> = staying.chain(&joined).cloned().collect();
        (!wanted.is_empty() && (!joined.is_empty() || !self.left.is_empty())).then_some(wanted)
    }

    pub fn on_failure(&mut self, failure: String) {
        self.failure = Some(failure);
    }

    fn unprobed(&self, running: &[Arc<TargetSpec>]) -> Option<&String> {
        self.placed.iter().find(|member| running.iter().all(|target| target.cluster.name != **member))
    }

    /// The targets of a member that has just been found. Looks for one at a time, and never waits.
    fn joined(&mut self, running: &[Arc<TargetSpec>]) -> Vec<Arc<TargetSpec>> {
        let Some((member, search)) = &mut self.search else {
            self.failure = self.failure.take().filter(|_| self.unprobed(running).is_some());
            self.search = self.unprobed(running).map(|member| (member.clone(), self.start_search(member)));
            return Vec::new();
        };
        let Some(searched) = search.now_or_never() else { return Vec::new() };
        let member = std::mem::take(member);
        self.search = None;
        let targets = match searched {
            _ if !self.placed.contains(&member) => Ok(Vec::new()),
            Ok(found) => found.and_then(|discovery| self.compile(&member, discovery)),
            Err(error) => Err(error.to_string()),
        };
        targets.map_err(|failure| self.on_failure(failure)).unwrap_or_default()
    }

    fn start_search(&self, member: &str) -> JoinHandle<Result<Discovery, String>> {
        let (lookup, member) = (self.lookup.clone(), member.to_owned());
        let wait = if self.failure.is_some() { RETRY_AFTER } else { Duration::ZERO };
        spawn_local(async move {
            sleep(wait).await;
            let found = kube::thread::run(async move || kube::discover_member(&lookup, &member).await).await;
            found.map_err(|error| error.to_string())?.map_err(|error| error.cause.to_string())
        })
    }

    /// Together with the other members, which the expectations may name.
    fn compile(&mut self, member: &str, discovery: Discovery) -> Result<Vec<Arc<TargetSpec>>, String> {
        let others = self.found.iter().filter(|ways| ways[0].name != member).cloned();
        let clusters: Vec<Vec<Cluster>> = others.chain(discovery.clusters).collect();
        let all = Discovery { clusters: clusters.clone(), warnings: Vec::new() };
        let Typed { flags, scenario, steps } = &self.typed;
        let plan = config::compile_with(flags, scenario.clone(), steps.clone(), Some(all));
        let mut targets = plan.map_err(|error| error.to_string())?.targets;
        targets.retain(|target| target.cluster.name == member);
        for target in &mut targets {
            let request = Arc::make_mut(&mut Arc::make_mut(target).request);
            request.wait_ready = request.wait_ready.max(TIME_TO_START);
        }
        self.found = clusters;
        Ok(targets)
    }
}

/// A sentence for each member that only one of the two lists has.
pub fn changes(running: &[Arc<TargetSpec>], wanted: &[Arc<TargetSpec>]) -> Vec<String> {
    let [before, after] =
        [running, wanted].map(|targets| BTreeSet::from_iter(targets.iter().map(|target| &target.id.cluster)));
    let left = before
        .difference(&after)
        .map(|member| format!("{member} has left the placement, and is no longer probed"));
    let joined = after
        .difference(&before)
        .map(|member| format!("{member} has joined the placement, and is now probed"));
    left.chain(joined).collect()
}
