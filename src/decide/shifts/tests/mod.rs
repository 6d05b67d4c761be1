//! Routes against a scripted data plane, on a simulated clock.

mod workloads;

use crate::config::tests::plan;
use crate::decide::monitor::Monitor;
use crate::decide::observer::Observer;
use crate::model::plan::{Plan, PodVersion, WatchedRoute, Workload, WorkloadKind};
use crate::model::replica::Replica;
use crate::model::rollout::WorkloadStatus;
use crate::model::route::{Backend, RouteFault, RouteKind, RouteName, Weights};
use crate::model::time::{Epoch, Moment};
use crate::model::verdict::Verdict::{self, Fail, Inconclusive, Pass};
use crate::model::workload_state::ClusterEvent;
use crate::report::{Cluster, Report};
use crate::simulation::{Served, World};

/// Pairs of a time in seconds and the canary's share from then on. The first pair applies from the start.
type Schedule<'a> = &'a [(f64, f64)];

fn at(schedule: Schedule<'_>, time: f64) -> (f64, f64) {
    *schedule.iter().rfind(|(since, _)| *since <= time).unwrap()
}

/// A plan that follows a route, as discovery would produce it.
fn route_plan(step: &str) -> Plan {
    let mut plan = plan(&format!(
        "{{clusters: {{a: 1}}, route: httproute/shop, label: 'json:v', steps: [{{name: a, {step}}}]}}"
    ));
    let route = RouteName { kind: RouteKind::HttpRoute, name: "shop".into() };
    plan.first_target_mut().cluster.pods = Some(crate::model::plan::WatchedPods {
        namespace: None,
        service: "stable".into(),
        workload: None,
        route: Some(WatchedRoute { followed: route.clone(), named: Some(route), controller: None }),
        front: None,
    });
    assert_eq!(plan.targets[0].cluster.kubernetes.as_ref().unwrap().version, PodVersion::Replies);
    plan
}

/// What Kubernetes says. Each backend has one pod, named like it.
#[derive(Clone)]
struct Declared<'a> {
    schedule: Schedule<'a>,
    /// The versions of the stable pod and of the canary.
    versions: [Option<&'static str>; 2],
    is_canary_ready: bool,
    fault: Option<RouteFault>,
}

fn declared(schedule: Schedule<'_>) -> Declared<'_> {
    Declared { schedule, versions: [Some("v1"), Some("v2")], is_canary_ready: true, fault: None }
}

impl Declared<'_> {
    fn events(&self, now: Moment) -> Vec<ClusterEvent> {
        let (since, share) = at(self.schedule, now.as_secs());
        let roles = [("stable", 1.0 - share, true), ("canary", share, self.is_canary_ready)];
        let backends = roles.map(|(name, share, is_ready)| Backend {
            name: format!("service/{name}"),
            share,
            ready: is_ready.then(|| name.into()).into_iter().collect(),
        });
        let pods = roles.iter().zip(self.versions).filter(|((.., is_ready), _)| *is_ready).map(
            |((name, ..), version)| Replica {
                name: (*name).into(),
                label: version.map(Into::into),
                revision: Some((*name).into()),
                is_of_workload: *name == "canary",
                ready: true,
                ..Replica::default()
            },
        );
        let weights = Weights {
            declared_at: Moment::from_secs(since),
            backends: backends.into(),
            fault: self.fault.clone(),
        };
        vec![ClusterEvent::Weights(weights), ClusterEvent::Pods(pods.collect()), ClusterEvent::Confirmed(now)]
    }

    fn check(&self, step: &str, plane: impl FnMut(f64, f64) -> Served) -> Report {
        let (plan, api) = (route_plan(step), |now| self.events(now));
        let mut world = World::new(&plan, vec![Box::new(plane)], 1);
        world.api = Some(&api);
        world.play(&plan)
    }

    /// Calls `look` each second, until it returns something.
    fn serve<T>(
        &self,
        seed: u64,
        plane: impl FnMut(f64, f64) -> Served,
        mut look: impl FnMut(f64, &Monitor) -> Option<T>,
    ) -> T {
        let (plan, api) = (route_plan(""), |now| self.events(now));
        let (mut monitor, mut world) =
            (Monitor::new(&plan, Epoch::default()), World::new(&plan, vec![Box::new(plane)], seed));
        world.api = Some(&api);
        loop {
            (0..10).for_each(|_| _ = world.tick(&mut monitor));
            if let Some(found) = look(world.now.as_secs(), &monitor) {
                return found;
            }
        }
    }
}

fn served(share: f64, random: f64) -> Served {
    let (label, pod) = if random < share { ("v2", "canary") } else { ("v1", "stable") };
    Served { pod: Some(pod), ..Served::by(label) }
}

/// A data plane that picks at random, as ingress-nginx and Envoy do.
fn plane(schedule: Schedule<'_>) -> impl FnMut(f64, f64) -> Served {
    |time, random| served(at(schedule, time).1, random)
}

/// A data plane that picks round robin, as Traefik does.
fn rotating_plane(schedule: Schedule<'_>) -> impl FnMut(f64, f64) -> Served {
    let mut owed = 0.0;
    move |time, _| {
        let share = at(schedule, time).1;
        owed = (owed + share) % 1.0;
        served(share, owed)
    }
}

fn snapshot(monitor: &Monitor, time: f64) -> Cluster {
    monitor.snapshot(Moment::from_secs(time)).remove(0)
}

#[track_caller]
fn assert_ends(report: &Report, code: u8, words: &str) {
    let text = crate::render::Text::VERBOSE.report(report);
    assert!(report.exit_code == Some(code) && text.contains(words), "{text}");
}

fn verdicts(report: &Report) -> Vec<Verdict> {
    report.steps[0].clusters[0].shifts.iter().map(|shift| shift.verdict).collect()
}

const TEN_TO_25: Schedule<'_> = &[(0.0, 0.1), (5.0, 0.25)];

#[test]
fn each_stretch_of_weights_is_judged_and_timed() {
    let weights = [(0.0, 0.0), (5.0, 0.1), (55.0, 0.25), (105.0, 0.5), (155.0, 1.0)];
    let lagging = weights.map(|(since, share)| (if since > 0.0 { since + 9.0 } else { 0.0 }, share));
    let report = declared(&weights).check("run: 156 0", plane(&lagging));
    assert_ends(&report, 0, "weights changed to v1=75% v2=25% at 00:00:55.000Z: traffic followed in ");
    assert_eq!(verdicts(&report), [Pass; 4]);
    for shift in &report.steps[0].clusters[0].shifts {
        assert!(
            shift.converged_ms.is_some_and(|(lower, upper)| (lower..upper).contains(&9000.0)),
            "{shift:?}"
        );
    }
    let metrics = crate::render::metrics::of_report(&report);
    assert!(metrics.contains("rollcheck_convergence_seconds{cluster=\"a\"} 9.0"), "{metrics}");
}

#[test]
fn weights_that_never_take_effect_fail_with_what_was_seen() {
    let report = declared(TEN_TO_25).check("run: 6 0, settle: 1m", rotating_plane(&[(0.0, 0.1)]));
    assert_ends(
        &report,
        1,
        "did not follow the weights of httproute/shop, v1=75%,v2=25% from 00:00:05.000Z: since then v1 got ",
    );
    assert_eq!((verdicts(&report), report.steps[0].clusters[0].shifts[0].converged_ms), (vec![Fail], None));
}

#[test]
fn traffic_that_moves_to_the_wrong_split_fails_and_has_not_converged() {
    let report =
        declared(TEN_TO_25).check("run: 6 0, max_convergence: 20s", plane(&[(0.0, 0.1), (6.0, 0.5)]));
    assert_ends(&report, 1, "75.0% ± 5pp is expected from the route's weights");
    assert_eq!((verdicts(&report), report.steps[0].clusters[0].shifts[0].converged_ms), (vec![Fail], None));
}

#[test]
fn a_stretch_that_was_not_followed_counts_though_the_next_is() {
    let run = |step| {
        declared(&[(0.0, 0.1), (5.0, 0.25), (35.0, 0.5)]).check(step, plane(&[(0.0, 0.1), (36.0, 0.5)]))
    };
    assert_ends(&run("run: 36 0, max_convergence: 10s"), 1, "did not follow");
    let within_the_limit = run("run: 36 0");
    assert_ends(&within_the_limit, 3, "before they changed again, traffic did not follow");
    assert_eq!(verdicts(&within_the_limit)[0], Inconclusive);
}

#[test]
fn a_brief_stretch_that_was_not_followed_gives_a_warning() {
    let report = declared(&[(0.0, 0.1), (5.0, 0.25), (10.0, 0.5)])
        .check("run: 11 0", plane(&[(0.0, 0.1), (11.0, 0.5)]));
    assert_ends(&report, 0, "before they changed again, traffic did not follow");
    assert_eq!(verdicts(&report), [Inconclusive, Pass]);
}

/// Follows the canary's Deployment, which has a new revision from `released` on. `more` adds events.
fn follow_canary(
    step: &str,
    share: f64,
    released: f64,
    more: impl Fn(f64) -> Option<ClusterEvent>,
) -> Report {
    let (mut plan, schedule) = (route_plan(step), [(0.0, share)]);
    let watched = plan.first_target_mut().cluster.pods.as_mut().unwrap();
    watched.workload = Some(Workload { kind: WorkloadKind::Deployment, name: "canary".into() });
    let api = |now: Moment| {
        let revision = Some(if now.as_secs() < released { "1" } else { "2" }.to_owned());
        let mut events = declared(&schedule).events(now);
        events.push(ClusterEvent::Workload(WorkloadStatus { revision, ..WorkloadStatus::default() }, now));
        events.extend(more(now.as_secs()));
        events
    };
    let mut world = World::new(&plan, vec![Box::new(plane(&schedule))], 1);
    world.api = Some(&api);
    world.play(&plan)
}

#[test]
fn a_workload_that_is_released_at_a_weight_of_0_does_not_pass_unprobed() {
    let run = |share| follow_canary("run: 2 0, settle: 1m", share, 1.0, |_| None);
    assert_ends(&run(0.0), 3, "gives the workload no traffic, so its new revision was not probed");
    assert_ends(&run(0.25), 0, "went from revision 1 to 2");
}

#[test]
fn an_idle_workload_at_a_weight_of_0_passes_only_where_that_is_expected() {
    let run = |step| follow_canary(step, 0.0, f64::MAX, |_| None);
    assert_ends(&run("settle: 1m"), 3, "gives the workload no traffic, so it was not probed");
    assert_eq!(run("settle: 1m, expect: v1").verdict, Pass);
}

#[test]
fn a_route_that_led_elsewhere_for_a_while_leaves_the_step_inconclusive() {
    let diverted =
        |time| Some(ClusterEvent::Diverted((4.0..6.0).contains(&time).then(|| "to beta".to_owned())));
    let report = follow_canary("run: 10 0", 0.25, 1.0, diverted);
    assert_ends(&report, 3, "the route stopped leading to the workload: to beta");
}

#[test]
fn the_limit_fails_only_traffic_that_is_later_than_it() {
    let run = |lag: f64| {
        declared(TEN_TO_25).check("run: 6 0, max_convergence: 10s", plane(&[(0.0, 0.1), (5.0 + lag, 0.25)]))
    };
    assert_ends(&run(9.9), 0, "traffic followed");
    assert_ends(&run(13.0), 1, "--max-convergence is 10s");
}

#[test]
fn replicas_of_the_ingress_that_follow_one_by_one_are_waited_for_and_the_last_is_timed() {
    let report =
        declared(&[(0.0, 0.0), (5.0, 0.5)]).check("run: 6 0", plane(&[(0.0, 0.0), (6.0, 0.25), (35.0, 0.5)]));
    assert_ends(&report, 0, "traffic followed");
    let (lower, upper) = report.steps[0].clusters[0].shifts[0].converged_ms.unwrap();
    assert!((lower..upper).contains(&30_000.0), "{lower} {upper}");
}

#[test]
fn a_split_that_has_held_and_then_breaks_fails_at_once() {
    let report = declared(TEN_TO_25).check("run: 90 0", plane(&[(0.0, 0.1), (6.0, 0.25), (60.0, 0.6)]));
    assert_ends(&report, 1, "is expected from the route's weights");
}

#[test]
fn a_canary_whose_version_only_its_replies_show_is_timed_and_fails_if_it_never_answers() {
    let route = Declared { versions: [None, None], ..declared(&[(0.0, 0.0), (5.0, 0.25)]) };
    let report = route.check("run: 6 0", plane(&[(0.0, 0.0), (9.0, 0.25)]));
    assert_ends(&report, 0, "v1=75% v2=25%");
    let (lower, upper) = report.steps[0].clusters[0].shifts[0].converged_ms.unwrap();
    assert!(lower > 3000.0 && (lower..upper).contains(&4000.0), "{lower} {upper}");
    assert_ends(&route.check("run: 6 0, settle: 1m", plane(&[(0.0, 0.0)])), 1, "since then v1 got 100");
}

#[test]
fn a_route_with_a_fault_never_passes_though_traffic_matches() {
    let run = |fault: fn(String) -> RouteFault| {
        Declared { fault: Some(fault("why".into())), ..declared(&[(0.0, 0.0)]) }
            .check("", plane(&[(0.0, 0.0)]))
    };
    assert_ends(&run(RouteFault::Rejected), 1, "httproute/shop is rejected: why");
    assert_ends(&run(RouteFault::Unreadable), 3, "cannot be read for certain: why");
    assert_ends(&run(RouteFault::Unconfirmed), 3, "not been taken up by its controller: why");
}

#[test]
fn weight_for_a_backend_with_no_ready_pod_fails() {
    let report =
        Declared { is_canary_ready: false, ..declared(&[(0.0, 0.25)]) }.check("", plane(&[(0.0, 0.0)]));
    assert_ends(&report, 1, "gives 25% of the traffic to service/canary, which has no ready pod");
}

#[test]
fn weights_that_replies_cannot_show_are_said_not_to_be_judged() {
    let with =
        |versions| Declared { versions, ..declared(&[(0.0, 0.25)]) }.check("", |_, _| Served::by("v1"));
    assert_ends(&with([None, None]), 3, "are not judged: replies do not show which backend answered");
    assert_ends(&with([Some("v1"), Some("v1")]), 0, "are not judged: both serve the same version");
}

#[test]
fn serve_follows_a_shift_without_a_failure_and_passes_within_20_seconds() {
    let (effect, traffic) = (48.0, [(0.0, 0.1), (48.0, 0.25)]);
    let passed_at = declared(&[(0.0, 0.1), (40.0, 0.25)]).serve(1, plane(&traffic), |time, monitor| {
        let verdict = snapshot(monitor, time).verdict;
        assert!(verdict != Fail && (verdict == Pass || time != 39.0), "{verdict} at {time}");
        (verdict == Pass && time >= 40.0).then_some(time)
    });
    assert!((effect..=effect + 20.0).contains(&passed_at), "{passed_at}");
}

#[test]
fn serve_fails_a_shift_that_is_overdue_and_passes_a_window_after_it_has_come() {
    let mut seen = Vec::new();
    declared(TEN_TO_25).serve(1, plane(&[(0.0, 0.1), (90.0, 0.25)]), |time, monitor| {
        seen.extend([60.0, 70.0, 100.0, 155.0].contains(&time).then(|| snapshot(monitor, time).verdict));
        (time >= 155.0).then_some(())
    });
    assert_eq!(seen, [Inconclusive, Fail, Fail, Pass]);
}

/// How many runs' intervals contain the true convergence time, and the intervals' widths, sorted.
fn intervals(runs: u64, (before, after): (f64, f64), stages: &[(f64, f64)]) -> (usize, Vec<f64>) {
    let (mut holding, mut widths) = (0, Vec::new());
    for seed in 0..runs {
        let lag = 1.0 + fastrand::Rng::with_seed(seed).f64() * 4.0;
        let stages = stages.iter().map(|(delay, part)| (2.0 + lag + delay, before + part * (after - before)));
        let traffic: Vec<_> = [(0.0, before)].into_iter().chain(stages).collect();
        let end = at(&traffic, f64::MAX).0;
        let shift = declared(&[(0.0, before), (2.0, after)]).serve(seed, plane(&traffic), |time, monitor| {
            let shift = (time >= end + 10.0).then(|| snapshot(monitor, time).shifts.remove(0));
            // After a false start, the interval is reported only once the shares have held.
            shift.filter(|shift| shift.converged_ms.is_some() || time >= end + 60.0)
        });
        let (lower, upper) = shift.converged_ms.unwrap_or((f64::INFINITY, f64::MAX));
        holding += usize::from((lower..=upper).contains(&((end - 2.0) * 1e3)));
        widths.push((upper - lower).abs() / 1e3);
    }
    widths.sort_by(f64::total_cmp);
    (holding, widths)
}

#[test]
fn the_interval_holds_the_true_lag_and_is_narrow() {
    let (holding, widths) = intervals(100, (0.1, 0.25), &[(0.0, 1.0)]);
    assert!(holding >= 99 && widths[50] <= 3.0, "{holding} {widths:?}");
}

fn spread(sorted: &[f64], limit: f64) -> String {
    let [median, high] = [50, 90].map(|percentile| sorted[sorted.len() * percentile / 100]);
    let within = sorted.partition_point(|value| *value <= limit);
    format!("median {median:.1} s, p90 {high:.1} s, {within} within {limit} s")
}

fn print_intervals(runs: u64, change: (f64, f64), stages: &[(f64, f64)]) {
    let (holding, widths) = intervals(runs, change, stages);
    println!(
        "{change:?} in {} stages: {holding} of {runs} hold; width {}",
        stages.len(),
        spread(&widths, 3.0)
    );
}

#[test]
#[ignore = "prints figures for benches/simulation.md"]
fn figures_of_a_sudden_shift() {
    print_intervals(1000, (0.1, 0.25), &[(0.0, 1.0)]);
}

#[test]
#[ignore = "prints figures for benches/simulation.md"]
fn figures_of_shifts_in_two_stages() {
    for change in [(0.1, 0.25), (0.0, 0.5)] {
        print_intervals(100, change, &[(0.0, 0.5), (10.0, 1.0)]);
    }
}

#[test]
#[ignore = "prints figures for benches/simulation.md"]
fn figures_of_serve() {
    for is_rotating in [false, true] {
        let (traffic, mut failures) = ([(0.0, 0.1), (7.0, 0.25)], 0);
        let wait = |seed| {
            let (mut random, mut rotating) = (plane(&traffic), rotating_plane(&traffic));
            let plane =
                move |time, chance| if is_rotating { rotating(time, chance) } else { random(time, chance) };
            declared(TEN_TO_25).serve(seed, plane, |time, monitor| {
                let verdict = (time > 5.0).then(|| snapshot(monitor, time).verdict)?;
                failures += u32::from(verdict == Fail);
                (verdict != Inconclusive).then_some(time - 7.0)
            })
        };
        let mut waits: Vec<f64> = (0..100).map(wait).collect();
        waits.sort_by(f64::total_cmp);
        println!(
            "serve, rotating {is_rotating}: {failures} of 100 fail; verdict after {}",
            spread(&waits, 20.0)
        );
    }
}

/// The stable backend answers as v1, and the canary as v2, which takes `slowdown` times as long.
fn plane_with_a_canary(schedule: Schedule<'_>, slowdown: u32) -> impl FnMut(f64, f64) -> Served {
    move |time, random| {
        let served = served(at(schedule, time).1, random);
        Served { latency: served.latency * if served.label == Ok("v2") { slowdown } else { 1 }, ..served }
    }
}

#[test]
fn the_default_baseline_is_the_stable_backend_even_where_the_canary_has_most_of_the_traffic() {
    let schedule = [(0.0, 0.8)];
    for versions in [[Some("v1"), Some("v2")], [None, None]] {
        for (slowdown, code, words) in [(1, 0, "baseline"), (3, 1, "times as long as v1")] {
            let report = Declared { versions, ..declared(&schedule) }
                .check("max_slowdown: p50=25%", plane_with_a_canary(&schedule, slowdown));
            assert_ends(&report, code, words);
            assert_eq!(report.steps[0].clusters[0].baseline.as_deref(), Some("v1"));
        }
    }
}

#[test]
fn backends_whose_names_say_nothing_give_a_baseline_only_if_one_began_with_all_of_the_traffic() {
    for (first_share, code, words) in [(0.0, 1, "times as long as v1"), (0.1, 3, "name it with --baseline")] {
        let schedule = [(0.0, first_share), (5.0, 0.5)];
        let api = |now| {
            let mut events = declared(&schedule).events(now);
            if let ClusterEvent::Weights(weights) = &mut events[0] {
                weights.backends[0].name = "service/blue".to_owned();
                weights.backends[1].name = "service/green".to_owned();
            }
            events
        };
        let plan = route_plan("max_slowdown: p50=25%, duration: 30s");
        let mut world = World::new(&plan, vec![Box::new(plane_with_a_canary(&schedule, 3))], 1);
        world.api = Some(&api);
        assert_ends(&world.play(&plan), code, words);
    }
}

#[test]
fn serve_compares_with_the_stable_backend() {
    let schedule = [(0.0, 0.8)];
    let cluster = declared(&schedule).serve(1, plane_with_a_canary(&schedule, 3), |time, monitor| {
        (time > 10.0).then(|| snapshot(monitor, time))
    });
    assert_eq!(cluster.baseline.as_deref(), Some("v1"));
    assert!(cluster.labels["v2"].slowdown["p50"].ratio > 2.5);
}
