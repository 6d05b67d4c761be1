//! Plays one cell of a table many times, and counts its verdicts.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::{Backend, World};
use crate::model::plan::Plan;
use crate::model::verdict::Verdict;
use crate::model::wording::count;

const PROMISED: f64 = 0.01;
/// Unseen error rates of 1% would give more wrong verdicts than a cell allows only this often.
const BAD_LUCK: f64 = 0.001;

pub struct Outcome {
    pub runs: u64,
    pub passes: u64,
    pub fails: u64,
    /// The median number of requests to each cluster.
    pub median_requests: u64,
}

pub fn most_wrong(runs: u64) -> u64 {
    Binomial::new(PROMISED, runs).unwrap().inverse_cdf(1.0 - BAD_LUCK)
}

impl Outcome {
    /// `backend` makes the cluster of that number. The runs are seeded, and spread over all cores.
    pub fn of(plan: &Plan, runs: u64, backend: impl Fn(usize) -> Box<dyn Backend> + Sync) -> Self {
        let clusters = plan.targets.len();
        let play = |seed: u64| {
            let mut world = World::new(plan, (0..clusters).map(&backend).collect(), seed);
            (world.play(plan).verdict, world.sent() / clusters as u64)
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut results: Vec<(Verdict, u64)> = std::thread::scope(|scope| {
            let spawn = |core| scope.spawn(move || (core..runs).step_by(cores).map(play).collect::<Vec<_>>());
            let threads: Vec<_> = (0..cores as u64).map(spawn).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        results.sort_by_key(|&(_, requests)| requests);
        let ended = |wanted| results.iter().filter(|(verdict, _)| *verdict == wanted).count() as u64;
        Self {
            runs,
            passes: ended(Verdict::Pass),
            fails: ended(Verdict::Fail),
            median_requests: results[results.len() / 2].1,
        }
    }

    /// Prints a row for `benches/simulation.md`, after the name of its table.
    pub fn printed(self, table: &str, cells: &str) -> Self {
        let figures = [self.runs, self.passes, self.fails, self.median_requests].map(count);
        println!("[{table}] | {cells} | {} |", figures.join(" | "));
        self
    }

    pub fn nearly_always_passes(&self) -> bool {
        self.passes >= self.runs - most_wrong(self.runs)
    }

    pub fn nearly_always_fails(&self) -> bool {
        self.fails >= self.runs - most_wrong(self.runs)
    }
}

/// Checks cells whose true value is on the edge, where a pass and a failure are both wrong.
pub fn assert_rarely_wrong(outcomes: &[Outcome]) {
    for Outcome { runs, passes, fails, .. } in outcomes {
        assert!(
            *passes.max(fails) <= most_wrong(*runs),
            "{passes} passes and {fails} failures in one cell of {runs}"
        );
    }
    let total = |of: fn(&Outcome) -> u64| outcomes.iter().map(of).sum::<u64>();
    let most = most_wrong(total(|outcome| outcome.runs));
    assert!(total(|outcome| outcome.passes) <= most && total(|outcome| outcome.fails) <= most);
}
