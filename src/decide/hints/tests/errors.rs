use std::time::Duration;

use super::{DEPLOY, Fault, any_of, from};
use crate::model::failure::Kind;
use crate::model::time::Moment;
use crate::simulation::Served;

fn failed() -> Served {
    Served::failed(Kind::Status)
}

fn closed() -> Served {
    Served::failed(Kind::Closed)
}

fn after(seconds: f64, served: Served) -> Served {
    Served { latency: Duration::from_secs_f64(seconds), ..served }
}

/// One of two pods exits at 5 s. Its requests get `meanwhile`'s result until `end`, and then go to a new pod.
fn replacement(end: f64, meanwhile: impl Fn(f64) -> Served) -> impl Fn(f64, f64) -> Served {
    move |time, random| match time {
        _ if random < 0.5 => from("v1b"),
        ..5.0 => from("v1a"),
        _ if time < end => meanwhile(time),
        _ => from("v2a"),
    }
}

/// Nothing answers from 5 s to 8 s.
fn gap(before: Served, after: Served) -> impl Fn(f64, f64) -> Served {
    move |time, _| match time {
        ..5.0 => before,
        ..8.0 => Served::failed(Kind::Refused),
        _ => after,
    }
}

/// Each request takes 0.5 s. The old pod gets none after 5 s, and is killed `grace` later. Its open
/// requests then get `cut`.
fn killed_after(grace: f64, old: Served, cut: Served, new: Served) -> impl Fn(f64, f64) -> Served {
    move |time, _| match 5.0 + grace - time {
        _ if time >= 5.0 => after(0.5, new),
        left @ ..0.5 => after(left, cut),
        _ => after(0.5, old),
    }
}

#[test]
fn requests_to_a_pod_that_has_quit() {
    for failure in [failed(), Served::bad_status(502)] {
        Fault::new(DEPLOY, &replacement(6.0, |_| failure))
            .gives(1, &["no_draining"])
            .printing("(v1a)")
            .printing("preStop");
    }
}

#[test]
fn errors_while_every_pod_lives_on() {
    let script = |time, random| match time {
        5.0..6.0 if random < 1.0 / 3.0 => Served::bad_status(502),
        _ => any_of(&["v1a", "v1b", "v1c"], random),
    };
    Fault::new(DEPLOY, &script).gives(1, &[]);
}

#[test]
fn requests_that_hang_on_a_pod_that_has_quit() {
    for hidden_until in [5.0, 6.0, 8.0] {
        let hang = |time| if time < hidden_until { from("v1b") } else { after(60.0, failed()) };
        Fault::new(DEPLOY, &replacement(hidden_until + 1.0, hang)).gives(1, &["no_draining"]).saying("(v1a)");
    }
}

#[test]
fn requests_that_hang_on_the_only_pod() {
    let script = |time, _| match time {
        ..5.0 => from("v1a"),
        ..7.5 => after(60.0, failed()),
        _ => from("v2a"),
    };
    Fault::new(DEPLOY, &script).gives(1, &["no_draining"]);
}

#[test]
fn slow_requests_that_are_cut_and_new_ones_that_are_refused() {
    let script = |time: f64, random| match time {
        _ if random < 0.5 => after(0.5, from("v1b")),
        ..4.5 => after(0.5, from("v1a")),
        ..6.0 => after((5.0 - time).max(0.002), failed()),
        _ => after(0.5, from("v2a")),
    };
    Fault::new(DEPLOY, &script).gives(1, &["no_draining"]);
}

#[test]
fn a_server_that_quits_behind_a_balancer() {
    let script = |time, random| match time {
        _ if random < 0.5 => Served::by("v2"),
        ..5.0 => Served::by("v1"),
        ..6.0 => failed(),
        _ => Served::by("v2"),
    };
    Fault::new(DEPLOY, &script).gives(1, &["no_draining"]).without_kubernetes();
}

#[test]
fn slow_requests_that_outlast_the_grace_period() {
    for (grace, cut) in [(0.0, closed()), (0.3, closed()), (0.2, Served::bad_status(502))] {
        let script = killed_after(grace, from("v1a"), cut, from("v2a"));
        Fault::new(DEPLOY, &script)
            .gives(1, &["short_grace"])
            .printing("(v1a)")
            .printing("grace period is too short")
            .saying("terminationGracePeriodSeconds");
    }
    Fault::new(DEPLOY, &killed_after(0.6, from("v1a"), closed(), from("v2a"))).gives(0, &[]);
}

#[test]
fn slow_requests_that_are_cut_where_nothing_names_a_pod() {
    for new in ["v1", "v2"] {
        let script = killed_after(0.1, Served::by("v1"), closed(), Served::by(new));
        Fault::new(DEPLOY, &script).gives(1, &["short_grace"]).without_kubernetes();
    }
}

#[test]
fn page_loads_that_break_together_do_not_show_that_slow_requests_were_cut() {
    let script = killed_after(0.2, from("v1a"), from("v2a").with_asset("/app.js", 502), from("v2a"));
    Fault::new(DEPLOY, &script).gives(1, &["no_draining"]);
}

#[test]
fn assets_that_go_to_a_pod_that_has_quit() {
    let script = replacement(6.0, |_| from("v1b").with_asset("/app.js", 502));
    Fault::new(DEPLOY, &script).gives(1, &["no_draining"]).saying("(v1a)");
}

#[test]
fn streams_that_are_cut_after_the_old_pod_was_drained() {
    let script = |time, _| match time {
        ..4.5 => from("v1a"),
        ..5.0 => Served { cut_at: Some(Moment::from_secs(6.0)), ..from("v1a") },
        _ => from("v2a"),
    };
    Fault::new(DEPLOY, &script)
        .probed_with("stream: true, rate: 30")
        .gives(1, &["cut_connections"])
        .printing("(v1a)")
        .printing("SIGTERM");
}

#[test]
fn a_limiter_that_turns_requests_away_for_part_of_each_second() {
    for (status, cause) in [(429, "rate_limited"), (503, "intermittent_503")] {
        let script =
            |time: f64, _| if time.fract() < 0.4 { Served::by("v1") } else { Served::bad_status(status) };
        Fault::new("duration: 3s", &script)
            .probed_with("rate: 150")
            .gives(1, &[cause])
            .printing("lower --rate from 150");
    }
}

#[test]
fn a_gateway_that_gives_up_on_a_dead_pod_all_at_once() {
    let script = replacement(6.0, |time| after(6.8 - time, failed()));
    Fault::new(DEPLOY, &script).gives(1, &["no_draining"]);
}

#[test]
fn a_slow_gateway_in_front_of_a_pod_that_has_quit() {
    let quitting = replacement(5.3, |_| failed());
    Fault::new(DEPLOY, &|time, random| after(0.4, quitting(time, random))).gives(1, &["no_draining"]);
}

#[test]
fn a_new_version_that_fails_as_the_old_one_leaves() {
    let script = replacement(6.0, |_| Served { blamed: Some("v2"), ..failed() });
    Fault::new(DEPLOY, &script).gives(1, &[]);
}

#[test]
fn errors_that_go_on_long_after_a_pod_has_left() {
    Fault::new("run: 40 0", &replacement(f64::MAX, |_| failed())).gives(1, &[]);
}

#[test]
fn errors_that_come_now_and_then_through_a_clean_rollout() {
    let clean = replacement(5.0, |_| failed());
    let script =
        |time: f64, random| if time % 2.5 < 0.03 && time > 4.5 { failed() } else { clean(time, random) };
    Fault::new(DEPLOY, &script).gives(1, &[]);
}

#[test]
fn recreate() {
    let script = gap(from("v1a"), from("v2a"));
    Fault::new(DEPLOY, &script).gives(1, &["total_gap"]).saying("Recreate").saying("or the route");
    let pods = |time| match time {
        ..5.0 => "v1a",
        ..6.0 => "v1ax",
        ..8.0 => "v2a?",
        _ => "v2a",
    };
    Fault::new(DEPLOY, &script).watched(&pods).gives(1, &["total_gap"]).saying("Recreate");
}

#[test]
fn an_ingress_that_answers_404_for_2s_while_the_strategy_is_unknown() {
    let script = |time, _| match time {
        ..5.0 => from("v1a"),
        ..7.0 => Served::bad_status(404),
        _ => from("v2a"),
    };
    let pods = |time| match time {
        ..5.0 => "v1a",
        ..6.0 => "v1ax",
        ..7.0 => "v2a?",
        _ => "v2a",
    };
    let faults = [
        (Fault::new(DEPLOY, &script), "or the route"),
        (Fault::new(DEPLOY, &script).watched(&pods), "deleted together"),
    ];
    for (fault, other_cause) in faults {
        let runs = fault.gives(1, &["total_gap"]).saying("every reply was a 404 for 2");
        runs.saying("Recreate").saying(other_cause);
    }
}

#[test]
fn a_server_that_restarts() {
    Fault::new(DEPLOY, &gap(Served::by("v1"), Served::by("v1")))
        .gives(1, &["outage"])
        .saying("3s")
        .without_kubernetes();
    Fault::new(DEPLOY, &gap(Served::by("v1"), Served::by("v2")))
        .gives(1, &["total_gap"])
        .without_kubernetes();
}

#[test]
fn an_ingress_that_restarts_in_front_of_ready_pods() {
    let script = gap(from("v1a"), from("v1a"));
    Fault::new(DEPLOY, &script).gives(1, &["outage"]).saying("the same pods");
    Fault::new(DEPLOY, &script).watched(&|_| "v1a").gives(1, &["outage"]).saying("had ready pods");
}

#[test]
fn an_outage_that_does_not_end() {
    let script = |time, _| if time < 5.0 { Served::by("v1") } else { failed() };
    Fault::new(DEPLOY, &script).gives(1, &["outage"]).saying("not over").without_kubernetes();
}

#[test]
fn the_only_pod_fails_its_probe() {
    let pods = |time| if (5.0..8.0).contains(&time) { "v1a?" } else { "v1a" };
    Fault::new(DEPLOY, &gap(from("v1a"), from("v1a"))).watched(&pods).gives(1, &["no_ready_pod"]);
}

#[test]
fn one_pod_crashes() {
    let script = |time, random| match time {
        5.0..7.0 if random < 0.5 => failed(),
        7.0..12.0 => from("v1b"),
        _ => any_of(&["v1a", "v1b"], random),
    };
    let pods = |time| if (6.5..12.0).contains(&time) { "v1a? v1b" } else { "v1a v1b" };
    Fault::new(DEPLOY, &script).watched(&pods).gives(1, &["failed_pod"]).saying("(v1a)");
}

#[test]
fn a_new_pod_is_ready_before_it_listens() {
    let script = |time, random| match time {
        ..5.0 => from("v1a"),
        ..8.0 if random >= 0.5 => failed(),
        _ => any_of(&["v1a", "v1b"], random),
    };
    let pods = |time| if time < 4.5 { "v1a" } else { "v1a v1b" };
    Fault::new(DEPLOY, &script).watched(&pods).gives(1, &["ready_too_soon"]).saying("(v1b)");
}

#[test]
fn a_new_pod_is_ready_before_it_listens_while_the_old_one_sleeps_in_pre_stop() {
    let pods = |gone_at| {
        move |time| match time {
            ..4.5 => "v1a v1b",
            _ if time < gone_at => "v1ax v1b v2a",
            _ => "v1b v2a",
        }
    };
    let script = replacement(12.0, |_| failed());
    Fault::new(DEPLOY, &script).watched(&pods(19.5)).gives(1, &["ready_too_soon"]).saying("(v2a)");
    Fault::new(DEPLOY, &script).watched(&pods(6.0)).gives(1, &["no_draining"]).saying("(v1a)");
}
