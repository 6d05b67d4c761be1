//! `report`: renders stored reports again, and merges those of several probers.

pub mod footprint;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use self::footprint::Footprint;
use super::error::CliError;

use crate::config::{self, ConfigError, Settings};
use crate::model::plan::Format;
use crate::model::{encoding, limits};
use crate::report;
use crate::terminal::outputs::Outputs;

/// Returns the exit code.
pub fn render_again(paths: &[&PathBuf], flags: &Settings) -> Result<u8, CliError> {
    let wanted = config::outputs(flags)?;
    let outputs = Outputs::check(&wanted, config::detail(flags)?)?;
    if let Some(path) = paths.iter().find(|path| outputs.would_lose(path)) {
        return Err(about(path, "another format would be written over this report").into());
    }
    let formats: Vec<Format> = wanted.iter().map(|output| output.format).collect();
    let stored = paths.iter().zip(read_all(paths, &formats)?);
    let reports = stored.map(|(path, bytes)| report::parse(&bytes).map_err(|error| about(path, error)));
    let report = report::merge(reports.collect::<Result<_, _>>()?)
        .map_err(|error| ConfigError::new(error.to_string()))?;
    let code = outputs.write(&report);
    outputs.show(|text| text.report(&report));
    Ok(code)
}

/// Every file is measured before any is parsed, so that too much is refused soon.
fn read_all(paths: &[&PathBuf], formats: &[Format]) -> Result<Vec<Vec<u8>>, ConfigError> {
    let (mut files, mut total) = (Vec::new(), 0);
    for path in paths {
        let bytes = encoding::read(path, limits::REPORT_BYTES).map_err(|error| about(path, error))?;
        total += bytes.len() as u64;
        if total > limits::REPORT_BYTES {
            let limit = limits::REPORT_BYTES >> 20;
            return Err(about(
                path,
                format!("the reports together are larger than the limit of {limit} MiB"),
            ));
        }
        files.push(bytes);
    }
    let mut footprint = Footprint::new(formats, paths.len() > 1);
    for (path, bytes) in paths.iter().zip(&files) {
        let text = encoding::decode(bytes).map_err(|error| about(path, error))?;
        footprint.add(&text).map_err(|error| about(path, error))?;
    }
    Ok(files)
}

fn about(path: &Path, cause: impl Display) -> ConfigError {
    ConfigError::new(format!("{}: {cause}", path.display()))
}
