//! Compiles flags and scenario files to a [`Plan`]. Every error in them is found here, before anything is sent.

mod calls;
mod expect;
mod file;
pub mod options;
mod recording;
mod requests;
mod sets;
mod size;
mod sources;
mod step;
mod targets;
#[cfg(test)]
pub mod tests;
mod values;
mod warnings;

use std::sync::Arc;
use std::time::Duration;

pub use self::calls::call::{Call, call};
pub use self::calls::rollout_call::{RolloutCall, record_listing, rollout_call};
use self::file::scenario;
pub use self::file::scenario::Scenario;
pub use self::file::schema::schema;
use self::options::Place;
use self::requests::pair::{self, Pair};
use self::sets::compiler;
pub use self::sets::compiler::Compiler;
pub use self::sets::selection::Selection;
pub use self::sets::workloads::{ANNOTATION_PREFIX, Member};
use self::size::TotalSize;
pub use self::sources::node::{ConfigError, Node, nearest};
use self::sources::precedence::Layers;
pub use self::sources::settings::Settings;
pub use self::targets::address::TUTORIAL_PATH;
pub use self::targets::clusters::TUTORIAL_CLUSTERS;
use self::targets::clusters::TypedCluster;
pub use self::targets::lookup::{ClusterLookup, Discovery, Lookup, lookup};
pub use self::targets::query::ClusterQuery;
pub use self::targets::service::ForwardQuery;
pub use self::targets::urls::Urls;
pub use self::values::listen_address;
use crate::model::limits;
use crate::model::plan::{Command, Detail, Format, Output, Plan, Step};
use crate::model::secrets::Secrets;
use crate::model::split::Split;

const DEFAULT_WINDOW: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub enum Steps {
    /// Only the file's settings are used, for one step with this command.
    One(Option<Command>),
    FromFile,
}

/// For settings that need no [`lookup`].
pub fn compile(flags: &Settings, scenario: Scenario, steps: Steps) -> Result<Plan, ConfigError> {
    compile_with(flags, scenario, steps, None)
}

pub fn compile_with(
    flags: &Settings,
    scenario: Scenario,
    steps: Steps,
    discovery: Option<Discovery>,
) -> Result<Plan, ConfigError> {
    let settings = flags.over(&scenario.settings);
    let mut secrets = Secrets::default();
    let layers = Layers::read(flags, &scenario, &mut secrets)?;
    let lookup = Lookup::read(&layers, &mut secrets)?;
    let Discovery { clusters, mut warnings } = discovery.unwrap_or_else(|| Discovery {
        clusters: lookup.named.iter().filter_map(ClusterLookup::as_typed).collect(),
        warnings: Vec::new(),
    });
    if clusters.is_empty() {
        return Err(settings.error(&options::CLUSTER, "no cluster is named"));
    }
    let names: Vec<String> = clusters.iter().map(|ways| ways[0].name.clone()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let untyped = TypedCluster::default();
    let typed = |name: &&str| layers.clusters.iter().find(|typed| typed.name == *name).unwrap_or(&untyped);
    let typed: Vec<&TypedCluster> = names.iter().map(typed).collect();
    let size = layers.size(&typed).map_err(|message| scenario.error(message))?;

    let on_failure = scenario.on_failure.clone().filter(|_| matches!(steps, Steps::FromFile));
    let listed = steps.listed(&scenario, &mut warnings)?;
    size::check_steps(listed.len(), clusters.iter().map(Vec::len).sum())
        .map_err(|message| scenario.error(message))?;
    let pairs = pair::read_all(&layers, &typed, clusters, &names, &mut secrets)?;
    warnings.extend(warnings::of(&pairs, &typed));
    if pairs.iter().all(|pair| pair.own_split.is_some())
        && listed
            .iter()
            .map(|step| &step.settings)
            .chain([&settings])
            .any(|own| own.node(&options::EXPECT).is_some())
    {
        warnings.push("every request has its own expect, so no other is judged".to_owned());
    }
    let (steps, splits): (Vec<Step>, Vec<_>) =
        read_steps(listed, flags, &scenario, &names, &pairs, size)?.into_iter().unzip();
    for (step, splits) in steps.iter().zip(&splits) {
        let labels = splits.iter().flatten().flat_map(|split| split.labels());
        labels.chain(&step.criteria.baseline).for_each(|label| secrets.allow_name(label));
    }

    let target = |(index, pair): (usize, Pair<'_>)| {
        Arc::new(pair.into_target(splits.iter().map(|of_step| of_step[index].clone()).collect()))
    };
    let threads =
        settings.parse(&options::THREADS, |text| values::whole_number(text, 1..=limits::THREADS))?;
    Ok(Plan {
        recording: recording::read(&settings, &steps[0], &mut secrets)?,
        targets: pairs.into_iter().enumerate().map(target).collect(),
        has_set: false,
        threads: threads.map(|count| count as usize),
        steps,
        rollback: settings.read(&options::ROLLBACK, scenario::command)?,
        on_failure,
        outputs: outputs(&settings)?,
        detail: detail(&settings)?,
        listen: settings.parse(&options::LISTEN, values::listen_address)?,
        window: settings.parse(&options::WINDOW, values::positive_duration)?.unwrap_or(DEFAULT_WINDOW),
        secrets,
        warnings,
    })
}

/// A plan with no targets yet, and what compiles them. `clusters` are those at the start.
pub fn compile_selection(
    selection: &Arc<Selection>,
    steps: Steps,
    clusters: &[ClusterLookup],
) -> Result<(Plan, Compiler), ConfigError> {
    let (member, scenario, mut flags) =
        (compiler::any_member(), &selection.scenario, selection.flags.clone());
    flags.set(&options::WORKLOAD, Node::flag(member.workload.to_string()));
    let stand_ins = clusters.iter().map(|own| Ok(vec![compiler::nowhere(own, &member)?; own.queries.len()]));
    let discovery =
        Discovery { clusters: stand_ins.collect::<Result<_, ConfigError>>()?, warnings: Vec::new() };
    let mut plan = compile_with(&flags, scenario.clone(), steps.clone(), Some(discovery))?;
    let listed = steps.listed(scenario, &mut Vec::new())?;
    let steps = listed.iter().map(|step| flags.over(&step.settings.over(&scenario.settings))).collect();
    let compiler = Compiler::new(selection, clusters, steps, &mut plan.secrets)?;
    Ok((Plan { targets: Vec::new(), has_set: true, ..plan }, compiler))
}

impl Steps {
    fn listed(
        self,
        scenario: &Scenario,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<scenario::Step>, ConfigError> {
        match self {
            Self::One(command) => {
                if !scenario.steps.is_empty() {
                    warnings.push(
                        "only the file's settings are used; `rollcheck run` plays its steps".to_owned(),
                    );
                }
                Ok(vec![scenario::Step { name: "check".to_owned(), command, settings: Settings::default() }])
            }
            Self::FromFile if scenario.steps.is_empty() => {
                Err(scenario
                    .error("the file has no steps; add some, or use it with `rollcheck check --file`"))
            }
            Self::FromFile => Ok(scenario.steps.clone()),
        }
    }
}

/// A step, and the split that it expects of each pair.
type StepWithSplits = (Step, Vec<Option<Split>>);

/// Flags win over a step's own keys, and those over the top of the file.
fn read_steps(
    listed: Vec<scenario::Step>,
    flags: &Settings,
    scenario: &Scenario,
    clusters: &[&str],
    pairs: &[Pair<'_>],
    mut size: TotalSize,
) -> Result<Vec<StepWithSplits>, ConfigError> {
    let mut count = |bytes: usize| size.add(bytes).map_err(|message| scenario.error(message));
    count(pairs.iter().flat_map(|pair| &pair.request.bearer).map(|bearer| bearer.authorization.len()).sum())?;
    // A report repeats the address and the split of each pair for each step.
    count(listed.len() * pairs.iter().map(|pair| pair.cluster.url.to_string().len()).sum::<usize>())?;
    let settings = |step: &scenario::Step| flags.over(&step.settings.over(&scenario.settings));
    count(listed.iter().map(|step| settings(step).size(|option| option.fits(Place::Step))).sum())?;
    let steps = listed.into_iter().enumerate().map(|(index, listed)| {
        let settings = settings(&listed);
        let (step, splits) = step::read(index, listed.name, listed.command, &settings, clusters, pairs)?;
        count(splits.iter().flatten().map(|split| split.to_string().len()).sum())?;
        Ok((step, splits))
    });
    steps.collect()
}

pub fn detail(settings: &Settings) -> Result<Detail, ConfigError> {
    Ok(match (settings.switch(&options::QUIET)?, settings.switch(&options::VERBOSE)?) {
        (true, _) => Detail::Quiet,
        (false, true) => Detail::Verbose,
        (false, false) => Detail::Normal,
    })
}

pub fn outputs(settings: &Settings) -> Result<Vec<Output>, ConfigError> {
    let formats = [
        (&options::JSON, Format::Json),
        (&options::JUNIT, Format::Junit),
        (&options::HTML, Format::Html),
        (&options::MARKDOWN, Format::Markdown),
        (&options::METRICS_FILE, Format::Metrics),
    ];
    let mut outputs: Vec<Output> = Vec::new();
    for (option, format) in formats {
        let Some(typed) = settings.text(option)? else { continue };
        let file = settings.path(option)?.filter(|_| typed != "-");
        if outputs.iter().any(|earlier| earlier.file == file) {
            let place = if file.is_some() { typed.as_str() } else { "standard output" };
            return Err(settings.error(option, format!("another report goes to {place} already")));
        }
        outputs.push(Output { format, file });
    }
    Ok(outputs)
}
