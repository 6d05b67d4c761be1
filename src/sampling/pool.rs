//! Chooses the connection for each request.
//!
//! Whether a request is evidence (counts towards shares) is decided first, at random. A choice that depended
//! on which connections are free would favour the version that keeps them busy. Evidence uses new
//! connections. A few of those then stay open for many seconds, as real clients' do. The others become
//! spares, which are reused until a new connection replaces them.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use fastrand::Rng;

use super::batch::Sample;
use super::sampler::{OpenSample, Sampler};
use crate::model::label::Name;
use crate::model::plan::Load;
use crate::model::time::Moment;

const SECOND: Duration = Duration::from_secs(1);
/// The fraction of requests that are evidence. The rest use long-lived connections, which need little
/// traffic: being open is enough to expose bad draining.
const EVIDENCE: RangeInclusive<f64> = 0.75..=0.9;
/// The requests a second that keep the long-lived connections from falling idle.
const LONG_LIVED_RATE: f64 = 10.0;
pub const AGE_MS: Range<u64> = 5_000..30_000;
const MOST_LONG_LIVED: usize = 8;
/// One long-lived connection per this many requests a second, so each is reused well within [`MOST_IDLE`].
const RATE_PER_LONG_LIVED: f64 = 16.0;
/// Shorter than the keep-alive time-out of common servers, so that no request races with the server's close.
const MOST_IDLE: Duration = Duration::from_millis(1500);
/// The fraction of the connect rate that evidence may use. The rest replaces lost connections.
const EVIDENCE_CONNECT_SHARE: f64 = 0.8;
/// New connections a second for evidence while no samples are needed: the average, and then the maximum.
const HOLDING_CONNECT_RATE: f64 = 18.0;
const MOST_HOLDING_CONNECTS: usize = 22;
/// Up to one connection in this many is reserved for its unfinished sample, even while requests wait.
const CONNECTIONS_PER_RESERVED: usize = 8;
const RATE_METER_PERIOD: Duration = Duration::from_millis(100);

/// About how many samples a second this load yields, at one reply per sample.
pub fn evidence_rate(load: &Load) -> f64 {
    let connects = load.connect_rate as f64;
    let requests = load.rate.unwrap_or(f64::INFINITY);
    if load.keep_alive {
        (requests * most_evidence(load)).min(connects * EVIDENCE_CONNECT_SHARE)
    } else {
        requests.min(connects)
    }
}

fn most_evidence(load: &Load) -> f64 {
    (1.0 - LONG_LIVED_RATE / load.rate.unwrap_or(f64::INFINITY)).clamp(*EVIDENCE.start(), *EVIDENCE.end())
}

/// The right to one of the pool's connections.
#[derive(Debug)]
pub struct Lease<C> {
    /// `None` at check-out tells the caller to connect. `None` at check-in means that the connection closed.
    pub connection: Option<C>,
    /// Whether the current request is evidence.
    pub is_evidence: bool,
    draw: Option<OpenSample>,
    is_long_lived: bool,
    /// When to close the connection. Spares expire too, or one could stay on an old pod for ever.
    retire_at: Moment,
    idle_since: Moment,
    most_idle: Duration,
    first_label: Option<Name>,
}

impl<C> Lease<C> {
    /// Keeps well within the idle time-out that the server has announced, if any.
    pub fn limit_idle_time(&mut self, announced: Option<Duration>) {
        self.most_idle = announced.map_or(MOST_IDLE, |timeout| MOST_IDLE.min(timeout / 2));
    }

    /// Lets `change` replace the connection if it is a spare. `change` returns whether it did.
    pub fn move_if_spare(&mut self, change: impl FnOnce(&mut C) -> bool) {
        if self.draw.is_none() && !self.is_long_lived && self.connection.as_mut().is_some_and(change) {
            self.first_label = None;
        }
    }
}

/// Boxed, because a lease moves between queue and task with every request.
type Idle<C> = VecDeque<Box<Lease<C>>>;

#[derive(Debug)]
pub struct Pool<C> {
    load: Load,
    rng: Rng,
    /// Only one of a cluster's pools has a sampler, so that the cluster's samples have a single order.
    sampler: Option<Sampler>,
    drawing: Idle<C>,
    long_lived: Idle<C>,
    spare: Idle<C>,
    open: usize,
    long_lived_wanted: usize,
    recent_connects: VecDeque<Moment>,
    /// The `recent_connects` that were opened for evidence while no samples were needed.
    holding_connects: VecDeque<Moment>,
    /// The budget of new connections for evidence, per request. A budget per unit of time would mostly refill
    /// while a slow version is answering, and so always hit the same pod of a round robin.
    connects_per_request: f64,
    /// The load's connect rate, or the connector's limit if that is lower.
    affordable_connect_rate: f64,
    needs_samples: bool,
    /// Whether the next request was already drawn as not evidence, and is waiting for a connection.
    next_is_not_evidence: bool,
    /// Whether a WebSocket is open, so that a request can be a ping on it and needs no new connection.
    pub can_ping: bool,
    request_rate: f64,
    meter: (Moment, u32),
}

impl<C> Pool<C> {
    pub fn new(load: Load, gathers_evidence: bool, rng: Rng) -> Self {
        let rate = load.rate.unwrap_or(f64::INFINITY);
        let long_lived = ((rate / RATE_PER_LONG_LIVED) as usize).clamp(1, MOST_LONG_LIVED);
        Self {
            load,
            rng,
            sampler: gathers_evidence.then(Sampler::default),
            drawing: VecDeque::new(),
            long_lived: VecDeque::new(),
            spare: VecDeque::new(),
            open: 0,
            long_lived_wanted: long_lived.min(load.connections / 2),
            recent_connects: VecDeque::new(),
            holding_connects: VecDeque::new(),
            connects_per_request: load.connect_rate as f64 * EVIDENCE_CONNECT_SHARE / rate,
            affordable_connect_rate: load.connect_rate as f64,
            needs_samples: true,
            next_is_not_evidence: false,
            can_ping: false,
            request_rate: rate,
            meter: (Moment::ZERO, 0),
        }
    }

    /// A lease for one request, or `None` while the limits allow none.
    pub fn check_out(&mut self, now: Moment) -> Option<Box<Lease<C>>> {
        while let Some(lease) = self.choose(now) {
            if now.since(lease.idle_since) <= lease.most_idle {
                self.measure_rate(now);
                return Some(lease);
            }
            self.close(*lease);
        }
        None
    }

    /// Takes a lease back after a request, with the reply's label if it was a good one.
    pub fn check_in(&mut self, mut lease: Box<Lease<C>>, label: Option<&Name>, now: Moment) {
        if let Some(sampler) = &mut self.sampler {
            if label.is_some_and(|label| lease.first_label.get_or_insert_with(|| label.clone()) != label) {
                sampler.saw_one_connection_change_label();
            }
            if std::mem::take(&mut lease.is_evidence) {
                lease.draw = lease.draw.take().and_then(|draw| sampler.add(draw, label, now));
            }
        }
        lease.idle_since = now;
        let is_expired = lease.draw.is_none() && now >= lease.retire_at;
        if is_expired || lease.connection.is_none() || !self.load.keep_alive || self.load.sessions.is_some() {
            self.close(*lease);
        } else if lease.draw.is_some() {
            self.drawing.push_back(lease);
        } else if lease.is_long_lived {
            self.long_lived.push_back(lease);
        } else if self.load.rate.is_some_and(|rate| rate < RATE_PER_LONG_LIVED) && !self.long_lived.is_empty()
        {
            // At this low rate a spare is never needed, and its buffers would add up over a thousand
            // clusters.
            self.close(*lease);
        } else {
            self.spare.push_back(lease);
        }
    }

    /// Takes a lease back and closes its connection.
    pub fn close(&mut self, lease: Lease<C>) {
        self.open -= 1;
        self.long_lived_wanted += usize::from(lease.is_long_lived);
        if let (Some(sampler), Some(draw)) = (&mut self.sampler, lease.draw) {
            sampler.cut_short(draw);
        }
    }

    /// Neither argument may depend on replies that are still to be sampled, or the samples would be biased.
    pub fn limit_connects(&mut self, rate: f64, needs_samples: bool) {
        self.affordable_connect_rate = rate.min(self.load.connect_rate as f64);
        self.needs_samples = needs_samples || self.load.always_samples;
        self.divide_connects();
    }

    /// Closes the connections that have been idle too long to reuse. Nothing reads from an idle connection,
    /// so a server that has closed its side would be left waiting for ours.
    pub fn close_idle(&mut self, now: Moment) {
        let is_stale = |lease: &mut Box<Lease<C>>| now.since(lease.idle_since) > lease.most_idle;
        while let Some(lease) = (self.drawing.pop_front_if(is_stale))
            .or_else(|| self.long_lived.pop_front_if(is_stale))
            .or_else(|| self.spare.pop_front_if(is_stale))
        {
            self.close(*lease);
        }
    }

    /// Whether no samples are needed just now, so that few requests are evidence.
    pub fn is_holding(&self) -> bool {
        !self.needs_samples && self.load.keep_alive
    }

    pub fn take_samples(&mut self) -> Vec<Sample> {
        self.sampler.as_mut().map(Sampler::release).unwrap_or_default()
    }

    fn choose(&mut self, now: Moment) -> Option<Box<Lease<C>>> {
        let evidence_chance = self.sampler.as_ref().map_or(0.0, |sampler| match self.load.keep_alive {
            true => most_evidence(&self.load).min(self.connects_per_request * sampler.largest_size() as f64),
            false => 1.0,
        });
        if !std::mem::take(&mut self.next_is_not_evidence)
            && self.rng.f64() < evidence_chance
            && let Some(mut lease) = self.drawing.pop_front().or_else(|| self.connect_for_evidence(now))
        {
            lease.is_evidence = true;
            return Some(lease);
        }
        if self.can_ping {
            return self.lease(now);
        }
        let idle = self.long_lived.pop_front().or_else(|| self.spare.pop_front());
        idle.or_else(|| self.connect(now)).or_else(|| self.borrow_from_evidence())
    }

    /// Lends a connection with an unfinished sample to a request that is not evidence.
    ///
    /// If all such connections were lent out, evidence would keep opening new ones, and a sample would take
    /// as long as replacing the whole pool. So some are reserved where that takes over a second. Some are
    /// also reserved with no rate limit: waiting then makes no request late, and HTTP/2 can multiplex only
    /// spares.
    fn borrow_from_evidence(&mut self) -> Option<Box<Lease<C>>> {
        let has_reserve = self.load.rate.is_none() || self.open as f64 > self.evidence_connect_rate();
        let reserved = 1..=self.open / CONNECTIONS_PER_RESERVED;
        self.next_is_not_evidence = has_reserve && reserved.contains(&self.drawing.len());
        if self.next_is_not_evidence { None } else { self.drawing.pop_front() }
    }

    fn connect_for_evidence(&mut self, now: Moment) -> Option<Box<Lease<C>>> {
        while self.holding_connects.pop_front_if(|at| *at + SECOND <= now).is_some() {}
        let is_holding = self.is_holding();
        if !self.may_connect(now) || (is_holding && self.holding_connects.len() >= MOST_HOLDING_CONNECTS) {
            return None;
        }
        if let Some(replaced) = self.spare.pop_front() {
            self.close(*replaced);
        }
        let mut lease = self.connect(now)?;
        self.holding_connects.extend(is_holding.then_some(now));
        // One-reply samples allow the largest bets, so use larger ones only if connections are scarce.
        let size = (most_evidence(&self.load) / self.connects_per_request).ceil() as usize;
        lease.draw =
            self.sampler.as_mut().map(|sampler| sampler.open(size.clamp(1, sampler.largest_size()), now));
        Some(lease)
    }

    fn may_connect(&mut self, now: Moment) -> bool {
        while self.recent_connects.pop_front_if(|at| *at + SECOND <= now).is_some() {}
        (self.recent_connects.len() as f64) < self.affordable_connect_rate
    }

    fn connect(&mut self, now: Moment) -> Option<Box<Lease<C>>> {
        let lease = self.may_connect(now).then(|| self.lease(now))??;
        self.recent_connects.push_back(now);
        Some(lease)
    }

    fn lease(&mut self, now: Moment) -> Option<Box<Lease<C>>> {
        if self.open >= self.load.connections {
            return None;
        }
        self.open += 1;
        let is_long_lived = self.long_lived_wanted > 0;
        self.long_lived_wanted -= usize::from(is_long_lived);
        let retire_at = now + Duration::from_millis(self.rng.u64(AGE_MS));
        Some(Box::new(Lease {
            connection: None,
            is_evidence: false,
            draw: None,
            is_long_lived,
            retire_at,
            idle_since: now,
            most_idle: MOST_IDLE,
            first_label: None,
        }))
    }

    /// Measures the actual request rate: there may be no rate limit, or the cluster may not keep up with it.
    fn measure_rate(&mut self, now: Moment) {
        let (since, requests) = &mut self.meter;
        *requests += 1;
        if now >= *since + RATE_METER_PERIOD {
            self.request_rate = f64::from(*requests) / now.since(*since).as_secs_f64();
            self.meter = (now, 0);
            self.divide_connects();
        }
    }

    fn divide_connects(&mut self) {
        self.connects_per_request = self.evidence_connect_rate() / self.request_rate;
    }

    fn evidence_connect_rate(&self) -> f64 {
        let wanted = if self.needs_samples { f64::INFINITY } else { HOLDING_CONNECT_RATE };
        wanted.min(self.affordable_connect_rate * EVIDENCE_CONNECT_SHARE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOAD: Load = Load {
        rate: Some(100.0),
        idle_rate: None,
        connections: 64,
        connect_rate: 200,
        keep_alive: true,
        always_samples: false,
        sessions: None,
    };

    /// Sends evenly for a minute. Returns when each request was sent, and when its connection was opened.
    fn play(load: Load, rate: u32) -> Vec<(Moment, Moment)> {
        let mut pool = Pool::new(load, true, Rng::with_seed(1));
        let send = |request: u32| {
            let now = Moment::ZERO + SECOND * request / rate;
            let mut lease = pool.check_out(now)?;
            let opened = *lease.connection.get_or_insert(now);
            pool.check_in(lease, Some(&"v1".into()), now);
            Some((now, opened))
        };
        (0..60 * rate).filter_map(send).collect()
    }

    #[test]
    fn a_tenth_of_the_requests_use_connections_that_last_up_to_half_a_minute() {
        let ages: Vec<Duration> = play(LOAD, 100).iter().map(|&(now, opened)| now.since(opened)).collect();
        let reused = ages.iter().filter(|age| !age.is_zero()).count();
        assert!((530..670).contains(&reused), "{reused}");
        assert!((20..32).contains(&ages.iter().max().unwrap().as_secs()));
    }

    #[test]
    fn the_connect_rate_holds_in_every_second_and_costs_no_request() {
        for rate in [Some(5000.0), None] {
            let requests = play(Load { rate, ..LOAD }, 5000);
            let connects: Vec<Moment> =
                requests.iter().filter(|(now, opened)| now == opened).map(|r| r.0).collect();
            assert_eq!(requests.len(), 300_000);
            assert!(
                connects.len() > 6000 && connects.windows(201).all(|run| run[200].since(run[0]) >= SECOND)
            );
        }
    }

    #[test]
    fn spares_retire_even_where_no_evidence_replaces_them() {
        let mut pool = Pool::new(Load { connections: 1, ..LOAD }, false, Rng::with_seed(1));
        for now in (0..100).map(|second| Moment::ZERO + SECOND * second) {
            let mut lease = pool.check_out(now).unwrap();
            assert!(now.since(*lease.connection.get_or_insert(now)) <= SECOND * 31);
            pool.check_in(lease, None, now);
        }
    }

    #[test]
    fn no_more_connections_are_open_than_allowed() {
        let mut pool = Pool::<()>::new(Load { connections: 3, ..LOAD }, true, Rng::with_seed(1));
        assert_eq!(std::iter::from_fn(|| pool.check_out(Moment::ZERO + SECOND)).count(), 3);
    }

    #[test]
    fn a_connection_is_not_reused_after_a_long_idle_time_or_without_keep_alive() {
        let mut pool = Pool::new(Load { connect_rate: 1, ..LOAD }, false, Rng::with_seed(1));
        let mut lease = pool.check_out(Moment::ZERO + SECOND).unwrap();
        lease.connection = Some(());
        pool.check_in(lease, None, Moment::ZERO + SECOND);
        assert!(pool.check_out(Moment::ZERO + SECOND * 3).unwrap().connection.is_none());
        assert!(play(Load { keep_alive: false, ..LOAD }, 100).iter().all(|(now, opened)| now == opened));
    }

    #[test]
    fn a_held_verdict_takes_at_most_25_connections_a_second_and_leaves_no_half_second_without() {
        let mut pool = Pool::new(LOAD, true, Rng::with_seed(1));
        let holds_from = Moment::ZERO + SECOND * 5;
        let connect = |request: u32| {
            let now = Moment::ZERO + SECOND * request / 100;
            pool.limit_connects(f64::INFINITY, now < holds_from);
            let mut lease = pool.check_out(now).unwrap();
            let is_fresh = lease.connection.replace(()).is_none();
            pool.check_in(lease, Some(&"v1".into()), now);
            (is_fresh && now >= holds_from).then_some(now)
        };
        let connects: Vec<Moment> = (0..6500).filter_map(connect).collect();
        assert!(connects.windows(26).all(|run| run[25].since(run[0]) >= SECOND));
        assert!(
            connects.windows(2).all(|pair| pair[1].since(pair[0]) < SECOND / 2)
                && connects[0] < holds_from + SECOND / 2
        );
    }

    #[test]
    fn samples_stay_few_and_fresh_while_every_connection_is_busy() {
        let flat_out = Load { rate: None, ..LOAD };
        for (load, needs_samples, most_connects) in [
            (flat_out, false, 25),
            (flat_out, true, 200),
            (Load { connect_rate: 20, ..flat_out }, true, 20),
            (Load { connections: 500, ..flat_out }, true, 200),
        ] {
            let (mut pool, mut rng) = (Pool::new(load, true, Rng::with_seed(1)), Rng::with_seed(2));
            let labels: [Name; 2] = ["v1".into(), "v2".into()];
            let (mut in_flight, mut latest, mut connects) = (VecDeque::new(), Moment::ZERO, 0);
            for now in (0..300_000).map(|reply| Moment::ZERO + SECOND * reply / 10_000) {
                let is_warm = now >= Moment::ZERO + SECOND * 10;
                pool.limit_connects(f64::INFINITY, needs_samples);
                if let Some(lease) = in_flight.pop_front() {
                    pool.check_in(lease, rng.choice(&labels), now);
                }
                while let Some(mut lease) = pool.check_out(now) {
                    connects += usize::from(lease.connection.replace(()).is_none() && is_warm);
                    in_flight.push_back(lease);
                }
                latest = pool.take_samples().last().map_or(latest, |sample| sample.opened);
                assert!(!is_warm || now.since(latest) < SECOND * 3, "{load:?}: {:?}", now.since(latest));
                let sampled = in_flight.iter().filter(|lease| lease.draw.is_some()).count();
                assert!(!is_warm || sampled * 2 < load.connections, "{load:?}: {sampled}");
                assert!(
                    !is_warm || in_flight.len() * 8 >= load.connections * 7,
                    "{load:?}: {}",
                    in_flight.len()
                );
            }
            assert!(connects <= most_connects * 20, "{load:?}: {connects}");
        }
    }

    #[test]
    fn fewer_connections_are_opened_while_they_are_costly() {
        let mut pool = Pool::new(LOAD, true, Rng::with_seed(1));
        pool.limit_connects(5.0, true);
        let is_fresh = |&request: &u32| {
            let now = Moment::ZERO + SECOND * request / 100;
            let mut lease = pool.check_out(now).unwrap();
            let is_fresh = lease.connection.replace(()).is_none();
            pool.check_in(lease, Some(&"v1".into()), now);
            is_fresh
        };
        assert!((150..350).contains(&(0..6000).filter(is_fresh).count()));
    }
}
