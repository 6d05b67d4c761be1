//! `--max-slowdown`: each version that the step ends with is shown to be no slower than the baseline allows.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::decide::durations::LONGEST_SILENCE;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::decide::limits::comparison::{Comparison, Comparisons};
use crate::decide::limits::measured::Measured;
use crate::decide::limits::scope::{self, Scope};
use crate::model::label::Name;
use crate::model::plan::SlowdownLimit;
use crate::model::wording::{counted, duration, some_of};
use crate::report;
use crate::sampling::pool;

/// Measurements are not stale until the gap exceeds this many mean gaps between them.
const WAITS_BY_CHANCE: f64 = 10.0;
/// The quantiles that are reported when there is a baseline but no limit.
const USUAL_QUANTILES: [(&str, f64); 3] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99)];

/// Slowdowns by label, and then by percentile.
pub type Slowdowns = BTreeMap<Name, BTreeMap<String, report::Slowdown>>;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error(
        "no one version served first or is plainly the stable one, so none is the baseline; name it with --baseline"
    )]
    NoBaseline,
    #[error("the baseline {baseline} has given no good reply{}", others(answered))]
    BaselineUnseen { baseline: Name, answered: Vec<Name> },
    #[error("only the baseline {0} has answered, so there is nothing to compare with it")]
    OnlyBaseline(Name),
    #[error("{0} and the baseline {1} have not been measured side by side")]
    NotSideBySide(Name, Name),
    #[error(
        "--max-slowdown cannot be tested: {version} answers only the request {request}, and no request reaches both it \
         and the baseline {baseline}"
    )]
    NeverSideBySide { version: Name, request: Name, baseline: Name },
    #[error("{0}, beyond the limit {1}")]
    TooSlow(Observed, SlowdownLimit),
    #[error("too little evidence to judge the limit {1}: {0}{range}", range = possible_ratios(*.2))]
    NotShown(Observed, SlowdownLimit, Option<(f64, f64)>),
    #[error(
        "the baseline {0} has left, so no more can be compared; hold the rollout at a canary, or raise --rate"
    )]
    BaselineLeft(Name),
    #[error("the latencies of the last {} are unknown: an earlier request still waits for its reply", duration(*.0))]
    Stale(Duration),
}

fn others(answered: &[Name]) -> String {
    if answered.is_empty() { String::new() } else { format!(", only {}", some_of(answered)) }
}

fn possible_ratios(interval: Option<(f64, f64)>) -> String {
    let range =
        interval.map(|(lower, upper)| format!("; the true ratio may be from {lower:.2} to {upper:.2}"));
    range.unwrap_or_default()
}

/// `v2 takes 3.05 times as long as v1 at p90 (61ms over 130 replies, against 20ms over 270 replies)`
#[derive(Debug)]
pub struct Observed {
    /// The version that is judged, and then the one that it is compared with.
    pub labels: [Name; 2],
    pub latencies: [Duration; 2],
    pub replies: [u64; 2],
    pub quantile: String,
}

impl Observed {
    pub fn of(comparison: &Comparison, labels: [&Name; 2], limit: &SlowdownLimit) -> Option<Self> {
        Some(Self {
            labels: labels.map(Name::clone),
            latencies: comparison.quantiles(limit.quantile)?.into(),
            replies: [comparison.own.count(), comparison.baseline.count()],
            quantile: limit.name.clone(),
        })
    }
}

impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { labels: [label, other], latencies: [own, others], replies, quantile } = self;
        let ratio = own.div_duration_f64((*others).max(Duration::from_micros(1)));
        let [own, others] = [*own, *others].map(duration);
        let [replies, other_replies] = replies.map(|replies| counted(replies, "reply", "replies"));
        write!(
            f,
            "{label} takes {ratio:.2} times as long as {other} at {quantile} ({own} over {replies}, against {others} over {other_replies})"
        )
    }
}

/// The comparisons to judge, and the measurements behind them. Settled traffic is preferred, because its
/// split is steady and noise affects both versions alike. If the baseline has left, the whole step is used
/// instead.
fn comparisons<'a>(
    Evidence { phases, .. }: &Evidence<'a>,
    scope: &Scope<'_>,
) -> (&'a Comparisons, &'a Measured) {
    if phases.baseline.as_ref().is_some_and(|baseline| scope.has(baseline)) {
        (&phases.settled_comparisons, &phases.settled.measured)
    } else {
        (&phases.whole_comparisons, &phases.whole)
    }
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { criteria, tally, phases, splits, workload_state, period, now, .. } = *evidence;
    if criteria.slowdown_limits.is_empty() {
        return Vec::new();
    }
    let (scope, split) = (Scope::of(evidence), evidence.shown_split());
    // Skip a request that can never see two versions, if other requests can compare them.
    let is_pinned = split.as_ref().is_some_and(|split| split.served().count() == 1);
    if evidence.target.has_own_split
        && (is_pinned || !evidence.target.request.reader.reads_labels())
        && evidence.targets.values().any(|other| !other.spec.has_own_split)
    {
        return Vec::new();
    }
    let Some(baseline) = &phases.baseline else {
        // The stable backend's version may be known only from its replies, so wait for enough of them.
        let severity =
            if workload_state.is_known() && period.has_lasted(now) && scope.can_judge(&phases.whole) {
                Severity::Inconclusive
            } else {
                Severity::Pending
            };
        return vec![severity.because(Reason::NoBaseline)];
    };
    // Once the baseline has left, an earlier step's result for the same two versions still counts.
    let was_shown = |label: &Name, limit: &SlowdownLimit| {
        let earlier =
            phases.earlier_comparisons.iter().filter(|earlier| earlier.reference.as_ref() == Some(baseline));
        earlier
            .filter_map(|earlier| earlier.by_label.get(label))
            .any(|earlier| earlier.shows_within(limit, criteria.alpha()))
    };
    let were_all_shown = |label: &Name| criteria.slowdown_limits.iter().all(|limit| was_shown(label, limit));
    let is_out_of_reach =
        |label: &Name| label != baseline && split.as_ref().is_some_and(|split| split.forbids(label));
    if let Some((version, request)) =
        pinned_versions(evidence).find(|(version, _)| is_out_of_reach(version) && !were_all_shown(version))
    {
        let (version, request, baseline) = (version.clone(), request.clone(), baseline.clone());
        return vec![Severity::Inconclusive.because(Reason::NeverSideBySide { version, request, baseline })];
    }
    let labels: Vec<&Name> = scope.labels.iter().copied().filter(|&label| label != baseline).collect();
    let has_answered = tally.labels.contains_key(baseline);
    let is_forbidden = split.as_ref().is_some_and(|split| split.forbids(baseline));
    // More may be compared until the measurements have caught up with the baseline's last reply.
    let last_reply = tally.labels.get(baseline).map(|totals| totals.span.last);
    let has_left = (is_forbidden || (has_answered && !scope.has(baseline)))
        && period.settled_at.is_some()
        && period.has_lasted(now)
        && phases.whole.sent.map(|sent| sent.last) > last_reply;
    let open = if has_left { Severity::Inconclusive } else { Severity::Pending };
    if !has_answered && (labels.is_empty() || !labels.iter().all(|label| were_all_shown(label))) {
        let answered = tally.labels.keys().cloned().collect();
        return vec![open.because(Reason::BaselineUnseen { baseline: baseline.clone(), answered })];
    }
    // A new revision may answer with the baseline's label. Only `--expect` can confirm that this is meant.
    let is_unvouched = evidence.has_new_revision() && !splits.iter().any(|split| split.is_typed());
    if labels.is_empty() && (split.is_none() || is_unvouched) {
        return vec![Severity::Pending.because(Reason::OnlyBaseline(baseline.clone()))];
    }

    let (comparisons, measured) = comparisons(evidence, &scope);
    let judge = |label: &Name, limit: &SlowdownLimit| {
        let unproven =
            |reason| (scope.has(baseline) || !was_shown(label, limit)).then(|| open.because(reason));
        let observed = |comparison| Some((comparison, Observed::of(comparison, [label, baseline], limit)?));
        let Some((comparison, observed)) = comparisons.by_label.get(label).and_then(observed) else {
            return unproven(Reason::NotSideBySide(label.clone(), baseline.clone()));
        };
        let looks_within = observed.latencies[0] <= limit.allowed(observed.latencies[1]);
        match scope.can_judge(measured) {
            true if looks_within && comparison.shows_within(limit, scope.pass_alpha) => {
                broken_lately(evidence, &scope, [label, baseline], limit)
            }
            true if !looks_within && comparison.shows_beyond(limit, scope.fail_alpha) => {
                let may_be_diluted = scope.has(baseline)
                    && scope.has_time_left()
                    && !scope.stays_above(
                        comparison.beyond(limit, scope.fail_alpha),
                        measured.length(Some(label)),
                        1.0 - limit.quantile,
                    );
                let severity = if may_be_diluted && scope.failure == Severity::Failed {
                    Severity::Failing
                } else {
                    scope.failure
                };
                Some(severity.because(Reason::TooSlow(observed, limit.clone())))
            }
            _ => {
                let interval = comparison.ratio_interval(limit.quantile, scope.pass_alpha);
                unproven(Reason::NotShown(observed, limit.clone(), interval))
            }
        }
    };
    let limits = criteria.slowdown_limits.iter();
    let mut findings: Vec<Finding> =
        limits.flat_map(|limit| labels.iter().filter_map(|label| judge(label, limit))).collect();
    if findings.is_empty() {
        findings.extend(unmeasured_time(evidence).map(|time| Severity::Pending.because(Reason::Stale(time))));
    } else if findings.iter().all(|finding| finding.severity == Severity::Inconclusive) {
        findings.push(open.because(Reason::BaselineLeft(baseline.clone())));
    }
    findings
}

/// Each version that another request to this cluster expects exclusively, with that request's name.
fn pinned_versions<'a>(
    Evidence { target, targets, .. }: &Evidence<'a>,
) -> impl Iterator<Item = (&'a Name, &'a Name)> {
    let others = targets.values().map(|other| &*other.spec);
    let others = others.filter(|other| {
        other.has_own_split && !target.has_own_split && other.id.cluster == target.id.cluster
    });
    others.filter_map(|other| {
        // A request's own split is the same in every step.
        let split = other.splits.first()?.as_ref().filter(|split| split.is_exact())?;
        split.labels().find(|label| !split.forbids(label)).zip(other.id.request.as_ref())
    })
}

fn broken_lately(
    evidence: &Evidence<'_>,
    scope: &Scope<'_>,
    [label, baseline]: [&Name; 2],
    limit: &SlowdownLimit,
) -> Option<Finding> {
    scope::broken_lately(evidence, format!("--max-slowdown {limit}"), |latest| {
        let mut comparisons = Comparisons::with(Some(baseline.clone()));
        latest.iter().for_each(|measurement| comparisons.record(measurement));
        comparisons.by_label.get(label).is_some_and(|own| own.shows_beyond(limit, scope.pass_alpha))
    })
}

/// How long ago the latest measurement was sent, if neither the rate nor the usual latency explains that.
fn unmeasured_time(Evidence { target, tally, phases, now, .. }: &Evidence<'_>) -> Option<Duration> {
    let age = now.since(phases.whole.sent?.last);
    let wait = Duration::from_secs_f64(WAITS_BY_CHANCE / pool::evidence_rate(&target.load.at_its_slowest()));
    (age > LONGEST_SILENCE + wait + tally.usual_latency()).then_some(age)
}

pub fn summary(evidence: &Evidence<'_>) -> Slowdowns {
    let Evidence { criteria, phases, .. } = *evidence;
    if phases.baseline.is_none() {
        return Slowdowns::new();
    }
    let limited: Vec<_> =
        criteria.slowdown_limits.iter().map(|limit| (limit.name.as_str(), limit.quantile)).collect();
    let quantiles = if limited.is_empty() { &USUAL_QUANTILES[..] } else { &limited };
    let slowdowns = |comparison: &Comparison| {
        let slowdowns = quantiles.iter().filter_map(|&(name, quantile)| {
            let (own, baseline) = comparison.quantiles(quantile)?;
            let ratio = Some(own.div_duration_f64(baseline)).filter(|ratio| ratio.is_finite())?;
            let interval = comparison.ratio_interval(quantile, criteria.alpha());
            Some((name.to_owned(), report::Slowdown { ratio, interval }))
        });
        slowdowns.collect()
    };
    let (comparisons, _) = comparisons(evidence, &Scope::of(evidence));
    comparisons.by_label.iter().map(|(label, comparison)| (label.clone(), slowdowns(comparison))).collect()
}
