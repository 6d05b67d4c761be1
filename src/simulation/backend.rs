//! Simulated clusters.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;

use crate::model::failure::Kind;
use crate::model::time::Moment;

const FAST: Duration = Duration::from_millis(2);
const SLOW: Duration = Duration::from_millis(200);

/// The fate of one request.
#[derive(Clone, Copy)]
pub struct Served {
    pub label: Result<&'static str, Kind>,
    pub pod: Option<&'static str>,
    pub latency: Duration,
    /// The version that a failed reply names.
    pub blamed: Option<&'static str>,
    /// The name of a cookie that the reply sets.
    pub cookie: Option<&'static str>,
    /// The HTTP status of a failed reply.
    pub status: Option<u16>,
    /// For a good reply that is a page: the address of its one script, and the status that the script gets.
    pub asset: Option<(&'static str, u16)>,
    /// For a good reply that is a held stream: when the stream is cut.
    pub cut_at: Option<Moment>,
}

impl Served {
    pub fn by(label: &'static str) -> Self {
        Self {
            label: Ok(label),
            pod: None,
            latency: FAST,
            blamed: None,
            cookie: None,
            status: None,
            asset: None,
            cut_at: None,
        }
    }

    pub fn failed(kind: Kind) -> Self {
        Self { label: Err(kind), ..Self::by("") }
    }

    pub fn bad_status(status: u16) -> Self {
        Self { status: Some(status), ..Self::failed(Kind::Status) }
    }

    /// Makes the reply a page whose script at `address` gets `status`.
    pub fn with_asset(self, address: &'static str, status: u16) -> Self {
        Self { asset: Some((address, status)), ..self }
    }
}

pub trait Backend {
    /// `connection` is a random number that stays the same for a connection's life.
    fn serve(&mut self, now: Moment, connection: usize, rng: &mut Rng) -> Served;
}

/// A script: takes the time in seconds, and a random number below 1.
impl<F: FnMut(f64, f64) -> Served> Backend for F {
    fn serve(&mut self, now: Moment, _: usize, rng: &mut Rng) -> Served {
        self(now.as_secs(), rng.f64())
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Balancer {
    Random,
    /// Round robin with each version's pods next to each other, which is the hardest order.
    Rotation,
    Pinned,
}

impl fmt::Display for Balancer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Balancer {
    /// A number to choose the pod by. `turn` is the rotation's own state.
    pub fn pick(self, turn: &mut Option<usize>, connection: usize, rng: &mut Rng) -> usize {
        match self {
            Self::Random => rng.usize(..),
            Self::Rotation => *turn.insert(turn.unwrap_or(connection).wrapping_add(1)),
            Self::Pinned => connection,
        }
    }
}

/// Replies name no pod, so the judge gets no help in seeing how long a rotation is.
pub struct Pods {
    balancer: Balancer,
    labels: Vec<&'static str>,
    slow: Option<&'static str>,
    turn: Option<usize>,
}

impl Pods {
    pub fn new(balancer: Balancer, counts: &[(&'static str, usize)], slow: Option<&'static str>) -> Self {
        let labels = counts.iter().flat_map(|&(label, count)| std::iter::repeat_n(label, count)).collect();
        Self { balancer, labels, slow, turn: None }
    }
}

impl Backend for Pods {
    fn serve(&mut self, _: Moment, connection: usize, rng: &mut Rng) -> Served {
        let pick = self.balancer.pick(&mut self.turn, connection, rng);
        let label = self.labels[pick % self.labels.len()];
        let usual = if self.slow == Some(label) { SLOW } else { FAST };
        Served { latency: usual / 2 + usual * rng.u32(..1024) / 1024, ..Served::by(label) }
    }
}
