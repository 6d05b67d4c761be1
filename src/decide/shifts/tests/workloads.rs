//! Whether the route gives traffic to a workload's new pods, with changing weights or several workloads.

use std::sync::Arc;

use super::{Schedule, assert_ends, declared, plane, route_plan};
use crate::decide::observer::Observer;
use crate::model::failure::Kind;
use crate::model::plan::{Plan, TargetId, TargetSpec, Workload, WorkloadKind};
use crate::model::replica::Role;
use crate::model::rollout::WorkloadStatus;
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;
use crate::report::Report;
use crate::simulation::{Backend, Served, World};

const UNREACHED: &str = "gives the workload no traffic, so its new revision was not probed";

/// The revision of the canary's Deployment, and that of its pod.
type Revisions = (u32, u32);

/// A new revision at 1 s, whose pod takes over at 3 s.
fn upgraded(time: f64) -> Revisions {
    match time {
        ..1.0 => (1, 1),
        ..3.0 => (2, 1),
        _ => (2, 2),
    }
}

/// A plan that follows each of these Deployments, which are named like their backends.
fn plan_for(step: &str, workloads: &[&str]) -> Plan {
    let mut plan = route_plan(&format!("settle: 1m, {step}"));
    let target = |name: &&str| {
        let mut spec = TargetSpec::clone(&plan.targets[0]);
        spec.cluster.pods.as_mut().unwrap().workload =
            Some(Workload { kind: WorkloadKind::Deployment, name: (*name).to_owned() });
        spec.id = TargetId::new(&spec.cluster, None);
        spec.terms.is_one_of_several = workloads.len() > 1;
        Arc::new(spec)
    };
    let targets: Vec<_> = workloads.iter().map(target).collect();
    plan.targets = targets;
    plan
}

/// What the target hears from Kubernetes. Only the canary's Deployment ever changes.
fn events(target: &TargetSpec, schedule: Schedule<'_>, canary: Revisions, now: Moment) -> Vec<ClusterEvent> {
    let workload = target.cluster.pods.as_ref().unwrap().workload.as_ref().unwrap().name.as_str();
    let revisions_of = |name: &str| if name == "canary" { canary } else { (1, 1) };
    let mut events = declared(schedule).events(now);
    if let ClusterEvent::Pods(pods) = &mut events[1] {
        for pod in pods {
            let (latest, own) = revisions_of(&pod.name);
            pod.revision = Some(format!("{}-{own}", pod.name).into());
            pod.is_of_workload = &*pod.name == workload;
            pod.role = pod.is_of_workload.then_some(if own == latest { Role::New } else { Role::Old });
        }
    }
    let revision = Some(revisions_of(workload).0.to_string());
    events.push(ClusterEvent::Workload(WorkloadStatus { revision, ..WorkloadStatus::default() }, now));
    events
}

fn play(plan: &Plan, schedule: Schedule<'_>, canary: impl Fn(f64) -> Revisions) -> Report {
    let backends = plan.targets.iter().map(|_| Box::new(plane(schedule)) as Box<dyn Backend + '_>).collect();
    World::new(plan, backends, 1).play_with(plan, |world, gate| {
        let now = world.now;
        for target in &plan.targets {
            let events = events(target, schedule, canary(now.as_secs()), now);
            events.into_iter().for_each(|event| gate.on_cluster_event(&target.id, event, now));
        }
    })
}

#[test]
fn traffic_to_another_workload_does_not_pass_one_that_is_released_at_a_weight_of_0() {
    let plan = plan_for("run: 2 0", &["canary", "stable"]);
    assert_ends(&play(&plan, &[(0.0, 0.0)], upgraded), 3, UNREACHED);
    assert_ends(&play(&plan, &[(0.0, 0.25)], upgraded), 0, "PASS");
}

#[test]
fn a_workload_of_a_set_may_stay_at_a_weight_of_0_unless_it_has_a_new_revision() {
    let mut plan = plan_for("duration: 10s", &["canary"]);
    plan.first_target_mut().terms.is_in_set = true;
    // Without a new revision, only a change of its pod keeps the workload from being idle.
    assert_ends(&play(&plan, &[(0.0, 0.0)], |time| (1, if time < 3.0 { 0 } else { 1 })), 0, "PASS");
    assert_ends(&play(&plan, &[(0.0, 0.0)], upgraded), 3, UNREACHED);
}

#[test]
fn a_weight_that_falls_to_0_passes_only_if_the_new_pods_had_it_for_the_grace_period() {
    let plan = plan_for("run: 16 0", &["canary"]);
    let falling_at = |time: f64| [(0.0, 0.25), (time, 0.0)];
    assert_ends(&play(&plan, &falling_at(1.0), upgraded), 3, UNREACHED);
    assert_ends(&play(&plan, &falling_at(4.0), upgraded), 3, UNREACHED);
    assert_ends(&play(&plan, &falling_at(15.0), upgraded), 0, "PASS");
    assert_ends(&play(&plan, &falling_at(1.0), |_| (1, 1)), 0, "PASS");
}

#[test]
fn a_rollback_recovers_though_it_leaves_the_workload_at_a_weight_of_0() {
    let mut plan = plan_for("run: 6 0", &["canary"]);
    plan.rollback = plan.steps[0].command.clone();
    let (target, schedule) = (&plan.targets[0], [(0.0, 0.0)]);
    let serve = |time: f64, _: f64| {
        if (5.0..5.5).contains(&time) { Served::failed(Kind::Status) } else { super::served(0.0, 0.5) }
    };
    let report = World::new(&plan, vec![Box::new(serve)], 1).play_with(&plan, |world, gate| {
        let (now, is_rolled_back) = (world.now, !gate.ended().is_empty());
        let revision = 1 + u32::from(now.as_secs() >= 4.5) + u32::from(is_rolled_back);
        let events = events(target, &schedule, (revision, revision), now);
        events.into_iter().for_each(|event| gate.on_cluster_event(&target.id, event, now));
    });
    assert_ends(&report, 1, "traffic recovered");
    assert!(report.rollback.unwrap().recovered);
}
