use std::path::PathBuf;

use futures_util::future::join_all;

use super::*;
use crate::config::options::{CONNECTIONS, PATH, QUIET};
use crate::model::plan::{Command, Step};
use crate::model::split::Split;

const PODS: f64 = 6.0;

fn pods(split: &Split) -> String {
    let counts = split.served().map(|(label, share)| format!("{label}={}", (share * PODS).round()));
    counts.collect::<Vec<_>>().join(" ")
}

/// Deploys just what the step expects.
fn stand_in_command(plan: &Plan, step: &Step) -> Command {
    let lines = plan
        .targets
        .iter()
        .map(|target| format!("roll {} {}\n", target.cluster.name, pods(target.split_in(step).unwrap())));
    Command::Shell { script: lines.collect(), folder: PathBuf::new() }
}

async fn run_shipped(file: PathBuf) {
    let compile =
        |flags: &Settings| config::compile(flags, Scenario::load(&file).unwrap(), Steps::FromFile).unwrap();
    let (shipped, mut embedded) = (compile(&Settings::default()), EmbeddedClusters::default());
    for target in &shipped.targets {
        embedded.add(&target.cluster.name, 0, "v1=6").await.unwrap();
    }
    let path = shipped.targets[0].cluster.url.path.to_string();
    let flags = config::tests::flags(&[
        (&QUIET, "true"),
        (&PATH, &path),
        (&RATE, "250"),
        (&CONNECTIONS, "4"),
        (&DURATION, "0"),
    ]);
    let mut plan = compile(&flags.over(&default_settings(&embedded)));
    plan.rollback = None;
    for index in 0..plan.steps.len() {
        let command = plan.steps[index].command.as_ref().map(|_| stand_in_command(&plan, &plan.steps[index]));
        plan.steps[index].command = command;
    }
    let (report, code) = run::run(&plan, None, |command| embedded.launch(command)).await.unwrap();
    assert_eq!(
        (code, report.steps.len()),
        (0, shipped.steps.len()),
        "{file:?}\n{}",
        crate::render::text(&report)
    );
}

#[tokio::test]
async fn every_shipped_scenario_passes_on_clusters_that_do_what_it_expects() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    // The weighted canary needs an API server, which its test in tests/cli has.
    let is_left_out =
        |path: &PathBuf| ["schema.json", "weighted-canary.yaml"].iter().any(|name| path.ends_with(name));
    let files: Vec<PathBuf> =
        folder.map(|entry| entry.unwrap().path()).filter(|path| !is_left_out(path)).collect();
    assert!(files.len() >= 8);
    tokio::task::LocalSet::new().run_until(join_all(files.into_iter().map(run_shipped))).await;
}
