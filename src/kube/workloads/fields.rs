//! Fields that several kinds of workload have.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::kube::routes::json;
use crate::model::limits;
use crate::model::rollout::Obstacle;

/// A count of 0 is left out.
pub fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// The images of the object's pod template.
pub fn images(object: &Value) -> Vec<String> {
    let containers = json::items(&object["spec"]["template"]["spec"]["containers"]);
    containers.iter().map(|container| json::text(&container["image"]).to_owned()).collect()
}

/// `null` if the status has none of that type.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = json::items(&object["status"]["conditions"]).iter();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// When that condition was last written.
pub fn updated_at(object: &Value, kind: &str) -> Option<Timestamp> {
    condition(object, kind)["lastUpdateTime"].as_str()?.parse().ok()
}

/// Whether the status is about the latest spec.
pub fn is_observed(object: &Value) -> bool {
    count(&object["status"]["observedGeneration"]) >= count(&object["metadata"]["generation"])
}

/// A number of seconds, or a text such as `1m30s`.
pub fn duration(value: &Value) -> Option<Duration> {
    let text = json::text(value);
    let seconds = value.as_u64().or_else(|| text.parse().ok()).map(Duration::from_secs);
    let duration = seconds.or_else(|| text.parse::<SignedDuration>().ok()?.try_into().ok())?;
    Some(duration.min(limits::DURATION))
}

/// How many pods a controller wants, and how many it has.
pub struct PodCounts {
    pub wanted: i64,
    pub to_update: i64,
    pub existing: i64,
    pub updated: i64,
    pub available: i64,
}

impl PodCounts {
    /// Reads the counts from the fields that Deployments and StatefulSets use.
    pub fn of_replicas(object: &Value) -> Self {
        let (wanted, status) = (object["spec"]["replicas"].as_i64().unwrap_or(1), &object["status"]);
        Self {
            wanted,
            to_update: wanted,
            existing: count(&status["replicas"]),
            updated: count(&status["updatedReplicas"]),
            available: count(&status["availableReplicas"]),
        }
    }

    /// What the object's rollout still lacks.
    pub fn obstacle(&self, object: &Value) -> Option<Obstacle> {
        let (&Self { wanted, to_update, existing, updated, available }, spec) = (self, &object["spec"]);
        Some(match () {
            () if !is_observed(object) => Obstacle::NotObserved,
            () if updated < to_update && spec["paused"] == true => Obstacle::Paused,
            () if updated < to_update && spec["updateStrategy"]["type"] == "OnDelete" => Obstacle::OnDelete,
            () if updated < to_update => Obstacle::Updating { updated, wanted: to_update },
            () if existing > wanted => Obstacle::OldPods,
            () if available < wanted => Obstacle::Unavailable { available, wanted },
            () => return None,
        })
    }
}
