//! What a user reads at the end of a run. The last four lines must be enough to act on.

use std::time::Duration;

use super::sets::{Life, NEVER, release};
use super::*;
use crate::render::text;
use crate::simulation::drains::{Lag, Update, sleeping};

fn check(update: Update, settings: &str) -> Report {
    let mut report = update.play(settings, 1);
    report.steps[0].name = "check".to_owned();
    report
}

#[track_caller]
fn assert_ends_with(report: &Report, phrases: &[&str]) {
    let text = text(report);
    let end = text.lines().rev().take(4).collect::<Vec<_>>().join("\n");
    assert!(phrases.iter().all(|phrase| end.contains(phrase)), "{text}");
}

#[test]
fn a_pass() {
    let report = check(Update::new(3, 2.0, Lag::Fixed(3.0), sleeping(12)), "max_latency: p90=300ms,");
    assert_exits(&report, 0);
    assert!(text(&report).lines().count() <= 6);
    assert_ends_with(&report, &["revision 1 to 2", "--max-latency p90=300ms", "PASS"]);
    insta::assert_snapshot!(text(&report));
}

#[test]
fn dropped_requests() {
    let report = check(Update::new(3, 2.0, Lag::Fixed(12.0), sleeping(5)), "");
    assert_ends_with(&report, &["FAIL", "Raise the preStop sleep", "fix spec: {"]);
    insta::assert_snapshot!(text(&report));
}

#[test]
fn a_wrong_split() {
    let report = play("steps: [{name: check, expect: v2=50%}]", |_, random| mix(0.1, random));
    assert_ends_with(&report, &["FAIL", "v2", "50"]);
    insta::assert_snapshot!(text(&report));
}

#[test]
fn a_slow_canary_and_its_rollback() {
    let settings = "baseline: v1, max_slowdown: p90=25%, fail_fast: true, rollback: 1 0";
    let mut is_undone = false;
    let report =
        play(&format!("{settings}, steps: [{{name: check, run: 1 0, expect: v2=30%}}]"), |time, random| {
            is_undone |= time > 24.0;
            let served = mix(if time > 4.5 && !is_undone { 0.3 } else { 0.0 }, random);
            let millis = if served.label == Ok("v2") { 80.0 } else { 20.0 };
            Served { latency: Duration::from_secs_f64(millis * (0.9 + random / 5.0) / 1e3), ..served }
        });
    assert_ends_with(&report, &["traffic recovered after", "FAIL", "v2 takes"]);
    assert!(!text(&report).contains("PASS"));
    insta::assert_snapshot!(text(&report));
}

#[test]
fn forty_workloads_with_one_failure() {
    let names: Vec<String> = (1..=37).map(|number| format!("app-{number}")).collect();
    let mut workloads: Vec<_> = names.iter().map(|name| (name.as_str(), Life::Idle, NEVER)).collect();
    workloads.extend([
        ("web", Life::Upgraded, NEVER),
        ("cron", Life::Upgraded, None),
        ("worker", Life::Crashing, None),
    ]);
    let report = release("name: check, run: 2 0", &workloads);
    assert_ends_with(&report, &["39 workloads", "FAIL", "worker", "kubectl logs --previous"]);
    insta::assert_snapshot!(text(&report));
}

#[test]
fn a_finished_upgrade_shows_the_shares_at_its_end() {
    let report = play("steps: [{name: check, run: 5 0, duration: 5s}]", |time, _| {
        Served::by(if time < 7.0 { "v1" } else { "v2" })
    });
    assert_exits(&report, 0);
    assert_ends_with(&report, &["versions v2 100% at the end"]);
}

#[test]
fn a_failed_scenario_ends_with_its_step_and_its_reason() {
    let steps = "steps: [{name: before, expect: v2=10%}, {name: half, expect: v2=50%}, {name: after}]";
    assert_ends_with(&play(steps, |_, random| mix(0.1, random)), &["FAIL: at step \"half\"", "FAIL a: v"]);
}
