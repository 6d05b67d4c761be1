//! Reads each kind of workload, and each controller that releases one: is the release over, has it failed, and
//! which pods are new? All of it is pure.

mod argo;
mod argo_weights;
mod builtin;
mod daemon_set;
mod deployment;
mod fields;
mod flagger;
pub mod karmada;
mod release;
mod stateful_set;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::builtin::kind;
pub use self::flagger::RevisionAtRest;
pub use self::release::Release;
use super::cache::{Kind, Object, Optional, Query, Snapshot, Unread};
use super::routes::json;
use crate::model::plan::{Workload, WorkloadKind};
use crate::model::route::{RouteKind, RouteName};

/// A controller that takes over the release of a workload of Kubernetes' own.
struct Controller {
    kind: Kind,
    controls: fn(&Value, &Workload) -> bool,
    release: fn(&Snapshot, &str, &Value) -> Result<Release, Unread>,
}

const CONTROLLERS: [Controller; 2] = [
    Controller { kind: flagger::CANARIES, controls: flagger::controls, release: flagger::release },
    Controller { kind: builtin::ROLLOUTS, controls: argo::controls, release: argo::release },
];

/// Reads the workload with the rights that [`release`] needs. `None` if there is no such workload.
pub fn object(snapshot: &Snapshot, namespace: &str, workload: &Workload) -> Result<Option<Object>, Unread> {
    match workload.kind {
        WorkloadKind::Rollout => listed(snapshot, builtin::ROLLOUTS, namespace, &workload.name),
        own => snapshot.get(kind(own), namespace, &workload.name),
    }
}

/// The workload's release, through its controller if it has one. `None` if there is no such workload.
pub fn release(snapshot: &Snapshot, namespace: &str, workload: &Workload) -> Result<Option<Release>, Unread> {
    if workload.kind == WorkloadKind::Rollout {
        let rollout = object(snapshot, namespace, workload)?;
        return rollout.map(|rollout| argo::release(snapshot, namespace, &rollout)).transpose();
    }
    let own = builtin::release(snapshot, namespace, workload);
    let candidates =
        CONTROLLERS.each_ref().map(|controller| snapshot.once().list(controller.kind, namespace));
    let Some(mut own) = own? else { return Ok(None) };
    for (controller, objects) in CONTROLLERS.iter().zip(candidates) {
        own.status.may_have_a_controller |=
            own.status.wants_no_pods && matches!(objects, Err(Unread::Forbidden(_)));
        let objects = objects.if_permitted()?;
        let Some(found) = objects.iter().find(|object| (controller.controls)(object, workload)) else {
            continue;
        };
        if let Some(current) = listed(snapshot, controller.kind, namespace, json::name(found))? {
            let mut release = (controller.release)(snapshot, namespace, &current)?;
            (release.status.uid, release.status.images) = (own.status.uid, own.status.images);
            return Ok(Some(release));
        }
    }
    Ok(Some(own))
}

/// The release for `--route rollout/NAME` or `--route canary/NAME`, whose Role reads no Deployment. `None` if
/// there is no such object, or the route is of another kind.
pub fn release_of_route(
    snapshot: &Snapshot,
    namespace: &str,
    route: &RouteName,
) -> Result<Option<Release>, Unread> {
    let Some(kind) = kind_of_route(route.kind) else { return Ok(None) };
    let Some(object) = listed(snapshot, kind, namespace, &route.name)? else { return Ok(None) };
    match route.kind {
        RouteKind::Canary => flagger::as_a_route(snapshot, namespace, &object).map(Some),
        _ => argo::release(snapshot, namespace, &object).map(Some),
    }
}

/// The names of the namespace's Rollouts or Canaries.
pub fn names(snapshot: &Snapshot, namespace: &str, kind: RouteKind) -> Result<Vec<String>, Unread> {
    let Some(kind) = kind_of_route(kind) else { return Ok(Vec::new()) };
    let objects = snapshot.once().list(kind, namespace).or_absent()?;
    Ok(objects.iter().map(|object| json::name(object).to_owned()).collect())
}

fn kind_of_route(kind: RouteKind) -> Option<Kind> {
    match kind {
        RouteKind::Rollout => Some(builtin::ROLLOUTS),
        RouteKind::Canary => Some(flagger::CANARIES),
        _ => None,
    }
}

/// Finding a controller takes the right to `list`, so reading it again takes no other.
fn listed(snapshot: &Snapshot, kind: Kind, namespace: &str, name: &str) -> Result<Option<Object>, Unread> {
    snapshot.wake_on(kind, namespace, name);
    let objects = snapshot.select(Query::all(kind, namespace).field("metadata.name", name)).or_absent()?;
    Ok(objects.into_iter().find(|object| json::name(object) == name))
}
