//! The answers that an API server has given, and the queries that the latest look at them asked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::ObjectMeta;
use kube::runtime::watcher::Event;
use serde_json::Value;

use super::query::{PODS, Query, SLICES, Unread, has_labels};
use super::sharing::Sharing;
use crate::kube::objects::{EndpointSlice, Pod};
use crate::model::time::Moment;

pub type Object = Arc<Value>;

/// Pods and EndpointSlices are many, so only the fields that matter are kept.
#[derive(Clone, Debug)]
pub enum Item {
    Json(Object),
    Pod(Arc<Pod>),
    Slice(Arc<EndpointSlice>),
}

impl Item {
    /// Drops the records of who wrote what, which take more memory than all other fields.
    pub fn json(mut object: Value) -> Self {
        let mut remove = |parent, key| object.pointer_mut(parent)?.as_object_mut()?.remove(key);
        remove("/metadata", "managedFields");
        remove("/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration");
        Self::Json(object.into())
    }

    /// The object's name and namespace.
    pub fn key(&self) -> Key {
        match self {
            Self::Json(object) => {
                let text = |key| object["metadata"][key].as_str().unwrap_or_default().to_owned();
                (text("name"), text("namespace"))
            }
            Self::Pod(pod) => (pod.name_any(), pod.namespace().unwrap_or_default()),
            Self::Slice(slice) => (slice.name_any(), slice.namespace().unwrap_or_default()),
        }
    }

    /// The metadata of a pod or a slice. `None` for any other object.
    fn metadata(&self) -> Option<&ObjectMeta> {
        match self {
            Self::Json(_) => None,
            Self::Pod(pod) => Some(&pod.metadata),
            Self::Slice(slice) => Some(&slice.metadata),
        }
    }

    /// Whether it has the query's namespace, labels and fields.
    fn fits(&self, query: &Query) -> bool {
        let is_in = |own: Option<&str>| query.namespace.is_empty() || own == Some(query.namespace.as_str());
        match self {
            Self::Json(object) => {
                let field = |path: &str| path.split('.').fold(&**object, |parent, key| &parent[key]);
                is_in(object["metadata"]["namespace"].as_str())
                    && query.labels.iter().all(|(key, value)| object["metadata"]["labels"][key] == **value)
                    && query.fields.iter().all(|(path, value)| field(path) == value)
            }
            Self::Pod(pod) => {
                is_in(pod.metadata.namespace.as_deref()) && has_labels(pod.labels(), &query.labels)
            }
            Self::Slice(slice) => {
                is_in(slice.metadata.namespace.as_deref()) && has_labels(slice.labels(), &query.labels)
            }
        }
    }

    /// `namespace/name`, and its resource version.
    pub fn version(&self) -> (String, String) {
        let version = match self {
            Self::Json(object) => object["metadata"]["resourceVersion"].as_str().map(str::to_owned),
            Self::Pod(pod) => pod.resource_version(),
            Self::Slice(slice) => slice.resource_version(),
        };
        let (name, namespace) = self.key();
        (format!("{namespace}/{name}"), version.unwrap_or_default())
    }
}

#[cfg(test)]
type FakeServer = dyn Fn(&Query) -> Result<Items, Unread>;
pub type Key = (String, String);
pub type Items = BTreeMap<Key, Item>;
/// Pods or slices, by the hash of each of their labels.
type LabelIndex = HashMap<u64, Vec<Item>>;

/// How an answer is kept up to date, from the cheapest way to the dearest.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Pace {
    Once,
    /// A watch keeps the answer fresh. A single object, or a kind that may not be watched, is polled every
    /// few seconds.
    Watched,
    /// A reading, unlike a quiet watch, proves that it is no older than the moment at which it was asked for.
    EachSecond,
}

pub struct Answer {
    pub items: Result<Items, Unread>,
    pub asked_at: Moment,
}

/// What one look at the snapshot read, and so what the cache is to keep reading.
#[derive(Default)]
pub struct Asked {
    pub queries: BTreeMap<Query, Pace>,
    /// Objects whose change should not wait for the next second, under the query for their kind.
    pub urgent: BTreeMap<Query, BTreeSet<String>>,
    /// The namespaces whose watches must be proven fresh.
    pub proofs: BTreeSet<String>,
    /// Whether the look stopped at a missing answer, and so may not have come to all that it needs.
    pub is_partial: bool,
}

impl Asked {
    pub fn add(&mut self, other: Self) {
        other.queries.into_iter().for_each(|(query, pace)| self.add_query(query, pace));
        other
            .urgent
            .into_iter()
            .for_each(|(query, names)| self.urgent.entry(query).or_default().extend(names));
        self.proofs.extend(other.proofs);
    }

    pub fn add_query(&mut self, query: Query, pace: Pace) {
        self.queries.entry(query).and_modify(|own| *own = pace.max(*own)).or_insert(pace);
    }
}

#[derive(Default)]
pub struct Store {
    pub answers: BTreeMap<Query, Answer>,
    pub asked: Asked,
    pub has_control_plane: bool,
    /// When the latest readings were asked for.
    pub latest_read_at: Moment,
    /// The time up to which each namespace's watches are proven to have missed nothing.
    pub confirmed_at: BTreeMap<String, Moment>,
    /// The state of shared watches, which only a set of workloads uses.
    pub sharing: Option<Sharing>,
    /// A label index for each shared answer, kept until it changes. Without it, each workload would search
    /// every pod.
    indexes: BTreeMap<Query, LabelIndex>,
    /// Listings under way. Each replaces its query's answer once it is whole.
    listings: BTreeMap<Query, Items>,
    #[cfg(test)]
    pub fake: Option<Box<FakeServer>>,
}

impl Store {
    /// Returns whether the query's answer has changed.
    pub fn apply(&mut self, query: &Query, event: Event<Item>, now: Moment) -> bool {
        let items = self.answers.get_mut(query).and_then(|answer| answer.items.as_mut().ok());
        match event {
            Event::Init => {
                self.listings.remove(query);
                return false;
            }
            Event::InitApply(item) => {
                self.listings.entry(query.clone()).or_default().insert(item.key(), item);
                return false;
            }
            Event::InitDone => {
                let items = Ok(self.listings.remove(query).unwrap_or_default());
                self.answers.insert(query.clone(), Answer { items, asked_at: now });
            }
            Event::Apply(item) => _ = items.map(|items| items.insert(item.key(), item)),
            Event::Delete(item) => _ = items.map(|items| items.remove(&item.key())),
        }
        self.indexes.remove(query);
        self.sharing.iter_mut().for_each(|sharing| sharing.on_change(query));
        true
    }

    /// Takes in a reading.
    pub fn answer(&mut self, query: Query, answer: Answer) {
        if let Some(sharing) = &mut self.sharing {
            let versions = |answer: &Answer| {
                Some(Vec::from_iter(answer.items.as_ref().ok()?.values().map(Item::version)))
            };
            if self.answers.get(&query).map(versions) != Some(versions(&answer)) {
                sharing.on_change(&query);
            }
            sharing.on_proof(&query, answer.asked_at);
        }
        self.indexes.remove(&query);
        self.answers.insert(query, answer);
    }

    /// The items of the answer to `whole` that `query` asks for.
    pub fn narrowed(&mut self, whole: &Query, query: &Query) -> Vec<Item> {
        let Some(Ok(items)) = self.answers.get(whole).map(|answer| &answer.items) else { return Vec::new() };
        if [PODS, SLICES].contains(&query.kind) && !query.labels.is_empty() {
            let index: &LabelIndex =
                self.indexes.entry(whole.clone()).or_insert_with(|| index_by_label(items));
            let holders = query.labels.iter().map(|label| index.get(&label_hash(label)));
            let fewest = holders.min_by_key(|own| own.map_or(0, |own| own.len())).flatten();
            return fewest.into_iter().flatten().filter(|item| item.fits(query)).cloned().collect();
        }
        let named = query.name.as_ref().or(query.fields.get("metadata.name"));
        let first = (named.cloned().unwrap_or_default(), String::new());
        (items.range(first..))
            .take_while(|((name, _), _)| named.is_none_or(|wanted| name == wanted))
            .map(|(_, item)| item)
            .filter(|item| item.fits(query))
            .cloned()
            .collect()
    }

    pub fn keep_only(&mut self, is_wanted: impl Fn(&Query) -> bool) {
        self.answers.retain(|query, _| is_wanted(query));
        self.listings.retain(|query, _| is_wanted(query));
    }
}

fn label_hash(label: (&String, &String)) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(label)
}

fn index_by_label(items: &Items) -> LabelIndex {
    let mut index = LabelIndex::new();
    for item in items.values() {
        let labels = item.metadata().and_then(|metadata| metadata.labels.as_ref());
        for label in labels.into_iter().flatten() {
            index.entry(label_hash(label)).or_default().push(item.clone());
        }
    }
    index
}
