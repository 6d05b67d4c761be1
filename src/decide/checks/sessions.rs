//! Checks that an outgoing version has closed its held connections, and that sticky clients have returned.

use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::label::Name;
use crate::model::plan::SessionKind;
use crate::model::wording::counted;
use crate::sampling::arrivals::Arrival;
use crate::sampling::session_counts::Held;
use crate::sampling::sessions::KEPT_PER_VERSION;

const LEAST_RETURNS: u64 = 30;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{0} still holds {held}, though it should get no traffic", held = connections(*.1))]
    Forbidden(Name, u64),
    #[error("{0} gets no new connections but still holds {held}, so its drain has not been seen", held = connections(*.1))]
    Leaving(Name, u64),
    #[error(
        "{} with no length and no chunks ended, so a cut and a proper end look the same; have the server send \
         chunks, or use --http2",
        counted(*.0, "stream", "streams")
    )]
    Unframed(u64),
    #[error("sticky clients have returned only {}, and a pass needs {LEAST_RETURNS}", counted(*.0, "time", "times"))]
    TooFewReturns(u64),
    #[error("replies state no version, so a sticky client that meets another cannot be told; set --label")]
    NoVersions,
    #[error("the server has ended every connection that was held, so none is open for a drain to cut")]
    NoneHeld,
}

fn connections(count: u64) -> String {
    counted(count, "connection", "connections")
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let counts = &evidence.tally.caveats.sessions;
    let mut findings: Vec<Finding> =
        counts.held.iter().filter_map(|(label, held)| undrained(label, *held, evidence)).collect();
    if counts.unframed_ends > 0 {
        findings.push(Severity::Inconclusive.because(Reason::Unframed(counts.unframed_ends)));
    }
    if counts.ended > 0 && counts.open() == 0 {
        let is_unproven =
            !counts.was_any_held && evidence.period.has_rollout() && counts.ended >= KEPT_PER_VERSION as u64;
        findings.push(
            if is_unproven { Severity::Inconclusive } else { Severity::Warning }.because(Reason::NoneHeld),
        );
    }
    let is_sticky = evidence.target.load.sessions == Some(SessionKind::StickyClients);
    if is_sticky && evidence.target.request.reader.label.is_none() {
        findings.push(Severity::Inconclusive.because(Reason::NoVersions));
    } else if is_sticky && counts.returns < LEAST_RETURNS {
        findings.push(Severity::Pending.because(Reason::TooFewReturns(counts.returns)));
    }
    findings
}

fn undrained(
    label: &Name,
    held: Held,
    Evidence { splits, period, now, .. }: &Evidence<'_>,
) -> Option<Finding> {
    let is_settling = period.settle_deadline().is_none_or(|deadline| *now < deadline);
    let until_settled = |then: Severity| if is_settling { Severity::Settling } else { then };
    if splits.iter().filter_map(|tracker| tracker.source.typed()).any(|split| split.forbids(label)) {
        return Some(until_settled(Severity::Failed).because(Reason::Forbidden(label.clone(), held.count)));
    }
    let severity = match held.arrival {
        // A chance gap in the last replies must not overturn a pass.
        _ if period.has_stopped_on_a_pass => return None,
        Arrival::Steady => return None,
        Arrival::Overdue => is_settling.then_some(Severity::Pending)?,
        Arrival::Stopped if period.has_rollout() && period.has_lasted(*now) => {
            until_settled(Severity::Inconclusive)
        }
        Arrival::Stopped => until_settled(Severity::Pending),
    };
    Some(severity.because(Reason::Leaving(label.clone(), held.count)))
}
