//! Measures the promise, and its cost, for error rate, slowdown and latency.

use std::cell::Cell;

use fastrand::Rng;

use super::Balancer::{Pinned, Random, Rotation};
use super::runs::{Outcome, assert_rarely_wrong};
use super::service::Spells;
use super::{Backend, Served, Service, World};
use crate::config::tests::plan;
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::model::wording::count;

const THIRD: (usize, usize) = (4, 2);
const TENTH: (usize, usize) = (18, 2);
const ERROR_RATE: &str = "max_error_rate: 0.5%";
const SLOWDOWN: &str = "baseline: v1, max_slowdown: p90=25%";

fn report(table: &str, runs: u64, service: Service, truth: &str, settings: &str) -> Outcome {
    let plan = plan(&format!("{{clusters: {{a: 1}}, {settings}, steps: [duration: 0s]}}"));
    let conditions = [
        (service.has_unequal_pods, ", unequal pods"),
        (service.spells.is_some(), ", slow spells"),
        (service.background_errors > 0.0, ", background errors"),
    ];
    let conditions: String = conditions.iter().filter(|(holds, _)| *holds).map(|(_, name)| *name).collect();
    let cells = format!(
        "{}{conditions} | {}:{} | {truth} | {settings}",
        service.balancer, service.pods.0, service.pods.1
    );
    Outcome::of(&plan, runs, |_| Box::new(service)).printed(table, &cells)
}

fn check_the_promise(runs: u64) {
    let mut outcomes = Vec::new();
    for (row, balancer) in [Random, Rotation, Pinned].into_iter().enumerate() {
        for is_rough in [false, true] {
            let service = Service { has_unequal_pods: is_rough, ..Service::healthy(balancer, THIRD) };
            let mut on_the_edge = |service, truth: &str, limit: &str, timeout: &str| {
                outcomes.push(report(
                    "limit edges",
                    runs,
                    service,
                    truth,
                    &format!("{limit}, timeout: {timeout}"),
                ));
            };
            let background_errors = if is_rough { 0.001 } else { 0.0 };
            on_the_edge(
                Service { v2_errors: 0.005, background_errors, ..service },
                "v2 fails 0.5%",
                ERROR_RATE,
                "90s",
            );
            on_the_edge(
                Service { slowdown: 1.25, spells: is_rough.then_some(Spells::SHORT), ..service },
                "v2 25% slower",
                SLOWDOWN,
                "40s",
            );
            let (name, quantile) =
                [("p99", 0.99), ("p90", 0.9), ("p50", 0.5)][(row + 2 * usize::from(!is_rough)) % 3];
            let slower = Service { slowdown: 2.0, ..service };
            let limit = format!("max_latency: {name}={}us", slower.quantile_of_v2(quantile).as_micros());
            on_the_edge(slower, "v2 at the limit", &limit, "40s");
        }
    }
    assert_rarely_wrong(&outcomes);
}

/// Counts the requests that a service gets outside its spells, and in them.
struct Watched<'a>(Service, &'a [Cell<u64>; 2]);

impl Backend for Watched<'_> {
    fn serve(&mut self, now: Moment, connection: usize, rng: &mut Rng) -> Served {
        self.1[usize::from(self.0.is_in_a_spell(now))].update(|requests| requests + 1);
        self.0.serve(now, connection, rng)
    }
}

/// Runs a service that is at the limit in the long run. A run's traffic breaks the limit exactly if `spells`
/// took more of it than usual. Returns all verdicts, and those that were wrong about their run's traffic.
fn under_spells(runs: u64, service: Service, spells: Spells, truth: &str, settings: &str) -> [Outcome; 2] {
    let plan = plan(&format!("{{clusters: {{a: 1}}, {settings}, steps: [name: a]}}"));
    let play = |seed: u64| {
        let requests = [Cell::new(0), Cell::new(0)];
        let service = Service { spells: Some(Spells { seed, ..spells }), ..service };
        let verdict =
            World::new(&plan, vec![Box::new(Watched(service, &requests))], seed).play(&plan).verdict;
        let [calm, in_spells] = requests.map(Cell::into_inner);
        let excess = (in_spells * spells.one_in).cmp(&(calm + in_spells));
        let is_wrong = if verdict == Verdict::Pass { excess.is_ge() } else { excess.is_le() };
        (calm + in_spells, verdict, is_wrong)
    };
    let mut results: Vec<(u64, Verdict, bool)> = (0..runs).map(play).collect();
    results.sort_unstable();
    let [all, wrong] = [false, true].map(|only_wrong| {
        let ended = |wanted| {
            results
                .iter()
                .filter(|&&(_, verdict, is_wrong)| verdict == wanted && (is_wrong || !only_wrong))
                .count() as u64
        };
        let median_requests = results[results.len() / 2].0;
        Outcome { runs, passes: ended(Verdict::Pass), fails: ended(Verdict::Fail), median_requests }
    });
    let figures = [runs, all.passes, all.fails, wrong.passes, wrong.fails, all.median_requests].map(count);
    println!(
        "[limit spells] | {} | {spells} | {truth} | {settings} | {} |",
        service.balancer,
        figures.join(" | ")
    );
    [all, wrong]
}

/// The promise is about the time that was watched. Short spells that come in turn keep it for the long run too.
fn check_the_promise_under_spells(runs: u64) {
    let mut balancers = [Random, Rotation, Pinned].into_iter().cycle();
    let mut outcomes = Vec::new();
    for (spells, duration, holds_in_the_long_run) in [
        (Spells::SHORT, "0s", true),
        (Spells { seconds: 5, ..Spells::SHORT }, "20s", false),
        (Spells { is_random: true, ..Spells::SHORT }, "0s", false),
        (Spells { is_random: true, one_in: 40, ..Spells::SHORT }, "0s", false),
    ] {
        let mut on_the_edge = |service, truth, limit: &str, timeout: &str| {
            let service = Service { balancer: balancers.next().unwrap(), ..service };
            let settings = format!("{limit}, duration: {duration}, timeout: {timeout}");
            let [all, wrong] = under_spells(runs, service, spells, truth, &settings);
            outcomes.push(if holds_in_the_long_run { all } else { wrong });
        };
        let service = Service { spells: Some(spells), ..Service::healthy(Random, THIRD) };
        on_the_edge(Service { v2_errors: 0.005, ..service }, "v2 fails 0.5%", ERROR_RATE, "90s");
        on_the_edge(
            Service { background_errors: 0.005, ..service },
            "the cluster fails 0.5%",
            ERROR_RATE,
            "90s",
        );
        for (name, quantile) in [("p50", 0.5), ("p90", 0.9), ("p99", 0.99)] {
            let slower = Service { slowdown: 2.0, ..service };
            let limit = format!("max_latency: {name}={}us", slower.quantile_of_v2(quantile).as_micros());
            on_the_edge(slower, "v2 at the limit", &limit, "40s");
        }
    }
    assert_rarely_wrong(&outcomes);
}

fn check_the_cost(runs: u64) {
    let cost = |service, truth, settings| report("limit cost", runs, service, truth, settings);
    let noisy = Service { background_errors: 0.001, ..Service::healthy(Random, TENTH) };
    assert!(cost(noisy, "healthy", ERROR_RATE).passes * 100 >= runs * 98);
    assert!(cost(Service { v2_errors: 0.02, ..noisy }, "v2 fails 2%", ERROR_RATE).fails * 100 >= runs * 98);

    let equal = Service::healthy(Random, THIRD);
    let same = cost(equal, "equal", SLOWDOWN);
    assert!(same.nearly_always_passes() && same.median_requests <= 2000);
    let slower = cost(Service { slowdown: 3.0, ..equal }, "v2 3 times as slow", SLOWDOWN);
    assert!(slower.nearly_always_fails() && slower.median_requests <= 500);
    let canary = Service::healthy(Random, TENTH);
    assert!(cost(canary, "equal", SLOWDOWN).nearly_always_passes());
    assert!(cost(canary, "p99 is 51ms", "max_latency: p99=100ms").nearly_always_passes());
    assert!(
        cost(Service { slowdown: 3.0, ..canary }, "v2's p99 is 152ms", "max_latency: p99=100ms")
            .nearly_always_fails()
    );
}

#[test]
fn on_the_edge_of_a_limit_verdicts_are_rarely_wrong() {
    check_the_promise(6);
}

#[test]
fn under_spells_verdicts_on_the_time_watched_are_rarely_wrong() {
    check_the_promise_under_spells(4);
}

#[test]
fn clear_cases_are_decided_in_few_requests() {
    check_the_cost(20);
}

/// The tables in `benches/simulation.md`.
mod full_table {
    #[test]
    #[ignore = "takes a minute"]
    fn cost() {
        super::check_the_cost(300);
    }

    #[test]
    #[ignore = "takes a minute"]
    fn edges() {
        super::check_the_promise(500);
    }

    #[test]
    #[ignore = "takes a minute"]
    fn spells() {
        super::check_the_promise_under_spells(500);
    }
}
