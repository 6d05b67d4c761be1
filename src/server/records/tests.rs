use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use super::*;
use crate::decide::monitor::examples::set_of;
use crate::decide::observer::Observer;
use crate::model::limits;
use crate::model::plan::{LeftOut, Unjudged};
use crate::model::replica::Replica;
use crate::model::rollout::{Obstacle, WorkloadStatus};
use crate::model::time::Epoch;
use crate::model::verdict::Verdict;
use crate::model::workload_state::ClusterEvent;
use crate::report::{Record, examples};

/// The record is a disruption if its ID starts with `outage`, and otherwise a rollout.
fn record(id: &str) -> (Rc<RecordSummary>, std::sync::Arc<str>) {
    let kind = if id.starts_with("outage") { RecordKind::Disruption } else { RecordKind::Rollout };
    let report = Report {
        record: Some(Record { id: id.to_owned(), kind, ..Record::default() }),
        ..examples::passing()
    };
    (RecordSummary::of(&report).unwrap().into(), report::json(&report).into())
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, future)
}

/// Adds records `0` and up to an archive in that folder, after `prepare`. Returns those kept, and the faults.
fn fill(folder: Option<&Path>, count: usize, prepare: impl FnOnce()) -> (Vec<String>, Vec<String>) {
    let lines = Rc::new(RefCell::new(Vec::new()));
    let faults = Faults::new({
        let lines = lines.clone();
        move |line| lines.borrow_mut().push(line.to_owned())
    });
    let archive = Archive::new(folder.map(|path| StateDir::open(path).unwrap().0), Vec::new(), faults);
    prepare();
    let ids = block_on(async {
        for (summary, json) in (0..count).map(|number| record(&number.to_string())) {
            archive.add(summary, json);
            archive.flush().await;
        }
        archive.flush().await;
        let ids: Vec<String> = archive.summaries().iter().map(|summary| summary.record.id.clone()).collect();
        assert_eq!(archive.json(&ids[0]).await.unwrap().unwrap(), record(&ids[0]).1);
        ids
    });
    (ids, lines.take())
}

#[test]
fn memory_keeps_the_latest_hundred() {
    let (ids, faults) = fill(None, 130, || {});
    assert_eq!((ids.len(), &*ids[0], &*ids[99], faults.len()), (100, "129", "30", 0));
}

#[test]
fn an_outage_of_many_targets_does_not_evict_the_records_of_rollouts() {
    let archive = Archive::new(None, Vec::new(), Faults::new(|_| {}));
    let add = |name: &str, count: usize| {
        for (summary, json) in (0..count).map(|number| record(&format!("{name}-{number}"))) {
            archive.add(summary, json);
        }
    };
    let is_kept = |id: &str| archive.summaries().iter().any(|summary| summary.record.id == id);
    add("early", 10);
    add("outage", 200);
    assert_eq!(["early-0", "outage-109", "outage-110"].map(is_kept), [true, false, true]);
    // Once half of the records are rollouts, the oldest record of either kind goes first.
    add("late", 45);
    assert_eq!(["early-4", "early-5", "outage-150"].map(is_kept), [false, true, true]);
}

#[test]
fn a_flush_waits_for_every_write() {
    let folder = tempfile::tempdir().unwrap();
    let archive =
        Archive::new(Some(StateDir::open(folder.path()).unwrap().0), Vec::new(), Faults::new(|_| {}));
    block_on(async {
        for (summary, json) in (0..100).map(|number| record(&number.to_string())) {
            archive.add(summary, json);
        }
        archive.flush().await;
    });
    assert!(folder.path().join("99.json").exists());
}

#[test]
fn a_folder_keeps_the_latest_thousand() {
    let folder = tempfile::tempdir().unwrap();
    let (ids, faults) = fill(Some(folder.path()), limits::STORED_RECORDS + 2, || {});
    assert_eq!((ids.len(), faults.len()), (limits::STORED_RECORDS, 0));
    assert_eq!(["1.json", "2.json"].map(|name| folder.path().join(name).exists()), [false, true]);
}

#[test]
fn a_record_that_cannot_be_written_is_a_fault_and_stays_in_memory() {
    let folder = tempfile::tempdir().unwrap();
    let (ids, faults) = fill(Some(folder.path()), 2, || std::fs::remove_dir(folder.path()).unwrap());
    assert_eq!((ids.len(), faults.len()), (2, 2), "{faults:?}");
}

#[test]
fn a_damaged_file_is_left_alone_and_costs_no_other_record() {
    let folder = tempfile::tempdir().unwrap();
    fill(Some(folder.path()), 2, || {});
    let json = record("cut").1;
    for (name, text) in
        [("cut.json", &json[..500]), ("copy.json", &json), (".unfinished-1", "{"), ("revisions", "")]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let contents = StateDir::open(folder.path()).unwrap().1;
    assert_eq!((contents.records.len(), contents.damaged.len()), (2, 3), "{:?}", contents.damaged);
    assert_eq!(["cut.json", ".unfinished-1"].map(|name| folder.path().join(name).exists()), [true, false]);
}

#[test]
fn text_from_clusters_and_servers_stays_text_on_the_page() {
    let report = examples::hostile();
    let hostile = || examples::HOSTILE.to_owned();
    let record = Record { id: hostile(), cluster: hostile(), images: vec![hostile()], ..Record::default() };
    let summary = RecordSummary::of(&Report { record: Some(record), ..report.clone() }).unwrap();
    let page = crate::render::overview(&report.steps[1].clusters, &[&summary]);
    assert!(page.contains("script") && !page.contains("<script"), "{page}");
}

#[test]
fn only_a_report_that_serve_shows_links_to_the_overview() {
    let report = examples::passing();
    let pages = [crate::render::record_page(&report), crate::render::html(&report)];
    assert_eq!(pages.map(|page| page.contains(r#"href="../""#)), [true, false]);
}

/// The records and the monitor of a `serve` that sends no request.
struct Serve {
    records: Rc<Records>,
    monitor: RefCell<Monitor>,
    warnings: Rc<RefCell<Vec<String>>>,
    now: Moment,
}

impl Serve {
    fn start(workloads: &[&str], state_dir: Option<&Path>) -> Self {
        let mut plan = set_of(workloads, "");
        plan.recording.state_dir = state_dir.map(Path::to_owned);
        let warnings = Rc::new(RefCell::new(Vec::new()));
        let warn = {
            let warnings = warnings.clone();
            move |line: &str| warnings.borrow_mut().push(line.to_owned())
        };
        let records = Records::open(&plan, "prober".to_owned(), |_| {}, warn).unwrap();
        let mut monitor = Monitor::new(&plan, Epoch::default());
        records.resume(&mut monitor);
        Self { records, monitor: RefCell::new(monitor), warnings, now: Moment::from_secs(1.0) }
    }

    /// Gives the event to the target with that index.
    fn tell(&mut self, target: usize, event: ClusterEvent) {
        let monitor = self.monitor.get_mut();
        let id = monitor.plan.targets[target].id.clone();
        monitor.on_cluster_event(&id, event, self.now);
    }

    /// Reports that the target has this revision and one ready pod.
    fn read(&mut self, target: usize, revision: &str, obstacle: Option<Obstacle>) {
        let pod = Replica { is_of_workload: true, ready: true, ..Replica::default() };
        let status =
            WorkloadStatus { revision: Some(revision.to_owned()), obstacle, ..WorkloadStatus::default() };
        let now = self.now;
        for event in
            [ClusterEvent::Workload(status, now), ClusterEvent::Pods(vec![pod]), ClusterEvent::Confirmed(now)]
        {
            self.tell(target, event);
        }
    }

    fn leave_out(&mut self, entries: &[(Unjudged, &str)]) {
        let left_out = entries
            .iter()
            .map(|(subject, reason)| LeftOut { subject: subject.clone(), reason: reason.to_string() });
        self.monitor.get_mut().on_selection(left_out.collect(), self.now);
    }

    /// Handles what has been reported, and lets a second pass. Returns the new warnings.
    fn advance(&mut self) -> Vec<String> {
        self.records.advance(self.monitor.get_mut(), self.now);
        self.now = self.now + Duration::from_secs(1);
        self.warnings.take()
    }

    fn faults(&self, cause: &str) -> u64 {
        self.records.faults.counts()[cause]
    }
}

#[test]
fn a_stop_stores_the_revision_of_a_failing_rollout_and_of_no_other() {
    let folder = tempfile::tempdir().unwrap();
    block_on(async {
        let mut serve = Serve::start(&["api", "web"], Some(folder.path()));
        (0..2).for_each(|target| serve.read(target, "1", None));
        serve.advance();
        for _ in 0..5 {
            serve.read(0, "2", Some(Obstacle::OldPods));
            serve.read(1, "2", Some(Obstacle::DeadlineExceeded));
            serve.advance();
        }
        assert_eq!(serve.monitor.get_mut().running_records(serve.now).len(), 2);
        serve.records.close(&serve.monitor, serve.now).await;
    });
    let Contents { records, revisions, .. } = StateDir::open(folder.path()).unwrap().1;
    assert_eq!(Vec::from_iter(records.iter().map(|(summary, _)| summary.verdict)), [Some(Verdict::Fail)]);
    assert_eq!(Vec::from_iter(revisions.unwrap().into_values()), ["1", "2"]);
}

#[test]
fn the_first_workload_of_a_set_gets_a_record_if_it_is_installed_while_serve_is_down() {
    let (fresh, used) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    block_on(async {
        let mut earlier = Serve::start(&[], Some(used.path()));
        earlier.advance();
        earlier.records.archive.flush().await;
        for (folder, records) in [(&fresh, 0), (&used, 1)] {
            let mut serve = Serve::start(&["web"], Some(folder.path()));
            serve.read(0, "1", None);
            serve.advance();
            assert_eq!(serve.monitor.get_mut().running_records(serve.now).len(), records);
            serve.records.archive.flush().await;
        }
    });
}

#[test]
fn each_loss_of_the_api_is_reported_once_though_the_set_is_empty() {
    let mut serve = Serve::start(&[], None);
    for losses in 1..=2 {
        serve.leave_out(&[(Unjudged::Unlisted("a".into()), "refused")]);
        assert_eq!(serve.advance(), ["new workloads in a cannot be listed: refused"]);
        serve.leave_out(&[(Unjudged::Unlisted("a".into()), "no answer")]);
        assert!(serve.advance().is_empty());
        serve.leave_out(&[]);
        assert!(serve.advance().is_empty());
        assert_eq!(serve.faults("api"), losses);
    }
}

#[test]
fn a_target_whose_service_is_gone_does_not_hide_a_later_loss_of_the_api() {
    let mut serve = Serve::start(&["old", "web", "api"], None);
    serve.tell(0, ClusterEvent::Lost("there is no Service shop/old".to_owned()));
    assert_eq!(
        serve.advance(),
        ["the state of a/shop/deployment/old is unknown: there is no Service shop/old"]
    );
    (0..3).for_each(|target| serve.tell(target, ClusterEvent::WorkloadLost("refused".to_owned())));
    assert_eq!(serve.advance(), ["the state of a/shop/deployment/web is unknown: refused (and 1 more)"]);
    assert!(serve.advance().is_empty());
    assert_eq!(serve.faults("api"), 2);
}

#[test]
fn workloads_that_get_no_target_are_reported_once_and_skipped_ones_never() {
    let mut serve = Serve::start(&["web"], None);
    serve.leave_out(&[
        (Unjudged::Unstarted, "too many targets"),
        (Unjudged::Workload("shop/deployment/old".into()), "it is skipped"),
    ]);
    assert_eq!(serve.advance(), ["new workloads are not watched: too many targets"]);
    assert!(serve.advance().is_empty());
    assert_eq!([serve.faults("selection"), serve.faults("api")], [1, 0]);
}
