//! Measures what becomes of a split that changes while it is watched.

use super::Served;
use super::runs::{Outcome, most_wrong};
use crate::config::tests::plan;
use crate::model::wording::round_percent;

const SECONDS: f64 = 30.0;
const EXPECTED: f64 = 0.3;

/// v2 has one share at first, and another from `last_seconds` before the end of `--duration`.
fn report(runs: u64, first: f64, then: f64, last_seconds: f64) -> Outcome {
    let plan = plan(&format!(
        "{{clusters: {{a: 1}}, steps: [{{expect: 'v1=70%,v2=30%', duration: {SECONDS}s, timeout: 30s}}]}}"
    ));
    let script = move |time: f64, random: f64| {
        Served::by(if random < if time < SECONDS - last_seconds { first } else { then } {
            "v2"
        } else {
            "v1"
        })
    };
    let cells = format!("{} | {} | {last_seconds}s", round_percent(first), round_percent(then));
    Outcome::of(&plan, runs, |_| Box::new(script)).printed("changes", &cells)
}

fn check(runs: u64) {
    for (first, then) in [(0.2, 0.4), (0.23, 0.37)] {
        assert!(report(runs, first, then, SECONDS / 2.0).passes <= most_wrong(runs));
    }
    for (then, sure_after) in [(1.0, 1.0), (0.5, 5.0)] {
        for last_seconds in [0.5, 1.0, 2.0, 5.0] {
            let passes = report(runs, EXPECTED, then, last_seconds).passes;
            assert!(last_seconds < sure_after || passes <= most_wrong(runs));
        }
    }
}

#[test]
fn neither_an_average_of_wrong_splits_nor_a_late_shift_passes() {
    check(10);
}

/// The table in `benches/simulation.md`.
mod full_table {
    #[test]
    #[ignore = "takes a while"]
    fn changes() {
        super::check(500);
    }
}
