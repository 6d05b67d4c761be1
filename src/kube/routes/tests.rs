use serde_json::{Value, json};

use super::*;
use crate::kube::cache::{Labels, Snapshot};
use crate::model::route::{AttachedRoute, EntranceId, RouteKind, RouteName};

/// An object for the namespace `shop`.
pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    let group = match kind {
        "Ingress" => "networking.k8s.io",
        "VirtualService" | "DestinationRule" => "networking.istio.io",
        "IngressRoute" | "TraefikService" => "traefik.io",
        _ => "gateway.networking.k8s.io",
    };
    json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": name, "generation": 2}, "spec": spec})
}

pub fn web(kind: RouteKind) -> AttachedRoute {
    AttachedRoute { namespace: "shop".into(), name: RouteName { kind, name: "web".into() }, entrance: None }
}

/// Parses `HOST/PATH[?QUERY] [HEADER:VALUE]`.
pub fn request(text: &str) -> Request {
    let (url, header) = text.split_once(' ').unwrap_or((text, "a:b"));
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let ((host, path), (name, value)) =
        (url.split_at(url.find('/').unwrap()), header.split_once(':').unwrap());
    let headers =
        [(name.parse::<hyper::header::HeaderName>().unwrap(), value.parse().unwrap())].into_iter().collect();
    Request { host: host.into(), path: path.into(), query: query.into(), headers, ..Request::default() }
}

/// What the route named `web` declares.
fn read(kind: RouteKind, objects: &[Value], text: &str) -> String {
    let Declaration { destinations, fault, .. } =
        declaration(&Snapshot::of(objects.to_vec()), "shop", &web(kind), &request(text)).unwrap();
    let shown = destinations.iter().map(|own| {
        let labels: String = own.labels.values().map(|value| format!("[{value}]")).collect();
        format!("{}{labels}={:.0}", own.service.as_deref().unwrap_or_default(), own.weight * 100.0)
    });
    shown.chain(fault.map(|fault| fault.to_string())).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_reads(kind: RouteKind, objects: &[Value], cases: &[(&str, &str)]) {
    for (request, expected) in cases {
        let found = read(kind, objects, request);
        let is_weights = expected.contains('=');
        assert!(if is_weights { found == *expected } else { found.contains(expected) }, "{request}: {found}");
    }
}

pub fn gateway_route(name: &str, hosts: &[&str], rules: Value) -> Value {
    let mut route = object(
        "HTTPRoute",
        name,
        json!({"parentRefs": [{"name": "public"}], "hostnames": hosts, "rules": rules}),
    );
    route["status"] = json!({"parents": [{"conditions": [{"type": "Accepted", "status": "True", "observedGeneration": 2}]}]});
    route
}

#[test]
fn an_http_route_goes_by_the_gateway_apis_precedence() {
    let rule = |matched: Value, backends: Value| json!({"matches": [matched], "backendRefs": backends});
    let web = gateway_route(
        "web",
        &["*.test"],
        json!([
            {"backendRefs": [{"name": "old", "weight": 3}, {"name": "new"}]},
            rule(json!({"headers": [{"name": "X-Canary", "value": "1"}]}), json!([{"name": "new"}])),
            rule(json!({"queryParams": [{"name": "q", "value": "a b"}]}), json!([{"name": "query"}])),
            rule(json!({"method": "POST"}), json!([{"name": "post"}])),
            rule(json!({"path": {"value": "/api"}}), json!([{"name": "api"}])),
            rule(json!({"path": {"type": "RegularExpression", "value": "/r.+"}}), json!([{"name": "regex"}])),
            rule(json!({"path": {"value": "/none"}}), json!([{"name": "old", "weight": 0}])),
            rule(json!({"path": {"value": "/far"}}), json!([{"name": "old", "namespace": "other"}])),
            rule(json!({"path": {"value": "/bad"}}), json!([{"name": "old", "weight": -1}])),
        ]),
    );
    let rival = gateway_route("rival", &["own.test"], json!([{"backendRefs": [{"name": "rival"}]}]));
    assert_reads(
        RouteKind::HttpRoute,
        &[web, rival],
        &[
            ("a.test/", "old=75 new=25"),
            ("a.test/ x-canary:1", "new=100"),
            ("a.test/?q=a+b", "query=100"),
            ("a.test/api/x x-canary:1", "api=100"),
            ("a.test/apix", "old=75 new=25"),
            ("a.test/rx", "the controller decides"),
            ("a.test/none", "no backend any weight"),
            ("a.test/far", "the Service other/old, which is no Service of this namespace"),
            ("a.test/bad", "-1 is no weight"),
            ("own.test/api", "goes to httproute/rival instead"),
            ("a.example/", "none of its rules matches GET a.example/"),
        ],
    );
    assert_reads(RouteKind::HttpRoute, &[], &[("a.test/", "does not exist")]);
}

#[test]
fn a_gateway_route_is_live_only_if_this_generation_is_accepted_and_resolved() {
    let accepted =
        |status, generation| json!({"type": "Accepted", "status": status, "observedGeneration": generation});
    for (conditions, expected) in [
        (json!([]), "no Gateway has accepted generation 2"),
        (json!([accepted("True", 1)]), "no Gateway has accepted generation 2"),
        (json!([accepted("False", 2)]), "is rejected: Accepted is False"),
        (json!([accepted("False", 2), accepted("True", 2)]), "old=100"),
        (
            json!([accepted("True", 2), {"type": "ResolvedRefs", "status": "False", "reason": "BackendNotFound"}]),
            "BackendNotFound",
        ),
        (
            json!([accepted("True", 2), {"type": "PartiallyInvalid", "status": "True"}]),
            "is rejected: PartiallyInvalid",
        ),
    ] {
        let mut route = gateway_route("web", &[], json!([{"backendRefs": [{"name": "old"}]}]));
        route["status"]["parents"][0]["conditions"] = conditions;
        assert_reads(RouteKind::HttpRoute, &[route], &[("a.test/", expected)]);
    }
}

#[test]
fn a_grpc_route_goes_by_service_and_method() {
    let rule =
        |method: Value, backend| json!({"matches": [{"method": method}], "backendRefs": [{"name": backend}]});
    let rules = json!([
        {"backendRefs": [{"name": "any"}]},
        rule(json!({"service": "a.B"}), "service"),
        rule(json!({"service": "a.B", "method": "C"}), "method"),
    ]);
    let cases = [("h/a.B/C", "method=100"), ("h/a.B/D", "service=100"), ("h/aXB/C", "any=100")];
    let mut route = gateway_route("web", &[], rules);
    route["kind"] = json!("GRPCRoute");
    assert_reads(RouteKind::GrpcRoute, &[route], &cases);
}

pub fn ingress(name: &str, paths: &[&str], backend: Value, annotations: Value) -> Value {
    let paths =
        paths.iter().map(|path| json!({"path": path, "pathType": "Prefix", "backend": {"service": backend}}));
    let mut ingress = object(
        "Ingress",
        name,
        json!({"rules": [{"host": "a.test", "http": {"paths": Vec::from_iter(paths)}}]}),
    );
    ingress["metadata"]["annotations"] = annotations;
    ingress
}

#[test]
fn a_canary_ingress_goes_by_header_then_cookie_then_weight() {
    let canary = |path, settings: &[(&str, &str)]| {
        let settings = settings.iter().chain(&[("", "true")]);
        let annotations =
            settings.map(|(key, value)| (format!("nginx.ingress.kubernetes.io/canary{key}"), *value));
        ingress("web", &[path], json!({"name": "new"}), annotations.collect())
    };
    let main = || ingress("main", &["/", "/other"], json!({"name": "old"}), json!({}));
    let full =
        canary("/", &[("-weight", "50"), ("-weight-total", "200"), ("-by-header", "x"), ("-by-cookie", "c")]);
    assert_reads(
        RouteKind::Ingress,
        &[full, main()],
        &[
            ("a.test/", "old=75 new=25"),
            ("a.test/other", "old=75 new=25"),
            ("a.test/ x:always", "old=0 new=100"),
            ("a.test/ x:maybe", "old=75 new=25"),
            ("a.test/ cookie:a=b; c=never", "old=100 new=0"),
        ],
    );
    for (canary, expected) in [
        (canary("/", &[("-weight", "ten")]), "old=100 new=0"),
        (canary("/", &[("-by-header", "User-Agent")]), "depends on the header User-Agent"),
        (canary("/x", &[("-weight", "10")]), "no other Ingress has the same host"),
    ] {
        assert_reads(RouteKind::Ingress, &[canary, main()], &[("a.test/x", expected)]);
    }
}

#[test]
fn an_alb_action_is_read_however_its_keys_are_spelt() {
    let forward =
        |groups: Value| json!({"Type": "forward", "ForwardConfig": {"TargetGroups": groups}}).to_string();
    for (action, expected) in [
        (
            forward(json!([{"ServiceName": "old", "Weight": 9}, {"serviceName": "new", "weight": 1}])),
            "old=90 new=10",
        ),
        (forward(json!([{"serviceName": "old"}, {"serviceName": "new"}])), "gives old no weight"),
        (forward(json!([{"targetGroupARN": "arn"}])), "no Service"),
        ("{".to_owned(), "is not JSON"),
    ] {
        let backend = json!({"name": "split", "port": {"name": "use-annotation"}});
        let web = ingress("web", &["/"], backend, json!({"alb.ingress.kubernetes.io/actions.split": action}));
        assert_reads(RouteKind::Ingress, &[web], &[("a.test/", expected)]);
    }
}

#[test]
fn a_virtual_service_takes_its_first_match_and_resolves_subsets() {
    let to = |subset: &str, weight: Value| json!({"destination": {"host": "app", "subset": subset}, "weight": weight});
    let under = |prefix: &str, route: Value| json!({"match": [{"uri": {"prefix": prefix}}], "route": route});
    let web = object(
        "VirtualService",
        "web",
        json!({"hosts": ["a.test"], "gateways": ["public"], "http": [
            under("/lone", json!([to("new", Value::Null)])),
            under("/lost", json!([to("gone", Value::Null)])),
            under("/far", json!([{"destination": {"host": "app.other.svc.cluster.local"}}])),
            {"match": [{"uri": {"exact": "/mesh"}, "sourceLabels": {"app": "x"}}], "route": [to("new", Value::Null)]},
            {"match": [{"withoutHeaders": {"a": {}}}], "route": [to("old", json!(5)), to("new", Value::Null)]},
            {"route": [to("old", json!(80)), to("new", json!(20))]},
            under("/late", json!([to("new", Value::Null)])),
        ]}),
    );
    let subsets = json!([{"name": "old", "labels": {"v": "1"}}, {"name": "new", "labels": {"v": "2"}}]);
    let rule =
        object("DestinationRule", "app", json!({"host": "app.shop.svc.cluster.local", "subsets": subsets}));
    assert_reads(
        RouteKind::VirtualService,
        &[web, rule],
        &[
            ("a.test/late", "app[1]=80 app[2]=20"),
            ("a.test/lonely", "app[2]=100"),
            ("a.test/ x:y", "app[1]=100 app[2]=0"),
            ("a.test/lost", "a subset gone"),
            ("a.test/far", "no Service of this namespace"),
            ("a.test/mesh", "depends on its match on sourceLabels"),
        ],
    );
}

#[test]
fn traefik_services_multiply_and_the_highest_priority_wins() {
    let nested = |name: &str| json!({"name": name, "kind": "TraefikService"});
    let weighted =
        |name, services: Value| object("TraefikService", name, json!({"weighted": {"services": services}}));
    let services = [
        weighted("web", json!([{"name": "old", "weight": 4}, nested("inner")])),
        weighted("inner", json!([{"name": "a", "weight": 3}, {"name": "b"}])),
    ];
    let route = |matched: &str, priority: u32, service: Value| json!({"match": matched, "priority": priority, "services": [service]});
    let front = object(
        "IngressRoute",
        "front",
        json!({"routes": [
            route("Host(`a.test`) && (PathPrefix(`/x`) || Path(`/y`)) && !Header(`no`, `1`)", 0, nested("web")),
            route("Host(`a.test`)", 0, json!({"name": "plain"})),
            route("Path(`/x/ip`) && ClientIP(`10.0.0.0/8`)", 999, json!({"name": "plain"})),
        ]}),
    );
    assert_reads(
        RouteKind::TraefikService,
        &[&services[..], &[front]].concat(),
        &[
            ("a.test/xx", "old=80 a=15 b=5"),
            ("a.test/y", "old=80 a=15 b=5"),
            ("a.test/y no:1", "goes to ingressroute/front instead"),
            ("a.test/x/ip", "depends on its match on ClientIP"),
        ],
    );
    assert_reads(
        RouteKind::TraefikService,
        &[weighted("web", json!([nested("web")]))],
        &[("a.test/", "loop")],
    );
    for broken in ["Host(`a", "Host(`a`) &&", "Host()", "Host(`a`))", &"(".repeat(4000), &"!".repeat(4000)] {
        let front = object("IngressRoute", "front", json!({"routes": [route(broken, 0, nested("web"))]}));
        assert_reads(
            RouteKind::TraefikService,
            &[&services[..], &[front]].concat(),
            &[("a.test/", "cannot be parsed")],
        );
    }
}

#[test]
fn a_request_is_diverted_once_no_route_at_its_entrance_leads_to_the_goal() {
    let to = |name, path: &str, backends: Value| {
        gateway_route(
            name,
            &["a.test"],
            json!([{"matches": [{"path": {"value": path}}], "backendRefs": backends}]),
        )
    };
    let (own, other) = (json!([{"name": "web"}]), json!([{"name": "other"}]));
    let entrance = Some(EntranceId { front: "shop/public".into(), listener: None });
    let route = AttachedRoute { entrance, ..web(RouteKind::HttpRoute) };
    let goal = Goal::Pods { services: vec!["web".into()], labels: Labels::new() };
    for (routes, expected) in [
        (vec![to("web", "/", own.clone()), to("beta", "/beta", other.clone())], None),
        (vec![to("renamed", "/", own.clone())], None),
        (
            vec![to("web", "/", own), to("beta", "/cart", other)],
            Some("GET a.test/cart goes to service/other, by httproute/beta"),
        ),
        (
            vec![to("web", "/", json!([{"name": "web", "weight": 0}, {"name": "other"}]))],
            Some("httproute/web gives its Service no weight for GET a.test/cart"),
        ),
        (Vec::new(), Some("no rule matches GET a.test/cart")),
    ] {
        let found = diversion(&Snapshot::of(routes), "shop", &route, &goal, &request("a.test/cart")).unwrap();
        assert_eq!(found.as_deref(), expected);
    }
}

#[test]
fn the_usual_patterns_for_a_prefix_give_a_path() {
    for (pattern, path) in [
        ("^/api(/|$)(.*)", Some("/api")),
        ("(?i)^/?(.*)", Some("/")),
        ("^(?:/a/.*)$", Some("/a/")),
        (r"^/v1\.0(/.*)$", Some("/v1.0/")),
        ("^/v[0-9]+", None),
    ] {
        assert_eq!(request::Text::Regex(pattern.to_owned()).example().as_deref(), path, "{pattern}");
    }
}
