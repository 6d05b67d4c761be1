//! The records of `serve`: kept, counted, told to others, and served.

mod archive;
mod delivery;
mod faults;
pub mod routes;
mod state_dir;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use tokio::sync::mpsc::Sender;

use self::archive::Archive;
use self::delivery::EventJob;
use self::faults::{Cause, Faults};
use self::state_dir::{Contents, Revisions, StateDir};
use crate::decide::monitor::{Monitor, NewLosses};
use crate::model::plan::{Plan, TargetId};
use crate::model::time::Moment;
use crate::render::metrics::{self, RolloutCounts};
use crate::render::redaction::Redact;
use crate::report::{self, RecordKind, RecordSummary, Report};

pub struct Records {
    archive: Rc<Archive>,
    counts: RefCell<HashMap<TargetId, RolloutCounts>>,
    /// The revisions as last stored.
    revisions: RefCell<Option<Revisions>>,
    notifier: Option<Sender<Rc<RecordSummary>>>,
    event_writer: Option<Sender<EventJob>>,
    faults: Faults,
    prober: String,
    log: Box<dyn Fn(&str)>,
}

impl Records {
    /// `log` is given a line for each record, and `warn` one for each fault.
    pub fn open(
        plan: &Plan,
        prober: String,
        log: impl Fn(&str) + 'static,
        warn: impl Fn(&str) + 'static,
    ) -> io::Result<Rc<Self>> {
        let (recording, secrets) = (&plan.recording, plan.secrets.clone());
        let faults = Faults::new(move |message| warn(&secrets.hide(message)));
        let (directory, contents) = recording.state_dir.as_deref().map(StateDir::open).transpose()?.unzip();
        let Contents { records, revisions, damaged } = contents.unwrap_or_default();
        damaged.iter().for_each(|line| faults.note(Cause::StateDir, line));
        let rollouts = records.iter().filter(|(summary, _)| summary.record.kind == RecordKind::Rollout);
        let counts = rollouts.map(|(summary, _)| {
            (summary.record.target(), RolloutCounts { latest: summary.verdict, ..RolloutCounts::default() })
        });
        Ok(Rc::new(Self {
            counts: RefCell::new(counts.collect()),
            archive: Archive::new(directory, records, faults.clone()),
            revisions: RefCell::new(revisions),
            notifier: recording.notify.clone().map(|receiver| delivery::notifier(receiver, faults.clone())),
            event_writer: recording.writes_events.then(|| delivery::event_writer(faults.clone())),
            faults,
            prober,
            log: Box::new(log),
        }))
    }

    /// Tells the monitor which revisions had their records before this process began.
    pub fn resume(&self, monitor: &mut Monitor) {
        if let Some(revisions) = &*self.revisions.borrow() {
            monitor.resume(revisions);
        }
    }

    /// Takes the records that have ended by now.
    pub fn advance(&self, monitor: &mut Monitor, now: Moment) {
        for report in monitor.advance(now) {
            self.add(report, monitor);
        }
        let NewLosses { api, selection } = monitor.take_new_losses();
        api.iter().for_each(|loss| self.faults.note(Cause::Api, loss));
        selection.iter().for_each(|loss| self.faults.note(Cause::Selection, loss));
        self.keep_revisions(monitor);
    }

    fn keep_revisions(&self, monitor: &mut Monitor) {
        let is_new = |revisions: &Revisions| self.revisions.borrow().as_ref() != Some(revisions);
        if let Some(revisions) = monitor.changed_revisions().filter(is_new) {
            self.counts.borrow_mut().retain(|id, _| monitor.target(id).is_some());
            self.archive.keep_revisions(revisions.clone());
            self.revisions.replace(Some(revisions));
        }
    }

    /// Stores the running records that have failed, and their revisions. The next process records the other
    /// running rollouts.
    pub async fn close(&self, monitor: &RefCell<Monitor>, now: Moment) {
        let reports = monitor.borrow_mut().finish_all(now);
        for report in reports {
            self.add(report, &monitor.borrow());
        }
        self.keep_revisions(&mut monitor.borrow_mut());
        self.archive.flush().await;
    }

    pub fn metrics(&self, monitor: &Monitor, now: Moment) -> String {
        let (counts, targets) = (self.counts.borrow(), monitor.plan.targets.iter());
        let workloads = targets.filter(|target| target.id.workload.is_some());
        let counts =
            workloads.map(|target| (&target.id, counts.get(&target.id).cloned().unwrap_or_default()));
        metrics::of_records(counts, &monitor.running_records(now), &self.faults.counts())
    }

    /// The summaries of all records, running ones included, newest first.
    fn summaries(&self, monitor: &Monitor, now: Moment) -> Vec<Rc<RecordSummary>> {
        let running =
            monitor.running_records(now).into_iter().map(|record| Rc::new(RecordSummary::running(record)));
        let mut summaries: Vec<_> = running.chain(self.archive.summaries()).collect();
        summaries.sort_by_key(|summary| std::cmp::Reverse(summary.record.started_at));
        summaries
    }

    fn add(&self, report: Report, monitor: &Monitor) {
        let report = Report { prober: self.prober.clone(), ..report }.redacted(&monitor.plan.secrets);
        let Some(summary) = RecordSummary::of(&report).map(Rc::new) else { return };
        let id = summary.record.target();
        (self.log)(&format!("{} {}", summary.record.id, summary.in_a_line()));
        if summary.record.kind == RecordKind::Rollout {
            self.counts.borrow_mut().entry(id.clone()).or_default().add(report.verdict);
        }
        self.archive.add(summary.clone(), report::json(&report).into());
        let notifier =
            self.notifier.as_ref().filter(|_| monitor.plan.recording.notify_on.contains(&report.verdict));
        if notifier.is_some_and(|queue| queue.try_send(summary.clone()).is_err()) {
            self.faults
                .note(Cause::Notify, &format!("too many messages wait to send the {}", summary.subject()));
        }
        if let Some((queue, target)) = self.event_writer.as_ref().zip(monitor.target(&id)) {
            let status = target.workload_state.rollout.as_ref().and_then(|rollout| rollout.status.as_ref());
            let job = (summary.clone(), target.spec.clone(), status.and_then(|status| status.uid.clone()));
            if queue.try_send(job).is_err() {
                self.faults
                    .note(Cause::Events, &format!("too many Events wait to write the {}", summary.subject()));
            }
        }
    }
}
