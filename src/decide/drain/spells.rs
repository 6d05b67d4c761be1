//! Attributes errors to the pod stops that caused them.

use std::time::Duration;

use super::stops::Stop;
use crate::decide::bursts::{self, AT_ONCE, Burst, INGRESS_LAG, NEARBY};
use crate::decide::durations::LONGEST_SILENCE;
use crate::decide::evidence::Evidence;
use crate::model::failure::Kind;
use crate::model::pod_history::Transition;
use crate::model::time::Span;
use crate::model::workload_state::WATCH_DELAY;

/// Errors that last longer than this after the last stop are not caused by a balancer's lag.
pub const LONGEST_LAG: Duration = Duration::from_mins(2);
/// A kubelet may take this long to signal a pod whose sleep is over.
const SIGNAL_DELAY: Duration = Duration::from_millis(1500);
/// The gap between a pod's requests exceeds this many mean gaps about once in 1,000 times.
const RARE_GAP: f64 = 6.9;
const LONGEST_GAP: Duration = Duration::from_secs(10);

/// Bursts of errors that belong together: the gaps between them are no longer than those between one pod's
/// requests.
pub struct Spell<'a> {
    pub bursts: Vec<Burst<'a>>,
    pub sent: Span,
    /// The indexes of the stops that caused the errors, the one that began them first. Empty if none did.
    pub stops: Vec<usize>,
    /// How long after the end of their sleep those pods were seen to exit.
    pub delay: Duration,
    pub is_over: bool,
}

pub fn all<'a>(evidence: &Evidence<'a>, stops: &[Stop<'a>]) -> Vec<Spell<'a>> {
    let gap = longest_gap(evidence);
    let mut bursts: Vec<Burst<'a>> = bursts::all(evidence).collect();
    bursts.sort_by_key(|burst| burst.sent.first);
    let mut spells: Vec<Spell<'a>> = Vec::new();
    for burst in bursts {
        match spells.last_mut().filter(|spell| burst.sent.first <= spell.sent.last + gap) {
            Some(spell) => {
                spell.sent.cover(burst.sent);
                spell.bursts.push(burst);
            }
            None => spells.push(Spell {
                bursts: vec![burst],
                sent: burst.sent,
                stops: Vec::new(),
                delay: Duration::ZERO,
                is_over: false,
            }),
        }
    }
    let observed_until = evidence.timeline.complete_until.min(evidence.now);
    for spell in &mut spells {
        spell.is_over = observed_until >= spell.sent.last + gap;
        spell.tie(stops, evidence);
    }
    // If one pod with no readiness probe caused errors, assume that the other such pods did too.
    if spells.iter().any(|spell| !spell.is_tied() && spell.follows_an_unprobed_pod(evidence)) {
        spells
            .iter_mut()
            .filter(|spell| spell.follows_an_unprobed_pod(evidence))
            .for_each(|spell| spell.stops.clear());
    }
    spells
}

/// The longest that a pod behind the balancer is likely to go without a request.
pub fn longest_gap(Evidence { tally, workload_state, period, now, .. }: &Evidence<'_>) -> Duration {
    let pods = workload_state.history.since(period.start).map(|change| change.ready_pods).max().unwrap_or(0);
    let usual = now.since(period.start).div_f64(tally.requests().max(1) as f64).mul_f64((pods + 1) as f64);
    usual.mul_f64(RARE_GAP).clamp(NEARBY, LONGEST_GAP) + tally.unobserved_time().unwrap_or_default()
}

impl Spell<'_> {
    pub fn errors(&self) -> u64 {
        self.bursts.iter().map(|burst| burst.errors.total()).sum()
    }

    pub fn is_tied(&self) -> bool {
        !self.stops.is_empty()
    }

    /// Whether the errors began as a pod with no readiness probe became ready.
    pub fn follows_an_unprobed_pod(&self, evidence: &Evidence<'_>) -> bool {
        let changes = evidence.workload_state.history.since(self.sent.first - INGRESS_LAG);
        (changes.take_while(|change| change.at <= self.sent.first + NEARBY))
            .any(|change| change.transition == Transition::Ready && !change.pod.settings.has_readiness_probe)
    }

    /// Whether requests were sent to a pod after it exited, as opposed to only being cut when it exited. With
    /// no preStop sleep the balancer gets no time at all, so cuts count as lag too.
    pub fn shows_a_lag(&self, stops: &[Stop<'_>], evidence: &Evidence<'_>) -> bool {
        let found_nobody = |Burst { errors, .. }: &Burst<'_>| {
            errors.of_kinds(&[Kind::Refused, Kind::Connect, Kind::Timeout]) + errors.with_status(503..=504)
                > 0
        };
        let mut later = self.bursts.iter().filter(|burst| !burst.is_cut_in_flight(evidence));
        self.stops.first().is_some_and(|&first| {
            let has_slept = !stops[first].hold().is_zero();
            (!has_slept && !stops[first].was_killed())
                || later.any(|burst| {
                    !has_slept || found_nobody(burst) || burst.sent.last > self.bursts[0].span.first + AT_ONCE
                })
        })
    }

    fn tie(&mut self, stops: &[Stop<'_>], evidence: &Evidence<'_>) {
        let Some(first) = self.first_stop(stops, evidence).filter(|_| self.may_be_a_drain(evidence)) else {
            return;
        };
        let delay = self.sent.first.since(stops[first].quit_at());
        let has_joined = |place: &usize| {
            let stop = &stops[*place];
            *place != first && stop.at + NEARBY >= stops[first].at && stop.quit_at() + delay <= self.sent.last
        };
        let tied: Vec<usize> = [first].into_iter().chain((0..stops.len()).filter(has_joined)).collect();
        if tied.iter().any(|&place| self.sent.last <= stops[place].at + LONGEST_LAG) {
            (self.stops, self.delay) = (tied, delay);
        }
    }

    /// The stop that began the errors: a pod whose sleep just ended, or else the first that may have exited.
    fn first_stop(&self, stops: &[Stop<'_>], evidence: &Evidence<'_>) -> Option<usize> {
        // A request that was cut while being served was sent before its pod exited.
        let began = self.sent.first;
        let latest = self.bursts[0].span.first.min(began + bursts::slowest_reply(evidence)) + WATCH_DELAY;
        let candidates = || (0..stops.len()).filter(|&place| stops[place].quit_at() <= latest);
        let has_just_quit = |place: &usize| {
            stops[*place].settings().sleep().is_some() && began <= stops[*place].quit_at() + SIGNAL_DELAY
        };
        let nearest = candidates().filter(has_just_quit).min_by_key(|&place| {
            let quit_at = stops[place].quit_at();
            (quit_at > began + AT_ONCE * 2, quit_at.distance(began))
        });
        nearest
            .or_else(|| candidates().find(|&place| began <= stops[place].ended_by()))
            // An ingress that retries hides refused connections. Requests hang only later, once the pod's IP
            // is gone.
            .or_else(|| candidates().rfind(|&place| began <= stops[place].ended_by() + INGRESS_LAG))
    }

    /// Rules out other causes, such as having no ready pod at all, or a foreign pod joining the Service.
    fn may_be_a_drain(&self, evidence: &Evidence<'_>) -> bool {
        let state = evidence.workload_state;
        let mut arrivals = state
            .history
            .since(self.sent.first - NEARBY)
            .take_while(|change| change.at <= self.sent.first + NEARBY);
        let has_stray = arrivals.any(|change| {
            change.transition == Transition::Ready
                && state.is_foreign(&change.pod)
                && !evidence.has_answered(&change.pod)
        });
        let fitting = self
            .bursts
            .iter()
            .filter(|burst| burst.is_undelivered() && !burst.is_from_a_new_version(evidence));
        !has_stray
            && !self.is_from_a_dead_tunnel(evidence)
            && !state.history.was_empty_during(self.sent, evidence.now)
            && 2 * fitting.map(|burst| burst.errors.total()).sum::<u64>() > self.errors()
    }

    /// Whether a local port still refuses every connection, as when `kubectl port-forward` exits with its
    /// pod. A drain behind a node port on loopback gives refusals too, but with good replies between them.
    fn is_from_a_dead_tunnel(&self, evidence: &Evidence<'_>) -> bool {
        evidence.target.cluster.url.is_loopback()
            && evidence.now.since(evidence.timeline.outages.last_good) >= LONGEST_SILENCE
            && bursts::ongoing(evidence).is_some_and(|last| {
                last.sent.first <= self.sent.last && last.is_mostly(last.errors.by_kind.get(Kind::Refused))
            })
    }
}
