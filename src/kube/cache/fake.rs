//! Snapshots for tests: a list of objects stands in for the API server, and answers every query at once.

use std::sync::Arc;

use kube::runtime::watcher::Event;
use serde_json::{Value, from_value, json};

use super::query::{PODS, Query, SLICES, Unread};
use super::snapshot::Snapshot;
use super::store::{Item, Items, Store};
use crate::kube::error::{ApiCall, ApiError};
use crate::model::time::Moment;

impl Snapshot {
    /// An object that names no namespace is in `shop`.
    pub fn of(objects: impl IntoIterator<Item = Value>) -> Self {
        let objects: Vec<Value> = objects.into_iter().map(in_a_namespace).collect();
        Self::new(Store::default()).answering(move |query| {
            let items = objects.iter().filter(|own| matches(own, query)).map(|own| item(own, query));
            Some(Ok(items.map(|item| (item.key(), item)).collect()))
        })
    }

    /// `gateways`, or `infra/gateways` in one namespace, or `*/services` for lists of all namespaces.
    /// `get gateways` forbids that verb alone.
    pub fn forbidding(self, what: &str) -> Self {
        let (only, what) =
            what.split_once(' ').map_or((None, what), |(verb, what)| (Some(verb.to_owned()), what));
        let (namespace, plural) =
            what.split_once('/').map_or((None, what), |(own, plural)| (Some(own), plural));
        let (namespace, plural) = (namespace.map(|own| own.replace('*', "")), plural.to_owned());
        self.answering(move |query| {
            let verb = if query.name.is_some() { "get" } else { "list" };
            let call = ApiCall::new(verb, &plural, Some(&*query.namespace).filter(|own| !own.is_empty()));
            (query.kind.plural == plural
                && only.as_ref().is_none_or(|own| own == verb)
                && namespace.as_ref().is_none_or(|own| *own == query.namespace))
            .then(|| Err(Unread::Forbidden(ApiError::Forbidden { call, said: "no".to_owned() })))
        })
    }

    pub fn without_kind(self, plural: &str) -> Self {
        let plural = plural.to_owned();
        self.answering(move |query| {
            let answer = if query.name.is_some() { Ok(Items::new()) } else { Err(Unread::NoSuchKind) };
            (query.kind.plural == plural).then_some(answer)
        })
    }

    /// Delivers a watch event, `Apply` or `Delete`, to each query that has been asked. Later queries see it too.
    pub fn receive(&self, event: Event<Value>) {
        let (object, is_deleted) = match event {
            Event::Apply(object) => (in_a_namespace(object), false),
            Event::Delete(object) => (in_a_namespace(object), true),
            other => panic!("{other:?} is a part of a listing"),
        };
        let event_for = move |query: &Query| {
            let item = is_of_kind(&object, query).then(|| item(&object, query))?;
            Some(if is_deleted || !matches(&object, query) {
                Event::Delete(item)
            } else {
                Event::Apply(item)
            })
        };
        let store = &mut *self.store.borrow_mut();
        for query in store.answers.keys().cloned().collect::<Vec<_>>() {
            event_for(&query).map(|event| store.apply(&query, event, Moment::ZERO));
        }
        let earlier = store.fake.take().unwrap();
        store.fake = Some(Box::new(move |query| {
            let mut items = earlier(query)?;
            match event_for(query) {
                Some(Event::Apply(item)) => _ = items.insert(item.key(), item),
                Some(Event::Delete(item)) => _ = items.remove(&item.key()),
                _ => {}
            }
            Ok(items)
        }));
    }

    /// Simulates a round of readings that proves the watches of `shop` fresh.
    pub fn confirm(&self, asked_at: Moment) {
        let store = &mut *self.store.borrow_mut();
        store.answers.values_mut().for_each(|answer| answer.asked_at = asked_at);
        store.confirmed_at.insert("shop".to_owned(), asked_at);
        store
            .sharing
            .iter_mut()
            .flat_map(|sharing| sharing.proven_at.values_mut())
            .for_each(|at| *at = asked_at);
        store.latest_read_at = asked_at;
    }

    /// `answer` may answer a query before those that were given earlier.
    fn answering(self, answer: impl Fn(&Query) -> Option<Result<Items, Unread>> + 'static) -> Self {
        let earlier = self.store.borrow_mut().fake.take();
        self.store.borrow_mut().fake =
            Some(Box::new(move |query| answer(query).unwrap_or_else(|| earlier.as_ref().unwrap()(query))));
        self
    }
}

fn in_a_namespace(mut object: Value) -> Value {
    if object["metadata"]["namespace"].is_null() {
        object["metadata"]["namespace"] = json!("shop");
    }
    object
}

fn is_of_kind(object: &Value, query: &Query) -> bool {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    object["kind"] == query.kind.name
        && api_version.rsplit_once('/').unwrap_or_default().0 == query.kind.group_and_version().0
        && (query.namespace.is_empty() || object["metadata"]["namespace"] == *query.namespace)
}

fn matches(object: &Value, query: &Query) -> bool {
    let field = |path: &str| path.split('.').fold(object, |parent, key| &parent[key]);
    is_of_kind(object, query)
        && query.name.as_ref().is_none_or(|name| object["metadata"]["name"] == **name)
        && query.labels.iter().all(|(key, value)| object["metadata"]["labels"][key] == **value)
        && query.fields.iter().all(|(path, value)| field(path) == value)
}

fn item(object: &Value, query: &Query) -> Item {
    match query.kind {
        PODS => Item::Pod(Arc::new(from_value(object.clone()).unwrap())),
        SLICES => Item::Slice(Arc::new(from_value(object.clone()).unwrap())),
        _ => Item::json(object.clone()),
    }
}
