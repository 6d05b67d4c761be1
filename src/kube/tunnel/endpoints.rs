//! Follows which pods of the forwarded Service are ready, and on which port.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;
use tokio::time::sleep;

use super::pod::{Limits, Pod};
use crate::kube::error::ApiError;
use crate::kube::objects::{EndpointSlice, SERVICE_NAME_LABEL};
use crate::model::plan::Forward;

const RECONNECT_AFTER: Duration = Duration::from_secs(1);
/// A watch whose packets are lost is given up a little after this many seconds.
const WATCH_SECONDS: u32 = 20;

#[derive(Default)]
pub struct Endpoints {
    /// The ready pods as last seen. They are kept while the watch is broken.
    pub ready: Vec<Arc<Pod>>,
    /// The latest error.
    pub error: Option<ApiError>,
}

/// The first change comes when the pods have been listed, or could not be.
pub fn follow(client: Client, forward: Forward, limits: Limits) -> watch::Receiver<Endpoints> {
    let (sender, receiver) = watch::channel(Endpoints::default());
    let api = Api::<EndpointSlice>::namespaced(client.clone(), &forward.namespace);
    let of_service = format!("{SERVICE_NAME_LABEL}={}", forward.service);
    let mut events =
        watcher(api, watcher::Config::default().labels(&of_service).timeout(WATCH_SECONDS)).boxed();
    let namespace = forward.namespace.clone();
    let new_pod = move |name: &str, port| Arc::new(Pod::new(client.clone(), &namespace, name, port, limits));
    tokio::spawn(async move {
        let mut slices = BTreeMap::new();
        while let Some(event) = events.next().await {
            let is_listing = matches!(event, Ok(Event::Init | Event::InitApply(_)));
            match event {
                Ok(Event::Init) => slices.clear(),
                Ok(Event::InitApply(slice) | Event::Apply(slice)) => {
                    slices.insert(slice.name_any(), slice);
                }
                Ok(Event::Delete(slice)) => _ = slices.remove(&slice.name_any()),
                Ok(Event::InitDone) => {}
                Err(error) => {
                    let error = ApiError::of_watch(error, "endpointslices", &forward.namespace);
                    sender.send_modify(|endpoints| endpoints.error = Some(error));
                    sleep(RECONNECT_AFTER).await;
                    continue;
                }
            }
            if !is_listing {
                let ready = ready_pods(slices.values(), &forward.port_name);
                sender.send_modify(|endpoints| endpoints.update(ready, &new_pod));
            }
        }
    });
    receiver
}

/// The port of each ready pod, by the pod's name.
fn ready_pods<'a>(
    slices: impl Iterator<Item = &'a EndpointSlice>,
    port_name: &str,
) -> BTreeMap<&'a str, u16> {
    let mut pods = BTreeMap::new();
    for slice in slices {
        let Some(port) = slice.port(port_name) else { continue };
        pods.extend(slice.ready_endpoints().map(|endpoint| (endpoint.target_ref.name.as_str(), port)));
    }
    pods.retain(|name, _| !name.is_empty());
    pods
}

impl Endpoints {
    fn update(&mut self, mut ready: BTreeMap<&str, u16>, new_pod: impl Fn(&str, u16) -> Arc<Pod>) {
        let is_gone = |pod: &mut Arc<Pod>| ready.remove(pod.name.as_str()).is_none();
        self.ready.extract_if(.., is_gone).for_each(|pod| pod.mark_as_leaving());
        self.ready.extend(ready.into_iter().map(|(name, port)| new_pod(name, port)));
    }
}
