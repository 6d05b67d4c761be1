//! Which setting holds for a pair of a cluster and a request.

use super::*;
use crate::model::plan::{PodVersion, TargetSpec};

const STEP: &str = "\nsteps: [name: a]";

fn each<T>(plan: &Plan, part: impl Fn(&TargetSpec) -> T) -> Vec<T> {
    plan.targets.iter().map(|target| part(target)).collect()
}

#[test]
fn flags_win_over_a_request_that_over_its_cluster_and_that_over_the_file() {
    let yaml = "rate: 1\nclusters: {eu: {url: 1, rate: 2}, us: 2}\nrequests: {home: /, cart: {rate: 3}}"
        .to_owned()
        + STEP;
    let rates = |typed: &Settings| each(&compiled(typed, &yaml).unwrap(), |target| target.load.rate.unwrap());
    assert_eq!(each(&plan(&yaml), TargetSpec::name), ["eu/home", "eu/cart", "us/home", "us/cart"]);
    assert_eq!(rates(&Settings::default()), [2.0, 3.0, 1.0, 3.0]);
    assert_eq!(rates(&flags(&[(&options::RATE, "4")])), [4.0; 4]);
}

#[test]
fn headers_merge_by_name_and_a_host_header_is_the_host() {
    let plan = plan(&format!(
        "host: top.test\nheaders: {{A: top, B: top, C: top}}\n\
         clusters: {{eu: {{url: 1, headers: {{b: eu, C: eu, Host: eu.test}}}}}}\n\
         requests: {{home: /, cart: {{headers: {{c: cart}}, host: cart.test}}}}{STEP}"
    ));
    let sent = |target: &TargetSpec| {
        let values = ["a", "b", "c"].map(|name| target.request.headers[name].to_str().unwrap());
        format!("{} {} {}", target.cluster.url.host, values.join(" "), target.request.headers.len())
    };
    assert_eq!(each(&plan, sent), ["eu.test top eu eu 3", "cart.test top eu cart 3"]);
}

#[test]
fn only_a_requests_path_replaces_that_of_a_url() {
    let plan = plan(&format!(
        "path: /top\nclusters: {{eu: 'http://a.test/own?k=v', us: 2}}\nrequests: {{as_is: {{}}, cart: /cart?n=1}}{STEP}"
    ));
    let paths = each(&plan, |target| target.cluster.url.path.to_string());
    assert_eq!(paths, ["/own?k=v", "/cart?n=1", "/top", "/cart?n=1"]);
}

#[test]
fn a_request_may_act_as_its_own_kind_of_client() {
    let plan = plan(&format!(
        "clusters: {{eu: {{url: 1, proxy: 'http://localhost:3', wait_ready: 4s}}, us: 'ws://localhost:2/'}}\n\
         requests:\n  chat: {{websocket: true, vary: 'query:a'}}\n  \
         feed: {{websocket: false, stream: true, require: 'json:a=b'}}\n  \
         shop: {{websocket: false, sticky: true}}{STEP}"
    ));
    let traits = |TargetSpec { cluster, request, .. }: &TargetSpec| {
        let traits = [
            (cluster.url.is_websocket, "ws"),
            (!request.variations.is_empty(), "vary"),
            (request.is_stream, "stream"),
            (!request.requirements.is_empty(), "require"),
            (request.is_sticky, "sticky"),
            (request.proxy.is_some() && !request.wait_ready.is_zero(), "eu"),
        ];
        traits.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect::<Vec<_>>().join(" ")
    };
    let meant = ["ws vary eu", "stream require eu", "sticky eu", "ws vary", "stream require", "sticky"];
    assert_eq!(each(&plan, traits), meant);
}

#[test]
fn a_cluster_has_its_own_kubernetes_settings() {
    let plan = plan(&format!(
        "service: shop/web\ngrace: 1s\n\
         clusters: {{eu: 1, us: {{url: 2, namespace: us, grace: 2s, pod_version: image, kubeconfig: us.config}}}}{STEP}"
    ));
    let namespaces = each(&plan, |target| target.cluster.pods.clone().unwrap().namespace.unwrap());
    let [eu, us] = &each(&plan, |target| target.cluster.kubernetes.clone().unwrap())[..] else { panic!() };
    assert_eq!(namespaces, ["shop", "us"]);
    assert_eq!((eu.grace.as_secs(), eu.kubeconfigs.len()), (1, 0));
    assert_eq!((us.grace.as_secs(), &us.version), (2, &PodVersion::Image));
    assert_eq!(us.kubeconfigs, [Path::new("folder/us.config")]);
}

#[test]
fn a_requests_expectation_wins_and_the_steps_names_clusters() {
    let plan = plan(
        "clusters: {eu: 1, us: 2}\n\
         requests: {home: /, testers: {expect: {eu: v3}}, health: {label: none}}\n\
         steps: [expect: {eu: v1, us: v2}]",
    );
    assert_eq!(splits(&plan, 0), ["v1", "v3", "*", "v2", "v2", "*"]);
}

#[test]
fn a_write_is_warned_of_unless_its_rate_was_chosen_for_it() {
    let yaml = "clusters: {eu: 1, us: 2}\nrequests: {a: /, b: {method: HEAD}, c: {grpc_health: true}, \
                order: {body: x}, slow: {method: PUT, rate: 2}}"
        .to_owned()
        + STEP;
    let warnings = |typed: &Settings| compiled(typed, &yaml).unwrap().warnings;
    let [by_default] = &warnings(&Settings::default())[..] else { panic!("not one warning") };
    assert!(by_default.contains("order, a POST,") && by_default.contains("100 a second"), "{by_default}");
    let [raised] = &warnings(&flags(&[(&options::RATE, "50")]))[..] else { panic!("not one warning") };
    assert!(raised.contains("slow, a PUT,") && raised.contains("own rate of 2"), "{raised}");
}

#[test]
fn each_mistake_in_a_cluster_or_a_request_names_its_cure() {
    for (yaml, cure) in [
        ("requests: [/a]", "maps each name"),
        ("url: 'http://a.test/'", "is set on a cluster"),
        ("requests: {a: {url: 'http://a.test/'}}", "is set on a cluster"),
        ("run: ./deploy.sh", "is set on a step"),
        ("requests: {a: {skip: true}}", "is set on a workload"),
        ("requests: {a: {on_failure: ./page.sh}}", "belongs at the top of the file"),
        ("max_slowdown: p90=25%", "max_slowdown: needs a baseline"),
        ("requests: {}", "maps each name"),
        ("request: {cart: /cart}", "did you mean \"requests\""),
        ("requests: {a/b: /}", "no slash"),
        ("requests: {a: /, '${UNSET:-a}': /}", "named twice"),
        ("requests: {a: 'http://a.test/'}", "expected a path"),
        ("requests: {a: {pth: /}}", "did you mean \"path\""),
        ("requests: {a: {workload: deploy/web}}", "move it to a cluster"),
        ("requests: {a: {settle: 1s}}", "move it to a step"),
        ("requests: {a: {expect: {membr1: v1}}}", "did you mean \"member1\""),
        ("requests: {a: {expect: {member1: v1}}}", "member2 has no expectation"),
        ("requests: {a: /, b: {method: HEAD}}\nexpect: v1", "give the request b a label"),
        ("requests: {a: {label: none}}\nexpect: v1", "no label is read"),
        ("requests: {a: {websocket: true, body: x}}", "a WebSocket"),
        ("clusters: {eu: {url: 1, expect: v1}}", "expect: {CLUSTER: SPLIT}"),
        ("clusters: {eu: {url: 1, threads: 2}}", "move it to the top"),
        ("clusters: {eu: {rate: 1}}", "no url"),
    ] {
        let message = compiled(&Settings::default(), &format!("{yaml}{STEP}")).expect_err(yaml).to_string();
        assert!(message.starts_with("folder/s.yaml:1:") || yaml.contains('\n'), "{message}");
        assert!(message.contains(cure), "{yaml}: {message}");
    }
}
