use serde_json::json;

use super::objects::{deployment, deployment_pod, service, time};
use super::*;

/// `web`, in that phase since that second.
pub fn canary(phase: &str, second: u64, status: Value) -> Value {
    let promoted = json!({"type": "Promoted", "reason": phase, "lastUpdateTime": time(second)});
    json!({
        "apiVersion": "flagger.app/v1beta1", "kind": "Canary", "metadata": {"name": "web"},
        "spec": {"targetRef": {"kind": "Deployment", "name": "web"}, "analysis": {"interval": "30s"}},
        "status": with(json!({"phase": phase, "conditions": [promoted]}), status),
    })
}

/// The primary Deployment, with the annotation by which Flagger forces its rollout.
pub fn primary(revision: u64, hash: &str) -> Value {
    let template = json!({"metadata": {"annotations": {"flagger-id": revision.to_string()}}});
    with(deployment("web-primary", revision, hash, 1, 0), json!({"spec": {"template": template}}))
}

/// The primary serves v1, and the target has had `hash` since that second.
fn of(canary: Value, hash: &str, second: u64) -> Release {
    read(WorkloadKind::Deployment, "web", [canary, deployment("web", 2, hash, 0, second), primary(1, "v1")])
}

#[test]
fn the_phase_of_the_last_release_says_nothing_of_a_template_that_came_after_it() {
    for (phase, hash, changed_at, words) in [
        ("Succeeded", "v1", 50, "complete"),
        ("Succeeded", "v2", 200, "has not begun"),
        ("Initialized", "v2", 200, "has not begun"),
        // Something has edited the primary since.
        ("Succeeded", "v2", 50, "complete"),
        ("Failed", "v2", 50, "rolled it back"),
        ("Failed", "v2", 101, "rolled it back"),
        ("Failed", "v3", 200, "has not begun"),
        // Flagger runs no release for a return to the primary's template.
        ("Failed", "v1", 101, "complete"),
    ] {
        let progress = progress(&of(canary(phase, 100, json!({})), hash, changed_at));
        assert!(progress.contains(words), "{phase} {hash} {changed_at}: {progress}");
    }
}

#[test]
fn the_primarys_pods_are_new_only_once_it_has_the_latest_template() {
    let roles = |phase, hash| {
        let release = of(canary(phase, 100, json!({})), hash, 200);
        [("web", hash), ("web-primary", "v1")]
            .map(|(owner, hash)| role(&release, deployment_pod(owner, hash)).unwrap())
    };
    assert_eq!(roles("Succeeded", "v1"), [Role::New, Role::New]);
    assert_eq!(roles("Succeeded", "v2"), [Role::New, Role::Old]);
    assert_eq!(roles("Progressing", "v1"), [Role::New, Role::Old]);
}

#[test]
fn a_change_of_configuration_alone_is_a_new_revision() {
    let revision = |checksum| {
        of(canary("Succeeded", 0, json!({"trackedConfigs": {"configmap/web": checksum}})), "v1", 0)
            .status
            .revision
    };
    assert_eq!(revision("a"), revision("a"));
    assert_ne!(revision("a"), revision("b"));
}

#[test]
fn a_canary_must_be_reached_from_its_first_weight_or_iteration_on() {
    let route = RouteName { kind: RouteKind::Canary, name: "web".to_owned() };
    let of = |phase, status| {
        let matches =
            json!([{"headers": {"cookie": {"exact": "beta"}}}, {"headers": {"x-canary": {"exact": "yes"}}}]);
        let canary = with(canary(phase, 0, status), json!({"spec": {"analysis": {"match": matches}}}));
        let snapshot =
            Snapshot::of([canary, service("web-canary", json!({"app": "web"}))]).forbidding("deployments");
        release_of_route(&snapshot, "shop", &route).unwrap().unwrap()
    };
    assert_eq!(of("Progressing", json!({})).canary, None);
    assert_eq!(of("Promoting", json!({"canaryWeight": 50})).canary, None);
    assert!(of("WaitingPromotion", json!({})).canary.is_some());
    let ab = of("Progressing", json!({"iterations": 1}));
    assert!(ab.canary.unwrap().cure.ends_with("-H 'x-canary: yes'"));
    assert_eq!(ab.pod_selectors, [[("app".to_owned(), "web".to_owned())].into()]);
}
