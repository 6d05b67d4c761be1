//! `--state-dir`: a JSON report for each record, and the revisions that need no further record.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, io::ErrorKind};

use crate::model::limits;
use crate::report::{self, RecordSummary};

const REVISIONS: &str = "revisions";
const UNFINISHED: &str = ".unfinished-";

/// The last recorded revision of each target, as `REVISION UID`, by the target's name.
pub type Revisions = BTreeMap<String, String>;

#[derive(Clone)]
pub struct StateDir(PathBuf);

#[derive(Default)]
pub struct Contents {
    /// Each record's summary and file size, oldest first.
    pub records: Vec<(RecordSummary, u64)>,
    /// `None` unless an earlier process has stored them.
    pub revisions: Option<Revisions>,
    /// A line for each file that cannot be used. Those files are left as they are.
    pub damaged: Vec<String>,
}

impl StateDir {
    pub fn open(path: &Path) -> io::Result<(Self, Contents)> {
        let explain = |error: io::Error| {
            io::Error::new(error.kind(), format!("--state-dir {} cannot be used: {error}", path.display()))
        };
        let files = fs::create_dir_all(path).and_then(|()| fs::read_dir(path)).map_err(explain)?;
        let mut contents = Contents::default();
        for file in files {
            let file = file.map_err(explain)?;
            if let Err(error) = contents.take_in(&file.path(), &file.file_name().to_string_lossy()) {
                contents.damaged.push(format!("{} is left out: {error}", file.path().display()));
            }
        }
        contents.records.sort_by_key(|(summary, _)| summary.record.started_at);
        Ok((Self(path.to_owned()), contents))
    }

    pub fn read(&self, id: &str) -> io::Result<String> {
        fs::read_to_string(self.file(id))
    }

    pub fn write(&self, id: &str, json: &str) -> io::Result<()> {
        self.write_whole(&self.file(id), json.as_bytes())
    }

    pub fn write_revisions(&self, revisions: &Revisions) -> io::Result<()> {
        self.write_whole(&self.0.join(REVISIONS), &serde_json::to_vec_pretty(revisions)?)
    }

    pub fn remove(&self, id: &str) -> io::Result<()> {
        fs::remove_file(self.file(id))
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    fn file(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }

    fn write_whole(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&self.0)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }
}

impl Contents {
    fn take_in(&mut self, path: &Path, name: &str) -> io::Result<()> {
        if name.starts_with(UNFINISHED) {
            fs::remove_file(path)?;
        } else if name == REVISIONS {
            self.revisions = Some(serde_json::from_slice(&fs::read(path)?)?);
        } else if let Some(id) = name.strip_suffix(".json") {
            let bytes = fs::metadata(path)?.len();
            if bytes > limits::STORED_RECORD_BYTES {
                return Err(io::Error::other("it is too large to be a record"));
            }
            let report = report::parse(&fs::read(path)?).map_err(io::Error::other)?;
            let summary = RecordSummary::of(&report).filter(|summary| summary.record.id == id);
            self.records.push((summary.ok_or(io::Error::other("it is not the record of that name"))?, bytes));
        }
        Ok(())
    }
}
