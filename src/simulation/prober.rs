//! The request loop with its sockets and timers replaced by a queue of replies.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::backend::{Backend, Served};
use crate::model::asset::{Asset, Breakage, Fetched, Links, Role, Symptom};
use crate::model::failure::{Failure, Kind};
use crate::model::plan::TargetSpec;
use crate::model::time::Moment;
use crate::sampling::accounting::{Accounting, InFlight, Outcome, Responder};
use crate::sampling::assets::ledger::Ledger;
use crate::sampling::batch::Batch;
use crate::sampling::demand::{Demand, Stage};
use crate::sampling::waking_time::Reading;

struct Exchange {
    request: InFlight<usize>,
    done: Moment,
    served: Served,
}

pub struct Prober<'a> {
    backend: Box<dyn Backend + 'a>,
    rng: Rng,
    accounting: Accounting<usize>,
    time: Reading,
    /// The requests in flight, in the order in which they end.
    exchanges: VecDeque<Exchange>,
    ledger: Ledger,
    /// The held streams that are still to be cut, each with when and how.
    cuts: Vec<(Moment, Failure)>,
    /// When the prober stands still, in order of time.
    pub pauses: VecDeque<Range<Moment>>,
    pub sent: u64,
}

impl<'a> Prober<'a> {
    pub fn new(target: &TargetSpec, backend: Box<dyn Backend + 'a>, start: Moment, mut rng: Rng) -> Self {
        Self {
            backend,
            accounting: Accounting::new(target.load, &target.request, true, start, rng.fork()),
            rng,
            time: Reading::first(start),
            exchanges: VecDeque::new(),
            ledger: Ledger::default(),
            cuts: Vec::new(),
            pauses: VecDeque::new(),
            sent: 0,
        }
    }

    /// When the prober can next do anything, if it is asked at `at`.
    pub fn awake_from(&self, at: Moment) -> Moment {
        self.pauses.iter().fold(at, |at, pause| if pause.contains(&at) { pause.end } else { at })
    }

    pub fn run_until(&mut self, end: Moment) -> Batch {
        self.send();
        loop {
            let next_end = self.exchanges.front().map(|exchange| exchange.done);
            let next = [next_end, self.accounting.next_due()].into_iter().flatten().fold(end, Moment::min);
            let now = self.awake_from(next.max(self.time.now));
            self.time = self.time.next(now);
            while let Some(exchange) = self.exchanges.pop_front_if(|exchange| exchange.done <= now) {
                self.receive(exchange);
            }
            self.send();
            if now >= end {
                return self.take_batch();
            }
        }
    }

    pub fn follow(&mut self, demand: Demand, stage: Stage) {
        self.ledger.follow(stage);
        self.accounting.follow(demand, f64::INFINITY, self.time.now);
    }

    pub fn stop(&mut self) {
        self.accounting.stop(self.time);
    }

    fn take_batch(&mut self) -> Batch {
        let time = self.time;
        for (at, failure) in self.cuts.extract_if(.., |(at, _)| *at <= time.now) {
            self.accounting.cut(failure.into(), at, time);
        }
        self.accounting.recorder.caveats().page_loads.notes = self.ledger.notes().map(Arc::new);
        self.accounting.take_batch(time)
    }

    fn send(&mut self) {
        self.accounting.queue_due(self.time);
        while let Some(mut request) = self.accounting.start_request(self.time) {
            self.sent += 1;
            let connection = *request.lease.connection.get_or_insert_with(|| self.rng.usize(..));
            let mut served = self.backend.serve(self.time.now, connection, &mut self.rng);
            let time_left: Duration = request.deadline - self.time.awake;
            if served.latency > time_left {
                served = Served { latency: time_left, ..Served::failed(Kind::Timeout) };
            }
            let done = self.time.now + served.latency;
            let place = self.exchanges.partition_point(|exchange| exchange.done <= done);
            self.exchanges.insert(place, Exchange { request, done, served });
        }
    }

    fn receive(&mut self, Exchange { request, served, .. }: Exchange) {
        if let (true, Ok(label), Some(cookie)) = (request.lease.is_evidence, served.label, served.cookie) {
            self.accounting.recorder.caveats().cookies.count(label, cookie, 1);
        }
        if let (Ok(label), Some(at)) = (served.label, served.cut_at) {
            let (label, pod) = (Some(label.into()), served.pod.map(Into::into));
            self.cuts.push((at, Failure { label, pod, ..Failure::new(Kind::Reset, "simulated") }));
        }
        if let (Ok(label), Some((address, status))) = (served.label, served.asset) {
            return self.load_page(request, Responder { label, pod: served.pod }, address, status);
        }
        let outcome = match served.label {
            Ok(label) => Outcome::Good(Responder { label, pod: served.pod }),
            Err(Kind::Status) => Outcome::Bad(Box::new(Failure {
                status: served.status,
                label: served.blamed.map(Into::into),
                pod: served.pod.map(Into::into),
                ..Failure::new(Kind::Status, "simulated")
            })),
            Err(kind) => Outcome::NoReply(Failure::new(kind, "simulated").into()),
        };
        self.accounting.end_request(request, outcome, self.time);
    }

    /// A page load that takes no time. The assets of earlier pages always load.
    fn load_page(&mut self, request: InFlight<usize>, responder: Responder<'_>, address: &str, status: u16) {
        let (page, now) = (self.accounting.begin_page_load(request, responder, self.time), self.time.now);
        let asset = Asset { address: address.into(), role: Role::Script, integrity: None };
        let fetched = match status {
            200 => Fetched::Loaded,
            _ => Fetched::Broken(Breakage { symptom: Symptom::Status(status), has_replaced_cookie: false }),
        };
        self.ledger.on_page(now);
        let turn = self.ledger.begin(Links { assets: vec![asset], omission: None }, now);
        let broken = self.ledger.end(&turn, &[fetched, Fetched::Loaded], now);
        self.accounting.end_page_load(page, broken.as_ref(), now);
        self.accounting.recorder.caveats().page_loads.record(broken, now);
    }
}
