//! Connects the probe workers and the Kubernetes watch to an [`Observer`], and serves its metrics.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use hyper::http::request::Parts;
use hyper::{Method, StatusCode};

use super::error::CliError;
use super::live::Live;
use super::live_set::LiveSet;
use super::members;
use super::probes::{Change, Probes};
use super::target_lines;
use crate::decide::observer::Observer;
use crate::kube::{Follower, News};
use crate::model::plan::{Plan, TargetSpec};
use crate::model::time::{Epoch, Moment};
use crate::probe::Workers;
use crate::probe::clock::Clock;
use crate::render::metrics::{self, Counters};
use crate::render::redaction::Redact;
use crate::sampling::demand::{Demand, Stage};
use crate::server::listener::{self, Answer, Response};
use crate::terminal::console::Console;

/// How often tallies are collected and decisions made.
pub const TICK: Duration = Duration::from_millis(100);
const DRAIN_TICK: Duration = Duration::from_millis(20);
const LONGEST_FIRST_LISTING: Duration = Duration::from_secs(3);
const LONGEST_TRIAL: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// A larger set prints only its total at the start.
const MOST_LISTED: usize = 20;
const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub struct Session<O> {
    pub clock: Clock,
    pub observer: Rc<RefCell<O>>,
    /// By the targets' names. `None` if nothing listens.
    counters: Option<Rc<RefCell<CountersByName>>>,
    probes: Probes,
    workers: Workers,
    /// `None` if no pods are watched.
    follower: Option<Follower>,
    live: Option<Live>,
    /// When to try again to start the targets of a set that could not be started.
    retry_at: Option<Moment>,
}

type CountersByName = HashMap<String, Counters>;

impl<O: Observer + 'static> Session<O> {
    /// Whatever can fail does so before the first request is sent. `routes` and `more_metrics` are
    /// what only some commands serve.
    pub async fn start(
        plan: &Plan,
        mut live: Option<Live>,
        observer: fn(&Plan, Epoch) -> O,
        (routes, more_metrics): (
            impl Fn(Rc<RefCell<O>>, Clock, &Parts, &[u8]) -> Option<Answer> + 'static,
            impl Fn(&O, Moment) -> String + 'static,
        ),
        console: &mut Console,
    ) -> Result<Self, CliError> {
        let listener = match plan.listen {
            Some(address) => Some(listener::bind(address).await?),
            None => None,
        };
        let mut plan = Cow::Borrowed(plan);
        if let Some(Live::Set(set)) = &mut live {
            try_paths(&plan, set).await?;
            plan.to_mut().targets = set.targets();
            let lines = plan
                .targets
                .iter()
                .map(|target| target_lines::line(target))
                .filter(|_| plan.targets.len() <= MOST_LISTED);
            let total = (plan.targets.len() != 1).then(|| target_lines::total(&plan.targets));
            lines.chain(total).for_each(|line| console.note(&line));
        }
        let mut probes = Probes::new(&plan);
        let first = probes.prepare(plan.targets.clone()).await?;
        plan.warnings.iter().for_each(|warning| console.warn(warning));

        let clock = Clock::start();
        let observer = Rc::new(RefCell::new(observer(&plan, clock.epoch)));
        let mut counters = None;
        if let Some(listener) = listener {
            console.note(&format!("listening on http://{}", listener.local_addr()?));
            let counters: Rc<RefCell<CountersByName>> = Rc::clone(counters.insert(Rc::default()));
            let (observer, secrets) = (observer.clone(), plan.secrets.clone());
            tokio::task::spawn_local(listener::serve(listener, move |request, body| {
                let scrape = || {
                    let (entries, counters) = (observer.borrow().snapshot(clock.now()), counters.borrow());
                    let own =
                        entries.iter().map(|entry| counters.get(&entry.name).cloned().unwrap_or_default());
                    let counters: Vec<Counters> = own.collect();
                    metrics::render(&entries.redacted(&secrets), &counters.redacted(&secrets))
                        + &more_metrics(&observer.borrow(), clock.now())
                };
                routes(observer.clone(), clock, request, body)
                    .unwrap_or_else(|| listener::at_once(common_routes(request, scrape)))
            }));
        }
        let follower = plan.watches_pods().then(|| Follower::start(clock)).transpose()?;
        let workers = Workers::new(&plan, clock);
        let mut session = Self { clock, observer, counters, probes, workers, follower, live, retry_at: None };
        session.follow(&first);
        wait_for_pod_directories(&plan).await;
        first.apply(&mut session.workers)?;
        Ok(session)
    }

    /// Starts on the workloads and Karmada members that have come, and stops on those that have gone. Returns a
    /// sentence for each such member.
    pub async fn follow_changes(&mut self) -> Vec<String> {
        let mut notes = Vec::new();
        match self.live.take() {
            Some(Live::Members(mut members)) => {
                if let Some(wanted) = members.wanted(&self.probes.running) {
                    let changes = members::changes(&self.probes.running, &wanted);
                    match self.sync(wanted).await {
                        Ok(()) => notes = changes,
                        Err(error) => members.on_failure(error.to_string()),
                    }
                }
                self.live = Some(Live::Members(members));
            }
            Some(Live::Set(mut set)) => {
                if let Err(error) = self.sync_with(&mut set).await {
                    set.on_sync(Some(error.to_string()));
                    self.retry_at = Some(self.clock.now() + RETRY_AFTER);
                }
                self.observer.borrow_mut().on_selection(set.left_out(), set.known_until(self.clock.now()));
                self.live = Some(Live::Set(set));
            }
            None => {}
        }
        notes
    }

    async fn sync_with(&mut self, set: &mut LiveSet) -> Result<(), CliError> {
        let now = self.clock.now();
        if self.retry_at.is_some_and(|at| now < at) {
            return Ok(());
        }
        set.find_new_members().await?;
        self.follower
            .iter_mut()
            .for_each(|follower| set.selectors.drain(..).for_each(|own| follower.select(own)));
        if set.update(Some(now))? | self.retry_at.take().is_some() {
            self.sync(set.targets()).await?;
            set.on_sync(None);
        }
        Ok(())
    }

    /// Stops probing the targets that are not `wanted`, and starts on those that are new or have changed.
    async fn sync(&mut self, wanted: Vec<Arc<TargetSpec>>) -> Result<(), CliError> {
        let change = self.probes.prepare(wanted).await?;
        self.follow(&change);
        let (mut observer, now) = (self.observer.borrow_mut(), self.clock.now());
        change.gone.iter().for_each(|id| observer.remove_target(id, now));
        change.added.iter().for_each(|target| observer.add_target(target.clone(), now));
        change.replaced.iter().for_each(|target| observer.replace_target(target.clone(), now));
        if let Some(counters) = self.counters.as_ref().filter(|_| !change.gone.is_empty()) {
            let names: HashSet<String> = self.probes.running.iter().map(|target| target.name()).collect();
            counters.borrow_mut().retain(|name, _| names.contains(name));
        }
        Ok(change.apply(&mut self.workers)?)
    }

    fn follow(&mut self, change: &Change) {
        let Some(follower) = &mut self.follower else { return };
        if let Some(Live::Set(set)) = &mut self.live {
            set.selectors.drain(..).for_each(|selector| follower.select(selector));
        }
        follower.sync(&self.probes.running, &change.apis);
    }

    /// Hands all that is new to the observer. Returns whether no request is left to wait for.
    pub async fn collect(&mut self) -> bool {
        let stage = self.observer.borrow().stage();
        let mut batches = self.workers.collect(|id| self.observer.borrow().demand(id), stage).await;
        let (now, is_drained) =
            (self.clock.now(), batches.values().all(|batch| batch.complete_until == Moment::MAX));
        let mut observer = self.observer.borrow_mut();
        for news in self.follower.iter_mut().flat_map(Follower::news) {
            if let Some(Live::Set(set)) = &mut self.live {
                set.on_news(&news);
            }
            let News::Event(id, event) = news else { continue };
            let events = match &mut self.live {
                Some(Live::Members(members)) => members.on_event(&id, event, &self.probes.running),
                _ => vec![event],
            };
            events.into_iter().for_each(|event| observer.on_cluster_event(&id, event, now));
        }
        for target in &self.probes.running {
            let Some(batch) = batches.swap_remove(&target.id) else { continue };
            if let Some(counters) = &self.counters {
                counters.borrow_mut().entry(target.name()).or_default().record(&batch, self.clock.epoch, now);
            }
            if let Some(Live::Set(set)) = &mut self.live {
                set.on_batch(&target.id, &batch, now);
            }
            observer.on_batch(&target.id, batch, now);
        }
        is_drained
    }

    /// Stops sending, and waits until each request in flight has its reply or its time-out.
    pub async fn drain(&mut self) {
        self.workers.stop();
        loop {
            let is_drained = self.collect().await;
            // After the last reply too: that is the time in which connections close cleanly.
            tokio::time::sleep(DRAIN_TICK).await;
            if is_drained {
                return;
            }
        }
    }

    pub fn has_dead_worker(&self) -> bool {
        self.workers.has_dead_worker()
    }
}

/// Before the run, finds out which guessed paths answer well. These few requests are in no report.
async fn try_paths(plan: &Plan, set: &mut LiveSet) -> Result<(), CliError> {
    let (clock, mut probes) = (Clock::start(), Probes::new(plan));
    let mut workers = Workers::new(plan, clock);
    loop {
        let on_trial = if clock.now() < Moment::ZERO + LONGEST_TRIAL { set.on_trial() } else { Vec::new() };
        probes.prepare(on_trial).await?.apply(&mut workers)?;
        if probes.running.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(TICK).await;
        let batches = workers.collect(|_| Demand::Idle, Stage::NoCommand).await;
        batches.iter().for_each(|(id, batch)| set.on_batch(id, batch, clock.now()));
        set.update(None)?;
    }
}

pub fn prober_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// So that the first replies can be given their pods' versions.
async fn wait_for_pod_directories(plan: &Plan) {
    let readers = plan
        .targets
        .iter()
        .filter(|target| target.is_probed())
        .map(|target| &target.request.reader)
        .filter(|reader| reader.may_use_pods());
    let listing = async {
        while readers.clone().any(|reader| !reader.directory.is_listed()) {
            tokio::time::sleep(DRAIN_TICK).await;
        }
    };
    let _ = tokio::time::timeout(LONGEST_FIRST_LISTING, listing).await;
}

fn common_routes(request: &Parts, scrape: impl FnOnce() -> String) -> Response {
    match (request.uri.path(), &request.method) {
        ("/metrics", &Method::GET | &Method::HEAD) => {
            listener::response(StatusCode::OK, PROMETHEUS_TEXT, scrape())
        }
        ("/healthz", &Method::GET | &Method::HEAD) => listener::text(StatusCode::OK, "ok"),
        ("/metrics" | "/healthz", _) => listener::text(StatusCode::METHOD_NOT_ALLOWED, "use GET"),
        _ => listener::text(StatusCode::NOT_FOUND, "not found; try /metrics"),
    }
}
