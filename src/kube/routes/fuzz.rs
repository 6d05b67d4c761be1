//! Fuzzes each kind of route and its entrances, as an API server with no schema for them might return them.

use serde_json::{Value, json};

use super::tests::{gateway_route, ingress, object, request, web};
use super::{Goal, Typed, choose, declaration, json};
use crate::config::ClusterQuery;
use crate::fuzz::{fuzz, mutation};
use crate::kube::cache::{Labels, Snapshot};
use crate::model::limits;
use crate::model::route::RouteKind;

const WORDS: &str = "web old *.test a.test /a Exact RegularExpression (.* && || ! Host(`a.test`) PathRegexp(`[`) \
    Header(`a`,`b`) TraefikService true always .shop.svc ListenerSet HTTPS mesh alb gce traefik";

fn seeds() -> Vec<Value> {
    let backends = json!([{"name": "old", "weight": 3}, {"name": "new", "weight": 1}]);
    let gateway_objects = |kind: &str, matched: Value| {
        let rules =
            json!([{"matches": [matched], "backendRefs": backends}, {"backendRefs": [{"name": "old"}]}]);
        let mut route = gateway_route("web", &["*.test"], rules);
        route["kind"] = json!(kind);
        let listeners = json!([{"name": "web", "port": 8000, "protocol": "HTTP", "hostname": "a.test"}]);
        let mut gateway = object("Gateway", "public", json!({"listeners": listeners}));
        gateway["status"] = json!({"addresses": [{"value": "192.0.2.1"}]});
        json!([route, gateway])
    };
    let nginx =
        [("", "true"), ("-weight", "10"), ("-weight-total", "200"), ("-by-header", "x"), ("-by-cookie", "c")]
            .map(|(key, value)| (format!("nginx.ingress.kubernetes.io/canary{key}"), value));
    let groups = json!([{"serviceName": "old", "weight": 9}, {"serviceName": "new", "weight": 1}]);
    let alb = json!({
        "alb.ingress.kubernetes.io/actions.split":
            json!({"type": "forward", "forwardConfig": {"targetGroups": groups}}).to_string(),
        "alb.ingress.kubernetes.io/conditions.split":
            json!([{"field": "path-pattern", "pathPatternConfig": {"values": ["/?/*"]}}]).to_string(),
        "alb.ingress.kubernetes.io/listen-ports": r#"[{"HTTPS": 8443}]"#,
    });
    let to = |subset, weight| json!({"destination": {"host": "old", "subset": subset}, "weight": weight});
    let istio = json!({"match": [{"uri": {"regex": "/a.*"}, "withoutHeaders": {"c": {"exact": "b"}}}], "route": [to("old", 8), to("new", 2)]});
    let subsets = json!([{"name": "old", "labels": {"v": "1"}}, {"name": "new", "labels": {"v": "2"}}]);
    let mut servers = object(
        "Gateway",
        "public",
        json!({"servers": [{"port": {"number": 80, "protocol": "HTTP"}, "hosts": ["./*"]}]}),
    );
    servers["apiVersion"] = json!("networking.istio.io/v1");
    let nested = |name| json!({"name": name, "kind": "TraefikService", "weight": 2});
    let matched = "Host(`a.test`) && (PathPrefix(`/a`) || Query(`q`, `1`)) && !Header(`no`, `1`)";
    let path =
        json!({"path": {"type": "PathPrefix", "value": "/a"}, "queryParams": [{"name": "q", "value": "1"}]});
    vec![
        json!(["httproute", gateway_objects("HTTPRoute", path)]),
        json!([
            "grpcroute",
            gateway_objects("GRPCRoute", json!({"method": {"service": "a", "method": "b"}}))
        ]),
        json!([
            "ingress",
            [
                ingress("web", &["/"], json!({"name": "new"}), Value::from_iter(nginx)),
                ingress("main", &["/"], json!({"name": "old"}), json!({})),
            ]
        ]),
        json!([
            "ingress",
            [ingress("web", &["/"], json!({"name": "split", "port": {"name": "use-annotation"}}), alb)]
        ]),
        json!([
            "virtualservice",
            [
                object(
                    "VirtualService",
                    "web",
                    json!({"hosts": ["a.test"], "gateways": ["public"], "http": [istio]})
                ),
                object("DestinationRule", "old", json!({"host": "old", "subsets": subsets})),
                servers,
            ]
        ]),
        json!([
            "traefikservice",
            [
                object(
                    "TraefikService",
                    "web",
                    json!({"weighted": {"services": [{"name": "plain"}, nested("inner")]}})
                ),
                object("TraefikService", "inner", json!({"weighted": {"services": backends}})),
                object(
                    "IngressRoute",
                    "front",
                    json!({"routes": [{"match": matched, "priority": 1, "services": [nested("web")]}]})
                ),
            ]
        ]),
    ]
}

#[test]
fn a_route_gives_weights_that_add_up_or_says_why_not() {
    fuzz(2000, seeds(), mutation::of_json(WORDS), |input| {
        let kind = RouteKind::ALL.into_iter().find(|kind| input[0] == kind.name()).ok_or("no kind")?;
        // An API server checks this much of any object.
        let objects = json::items(&input[1]).iter().filter(|object| object["metadata"].is_object());
        let (snapshot, route) = (Snapshot::of(objects.cloned()), web(kind));
        let typed = Typed { query: &ClusterQuery::default(), is_forwarded: true, takes_any: false };
        let goals = [
            Goal::Pods { services: vec!["old".into()], labels: Labels::new() },
            Goal::Route(route.name.clone()),
        ];
        let is_chosen = goals.map(|goal| choose(&snapshot, "shop", &goal, &typed, &mut Vec::new()).is_ok());
        let declaration = declaration(&snapshot, "shop", &route, &request("a.test/a/b?q=1")).unwrap();
        let weights: Vec<f64> =
            declaration.destinations.iter().map(|destination| destination.weight).collect();
        if weights.is_empty() {
            return Err(declaration.fault.unwrap().to_string());
        }
        assert!(
            weights.len() <= limits::ROUTE_BACKENDS
                && weights.iter().all(|weight| (0.0..=1.0).contains(weight)),
            "{weights:?}"
        );
        assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-9, "{weights:?}");
        Ok(format!("{kind:?} {is_chosen:?} {weights:?} {:?}", declaration.fault))
    });
}
