//! Fetches what the latest look at the snapshot asked for, and keeps it as fresh as that look wanted.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt};
use kube::Config;
use kube::runtime::watcher::Event;
use tokio::time::sleep;

use super::freshness::Freshness;
use super::query::{PODS, Query, SLICES, selector};
use super::round::{Clients, Readings, Round};
use super::snapshot::Snapshot;
use super::store::{Answer, Asked, Item, Pace, Store};
use super::watch::{self, Events};
use crate::kube::error::ApiError;
use crate::kube::objects::SERVICE_NAME_LABEL;
use crate::model::time::Moment;
use crate::probe::clock::Clock;

/// The pause between the end of one scheduled round and the start of the next.
const READ_EVERY: Duration = Duration::from_secs(1);
/// The pause with shared watches. It is longer because a round lists several kinds, and changes arrive
/// without it.
const PROVE_EVERY: Duration = Duration::from_secs(2);
/// How often a set asks again for a kind that the cluster lacked, or that was forbidden.
const REFUSED_AGE: Duration = Duration::from_mins(1);
/// An answer that should be watched, and cannot be, is read again in the first round after this.
const UNWATCHED_AGE: Duration = Duration::from_millis(2500);

/// One cluster's objects, shared by all of its targets. The cache cannot be used after an error.
pub struct Cache {
    clients: Clients,
    clock: Clock,
    snapshot: Snapshot,
    wanted: Asked,
    watches: BTreeMap<Query, Events>,
    /// Queries whose watch was refused.
    unwatchable: BTreeSet<Query>,
    /// The watches that have shown an urgent change. Their kinds are read again at once.
    outdated: Vec<Query>,
    /// There is one at a time, so that no answer replaces a newer one.
    round: Option<LocalBoxFuture<'static, Result<Readings, ApiError>>>,
    next_second: LocalBoxFuture<'static, ()>,
    /// The freshness proofs: one for each namespace's slices or, with shared watches, for each watch that
    /// verdicts need.
    freshness: BTreeMap<Query, Freshness>,
}

impl Cache {
    pub async fn connect(
        cluster: Config,
        control_plane: Option<Config>,
        clock: Clock,
    ) -> Result<Self, ApiError> {
        let clients = Clients::connect(cluster, control_plane).await?;
        let mut store = Store::default();
        store.has_control_plane = clients.control_plane.is_some();
        Ok(Self {
            clients,
            clock,
            snapshot: Snapshot::new(store),
            wanted: Asked::default(),
            watches: BTreeMap::new(),
            unwatchable: BTreeSet::new(),
            outdated: Vec::new(),
            round: None,
            next_second: sleep(READ_EVERY).boxed_local(),
            freshness: BTreeMap::new(),
        })
    }

    /// See [`Snapshot::share`]. Such a cache goes on fetching whatever was once read.
    pub fn share(&mut self, namespace: &str) {
        self.snapshot.share(namespace);
    }

    fn is_shared(&self) -> bool {
        self.snapshot.changes().is_some()
    }

    /// Runs `look` until it has all that it asks for. Each object is read once.
    pub async fn look_once<T>(&mut self, look: impl Fn(&Snapshot) -> T) -> Result<T, ApiError> {
        loop {
            let (seen, is_whole) = self.look(|snapshot| look(&snapshot.once()));
            if is_whole {
                return Ok(seen);
            }
            self.changed().await?;
        }
    }

    /// Runs `look`, and from now on fetches what it read. Also returns whether all of that had been fetched.
    pub fn look<T>(&mut self, look: impl FnOnce(&Snapshot) -> T) -> (T, bool) {
        let began = self.clock.now();
        let (seen, is_shared) = (look(&self.snapshot), self.is_shared());
        // A large set takes long to work out, and the round under way would time out for no fault of the server's.
        if is_shared && self.clock.now() > began + READ_EVERY {
            self.round = None;
        }
        let store = &mut *self.snapshot.store.borrow_mut();
        let asked = std::mem::take(&mut store.asked);
        let is_whole = !asked.is_partial;
        if is_whole && !is_shared {
            store.keep_only(|query| asked.queries.contains_key(query));
            self.wanted = asked;
        } else {
            self.wanted.add(asked);
        }
        let Asked { queries, urgent, .. } = &self.wanted;
        let watched =
            queries.iter().filter(|(query, pace)| is_watched(**pace, is_shared) && query.name.is_none());
        let mut watched: BTreeSet<&Query> = watched.map(|(query, _)| query).chain(urgent.keys()).collect();
        watched.retain(|query| !self.unwatchable.contains(query));
        self.watches.retain(|query, _| watched.contains(query));
        for query in watched {
            let start = || watch::start(self.clients.of(query).clone(), query);
            self.watches.entry(query.clone()).or_insert_with(start);
        }
        (seen, is_whole)
    }

    /// Waits until the snapshot has changed.
    pub async fn changed(&mut self) -> Result<(), ApiError> {
        poll_fn(|cx| match self.advance(cx) {
            Ok(false) => Poll::Pending,
            done => Poll::Ready(done.map(|_| ())),
        })
        .await
    }

    /// Takes in all that has arrived. Returns whether the snapshot has changed.
    fn advance(&mut self, cx: &mut Context<'_>) -> Result<bool, ApiError> {
        let mut has_changed = false;
        while let Some((query, event)) = self.next_event(cx) {
            has_changed |= self.on_event(query, event)?;
        }
        if self.round.is_none() {
            self.round = self.next_round(cx)?.map(|round| round.read(self.clients.clone()).boxed_local());
        }
        if let Some(Poll::Ready(readings)) = self.round.as_mut().map(|round| round.poll_unpin(cx)) {
            self.round = None;
            self.on_readings(readings?);
            has_changed = true;
        }
        for (query, freshness) in &mut self.freshness {
            if let Some(moment) = freshness.take_confirmation() {
                let store = &mut *self.snapshot.store.borrow_mut();
                match &mut store.sharing {
                    Some(sharing) => sharing.on_proof(query, moment),
                    None => _ = store.confirmed_at.insert(query.namespace.clone(), moment),
                }
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    fn next_event(&mut self, cx: &mut Context<'_>) -> Option<(Query, Result<Event<Item>, ApiError>)> {
        self.watches.iter_mut().find_map(|(query, events)| match events.poll_next_unpin(cx) {
            Poll::Ready(Some(event)) => Some((query.clone(), event)),
            _ => None,
        })
    }

    fn on_event(&mut self, query: Query, event: Result<Event<Item>, ApiError>) -> Result<bool, ApiError> {
        let event = match event {
            Ok(event) => event,
            // Many accounts may list routes and not watch them. Pods change too fast to be polled.
            Err(ApiError::Forbidden { .. } | ApiError::NotFound { .. })
                if ![PODS, SLICES].contains(&query.kind) =>
            {
                self.watches.remove(&query);
                self.unwatchable.insert(query);
                return Ok(false);
            }
            Err(error) => return Err(error),
        };
        let proven = if self.is_shared() { query.clone() } else { Query::all(query.kind, &query.namespace) };
        if let Some(freshness) = self.freshness.get_mut(&proven) {
            match &event {
                Event::Apply(item) | Event::InitApply(item) => {
                    let (name, version) = item.version();
                    freshness.on_event(name, Some(version));
                }
                Event::Delete(item) => freshness.on_event(item.version().0, None),
                _ => {}
            }
        }
        if self.is_kept_by_a_watch(&query) {
            return Ok(self.snapshot.store.borrow_mut().apply(&query, event, self.clock.now()));
        }
        if let Event::Apply(item) | Event::Delete(item) = event
            && self.wanted.urgent.get(&query).is_some_and(|names| names.contains(&item.key().0))
        {
            self.outdated.push(query);
        }
        Ok(false)
    }

    fn is_kept_by_a_watch(&self, query: &Query) -> bool {
        self.watches.contains_key(query)
            && self.wanted.queries.get(query).is_some_and(|&pace| is_watched(pace, self.is_shared()))
    }

    fn next_round(&mut self, cx: &mut Context<'_>) -> Result<Option<Round>, ApiError> {
        let (now, is_scheduled) = (self.clock.now(), self.next_second.poll_unpin(cx).is_ready());
        let outdated = std::mem::take(&mut self.outdated);
        let proofs = if is_scheduled { self.begin_proofs(now)? } else { Vec::new() };
        let answers = &self.snapshot.store.borrow().answers;
        let is_due = |(query, pace): &(&Query, &Pace)| match answers.get(query) {
            _ if self.is_kept_by_a_watch(query) => false,
            None => true,
            Some(answer) => match pace {
                Pace::Once => false,
                _ if answer.items.is_err() && self.is_shared() => {
                    is_scheduled && now >= answer.asked_at + REFUSED_AGE
                }
                Pace::Watched => is_scheduled && now >= answer.asked_at + UNWATCHED_AGE,
                Pace::EachSecond => {
                    is_scheduled
                        || outdated
                            .iter()
                            .any(|own| (own.kind, &own.namespace) == (query.kind, &query.namespace))
                }
            },
        };
        let due = self.wanted.queries.iter().filter(is_due);
        let queries: Vec<_> = due.map(|(query, _)| (query.clone(), answers.contains_key(query))).collect();
        Ok((is_scheduled || !queries.is_empty()).then_some(Round {
            asked_at: now,
            is_scheduled,
            queries,
            proofs,
        }))
    }

    /// Begins a freshness proof for each group of watches whose initial listing is complete.
    fn begin_proofs(&mut self, now: Moment) -> Result<Vec<(Query, Option<String>)>, ApiError> {
        let (store, mut proofs) = (self.snapshot.store.borrow(), Vec::new());
        let of_slices = self.wanted.proofs.iter().map(|namespace| {
            let is_own = |query: &&Query| query.kind == SLICES && query.namespace == *namespace;
            let queries: Vec<&Query> = self.watches.keys().filter(is_own).collect();
            (Query::all(SLICES, namespace), selector_of_all(&queries), queries)
        });
        let shared = store.sharing.iter().flat_map(|sharing| sharing.proven_at.keys());
        let shared = (shared.filter(|query| self.watches.contains_key(query)))
            .map(|query| (query.clone(), Some(selector(&query.labels)), vec![query]));
        for (proven, labels, queries) in of_slices.chain(shared) {
            let listed = queries.iter().map(|query| store.answers.get(query)?.items.as_ref().ok());
            let Some(listed) = listed.collect::<Option<Vec<_>>>() else { continue };
            let freshness = self.freshness.entry(proven.clone()).or_default();
            freshness
                .begin(now, listed.into_iter().flat_map(|items| items.values()).map(Item::version).collect());
            if freshness.has_fallen_behind() {
                return Err(ApiError::WatchBehind);
            }
            proofs.push((proven, labels));
        }
        Ok(proofs)
    }

    fn on_readings(&mut self, Readings { asked_at, is_scheduled, answers, versions }: Readings) {
        if is_scheduled {
            self.next_second = sleep(if self.is_shared() { PROVE_EVERY } else { READ_EVERY }).boxed_local();
        }
        for (query, versions) in versions {
            self.freshness.entry(query).or_default().on_list(versions);
        }
        let answers: Vec<_> =
            answers.into_iter().filter(|(query, _)| !self.is_kept_by_a_watch(query)).collect();
        let store = &mut *self.snapshot.store.borrow_mut();
        answers.into_iter().for_each(|(query, items)| store.answer(query, Answer { items, asked_at }));
        store.latest_read_at = asked_at;
    }
}

fn is_watched(pace: Pace, is_shared: bool) -> bool {
    pace == Pace::Watched || (pace == Pace::EachSecond && is_shared)
}

/// A label selector for the slices of all these queries, which are each for one Service or for all. `None` for none.
fn selector_of_all(queries: &[&Query]) -> Option<String> {
    let services = queries.iter().map(|query| query.labels.get(SERVICE_NAME_LABEL).map(String::as_str));
    match services.collect::<Option<Vec<&str>>>().as_deref() {
        Some([]) => None,
        Some(names) => Some(format!("{SERVICE_NAME_LABEL} in ({})", names.join(","))),
        None => Some(String::new()),
    }
}
