//! Measures how long requests keep reaching pods that were told to stop, and suggests a long enough preStop
//! sleep.
//!
//! A pod is told to stop at `T`, its preStop hook keeps it serving until `T + S`, and the balancer sends it
//! requests until `T + L`. Requests fail when the lag `L` is longer than the sleep `S`.

mod lags;
pub mod spells;
pub mod stops;

use std::time::Duration;

use self::spells::Spell;
use self::stops::Stop;
use super::bursts;
use super::evidence::Evidence;
use crate::model::pod_settings::{PodSettings, PreStop};
use crate::model::replica::Replica;
use crate::report::{self, millis};

/// The time that a suggested grace period leaves the app after the sleep. Slow replies get more.
const TIME_TO_FINISH: Duration = Duration::from_secs(15);

pub struct Drain<'a> {
    evidence: Evidence<'a>,
    pub stops: Vec<Stop<'a>>,
    pub spells: Vec<Spell<'a>>,
}

#[derive(Clone, Copy)]
pub struct Suggestion {
    pub sleep: Duration,
    pub grace: Duration,
}

impl<'a> Drain<'a> {
    /// `None` unless watched pods have stopped.
    pub fn of(evidence: &Evidence<'a>) -> Option<Self> {
        let mut stops = Some(stops::all(evidence)).filter(|stops| !stops.is_empty())?;
        let mut spells = spells::all(evidence, &stops);
        if bursts::are_background(evidence, stops.iter().map(Stop::span)) {
            spells.iter_mut().for_each(|spell| spell.stops.clear());
        }
        for spell in &spells {
            if spell.shows_a_lag(&stops, evidence) {
                lags::measure(spell, &mut stops, evidence);
            }
        }
        Some(Self { evidence: *evidence, stops, spells })
    }

    pub fn tied(&self) -> impl Iterator<Item = &Spell<'a>> {
        self.spells.iter().filter(|spell| spell.is_tied())
    }

    /// The stops that caused failed requests.
    pub fn blamed(&self) -> impl Iterator<Item = &Stop<'a>> {
        self.tied().flat_map(|spell| &spell.stops).map(|&place| &self.stops[place])
    }

    pub fn explains_most_errors(&self) -> bool {
        let errors = &self.evidence.tally.errors;
        2 * self.tied().map(Spell::errors).sum::<u64>() > errors.total() - errors.with_status(429..=429)
    }

    pub fn lag(&self) -> Option<Duration> {
        self.stops.iter().filter_map(|stop| stop.lag).max()
    }

    /// Whether requests were still failing when last seen, so that the lag may be longer.
    pub fn is_cut_short(&self) -> bool {
        self.tied().any(|spell| !spell.is_over)
    }

    /// The stop whose settings are reported: the one with the shortest sleep. Stops that caused errors take
    /// priority over the others.
    pub fn weakest(&self) -> &Stop<'a> {
        let weakest = self.blamed().min_by_key(|stop| stop.hold());
        weakest.or_else(|| self.stops.iter().min_by_key(|stop| stop.hold())).unwrap_or(&self.stops[0])
    }

    /// The settings that pods will stop with in the next rollout.
    pub fn present(&self) -> &PodSettings {
        let stopped = self.weakest().settings();
        self.evidence.workload_state.next_settings(&stopped.container).unwrap_or(stopped)
    }

    /// Whether the present hook is one that was seen to fail.
    pub fn is_hook_broken(&self) -> bool {
        let present = self.present();
        self.stops.iter().any(|stop| stop.has_broken_hook() && stop.settings().pre_stop == present.pre_stop)
    }

    /// Safer settings. `None` if the present ones have enough margin, or nothing shows that they lack it.
    pub fn suggestion(&self) -> Option<Suggestion> {
        let (present, slowest) = (self.present(), self.slowest_request());
        let sleep = if self.is_hook_broken() { Duration::ZERO } else { present.sleep().unwrap_or_default() };
        // Suggest no longer sleep if the app kept serving long enough after SIGTERM, or if a hook of unknown
        // length may already be long enough.
        let served = self.stops.iter().filter(|_| self.tied().next().is_none());
        let served = served.map(|stop| stop.ended_by().since(stop.at + bursts::REMOVAL_LAG)).min();
        let is_unproven = present.sleep().is_none() && do_hooks_differ(self.weakest().settings(), present);
        let short =
            self.lag().filter(|&lag| !has_room(sleep.max(served.unwrap_or_default()), lag) && !is_unproven);
        let longer = short.map(|lag| sleep_for(lag, spells::longest_gap(&self.evidence) * 2 + slowest));
        let is_cut = self.tied().next().is_some() && present.grace < sleep + slowest;
        let sleep = whole_seconds(longer.unwrap_or(sleep));
        let grace = present.grace.max(sleep + whole_seconds(TIME_TO_FINISH.max(slowest * 2)));
        (longer.is_some() || is_cut).then_some(Suggestion { sleep, grace })
    }

    /// Whether every pod that caused errors lacks a fix that its successor has.
    pub fn is_cure_on_its_way(&self) -> bool {
        let present = self.present();
        self.blamed().next().is_some()
            && self.blamed().all(|stop| lacks_the_cure(stop.settings(), stop.has_broken_hook(), present))
    }

    /// The longest duration of any good reply, or of any request that was cut while being served.
    pub fn slowest_request(&self) -> Duration {
        let cuts = self
            .tied()
            .flat_map(|spell| &spell.bursts)
            .filter(|burst| burst.is_cut_in_flight(&self.evidence));
        cuts.map(|cut| cut.first_wait()).fold(bursts::slowest_reply(&self.evidence), Duration::max)
    }

    pub fn summary(&self) -> report::Drain {
        let settings = self.weakest().settings();
        report::Drain {
            stops: self.stops.len() as u64,
            lag_ms: self.lag().map(millis),
            at_least: self.is_cut_short(),
            pre_stop_ms: settings.sleep().map(millis),
            grace_ms: millis(settings.grace),
            suggested: self.suggestion().map(|Suggestion { sleep, grace }| report::Suggested {
                pre_stop_s: sleep.as_secs(),
                grace_s: grace.as_secs(),
            }),
        }
    }
}

/// Whether a burst of errors from stopping pods is still going on, so that the lag is not known yet.
pub fn is_being_measured(evidence: &Evidence<'_>) -> bool {
    evidence.tally.errors.total() > 0 && Drain::of(evidence).is_some_and(|drain| drain.is_cut_short())
}

/// Whether stopping pods have caused errors, and nothing keeps the rollout from stopping more pods.
pub fn may_go_on(evidence: &Evidence<'_>) -> bool {
    evidence.workload_state.unready().all(Replica::is_starting)
        && Drain::of(evidence).is_some_and(|drain| drain.explains_most_errors())
}

/// Whether every error comes from an old pod that lacks the fix in this release. No release could avoid those
/// errors, and a rollback would bring the fault back.
pub fn are_errors_inherited(evidence: &Evidence<'_>) -> bool {
    let Evidence { tally, workload_state, period, now, .. } = *evidence;
    if tally.errors.total() == 0 || period.command_started.is_none() {
        return false;
    }
    // A pod can exit before the watch reports its stop, and a broken hook shows only once its pod is gone.
    let is_uncured = |settings: &PodSettings| {
        let may_be_broken = matches!(settings.pre_stop, PreStop::Command(..));
        let next = workload_state.next_settings(&settings.container);
        next.is_some_and(|next| lacks_the_cure(settings, may_be_broken, next))
    };
    let may_yet_be_tied = |first| {
        now < first + bursts::REMOVAL_LAG && workload_state.all().any(|pod| is_uncured(&pod.settings))
    };
    let are_all_undelivered = bursts::all(evidence)
        .all(|burst| burst.undelivered() >= burst.errors.total() && burst.of_new_versions(evidence) == 0);
    are_all_undelivered
        && match Drain::of(evidence).filter(|drain| drain.tied().next().is_some()) {
            None => tally.errors.span.is_some_and(|errors| may_yet_be_tied(errors.first)),
            Some(drain) => {
                let mut untied = drain.spells.iter().filter(|spell| !spell.is_tied());
                drain.is_cure_on_its_way() && untied.all(|spell| may_yet_be_tied(spell.bursts[0].span.first))
            }
        }
}

fn lacks_the_cure(old: &PodSettings, is_hook_broken: bool, new: &PodSettings) -> bool {
    let has_better_hook = match new.pre_stop {
        PreStop::Absent => false,
        // The hook's length is unknown, so any change to it may be the fix.
        PreStop::Unreadable => do_hooks_differ(old, new),
        _ => new.hold() > old.hold() || (is_hook_broken && new.pre_stop != old.pre_stop),
    };
    has_better_hook || (new.grace > old.grace && new.hold() >= old.hold())
}

fn do_hooks_differ(old: &PodSettings, new: &PodSettings) -> bool {
    old.pre_stop != new.pre_stop || old.other_hook != new.other_hook
}

/// Requires less than [`sleep_for`] suggests, so that measuring the same lag again gives no new suggestion.
fn has_room(sleep: Duration, lag: Duration) -> bool {
    sleep >= lag.mul_f64(1.25) + Duration::from_secs(1)
}

/// The sleep to suggest. It is generous because a balancer that syncs on a timer gives lags from 0 to its
/// period, and one rollout sees only a few (see `benches/simulation.md`). `tail` allows for requests that fell
/// between probes or were still being served.
fn sleep_for(lag: Duration, tail: Duration) -> Duration {
    Duration::from_secs((lag * 2 + Duration::from_secs(5)).max(lag + tail).as_secs())
}

fn whole_seconds(length: Duration) -> Duration {
    Duration::from_secs(length.as_secs_f64().ceil() as u64)
}
