//! Calls of controllers: which targets they are about, and how much time they cover.

use super::*;
use crate::config::{self, tests::plan};
use crate::model::failure::Kind;
use crate::model::limits;
use crate::model::plan::{WatchedRoute, WorkloadKind};
use crate::model::replica::{Replica, Role};
use crate::model::rollout::{Obstacle, WorkloadStatus};
use crate::model::route::{Backend, RouteKind, RouteName, Weights};
use crate::model::verdict::Verdict::{self, Fail, Inconclusive, Pass};
use crate::simulation::{Served, World};

/// Add this to a hook's number to get the same canary with another checksum.
const NEXT_RELEASE: usize = 1_000_000;

/// The verdict of each call. A call is its time and its `since`, both in seconds, and its hook's number.
fn calls(
    yaml: &str,
    script: impl FnMut(f64, f64) -> Served,
    calls: &[(u64, f64, Option<usize>)],
) -> Vec<Verdict> {
    let plan = plan(&format!("{{clusters: {{a: 1}}, steps: [name: a], {yaml}}}"));
    let mut world = World::new(&plan, vec![Box::new(script)], 1);
    let mut monitor = Monitor::new(&plan, Epoch::default());
    let answer = |&(second, since, number): &(u64, f64, Option<usize>)| {
        while world.now.elapsed().as_secs() < second {
            world.tick(&mut monitor);
        }
        let hook = number.map(|number| Hook {
            name: (number % NEXT_RELEASE).to_string(),
            checksum: (number / NEXT_RELEASE).to_string(),
            ..Hook::default()
        });
        let question = Question { since: Moment::from_secs(since), hook, ..Question::of(&plan) };
        let verdict = monitor.answer(&question, world.now)[0].verdict;
        monitor.note_answer(&question, world.now);
        verdict
    };
    calls.iter().map(answer).collect()
}

fn failing(from: f64, until: f64) -> impl Fn(f64, f64) -> Served {
    move |time, _| if (from..until).contains(&time) { Served::failed(Kind::Status) } else { Served::by("v1") }
}

#[test]
fn a_hook_is_told_once_of_an_error_that_has_left_the_window() {
    let asked =
        [(15, 0.0, Some(1)), (100, 0.0, None), (100, 0.0, Some(2)), (100, 0.0, Some(1)), (101, 0.0, Some(1))];
    assert_eq!(calls("", failing(20.0, 20.1), &asked), [Pass, Pass, Pass, Fail, Pass]);
}

#[test]
fn a_release_that_comes_back_does_not_answer_for_the_one_in_between() {
    let asked = [(15, 0.0, Some(1)), (25, 0.0, Some(1 + NEXT_RELEASE)), (100, 0.0, Some(1))];
    assert_eq!(calls("", failing(20.0, 20.1), &asked), [Pass, Fail, Pass]);
}

#[test]
fn a_call_parts_the_errors_of_one_slice() {
    let asked = [(21, 0.0, Some(1)), (100, 0.0, Some(1))];
    assert_eq!(calls("", failing(20.2, 20.3), &asked), [Fail, Pass]);
    assert_eq!(calls("", failing(21.5, 21.6), &asked), [Pass, Fail]);
}

#[test]
fn a_hook_holds_the_time_since_its_previous_call_to_each_budget() {
    let asked = [(19, 0.0, Some(1)), (130, 0.0, None), (130, 0.0, Some(1))];
    for budget in ["max_error_rate: 5%", "max_errors: 500", "allow_error: status, max_outage: 5s"] {
        assert_eq!(calls(budget, failing(20.0, 50.0), &asked)[1..], [Pass, Fail], "{budget}");
        assert_eq!(calls(budget, failing(20.0, 20.1), &asked)[1..], [Pass, Pass], "{budget}");
    }
}

#[test]
fn beyond_the_limit_the_hook_that_was_answered_longest_ago_is_forgotten() {
    let mut asked = vec![(11, 0.0, Some(0))];
    asked.extend((1..=limits::HOOKS).map(|hook| (12, 0.0, Some(hook))));
    asked.extend([(100, 0.0, Some(1)), (100, 0.0, Some(0))]);
    assert!(calls("", failing(20.0, 20.1), &asked).ends_with(&[Fail, Pass]));
}

#[test]
fn since_leaves_out_earlier_shares_and_latency_but_no_error() {
    let asked = [(30, 30.0, None), (55, 30.0, None), (55, 0.0, None)];
    let shifting = |time, _| Served::by(if time < 29.0 { "v1" } else { "v2" });
    assert_eq!(calls("expect: v2", shifting, &asked), [Inconclusive, Pass, Fail]);
    let slow_at_first = |time, _| Served {
        latency: Duration::from_millis(if time < 29.0 { 80 } else { 2 }),
        ..Served::by("v1")
    };
    assert_eq!(calls("max_latency: p90=50ms", slow_at_first, &asked), [Inconclusive, Pass, Fail]);
    assert_eq!(calls("expect: v1", failing(20.0, 20.1), &asked), [Fail; 3]);
}

#[test]
fn clean_traffic_from_before_a_call_does_not_outvote_the_errors_after_it() {
    let script = |time, random| {
        if time > 45.0 && random < 0.1 { Served::failed(Kind::Status) } else { Served::by("v1") }
    };
    let asked = [(49, 45.0, None), (49, 0.0, None), (49, 0.0, Some(1)), (60, 45.0, None)];
    assert_eq!(calls("max_error_rate: 2%", script, &asked), [Fail, Inconclusive, Inconclusive, Fail]);
}

#[test]
fn with_no_split_a_call_watches_ten_seconds_of_its_own_traffic() {
    let asked = [(35, 30.0, None), (41, 30.0, None)];
    assert_eq!(calls("", |_, _| Served::by("v1"), &asked), [Inconclusive, Pass]);
}

#[test]
fn errors_that_name_no_version_are_compared_with_the_time_before_the_canary() {
    for (background, verdict) in [(0.0, Fail), (0.02, Pass)] {
        let script = |time, random| match time > 70.0 {
            false if random > 1.0 - background => Served::failed(Kind::Status),
            true if random > 0.98 => Served::failed(Kind::Status),
            has_canary => Served::by(if has_canary && random < 0.1 { "v2" } else { "v1" }),
        };
        assert_eq!(calls("max_error_rate: 5%", script, &[(140, 0.0, None)]), [verdict]);
    }
}

/// The question of a call with that `workload` option, from the hook of that Canary in `shop` if there is one.
fn question(plan: &Plan, canary: Option<&str>, workload: Option<&str>) -> Result<Question, String> {
    let hook =
        canary.map(|name| Hook { name: name.to_owned(), namespace: "shop".to_owned(), ..Hook::default() });
    let options = Vec::from_iter(workload.map(|name| ("workload".to_owned(), name.to_owned())));
    config::call(plan, &options, hook, Moment::ZERO)
        .map(|call| call.question)
        .map_err(|error| error.to_string())
}

#[test]
fn a_set_that_knows_no_canary_refuses_a_hook_that_names_no_workload() {
    let (two, empty) = (examples::set_of(&["web", "api"], ""), examples::set_of(&[], ""));
    for set in [&two, &empty] {
        let refusal = question(set, Some("payments"), None).unwrap_err();
        assert!(refusal.contains("which workload shop/canary/payments releases"), "{refusal}");
    }
    let targets = question(&two, Some("payments"), Some("deploy/api")).unwrap().targets;
    assert_eq!(Vec::from_iter(targets.iter().map(|(target, _)| target.name())), ["a/shop/deployment/api"]);
}

/// A set after 20 s. Controllers of that kind are analysing `web` and `api`, and only `api` has errors.
fn two_releases(controller: RouteKind) -> (Monitor, Moment) {
    let mut plan = examples::set_of(&["web", "api"], "");
    for target in plan.targets.iter_mut().map(Arc::make_mut) {
        let pods = target.cluster.pods.as_mut().unwrap();
        let workload = pods.workload.as_mut().unwrap();
        if controller == RouteKind::Rollout {
            workload.kind = WorkloadKind::Rollout;
        }
        let [followed, controller] =
            [RouteKind::Ingress, controller].map(|kind| RouteName { kind, name: workload.name.clone() });
        pods.route = Some(WatchedRoute { followed, named: None, controller: Some(controller) });
        target.id = TargetId::new(&target.cluster, None);
    }
    let api = |now: Moment| {
        let pod = Replica {
            name: "pod".into(),
            role: Some(Role::New),
            is_of_workload: true,
            ready: true,
            ..Replica::default()
        };
        let backend =
            Backend { name: "service/canary".to_owned(), share: 1.0, ready: vec![pod.name.clone()] };
        let status = WorkloadStatus {
            revision: Some("2".to_owned()),
            obstacle: Some(Obstacle::Waiting("it waits for an analysis".to_owned())),
            ..WorkloadStatus::default()
        };
        vec![
            ClusterEvent::Workload(status, now),
            ClusterEvent::Weights(Weights {
                declared_at: Moment::ZERO,
                backends: vec![backend],
                fault: None,
            }),
            ClusterEvent::Pods(vec![pod]),
            ClusterEvent::Confirmed(now),
        ]
    };
    let mut world = World::new(&plan, vec![Box::new(failing(0.0, 0.0)), Box::new(failing(15.0, 16.0))], 1);
    world.api = Some(&api);
    let mut monitor = Monitor::new(&plan, Epoch::default());
    while world.now.as_secs() < 20.0 {
        world.tick(&mut monitor);
    }
    (monitor, world.now)
}

#[track_caller]
fn assert_only_answer(clusters: &[report::Cluster], name: &str, verdict: Verdict) {
    let answers = Vec::from_iter(clusters.iter().map(|cluster| (cluster.name.as_str(), cluster.verdict)));
    let reasons = Vec::from_iter(clusters.iter().map(|cluster| &cluster.reasons));
    assert_eq!(answers, [(name, verdict)], "{reasons:?}");
}

#[test]
fn one_monitor_answers_two_canaries_each_for_its_own_workload() {
    let (monitor, now) = two_releases(RouteKind::Canary);
    for (name, verdict) in [("web", Pass), ("api", Fail)] {
        let clusters = monitor.answer(&question(&monitor.plan, Some(name), None).unwrap(), now);
        assert_only_answer(&clusters, &format!("a/shop/deployment/{name}"), verdict);
    }
    let refusal = question(&monitor.plan, Some("cart"), None).unwrap_err();
    assert!(refusal.contains("knows nothing of shop/canary/cart"), "{refusal}");
}

#[test]
fn one_monitor_answers_two_argo_rollouts_each_for_its_own_workload() {
    let (monitor, now) = two_releases(RouteKind::Rollout);
    for (workload, verdict) in [("rollout/web", Pass), ("rollout/api", Fail)] {
        let clusters = monitor.answer(&question(&monitor.plan, None, Some(workload)).unwrap(), now);
        assert_only_answer(&clusters, &format!("a/shop/{workload}"), verdict);
    }
}
