//! `demo`: rollouts on embedded clusters, through the real prober and evaluator.
//!
//! The clusters speak real HTTP on loopback, and share no code with what judges them.

mod app;
mod cluster;
mod clusters;
mod release;
mod site;

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use self::clusters::EmbeddedClusters;
use super::error::CliError;
use super::run;
use crate::config::options::{CLUSTER, CONNECT_RATE, DURATION, RATE, REQUEST_TIMEOUT};
use crate::config::{self, Node, Scenario, Settings, Steps};
use crate::model::plan::{Detail, Plan};
use crate::model::verdict::Verdict::{self, Fail, Pass};
use crate::model::verdict::exit;
use crate::report::Report;
use crate::server::listener;
use crate::terminal::console::Console;
use crate::terminal::signals::Signals;

const MEMBERS: [&str; 3] = ["member1", "member2", "member3"];

pub struct Demo {
    pub name: &'static str,
    pub about: &'static str,
    /// The pods of every cluster at the start.
    pods: &'static str,
    scenario: &'static str,
    verdicts: &'static [Verdict],
    /// The cause that the last step's hint must name.
    hint: Option<&'static str>,
}

pub static DEMOS: [Demo; 10] = [
    Demo {
        name: "tour",
        about: "A wave from 6:0 to 0:6, then a faulty rollout that is caught, undone and cured",
        pods: "v1=6",
        scenario: concat!(include_str!("scenarios/wave.yaml"), include_str!("scenarios/fault.yaml")),
        verdicts: &[Pass, Pass, Pass, Pass, Fail],
        hint: Some("no_draining"),
    },
    Demo {
        name: "release",
        about: "A release of three workloads, of which one is left alone and one drops requests",
        pods: "v1=2",
        scenario: include_str!("scenarios/release.yaml"),
        verdicts: &[Fail],
        hint: Some("no_draining"),
    },
    Demo {
        name: "wave",
        about: "A wave on one cluster: 6:0, 4:2, 3:3, 0:6",
        pods: "v1=6",
        scenario: include_str!("scenarios/wave.yaml"),
        verdicts: &[Pass; 4],
        hint: None,
    },
    Demo {
        name: "canary",
        about: "A canary on one cluster, promoted and finalized",
        pods: "v1=2",
        scenario: include_str!("scenarios/canary.yaml"),
        verdicts: &[Pass; 4],
        hint: None,
    },
    Demo {
        name: "rolling",
        about: "A rolling update, cluster by cluster",
        pods: "v1=2",
        scenario: include_str!("scenarios/rolling.yaml"),
        verdicts: &[Pass; 4],
        hint: None,
    },
    Demo {
        name: "weighted",
        about: "A canary weighted at 10, 25, 50 and 100%, where one weight does not take effect",
        pods: "v1=1 v2=1",
        scenario: include_str!("scenarios/weighted.yaml"),
        verdicts: &[Pass, Pass, Pass, Fail],
        hint: None,
    },
    Demo {
        name: "slow",
        about: "A canary that gets its share and makes no error, but is slower than the baseline",
        pods: "v1=2",
        scenario: include_str!("scenarios/slow.yaml"),
        verdicts: &[Fail],
        hint: None,
    },
    Demo {
        name: "stalled",
        about: "A release whose pods never become ready, with no error to show for it",
        pods: "v1=2",
        scenario: include_str!("scenarios/stalled.yaml"),
        verdicts: &[Fail],
        hint: Some("stalled"),
    },
    Demo {
        name: "recreate",
        about: "The Recreate strategy, and the gap that it leaves",
        pods: "v1=2",
        scenario: include_str!("scenarios/recreate.yaml"),
        verdicts: &[Fail],
        hint: Some("total_gap"),
    },
    Demo {
        name: "skew",
        about: "A canary whose page asks the old pods for a script that they do not have",
        pods: "v1=2",
        scenario: include_str!("scenarios/skew.yaml"),
        verdicts: &[Fail],
        hint: Some("version_skew"),
    },
];

/// Exits 0 only if every verdict is the intended one.
pub async fn run(demo: &Demo, flags: &Settings) -> Result<u8, CliError> {
    let mut embedded = EmbeddedClusters::default();
    let is_release = demo.name == "release";
    for name in if is_release { release::WORKLOADS } else { MEMBERS } {
        embedded.add(name, 0, demo.pods).await?;
    }
    let scenario = Scenario::parse(demo.scenario, Path::new(demo.name))?;
    let mut plan = config::compile(&flags.over(&default_settings(&embedded)), scenario, Steps::FromFile)?;
    if is_release {
        release::select(&mut plan);
    }
    let mut console = Console::new(plan.detail);
    console.note(&format!("{}. All of it runs in this process.", demo.about));

    // Only a drain and a release need the pods. The other faults show in traffic alone.
    let has_cure = demo.hint == Some("no_draining") && !is_release;
    let (report, code) = play(&plan, &embedded, has_cure || is_release).await?;
    let hints =
        report.steps.last().into_iter().flat_map(|step| &step.clusters).flat_map(|cluster| &cluster.hints);
    let patch = hints.clone().find_map(|hint| hint.patch.as_ref());
    let is_as_intended = report.steps.iter().map(|step| &step.verdict).eq(demo.verdicts)
        && hints.map(|hint| hint.cause.as_str()).eq(demo.hint)
        && (!demo.verdicts.contains(&Fail)
            || report.rollback.as_ref().is_some_and(|rollback| rollback.recovered));
    if report.interrupted || Some(code) != report.exit_code {
        return Ok(code);
    }
    let mut is_cured = false;
    if is_as_intended && has_cure && patch.and_then(|patch| embedded.patch(patch)).is_some() {
        let scenario = Scenario::parse(include_str!("scenarios/cure.yaml"), Path::new(demo.name))?;
        let mut plan = config::compile(&flags.over(&default_settings(&embedded)), scenario, Steps::FromFile)?;
        // The reports that were asked for are those of the first run, and one may be on standard output.
        if !std::mem::take(&mut plan.outputs).is_empty() {
            plan.detail = Detail::Quiet;
        }
        let (report, code) = play(&plan, &embedded, has_cure).await?;
        if report.interrupted {
            return Ok(code);
        }
        is_cured = report.verdict == Pass;
    }
    Ok(if is_as_intended && is_cured == has_cure {
        let caught = match demo.verdicts.contains(&Fail) {
            true if is_cured => ": the faulty rollout was caught and undone, and passed with its patch",
            true => ": the faulty rollout was caught and undone",
            false => "",
        };
        console.note(&format!(
            "The demo went as intended{caught}. To try `check` yourself: rollcheck demo clusters"
        ));
        exit::PASS
    } else {
        crate::terminal::console::error("the demo did not end in the intended verdicts");
        exit::FAIL
    })
}

async fn play(
    plan: &Plan,
    embedded: &EmbeddedClusters,
    watches_pods: bool,
) -> Result<(Report, u8), CliError> {
    let watch = |now| if watches_pods { embedded.events(plan, now) } else { Vec::new() };
    let mut console = Console::new(plan.detail);
    console.log = None;
    run::run_with(console, plan, None, |command| embedded.launch(command), watch).await
}

/// Embedded pods can take a higher rate than the tutorial's, so the verdicts come sooner. They share a
/// thread with the evaluator, so a busy machine delays their replies: hence the longer time-out.
fn default_settings(embedded: &EmbeddedClusters) -> Settings {
    let mut settings = Settings::default();
    settings.set(&CLUSTER, Node::flags(embedded.addresses()));
    for (option, value) in
        [(&RATE, "800"), (&CONNECT_RATE, "500"), (&DURATION, "500ms"), (&REQUEST_TIMEOUT, "5s")]
    {
        settings.set(option, Node::flag(value));
    }
    settings
}

/// The tutorial's clusters during its "25%" wave, until a signal comes.
pub async fn clusters() -> Result<(), CliError> {
    let (mut signals, mut embedded) = (Signals::catch()?, EmbeddedClusters::default());
    let mut text = String::new();
    for ((name, port), pods) in MEMBERS.into_iter().zip(8090..).zip(["v1=4 v2=2", "v1=6", "v1=6"]) {
        embedded.add(name, port, pods).await?;
        text += &format!("{name} is on 127.0.0.1:{port} with pods {pods}\n");
    }
    text += "\nIn another terminal, try:\n  \
             rollcheck check --expect member1:v1=4,v2=2 --expect v1    # passes\n  \
             rollcheck check --expect member1:v1=3,v2=3 --expect v1    # fails\n  \
             rollcheck watch\n\nCtrl-C stops the clusters.\n";
    let _ = crate::terminal::outputs::print(&text);
    signals.next().await;
    Ok(())
}

/// One pod of the app. It quits at once on a signal, as an app with no draining does.
pub async fn app(address: SocketAddr) -> Result<(), CliError> {
    let mut signals = Signals::catch()?;
    let variable = |name: &str, default: &str| std::env::var(name).unwrap_or_else(|_| default.to_owned());
    let (pod, label) = (variable("HOSTNAME", "app"), variable("ROLLOUT_LABEL", "v1"));
    let listener = listener::bind(address).await?;
    Console::new(Detail::Normal).note(&format!("listening on http://{}", listener.local_addr()?));
    tokio::task::spawn_local(app::serve(listener, move |request| {
        (app::answer(request.uri().path(), &pod, &label), Duration::ZERO)
    }));
    signals.next().await;
    Ok(())
}
