//! A pass covers the whole step: nothing passes on evidence that is stale, delayed or too scarce.

use std::time::Duration;

use super::*;
use crate::model::failure::Kind;

fn taking(seconds: f64, served: Served) -> Served {
    Served { latency: Duration::from_secs_f64(seconds), ..served }
}

#[test]
fn a_slow_request_cannot_hide_the_samples_that_come_after_it() {
    let shifted = |seed, load: &str, slow_at: f64, shift_at: f64| {
        let mut slow_ones = 4;
        let yaml = format!("{load}, request_timeout: 40s, steps: [{{expect: 'v1=1,v2=1', duration: 20s}}]");
        play_seeded(seed, None, &yaml, |time, random| match time {
            _ if time >= slow_at && slow_ones > 0 => {
                slow_ones -= 1;
                taking(30.0, mix(0.5, random))
            }
            _ => mix(if time < shift_at { 0.5 } else { 0.0 }, random),
        })
    };
    for seed in 0..20 {
        assert_exits(&shifted(seed, "rate: 200", 15.0, 16.0), 1);
        // This shift comes too late to extend the step. The few samples taken while holding make it
        // inconclusive or a failure; with more samples it always fails.
        assert!(matches!(shifted(seed, "rate: 200", 17.5, 17.6).exit_code, Some(1 | 3)), "{seed}");
        assert_exits(&shifted(seed, "rate: 200, connect_rate: 200", 17.5, 17.6), 1);
    }
}

#[test]
fn a_split_that_held_does_not_stand_once_many_new_pods_have_changed_it() {
    let names: Vec<&'static str> = (0..1000).map(|number| &*format!("new-{number}").leak()).collect();
    for held_for in [7.0, 38.0] {
        let mut turn = 0;
        let report = play("rate: 200, steps: [{expect: 'v1=1,v2=1', duration: 40s}]", |time, random| {
            turn += 1;
            match time < held_for {
                true => Served { pod: Some("old"), ..mix(0.5, random) },
                false => Served { pod: Some(names[turn % names.len()]), ..mix(0.25, random) },
            }
        });
        assert_exits(&report, 1);
    }
}

#[test]
fn a_wrong_stretch_in_the_middle_fails_though_the_average_and_the_end_are_right() {
    let report = play("steps: [{expect: 'v1=1,v2=1', duration: 5m}]", |time, random| {
        mix(if (100.0..120.0).contains(&time) { 0.8 } else { 0.5 }, random)
    });
    assert_exits(&report, 1);
    assert!(last(&report).reasons[0].contains(" from 00:01:"), "{:?}", last(&report).reasons);
}

#[test]
fn a_short_swing_gets_a_warning_and_steady_traffic_none() {
    let warnings = |swing: f64| {
        let report = play("steps: [{expect: 'v1=1,v2=1', duration: 40s}]", |time, random| {
            mix(if (15.0..15.0 + swing).contains(&time) { 1.0 } else { 0.5 }, random)
        });
        assert_exits(&report, 0);
        last(&report).warnings.clone()
    };
    assert!(warnings(0.0).is_empty() && warnings(0.8)[0].starts_with("for a short time"));
}

#[test]
fn tolerated_errors_never_pass_a_cluster_that_is_down_at_the_end() {
    for (allowance, failure) in [
        ("allow_error: status", Served::failed(Kind::Status)),
        ("max_errors: 1000000", Served::failed(Kind::Reset)),
        ("allow_error: timeout", taking(999.0, Served::by("v1"))),
    ] {
        for step in ["{duration: 10s}", "{expect: v1, duration: 10s}", "{run: 1 0, settle: 20s}"] {
            let script = |time, _| if time < 6.9 { Served::by("v1") } else { failure };
            assert_exits(&play(&format!("{allowance}, steps: [{step}]"), script), 1);
        }
    }
}

#[test]
fn a_cluster_that_hangs_just_before_the_end_does_not_pass_on_its_tolerated_time_outs() {
    let script = |time, _| taking(if time < 9.5 { 0.002 } else { 999.0 }, Served::by("v1"));
    assert_exits(&play("allow_error: timeout, steps: [duration: 10s]", script), 3);
}

#[test]
fn tolerated_errors_pass_when_they_are_scattered_or_over() {
    let yaml = "allow_error: [status, timeout], steps: [duration: 40s]";
    let outage =
        |time, _| if (5.0..25.0).contains(&time) { Served::failed(Kind::Status) } else { Served::by("v1") };
    assert_exits(&play(yaml, outage), 0);
    let plan = plan(&format!("{{clusters: {{a: 1}}, {yaml}}}"));
    for seed in 0..30 {
        let script = |_, random| taking(if random < 0.1 { 999.0 } else { 0.002 }, Served::by("v1"));
        assert_exits(&World::new(&plan, vec![Box::new(script)], seed).play(&plan), 0);
    }
}

#[test]
fn with_no_expectation_a_pass_waits_for_thirty_good_replies() {
    let run = |timeout: &str| {
        let yaml = format!("connections: 1, request_timeout: 10s, steps: [timeout: {timeout}]");
        play(&yaml, |_, _| taking(6.0, Served::by("v1")))
    };
    let (patient, hurried) = (run("5m"), run("1m"));
    assert_exits(&patient, 0);
    assert!(last(&patient).requests >= 30);
    assert_exits(&hurried, 3);
}

#[test]
fn replies_from_before_the_command_ended_are_not_among_the_thirty() {
    let report = play("rate: 1, steps: [{run: 60 0, duration: 10s}]", |_, _| Served::by("v1"));
    assert_exits(&report, 0);
    assert!(seconds(&report) >= 89.0);
}

#[test]
fn a_steadily_slow_version_still_passes() {
    let yaml = "request_timeout: 10s, connections: 1000, steps: [expect: 'v1=1,v2=1']";
    let script = |_, random| if random < 0.5 { taking(6.0, Served::by("v2")) } else { Served::by("v1") };
    assert_exits(&play(yaml, script), 0);
}

#[test]
fn two_opposite_wrong_stretches_fail_though_each_holds_few_connections() {
    let plan = plan("{clusters: {a: 1}, steps: [{expect: 'v1=1,v2=1', tolerance: 10pp, duration: 1m}]}");
    for seed in 0..20 {
        let script = |time, random| match time {
            20.0..28.0 => mix(0.2, random),
            28.0..36.0 => mix(0.8, random),
            _ => mix(0.5, random),
        };
        assert_exits(&World::new(&plan, vec![Box::new(script)], seed).play(&plan), 1);
    }
}

#[test]
fn one_good_reply_does_not_end_an_outage() {
    let mut good_ones = 1;
    let script = |time, _| match time < 1.0 || (time > 8.0 && std::mem::take(&mut good_ones) == 1) {
        true => Served::by("v1"),
        false => Served::failed(Kind::Status),
    };
    assert_exits(&play("allow_error: status, steps: [duration: 5s]", script), 1);
}

#[test]
fn a_slow_tail_that_always_holds_back_some_samples_still_passes() {
    let script = |_, random| taking(if random < 0.05 { 6.0 } else { 0.002 }, Served::by("v2"));
    assert_exits(&play("request_timeout: 10s, steps: [{expect: v2, timeout: 30s}]", script), 0);
}

#[test]
fn an_old_reply_that_is_still_on_its_way_at_the_verdict_is_waited_out() {
    for slow_at in (0..30).map(|step| 4.0 + f64::from(step) / 5.0) {
        let mut strays = 1;
        let script = |time, _| match time > slow_at && std::mem::take(&mut strays) == 1 {
            true => taking(10.0, Served::by("v1")),
            false => Served::by("v2"),
        };
        assert_exits(&play("request_timeout: 15s, steps: [{expect: v2, settle: 1m}]", script), 0);
    }
}
