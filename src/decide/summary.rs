//! Writes one cluster's evidence and evaluation as its part of a report.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::checks::slowdown::{self, Slowdowns};
use super::checks::{Applies, release_end, rollout, route};
use super::drain::Drain;
use super::evaluator::Evaluation;
use super::evidence::Evidence;
use super::finding::Finding;
use super::hints;
use super::limits::rate::Rate;
use super::shares::counts::SampleCounts;
use super::shares::criteria::band;
use crate::model::failure::KindCounts;
use crate::model::label::{Name, UNLABELLED};
use crate::model::latency::Latencies;
use crate::model::plan::Criteria;
use crate::model::split::{Group, Split};
use crate::model::time::Epoch;
use crate::model::wording::duration;
use crate::model::workload_state::WorkloadState;
use crate::report::{self, Coverage, millis};
use crate::sampling::errors::Errors;
use crate::sampling::tally::Tally;
use crate::sampling::timeline::{Series, Timeline};
use crate::stats;

pub fn of(evidence: &Evidence<'_>, evaluation: &Evaluation) -> report::Cluster {
    let Evidence { target, criteria, tally, timeline, workload_state, period, epoch, .. } = *evidence;
    let (verdict, errors, split) = (evaluation.verdict(), &tally.errors, evidence.shown_split());
    let shares = Shares { samples: evidence.shown_samples(), split: split.as_ref(), criteria };
    let has_rest = split.as_ref().is_some_and(|split| split.share(&Group::Rest) > 0.0);
    let mut latencies = tally.timeouts.clone();
    tally.labels.values().for_each(|totals| latencies.add(&totals.latencies));
    let sentence = |Finding { severity, reason, .. }: &Finding| match period.expired_timeout {
        Some(timeout) if severity.is_undecided() => {
            format!("{reason}, and the --timeout of {} ran out", duration(timeout))
        }
        _ => reason.to_string(),
    };
    let terms = &target.terms;
    report::Cluster {
        name: target.name(),
        cluster: (target.id.request.is_some() || terms.is_one_of_several)
            .then(|| target.cluster.name.clone()),
        workload: target.id.workload.as_deref().filter(|_| terms.is_one_of_several).map(str::to_owned),
        coverage: if target.is_probed() { Coverage::Traffic } else { Coverage::RolloutOnly },
        coverage_reason: terms.unprobed.clone(),
        annotations: terms.annotations.clone(),
        page_loads: Some(&tally.caveats.page_loads)
            .filter(|loads| loads.count > 0)
            .map(|loads| report::PageLoads { count: loads.count, broken: loads.broken }),
        request: target.id.request.as_deref().map(str::to_owned),
        address: if target.is_probed() { target.cluster.url.to_string() } else { String::new() },
        verdict,
        reasons: evaluation.reasons().map(sentence).collect(),
        warnings: evaluation.warnings().map(sentence).collect(),
        hints: hints::of(evidence, verdict),
        expectation: split.as_ref().map(Split::to_string),
        limits: if Applies::InTraffic.to(evidence) { criteria.limit_flags() } else { Vec::new() },
        shares_from_ms: evidence.shown_test().map(|test| millis(test.since.since(period.start))),
        requests: tally.requests(),
        errors: errors.total(),
        errors_by_kind: by_name(&errors.by_kind),
        errors_by_status: errors.by_status.iter().map(|(status, &n)| (status.to_string(), n)).collect(),
        error_examples: error_examples(errors, epoch),
        error_rate_bound: stats::error_rate_bound(errors.total(), tally.requests(), criteria.confidence),
        error_rate_interval: error_rate_interval(evidence),
        missed_sends: tally.caveats.missed_sends,
        resent_requests: tally.caveats.resent_requests,
        longest_outage_ms: millis(longest_outage(evidence)),
        longest_gap_ms: millis(tally.caveats.longest_gap),
        samples: shares.samples.samples,
        latency_ms: (&latencies).into(),
        timeouts_us: tally.timeouts.buckets(),
        baseline: evidence.phases.baseline.as_deref().map(str::to_owned),
        labels: shares.labels(tally, slowdown::summary(evidence)),
        other_labels: has_rest.then(|| shares.of(&Group::Rest)),
        pods: pods(tally, epoch),
        replicas: replicas(workload_state),
        stretches: Vec::new(),
        rollout: rollout::summary(evidence),
        drain: Drain::of(evidence).map(|drain| drain.summary()),
        end_unseen: release_end::is_end_unseen(evidence),
        shifts: route::summary(evidence),
        held_connections: target.load.holds_connections().then(|| {
            let counts = &tally.caveats.sessions;
            report::HeldConnections { open: counts.open(), ended: counts.ended, cut: counts.cut }
        }),
        history: history(timeline),
    }
}

/// The longest outage. With `--max-outage`, a period in which requests only hung counts too.
fn longest_outage(Evidence { criteria, tally, timeline, .. }: &Evidence<'_>) -> Duration {
    let stall = criteria.max_outage.map(|_| tally.longest_stall());
    timeline.outages.longest.map(|outage| outage.length()).max(stall).unwrap_or_default()
}

fn error_rate_interval(Evidence { criteria, tally, phases, .. }: &Evidence<'_>) -> Option<(f64, f64)> {
    let rate = Rate::of_errors(tally, &phases.whole, None, &criteria.allowed_errors);
    rate.interval(stats::error_rate_band(criteria.max_error_rate.unwrap_or(1.0)), criteria.alpha())
}

pub fn error_examples(errors: &Errors, epoch: Epoch) -> Vec<report::ErrorExample> {
    let examples = errors.examples.iter().map(|(at, failure)| report::ErrorExample {
        at: Some(epoch.at(*at)),
        kind: failure.kind.name().to_owned(),
        status: failure.status,
        detail: failure.detail.clone(),
    });
    examples.collect()
}

pub fn by_name(kinds: &KindCounts) -> BTreeMap<String, u64> {
    kinds.seen().map(|(kind, count)| (kind.name().to_owned(), count)).collect()
}

/// What the shares are estimated from, and the split that they are shown against.
struct Shares<'a> {
    samples: &'a SampleCounts,
    split: Option<&'a Split>,
    criteria: &'a Criteria,
}

impl Shares<'_> {
    /// The labels that answered, and those that the expectation names.
    fn labels(&self, tally: &Tally, mut slowdowns: Slowdowns) -> BTreeMap<String, report::Label> {
        let none = Latencies::default();
        let names: BTreeSet<&Name> =
            tally.labels_seen().into_iter().chain(self.split.into_iter().flat_map(Split::labels)).collect();
        let labels = names.into_iter().map(|name| {
            let latencies = tally.labels.get(name).map_or(&none, |totals| &totals.latencies);
            let label = report::Label {
                count: latencies.count(),
                errors: tally.errors.of_label(name).total(),
                slowdown: slowdowns.remove(name).unwrap_or_default(),
                share: self.of(&Group::Label(name.clone())),
                latency_ms: latencies.into(),
                histogram_us: latencies.buckets(),
            };
            (name.to_string(), label)
        });
        labels.collect()
    }

    fn of(&self, group: &Group) -> report::Share {
        let shares = self.samples.of(group);
        // A label that falls under `*` has no expected share of its own.
        let is_part_of_rest = |split: &Split| match group {
            Group::Label(label) => split.group_of(label) == Group::Rest && !split.forbids(label),
            Group::Rest => false,
        };
        let expected = self.split.filter(|split| !is_part_of_rest(split)).map(|split| split.share(group));
        let alpha = self.criteria.alpha();
        report::Share {
            share: shares.mean(),
            interval: match expected.filter(|&share| share > 0.0) {
                Some(share) => shares.interval_for(band(self.criteria.tolerance, share), alpha),
                None => shares.interval(alpha),
            },
            expected,
            tolerance: expected.map(|share| self.criteria.tolerance.width(share)),
        }
    }
}

fn pods(tally: &Tally, epoch: Epoch) -> BTreeMap<String, report::Pod> {
    let pods = tally.pods.iter().map(|(name, pod)| {
        let pod = report::Pod {
            label: pod.label.to_string(),
            count: pod.count,
            errors: 0,
            mean_latency_ms: Some(millis(pod.total_latency.div_f64(pod.count as f64))),
            first_reply_at: Some(epoch.at(pod.span.first)),
            last_reply_at: Some(epoch.at(pod.span.last)),
        };
        (name.to_string(), pod)
    });
    let mut pods: BTreeMap<String, report::Pod> = pods.collect();
    for (name, errors) in &tally.errors.by_pod {
        let label = errors.label.as_deref().unwrap_or(UNLABELLED).to_owned();
        pods.entry(name.to_string()).or_insert(report::Pod { label, ..report::Pod::default() }).errors =
            errors.count;
    }
    pods
}

fn replicas(workload_state: &WorkloadState) -> Option<Vec<report::Replica>> {
    let replicas = workload_state.all().map(|pod| report::Replica {
        name: pod.name.to_string(),
        label: pod.label.as_deref().map(str::to_owned),
        ready: pod.ready,
        terminating: pod.terminating,
    });
    workload_state.is_known().then(|| replicas.collect())
}

fn history(timeline: &Timeline) -> report::History {
    let padded = |series: &Series| {
        let padded = series.iter().map(|(label, counts)| {
            let mut counts = counts.clone();
            counts.resize(timeline.errors.len(), 0);
            (label.to_string(), counts)
        });
        padded.collect()
    };
    report::History {
        slot_ms: millis(timeline.slot_width),
        replies: padded(&timeline.replies),
        latency_us: padded(&timeline.latency_us),
        errors: timeline.errors.clone(),
        label_errors: padded(&timeline.label_errors),
    }
}
