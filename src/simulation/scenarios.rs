//! The scenario files that ship with rollcheck, on clusters that do what each step expects.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use super::{Backend, Served, World};
use crate::config::{self, Scenario, Settings, Steps};
use crate::model::plan::{Command, Plan, TargetSpec};

fn as_expected<'a>(plan: &'a Plan, target: &'a TargetSpec, step: &'a Cell<usize>) -> Box<dyn Backend + 'a> {
    let labels = |step| {
        let served = target.split_in(step).unwrap().served();
        served.map(|(label, share)| (&*label.to_string().leak(), share)).collect()
    };
    let splits: Vec<Vec<(&'static str, f64)>> = plan.steps.iter().map(labels).collect();
    Box::new(move |_, mut random: f64| {
        let mut shares = splits[step.get()].iter().cycle();
        let found = shares.find(|(_, share)| {
            random -= share;
            random < 0.0
        });
        Served::by(found.unwrap().0)
    })
}

fn assert_passes(file: &Path) {
    let mut plan =
        config::compile(&Settings::default(), Scenario::load(file).unwrap(), Steps::FromFile).unwrap();
    plan.rollback = None;
    for command in plan.steps.iter_mut().filter_map(|step| step.command.as_mut()) {
        *command = Command::Shell { script: "1 0".to_owned(), folder: PathBuf::new() };
    }
    let step = Cell::new(0);
    let backends = plan.targets.iter().map(|target| as_expected(&plan, target, &step)).collect();
    let report = World::new(&plan, backends, 1).play_with(&plan, |_, gate| step.set(gate.ended().len()));
    let outcome = (report.exit_code, report.steps.len());
    assert_eq!(outcome, (Some(0), plan.steps.len()), "{file:?}\n{}", crate::render::text(&report));
}

#[test]
fn every_shipped_scenario_passes_on_clusters_that_do_what_it_expects() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    // The weighted canary needs an API server, which its test in tests/cli has.
    let is_left_out =
        |path: &PathBuf| ["schema.json", "weighted-canary.yaml"].iter().any(|name| path.ends_with(name));
    let files: Vec<PathBuf> =
        folder.map(|entry| entry.unwrap().path()).filter(|path| !is_left_out(path)).collect();
    assert!(files.len() >= 8);
    files.iter().for_each(|file| assert_passes(file));
}
