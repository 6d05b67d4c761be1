mod events;
mod fixtures;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Cause, Tracker, target};
use crate::config::options::{self, Takes};
use crate::config::{self, Discovery, Node, Scenario, Settings, Steps};
use crate::kube::cache::Snapshot;
use crate::model::plan::Plan;
use crate::model::replica::Replica;
use crate::model::route::Backend;

/// The flags of `check`, as a shell would split them.
pub fn settings(flags: &str) -> Settings {
    let (mut words, mut values) = (shlex::split(flags).unwrap().into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let is_named = |option: &&options::OptionSpec| {
            word == format!("--{}", option.flag)
                || option.short.is_some_and(|short| word == format!("-{short}"))
        };
        let option = options::all().find(is_named).unwrap_or_else(|| panic!("{word} is no flag"));
        let value =
            if matches!(option.takes, Takes::Nothing) { "true".to_owned() } else { words.next().unwrap() };
        values.push((option, value));
    }
    let mut settings = Settings::default();
    for (option, value) in &values {
        let all: Vec<String> = values
            .iter()
            .filter(|(other, _)| other.flag == option.flag)
            .map(|(_, own)| own.clone())
            .collect();
        settings.set(option, if all.len() == 1 { Node::flag(value) } else { Node::flags(all) });
    }
    settings
}

/// Resolves the flags in the cluster `prod` and the namespace `shop`, as a run does. Returns the warnings too.
pub fn planned(snapshot: &Snapshot, flags: &str, steps: Steps) -> Result<(Plan, Vec<String>), Cause> {
    let (flags, mut warnings) = (settings(flags), Vec::new());
    let discovery = match config::lookup(&flags, &Scenario::default()).unwrap() {
        Some(lookup) => {
            let lookup = lookup.named.first().cloned().unwrap_or_else(|| lookup.of_context("prod"));
            let namespace = lookup.objects.namespace.as_deref().unwrap_or("shop");
            let found = target(&snapshot.once(), namespace, &lookup, &lookup.queries[0], &mut warnings)?;
            Some(Discovery { clusters: vec![vec![found]], warnings: Vec::new() })
        }
        None => None,
    };
    let plan = config::compile_with(&flags, Scenario::default(), steps, discovery).unwrap();
    Ok((plan, warnings))
}

/// A tracker for the plan's only target, in a run that began at the start of 2026.
pub fn tracker(plan: &Plan) -> Tracker {
    Tracker::new(Arc::clone(&plan.targets[0]), "shop", "2026-01-01T00:00:00Z".parse().unwrap()).unwrap()
}

fn resolved(snapshot: &Snapshot, flags: &str) -> Result<(Tracker, Vec<String>), Cause> {
    planned(snapshot, flags, Steps::One(None)).map(|(plan, warnings)| (tracker(&plan), warnings))
}

/// A Deployment that is complete, its Service, one ready pod and its slice.
pub fn app(name: &str) -> [Value; 4] {
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "generation": 1, "annotations": {"deployment.kubernetes.io/revision": "1"}},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": {"app": name}}}},
        "status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1},
    });
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": {"app": name}, "ports": [{"name": "http", "port": 80}]},
    });
    let first = format!("{name}-1");
    [deployment, service, pod(name, &first), slice(name, &[&first])]
}

fn pod(app: &str, name: &str) -> Value {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-5d8"), "uid": ""});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": app, "pod-template-hash": "5d8"}, "ownerReferences": [owner]},
        "spec": {"containers": [{"name": "app", "env": [{"name": "ROLLOUT_LABEL", "value": app}]}]},
    })
}

fn slice(service: &str, ready: &[&str]) -> Value {
    json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": service, "labels": {"kubernetes.io/service-name": service}},
        "ports": [{"name": "http", "port": 8080}],
        "endpoints": Vec::from_iter(ready.iter().map(|name| json!({"targetRef": {"name": name}, "nodeName": "a"}))),
    })
}

/// `web-1 ready on node a`
fn described(pod: &Replica) -> String {
    let state = if pod.terminating {
        "terminating"
    } else if pod.ready {
        "ready"
    } else {
        "unready"
    };
    let place = pod.locality.as_ref().map(|place| format!(" on {place}")).unwrap_or_default();
    format!("{} {state}{place}", pod.name)
}

/// `service/web 90% web-1 web-2`
fn weighed(backend: &Backend) -> String {
    format!("{} {:.0}% {}", backend.name, backend.share * 100.0, backend.ready.join(" "))
        .trim_end()
        .to_owned()
}
