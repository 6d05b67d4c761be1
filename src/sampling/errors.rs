//! Failures by kind and status, with the first few of each kind as examples.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeBounds;

use super::overflow::place_in;
use crate::model::failure::{Failure, Kind, KindCounts};
use crate::model::label::Name;
use crate::model::limits;
use crate::model::time::{Moment, Span};

const EXAMPLES_PER_KIND: usize = 3;
const MOST_ADDRESSES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Errors {
    pub by_kind: KindCounts,
    pub by_status: BTreeMap<u16, u64>,
    /// Failures by IP address, counted only if the host name has several.
    pub by_address: BTreeMap<IpAddr, u64>,
    /// Failures by version, if the reply named one.
    pub by_label: BTreeMap<Name, KindCounts>,
    /// Failures by pod, if the reply named one.
    pub by_pod: BTreeMap<Name, PodErrors>,
    /// The first few failures of each kind, oldest first.
    pub examples: Vec<(Moment, Failure)>,
    /// When the requests failed.
    pub span: Option<Span>,
    /// When the failed requests were sent.
    pub sent: Option<Span>,
    /// The failures that came after part of the reply had arrived.
    pub mid_reply: KindCounts,
    /// The page loads whose failed assets all got no reply, or a gateway error.
    pub undelivered_assets: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodErrors {
    pub label: Option<Name>,
    pub count: u64,
}

impl Errors {
    pub fn record(&mut self, failure: Failure, sent: Moment, at: Moment) {
        self.sent.get_or_insert(Span::at(sent)).cover(Span::at(sent));
        self.mid_reply.increase(failure.kind, failure.has_reply_begun.into());
        self.undelivered_assets += u64::from(failure.is_undelivered_asset);
        self.by_kind.increase(failure.kind, 1);
        if let Some(status) = failure.status {
            *self.by_status.entry(status).or_default() += 1;
        }
        if let Some(address) = failure.address {
            self.count_address(address, 1);
        }
        if let Some(label) = &failure.label {
            self.kinds_of(label).increase(failure.kind, 1);
        }
        if let Some(pod) = &failure.pod {
            self.count_pod(pod, &PodErrors { label: failure.label.clone(), count: 1 });
        }
        self.span.get_or_insert(Span::at(at)).cover(Span::at(at));
        if self.by_kind.get(failure.kind) <= EXAMPLES_PER_KIND as u64 {
            self.examples.push((at, failure));
        }
    }

    pub fn add(&mut self, other: &Self) {
        let Some((span, sent)) = other.span.zip(other.sent) else { return };
        self.sent.get_or_insert(sent).cover(sent);
        self.mid_reply.add(&other.mid_reply);
        self.undelivered_assets += other.undelivered_assets;
        self.span.get_or_insert(span).cover(span);
        self.by_kind.add(&other.by_kind);
        for (&status, count) in &other.by_status {
            *self.by_status.entry(status).or_default() += count;
        }
        other.by_address.iter().for_each(|(&address, &count)| self.count_address(address, count));
        other.by_label.iter().for_each(|(label, kinds)| self.kinds_of(label).add(kinds));
        other.by_pod.iter().for_each(|(pod, errors)| self.count_pod(pod, errors));
        self.examples.extend(other.examples.iter().cloned());
        self.examples.sort_by_key(|&(at, _)| at);
        let mut kept = KindCounts::default();
        self.examples.retain(|(_, failure)| {
            kept.increase(failure.kind, 1);
            kept.get(failure.kind) <= EXAMPLES_PER_KIND as u64
        });
    }

    pub fn total(&self) -> u64 {
        self.by_kind.total()
    }

    pub fn of_kinds(&self, kinds: &[Kind]) -> u64 {
        kinds.iter().map(|&kind| self.by_kind.get(kind)).sum()
    }

    pub fn with_status(&self, statuses: impl RangeBounds<u16>) -> u64 {
        self.by_status.range(statuses).map(|(_, count)| count).sum()
    }

    pub fn of_label(&self, label: &str) -> KindCounts {
        self.by_label.get(label).copied().unwrap_or_default()
    }

    fn kinds_of(&mut self, label: &Name) -> &mut KindCounts {
        self.by_label.entry(place_in(&self.by_label, label, limits::LABELS_PER_CLUSTER)).or_default()
    }

    fn count_pod(&mut self, pod: &Name, more: &PodErrors) {
        let errors = self.by_pod.entry(place_in(&self.by_pod, pod, limits::PODS_PER_CLUSTER)).or_default();
        errors.count += more.count;
        errors.label = more.label.clone().or(errors.label.take());
    }

    fn count_address(&mut self, address: IpAddr, count: u64) {
        if self.by_address.len() < MOST_ADDRESSES || self.by_address.contains_key(&address) {
            *self.by_address.entry(address).or_default() += count;
        }
    }
}
