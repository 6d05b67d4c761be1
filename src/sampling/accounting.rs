//! Tracks each request that one worker sends to one cluster, from when it is due until it ends.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;

use super::assets::counts::BrokenAsset;
use super::batch::{Batch, Measurement, Recorder, Reply};
use super::demand::Demand;
use super::pace::Pace;
use super::pool::{Lease, Pool};
use super::waking_time::{Reading, SHORTEST_PAUSE};
use crate::model::failure::{Failure, Fault, Kind, RequestError};
use crate::model::label::{Name, UNLABELLED};
use crate::model::latency::micros;
use crate::model::plan::{Load, Request};
use crate::model::time::Moment;

/// Timers fire up to 2 ms late, so requests are sent this much early to keep that out of the latencies.
pub const TIMER_SLACK: Duration = Duration::from_millis(2);
/// In [`Demand::Holding`], requests due within this long (and within the mean gap) are sent together. At a
/// low rate, waking up costs more CPU than the request itself.
const MOST_GROUPED: Duration = Duration::from_millis(8);
/// A GOAWAY explains one unprocessed attempt. A server that keeps leaving a request unprocessed is failing.
const MOST_RESENDS: u8 = 4;

/// A request that is waiting for a connection.
#[derive(Clone, Copy)]
struct PendingRequest {
    /// When the request should have been sent, in waking time. Latency runs from here.
    due: Duration,
    /// When the request was first sent, if this is a resend. A resend is never dropped as a missed send.
    first_sent: Option<Moment>,
    resends: u8,
}

/// A request that holds a lease from the pool. `C` is the connection type.
pub struct InFlight<C> {
    pending: PendingRequest,
    /// The request's index in [`Accounting::in_flight`].
    slot: usize,
    pub lease: Box<Lease<C>>,
    /// Whether it is the first request of a sample.
    is_measured: bool,
    pub sent: Reading,
    /// When it was written, in waking time: later than `sent` if it had to connect.
    pub written: Duration,
    /// When it times out, in waking time.
    pub deadline: Duration,
}

/// A request that got a page in reply. It is counted only once the page's assets have loaded.
pub struct ServedPage {
    slot: usize,
    label: Name,
    pod: Option<Name>,
    sent: Moment,
    done: Moment,
    latency: Duration,
}

/// The version and pod that gave a good reply.
#[derive(Clone, Copy, Debug)]
pub struct Responder<'a> {
    pub label: &'a str,
    pub pod: Option<&'a str>,
}

/// How a request ended.
pub enum Outcome<'a> {
    Good(Responder<'a>),
    /// A complete reply that counts as an error. Its connection can be reused.
    Bad(Box<Failure>),
    NoReply(RequestError),
}

pub struct Accounting<C> {
    timeout: Duration,
    /// Errors of requests sent before this are not counted. It is the end of `--wait-ready` or, if earlier,
    /// the first request that got a good reply.
    counted_from: Moment,
    /// The send schedule. `None` with no rate limit, where a request is always due, and after the stop.
    pace: Option<Pace>,
    /// The full rate and the idle rate. `is_idle` says which is in force.
    rates: (Option<f64>, Option<f64>),
    is_idle: bool,
    /// Seeds the next schedule when the rate changes.
    rng: Rng,
    pool: Pool<C>,
    pub recorder: Recorder,
    backlog: VecDeque<PendingRequest>,
    /// When each request in flight was first sent.
    in_flight: Vec<Option<Moment>>,
    free_slots: Vec<usize>,
    /// The last good reply, and (`waiting_since`) the first send after it. Both are in waking time.
    last_good: Option<Duration>,
    waiting_since: Option<Duration>,
    long_pauses: u32,
    is_stopped: bool,
}

impl<C> Accounting<C> {
    pub fn new(load: Load, request: &Request, gathers_evidence: bool, start: Moment, mut rng: Rng) -> Self {
        let mut pace_rng = rng.clone();
        Self {
            timeout: request.timeout,
            counted_from: start + request.wait_ready,
            pace: load.at_its_slowest().rate.map(|rate| Pace::new(rate, start, rng.fork())),
            rates: (load.rate, load.idle_rate),
            is_idle: load.idle_rate.is_some(),
            rng: pace_rng.fork().fork(),
            pool: Pool::new(load, gathers_evidence, rng),
            recorder: Recorder::default(),
            backlog: VecDeque::new(),
            in_flight: Vec::new(),
            free_slots: Vec::new(),
            last_good: None,
            waiting_since: None,
            long_pauses: 0,
            is_stopped: false,
        }
    }

    /// When to call [`Self::queue_due`] next.
    pub fn next_due(&self) -> Option<Moment> {
        self.pace.as_ref().map(|pace| pace.next() - TIMER_SLACK)
    }

    /// Applies a new demand, and returns whether the schedule has changed. `connect_rate` is the most new
    /// connections a second that the connector can sustain.
    pub fn follow(&mut self, demand: Demand, connect_rate: f64, now: Moment) -> bool {
        self.pool.limit_connects(connect_rate, demand == Demand::Sampling);
        let (rate, idle_rate) = self.rates;
        let is_idle = demand == Demand::Idle && idle_rate.is_some();
        let has_changed = std::mem::replace(&mut self.is_idle, is_idle) != is_idle && !self.is_stopped;
        if has_changed {
            self.pace =
                if is_idle { idle_rate } else { rate }.map(|rate| Pace::new(rate, now, self.rng.fork()));
        }
        has_changed
    }

    pub fn allow_pings(&mut self, can_ping: bool) {
        self.pool.can_ping = can_ping;
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn stop(&mut self, time: Reading) {
        (self.is_stopped, self.pace) = (true, None);
        self.recorder.end_gap(time.now);
        let waiting = self.backlog.len();
        self.backlog.retain(|pending| pending.first_sent.is_some());
        self.recorder.missed((waiting - self.backlog.len()) as u64);
    }

    /// Queues the requests that the schedule asks for by now.
    pub fn queue_due(&mut self, time: Reading) {
        let Some(pace) = &mut self.pace else { return };
        if time.now > pace.next() + SHORTEST_PAUSE {
            // Skip the sends missed during our own pause. Catching up would flood the cluster, and count our
            // delay as its latency.
            self.recorder.missed(pace.skip_to(time.now));
        }
        let starts_group = self.pool.is_holding() && pace.next() <= time.now + TIMER_SLACK;
        let grouped = if starts_group { MOST_GROUPED.min(pace.mean_gap()) } else { Duration::ZERO };
        while let Some(due) = pace.take_due(time.now + TIMER_SLACK + grouped) {
            let due = time.awake.saturating_sub(time.now.since(due).min(SHORTEST_PAUSE));
            self.backlog.push_back(PendingRequest { due, first_sent: None, resends: 0 });
        }
    }

    /// Starts the next request. `None` if none is due, or the pool has no connection for it.
    pub fn start_request(&mut self, time: Reading) -> Option<InFlight<C>> {
        let is_missed = |pending: &mut PendingRequest| {
            pending.first_sent.is_none() && (self.is_stopped || pending.due + self.timeout < time.awake)
        };
        while self.backlog.pop_front_if(is_missed).is_some() {
            self.recorder.missed(1);
        }
        if self.backlog.is_empty() && (self.is_stopped || self.pace.is_some()) {
            return None;
        }
        let lease = self.pool.check_out(time.now)?;
        self.recorder.end_gap(time.now);
        self.waiting_since.get_or_insert(time.awake);
        let unscheduled = PendingRequest { due: time.awake, first_sent: None, resends: 0 };
        let pending = self.backlog.pop_front().unwrap_or(unscheduled);
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.in_flight.push(None);
            self.in_flight.len() - 1
        });
        self.in_flight[slot] = Some(pending.first_sent.unwrap_or(time.now));
        let is_measured = lease.is_evidence && lease.connection.is_none();
        Some(InFlight {
            pending,
            slot,
            lease,
            is_measured,
            sent: time,
            written: time.awake,
            deadline: time.awake + self.timeout,
        })
    }

    pub fn end_request(&mut self, request: InFlight<C>, outcome: Outcome<'_>, time: Reading) {
        let InFlight { pending, slot, mut lease, is_measured, sent, written, .. } = request;
        let latency = time.awake.saturating_sub(pending.due);
        let measurement = |label, error| Measurement {
            sent: sent.now,
            label,
            error,
            latency_us: micros(latency),
            service_us: micros(time.awake.saturating_sub(written)),
        };
        let first_sent = self.in_flight[slot].take();
        self.free_slots.push(slot);
        if matches!(outcome, Outcome::NoReply(_)) {
            lease.connection = None;
        }
        match outcome {
            Outcome::Good(Responder { label, pod }) => {
                self.counted_from = self.counted_from.min(sent.now);
                self.end_stall(sent.awake, time.awake);
                let label =
                    self.recorder.reply(Reply { label, pod, sent: sent.now, done: time.now, latency });
                self.pool.check_in(lease, Some(label), time.now);
                if is_measured {
                    let measurement = measurement(Some(label.clone()), None);
                    self.recorder.measured(measurement);
                    self.recorder.connected(pod, sent.now);
                }
                return;
            }
            Outcome::NoReply(RequestError::Unsent) => {
                self.backlog.push_front(pending);
                return self.pool.close(*lease);
            }
            Outcome::NoReply(RequestError::Unprocessed(_)) if pending.resends < MOST_RESENDS => {
                self.recorder.resent();
                self.backlog.push_front(PendingRequest {
                    resends: pending.resends + 1,
                    first_sent,
                    ..pending
                });
                return self.pool.close(*lease);
            }
            Outcome::NoReply(RequestError::Local(fault)) => {
                self.recorder.fault(fault);
                self.recorder.missed(1);
            }
            // The prober was paused and stopped reading, so a hang-up is not the server's fault.
            Outcome::NoReply(_) if time.long_pauses > sent.long_pauses => self.recorder.missed(1),
            Outcome::NoReply(RequestError::Remote(failure) | RequestError::Unprocessed(failure))
            | Outcome::Bad(failure)
                if sent.now < self.counted_from =>
            {
                self.recorder.caveats().before_ready.record(*failure, sent.now, time.now);
            }
            Outcome::NoReply(RequestError::Remote(failure) | RequestError::Unprocessed(failure))
            | Outcome::Bad(failure) => {
                if failure.kind == Kind::Timeout {
                    self.recorder.timed_out(latency);
                }
                if is_measured {
                    self.recorder.measured(measurement(failure.label.clone(), Some(failure.kind)));
                }
                self.recorder.failure(*failure, sent.now, time.now);
            }
        }
        self.pool.check_in(lease, None, time.now);
    }

    /// Replaces [`Self::end_request`] for a page. The connection is released, and the sample and the latency
    /// are taken, without waiting for the assets.
    pub fn begin_page_load(
        &mut self,
        request: InFlight<C>,
        responder: Responder<'_>,
        time: Reading,
    ) -> ServedPage {
        let InFlight { pending, slot, lease, is_measured, sent, written, .. } = request;
        let (label, latency) = (Name::from(responder.label), time.awake.saturating_sub(pending.due));
        self.counted_from = self.counted_from.min(sent.now);
        self.end_stall(sent.awake, time.awake);
        self.recorder.answered(sent.now, time.now);
        self.pool.check_in(lease, Some(&label), time.now);
        if is_measured {
            self.recorder.measured(Measurement {
                sent: sent.now,
                label: Some(label.clone()),
                error: None,
                latency_us: micros(latency),
                service_us: micros(time.awake.saturating_sub(written)),
            });
        }
        ServedPage {
            slot,
            label,
            pod: responder.pod.map(Name::from),
            sent: sent.now,
            done: time.now,
            latency,
        }
    }

    /// Counts the page. A broken load is an error of the page's version but of no pod, because the pod that
    /// served the page did nothing wrong. If the asset's request reached no pod, no version is blamed
    /// either.
    pub fn end_page_load(&mut self, page: ServedPage, broken: Option<&BrokenAsset>, now: Moment) {
        let ServedPage { slot, label, pod, sent, done, latency } = page;
        self.in_flight[slot] = None;
        self.free_slots.push(slot);
        if let Some(BrokenAsset { path, symptom }) = broken {
            let failure = Failure::new(Kind::Asset, format!("the page needed {path}, which {symptom}"));
            let is_undelivered_asset = symptom.is_undelivered();
            let label = Some(label).filter(|label| &**label != UNLABELLED && !is_undelivered_asset);
            self.recorder.count_failure(Failure { label, is_undelivered_asset, ..failure }, sent, now);
        } else {
            self.recorder.count_reply(Reply { label: &label, pod: pod.as_deref(), sent, done, latency });
        }
    }

    /// Updates the longest stall when a request sent at `sent` gets a good reply at `now`.
    fn end_stall(&mut self, sent: Duration, now: Duration) {
        let waiting_since = self.waiting_since.take().map_or(sent, |first| first.min(sent));
        if let Some(last_good) = self.last_good.replace(now) {
            let longest = &mut self.recorder.caveats().longest_stall;
            *longest = now.saturating_sub(waiting_since.max(last_good)).max(*longest);
        }
    }

    /// Records a held connection that broke at `at`, since the last batch.
    pub fn cut(&mut self, error: RequestError, at: Moment, time: Reading) {
        match error {
            RequestError::Local(fault) => self.recorder.fault(fault),
            RequestError::Remote(failure) if time.long_pauses == self.long_pauses => {
                self.recorder.failure(*failure, at, time.now)
            }
            _ => {}
        }
    }

    pub fn take_batch(&mut self, time: Reading) -> Batch {
        if std::mem::replace(&mut self.long_pauses, time.long_pauses) < time.long_pauses {
            self.recorder.fault(Fault::Paused);
        }
        let idle_until = if self.is_stopped { Moment::MAX } else { time.now };
        self.pool.close_idle(idle_until);
        // Resends are at the front of the backlog, and there is at most one for each slot.
        let resending =
            self.backlog.iter().take(self.in_flight.len()).filter_map(|pending| pending.first_sent);
        let oldest_open = self.in_flight.iter().flatten().copied().chain(resending).min();
        self.recorder.take(self.pool.take_samples(), oldest_open.unwrap_or(idle_until))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One minute of sends at the default rate: each send time, and how many requests went then.
    fn sends(demand: Demand) -> Vec<(Moment, usize)> {
        let plan = crate::config::tests::plan("{clusters: {a: 8080}, steps: [name: x]}");
        let (target, mut time) = (&plan.targets[0], Reading::first(Moment::ZERO));
        let mut accounting =
            Accounting::<()>::new(target.load, &target.request, true, time.now, Rng::with_seed(1));
        accounting.follow(demand, f64::INFINITY, time.now);
        let wake = || {
            time = time.next(accounting.next_due().filter(|due| due.as_secs() < 60.0)?);
            accounting.queue_due(time);
            assert!(
                accounting.backlog.iter().all(|pending| pending.due == time.awake),
                "no latency is added"
            );
            Some((time.now, accounting.backlog.drain(..).count()))
        };
        std::iter::from_fn(wake).collect()
    }

    #[test]
    fn only_a_held_verdict_sends_close_requests_together() {
        let (undecided, held) = (sends(Demand::Sampling), sends(Demand::Holding));
        for sends in [&undecided, &held] {
            assert!(sends.iter().map(|(_, requests)| requests).sum::<usize>().abs_diff(6000) <= 16);
        }
        assert!(undecided.len() > 5900 && (3100..3500).contains(&held.len()), "{}", held.len());
        let longest_gap = |sends: &[(Moment, usize)]| {
            sends.windows(2).map(|pair| pair[1].0.since(pair[0].0)).max().unwrap()
        };
        assert!(longest_gap(&held) <= longest_gap(&undecided) + MOST_GROUPED);
    }
}
