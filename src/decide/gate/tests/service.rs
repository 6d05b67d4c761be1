use super::*;
use crate::decide::gate::{Action, Gate};
use crate::decide::observer::Observer;
use crate::model::replica::Replica;
use crate::model::time::{Epoch, Moment};
use crate::model::verdict::Verdict;
use crate::model::workload_state::ClusterEvent;

const PODS: [&str; 6] = ["p0", "p1", "p2", "p3", "p4", "p5"];

/// Each word is one pod: its label, followed by `?` if it is not ready.
fn pods(words: &str, now: Moment) -> Vec<ClusterEvent> {
    let replicas = words.split(' ').zip(PODS).map(|(word, name)| Replica {
        name: name.into(),
        label: Some(word.trim_end_matches('?').into()),
        ready: !word.ends_with('?'),
        ..Replica::default()
    });
    vec![ClusterEvent::Pods(replicas.collect()), ClusterEvent::Confirmed(now)]
}

fn watch(
    step: &str,
    api: impl Fn(Moment) -> Vec<ClusterEvent>,
    script: impl FnMut(f64, f64) -> Served,
) -> Report {
    play_with(Some(&api), &format!("service: app, steps: [{{name: a, {step}}}]"), script)
}

fn verdicts(report: &Report) -> Vec<Option<Verdict>> {
    last(report).stretches.iter().map(|stretch| stretch.verdict).collect()
}

#[test]
fn each_stretch_is_judged_on_its_own_and_a_short_one_not_at_all() {
    let api = |now: Moment| {
        pods(
            if now.elapsed().as_secs() < 30 {
                "v1"
            } else if now.elapsed().as_secs() < 33 {
                "v1 v2"
            } else {
                "v2"
            },
            now,
        )
    };
    // The ingress lags, but by less than the grace.
    let report = watch("duration: 40s", api, |time, random| mix(if time < 37.0 { 0.0 } else { 1.0 }, random));
    assert_exits(&report, 0);
    assert_eq!(verdicts(&report), [Some(Verdict::Pass), None, Some(Verdict::Pass)]);
}

#[test]
fn a_failed_stretch_fails_the_step_though_the_last_is_right() {
    let api = |now: Moment| pods(if now.elapsed().as_secs() < 30 { "v1 v2" } else { "v1" }, now);
    let report = watch("duration: 60s", api, |_, _| Served::by("v1"));
    assert_exits(&report, 1);
    assert_eq!(verdicts(&report)[0], Some(Verdict::Fail));
}

#[test]
fn traffic_that_shifts_just_before_the_watch_says_so_is_no_failure() {
    let api = |now: Moment| pods(if now.elapsed().as_millis() < 20_500 { "v1" } else { "v2" }, now);
    assert_exits(
        &watch("duration: 25s", api, |time, random| mix(if time < 20.0 { 0.0 } else { 1.0 }, random)),
        0,
    );
}

#[test]
fn pods_that_never_become_ready_fail_as_stalled_though_traffic_matches() {
    let api = |now: Moment| pods(if now.elapsed().as_secs() < 3 { "v1 v1" } else { "v1 v1 v2?" }, now);
    let report = watch("run: 1 0, settle: 1m", api, |_, _| Served::by("v1"));
    assert_exits(&report, 1);
    assert!(last(&report).reasons[0].ends_with("p2") && hints(&report) == ["stalled"]);
}

#[test]
fn nothing_passes_while_the_counts_are_stale_and_the_run_recovers() {
    let cut_until = |end: u64| {
        move |now: Moment| match now.elapsed().as_secs() {
            // At first the lost watch only sends no events.
            18..22 => Vec::new(),
            second if (22..end).contains(&second) => vec![ClusterEvent::Lost("cut off".into())],
            _ => pods("v1", now),
        }
    };
    let never_back = watch("duration: 20s, timeout: 1m", cut_until(u64::MAX), |_, _| Served::by("v1"));
    assert_exits(&never_back, 3);
    assert!(last(&never_back).reasons[0].contains("cut off"));
    let back = watch("duration: 20s, timeout: 1m", cut_until(40), |_, _| Served::by("v1"));
    assert_exits(&back, 0);
    assert!(seconds(&back) > 50.0);
}

#[test]
fn with_an_expectation_too_both_must_hold() {
    let run = |expect: &str, ready: &'static str| {
        watch(expect, |now| pods(ready, now), |_, random| mix(0.5, random))
    };
    assert_exits(&run("expect: 'v1=1,v2=1'", "v1 v2"), 0);
    assert_exits(&run("expect: 'v1=3,v2=1'", "v1 v2"), 1);
    assert_exits(&run("expect: 'v1=1,v2=1'", "v1 v1 v1 v2"), 1);
}

#[test]
fn a_ready_pod_that_never_answers_is_named() {
    let run = |answering: f64| {
        let script =
            |_, random: f64| Served { pod: Some(PODS[(random * answering) as usize]), ..Served::by("v1") };
        watch("", |now| pods("v1 v1 v1 v1", now), script)
    };
    assert!(hints(&run(4.0)).is_empty());
    let report = run(3.0);
    assert!(hints(&report) == ["silent_pod"] && last(&report).hints[0].message.contains(": p3."));
}

#[test]
fn two_clusters_with_swapped_addresses_fail() {
    let plan = plan("{clusters: {a: 1, b: 2}, service: app, steps: [name: a]}");
    for (answering, code) in [(["p0", "p1"], 0), (["p1", "p0"], 1)] {
        let mut gate = Gate::new(&plan, Epoch::default());
        let backends =
            answering.map(|pod| Box::new(move |_, _| Served { pod: Some(pod), ..Served::by("v1") }) as _);
        let mut world = World::new(&plan, backends.into(), 1);
        while gate.advance(world.now) != Action::Stop {
            world.tick(&mut gate);
            for (target, name) in plan.targets.iter().zip(&PODS) {
                let pod = Replica {
                    name: (*name).into(),
                    label: Some("v1".into()),
                    ready: true,
                    ..Replica::default()
                };
                gate.on_cluster_event(&target.id, ClusterEvent::Pods(vec![pod]), world.now);
                gate.on_cluster_event(&target.id, ClusterEvent::Confirmed(world.now), world.now);
            }
        }
        assert_exits(&gate.finish(world.now), code);
    }
}

#[test]
fn without_labels_the_pods_must_still_become_ready() {
    let run = |after: &'static str| {
        let api = |now: Moment| pods(if now.as_secs() < 3.0 { "v1" } else { after }, now);
        play_with(Some(&api), "service: app, label: none, steps: [{run: 1 0, settle: 1m}]", |_, _| {
            Served::by("(none)")
        })
    };
    assert_exits(&run("v2"), 0);
    assert_exits(&run("v1 v2?"), 1);
}

#[test]
fn a_slow_api_server_does_not_hold_up_the_verdict() {
    // Each reading takes 1.4 s, and the next begins a second later.
    let api = |now: Moment| match now.elapsed().as_millis() % 2400 {
        0 => pods("v1", now - std::time::Duration::from_millis(1400)),
        _ => Vec::new(),
    };
    let report = watch("duration: 20s", api, |_, _| Served::by("v1"));
    assert_exits(&report, 0);
    assert!(seconds(&report) < 30.0);
}

#[test]
fn with_no_time_to_settle_a_pod_that_is_not_ready_still_holds_the_pass_back() {
    let run = |ready_at: f64| {
        let api = move |now: Moment| pods(if now.as_secs() < ready_at { "v1 v1?" } else { "v1 v1" }, now);
        watch("timeout: 30s", api, |_, _| Served::by("v1"))
    };
    assert_exits(&run(f64::MAX), 3);
    assert_exits(&run(15.0), 0);
}
