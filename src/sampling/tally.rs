//! One cluster's totals, in memory that does not grow with the number of requests.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::batch::{Batch, LabelReplies, PodReplies};
use super::caveats::Caveats;
use super::errors::Errors;
use super::overflow::place_in;
use crate::model::failure::Kind;
use crate::model::label::Name;
use crate::model::latency::Latencies;
use crate::model::limits;
use crate::model::time::{Moment, Span};

const SHORTEST_UNOBSERVED_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct LabelTotals {
    pub span: Span,
    /// When the requests that got this label were sent.
    pub sent: Span,
    pub latencies: Latencies,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub labels: BTreeMap<Name, LabelTotals>,
    pub pods: BTreeMap<Name, PodReplies>,
    pub errors: Errors,
    /// How long the requests that timed out were waited for.
    pub timeouts: Latencies,
    pub caveats: Caveats,
    pub has_too_many_labels: bool,
    pub has_too_many_pods: bool,
}

impl Tally {
    pub fn record(&mut self, batch: &Batch) {
        batch.labels.iter().for_each(|replies| self.record_replies(replies));
        for (name, replies) in &batch.pods {
            self.add_pod(name, replies);
        }
        self.record_errors(batch);
        self.caveats.add(&batch.caveats);
    }

    pub fn record_replies(&mut self, replies: &LabelReplies) {
        let latencies = self.label(&replies.label, replies.span, replies.sent);
        replies.latencies_us.iter().for_each(|&micros| latencies.record(micros, 1));
    }

    pub fn record_errors(&mut self, batch: &Batch) {
        self.errors.add(&batch.errors);
        batch.timeouts_us.iter().for_each(|&micros| self.timeouts.record(micros, 1));
    }

    pub fn add(&mut self, other: &Self) {
        for (label, totals) in &other.labels {
            self.label(label, totals.span, totals.sent).add(&totals.latencies);
        }
        for (name, replies) in &other.pods {
            self.add_pod(name, replies);
        }
        self.has_too_many_labels |= other.has_too_many_labels;
        self.has_too_many_pods |= other.has_too_many_pods;
        self.errors.add(&other.errors);
        self.timeouts.add(&other.timeouts);
        self.caveats.add(&other.caveats);
    }

    pub fn replies(&self) -> u64 {
        self.labels.values().map(|totals| totals.latencies.count()).sum()
    }

    pub fn requests(&self) -> u64 {
        self.replies() + self.errors.total()
    }

    pub fn replies_of(&self, label: &str) -> u64 {
        self.labels.get(label).map_or(0, |totals| totals.latencies.count())
    }

    /// Every label that a reply has named, failed replies included.
    pub fn labels_seen(&self) -> BTreeSet<&Name> {
        self.labels.keys().chain(self.errors.by_label.keys()).collect()
    }

    pub fn last_reply(&self) -> Option<Moment> {
        self.labels.values().map(|totals| totals.span.last).max()
    }

    /// The longest gap between sends, if hanging requests may have caused it by using up the connections.
    pub fn unobserved_time(&self) -> Option<Duration> {
        let gap = self.caveats.longest_gap;
        (self.errors.by_kind.get(Kind::Timeout) > 0 && gap >= SHORTEST_UNOBSERVED_TIME).then_some(gap)
    }

    /// The longest time in which requests waited and none was answered, less the latency of a fast reply.
    pub fn longest_stall(&self) -> Duration {
        let fastest = self.labels.values().filter_map(|totals| totals.latencies.quantile(0.1)).min();
        self.caveats.longest_stall.saturating_sub(fastest.unwrap_or_default())
    }

    /// The highest `quantile` of any version that has enough replies for it to differ from the maximum.
    pub fn latency(&self, quantile: f64) -> Duration {
        let frequent =
            self.labels.values().filter(|totals| totals.latencies.count() as f64 * (1.0 - quantile) > 1.0);
        frequent.filter_map(|totals| totals.latencies.quantile(quantile)).max().unwrap_or_default()
    }

    /// The p90 latency of the slowest version.
    pub fn usual_latency(&self) -> Duration {
        self.latency(0.9)
    }

    fn label(&mut self, label: &Name, span: Span, sent: Span) -> &mut Latencies {
        let key = place_in(&self.labels, label, limits::LABELS_PER_CLUSTER);
        self.has_too_many_labels |= key != *label;
        let totals = self.labels.entry(key).or_insert_with(|| LabelTotals {
            span,
            sent,
            latencies: Latencies::default(),
        });
        totals.span.cover(span);
        totals.sent.cover(sent);
        &mut totals.latencies
    }

    fn add_pod(&mut self, name: &Name, more: &PodReplies) {
        let key = place_in(&self.pods, name, limits::PODS_PER_CLUSTER);
        self.has_too_many_pods |= key != *name;
        let add = |pod: &mut PodReplies| {
            if more.span.last >= pod.span.last {
                pod.label = more.label.clone();
            }
            pod.span.cover(more.span);
            pod.count += more.count;
            pod.last_connection = pod.last_connection.max(more.last_connection);
            pod.total_latency += more.total_latency;
        };
        self.pods.entry(key).and_modify(add).or_insert_with(|| more.clone());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::failure::Failure;
    use crate::sampling::batch::{Recorder, Reply};
    use crate::seeded;

    /// Each request is its label (`None` for a failure), and whether it is the last of its batch.
    fn batches(requests: &[(Option<u8>, bool)]) -> Vec<Batch> {
        let (mut recorder, mut batches) = (Recorder::default(), Vec::new());
        for (index, &(label, ends_batch)) in requests.iter().enumerate() {
            let now = Moment::ZERO + Duration::from_millis(index as u64);
            match label.map(|label| label.to_string()) {
                Some(label) => {
                    recorder.reply(Reply {
                        label: &label,
                        pod: Some(&label),
                        sent: now,
                        done: now,
                        latency: now.elapsed(),
                    });
                }
                None => recorder.failure(Failure::new(Kind::ALL[index % 12], index.to_string()), now, now),
            }
            if ends_batch || index + 1 == requests.len() {
                batches.push(recorder.take(Vec::new(), now));
            }
        }
        batches
    }

    fn tally<'a>(batches: impl IntoIterator<Item = &'a Batch>) -> Tally {
        let mut tally = Tally::default();
        batches.into_iter().for_each(|batch| tally.record(batch));
        tally
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn every_request_is_counted_once_even_when_the_labels_overflow(
            requests in prop::collection::vec((prop::option::of(any::<u8>()), prop::bool::weighted(0.1)), 0..400),
        ) {
            let tally = tally(&batches(&requests));
            let labels: BTreeSet<u8> = requests.iter().filter_map(|request| request.0).collect();
            prop_assert_eq!(tally.requests(), requests.len() as u64);
            prop_assert_eq!(tally.replies(), requests.iter().filter(|request| request.0.is_some()).count() as u64);
            prop_assert_eq!(tally.pods.values().map(|pod| pod.count).sum::<u64>(), tally.replies());
            let mut copy = Tally::default();
            copy.add(&tally);
            prop_assert_eq!(copy.has_too_many_labels, tally.has_too_many_labels);
            prop_assert_eq!(tally.has_too_many_labels, labels.len() > limits::LABELS_PER_CLUSTER);
        }

        #[test]
        fn totals_do_not_depend_on_the_order_or_grouping_of_batches(
            requests in prop::collection::vec((prop::option::of(0..5_u8), prop::bool::weighted(0.1)), 1..200),
            cut in any::<prop::sample::Index>(),
        ) {
            let batches = batches(&requests);
            let (early, late) = batches.split_at(cut.index(batches.len()));
            let (in_order, mut shuffled) = (tally(&batches), tally(late.iter().rev()));
            shuffled.add(&tally(early));
            let histograms = |tally: &Tally| -> Vec<_> {
                tally.labels.values().map(|totals| (totals.span, totals.latencies.buckets())).collect()
            };
            prop_assert_eq!(histograms(&in_order), histograms(&shuffled));
            prop_assert_eq!((in_order.errors, in_order.pods), (shuffled.errors, shuffled.pods));
        }
    }
}
