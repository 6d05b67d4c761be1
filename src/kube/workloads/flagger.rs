//! Flagger's Canary. The workload that it targets is the canary, and is scaled to nothing between releases.
//! A copy of it, the primary, serves users and takes the new template once the analysis has passed.
//!
//! The weights are read from the route: the Canary's own are 0 at times when the route still splits.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::SignedDuration;
use serde_json::Value;

use super::fields::{self, count};
use super::release::{PodGroup, Release};
use super::{builtin, daemon_set, deployment};
use crate::kube::cache::{Kind, Labels, Optional, SERVICES, Snapshot, Unread};
use crate::kube::routes::json::{self, text};
use crate::model::plan::{Workload, WorkloadKind};
use crate::model::rollout::{Canary, ControllerStep, Obstacle, WorkloadStatus};
use crate::model::route::{RouteKind, RouteName};
use crate::model::wording::shell_word;

pub const CANARIES: Kind = Kind::new("flagger.app/v1beta1", "Canary", "canaries");
const PRIMARY: &str = "-primary";
const CANARY: &str = "-canary";
const USUAL_INTERVAL: Duration = Duration::from_secs(60);
/// Flagger scales a failed canary down, which Kubernetes notes as progress of the Deployment a moment later.
const TIME_TO_SCALE_DOWN: SignedDuration = SignedDuration::from_secs(2);

pub fn controls(canary: &Value, workload: &Workload) -> bool {
    target(canary).as_ref() == Some(workload)
}

/// The release without a status, for an account that may read no Deployment. The route need not lead to the
/// canary's pods, so they are found through the canary's own Service.
pub fn as_a_route(snapshot: &Snapshot, namespace: &str, canary: &Value) -> Result<Release, Unread> {
    let service =
        snapshot.once().get(SERVICES, namespace, &format!("{}{CANARY}", apex(canary))).if_permitted()?;
    let selector = service.map(|service| json::labels(&service["spec"]["selector"]));
    Ok(Release {
        pod_selectors: selector.into_iter().filter(|labels| !labels.is_empty()).collect(),
        ..outline(canary)
    })
}

/// What the Canary alone tells: its Services, its pods, and whether one is being tried out.
fn outline(canary: &Value) -> Release {
    let name = RouteName { kind: RouteKind::Canary, name: json::name(canary).to_owned() };
    let target_name = text(&canary["spec"]["targetRef"]["name"]);
    let apex = apex(canary);
    let pods = match target(canary).map(|target| target.kind) {
        Some(WorkloadKind::DaemonSet) => daemon_set::pods,
        _ => deployment::pods,
    };
    Release {
        canary: is_on_trial(canary)
            .then(|| Canary { name: format!("the canary of {name}"), cure: cure(canary, apex) }),
        controller: Some(name),
        services: ["", PRIMARY, CANARY].map(|suffix| format!("{apex}{suffix}")).into(),
        pod_groups: vec![
            PodGroup { new: Some(Labels::new()), ..PodGroup::old(pods(target_name)) },
            PodGroup::old(pods(&format!("{target_name}{PRIMARY}"))),
        ],
        ..Release::default()
    }
}

pub fn release(snapshot: &Snapshot, namespace: &str, canary: &Value) -> Result<Release, Unread> {
    let outline = outline(canary);
    let Some(target) = target(canary) else { return Ok(outline) };
    let primary = Workload { name: format!("{}{PRIMARY}", target.name), ..target.clone() };
    let parts = [target, primary];
    let [target, primary] = parts.each_ref().map(|workload| Part::read(snapshot, namespace, workload));
    let (target, mut primary) = (target?, primary?);
    // The phase of the last release lingers until Flagger's next tick. Its hash of the template cannot be
    // worked out here, so a new template is one that differs from the primary's and came after that phase began.
    let may_be_unnoticed = is_at_rest(canary) && target.template() != primary.template();
    let is_unnoticed = may_be_unnoticed && has_changed_in_this_phase(canary, &target);
    let if_unnoticed = may_be_unnoticed.then(|| status(canary, &target, &primary, true));
    let status = status(canary, &target, &primary, is_unnoticed);
    let has_promoted = matches!(phase(canary), "Initialized" | "Promoting" | "Finalising" | "Succeeded");
    if !has_promoted || is_unnoticed {
        primary.release.pod_groups.iter_mut().for_each(|group| group.new = None);
    }
    let (target, primary) = (target.release, primary.release);
    Ok(Release {
        status,
        if_unnoticed,
        parts: parts.into(),
        pod_selectors: [target.pod_selectors, primary.pod_selectors].concat(),
        pod_groups: [target.pod_groups, primary.pod_groups].concat(),
        is_karmada_template: target.is_karmada_template,
        template_generation: target.template_generation,
        ..outline
    })
}

/// The target's revision when Flagger came to rest. Kubernetes notes no time when a Deployment with no pods goes
/// back to an earlier template, so only a change of revision shows that Flagger has a release to begin.
#[derive(Default)]
pub struct RevisionAtRest(Option<String>);

impl RevisionAtRest {
    pub fn correct(&mut self, release: &mut Release) {
        let WorkloadStatus { revision, step, .. } = &release.status;
        self.0 = self.0.take().or(revision.clone()).filter(|_| step.is_none());
        if let Some(unnoticed) = release.if_unnoticed.take().filter(|_| self.0 != *revision) {
            (release.status.obstacle, release.status.step) = (unnoticed.obstacle, unnoticed.step);
            // The first group is the target's.
            release.pod_groups.iter_mut().skip(1).for_each(|primary| primary.new = None);
        }
    }
}

/// The target or the primary. Both fields are empty until Flagger has made the primary.
struct Part {
    object: Value,
    release: Release,
}

impl Part {
    fn read(snapshot: &Snapshot, namespace: &str, workload: &Workload) -> Result<Self, Unread> {
        let object = snapshot.get(builtin::kind(workload.kind), namespace, &workload.name)?;
        let release = builtin::release(snapshot, namespace, workload)?.unwrap_or_default();
        Ok(Self { object: object.as_deref().cloned().unwrap_or_default(), release })
    }

    /// The pod template, less what Flagger changes in its copy and to scale a DaemonSet down.
    fn template(&self) -> String {
        let mut template = self.object["spec"]["template"].clone();
        for (map, key) in
            [("/metadata/annotations", "flagger-id"), ("/spec/nodeSelector", "flagger.app/scale-to-zero")]
        {
            let (parent, field) = map.rsplit_once('/').unwrap_or_default();
            let Some(parent) = template.pointer_mut(parent).and_then(Value::as_object_mut) else { continue };
            let mut entries = parent.get(field).map(json::labels).unwrap_or_default();
            entries.remove(key);
            parent.insert(field.to_owned(), entries.into_iter().collect());
        }
        template.sort_all_objects();
        template.to_string().replace(PRIMARY, "")
    }
}

fn target(canary: &Value) -> Option<Workload> {
    let reference = &canary["spec"]["targetRef"];
    let kinds = [WorkloadKind::Deployment, WorkloadKind::DaemonSet];
    let kind = kinds.into_iter().find(|&kind| reference["kind"] == builtin::kind(kind).name)?;
    Some(Workload { kind, name: text(&reference["name"]).to_owned() })
}

/// The name of the Service that users call, with which the other two begin.
fn apex(canary: &Value) -> &str {
    canary["spec"]["service"]["name"].as_str().unwrap_or(text(&canary["spec"]["targetRef"]["name"]))
}

fn phase(canary: &Value) -> &str {
    text(&canary["status"]["phase"])
}

fn is_at_rest(canary: &Value) -> bool {
    matches!(phase(canary), "Initialized" | "Succeeded" | "Failed")
}

fn status(canary: &Value, target: &Part, primary: &Part, is_unnoticed: bool) -> WorkloadStatus {
    let (phase, own) = (phase(canary), &canary["status"]);
    let lacks = |part: &Part, what: &str| {
        Some(Obstacle::Progressing(format!(
            "Flagger waits for the {what}: {}",
            part.release.status.obstacle.as_ref()?
        )))
    };
    let waiting = |what: &str| Some(Obstacle::Waiting(format!("Flagger {what}")));
    let abort = (phase == "Failed").then(|| {
        format!("Flagger rolled it back; `kubectl describe canary {}` shows why", json::name(canary))
    });
    let is_idle = is_at_rest(canary) && !is_unnoticed;
    let obstacle = match phase {
        _ if target.release.status.obstacle == Some(Obstacle::NotObserved) => Some(Obstacle::NotObserved),
        "Failed" if is_idle && target.template() != primary.template() => {
            abort.clone().map(Obstacle::Aborted)
        }
        _ if is_idle => primary.release.status.obstacle.clone(),
        _ if canary["spec"]["suspend"] == true => waiting("does not run it, as its Canary is suspended"),
        _ if is_unnoticed => waiting("has not begun to release the latest change"),
        "Waiting" => waiting("waits for a confirm-rollout hook"),
        "WaitingPromotion" => waiting("waits for a confirm-promotion hook"),
        "Progressing" => lacks(target, "canary").or_else(|| match count(&own["iterations"]) {
            0 => waiting(&format!("is analysing the canary, at a weight of {}", count(&own["canaryWeight"]))),
            iterations => waiting(&format!("is analysing the canary, in iteration {iterations}")),
        }),
        "Promoting" | "Finalising" => {
            lacks(primary, "primary").or_else(|| waiting("is finishing the promotion"))
        }
        _ => lacks(primary, "primary").or_else(|| waiting("has not initialized its Canary")),
    };
    let revision = revision(canary, target);
    let step = (!is_idle).then(|| ControllerStep {
        id: format!("{revision:?} {phase} {} {}", own["canaryWeight"], own["iterations"]),
        planned: fields::duration(&canary["spec"]["analysis"]["interval"]).unwrap_or(USUAL_INTERVAL),
    });
    let wants_no_pods = primary.release.status.wants_no_pods;
    WorkloadStatus { revision, obstacle, step, abort, wants_no_pods, ..WorkloadStatus::default() }
}

/// A change of a ConfigMap or a Secret is a release too, and leaves the target's own revision as it is.
fn revision(canary: &Value, target: &Part) -> Option<String> {
    let revision = target.release.status.revision.clone()?;
    let configs = json::labels(&canary["status"]["trackedConfigs"]);
    let mut hasher = DefaultHasher::new();
    configs.hash(&mut hasher);
    Some(if configs.is_empty() { revision } else { format!("{revision}+{:06x}", hasher.finish() >> 40) })
}

/// Whether the target has changed since the Canary's phase began. True if either time is missing.
fn has_changed_in_this_phase(canary: &Value, target: &Part) -> bool {
    let slack = if phase(canary) == "Failed" { TIME_TO_SCALE_DOWN } else { SignedDuration::ZERO };
    let times = fields::updated_at(&target.object, "Progressing").zip(fields::updated_at(canary, "Promoted"));
    times.is_none_or(|(changed, ended)| changed.duration_since(ended) >= slack)
}

/// Before its first weight or iteration, Flagger only asks whether the canary may get traffic.
fn is_on_trial(canary: &Value) -> bool {
    let has_begun = ["canaryWeight", "iterations"].into_iter().any(|key| count(&canary["status"][key]) > 0);
    phase(canary) == "WaitingPromotion" || (phase(canary) == "Progressing" && has_begun)
}

fn cure(canary: &Value, apex: &str) -> String {
    let matches = &canary["spec"]["analysis"]["match"];
    if json::items(matches).is_empty() {
        return format!("probe its own Service, with `http://{apex}-canary --service {apex}-canary`");
    }
    // What a cookie's match means depends on the router.
    let flag = |(name, test): (&String, &Value)| {
        let value = ["exact", "prefix", "suffix"].into_iter().find_map(|key| test[key].as_str())?;
        (!name.eq_ignore_ascii_case("cookie"))
            .then(|| format!(" -H {}", shell_word(&format!("{name}: {value}"))))
    };
    let flags = json::items(matches).iter().find_map(|one| {
        json::entries(&one["headers"]).map(flag).collect::<Option<String>>().filter(|flags| !flags.is_empty())
    });
    format!("send requests that fit its analysis.match, with{}", flags.as_deref().unwrap_or(" -H"))
}
