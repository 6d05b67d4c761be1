//! Hints say what was seen and, if that points to one cause, how to fix it.
//!
//! Errors get at most one explanation, and so do shares: the first rule in the list that fits.

mod advice;
mod cache;
mod cookies;
mod draining;
mod gap;
mod held;
mod hooks;
mod labels;
mod limiter;
mod outage;
mod patch;
mod pinning;
mod readiness;
mod request;
mod scheme;
mod service;
mod skew;
mod stops;
#[cfg(test)]
mod tests;
mod tunnel;
mod weights;

use super::checks::{pods, reach, route};
use super::evidence::Evidence;
use crate::model::failure::Kind;
use crate::model::verdict::Verdict;
use crate::report::Hint;

type Rule = fn(&Evidence<'_>) -> Option<Hint>;

/// The rules that explain errors, from the most specific evidence to the least.
const OF_ERRORS: &[Rule] = &[
    scheme::wrong_scheme,
    scheme::not_http,
    request::wrong_host,
    request::wrong_path,
    request::wrong_method,
    request::redirect,
    request::denied,
    request::endless_reply,
    tunnel::dead_port_forward,
    service::selector_changed,
    service::foreign_pod,
    limiter::intermittent_503,
    held::cut_connections,
    draining::short_grace,
    outage::total_gap,
    readiness::crash_loop,
    outage::no_ready_pod,
    readiness::no_readiness_probe,
    readiness::ready_too_soon,
    hooks::pre_stop,
    draining::no_draining,
    readiness::failed_pod,
    outage::outage,
];

/// The rules that explain a split that was never reached, in the same order.
const OF_SHARES: &[Rule] =
    &[labels::wrong_label, pinning::one_pod, weights::of_route, weights::of_pod_counts, labels::stalled];

pub fn of(evidence: &Evidence<'_>, verdict: Verdict) -> Vec<Hint> {
    // These two hints qualify a pass, so they are shown for every verdict.
    let mut hints = vec![cache::cached(evidence), cookies::sticky_cookie(evidence)];
    hints.extend((verdict != Verdict::Pass).then(|| skew::version_skew(evidence)));
    if verdict != Verdict::Pass && has_errors_beyond_skew(evidence) {
        hints.extend([limiter::rate_limited(evidence), first_of(OF_ERRORS, evidence)]);
    } else if verdict != Verdict::Pass {
        hints.push(readiness::crash_loop(evidence));
    }
    hints.push(of_shares(evidence, verdict));
    hints.into_iter().flatten().collect()
}

/// Whether any error is other than a missing asset. An asset's 502 or time-out has the same causes as a
/// page's.
fn has_errors_beyond_skew(Evidence { tally, .. }: &Evidence<'_>) -> bool {
    let loads = &tally.caveats.page_loads;
    tally.errors.by_kind.total_without(&[Kind::Asset]) > 0
        || loads.broken > loads.skew.as_ref().map_or(0, |skew| skew.broken)
}

fn of_shares(evidence: &Evidence<'_>, verdict: Verdict) -> Option<Hint> {
    let near_match = labels::near_match(evidence)
        .or_else(|| labels::other_source(evidence))
        .filter(|_| verdict != Verdict::Pass);
    if near_match.is_some() || reach::is_mostly_cached(evidence) {
        return near_match;
    }
    let rules = if verdict != Verdict::Pass && is_split_missed(evidence) { OF_SHARES } else { &[] };
    first_of(rules, evidence).or_else(|| readiness::silent_pod(evidence))
}

fn is_split_missed(evidence: &Evidence<'_>) -> bool {
    evidence.splits.iter().any(|tracker| tracker.has_failed)
        || evidence.period.expired_timeout.is_some()
        || pods::has_stalled(evidence)
        || route::unfollowed_shift(evidence).is_some()
}

fn first_of(rules: &[Rule], evidence: &Evidence<'_>) -> Option<Hint> {
    rules.iter().find_map(|rule| rule(evidence))
}
