//! The table of faults, on a simulated clock: each gets its own hint and no other, whatever the seed. Faults
//! that need a real header or socket are in `tests/cli/hints`.

mod assets;
mod drains;
mod errors;
mod shares;

use std::time::Duration;

use crate::config::tests::plan;
use crate::model::plan::{Plan, WatchedRoute};
use crate::model::replica::Replica;
use crate::model::route::{Backend, RouteKind, RouteName, Weights};
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;
use crate::report::{Cluster, Report};
use crate::simulation::{Served, World};

const DEPLOY: &str = "run: 20 0";
const SEEDS: u64 = 8;
const KUBERNETES_ADVICE: [&str; 6] = ["pod", "kubectl", "Recreate", "preStop", "Ingress", "Service"];

/// Takes the time in seconds, and a random number below 1.
type Script<'a> = &'a dyn Fn(f64, f64) -> Served;

/// A scenario of one step, on a cluster that is not on loopback.
struct Fault<'a> {
    step: &'a str,
    /// The scenario's keys for how to probe.
    probing: &'a str,
    script: Script<'a>,
    /// The watched pods at each time: a name for each, with `?` if it is not ready and `x` if it is stopping.
    watch: Option<&'a dyn Fn(f64) -> &'static str>,
    /// When the route's weight for v2 goes from 0 to 10%.
    shift_at: Option<f64>,
}

struct Runs(Vec<Report>);

impl<'a> Fault<'a> {
    fn new(step: &'a str, script: Script<'a>) -> Self {
        Self { step, probing: "rate: 100", script, watch: None, shift_at: None }
    }

    fn watched(self, pods: &'a dyn Fn(f64) -> &'static str) -> Self {
        Self { watch: Some(pods), ..self }
    }

    fn probed_with(self, probing: &'a str) -> Self {
        Self { probing, ..self }
    }

    fn plan(&self) -> Plan {
        let (service, step, probing) =
            (if self.watch.is_some() { "service: app," } else { "" }, self.step, self.probing);
        let mut plan =
            plan(&format!("{{clusters: {{a: 'shop.test:80'}}, {probing}, {service} steps: [{{{step}}}]}}"));
        if let (Some(pods), Some(_)) = (&mut plan.first_target_mut().cluster.pods, self.shift_at) {
            let followed = RouteName { kind: RouteKind::HttpRoute, name: "shop".into() };
            pods.route = Some(WatchedRoute { followed, named: None, controller: None });
            plan.steps[0].criteria.max_convergence = Duration::from_secs(5);
        }
        plan
    }

    fn events(&self, now: Moment) -> Vec<ClusterEvent> {
        let words = self.watch.iter().flat_map(|watch| watch(now.as_secs()).split_whitespace());
        let pods: Vec<Replica> = words.map(replica).collect();
        let weights = self.shift_at.map(Moment::from_secs).map(|at| {
            let (declared_at, canary) = if now < at { (Moment::ZERO, 0.0) } else { (at, 0.1) };
            let backends = [("v1", 1.0 - canary), ("v2", canary)].map(|(version, share)| {
                let ready = pods.iter().map(|pod| pod.name.clone()).filter(|name| name.starts_with(version));
                Backend { name: version.to_owned(), share, ready: ready.collect() }
            });
            ClusterEvent::Weights(Weights { declared_at, backends: backends.into(), fault: None })
        });
        weights.into_iter().chain([ClusterEvent::Pods(pods), ClusterEvent::Confirmed(now)]).collect()
    }

    #[track_caller]
    fn gives(self, code: u8, causes: &[&str]) -> Runs {
        let (plan, api) = (self.plan(), |now| self.events(now));
        let mut runs = Runs(Vec::new());
        for seed in 0..SEEDS {
            let mut world = World::new(&plan, vec![Box::new(self.script)], seed);
            world.api = self.watch.and(Some(&api));
            let report = world.play(&plan);
            let given: Vec<&str> = cluster(&report).hints.iter().map(|hint| &*hint.cause).collect();
            let text = crate::render::text(&report);
            assert_eq!((report.exit_code, &given[..]), (Some(code), causes), "seed {seed}: {text}");
            runs.0.push(report);
        }
        runs
    }
}

impl Runs {
    fn messages(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|report| &cluster(report).hints).map(|hint| &*hint.message)
    }

    #[track_caller]
    fn saying(self, words: &str) -> Self {
        for message in self.messages() {
            assert!(message.contains(words), "no {words:?} in: {message}");
        }
        self
    }

    /// As [`Self::saying`], and the text report has the words too.
    #[track_caller]
    fn printing(self, words: &str) -> Self {
        for text in self.0.iter().map(crate::render::text) {
            assert!(text.contains(words), "no {words:?} in: {text}");
        }
        self.saying(words)
    }

    #[track_caller]
    fn without_kubernetes(self) {
        for message in self.messages() {
            assert!(!KUBERNETES_ADVICE.iter().any(|word| message.contains(word)), "{message}");
        }
    }

    fn longest_seconds(&self) -> f64 {
        self.0.iter().map(|report| report.steps[0].duration_ms / 1e3).fold(0.0, f64::max)
    }
}

fn cluster(report: &Report) -> &Cluster {
    &report.steps[0].clusters[0]
}

/// A pod's version is the start of its name: `v1` for `v1a`.
fn replica(word: &str) -> Replica {
    Replica {
        name: word[..3].into(),
        label: Some(word[..2].into()),
        ready: word.len() == 3,
        terminating: word.ends_with('x'),
        ..Replica::default()
    }
}

fn from(pod: &'static str) -> Served {
    Served { pod: Some(pod), ..Served::by(&pod[..2]) }
}

fn any_of(pods: &[&'static str], random: f64) -> Served {
    from(pods[(random * pods.len() as f64) as usize])
}
