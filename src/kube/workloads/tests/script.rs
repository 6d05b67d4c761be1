//! Plays a controller's sequence of objects through `resolve` and the gate, on a simulated clock.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use serde_json::{Value, json};

use super::with;
use crate::config::{self, Scenario, Selection, Steps};
use crate::decide::monitor::{Hook, Monitor};
use crate::decide::observer::Observer;
use crate::kube::cache::Snapshot;
use crate::kube::resolve::tests::{planned, settings, tracker};
use crate::kube::{Coverage, Selected, listing};
use crate::model::plan::{Command, Plan};
use crate::model::time::{Epoch, Moment};
use crate::model::workload_state::ClusterEvent;
use crate::report::{Cluster, Report};
use crate::simulation::{Served, World};

/// Enough evidence for a step's weights comes within seconds.
const QUICKLY: &str = "--rate 60 --connect-rate 60 --tolerance 15pp --label header:x-version";

/// The cluster from one second on.
#[derive(Clone)]
pub struct Scene {
    pub at: u64,
    pub objects: Vec<Value>,
    /// The share of requests that `v2` really gets.
    pub share: f64,
}

/// A pod's state is a sign after its hash: `?` not ready, `x` stopping, `!` crashed.
pub fn in_state(pod: Value, word: &str) -> Value {
    let unready = json!([{"type": "Ready", "status": "False"}]);
    let crashed = json!([{
        "name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}},
    }]);
    match &word[2..] {
        "" => pod,
        "?" => with(pod, json!({"status": {"conditions": unready}})),
        "!" => with(pod, json!({"status": {"conditions": unready, "containerStatuses": crashed}})),
        _ => with(pod, json!({"metadata": {"deletionTimestamp": "2026-01-01T01:00:00Z"}})),
    }
}

/// The Service, and its EndpointSlice with those of the pods that it selects.
pub fn service_with_slice(name: &str, selector: Value, pods: &[Value]) -> [Value; 2] {
    let is_selected =
        |pod: &&Value| with(pod["metadata"]["labels"].clone(), selector.clone()) == pod["metadata"]["labels"];
    let endpoint = |pod: &Value| {
        let ready = pod["status"]["conditions"][0]["status"] == "True"
            && pod["metadata"]["deletionTimestamp"].is_null();
        json!({"targetRef": {"name": pod["metadata"]["name"]}, "conditions": {"ready": ready}})
    };
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "ports": [{"name": "http", "port": 8080}],
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "endpoints": Vec::from_iter(pods.iter().filter(is_selected).map(endpoint)),
    });
    [super::objects::service(name, selector), slice]
}

/// An Ingress for ingress-nginx, named after its Service.
pub fn ingress(service: &str, annotations: Value) -> Value {
    let backend = json!({"service": {"name": service, "port": {"number": 80}}});
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": service, "annotations": annotations},
        "spec": {"rules": [{"host": "shop.test", "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}]},
        "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}},
    })
}

/// `check FLAGS -- COMMAND`, where the command takes a second.
pub fn release(flags: &str, scenes: &[Scene]) -> Report {
    let plan = plan(flags, scenes, Some(one_second_command()));
    in_world(&plan, scenes, |world| world.play(&plan))
}

/// Like [`release`], for one workload that is only followed. The command starts at 4 s.
pub fn release_unprobed(flags: &str, scenes: &[Scene]) -> Report {
    let selection = Arc::new(Selection::read(&settings(flags), &Scenario::default()).unwrap().unwrap());
    let clusters = [selection.lookup.of_context("prod")];
    let listed = listing(&Snapshot::of(scenes[0].objects.clone()), "shop", &selection, &clusters[0]).unwrap();
    let Selected { member, coverage, .. } = &listed.workloads[0];
    let Coverage::Followed { why, .. } = &coverage.as_ref().unwrap()[0] else { panic!("{member} is probed") };
    let (mut plan, mut compiler) =
        config::compile_selection(&selection, Steps::One(Some(one_second_command())), &clusters).unwrap();
    plan.targets = vec![Arc::new(compiler.followed(&clusters[0], member, 0, why).unwrap())];
    let api = api(&plan, scenes);
    World::new(&plan, Vec::new(), 1).play_with(&plan, |world, gate| {
        let now = world.now;
        api(now).into_iter().for_each(|event| gate.on_cluster_event(&plan.targets[0].id, event, now));
        gate.on_selection(Vec::new(), now);
    })
}

/// `check FLAGS`
pub fn check(flags: &str, scenes: &[Scene]) -> Report {
    let plan = plan(flags, scenes, None);
    in_world(&plan, scenes, |world| world.play(&plan))
}

/// What `serve FLAGS` tells a hook of that Canary, after 20 s.
pub fn hook(flags: &str, scene: Scene, [namespace, name]: [&str; 2]) -> Result<Cluster, String> {
    let scenes = [scene];
    let plan = plan(flags, &scenes, None);
    let mut monitor = Monitor::new(&plan, Epoch::default());
    let now = in_world(&plan, &scenes, |world| {
        while world.now.as_secs() < 20.0 {
            world.tick(&mut monitor);
        }
        world.now
    });
    let hook = Hook { namespace: namespace.to_owned(), name: name.to_owned(), ..Hook::default() };
    let call = config::call(&plan, &[], Some(hook), now).map_err(|error| error.to_string())?;
    Ok(monitor.answer(&call.question, now).remove(0))
}

/// Returns the only cluster.
#[track_caller]
pub fn assert_ends<'a>(report: &'a Report, code: u8, reason: &str) -> &'a Cluster {
    let (cluster, text) = (&report.steps[0].clusters[0], crate::render::text(report));
    assert_eq!(report.exit_code, Some(code), "{text}");
    assert!(cluster.reasons.join("\n").contains(reason), "{text}");
    cluster
}

pub fn seconds(report: &Report) -> u64 {
    report.steps[0].duration_ms as u64 / 1000
}

fn plan(flags: &str, scenes: &[Scene], command: Option<Command>) -> Plan {
    let snapshot = Snapshot::of(scenes[0].objects.clone());
    planned(&snapshot, &format!("{flags} {QUICKLY}"), Steps::One(command)).unwrap().0
}

fn one_second_command() -> Command {
    Command::Arguments(vec!["1".into(), "0".into()])
}

fn scene_at(scenes: &[Scene], second: u64) -> &Scene {
    scenes.iter().rfind(|scene| scene.at <= second).unwrap()
}

/// The events of the plan's only target. The cluster is read each second.
fn api(plan: &Plan, scenes: &[Scene]) -> impl Fn(Moment) -> Vec<ClusterEvent> {
    let (tracker, read_in) = (RefCell::new(tracker(plan)), Cell::new(None));
    move |now: Moment| {
        let second = now.elapsed().as_secs();
        if read_in.replace(Some(second)) == Some(second) {
            return Vec::new();
        }
        let snapshot = Snapshot::of(scene_at(scenes, second).objects.clone());
        snapshot.confirm(now);
        tracker.borrow_mut().update(&snapshot)
    }
}

/// Replies state their version, and name no pod.
fn in_world<T>(plan: &Plan, scenes: &[Scene], play: impl FnOnce(&mut World<'_>) -> T) -> T {
    let api = api(plan, scenes);
    let serve = |time: f64, random: f64| {
        Served::by(if random < scene_at(scenes, time as u64).share { "v2" } else { "v1" })
    };
    let mut world = World::new(plan, vec![Box::new(serve)], 1);
    world.api = Some(&api);
    play(&mut world)
}
