//! `--rollback`: when it runs, and when traffic counts as recovered.

use super::rollout::{BEFORE, State, follow_plan, workload_plan};
use super::*;
use crate::model::failure::Kind;
use crate::model::label::UNLABELLED;
use crate::model::plan::Command;
use crate::model::rollout::Obstacle;
use crate::model::time::Moment;

const FAST: &str = "fail_fast: true, settle: 30s, rollback: 1 0";

/// When traffic recovered, in seconds of the run.
fn recovered_at(report: &Report) -> Option<f64> {
    let rollback = rollback(report);
    assert_eq!(rollback.recovered, rollback.recovered_after_ms.is_some());
    Some((rollback.started_at?.as_millisecond() as f64 + rollback.recovered_after_ms?) / 1e3)
}

#[track_caller]
fn assert_not_run(report: &Report, cause: &str) {
    let warnings = report.steps.last().unwrap().warnings.concat();
    assert!(report.rollback.is_none() && warnings.contains(cause), "{}", crate::render::text(report));
}

/// From 5 s until `end`, v2 answers, and half of its requests fail.
fn bad_release(end: f64) -> impl Fn(f64, f64) -> Served {
    move |time, random| match (5.0..end).contains(&time) {
        true if random < 0.5 => Served::failed(Kind::Status),
        true => Served::by("v2"),
        false => Served::by("v1"),
    }
}

#[test]
fn the_report_says_when_traffic_recovered_and_keeps_the_exit_code() {
    let report =
        play(&format!("{FAST}, steps: [{{run: 0 0, expect: v2}}, {{name: next}}]"), bad_release(20.0));
    assert_exits(&report, 1);
    assert!((19.9..20.3).contains(&recovered_at(&report).unwrap()));
    assert!(rollback(&report).clusters[0].errors > 500);
    assert_eq!(report.skipped_steps, ["next"]);
}

#[test]
fn a_bad_version_that_never_answers_again_is_gone_from_the_start_of_the_rollback() {
    let report = play("settle: 30s, rollback: 1 0, steps: [{run: 0 0, expect: v2}]", bad_release(5.5));
    assert_exits(&report, 1);
    assert_eq!(rollback(&report).recovered_after_ms, Some(0.0));
}

#[test]
fn a_rollback_that_cures_nothing_is_reported_as_such() {
    type Script = fn(f64, f64) -> Served;
    let slow: Script = |time, _| Served {
        latency: std::time::Duration::from_millis(if time < 5.0 { 2 } else { 300 }),
        ..Served::by("v1")
    };
    let cases: [(&str, Script); 5] =
        [
            ("", |time, random| bad_release(f64::MAX)(time, random)),
            ("", |time, _| {
                if time > 5.0 && time % 3.0 < 0.05 { Served::failed(Kind::Status) } else { Served::by("v1") }
            }),
            ("expect: v2=10%", |time, random| mix(if time < 5.0 { 0.0 } else { 1.0 }, random)),
            ("expect: v2=40%", |time, random| mix(if time < 5.0 { 0.3 } else { 0.6 }, random)),
            ("max_latency: p50=100ms", slow),
        ];
    for (keys, script) in cases {
        let report = play(&format!("{FAST}, steps: [{{run: 2 0, {keys}}}]"), script);
        assert_exits(&report, 1);
        assert_eq!(recovered_at(&report), None, "{keys}");
        assert!(!rollback(&report).clusters[0].reasons.is_empty());
        assert!(
            (31e3..45e3).contains(&rollback(&report).duration_ms),
            "{keys}: {}",
            rollback(&report).duration_ms
        );
    }
}

#[test]
fn traffic_must_return_to_the_split_before_the_first_command() {
    let steps = "steps: [{run: 0 0, expect: v2=50%}, {run: 0 0, expect: v2=60%}]";
    for (share_afterwards, recovers) in [(0.2, true), (0.5, false)] {
        let share = |time| match time {
            ..5.0 => 0.2,
            ..70.0 => 0.5,
            ..90.0 => 1.0,
            _ => share_afterwards,
        };
        let yaml = format!("fail_fast: true, settle: 90s, rollback: 1 0, {steps}");
        let report = play(&yaml, |time, random| mix(share(time), random));
        assert_eq!((report.steps.len(), rollback(&report).recovered), (2, recovers));
        assert!(recovered_at(&report).is_none_or(|at| (90.0..98.0).contains(&at)));
    }
}

#[test]
fn a_rollback_that_fails_is_not_waited_for() {
    let report = play("fail_fast: true, rollback: 1 9, steps: [{run: 0 0}]", bad_release(f64::MAX));
    let Rollback { command, recovered, duration_ms, .. } = rollback(&report);
    assert!(command.exit_code == Some(9) && !recovered && *duration_ms < 5e3);
}

#[test]
fn a_later_step_without_a_command_is_rolled_back() {
    let script =
        |time, _| if (30.0..31.0).contains(&time) { Served::failed(Kind::Status) } else { Served::by("v1") };
    let report = play("rollback: 1 0, steps: [{run: 0 0, duration: 10s}, {duration: 1m}]", script);
    assert!(report.steps.len() == 2 && rollback(&report).recovered);
}

#[test]
fn nothing_is_undone_after_a_pass_or_before_any_command() {
    let report = play("rollback: 1 0, steps: [{run: 0 0, duration: 10s}]", |_, _| Served::by("v1"));
    assert!(report.exit_code == Some(0) && report.rollback.is_none());
    for steps in ["{run: 0 0}", "{}, {run: 0 0}"] {
        let report = play(&format!("{FAST}, steps: [{steps}]"), |_, _| Served::failed(Kind::Status));
        assert_not_run(&report, "no command has run");
    }
}

#[test]
fn a_failed_command_is_undone_unless_it_is_the_first_and_traffic_is_as_it_was() {
    let from = |steps: &str, share: f64| {
        play(&format!("{FAST}, steps: [{steps}]"), |time, random| {
            mix(if time < 6.0 { 0.3 } else { share }, random)
        })
    };
    assert_not_run(&from("{run: 1 1}", 0.3), "replies state the same versions");
    assert!(from("{run: 1 1}", 0.8).rollback.is_some());
    assert!(from("{run: 1 0, duration: 10s}, {run: 1 1}", 0.3).rollback.is_some());
}

#[test]
fn an_error_in_the_very_last_replies_is_still_rolled_back() {
    let yaml = "rollback: 1 0, steps: [{run: 0 0, duration: 10s}]";
    let slowly = |served| Served { latency: std::time::Duration::from_millis(200), ..served };
    let mut last_request = 0.0;
    play(yaml, |time, _| {
        last_request = time;
        slowly(Served::by("v1"))
    });
    let report = play(yaml, |time, _| {
        slowly(if time < last_request { Served::by("v1") } else { Served::failed(Kind::Status) })
    });
    assert_exits(&report, 1);
    assert!(!rollback(&report).recovered && rollback(&report).reasons[0].contains("not probed"));
}

fn with_workload(step: &str, state: impl Fn(f64) -> State, script: impl FnMut(f64, f64) -> Served) -> Report {
    let mut plan = workload_plan(&format!("fail_fast: true, settle: 30s, {step}"));
    plan.rollback = Some(Command::Shell { script: "1 0".to_owned(), folder: ".".into() });
    follow_plan(&plan, state, script)
}

#[test]
fn a_workload_that_has_not_changed_is_not_undone_whatever_its_traffic() {
    assert_not_run(&with_workload("run: 0 0", |_| BEFORE, bad_release(20.0)), "the workload has not changed");
}

#[test]
fn a_command_that_has_undone_its_own_change_is_not_undone_again() {
    let state = |time| match time {
        ..5.0 => BEFORE,
        ..10.0 => ("2", Some(Obstacle::OldPods), "1a 1b 2a?"),
        _ => ("3", None, "1a 1b"),
    };
    assert_not_run(
        &with_workload("run: 10 1", state, |_, _| Served::by("v1")),
        "the workload has not changed",
    );
}

#[test]
fn a_stalled_rollout_is_undone_though_traffic_is_as_it_was_and_recovers_when_its_pods_have_gone() {
    for (cured_at, recovered) in [(25.0, true), (f64::MAX, false)] {
        let state = |time| match time {
            ..5.0 => BEFORE,
            _ if time < cured_at => ("2", Some(Obstacle::OldPods), "1a 1b 2a?"),
            _ => ("3", None, "1a 1b"),
        };
        let report = with_workload("run: 10 1", state, |_, _| Served::by("v1"));
        assert_exits(&report, 4);
        assert_eq!(recovered_at(&report).map(|at| (25.0..26.0).contains(&at)), recovered.then_some(true));
    }
}

#[test]
fn errors_that_are_further_apart_than_the_duration_do_not_look_cured() {
    let mut next_error = 10.0;
    let report = play(&format!("{FAST}, steps: [run: 20 0]"), |time, _| {
        if time < next_error {
            return Served::by("v1");
        }
        next_error += 15.0;
        Served::failed(Kind::Status)
    });
    assert_eq!(recovered_at(&report), None);
}

#[test]
fn an_inconclusive_release_stays_in_place() {
    let plan = plan(&format!("{{clusters: {{a: 1}}, {FAST}, steps: [{{run: 0 0, expect: v2}}]}}"));
    let script = |time, _| Served::by(if time < 5.0 { "v1" } else { "v2" });
    let mut world = World::new(&plan, vec![Box::new(script)], 1);
    world.pause(Moment::from_secs(7.0)..Moment::from_secs(8.5));
    let report = world.play(&plan);
    assert_exits(&report, 3);
    assert_not_run(&report, "stays in place");
}

#[test]
fn a_release_whose_label_is_only_spelt_otherwise_stays_in_place() {
    let script = |time, _| Served::by(if time < 5.0 { "1.1" } else { "1.2" });
    let report = play(&format!("{FAST}, steps: [{{run: 0 0, expect: v1.2}}]"), script);
    assert_exits(&report, 1);
    assert_not_run(&report, "stays in place");
}

#[test]
fn a_failed_command_is_undone_where_replies_cannot_show_that_it_deployed_nothing() {
    let report = play(&format!("{FAST}, steps: [run: 1 1]"), |_, _| Served::by(UNLABELLED));
    assert_exits(&report, 4);
    assert!(rollback(&report).recovered);
}

#[test]
fn a_release_that_keeps_crashing_does_not_look_cured_between_two_bursts() {
    for (step, first_crash) in [("run: 0 0", 4.5), ("run: 0 0", 19.0), ("{run: 0 0, duration: 20s}", 19.0)] {
        let report = play(&format!("fail_fast: true, rollback: 0 0, steps: [{step}]"), |time, _| {
            let is_down = time >= first_crash && (time - first_crash) % 25.0 < 0.5;
            if is_down { Served::failed(Kind::Refused) } else { Served::by(UNLABELLED) }
        });
        assert_eq!(recovered_at(&report), None, "{step}");
    }
}
