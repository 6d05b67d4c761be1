//! What every kind of workload is read into.

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;

use super::fields;
use crate::kube::cache::{Labels, has_labels};
use crate::kube::objects::Pod;
use crate::kube::pod_settings;
use crate::kube::routes::{Declaration, json};
use crate::model::plan::Workload;
use crate::model::replica::Role;
use crate::model::rollout::{Canary, WorkloadStatus};
use crate::model::route::RouteName;

#[derive(Clone, Debug, Default)]
pub struct Release {
    pub status: WorkloadStatus,
    pub canary: Option<Canary>,
    /// The Rollout or Canary that runs the release.
    pub controller: Option<RouteName>,
    /// The workloads that the controller releases as one. Empty without a controller.
    pub parts: Vec<Workload>,
    /// The weights, where the controller's status has them for certain. Otherwise they are on the route.
    pub declaration: Option<Declaration>,
    /// Together they select its pods, new and old.
    pub pod_selectors: Vec<Labels>,
    /// The labels of the pod template. Empty if only the controller's Services lead to the pods.
    pub pod_labels: Labels,
    /// The Services that its controller names for users' traffic, the main one first.
    pub services: Vec<String>,
    /// Whether this is a template on a Karmada control plane, where it has no pods.
    pub is_karmada_template: bool,
    /// The generation of the Karmada template that a member's copy was made from.
    pub(super) template_generation: i64,
    /// The status if Flagger, which looks idle, has not yet noticed the template. `None` if it has nothing to notice.
    pub(super) if_unnoticed: Option<WorkloadStatus>,
    /// The first that has a pod gives its role.
    pub(super) pod_groups: Vec<PodGroup>,
}

/// Some of a release's pods.
#[derive(Clone, Debug)]
pub(super) struct PodGroup {
    pub members: Members,
    /// The labels of those that are new. `None` if none is.
    pub new: Option<Labels>,
    /// Pods that were created after this time are new too, whatever their labels.
    pub new_after: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub(super) enum Members {
    OwnedBy {
        kind: &'static str,
        name: String,
    },
    /// A ReplicaSet is named after its owner and the hash in this label.
    OfReplicaSets {
        owner: String,
        hash_label: &'static str,
    },
    Labelled(Labels),
}

impl Release {
    /// Reads an object that has a selector and a pod template in its spec.
    pub(super) fn new(object: &Value, status: WorkloadStatus, pods: PodGroup) -> Self {
        let spec = &object["spec"];
        let selector = json::labels(&spec["selector"]["matchLabels"]);
        let images = fields::images(object);
        let uid = object["metadata"]["uid"].as_str().map(str::to_owned);
        Self {
            status: WorkloadStatus { uid, images, settings: pod_settings::of_workload(object), ..status },
            pod_selectors: vec![selector],
            pod_labels: json::labels(&spec["template"]["metadata"]["labels"]),
            pod_groups: vec![pods],
            ..Self::default()
        }
    }

    /// `None` if the pod is not one of its own.
    pub fn role(&self, pod: &Pod) -> Option<Role> {
        let group = self.pod_groups.iter().find(|group| group.members.include(pod))?;
        let times = pod.metadata.creation_timestamp.as_ref().zip(group.new_after);
        let is_recent = times.is_some_and(|(created, new_after)| created.0 > new_after);
        let is_new = group.new.as_ref().is_some_and(|labels| is_recent || has_labels(pod.labels(), labels));
        Some(if is_new { Role::New } else { Role::Old })
    }
}

impl PodGroup {
    /// Pods whose `label` has the value `latest` are new. If that value is unknown, any pod may be.
    pub fn new(members: Members, label: &str, latest: Option<&str>) -> Self {
        Self {
            members,
            new: Some(latest.map(|value| (label.to_owned(), value.to_owned())).into_iter().collect()),
            new_after: None,
        }
    }

    pub fn old(members: Members) -> Self {
        Self { members, new: None, new_after: None }
    }
}

impl Members {
    fn include(&self, pod: &Pod) -> bool {
        let is_owned_by = |kind: &str, name: &str| {
            pod.owner_references().iter().any(|owner| owner.kind == kind && owner.name == name)
        };
        match self {
            Self::OwnedBy { kind, name } => is_owned_by(kind, name),
            Self::OfReplicaSets { owner, hash_label } => pod
                .labels()
                .get(*hash_label)
                .is_some_and(|hash| is_owned_by("ReplicaSet", &format!("{owner}-{hash}"))),
            Self::Labelled(labels) => has_labels(pod.labels(), labels),
        }
    }
}
