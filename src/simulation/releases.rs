//! Random releases behind a bare URL, on the default flags: late, slow, partial, replaced by a default page,
//! or failing at the very end.

use std::time::Duration;

use fastrand::Rng;
use proptest::prelude::*;

use super::{Backend, Balancer, Served, World};
use crate::config::tests::plan;
use crate::model::failure::Kind;
use crate::model::label::UNLABELLED;
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::report::Report;
use crate::seeded;

/// The command has started by this second.
const COMMAND_STARTED: f64 = 4.5;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Ending {
    Healthy,
    /// Requests fail for a moment as the last pod is replaced.
    Errors,
    /// A page with no version answers from then on.
    DefaultPage,
}

#[derive(Clone, Debug)]
struct Release {
    states_versions: bool,
    balancer: Balancer,
    turn: Option<usize>,
    pods: usize,
    /// How many of them the release replaces, one by one.
    replaced: usize,
    starts_after: f64,
    seconds_per_pod: f64,
    ending: Ending,
    /// When the prober stands still for 1.5 s.
    pause_at: Option<f64>,
}

impl Release {
    fn start(&self) -> f64 {
        COMMAND_STARTED + self.starts_after
    }

    fn last_change(&self) -> f64 {
        self.start() + (self.replaced - 1) as f64 * self.seconds_per_pod
    }

    fn play(&self, seed: u64) -> Report {
        let plan = plan("{clusters: {a: 1}, rollback: 0 0, steps: [run: 1 0]}");
        let mut world = World::new(&plan, vec![Box::new(self.clone())], seed);
        if let Some(at) = self.pause_at.map(Moment::from_secs) {
            world.pause(at..at + Duration::from_millis(1500));
        }
        world.play(&plan)
    }
}

impl Backend for Release {
    fn serve(&mut self, now: Moment, connection: usize, rng: &mut Rng) -> Served {
        let (time, pod) = (now.as_secs(), self.balancer.pick(&mut self.turn, connection, rng) % self.pods);
        let is_new = pod < self.replaced && time >= self.start() + pod as f64 * self.seconds_per_pod;
        match (self.ending, time - self.last_change()) {
            (Ending::Errors, 0.0..0.3) => Served::failed(Kind::Status),
            // The real probe gives this error for a reply that has lost its version.
            (Ending::DefaultPage, 0.0..) if self.states_versions => Served::failed(Kind::NoLabel),
            _ if self.states_versions => Served::by(if is_new { "v2" } else { "v1" }),
            _ => Served::by(UNLABELLED),
        }
    }
}

/// Releases that end within `--settle` and never pause for a minute. A release that states no version ends
/// within a minute.
fn release() -> impl Strategy<Value = Release> {
    let balancer = prop::sample::select(vec![Balancer::Random, Balancer::Rotation, Balancer::Pinned]);
    let ending =
        prop::sample::select(vec![Ending::Healthy, Ending::Healthy, Ending::Errors, Ending::DefaultPage]);
    let pods = (1..9_usize).prop_flat_map(|pods| (Just(pods), prop_oneof![2 => Just(pods), 1 => 1..=pods]));
    let times = (0.0..1.0, 0.0..1.0, prop::option::weighted(0.15, 5.0..30.0));
    (prop::bool::weighted(0.8), balancer, pods, ending, times).prop_map(
        |(states_versions, balancer, (pods, replaced), ending, (lateness, slowness, pause_at))| {
            let half: f64 = if states_versions { 140.0 } else { 28.0 };
            let ending =
                if ending == Ending::DefaultPage && !states_versions { Ending::Errors } else { ending };
            let (starts_after, seconds_per_pod) =
                (lateness * half, slowness * (half / replaced as f64).min(45.0));
            Release {
                states_versions,
                balancer,
                turn: None,
                pods,
                replaced,
                starts_after,
                seconds_per_pod,
                ending,
                pause_at,
            }
        },
    )
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_release_passes_before_its_last_change_and_no_healthy_one_is_undone(release in release(), seed: u64) {
        let report = release.play(seed);
        let (seconds, text) = (report.steps[0].duration_ms / 1e3, crate::render::text(&report));
        prop_assert!(report.verdict != Verdict::Pass || seconds > release.last_change(), "{text}");
        prop_assert!(report.rollback.is_none() || release.ending != Ending::Healthy, "{text}");
        if release.pause_at.is_none() {
            let verdict = if release.ending == Ending::Healthy { Verdict::Pass } else { Verdict::Fail };
            prop_assert_eq!(report.verdict, verdict, "{}", text);
        }
    }
}
