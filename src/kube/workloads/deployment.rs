//! A Deployment. Of Kubernetes' own kinds, only it says when it has given up.

use serde_json::Value;

use super::fields::{self, PodCounts};
use super::release::{Members, PodGroup, Release};
use crate::kube::cache::Kind;
use crate::kube::routes::json;
use crate::model::rollout::{Obstacle, WorkloadStatus};

pub const KIND: Kind = Kind::new("apps/v1", "Deployment", "deployments");
const HASH_LABEL: &str = "pod-template-hash";

pub fn release(deployment: &Value) -> Release {
    let counts = PodCounts::of_replicas(deployment);
    let status = WorkloadStatus {
        revision: fields::annotation(deployment, "deployment.kubernetes.io/revision").map(str::to_owned),
        obstacle: counts.obstacle(deployment).map(|shortfall| with_its_cause(shortfall, deployment)),
        wants_no_pods: counts.wanted == 0,
        ..WorkloadStatus::default()
    };
    // An undo with no overlap of old and new pods leaves the condition as it was, with the hash of the revision before.
    let new_after =
        fields::updated_at(deployment, "Progressing").filter(|_| counts.existing == counts.updated);
    let pods = PodGroup::new(pods(json::name(deployment)), HASH_LABEL, latest_hash(deployment));
    Release::new(deployment, status, PodGroup { new_after, ..pods })
}

pub(super) fn pods(name: &str) -> Members {
    Members::OfReplicaSets { owner: name.to_owned(), hash_label: HASH_LABEL }
}

fn with_its_cause(shortfall: Obstacle, deployment: &Value) -> Obstacle {
    let refusal = fields::condition(deployment, "ReplicaFailure");
    match shortfall {
        Obstacle::NotObserved => shortfall,
        _ if fields::condition(deployment, "Progressing")["reason"] == "ProgressDeadlineExceeded" => {
            Obstacle::DeadlineExceeded
        }
        _ if refusal["status"] == "True" => {
            Obstacle::CannotCreate(json::text(&refusal["message"]).to_owned())
        }
        _ => shortfall,
    }
}

/// The condition's message quotes the latest ReplicaSet, which saves the right to read ReplicaSets:
/// `ReplicaSet "web-5d8f7" is progressing.`
fn latest_hash(deployment: &Value) -> Option<&str> {
    let replica_set =
        json::text(&fields::condition(deployment, "Progressing")["message"]).split('"').nth(1)?;
    replica_set.strip_prefix(json::name(deployment))?.strip_prefix('-')
}
