//! The page at `/` of `serve`: what is rolling out, the latest records, and what is watched.

use std::cmp::Reverse;

use askama::Template;

use crate::model::verdict::Verdict;
use crate::model::wording::{self, counted, plain};
use crate::report::{Cluster, RecordSummary};

const MOST_RECORDS: usize = 100;

#[derive(Template)]
#[template(path = "overview.html")]
struct Page {
    headline: String,
    running: Vec<Entry>,
    finished: Vec<Entry>,
    more_records: usize,
    targets: Vec<Entry>,
}

struct Entry {
    verdict: Option<Verdict>,
    title: String,
    /// Only a finished record has an ID.
    id: Option<String>,
    facts: String,
    reasons: Vec<String>,
    hints: Vec<String>,
}

/// `summaries` are newest first.
#[expect(clippy::expect_used, reason = "the template writes to a string and calls nothing that can fail")]
pub fn overview(targets: &[Cluster], summaries: &[&RecordSummary]) -> String {
    let (finished, running): (Vec<&RecordSummary>, Vec<_>) =
        summaries.iter().partition(|own| own.verdict.is_some());
    let failing = targets.iter().filter(|target| target.verdict == Verdict::Fail).count();
    // The name of the only cluster says nothing.
    let only = targets.first().and_then(|first| first.cluster.as_ref());
    let only = only.filter(|&only| targets.iter().all(|target| target.cluster.as_ref() == Some(only)));
    let shorten = |entry: Entry| match only {
        Some(cluster) => Entry { title: entry.title.replacen(&format!("{cluster}/"), "", 1), ..entry },
        None => entry,
    };
    let mut entries: Vec<Entry> = targets.iter().map(target).map(shorten).collect();
    entries.sort_by_key(|entry| Reverse(entry.verdict));
    let page = Page {
        headline: format!(
            "{} watched, {failing} failing now",
            counted(targets.len() as u64, "target", "targets")
        ),
        running: running.into_iter().map(record).map(shorten).collect(),
        more_records: finished.len().saturating_sub(MOST_RECORDS),
        finished: finished.into_iter().take(MOST_RECORDS).map(record).map(shorten).collect(),
        targets: entries,
    };
    page.render().expect("an infallible template") + "\n"
}

fn record(summary: &RecordSummary) -> Entry {
    let record = &summary.record;
    let when =
        format!("{} UTC, for {}", record.started_at.strftime("%F %T"), wording::millis(record.duration_ms));
    Entry {
        verdict: summary.verdict,
        title: plain(&summary.subject()),
        id: summary.verdict.map(|_| record.id.clone()),
        facts: plain(&[&[when][..], &record.images].concat().join("; ")),
        reasons: summary.reasons.iter().map(|reason| plain(reason)).collect(),
        hints: summary.hints.iter().map(|hint| plain(&hint.message)).collect(),
    }
}

fn target(cluster: &Cluster) -> Entry {
    let how = match &cluster.coverage_reason {
        Some(reason) => format!("followed only: {reason}"),
        None => format!(
            "probed at {}: {} and {} in the window",
            cluster.address,
            counted(cluster.requests, "request", "requests"),
            counted(cluster.errors, "error", "errors")
        ),
    };
    Entry {
        verdict: Some(cluster.verdict),
        title: plain(&cluster.name),
        id: None,
        facts: plain(&how),
        reasons: cluster.reasons.iter().map(|reason| plain(reason)).collect(),
        hints: cluster.hints.iter().map(|hint| plain(&hint.message)).collect(),
    }
}
