//! What a tracker tells as watch events arrive.

use kube::runtime::watcher::Event::{Apply, Delete};
use serde_json::{Value, json};

use super::{app, described, pod, resolved, slice, weighed};
use crate::kube::cache::Snapshot;
use crate::kube::error::ApiError;
use crate::kube::resolve::Tracker;
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;

/// The apps `web` and `next`, behind a route.
struct Cluster {
    snapshot: Snapshot,
    tracker: Tracker,
}

impl Cluster {
    fn unconfirmed(route: Value, flags: &str) -> Self {
        let gateway = json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "Gateway",
            "metadata": {"name": "public"},
            "spec": {"listeners": [{"name": "http", "port": 80, "protocol": "HTTP"}]},
            "status": {"addresses": [{"value": "192.0.2.1"}]},
        });
        let snapshot = Snapshot::of(app("web").into_iter().chain(app("next")).chain([gateway, route]));
        Self { tracker: resolved(&snapshot, flags).unwrap().0, snapshot }
    }

    fn new(route: Value, flags: &str) -> Self {
        let mut cluster = Self::unconfirmed(route, flags);
        cluster.snapshot.confirm(Moment::from_secs(1.0));
        cluster.told();
        cluster
    }

    fn told(&mut self) -> Vec<String> {
        self.tracker.update(&self.snapshot).into_iter().map(shown).collect()
    }

    fn apply(&mut self, object: Value) -> Vec<String> {
        self.snapshot.receive(Apply(object));
        self.told()
    }

    fn delete(&mut self, object: Value) -> Vec<String> {
        self.snapshot.receive(Delete(object));
        self.told()
    }
}

fn shown(event: ClusterEvent) -> String {
    match event {
        ClusterEvent::Pods(pods) => Vec::from_iter(pods.iter().map(described)).join(", "),
        ClusterEvent::Weights(own) => {
            let backends = Vec::from_iter(own.backends.iter().map(weighed)).join(", ");
            format!("from {}: {backends}", own.declared_at.as_secs())
        }
        ClusterEvent::Confirmed(at) => format!("confirmed at {}", at.as_secs()),
        ClusterEvent::Workload(_, at) => format!("workload at {}", at.as_secs()),
        other => format!("{other:?}"),
    }
}

fn http_route(name: &str, rules: &Value) -> Value {
    let conditions = ["Accepted", "ResolvedRefs"]
        .map(|own| json!({"type": own, "status": "True", "observedGeneration": 1}));
    json!({
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "HTTPRoute",
        "metadata": {"name": name, "generation": 1},
        "spec": {"parentRefs": [{"name": "public"}], "hostnames": ["shop.test"], "rules": rules},
        "status": {"parents": [{"parentRef": {"name": "public"}, "conditions": conditions}]},
    })
}

fn plain(name: &str) -> Value {
    http_route(name, &json!([{"backendRefs": [{"name": "web", "port": 80}]}]))
}

fn weighted(web: u32, next: u32) -> Value {
    http_route(
        "shop",
        &json!([{"backendRefs": [{"name": "web", "weight": web}, {"name": "next", "weight": next}]}]),
    )
}

#[test]
fn pods_are_told_only_once_their_watch_is_proven_and_then_only_as_they_change() {
    let mut cluster = Cluster::unconfirmed(plain("shop"), "-w deploy/web");
    assert_eq!(cluster.told(), ["workload at 0"]);
    cluster.snapshot.confirm(Moment::from_secs(1.0));
    assert_eq!(cluster.told(), ["workload at 1", "web-1 ready", "confirmed at 1"]);
    assert_eq!(cluster.apply(pod("next", "next-2")), [""; 0]);
    assert_eq!(cluster.apply(pod("web", "web-2")), ["web-1 ready, web-2 unready"]);
    assert_eq!(cluster.apply(slice("web", &["web-2"])), ["web-1 unready, web-2 ready"]);
    assert_eq!(cluster.delete(pod("web", "web-1")), ["web-2 ready"]);
}

#[test]
fn a_route_that_takes_the_request_away_during_the_run_is_told() {
    let mut cluster = Cluster::new(plain("shop"), "-w deploy/web -H 'X-Team: beta'");
    let for_team = |team: &str| {
        let matches = json!([{"headers": [{"name": "X-Team", "value": team}]}]);
        http_route("teams", &json!([{"matches": matches, "backendRefs": [{"name": "next", "port": 80}]}]))
    };
    assert_eq!(cluster.apply(for_team("alpha")), [""; 0]);
    let told = cluster.apply(for_team("beta")).concat();
    assert!(told.starts_with("Diverted(Some") && told.contains("next"), "{told}");
    assert_eq!(cluster.delete(for_team("beta")), ["Diverted(None)"]);
}

#[test]
fn a_route_may_be_renamed_but_not_removed() {
    let mut cluster = Cluster::new(plain("shop"), "-w deploy/web");
    assert_eq!([cluster.apply(plain("store")), cluster.delete(plain("shop"))].concat(), [""; 0]);
    assert!(cluster.delete(plain("store"))[0].starts_with("Diverted(Some"));
}

#[test]
fn weights_are_dated_by_the_reading_that_changed_them() {
    let mut cluster = Cluster::new(weighted(1, 0), "--route httproute/shop");
    cluster.snapshot.confirm(Moment::from_secs(2.0));
    let told = cluster.apply(weighted(3, 1));
    assert_eq!(told, ["from 2: service/web 75% web-1, service/next 25% next-1", "confirmed at 2"]);
    cluster.snapshot.confirm(Moment::from_secs(3.0));
    assert_eq!(cluster.apply(slice("next", &[]))[0], "from 2: service/web 75% web-1, service/next 25%");
}

#[test]
fn only_a_pod_that_was_never_ready_and_gets_no_traffic_is_a_leftover() {
    let mut cluster = Cluster::unconfirmed(weighted(1, 0), "--route httproute/shop");
    cluster.snapshot.receive(Apply(slice("next", &[])));
    cluster.snapshot.confirm(Moment::from_secs(1.0));
    assert_eq!(cluster.told()[1], "web-1 ready");
    assert_eq!(cluster.apply(pod("next", "next-2")), ["next-2 unready, web-1 ready"]);
    assert_eq!(cluster.apply(weighted(9, 1))[1], "next-1 unready, next-2 unready, web-1 ready");
}

#[test]
fn a_service_is_followed_to_its_new_selector_and_missed_when_it_goes() {
    let mut cluster = Cluster::new(plain("shop"), "-c prod=80 --service web");
    let [_, mut service, ..] = app("web");
    service["spec"]["selector"]["app"] = json!("next");
    let change = r#"SelectorChanged { from: "app=web", to: "app=next" }"#;
    assert_eq!(cluster.apply(service.clone()), [change, "next-1 unready"]);
    assert_eq!(cluster.apply(slice("web", &["next-1"])), ["next-1 ready"]);
    assert_eq!(cluster.delete(service.clone()), ["Lost(\"there is no Service shop/web\")"]);
    assert_eq!(cluster.apply(service), ["next-1 ready"]);
}

#[test]
fn after_a_lost_connection_all_is_told_again() {
    let mut cluster = Cluster::new(plain("shop"), "-w deploy/web");
    let lost = cluster.tracker.lose(&ApiError::WatchBehind);
    assert!(matches!(lost[..], [ClusterEvent::Lost(_), ClusterEvent::WorkloadLost(_)]), "{lost:?}");
    cluster.snapshot.confirm(Moment::from_secs(9.0));
    assert_eq!(cluster.told(), ["workload at 9", "web-1 ready", "confirmed at 9"]);
}

#[test]
fn a_named_route_is_followed_once_it_has_a_rule() {
    let flags = "-c prod=http://192.0.2.1 --host shop.test --route httproute/shop";
    let mut cluster = Cluster::new(http_route("shop", &json!([])), flags);
    assert_eq!(cluster.apply(weighted(3, 1))[0], "from 1: service/web 75% web-1, service/next 25% next-1");
}
