//! Writes a report in each format that was asked for, and as text for people.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::console;
use crate::model::plan::{Detail, Format, Output};
use crate::model::verdict::{Verdict, exit};
use crate::render::{Text, metrics};
use crate::report::{self, Report};

/// The umask is applied to this, as for any other new file.
const NEW_FILE_MODE: u32 = 0o666;

#[derive(Debug)]
pub enum UnwritableReport {
    Refused {
        path: PathBuf,
        cause: io::Error,
    },
    /// Another report goes to the same file, under whichever name.
    Taken(PathBuf),
}

pub struct Outputs {
    outputs: Vec<Output>,
    /// Quiet also once [`Self::write`] has shown a verdict other than the one that its caller holds.
    detail: Cell<Detail>,
}

/// Where one format goes.
#[derive(Eq, PartialEq)]
enum Place {
    StandardOutput,
    StandardError,
    /// A device, a pipe or an open descriptor. What it has been given cannot be taken back.
    Stream(PathBuf),
    /// Behind any links. It is replaced whole.
    File(PathBuf),
}

impl Outputs {
    /// Fails now, not after the rollout, if a file cannot be created, or one report would replace another.
    pub fn check(outputs: &[Output], detail: Detail) -> Result<Self, UnwritableReport> {
        let places: Vec<Place> = outputs.iter().map(Place::of).collect();
        for (index, (output, place)) in outputs.iter().zip(&places).enumerate() {
            let path = output.file.as_deref().unwrap_or(place.path());
            let checked = match place {
                _ if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                    Err(io::ErrorKind::IsADirectory.into())
                }
                _ if places[..index].iter().any(|earlier| earlier.clashes_with(place)) => {
                    return Err(UnwritableReport::Taken(path.to_owned()));
                }
                Place::File(path) => temporary_beside(path).map(drop),
                _ => Ok(()),
            };
            checked.map_err(|cause| UnwritableReport::Refused { path: path.to_owned(), cause })?;
        }
        Ok(Self { outputs: outputs.to_vec(), detail: detail.into() })
    }

    /// Whether a format other than JSON would take the place of this stored report.
    pub fn would_lose(&self, stored: &Path) -> bool {
        let mut others = self.outputs.iter().filter(|output| output.format != Format::Json).map(Place::of);
        others.any(|place| matches!(&place, Place::File(path) if is_same_file(path, stored)))
    }

    /// Shows text on standard output, or on standard error if a report goes there.
    pub fn show(&self, render: impl FnOnce(Text) -> String) {
        let detail = self.detail.get();
        if detail == Detail::Quiet {
        } else if self.outputs.iter().any(|output| Place::of(output) == Place::StandardOutput) {
            console::write(&render(Text { detail, colour: console::has_colour(&io::stderr()) }));
        } else {
            console::print(&render(Text { detail, colour: console::has_colour(&io::stdout()) }));
        }
    }

    /// Returns the exit code: the report's, but no pass if a format could not be written. The other
    /// formats then say so too.
    pub fn write(&self, report: &Report) -> u8 {
        let mut left: Vec<(Format, Place)> =
            self.outputs.iter().map(|output| (output.format, Place::of(output))).collect();
        // A stream cannot be corrected, so streams come after files, and JSON is the last of them.
        left.sort_by_key(|(format, place)| (!place.is_file(), *format == Format::Json));
        let (mut report, mut next) = (Cow::Borrowed(report), 0);
        while let Some((format, place)) = left.get(next) {
            let Err(error) = place.write(&rendered(&report, *format)) else {
                next += 1;
                continue;
            };
            let fault = format!("the report could not be written to {place}: {error}");
            console::error(&fault);
            left.remove(next);
            if report.verdict == Verdict::Pass {
                withdraw_pass(report.to_mut(), fault);
                let written: Vec<_> = left.drain(..std::mem::take(&mut next)).collect();
                left.splice(..0, written.into_iter().filter(|(_, place)| place.is_file()));
            }
        }
        if let Cow::Owned(report) = &report {
            self.show(|text| text.closing(report));
            self.detail.set(Detail::Quiet);
        }
        report.exit_code.unwrap_or(report.verdict.exit_code())
    }
}

fn rendered(report: &Report, format: Format) -> String {
    match format {
        Format::Json => report::json(report),
        Format::Junit => crate::render::junit(report),
        Format::Html => crate::render::html(report),
        Format::Markdown => crate::render::markdown(report),
        Format::Metrics => metrics::of_report(report),
    }
}

fn withdraw_pass(report: &mut Report, reason: String) {
    (report.verdict, report.exit_code) = (Verdict::Inconclusive, Some(exit::INCONCLUSIVE));
    if let Some(last) = report.steps.last_mut() {
        last.verdict = Verdict::Inconclusive;
        last.reasons.push(reason);
    }
}

impl Place {
    fn of(Output { file, .. }: &Output) -> Self {
        let Some(path) = file else { return Self::StandardOutput };
        let is_any_of = |names: [&str; 3]| names.iter().any(|name| path == Path::new(name));
        let is_descriptor = ["/dev/fd", "/proc"].iter().any(|prefix| path.starts_with(prefix));
        match fs::metadata(path) {
            // Opened anew, a redirected stream would have two offsets, and text would overwrite the report.
            _ if is_any_of(["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"]) => Self::StandardOutput,
            _ if is_any_of(["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"]) => Self::StandardError,
            Ok(metadata) if is_descriptor || !metadata.is_file() => Self::Stream(path.clone()),
            _ => Self::File(resolved(path)),
        }
    }

    fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    fn path(&self) -> &Path {
        match self {
            Self::StandardOutput => Path::new("/dev/stdout"),
            Self::StandardError => Path::new("/dev/stderr"),
            Self::Stream(path) | Self::File(path) => path,
        }
    }

    /// Whether one report would replace the other or, on standard output, run into it.
    fn clashes_with(&self, other: &Self) -> bool {
        if self.is_file() || other.is_file() {
            is_same_file(self.path(), other.path())
        } else {
            *self == Self::StandardOutput && self == other
        }
    }

    fn write(&self, text: &str) -> io::Result<()> {
        match self {
            Self::StandardOutput => print(text),
            Self::StandardError => io::stderr().write_all(text.as_bytes()),
            Self::Stream(path) => File::options().append(true).open(path)?.write_all(text.as_bytes()),
            Self::File(path) => save(path, text),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StandardOutput => f.write_str("standard output"),
            _ => self.path().display().fmt(f),
        }
    }
}

pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

/// A reader sees the old file or the whole new one, never a part.
fn save(path: &Path, text: &str) -> io::Result<()> {
    let mut temporary = temporary_beside(path)?;
    temporary.write_all(text.as_bytes())?;
    temporary.as_file().sync_all()?;
    match temporary.persist(path) {
        // A file that is mounted into a container cannot be replaced, only overwritten.
        Err(refusal) if refusal.error.kind() == io::ErrorKind::ResourceBusy => fs::write(path, text),
        persisted => persisted.map(drop).map_err(io::Error::from),
    }
}

/// Without links or dots, as far as the file or its folder exists.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || Some(fs::canonicalize(folder_of(path)).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
    a == b || identity(a).is_some_and(|own| Some(own) == identity(b))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let permissions =
        fs::metadata(path).map_or(Permissions::from_mode(NEW_FILE_MODE), |old| old.permissions());
    tempfile::Builder::new().prefix(".rollcheck-").permissions(permissions).tempfile_in(folder_of(path))
}
