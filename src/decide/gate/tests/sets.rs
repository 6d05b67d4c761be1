//! Several workloads in one step, and targets that are broken before it. The command runs from 4 s to 6 s.

use std::sync::Arc;

pub use super::scripted_set::{Life, NEVER, release};
use super::scripted_set::{Outage, release_as, release_with};
use super::*;
use crate::decide::observer::Observer;
use crate::model::failure::Kind;
use crate::model::plan::{LeftOut, MissingEntry, Step, TargetSpec, Unjudged};
use crate::model::time::Moment;
use crate::model::verdict::Verdict::{self, Fail, Inconclusive, Pass};

const ALWAYS: Outage = Some((0.0, f64::MAX));

/// A change to a target's original spec, and the time in seconds at which it is made.
type SpecChange = (f64, fn(&mut TargetSpec));

/// Replaces the first workload's spec at each of `changes`.
fn release_replacing(workloads: &[(&str, Life, Outage)], changes: &[SpecChange]) -> Report {
    release_with(
        "run: 2 0",
        workloads,
        |_| {},
        |gate, specs, now| {
            for (_, change) in changes.iter().filter(|(at, _)| now == Moment::from_secs(*at)) {
                let mut spec = TargetSpec::clone(&specs[0]);
                change(&mut spec);
                gate.replace_target(Arc::new(spec), now);
            }
        },
    )
}

fn left_out(report: &Report) -> Vec<&str> {
    report.steps[0].left_out.iter().map(|own| own.workload.as_str()).collect()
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
fn a_typed_workload_in_a_member_that_joins_is_judged_from_when_it_is_up() {
    for (outage, code) in [((0.0, 11.0), 0), ((15.0, 15.5), 1)] {
        let workloads = [("docs", Life::Idle, NEVER), ("web", Life::Joined, Some(outage))];
        assert_exits(&release("run: 2 0", &workloads), code);
    }
}

#[test]
fn a_new_worker_must_stay_up_while_the_command_is_still_running() {
    for (life, code) in [(Life::InstalledAndCrashing, 1), (Life::Installed, 0)] {
        let report = release("run: 40 0", &[("docs", Life::Idle, NEVER), ("worker", life, None)]);
        assert_exits(&report, code);
        assert_eq!(report.steps[0].clusters[1].rollout.as_ref().unwrap().restarts, u64::from(code));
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
    assert_eq!(left_out(&report), ["deployment/old", "deployment/stuck"]);
}

#[test]
fn a_broken_workload_stays_left_out_when_only_its_routers_address_changes() {
    let gains_one: SpecChange = (5.5, |spec| spec.cluster.url.other_dials.push("192.0.2.2".to_owned()));
    let loses_all: SpecChange = (5.0, |spec| {
        spec.terms.unprobed = Some("it has no published address".to_owned());
        spec.cluster.url.host = "unprobed.invalid".parse().unwrap();
    });
    let before_the_command: SpecChange = (2.0, gains_one.1);
    let workloads = [("old", Life::Stuck, ALWAYS), ("web", Life::Upgraded, NEVER)];
    for changes in [vec![gains_one], vec![loses_all, gains_one], vec![before_the_command]] {
        let report = release_replacing(&workloads, &changes);
        assert_exits(&report, 0);
        assert_eq!(left_out(&report), ["deployment/old"]);
    }
    let new_path: SpecChange = (5.5, |spec| spec.cluster.url.path = "/new".parse().unwrap());
    assert_exits(&release_replacing(&workloads, &[new_path]), 1);
}

#[test]
fn a_broken_workload_whose_route_names_no_host_stays_left_out_at_another_address() {
    fn dial(spec: &mut TargetSpec, address: &str) {
        (spec.cluster.url.dial, spec.cluster.url.host) = (address.to_owned(), address.parse().unwrap());
    }
    let report = release_with(
        "run: 2 0",
        &[("old", Life::Stuck, ALWAYS), ("web", Life::Upgraded, NEVER)],
        |plan| dial(plan.first_target_mut(), "192.0.2.1"),
        |gate, specs, now| {
            if now == Moment::from_secs(5.5) {
                let mut spec = TargetSpec::clone(&specs[0]);
                dial(&mut spec, "192.0.2.2");
                gate.replace_target(Arc::new(spec), now);
            }
        },
    );
    assert_exits(&report, 0);
    assert_eq!(left_out(&report), ["deployment/old"]);
}

#[test]
fn a_step_does_not_pass_on_a_listing_that_is_older_than_its_verdicts() {
    // The listing stops at 7 s, after the command has ended.
    let listed_again_at = |again: f64, outage: Outage| {
        release_with(
            "run: 2 0, timeout: 90s",
            &[("web", Life::Upgraded, outage)],
            |_| {},
            |gate, _, now| {
                if (7.0..again).contains(&now.as_secs()) {
                    gate.on_selection(Vec::new(), Moment::from_secs(7.0));
                }
            },
        )
    };
    let stale = listed_again_at(f64::MAX, NEVER);
    assert_exits(&stale, 3);
    assert!(stale.steps[0].reasons[0].contains("could no longer be listed"));
    let late = listed_again_at(30.0, NEVER);
    assert_exits(&late, 0);
    assert!((30.0..31.0).contains(&seconds(&late)), "{}", seconds(&late));
    let failed = listed_again_at(f64::MAX, Some((7.5, 8.0)));
    assert_exits(&failed, 1);
    assert!(seconds(&failed) < 80.0, "a failure does not wait for --timeout: {}", seconds(&failed));
}

#[test]
fn settings_for_a_workload_that_never_comes_keep_the_last_step_from_passing() {
    let missing_until = |until: f64, similar: Option<&str>| {
        let similar = similar.map(str::to_owned).into_iter().collect();
        let entry = MissingEntry { name: "deploy/wbe".to_owned(), similar };
        let missing = LeftOut { subject: Unjudged::Missing(entry), reason: String::new() };
        release_with(
            "run: 2 0",
            &[("web", Life::Upgraded, NEVER)],
            |plan| plan.steps.push(Step { index: 1, command: None, ..plan.steps[0].clone() }),
            |gate, _, now| {
                gate.on_selection(Vec::from_iter((now.as_secs() < until).then(|| missing.clone())), now)
            },
        )
    };
    let never = missing_until(f64::MAX, None);
    assert_exits(&never, 3);
    assert_eq!(never.steps[0].verdict, Pass);
    assert!(never.steps[1].reasons[0].contains("the settings for deploy/wbe"));
    assert_exits(&missing_until(50.0, None), 0);

    // No later step may promote a workload whose limits are probably under the wrong name.
    let misspelt = missing_until(f64::MAX, Some("shop/deployment/web"));
    assert_exits(&misspelt, 3);
    assert!(misspelt.steps[0].reasons[0].contains("give shop/deployment/web an entry"));
    assert_exits(&missing_until(50.0, Some("shop/deployment/web")), 0);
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
fn a_workload_that_is_deleted_and_created_again_passes_only_if_it_was_not_serving() {
    for (outage, code) in [(Some((5.2, 9.0)), 3), (Some((0.0, 9.0)), 0), (None, 0)] {
        let report = release("run: 2 0", &[("web", Life::Recreated, outage)]);
        assert_exits(&report, code);
        assert_eq!(last(&report).reasons.join("\n").contains("created it again"), code == 3);
        assert_eq!(left_out(&report), [""; 0], "it is not gone");
    }
}

#[test]
fn a_route_that_moves_does_not_excuse_the_errors_of_the_rollout() {
    // `--grace` ends at 10.5 s if it counts from the move, and at 13 s if from the rollout's end.
    let moves: SpecChange = (5.5, |spec| spec.cluster.url.path = "/new".parse().unwrap());
    for (outage, code) in [((11.0, 12.5), 1), ((5.6, 8.0), 0)] {
        assert_exits(&release_replacing(&[("web", Life::Upgraded, Some(outage))], &[moves]), code);
    }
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
