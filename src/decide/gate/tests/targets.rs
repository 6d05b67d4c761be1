//! Targets that are added and removed in mid-step.

use std::time::Duration;

use super::*;
use crate::decide::observer::Observer;
use crate::model::failure::Kind;
use crate::model::plan::{Kubernetes, Plan, PodVersion};
use crate::model::verdict::Verdict::{self, Fail, Pass};

type Script = fn(f64, f64) -> Served;

const GOOD: Script = |_, _| Served::by("v1");
const BAD_FROM_8S: Script =
    |time, _| if time < 8.0 { Served::by("v1") } else { Served::failed(Kind::Status) };

fn two_clusters() -> Plan {
    plan("{clusters: {b: 1, a: 2}, steps: [{run: 1 0, duration: 15s}]}")
}

fn verdicts(report: &Report) -> Vec<(&str, Verdict)> {
    report.steps[0].clusters.iter().map(|cluster| (cluster.name.as_str(), cluster.verdict)).collect()
}

#[test]
fn a_target_that_joins_is_judged_for_the_whole_duration() {
    for (script, verdict) in [(GOOD, Pass), (BAD_FROM_8S, Fail)] {
        let mut plan = two_clusters();
        let mut joining = plan.targets.pop();
        let report = World::new(&plan, vec![Box::new(GOOD)], 1).play_with(&plan, |world, gate| {
            if let Some(target) = joining.take_if(|_| world.now.as_secs() >= 6.0) {
                world.add(gate, &target, Box::new(script));
            }
        });
        assert_eq!(verdicts(&report), [("b", Pass), ("a", verdict)]);
        assert!(seconds(&report) >= 21.0);
    }
}

#[test]
fn with_karmada_half_of_the_alpha_for_false_failures_is_kept_for_members_that_join() {
    let fail_alpha = |karmada: Option<&str>| {
        let mut plan = plan("{clusters: {a: 1}, steps: [{name: a, expect: v1}]}");
        plan.first_target_mut().cluster.kubernetes = Some(Kubernetes {
            kubeconfigs: Vec::new(),
            karmada: karmada.map(str::to_owned),
            version: PodVersion::Replies,
            grace: Duration::ZERO,
        });
        let mut alpha: Option<f64> = None;
        let report = World::new(&plan, vec![Box::new(GOOD)], 1).play_with(&plan, |_, gate| {
            let tracker = &gate.step_run.runs[&plan.targets[0].id].state.splits[0];
            alpha = alpha.or(tracker.test().map(|test| test.criteria.fail_alpha()));
        });
        assert_exits(&report, 0);
        alpha.unwrap()
    };
    assert_eq!(fail_alpha(Some("control-plane")), fail_alpha(None) / 2.0);
}

/// Removes the last `count` clusters at `second`. The last cluster fails from 8 s on.
fn removing(count: usize, second: f64) -> Report {
    let plan = two_clusters();
    World::new(&plan, vec![Box::new(GOOD), Box::new(BAD_FROM_8S)], 1).play_with(&plan, |world, gate| {
        let leaving = plan.targets[2 - count..].iter().filter(|_| world.now.as_secs() >= second);
        leaving.for_each(|target| gate.remove_target(&target.id, world.now));
    })
}

#[test]
fn a_target_that_leaves_answers_only_for_the_time_before() {
    let report = removing(1, 6.0);
    assert_eq!(verdicts(&report), [("b", Pass), ("a", Pass)]);
    assert!(report.steps[0].clusters[1].warnings[0].contains("left this cluster"));
    assert_eq!(verdicts(&removing(1, 9.0)), [("b", Pass), ("a", Fail)]);
}

#[test]
fn a_step_whose_targets_have_all_left_does_not_pass() {
    assert_exits(&removing(2, 6.0), 3);
}
