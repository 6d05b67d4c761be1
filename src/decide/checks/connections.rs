//! Checks that `--connections` is enough for `--rate`. If not, latencies include the prober's own queueing.

use std::time::Duration;

use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::latency::Latencies;
use crate::model::wording::duration;

/// Enough measurements that one stall, which delays only a few of them, cannot move the median.
const LEAST_MEASUREMENTS: u64 = 30;
/// With connections busier than this, queues form by chance alone.
const MOST_UTILISATION: f64 = 0.8;

#[derive(Debug, thiserror::Error)]
#[error(
    "--connections {connections} is too few for {rate} requests a second that take {}, so latencies include our \
     own wait for a connection; raise it to {needed}, or lower --rate",
    duration(*usual)
)]
pub struct Shortage {
    connections: usize,
    rate: f64,
    usual: Duration,
    needed: u64,
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Some(shortage) = shortage(evidence) else { return Vec::new() };
    // A latency limit that is met in spite of the queueing still counts as met.
    let is_exceeded = evidence.criteria.latency_limits.iter().any(|limit| {
        let mut labels = evidence.phases.settled.tally.labels.values();
        labels.any(|totals| totals.latencies.quantile(limit.quantile) > Some(limit.limit))
    });
    vec![if is_exceeded { Severity::Inconclusive } else { Severity::Warning }.because(shortage)]
}

pub fn shortage(Evidence { target, phases, .. }: &Evidence<'_>) -> Option<Shortage> {
    let (rate, connections, measured) =
        (target.load.rate?, target.load.connections, &phases.settled.measured);
    let most = connections as f64 * MOST_UTILISATION / rate;
    if measured.count < LEAST_MEASUREMENTS || most >= target.request.timeout.as_secs_f64() {
        return None;
    }
    let mut times = Latencies::default();
    measured.labels.values().for_each(|own| times.add(&own.service_times));
    let usual = times.quantile(0.5).filter(|usual| usual.as_secs_f64() > most)?;
    Some(Shortage { connections, rate, usual, needed: (2.0 * rate * usual.as_secs_f64()).ceil() as u64 })
}
