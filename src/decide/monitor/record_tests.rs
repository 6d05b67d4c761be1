//! The records that `serve` makes of a workload with one pod, on a simulated clock.

use super::*;
use crate::config;
use crate::model::failure::Kind;
use crate::model::label::UNLABELLED;
use crate::model::plan::MissingEntry;
use crate::model::replica::{Replica, Role, StopReason};
use crate::model::rollout::{Obstacle, WorkloadStatus};
use crate::model::verdict::Verdict::{self, Fail, Inconclusive, Pass};
use crate::report::RecordKind::{self, Disruption, Rollout};
use crate::simulation::{Served, World};

/// A new pod takes over this many seconds after its revision.
const TO_TAKE_OVER: f64 = 6.0;
/// A pod that is told to stop is gone after this many seconds.
const TO_STOP: f64 = 2.0;

#[derive(Clone, Copy, Default)]
struct Story {
    /// When revisions 2, 3 and so on begin.
    revisions: &'static [f64],
    outages: &'static [(f64, f64)],
    /// The revision whose pod is never ready.
    stalls: usize,
    /// Whether Kubernetes has given up on the revision that stalls.
    is_given_up: bool,
    crashes_at: Option<f64>,
    /// Whether an old pod is seen to stop. Otherwise it is gone at once.
    shows_stops: bool,
    /// If set, the workload has a second pod, which is evicted then.
    evicts_at: Option<f64>,
    /// The interval in which the workload is changing but has no new revision yet.
    changing: (f64, f64),
    api_lost: (f64, f64),
    is_only_followed: bool,
    /// Until when the set waits for a route to a workload that is only followed.
    awaits_a_route_until: f64,
    created_at: f64,
    /// When the object's UID changes from `a` to `b`.
    replaced_at: Option<f64>,
    removed_at: Option<f64>,
    /// The revision that an earlier process recorded last.
    recorded: Option<&'static str>,
    /// Whether an earlier process stored its revisions, and did not have this workload.
    is_new_since_restart: bool,
    settings: &'static str,
    /// Until when an entry under `workloads` with a similar name has no workload.
    entry_is_missing_until: f64,
}

impl Story {
    fn events(&self, now: Moment) -> Vec<ClusterEvent> {
        let (time, during) =
            (now.as_secs(), |(from, until): (f64, f64)| (from..until).contains(&now.as_secs()));
        if during(self.api_lost) {
            return vec![
                ClusterEvent::Lost("refused".to_owned()),
                ClusterEvent::WorkloadLost("refused".to_owned()),
            ];
        }
        let latest = 1 + self.revisions.iter().filter(|&&at| at <= time).count();
        let began = self.revisions.iter().copied().rfind(|&at| at <= time);
        let began = began.or((self.created_at > 0.0).then_some(self.created_at));
        let is_rolling = self.stalls == latest || began.is_some_and(|at| time < at + TO_TAKE_OVER);
        let pod = |revision: usize, ready| Replica {
            name: format!("web-{revision}").into(),
            revision: Some(revision.to_string().into()),
            role: Some(if revision == latest { Role::New } else { Role::Old }),
            is_of_workload: true,
            exits: self.crashes_at.is_some_and(|at| revision == latest && time >= at).into(),
            ready,
            ..Replica::default()
        };
        let is_stopping = self.shows_stops && began.is_some_and(|at| time < at + TO_TAKE_OVER + TO_STOP);
        let old = ((is_rolling || is_stopping) && latest > 1)
            .then(|| Replica { terminating: !is_rolling, ..pod(latest - 1, is_rolling) });
        let second = self.evicts_at.filter(|&at| time < at + TO_STOP).map(|at| Replica {
            name: "web-second".into(),
            terminating: time >= at,
            disruption: (time >= at).then_some(StopReason::Evicted),
            ..pod(latest, time < at)
        });
        let obstacle = if self.is_given_up { Obstacle::DeadlineExceeded } else { Obstacle::OldPods };
        let uid = if self.replaced_at.is_some_and(|at| time >= at) { "b" } else { "a" };
        let status = WorkloadStatus {
            revision: Some(latest.to_string()),
            uid: Some(uid.to_owned()),
            images: vec![format!("web:v{latest}")],
            obstacle: (is_rolling || during(self.changing)).then_some(obstacle),
            ..WorkloadStatus::default()
        };
        let pods = old.into_iter().chain(second).chain([pod(latest, !is_rolling)]).collect();
        vec![ClusterEvent::Pods(pods), ClusterEvent::Confirmed(now), ClusterEvent::Workload(status, now)]
    }

    /// Plays for `seconds`. Returns the records that ended, the monitor, and the final time.
    fn play(self, seconds: f64) -> (Vec<Report>, Monitor, Moment) {
        let mut plan = examples::set_of(&["web"], self.settings);
        let terms = &mut plan.first_target_mut().terms;
        terms.unprobed = self.is_only_followed.then(|| "it has no Service".to_owned());
        terms.awaits_a_route = self.awaits_a_route_until > 0.0;
        let mut spec = plan.targets.remove(0);
        let (mut monitor, mut world) =
            (Monitor::new(&plan, Epoch::default()), World::new(&plan, Vec::new(), 1));
        let mut records = Vec::new();
        while world.now.as_secs() < seconds {
            let time = world.now.as_secs();
            if self.removed_at.is_some_and(|at| time >= at) {
                monitor.remove_target(&spec.id, world.now);
            } else if time >= self.created_at && monitor.targets.is_empty() {
                let backend =
                    move |time, _| match self.outages.iter().any(|&(from, to)| (from..to).contains(&time)) {
                        true => Served::failed(Kind::Status),
                        false => Served::by(UNLABELLED),
                    };
                world.add(&mut monitor, &spec, Box::new(backend));
                if self.recorded.is_some() || self.is_new_since_restart {
                    let stored = self.recorded.map(|own| (spec.id.to_string(), own.to_owned()));
                    monitor.resume(&stored.into_iter().collect());
                }
            } else if spec.terms.awaits_a_route && time >= self.awaits_a_route_until {
                Arc::make_mut(&mut spec).terms.awaits_a_route = false;
                monitor.replace_target(spec.clone(), world.now);
            }
            let entry = MissingEntry {
                name: "deploy/wbe".to_owned(),
                similar: ["shop/deployment/web".to_owned()].into(),
            };
            let missing = LeftOut { subject: Unjudged::Missing(entry), reason: String::new() };
            monitor.on_selection(
                Vec::from_iter((time < self.entry_is_missing_until).then_some(missing)),
                world.now,
            );
            world.tick(&mut monitor);
            self.events(world.now)
                .into_iter()
                .for_each(|event| monitor.on_cluster_event(&spec.id, event, world.now));
            records.extend(monitor.advance(world.now));
        }
        (records, monitor, world.now)
    }

    #[track_caller]
    fn assert_records(self, seconds: f64, expected: &[(RecordKind, &str, Verdict)]) -> Vec<Report> {
        let (reports, monitor, now) = self.play(seconds);
        let seen = reports.iter().map(|report| {
            let record = report.record.as_ref().unwrap();
            assert_eq!(&report::parse(report::json(report).as_bytes()).unwrap(), report);
            (record.kind, record.revision.as_deref().unwrap(), report.verdict)
        });
        let texts: String = reports.iter().map(crate::render::text).collect();
        assert_eq!(seen.collect::<Vec<_>>(), expected, "{texts}");
        assert_eq!(monitor.running_records(now), []);
        reports
    }
}

fn upgrade() -> Story {
    Story { revisions: &[30.0], ..Story::default() }
}

fn cluster(report: &Report) -> &report::Cluster {
    &report.steps[0].clusters[0]
}

#[test]
fn a_quiet_workload_has_no_record_though_it_scales() {
    Story { changing: (20.0, 30.0), ..Story::default() }.assert_records(60.0, &[]);
}

#[test]
fn each_rollout_has_its_own_verdict_soon_after_its_end() {
    let story = Story { revisions: &[30.0, 90.0, 150.0], outages: &[(95.0, 95.5)], ..Story::default() };
    let reports =
        story.assert_records(165.0, &[(Rollout, "2", Pass), (Rollout, "3", Fail), (Rollout, "4", Pass)]);
    let errors = cluster(&reports[1]).errors;
    assert!(errors > 30, "{errors} errors in half a second are not those of the full rate");
    assert_eq!(reports[2].record.as_ref().unwrap().images, ["web:v4"]);
}

#[test]
fn a_workload_is_idle_again_once_its_rollout_has_passed_and_its_window_goes_on_passing() {
    for seconds in [50.0, 70.0, 88.0, 92.0, 96.0, 110.0] {
        let (reports, monitor, now) = upgrade().play(seconds);
        assert_eq!(reports.len(), 1);
        assert_eq!(monitor.demand(&monitor.targets[0].spec.id), crate::sampling::demand::Demand::Idle);
        assert_eq!(monitor.snapshot(now)[0].verdict, Pass, "at {seconds} s");
    }
}

#[test]
fn a_worker_passes_or_fails_by_its_pods() {
    let worker = Story { is_only_followed: true, ..upgrade() };
    let reports = worker.assert_records(60.0, &[(Rollout, "2", Pass)]);
    assert!(reports[0].steps[0].duration_ms < 40e3, "the record reaches back to the start");
    Story { crashes_at: Some(39.0), ..worker }.assert_records(60.0, &[(Rollout, "2", Fail)]);
}

#[test]
fn a_stalled_rollout_fails_once_and_its_cure_passes() {
    let story = Story { revisions: &[30.0, 200.0], stalls: 2, settings: "settle: 1m", ..Story::default() };
    story.assert_records(220.0, &[(Rollout, "2", Fail), (Rollout, "3", Pass)]);
}

#[test]
fn a_rollout_that_the_next_replaces_never_passes() {
    let story = Story { revisions: &[30.0, 33.0], ..Story::default() };
    let reports = story.assert_records(60.0, &[(Rollout, "2", Inconclusive), (Rollout, "3", Pass)]);
    assert_eq!(cluster(&reports[0]).reasons, ["the next revision replaced it before its end"]);
}

#[test]
fn a_rollout_that_was_not_watched_whole_never_passes() {
    let unseen = [(Rollout, "2", Inconclusive)];
    Story { api_lost: (20.0, 45.0), ..upgrade() }.assert_records(70.0, &unseen);
    Story { api_lost: (32.0, 50.0), ..upgrade() }.assert_records(70.0, &unseen);
    let began_earlier = Story { revisions: &[-1.0], ..Story::default() };
    began_earlier.assert_records(30.0, &unseen);
    let ended_earlier = Story { revisions: &[-60.0], ..Story::default() };
    Story { recorded: Some("1"), ..ended_earlier }.assert_records(30.0, &unseen);
    Story { recorded: Some("2"), ..ended_earlier }.assert_records(30.0, &[]);
}

#[test]
fn errors_outside_a_rollout_make_one_record_for_each_outage() {
    let story = Story { outages: &[(20.0, 22.0), (26.0, 27.0), (60.0, 61.0)], ..Story::default() };
    let reports = story.assert_records(80.0, &[(Disruption, "1", Fail), (Disruption, "1", Fail)]);
    assert!(cluster(&reports[0]).errors > 200);
}

#[test]
fn errors_within_a_budget_make_no_record() {
    Story { outages: &[(20.0, 20.6)], settings: "max_errors: 100", ..Story::default() }
        .assert_records(60.0, &[]);
}

#[test]
fn errors_that_come_before_the_revision_shows_are_the_rollouts() {
    let failed = [(Rollout, "2", Fail)];
    Story { outages: &[(28.0, 29.0)], ..upgrade() }.assert_records(70.0, &failed);
    // With Recreate, the old pods stop before the new revision appears.
    Story { changing: (10.0, 30.0), outages: &[(11.0, 36.0)], ..upgrade() }.assert_records(70.0, &failed);
}

#[test]
fn a_hotfix_is_not_blamed_for_the_outage_that_it_ends_but_an_earlier_error_excuses_nothing() {
    let hotfix = Story { outages: &[(10.0, 36.0)], ..upgrade() };
    hotfix.assert_records(70.0, &[(Disruption, "1", Fail), (Rollout, "2", Pass)]);
    let unrelated = Story { outages: &[(22.0, 23.0), (33.0, 34.0)], ..upgrade() };
    unrelated.assert_records(70.0, &[(Disruption, "1", Fail), (Rollout, "2", Fail)]);
}

#[test]
fn a_workload_that_is_created_later_is_judged_from_when_it_is_up() {
    let created = Story { created_at: 20.0, outages: &[(0.0, 27.0)], ..Story::default() };
    created.assert_records(60.0, &[(Rollout, "1", Pass)]);
    Story { stalls: 1, settings: "settle: 20s", ..created }.assert_records(60.0, &[(Rollout, "1", Fail)]);
}

#[test]
fn an_earlier_error_does_not_excuse_the_outage_of_a_recreate() {
    let story = Story {
        revisions: &[35.0],
        changing: (28.0, 35.0),
        outages: &[(20.0, 21.0), (29.0, 41.0)],
        ..upgrade()
    };
    story.assert_records(80.0, &[(Disruption, "1", Fail), (Rollout, "2", Fail)]);
}

#[test]
fn a_hotfix_is_not_blamed_for_an_outage_that_follows_a_failed_rollout() {
    let story =
        Story { revisions: &[30.0, 100.0], stalls: 2, outages: &[(33.0, 34.0), (70.0, 106.0)], ..upgrade() };
    story.assert_records(140.0, &[(Rollout, "2", Fail), (Rollout, "3", Pass)]);
}

#[test]
fn a_new_workload_does_not_pass_while_its_route_is_awaited() {
    let story =
        Story { created_at: 20.0, is_only_followed: true, awaits_a_route_until: 116.0, ..Story::default() };
    let (reports, monitor, now) = story.play(100.0);
    assert_eq!((reports.len(), monitor.running_records(now).len()), (0, 1));
    story.assert_records(130.0, &[(Rollout, "1", Pass)]);
}

#[test]
fn a_workload_that_is_removed_during_its_rollout_does_not_pass() {
    // The second time is after the new pod has taken over, and before the record's end.
    for at in [33.0, 38.0] {
        let reports =
            Story { removed_at: Some(at), ..upgrade() }.assert_records(60.0, &[(Rollout, "2", Inconclusive)]);
        assert_eq!(cluster(&reports[0]).reasons, ["the workload was removed before its end"]);
    }
}

#[test]
fn a_record_has_the_drain_of_its_old_pods() {
    let story = Story { shows_stops: true, outages: &[(36.0, 37.0)], ..upgrade() };
    let reports = story.assert_records(70.0, &[(Rollout, "2", Fail)]);
    let drain = cluster(&reports[0]).drain.as_ref().unwrap();
    assert_eq!((drain.stops, drain.pre_stop_ms), (1, Some(0.0)));
    assert!((500.0..1500.0).contains(&drain.lag_ms.unwrap()) && drain.suggested.is_some(), "{drain:?}");
}

#[test]
fn a_disruption_names_the_pods_that_stopped_and_why() {
    let story = Story { evicts_at: Some(20.0), outages: &[(20.0, 22.0)], ..Story::default() };
    let reports = story.assert_records(60.0, &[(Disruption, "1", Fail)]);
    let stops = reports[0].steps[0].timeline.iter().filter_map(|event| match &event.what {
        report::EventKind::PodStopping { pod, reason, .. } => Some((pod.as_str(), reason.as_deref())),
        _ => None,
    });
    assert_eq!(Vec::from_iter(stops), [("web-second", Some("evicted"))]);
    let reasons = cluster(&reports[0]).reasons.join("\n");
    assert!(reasons.contains("pod web-second was told to stop"), "{reasons}");
}

#[test]
fn a_restart_finds_a_workload_that_was_installed_or_replaced_meanwhile() {
    let unseen = [(Rollout, "1", Inconclusive)];
    Story { is_new_since_restart: true, ..Story::default() }.assert_records(30.0, &unseen);
    Story { recorded: Some("1 a"), replaced_at: Some(0.0), ..Story::default() }.assert_records(30.0, &unseen);
    for recorded in ["1 a", "1"] {
        Story { recorded: Some(recorded), ..Story::default() }.assert_records(30.0, &[]);
    }
}

#[test]
fn a_restart_without_storage_finds_a_rollout_that_kubernetes_has_given_up_on() {
    let story = Story { revisions: &[-700.0], stalls: 2, is_given_up: true, ..Story::default() };
    story.assert_records(40.0, &[(Rollout, "2", Fail)]);
}

#[test]
fn old_changes_and_restarts_of_pods_are_forgotten() {
    let story = Story { revisions: &[30.0, 90.0], crashes_at: Some(120.0), ..Story::default() };
    let remembered = |seconds| {
        let (_, monitor, _) = story.play(seconds);
        let state = &monitor.targets[0].workload_state;
        (state.history.since(Moment::ZERO).count(), state.health.restarts_after(Moment::ZERO).count())
    };
    assert_eq!([130.0, 490.0].map(remembered), [(4, 1), (1, 0)]);
}

/// The revision and verdict that a caller gets at `second`, if any.
fn answer(story: Story, second: f64, question: RolloutQuestion) -> Option<(String, Option<Verdict>)> {
    answer_from(story.play(second), question)
}

fn answer_from(
    (reports, monitor, now): (Vec<Report>, Monitor, Moment),
    question: RolloutQuestion,
) -> Option<(String, Option<Verdict>)> {
    let running = monitor.running_records(now).into_iter().map(RecordSummary::running);
    let summaries: Vec<_> = running.chain(reports.iter().rev().filter_map(RecordSummary::of)).collect();
    let found = monitor.find(&question, &Vec::from_iter(&summaries)).unwrap().remove(0).ok()?;
    Some((found.record.revision.clone()?, found.verdict))
}

#[test]
fn an_early_or_late_caller_never_gets_the_pass_of_another_rollout() {
    let story =
        Story { revisions: &[10.0, 40.0], changing: (35.0, 40.0), outages: &[(43.0, 44.0)], ..upgrade() };
    let of = |revision: &str, verdict| Some((revision.to_owned(), verdict));
    let current = |second| {
        let asked_at = Moment::ZERO + Duration::from_secs_f64(second - 0.5);
        answer(
            story,
            second,
            RolloutQuestion { revision: Some(Revision::Current(asked_at)), ..Default::default() },
        )
    };
    let expected = [None, of("2", Some(Pass)), None, of("3", None), of("3", Some(Fail))];
    assert_eq!([5.0, 30.0, 37.0, 42.0, 60.0].map(current), expected);
    let image = |text: &str, second| {
        answer(story, second, RolloutQuestion { image: Some(text.to_owned()), ..Default::default() })
    };
    assert_eq!([image("v3", 30.0), image("v2", 60.0)], [None, of("2", Some(Pass))]);
    let unread = RolloutQuestion { revision: Some(Revision::Current(Moment::MAX)), ..Default::default() };
    assert_eq!(answer(story, 30.0, unread), None);
}

/// The question of `/verdict?workload=deploy/web&rollout=ROLLOUT`, asked at the start.
fn about(rollout: &str) -> RolloutQuestion {
    let options = [("workload", "deploy/web"), ("rollout", rollout)]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    config::rollout_call(&options, Epoch::default(), Moment::ZERO).unwrap().question
}

#[test]
fn a_caller_finds_a_rollout_by_its_revision() {
    let story = Story { revisions: &[10.0, 40.0], outages: &[(43.0, 44.0)], ..Story::default() };
    let of = |revision: &str, verdict| Some((revision.to_owned(), verdict));
    assert_eq!([30.0, 42.0].map(|second| answer(story, second, about("3"))), [None, of("3", None)]);
    assert_eq!(
        ["1", "2", "3"].map(|revision| answer(story, 60.0, about(revision))),
        [None, of("2", Some(Pass)), of("3", Some(Fail))]
    );
}

#[test]
fn a_replaced_workload_gets_a_record_of_its_own_though_its_revision_is_the_same() {
    let good = Story { created_at: 5.0, replaced_at: Some(50.0), changing: (50.0, 56.0), ..Story::default() };
    good.assert_records(90.0, &[(Rollout, "1", Pass), (Rollout, "1", Pass)]);
    let bad = Story { outages: &[(52.0, 54.0)], ..good };
    bad.assert_records(90.0, &[(Rollout, "1", Pass), (Rollout, "1", Fail)]);
    assert_eq!(answer(bad, 90.0, about("current")), Some(("1".to_owned(), Some(Fail))));
}

#[test]
fn a_replaced_workload_does_not_get_the_old_pass_before_its_record_begins() {
    let story = Story { created_at: 5.0, ..Story::default() };
    assert_eq!(answer(story, 40.0, about("current")), Some(("1".to_owned(), Some(Pass))));
    let (reports, mut monitor, now) = story.play(40.0);
    let (id, replaced) = (monitor.plan.targets[0].id.clone(), Story { replaced_at: Some(0.0), ..story });
    replaced.events(now).into_iter().for_each(|event| monitor.on_cluster_event(&id, event, now));
    assert_eq!(answer_from((reports, monitor, now), about("current")), None);
}

#[test]
fn a_workload_does_not_pass_while_its_settings_may_be_under_a_misspelt_name() {
    let story = |until| Story { revisions: &[30.0], entry_is_missing_until: until, ..Story::default() };
    let reports = story(f64::MAX).assert_records(700.0, &[(Rollout, "2", Inconclusive)]);
    assert!(
        crate::render::text(&reports[0])
            .contains("deploy/wbe has settings under `workloads`, but was not found")
    );
    story(33.0).assert_records(100.0, &[(Rollout, "2", Pass)]);

    let verdict_at_rest = |until| {
        let (_, monitor, now) = Story { revisions: &[], ..story(until) }.play(40.0);
        monitor.snapshot(now)[0].verdict
    };
    assert_eq!([f64::MAX, 33.0].map(verdict_at_rest), [Inconclusive, Pass]);
}
