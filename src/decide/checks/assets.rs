//! Warnings about a page's assets, and `--max-error-rate` applied to page loads alone.

use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::decide::limits::count::Count;
use crate::decide::limits::scope::Scope;
use crate::model::asset::Omission;
use crate::model::failure::Kind;
use crate::model::limits::{ASSETS_PER_PAGE, PAGE_BYTES};
use crate::model::wording::{count, counted, percent, round_percent, some_of};

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{} of {} were broken ({}), above the limit of {}", count(.0.bad), counted(.0.total, "page load", "page loads"), percent(.0.share()), round_percent(*.1))]
    TooManyBroken(Count, f64),
    #[error("the page needs assets that were broken already, so they are not judged: {0}")]
    AlreadyBroken(String),
    #[error("assets of the old page are gone, and tabs that are still open may need them: {0}")]
    Gone(String),
    #[error("only the first {} bytes of the page were read for its assets", count(*.0 as u64))]
    TooLong(usize),
    #[error(
        "the page has more than {ASSETS_PER_PAGE} assets, and only the first {ASSETS_PER_PAGE} are loaded"
    )]
    TooManyAssets,
    #[error(
        "the page is compressed with neither gzip nor deflate, so its assets are not loaded; use -H 'Accept-Encoding: gzip'"
    )]
    UnknownCoding,
}

/// Page loads get their own error rate. They are so few that the overall rate would pass a page that is
/// broken for everyone.
pub fn broken_share(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { criteria, tally, .. } = *evidence;
    let loads = Count { bad: tally.caveats.page_loads.broken, total: tally.caveats.page_loads.count };
    let is_broken = |limit: &f64| loads.share() > *limit && !criteria.allowed_errors.contains(&Kind::Asset);
    let Some(limit) = criteria.max_error_rate.filter(is_broken) else { return Vec::new() };
    let is_shown = loads.observations().show_above(limit, Scope::of(evidence).fail_alpha);
    let severity = if is_shown { Severity::Failing } else { Severity::Pending };
    vec![severity.because(Reason::TooManyBroken(loads, limit))]
}

pub fn warnings(Evidence { target, tally, workload_state, .. }: &Evidence<'_>) -> Vec<Finding> {
    let Some(notes) = &tally.caveats.page_loads.notes else { return Vec::new() };
    let is_rolling =
        workload_state.rollout.as_ref().is_some_and(|rollout| rollout.incomplete_since.is_some());
    let listed = |paths: &[String]| (!paths.is_empty()).then(|| some_of(paths));
    let reasons = [
        listed(&notes.already_broken).map(Reason::AlreadyBroken),
        listed(&notes.gone).filter(|_| !is_rolling).map(Reason::Gone),
        notes.omission.map(|omission| match omission {
            Omission::TooLong => Reason::TooLong(PAGE_BYTES.min(target.request.max_reply_bytes)),
            Omission::TooManyAssets => Reason::TooManyAssets,
            Omission::UnknownCoding => Reason::UnknownCoding,
        }),
    ];
    reasons.into_iter().flatten().map(|reason| Severity::Warning.because(reason)).collect()
}
