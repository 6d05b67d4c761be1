//! The finished records. Each is in memory until it has been stored, and a slow disk delays nothing else.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::task::{spawn_blocking, spawn_local};

use super::faults::{Cause, Faults};
use super::state_dir::{Revisions, StateDir};
use crate::model::limits;
use crate::report::{RecordKind, RecordSummary};

enum Place {
    /// The record stays in memory, because there is no directory or writing failed.
    Memory(Arc<str>),
    BeingWritten(Arc<str>),
    Disk,
}

struct Kept {
    summary: Rc<RecordSummary>,
    bytes: u64,
    place: Place,
}

pub struct Archive {
    /// Oldest first.
    kept: RefCell<VecDeque<Kept>>,
    directory: Option<StateDir>,
    /// Held while the disk is written to. The lock is fair, so files are written in order.
    turn: Mutex<()>,
    /// How many changes of the directory have been asked for and have not ended.
    pending_changes: Cell<usize>,
    faults: Faults,
}

impl Archive {
    pub fn new(directory: Option<StateDir>, stored: Vec<(RecordSummary, u64)>, faults: Faults) -> Rc<Self> {
        let kept = stored.into_iter().map(|(summary, bytes)| Kept {
            summary: summary.into(),
            bytes,
            place: Place::Disk,
        });
        Rc::new(Self {
            kept: RefCell::new(kept.collect()),
            directory,
            turn: Mutex::new(()),
            pending_changes: Cell::new(0),
            faults,
        })
    }

    /// Newest first.
    pub fn summaries(&self) -> Vec<Rc<RecordSummary>> {
        self.kept.borrow().iter().rev().map(|kept| kept.summary.clone()).collect()
    }

    /// `None` if no such record is kept.
    pub async fn json(&self, id: &str) -> Option<io::Result<Arc<str>>> {
        if let Place::Memory(json) | Place::BeingWritten(json) =
            &self.kept.borrow().iter().find(|kept| kept.summary.record.id == id)?.place
        {
            return Some(Ok(json.clone()));
        }
        let (directory, id) = (self.directory.clone()?, id.to_owned());
        Some(off_thread(move || directory.read(&id)).await.map(Arc::from))
    }

    pub fn add(self: &Rc<Self>, summary: Rc<RecordSummary>, json: Arc<str>) {
        let (id, bytes) = (summary.record.id.clone(), json.len() as u64);
        let place = if self.directory.is_some() { Place::BeingWritten } else { Place::Memory };
        self.kept.borrow_mut().push_back(Kept { summary, bytes, place: place(json.clone()) });
        self.drop_the_oldest();
        let (own_id, own_json) = (id.clone(), json.clone());
        self.on_disk(
            move |directory| directory.write(&own_id, &own_json),
            move |archive, is_written| {
                if let Some(kept) =
                    archive.kept.borrow_mut().iter_mut().rfind(|kept| kept.summary.record.id == id)
                {
                    kept.place = if is_written { Place::Disk } else { Place::Memory(json) };
                }
                archive.drop_the_oldest();
            },
        );
    }

    pub fn keep_revisions(self: &Rc<Self>, revisions: Revisions) {
        self.on_disk(move |directory| directory.write_revisions(&revisions), |_, _| {});
    }

    /// Waits for the writes that have been asked for.
    pub async fn flush(&self) {
        while self.pending_changes.get() > 0 {
            // The runtime starts only some of the spawned tasks at each yield.
            tokio::task::yield_now().await;
            drop(self.turn.lock().await);
        }
    }

    fn drop_the_oldest(self: &Rc<Self>) {
        let mut kept = self.kept.borrow_mut();
        let is_in_memory = |kept: &Kept| matches!(kept.place, Place::Memory(_));
        while kept.iter().filter(|own| is_in_memory(own)).count() > limits::RECORDS_IN_MEMORY
            && let Some(at) = next_to_drop(&kept, is_in_memory)
        {
            kept.remove(at);
        }
        // A record that could not be written must not push out one that was.
        let stored = |kept: &VecDeque<Kept>| -> (usize, u64) {
            let on_disk = kept.iter().filter(|own| matches!(own.place, Place::Disk));
            (on_disk.clone().count(), on_disk.map(|own| own.bytes).sum())
        };
        while let (count, bytes) = stored(&kept)
            && (count > limits::STORED_RECORDS || bytes > limits::STORED_RECORD_BYTES)
            && let Some(at) = next_to_drop(&kept, |own| matches!(own.place, Place::Disk))
            && let Some(oldest) = kept.remove(at)
        {
            let id = oldest.summary.record.id.clone();
            self.on_disk(move |directory| directory.remove(&id), |_, _| {});
        }
    }

    /// Does nothing without a directory. `then` is told whether the change was made.
    fn on_disk(
        self: &Rc<Self>,
        change: impl FnOnce(&StateDir) -> io::Result<()> + Send + 'static,
        then: impl FnOnce(&Rc<Self>, bool) + 'static,
    ) {
        let (Some(directory), archive) = (self.directory.clone(), self.clone()) else { return };
        self.pending_changes.update(|count| count + 1);
        spawn_local(async move {
            let _turn = archive.turn.lock().await;
            let outcome = off_thread(move || change(&directory)).await;
            if let Err(error) = &outcome {
                archive.faults.note(Cause::StateDir, &format!("--state-dir cannot be written: {error}"));
            }
            then(&archive, outcome.is_ok());
            archive.pending_changes.update(|count| count - 1);
        });
    }
}

/// The index of the oldest candidate or, if most candidates are disruptions, of the oldest disruption.
/// Otherwise one outage of many targets would evict every rollout's record.
fn next_to_drop(kept: &VecDeque<Kept>, is_candidate: impl Fn(&Kept) -> bool) -> Option<usize> {
    let candidates = || (0..kept.len()).filter(|&at| is_candidate(&kept[at]));
    let disruptions = || candidates().filter(|&at| kept[at].summary.record.kind == RecordKind::Disruption);
    if 2 * disruptions().count() > candidates().count() { disruptions().next() } else { candidates().next() }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    spawn_blocking(work).await?
}
