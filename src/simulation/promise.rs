//! Measures how often the verdict is wrong, and how many requests a right one takes.

use super::Balancer::{self, Pinned, Random, Rotation};
use super::Pods;
use super::runs::{Outcome, assert_rarely_wrong, most_wrong};
use crate::config::tests::plan;
use crate::model::wording::percent;

#[derive(Clone, Copy)]
struct Cell {
    balancer: Balancer,
    is_v2_slow: bool,
    /// How many clusters have `true_v2` pods on v2, and how many more are just as expected.
    clusters: (usize, usize),
    labels: usize,
    pods: usize,
    expected_v2: usize,
    true_v2: usize,
    settings: &'static str,
}

/// Expected share, in pods of a total, and how many pods away the band's edges are.
const ONE_PERCENT: (usize, usize, usize) = (2, 200, 1);
const THIRD: (usize, usize, usize) = (20, 60, 3);
const HALF: (usize, usize, usize) = (10, 20, 1);

impl Cell {
    fn new(balancer: Balancer, pods: usize, expected_v2: usize, true_v2: usize) -> Self {
        Self {
            balancer,
            is_v2_slow: false,
            clusters: (1, 0),
            labels: 2,
            pods,
            expected_v2,
            true_v2,
            settings: "",
        }
    }

    fn counts(&self, v2: usize) -> Vec<(&'static str, usize)> {
        let rest = self.pods - v2;
        let v3 = if self.labels == 3 { rest / 2 } else { 0 };
        [("v1", rest - v3), ("v2", v2), ("v3", v3)].into_iter().take(self.labels).collect()
    }

    fn measure(&self, runs: u64) -> Outcome {
        let (off, right) = self.clusters;
        let clusters: Vec<String> = (1..=off + right).map(|number| format!("c{number}={number}")).collect();
        let split: Vec<String> =
            self.counts(self.expected_v2).iter().map(|(label, n)| format!("{label}={n}")).collect();
        let plan = plan(&format!(
            "{{clusters: {clusters:?}, steps: [expect: {:?}], {}}}",
            split.join(","),
            self.settings
        ));
        Outcome::of(&plan, runs, |cluster| {
            let counts = self.counts(if cluster < off { self.true_v2 } else { self.expected_v2 });
            Box::new(Pods::new(self.balancer, &counts, self.is_v2_slow.then_some("v2")))
        })
    }

    fn report(&self, table: &str, runs: u64) -> Outcome {
        let share = |pods: usize| percent(pods as f64 / self.pods as f64);
        let (off, right) = self.clusters;
        let cells = format!(
            "{}{} | {} | {off} of {} | {} | {} | {} | {}",
            self.balancer,
            if self.is_v2_slow { ", v2 slow" } else { "" },
            self.pods,
            off + right,
            self.labels,
            share(self.expected_v2),
            share(self.true_v2),
            self.settings,
        );
        self.measure(runs).printed(table, &cells)
    }
}

/// Every balancer with every share on each edge; the other factors take turns.
fn on_the_edges() -> Vec<Cell> {
    let mut cells = Vec::new();
    for (row, balancer) in [Random, Rotation, Pinned].into_iter().enumerate() {
        for (column, (expected, pods, reach)) in [ONE_PERCENT, THIRD, HALF].into_iter().enumerate() {
            for (side, true_v2) in [expected - reach, expected + reach].into_iter().enumerate() {
                cells.push(Cell {
                    is_v2_slow: (row + column + side) % 2 == 1,
                    clusters: if column > 0 && (row + column) % 3 == 2 {
                        [(1, 2), (3, 0)][side]
                    } else {
                        (1, 0)
                    },
                    labels: if (row + column + 2 * side) % 3 == 1 { 3 } else { 2 },
                    settings: if pods == ONE_PERCENT.1 { "timeout: 2m" } else { "timeout: 45s" },
                    ..Cell::new(balancer, pods, expected, true_v2)
                });
            }
        }
    }
    let (expected, pods, reach) = THIRD;
    for true_v2 in [expected - reach, expected + reach] {
        cells.push(Cell {
            is_v2_slow: true,
            settings: "rate: max, timeout: 6s",
            ..Cell::new(Rotation, pods, expected, true_v2)
        });
    }
    // A short rotation, at a rate where only some of the requests can be evidence.
    for expected_v2 in [1, 3] {
        let settings = "rate: 1500, connections: 256, tolerance: 16.66667pp, timeout: 4s";
        cells.push(Cell { is_v2_slow: true, settings, ..Cell::new(Rotation, 6, expected_v2, 2) });
    }
    for (balancer, true_v2) in
        [(Random, expected + reach), (Rotation, expected - reach), (Pinned, expected + reach)]
    {
        cells.push(Cell {
            settings: "settle: 1m, timeout: 30s",
            ..Cell::new(balancer, pods, expected, true_v2)
        });
    }
    cells
}

/// Two points outside the band, where a naive check passes if only it is tried often enough.
fn just_outside_while_settling() -> [Cell; 2] {
    [Random, Pinned]
        .map(|balancer| Cell { settings: "settle: 90s, timeout: 30s", ..Cell::new(balancer, 300, 100, 121) })
}

fn check_the_promise(runs: u64, cells: impl IntoIterator<Item = Cell>) {
    assert_rarely_wrong(&cells.into_iter().map(|cell| cell.report("edges", runs)).collect::<Vec<_>>());
}

fn check_retrying_gains_nothing(runs: u64) {
    for cell in just_outside_while_settling() {
        assert!(cell.report("settling", runs).passes <= most_wrong(runs));
    }
}

fn check_the_cost(runs: u64) {
    for balancer in [Random, Rotation, Pinned] {
        let (right, wrong) = (
            Cell::new(balancer, 6, 2, 2).report("cost", runs),
            Cell::new(balancer, 6, 2, 3).report("cost", runs),
        );
        assert!(right.nearly_always_passes() && right.median_requests <= 1400);
        assert!(wrong.nearly_always_fails() && wrong.median_requests <= 800);
    }
    let slow_and_pinned = Cell { is_v2_slow: true, ..Cell::new(Pinned, 6, 2, 2) };
    let three_clusters = Cell { clusters: (3, 0), ..Cell::new(Random, 6, 2, 2) };
    let settling = Cell { settings: "settle: 5m", ..Cell::new(Random, 6, 2, 2) };
    let all_v2 = Cell::new(Random, 6, 6, 6);
    for cell in [slow_and_pinned, three_clusters, settling, all_v2, Cell::new(Rotation, 60, 20, 20)] {
        assert!(cell.report("cost", runs).nearly_always_passes());
    }
    let canary = Cell::new(Random, 100, 1, 1).report("cost", runs);
    assert!(canary.nearly_always_passes() && canary.median_requests <= 7000);
}

#[test]
fn on_the_edges_of_the_band_verdicts_are_rarely_wrong() {
    check_the_promise(20, on_the_edges());
}

#[test]
fn a_split_just_outside_the_band_does_not_pass_by_being_tried_again() {
    check_retrying_gains_nothing(20);
}

#[test]
fn clear_cases_are_decided_in_few_requests() {
    check_the_cost(100);
}

/// The tables in `benches/simulation.md`.
mod full_table {
    const RUNS: u64 = 500;

    #[test]
    #[ignore = "takes minutes"]
    fn cost() {
        super::check_the_cost(RUNS);
    }

    #[test]
    #[ignore = "takes minutes"]
    fn edges() {
        super::check_the_promise(RUNS, super::on_the_edges());
    }

    #[test]
    #[ignore = "takes minutes"]
    fn settling() {
        super::check_retrying_gains_nothing(RUNS);
    }
}
