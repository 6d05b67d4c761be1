//! Progress: a line for each target, which ends with what its verdict waits for.

use crate::model::label::UNLABELLED;
use crate::model::verdict::Verdict;
use crate::model::wording;
use crate::render::terminal::Align::{Left, Right};
use crate::render::terminal::aligned;
use crate::render::tone::{Phrase, Tone};
use crate::render::{shares_over_time, tables};
use crate::report::Cluster;

const MOST_LABELS: usize = 3;
const LONGEST_REASON: usize = 200;
const LONGEST_LABEL: usize = 12;

/// `member1  v1 66% v2 34% (want 67/33)  1,480 req  0 err  p99 4.0ms  PASS`
pub fn progress_lines(clusters: &[Cluster], colour: bool) -> Vec<String> {
    let rows: Vec<_> = clusters.iter().map(row).collect();
    aligned(&[Left, Left, Right, Right, Left, Left], &rows, colour)
}

/// A line is news when this changes: its verdict, its versions, whether it has errors, or what it waits for.
pub fn progress_state(cluster: &Cluster) -> String {
    let versions: Vec<&String> = cluster.labels.keys().collect();
    let status =
        status(cluster).text().replace(|character: char| character.is_ascii_digit() || character == ',', "");
    format!("{versions:?} {} {status}", cluster.errors > 0)
}

fn row(cluster: &Cluster) -> Vec<Phrase> {
    let errors = Phrase::errors(cluster.errors);
    let latency = cluster.latency_ms.p99.map(|p99| format!("p99 {}", wording::millis(p99)));
    vec![
        Phrase::name(&cluster.name),
        Phrase::normal(shares(cluster)),
        Phrase::normal(format!("{} req", wording::count(cluster.requests))),
        Phrase::new(format!("{} err", errors.text()), errors.tone),
        Phrase::normal(latency.unwrap_or_default()),
        status(cluster),
    ]
}

fn status(cluster: &Cluster) -> Phrase {
    let reason = cluster.reasons.first().filter(|_| cluster.verdict == Verdict::Inconclusive);
    let Some(reason) = reason.map(|reason| wording::shortened(reason, LONGEST_REASON)) else {
        return Phrase::live_verdict(cluster.verdict);
    };
    Phrase::new(
        if reason.starts_with("waiting") { reason } else { format!("waiting: {reason}") },
        Tone::Caution,
    )
}

/// `v1 66% v2 34% (want 67/33)`: the shares that are being tested or, if none are, the latest.
fn shares(cluster: &Cluster) -> String {
    let (reported, more) = tables::shares(cluster, MOST_LABELS);
    let latest = shares_over_time::latest(&cluster.history);
    let points = |share: Option<f64>| share.map_or_else(|| "-".to_owned(), wording::coarse_points);
    let labelled = reported.iter().filter(|(label, _)| *label != UNLABELLED);
    let mut words: Vec<String> = labelled
        .clone()
        .map(|(label, share)| {
            let share = match cluster.shares_from_ms {
                None if *label != "*" && !latest.is_empty() => {
                    Some(latest.get(label).copied().unwrap_or_default())
                }
                _ => share.share,
            };
            let sign = if share.is_some() { "%" } else { "" };
            format!("{} {}{sign}", wording::shortened(label, LONGEST_LABEL), points(share))
        })
        .collect();
    words.extend((more > 0).then(|| format!("+{more}")));
    if labelled.clone().any(|(_, share)| share.expected.is_some()) {
        let expected: Vec<String> = labelled.map(|(_, share)| points(share.expected)).collect();
        words.push(format!("(want {})", expected.join("/")));
    }
    words.join(" ")
}
