//! Several workloads in one step, and targets that are broken before it. The command runs from 4 s to 6 s.

use std::sync::Arc;

use super::*;
use crate::decide::observer::Observer;
use crate::model::failure::Kind;
use crate::model::label::UNLABELLED;
use crate::model::plan::{Plan, TargetId, TargetSpec, Terms, Workload, WorkloadKind};
use crate::model::replica::{Replica, Role};
use crate::model::rollout::{Obstacle, WorkloadStatus};
use crate::model::verdict::Verdict::{self, Fail, Inconclusive, Pass};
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
    /// The workload is deleted at 5.5 s.
    Deleted,
    /// The pod is evicted at 5 s, and replaced at 20 s.
    Evicted,
    /// The route moves to another port at 5.5 s.
    Moved,
}

/// The interval in which requests fail. `None` for a workload that is not probed.
type Outage = Option<(f64, f64)>;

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
        (Life::Installed | Life::Repaired, ..8.0) => ("2", unavailable, vec![pod("2", "a", false)]),
        (_, ..8.0) => ("2", Some(Obstacle::OldPods), vec![pod("1", "a", true), pod("2", "a", false)]),
        (Life::Crashing, 19.0..) => ("2", None, vec![Replica { exits: 1, ..pod("2", "a", true) }]),
        _ => ("2", None, vec![pod("2", "a", true)]),
    };
    (pods, WorkloadStatus { revision: Some(revision.to_owned()), obstacle, ..WorkloadStatus::default() })
}

fn member(template: &TargetSpec, name: &str, outage: Outage) -> Arc<TargetSpec> {
    let mut spec = template.clone();
    spec.cluster.pods.as_mut().unwrap().workload =
        Some(Workload { kind: WorkloadKind::Deployment, name: name.into() });
    (spec.id, spec.load.idle_rate) = (TargetId::new(&spec.cluster, None), Some(2.0));
    let unprobed = outage.is_none().then(|| "it has no Service".to_owned());
    spec.terms = Terms {
        unprobed,
        is_in_set: true,
        deploys_anyway: true,
        is_one_of_several: true,
        ..Terms::default()
    };
    Arc::new(spec)
}

pub fn release(step: &str, workloads: &[(&str, Life, Outage)]) -> Report {
    release_as(step, workloads, |_| {})
}

fn release_as(step: &str, workloads: &[(&str, Life, Outage)], change: impl Fn(&mut Plan)) -> Report {
    let mut plan = plan(&format!(
        "{{clusters: {{a: 1}}, service: web, label: none, steps: [{{duration: 5s, settle: 1m, {step}}}]}}"
    ));
    let specs: Vec<_> =
        workloads.iter().map(|&(name, _, outage)| member(&plan.targets[0], name, outage)).collect();
    let backend = |outage: Outage| {
        let (from, until) = outage.unwrap_or_default();
        Box::new(move |time, _| {
            if (from..until).contains(&time) { Served::failed(Kind::Status) } else { Served::by(UNLABELLED) }
        })
    };
    let at_first = || specs.iter().zip(workloads).filter(|(_, (_, life, _))| *life != Life::Installed);
    (plan.targets, plan.has_set) = (at_first().map(|(spec, _)| spec.clone()).collect(), true);
    change(&mut plan);
    let mut installed = Vec::new();
    World::new(&plan, at_first().map(|(_, own)| backend(own.2) as _).collect(), 1).play_with(
        &plan,
        |world, gate| {
            let (now, time) = (world.now, world.now.as_secs());
            for (spec, &(name, life, outage)) in specs.iter().zip(workloads) {
                if life == Life::Installed && time >= 5.0 && !installed.contains(&name) {
                    installed.push(name);
                    world.add(gate, spec, backend(outage));
                } else if life == Life::Deleted && time >= 5.5 {
                    gate.remove_target(&spec.id, now);
                } else if life == Life::Moved && time >= 5.5 && !installed.contains(&name) {
                    installed.push(name);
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
        },
    )
}

#[track_caller]
fn assert_verdicts(report: &Report, expected: &[(&str, Verdict)]) {
    let verdicts =
        report.steps[0].clusters.iter().map(|own| (own.name.rsplit('/').next().unwrap(), own.verdict));
    assert_eq!(verdicts.collect::<Vec<_>>(), expected, "{}", crate::render::text(report));
}

#[test]
fn a_bad_workload_fails_alone_and_idle_ones_get_the_idle_rate() {
    let workloads = [
        ("web", Life::Upgraded, NEVER),
        ("api", Life::Upgraded, Some((7.5, 8.0))),
        ("worker", Life::Crashing, None),
        ("cron", Life::Upgraded, None),
        ("docs", Life::Idle, NEVER),
    ];
    let report = release("run: 2 0", &workloads);
    assert_exits(&report, 1);
    assert_verdicts(
        &report,
        &[("web", Pass), ("api", Fail), ("worker", Fail), ("cron", Pass), ("docs", Pass)],
    );
    let requests: Vec<u64> = report.steps[0].clusters.iter().map(|own| own.requests).collect();
    assert!(
        requests[0] > 700 && requests[2] == 0 && requests[4].abs_diff(2 * seconds(&report) as u64) < 4,
        "{requests:?}"
    );
    assert!(
        (45..55).contains(&report.steps[0].clusters[1].errors),
        "the full rate came before the old pod stopped"
    );
}

#[test]
fn an_error_wakes_an_idle_workload_and_fails_it() {
    let report = release("run: 2 0", &[("web", Life::Idle, Some((6.0, 8.0)))]);
    assert_exits(&report, 1);
    assert!(last(&report).errors > 100);
}

#[test]
fn a_first_install_is_judged_from_when_it_is_up() {
    for (outage, verdict) in [((0.0, 11.0), Pass), ((15.0, 15.5), Fail), ((0.0, f64::MAX), Fail)] {
        let report = release("run: 2 0", &[("web", Life::Installed, Some(outage))]);
        assert_verdicts(&report, &[("web", verdict)]);
        assert_eq!(report.verdict, verdict);
    }
}

#[test]
fn a_broken_workload_is_judged_if_the_command_changes_it_and_else_left_out_by_name() {
    let workloads = [
        ("web", Life::Upgraded, Some((0.0, 9.0))),
        ("worker", Life::Repaired, None),
        ("old", Life::Idle, Some((0.0, f64::MAX))),
        ("stuck", Life::Stuck, None),
    ];
    let report = release("run: 2 0, fail_fast: true", &workloads);
    assert_exits(&report, 0);
    assert_verdicts(&report, &[("web", Pass), ("worker", Pass)]);
    let left_out: Vec<_> = report.steps[0].left_out.iter().map(|own| own.workload.as_str()).collect();
    assert_eq!(left_out, ["deployment/old", "deployment/stuck"]);
}

#[test]
fn a_set_that_is_empty_or_all_left_out_never_passes() {
    for workloads in [&[][..], &[("stuck", Life::Stuck, None)], &[("web", Life::Deleted, NEVER)]] {
        assert_exits(&release("run: 2 0", workloads), 3);
    }
}

#[test]
fn a_workload_that_the_command_removes_is_said_to_be_gone() {
    let report =
        release("run: 2 0", &[("web", Life::Idle, NEVER), ("old", Life::Deleted, Some((4.5, f64::MAX)))]);
    assert_exits(&report, 0);
    assert!(report.steps[0].left_out[0].reason.contains("gone"));
}

#[test]
fn a_route_that_moves_is_followed_and_judged_once_it_has_had_time() {
    for (outage, code) in [((5.5, 8.0), 0), ((5.5, f64::MAX), 1)] {
        assert_exits(&release("run: 2 0", &[("web", Life::Moved, Some(outage))]), code);
    }
}

#[test]
fn a_drill_waits_for_the_replacement_and_gets_no_advice() {
    let report = release("run: 2 0", &[("web", Life::Evicted, NEVER), ("docs", Life::Idle, NEVER)]);
    assert_exits(&report, 0);
    assert!(seconds(&report) > 20.0 && report.steps[0].clusters.iter().all(|own| own.warnings.is_empty()));
}

#[test]
fn with_a_set_require_rollout_asks_for_one() {
    for (life, code) in [(Life::Upgraded, 0), (Life::Idle, 1)] {
        let workloads = [("web", life, NEVER), ("docs", Life::Idle, NEVER)];
        assert_exits(
            &release_as("run: 2 0", &workloads, |plan| plan.steps[0].criteria.requires_rollout = true),
            code,
        );
    }
}

#[test]
fn a_workload_has_its_own_limits_and_its_own_fault() {
    let workloads = [
        ("web", Life::Upgraded, Some((7.95, 8.0))),
        ("api", Life::Upgraded, Some((7.95, 8.0))),
        ("docs", Life::Idle, NEVER),
    ];
    let report = release_as("run: 2 0", &workloads, |plan| {
        plan.first_target_mut().terms.max_error_rate = Some(0.05);
        Arc::make_mut(&mut plan.targets[2]).terms.fault = Some("its annotation is wrong".to_owned());
    });
    assert_verdicts(&report, &[("web", Pass), ("api", Fail), ("docs", Inconclusive)]);
}

#[test]
fn with_no_release_a_limit_is_tested_on_every_workload() {
    let report = release_as("max_latency: p50=1ms", &[("web", Life::Idle, NEVER)], |plan| {
        plan.steps[0].settle = Default::default()
    });
    assert_exits(&report, 1);
}

#[test]
fn a_bare_url_that_is_failing_is_deployed_to_only_with_deploy_anyway() {
    let hotfix = |deploys_anyway, cured_at: f64, relapse: f64| {
        let mut plan = plan("{clusters: {a: 1}, steps: [{run: 2 0, settle: 1m}]}");
        plan.first_target_mut().terms.deploys_anyway = deploys_anyway;
        let script = move |time: f64, random| match time < cured_at || time > relapse {
            true if random < 0.3 => Served::failed(Kind::Status),
            _ => Served::by("v1"),
        };
        World::new(&plan, vec![Box::new(script)], 1).play(&plan)
    };
    let refused = hotfix(false, 20.0, f64::MAX);
    assert!(refused.exit_code == Some(1) && refused.steps[0].reasons[0].ends_with("add --deploy-anyway"));
    assert_exits(&hotfix(true, 20.0, f64::MAX), 0);
    assert_exits(&hotfix(true, 20.0, 25.0), 1);
    assert_exits(&hotfix(true, f64::MAX, 0.0), 1);
}
