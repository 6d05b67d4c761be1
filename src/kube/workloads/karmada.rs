//! Where Karmada places a workload, and whether a member has received the latest release.
//!
//! A member that a release never reached looks complete and healthy by itself.

use std::collections::BTreeSet;

use serde_json::Value;

use super::builtin;
use super::fields::{self, count};
use super::release::Release;
use crate::kube::cache::{Kind, Object, Optional, Query, Snapshot, Unread};
use crate::kube::routes::json::{self, text};
use crate::model::plan::Workload;
use crate::model::rollout::{Obstacle, WorkloadStatus};

const BINDINGS: Kind = Kind::new("work.karmada.io/v1alpha2", "ResourceBinding", "resourcebindings");
const EVENTS: Kind = Kind::new("v1", "Event", "events");

#[derive(Debug, thiserror::Error)]
pub enum PlacementError {
    #[error("Karmada has no {workload} in namespace {namespace}")]
    NoTemplate { workload: Workload, namespace: String },
    #[error(
        "{workload} has no ResourceBinding {namespace}/{}; a PropagationPolicy must select it, and --karmada must \
         name the control plane",
        workload.binding_name()
    )]
    NoBinding { workload: Workload, namespace: String },
    #[error(
        "{workload} is placed in no member; `kubectl describe resourcebinding {} --namespace {namespace}` shows why",
        workload.binding_name()
    )]
    Unplaced { workload: Workload, namespace: String },
}

/// The members' names, in order. Never empty.
pub fn members(
    control_plane: &Snapshot,
    namespace: &str,
    workload: &Workload,
) -> Result<Result<Vec<String>, PlacementError>, Unread> {
    Ok(Placement::read(control_plane, namespace, workload)?.and_then(|placement| {
        Some(placement.members()).filter(|members| !members.is_empty()).ok_or_else(|| {
            PlacementError::Unplaced { workload: workload.clone(), namespace: namespace.to_owned() }
        })
    }))
}

/// Whether Karmada has tried to place the workload, and failed.
pub fn is_unschedulable(
    control_plane: &Snapshot,
    namespace: &str,
    workload: &Workload,
) -> Result<bool, Unread> {
    let obstacle = Placement::read(control_plane, namespace, workload)?
        .ok()
        .and_then(|placement| placement.unscheduled());
    Ok(matches!(obstacle, Some(Obstacle::Unschedulable { .. })))
}

/// Follows the delivery of releases to one member.
#[derive(Debug, Default)]
pub struct Delivery {
    /// The failed overrides at the first reading, which say nothing of this run: each event's name and count.
    earlier_failures: Option<BTreeSet<(String, i64)>>,
}

impl Delivery {
    /// The status of the member's `copy`, with whatever keeps the release from reaching it.
    pub fn status(
        &mut self,
        control_plane: &Snapshot,
        namespace: &str,
        workload: &Workload,
        member: &str,
        copy: Option<&Release>,
    ) -> Result<Result<WorkloadStatus, PlacementError>, Unread> {
        let placement = match Placement::read(control_plane, namespace, workload)? {
            Ok(placement) => placement,
            Err(error) => return Ok(Err(error)),
        };
        let uid = text(&placement.template["metadata"]["uid"]);
        let events = control_plane
            .select(Query::all(EVENTS, namespace).field("involvedObject.uid", uid))
            .or_absent()?;
        let failed_override = self.failed_override(&events).map(Obstacle::OverrideFailed);
        let (members, latest) = (placement.members(), count(&placement.template["metadata"]["generation"]));
        let received = copy.map_or(0, |copy| copy.template_generation);
        let own = copy.map(|copy| copy.status.clone()).unwrap_or_default();
        let obstacle = (placement.unscheduled())
            .or_else(|| members.iter().all(|placed| placed != member).then_some(Obstacle::NotPlacedHere))
            .or(failed_override)
            .or((received < latest || copy.is_none()).then_some(Obstacle::NotDelivered { received, latest }))
            .or(own.obstacle);
        Ok(Ok(WorkloadStatus { obstacle, members, ..own }))
    }

    /// A change of an override alone moves no generation, so only its event shows that it failed.
    fn failed_override(&mut self, events: &[Object]) -> Option<String> {
        let with_reason = |reason: &'static str| events.iter().filter(move |event| event["reason"] == reason);
        let failures = || with_reason("ApplyOverridePolicyFailed");
        let identity = |event: &Object| (json::name(event).to_owned(), count(&event["count"]));
        let earlier = self.earlier_failures.get_or_insert_with(|| failures().map(identity).collect());
        // The timestamp is RFC 3339 in UTC, so it sorts as text.
        let time = |event: &Object| event["lastTimestamp"].as_str().map(str::to_owned);
        let last_success = with_reason("SyncWorkSucceed").map(time).max();
        let standing =
            failures().find(|event| !earlier.contains(&identity(event)) && Some(time(event)) >= last_success);
        standing.map(|event| text(&event["message"]).to_owned())
    }
}

struct Placement {
    template: Object,
    binding: Object,
}

impl Placement {
    fn read(
        control_plane: &Snapshot,
        namespace: &str,
        workload: &Workload,
    ) -> Result<Result<Self, PlacementError>, Unread> {
        let template = control_plane.get(builtin::kind(workload.kind), namespace, &workload.name);
        let binding = control_plane.get(BINDINGS, namespace, &workload.binding_name());
        let (workload, namespace) = (workload.clone(), namespace.to_owned());
        let Some(template) = template? else {
            return Ok(Err(PlacementError::NoTemplate { workload, namespace }));
        };
        Ok(binding?
            .map(|binding| Self { template, binding })
            .ok_or(PlacementError::NoBinding { workload, namespace }))
    }

    fn members(&self) -> Vec<String> {
        let clusters = json::items(&self.binding["spec"]["clusters"]).iter();
        let names: BTreeSet<&str> = clusters.map(|cluster| text(&cluster["name"])).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    /// When scheduling fails, the members still get the new template, with their old replica counts.
    fn unscheduled(&self) -> Option<Obstacle> {
        let binding: &Value = &self.binding;
        let is_seen = count(&binding["status"]["schedulerObservedGeneration"])
            >= count(&binding["metadata"]["generation"]);
        let clusters = json::items(&binding["spec"]["clusters"]).iter();
        let placed = clusters.map(|cluster| count(&cluster["replicas"])).fold(0, i64::saturating_add);
        // A return to the count that is placed already needs no scheduling, so the failure is never cleared.
        let is_undone = is_seen && placed > 0 && binding["spec"]["replicas"] == placed;
        let scheduled = fields::condition(binding, "Scheduled");
        if scheduled["status"] == "False" && !is_undone {
            let [reason, message] = ["reason", "message"].map(|key| text(&scheduled[key]).to_owned());
            return Some(Obstacle::Unschedulable { reason, message });
        }
        (!is_seen).then_some(Obstacle::NotScheduled)
    }
}
