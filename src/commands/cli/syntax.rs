//! The command line's shape and help. Values are only collected here; `config` checks them.

use std::path::PathBuf;

use clap::builder::PossibleValue;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};

use super::short_help;
use crate::commands::demo::DEMOS;
use crate::config::options::{self, OptionSpec, Scope, Takes};
use crate::config::{Node, Settings};

const EXIT_CODES: &str = "\
Exit codes:
  0         pass, on positive evidence
  1         fail
  2         wrong usage; nothing was sent
  3         inconclusive, or a fault on the prober's side
  4         the wrapped command failed, and traffic did not
  130, 143  interrupted";

pub fn command() -> Command {
    Command::new("rollcheck")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .after_help(format!(
            "Examples:\n  rollcheck demo\n  rollcheck check --expect v2 -- kubectl apply -f app.yaml\n\n{EXIT_CODES}"
        ))
        .subcommands([check(), run(), watch(), serve(), report(), demo()])
        .subcommand(
            Command::new("completions")
                .about("Print shell completions")
                .arg(Arg::new("shell").value_name("SHELL").required(true).value_parser(value_parser!(clap_complete::Shell)))
                .after_help("Example:\n  source <(rollcheck completions bash)"),
        )
        .subcommand(Command::new("man").about("Print the man page").after_help("Example:\n  rollcheck man | man -l -"))
        .subcommand(
            Command::new("schema")
                .about("Print the JSON Schema of scenario files")
                .after_help("Example:\n  rollcheck schema > schema.json"),
        )
}

fn check() -> Command {
    let wrapped = Arg::new("command").value_name("COMMAND").num_args(1..).last(true);
    let command = Command::new("check")
        .about("Give one verdict; with a command, probe before, during and after it")
        .args([urls(), settings_file()])
        .arg(dry_run().help("Print what would be probed and judged; send and run nothing"))
        .arg(wrapped.value_hint(ValueHint::CommandName).help("A deploy command to run while probing"));
    let examples = "Examples:
  rollcheck check --release shop -- helm upgrade --install shop ./chart
  rollcheck check -w deploy/web -- kubectl apply -f web.yaml
  rollcheck check https://shop.example/ -- ./deploy.sh";
    with_short_help(command, is_for_a_gate, examples).after_long_help(format!(
        "{examples}
  rollcheck check -A -- kubectl drain node-3
  rollcheck check --expect member1:v1=4,v2=2 --expect v1
  rollcheck check --expect v2 -- kubectl apply -f app.yaml
  rollcheck check --service http-probe-app-service --kubeconfig ~/.kube/members.config
  rollcheck check https://shop.example/healthz --label header:x-version --expect 1.5

{EXIT_CODES}"
    ))
}

fn run() -> Command {
    let command = Command::new("run")
        .about("Play the steps of a scenario file, probing without a pause")
        .arg(path("file").required(true).help("The scenario; flags win over its keys"))
        .arg(dry_run().help("Check the file and print the plan"));
    let examples = "Examples:
  rollcheck run scenarios/wave-1-finalize.yaml --dry-run
  rollcheck run rollout.yaml --html report.html";
    with_short_help(command, is_for_a_gate, examples).after_long_help(format!("{examples}\n\n{EXIT_CODES}"))
}

fn is_for_a_gate(option: &OptionSpec) -> bool {
    !matches!(option.scope, Scope::Monitoring | Scope::Serving)
}

fn is_for_monitoring(option: &OptionSpec) -> bool {
    !matches!(option.scope, Scope::Timing | Scope::Deploying | Scope::Output | Scope::Serving)
        || [options::QUIET.flag, options::VERBOSE.flag].contains(&option.flag)
}

fn watch() -> Command {
    let command = Command::new("watch")
        .about("Show traffic live in the terminal, until q, Esc or Ctrl-C")
        .args([urls(), settings_file()])
        // The tutorial passes it to its own dashboard, and that command line should work here as it is.
        .arg(Arg::new("no-rollout").long("no-rollout").action(ArgAction::SetTrue).hide(true));
    let examples = "Examples:
  rollcheck watch https://shop.example/
  rollcheck watch --expect member1:v1=4,v2=2 --expect v1
  rollcheck watch --service http-probe-app-service --members-kubeconfig ~/.kube/members.config";
    with_short_help(command, is_for_monitoring, examples)
}

fn serve() -> Command {
    let command = Command::new("serve")
        .about("Judge every rollout, export Prometheus metrics, and answer requests for a verdict")
        .args([urls(), settings_file()]);
    let fits = |option: &OptionSpec| {
        is_for_monitoring(option) || option.scope == Scope::Serving || option.flag == options::SETTLE.flag
    };
    let examples = "Routes: GET /, /rollouts, /verdict, /metrics and /healthz; POST /hooks/flagger

Examples:
  rollcheck serve --all -n shop --state-dir records --notify @slack-url.txt
  rollcheck serve https://shop.example/ --listen 0.0.0.0:9470
  curl 'localhost:9470/verdict?cluster=eu&expect=v1=4,v2=2'";
    with_short_help(command, fits, examples)
}

fn report() -> Command {
    with_options(Command::new("report"), |option| option.scope == Scope::Output)
        .about("Render saved JSON reports again; several are merged")
        .arg(path("files").required(true).num_args(1..).help("Reports written by --json"))
        .after_help("Examples:\n  rollcheck report report.json --html report.html\n  rollcheck report prober-*.json --json merged.json")
}

fn demo() -> Command {
    let mut names: Vec<PossibleValue> =
        DEMOS.iter().map(|demo| PossibleValue::new(demo.name).help(demo.about)).collect();
    names.push(
        PossibleValue::new("clusters")
            .help("Leave three clusters up on ports 8090-8092, to try other commands on"),
    );
    names.push(
        PossibleValue::new("app")
            .help("Be one pod of the app, on --listen or 0.0.0.0:8080, with version $ROLLOUT_LABEL"),
    );
    with_options(Command::new("demo"), |option| option.scope == Scope::Output || option.flag == options::LISTEN.flag)
        .about("Play a rollout on embedded clusters; needs nothing else")
        .arg(Arg::new("name").value_name("NAME").value_parser(names).default_value(DEMOS[0].name))
        .after_help("Examples:\n  rollcheck demo\n  rollcheck demo recreate --html report.html\n  rollcheck demo clusters")
}

fn path(id: &'static str) -> Arg {
    Arg::new(id).value_name("FILE").value_parser(value_parser!(PathBuf))
}

fn dry_run() -> Arg {
    Arg::new("dry-run").long("dry-run").action(ArgAction::SetTrue)
}

fn urls() -> Arg {
    Arg::new("urls")
        .value_name("URL")
        .action(ArgAction::Append)
        .value_hint(ValueHint::Url)
        .help("Probed exactly as typed, as a cluster named after its host")
}

fn settings_file() -> Arg {
    path("file").short('f').long("file").help("Take settings from a scenario file; flags win")
}

/// For a command with more options than fit a screen.
fn with_short_help(command: Command, fits: impl Fn(&OptionSpec) -> bool, examples: &'static str) -> Command {
    let common = short_help::of(options::all().filter(|option| fits(option)));
    with_options(command, fits)
        .mut_args(|arg| {
            let is_listed_apart = arg.get_help_heading().is_some();
            arg.hide_short_help(is_listed_apart)
        })
        .after_help(format!("{common}\n{examples}"))
        .after_long_help(examples)
}

fn with_options(mut command: Command, fits: impl Fn(&OptionSpec) -> bool) -> Command {
    for &(heading, section) in options::SECTIONS {
        for option in section.iter().filter(|option| fits(option)) {
            let arg = Arg::new(option.flag).long(option.flag).short(option.short).aliases(option.alias);
            let arg = arg.help(option.help).help_heading(heading);
            command = command.arg(match option.takes {
                Takes::Nothing => arg.action(ArgAction::SetTrue),
                Takes::One("FILE") => arg.value_name("FILE").value_hint(ValueHint::FilePath),
                Takes::One(name) => arg.value_name(name).allow_negative_numbers(true),
                Takes::Many(name) => arg.value_name(name).action(ArgAction::Append),
            });
        }
    }
    command
}

/// The options that were given.
pub fn settings(matches: &ArgMatches) -> Settings {
    let mut settings = Settings::default();
    for option in options::all() {
        let node = match option.takes {
            Takes::Nothing => {
                matches!(matches.try_get_one(option.flag), Ok(Some(true))).then(|| Node::flag("true"))
            }
            Takes::One(_) => matches.try_get_one::<String>(option.flag).ok().flatten().map(Node::flag),
            Takes::Many(_) => matches.try_get_many::<String>(option.flag).ok().flatten().map(Node::flags),
        };
        if let Some(node) = node {
            settings.set(option, node);
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_syntax_is_consistent() {
        super::command().debug_assert();
    }
}
