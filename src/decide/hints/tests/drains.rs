//! Faults in how a followed workload's pods start and stop, each with the patch that fixes it.

use std::cell::Cell;
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster;
use crate::model::failure::Kind;
use crate::model::plan::Plan;
use crate::model::pod_settings::{PodSettings, PreStop, Strategy};
use crate::model::replica::{Replica, Role, StopReason};
use crate::model::rollout::WorkloadStatus;
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;
use crate::render;
use crate::report::{self, Drain, EventKind, Report};
use crate::simulation::drains::{BEGINS, Lag, Update, sleeping};
use crate::simulation::{Backend, Served, World};

const UNDOING: &str = "fail_fast: true, rollback: 1 0,";

/// Four stops, 2 s apart from 8 s on, behind a balancer that is 12 s late.
fn update(settings: PodSettings) -> Update {
    Update::new(4, 2.0, Lag::Fixed(12.0), settings)
}

fn running_sleep(seconds: u64) -> PodSettings {
    let command = ["sh", "-c", &format!("sleep {seconds}")].map(str::to_owned);
    PodSettings { pre_stop: PreStop::Command(command.into(), Duration::from_secs(seconds)), ..sleeping(0) }
}

/// Returns the change that the patch makes to the workload's `spec`.
#[track_caller]
fn only_hint(report: &Report, cause: &str, words: &str) -> Value {
    let (hints, text) = (&cluster(report).hints, render::text(report));
    assert!(report.exit_code == Some(1) && hints.len() == 1, "{text}");
    assert!(hints[0].cause == cause && hints[0].message.contains(words), "{}: {text}", hints[0].cause);
    hints[0].patch.clone().unwrap_or_default()["spec"].take()
}

fn template(mut container: Value, grace: Option<u64>) -> Value {
    container["name"] = "app".into();
    let mut pod = json!({"containers": [container]});
    grace.into_iter().for_each(|grace| pod["terminationGracePeriodSeconds"] = grace.into());
    json!({"template": {"spec": pod}})
}

fn drain(report: &Report) -> &Drain {
    cluster(report).drain.as_ref().unwrap()
}

/// Plays an update. `edit` changes what Kubernetes reports at each time, and `fails` picks requests to fail.
fn play(
    update: Update,
    settings: &str,
    edit: impl Fn(f64, &mut Vec<Replica>, &mut WorkloadStatus) -> Option<ClusterEvent>,
    fails: impl Fn(f64, f64) -> bool,
) -> Report {
    play_plan(update, &Update::plan(settings), edit, |time, random, served| {
        if fails(time, random) { Served::failed(Kind::Refused) } else { served }
    })
}

/// As [`play`], but `change` takes the time, a random number and the update's own reply, and gives the reply.
fn play_plan(
    mut update: Update,
    plan: &Plan,
    edit: impl Fn(f64, &mut Vec<Replica>, &mut WorkloadStatus) -> Option<ClusterEvent>,
    change: impl Fn(f64, f64, Served) -> Served,
) -> Report {
    let told = update.clone();
    let api = |now: Moment| {
        let mut events = told.events(now);
        let [ClusterEvent::Pods(pods), _, ClusterEvent::Workload(status, _)] = &mut events[..] else {
            panic!()
        };
        let more = edit(now.as_secs(), pods, status);
        events.into_iter().chain(more).collect()
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let script =
        |time: f64, random: f64| change(time, random, update.serve(Moment::from_secs(time), 0, &mut rng));
    let mut world = World::new(plan, vec![Box::new(script)], 1);
    world.api = Some(&api);
    world.play(plan)
}

/// Plays an update in which `share` of the refusals are instead pages whose script gets `status`.
fn play_with_assets(update: Update, settings: &str, share: f64, status: u16) -> Report {
    play_plan(
        update,
        &Update::plan(settings),
        |_, _, _| None,
        |_, random, served| match served.label {
            Err(_) if random < share => Served::by("web").with_asset("/app.js", status),
            _ => served,
        },
    )
}

/// The plan of an update whose cluster is a port on loopback.
fn on_loopback(settings: &str) -> Plan {
    let mut plan = Update::plan(settings);
    plan.first_target_mut().cluster.url.dial = "127.0.0.1".to_owned();
    plan
}

#[test]
fn a_hook_that_is_missing_or_too_short_gets_a_sleep_with_which_the_next_rollout_passes() {
    for (sleep, cause, words) in
        [(0, "no_draining", "no preStop hook"), (5, "short_pre_stop", "sleep for 5s")]
    {
        let report = update(sleeping(sleep)).play("", 1);
        let hook = json!({"lifecycle": {"preStop": {"sleep": {"seconds": 28}}}});
        assert_eq!(only_hint(&report, cause, words), template(hook, Some(43)));
        assert!(cluster(&report).reasons[0].contains("after pod old-0 was told to stop"));
        let Drain { stops, lag_ms, pre_stop_ms, at_least, .. } = *drain(&report);
        assert_eq!((stops, pre_stop_ms, at_least), (4, Some(sleep as f64 * 1e3), false));
        assert!((11_700.0..=12_000.0).contains(&lag_ms.unwrap()), "{lag_ms:?}");
    }
    let report = update(sleeping(28)).play("", 1);
    assert_eq!((report.exit_code, drain(&report).lag_ms, drain(&report).suggested), (Some(0), None, None));
}

#[test]
fn every_stop_is_measured_though_pods_are_slow_to_start() {
    assert_eq!(drain(&Update::new(2, 40.0, Lag::Fixed(3.0), sleeping(0)).play("rate: 20,", 1)).stops, 2);
}

#[test]
fn a_command_that_sleeps_is_lengthened_and_one_that_fails_is_replaced() {
    let longer = json!({"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "sleep 28"]}}}});
    assert_eq!(
        only_hint(&update(running_sleep(5)).play("", 1), "short_pre_stop", "5s"),
        template(longer, Some(43))
    );
    let mut failing = update(running_sleep(20));
    failing.quits_after = Some(0.0);
    let built_in = json!({"lifecycle": {"preStop": {"exec": null, "sleep": {"seconds": 28}}}});
    assert_eq!(
        only_hint(&failing.play("", 1), "broken_pre_stop", "gone in 1s"),
        template(built_in, Some(43))
    );
}

#[test]
fn a_hook_that_outlasts_the_grace_period_is_kept() {
    let report = update(PodSettings { grace: Duration::from_secs(5), ..running_sleep(20) }).play("", 1);
    let grace = json!({"template": {"spec": {"terminationGracePeriodSeconds": 35}}});
    assert_eq!(only_hint(&report, "short_grace", "cuts off their preStop sleep of 20s"), grace);
}

#[test]
fn a_hook_of_unknown_length_is_measured_and_not_replaced() {
    let mut update = update(PodSettings { pre_stop: PreStop::Unreadable, ..sleeping(0) });
    update.quits_after = Some(5.0);
    let report = update.play("", 1);
    assert_eq!(only_hint(&report, "short_pre_stop", "Make the hook last 28s"), Value::Null);
    assert_eq!(drain(&report).pre_stop_ms, None);
}

#[test]
fn a_pod_that_is_gone_before_a_long_enough_sleep_ends_gets_no_longer_sleep() {
    let mut update = update(sleeping(28));
    update.quits_after = Some(0.0);
    let words = "That is long enough, but a pod was gone in 1s";
    assert_eq!(only_hint(&update.play("", 1), "no_draining", words), Value::Null);
}

#[test]
fn assets_that_reach_stopping_pods_get_the_hint_that_pages_would() {
    let report = play_with_assets(update(sleeping(5)), "", 1.0, 502);
    assert_eq!(cluster(&report).errors_by_kind["asset"], cluster(&report).errors);
    assert_ne!(only_hint(&report, "short_pre_stop", "sleep for 5s"), Value::Null);
}

#[test]
fn pods_with_no_readiness_probe_get_one() {
    // At 15 s apart, each new pod gets ready just as an old one's sleep ends.
    for apart in [0.5, 15.0] {
        let settings = PodSettings { has_readiness_probe: false, ..sleeping(15) };
        let mut update = Update::new(4, apart, Lag::Fixed(1.0), settings);
        update.starts_in = 4.0;
        let probe = json!({"readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2}});
        assert_eq!(
            only_hint(&update.play("", 1), "ready_too_soon", "no readiness probe"),
            template(probe, None)
        );
    }
}

#[test]
fn a_pass_with_little_room_says_so_where_replies_name_their_pods() {
    for (sleep, warnings) in [(13, 1), (20, 0)] {
        let mut update = update(sleeping(sleep));
        update.names_pods = true;
        let report = update.play("", 1);
        assert!(report.exit_code == Some(0) && drain(&report).lag_ms.unwrap() > 11_500.0);
        let said = cluster(&report).warnings.iter().filter(|warning| warning.contains("little room"));
        assert_eq!((said.count(), drain(&report).suggested.iter().count()), (warnings, warnings));
    }
}

#[test]
fn fail_fast_cuts_the_measure_short_and_says_so() {
    let report = update(sleeping(5)).play(UNDOING, 1);
    only_hint(&report, "short_pre_stop", "for at least 6.");
    assert!(drain(&report).at_least && report.rollback.is_some());
}

#[test]
fn the_release_that_adds_the_cure_is_neither_ended_nor_undone() {
    for sleep in [0, 5] {
        let mut update = update(sleeping(sleep));
        update.new = sleeping(28);
        let report = update.play(UNDOING, 1);
        assert_eq!(
            only_hint(&report, ["no_draining", "short_pre_stop"][sleep.min(1) as usize], "adds the cure"),
            Value::Null
        );
        assert!(report.rollback.is_none() && !drain(&report).at_least && drain(&report).suggested.is_none());
    }
}

#[test]
fn the_release_that_adds_the_cure_is_kept_though_assets_reach_old_pods_but_not_if_they_are_missing() {
    let mut update = update(sleeping(0));
    update.new = sleeping(28);
    let report = play_with_assets(update.clone(), UNDOING, 0.1, 502);
    only_hint(&report, "no_draining", "adds the cure");
    assert!(report.rollback.is_none() && cluster(&report).errors_by_kind["asset"] > 0);
    assert!(!cluster(&report).reasons[0].contains("from web"), "the page's version is not at fault");
    assert!(play_with_assets(update, UNDOING, 0.1, 404).rollback.is_some());
}

#[test]
fn the_release_that_changes_a_hook_of_unknown_length_is_not_undone() {
    let mut update =
        update(PodSettings { pre_stop: PreStop::Unreadable, other_hook: Some(1), ..sleeping(0) });
    update.quits_after = Some(5.0);
    assert!(update.play(UNDOING, 1).rollback.is_some());
    update.new.other_hook = Some(2);
    let report = update.play(UNDOING, 1);
    assert_eq!(only_hint(&report, "short_pre_stop", "adds the cure"), Value::Null);
    assert!(report.rollback.is_none());
}

#[test]
fn a_bad_release_is_undone_though_it_adds_the_cure() {
    let mut update = update(sleeping(5));
    update.new = sleeping(28);
    let crash = |time, pods: &mut Vec<Replica>, _: &mut WorkloadStatus| {
        pods.iter_mut()
            .filter(|pod| time > 15.0 && pod.role == Some(Role::New))
            .for_each(|pod| pod.exits = 1);
        None
    };
    let report = play(update.clone(), UNDOING, crash, |_, _| false);
    assert!(report.rollback.is_some());
    only_hint(&report, "crash_loop", "new-0");
    for failing in [8.0..9.0, 14.0..200.0] {
        let fails = |time, random| failing.contains(&time) && random < 0.2;
        assert!(play(update.clone(), UNDOING, |_, _, _| None, fails).rollback.is_some(), "{failing:?}");
    }
}

#[test]
fn errors_that_come_as_often_outside_the_rollout_are_not_its_own() {
    let update = Update::new(8, 2.0, Lag::Fixed(0.0), sleeping(0));
    let report = play(update, "max_errors: 5,", |_, _, _| None, |time, _| time % 2.0 < 0.02 && time > 1.0);
    assert!(cluster(&report).hints.is_empty() && drain(&report).lag_ms.is_none());
    assert!(cluster(&report).reasons[0].contains("not the rollout's"), "{:?}", cluster(&report).reasons);
}

#[test]
fn one_502_every_2s_is_not_the_rollouts() {
    for budget in ["", "max_errors: 5,"] {
        let (update, next) = (Update::new(8, 2.0, Lag::Fixed(0.0), sleeping(0)), Cell::new(2.0));
        let change = |time: f64, _: f64, served: Served| {
            if time < next.get() {
                return served;
            }
            next.set(next.get() + 2.0);
            Served::bad_status(502)
        };
        let report = play_plan(update, &Update::plan(budget), |_, _, _| None, change);
        let (reason, text) = (&cluster(&report).reasons[0], render::text(&report));
        assert!(report.exit_code == Some(1) && cluster(&report).hints.is_empty(), "{text}");
        assert!(reason.contains(" x 502") && reason.contains("not the rollout's"), "{text}");
        assert_eq!(drain(&report).lag_ms, None);
    }
}

#[test]
fn a_jobs_pod_behind_the_service_is_named() {
    let job = |time, pods: &mut Vec<Replica>, _: &mut WorkloadStatus| {
        let owner = Some("job/migrate".to_owned());
        let pod = Replica { name: "migrate-x".into(), owner, ready: true, ..Replica::default() };
        pods.extend((7.5..14.0).contains(&time).then_some(pod));
        None
    };
    let update = Update::new(4, 2.0, Lag::Fixed(0.0), sleeping(0));
    let report = play(update, "", job, |time, random| (7.7..14.0).contains(&time) && random < 0.2);
    only_hint(&report, "foreign_pod", "migrate-x, of job/migrate");
    assert_eq!(drain(&report).lag_ms, None);
}

/// All old pods stop at 6 s, and no new one is ready until 10 s.
fn gap(
    pods: usize,
    edit: impl Fn(f64, &mut Vec<Replica>, &mut WorkloadStatus) -> Option<ClusterEvent>,
) -> Report {
    let with_gap = |time, pods: &mut Vec<Replica>, status: &mut WorkloadStatus| {
        pods.iter_mut()
            .filter(|pod| time < 10.0 && pod.name.starts_with("new"))
            .for_each(|pod| pod.ready = false);
        edit(time, pods, status)
    };
    let update = Update::new(pods, 0.0, Lag::Fixed(0.0), sleeping(0));
    play(update, "", with_gap, |time, _| (BEGINS + 1.0..10.0).contains(&time))
}

#[test]
fn a_gap_is_put_down_to_the_strategy_that_the_workload_has() {
    let with = |pods, strategy| {
        gap(pods, |time, pods, status| {
            (status.settings.strategy, status.settings.template) = (strategy, (time >= BEGINS).into());
            // With Recreate, the new revision begins long after the old pods were told to stop.
            status.revision = Some(if time < 12.0 { "1" } else { "2" }.to_owned());
            pods.iter_mut().for_each(|pod| pod.role = Some(Role::New));
            None
        })
    };
    let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}});
    let report = with(3, Strategy::Recreate);
    assert_eq!(only_hint(&report, "total_gap", "Recreate"), json!({"strategy": rolling}));
    assert_eq!(drain(&report).lag_ms, None);
    let report = with(1, Strategy::Rolling { max_unavailable: 1, max_surge: 1 });
    assert_eq!(
        only_hint(&report, "total_gap", "maxUnavailable"),
        json!({"strategy": {"rollingUpdate": {"maxUnavailable": 0}}})
    );
}

#[test]
fn a_gap_that_max_unavailable_cannot_make_is_not_put_down_to_it() {
    let report = gap(3, |_, _, status| {
        status.settings.strategy = Strategy::Rolling { max_unavailable: 1, max_surge: 1 };
        None
    });
    assert_eq!(only_hint(&report, "total_gap", "something else deleted them"), Value::Null);
}

#[test]
fn a_watch_that_briefly_shows_no_ready_pod_does_not_show_that_pods_were_deleted() {
    let late = |time: f64, pods: &mut Vec<Replica>, status: &mut WorkloadStatus| {
        status.settings.strategy = Strategy::Rolling { max_unavailable: 0, max_surge: 1 };
        pods.iter_mut()
            .filter(|pod| time < 6.3 && pod.name.starts_with("new"))
            .for_each(|pod| pod.ready = false);
        None
    };
    let report = play(Update::new(1, 0.0, Lag::Fixed(3.0), sleeping(0)), "", late, |_, _| false);
    let text = render::text(&report);
    assert!(report.exit_code == Some(1) && !text.contains("something else"), "{text}");
}

#[test]
fn a_gap_that_outlasts_the_probing_has_the_same_cause_unless_new_pods_cannot_start() {
    for (problem, cause) in [(None, "total_gap"), (Some("ImagePullBackOff"), "no_ready_pod")] {
        let starting = |_, pods: &mut Vec<Replica>, status: &mut WorkloadStatus| {
            status.settings.strategy = Strategy::Recreate;
            let new = pods.iter_mut().filter(|pod| pod.name.starts_with("new"));
            new.for_each(|pod| (pod.ready, pod.problem) = (false, problem.map(str::to_owned)));
            None
        };
        let update = Update::new(2, 0.0, Lag::Fixed(0.0), sleeping(0));
        only_hint(&play(update, "", starting, |time, _| time >= BEGINS + 1.0), cause, "");
    }
}

#[test]
fn pods_that_are_deleted_or_evicted_are_no_rollout() {
    let without_a_revision = |count, disruption| {
        gap(count, |_, pods, status| {
            (status.revision, status.settings.strategy) = (Some("1".to_owned()), Strategy::Recreate);
            pods.iter_mut().for_each(|pod| (pod.role, pod.disruption) = (Some(Role::New), disruption));
            None
        })
    };
    let report = without_a_revision(3, None);
    assert_eq!(only_hint(&report, "total_gap", "All pods were deleted at once"), Value::Null);
    let is_deletion = |what: &EventKind| matches!(what, EventKind::PodStopping { reason: Some(reason), .. } if reason == "deleted");
    assert_eq!(report.steps[0].timeline.iter().filter(|event| is_deletion(&event.what)).count(), 3);
    let report = without_a_revision(1, Some(StopReason::Evicted));
    assert_eq!(only_hint(&report, "total_gap", "The only pod was evicted"), json!({"replicas": 2}));
}

#[test]
fn a_gap_as_the_selector_changes_is_put_down_to_that() {
    let changed = ClusterEvent::SelectorChanged { from: "app=web".to_owned(), to: "name=web".to_owned() };
    let report = gap(3, |time, _, _| (6.5..6.6).contains(&time).then(|| changed.clone()));
    only_hint(&report, "selector_changed", "from app=web to name=web");
}

#[test]
fn a_step_that_has_failed_ends_soon_after_its_time_to_settle() {
    let steady = Update::new(1, 0.0, Lag::Fixed(0.0), sleeping(60));
    let report = play(steady, "settle: 3s,", |_, _, _| None, |time, _| time > BEGINS);
    assert!(
        report.exit_code == Some(1) && report.steps[0].duration_ms < 15_000.0,
        "{}",
        report.steps[0].duration_ms
    );
}

#[test]
fn a_tunnel_that_dies_with_its_pod_is_not_measured_as_a_drain() {
    let update = Update::new(1, 0.0, Lag::Fixed(f64::INFINITY), sleeping(0));
    let report = play_plan(update, &on_loopback("settle: 3s,"), |_, _, _| None, |_, _, served| served);
    only_hint(&report, "dead_port_forward", "nothing listens there");
    assert!(report.steps[0].duration_ms < 15_000.0, "{}", report.steps[0].duration_ms);
    assert_eq!(drain(&report).lag_ms, None);
}

#[test]
fn a_drain_on_loopback_that_briefly_refuses_everything_is_no_dead_tunnel() {
    // Both old pods have quit and still get requests from 10 s to 11.5 s.
    let mut update = Update::new(2, 2.0, Lag::Fixed(3.5), sleeping(0));
    update.new = sleeping(28);
    let report = play_plan(update, &on_loopback(UNDOING), |_, _, _| None, |_, _, served| served);
    only_hint(&report, "no_draining", "adds the cure");
    assert!(report.rollback.is_none() && !drain(&report).at_least);
}

#[test]
fn every_format_has_the_patch_and_a_merge_keeps_that_of_the_longest_lag() {
    let [near, far] = [6.0, 12.0].map(|lag| Report {
        prober: format!("{lag}"),
        ..Update::new(4, 2.0, Lag::Fixed(lag), sleeping(5)).play("", 1)
    });
    let stored = report::parse(report::json(&far).as_bytes()).unwrap();
    let merged = report::merge(vec![near, stored]).unwrap();
    assert_eq!((drain(&merged), &cluster(&merged).hints), (drain(&far), &cluster(&far).hints));
    let page = render::html(&merged);
    for output in [&render::text(&merged), &render::markdown(&merged), &render::junit(&merged), &page] {
        assert!(output.contains("lifecycle: {preStop: {sleep: {seconds: 28}}}"), "{output}");
    }
    assert_eq!(page.matches("<title>preStop sleep: ").count(), 4);
    assert!(render::metrics::of_report(&merged).contains("rollcheck_drain_lag_seconds{cluster=\"a\"} 11.9"));
}
