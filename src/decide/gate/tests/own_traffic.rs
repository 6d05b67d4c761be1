//! Each limit is tested on the release's own traffic, and nothing is deployed with settings that cannot pass.

use std::time::Duration;

use super::*;
use crate::model::failure::Kind;

fn taking(millis: u64, served: Served) -> Served {
    Served { latency: Duration::from_millis(millis), ..served }
}

#[track_caller]
fn assert_not_deployed(report: &Report, cause: &str) {
    assert_exits(report, 3);
    let reasons = [&report.steps[0].reasons[..], &last(report).reasons].concat().concat();
    assert!(report.steps[0].command.as_ref().unwrap().not_run && reasons.contains(cause), "{reasons}");
}

/// A 10% canary from 40 s on. Any request fails with chance `background`, and the canary's also with chance
/// `of_the_canary`. No error names a version.
fn with_unnamed_errors(seed: u64, background: f64, of_the_canary: f64) -> Report {
    play_seeded(seed, None, "max_error_rate: 5%, steps: [{run: 30 0, expect: v2=10%}]", |time, random| {
        let is_canary = time > 40.0 && random < 0.1;
        let fails = random > 1.0 - background || (is_canary && random < 0.1 * of_the_canary);
        if fails { Served::failed(Kind::Status) } else { Served::by(if is_canary { "v2" } else { "v1" }) }
    })
}

#[test]
fn errors_that_name_no_version_fail_a_canary_if_they_came_with_it() {
    for seed in 0..20 {
        let report = with_unnamed_errors(seed, 0.0, 0.2);
        assert_exits(&report, 1);
        assert!(last(&report).reasons[0].contains("rose from 0"), "{:?}", last(&report).reasons);
        assert_exits(&with_unnamed_errors(seed, 0.01, 0.0), 0);
    }
}

#[test]
fn tolerated_time_outs_that_came_with_a_canary_break_its_latency_limit() {
    let yaml = "allow_error: timeout, max_latency: p90=1s, steps: [{run: 0 0, expect: v2=10%}]";
    let script = |time, random| {
        taking(
            if time > 5.0 && random < 0.03 { 9000 } else { 2 },
            mix(if time > 5.0 { 0.12 } else { 0.0 }, random),
        )
    };
    assert_exits(&play(yaml, script), 1);
}

#[test]
fn a_thin_canary_does_not_pass_a_latency_limit_that_it_has_not_shown() {
    let mut replies = 0;
    let report = play("max_latency: p99=300ms, steps: [{duration: 0s, timeout: 1m}]", |_, random| {
        replies += u32::from(random < 0.05);
        taking(if random < 0.05 && replies % 60 == 30 { 1000 } else { 2 }, mix(0.05, random))
    });
    assert_exits(&report, 3);
}

#[test]
fn a_limit_that_only_the_latest_traffic_breaks_does_not_pass_on_the_average() {
    type Script = fn(f64, f64) -> Served;
    let cases: [(&str, Script); 3] = [
        ("max_error_rate: 2%", |time, random| {
            if time > 115.0 && random < 0.2 { Served::failed(Kind::Status) } else { Served::by("v1") }
        }),
        ("max_latency: p90=100ms", |time, _| taking(if time > 115.0 { 400 } else { 2 }, Served::by("v1"))),
        ("baseline: v1, max_slowdown: p50=25%", |time, random| {
            taking(if time > 115.0 && random < 0.5 { 40 } else { 2 }, mix(0.5, random))
        }),
    ];
    for (limit, script) in cases {
        assert_exits(&play(&format!("{limit}, steps: [duration: 2m]"), script), 1);
    }
}

#[test]
fn a_hang_in_mid_rollout_breaks_max_outage_and_max_latency_whichever_version_answers_it() {
    let hanging = |limit: &str| {
        play(&format!("request_timeout: 10s, {limit}, steps: [{{run: 0 0, expect: v2}}]"), |time, _| {
            match time {
                ..8.0 => Served::by("v1"),
                ..13.0 => taking(((13.0 - time) * 1e3) as u64, Served::by("v1")),
                _ => Served::by("v2"),
            }
        })
    };
    for (limit, code) in
        [("max_outage: 1s", 1), ("max_latency: max=1s", 1), ("max_outage: 6s", 0), ("max_latency: max=6s", 0)]
    {
        assert_exits(&hanging(limit), code);
    }
    assert!((4900.0..5100.0).contains(&last(&hanging("max_outage: 1s")).longest_outage_ms));
}

#[test]
fn steadily_slow_replies_at_a_low_rate_are_no_outage() {
    let report =
        play("rate: 0.5, max_outage: 1s, steps: [duration: 1m]", |_, _| taking(1500, Served::by("v1")));
    assert_exits(&report, 0);
}

#[test]
fn a_slow_start_that_the_step_dilutes_does_not_fail_max_slowdown() {
    for (slow_until, code) in [(12.0, 0), (40.0, 1)] {
        let report = play("baseline: v1, max_slowdown: p50=25%, steps: [duration: 50s]", |time, random| {
            taking(if time < slow_until && random < 0.3 { 60 } else { 20 }, mix(0.3, random))
        });
        assert_exits(&report, code);
    }
}

#[test]
fn what_earlier_steps_showed_of_two_versions_stands_once_the_baseline_has_left() {
    let steps = "steps: [{run: 0 0, expect: v2=10%}, {run: 0 0, expect: v2=50%}, {run: 0 0, expect: v2}]";
    for (last_version, code) in [("v2", 0), ("v3", 3)] {
        let yaml = format!(
            "baseline: v1, max_slowdown: p90=25%, rollback: 0 0, {}",
            steps.replace("v2}", &format!("{last_version}}}"))
        );
        let report = play(&yaml, |time, random| match time {
            ..5.0 => Served::by("v1"),
            ..80.0 => mix(0.1, random),
            ..160.0 => mix(0.5, random),
            _ => Served::by(last_version),
        });
        assert_exits(&report, code);
        assert!(report.steps.len() == 3 && report.rollback.is_none());
    }
}

#[test]
fn a_cutover_to_much_slower_replies_gets_a_warning() {
    for (step, new) in [("{run: 0 0, expect: v2}", "v2"), ("{run: 0 0, duration: 30s}", "v1")] {
        let warnings = |millis| {
            let report = play(&format!("steps: [{step}]"), |time, _| {
                if time < 2.0 { taking(5, Served::by("v1")) } else { taking(millis, Served::by(new)) }
            });
            assert_exits(&report, 0);
            last(&report).warnings.concat()
        };
        assert!(warnings(1500).contains("1.5s at the median") && warnings(6).is_empty(), "{step}");
    }
}

#[test]
fn versions_that_no_request_reaches_side_by_side_cannot_keep_a_slowdown_limit() {
    let plan = plan(
        "{clusters: {a: 1}, baseline: v1, max_slowdown: p90=25%, steps: [{run: 0 0, expect: v1}], \
         requests: {home: {path: /}, testers: {headers: {X-Team: beta}, expect: v2}}}",
    );
    let backends = [(2, "v1"), (40, "v2")]
        .map(|(millis, label)| Box::new(move |_, _| taking(millis, Served::by(label))) as _);
    assert_not_deployed(&World::new(&plan, backends.into(), 1).play(&plan), "cannot be tested");
}

#[test]
fn a_limit_that_no_release_could_keep_is_found_before_the_first_command() {
    for (settings, later_step, cause) in [
        ("baseline: v0, max_slowdown: p90=25%", "expect: v2=10%", "v0 does not answer"),
        ("baseline: v1, max_slowdown: p90=25%", "expect: v1", "no step expects a version to compare"),
        ("rate: 100", "expect: v2=1%, max_error_rate: 0.01%", "--max-error-rate 0.01% takes about"),
        ("rate: 100", "expect: v2=1%, max_latency: p99.9=1s", "--max-latency p99.9=1s takes about"),
    ] {
        let yaml = format!("{settings}, steps: [{{run: 0 0, expect: v1}}, {{run: 0 0, {later_step}}}]");
        assert_not_deployed(&play(&yaml, |_, _| Served::by("v1")), cause);
    }
}
