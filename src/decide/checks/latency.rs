//! `--max-latency`: settled traffic must be shown to meet the limit, and the rollout must not be shown to
//! break it.

use std::fmt;
use std::time::Duration;

use super::connections;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::decide::limits::count::Count;
use crate::decide::limits::phases::Phase;
use crate::decide::limits::rate::Rate;
use crate::decide::limits::scope::{self, Scope};
use crate::decide::limits::unnamed::{self, Suspect};
use crate::model::failure::Kind;
use crate::model::label::{Name, UNLABELLED};
use crate::model::latency::{Latencies, micros};
use crate::model::plan::LatencyLimit;
use crate::model::wording::{count, counted, duration};
use crate::sampling::batch::Measurement;
use crate::stats;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{0}, above the limit of {limit}", limit = duration(.0.limit.limit))]
    TooSlow(Observed),
    #[error("during the rollout, {0}, above the limit of {limit}", limit = duration(.0.limit.limit))]
    TooSlowInTheRollout(Observed),
    #[error(
        "too little evidence to judge the limit {limit}: {0}, and a pass takes {needed} replies or more",
        limit = .0.limit, needed = count(*.1)
    )]
    NotShown(Observed, u64),
    #[error("too few replies to judge the latency limit {0}")]
    TooFewReplies(LatencyLimit),
}

/// `p99 latency of v2 is 410ms over 120 replies`
#[derive(Debug)]
struct Observed {
    label: Option<Name>,
    limit: LatencyLimit,
    latency: Duration,
    replies: u64,
    timeouts: u64,
}

impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} latency", self.limit.name)?;
        if let Some(label) = self.label.as_deref().filter(|&label| label != UNLABELLED) {
            write!(f, " of {label}")?;
        }
        write!(f, " is {} over {}", duration(self.latency), counted(self.replies, "reply", "replies"))?;
        if self.timeouts == 0 { Ok(()) } else { write!(f, " and {} that timed out", count(self.timeouts)) }
    }
}

/// What one test covers: the replies of some versions in one phase, against one limit.
#[derive(Clone, Copy)]
struct Subject<'a> {
    labels: &'a [&'a Name],
    /// Time-outs name no version, so they count only for the cluster.
    is_cluster: bool,
    phase: &'a Phase,
    limit: &'a LatencyLimit,
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    if evidence.criteria.latency_limits.is_empty() {
        return Vec::new();
    }
    let judge = Judge {
        evidence,
        scope: Scope::of(evidence),
        is_queueing: connections::shortage(evidence).is_some(),
    };
    let limits = &evidence.criteria.latency_limits;
    let mut findings: Vec<Finding> = limits.iter().flat_map(|limit| judge.limit(limit)).collect();
    let is_kept = findings.iter().all(|finding| finding.severity == Severity::Warning);
    let mut of_quantiles = limits.iter().filter(|limit| limit.quantile < 1.0).peekable();
    if is_kept && of_quantiles.peek().is_some() {
        findings.extend(
            scope::too_brief(evidence).or_else(|| of_quantiles.find_map(|limit| judge.broken_lately(limit))),
        );
    }
    findings
}

struct Judge<'a> {
    evidence: &'a Evidence<'a>,
    scope: Scope<'a>,
    /// Whether latencies include our own wait for a connection. If so, only service times can fail the limit.
    is_queueing: bool,
}

impl Judge<'_> {
    fn limit(&self, limit: &LatencyLimit) -> Vec<Finding> {
        let (phases, labels) = (self.evidence.phases, &self.scope.labels[..]);
        let (settled, versions) = Subject::all(labels, &phases.settled, limit);
        // Excuse an outgoing version that was too slow before the release, which may be the fix. Every other
        // version must meet the limit during the rollout.
        let was_too_slow = |label: &Name| {
            phases
                .before
                .labels
                .get(label)
                .is_some_and(|before| before.latencies.quantile(limit.quantile) > Some(limit.limit))
        };
        let (cured, bound): (Vec<&Name>, Vec<&Name>) = phases
            .rollout
            .tally
            .labels
            .keys()
            .partition(|label| !self.scope.has(label) && was_too_slow(label));
        let failures = self.broken(versions.clone(), Some(settled), Reason::TooSlow).or_else(|| {
            let (rollout, versions) = Subject::all(&bound, &phases.rollout, limit);
            // If a version is excused, skip the cluster's test: the time-outs may be that version's.
            self.broken(versions, cured.is_empty().then_some(rollout), Reason::TooSlowInTheRollout)
        });
        failures.unwrap_or_else(|| {
            let versions = versions.filter(|_| labels.len() > 1);
            versions.chain([settled]).filter_map(|subject| self.unproven(subject)).collect()
        })
    }

    fn broken_lately(&self, limit: &LatencyLimit) -> Option<Finding> {
        let is_slow = |one: &Measurement| match one.error {
            None => Some(one.service_us > micros(limit.limit)),
            Some(kind) => (kind == Kind::Timeout).then_some(true),
        };
        scope::broken_lately(self.evidence, format!("--max-latency {limit}"), |latest| {
            self.scope.subjects().any(|label| {
                let slow = Count::of(latest, |one| {
                    is_slow(one).filter(|_| label.is_none() || one.label.as_ref() == label)
                });
                slow.observations().show_above(1.0 - limit.quantile, self.scope.pass_alpha)
            })
        })
    }

    /// The versions that break the limit or, if none does alone, the cluster.
    fn broken<'s>(
        &self,
        versions: impl Iterator<Item = Subject<'s>>,
        cluster: Option<Subject<'s>>,
        reason: fn(Observed) -> Reason,
    ) -> Option<Vec<Finding>> {
        let mut broken: Vec<Subject<'_>> = versions.filter(|&subject| self.is_broken(subject)).collect();
        broken.extend(cluster.filter(|&cluster| broken.is_empty() && self.is_broken(cluster)));
        let findings =
            broken.iter().map(|&subject| self.severity(subject).because(reason(subject.observed())));
        (!broken.is_empty()).then(|| findings.collect())
    }

    /// The severity of a broken limit. Only settled traffic can still grow, and so average out a slow period.
    fn severity(&self, subject: Subject<'_>) -> Severity {
        let Subject { labels, is_cluster, phase, limit } = subject;
        let length = phase.measured.length(labels.first().copied().filter(|_| !is_cluster));
        let may_be_diluted = std::ptr::eq(phase, &self.evidence.phases.settled)
            && limit.quantile < 1.0
            && !self.scope.stays_above(self.surely_slow(subject), length, 1.0 - limit.quantile);
        match self.scope.failure {
            Severity::Failed if may_be_diluted => Severity::Failing,
            failure => failure,
        }
    }

    fn surely_slow(&self, subject: Subject<'_>) -> Rate {
        subject.slow(|(surely, _)| surely, self.is_queueing)
    }

    fn is_broken(&self, subject: Subject<'_>) -> bool {
        let mut slow = self.surely_slow(subject);
        if subject.limit.quantile >= 1.0 {
            return if self.is_queueing { slow.measured.bad > 0 } else { slow.all.bad > 0 };
        }
        // Skip the minimum count when queueing: the shortage of connections would first end the step as
        // inconclusive.
        if !self.is_queueing {
            if ![subject.phase, &self.evidence.phases.settled]
                .iter()
                .any(|own| self.scope.can_judge(&own.measured))
            {
                return false;
            }
            // A short rollout never has enough measurements, so count the missing ones as fast.
            slow.measured.total += self.scope.missing(&subject.phase.measured);
        }
        slow.shows_above(1.0 - subject.limit.quantile, self.scope.fail_alpha)
    }

    fn unproven(&self, subject: Subject<'_>) -> Option<Finding> {
        let (Subject { phase, limit, .. }, Evidence { criteria, .. }) = (subject, self.evidence);
        // Measured latencies include connecting. If most requests reuse a connection, use service times
        // instead.
        let slow = subject.slow(|(_, maybe)| maybe, 2 * phase.measured.count < phase.tally.requests());
        let allowed = 1.0 - limit.quantile;
        let least_replies = if allowed > 0.0 { (1.0 / allowed).round() as u64 } else { 1 };
        if subject.is_cluster && slow.all.total < least_replies {
            return Some(Severity::Pending.because(Reason::TooFewReplies(limit.clone())));
        }
        if allowed > 0.0
            && !(self.scope.can_judge(&phase.measured) && slow.shows_below(allowed, self.scope.pass_alpha))
        {
            let needed = stats::replies_to_bound(limit.quantile, criteria.alpha());
            return Some(Severity::Pending.because(Reason::NotShown(subject.observed(), needed)));
        }
        let label = subject.labels.first().copied().filter(|_| !subject.is_cluster)?;
        let suspect =
            Suspect { label: label.clone(), own: slow.all, allowed, limit: format!("--max-latency {limit}") };
        unnamed::judge(self.evidence, &self.scope, suspect, |kind| kind == Kind::Timeout)
    }
}

impl<'a> Subject<'a> {
    /// One subject for all versions together, and one for each version.
    fn all(
        labels: &'a [&'a Name],
        phase: &'a Phase,
        limit: &'a LatencyLimit,
    ) -> (Self, impl Iterator<Item = Self> + Clone) {
        let versions = labels.chunks(1).map(move |labels| Self { labels, is_cluster: false, phase, limit });
        (Self { labels, is_cluster: true, phase, limit }, versions)
    }

    /// How many requests exceeded the limit. `pick` chooses one of the two counts of
    /// [`Latencies::count_above`].
    fn slow(self, pick: fn((u64, u64)) -> u64, by_service_time: bool) -> Rate {
        let Phase { tally, measured } = self.phase;
        let add = |count: Count, times: &Latencies| Count {
            bad: count.bad + pick(times.count_above(self.limit.limit)),
            total: count.total + times.count(),
        };
        let timeouts = |count: u64| Count::default().and(if self.is_cluster { count } else { 0 });
        let measurements = self.labels.iter().filter_map(|&label| measured.labels.get(label));
        Rate {
            all: self.latencies().fold(timeouts(tally.timeouts.count()), add),
            measured: measurements
                .map(|own| if by_service_time { &own.service_times } else { &own.latencies })
                .fold(timeouts(measured.errors.get(Kind::Timeout)), add),
        }
    }

    fn latencies(&self) -> impl Iterator<Item = &Latencies> {
        self.labels.iter().filter_map(|&label| Some(&self.phase.tally.labels.get(label)?.latencies))
    }

    fn observed(self) -> Observed {
        let mut all = if self.is_cluster { self.phase.tally.timeouts.clone() } else { Latencies::default() };
        let timeouts = all.count();
        self.latencies().for_each(|latencies| all.add(latencies));
        Observed {
            label: self.labels.first().filter(|_| self.labels.len() == 1).map(|&label| label.clone()),
            limit: self.limit.clone(),
            latency: all.quantile(self.limit.quantile).unwrap_or_default(),
            replies: all.count() - timeouts,
            timeouts,
        }
    }
}
