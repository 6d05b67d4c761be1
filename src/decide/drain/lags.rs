//! Estimates each pod's lag from failures, when stops overlap and no reply names a pod.
//!
//! The share of requests that fail gives `d`, the number of exited pods that still get requests. The lag is
//! shortest if those are the `d` that exited last, so that is a lower bound in whatever order the balancer
//! drops pods.

use std::time::Duration;

use super::spells::Spell;
use super::stops::Stop;
use crate::decide::evidence::Evidence;
use crate::model::time::Span;

/// The shortest window over which the share of failures is measured.
const WINDOW: Duration = Duration::from_secs(1);
/// The width of the confidence bound, in standard deviations. It is wide because any window could overstate
/// the lag.
const CAUTION: f64 = 3.0;
/// Shares are not quite even, so a pod counts as failing only once this fraction of its share fails.
const LEAST_PART: f64 = 0.25;

pub fn measure(spell: &Spell<'_>, stops: &mut [Stop<'_>], evidence: &Evidence<'_>) {
    let mut latest_first = spell.stops.clone();
    latest_first.sort_by_key(|&place| std::cmp::Reverse(stops[place].at));
    if let Some(&first) = spell.stops.first() {
        stops[first].lag.get_or_insert_default();
    }
    let pods = fewest_in_rotation(evidence) as f64;
    let windows = evidence.timeline.connections_within(spell.sent, WINDOW);
    let counts =
        windows.map(|(window, failed, all)| (window, (least_share(failed, all) * pods - LEAST_PART).ceil()));
    for (window, dead) in counts.chain([(Span::at(spell.sent.last), 1.0)]) {
        let has_quit = |stop: &Stop<'_>| stop.quit_at() + spell.delay <= window.last;
        let quitters = latest_first.iter().copied().filter(|&place| has_quit(&stops[place]));
        for place in quitters.take(dead as usize).collect::<Vec<_>>() {
            stops[place].lag = stops[place].lag.max(Some(window.first.since(stops[place].at)));
        }
    }
}

/// The fewest pods that the balancer may be using, as its list of ready pods may be any earlier one. With
/// weights or zones the pods' shares are unequal, so this is 1.
fn fewest_in_rotation(Evidence { workload_state, period, .. }: &Evidence<'_>) -> usize {
    if workload_state.weights.is_some() || workload_state.has_localities() {
        return 1;
    }
    let changes = workload_state.history.since(period.start);
    changes.map(|change| change.ready_pods).min().unwrap_or(1).max(1)
}

/// The lower end of Wilson's interval.
fn least_share(failed: u64, all: u64) -> f64 {
    let (failed, all, square) = (failed as f64, all.max(1) as f64, CAUTION * CAUTION);
    (failed + square / 2.0 - CAUTION * (failed * (all - failed) / all + square / 4.0).sqrt()) / (all + square)
}
