//! The cluster as pure code sees it.
//!
//! To read is to ask. A query with no answer yet is [`Unread::Pending`], and is noted; the cache then reads it,
//! and the code runs again. What the code stops reading, the cache stops fetching.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use kube::ResourceExt;

use super::query::{Kind, Labels, PODS, Query, SLICES, Server, Unread, has_labels};
use super::sharing::Sharing;
use super::store::{Item, Items, Object, Pace, Store};
use crate::kube::objects::{EndpointSlice, Pod, SERVICE_NAME_LABEL};
use crate::model::time::Moment;

/// A view of one API server's objects, which says how fresh they must be kept.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) store: Rc<RefCell<Store>>,
    server: Server,
    pace: Pace,
}

impl Snapshot {
    /// What is read through it is read again each second.
    pub(super) fn new(store: Store) -> Self {
        Self { store: Rc::new(store.into()), server: Server::Cluster, pace: Pace::EachSecond }
    }

    /// Shares watches from now on: one of each kind answers all queries about `namespace` (empty for all).
    pub fn share(&self, namespace: &str) {
        self.store.borrow_mut().sharing = Some(Sharing::new(namespace));
    }

    /// A counter that rises whenever any answer changes. `None` without shared watches.
    pub fn changes(&self) -> Option<u64> {
        Some(self.store.borrow().sharing.as_ref()?.changes)
    }

    /// Caches the result of `work_out`, if watches are shared, until a route, a Service or a controller
    /// changes. So `key` must contain everything else that the result depends on.
    pub fn remembered<T: 'static>(
        &self,
        key: impl FnOnce() -> String,
        work_out: impl FnOnce() -> Result<T, Unread>,
    ) -> Result<Rc<T>, Unread> {
        // With the pace, since a faster reader must still ask for its proof of freshness.
        let key = self.changes().map(|_| format!("{:?} {}", self.pace, key()));
        let recall =
            |key: &String| self.store.borrow().sharing.as_ref()?.remembered.get(key)?.clone().downcast().ok();
        if let Some(known) = key.as_ref().and_then(recall) {
            return Ok(known);
        }
        let result = Rc::new(work_out()?);
        if let Some((sharing, key)) = self.store.borrow_mut().sharing.as_mut().zip(key) {
            sharing.remembered.insert(key, result.clone());
        }
        Ok(result)
    }

    /// A view whose objects are read once, and then kept.
    pub fn once(&self) -> Self {
        Self { pace: Pace::Once, ..self.clone() }
    }

    /// A view whose objects are watched, or else read every few seconds.
    pub fn watched(&self) -> Self {
        Self { pace: self.pace.min(Pace::Watched), ..self.clone() }
    }

    /// Karmada's own API server, with `--karmada`.
    pub fn control_plane(&self) -> Option<Self> {
        self.store.borrow().has_control_plane.then(|| Self { server: Server::ControlPlane, ..self.clone() })
    }

    /// `None` if there is no such object, or no such kind.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<Object>, Unread> {
        Ok(self.select(Query { name: Some(name.to_owned()), ..Query::all(kind, namespace) })?.pop())
    }

    /// Lists objects, sorted by name. An empty namespace stands for all.
    pub fn list(&self, kind: Kind, namespace: &str) -> Result<Vec<Object>, Unread> {
        self.select(Query::all(kind, namespace))
    }

    pub fn select(&self, query: Query) -> Result<Vec<Object>, Unread> {
        self.read(query, |item| if let Item::Json(object) = item { Some(object.clone()) } else { None })
    }

    pub fn pods(&self, namespace: &str, labels: &Labels) -> Result<Vec<Arc<Pod>>, Unread> {
        let query = Query::all(PODS, namespace).labels(labels);
        self.share_watch(query, |item| if let Item::Pod(pod) = item { Some(pod.clone()) } else { None })
    }

    /// The EndpointSlices of one Service or, with `None`, of all.
    pub fn slices(&self, namespace: &str, service: Option<&str>) -> Result<Vec<Arc<EndpointSlice>>, Unread> {
        let labels =
            service.map(|name| (SERVICE_NAME_LABEL.to_owned(), name.to_owned())).into_iter().collect();
        let query = Query::all(SLICES, namespace).labels(&labels);
        self.share_watch(query, |item| if let Item::Slice(slice) = item { Some(slice.clone()) } else { None })
    }

    /// Has a change of this object read at once, and not with the next second's readings.
    pub fn wake_on(&self, kind: Kind, namespace: &str, name: &str) {
        if self.pace == Pace::EachSecond && self.changes().is_none() {
            let urgent = &mut self.store.borrow_mut().asked.urgent;
            urgent.entry(Query::all(kind, namespace)).or_default().insert(name.to_owned());
        }
    }

    /// The time as of which every polled answer that this look has read is known to be current.
    pub fn read_at(&self) -> Moment {
        let store = self.store.borrow();
        if let Some(sharing) = &store.sharing {
            return sharing.proven_until();
        }
        let polled = store.asked.queries.iter().filter(|(_, pace)| **pace == Pace::EachSecond);
        let times = polled.filter_map(|(query, _)| Some(store.answers.get(query)?.asked_at));
        times.min().unwrap_or(store.latest_read_at)
    }

    /// When the readings were asked for that came last, and so brought whatever is new.
    pub fn latest_read_at(&self) -> Moment {
        self.store.borrow().latest_read_at
    }

    /// The time up to which the namespace's watches are proven to have missed nothing. `None` before the
    /// first proof.
    pub fn confirmed_at(&self, namespace: &str) -> Option<Moment> {
        if let Some(sharing) = &self.store.borrow().sharing {
            // A kind that is read for the first time holds back the moment, but not the news of all others.
            return sharing
                .proven_at
                .values()
                .any(|&moment| moment > Moment::ZERO)
                .then(|| sharing.proven_until());
        }
        self.store.borrow_mut().asked.proofs.insert(namespace.to_owned());
        self.store.borrow().confirmed_at.get(namespace).copied()
    }

    /// A wider watch that this look has asked for already serves the query too.
    fn share_watch<K: ResourceExt>(
        &self,
        query: Query,
        pick: impl Fn(&Item) -> Option<Arc<K>>,
    ) -> Result<Vec<Arc<K>>, Unread> {
        if self.changes().is_some() {
            // The slices' versions are what proves the watches fresh.
            return if query.kind == SLICES {
                self.read(query, pick)
            } else {
                self.watched().read(query, pick)
            };
        }
        let is_wider = |other: &&Query| **other != query && other.covers(&query);
        let wider = self.store.borrow().asked.queries.keys().find(is_wider).cloned();
        let Some(wider) = wider else { return self.watched().read(query, pick) };
        self.watched().read(wider, |item| pick(item).filter(|own| has_labels(own.labels(), &query.labels)))
    }

    fn read<T>(&self, query: Query, pick: impl Fn(&Item) -> Option<T>) -> Result<Vec<T>, Unread> {
        let query = Query { server: self.server, ..query };
        let whole = self.store.borrow().sharing.as_ref().and_then(|sharing| sharing.whole(&query));
        if let Some(whole) = whole {
            let shared = self.answer(whole.clone(), self.pace.max(Pace::Watched), |_| ()).map(|()| {
                let items = self.store.borrow_mut().narrowed(&whole, &query);
                items.iter().filter_map(&pick).collect::<Vec<T>>()
            });
            match shared {
                Err(Unread::NoSuchKind) if query.name.is_some() => return Ok(Vec::new()),
                // An account may get a Gateway, and list none.
                Err(Unread::Forbidden(_)) if query.name.is_some() && self.pace == Pace::Once => {}
                shared => return shared,
            }
        }
        self.answer(query, self.pace, |items| items.values().filter_map(pick).collect())
    }

    fn answer<T>(&self, query: Query, pace: Pace, take: impl FnOnce(&Items) -> T) -> Result<T, Unread> {
        let store = &mut *self.store.borrow_mut();
        #[cfg(test)]
        if let Some(fake) = &store.fake {
            let answer = || super::store::Answer { items: fake(&query), asked_at: store.latest_read_at };
            store.answers.entry(query.clone()).or_insert_with(answer);
        }
        let answer = store.answers.get(&query);
        if let Some(sharing) = store.sharing.as_mut().filter(|_| pace == Pace::EachSecond) {
            sharing.require_proof(&query, answer.is_none_or(|answer| answer.items.is_ok()));
        }
        store.asked.add_query(query, pace);
        store.asked.is_partial |= answer.is_none();
        let items = answer.ok_or(Unread::Pending)?.items.as_ref().map_err(Unread::clone)?;
        Ok(take(items))
    }
}
