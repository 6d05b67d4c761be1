//! The JSON report. Every other format and every live view renders these types.
//!
//! Stored reports must open in every later release: add fields with a default, and never rename
//! or remove one. Text is kept as it was sent, so each renderer escapes it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use serde_json::value::RawValue;

use super::record::Record;
use crate::model::latency::Latencies;
use crate::model::verdict::Verdict;

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Report {
    pub schema_version: u32,
    pub verdict: Verdict,
    #[serde(default)]
    pub exit_code: Option<u8>,
    #[serde(default)]
    pub rollcheck_version: String,
    /// The host name of the machine or pod that probed.
    #[serde(default)]
    pub prober: String,
    #[serde(default)]
    pub interrupted: bool,
    pub steps: Vec<Step>,
    /// The steps after one that did not pass.
    #[serde(default)]
    pub skipped_steps: Vec<String>,
    /// `null` unless it was run.
    #[serde(default)]
    pub rollback: Option<Rollback>,
    #[serde(default)]
    pub on_failure: Option<Command>,
    /// The reports that went into a merged report.
    #[serde(default)]
    pub probers: Vec<Prober>,
    /// Set only in a report that `serve` made of one rollout or disruption.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<Record>,
}

impl Report {
    /// The sum of a count over every cluster of every step.
    pub fn total(&self, count: impl Fn(&Cluster) -> u64) -> u64 {
        self.steps.iter().map(|step| step.total(&count)).fold(0, u64::saturating_add)
    }

    /// How many steps were planned.
    pub fn planned_steps(&self) -> usize {
        self.steps.len() + self.skipped_steps.len()
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Prober {
    pub name: String,
    pub verdict: Verdict,
    pub started_at: Option<Timestamp>,
    pub requests: u64,
    pub errors: u64,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Step {
    pub name: String,
    pub verdict: Verdict,
    /// Causes that belong to no one cluster, such as a failed command.
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    pub started_at: Option<Timestamp>,
    pub duration_ms: f64,
    pub confidence: Option<f64>,
    pub command: Option<Command>,
    pub clusters: Vec<Cluster>,
    /// The workloads of a set that have no verdict.
    pub left_out: Vec<LeftOut>,
    /// The step's events, oldest first.
    pub timeline: Vec<Event>,
    /// Whether it was made by [`Rollback::as_step`].
    #[serde(skip)]
    pub is_rollback: bool,
}

impl Step {
    /// The sum of a count over its clusters.
    pub fn total(&self, count: impl Fn(&Cluster) -> u64) -> u64 {
        self.clusters.iter().map(count).fold(0, u64::saturating_add)
    }

    /// Whether the step or one of its clusters has that verdict, and gives a reason. A pass has none.
    pub fn has_a_reason_for(&self, verdict: Verdict) -> bool {
        let of_clusters = self.clusters.iter().map(|cluster| (cluster.verdict, &cluster.reasons));
        verdict != Verdict::Pass
            && of_clusters
                .chain([(self.verdict, &self.reasons)])
                .any(|(own, reasons)| own == verdict && !reasons.is_empty())
    }
}

#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(default)]
pub struct LeftOut {
    pub workload: String,
    pub reason: String,
}

/// Ordered so that, among several probers' accounts, `min` picks the one that says most.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    #[default]
    Traffic,
    RolloutOnly,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct PageLoads {
    pub count: u64,
    pub broken: u64,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Command {
    pub line: String,
    /// `null` if it never started or had not ended; 128 + N after signal N.
    pub exit_code: Option<i32>,
    pub not_run: bool,
    /// The end of its output, if it failed.
    pub last_lines: Vec<String>,
}

/// The command that undid a release, and the traffic from its start on.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Rollback {
    #[serde(flatten)]
    pub command: Command,
    pub recovered: bool,
    /// The time from the command's start to the last sign of the failure.
    pub recovered_after_ms: Option<f64>,
    /// Causes that belong to no one cluster.
    pub reasons: Vec<String>,
    pub started_at: Option<Timestamp>,
    pub duration_ms: f64,
    pub confidence: Option<f64>,
    /// A cluster's verdict is a pass if it has recovered.
    pub clusters: Vec<Cluster>,
    pub timeline: Vec<Event>,
}

impl Rollback {
    /// The rollback as a step, so that it can be rendered and merged like one.
    pub fn as_step(&self) -> Step {
        Step {
            name: "rollback".to_owned(),
            verdict: if self.recovered { Verdict::Pass } else { Verdict::Fail },
            reasons: self.reasons.clone(),
            warnings: Vec::new(),
            started_at: self.started_at,
            duration_ms: self.duration_ms,
            confidence: self.confidence,
            command: Some(self.command.clone()),
            clusters: self.clusters.clone(),
            left_out: Vec::new(),
            timeline: self.timeline.clone(),
            is_rollback: true,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Cluster {
    /// The target's name. With several workloads or requests it joins the next three fields, as in `eu/cart`.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// `shop/deployment/web`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    pub coverage: Coverage,
    /// Why it is only followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage_reason: Option<String>,
    /// The workload's `rollcheck/` annotations that are in effect.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_loads: Option<PageLoads>,
    pub address: String,
    pub verdict: Verdict,
    /// Why it did not pass, a line each.
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    pub hints: Vec<Hint>,
    /// The expected split, as `--expect` takes it.
    pub expectation: Option<String>,
    /// The limits that were judged, as flags.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<String>,
    /// The shares rest on the traffic from then on, counted from the step's start. Absent if no split was
    /// tested: they are then an average over the whole step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shares_from_ms: Option<f64>,
    pub requests: u64,
    pub errors: u64,
    pub errors_by_kind: BTreeMap<String, u64>,
    pub errors_by_status: BTreeMap<String, u64>,
    pub error_examples: Vec<ErrorExample>,
    /// The upper bound on the error rate, at the step's confidence.
    pub error_rate_bound: Option<f64>,
    /// The confidence interval of the error rate, without the kinds that `--allow-error` names.
    pub error_rate_interval: Option<(f64, f64)>,
    pub missed_sends: u64,
    /// Times that an HTTP/2 server left a request unprocessed, and it was sent again.
    pub resent_requests: u64,
    pub longest_outage_ms: f64,
    /// The longest time in which no request was sent.
    pub longest_gap_ms: f64,
    /// How many connections the shares rest on.
    pub samples: u64,
    /// The latencies of the good replies and the time-outs.
    pub latency_ms: Quantiles,
    /// How long the requests that timed out were waited for, as in [`Label::histogram_us`].
    pub timeouts_us: Vec<(u32, u64)>,
    /// The label that the others are compared with.
    pub baseline: Option<String>,
    pub labels: BTreeMap<String, Label>,
    /// The combined share of the labels that a `*` in the expectation stands for.
    pub other_labels: Option<Share>,
    pub pods: BTreeMap<String, Pod>,
    /// The Service's pods as last seen, with `--service`.
    pub replicas: Option<Vec<Replica>>,
    /// The intervals in which the ready pods did not change, with `--service`.
    pub stretches: Vec<Stretch>,
    pub history: History,
    /// The workload's rollout, with `-w`.
    pub rollout: Option<Rollout>,
    /// If its pods are watched, and some have stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<Drain>,
    /// Whether nothing showed when the release ended, so that the step ended on a timer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub end_unseen: bool,
    /// The changes of a weighted route's weights.
    pub shifts: Vec<Shift>,
    /// Set only with `--stream` or a WebSocket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_connections: Option<HeldConnections>,
}

impl Cluster {
    /// Whether its workload began a new revision.
    pub fn has_rolled_out(&self) -> bool {
        self.rollout.as_ref().is_some_and(|rollout| rollout.state != RolloutState::Unchanged)
    }

    /// Whether it is one of several workloads, and has had no rollout, error or failure.
    pub fn is_idle(&self) -> bool {
        self.workload.is_some() && !self.has_rolled_out() && self.errors == 0 && self.verdict != Verdict::Fail
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct HeldConnections {
    /// Connections still open at the end of the step.
    pub open: u64,
    /// Connections that the server closed properly.
    pub ended: u64,
    /// Connections that were cut. They count as errors too.
    pub cut: u64,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Rollout {
    pub workload: String,
    pub state: RolloutState,
    pub from_revision: Option<String>,
    pub to_revision: Option<String>,
    /// The time from the new revision to the last old pod's end, or to the end of the step.
    pub duration_ms: Option<f64>,
    /// How often a container of a new pod ended after that pod was ready.
    pub restarts: u64,
}

/// Ordered so that, among several probers' accounts, `max` picks the one that says most.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RolloutState {
    #[default]
    Unchanged,
    Complete,
    InProgress,
    Stalled,
    /// A controller undid it.
    Aborted,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Drain {
    pub stops: u64,
    /// The longest that new requests still went to a pod after it was told to stop. `null` if nothing shows it.
    pub lag_ms: Option<f64>,
    /// Whether probing ended while they still did.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub at_least: bool,
    /// The stopped pods' preStop sleep: 0 with no hook, and `null` for a hook whose length cannot be read.
    pub pre_stop_ms: Option<f64>,
    pub grace_ms: f64,
    /// `null` when the present settings have room to spare.
    pub suggested: Option<Suggested>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(default)]
pub struct Suggested {
    pub pre_stop_s: u64,
    pub grace_s: u64,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Hint {
    /// A stable name for scripts, such as `one_pod`.
    pub cause: String,
    pub message: String,
    /// A strategic merge patch for the workload.
    #[serde(deserialize_with = "short_patch", skip_serializing_if = "Option::is_none")]
    pub patch: Option<Value>,
}

/// JSON of no fixed shape takes far more memory than its text, and rollcheck writes no long patch.
fn short_patch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    const MOST_BYTES: usize = 3 << 10;
    let text = Box::<RawValue>::deserialize(deserializer)?;
    if text.get().len() > MOST_BYTES {
        return Err(de::Error::custom("a hint's patch is longer than 3 KiB"));
    }
    serde_json::from_str(text.get()).map_err(de::Error::custom)
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct ErrorExample {
    pub at: Option<Timestamp>,
    pub kind: String,
    pub status: Option<u16>,
    pub detail: String,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Label {
    /// Good replies.
    pub count: u64,
    /// Failed requests whose reply named it.
    pub errors: u64,
    #[serde(flatten)]
    pub share: Share,
    pub latency_ms: Quantiles,
    /// The slowdown against the baseline, by percentile, such as `p90`.
    pub slowdown: BTreeMap<String, Slowdown>,
    /// Occupied HDR buckets as `[microseconds, count]`, so that reports merge exactly.
    pub histogram_us: Vec<(u32, u64)>,
}

/// How many times as long as the baseline a version takes.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Slowdown {
    pub ratio: f64,
    pub interval: Option<(f64, f64)>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Share {
    /// The unbiased estimate from the evidence that was judged, not `count / requests`.
    pub share: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub expected: Option<f64>,
    /// How far `share` may lie from `expected`; 0 where it must be exact.
    pub tolerance: Option<f64>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Quantiles {
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

impl From<&Latencies> for Quantiles {
    fn from(latencies: &Latencies) -> Self {
        let at = |quantile: f64| latencies.quantile(quantile).map(millis);
        Self { p50: at(0.5), p90: at(0.9), p99: at(0.99), max: at(1.0) }
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Pod {
    /// The label of its latest reply.
    pub label: String,
    pub count: u64,
    /// Failed requests whose reply named it.
    pub errors: u64,
    pub mean_latency_ms: Option<f64>,
    pub first_reply_at: Option<Timestamp>,
    pub last_reply_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Replica {
    pub name: String,
    pub label: Option<String>,
    pub ready: bool,
    pub terminating: bool,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Stretch {
    pub offset_ms: f64,
    pub duration_ms: f64,
    pub ready: BTreeMap<String, u64>,
    /// `null` where it was too short to judge.
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Shift {
    pub at: Option<Timestamp>,
    /// Each version's share under the new weights.
    pub expected: BTreeMap<String, f64>,
    pub verdict: Verdict,
    /// A 99% interval for the time from the change until traffic followed; `null` if it never did.
    pub converged_ms: Option<(f64, f64)>,
}

/// Replies over time, in slots of equal width from the step's start.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct History {
    pub slot_ms: f64,
    /// Each label's replies in each slot. Every list is as long as `errors`.
    pub replies: BTreeMap<String, Vec<u64>>,
    /// The sum of the latencies of each label's replies in each slot.
    pub latency_us: BTreeMap<String, Vec<u64>>,
    pub errors: Vec<u64>,
    /// The `errors` whose reply named a label, by that label.
    pub label_errors: BTreeMap<String, Vec<u64>>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Event {
    pub at: Timestamp,
    /// The time since the step's start.
    pub offset_ms: f64,
    pub cluster: Option<String>,
    #[serde(flatten)]
    pub what: EventKind,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "event")]
pub enum EventKind {
    CommandStarted,
    CommandEnded {
        exit_code: i32,
    },
    Settled,
    LabelFirst {
        label: String,
    },
    LabelLast {
        label: String,
    },
    PodFirst {
        pod: String,
        label: String,
    },
    PodLast {
        pod: String,
        label: String,
    },
    Errors {
        count: u64,
        duration_ms: f64,
        kinds: BTreeMap<String, u64>,
        sample: String,
    },
    Replicas {
        ready: BTreeMap<String, u64>,
    },
    ReplicasStale {
        cause: String,
    },
    PodReady {
        pod: String,
    },
    PodUnready {
        pod: String,
    },
    PodStopping {
        pod: String,
        #[serde(default)]
        reason: Option<String>,
        /// How long its preStop hook held it, if that is known.
        #[serde(default)]
        slept_ms: Option<f64>,
        /// How long it is known to have been sent new requests from then on.
        #[serde(default)]
        lag_ms: Option<f64>,
    },
    PodGone {
        pod: String,
    },
    RolloutStarted {
        revision: String,
    },
    RolloutComplete,
}

/// A duration in milliseconds, cut to the microsecond so that the JSON has short numbers.
pub fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}
