//! Observations that qualify a verdict without being failed requests.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hyper::header::HeaderName;

use super::assets::counts::PageLoads;
use super::errors::Errors;
use super::session_counts::SessionCounts;
use crate::model::failure::Fault;
use crate::model::label::Name;
use crate::model::limits;
use crate::model::time::{Moment, Span};

const MOST_COOKIES_PER_LABEL: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Caveats {
    pub cache_hits: CacheHits,
    pub cookies: CookiesSet,
    pub missed_sends: u64,
    /// Times that an HTTP/2 server left a request unprocessed, and it was sent again.
    pub resent_requests: u64,
    /// Name lookups that failed while earlier addresses stayed in use.
    pub failed_lookups: u64,
    /// The last time at which name lookups were still failing.
    pub last_failed_lookup: Option<Moment>,
    pub faults: BTreeSet<Fault>,
    /// The longest time from one send to the next, or to the end of probing.
    pub longest_gap: Duration,
    /// The longest time between two good replies during which a request was waiting.
    pub longest_stall: Duration,
    /// Where each expected label was seen outside the part of the reply that `--label` reads.
    pub sightings: BTreeMap<Name, Sighting>,
    /// Errors left uncounted because the target was not up yet, as with `--wait-ready` or `--deploy-anyway`.
    pub before_ready: Errors,
    pub sessions: SessionCounts,
    pub page_loads: PageLoads,
}

impl Caveats {
    pub fn add(&mut self, other: &Self) {
        self.cache_hits.add(&other.cache_hits);
        self.cookies.add(&other.cookies);
        self.missed_sends += other.missed_sends;
        self.resent_requests += other.resent_requests;
        self.failed_lookups += other.failed_lookups;
        self.last_failed_lookup = self.last_failed_lookup.max(other.last_failed_lookup);
        self.before_ready.add(&other.before_ready);
        self.sessions.add(&other.sessions);
        self.page_loads.add(&other.page_loads);
        self.faults.extend(&other.faults);
        self.longest_gap = self.longest_gap.max(other.longest_gap);
        self.longest_stall = self.longest_stall.max(other.longest_stall);
        other.sightings.iter().for_each(|(label, sighting)| self.sight(label, sighting.clone()));
    }

    /// Records a sighting. A source that changed to the label is preferred to one that always had it.
    pub fn sight(&mut self, label: &Name, sighting: Sighting) {
        match self.sightings.get_mut(label) {
            Some(earlier) if earlier.source == sighting.source => earlier.span.cover(sighting.span),
            Some(earlier) if earlier.is_new || !sighting.is_new => {}
            _ => _ = self.sightings.insert(label.clone(), sighting),
        }
    }
}

/// An expected label in a part of the reply that `--label` does not read.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// Where the label was seen, in `--label` syntax.
    pub source: String,
    /// Whether the first replies had another value there.
    pub is_new: bool,
    pub span: Span,
}

/// The sampled replies that said they came from a cache.
#[derive(Clone, Debug, Default)]
pub struct CacheHits {
    pub count: u64,
    /// The header that marked the first cache hit.
    pub header: Option<HeaderName>,
    pub are_any_stale: bool,
}

impl CacheHits {
    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.header = self.header.take().or_else(|| other.header.clone());
        self.are_any_stale |= other.are_any_stale;
    }
}

/// How many of each version's sampled replies set each cookie. Values are never kept.
#[derive(Clone, Debug, Default)]
pub struct CookiesSet {
    pub by_label: BTreeMap<Name, BTreeMap<Name, u64>>,
    /// Whether a limit dropped some cookies, so that a cookie's absence proves nothing.
    pub are_too_many: bool,
}

impl CookiesSet {
    pub fn count(&mut self, label: &str, cookie: &str, replies: u64) {
        if let Some(count) = self.by_label.get_mut(label).and_then(|cookies| cookies.get_mut(cookie)) {
            *count += replies;
            return;
        }
        let has_room = match self.by_label.get(label) {
            Some(cookies) => cookies.len() < MOST_COOKIES_PER_LABEL,
            None => self.by_label.len() < limits::LABELS_PER_CLUSTER,
        };
        if has_room && cookie.len() <= limits::LABEL_BYTES {
            self.by_label.entry(label.into()).or_default().insert(cookie.into(), replies);
        } else {
            self.are_too_many = true;
        }
    }

    fn add(&mut self, other: &Self) {
        self.are_too_many |= other.are_too_many;
        for (label, cookies) in &other.by_label {
            cookies.iter().for_each(|(cookie, &replies)| self.count(label, cookie, replies));
        }
    }
}

/// Name lookups that failed while earlier addresses stayed in use.
#[derive(Clone, Copy, Debug, Default)]
pub struct FailedLookups {
    pub count: u64,
    /// Whether the latest lookup failed.
    pub is_ongoing: bool,
}
