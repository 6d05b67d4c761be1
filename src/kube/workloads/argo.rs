//! Argo's Rollout, canary or blue-green, with its own pod template or a Deployment's by `workloadRef`.

use std::time::Duration;

use serde_json::Value;

use super::argo_weights::{self, HASH_LABEL};
use super::release::{Members, PodGroup, Release};
use super::{builtin, deployment, fields};
use crate::kube::cache::{Labels, Optional, SERVICES, Snapshot, Unread, has_labels};
use crate::kube::routes::json::{self, text};
use crate::model::plan::{Workload, WorkloadKind};
use crate::model::rollout::{Canary, ControllerStep, Obstacle, WorkloadStatus};
use crate::model::route::{RouteKind, RouteName};

const USUAL_SCALE_DOWN_DELAY: Duration = Duration::from_secs(30);
/// Old pods that are kept for longer are there for a quick undo. They get no traffic, and are not waited for.
const LONGEST_AWAITED_DELAY: Duration = Duration::from_secs(60);

pub fn controls(rollout: &Value, workload: &Workload) -> bool {
    workload.kind == WorkloadKind::Deployment && referenced_deployment(rollout) == Some(&workload.name)
}

pub fn release(snapshot: &Snapshot, namespace: &str, rollout: &Value) -> Result<Release, Unread> {
    let referenced =
        referenced_deployment(rollout).map(|name| snapshot.get(deployment::KIND, namespace, name));
    let referenced = referenced.transpose().if_permitted()?.flatten();
    let source = referenced.as_deref().unwrap_or(rollout);
    let selector = selector(rollout, source);
    let mut pod_labels = json::labels(&source["spec"]["template"]["metadata"]["labels"]);
    pod_labels.extend(selector.clone());
    let name = RouteName { kind: RouteKind::Rollout, name: json::name(rollout).to_owned() };
    let parts = [
        (WorkloadKind::Rollout, Some(json::name(rollout))),
        (WorkloadKind::Deployment, referenced_deployment(rollout)),
    ];
    let parts = parts.into_iter().filter_map(|(kind, name)| Some(Workload { kind, name: name?.to_owned() }));
    let release = Release {
        parts: parts.collect(),
        status: WorkloadStatus {
            uid: rollout["metadata"]["uid"].as_str().map(str::to_owned),
            images: fields::images(source),
            ..status(rollout, referenced.as_deref())
        },
        canary: canary(rollout, &name),
        declaration: argo_weights::declaration(rollout, &name, &selector),
        controller: Some(name),
        services: services(snapshot, namespace, rollout, &pod_labels)?,
        pod_groups: pod_groups(rollout, &selector),
        pod_selectors: vec![selector],
        pod_labels,
        ..Release::default()
    };
    Ok(builtin::with_karmadas_marks(release, rollout))
}

fn referenced_deployment(rollout: &Value) -> Option<&str> {
    let reference = &rollout["spec"]["workloadRef"];
    reference["name"].as_str().filter(|_| reference["kind"] == deployment::KIND.name)
}

/// The Rollout's pod selector. With a `workloadRef` only the Deployment may have one, which Argo copies to
/// the status as text.
fn selector(rollout: &Value, source: &Value) -> Labels {
    let terms = text(&rollout["status"]["selector"]).split(',').filter_map(|term| term.split_once('='));
    let in_status = terms
        .filter(|(key, _)| *key != HASH_LABEL && !key.ends_with('!'))
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    let in_specs = [rollout, source].map(|object| json::labels(&object["spec"]["selector"]["matchLabels"]));
    in_specs.into_iter().find(|labels| !labels.is_empty()).unwrap_or_else(|| in_status.collect())
}

fn pod_groups(rollout: &Value, selector: &Labels) -> Vec<PodGroup> {
    let of_hash = |key: &str| {
        Some(Members::Labelled(argo_weights::with_hash(selector, rollout["status"][key].as_str()?)))
    };
    let latest = of_hash("currentPodHash").map(|members| PodGroup::new(members, HASH_LABEL, None));
    let earlier = Members::OfReplicaSets { owner: json::name(rollout).to_owned(), hash_label: HASH_LABEL };
    latest.into_iter().chain(of_hash("stableRS").into_iter().chain([earlier]).map(PodGroup::old)).collect()
}

fn services(
    snapshot: &Snapshot,
    namespace: &str,
    rollout: &Value,
    labels: &Labels,
) -> Result<Vec<String>, Unread> {
    let strategy = &rollout["spec"]["strategy"];
    let (canary, router) = (&strategy["canary"], &strategy["canary"]["trafficRouting"]);
    let named = [
        &strategy["blueGreen"]["activeService"],
        &canary["stableService"],
        &canary["pingPong"]["pingService"],
        &canary["pingPong"]["pongService"],
        // The canary Service carries users' traffic only with a router. Otherwise it is for tests, like a
        // preview.
        if router.is_null() { &Value::Null } else { &canary["canaryService"] },
    ];
    let named: Vec<String> = named.into_iter().filter_map(Value::as_str).map(str::to_owned).collect();
    if !argo_weights::is_split_by_a_service(rollout) {
        return Ok(named);
    }
    let all = snapshot.once().list(SERVICES, namespace).if_permitted()?;
    let of_all_its_pods = all.iter().filter(|service| {
        let selector = json::labels(&service["spec"]["selector"]);
        !selector.is_empty() && has_labels(labels, &selector)
    });
    let others =
        of_all_its_pods.map(|service| json::name(service).to_owned()).filter(|name| !named.contains(name));
    Ok(others.chain(named.clone()).collect())
}

fn status(rollout: &Value, referenced: Option<&Value>) -> WorkloadStatus {
    let (spec, status) = (&rollout["spec"], &rollout["status"]);
    let abort = (status["abort"] == true).then(|| with_message("Argo aborted it".to_owned(), status));
    let (position, is_waiting) = position(rollout);
    let obstacle = match text(&status["phase"]) {
        _ if !is_observed(rollout, referenced) => Some(Obstacle::NotObserved),
        _ if abort.is_some() => abort.clone().map(Obstacle::Aborted),
        "Healthy" => None,
        "Degraded" => Some(Obstacle::Degraded(with_message("Argo has given up on it".to_owned(), status))),
        "Paused" => Some(Obstacle::Waiting(format!(
            "{}; `kubectl argo rollouts promote {}` continues it",
            with_message(format!("Argo has paused it{position}"), status),
            json::name(rollout)
        ))),
        _ if is_waiting => Some(Obstacle::Waiting(format!("Argo waits for an analysis{position}"))),
        _ => Some(Obstacle::Progressing(with_message(format!("Argo is releasing it{position}"), status))),
    };
    WorkloadStatus {
        revision: fields::annotation(rollout, "rollout.argoproj.io/revision").map(str::to_owned),
        obstacle,
        step: step(rollout),
        abort,
        keeps_old_pods: scale_down_delay(rollout) > LONGEST_AWAITED_DELAY,
        wants_no_pods: spec["replicas"] == 0,
        ..WorkloadStatus::default()
    }
}

/// A change of the referenced Deployment leaves the Rollout's own generation as it is.
fn is_observed(rollout: &Value, referenced: Option<&Value>) -> bool {
    let seen = text(&rollout["status"]["workloadObservedGeneration"]).parse::<i64>().ok();
    let latest = referenced.map(|deployment| fields::count(&deployment["metadata"]["generation"]));
    argo_weights::is_observed(rollout) && seen.zip(latest).is_none_or(|(seen, latest)| seen >= latest)
}

/// ` at step 2 of 5`, and whether an analysis or an experiment is what the release waits for.
fn position(rollout: &Value) -> (String, bool) {
    let steps = json::items(&rollout["spec"]["strategy"]["canary"]["steps"]).len();
    let (position, step) = match current_step(rollout) {
        Some((index, step)) => (format!(" at step {} of {steps}", index + 1), step),
        None => (String::new(), &Value::Null),
    };
    let blue_green = &rollout["status"]["blueGreen"];
    let is_running = |key: &str| matches!(text(&blue_green[key]["status"]), "Pending" | "Running");
    let is_waiting = ["analysis", "experiment"].into_iter().any(|key| !step[key].is_null())
        || ["prePromotionAnalysisRunStatus", "postPromotionAnalysisRunStatus"].into_iter().any(is_running);
    (position, is_waiting)
}

fn current_step(rollout: &Value) -> Option<(usize, &Value)> {
    let index = usize::try_from(rollout["status"]["currentStepIndex"].as_u64()?).ok()?;
    Some((index, rollout["spec"]["strategy"]["canary"]["steps"].get(index)?))
}

/// `None` between releases, where scaling is no step.
fn step(rollout: &Value) -> Option<ControllerStep> {
    let (status, blue_green) = (&rollout["status"], &rollout["spec"]["strategy"]["blueGreen"]);
    let has_old_pods = fields::count(&status["replicas"]) > fields::count(&status["updatedReplicas"]);
    let planned = match current_step(rollout) {
        _ if !is_under_way(rollout) => Some(
            Some(scale_down_delay(rollout))
                .filter(|delay| has_old_pods && *delay <= LONGEST_AWAITED_DELAY)?,
        ),
        Some((_, step)) => fields::duration(&step["pause"]["duration"]),
        None => fields::duration(&blue_green["autoPromotionSeconds"]).filter(|_| status["phase"] == "Paused"),
    };
    let marks = ["/currentPodHash", "/stableRS", "/currentStepIndex", "/blueGreen/activeSelector"];
    let mut id: Vec<String> =
        marks.iter().filter_map(|mark| status.pointer(mark)).map(Value::to_string).collect();
    // A blue-green release has no steps of its own. Its pause begins once the preview is ready.
    id.extend((!blue_green.is_null() && status["phase"] == "Paused").then(|| "paused".to_owned()));
    Some(ControllerStep { id: id.join(" "), planned: planned.unwrap_or_default() })
}

fn scale_down_delay(rollout: &Value) -> Duration {
    let strategy = &rollout["spec"]["strategy"];
    let mut delays = ["canary", "blueGreen"].into_iter().map(|kind| &strategy[kind]["scaleDownDelaySeconds"]);
    delays.find_map(fields::duration).unwrap_or(USUAL_SCALE_DOWN_DELAY)
}

/// Whether the latest revision is not the stable one yet.
fn is_under_way(rollout: &Value) -> bool {
    rollout["status"]["currentPodHash"] != rollout["status"]["stableRS"]
}

fn canary(rollout: &Value, name: &RouteName) -> Option<Canary> {
    let blue_green = &rollout["spec"]["strategy"]["blueGreen"];
    let (role, cure) = match blue_green["previewService"].as_str() {
        Some(service) => {
            ("preview", format!("probe its own Service, with `http://{service} --service {service}`"))
        }
        None if blue_green.is_null() => ("canary", "ask after a setWeight step above 0".to_owned()),
        None => ("preview", "ask after the promotion, in postPromotionAnalysis".to_owned()),
    };
    // A first release has no stable revision beside it.
    (is_under_way(rollout) && rollout["status"]["stableRS"].is_string())
        .then(|| Canary { name: format!("the {role} of {name}"), cure })
}

fn with_message(sentence: String, status: &Value) -> String {
    match text(&status["message"]) {
        "" => sentence,
        message => format!("{sentence} ({message})"),
    }
}
