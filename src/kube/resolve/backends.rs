//! Joins the backends of the rule that takes a request with their Services, EndpointSlices and pods.
//!
//! A Service with no weighted route in front of it is a rule with one backend.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;

use super::service::Service;
use crate::kube::cache::{Labels, Snapshot, Unread, has_labels};
use crate::kube::objects::{EndpointSlice, Pod};
use crate::kube::routes::Destination;
use crate::model::route::Backend;

pub struct Backends<'a> {
    pub destinations: &'a [Destination],
    /// The backends' Services that exist, by name. Argo changes their selectors during a release.
    pub services: BTreeMap<&'a str, Service>,
    slices: BTreeMap<String, Arc<EndpointSlice>>,
    pods: BTreeMap<String, Arc<Pod>>,
}

impl<'a> Backends<'a> {
    /// Reads only the destinations' own slices and pods, and the pods with any of `other_pods`' labels.
    pub fn read(
        snapshot: &Snapshot,
        namespace: &str,
        destinations: &'a [Destination],
        other_pods: &[Labels],
    ) -> Result<Self, Unread> {
        // A destination with no Service, such as one of Argo's ReplicaSets, may be behind any. It sorts first.
        let names: BTreeSet<Option<&str>> = destinations.iter().map(|own| own.service.as_deref()).collect();
        let slices: Vec<_> = names.iter().map(|&name| snapshot.slices(namespace, name)).collect();
        let services: Vec<_> = names
            .iter()
            .flatten()
            .map(|&name| (name, Service::get(&snapshot.watched(), namespace, name)))
            .collect();
        let mut backends =
            Self { destinations, services: BTreeMap::new(), slices: by_name(slices)?, pods: BTreeMap::new() };
        for (name, service) in services {
            backends.services.extend(service?.map(|service| (name, service)));
        }

        let own = destinations.iter().filter_map(|destination| backends.pod_selector(destination));
        let mut selectors: Vec<&Labels> = own.chain(other_pods).collect();
        // The widest first, so that the others can share their watches.
        selectors.sort_by_key(|labels| labels.len());
        backends.pods = by_name(selectors.iter().map(|labels| snapshot.pods(namespace, labels)).collect())?;

        // A slice that names an unknown pod may be the first sign of a new selector, so ask for it each second.
        for name in backends.services.keys() {
            if backends.pods_listed_for(name).any(|pod| !backends.pods.contains_key(pod)) {
                Service::get(snapshot, namespace, name)?;
            }
        }
        Ok(backends)
    }

    fn pod_selector<'b>(
        &'b self,
        Destination { service, labels, .. }: &'b Destination,
    ) -> Option<&'b Labels> {
        let Some(name) = service else { return Some(labels) };
        match &self.services.get(name.as_str())?.selector {
            // Whoever writes the slices of a Service with no selector may name any pod.
            none if none.is_empty() => self.pods_listed_for(name).next().map(|_| labels),
            selector => Some(selector),
        }
    }

    fn pods_listed_for(&self, service: &str) -> impl Iterator<Item = &String> {
        let own = self.slices.values().filter(move |slice| slice.service() == Some(service));
        own.flat_map(|slice| slice.endpoints())
            .map(|own| &own.target_ref.name)
            .filter(|name| !name.is_empty())
    }

    pub fn weights(&self) -> Vec<Backend> {
        let backend = |destination: &Destination| Backend {
            name: destination.name.clone(),
            share: destination.weight,
            ready: self.ready(destination).into_iter().map(Into::into).collect(),
        };
        self.destinations.iter().map(backend).collect()
    }

    /// The pods of all backends, ready or not, and the other pods that `is_wanted` picks.
    pub fn pods(&self, is_wanted: impl Fn(&Pod) -> bool) -> Vec<Arc<Pod>> {
        let ready: BTreeSet<&str> = self.destinations.iter().flat_map(|own| self.ready(own)).collect();
        let idle =
            self.slices.values().filter(|slice| self.destinations.iter().all(|own| !self.feeds(own, slice)));
        let without_the_port: BTreeSet<&str> = (idle.filter(|slice| self.is_of_a_backend(slice)))
            .flat_map(|slice| slice.endpoints().map(|endpoint| endpoint.target_ref.name.as_str()))
            .collect();
        let is_member = |name: &str, pod: &Pod| {
            ready.contains(name)
                || (self.destinations.iter().any(|own| self.selects(own, pod))
                    && !without_the_port.contains(name))
        };
        let members = self.pods.iter().filter(|(name, pod)| is_member(name, pod) || is_wanted(pod));
        members.map(|(_, pod)| pod.clone()).collect()
    }

    /// The slices whose ready pods can get the request.
    pub fn slices(&self) -> Vec<Arc<EndpointSlice>> {
        let fed =
            self.slices.values().filter(|slice| self.destinations.iter().any(|own| self.feeds(own, slice)));
        fed.cloned().collect()
    }

    /// Whether the pod belongs to a backend that has some weight.
    pub fn is_served(&self, pod: &str) -> bool {
        let mut served = self.destinations.iter().filter(|own| own.weight > 0.0);
        self.pods.get(pod).is_some_and(|pod| served.any(|own| self.selects(own, pod)))
    }

    fn selects(&self, destination: &Destination, pod: &Pod) -> bool {
        let service_selects = |name| self.services.get(name).is_some_and(|own| own.selects(pod.labels()));
        destination.service.as_deref().is_none_or(service_selects)
            && has_labels(pod.labels(), &destination.labels)
    }

    fn is_of_a_backend(&self, slice: &EndpointSlice) -> bool {
        slice.service().is_some_and(|name| self.services.contains_key(name))
    }

    /// Whether the destination's traffic goes to the slice's endpoints.
    fn feeds(&self, destination: &Destination, slice: &EndpointSlice) -> bool {
        let Some(name) = destination.service.as_deref() else { return true };
        slice.service() == Some(name)
            && self
                .services
                .get(name)
                .is_none_or(|service| service.sends_to(slice, destination.port.as_deref()))
    }

    fn ready(&self, destination: &Destination) -> BTreeSet<&str> {
        (self.slices.values().filter(|slice| self.feeds(destination, slice)))
            .flat_map(|slice| slice.ready_endpoints())
            .map(|endpoint| endpoint.target_ref.name.as_str())
            .filter(|name| {
                self.pods.get(*name).is_some_and(|pod| has_labels(pod.labels(), &destination.labels))
            })
            .collect()
    }
}

/// Merges the reads by object name. All were requested before this call, so a pending one delays no other.
fn by_name<K: ResourceExt>(
    reads: Vec<Result<Vec<Arc<K>>, Unread>>,
) -> Result<BTreeMap<String, Arc<K>>, Unread> {
    let objects = reads.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(objects.into_iter().flatten().map(|object| (object.name_any(), object)).collect())
}
