//! Measures how often `--fail-fast` sees an overshoot in a rollout that only moves towards its expected split.

use fastrand::Rng;

use super::Balancer::{self, Pinned, Random, Rotation};
use super::{Backend, Served, World};
use crate::config::tests::plan;
use crate::model::time::Moment;

const PODS: usize = 100;
/// The rollout starts at this second, after the baseline has been sampled.
const MOVES_FROM: f64 = 5.0;
const MOVES_FOR: f64 = 20.0;

/// The percentage of v2 at the start, at the end, and as expected.
const ROLLOUTS: [(usize, usize, usize); 7] = [
    (0, 1, 1),
    (0, 10, 10),
    (100, 10, 10),
    (33, 50, 50),
    // The share begins just beyond the band, where a sample may well put it inside, and stalls there.
    (56, 56, 50),
    // The share begins, or ends, exactly on the band's edge.
    (55, 55, 50),
    (0, 15, 10),
];

/// Replaces one pod after another.
struct Rollout {
    balancer: Balancer,
    from: usize,
    to: usize,
    turn: Option<usize>,
}

impl Backend for Rollout {
    fn serve(&mut self, now: Moment, connection: usize, rng: &mut Rng) -> Served {
        let progress = ((now.as_secs() - MOVES_FROM) / MOVES_FOR).clamp(0.0, 1.0);
        let of_v2 = (self.from as f64 + (self.to as f64 - self.from as f64) * progress).round() as usize;
        let pod = self.balancer.pick(&mut self.turn, connection, rng) % PODS;
        Served::by(if pod < of_v2 { "v2" } else { "v1" })
    }
}

/// Each run is watched for a minute, and then its command fails, so that no other test of shares ends it.
fn overshoots(balancer: Balancer, (from, to, expected): (usize, usize, usize), runs: u64) -> u64 {
    let plan = plan(&format!(
        "{{clusters: {{a: 1}}, fail_fast: true, steps: [{{run: 60 1, expect: v2={expected}%}}]}}"
    ));
    let is_called_an_overshoot = |&seed: &u64| {
        let report =
            World::new(&plan, vec![Box::new(Rollout { balancer, from, to, turn: None })], seed).play(&plan);
        report.steps[0].clusters[0].reasons.iter().any(|reason| reason.contains("overshot"))
    };
    (0..runs).filter(is_called_an_overshoot).count() as u64
}

/// Prints the counts behind the figure in `docs/methods.md`.
fn assert_rarely_an_overshoot(runs: u64) {
    for rollout in ROLLOUTS {
        let counts = [Random, Rotation, Pinned].map(|balancer| overshoots(balancer, rollout, runs));
        println!("{rollout:?}, of {runs} runs each: {counts:?}");
        assert!(counts.iter().all(|&count| count <= runs / 100), "{rollout:?}: {counts:?}");
    }
}

#[test]
fn a_rollout_on_its_way_is_no_overshoot_and_one_that_goes_too_far_is() {
    assert_rarely_an_overshoot(2);
    for balancer in [Random, Rotation, Pinned] {
        assert_eq!(overshoots(balancer, (0, 25, 10), 2), 2, "{balancer}");
    }
}

#[test]
#[ignore = "takes minutes"]
fn at_most_one_rollout_in_a_hundred_is_wrongly_called_an_overshoot() {
    assert_rarely_an_overshoot(100);
}
