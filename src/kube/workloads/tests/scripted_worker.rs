//! Whole releases of a Deployment with no Service, so that only its objects can show a crash.

use serde_json::json;

use super::objects::{counts, deployment, deployment_pod, template, time};
use super::script::{Scene, assert_ends, in_state, release_unprobed, seconds};
use super::*;

const SELECTIONS: [&str; 2] = ["-w deploy/worker", "--all"];

fn pod(word: &str) -> Value {
    in_state(deployment_pod("worker", &word[..2]), word)
}

/// The Deployment is at its second revision, with that many pods available.
fn scene(at: u64, available: u64, mut objects: Vec<Value>) -> Scene {
    let status = json!({"status": counts(objects.len() as u64, 1, available)});
    objects.push(with(deployment("worker", 2, "v2", 1, 5), status));
    Scene { at, objects, share: 0.0 }
}

/// The rollout begins at 5 s, and is complete at 7 s.
fn rolled_out() -> Vec<Scene> {
    vec![
        Scene { at: 0, objects: vec![deployment("worker", 1, "v1", 1, 0), pod("v1")], share: 0.0 },
        scene(5, 1, vec![pod("v1"), pod("v2?")]),
        scene(7, 1, vec![pod("v2")]),
    ]
}

#[test]
fn a_worker_passes_once_its_new_pod_has_stayed_up() {
    for flags in SELECTIONS {
        let report = release_unprobed(flags, &rolled_out());
        assert_eq!((assert_ends(&report, 0, "").requests, seconds(&report)), (0, 22), "{flags}");
    }
}

#[test]
fn a_worker_that_crashes_after_its_rollout_fails_with_its_exit_code() {
    let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    let restarted =
        json!({"status": {"containerStatuses": [{"name": "app", "restartCount": 1, "lastState": killed}]}});
    for (crash, reason) in [
        (scene(10, 0, vec![pod("v2!")]), "container app exited with code 1"),
        // It is ready again by the next reading.
        (scene(20, 1, vec![with(pod("v2"), restarted)]), "code 137 (OOMKilled)"),
    ] {
        let mut scenes = rolled_out();
        scenes.push(crash);
        for flags in SELECTIONS {
            assert_ends(&release_unprobed(flags, &scenes), 1, reason);
        }
    }
}

#[test]
fn a_restart_fails_after_an_undo_that_leaves_the_deployments_condition_as_it_was() {
    let undone =
        with(deployment("worker", 3, "v2", 1, 0), json!({"spec": {"template": template("worker", "v1")}}));
    let exit = json!({"terminated": {"exitCode": 3}});
    let restarted =
        json!({"status": {"containerStatuses": [{"name": "app", "restartCount": 1, "lastState": exit}]}});
    let new = with(pod("v1"), json!({"metadata": {"creationTimestamp": time(5)}}));
    let scenes = [
        (0, vec![deployment("worker", 2, "v2", 1, 0), pod("v2")]),
        (5, vec![undone.clone(), new.clone()]),
        (12, vec![undone, with(new, restarted)]),
    ];
    let scenes = scenes.map(|(at, objects)| Scene { at, objects, share: 0.0 });
    for flags in SELECTIONS {
        assert_ends(&release_unprobed(flags, &scenes), 1, "exited with code 3");
    }
}
