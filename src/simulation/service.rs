//! A simulated service whose two versions differ in latency and in errors.

use std::f64::consts::TAU;
use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use statrs::distribution::{ContinuousCDF, LogNormal};

use super::{Backend, Balancer, Served};
use crate::model::failure::Kind;
use crate::model::time::Moment;

const MEDIAN_SECONDS: f64 = 0.02;
const SLOWDOWN_IN_A_SPELL: f64 = 3.0;
/// The standard deviation of log latency.
const SPREAD: f64 = 0.4;

/// Times at which both versions take three times as long, and in which all errors fall.
#[derive(Clone, Copy)]
pub struct Spells {
    pub seconds: u64,
    /// One interval of `seconds` in this many is a spell.
    pub one_in: u64,
    /// Whether each stretch is a spell by chance, and not in turn.
    pub is_random: bool,
    /// Chooses the stretches.
    pub seed: u64,
}

impl Spells {
    pub const SHORT: Self = Self { seconds: 1, one_in: 4, is_random: false, seed: 3 };

    fn cover(self, now: Moment) -> bool {
        let stretch = now.elapsed().as_secs() / self.seconds;
        let turn = match self.is_random {
            true => {
                Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ Rng::with_seed(stretch).u64(..)).u64(..)
            }
            false => stretch + self.seed,
        };
        turn % self.one_in == 0
    }
}

/// `1s in 4s at random`
impl fmt::Display for Spells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.is_random { " at random" } else { "" };
        write!(f, "{}s in {}s{order}", self.seconds, self.seconds * self.one_in)
    }
}

#[derive(Clone, Copy)]
pub struct Service {
    pub balancer: Balancer,
    /// The number of v1 pods, and of v2 pods.
    pub pods: (usize, usize),
    /// How many times as long v2 takes.
    pub slowdown: f64,
    /// The chance of an error that names v2, when v2 answers.
    pub v2_errors: f64,
    /// The chance of an error that names no version.
    pub background_errors: f64,
    /// Whether every other pod takes three times as long as the rest, and makes all of its version's errors.
    pub has_unequal_pods: bool,
    /// Spells do not change the average chance of an error.
    pub spells: Option<Spells>,
    pub turn: Option<usize>,
}

impl Service {
    pub fn healthy(balancer: Balancer, pods: (usize, usize)) -> Self {
        Self {
            balancer,
            pods,
            slowdown: 1.0,
            v2_errors: 0.0,
            background_errors: 0.0,
            has_unequal_pods: false,
            spells: None,
            turn: None,
        }
    }

    /// The true quantile of v2's latency, in the long run.
    pub fn quantile_of_v2(&self, quantile: f64) -> Duration {
        let in_spells = self.spells.map_or(0.0, |spells| 1.0 / spells.one_in as f64);
        let is_reached = |time: &Duration| {
            let within = |spell: f64| {
                let pod =
                    |pod| LogNormal::new((self.median(pod) * self.slowdown * spell).ln(), SPREAD).unwrap();
                f64::midpoint(pod(0).cdf(time.as_secs_f64()), pod(1).cdf(time.as_secs_f64()))
            };
            (1.0 - in_spells) * within(1.0) + in_spells * within(SLOWDOWN_IN_A_SPELL) >= quantile
        };
        (1..).map(|step| Duration::from_micros(10 * step)).find(is_reached).unwrap()
    }

    pub fn is_in_a_spell(&self, now: Moment) -> bool {
        self.spells.is_some_and(|spells| spells.cover(now))
    }

    fn median(&self, pod: usize) -> f64 {
        MEDIAN_SECONDS * if self.has_unequal_pods { [0.5, 1.5][pod % 2] } else { 1.0 }
    }
}

impl Backend for Service {
    fn serve(&mut self, now: Moment, connection: usize, rng: &mut Rng) -> Served {
        let pod = self.balancer.pick(&mut self.turn, connection, rng) % (self.pods.0 + self.pods.1);
        let (label, slowdown, errors) =
            if pod < self.pods.0 { ("v1", 1.0, 0.0) } else { ("v2", self.slowdown, self.v2_errors) };
        let errors = if self.has_unequal_pods { errors * [0.0, 2.0][pod % 2] } else { errors };
        let (spell, burst) = match self.spells {
            Some(spells) if spells.cover(now) => (SLOWDOWN_IN_A_SPELL, spells.one_in as f64),
            Some(_) => (1.0, 0.0),
            None => (1.0, 1.0),
        };
        let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
        let latency = Duration::from_secs_f64(self.median(pod) * slowdown * spell * (SPREAD * normal).exp());
        if rng.f64() < self.background_errors * burst {
            Served::failed(Kind::Status)
        } else if rng.f64() < errors * burst {
            Served { blamed: Some(label), latency, ..Served::failed(Kind::Status) }
        } else {
            Served { latency, ..Served::by(label) }
        }
    }
}
