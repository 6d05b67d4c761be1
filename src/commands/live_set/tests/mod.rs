//! From flags and a cluster's objects to the targets of a set, and on through changes of that cluster.

mod own_settings;

use std::path::Path;

use ::kube::runtime::watcher::Event;
use serde_json::{Value, json};

use super::*;
use crate::commands::target_lines;
use crate::config::Scenario;
use crate::kube::{Snapshot, app, listing, settings};
use crate::model::failure::{Failure, Kind};
use crate::model::workload_state::ClusterEvent;
use crate::sampling::batch::{Recorder, Reply};

struct Run {
    snapshot: Snapshot,
    set: LiveSet,
    plan: Plan,
    now: Moment,
}

fn ingress(service: &str, host: &str) -> Value {
    let path = json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": service, "port": {"number": 80}}}});
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": service},
        "spec": {"rules": [{"host": host, "http": {"paths": [path]}}]},
        "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}},
    })
}

/// With its Service, its pod, and an Ingress for `NAME.test`.
fn routed(name: &str, edit: impl Fn(&mut Value)) -> Vec<Value> {
    let mut objects = app(name).to_vec();
    edit(&mut objects[0]);
    objects.push(ingress(name, &format!("{name}.test")));
    objects
}

/// Like [`routed`], but the Ingress has no address.
fn unpublished(name: &str) -> Vec<Value> {
    let mut objects = routed(name, |_| {});
    objects[4]["status"] = json!({});
    objects
}

fn annotated(name: &str, key: &str, value: &str) -> Vec<Value> {
    routed(name, |deployment| deployment["metadata"]["annotations"][key] = json!(value))
}

fn with_liveness(deployment: &mut Value) {
    deployment["spec"]["template"]["spec"] =
        json!({"containers": [{"livenessProbe": {"httpGet": {"path": "/live", "port": 80}}}]});
}

fn started(flags: &str, file: &str, objects: &[Vec<Value>]) -> Result<Run, CliError> {
    let scenario = Scenario::parse(file, Path::new("s.yaml"))?;
    let selection = Arc::new(Selection::read(&settings(flags), &scenario)?.unwrap());
    let cluster =
        selection.lookup.named.first().cloned().unwrap_or_else(|| selection.lookup.of_context("prod"));
    // The shipped Roles let an account list Rollouts, and get none.
    let snapshot = Snapshot::of(objects.concat()).forbidding("get rollouts");
    selection.set.iter().for_each(|set| snapshot.share(set.namespace("shop")));
    let listed = listing(&snapshot, "shop", &selection, &cluster).unwrap();
    let (plan, set) = LiveSet::new(&selection, Steps::One(None), vec![(cluster, listed)], 0)?;
    Ok(Run { snapshot, set, plan, now: Moment::ZERO })
}

fn run(flags: &str, objects: &[Vec<Value>]) -> Run {
    started(flags, "version: 1", objects).unwrap()
}

fn refusal(flags: &str, objects: &[Vec<Value>]) -> String {
    started(flags, "version: 1", objects).map(drop).unwrap_err().to_string()
}

impl Run {
    /// `web web.test/`, or `web: WHY` for one that is only followed.
    fn targets(&self) -> Vec<String> {
        let shown = |target: &Arc<TargetSpec>| {
            let (name, url) =
                (target.id.workload.as_ref().unwrap().rsplit('/').next().unwrap(), &target.cluster.url);
            match target.terms.fault.as_ref().or(target.terms.unprobed.as_ref()) {
                Some(why) => format!("{name}: {why}"),
                None => format!("{name} {}{}", url.host, url.path),
            }
        };
        self.set.targets().iter().map(shown).collect()
    }

    /// Why the last target cannot be judged, which makes a step inconclusive.
    fn fault(&self) -> Option<String> {
        self.set.targets().last().unwrap().terms.fault.clone()
    }

    fn receive(&mut self, events: impl IntoIterator<Item = Event<Value>>) {
        events.into_iter().for_each(|event| self.snapshot.receive(event));
        let (name, Listed { lookup, .. }) = self.set.clusters.first().unwrap();
        let listed = listing(&self.snapshot, "shop", &self.set.compiler.selection, lookup).unwrap();
        self.set.on_news(&News::Listing(name.clone(), listed));
        self.wait(1.0);
    }

    fn wait(&mut self, seconds: f64) {
        self.now = Moment::from_secs(self.now.as_secs() + seconds);
        self.set.on_news(&News::ListedUntil("prod".to_owned(), self.now));
        self.set.known_until(self.now);
        self.set.update(Some(self.now)).unwrap();
    }

    /// The first target gets two replies with that status.
    fn answers(&mut self, status: u16) {
        let (mut recorder, now) = (Recorder::default(), self.now);
        for _ in 0..2 {
            match status {
                200 => {
                    _ = recorder.reply(Reply {
                        label: "v1",
                        pod: None,
                        sent: now,
                        done: now,
                        latency: Default::default(),
                    })
                }
                _ => recorder.failure(
                    Failure { status: Some(status), ..Failure::new(Kind::Status, "") },
                    now,
                    now,
                ),
            }
        }
        self.set.on_batch(&self.set.targets()[0].id, &recorder.take(Vec::new(), now), now);
        self.wait(1.0);
    }
}

#[test]
fn each_workload_is_probed_followed_or_left_out() {
    let [worker, _, pod, _] = app("worker");
    let objects = [
        routed("web", |_| {}),
        app("db").to_vec(),
        vec![worker, pod],
        annotated("old", "rollcheck/skip", "true"),
    ];
    let run = run("--all", &objects);
    assert_eq!(
        run.targets(),
        ["db: no route leads to its Service", "web web.test/", "worker: no Service selects its pods"]
    );
    assert_eq!(run.set.left_out()[0].subject.to_string(), "shop/deployment/old");
    assert_eq!(
        target_lines::total(&run.plan.targets),
        "1 target probed, 2 followed only: 2 requests a second while nothing changes, and 100 if all do"
    );
}

#[test]
fn selectors_narrow_each_other_and_helms_annotation_wins_over_the_label() {
    let labelled = |name, helm: Option<&str>, tier: &str| {
        routed(name, |own| {
            own["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "shop", "tier": tier});
            helm.iter().for_each(|release| {
                own["metadata"]["annotations"]["meta.helm.sh/release-name"] = json!(release)
            });
        })
    };
    let mut far = labelled("far", None, "front");
    far.iter_mut().for_each(|object| object["metadata"]["namespace"] = json!("eu"));
    let objects = [
        labelled("a", Some("shop"), "front"),
        labelled("b", None, "back"),
        labelled("c", Some("blog"), "front"),
        far,
    ];
    assert_eq!(run("--release shop", &objects).targets(), ["a a.test/", "b b.test/"]);
    assert_eq!(run("--release shop -l tier=front -A", &objects).targets(), ["a a.test/", "far far.test/"]);
    assert_eq!(run("-w deploy/c -w eu/deploy/far", &objects).targets(), ["c c.test/", "far far.test/"]);
}

#[test]
fn a_typed_address_reaches_no_workload_without_a_route() {
    let run = run("--all -c prod=192.0.2.9:80", &[app("db").to_vec(), routed("web", |_| {})]);
    assert_eq!(run.targets(), ["db: no route leads to it from the typed address and host", "web web.test/"]);
}

#[test]
fn inside_the_cluster_only_a_port_that_is_known_to_speak_http_is_probed() {
    let service = |name, port: Value, edit: fn(&mut Value)| {
        let mut objects = app(name);
        edit(&mut objects[0]);
        (objects[1]["spec"]["clusterIP"], objects[1]["spec"]["ports"]) = (json!("192.0.2.7"), json!([port]));
        objects.to_vec()
    };
    let objects = [
        service("checked", json!({"port": 80}), with_liveness),
        service("db", json!({"name": "sql", "port": 5432}), with_liveness),
        service("named", json!({"name": "http", "port": 81}), |_| {}),
    ];
    let inside = run("--all --context in-cluster", &objects).targets();
    assert_eq!(
        inside,
        ["checked checked.shop.svc/", "db: no route leads to its Service", "named named.shop.svc/"]
    );
    assert!(run("--all", &objects).plan.targets.iter().all(|target| !target.is_probed()));
}

#[test]
fn a_typed_workload_must_exist_and_be_routed_unless_it_is_deployed_anyway() {
    let objects = [routed("web", |_| {}), app("db").to_vec(), app("worker")[..1].to_vec()];
    assert_eq!(run("-w deploy/worker", &objects).targets(), ["worker: no Service selects its pods"]);
    assert!(
        refusal("-w deploy/web -w deploy/db", &objects).contains("no usable route leads to the Service db")
    );
    assert!(refusal("-w deploy/web -w deploy/new", &objects).contains("there is no deployment/new"));
    let mut run = run("-w deploy/new --deploy-anyway", &objects);
    run.receive(app("new").map(Event::Apply));
    assert_eq!(run.set.known_until(run.now), Moment::ZERO, "it must not pass unprobed");
    run.wait(100.0);
    assert!(run.set.targets()[0].terms.fault.is_some());
}

#[test]
fn a_path_that_is_turned_away_gives_way_to_the_liveness_path_and_then_to_following() {
    let mut run = run("--all", &[routed("web", with_liveness)]);
    run.answers(503);
    assert_eq!(run.targets(), ["web web.test/"], "an error is no reason to look elsewhere");
    run.answers(404);
    assert_eq!(run.targets(), ["web web.test/live"]);
    run.answers(302);
    assert!(run.targets()[0].starts_with("web: / answers 404, and /live answers 302"));
}

#[test]
fn a_new_route_that_only_answers_404_is_a_fault_and_a_login_wall_is_not() {
    for (status, is_fault) in [(404, true), (302, false), (401, false)] {
        let mut run = run("--all", &[]);
        run.receive(routed("web", |_| {}).into_iter().map(Event::Apply));
        run.wait(20.0);
        run.answers(status);
        assert!(run.targets()[0].starts_with(&format!("web: / answers {status}; name a path")));
        assert_eq!(run.fault().is_some(), is_fault, "{status}");
    }
}

#[test]
fn a_route_from_before_the_run_may_answer_404_though_its_workload_comes_up_later() {
    let mut run = run("--all", &[routed("web", |own| own["status"]["availableReplicas"] = json!(0))]);
    run.receive([Event::Apply(app("web")[0].clone())]);
    run.answers(404);
    assert_eq!(run.targets(), ["web web.test/"], "the router needs time to find the pods");
    run.wait(20.0);
    run.answers(404);
    assert!(run.targets()[0].starts_with("web: / answers 404"));
    assert_eq!(run.fault(), None);
}

#[test]
fn a_new_route_with_no_address_is_a_fault_unless_the_cluster_was_seen_to_publish_none() {
    for (other, is_fault) in [(routed("api", |_| {}), true), (unpublished("api"), false), (Vec::new(), true)]
    {
        let mut run = run("--all", &[other]);
        run.receive(unpublished("web").into_iter().map(Event::Apply));
        run.wait(80.0);
        assert_eq!((run.fault(), run.set.known_until(run.now)), (None, Moment::ZERO), "it is waited for");
        run.wait(20.0);
        assert!(run.targets().last().unwrap().contains("has no published address"));
        assert_eq!((run.fault().is_some(), run.set.known_until(run.now)), (is_fault, run.now));
        run.receive(routed("docs", |_| {}).into_iter().map(Event::Apply));
        assert!(run.fault().is_some(), "another route has an address now");
    }
}

#[test]
fn a_route_that_had_no_address_before_the_run_needs_none_after_a_change() {
    let mut run = run("--all", &[routed("api", |_| {}), unpublished("web")]);
    let mut deployment = app("web")[0].clone();
    deployment["metadata"]["annotations"]["rollcheck/max-error-rate"] = json!("1%");
    run.receive([Event::Apply(deployment)]);
    run.wait(100.0);
    assert!(run.targets()[1].contains("has no published address"));
    assert_eq!((run.fault(), run.set.known_until(run.now)), (None, run.now));
}

#[test]
fn a_workload_that_has_answered_well_is_never_let_off() {
    let mut run = run("--all", &[routed("web", with_liveness)]);
    run.answers(200);
    run.answers(404);
    run.receive([Event::Delete(ingress("web", "web.test"))]);
    assert_eq!(run.targets(), ["web web.test/"]);
}

#[test]
fn the_set_follows_workloads_and_routes_that_come_move_and_go() {
    let mut run = run("--all", &[]);
    run.receive(app("web").map(Event::Apply));
    assert_eq!(run.targets(), ["web: no route leads to its Service"]);
    let mut unpublished = ingress("web", "web.test");
    unpublished["status"] = json!({});
    run.receive([Event::Apply(unpublished)]);
    assert_eq!(run.set.known_until(run.now), Moment::ZERO, "no verdict while its address may yet come");
    run.receive([Event::Apply(ingress("web", "web.test"))]);
    run.wait(10.0);
    run.answers(404);
    assert_eq!(
        (run.targets(), run.set.known_until(run.now)),
        (vec!["web web.test/".to_owned()], run.now),
        "a router needs time"
    );
    run.answers(200);
    run.receive([Event::Apply(ingress("web", "www.test"))]);
    assert_eq!(run.targets(), ["web web.test/"], "a way is kept while it leads there");
    run.set
        .on_news(&News::Event(run.set.targets()[0].id.clone(), ClusterEvent::Diverted(Some(String::new()))));
    run.wait(0.1);
    assert_eq!(run.targets(), ["web www.test/"]);
    run.receive([Event::Delete(app("web")[0].clone())]);
    assert!(run.targets().is_empty());
}

#[test]
fn shared_watches_give_each_workload_its_own_pods_as_they_change() {
    let pod = |app_name: &str, namespace: &str| {
        let mut pod = app(app_name)[2].clone();
        pod["metadata"]["namespace"] = json!(namespace);
        pod
    };
    let snapshot = Snapshot::of([pod("web", "shop"), pod("web", "eu"), pod("api", "shop")]);
    snapshot.share("");
    let labels = [("app", "web"), ("pod-template-hash", "5d8")]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into();
    let counts = || ["shop", "eu"].map(|namespace| snapshot.pods(namespace, &labels).unwrap().len());
    assert_eq!(counts(), [1, 1]);
    snapshot.receive(Event::Delete(pod("web", "eu")));
    assert_eq!(counts(), [1, 0]);
}

#[test]
fn more_than_a_thousand_targets_are_refused() {
    let workers = Vec::from_iter((0..1001).map(|number| app(&format!("w{number}"))[0].clone()));
    assert!(refusal("--all", &[workers]).contains("1,001 targets, more than the limit of 1,000"));
}

#[test]
fn a_caller_chooses_workloads_by_name() {
    let plan = run("--all", &[routed("web", |_| {}), routed("api", |_| {})]).plan;
    let asked = |name: &str| {
        let call = config::call(&plan, &[("workload".to_owned(), name.to_owned())], None, Moment::ZERO);
        call.map(|call| Vec::from_iter(call.question.targets.iter().map(|(target, _)| target.name())))
            .map_err(|error| error.to_string())
    };
    assert_eq!(asked("deploy/web").unwrap(), ["prod/shop/deployment/web"]);
    assert!(asked("eu/deploy/web").unwrap_err().contains("does not follow"));
}
