//! Problems that failed no request: the prober's own faults, and requests that had to be sent again.

use std::time::Duration;

use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::failure::Fault;
use crate::model::wording::{counted, duration};

/// Each batch reports lookups that still fail, so this long with no such report means that they work again.
const LOOKUP_RECOVERY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{}", .0.explanation())]
    Fault(Fault),
    #[error(
        "{} not sent, for lack of a free connection or of CPU; raise --connections or --connect-rate, or lower --rate",
        counted(*.0, "scheduled request was", "scheduled requests were")
    )]
    MissedSends(u64),
    #[error(
        "no request was sent for {}, so the outage may be up to that much shorter than measured; if hung requests \
         held every connection, raise --connections or lower --request-timeout",
        duration(*.0)
    )]
    NothingSent(Duration),
    #[error(
        "{} left unprocessed by the HTTP/2 server (a refused stream or a GOAWAY) and sent again; a client that \
         does not retry would have seen an error",
        counted(*.0, "request was", "requests were")
    )]
    Resent(u64),
    #[error("{} failed, and the addresses from before were used meanwhile", counted(*.0, "DNS lookup", "DNS lookups"))]
    FailedLookups(u64),
    #[error("the name does not resolve just now, so new clients cannot connect")]
    LookupsFailing,
    #[error("{} from before it was ready went uncounted, in {}: {}", counted(*.0, "error", "errors"), duration(*.1), .2)]
    BeforeReady(u64, Duration, String),
}

pub fn check(Evidence { tally, now, .. }: &Evidence<'_>) -> Vec<Finding> {
    let caveats = &tally.caveats;
    let faults = caveats.faults.iter().map(|fault| Severity::Inconclusive.because(Reason::Fault(*fault)));
    let is_unresolved = caveats.last_failed_lookup.is_some_and(|at| (at..at + LOOKUP_RECOVERY).contains(now));
    let early = &caveats.before_ready;
    let warnings = [
        (caveats.missed_sends > 0 && caveats.faults.is_empty())
            .then_some(Reason::MissedSends(caveats.missed_sends)),
        early.span.zip(early.examples.first()).map(|(span, (_, first))| {
            Reason::BeforeReady(early.total(), span.length(), first.detail.clone())
        }),
        tally.unobserved_time().map(Reason::NothingSent),
        (caveats.resent_requests > 0).then_some(Reason::Resent(caveats.resent_requests)),
        (caveats.failed_lookups > 0).then_some(Reason::FailedLookups(caveats.failed_lookups)),
    ];
    faults
        .chain(is_unresolved.then(|| Severity::Pending.because(Reason::LookupsFailing)))
        .chain(warnings.into_iter().flatten().map(|reason| Severity::Warning.because(reason)))
        .collect()
}
