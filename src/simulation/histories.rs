//! Random histories of shifts, slow and lost requests, pod churn and pauses, judged whole and sliding.

use std::sync::LazyLock;
use std::time::Duration;

use fastrand::Rng;
use proptest::collection::vec;
use proptest::prelude::*;

use super::{Backend, Served, World};
use crate::config::tests::plan;
use crate::decide::monitor::Monitor;
use crate::decide::observer::Observer;
use crate::model::plan::Plan;
use crate::model::time::{Epoch, Moment};
use crate::model::verdict::Verdict;
use crate::seeded;

/// The band is 5 points to either side.
const EXPECTED: f64 = 0.3;
/// A last stretch is clearly outside the band when it is this far from the expected share for this long.
const CLEAR_DISTANCE: f64 = 0.2;
const CLEAR_SECONDS: f64 = 10.0;

static POD_NAMES: LazyLock<Vec<String>> = LazyLock::new(|| (0..2000).map(|pod| format!("p{pod}")).collect());

#[derive(Clone, Debug)]
struct Stretch {
    seconds: f64,
    v2_share: f64,
    /// The numbers of the pods that answer, as the first and how many.
    pods: (usize, usize),
    /// The chance that a request takes up to half a minute.
    slow: f64,
    /// The chance that it is never answered.
    lost: f64,
    /// How long the prober stands still at the start.
    pause: f64,
}

/// The last stretch goes on for ever.
#[derive(Clone, Debug)]
struct History(Vec<Stretch>);

impl History {
    fn with_starts(&self) -> impl Iterator<Item = (f64, &Stretch)> {
        self.0
            .iter()
            .scan(0.0, |end, stretch| Some((std::mem::replace(end, *end + stretch.seconds), stretch)))
    }

    fn seconds(&self) -> f64 {
        self.0.iter().map(|stretch| stretch.seconds).sum()
    }

    fn plan(&self) -> Plan {
        plan(&format!(
            "{{clusters: {{a: 1}}, allow_error: timeout, request_timeout: 40s, connections: 256, \
             steps: [{{expect: 'v1=70%,v2=30%', duration: {:.3}s, timeout: 3m}}]}}",
            self.seconds()
        ))
    }

    fn world(&self, plan: &Plan, seed: u64) -> World<'static> {
        let mut world = World::new(plan, vec![Box::new(self.clone())], seed);
        for (start, stretch) in self.with_starts() {
            world.pause(Moment::from_secs(start)..Moment::from_secs(start + stretch.pause));
        }
        world
    }

    fn whole_verdict(&self, seed: u64) -> Verdict {
        let plan = self.plan();
        self.world(&plan, seed).play(&plan).verdict
    }

    fn sliding_verdict(&self, seed: u64) -> Verdict {
        let plan = self.plan();
        let (mut monitor, mut world) = (Monitor::new(&plan, Epoch::default()), self.world(&plan, seed));
        while world.now.as_secs() < self.seconds() {
            world.tick(&mut monitor);
        }
        monitor.snapshot(world.now)[0].verdict
    }
}

impl Backend for History {
    fn serve(&mut self, now: Moment, _: usize, rng: &mut Rng) -> Served {
        let (_, stretch) =
            self.with_starts().take_while(|(start, _)| *start <= now.as_secs()).last().unwrap();
        let latency = match rng.f64() {
            chance if chance < stretch.lost => Duration::from_hours(1),
            chance if chance < stretch.lost + stretch.slow => Duration::from_secs(rng.u64(1..30)),
            _ => Duration::from_millis(rng.u64(1..5)),
        };
        let pod = Some(POD_NAMES[stretch.pods.0 + rng.usize(..stretch.pods.1)].as_str());
        Served { pod, latency, ..Served::by(if rng.f64() < stretch.v2_share { "v2" } else { "v1" }) }
    }
}

fn stretch(
    seconds: std::ops::Range<f64>,
    v2_share: impl Strategy<Value = f64>,
) -> impl Strategy<Value = Stretch> {
    let rarely = |range: std::ops::Range<f64>| prop_oneof![3 => Just(0.0), 1 => range];
    let pods = (0..1000_usize, prop_oneof![3 => 1..8_usize, 1 => 100..1000_usize]);
    (seconds, v2_share, pods, rarely(0.0..0.003), rarely(0.0..0.002), rarely(0.0..1.2)).prop_map(
        |(seconds, v2_share, pods, slow, lost, pause)| Stretch { seconds, v2_share, pods, slow, lost, pause },
    )
}

/// Most of what comes first is just as expected, since that is what could carry a pass.
fn ending_clearly_outside() -> impl Strategy<Value = History> {
    let earlier =
        vec(stretch(5.0..60.0, prop_oneof![4 => Just(EXPECTED), 1 => 0.2..0.4, 1 => 0.0..1.0]), 1..4);
    let outside = prop_oneof![0.0..EXPECTED - CLEAR_DISTANCE, EXPECTED + CLEAR_DISTANCE..0.7];
    (earlier, stretch(CLEAR_SECONDS..CLEAR_SECONDS * 2.0, outside))
        .prop_map(|(earlier, last)| History([earlier, vec![last]].concat()))
}

/// Histories with the right split, pod churn and short pauses, but nothing that blocks a verdict for good.
fn right_throughout() -> impl Strategy<Value = History> {
    let harmless = |stretch: Stretch| Stretch {
        pods: (stretch.pods.0, stretch.pods.1.min(50)),
        slow: 0.0,
        lost: 0.0,
        pause: stretch.pause.min(0.8),
        ..stretch
    };
    vec(stretch(30.0..60.0, Just(EXPECTED)).prop_map(harmless), 2..4).prop_map(History)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_history_that_ends_clearly_outside_the_band_passes(history in ending_clearly_outside(), seed: u64) {
        prop_assert_ne!(history.whole_verdict(seed), Verdict::Pass);
        prop_assert_ne!(history.sliding_verdict(seed), Verdict::Pass);
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_history_that_is_right_throughout_passes(history in right_throughout(), seed: u64) {
        prop_assert_eq!((history.whole_verdict(seed), history.sliding_verdict(seed)), (Verdict::Pass, Verdict::Pass));
    }
}
