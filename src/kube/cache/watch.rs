//! One query's watch, as a stream of events.

use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, LocalBoxStream, StreamExt};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::{DynamicResourceScope, NamespaceResourceScope, Status};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::query::{PODS, Query, SLICES, selector};
use super::request::Throttling;
use super::store::Item;
use crate::kube::client::within;
use crate::kube::error::ApiError;
use crate::kube::objects::{EndpointSlice, Pod};

const PAGE_TIMEOUT: Duration = Duration::from_secs(10);

pub type Events = LocalBoxStream<'static, Result<Event<Item>, ApiError>>;

/// Starts a watch, which lists the objects first.
pub fn start(client: Client, query: &Query) -> Events {
    let (kind, namespace) = (query.kind, &query.namespace);
    match kind {
        PODS => events(api::<Pod>(client, namespace), query, |pod| Item::Pod(trimmed(pod))),
        SLICES => events(api::<EndpointSlice>(client, namespace), query, |slice| Item::Slice(trimmed(slice))),
        _ => {
            let (group, version) = kind.group_and_version();
            let resource = ApiResource {
                group: group.to_owned(),
                version: version.to_owned(),
                api_version: kind.api_version.to_owned(),
                kind: kind.name.to_owned(),
                plural: kind.plural.to_owned(),
            };
            let api = match namespace.as_str() {
                "" => Api::<AnyObject>::all_with(client, &resource),
                _ => Api::namespaced_with(client, namespace, &resource),
            };
            events(api, query, |object| object.item)
        }
    }
}

fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
    client: Client,
    namespace: &str,
) -> Api<K> {
    if namespace.is_empty() { Api::all(client) } else { Api::namespaced(client, namespace) }
}

fn trimmed<K: Resource>(mut object: K) -> Arc<K> {
    object.meta_mut().managed_fields = None;
    Arc::new(object)
}

fn events<K: Resource + Clone + Debug + DeserializeOwned + Send + 'static>(
    api: Api<K>,
    query: &Query,
    item: fn(K) -> Item,
) -> Events {
    let filter = |labels| Some(selector(labels)).filter(|filter| !filter.is_empty());
    let (label_selector, field_selector) = (filter(&query.labels), filter(&query.fields));
    let events =
        watcher(api, watcher::Config { label_selector, field_selector, ..Default::default() }).boxed();
    let next = move |(mut events, query, mut is_listing): (stream::BoxStream<'static, _>, Query, bool)| async move {
        let mut throttling = Throttling::new();
        let event = loop {
            let next = async { Ok::<Option<watcher::Result<Event<K>>>, ApiError>(events.next().await) };
            let next = if is_listing { within(PAGE_TIMEOUT, next).await } else { next.await };
            let error = match next.transpose()? {
                Ok(Ok(event)) => break Ok(map(event, item)),
                Ok(Err(error)) => error,
                Err(silence) => break Err(silence),
            };
            // The watcher repeats a request that has failed, and lists again when its place is too old (410).
            let goes_on = match status(&error) {
                Some(Status { code: 429, details, .. }) => {
                    throttling.wait(details.as_ref().map_or(0, |own| own.retry_after_seconds.into())).await
                }
                _ => matches!(&error, watcher::Error::WatchError(status) if status.code == 410),
            };
            if !goes_on {
                break Err(ApiError::of_watch(error, query.kind.plural, &query.namespace));
            }
        };
        is_listing = matches!(event, Ok(Event::Init | Event::InitApply(_)));
        Some((event, (events, query, is_listing)))
    };
    stream::unfold((events, query.clone(), true), next).boxed_local()
}

fn map<K>(event: Event<K>, item: fn(K) -> Item) -> Event<Item> {
    match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(item(object)),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(item(object)),
        Event::Delete(object) => Event::Delete(item(object)),
    }
}

fn status(error: &watcher::Error) -> Option<&Status> {
    match error {
        watcher::Error::InitialListFailed(kube::Error::Api(status))
        | watcher::Error::WatchStartFailed(kube::Error::Api(status))
        | watcher::Error::WatchError(status) => Some(status),
        _ => None,
    }
}

/// An object like kube's [`DynamicObject`], but trimmed as it is parsed, to keep a page of them small.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
struct AnyObject {
    /// The watcher needs only the resource version.
    metadata: ObjectMeta,
    item: Item,
}

impl From<Value> for AnyObject {
    fn from(object: Value) -> Self {
        let resource_version = object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        Self { metadata: ObjectMeta { resource_version, ..ObjectMeta::default() }, item: Item::json(object) }
    }
}

impl Resource for AnyObject {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
