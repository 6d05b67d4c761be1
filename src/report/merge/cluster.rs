//! Merges what several probers saw of one cluster.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::part::{Part, agreed, attributed, sum};
use super::{history, shifts};
use crate::model::latency::Latencies;
use crate::model::verdict::Verdict;
use crate::report::grouping::grouped;
use crate::report::model::{
    Cluster, Drain, HeldConnections, Hint, Label, PageLoads, Pod, Quantiles, Share, Slowdown, Stretch,
};

const DIFFERENT_EXPECTATIONS: &str = "the probers expected different splits";

pub(super) fn merge(parts: &[Part<Cluster>]) -> Cluster {
    let clusters: Vec<&Cluster> = parts.iter().map(|part| part.value).collect();
    let all = || clusters.iter().copied();
    let longest = |millis: fn(&Cluster) -> f64| all().map(millis).fold(0.0, f64::max);
    let names: BTreeSet<&String> = all().flat_map(|cluster| cluster.labels.keys()).collect();
    let labels: BTreeMap<String, Label> =
        names.into_iter().map(|name| (name.clone(), label(&clusters, name))).collect();
    let timeouts_us = histogram(all().flat_map(|cluster| &cluster.timeouts_us));
    let times = labels.values().flat_map(|label| &label.histogram_us).chain(&timeouts_us);
    let expectation = agreed(all().map(|cluster| &cluster.expectation));
    let mut warnings = attributed(parts, |cluster| &cluster.warnings);
    if expectation.is_none() && !warnings.iter().any(|warning| warning == DIFFERENT_EXPECTATIONS) {
        warnings.push(DIFFERENT_EXPECTATIONS.to_owned());
    }
    let mut error_examples: Vec<_> = all().flat_map(|cluster| cluster.error_examples.clone()).collect();
    error_examples.sort_by_key(|example| example.at);
    let has_others = all().any(|cluster| cluster.other_labels.is_some());
    // Every prober watched the same pods, so one prober's list of them is enough.
    let watcher =
        parts.iter().filter(|part| part.value.replicas.is_some()).max_by_key(|part| part.value.verdict);
    Cluster {
        name: clusters[0].name.clone(),
        cluster: clusters[0].cluster.clone(),
        workload: clusters[0].workload.clone(),
        request: clusters[0].request.clone(),
        coverage: all().map(|cluster| cluster.coverage).min().unwrap_or_default(),
        coverage_reason: all().map(|cluster| cluster.coverage_reason.clone()).min().flatten(),
        annotations: all().flat_map(|cluster| cluster.annotations.clone()).collect(),
        page_loads: all()
            .filter_map(|cluster| cluster.page_loads)
            .reduce(|a, b| PageLoads { count: sum([a.count, b.count]), broken: sum([a.broken, b.broken]) }),
        address: clusters[0].address.clone(),
        verdict: Verdict::worst(all().map(|cluster| cluster.verdict)),
        reasons: attributed(parts, |cluster| &cluster.reasons),
        warnings,
        hints: hints(&clusters),
        expectation: expectation.cloned().flatten(),
        limits: agreed(all().map(|cluster| &cluster.limits)).cloned().unwrap_or_default(),
        shares_from_ms: (parts.iter().map(|part| Some(part.value.shares_from_ms? + part.delay_ms)))
            .reduce(|a, b| Some(a?.min(b?)))
            .flatten(),
        requests: sum(all().map(|cluster| cluster.requests)),
        errors: sum(all().map(|cluster| cluster.errors)),
        errors_by_kind: sums(all().flat_map(|cluster| &cluster.errors_by_kind)),
        errors_by_status: sums(all().flat_map(|cluster| &cluster.errors_by_status)),
        error_examples,
        error_rate_bound: all().filter_map(|cluster| cluster.error_rate_bound).reduce(f64::max),
        error_rate_interval: envelope(all().map(|cluster| cluster.error_rate_interval)),
        missed_sends: sum(all().map(|cluster| cluster.missed_sends)),
        resent_requests: sum(all().map(|cluster| cluster.resent_requests)),
        longest_outage_ms: longest(|cluster| cluster.longest_outage_ms),
        longest_gap_ms: longest(|cluster| cluster.longest_gap_ms),
        samples: sum(all().map(|cluster| cluster.samples)),
        latency_ms: quantiles(times.copied().collect()),
        timeouts_us,
        baseline: baseline(&clusters).cloned(),
        labels,
        other_labels: has_others.then(|| share(&clusters, |cluster| cluster.other_labels.as_ref())),
        pods: pods(&clusters),
        replicas: watcher.and_then(|part| part.value.replicas.clone()),
        stretches: watcher.map(stretches).unwrap_or_default(),
        rollout: all()
            .filter_map(|cluster| cluster.rollout.clone())
            .max_by_key(|rollout| (rollout.state, rollout.restarts)),
        drain: drain(&clusters),
        end_unseen: all().any(|cluster| cluster.end_unseen),
        shifts: shifts::merge(&clusters),
        held_connections: all().filter_map(|cluster| cluster.held_connections).reduce(|a, b| {
            HeldConnections {
                open: sum([a.open, b.open]),
                ended: sum([a.ended, b.ended]),
                cut: sum([a.cut, b.cut]),
            }
        }),
        history: history::merge(parts),
    }
}

/// A cause with a patch is told once, by the prober that asks for the most: its patch serves them all.
fn hints(clusters: &[&Cluster]) -> Vec<Hint> {
    let mut clusters = clusters.to_vec();
    clusters.sort_by_key(|cluster| Reverse(cluster.drain.as_ref().and_then(|drain| drain.suggested)));
    let mut told = BTreeSet::new();
    let mut hints: Vec<Hint> = (clusters.iter().flat_map(|cluster| &cluster.hints))
        .filter(|hint| told.insert((&hint.cause, hint.patch.is_none().then_some(&hint.message))))
        .cloned()
        .collect();
    hints.sort_by(|a, b| (&a.cause, &a.message).cmp(&(&b.cause, &b.message)));
    hints
}

/// Every prober sees the same stops, and the balancer that is slowest to follow sets the sleep.
fn drain(clusters: &[&Cluster]) -> Option<Drain> {
    let all = || clusters.iter().filter_map(|cluster| cluster.drain.as_ref());
    let lag = |drain: &Drain| drain.lag_ms.unwrap_or(-1.0);
    Some(Drain {
        stops: all().map(|drain| drain.stops).max()?,
        at_least: all().any(|drain| drain.at_least),
        suggested: all().filter_map(|drain| drain.suggested).max(),
        ..all().max_by(|a, b| lag(a).total_cmp(&lag(b)))?.clone()
    })
}

fn sums<'a>(counts: impl Iterator<Item = (&'a String, &'a u64)>) -> BTreeMap<String, u64> {
    grouped(counts).into_iter().map(|(key, counts)| (key.clone(), sum(counts.into_iter().copied()))).collect()
}

fn label(clusters: &[&Cluster], name: &str) -> Label {
    let seen = || clusters.iter().filter_map(|cluster| cluster.labels.get(name));
    let histogram_us = histogram(seen().flat_map(|label| &label.histogram_us));
    let slowdowns = seen().filter(|_| baseline(clusters).is_some()).flat_map(|label| {
        label.slowdown.iter().map(|(percentile, slowdown)| (percentile, (slowdown, label.count)))
    });
    Label {
        count: sum(seen().map(|label| label.count)),
        errors: sum(seen().map(|label| label.errors)),
        slowdown: grouped(slowdowns)
            .into_iter()
            .map(|(percentile, parts)| (percentile.clone(), slowdown(&parts)))
            .collect(),
        share: share(clusters, |cluster| cluster.labels.get(name).map(|label| &label.share)),
        latency_ms: quantiles(histogram_us.clone()),
        histogram_us,
    }
}

fn histogram<'a>(buckets: impl Iterator<Item = &'a (u32, u64)>) -> Vec<(u32, u64)> {
    let mut merged: Vec<_> =
        grouped(buckets.copied()).into_iter().map(|(micros, counts)| (micros, sum(counts))).collect();
    merged.sort_unstable();
    merged
}

fn baseline<'a>(clusters: &[&'a Cluster]) -> Option<&'a String> {
    agreed(clusters.iter().filter_map(|cluster| cluster.baseline.as_ref()))
}

/// Probers are at different distances, so their ratios are averaged, and not their latencies pooled.
fn slowdown(parts: &[(&Slowdown, u64)]) -> Slowdown {
    Slowdown {
        ratio: weighted_mean(parts.iter().map(|(slowdown, replies)| (slowdown.ratio, *replies)))
            .unwrap_or_default(),
        interval: envelope(parts.iter().map(|(slowdown, _)| slowdown.interval)),
    }
}

/// The interval that holds every prober's, if each has one.
fn envelope(intervals: impl Iterator<Item = Option<(f64, f64)>>) -> Option<(f64, f64)> {
    intervals.reduce(|a, b| a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)))).flatten()
}

fn quantiles(buckets: Vec<(u32, u64)>) -> Quantiles {
    // The histogram's own sums would overflow.
    if sum(buckets.iter().map(|(_, count)| *count)) == u64::MAX {
        return Quantiles::default();
    }
    Quantiles::from(&buckets.into_iter().collect::<Latencies>())
}

/// The mean share, weighted by samples. Each prober stopped when its own evidence sufficed, so no interval carries over.
fn share<'a>(clusters: &[&'a Cluster], of: impl Fn(&'a Cluster) -> Option<&'a Share>) -> Share {
    // A prober that never saw the label measured a share of 0.
    let measured = |cluster: &'a Cluster| of(cluster).map_or(Some(0.0), |share| share.share);
    let shares = || clusters.iter().filter_map(|cluster| of(cluster));
    Share {
        share: weighted_mean(
            clusters.iter().filter_map(|cluster| Some((measured(cluster)?, cluster.samples))),
        ),
        interval: None,
        expected: agreed(shares().map(|share| share.expected)).flatten(),
        tolerance: agreed(shares().map(|share| share.tolerance)).flatten(),
    }
}

fn weighted_mean(values: impl Iterator<Item = (f64, u64)>) -> Option<f64> {
    let add = |(total, weights), (value, weight): (f64, u64)| {
        (total + value * weight as f64, weights + weight as f64)
    };
    let (total, weights): (f64, f64) = values.fold((0.0, 0.0), add);
    Some(total / weights).filter(|mean| mean.is_finite())
}

fn pods(clusters: &[&Cluster]) -> BTreeMap<String, Pod> {
    let merge_pod = |seen: Vec<&Pod>| Pod {
        label: seen
            .iter()
            .max_by_key(|pod| pod.last_reply_at)
            .map(|pod| pod.label.clone())
            .unwrap_or_default(),
        count: sum(seen.iter().map(|pod| pod.count)),
        errors: sum(seen.iter().map(|pod| pod.errors)),
        mean_latency_ms: weighted_mean(seen.iter().filter_map(|pod| Some((pod.mean_latency_ms?, pod.count)))),
        first_reply_at: seen.iter().filter_map(|pod| pod.first_reply_at).min(),
        last_reply_at: seen.iter().filter_map(|pod| pod.last_reply_at).max(),
    };
    let by_name = grouped(clusters.iter().flat_map(|cluster| &cluster.pods));
    by_name.into_iter().map(|(name, seen)| (name.clone(), merge_pod(seen))).collect()
}

fn stretches(part: &Part<Cluster>) -> Vec<Stretch> {
    let delayed =
        |stretch: &Stretch| Stretch { offset_ms: stretch.offset_ms + part.delay_ms, ..stretch.clone() };
    part.value.stretches.iter().map(delayed).collect()
}
