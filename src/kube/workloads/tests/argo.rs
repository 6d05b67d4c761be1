use std::time::Duration;

use serde_json::json;

use super::objects::{deployment, pod, service, template};
use super::*;

pub const HASH: &str = "rollouts-pod-template-hash";

/// `web`, with the stable and the latest template's hashes. `v2` is its second revision.
pub fn rollout(strategy: &Value, [stable, latest]: [&str; 2], status: Value) -> Value {
    let revision: u64 = latest[1..].parse().unwrap();
    let own =
        json!({"observedGeneration": revision.to_string(), "stableRS": stable, "currentPodHash": latest});
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout",
        "metadata": {"name": "web", "generation": revision, "annotations": {"rollout.argoproj.io/revision": revision.to_string()}},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template("web", latest), "strategy": strategy},
        "status": with(own, status),
    })
}

pub fn canary(steps: Value) -> Value {
    let router = json!({"nginx": {"stableIngress": "web"}});
    json!({"canary": {"stableService": "web", "canaryService": "web-canary", "trafficRouting": router, "steps": steps}})
}

pub fn blue_green() -> Value {
    json!({"blueGreen": {"activeService": "web", "previewService": "web-preview"}})
}

pub fn weights([stable, canary]: [&str; 2], weight: u64) -> Value {
    json!({"weights": {
        "stable": {"weight": 100 - weight, "podTemplateHash": stable},
        "canary": {"weight": weight, "podTemplateHash": canary},
    }})
}

fn of(rollout: Value) -> Release {
    read(WorkloadKind::Rollout, "web", [rollout])
}

/// `v1=75 v2=25`, or the fault.
fn declared(release: &Release) -> String {
    let declaration = release.declaration.as_ref().unwrap();
    let shares = declaration.destinations.iter().map(|own| {
        assert_eq!(own.labels["app"], "web");
        format!("{}={}", own.labels.get(HASH).map_or("all", String::as_str), own.weight * 100.0)
    });
    declaration.fault.as_ref().map_or(shares.collect::<Vec<_>>().join(" "), ToString::to_string)
}

#[test]
fn a_rollout_has_its_weights_in_its_status_once_argo_has_seen_it() {
    let (routed, hashes) = (canary(json!([])), ["v1", "v2"]);
    for (strategy, status, expected) in [
        (&routed, json!({"canary": weights(hashes, 25)}), "v1=75 v2=25"),
        (&routed, json!({}), "v1=100"),
        (&routed, json!({"observedGeneration": "1"}), "has not observed generation 2"),
        (&routed, json!({"phase": "Degraded"}), "is rejected"),
        (&json!({"canary": {}}), json!({}), "all=100"),
        (&blue_green(), json!({"blueGreen": {"activeSelector": "v1"}}), "v1=100 v2=0"),
        (&blue_green(), json!({"blueGreen": {"activeSelector": "v2"}}), "v2=100"),
    ] {
        let declared = declared(&of(rollout(strategy, hashes, status)));
        assert!(declared.contains(expected), "{declared}");
    }
}

#[test]
fn only_healthy_is_complete_and_only_a_wait_is_a_pause() {
    let strategy = canary(json!([{"setWeight": 20}, {"analysis": {}}, {"pause": {}}]));
    for (status, words, is_pause, is_given_up) in [
        (json!({"phase": "Healthy"}), "complete", false, false),
        (json!({"phase": "Healthy", "observedGeneration": "1"}), "has not seen", false, false),
        (json!({"phase": "Progressing", "currentStepIndex": 0}), "releasing it at step 1 of 3", false, false),
        (json!({"phase": "Progressing", "currentStepIndex": 1}), "analysis at step 2 of 3", true, false),
        (json!({"phase": "Paused", "currentStepIndex": 2}), "rollouts promote web", true, false),
        (json!({"phase": "Degraded", "message": "InvalidSpec"}), "given up on it (InvalidSpec)", false, true),
        (json!({"phase": "Degraded", "abort": true}), "Argo aborted it", false, true),
    ] {
        let release = of(rollout(&strategy, ["v1", "v2"], status));
        assert!(progress(&release).contains(words), "{}", progress(&release));
        let kind = release.status.obstacle.map(|obstacle| (obstacle.is_pause(), obstacle.is_given_up()));
        assert_eq!(kind.unwrap_or_default(), (is_pause, is_given_up), "{words}");
    }
}

#[test]
fn a_timed_pause_is_planned_and_scaling_is_no_step() {
    let strategy =
        canary(json!([{"pause": {"duration": "1h30m"}}, {"pause": {"duration": 20}}, {"pause": {}}]));
    let planned = |hashes, index| {
        let step = of(rollout(&strategy, hashes, json!({"currentStepIndex": index}))).status.step;
        step.map(|step| step.planned)
    };
    assert_eq!(
        [0, 1, 2].map(|index| planned(["v1", "v2"], index)),
        [5400, 20, 0].map(Duration::from_secs).map(Some)
    );
    assert_eq!(planned(["v2", "v2"], 3), None);
}

#[test]
fn a_deployment_is_followed_through_the_rollout_that_refers_to_it() {
    let referring = json!({
        "spec": {"selector": null, "template": null, "workloadRef": {"kind": "Deployment", "name": "app"}},
        "status": {"phase": "Healthy", "selector": "app=web,tier in (a,b)", "workloadObservedGeneration": "1"},
    });
    let rollout = with(rollout(&json!({"canary": {}}), ["v1", "v1"], json!({})), referring);
    let at =
        |generation| with(deployment("web", generation, "v1", 0, 0), json!({"metadata": {"name": "app"}}));
    let of = |generation| read(WorkloadKind::Deployment, "app", [at(generation), rollout.clone()]);
    assert_eq!(of(1).controller.unwrap().to_string(), "rollout/web");
    assert_eq!((progress(&of(1)), of(1).status.wants_no_pods), ("complete".to_owned(), false));
    assert_eq!(of(2).status.obstacle, Some(Obstacle::NotObserved));
    assert_eq!(role(&of(1), pod("web", HASH, "v1")), Some(Role::New));

    let snapshot = Snapshot::of([rollout]).forbidding("deployments");
    let route = RouteName { kind: RouteKind::Rollout, name: "web".to_owned() };
    assert_eq!(declared(&release_of_route(&snapshot, "shop", &route).unwrap().unwrap()), "all=100");
}

#[test]
fn a_rollout_has_its_own_uid_and_the_images_of_its_template() {
    let own = with(rollout(&blue_green(), ["v1", "v2"], json!({})), json!({"metadata": {"uid": "r1"}}));
    let status = of(own.clone()).status;
    assert_eq!(status.uid.as_deref(), Some("r1"));
    assert_eq!(status.images, ["shop:v2"]);

    let reference = json!({"spec": {"template": null, "workloadRef": {"kind": "Deployment", "name": "app"}}});
    let objects = [with(own, reference), deployment("app", 1, "v3", 0, 0)];
    let status = read(WorkloadKind::Rollout, "web", objects).status;
    assert_eq!(status.uid.as_deref(), Some("r1"));
    assert_eq!(status.images, ["shop:v3"]);
}

#[test]
fn a_deployment_keeps_its_uid_when_a_rollout_adopts_it() {
    let adopting =
        json!({"metadata": {"uid": "r1"}, "spec": {"workloadRef": {"kind": "Deployment", "name": "app"}}});
    let adopting = with(rollout(&blue_green(), ["v1", "v1"], json!({})), adopting);
    let release = read(WorkloadKind::Deployment, "app", [deployment("app", 1, "v1", 0, 0), adopting]);
    assert!(release.controller.is_some());
    assert_eq!(release.status.uid.as_deref(), Some("app"));
}

#[test]
fn users_services_are_those_that_the_strategy_names_but_never_a_preview() {
    let services = |strategy| {
        let objects = [rollout(&strategy, ["v1", "v2"], json!({})), service("all", json!({"app": "web"}))];
        read(WorkloadKind::Rollout, "web", objects).services
    };
    let ping_pong =
        json!({"pingPong": {"pingService": "ping", "pongService": "pong"}, "trafficRouting": {"alb": {}}});
    assert_eq!(services(json!({"canary": ping_pong})), ["ping", "pong"]);
    assert_eq!(services(canary(json!([]))), ["web", "web-canary"]);
    assert_eq!(services(blue_green()), ["web"]);
    assert_eq!(
        services(json!({"canary": {"stableService": "web", "canaryService": "tests"}})),
        ["all", "web"]
    );
}

#[test]
fn pods_of_every_earlier_revision_are_old() {
    let release = of(rollout(&blue_green(), ["v2", "v3"], json!({})));
    let roles = [("web", "v3"), ("web", "v2"), ("web", "v1"), ("api", "v3")];
    let roles = roles.map(|(owner, hash)| role(&release, pod(owner, HASH, hash)));
    assert_eq!(roles, [Some(Role::New), Some(Role::Old), Some(Role::Old), None]);
}
