//! Error budgets, latency and slowdown.

use std::time::Duration;

use super::{assert_exits, hints, last, mix, play, seconds};
use crate::config::tests::plan;
use crate::model::failure::Kind;
use crate::model::plan::{Workload, WorkloadKind};
use crate::model::replica::Replica;
use crate::model::rollout::WorkloadStatus;
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;
use crate::simulation::{Served, World};

fn taking(label: &'static str, millis: u64) -> Served {
    Served { latency: Duration::from_millis(millis), ..Served::by(label) }
}

fn error_from(label: &'static str) -> Served {
    Served { blamed: Some(label), pod: Some("broken"), ..Served::failed(Kind::Status) }
}

#[track_caller]
fn assert_says(sentences: &[String], words: &str) {
    assert!(sentences.iter().any(|sentence| sentence.contains(words)), "{sentences:?}");
}

#[test]
fn a_version_that_only_fails_owns_its_errors_and_has_answered() {
    let report = play("max_errors: 9999, steps: [expect: 'v1=1,v2=1']", |_, random| {
        if random < 0.5 { error_from("v2") } else { Served::by("v1") }
    });
    let cluster = last(&report);
    assert_exits(&report, 1);
    assert_eq!(
        [cluster.labels["v1"].errors, cluster.labels["v2"].errors, cluster.pods["broken"].errors],
        [0, cluster.errors, cluster.errors]
    );
    assert_eq!(hints(&report), [""; 0]);
    assert_says(&cluster.warnings, "v2 fails more often than v1");
}

#[test]
fn errors_that_fail_the_step_name_their_version_and_ask_for_no_further_limit() {
    let report =
        play(
            "steps: [duration: 10s]",
            |_, random| if random < 0.5 { error_from("v2") } else { Served::by("v1") },
        );
    assert_exits(&report, 1);
    let text = crate::render::text(&report);
    assert!(text.contains("only errors from v2") && !text.contains("--max-error-rate"), "{text}");
}

#[test]
fn a_long_clean_start_does_not_hide_the_error_rate_that_follows() {
    let report = play("max_error_rate: 0.5%, steps: [{run: 170 0, duration: 10s}]", |time, random| {
        if time > 199.0 && random < 0.03 { Served::failed(Kind::Reset) } else { Served::by("v1") }
    });
    assert_exits(&report, 1);
    assert_says(&last(&report).reasons, "since traffic settled");
}

#[test]
fn errors_that_name_no_version_warn_if_they_could_break_a_labels_limit() {
    let report = play("max_error_rate: 5%, steps: [duration: 0s]", |_, random| {
        if random > 0.99 { Served::failed(Kind::Reset) } else { mix(0.1, random) }
    });
    assert_exits(&report, 0);
    assert_says(&last(&report).warnings, "if all were v2's");
    assert!(last(&report).error_rate_interval.unwrap().1 <= 0.05);
}

#[test]
fn tolerated_errors_may_not_make_a_long_outage() {
    for (limit, code) in [("1s", 1), ("3s", 0)] {
        let report =
            play(&format!("max_errors: 999, max_outage: {limit}, steps: [duration: 10s]"), |time, _| {
                if (3.0..5.0).contains(&time) { Served::failed(Kind::Reset) } else { Served::by("v1") }
            });
        assert_exits(&report, code);
    }
}

#[test]
fn one_slow_reply_does_not_fail_a_canary_but_a_slow_tail_does() {
    for (one_in, code) in [(u32::MAX, 0), (20, 1)] {
        let mut replies = 0;
        let report = play("max_latency: p99=100ms, steps: [duration: 0s]", |_, random| {
            replies += u32::from(random < 0.1);
            if random < 0.1 && replies % one_in == 15 { taking("v2", 400) } else { mix(0.1, random) }
        });
        assert_exits(&report, code);
    }
}

#[test]
fn a_version_too_thin_for_its_limit_is_inconclusive_and_can_still_fail() {
    let thin = |millis| {
        play("max_latency: p99=100ms, steps: [duration: 0s]", move |_, random| {
            if random < 0.008 { taking("v2", millis) } else { Served::by("v1") }
        })
    };
    assert_exits(&thin(2), 3);
    assert_says(&last(&thin(2)).reasons, "takes 559 replies");
    assert_exits(&thin(400), 1);
}

#[test]
fn latency_is_that_of_the_versions_that_the_step_ends_with() {
    for step in ["{run: 60 0, expect: v2}", "{run: 60 0}"] {
        for (old, new, code) in [(2, 400, 1), (400, 2, 0)] {
            let report = play(&format!("max_latency: p50=100ms, steps: [{step}]"), |time, _| {
                if time < 62.0 { taking("v1", old) } else { taking("v2", new) }
            });
            assert_exits(&report, code);
        }
    }
}

#[test]
fn a_stall_in_the_rollout_is_not_diluted_by_the_traffic_after_it() {
    let report = play("max_latency: p99=500ms, steps: [{run: 10 0, duration: 3m}]", |time, _| {
        taking("v1", if (5.0..6.0).contains(&time) { 1500 } else { 2 })
    });
    assert_exits(&report, 1);
    assert_says(&last(&report).reasons, "during the rollout");
}

#[test]
fn tolerated_time_outs_count_as_slow() {
    let report = play("allow_error: timeout, max_latency: p99=100ms, steps: [duration: 0s]", |_, random| {
        taking("v1", if random < 0.1 { 9000 } else { 2 })
    });
    assert_exits(&report, 1);
    assert!(last(&report).latency_ms.p99 >= Some(2000.0));
}

#[test]
fn a_steady_slow_server_is_not_charged_for_our_own_queue() {
    for (millis, settings) in
        [(700, "max_latency: p99=1s"), (10_000, "max_latency: p99=11s, request_timeout: 15s")]
    {
        let report = play(&format!("{settings}, steps: [duration: 30s]"), |_, _| taking("v1", millis));
        assert_exits(&report, 0);
    }
    let report =
        play("max_latency: p99=1s, connections: 16, steps: [duration: 0s]", |_, _| taking("v1", 700));
    assert_exits(&report, 3);
    assert_says(&last(&report).reasons, "--connections 16 is too few");
    assert!(seconds(&report) < 10.0);
    let report =
        play("max_latency: p99=9s, connections: 16, steps: [duration: 0s]", |_, _| taking("v1", 700));
    assert_exits(&report, 0);
}

#[test]
fn a_much_slower_version_gets_a_warning_without_any_limit() {
    let report = play(
        "steps: [duration: 10s]",
        |_, random| if random < 0.3 { taking("v2", 6) } else { taking("v1", 2) },
    );
    assert_exits(&report, 0);
    assert_says(&last(&report).warnings, "v2 takes 3.0");
}

#[test]
fn only_the_time_in_which_both_versions_served_is_compared() {
    // Both versions slow down permanently as the rollout begins.
    let rolling = |overlap: f64, v2_millis: u64| {
        play("baseline: v1, max_slowdown: p50=25%, steps: [{run: 1 0, expect: v2}]", move |time, random| {
            match time - 20.0 {
                ..0.0 => taking("v1", 2),
                since if since < overlap && random < 0.5 => taking("v1", 20),
                _ => taking("v2", v2_millis),
            }
        })
    };
    assert_exits(&rolling(5.0, 20), 0);
    assert_exits(&rolling(5.0, 40), 1);
    assert_exits(&rolling(0.0, 20), 3);
    assert!(seconds(&rolling(0.0, 20)) < 60.0);
}

#[test]
fn a_slowdown_limit_never_passes_with_nothing_to_compare() {
    for (label, words) in [("v1", "only the baseline v1"), ("v2", "the baseline v1 has given no good reply")]
    {
        let report =
            play("baseline: v1, max_slowdown: p50=25%, steps: [timeout: 10s]", |_, _| Served::by(label));
        assert_exits(&report, 3);
        assert_says(&last(&report).reasons, words);
    }
}

#[test]
fn a_canary_cannot_hide_its_slowest_replies_in_time_outs() {
    let report = play(
        "allow_error: timeout, baseline: v1, max_slowdown: p90=25%, steps: [timeout: 30s]",
        |_, random| {
            if random < 0.1 { taking("v2", 9000) } else { mix(0.4, random) }
        },
    );
    assert_exits(&report, 3);
}

#[test]
fn a_canary_that_begins_to_time_out_does_not_pass_on_its_first_replies() {
    let report = play(
        "allow_error: timeout, baseline: v1, max_slowdown: p90=25%, steps: [{duration: 50s, timeout: 1m}]",
        |time, random| if time > 15.0 && random < 0.3 { taking("v2", 9000) } else { mix(0.3, random) },
    );
    assert_exits(&report, 3);
}

#[test]
fn a_rollout_too_short_for_many_measurements_can_still_break_a_limit() {
    let report = play("max_latency: p90=100ms, steps: [{run: 2 0, duration: 10s}]", |time, _| {
        taking("v1", if (4.3..5.9).contains(&time) { 150 } else { 2 })
    });
    assert_exits(&report, 1);
    assert_says(&last(&report).reasons, "during the rollout");
}

#[test]
fn a_slow_version_that_has_only_just_left_does_not_fail_its_cure() {
    let report = play("max_latency: p50=100ms, steps: [{run: 60 0, duration: 1s}]", |time, _| {
        if time < 60.0 { taking("v1", 400) } else { taking("v2", 2) }
    });
    assert_exits(&report, 0);
}

#[test]
fn a_spell_that_the_rest_of_the_duration_dilutes_fails_nothing() {
    for (step, start) in [("{duration: 1m}", 1.0), ("{run: 0 0, expect: v1, duration: 1m}", 10.0)] {
        for (length, code) in [(3.0, 0), (15.0, 1)] {
            let is_in_spell = |time| (start..start + length).contains(&time);
            let slow = play(&format!("max_latency: p90=100ms, steps: [{step}]"), |time, _| {
                taking("v1", if is_in_spell(time) { 200 } else { 2 })
            });
            assert_exits(&slow, code);
            let failing = play(&format!("max_error_rate: 5%, steps: [{step}]"), |time, random| {
                if is_in_spell(time) && random < 0.5 { error_from("v1") } else { Served::by("v1") }
            });
            assert_exits(&failing, code);
        }
    }
}

#[test]
fn a_burst_of_errors_is_diluted_by_the_rest_of_a_long_command() {
    let report = play("max_error_rate: 1%, steps: [{run: 200 0, duration: 10s}]", |time, random| {
        if (5.0..6.0).contains(&time) && random < 0.5 { error_from("v1") } else { Served::by("v1") }
    });
    assert_exits(&report, 0);
}

#[test]
fn an_error_rate_that_nothing_could_dilute_does_not_wait_for_a_split_to_settle() {
    let report = play("max_error_rate: 0.5%, steps: [{run: 1 0, expect: v2}]", |time, random| {
        if time > 5.0 && random < 0.5 { error_from("v2") } else { Served::by("v1") }
    });
    assert_exits(&report, 1);
    assert!(seconds(&report) < 60.0, "{}", seconds(&report));
}

#[test]
fn a_limit_does_not_pass_in_the_lull_between_two_spells() {
    let is_in_spell = |time: f64| time % 8.0 > 4.0;
    let slow = play("max_latency: p90=100ms, steps: [duration: 0s]", |time, _| {
        taking("v1", if is_in_spell(time) { 200 } else { 2 })
    });
    assert_exits(&slow, 1);
    let failing = play("max_error_rate: 5%, steps: [duration: 0s]", |time, random| {
        if is_in_spell(time) && random < 0.5 { error_from("v1") } else { Served::by("v1") }
    });
    assert_exits(&failing, 1);
}

#[test]
fn with_a_workload_the_baseline_is_the_version_that_all_pods_began_as() {
    for (first_pods, v2_millis, code, baseline) in
        [(["v1", "v1"], 2, 0, Some("v1")), (["v1", "v1"], 6, 1, Some("v1")), (["v1", "v2"], 6, 3, None)]
    {
        let mut plan = plan(
            "{clusters: {a: 1}, service: web, baseline: unset, max_slowdown: p50=25%, \
             steps: [{duration: 30s, timeout: 30s}]}",
        );
        // Edit the plan to match what discovery would produce.
        plan.steps[0].criteria.baseline = None;
        plan.first_target_mut().cluster.pods.as_mut().unwrap().workload =
            Some(Workload { kind: WorkloadKind::Deployment, name: "web".into() });
        let pods_at = |time: f64| if time < 5.0 { first_pods } else { ["v1", "v2"] };
        let api = |now: Moment| {
            let pods = pods_at(now.as_secs()).into_iter().zip(["a", "b"]).map(|(version, name)| Replica {
                name: name.into(),
                label: Some(version.into()),
                is_of_workload: name == "a",
                ready: true,
                ..Replica::default()
            });
            vec![
                ClusterEvent::Pods(pods.collect()),
                ClusterEvent::Confirmed(now),
                ClusterEvent::Workload(WorkloadStatus::default(), now),
            ]
        };
        let script = |time, random| match pods_at(time)[usize::from(random < 0.5)] {
            "v2" => taking("v2", v2_millis),
            old => taking(old, 2),
        };
        let mut world = World::new(&plan, vec![Box::new(script)], 1);
        world.api = Some(&api);
        let report = world.play(&plan);
        assert_exits(&report, code);
        assert_eq!(last(&report).baseline.as_deref(), baseline);
    }
}
