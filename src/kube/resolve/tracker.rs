//! Works out one target's state from each snapshot, and tells what has changed.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::backends::Backends;
use super::error::Cause;
use super::service::Service;
use crate::kube::cache::{Snapshot, Unread, selector};
use crate::kube::error::ApiError;
use crate::kube::replicas::PodReader;
use crate::kube::routes::{self, Declaration, Destination, Goal, Request};
use crate::kube::workloads::karmada::Delivery;
use crate::kube::workloads::{self, Release, RevisionAtRest};
use crate::model::name::Name;
use crate::model::plan::{PodVersion, TargetSpec, WatchedPods, Workload};
use crate::model::replica::{Replica, Role};
use crate::model::rollout::{Canary, Obstacle, WorkloadStatus};
use crate::model::route::{RouteFault, Weights};
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;

pub struct Tracker {
    pub target: Arc<TargetSpec>,
    watched: WatchedPods,
    namespace: String,
    version: PodVersion,
    run_began: Timestamp,
    delivery: Delivery,
    revision_at_rest: RevisionAtRest,
    /// The rule's backends, and when they were first seen to be these.
    declared: Option<(Vec<Destination>, Moment)>,
    unready_from_the_start: Option<BTreeSet<Name>>,
    /// The pods last written to the `--label pod` directory, which needs them before their event is sent.
    listed: Option<Vec<Replica>>,
    /// The shared watches' change count when the pods were last reported. While it is the same, an update is
    /// skipped.
    settled_at: Option<u64>,
    told: Told,
    events: Vec<ClusterEvent>,
}

/// The latest event of each kind.
#[derive(Default)]
struct Told {
    workload: Option<Result<(WorkloadStatus, Moment), String>>,
    canary: Option<Canary>,
    diversion: Option<String>,
    selector: Option<String>,
    weights: Option<Weights>,
    pods: Option<Result<Vec<Replica>, String>>,
    confirmed_at: Moment,
}

impl Tracker {
    /// `None` if the target has no pods to follow.
    pub fn new(target: Arc<TargetSpec>, default_namespace: &str, run_began: Timestamp) -> Option<Self> {
        let watched = target.cluster.pods.clone()?;
        Some(Self {
            namespace: watched.namespace.as_deref().unwrap_or(default_namespace).to_owned(),
            version: target.cluster.kubernetes.as_ref()?.version.clone(),
            run_began,
            watched,
            target,
            delivery: Delivery::default(),
            revision_at_rest: RevisionAtRest::default(),
            declared: None,
            unready_from_the_start: None,
            listed: None,
            settled_at: None,
            told: Told::default(),
            events: Vec::new(),
        })
    }

    /// Switches to a new way of reaching the same workload. Events already sent remain valid.
    pub fn retarget(&mut self, target: Arc<TargetSpec>) {
        if let Some(watched) = target.cluster.pods.clone().filter(|_| !Arc::ptr_eq(&self.target, &target)) {
            (self.watched, self.target, self.listed, self.settled_at) = (watched, target, None, None);
        }
    }

    /// What has changed since the last snapshot. Of what is not read yet, nothing is told.
    pub fn update(&mut self, snapshot: &Snapshot) -> Vec<ClusterEvent> {
        if self.settled_at.is_some() && self.settled_at == snapshot.changes() {
            return self.confirm_again(snapshot.read_at());
        }
        self.settled_at = None;
        let workload = self.watched.workload.clone();
        let mut release =
            workload.as_ref().map_or(Ok(None), |own| workloads::release(snapshot, &self.namespace, own));
        release.iter_mut().flatten().for_each(|release| self.revision_at_rest.correct(release));
        if let Some(workload) = &workload {
            match self.workload_status(snapshot, workload, &release) {
                Ok(status) => self.tell_workload(Ok((status, snapshot.read_at()))),
                Err(Cause::Unread(Unread::Pending)) => {}
                Err(cause) => self.tell_workload(Err(cause.to_string())),
            }
        }
        match self.follow_traffic(snapshot, release) {
            Ok(()) | Err(Cause::Unread(Unread::Pending)) => {}
            Err(cause) => self.tell_pods(Err(cause.to_string())),
        }
        std::mem::take(&mut self.events)
    }

    /// Repeats the last state with a newer time. Nothing has changed, so a set's many targets need no
    /// recomputing.
    fn confirm_again(&mut self, read_at: Moment) -> Vec<ClusterEvent> {
        if read_at > self.told.confirmed_at {
            if let Some(Ok((status, _))) = self.told.workload.clone() {
                self.tell_workload(Ok((status, read_at)));
            }
            self.told.confirmed_at = read_at;
            self.events.push(ClusterEvent::Confirmed(read_at));
        }
        std::mem::take(&mut self.events)
    }

    /// The snapshots have ended. Those that follow come from a new connection.
    pub fn lose(&mut self, error: &ApiError) -> Vec<ClusterEvent> {
        self.settled_at = None;
        self.tell_pods(Err(error.to_string()));
        // A right that pods or slices lack says nothing about the workload.
        if self.watched.workload.is_some() && !matches!(error, ApiError::Forbidden { .. }) {
            self.tell_workload(Err(error.to_string()));
        }
        std::mem::take(&mut self.events)
    }

    fn workload_status(
        &mut self,
        snapshot: &Snapshot,
        workload: &Workload,
        release: &Result<Option<Release>, Unread>,
    ) -> Result<WorkloadStatus, Cause> {
        let (namespace, release) = (&self.namespace, release.as_ref().map_err(Unread::clone)?.as_ref());
        let status = match snapshot.control_plane() {
            Some(control_plane) => (self.delivery)
                .status(&control_plane, namespace, workload, &self.target.cluster.name, release)?
                .map_err(|error| error.to_string()),
            None => (release.map(|release| release.status.clone()))
                .ok_or_else(|| format!("there is no {workload} in namespace {namespace}")),
        };
        match status {
            Err(_) if release.is_none() && self.target.terms.deploys_anyway => {
                Ok(WorkloadStatus { obstacle: Some(Obstacle::Missing), ..WorkloadStatus::default() })
            }
            status => status.map_err(|message| Cause::unresolved(message, [])),
        }
    }

    /// Follows the request through its route to the pods.
    fn follow_traffic(
        &mut self,
        snapshot: &Snapshot,
        release: Result<Option<Release>, Unread>,
    ) -> Result<(), Cause> {
        let (watched, namespace) = (&self.watched.clone(), &self.namespace.clone());
        let confirmed_at = snapshot.confirmed_at(namespace);
        let named = watched.route.as_ref().and_then(|route| route.named.as_ref());
        let named = named.map(|route| workloads::release_of_route(snapshot, namespace, route)).transpose()?;
        let (release, named) = (release?, named.flatten());
        let controlled = named.as_ref().or(release.as_ref());
        let declaration = self.declaration(snapshot, controlled)?;
        let declared = self.declared.take().filter(|(earlier, _)| *earlier == declaration.destinations);
        let declared =
            declared.unwrap_or_else(|| (declaration.destinations.clone(), snapshot.latest_read_at()));
        let declared_at = self.declared.insert(declared).1;

        // A controller's pods count even behind no backend, as a preview may be.
        let controlled =
            controlled.filter(|release| release.controller.is_some() || !self.target.is_probed());
        let own_pods = controlled.map_or(&[][..], |release| &release.pod_selectors);
        let diversion = self.diversion(snapshot, named.as_ref().or(release.as_ref()));
        let backends = Backends::read(snapshot, namespace, &declaration.destinations, own_pods)?;
        let replicas = self.replicas(snapshot, &backends, release.as_ref().or(named.as_ref()))?;
        let diversion = diversion?;
        // Nothing is told before the first proof of freshness: by then a watch that is forbidden has failed.
        let Some(confirmed_at) = confirmed_at else { return Ok(()) };

        if replace(&mut self.told.diversion, diversion.clone()) {
            self.events.push(ClusterEvent::Diverted(diversion));
        }
        // Report selector changes only for a plain Service. With weights or a controller they happen in every
        // release.
        let only_service = backends.services.values().next().filter(|_| watched.route.is_none());
        let to = only_service.map(|service| selector(&service.selector));
        let from = std::mem::replace(&mut self.told.selector, to.clone());
        let change = from.zip(to).filter(|(from, to)| from != to);
        self.events.extend(change.map(|(from, to)| ClusterEvent::SelectorChanged { from, to }));
        let canary = controlled.and_then(|release| release.canary.clone());
        if replace(&mut self.told.canary, canary.clone()) {
            self.events.push(ClusterEvent::Canary(canary));
        }
        let weights = Weights { declared_at, backends: backends.weights(), fault: declaration.fault.clone() };
        if watched.route.is_some() && replace(&mut self.told.weights, Some(weights.clone())) {
            self.events.push(ClusterEvent::Weights(weights));
        }
        self.tell_pods(Ok(replicas));
        self.settled_at = snapshot.changes();
        let confirmed_at = confirmed_at.min(snapshot.read_at());
        if confirmed_at > self.told.confirmed_at {
            self.told.confirmed_at = confirmed_at;
            self.events.push(ClusterEvent::Confirmed(confirmed_at));
        }
        Ok(())
    }

    /// The backends that get the request, and their weights.
    fn declaration(&self, snapshot: &Snapshot, release: Option<&Release>) -> Result<Declaration, Unread> {
        let WatchedPods { service, route, front, .. } = &self.watched;
        let port = front.as_ref().and_then(|front| front.port.clone());
        let destinations = vec![Destination { port, ..Destination::service(service, 1.0) }];
        let only_the_service = Declaration { destinations, ..Declaration::default() };
        match (route, front) {
            _ if !self.target.is_probed() => Ok(Declaration::default()),
            (None, _) => Ok(only_the_service),
            (Some(route), Some(front)) if route.followed == front.route.name => {
                routes::declaration(snapshot, &self.namespace, &front.route, &Request::of(&self.target))
            }
            (Some(_), _) => Ok(match release.filter(|release| release.controller.is_some()) {
                Some(release) => release.declaration.clone().unwrap_or(only_the_service),
                None => Declaration {
                    fault: Some(RouteFault::Unreadable("it does not exist".to_owned())),
                    ..Declaration::default()
                },
            }),
        }
    }

    /// Why the route no longer leads to the workload. A route whose own weights are followed shows that in them.
    fn diversion(&self, snapshot: &Snapshot, release: Option<&Release>) -> Result<Option<String>, Unread> {
        let WatchedPods { route, front: Some(front), .. } = &self.watched else { return Ok(None) };
        let Some(release) =
            release.filter(|_| route.as_ref().is_none_or(|own| own.followed != front.route.name))
        else {
            return Ok(None);
        };
        // Without weights, only one Service's pods are watched, so the route must lead to that Service.
        let services =
            if route.is_some() { front.services.clone() } else { vec![self.watched.service.clone()] };
        let goal = Goal::Pods { services, labels: release.pod_labels.clone() };
        let key = || {
            format!("diversion {:?} {:?} {goal:?} {:?}", self.target.id, front.route, self.target.cluster.url)
        };
        let work_out = || {
            routes::diversion(
                &snapshot.watched(),
                &self.namespace,
                &front.route,
                &goal,
                &Request::of(&self.target),
            )
        };
        snapshot.remembered(key, work_out).map(Rc::unwrap_or_clone)
    }

    fn replicas(
        &mut self,
        snapshot: &Snapshot,
        backends: &Backends<'_>,
        release: Option<&Release>,
    ) -> Result<Vec<Replica>, Cause> {
        let (watched, namespace, version) = (&self.watched, &self.namespace, &self.version);
        let reader = &self.target.request.reader;
        if watched.route.is_none() && self.target.is_probed() {
            require_pods(backends.services.values().next(), namespace, &watched.service)?;
        }
        // Argo's backends name no Service.
        let has_none = backends.destinations.iter().any(|own| own.service.is_none());
        let entered =
            if has_none { Service::get(&snapshot.watched(), namespace, &watched.service)? } else { None };
        let upstream = watched.front.as_ref().and_then(|front| front.upstream);
        let pod_reader = PodReader {
            version,
            needs_versions: reader.reads_labels() && *version != PodVersion::Replies,
            release,
            run_began: self.run_began,
            has_no_service: !self.target.is_probed(),
            is_workload_followed: watched.workload.is_some(),
            is_node_local: backends.services.values().chain(&entered).any(|own| own.is_node_local(upstream)),
        };
        let pods = backends.pods(|pod| release.is_some_and(|release| release.role(pod).is_some()));
        let mut replicas =
            (pod_reader.replicas(&pods, &backends.slices())).map_err(|why| Cause::unresolved(why, []))?;

        // A failed canary that was left behind at a weight of 0 is no part of this release, and would stall it.
        let unready = || replicas.iter().filter(|pod| pod.is_unready()).map(|pod| pod.name.clone()).collect();
        let leftovers = self.unready_from_the_start.get_or_insert_with(unready);
        replicas.retain(|pod| {
            let is_released = pod.is_of_workload || pod.role == Some(Role::New);
            !(pod.is_unready() && leftovers.contains(&pod.name))
                || is_released
                || backends.is_served(&pod.name)
        });
        if replace(&mut self.listed, Some(replicas.clone())) {
            reader.directory.update(pod_reader.directory_entries(&replicas));
        }
        Ok(replicas)
    }

    fn tell_workload(&mut self, mut reading: Result<(WorkloadStatus, Moment), String>) {
        if let (Ok((_, read_at)), Some(Ok((_, earlier)))) = (&mut reading, &self.told.workload) {
            *read_at = (*read_at).max(*earlier);
        }
        if replace(&mut self.told.workload, Some(reading.clone())) {
            let event = reading.map(|(status, read_at)| ClusterEvent::Workload(status, read_at));
            self.events.push(event.unwrap_or_else(ClusterEvent::WorkloadLost));
        }
    }

    fn tell_pods(&mut self, pods: Result<Vec<Replica>, String>) {
        if replace(&mut self.told.pods, Some(pods.clone())) {
            self.events.push(pods.map_or_else(ClusterEvent::Lost, ClusterEvent::Pods));
        }
    }
}

/// Requires the only backend's Service to exist and have a selector. With several backends, one need not.
fn require_pods(service: Option<&Service>, namespace: &str, name: &str) -> Result<(), Cause> {
    let message = match service {
        None => format!("there is no Service {namespace}/{name}"),
        Some(service) if service.selector.is_empty() => {
            format!("the Service {namespace}/{name} has no selector, and so no pods")
        }
        Some(_) => return Ok(()),
    };
    Err(Cause::unresolved(message, []))
}

/// Returns whether the value has changed.
fn replace<T: PartialEq>(place: &mut T, value: T) -> bool {
    std::mem::replace(place, value) != *place
}
