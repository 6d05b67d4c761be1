//! Runs the real sampling policy and judge against simulated clusters, on a simulated clock.

mod backend;
mod changes;
pub mod drains;
mod histories;
mod limits;
mod overshoots;
mod prober;
mod promise;
mod releases;
mod runs;
mod scenarios;
mod service;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use self::backend::{Backend, Balancer, Pods, Served};
use self::prober::Prober;
pub use self::service::Service;
use crate::commands::run::KILL_AFTER_FAIL_FAST;
use crate::commands::session::TICK;
use crate::decide::gate::{Action, Gate};
use crate::decide::observer::Observer;
use crate::model::plan::{ByTarget, Command, Plan, TargetSpec};
use crate::model::time::{Epoch, Moment};
use crate::model::workload_state::ClusterEvent;
use crate::report::Report;

/// Says what Kubernetes would at that moment.
pub type Api<'a> = &'a dyn Fn(Moment) -> Vec<ClusterEvent>;

pub struct World<'a> {
    pub now: Moment,
    probers: ByTarget<Prober<'a>>,
    /// The scripted Kubernetes API, shared by every cluster.
    pub api: Option<Api<'a>>,
}

impl<'a> World<'a> {
    pub fn new(plan: &Plan, backends: Vec<Box<dyn Backend + 'a>>, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let probers = plan.targets.iter().zip(backends).filter(|(target, _)| target.is_probed()).map(
            |(target, backend)| (target.id.clone(), Prober::new(target, backend, Moment::ZERO, rng.fork())),
        );
        Self { now: Moment::ZERO, probers: probers.collect(), api: None }
    }

    /// Starts to probe another target, as the session does when a cluster joins.
    pub fn add(
        &mut self,
        observer: &mut impl Observer,
        target: &Arc<TargetSpec>,
        backend: Box<dyn Backend + 'a>,
    ) {
        let rng = fastrand::Rng::with_seed(self.probers.len() as u64);
        self.probers.insert(target.id.clone(), Prober::new(target, backend, self.now, rng));
        observer.add_target(target.clone(), self.now);
    }

    /// Returns whether every request has ended since the probers were stopped.
    pub fn tick(&mut self, observer: &mut impl Observer) -> bool {
        self.now = self.probers.values().fold(self.now + TICK, |now, prober| prober.awake_from(now));
        let (mut is_drained, stage) = (true, observer.stage());
        for (id, prober) in &mut self.probers {
            let event = self.api.map(|api| api(self.now)).unwrap_or_default();
            event.into_iter().for_each(|event| observer.on_cluster_event(id, event, self.now));
            let batch = prober.run_until(self.now);
            prober.follow(observer.demand(id), stage);
            is_drained &= batch.complete_until == Moment::MAX;
            observer.on_batch(id, batch, self.now);
        }
        is_drained
    }

    /// A command is written as the seconds that it takes and its exit code, such as `2 0`. It ignores SIGTERM.
    pub fn play(&mut self, plan: &Plan) -> Report {
        self.play_with(plan, |_, _| {})
    }

    /// `on_tick` may change the world and the gate's targets.
    pub fn play_with(&mut self, plan: &Plan, mut on_tick: impl FnMut(&mut Self, &mut Gate)) -> Report {
        let mut gate = Gate::new(plan, Epoch::default());
        let mut job: Option<(Moment, i32)> = None;
        loop {
            self.tick(&mut gate);
            on_tick(self, &mut gate);
            if let Some((_, code)) = job.take_if(|(end, _)| *end <= self.now) {
                gate.command_ended(Ok(code).into(), self.now);
            }
            match gate.advance(self.now) {
                Action::Probe => {
                    assert!(self.now.elapsed() < Duration::from_hours(1), "the gate never stops")
                }
                Action::Run(command) => job = Some(self.start(&command)),
                Action::Terminate => job = Some((self.now + KILL_AFTER_FAIL_FAST, 137)),
                Action::Stop => break,
            }
        }
        self.probers.values_mut().for_each(Prober::stop);
        while !self.tick(&mut gate) {}
        if let Some((_, code)) = gate.late_rollback(self.now).map(|command| self.start(&command)) {
            gate.command_ended(Ok(code).into(), self.now);
        }
        gate.finish(self.now)
    }

    /// Has every prober stand still for that time. Pauses must be added in order.
    pub fn pause(&mut self, pause: Range<Moment>) {
        self.probers.values_mut().for_each(|prober| prober.pauses.push_back(pause.clone()));
    }

    pub fn sent(&self) -> u64 {
        self.probers.values().map(|prober| prober.sent).sum()
    }

    fn start(&self, command: &Command) -> (Moment, i32) {
        let text = command.to_string();
        let (seconds, code) = text.split_once(' ').unwrap();
        (self.now + Duration::from_secs(seconds.parse().unwrap()), code.parse().unwrap())
    }
}
