//! Detects that new connections have stopped reaching a version, by comparison with how often they used to.

use std::collections::BTreeMap;

use crate::model::label::Name;

/// Thresholds in multiples of the usual gap. With a steady share, about 1 gap in 15 reaches the first by
/// chance, and 1 in 5,000 the second.
const GAPS_UNTIL_OVERDUE: f64 = 3.0;
const GAPS_UNTIL_STOPPED: f64 = 12.0;
/// The weight of the latest gap in the moving average `usual_gap`.
const SMOOTHING: f64 = 1.0 / 8.0;
/// Caps the initial `usual_gap`. A version that appears late counts as a small canary until its share shows.
const LONGEST_FIRST_GAP: u64 = 16;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Arrival {
    Steady,
    Overdue,
    Stopped,
}

#[derive(Debug, Default)]
pub struct Arrivals {
    connections: u64,
    versions: BTreeMap<Name, Version>,
}

/// When a version was last reached, and its usual gap. Both count new connections to any version.
#[derive(Debug)]
struct Version {
    latest: u64,
    usual_gap: f64,
}

impl Arrivals {
    pub fn record(&mut self, label: &str) {
        self.connections += 1;
        let first =
            Version { latest: self.connections, usual_gap: self.connections.min(LONGEST_FIRST_GAP) as f64 };
        let version = self.versions.entry(label.into()).or_insert(first);
        let gap = self.connections - std::mem::replace(&mut version.latest, self.connections);
        version.usual_gap += (gap.max(1) as f64 - version.usual_gap) * SMOOTHING;
    }

    pub fn of(&self, label: &str) -> Arrival {
        let gaps = |version: &Version| (self.connections - version.latest) as f64 / version.usual_gap;
        match self.versions.get(label).map_or(0.0, gaps) {
            GAPS_UNTIL_STOPPED.. => Arrival::Stopped,
            GAPS_UNTIL_OVERDUE.. => Arrival::Overdue,
            _ => Arrival::Steady,
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Name) -> bool) {
        self.versions.retain(|label, _| keep(label));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_version_has_stopped_within_twelve_connections() {
        let mut arrivals = Arrivals::default();
        (0..32).for_each(|_| arrivals.record("v1"));
        (0..12).for_each(|_| arrivals.record("v2"));
        assert_eq!([arrivals.of("v1"), arrivals.of("v2")], [Arrival::Stopped, Arrival::Steady]);
    }

    #[test]
    fn a_steady_canary_hardly_ever_looks_stopped() {
        for share in [0.01, 0.1, 0.5] {
            let (mut arrivals, mut rng) = (Arrivals::default(), fastrand::Rng::with_seed(1));
            let looks_stopped = |_: &u32| {
                arrivals.record(if rng.f64() < share { "v2" } else { "v1" });
                arrivals.of("v2") == Arrival::Stopped
            };
            assert!((0..100_000).filter(looks_stopped).count() < 500, "{share}");
        }
    }
}
