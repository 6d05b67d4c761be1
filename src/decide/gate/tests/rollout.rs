//! `-w`: the rollout, versions that replies show, and Services that keep traffic local.

use std::sync::Arc;

use super::*;
use crate::decide::observer::Observer;
use crate::model::failure::Kind;
use crate::model::plan::{Plan, PodVersion, Workload, WorkloadKind};
use crate::model::replica::{Replica, Role};
use crate::model::rollout::{Obstacle, WorkloadStatus};
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;
use crate::report::RolloutState;

/// The revision, the rollout's obstacle, and one word for each pod. A word is the pod's revision and a
/// letter, then `?` if it is not ready, `x` if it is stopping, `+` if another workload owns it, `!` for each
/// exit of its container, and `@` with its zone.
pub type State = (&'static str, Option<Obstacle>, &'static str);

pub const BEFORE: State = ("1", None, "1a 1b");
const STUCK: &str = "1a 1b 2a?";

fn events((revision, obstacle, pods): State, now: Moment) -> Vec<ClusterEvent> {
    let replica = |word: &str| Replica {
        name: format!("web-{}", &word[..2]).into(),
        revision: Some(word[..1].into()),
        is_of_workload: !word.contains('+'),
        role: (!word.contains('+')).then_some(if word.starts_with(revision) { Role::New } else { Role::Old }),
        exits: word.matches('!').count() as u32,
        last_exit: word.contains('!').then(|| "container app exited with code 137 (OOMKilled)".to_owned()),
        ready: !word.contains(['?', 'x']),
        terminating: word.contains('x'),
        problem: word.contains('?').then(|| "ImagePullBackOff".to_owned()),
        locality: word.split_once('@').map(|(_, zone)| zone.into()),
        ..Replica::default()
    };
    let status =
        WorkloadStatus { revision: Some(revision.to_owned()), obstacle, ..WorkloadStatus::default() };
    vec![
        ClusterEvent::Pods(pods.split(' ').map(replica).collect()),
        ClusterEvent::Confirmed(now),
        ClusterEvent::Workload(status, now),
    ]
}

/// A plan that follows `deploy/web`, as discovery would produce it.
pub fn workload_plan(step: &str) -> Plan {
    workload_plan_in("a: 1", step)
}

fn workload_plan_in(clusters: &str, step: &str) -> Plan {
    let mut plan = plan(&format!("{{clusters: {{{clusters}}}, service: web, steps: [{{name: a, {step}}}]}}"));
    for target in plan.targets.iter_mut().map(Arc::make_mut) {
        let workload = Workload { kind: WorkloadKind::Deployment, name: "web".into() };
        target.cluster.pods.as_mut().unwrap().workload = Some(workload);
        target.cluster.kubernetes.as_mut().unwrap().version = PodVersion::Replies;
    }
    plan
}

fn follow(step: &str, state: impl Fn(f64) -> State, script: impl FnMut(f64, f64) -> Served) -> Report {
    follow_plan(&workload_plan(step), state, script)
}

fn required(state: impl Fn(f64) -> State) -> Report {
    let mut plan = workload_plan("settle: 2m");
    plan.steps[0].criteria.requires_rollout = true;
    follow_plan(&plan, state, anonymous)
}

pub fn follow_plan(
    plan: &Plan,
    state: impl Fn(f64) -> State,
    script: impl FnMut(f64, f64) -> Served,
) -> Report {
    let api = |now: Moment| events(state(now.as_secs()), now);
    let mut world = World::new(plan, vec![Box::new(script)], 1);
    world.api = Some(&api);
    world.play(plan)
}

/// The controller is done at 20 s, and the last old pod has gone at 50 s.
fn rolling(time: f64) -> State {
    match time {
        ..1.0 => BEFORE,
        ..10.0 => ("2", Some(Obstacle::OldPods), "1a 1b 2a?"),
        ..20.0 => ("2", Some(Obstacle::OldPods), "1a 1bx 2a 2b?"),
        ..50.0 => ("2", None, "1ax 2a 2b"),
        _ => ("2", None, "2a 2b"),
    }
}

fn anonymous(_: f64, _: f64) -> Served {
    Served::by("web")
}

/// A reply from a random one of `pods`, whose version matches the pod's revision.
fn from_one_of(pods: &[&'static str], random: f64) -> Served {
    let pod = pods[(random * pods.len() as f64) as usize];
    Served { pod: Some(pod), ..Served::by(if pod.starts_with("web-1") { "v1" } else { "v2" }) }
}

fn state(report: &Report) -> RolloutState {
    last(report).rollout.as_ref().unwrap().state
}

#[test]
fn a_pass_comes_one_duration_after_the_last_old_pod_has_gone() {
    let report = follow("run: 1 0", rolling, anonymous);
    assert_exits(&report, 0);
    assert!((55.0..56.0).contains(&seconds(&report)), "{}", seconds(&report));
    let rollout = last(&report).rollout.clone().unwrap();
    assert_eq!((rollout.from_revision.unwrap(), rollout.to_revision.unwrap()), ("1".into(), "2".into()));
    assert_eq!((rollout.state, rollout.duration_ms), (RolloutState::Complete, Some(49_000.0)));
}

#[test]
fn errors_are_tied_to_a_stopping_pod_though_replies_name_none() {
    let script =
        |time, _| if (20.1..21.0).contains(&time) { Served::failed(Kind::Status) } else { Served::by("web") };
    let report = follow("run: 1 0", rolling, script);
    assert_exits(&report, 1);
    assert!(last(&report).reasons[0].contains("after pod web-1a was told to stop"));
    assert!(hints(&report) == ["no_draining"] && last(&report).hints[0].message.contains("web-1a"));
}

#[test]
fn a_rollout_that_kubernetes_gives_up_on_fails_at_once_and_says_what_held_it() {
    let state_at = |time| match time {
        ..1.0 => BEFORE,
        ..30.0 => ("2", Some(Obstacle::OldPods), STUCK),
        _ => ("2", Some(Obstacle::DeadlineExceeded), STUCK),
    };
    let report = follow("run: 1 0", state_at, anonymous);
    assert_exits(&report, 1);
    assert!(seconds(&report) < 32.0 && state(&report) == RolloutState::Stalled);
    assert!(last(&report).reasons[0].contains("web-2a (ImagePullBackOff)"));
}

#[test]
fn the_failure_of_the_release_before_does_not_fail_its_cure() {
    let state_at = |time| match time {
        ..2.0 => ("2", Some(Obstacle::DeadlineExceeded), STUCK),
        _ => ("3", None, "1a 1b"),
    };
    assert_exits(&follow("run: 1 0", state_at, anonymous), 0);
}

#[test]
fn a_rollout_that_never_ends_fails_when_the_time_to_settle_is_up() {
    let undelivered = Obstacle::NotDelivered { received: 1, latest: 2 };
    for stuck in
        [("2", Some(Obstacle::OldPods), STUCK), ("1", Some(undelivered), "1a 1b"), ("2", None, "1ax 2a")]
    {
        let report =
            follow("run: 1 0, settle: 1m", |time| if time < 1.0 { BEFORE } else { stuck.clone() }, anonymous);
        assert_exits(&report, 1);
        assert!((61.0..64.0).contains(&seconds(&report)) && state(&report) == RolloutState::Stalled);
    }
}

#[test]
fn a_rollout_that_ends_during_an_outage_of_the_api_has_not_stalled() {
    let plan = workload_plan("run: 1 0, settle: 1m");
    let api = |now: Moment| match now.as_secs() {
        5.0..90.0 => vec![ClusterEvent::Lost("refused".into()), ClusterEvent::WorkloadLost("refused".into())],
        // The workload is read before its pods are listed again.
        time @ 90.0..92.0 => events(rolling(time), now).split_off(2),
        time => events(rolling(time), now),
    };
    let mut world = World::new(&plan, vec![Box::new(anonymous)], 1);
    world.api = Some(&api);
    assert_exits(&world.play(&plan), 0);
}

#[test]
fn a_command_that_changes_nothing_passes_with_a_warning_unless_a_rollout_is_required() {
    let report = follow("run: 1 0", |_| BEFORE, anonymous);
    assert_exits(&report, 0);
    assert!(
        state(&report) == RolloutState::Unchanged && last(&report).warnings[0].contains("--require-rollout")
    );
    assert_exits(&required(|_| BEFORE), 1);
    assert_exits(&required(|time| rolling(time - 30.0)), 0);
}

#[test]
fn shares_are_judged_by_the_versions_that_pods_give_in_their_replies() {
    let run = |answering: &'static [&str]| {
        follow("", |_| ("1", None, "1a 1b 2a+"), move |_, random| from_one_of(answering, random))
    };
    assert_exits(&run(&["web-1a", "web-1b", "web-2a"]), 0);
    assert_exits(&run(&["web-1a", "web-2a"]), 1);
    assert_exits(&run(&["web-1a", "web-1b"]), 1);
}

#[test]
fn a_service_that_keeps_traffic_in_its_zone_is_judged_by_the_pods_that_can_be_reached() {
    let zones = |_| ("1", None, "1a@a 2a+@a 1b@b 1c@b");
    let run = |answering: &'static [&str]| follow("", zones, move |_, random| from_one_of(answering, random));
    assert_exits(&run(&["web-1a", "web-2a"]), 0);
    assert_exits(&run(&["web-1a"]), 1);
    assert_exits(&run(&["web-1a", "web-2a", "web-1b", "web-1c"]), 0);
    let mostly_one_zone = run(&["web-1a", "web-2a", "web-1a", "web-2a", "web-1b"]);
    assert_exits(&mostly_one_zone, 3);
    assert!(last(&mostly_one_zone).reasons[0].contains("cannot be judged"));
}

#[test]
fn replies_from_namesakes_of_the_workload_that_are_not_its_pods_do_not_pass() {
    assert_exits(&follow("", |_| BEFORE, |_, random| from_one_of(&["web-1y", "web-1z"], random)), 3);
}

#[test]
fn a_workload_with_no_pod_behind_the_service_does_not_pass() {
    let report = follow("run: 1 0, settle: 20s", |_| ("1", None, "1a+ 1b+"), anonymous);
    assert_exits(&report, 1);
    assert!(last(&report).reasons[0].contains("selects none of its pods"));
}

#[test]
fn scaling_after_the_rollout_neither_stalls_it_nor_starts_the_duration_again() {
    let is_scaling = |time: f64| time > 55.0 && time % 20.0 < 3.0;
    let state_at = |time| if is_scaling(time) { ("2", None, "2a 2b 2c?") } else { rolling(time) };
    let report = follow("run: 1 0, settle: 1m, duration: 1m", state_at, anonymous);
    assert_exits(&report, 0);
    assert!(seconds(&report) < 112.0, "{}", seconds(&report));
}

#[test]
fn a_revision_with_the_baselines_label_does_not_pass_a_slowdown_limit_uncompared() {
    let plan = workload_plan("run: 1 0, timeout: 90s, baseline: v1, max_slowdown: p50=25%");
    let api = |now: Moment| {
        let mut events = events(rolling(now.as_secs()), now);
        if let ClusterEvent::Pods(pods) = &mut events[0] {
            pods.iter_mut().for_each(|pod| pod.label = Some("v1".into()));
        }
        events
    };
    let mut world = World::new(&plan, vec![Box::new(|_, _| Served::by("v1"))], 1);
    world.api = Some(&api);
    let report = world.play(&plan);
    assert_exits(&report, 3);
    assert!(last(&report).reasons[0].contains("only the baseline v1"), "{:?}", last(&report).reasons);
}

#[test]
fn a_new_pod_that_exits_after_it_was_ready_fails_at_once() {
    let state_at = |time| match time {
        ..1.0 => BEFORE,
        ..5.0 => ("2", None, "2a 2b"),
        _ => ("2", None, "2a 2b!"),
    };
    let report = follow("run: 1 0", state_at, anonymous);
    assert_exits(&report, 1);
    assert!(seconds(&report) < 8.0, "{}", seconds(&report));
    assert!(last(&report).reasons[0].contains("web-2b") && last(&report).reasons[0].contains("OOMKilled"));
    assert_eq!(last(&report).rollout.as_ref().unwrap().restarts, 1);
}

#[test]
fn exits_of_old_pods_and_of_pods_that_were_never_ready_do_not_fail_the_cure() {
    let state_at = |time| match time {
        ..1.0 => BEFORE,
        ..2.0 => ("1", None, "1a! 1b"),
        ..6.0 => ("2", Some(Obstacle::OldPods), "1a! 1b 2a?"),
        ..9.0 => ("2", Some(Obstacle::OldPods), "1a!! 1b 2a?!"),
        ..12.0 => ("2", None, "1ax!!! 2a!"),
        _ => ("2", None, "2a!"),
    };
    assert_exits(&follow("run: 1 0", state_at, anonymous), 0);
}

#[test]
fn a_pod_of_the_revision_that_stays_must_stay_up_too() {
    let state_at = |time| if time < 5.5 { BEFORE } else { ("1", None, "1a! 1b") };
    assert_exits(&follow("duration: 10s", state_at, anonymous), 1);
    assert_exits(&follow("run: 1 0, duration: 10s", state_at, anonymous), 1);
}

#[test]
fn a_pod_that_is_ready_only_in_spells_neither_passes_nor_puts_off_the_time_to_settle() {
    let state_at = |time: f64| match time {
        ..1.0 => BEFORE,
        _ if time % 12.0 < 3.0 => ("2", None, "2a 2b"),
        _ => ("2", None, "2a 2b?"),
    };
    let report = follow("run: 1 0, settle: 30s", state_at, anonymous);
    assert_exits(&report, 1);
    assert!(seconds(&report) < 40.0 && state(&report) == RolloutState::Stalled, "{}", seconds(&report));
}

#[test]
fn a_deployment_that_stays_paused_is_inconclusive_unless_a_new_pod_is_not_ready() {
    let paused = |pods| {
        let state_at = |time| if time < 1.0 { BEFORE } else { ("2", Some(Obstacle::Paused), pods) };
        follow("run: 1 0, settle: 10s", state_at, anonymous)
    };
    assert_exits(&paused("1a 1b 2a"), 3);
    assert_exits(&paused(STUCK), 1);
}

#[test]
fn an_idle_workload_is_unchanged_when_the_command_was_not_run() {
    let plan = workload_plan("run: 1 0");
    // The workload is read before the first listing of its pods is confirmed.
    let unlisted = |now| events(BEFORE, now).split_off(2);
    let unready = |now| events(("1", Some(Obstacle::Unavailable { available: 1, wanted: 2 }), "1a 1b?"), now);
    for api in [&unlisted as Api<'_>, &unready] {
        let mut world = World::new(&plan, vec![Box::new(|_, _| Served::failed(Kind::Status))], 1);
        world.api = Some(api);
        let report = world.play(&plan);
        assert!(report.steps[0].command.as_ref().unwrap().not_run);
        assert_eq!(state(&report), RolloutState::Unchanged);
    }
}

#[test]
fn a_drill_is_an_ordinary_pass() {
    for pods_at in [["1ax 1b 1c?", "1b 1c"], ["1ax 1b", "1b"]] {
        let state_at = |time| match time {
            ..1.0 => BEFORE,
            ..8.0 => ("1", None, pods_at[0]),
            _ => ("1", None, pods_at[1]),
        };
        let report = follow("run: 1 0", state_at, anonymous);
        assert_exits(&report, 0);
        assert_eq!(last(&report).warnings, [""; 0]);
    }
}

/// `edit` changes each reading of the workload, which rolls out at once.
fn with_status(step: &str, edit: impl Fn(f64, &mut WorkloadStatus)) -> Report {
    let plan = workload_plan(step);
    let api = |now: Moment| {
        let mut events = events(if now.as_secs() < 1.0 { BEFORE } else { ("2", None, "2a 2b") }, now);
        if let Some(ClusterEvent::Workload(status, _)) = events.last_mut() {
            edit(now.as_secs(), status);
        }
        events
    };
    let mut world = World::new(&plan, vec![Box::new(anonymous)], 1);
    world.api = Some(&api);
    world.play(&plan)
}

#[test]
fn a_revision_that_an_unseen_controller_may_be_releasing_does_not_pass() {
    assert_exits(&with_status("run: 1 0", |_, status| status.may_have_a_controller = true), 3);
}

#[test]
fn a_member_that_joins_must_be_probed_unless_others_were_left_out_and_one_that_leaves_is_named() {
    let placed = |before: &str, after: &str| {
        with_status("run: 1 0, settle: 20s", |time, status| {
            status.members = (if time < 2.0 { before } else { after }).split(' ').map(str::to_owned).collect()
        })
    };
    let joined = placed("a", "a c");
    assert_exits(&joined, 3);
    assert!(last(&joined).reasons[0].starts_with("c joined"), "{:?}", last(&joined).reasons);
    assert_exits(&placed("a b", "a b c"), 0);
    let left = placed("a b", "a");
    assert_exits(&left, 0);
    assert!(last(&left).warnings[0].starts_with("b left"), "{:?}", last(&left).warnings);
}

#[test]
fn a_cluster_that_the_command_passes_by_gets_a_warning_unless_its_split_is_typed() {
    for (expectation, warnings) in [("", 1), (", expect: web", 0)] {
        let plan = workload_plan_in("a: 1, b: 2", &format!("run: 1 0{expectation}"));
        let backends = [(); 2].map(|()| Box::new(|_, _| Served::by("web")) as _);
        let report = World::new(&plan, backends.into(), 1).play_with(&plan, |world, gate| {
            let released = if world.now.as_secs() < 5.0 { BEFORE } else { ("2", None, "2a 2b") };
            for (target, state) in plan.targets.iter().zip([released, BEFORE]) {
                for event in events(state, world.now) {
                    gate.on_cluster_event(&target.id, event, world.now);
                }
            }
        });
        assert_exits(&report, 0);
        let about_no_rollout =
            report.steps[0].clusters[1].warnings.iter().filter(|own| own.contains("began no rollout"));
        assert_eq!(about_no_rollout.count(), warnings, "{expectation}");
    }
}

#[test]
fn a_member_that_leaves_answers_only_for_the_time_in_which_it_was_known_to_be_placed() {
    let run = |errors_from: f64| {
        let plan = workload_plan_in("a: 1, b: 2", "run: 1 0, duration: 10s, fail_fast: true");
        // The placement is read each second, and the reading at 7 s no longer has `b`.
        let api = |now: Moment| {
            let mut events = events(BEFORE, now);
            if let Some(ClusterEvent::Workload(status, read_at)) = events.last_mut() {
                (status.members, *read_at) = (vec!["a".to_owned()], Moment::from_secs(now.as_secs().floor()));
            }
            events.truncate(if (7.0..7.5).contains(&now.as_secs()) { 2 } else { 3 });
            events
        };
        let leaving =
            move |time, _| if time < errors_from { Served::by("web") } else { Served::failed(Kind::Status) };
        let mut world = World::new(&plan, vec![Box::new(anonymous), Box::new(leaving)], 1);
        world.api = Some(&api);
        world.play_with(&plan, |world, gate| {
            if world.now.as_secs() >= 7.0 {
                gate.remove_target(&plan.targets[1].id, world.now);
            }
        })
    };
    let excused = run(6.3);
    assert_exits(&excused, 0);
    let warnings = &excused.steps[0].clusters[1].warnings;
    assert!(warnings[0].contains("errors came after it had left, and did not count"), "{warnings:?}");
    assert_exits(&run(5.3), 1);
}
