//! Rolling updates behind a balancer that follows the endpoints late, with an app that names no pod.

use std::ops::RangeInclusive;
use std::time::Duration;

use fastrand::Rng;

use super::{Backend, Balancer, Served, World};
use crate::config::tests::plan;
use crate::model::failure::Kind;
use crate::model::plan::{Plan, Workload, WorkloadKind};
use crate::model::pod_settings::{PodSettings, PreStop, WorkloadSettings};
use crate::model::replica::{Replica, Role};
use crate::model::rollout::{Obstacle, WorkloadStatus};
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;
use crate::report::Report;

/// The new revision begins then, after the command has been started.
pub const BEGINS: f64 = 5.0;
/// The seconds from a pod's exit until the watch reports it gone.
const REMOVAL: f64 = 1.0;

#[derive(Clone, Copy, Debug)]
pub enum Lag {
    Fixed(f64),
    /// The balancer reads the endpoints each `period`, and once at `phase`.
    Timer {
        period: f64,
        phase: f64,
    },
}

impl Lag {
    /// When the balancer learns of a change at that time.
    fn seen_at(self, time: f64) -> f64 {
        match self {
            Self::Fixed(lag) => time + lag,
            Self::Timer { period, phase } => phase + ((time - phase) / period).ceil() * period,
        }
    }
}

/// Each old pod is told to stop as its successor gets ready.
#[derive(Clone)]
pub struct Update {
    pub stops: Vec<f64>,
    pub lag: Lag,
    pub old: PodSettings,
    pub new: PodSettings,
    /// How long an old pod serves after it is told to stop, where that is not what its hook says.
    pub quits_after: Option<f64>,
    /// How long a new pod refuses requests after it is ready.
    pub starts_in: f64,
    pub names_pods: bool,
    balancer: Balancer,
    turn: Option<usize>,
}

pub fn sleeping(seconds: u64) -> PodSettings {
    let length = Duration::from_secs(seconds);
    let pre_stop = if seconds == 0 { PreStop::Absent } else { PreStop::Sleep(length) };
    let usual = PodSettings::default();
    PodSettings { container: "app".into(), pre_stop, grace: usual.grace.max(length * 2), ..usual }
}

impl Update {
    pub fn new(pods: usize, apart: f64, lag: Lag, settings: PodSettings) -> Self {
        Self {
            stops: (1..=pods).map(|pod| BEGINS + 1.0 + pod as f64 * apart).collect(),
            lag,
            old: settings.clone(),
            new: settings,
            quits_after: None,
            starts_in: 0.0,
            names_pods: false,
            balancer: Balancer::Rotation,
            turn: None,
        }
    }

    pub fn longest_lag(&self) -> f64 {
        self.stops.iter().map(|&stop| self.lag.seen_at(stop) - stop).fold(0.0, f64::max)
    }

    /// `settings` are more keys of the scenario.
    pub fn plan(settings: &str) -> Plan {
        let mut plan =
            plan(&format!("{{clusters: {{a: 'shop.test:80'}}, service: web, {settings} steps: [run: 1 0]}}"));
        let workload = Workload { kind: WorkloadKind::Deployment, name: "web".into() };
        plan.first_target_mut().cluster.pods.as_mut().unwrap().workload = Some(workload);
        plan
    }

    pub fn play(&self, settings: &str, seed: u64) -> Report {
        let (plan, api) = (Self::plan(settings), |now| self.events(now));
        let mut world = World::new(&plan, vec![Box::new(self.clone())], seed);
        world.api = Some(&api);
        world.play(&plan)
    }

    pub fn events(&self, now: Moment) -> Vec<ClusterEvent> {
        let (time, mut pods) = (now.as_secs(), Vec::new());
        let has_begun = time >= BEGINS;
        for (place, &stop) in self.stops.iter().enumerate() {
            let is_old = time < stop;
            let pod = |revision: &str, role, settings: &PodSettings| Replica {
                name: format!("{revision}-{place}").into(),
                revision: Some(revision.into()),
                is_of_workload: true,
                role: Some(role),
                ready: true,
                settings: settings.clone(),
                port: Some(8080),
                ..Replica::default()
            };
            let role = if has_begun { Role::Old } else { Role::New };
            let old = Replica { ready: is_old, terminating: !is_old, ..pod("old", role, &self.old) };
            pods.extend((time < self.quit(stop) + REMOVAL).then_some(old));
            pods.extend((!is_old).then(|| pod("new", Role::New, &self.new)));
        }
        let status = WorkloadStatus {
            revision: Some(if has_begun { "2" } else { "1" }.to_owned()),
            obstacle: (has_begun && self.stops.iter().any(|&stop| time < stop)).then_some(Obstacle::OldPods),
            settings: WorkloadSettings {
                replicas: Some(self.stops.len() as u64),
                containers: vec![if has_begun { &self.new } else { &self.old }.clone()],
                ..WorkloadSettings::default()
            },
            ..WorkloadStatus::default()
        };
        vec![ClusterEvent::Pods(pods), ClusterEvent::Confirmed(now), ClusterEvent::Workload(status, now)]
    }

    fn quit(&self, stop: f64) -> f64 {
        stop + self.quits_after.unwrap_or(self.old.hold().as_secs_f64())
    }
}

impl Backend for Update {
    fn serve(&mut self, now: Moment, connection: usize, rng: &mut Rng) -> Served {
        const NAMES: [&str; 4] = ["old-0", "old-1", "old-2", "old-3"];
        let place = self.balancer.pick(&mut self.turn, connection, rng) % self.stops.len();
        let (time, stop) = (now.as_secs(), self.stops[place]);
        let is_old = time < self.lag.seen_at(stop);
        if if is_old { time >= self.quit(stop) } else { time < stop + self.starts_in } {
            return Served::failed(Kind::Refused);
        }
        Served { pod: NAMES.get(place).copied().filter(|_| self.names_pods && is_old), ..Served::by("web") }
    }
}

#[derive(Debug, Default)]
struct Outcome {
    runs: u64,
    enough: u64,
    too_long: u64,
    /// The furthest that a measured lag was below the longest true one, and above it.
    errors: (f64, f64),
}

/// Rollouts that fail, each followed by another like it with the suggested sleep.
fn suggestions(is_timer: bool, longest: f64, pods: RangeInclusive<usize>, runs: u64) -> Outcome {
    let mut outcome = Outcome::default();
    let mut rng = Rng::with_seed(longest as u64 * 1000 + *pods.start() as u64);
    while outcome.runs < runs {
        let (count, apart) = (rng.usize(pods.clone()), 0.5 + 4.5 * rng.f64());
        let sleep = if rng.bool() { 0 } else { (longest * rng.f64() / 2.0) as u64 };
        let [first, next] = [(); 2].map(|()| {
            let timer = Lag::Timer { period: longest, phase: longest * rng.f64() };
            let mut update = Update::new(
                count,
                apart,
                if is_timer { timer } else { Lag::Fixed(longest) },
                sleeping(sleep),
            );
            update.stops.iter_mut().for_each(|stop| *stop += apart * rng.f64() / 2.0);
            Update { balancer: if rng.bool() { Balancer::Random } else { Balancer::Rotation }, ..update }
        });
        let report = first.play("", rng.u64(..));
        let cluster = &report.steps[0].clusters[0];
        if cluster.errors == 0 {
            continue;
        }
        let drain = cluster.drain.clone().unwrap();
        let suggested = drain.suggested.map_or(sleep, |suggested| suggested.pre_stop_s) as f64;
        let error = drain.lag_ms.unwrap_or_default() / 1e3 - first.longest_lag();
        outcome.runs += 1;
        outcome.enough += u64::from(suggested >= next.longest_lag());
        outcome.too_long += u64::from(suggested > 2.0 * longest + 5.0);
        outcome.errors = (outcome.errors.0.min(error), outcome.errors.1.max(error));
    }
    let (Outcome { enough, too_long, errors: (below, above), .. }, kind) =
        (&outcome, if is_timer { "timer" } else { "fixed" });
    println!(
        "[drains] | {kind}, {longest} s | {pods:?} | {runs} | {enough} | {too_long} | {below:.1} to {above:+.1} s |"
    );
    outcome
}

fn assert_suggestions_hold(is_timer: bool, lags: &[f64], stops: &[RangeInclusive<usize>], runs: u64) {
    let cells = lags
        .iter()
        .flat_map(|&lag| stops.iter().map(move |pods| suggestions(is_timer, lag, pods.clone(), runs)));
    let cells: Vec<Outcome> = cells.collect();
    let total = |of: fn(&Outcome) -> u64| cells.iter().map(of).sum::<u64>();
    assert!(100 * total(|cell| cell.enough) >= 95 * total(|cell| cell.runs), "{cells:?}");
    assert_eq!(total(|cell| cell.too_long), 0, "{cells:?}");
    assert!(is_timer || cells.iter().all(|cell| cell.errors.0 > -1.5 && cell.errors.1 < 1.5), "{cells:?}");
}

#[test]
fn the_suggested_sleep_is_enough_and_not_far_more() {
    assert_suggestions_hold(false, &[12.0], &[2..=20], 4);
    assert_suggestions_hold(true, &[12.0], &[2..=20], 6);
}

#[test]
#[ignore = "prints a table for benches/simulation.md"]
fn full_table_of_fixed_lags() {
    assert_suggestions_hold(false, &[3.0, 12.0, 30.0], &[2..=20], 50);
}

#[test]
#[ignore = "prints a table for benches/simulation.md"]
fn full_table_of_timers() {
    assert_suggestions_hold(true, &[3.0, 12.0, 30.0], &[2..=4, 5..=10, 11..=20], 50);
}
