//! Whole releases by Argo Rollouts, scripted from the source of its 1.9.

use serde_json::json;

use super::argo::{HASH, blue_green, canary, rollout, weights};
use super::objects::{deployment, pod};
use super::script::{Scene, assert_ends, check, in_state, ingress, release, seconds, service_with_slice};
use super::*;
use crate::model::verdict::Verdict;
use crate::report::{Cluster, RolloutState};

const BEFORE: [&str; 2] = ["v1", "v1"];
const DURING: [&str; 2] = ["v1", "v2"];
const AFTER: [&str; 2] = ["v2", "v2"];

/// `web` selects the pods with the first hash, and `other` those with the second.
fn scene(at: u64, rollout: Value, other: &str, hashes: [&str; 2], pods: &str, share: f64) -> Scene {
    let pods: Vec<Value> = pods.split(' ').map(|word| in_state(pod("web", HASH, &word[..2]), word)).collect();
    let services = ["web", other].into_iter().zip(hashes);
    let services =
        services.flat_map(|(name, hash)| service_with_slice(name, json!({"app": "web", HASH: hash}), &pods));
    let counts = json!({"status": {"replicas": pods.len(), "updatedReplicas": 1}});
    let objects =
        services.chain([with(rollout, counts), ingress("web", json!({}))]).chain(pods.clone()).collect();
    Scene { at, objects, share }
}

fn canary_scene(at: u64, hashes: [&str; 2], phase: &str, step: u64, weight: u64, pods: &str) -> Scene {
    let steps = json!([{"setWeight": 20}, {"pause": {"duration": "40s"}}, {"setWeight": 50}, {"pause": {}}]);
    let status = json!({
        "phase": phase, "currentStepIndex": step, "canary": weights(hashes, weight), "abort": phase == "Degraded",
    });
    let share = if hashes == AFTER { 1.0 } else { weight as f64 / 100.0 };
    scene(at, rollout(&canary(steps), hashes, status), "web-canary", hashes, pods, share)
}

/// A canary release that waits at its last pause from 50 s on.
fn canary_until_its_pause() -> Vec<Scene> {
    vec![
        canary_scene(0, BEFORE, "Healthy", 4, 0, "v1"),
        canary_scene(3, DURING, "Progressing", 0, 0, "v1 v2?"),
        canary_scene(10, DURING, "Paused", 1, 20, "v1 v2"),
        canary_scene(50, DURING, "Paused", 3, 50, "v1 v2"),
    ]
}

fn promoted_canary() -> Vec<Scene> {
    let rest = [
        canary_scene(70, DURING, "Progressing", 4, 100, "v1 v2"),
        canary_scene(75, AFTER, "Healthy", 4, 0, "v1 v2"),
        canary_scene(105, AFTER, "Healthy", 4, 0, "v1x v2"),
        canary_scene(110, AFTER, "Healthy", 4, 0, "v2"),
    ];
    canary_until_its_pause().into_iter().chain(rest).collect()
}

fn blue_green_scene(at: u64, hashes: [&str; 2], active: &str, phase: &str, pods: &str) -> Scene {
    let status =
        json!({"phase": phase, "blueGreen": {"activeSelector": active}, "abort": phase == "Degraded"});
    let share = f64::from(active == "v2");
    scene(at, rollout(&blue_green(), hashes, status), "web-preview", [active, hashes[1]], pods, share)
}

fn blue_green_until_its_pause() -> Vec<Scene> {
    vec![
        blue_green_scene(0, BEFORE, "v1", "Healthy", "v1"),
        blue_green_scene(3, DURING, "v1", "Progressing", "v1 v2?"),
        blue_green_scene(15, DURING, "v1", "Paused", "v1 v2"),
    ]
}

fn state(cluster: &Cluster) -> RolloutState {
    cluster.rollout.as_ref().unwrap().state
}

#[test]
fn a_canary_is_followed_through_steps_that_together_outlast_the_time_to_settle() {
    let report = release("-w rollout/web --settle 25s --timeout 10s", &promoted_canary());
    let cluster = assert_ends(&report, 0, "");
    assert_eq!((state(cluster), seconds(&report)), (RolloutState::Complete, 115));
    let shifts: Vec<_> = cluster.shifts.iter().map(|shift| (shift.expected["v2"], shift.verdict)).collect();
    assert_eq!(shifts[..2], [(0.2, Verdict::Pass), (0.5, Verdict::Pass)]);
}

#[test]
fn a_step_whose_weight_takes_no_effect_fails_though_the_release_ends_well() {
    let mut scenes = promoted_canary();
    scenes[2].share = 0.0;
    assert_ends(&release("-w rollout/web --max-convergence 10s", &scenes), 1, "v1 got 100");
}

#[test]
fn an_abort_fails_at_once() {
    let canary = (canary_until_its_pause(), canary_scene(60, DURING, "Degraded", 0, 0, "v1 v2"));
    let blue_green = (blue_green_until_its_pause(), blue_green_scene(60, DURING, "v1", "Degraded", "v1 v2"));
    for (mut scenes, abort) in [canary, blue_green] {
        scenes.push(abort);
        let report = release("-w rollout/web", &scenes);
        assert_eq!(state(assert_ends(&report, 1, "Argo aborted it")), RolloutState::Aborted);
        assert!(seconds(&report) < 63, "{}", seconds(&report));
    }
}

#[test]
fn an_endless_pause_is_inconclusive() {
    for (scenes, pause_began) in [(canary_until_its_pause(), 50), (blue_green_until_its_pause(), 15)] {
        let report = release("-w rollout/web --settle 20s", &scenes);
        assert_ends(&report, 3, "kubectl argo rollouts promote web");
        assert!((20..27).contains(&(seconds(&report) - pause_began)), "{}", seconds(&report));
    }
}

#[test]
fn a_blue_green_release_passes_once_the_old_pods_have_gone() {
    let mut scenes = blue_green_until_its_pause();
    scenes.extend([
        blue_green_scene(30, DURING, "v2", "Progressing", "v1 v2"),
        blue_green_scene(35, AFTER, "v2", "Healthy", "v1 v2"),
        blue_green_scene(65, AFTER, "v2", "Healthy", "v2"),
    ]);
    let report = release("-w rollout/web --settle 20s", &scenes);
    assert_eq!((state(assert_ends(&report, 0, "")), seconds(&report)), (RolloutState::Complete, 70));
}

#[test]
fn a_deployment_at_no_replicas_is_followed_through_its_rollout() {
    let mut scenes = promoted_canary();
    for scene in &mut scenes {
        let rollout = scene.objects.iter_mut().find(|object| object["kind"] == "Rollout").unwrap();
        let (generation, hash) = if scene.at == 0 { (1, "v1") } else { (2, "v2") };
        let by_reference = json!({
            "spec": {"selector": null, "template": null, "workloadRef": {"kind": "Deployment", "name": "web"}},
            "status": {"workloadObservedGeneration": generation.to_string()},
        });
        *rollout = with(rollout.take(), by_reference);
        scene.objects.push(deployment("web", generation, hash, 0, 0));
    }
    let report = release("-w deploy/web", &scenes);
    assert_eq!((state(assert_ends(&report, 0, "")), seconds(&report)), (RolloutState::Complete, 115));
}

#[test]
fn a_canary_that_crashes_fails_though_argo_goes_on() {
    let mut scenes = canary_until_its_pause();
    scenes[3] = canary_scene(20, DURING, "Paused", 1, 0, "v1 v2!");
    let report = release("-w rollout/web", &scenes);
    assert_ends(&report, 1, "exited with code 1");
    assert!(seconds(&report) < 23, "{}", seconds(&report));
}

#[test]
fn the_job_passes_only_a_canary_that_it_has_reached() {
    for (scene, code, reason) in [
        (canary_scene(0, DURING, "Progressing", 1, 20, "v1 v2"), 0, ""),
        (Scene { share: 0.0, ..canary_scene(0, DURING, "Progressing", 1, 50, "v1 v2") }, 1, "v2"),
        (
            canary_scene(0, DURING, "Progressing", 1, 0, "v1 v2!"),
            1,
            "has no ready pod: web-v2-a (CrashLoopBackOff)",
        ),
        (canary_scene(0, DURING, "Progressing", 0, 0, "v1 v2"), 3, "no probe reaches the canary"),
        (blue_green_scene(0, DURING, "v1", "Progressing", "v1 v2"), 3, "--service web-preview"),
        (blue_green_scene(0, DURING, "v2", "Progressing", "v1 v2"), 0, ""),
    ] {
        assert_ends(&check("--route rollout/web --settle 10s", &[scene]), code, reason);
    }
}
