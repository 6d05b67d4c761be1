//! Joins a Service's EndpointSlices with its pods.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::objects::{Cause, Container, ContainerStatus, Endpoint, EndpointSlice, Pod};
use super::pod_settings;
use super::workloads::Release;
use crate::model::label::Name;
use crate::model::plan::PodVersion;
use crate::model::pod_directory::Entry;
use crate::model::pod_settings::PodSettings;
use crate::model::replica::{Replica, StopReason};
use crate::model::wording::shortened;

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
const REVISION_LABELS: [&str; 3] =
    ["pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash"];
/// Every pod passes through these on its way up.
const USUAL_STATES: [&str; 4] = ["", "ContainerCreating", "PodInitializing", "Completed"];
const LONGEST_PROBLEM: usize = 160;
/// A pod that should have gone this long before the run is stuck, as on a dead node or behind a finalizer.
const LONG_OVERDUE: SignedDuration = SignedDuration::from_secs(60);
/// Where a pod may state its version, beside its image's tag.
const VERSION_LABELS: [&str; 2] = ["app.kubernetes.io/version", "version"];

/// How to describe a Service's pods.
#[derive(Clone, Copy)]
pub struct PodReader<'a> {
    pub version: &'a PodVersion,
    /// Whether a ready pod whose version cannot be read is an error.
    pub needs_versions: bool,
    /// The release of the `-w` workload, or of the controller that `--route` names.
    pub release: Option<&'a Release>,
    /// Whether it is that of `-w`.
    pub is_workload_followed: bool,
    /// Whether the Service sends traffic only to the pods on the node that it arrives at.
    pub is_node_local: bool,
    /// Whether no Service is followed, so that a pod is ready if it says so.
    pub has_no_service: bool,
    pub run_began: Timestamp,
}

impl PodReader<'_> {
    /// The pods in their order, or why a ready one has no version.
    pub fn replicas(&self, pods: &[Arc<Pod>], slices: &[Arc<EndpointSlice>]) -> Result<Vec<Replica>, String> {
        // Key by pod name, because a dual-stack pod is in two slices. An absent condition means ready.
        let endpoints = || slices.iter().flat_map(|slice| slice.endpoints());
        let ready: BTreeMap<&str, &Endpoint> = (endpoints()
            .filter(|own| own.conditions.ready != Some(false)))
        .map(|endpoint| (&*endpoint.target_ref.name, endpoint))
        .collect();
        let listed: BTreeSet<&str> = endpoints().map(|endpoint| &*endpoint.target_ref.name).collect();
        let ports: BTreeSet<u16> = slices.iter().flat_map(|slice| slice.port_numbers()).collect();
        let replicas = pods.iter().filter(|pod| !self.has_ended(pod)).map(|pod| {
            let name = pod.metadata.name.as_deref().unwrap_or_default();
            let (endpoint, terminating) = (ready.get(name), pod.metadata.deletion_timestamp.is_some());
            let label = match version(pod, self.version) {
                Err(cause) if endpoint.is_some() && self.needs_versions => {
                    return Err(format!(
                        "the version of pod {name} cannot be read: {cause}; see --pod-version"
                    ));
                }
                label => label.ok(),
            };
            let role = self.release.and_then(|release| release.role(pod));
            // A controller keeps pods that no Service selects: a preview's, and old ones until their time is up.
            let is_kept_aside = role.is_some()
                && (self.has_no_service || self.release.is_some_and(|release| release.controller.is_some()))
                && !listed.contains(name);
            let ready = endpoint.is_some() || (is_kept_aside && !terminating && is_ready(pod));
            Ok(Replica {
                name: name.into(),
                addresses: pod.status.pod_ips.iter().filter_map(|address| address.ip.parse().ok()).collect(),
                label,
                revision: revision(pod).map(|hash| hash.as_str().into()),
                is_of_workload: self.is_workload_followed && role.is_some(),
                role,
                ready,
                terminating,
                problem: problem(pod).filter(|_| !ready && !terminating),
                locality: endpoint.and_then(|endpoint| self.locality(endpoint)),
                exits: exits(pod),
                last_exit: last_exit(pod),
                clues: clues(pod),
                settings: settings(pod, &ports),
                port: ports.first().copied().filter(|_| ports.len() == 1),
                owner: (pod.owner_references().first())
                    .map(|owner| format!("{}/{}", owner.kind.to_lowercase(), owner.name)),
                disruption: disruption(pod),
            })
        });
        replicas.collect()
    }

    /// Where the version would come from replies, and replies take it from the directory, it is the revision.
    pub fn directory_entries<'r>(&self, replicas: &'r [Replica]) -> Vec<(Entry, &'r [IpAddr])> {
        let entries = replicas.iter().filter_map(|pod| {
            let version = if *self.version == PodVersion::Replies { &pod.revision } else { &pod.label };
            Some((Entry { name: pod.name.clone(), version: version.clone()? }, &pod.addresses[..]))
        });
        entries.collect()
    }

    /// The deletion timestamp is the end of the grace period.
    fn has_ended(&self, pod: &Pod) -> bool {
        let deadline = pod.metadata.deletion_timestamp.as_ref();
        matches!(pod.status.phase.as_str(), "Succeeded" | "Failed")
            || deadline.is_some_and(|deadline| self.run_began.duration_since(deadline.0) > LONG_OVERDUE)
    }

    fn locality(&self, Endpoint { node_name, hints, .. }: &Endpoint) -> Option<Name> {
        let node = node_name
            .as_ref()
            .filter(|_| self.is_node_local)
            .or(hints.for_nodes.first().map(|node| &node.name));
        let zone = || hints.for_zones.first().map(|zone| format!("zone {}", zone.name));
        node.map(|node| format!("node {node}")).or_else(zone).map(Name::from)
    }
}

fn revision(pod: &Pod) -> Option<&String> {
    REVISION_LABELS.iter().find_map(|label| pod.labels().get(*label))
}

fn is_ready(pod: &Pod) -> bool {
    pod.status.conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True")
}

/// The settings of the container that declares one of the Service's ports, or else of kubectl's default
/// container.
fn settings(pod: &Pod, ports: &BTreeSet<u16>) -> PodSettings {
    let serving = pod.spec.containers.iter().min_by_key(|container| {
        let has_port = container.ports.iter().any(|port| ports.contains(&port.container_port));
        (!has_port, pod.annotations().get(DEFAULT_CONTAINER) != Some(&container.name))
    });
    serving.map(|container| pod_settings::of_container(container, &pod.spec)).unwrap_or_default()
}

fn disruption(pod: &Pod) -> Option<StopReason> {
    let mut conditions = pod.status.conditions.iter();
    let condition = conditions.find(|own| own.r#type == "DisruptionTarget" && own.status == "True")?;
    Some(match condition.cause.reason.as_str() {
        "EvictionByEvictionAPI" => StopReason::Evicted,
        "PreemptionByScheduler" => StopReason::Preempted,
        _ => StopReason::Node,
    })
}

/// The count of restarts lags an end by the back-off. Init containers are meant to end, unless they are
/// sidecars, which restart.
fn exits(Pod { status, .. }: &Pod) -> u32 {
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses);
    let down = status.container_statuses.iter().filter(|container| is_down(container)).map(|_| 1);
    containers.map(|container| container.restart_count).chain(down).fold(0, u32::saturating_add)
}

fn is_down(ContainerStatus { state, last_state, .. }: &ContainerStatus) -> bool {
    state.terminated.is_some() || (state.waiting.is_some() && last_state.terminated.is_some())
}

/// `container app exited with code 137 (OOMKilled)`
fn last_exit(Pod { status, .. }: &Pod) -> Option<String> {
    let restarted_sidecars =
        status.init_container_statuses.iter().filter(|container| container.restart_count > 0);
    let ends = status.container_statuses.iter().chain(restarted_sidecars).filter_map(|container| {
        Some((
            &container.name,
            container.state.terminated.as_ref().or(container.last_state.terminated.as_ref())?,
        ))
    });
    let (name, Cause { reason, exit_code, .. }) = ends.max_by_key(|(_, end)| &end.finished_at)?;
    let exit = format!("container {name} exited with code {}", exit_code.unwrap_or_default());
    Some(if matches!(reason.as_str(), "" | "Error" | "Completed") {
        exit
    } else {
        format!("{exit} ({reason})")
    })
}

fn clues(pod: &Pod) -> BTreeMap<&'static str, Name> {
    let labels =
        VERSION_LABELS.into_iter().filter_map(|key| Some((key, pod.labels().get(key)?.as_str().into())));
    labels.chain(version(pod, &PodVersion::Image).ok().map(|tag| ("image", tag))).collect()
}

/// `ImagePullBackOff: Back-off pulling image "shop:v2"`
fn problem(Pod { status, .. }: &Pod) -> Option<String> {
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses);
    let states = containers
        .filter_map(|container| container.state.waiting.as_ref().or(container.state.terminated.as_ref()));
    let scheduling = status.conditions.iter().filter(|condition| condition.r#type == "PodScheduled");
    let mut causes = scheduling.map(|condition| &condition.cause).chain(states);
    let Cause { reason, message, .. } =
        causes.find(|cause| !USUAL_STATES.contains(&cause.reason.as_str()))?;
    Some(if message.is_empty() {
        reason.clone()
    } else {
        shortened(&format!("{reason}: {message}"), LONGEST_PROBLEM)
    })
}

fn version(pod: &Pod, source: &PodVersion) -> Result<Name, String> {
    let mut containers: Vec<&Container> = pod.spec.containers.iter().collect();
    containers.sort_by_key(|container| pod.annotations().get(DEFAULT_CONTAINER) != Some(&container.name));
    let version = match source {
        PodVersion::Label(key) => pod.labels().get(key).ok_or_else(|| format!("it has no label {key}"))?,
        PodVersion::Annotation(key) => {
            pod.annotations().get(key).ok_or_else(|| format!("it has no annotation {key}"))?
        }
        PodVersion::Image => {
            tag(containers.first().and_then(|first| first.image.as_ref()).ok_or("it has no image")?)
        }
        PodVersion::Revision => revision(pod).ok_or("no controller has labelled it with a revision")?,
        PodVersion::Replies => return version(pod, &PodVersion::Env(PodVersion::USUAL_VARIABLE.to_owned())),
        PodVersion::Env(name) => {
            let variable = (containers.iter())
                .find_map(|container| container.env.iter().rfind(|variable| variable.name == *name))
                .ok_or_else(|| format!("no container sets {name} under env (envFrom is not followed)"))?;
            match variable.value.as_str() {
                _ if variable.value_from.is_some() => {
                    return Err(format!("{name} is set by valueFrom, which is not followed"));
                }
                value if value.contains("$(") => {
                    return Err(format!("{name} refers to other variables"));
                }
                value => value,
            }
        }
    };
    if version.is_empty() { Err("it is empty".to_owned()) } else { Ok(version.into()) }
}

/// The tag or, without one, the digest.
fn tag(image: &str) -> &str {
    let (name, digest) = image.split_once('@').unwrap_or((image, "latest"));
    name.rsplit_once(':').map(|(_, tag)| tag).filter(|tag| !tag.contains('/')).unwrap_or(digest)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn reader(version: &PodVersion) -> PodReader<'_> {
        let run_began = "2026-01-01T12:00:00Z".parse().unwrap();
        PodReader {
            version,
            needs_versions: true,
            release: None,
            is_workload_followed: false,
            is_node_local: false,
            has_no_service: false,
            run_began,
        }
    }

    fn joined(env: &Value, endpoints: &Value) -> Result<Vec<(String, bool)>, String> {
        let pod = |name| json!({"metadata": {"name": name}, "spec": {"containers": [{"name": "app", "env": [env]}]}});
        let slice = |family| json!({"addressType": family, "endpoints": endpoints});
        let pods = ["a", "b", "c"].map(|name| Arc::new(from_value(pod(name)).unwrap()));
        let slices = ["IPv4", "IPv6"].map(|family| Arc::new(from_value(slice(family)).unwrap()));
        let replicas = reader(&PodVersion::Env("V".into())).replicas(&pods, &slices)?;
        Ok(replicas.into_iter().map(|replica| (replica.name.to_string(), replica.ready)).collect())
    }

    fn endpoints() -> Value {
        json!([
            {"addresses": [], "targetRef": {"name": "a"}},
            {"addresses": [], "targetRef": {"name": "b"}, "conditions": {"ready": false}},
        ])
    }

    #[test]
    fn a_dual_stack_pod_counts_once_and_an_absent_condition_is_ready() {
        let pods = joined(&json!({"name": "V", "value": "v1"}), &endpoints()).unwrap();
        assert_eq!(pods, [("a".into(), true), ("b".into(), false), ("c".into(), false)]);
    }

    #[test]
    fn a_version_that_cannot_be_read_names_the_pod_and_the_cause() {
        let error = joined(&json!({"name": "V", "valueFrom": {}}), &endpoints()).unwrap_err();
        assert!(error.contains("pod a") && error.contains("valueFrom"), "{error}");
    }

    #[test]
    fn what_holds_a_pod_back_is_named_but_not_its_usual_start() {
        let of = |status| problem(&from_value(json!({"status": status})).unwrap());
        let waiting = |reason| json!({"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]});
        let pending =
            json!({"conditions": [{"type": "PodScheduled", "reason": "Unschedulable", "message": "no CPU"}]});
        assert_eq!(of(waiting("ContainerCreating")), None);
        assert_eq!(of(waiting("ImagePullBackOff")).unwrap(), "ImagePullBackOff");
        assert_eq!(of(pending).unwrap(), "Unschedulable: no CPU");
    }

    #[test]
    fn only_a_pod_that_was_due_to_go_long_before_the_run_is_left_out() {
        let pod = |due| {
            let metadata = json!({"name": due, "deletionTimestamp": format!("2026-01-01T{due}Z")});
            Arc::new(from_value(json!({"metadata": metadata})).unwrap())
        };
        let replicas =
            reader(&PodVersion::Image).replicas(&["09:00:00", "11:59:30", "12:05:00"].map(pod), &[]);
        let names: Vec<Name> = replicas.unwrap().into_iter().map(|pod| pod.name).collect();
        assert_eq!(names, ["11:59:30".into(), "12:05:00".into()]);
    }

    #[test]
    fn an_exit_counts_once_from_the_moment_of_the_exit_to_the_next_start() {
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        let of = |restarts: u32, state: &Value, last_state: &Value| {
            let app =
                json!({"name": "app", "restartCount": restarts, "state": state, "lastState": last_state});
            let init =
                json!({"name": "migrate", "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}});
            let pod =
                from_value(json!({"status": {"containerStatuses": [app], "initContainerStatuses": [init]}}));
            (exits(pod.as_ref().unwrap()), last_exit(&pod.unwrap()))
        };
        let (running, backing_off) =
            (json!({"running": {}}), json!({"waiting": {"reason": "CrashLoopBackOff"}}));
        let once = (1, Some("container app exited with code 137 (OOMKilled)".to_owned()));
        assert_eq!(of(0, &running, &json!({})), (0, None));
        assert_eq!(of(0, &killed, &json!({})), once);
        assert_eq!(of(0, &backing_off, &killed), once);
        assert_eq!(of(1, &running, &killed), once);
    }

    #[test]
    fn the_settings_are_those_of_the_container_with_the_services_port() {
        let containers = json!([{"name": "logs"}, {"name": "app", "ports": [{"containerPort": 8080}]}]);
        let evicted =
            json!({"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"});
        let pod =
            from_value(json!({"spec": {"containers": containers}, "status": {"conditions": [evicted]}}))
                .unwrap();
        assert_eq!(
            [8080, 9090].map(|port| settings(&pod, &[port].into()).container),
            ["app".into(), "logs".into()]
        );
        assert_eq!(disruption(&pod), Some(StopReason::Evicted));
    }

    #[test]
    fn an_image_gives_its_tag() {
        let images = ["r.test:5000/app:1.2", "r.test:5000/app", "app:v2@sha256:ab", "app@sha256:ab"];
        assert_eq!(images.map(tag), ["1.2", "latest", "v2", "sha256:ab"]);
    }
}
