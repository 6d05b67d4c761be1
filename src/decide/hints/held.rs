//! Streams and WebSockets that were cut instead of being closed properly.

use std::collections::BTreeSet;

use super::advice::{has_pods, hint, is_held};
use super::stops::{self, Stop};
use crate::decide::bursts::{self, Burst, CUTS, INGRESS_LAG, overlap};
use crate::decide::evidence::Evidence;
use crate::model::label::Name;
use crate::model::time::Span;
use crate::model::wording::{counted, some_of};
use crate::report::Hint;

pub fn cut_connections(evidence: &Evidence<'_>) -> Option<Hint> {
    // A cut has a label only if it was a held connection.
    let cut = |burst: &Burst<'_>| -> u64 {
        burst.errors.by_label.values().flat_map(|kinds| CUTS.map(|kind| kinds.get(kind))).sum()
    };
    let bursts = bursts::explained_by(evidence, |burst| is_held(evidence) && burst.is_mostly(cut(burst)));
    let count = Some(bursts.iter().map(cut).sum()).filter(|&count| count > 0)?;
    let stopped = stops::by_each_source(evidence).into_iter().find_map(|stops| {
        let holders = stops.iter().filter(|stop| bursts.iter().any(|burst| has_held(stop, burst)));
        Some(some_of(holders.map(|stop| stop.name).collect::<BTreeSet<&Name>>()))
            .filter(|names| !names.is_empty())
    });
    let rest = match stopped {
        Some(pods) if has_pods(evidence) => format!(
            " as old pods stopped ({pods}): end each properly on SIGTERM, within terminationGracePeriodSeconds"
        ),
        Some(versions) => {
            format!(" as {versions} stopped: have the server end each properly before it stops")
        }
        None => {
            ": a server that stops without ending them does that, and so does a proxy's reload or time-out"
                .to_owned()
        }
    };
    let connections = counted(count, "held connection was", "held connections were");
    Some(hint("cut_connections", format!("{connections} cut with no proper end{rest}")))
}

/// Whether the stopped pod had the connections that were cut. A pod may keep connections long after its last
/// new one, so without a watch the match is mainly by name.
fn has_held(
    Stop { name, span, is_watched }: &Stop<'_>,
    Burst { errors, span: cuts, .. }: &Burst<'_>,
) -> bool {
    let is_named = errors.by_pod.contains_key(*name) || errors.by_label.contains_key(*name);
    match is_watched {
        true => overlap(Span { first: span.first, last: span.last + INGRESS_LAG }, *cuts),
        false => is_named && span.last <= cuts.last,
    }
}
