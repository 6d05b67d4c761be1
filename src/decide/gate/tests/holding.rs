//! How many connections a step opens once it needs no more samples.

use std::cell::RefCell;
use std::collections::BTreeSet;

use fastrand::Rng;

use super::assert_exits;
use crate::config::tests::plan;
use crate::model::time::Moment;
use crate::report::Report;
use crate::simulation::{Backend, Served, World};

/// Pins each new connection to a version, by `v2`'s share at that time, and records when it opened.
struct Pinned<'a> {
    v2: fn(f64) -> f64,
    connections: BTreeSet<usize>,
    of_v2: BTreeSet<usize>,
    opened: &'a RefCell<Vec<f64>>,
}

impl Backend for Pinned<'_> {
    fn serve(&mut self, now: Moment, connection: usize, rng: &mut Rng) -> Served {
        if self.connections.insert(connection) {
            self.opened.borrow_mut().push(now.as_secs());
            self.of_v2.extend((rng.f64() < (self.v2)(now.as_secs())).then_some(connection));
        }
        Served::by(if self.of_v2.contains(&connection) { "v2" } else { "v1" })
    }
}

/// Plays a step of two minutes. Returns the report, and the new connections a second between 60 s and 100 s.
fn hold(settings: &str, v2: fn(f64) -> f64) -> (Report, usize) {
    hold_in(settings, "duration: 2m", v2)
}

fn hold_in(settings: &str, step: &str, v2: fn(f64) -> f64) -> (Report, usize) {
    let plan = plan(&format!("{{clusters: {{a: 1}}, {settings}, steps: [{step}]}}"));
    let opened = RefCell::default();
    let backend = Pinned { v2, connections: BTreeSet::new(), of_v2: BTreeSet::new(), opened: &opened };
    let report = World::new(&plan, vec![Box::new(backend)], 1).play(&plan);
    (report, opened.take().iter().filter(|at| (60.0..100.0).contains(*at)).count() / 40)
}

const A_THIRD: &str = "expect: 'v1=2,v2=1'";

#[test]
fn few_connections_are_opened_once_a_split_is_shown() {
    for settings in ["expect: '*'", A_THIRD] {
        let (report, connects) = hold(settings, |_| 1.0 / 3.0);
        assert_exits(&report, 0);
        assert!((15..=25).contains(&connects), "{settings}: {connects}");
    }
}

#[test]
fn a_limit_is_sampled_at_the_full_rate_throughout() {
    for limit in ["max_latency: p90=1s", "max_error_rate: 1%"] {
        let (report, connects) = hold(limit, |_| 1.0 / 3.0);
        assert_exits(&report, 0);
        assert!(connects > 80, "{limit}: {connects}");
    }
}

#[test]
fn a_command_is_watched_at_the_full_rate() {
    assert!(hold_in("expect: '*'", "run: 110 0", |_| 0.0).1 > 80);
}

#[test]
fn a_typed_connect_rate_is_used_throughout() {
    assert!(hold(&format!("{A_THIRD}, connect_rate: 200"), |_| 1.0 / 3.0).1 > 80);
}

#[test]
fn a_wrong_split_of_a_few_seconds_still_fails() {
    assert_exits(&hold(A_THIRD, |time| if (70.0..76.0).contains(&time) { 1.0 } else { 1.0 / 3.0 }).0, 1);
}

#[test]
fn a_shift_in_the_last_seconds_still_fails() {
    assert_exits(&hold(A_THIRD, |time| if time > 116.0 { 0.55 } else { 1.0 / 3.0 }).0, 1);
}
