//! Checks that each expected split is shown to hold, on samples that are up to date.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use crate::decide::durations::LONGEST_SILENCE;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::decide::shares::criteria::SplitCriteria;
use crate::decide::shares::overshoot::Overshoot;
use crate::decide::shares::sequential_test::{Excursion, Outcome, SequentialTest};
use crate::decide::shares::tracker::SplitTracker;
use crate::model::label::Name;
use crate::model::split::{Group, Split};
use crate::model::wording::{counted, duration, percent, points, time_of_day};
use crate::sampling::pool;

/// Samples are not stale until the gap exceeds this many mean gaps between sampled replies.
const WAITS_BY_CHANCE: f64 = 6.0;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("traffic has not settled on {0}")]
    NotSettled(Split),
    #[error("the Service's pods have not been steady for long enough to judge")]
    PodsNotSteady,
    #[error("traffic has not settled on the route's weights")]
    WeightsNotSteady,
    #[error("too little evidence for {split}{basis}: {} so far", counted(*samples, "sample", "samples"))]
    TooLittleEvidence { split: Split, basis: Basis, samples: u64 },
    #[error("the latest traffic differs from that before it, and is not yet shown to be {split}{basis}")]
    Changed { split: Split, basis: Basis },
    #[error(
        "the shares of the last {} are unknown: new connections fail, or an earlier one still waits for its reply",
        duration(*.0)
    )]
    Stale(Duration),
    #[error("{label} answered at {}, but {split} is expected{basis}", time_of_day(*at))]
    Stray { label: Name, at: Timestamp, split: Split, basis: Basis },
    #[error(
        "the shares are not judged: the pods are of several revisions, and replies do not show which label is \
         whose; name the pod with --pod, the version with --pod-version, or the split with --expect"
    )]
    UnknownVersions,
    #[error(
        "the shares cannot be judged by the ready pods: the Service keeps its pods for callers in their own zone \
         or on their own node, and traffic does not follow all of them together{}",
        if *is_typed { "" } else { "; give the split with --expect" }
    )]
    UnevenService { is_typed: bool },
    #[error("the Service keeps traffic local, so the shares are judged by the pods for {0} alone")]
    OneLocality(Name),
    #[error("{0}")]
    Outside(WrongShare),
    #[error("{}: it began at {}, and has overshot", .0, percent(*.1))]
    Overshot(WrongShare, f64),
    #[error("for a short time, {0}")]
    Swing(WrongShare),
    #[error("traffic had settled, left the expected split at {}, and was waited for again", time_of_day(*.0))]
    Relapsed(Timestamp),
}

/// The source of an expectation, worded to follow "expected" in a reason.
#[derive(Clone, Copy, Debug)]
struct Basis(&'static str);

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for tracker in evidence.splits {
        if tracker.source.is_silent(evidence.workload_state) && !tracker.has_failed {
            findings.extend(unknown_versions(evidence).filter(|_| !tracker.source.is_weights()));
            continue;
        }
        findings.extend(overshoot(tracker, evidence).or_else(|| objection(tracker, evidence)));
        let locality = evidence.workload_state.reached_locality().filter(|_| tracker.source.is_ready_pods());
        findings.extend(locality.map(|name| Severity::Warning.because(Reason::OneLocality(name.clone()))));
        let swing = tracker.test().filter(|test| !test.outcome.is_wrong()).and_then(|test| {
            Some(Reason::Swing(WrongShare::new(test.swing.as_ref()?, test, tracker, evidence)))
        });
        let relapse = tracker.relapsed_at.map(|at| Reason::Relapsed(evidence.epoch.at(at)));
        findings.extend(swing.into_iter().chain(relapse).map(|reason| Severity::Warning.because(reason)));
    }
    findings
}

fn overshoot(tracker: &SplitTracker, evidence: &Evidence<'_>) -> Option<Finding> {
    let test = tracker.overshoot.as_ref()?;
    let Overshoot { excursion, began } = test.found.as_ref()?;
    let share = WrongShare::in_stretch(excursion, &test.criteria, tracker, evidence);
    Some(Severity::Failed.because(Reason::Overshot(share, *began)))
}

fn objection(tracker: &SplitTracker, evidence: &Evidence<'_>) -> Option<Finding> {
    // With a workload, the rollout check decides when settling is over.
    let has_settled =
        tracker.has_settled || (!tracker.is_typed() && evidence.workload_state.rollout.is_some());
    let undecided = if has_settled { Severity::Pending } else { Severity::Settling };
    let unsettled = || {
        let declared =
            if tracker.source.is_weights() { Reason::WeightsNotSteady } else { Reason::PodsNotSteady };
        undecided.because(tracker.source.typed().cloned().map_or(declared, Reason::NotSettled))
    };
    let Some(test) = tracker.test() else { return Some(unsettled()) };
    let (split, basis) = (|| test.criteria.split.clone(), Basis(tracker.source.basis()));
    Some(match &test.outcome {
        Outcome::Holds => Severity::Pending.because(Reason::Stale(unsampled_time(test, evidence)?)),
        Outcome::Open => undecided.because(Reason::TooLittleEvidence {
            split: split(),
            basis,
            samples: test.counts.samples,
        }),
        Outcome::Changed(_) => undecided.because(Reason::Changed { split: split(), basis }),
        _ if !tracker.has_failed && tracker.source.is_doubtful(evidence.workload_state) => {
            uneven_service(evidence)
        }
        _ if !tracker.has_failed => unsettled(),
        Outcome::Stray(label, sent) => {
            let (label, at) = (label.clone(), evidence.epoch.at(*sent));
            Severity::Failed.because(Reason::Stray { label, at, split: split(), basis })
        }
        Outcome::Outside(excursion) => {
            Severity::Failed.because(Reason::Outside(WrongShare::new(excursion, test, tracker, evidence)))
        }
    })
}

/// Warns that shares are not judged, but only if there are several revisions and no other split judges them.
fn unknown_versions(Evidence { target, workload_state, splits, .. }: &Evidence<'_>) -> Option<Finding> {
    let first = workload_state.ready().next()?;
    let has_several = workload_state.ready().any(|pod| pod.revision != first.revision);
    (has_several && splits.len() == 1 && !target.request.reader.label.is_none())
        .then(|| Severity::Warning.because(Reason::UnknownVersions))
}

fn uneven_service(Evidence { splits, period, now, .. }: &Evidence<'_>) -> Finding {
    let is_typed = splits.iter().any(SplitTracker::is_typed);
    let severity = match period.settle_deadline() {
        _ if is_typed => Severity::Warning,
        Some(deadline) if *now >= deadline => Severity::Inconclusive,
        _ => Severity::Unknown,
    };
    severity.because(Reason::UnevenService { is_typed })
}

/// How long ago the latest sample began, if neither the rate nor the usual latency explains that.
fn unsampled_time(test: &SequentialTest, evidence: &Evidence<'_>) -> Option<Duration> {
    let (opened, size) = test.latest_sample?;
    let age = Some(evidence.now.since(opened)).filter(|&age| age > LONGEST_SILENCE)?;
    let wait = Duration::from_secs_f64(
        WAITS_BY_CHANCE / pool::evidence_rate(&evidence.target.load.at_its_slowest()),
    );
    (age > LONGEST_SILENCE
        + (wait + evidence.tally.usual_latency()) * size as u32
        + evidence.tally.latency(0.99))
    .then_some(age)
}

/// `v2 got 25.1% of the traffic in the 8s from 10:41:14.210Z, but 50.0% ± 5pp is expected`
#[derive(Debug)]
struct WrongShare {
    group: Group,
    observed: f64,
    /// The start and length of the interval with the wrong share. `None` if it is all of the evidence.
    stretch: Option<(Timestamp, Duration)>,
    expected: f64,
    tolerance: f64,
    basis: Basis,
}

impl WrongShare {
    fn new(
        excursion: &Excursion,
        test: &SequentialTest,
        tracker: &SplitTracker,
        evidence: &Evidence<'_>,
    ) -> Self {
        let share = Self::in_stretch(excursion, &test.criteria, tracker, evidence);
        if !excursion.is_whole {
            return share;
        }
        // Samples have been added since the failure. Use the current share, to match the report's table.
        Self { observed: test.counts.of(&share.group).mean().unwrap_or_default(), stretch: None, ..share }
    }

    fn in_stretch(
        Excursion { group, shares, span, .. }: &Excursion,
        criteria: &SplitCriteria,
        tracker: &SplitTracker,
        evidence: &Evidence<'_>,
    ) -> Self {
        let expected = criteria.split.share(group);
        Self {
            group: group.clone(),
            observed: shares.mean().unwrap_or_default(),
            stretch: Some((evidence.epoch.at(span.first), span.length())),
            expected,
            tolerance: criteria.tolerance.width(expected),
            basis: Basis(tracker.source.basis()),
        }
    }
}

impl fmt::Display for WrongShare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, observed, expected, tolerance, basis, .. } = self;
        write!(f, "{group} got {} of the traffic", percent(*observed))?;
        if let Some((start, length)) = self.stretch {
            write!(f, " in the {} from {}", duration(length), time_of_day(start))?;
        }
        write!(
            f,
            ", but {} ± {}pp is expected{basis}",
            percent(*expected),
            points(*tolerance).trim_end_matches(".0")
        )
    }
}
