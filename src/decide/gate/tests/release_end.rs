//! A bare URL and a command: only traffic can show when the release is over.

use super::*;
use crate::model::failure::Kind;
use crate::model::label::UNLABELLED;

const BARE: &str = "steps: [run: 0 0]";

/// v2's share rises linearly from 0 at `from` to 1 at `until`.
fn ramp(from: f64, until: f64, time: f64, random: f64) -> Served {
    mix((time - from) / (until - from), random)
}

#[test]
fn errors_at_the_end_of_a_slow_or_late_rollout_fail_it() {
    for (from, until) in [(4.0, 20.0), (18.0, 20.0), (100.0, 250.0)] {
        let report = play(BARE, |time, random| match time - until {
            0.0..0.5 => Served::failed(Kind::Status),
            _ => ramp(from, until, time, random),
        });
        assert_exits(&report, 1);
    }
}

#[test]
fn a_new_version_passes_the_duration_after_it_has_all_the_traffic() {
    let report = play(BARE, |time, random| ramp(30.0, 50.0, time, random));
    assert_exits(&report, 0);
    assert!((59.0..66.0).contains(&seconds(&report)), "{}", seconds(&report));
    assert!(report.steps[0].warnings.is_empty() && last(&report).warnings.is_empty());
}

#[test]
fn a_canary_passes_once_its_share_has_not_moved_for_a_minute() {
    for before in [0.0, 0.1] {
        let report = play(BARE, |time, random| mix(if time < 20.0 { before } else { 0.4 }, random));
        assert_exits(&report, 0);
        assert!((80.0..90.0).contains(&seconds(&report)), "{}", seconds(&report));
    }
}

#[test]
fn a_version_that_never_changes_or_comes_back_is_inconclusive_when_the_time_to_settle_is_up() {
    let scripts: [fn(f64, f64) -> Served; 3] = [
        |_, _| Served::by("v1"),
        |_, random| mix(0.3, random),
        |time, random| mix(if (10.0..40.0).contains(&time) { 0.2 } else { 0.0 }, random),
    ];
    for script in scripts {
        let report = play(BARE, script);
        assert_exits(&report, 3);
        assert!(
            (300.0..320.0).contains(&seconds(&report)) && last(&report).reasons[0].contains("was not seen")
        );
    }
}

#[test]
fn shares_that_still_move_when_the_time_to_settle_is_up_are_inconclusive() {
    let report = play("steps: [{run: 0 0, settle: 30s}]", |time, random| ramp(5.0, 150.0, time, random));
    assert_exits(&report, 3);
    assert!(last(&report).reasons[0].contains("still moving"));
}

#[test]
fn with_no_version_traffic_is_watched_for_a_minute() {
    let unlabelled = |error_at: f64| {
        play(BARE, move |time, _| match time - error_at {
            0.0..0.1 => Served::failed(Kind::Status),
            _ => Served::by(UNLABELLED),
        })
    };
    assert_exits(&unlabelled(60.0), 1);
    let report = unlabelled(70.0);
    assert_exits(&report, 0);
    let text = crate::render::text(&report);
    assert!(text.ends_with("nothing showed when the release ended\n"), "{text}");
}

#[test]
fn a_typed_duration_ends_the_wait_unless_shares_are_moving() {
    let typed = "steps: [{run: 0 0, duration: 5s}]";
    let steady = play(typed, |_, random| mix(0.3, random));
    assert_exits(&steady, 0);
    assert!(seconds(&steady) < 6.0);
    let failing_at_its_end = |time, random| match time {
        16.0..16.5 => Served::failed(Kind::Status),
        _ => ramp(0.0, 16.0, time, random),
    };
    assert_exits(&play(typed, failing_at_its_end), 1);
}

#[test]
fn replies_with_no_version_are_never_the_rest_of_a_split() {
    let script = |_, random| Served::by(if random < 0.1 { "v2" } else { UNLABELLED });
    assert_exits(&play("steps: [expect: v2=10%]", script), 1);
}

#[test]
fn a_version_that_gives_way_to_replies_with_none_does_not_pass() {
    let script = |time, _| Served::by(if (2.0..10.0).contains(&time) { "v2" } else { UNLABELLED });
    assert_exits(&play("steps: [{run: 0 0, duration: 30s, timeout: 10s}]", script), 3);
}
