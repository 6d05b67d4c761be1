//! Plays a step on several workloads, each with a scripted life. The command starts at 4 s.

use std::sync::Arc;

use super::*;
use crate::decide::gate::Gate;
use crate::decide::observer::Observer;
use crate::model::failure::Kind;
use crate::model::label::UNLABELLED;
use crate::model::plan::{Plan, TargetId, TargetSpec, Terms, Workload, WorkloadKind};
use crate::model::replica::{Replica, Role};
use crate::model::rollout::{Obstacle, WorkloadStatus};
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;

/// What happens to a workload's only pod.
#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    Idle,
    /// A new revision at 5 s, whose pod takes over at 8 s.
    Upgraded,
    /// Like `Upgraded`, but the new pod crashes at 19 s.
    Crashing,
    /// The pod is never ready.
    Stuck,
    /// Like `Stuck`, until the workload is upgraded.
    Repaired,
    /// The workload is created at 5 s, and ready at 8 s.
    Installed,
    /// Like `Installed`, but the pod crashes at 12 s, and is ready again at once.
    InstalledAndCrashing,
    /// Like `Installed`, but named with `-w`, as in a Karmada member that joins.
    Joined,
    /// The workload is deleted at 5.2 s, created again at 5.6 s, and ready at 8 s.
    Recreated,
    /// The workload is deleted at 5.5 s.
    Deleted,
    /// The pod is evicted at 5 s, and replaced at 20 s.
    Evicted,
    /// The route moves to another port at 5.5 s.
    Moved,
}

impl Life {
    fn is_added_late(self) -> bool {
        matches!(self, Self::Installed | Self::InstalledAndCrashing | Self::Joined)
    }
}

/// The interval in which requests fail. `None` for a workload that is not probed.
pub type Outage = Option<(f64, f64)>;

pub const NEVER: Outage = Some((0.0, 0.0));

fn events(life: Life, time: f64) -> (Vec<Replica>, WorkloadStatus) {
    let pod = |revision: &str, name: &str, ready| Replica {
        name: format!("{revision}{name}").into(),
        revision: Some(revision.into()),
        role: Some(Role::New),
        is_of_workload: true,
        ready,
        ..Replica::default()
    };
    let unavailable = Some(Obstacle::Unavailable { available: 0, wanted: 1 });
    let (revision, obstacle, pods) = match (life, time) {
        (Life::Stuck, _) | (Life::Repaired, ..5.0) => ("1", unavailable, vec![pod("1", "a", false)]),
        (Life::Idle | Life::Deleted | Life::Moved, _) | (_, ..5.0) => ("1", None, vec![pod("1", "a", true)]),
        (Life::Evicted, ..20.0) => ("1", unavailable, vec![pod("1", "b", false)]),
        (Life::Evicted, _) => ("1", None, vec![pod("1", "b", true)]),
        (_, ..8.0) if life.is_added_late() || matches!(life, Life::Repaired | Life::Recreated) => {
            ("2", unavailable, vec![pod("2", "a", false)])
        }
        (_, ..8.0) => ("2", Some(Obstacle::OldPods), vec![pod("1", "a", true), pod("2", "a", false)]),
        (Life::Crashing, 19.0..) | (Life::InstalledAndCrashing, 12.0..) => {
            ("2", None, vec![Replica { exits: 1, ..pod("2", "a", true) }])
        }
        _ => ("2", None, vec![pod("2", "a", true)]),
    };
    (pods, WorkloadStatus { revision: Some(revision.to_owned()), obstacle, ..WorkloadStatus::default() })
}

fn member(template: &TargetSpec, name: &str, life: Life, outage: Outage) -> Arc<TargetSpec> {
    let mut spec = template.clone();
    spec.cluster.pods.as_mut().unwrap().workload =
        Some(Workload { kind: WorkloadKind::Deployment, name: name.into() });
    let is_in_set = life != Life::Joined;
    (spec.id, spec.load.idle_rate) = (TargetId::new(&spec.cluster, None), is_in_set.then_some(2.0));
    let unprobed = outage.is_none().then(|| "it has no Service".to_owned());
    spec.terms =
        Terms { unprobed, is_in_set, deploys_anyway: is_in_set, is_one_of_several: true, ..Terms::default() };
    Arc::new(spec)
}

pub fn release(step: &str, workloads: &[(&str, Life, Outage)]) -> Report {
    release_as(step, workloads, |_| {})
}

pub fn release_as(step: &str, workloads: &[(&str, Life, Outage)], change: impl Fn(&mut Plan)) -> Report {
    release_with(step, workloads, change, |_, _, _| {})
}

/// `on_tick` runs after each tick's events, and gets each workload's spec.
pub fn release_with(
    step: &str,
    workloads: &[(&str, Life, Outage)],
    change: impl Fn(&mut Plan),
    on_tick: impl Fn(&mut Gate, &[Arc<TargetSpec>], Moment),
) -> Report {
    let mut plan = plan(&format!(
        "{{clusters: {{a: 1}}, service: web, label: none, steps: [{{duration: 5s, settle: 1m, {step}}}]}}"
    ));
    let specs: Vec<_> =
        workloads.iter().map(|&(name, life, outage)| member(&plan.targets[0], name, life, outage)).collect();
    let backend = |outage: Outage| {
        let (from, until) = outage.unwrap_or_default();
        Box::new(move |time, _| {
            if (from..until).contains(&time) { Served::failed(Kind::Status) } else { Served::by(UNLABELLED) }
        })
    };
    let at_first = || specs.iter().zip(workloads).filter(|(_, (_, life, _))| !life.is_added_late());
    (plan.targets, plan.has_set) = (at_first().map(|(spec, _)| spec.clone()).collect(), true);
    change(&mut plan);
    World::new(&plan, at_first().map(|(_, own)| backend(own.2) as _).collect(), 1).play_with(
        &plan,
        |world, gate| {
            let (now, time) = (world.now, world.now.as_secs());
            let is_at = |seconds: f64| now == Moment::from_secs(seconds);
            for (spec, &(_, life, outage)) in specs.iter().zip(workloads) {
                if (life.is_added_late() && is_at(5.0)) || (life == Life::Recreated && is_at(5.6)) {
                    match outage {
                        Some(_) => world.add(gate, spec, backend(outage)),
                        None => gate.add_target(spec.clone(), now),
                    }
                } else if (life == Life::Deleted && is_at(5.5)) || (life == Life::Recreated && is_at(5.2)) {
                    gate.remove_target(&spec.id, now);
                } else if life == Life::Moved && is_at(5.5) {
                    let mut moved = TargetSpec::clone(spec);
                    moved.cluster.url.port += 1;
                    gate.on_cluster_event(&spec.id, ClusterEvent::Diverted(Some("no rule".to_owned())), now);
                    gate.replace_target(Arc::new(moved), now);
                }
                let (pods, status) = events(life, time);
                let all = [
                    ClusterEvent::Pods(pods),
                    ClusterEvent::Confirmed(now),
                    ClusterEvent::Workload(status, now),
                ];
                all.into_iter().for_each(|event| gate.on_cluster_event(&spec.id, event, now));
            }
            gate.on_selection(Vec::new(), now);
            on_tick(gate, &specs, now);
        },
    )
}
