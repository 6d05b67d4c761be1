//! `--fail-fast`, at the default rate. A command here ignores SIGTERM, so each time includes the wait for
//! SIGKILL.

use super::*;
use crate::model::failure::Kind;

fn rollback_start(report: &Report) -> f64 {
    rollback(report).started_at.unwrap().as_millisecond() as f64 / 1e3
}

fn failing_from(start: f64) -> impl Fn(f64, f64) -> Served {
    move |time, _| {
        if (start..start + 20.0).contains(&time) { Served::failed(Kind::Status) } else { Served::by("v1") }
    }
}

#[test]
fn the_rollback_starts_within_3_seconds_of_the_first_error() {
    for command in ["0 0", "600 0"] {
        let yaml = format!("fail_fast: true, rollback: 1 0, steps: [{{run: {command}, expect: v2}}]");
        let report = play(&yaml, failing_from(6.0));
        assert_exits(&report, 1);
        assert!(rollback_start(&report) < 9.0, "{command}: {}", rollback_start(&report));
    }
}

#[test]
fn the_rollback_does_not_wait_for_requests_that_hang() {
    let script = |time: f64, random: f64| match time {
        6.0..7.0 if random < 0.5 => Served::failed(Kind::Status),
        6.0..7.0 => Served { latency: std::time::Duration::from_mins(1), ..Served::by("v1") },
        _ => Served::by("v1"),
    };
    let report = play("fail_fast: true, request_timeout: 20s, rollback: 1 0, steps: [{run: 0 0}]", script);
    assert!(rollback_start(&report) < 9.0 && rollback(&report).recovered);
}

#[test]
fn without_it_the_command_runs_to_its_end() {
    let report = play("rollback: 1 0, steps: [{run: 60 0}]", failing_from(6.0));
    assert!(rollback_start(&report) > 60.0);
}

#[test]
fn a_tolerated_error_ends_nothing() {
    let mut errors = 0..2;
    let script = |time, _| match time > 6.0 && errors.next().is_some() {
        true => Served::failed(Kind::Status),
        false => Served::by("v1"),
    };
    assert_exits(&play("fail_fast: true, max_errors: 2, steps: [{run: 10 0, duration: 10s}]", script), 0);
}

#[test]
fn the_rollback_starts_within_10_seconds_of_a_10_percent_canary_getting_all_traffic() {
    // The canary gets all traffic at once, late in a long command, or after a time at the right weight.
    for (command, before, at) in [("0 0", 0.0, 4.5), ("600 0", 0.0, 300.0), ("60 0", 0.1, 40.0)] {
        let yaml = format!(
            "fail_fast: true, settle: 30s, rollback: 0 0, steps: [{{run: {command}, expect: v2=10%}}]"
        );
        let share = |time| {
            if time < 4.5 {
                0.0
            } else if time < at {
                before
            } else {
                1.0
            }
        };
        let report = play(&yaml, |time, random| mix(share(time), random));
        assert_exits(&report, 1);
        assert!(rollback_start(&report) < at + 10.0, "{command}: {}", rollback_start(&report));
        assert!(last(&report).reasons[0].contains("v2 got") && last(&report).reasons[0].contains("overshot"));
    }
}

#[test]
fn a_share_overshoots_downwards_and_out_of_a_split_that_should_stay() {
    for (expect, before, after) in [("v1=1,v2=1", 1.0, 0.1), ("v1", 0.0, 0.5)] {
        let yaml = format!("fail_fast: true, steps: [{{run: 0 0, expect: '{expect}'}}]");
        let report = play(&yaml, |time, random| mix(if time < 5.0 { before } else { after }, random));
        assert_exits(&report, 1);
        assert!(seconds(&report) < 15.0, "{expect}: {}", seconds(&report));
    }
}

#[test]
fn a_share_that_is_still_on_its_way_is_waited_for() {
    let script = |time, random| mix(if time < 60.0 { 1.0 } else { 0.1 }, random);
    assert_exits(&play("fail_fast: true, steps: [{run: 0 0, expect: v2=10%}]", script), 0);
}

#[test]
fn a_failed_command_keeps_its_exit_code_and_is_rolled_back_at_once() {
    let script = |time, _| Served::by(if (5.0..9.0).contains(&time) { "v2" } else { "v1" });
    let report = play("fail_fast: true, rollback: 0 0, steps: [{run: 2 7}]", script);
    assert_exits(&report, 4);
    assert!(rollback_start(&report) < 8.0);
}

#[test]
fn a_later_step_begins_where_the_one_before_it_ended() {
    let steps = "steps: [{run: 1 0, duration: 1s}, {run: 20 0, expect: v2=50%}]";
    let share = |time: f64| {
        if time < 5.0 {
            0.0
        } else if time < 20.0 {
            1.0
        } else {
            0.5
        }
    };
    let report =
        play(&format!("fail_fast: true, rollback: 1 0, {steps}"), |time, random| mix(share(time), random));
    assert_exits(&report, 0);
}
