//! Measurements, added up by version.

use std::collections::BTreeMap;
use std::time::Duration;

use super::count::Count;
use crate::model::failure::{Kind, KindCounts};
use crate::model::label::Name;
use crate::model::latency::Latencies;
use crate::model::limits::LABELS_PER_CLUSTER;
use crate::model::time::Span;
use crate::sampling::batch::Measurement;
use crate::sampling::overflow::place_in;

#[derive(Clone, Debug, Default)]
pub struct Measured {
    pub labels: BTreeMap<Name, LabelMeasured>,
    /// All errors, whether or not they name a version.
    pub errors: KindCounts,
    pub count: u64,
    pub sent: Option<Span>,
}

#[derive(Clone, Debug, Default)]
pub struct LabelMeasured {
    pub latencies: Latencies,
    /// The same replies as `latencies`, timed from when the request was written.
    pub service_times: Latencies,
    pub errors: KindCounts,
    sent: Option<Span>,
}

impl Measured {
    pub fn record(&mut self, measurement: &Measurement) {
        self.count += 1;
        let sent = Some(Span::at(measurement.sent));
        cover(&mut self.sent, sent);
        measurement.error.into_iter().for_each(|kind| self.errors.increase(kind, 1));
        let Some(label) = &measurement.label else { return };
        let own = self.label(label);
        cover(&mut own.sent, sent);
        if let Some(kind) = measurement.error {
            own.errors.increase(kind, 1);
        } else {
            own.latencies.record(measurement.latency_us, 1);
            own.service_times.record(measurement.service_us, 1);
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        cover(&mut self.sent, other.sent);
        self.errors.add(&other.errors);
        for (label, more) in &other.labels {
            let own = self.label(label);
            own.latencies.add(&more.latencies);
            own.service_times.add(&more.service_times);
            own.errors.add(&more.errors);
            cover(&mut own.sent, more.sent);
        }
    }

    /// The errors that name no version, out of all measurements. `counts` selects the kinds.
    pub fn unnamed_errors(&self, counts: impl Fn(Kind) -> bool) -> Count {
        let counted = |errors: &KindCounts| -> u64 {
            errors.seen().filter(|&(kind, _)| counts(kind)).map(|(_, count)| count).sum()
        };
        let named: u64 = self.labels.values().map(|own| counted(&own.errors)).sum();
        Count { bad: counted(&self.errors) - named, total: self.count }
    }

    /// The time from the first measurement to the last, for one version or, with `None`, for the cluster.
    pub fn length(&self, label: Option<&Name>) -> Duration {
        let sent = label.map_or(self.sent, |label| self.labels.get(label)?.sent);
        sent.map_or(Duration::ZERO, Span::length)
    }

    fn label(&mut self, label: &Name) -> &mut LabelMeasured {
        self.labels.entry(place_in(&self.labels, label, LABELS_PER_CLUSTER)).or_default()
    }
}

fn cover(span: &mut Option<Span>, more: Option<Span>) {
    if let Some(more) = more {
        span.get_or_insert(more).cover(more);
    }
}
