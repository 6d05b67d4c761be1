//! Asks an API server one query, and waits out a 429.

use std::time::Duration;

use hyper::header::{ACCEPT, RETRY_AFTER};
use hyper::{Request, StatusCode};
use kube::Client;
use kube::client::Body;
use kube::core::Status;
use percent_encoding::utf8_percent_encode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::sleep;

use super::query::{Query, Unread, selector};
use super::store::{Item, Items};
use crate::kube::access::NOT_IN_A_SEGMENT;
use crate::kube::client::within;
use crate::kube::error::{ApiCall, ApiError};

const JSON: &str = "application/json";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/// The most time that one request spends waiting out 429s.
const LONGEST_THROTTLING: Duration = Duration::from_secs(30);

/// What is left of one request's patience with a server that asks it to come back later.
pub struct Throttling(Duration);

impl Throttling {
    pub fn new() -> Self {
        Self(LONGEST_THROTTLING)
    }

    /// Waits as long as the server asked. Returns false, at once, if that is too long.
    pub async fn wait(&mut self, seconds: u64) -> bool {
        let wait = Duration::from_secs(seconds.max(1));
        let Some(left) = self.0.checked_sub(wait) else { return false };
        self.0 = left;
        sleep(wait).await;
        true
    }
}

#[derive(Deserialize)]
struct List<T> {
    items: Option<Vec<T>>,
}

/// Trimmed one by one as they are parsed, so that a long list is never in memory whole.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct Trimmed(Item);

impl From<Value> for Trimmed {
    fn from(object: Value) -> Self {
        Self(Item::json(object))
    }
}

pub async fn read(client: &Client, query: &Query, timeout: Duration) -> Result<Items, Unread> {
    let labels = selector(&query.labels);
    let objects: Result<Vec<Trimmed>, _> = match query.name {
        Some(_) => send(client, query, &labels, JSON, timeout).await.map(|object| vec![object]),
        None => (send(client, query, &labels, JSON, timeout).await)
            .map(|list: List<_>| list.items.unwrap_or_default()),
    };
    match objects.map_err(Unread::from) {
        Err(Unread::NoSuchKind) if query.name.is_some() => Ok(Items::new()),
        objects => Ok(objects?.into_iter().map(|Trimmed(item)| (item.key(), item)).collect()),
    }
}

/// Lists only the metadata of the query's objects that match `labels`, which may be any label selector.
pub async fn list_metadata<T: DeserializeOwned>(
    client: &Client,
    query: &Query,
    labels: &str,
    timeout: Duration,
) -> Result<Vec<T>, ApiError> {
    let list: List<T> = send(client, query, labels, METADATA_ONLY, timeout).await?;
    Ok(list.items.unwrap_or_default())
}

/// kube's own requests hide the `Retry-After` header, and its own retries would hide a 503 too.
async fn send<T: DeserializeOwned>(
    client: &Client,
    query: &Query,
    labels: &str,
    accept: &str,
    timeout: Duration,
) -> Result<T, ApiError> {
    let verb = if query.name.is_some() { "get" } else { "list" };
    let namespace = Some(&*query.namespace).filter(|namespace| !namespace.is_empty());
    let failed = |error| ApiCall::new(verb, query.kind.plural, namespace).failed(&error);
    let mut throttling = Throttling::new();
    loop {
        let request = Request::get(url(query, labels)).header(ACCEPT, accept).body(Body::empty());
        let request = request.map_err(|error| failed(kube::Error::HttpError(error)))?;
        let exchange = async {
            let (head, body) = client.send(request).await.map_err(failed)?.into_parts();
            Ok::<_, ApiError>((head, body.collect_bytes().await.map_err(failed)?))
        };
        let (head, body) = within(timeout, exchange).await?;
        if head.status.is_success() {
            return serde_json::from_slice(&body).map_err(|error| failed(kube::Error::SerdeError(error)));
        }
        let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        if head.status != StatusCode::TOO_MANY_REQUESTS || !throttling.wait(retry_after.unwrap_or(0)).await {
            let status = serde_json::from_slice(&body)
                .unwrap_or_else(|_| Status::failure(&String::from_utf8_lossy(&body), ""));
            return Err(failed(kube::Error::Api(status.with_code(head.status.as_u16()).boxed())));
        }
    }
}

fn url(Query { kind, namespace, name, fields, .. }: &Query, labels: &str) -> String {
    let segment = |text| utf8_percent_encode(text, NOT_IN_A_SEGMENT);
    let root = if kind.group_and_version().0.is_empty() { "api" } else { "apis" };
    let scope =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", segment(namespace)) };
    let path = format!("/{root}/{}{scope}/{}", kind.api_version, kind.plural);
    if let Some(name) = name {
        return format!("{path}/{}", segment(name));
    }
    let filters = [("labelSelector", labels), ("fieldSelector", &selector(fields))];
    let filters = filters.into_iter().filter(|(_, filter)| !filter.is_empty());
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(filters).finish())
}
