//! The tables that text, Markdown and HTML have in common.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::terminal::Align::{self, Left, Right};
use super::tone::{Phrase, Tone};
use super::workloads;
use crate::model::verdict::Verdict;
use crate::model::wording;
use crate::report::{
    Cluster, Coverage, Label, Prober, Quantiles, Replica, Rollout, RolloutState, Share, Step,
};

const MOST_LABELS: usize = 12;

pub struct Table {
    pub headers: Vec<String>,
    pub aligns: Vec<Align>,
    pub rows: Vec<Vec<Phrase>>,
}

impl Table {
    /// Pads short rows, and leaves out the columns that no row fills.
    pub fn new(columns: &[(&str, Align)], rows: Vec<Vec<Phrase>>) -> Self {
        let filled = |column: &usize| {
            rows.iter().filter_map(|row| row.get(*column)).any(|cell| !cell.text().is_empty())
        };
        let kept: Vec<usize> = (0..columns.len()).filter(filled).collect();
        let cells =
            |row: &Vec<Phrase>| kept.iter().map(|&at| row.get(at).cloned().unwrap_or_default()).collect();
        Self {
            headers: kept.iter().map(|&at| columns[at].0.to_owned()).collect(),
            aligns: kept.iter().map(|&at| columns[at].1).collect(),
            rows: rows.iter().map(cells).collect(),
        }
    }

    /// Keeps the first `most` rows, and says how many more there were.
    pub fn cut_to(mut self, most: usize) -> Self {
        if self.rows.len() > most + 1 {
            let more = self.rows.len() - most;
            self.rows.truncate(most);
            let mut last = vec![Phrase::faint(format!("and {more} more"))];
            last.resize(self.headers.len(), Phrase::default());
            self.rows.push(last);
        }
        self
    }
}

/// A row for each label of each cluster; the cluster's totals stand apart, unless they are one label's.
pub fn clusters(step: &Step) -> Table {
    if workloads::has_workloads(step) {
        return changed_workloads(step);
    }
    let interval = match step.confidence {
        Some(confidence) => format!("{} interval", wording::round_percent(confidence)),
        None => "interval".to_owned(),
    };
    let columns = [
        ("cluster", Left),
        ("label", Left),
        ("observed", Right),
        (&interval, Left),
        ("expected", Left),
        ("requests", Right),
        ("errors", Right),
        ("p50", Right),
        ("p99", Right),
        ("against baseline", Left),
        ("", Left),
    ];
    Table::new(&columns, step.clusters.iter().flat_map(|cluster| cluster_rows(step, cluster)).collect())
}

/// A row for each workload that changed or did not pass.
fn changed_workloads(step: &Step) -> Table {
    let row = |cluster: &Cluster| {
        let traffic = match cluster.coverage {
            Coverage::Traffic => traffic(cluster.requests, cluster.errors, &cluster.latency_ms),
            Coverage::RolloutOnly => ["followed only", "", "", ""].map(Phrase::faint),
        };
        let names = [
            Phrase::name(workloads::short_name(step, cluster)),
            Phrase::normal(cluster.rollout.as_ref().map(rollout).unwrap_or_default()),
        ];
        [&names[..], &traffic, &[outcome(step, cluster)]].concat()
    };
    let columns = [
        ("workload", Left),
        ("rollout", Left),
        ("requests", Right),
        ("errors", Right),
        ("p50", Right),
        ("p99", Right),
        ("", Left),
    ];
    Table::new(&columns, workloads::notable_and_rest(step).0.into_iter().map(row).collect())
}

/// `revision 4 in 21s`
pub fn rollout(Rollout { state, to_revision, duration_ms, .. }: &Rollout) -> String {
    let revision = to_revision.as_deref().unwrap_or("(unknown)");
    match state {
        RolloutState::Unchanged => "same revision".to_owned(),
        RolloutState::Complete => {
            format!("revision {revision} in {}", wording::millis(duration_ms.unwrap_or_default()))
        }
        RolloutState::InProgress => format!("revision {revision}, unfinished"),
        RolloutState::Stalled => format!("revision {revision}, stalled"),
        RolloutState::Aborted => format!("revision {revision}, aborted"),
    }
}

/// After a rollback, "PASS" would read as the release's verdict.
fn outcome(step: &Step, cluster: &Cluster) -> Phrase {
    match cluster.verdict {
        Verdict::Pass if step.is_rollback => Phrase::new("recovered", Tone::Good),
        verdict => verdict.into(),
    }
}

fn cluster_rows(step: &Step, cluster: &Cluster) -> Vec<Vec<Phrase>> {
    let (shown, more) = shares(cluster, MOST_LABELS);
    let label_row = |(name, share): (&str, &Share)| {
        let mut row = share_row(name, share);
        if let Some(label) = cluster.labels.get(name) {
            row.extend(traffic(requests(label), label.errors, &label.latency_ms));
            row.push(if cluster.baseline.as_deref() == Some(name) {
                Phrase::faint("baseline")
            } else {
                slowdown(label)
            });
        }
        row
    };
    let mut rows: Vec<Vec<Phrase>> = shown.into_iter().map(label_row).collect();
    if more > 0 {
        rows.push(vec![Phrase::default(), Phrase::faint(format!("and {more} more"))]);
    }
    if !is_all_one_label(cluster) {
        let mut totals = vec![Phrase::default(); 5];
        totals[1] = Phrase::faint(if rows.is_empty() { "-" } else { "(all)" });
        totals.extend(traffic(cluster.requests, cluster.errors, &cluster.latency_ms));
        totals.push(Phrase::default());
        rows.insert(0, totals);
    }
    rows[0][0] = Phrase::name(&cluster.name);
    rows[0].push(outcome(step, cluster));
    rows
}

/// Whether the cluster's totals are those of its only label.
pub fn is_all_one_label(cluster: &Cluster) -> bool {
    cluster.labels.len() == 1 && cluster.labels.values().all(|label| requests(label) == cluster.requests)
}

pub fn requests(label: &Label) -> u64 {
    label.count.saturating_add(label.errors)
}

fn traffic(requests: u64, errors: u64, latency_ms: &Quantiles) -> [Phrase; 4] {
    let requests = Phrase::normal(wording::count(requests));
    [requests, Phrase::errors(errors), latency(latency_ms.p50), latency(latency_ms.p99)]
}

/// `p90 1.04x (0.93 - 1.17)`; the interval is left out where there are several.
pub fn slowdown(label: &Label) -> Phrase {
    let ratios = label.slowdown.iter().map(|(percentile, slowdown)| {
        let interval = slowdown.interval.filter(|_| label.slowdown.len() == 1);
        let interval = interval.map(|(low, high)| format!(" ({low:.2} - {high:.2})"));
        format!("{percentile} {:.2}x{}", slowdown.ratio, interval.unwrap_or_default())
    });
    Phrase::normal(wording::some_of(ratios))
}

fn share_row(label: &str, share: &Share) -> Vec<Phrase> {
    let is_exact = matches!(share.share, Some(0.0 | 1.0)) && share.tolerance.is_none_or(|width| width == 0.0);
    let interval = share.interval.filter(|_| !is_exact);
    let interval =
        interval.map(|(low, high)| format!("{} - {}", wording::points(low), wording::points(high)));
    vec![
        Phrase::default(),
        Phrase::name(label),
        observed(share),
        Phrase::normal(interval.unwrap_or_default()),
        Phrase::normal(expected(share).unwrap_or_default()),
    ]
}

/// The `most` labels that matter most, in order of name and then `*`, and how many were left out.
pub fn shares(cluster: &Cluster, most: usize) -> (Vec<(&str, &Share)>, usize) {
    let mut labels: Vec<_> = cluster.labels.iter().collect();
    labels.sort_by_key(|(_, label)| {
        Reverse((label.share.expected.is_some_and(|share| share > 0.0), label.count))
    });
    labels.truncate(most);
    labels.sort_by_key(|(name, _)| *name);
    let more = cluster.labels.len() - labels.len();
    let named = labels.into_iter().map(|(name, label)| (name.as_str(), &label.share));
    let rest = cluster.other_labels.as_ref();
    // Where `*` stands for one label, that label's row says it all.
    let mut unnamed = cluster.labels.iter().filter(|(_, label)| label.share.expected.is_none());
    match unnamed.next().filter(|_| unnamed.next().is_none() && more == 0).zip(rest) {
        Some(((only, _), rest)) => {
            (named.map(|(name, share)| (name, if name == only { rest } else { share })).collect(), more)
        }
        None => (named.chain(rest.map(|share| ("*", share))).collect(), more),
    }
}

/// The observed share, marked where the evidence puts it outside its band.
pub fn observed(share: &Share) -> Phrase {
    let Some(observed) = share.share else { return Phrase::normal("-") };
    let (low, high) = share.interval.unwrap_or((observed, observed));
    let is_off = share.expected.zip(share.tolerance).is_some_and(|(expected, tolerance)| {
        (tolerance == 0.0 && observed != expected)
            || low > expected + tolerance
            || high < expected - tolerance
    });
    Phrase::new(wording::percent(observed), if is_off { Tone::Bad } else { Tone::Normal })
}

/// `66.7% ± 5pp`
pub fn expected(share: &Share) -> Option<String> {
    let expected = wording::percent(share.expected?);
    Some(match share.tolerance {
        Some(tolerance) if tolerance > 0.0 => format!("{expected} ± {}pp", wording::round_points(tolerance)),
        _ => expected,
    })
}

pub fn latency(millis: Option<f64>) -> Phrase {
    Phrase::normal(millis.map_or_else(|| "-".to_owned(), wording::millis))
}

/// The pods that replied, by label, after any of the Service's pods that never did.
pub fn pods(cluster: &Cluster) -> Table {
    let replicas: BTreeMap<&String, &Replica> =
        cluster.replicas.iter().flatten().map(|replica| (&replica.name, replica)).collect();
    let names: BTreeSet<&String> = cluster.pods.keys().chain(replicas.keys().copied()).collect();
    let mut pods: Vec<_> =
        names.into_iter().map(|name| (name, cluster.pods.get(name), replicas.get(name))).collect();
    pods.sort_by_key(|(_, pod, _)| pod.map(|pod| &pod.label));
    // Where replies name no pod, none can be said to have been silent.
    let silent = if cluster.pods.is_empty() { Phrase::default() } else { Phrase::new("0", Tone::Caution) };
    let rows = pods.into_iter().map(|(name, pod, replica)| {
        let label = pod.map(|pod| &pod.label).or(replica.and_then(|replica| replica.label.as_ref()));
        let last_reply = pod.and_then(|pod| pod.last_reply_at).map(wording::time_of_day);
        vec![
            Phrase::name(name),
            Phrase::name(label.map_or("-", String::as_str)),
            replica.map(|replica| readiness(replica)).unwrap_or_default(),
            pod.map_or(silent.clone(), |pod| Phrase::normal(wording::count(pod.count))),
            pod.filter(|pod| pod.errors > 0).map(|pod| Phrase::errors(pod.errors)).unwrap_or_default(),
            latency(pod.and_then(|pod| pod.mean_latency_ms)),
            Phrase::normal(last_reply.unwrap_or_default()),
        ]
    });
    let columns = [
        ("pod", Left),
        ("label", Left),
        ("state", Left),
        ("replies", Right),
        ("errors", Right),
        ("mean", Right),
        ("last reply", Left),
    ];
    Table::new(&columns, rows.collect())
}

/// Pods explain a wrong split, a slow label or a silent pod. Errors that name no pod are shown on the timeline.
pub fn pods_explain(cluster: &Cluster) -> bool {
    let failed_without_errors = cluster.verdict == Verdict::Fail && cluster.errors == 0;
    let is_about_pods = cluster.hints.iter().any(|hint| matches!(&*hint.cause, "silent_pod" | "stalled"));
    // A list of ready pods that sent no reply explains nothing.
    let is_telling = |pod: &Replica| !pod.ready || !cluster.pods.is_empty();
    let has_several = cluster.pods.len() > 1 || cluster.replicas.iter().flatten().any(is_telling);
    let has_failing_pod = cluster.verdict != Verdict::Pass && cluster.pods.values().any(|pod| pod.errors > 0);
    has_several && (failed_without_errors || has_failing_pod || is_about_pods)
}

fn readiness(replica: &Replica) -> Phrase {
    match replica {
        Replica { terminating: true, .. } => Phrase::faint("terminating"),
        Replica { ready: true, .. } => Phrase::normal("ready"),
        Replica { .. } => Phrase::new("not ready", Tone::Caution),
    }
}

pub fn probers(probers: &[Prober]) -> Table {
    let rows = probers.iter().map(|prober| {
        vec![
            Phrase::name(&prober.name),
            Phrase::normal(prober.started_at.map(wording::time_of_day).unwrap_or_default()),
            Phrase::normal(wording::count(prober.requests)),
            Phrase::errors(prober.errors),
            prober.verdict.into(),
        ]
    });
    let columns = [("prober", Left), ("started", Left), ("requests", Right), ("errors", Right), ("", Left)];
    Table::new(&columns, rows.collect())
}
