//! Reads a scenario file into settings and steps, refusing every key that it does not know.

use std::path::{Path, PathBuf};

use super::{section, yaml};
use crate::config::options::Place;
use crate::config::requests::named_request::{self, NamedRequest};
use crate::config::sets::workloads::{self, Entry};
use crate::config::size;
use crate::config::sources::node::{ConfigError, Node, Origin, Value};
use crate::config::sources::settings::Settings;
use crate::model::plan::Command;
use crate::model::{encoding, limits};

pub const FORMAT_VERSION: &str = "1";

#[derive(Clone, Debug, Default)]
pub struct Scenario {
    pub settings: Settings,
    pub requests: Vec<NamedRequest>,
    pub workloads: Vec<Entry>,
    pub steps: Vec<Step>,
    pub on_failure: Option<Command>,
    /// Where an error about the file as a whole points.
    start: Option<Origin>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub name: String,
    pub command: Option<Command>,
    pub settings: Settings,
}

impl Scenario {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let bytes = encoding::read(path, limits::SCENARIO_BYTES)
            .map_err(|error| ConfigError::new(format!("{}: {error}", path.display())))?;
        let text = encoding::decode(&bytes).map_err(|error| {
            ConfigError::at(
                Origin::File { path: path.into(), line: error.line, column: error.column },
                error.to_string(),
            )
        })?;
        Self::parse(&text, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let document = yaml::parse(text, path)?;
        // Before any other key, which a later format may have added.
        if let Some((_, version)) =
            section::entries(&document)?.iter().find(|(key, _)| key.literal().ok() == Some("version"))
            && version.text()?.trim_end_matches(".0") != FORMAT_VERSION
        {
            return Err(version.error(format!("this rollcheck reads scenario version {FORMAT_VERSION} only")));
        }
        let (settings, [_, requests, workloads, steps, on_failure]) = section::read(
            &document,
            Place::Top,
            ["version", "requests", "workloads", "steps", "on_failure"],
        )?;
        let steps = match steps {
            Some(Node { value: Value::List(steps), .. }) if !steps.is_empty() => steps
                .iter()
                .enumerate()
                .map(|(index, node)| step(node, index + 1))
                .collect::<Result<_, _>>()?,
            Some(other) => {
                return Err(other.error("steps is a list of at least one step, each starting with \"- \""));
            }
            None => Vec::new(),
        };
        Ok(Self {
            settings,
            requests: requests.map(named_request::read).transpose()?.unwrap_or_default(),
            workloads: workloads.map(workloads::entries).transpose()?.unwrap_or_default(),
            steps,
            on_failure: on_failure.map(command).transpose()?,
            start: Some(document.origin.clone()),
        })
    }

    /// For a mistake that has no one place.
    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError::at(self.start.clone().unwrap_or(Origin::Flag), message)
    }
}

fn step(node: &Node, number: usize) -> Result<Step, ConfigError> {
    let (settings, [name, run]) = section::read(node, Place::Step, ["name", "run"])?;
    let checked =
        |name: &str| size::check_name("a step's name", name, size::STEP_NAME_BYTES).map(|()| name.to_owned());
    let name = name.map_or_else(|| Ok(format!("step {number}")), |name| name.parse(checked))?;
    Ok(Step { name, command: run.map(command).transpose()?, settings })
}

pub fn command(node: &Node) -> Result<Command, ConfigError> {
    let script = node.literal()?;
    if script.trim().is_empty() {
        return Err(node.error("the command is empty"));
    }
    Ok(Command::Shell { script: script.to_owned(), folder: PathBuf::from(".").join(node.folder()) })
}
