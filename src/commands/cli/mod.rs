//! Parses the command line and hands it to the command that it names.

mod dry_run;
mod manual;
mod pasteable;
mod short_help;
mod syntax;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::ArgMatches;
use clap::error::{ContextKind, ErrorKind};

use super::error::CliError;
use super::live::Live;
use super::live_set::LiveSet;
use super::members::{Members, Typed};
use super::{demo, report, run, serve, target_lines};
use crate::config::options::{self, LISTEN};
use crate::config::{self, ConfigError, Scenario, Selection, Settings, Steps, Urls};
use crate::decide::feasibility;
use crate::kube::{Cause, Gap, discover, thread};
use crate::model::plan::{Command, Plan};
use crate::model::verdict::exit;
use crate::terminal::console::{self, Console};
use crate::terminal::outputs;
use crate::terminal::process::Process;

const SERVE_ADDRESS: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 9470);
const APP_ADDRESS: (Ipv4Addr, u16) = (Ipv4Addr::UNSPECIFIED, 8080);

/// Returns the exit code.
pub async fn main() -> Result<u8, CliError> {
    let matches = match syntax::command().try_get_matches() {
        Ok(matches) => matches,
        Err(error) => return Ok(explain(&error)),
    };
    let Some((name, matches)) = matches.subcommand() else { return Ok(exit::USAGE) };
    let flags = syntax::settings(matches);
    match name {
        "check" => {
            let command =
                matches.get_many("command").map(|words| Command::Arguments(words.cloned().collect()));
            let (ref plan, live) = plan(matches, &flags, Steps::One(command)).await?;
            if !matches.get_flag("dry-run") {
                return gate(plan, live).await;
            }
            let description = match &live {
                Some(Live::Set(set)) => dry_run::describe(plan, &set.left_out()),
                _ => pasteable::describe(plan, &flags, urls(matches), matches.get_one("file")),
            };
            dry_run(plan, &description)?;
        }
        "run" if matches.get_flag("dry-run") => {
            let (ref plan, live) = plan(matches, &flags, Steps::FromFile).await?;
            let left_out = if let Some(Live::Set(set)) = live { set.left_out() } else { Vec::new() };
            dry_run(plan, &dry_run::describe(plan, &left_out))?;
        }
        "run" => {
            let (plan, live) = plan(matches, &flags, Steps::FromFile).await?;
            return gate(&plan, live).await;
        }
        "watch" => {
            let (plan, live) = plan(matches, &flags, Steps::One(None)).await?;
            serve::watch(&plan, live).await?;
        }
        "serve" => {
            let (mut plan, live) = plan(matches, &flags, Steps::One(None)).await?;
            plan.listen.get_or_insert(SERVE_ADDRESS.into());
            serve::serve(&plan, live).await?;
        }
        "report" => {
            let files: Vec<&PathBuf> = matches.get_many("files").into_iter().flatten().collect();
            return report::render_again(&files, &flags);
        }
        "demo" => return demo(matches, &flags).await,
        "completions" => {
            let mut script = Vec::new();
            if let Some(&shell) = matches.get_one::<clap_complete::Shell>("shell") {
                clap_complete::generate(shell, &mut syntax::command(), "rollcheck", &mut script);
            }
            print(&String::from_utf8_lossy(&script))?;
        }
        "man" => print(&manual::page(syntax::command())?)?,
        _ => print(&config::schema())?,
    }
    Ok(exit::PASS)
}

/// With whatever may add targets to it, or take them from it.
async fn plan(
    matches: &ArgMatches,
    flags: &Settings,
    steps: Steps,
) -> Result<(Plan, Option<Live>), CliError> {
    // Before the file is read: after a forgotten `--`, a command's own `-f` would name it.
    let urls = Urls::parse(urls(matches))?;
    let scenario = matches.get_one::<PathBuf>("file").map(|path| Scenario::load(path)).transpose()?;
    let mut scenario = scenario.unwrap_or_default();
    let flags = &urls.added_to(flags, &mut scenario.settings)?;
    let selection = match Selection::read(flags, &scenario)? {
        Some(selection) if !selection.is_plain() => return plan_selection(selection, steps).await,
        selection => selection,
    };
    let Some(lookup) = config::lookup(flags, &scenario)? else {
        return Ok((config::compile(flags, scenario, steps)?, None));
    };
    let (found, lookup) = thread::run(async move || (discover(&lookup).await, lookup)).await?;
    let discovery = match (found, selection) {
        (Err(error), Some(selection))
            if matches!(*error.cause, Cause::Unresolved { gap: Gap::NoService | Gap::Annotations, .. }) =>
        {
            return plan_selection(selection, steps).await;
        }
        (discovery, _) => discovery?,
    };
    let typed = Typed { flags: flags.clone(), scenario: scenario.clone(), steps: steps.clone() };
    let members = Members::new(typed, lookup, discovery.clusters.clone());
    let plan = config::compile_with(flags, scenario, steps, Some(discovery))?;
    if !matches!(matches.try_get_one("dry-run"), Ok(Some(true))) {
        let mut console = Console::new(plan.detail);
        plan.targets.iter().for_each(|target| console.note(&target_lines::line(target)));
    }
    Ok((plan, members.map(|members| Live::Members(members.into()))))
}

async fn plan_selection(selection: Selection, steps: Steps) -> Result<(Plan, Option<Live>), CliError> {
    let (plan, set) = LiveSet::discover(selection, steps).await?;
    Ok((plan, Some(Live::Set(set.into()))))
}

fn urls(matches: &ArgMatches) -> impl Iterator<Item = &str> {
    matches.try_get_many::<String>("urls").ok().flatten().into_iter().flatten().map(String::as_str)
}

async fn gate(plan: &Plan, live: Option<Live>) -> Result<u8, CliError> {
    run::run(plan, live, Process::spawn).await.map(|(_, code)| code)
}

fn dry_run(plan: &Plan, description: &str) -> io::Result<()> {
    let mut console = Console::new(plan.detail);
    plan.warnings.iter().chain(&feasibility::of_steps(plan)).for_each(|warning| console.warn(warning));
    print(description)
}

async fn demo(matches: &ArgMatches, flags: &Settings) -> Result<u8, CliError> {
    let name = matches.get_one::<String>("name").map_or("", String::as_str);
    match demo::DEMOS.iter().find(|demo| demo.name == name) {
        Some(demo) => return demo::run(demo, flags).await,
        None if name == "app" => {
            demo::app(flags.parse(&LISTEN, config::listen_address)?.unwrap_or(SocketAddr::from(APP_ADDRESS)))
                .await?;
        }
        None => demo::clusters().await?,
    }
    Ok(exit::PASS)
}

/// A reader that has seen enough, as `head` has, is no failure.
fn print(text: &str) -> io::Result<()> {
    outputs::print(text)
        .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Prints help, the version, or clap's complaint with a right example. Returns the exit code.
fn explain(error: &clap::Error) -> u8 {
    let _ = error.print();
    if !error.use_stderr() {
        return exit::PASS;
    }
    let named =
        [ContextKind::SuggestedArg, ContextKind::InvalidArg].into_iter().find_map(|kind| error.get(kind));
    let named = named.map(ToString::to_string).unwrap_or_default();
    let option = options::all().find(|option| named.split(' ').next() == Some(&format!("--{}", option.flag)));
    let example = option.and_then(|option| ConfigError::new("").about(option).example());
    if error.kind() != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let usual = "rollcheck check --expect v2 -- kubectl apply -f app.yaml";
        console::write(&format!("  for example: {}\n", example.as_deref().unwrap_or(usual)));
    }
    exit::USAGE
}
