//! What one worker saw of one cluster since its previous batch.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::caveats::{Caveats, FailedLookups};
use super::errors::Errors;
use crate::model::failure::{Failure, Fault, Kind};
use crate::model::label::Name;
use crate::model::latency::micros;
use crate::model::time::{Moment, Span};

/// The labels of a few replies on one new connection. The tests of shares treat it as one observation.
#[derive(Clone, Debug)]
pub struct Sample {
    pub opened: Moment,
    /// When its last request ended.
    pub ended: Moment,
    /// Never empty.
    pub labels: Vec<Name>,
}

/// The outcome of the first request on a sampled connection. Unlike other requests, these are independent
/// behind any balancer, so the tests of latency and error rate use them.
#[derive(Clone, Debug)]
pub struct Measurement {
    pub sent: Moment,
    /// `None` for a failure that names no version.
    pub label: Option<Name>,
    pub error: Option<Kind>,
    /// The time from when the request was due until it ended.
    pub latency_us: u32,
    /// The time from when the request was written, which leaves out our own queueing and connecting.
    pub service_us: u32,
}

/// One good reply.
#[derive(Clone, Copy, Debug)]
pub struct Reply<'a> {
    pub label: &'a str,
    pub pod: Option<&'a str>,
    pub sent: Moment,
    pub done: Moment,
    pub latency: Duration,
}

#[derive(Clone, Debug)]
pub struct LabelReplies {
    pub label: Name,
    pub span: Span,
    /// When the requests that got this label were sent.
    pub sent: Span,
    pub latencies_us: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodReplies {
    pub label: Name,
    pub span: Span,
    pub count: u64,
    pub total_latency: Duration,
    /// When the pod last got a request on a new connection. Only those show that the balancer still picks it.
    pub last_connection: Option<Moment>,
}

/// Consecutive requests that all succeeded or all failed.
#[derive(Clone, Copy, Debug)]
pub struct Streak {
    pub good: bool,
    pub span: Span,
    /// How many of the failed requests were sent after the latest successful one. Send order matters because
    /// time-outs end late, so in order of completion scattered ones would look consecutive.
    pub latest_failures: u64,
    pub requests: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub labels: Vec<LabelReplies>,
    pub pods: Vec<(Name, PodReplies)>,
    pub errors: Errors,
    pub streaks: Vec<Streak>,
    pub samples: Vec<Sample>,
    /// Sorted by send time. In completion order, the slowest requests would be missing whenever a test runs.
    pub measurements: Vec<Measurement>,
    /// How long each request that timed out was waited for.
    pub timeouts_us: Vec<u32>,
    pub caveats: Caveats,
    /// Every request sent before this has ended, and is in this batch or an earlier one.
    pub complete_until: Moment,
}

impl Batch {
    /// Each pod as replies named it, with its latest label.
    pub fn labels_by_pod(&self) -> impl Iterator<Item = (&Name, &Name)> {
        self.pods.iter().map(|(pod, replies)| (pod, &replies.label))
    }

    /// Stops counting the batch's errors, because the target is not up yet. They move to `before_ready`.
    pub fn excuse_errors(&mut self) {
        self.caveats.before_ready.add(&std::mem::take(&mut self.errors));
        self.streaks.retain(|streak| streak.good);
        self.measurements.retain(|measurement| measurement.error.is_none());
        self.timeouts_us.clear();
        self.caveats.page_loads.excuse();
    }

    /// Adds another worker's batch for the same cluster and time.
    pub fn merge(&mut self, other: Self) {
        self.labels.extend(other.labels);
        self.pods.extend(other.pods);
        self.errors.add(&other.errors);
        self.streaks.extend(other.streaks);
        self.streaks.sort_by_key(|streak| streak.span.first);
        self.samples.extend(other.samples);
        self.measurements.extend(other.measurements);
        self.timeouts_us.extend(other.timeouts_us);
        self.caveats.add(&other.caveats);
        self.complete_until = self.complete_until.min(other.complete_until);
    }
}

/// Builds batches. It takes no lock, and allocates only for a name that is new in the batch.
#[derive(Debug, Default)]
pub struct Recorder {
    batch: Batch,
    label_places: BTreeMap<Name, usize>,
    pods: BTreeMap<Name, PodReplies>,
    /// Measurements that wait for an earlier request to end, so that batches keep them in send order.
    measurements: VecDeque<Measurement>,
    last_send: Option<Moment>,
    last_good_send: Moment,
}

impl Recorder {
    /// Updates the longest gap between sends. Call it at each send, and when sending stops.
    pub fn end_gap(&mut self, now: Moment) {
        let gap = now.since(self.last_send.replace(now).unwrap_or(now));
        self.batch.caveats.longest_gap = self.batch.caveats.longest_gap.max(gap);
    }

    /// Records a good reply, and returns its label as a shared name.
    pub fn reply(&mut self, reply: Reply<'_>) -> &Name {
        self.answered(reply.sent, reply.done);
        self.count_reply(reply)
    }

    /// The first half of [`Self::reply`]: notes that the target is up, even if the request fails later.
    pub fn answered(&mut self, sent: Moment, now: Moment) {
        self.extend_streak(true, now, 0);
        self.last_good_send = self.last_good_send.max(sent);
    }

    /// The second half of [`Self::reply`]: counts the reply. For a page, call it once the assets have loaded.
    pub fn count_reply(&mut self, reply: Reply<'_>) -> &Name {
        let span = Span::at(reply.done);
        let place = self.label_places.get(reply.label).copied().unwrap_or_else(|| {
            let label = Name::from(reply.label);
            self.label_places.insert(label.clone(), self.batch.labels.len());
            self.batch.labels.push(LabelReplies {
                label,
                span,
                sent: Span::at(reply.sent),
                latencies_us: Vec::new(),
            });
            self.batch.labels.len() - 1
        });
        let replies = &mut self.batch.labels[place];
        replies.span.cover(span);
        replies.sent.cover(Span::at(reply.sent));
        replies.latencies_us.push(micros(reply.latency));

        if let Some(name) = reply.pod {
            if let Some(pod) = self.pods.get_mut(name) {
                pod.count += 1;
                pod.total_latency += reply.latency;
                pod.span.cover(span);
                if !Name::ptr_eq(&pod.label, &replies.label) {
                    pod.label = replies.label.clone();
                }
            } else {
                let pod = PodReplies {
                    label: replies.label.clone(),
                    span,
                    count: 1,
                    total_latency: reply.latency,
                    last_connection: None,
                };
                self.pods.insert(name.into(), pod);
            }
        }
        &replies.label
    }

    /// Notes that the reply just recorded was the first on its connection.
    pub fn connected(&mut self, pod: Option<&str>, sent: Moment) {
        if let Some(replies) = pod.and_then(|pod| self.pods.get_mut(pod)) {
            replies.last_connection = replies.last_connection.max(Some(sent));
        }
    }

    pub fn failure(&mut self, failure: Failure, sent: Moment, now: Moment) {
        self.extend_streak(false, now, u64::from(sent >= self.last_good_send));
        self.batch.errors.record(failure, sent, now);
    }

    /// Counts an error for a request that was already [`Self::answered`], without starting an outage.
    pub fn count_failure(&mut self, failure: Failure, sent: Moment, now: Moment) {
        self.batch.errors.record(failure, sent, now);
    }

    pub fn timed_out(&mut self, latency: Duration) {
        self.batch.timeouts_us.push(micros(latency));
    }

    pub fn measured(&mut self, measurement: Measurement) {
        // Requests end nearly in send order, so search from the back.
        let previous = self.measurements.iter().rposition(|earlier| earlier.sent <= measurement.sent);
        self.measurements.insert(previous.map_or(0, |previous| previous + 1), measurement);
    }

    pub fn caveats(&mut self) -> &mut Caveats {
        &mut self.batch.caveats
    }

    pub fn resent(&mut self) {
        self.batch.caveats.resent_requests += 1;
    }

    pub fn failed_lookups(&mut self, FailedLookups { count, is_ongoing }: FailedLookups, now: Moment) {
        self.batch.caveats.failed_lookups += count;
        self.batch.caveats.last_failed_lookup = is_ongoing.then_some(now);
    }

    pub fn missed(&mut self, sends: u64) {
        self.batch.caveats.missed_sends += sends;
    }

    pub fn fault(&mut self, fault: Fault) {
        self.batch.caveats.faults.insert(fault);
    }

    pub fn take(&mut self, samples: Vec<Sample>, complete_until: Moment) -> Batch {
        self.label_places.clear();
        let pods = std::mem::take(&mut self.pods).into_iter().collect();
        let released = self.measurements.partition_point(|held| held.sent < complete_until);
        let measurements = self.measurements.drain(..released).collect();
        Batch { pods, samples, measurements, complete_until, ..std::mem::take(&mut self.batch) }
    }

    fn extend_streak(&mut self, good: bool, now: Moment, latest_failures: u64) {
        match self.batch.streaks.last_mut() {
            Some(streak) if streak.good == good => {
                streak.span.last = now;
                streak.latest_failures += latest_failures;
                streak.requests += 1;
            }
            _ => self.batch.streaks.push(Streak { good, span: Span::at(now), latest_failures, requests: 1 }),
        }
    }
}
