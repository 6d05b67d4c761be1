//! Reads the workload that `-w` names, and looks for what may have been meant when there is none.

use serde_json::Value;

use super::error::{Cause, Gap};
use crate::config::nearest;
use crate::kube::cache::{Kind, Optional, Query, Snapshot, Unread};
use crate::kube::routes::json;
use crate::kube::workloads::karmada::{self, PlacementError};
use crate::kube::workloads::{self, Release};
use crate::model::plan::{Workload, WorkloadKind};
use crate::model::wording::some_of;

const NAMESPACES: Kind = Kind::new("v1", "Namespace", "namespaces");

pub fn release(snapshot: &Snapshot, namespace: &str, workload: &Workload) -> Result<Release, Cause> {
    workloads::release(snapshot, namespace, workload)?.ok_or_else(|| missing(snapshot, namespace, workload))
}

/// The Karmada members that the workload is placed in, in order. Never empty.
pub fn members(control_plane: &Snapshot, namespace: &str, workload: &Workload) -> Result<Vec<String>, Cause> {
    karmada::members(control_plane, namespace, workload)?.map_err(|error| match error {
        PlacementError::NoTemplate { .. } => missing(control_plane, namespace, workload),
        other => Cause::unresolved(other.to_string(), []),
    })
}

pub fn missing(snapshot: &Snapshot, namespace: &str, workload: &Workload) -> Cause {
    Surroundings::list(&snapshot.once(), namespace, workload).map_or_else(Cause::from, |surroundings| {
        let cure = surroundings.cure(namespace, workload);
        let first_install = "if the command creates it, add --deploy-anyway".to_owned();
        Cause::unresolved(format!("there is no {workload} in namespace {namespace}; {cure}"), [first_install])
            .for_lack_of(Gap::NoWorkload)
    })
}

/// What exists near a missing workload. A list is empty if the account may not read it.
#[derive(Default)]
struct Surroundings {
    /// The workloads of the namespace, of every kind.
    neighbours: Vec<Workload>,
    /// The namespaces that have a workload of this kind and name.
    homes: Vec<String>,
    namespaces: Vec<String>,
}

impl Surroundings {
    fn list(snapshot: &Snapshot, namespace: &str, workload: &Workload) -> Result<Self, Unread> {
        let list = |query, field: fn(&Value) -> &str| -> Result<Vec<String>, Unread> {
            Ok(snapshot.select(query).if_permitted()?.iter().map(|object| field(object).to_owned()).collect())
        };
        let names =
            WorkloadKind::ALL.map(|kind| list(Query::all(workloads::kind(kind), namespace), json::name));
        let namesakes = Query::all(workloads::kind(workload.kind), "").field("metadata.name", &workload.name);
        let (homes, namespaces) =
            (list(namesakes, json::namespace), list(Query::all(NAMESPACES, ""), json::name));
        let mut neighbours = Vec::new();
        for (kind, names) in WorkloadKind::ALL.into_iter().zip(names) {
            neighbours.extend(names?.into_iter().map(|name| Workload { kind, name }));
        }
        Ok(Self { neighbours, homes: homes?, namespaces: namespaces? })
    }

    fn cure(&self, namespace: &str, workload: &Workload) -> String {
        let names: Vec<&str> = self.neighbours.iter().map(|neighbour| neighbour.name.as_str()).collect();
        let named = |name: &str| self.neighbours.iter().find(|neighbour| neighbour.name == name);
        if let Some(other_kind) = named(&workload.name) {
            format!("did you mean --workload {other_kind}?")
        } else if let [home] = self.homes.as_slice() {
            format!("did you mean --workload {home}/{workload}?")
        } else if !self.homes.is_empty() {
            format!("choose a --namespace that has one: {}", some_of(&self.homes))
        } else if let Some(similar) = nearest(&workload.name, &names).and_then(named) {
            format!("did you mean --workload {similar}?")
        } else if !names.is_empty() {
            format!("choose from {}", some_of(self.neighbours.iter().map(ToString::to_string)))
        } else if self.namespaces.is_empty() || self.namespaces.iter().any(|known| known == namespace) {
            "check --workload, --namespace and --context".to_owned()
        } else {
            let similar =
                nearest(namespace, &self.namespaces).map_or_else(|| some_of(&self.namespaces), str::to_owned);
            format!("there is no such namespace either, so give --namespace one that exists: {similar}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cure_names_what_came_closest() {
        let workload = |kind, name: &str| Workload { kind, name: name.to_owned() };
        let beside =
            |kind, name| Surroundings { neighbours: vec![workload(kind, name)], ..Surroundings::default() };
        for (surroundings, cure) in [
            (beside(WorkloadKind::StatefulSet, "cart"), "--workload statefulset/cart?"),
            (beside(WorkloadKind::Deployment, "carts"), "--workload deployment/carts?"),
            (beside(WorkloadKind::DaemonSet, "logs"), "choose from daemonset/logs"),
            (
                Surroundings { homes: vec!["eu".into()], ..Surroundings::default() },
                "--workload eu/deployment/cart?",
            ),
            (Surroundings { namespaces: vec!["shops".into()], ..Surroundings::default() }, "exists: shops"),
            (Surroundings::default(), "check --workload, --namespace and --context"),
        ] {
            let said = surroundings.cure("shop", &workload(WorkloadKind::Deployment, "cart"));
            assert!(said.contains(cure), "{said}");
        }
    }
}
