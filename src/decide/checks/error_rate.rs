//! `--max-error-rate`: shown to hold for the cluster, and for each version that the step ends with.

use std::fmt;

use super::errors::ErrorSummary;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::decide::limits::count::Count;
use crate::decide::limits::phases::Phase;
use crate::decide::limits::rate::Rate;
use crate::decide::limits::scope::{self, Scope};
use crate::decide::limits::unnamed::{self, Suspect};
use crate::model::label::Name;
use crate::model::wording::{count, counted, percent, round_percent};
use crate::sampling::batch::Measurement;
use crate::stats;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{observed}, above the limit of {}: {errors}", round_percent(*limit))]
    TooHigh { observed: Observed, limit: f64, errors: Box<ErrorSummary> },
    #[error("{observed}, which is too little evidence of a rate below {}", round_percent(*limit))]
    NotShown { observed: Observed, limit: f64 },
    #[error("{observed}, above the limit of {}, but new connections alone do not show that", round_percent(*limit))]
    OnOldConnections { observed: Observed, limit: f64 },
}

/// `v2 failed 9 of 410 requests (2.2%)`
#[derive(Debug)]
struct Observed {
    label: Option<Name>,
    count: Count,
    is_part_of_the_step: bool,
}

impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (who, Count { bad, total }) = (self.label.as_deref().unwrap_or("the cluster"), self.count);
        let when = if self.is_part_of_the_step { " since traffic settled" } else { "" };
        write!(
            f,
            "{who} failed {} of {}{when} ({})",
            count(bad),
            counted(total, "request", "requests"),
            percent(self.count.share())
        )
    }
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { criteria, tally, phases, period, .. } = *evidence;
    let Some(limit) = criteria.max_error_rate else { return Vec::new() };
    let (scope, allowed) = (Scope::of(evidence), &criteria.allowed_errors);
    let judge = |label: Option<&Name>, is_settled: bool| {
        let (tally, measured) = if is_settled {
            (&phases.settled.tally, &phases.settled.measured)
        } else {
            (tally, &phases.whole)
        };
        let rate = Rate::of_errors(tally, measured, label.map(|label| &**label), allowed);
        let observed = Observed {
            label: label.cloned(),
            count: rate.all,
            is_part_of_the_step: is_settled && period.has_rollout(),
        };
        let must_be_shown = label.is_none_or(|label| is_settled && scope.has(label));
        if scope.can_judge(measured) && rate.shows_above(limit, scope.fail_alpha) {
            let errors = Box::new(ErrorSummary::of(evidence));
            let is_certain = scope.stays_above(rate, measured.length(label), limit);
            let severity = if is_certain { Severity::Failed } else { Severity::Failing };
            Some(severity.because(Reason::TooHigh { observed, limit, errors }))
        } else if !must_be_shown
            || (scope.can_judge(measured)
                && rate.shows_inside(stats::error_rate_band(limit), scope.pass_alpha))
        {
            None
        } else if scope.can_judge(measured) && rate.all.observations().show_above(limit, scope.fail_alpha) {
            Some(Severity::Pending.because(Reason::OnOldConnections { observed, limit }))
        } else {
            Some(Severity::Pending.because(Reason::NotShown { observed, limit }))
        }
    };
    // Judge the settled traffic by itself too, so that a long clean start cannot hide a bad end.
    let worst = |label| {
        [true, false]
            .into_iter()
            .filter_map(|is_settled| judge(label, is_settled))
            .max_by_key(|finding| (finding.severity.verdict(), finding.severity.is_final()))
    };
    let mut findings: Vec<Finding> =
        tally.labels_seen().into_iter().filter_map(|label| worst(Some(label))).collect();
    // Drop the cluster's finding if a version has one of the same severity, which is more specific.
    let own = worst(None).filter(|own| findings.iter().all(|finding| finding.severity != own.severity));
    findings.extend(own);
    if findings.is_empty() {
        findings.extend(scope::too_brief(evidence).or_else(|| broken_lately(evidence, &scope, limit)));
    }
    if findings.iter().all(|finding| finding.severity.is_undecided()) {
        findings.extend(unnamed_errors(evidence, &scope, limit));
    }
    findings
}

fn as_flag(limit: f64) -> String {
    format!("--max-error-rate {}", round_percent(limit))
}

fn broken_lately(evidence: &Evidence<'_>, scope: &Scope<'_>, limit: f64) -> Option<Finding> {
    let is_bad = |measurement: &Measurement| {
        measurement.error.is_some_and(|kind| !evidence.criteria.allowed_errors.contains(&kind))
    };
    scope::broken_lately(evidence, as_flag(limit), |latest| {
        scope.subjects().any(|label| {
            let is_own = |measurement: &Measurement| label.is_none() || measurement.label.as_ref() == label;
            Count::of(latest, |one| is_own(one).then(|| is_bad(one)))
                .observations()
                .show_above(limit, scope.pass_alpha)
        })
    })
}

fn unnamed_errors(evidence: &Evidence<'_>, scope: &Scope<'_>, limit: f64) -> Option<Finding> {
    let (Phase { tally, measured }, allowed) = (&evidence.phases.settled, &evidence.criteria.allowed_errors);
    let versions =
        scope.labels.iter().map(|&label| (label, Rate::of_errors(tally, measured, Some(label), allowed).all));
    let (label, own) = versions.min_by_key(|(_, own)| own.total)?;
    let suspect = Suspect { label: label.clone(), own, allowed: limit, limit: as_flag(limit) };
    unnamed::judge(evidence, scope, suspect, |kind| !allowed.contains(&kind))
}
