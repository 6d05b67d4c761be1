//! The step logic, on a simulated clock. Commands are written as seconds and exit code.

mod coverage;
mod fail_fast;
mod holding;
mod limits;
mod output;
mod own_traffic;
mod release_end;
mod rollback;
mod rollout;
mod scripted_set;
mod service;
mod sets;
mod steps;
mod targets;

use crate::config::tests::plan;
use crate::report::{Cluster, Report, Rollback};
use crate::simulation::{Api, Served, World};

/// Plays a scenario on one cluster. `script` takes the time in seconds and a random number.
fn play_with(api: Option<Api<'_>>, yaml: &str, script: impl FnMut(f64, f64) -> Served) -> Report {
    play_seeded(1, api, yaml, script)
}

fn play_seeded(
    seed: u64,
    api: Option<Api<'_>>,
    yaml: &str,
    script: impl FnMut(f64, f64) -> Served,
) -> Report {
    let plan = plan(&format!("{{clusters: {{a: 1}}, {yaml}}}"));
    let mut world = World::new(&plan, vec![Box::new(script)], seed);
    world.api = api;
    let report = world.play(&plan);
    let in_rollback = report.rollback.as_ref().map_or(0, |rollback| rollback.clusters[0].requests);
    let counted = report.total(|cluster| cluster.requests) + in_rollback;
    assert_eq!(counted, world.sent(), "every request is counted once");
    report
}

fn play(yaml: &str, script: impl FnMut(f64, f64) -> Served) -> Report {
    play_with(None, yaml, script)
}

fn last(report: &Report) -> &Cluster {
    &report.steps.last().unwrap().clusters[0]
}

fn hints(report: &Report) -> Vec<&str> {
    last(report).hints.iter().map(|hint| hint.cause.as_str()).collect()
}

fn seconds(report: &Report) -> f64 {
    report.steps.iter().map(|step| step.duration_ms / 1e3).sum()
}

fn rollback(report: &Report) -> &Rollback {
    report.rollback.as_ref().unwrap_or_else(|| panic!("no rollback: {}", crate::render::text(report)))
}

/// v2 with probability `share`, or else v1.
fn mix(share: f64, random: f64) -> Served {
    Served::by(if random < share { "v2" } else { "v1" })
}

#[track_caller]
fn assert_exits(report: &Report, code: u8) {
    assert_eq!(report.exit_code, Some(code), "{}", crate::render::text(report));
}
