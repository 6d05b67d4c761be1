mod argo;
mod builtin;
mod flagger;
mod karmada;
mod objects;
mod script;
mod scripted_argo;
mod scripted_flagger;
mod scripted_worker;

use serde_json::{Value, from_value};

use super::*;
use crate::model::replica::Role;
use crate::model::rollout::Obstacle;

fn workload(kind: WorkloadKind, name: &str) -> Workload {
    Workload { kind, name: name.to_owned() }
}

fn read(kind: WorkloadKind, name: &str, objects: impl IntoIterator<Item = Value>) -> Release {
    release(&Snapshot::of(objects), "shop", &workload(kind, name)).unwrap().unwrap()
}

fn role(release: &Release, pod: Value) -> Option<Role> {
    release.role(&from_value(pod).unwrap())
}

/// `complete`, or the obstacle in words.
fn progress(release: &Release) -> String {
    release.status.obstacle.as_ref().map_or("complete".to_owned(), Obstacle::to_string)
}

/// The object with a JSON merge patch applied.
fn with(mut object: Value, patch: Value) -> Value {
    match patch {
        Value::Object(fields) if object.is_object() => {
            fields.into_iter().for_each(|(key, value)| object[&key] = with(object[&key].take(), value));
            object
        }
        other => other,
    }
}
