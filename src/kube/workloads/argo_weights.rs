//! The weights in the status of Argo's Rollout, whichever router carries them out.

use serde_json::Value;

use crate::kube::cache::Labels;
use crate::kube::routes::json::{self, items, text};
use crate::kube::routes::{Declaration, Destination, shares};
use crate::model::route::{RouteFault, RouteName};

pub const HASH_LABEL: &str = "rollouts-pod-template-hash";

/// The weights for any request that reaches the Rollout. `None` if they depend on which Service gets the
/// request.
pub fn declaration(rollout: &Value, name: &RouteName, selector: &Labels) -> Option<Declaration> {
    let (destinations, fault) = match destinations(rollout, selector).and_then(shares) {
        _ if is_split_by_a_service(rollout) => return None,
        Ok(destinations) => (destinations, fault(rollout)),
        Err(doubt) => (Vec::new(), Some(RouteFault::Unreadable(doubt))),
    };
    Some(Declaration { destinations, fault, origins: vec![name.clone()] })
}

/// Whether the split depends on the Service. With no router, a `stableService` has only the stable pods,
/// while another Service may have all.
pub fn is_split_by_a_service(rollout: &Value) -> bool {
    let canary = &rollout["spec"]["strategy"]["canary"];
    canary["trafficRouting"].is_null() && canary["stableService"].is_string()
}

/// Argo writes the generation as a text.
pub fn is_observed(rollout: &Value) -> bool {
    rollout["status"]["observedGeneration"] == rollout["metadata"]["generation"].to_string().as_str()
}

pub fn with_hash(selector: &Labels, hash: &str) -> Labels {
    selector.clone().into_iter().chain([(HASH_LABEL.to_owned(), hash.to_owned())]).collect()
}

fn destinations(rollout: &Value, selector: &Labels) -> Result<Vec<Destination>, String> {
    let (strategy, status) = (&rollout["spec"]["strategy"], &rollout["status"]);
    let pods = |name, labels, weight| Destination {
        name,
        service: None,
        labels,
        ..Destination::service("", weight)
    };
    // Argo moves the Services' selectors from one ReplicaSet to the next, and with `pingPong` swaps the
    // Services themselves, so pods go by their hash.
    let replica_set = |role: &str, hash: &Value, weight: f64| {
        let hash = hash.as_str().ok_or_else(|| format!("its status names no {role} ReplicaSet"))?;
        Ok(pods(format!("the {role} ReplicaSet {hash}"), with_hash(selector, hash), weight))
    };
    let weights = &status["canary"]["weights"];
    if !strategy["blueGreen"].is_null() {
        // The preview gets no traffic, but its pods show whether the release is under way or stuck.
        let (active, latest) = (&status["blueGreen"]["activeSelector"], &status["currentPodHash"]);
        let preview = (latest.is_string() && latest != active).then(|| replica_set("preview", latest, 0.0));
        [replica_set("active", active, 1.0)].into_iter().chain(preview).collect()
    } else if strategy["canary"]["trafficRouting"].is_null() {
        if selector.is_empty() {
            return Err("it has no router, and no matchLabels by which to count its pods".to_owned());
        }
        Ok(vec![pods("its Service".to_owned(), selector.clone(), 1.0)])
    } else if weights.is_null() {
        Ok(vec![replica_set("stable", &status["stableRS"], 1.0)?])
    } else {
        let own = [("stable", "stableRS"), ("canary", "currentPodHash")].map(|(role, fallback)| {
            let hash = weights[role].get("podTemplateHash").unwrap_or(&status[fallback]);
            replica_set(role, hash, json::weight(&weights[role]["weight"], 0)?)
        });
        let experiments = items(&weights["additional"]).iter().map(|experiment| {
            Ok(Destination::service(
                text(&experiment["serviceName"]),
                json::weight(&experiment["weight"], 0)?,
            ))
        });
        own.into_iter().chain(experiments).collect()
    }
}

fn fault(rollout: &Value) -> Option<RouteFault> {
    let status = &rollout["status"];
    if !is_observed(rollout) {
        Some(RouteFault::Unconfirmed(format!(
            "Argo has not observed generation {}",
            rollout["metadata"]["generation"]
        )))
    } else if status["phase"] == "Degraded" {
        Some(RouteFault::Rejected(format!("it is Degraded ({})", text(&status["message"]))))
    } else {
        None
    }
}
