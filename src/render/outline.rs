//! The few lines that sum a step up: what was probed, what changed, which versions answered, and the limits kept.

use super::notes::{self, Note};
use super::tone::Phrase;
use super::{shares_over_time, tables, workloads};
use crate::model::label::UNLABELLED;
use crate::model::verdict::Verdict;
use crate::model::wording::{self, counted, some_of};
use crate::report::grouping::grouped;
use crate::report::{Cluster, Coverage, Step};

const MOST_NAMES: usize = 3;
const MOST_LABELS: usize = 4;
const MOST_SENTENCES: usize = 6;

pub fn of(step: &Step) -> Vec<Note> {
    let closing = match step.verdict {
        Verdict::Pass => ("limits", limits(step)),
        _ => ("passed", names(step, |cluster| cluster.verdict == Verdict::Pass)),
    };
    let lines = [
        ("probed", probed(step)),
        ("followed", followed_only(step)),
        ("changed", changes(step)),
        ("versions", versions(step)),
        closing,
    ];
    let lines = lines.into_iter().filter(|(_, sentence)| !sentence.is_empty());
    lines.map(|(tag, sentence)| Note::new(Phrase::faint(tag), &[], &sentence)).collect()
}

/// `1,480 requests; eu: v1 66.5%, v2 33.5%`, for one step of many.
pub fn one_line(step: &Step) -> String {
    joined([requests(step), changes(step), versions(step), by_cluster(step, typed_limits)])
}

fn requests(step: &Step) -> String {
    counted(step.total(|cluster| cluster.requests), "request", "requests")
}

fn probed(step: &Step) -> String {
    let what = match &step.clusters[..] {
        [only] if only.workload.is_none() => only.address.clone(),
        _ => names(step, |cluster| cluster.coverage == Coverage::Traffic),
    };
    // The last line of a pass has the counts.
    if what.is_empty() || step.verdict == Verdict::Pass {
        return what;
    }
    format!("{what} with {} in {}", requests(step), wording::millis(step.duration_ms))
}

/// Their names if they are few, and otherwise their number.
fn names(step: &Step, is_wanted: impl Fn(&Cluster) -> bool) -> String {
    let wanted: Vec<&Cluster> = step.clusters.iter().filter(|cluster| is_wanted(cluster)).collect();
    match wanted.len() {
        ..=MOST_NAMES => some_of(wanted.iter().map(|cluster| workloads::short_name(step, cluster))),
        count => workloads::counted(step, count),
    }
}

fn followed_only(step: &Step) -> String {
    by_cluster(step, |cluster| {
        cluster.coverage_reason.iter().map(|reason| format!("sent no request, because {reason}")).collect()
    })
}

fn changes(step: &Step) -> String {
    by_cluster(step, |cluster| {
        let rollout = cluster.rollout.as_ref().and_then(|rollout| match cluster.workload {
            Some(_) => cluster.has_rolled_out().then(|| tables::rollout(rollout)),
            None => (cluster.has_rolled_out() || step.command.is_some()).then(|| notes::rollout(rollout)),
        });
        joined(rollout.into_iter().chain(cluster.shifts.last().map(notes::shift)))
    })
}

fn versions(step: &Step) -> String {
    by_cluster(step, |cluster| {
        let shares = match cluster.shares_from_ms {
            _ if cluster.is_idle() || cluster.labels.keys().all(|label| label == UNLABELLED) => String::new(),
            Some(_) => reported_shares(cluster),
            None if step.command.is_some() || cluster.has_rolled_out() || cluster.samples == 0 => {
                final_shares(cluster)
            }
            None if cluster.labels.len() > 1 => format!("{} over the whole run", reported_shares(cluster)),
            None => reported_shares(cluster),
        };
        // Shares count only good replies, so they would hide such a version.
        let failing = cluster.labels.iter().filter(|(_, label)| label.count == 0 && label.errors > 0);
        let failing = some_of(failing.map(|(name, _)| wording::name(name)));
        joined(
            [shares].into_iter().chain((!failing.is_empty()).then(|| format!("only errors from {failing}"))),
        )
    })
}

/// `v1 66.5%, v2 33.5%`. A cluster that did not pass has the expected shares beside them.
fn reported_shares(cluster: &Cluster) -> String {
    let (shares, more) = tables::shares(cluster, MOST_LABELS);
    let present =
        shares.into_iter().filter(|(_, share)| share.share > Some(0.0) || share.expected > Some(0.0));
    let words = present.map(|(label, share)| {
        let is_in_doubt = cluster.verdict != Verdict::Pass && share.expected != share.share;
        let expected = tables::expected(share).filter(|_| is_in_doubt);
        let expected = expected.map(|expected| format!(" (expected {expected})")).unwrap_or_default();
        format!("{} {}{expected}", wording::name(label), tables::observed(share).text())
    });
    some_of(words.chain((more > 0).then(|| format!("{more} more"))))
}

/// Where no split was tested, the report's shares are an average over a rollout, which would mislead.
fn final_shares(cluster: &Cluster) -> String {
    let shares = shares_over_time::latest(&cluster.history).into_iter();
    match some_of(
        shares.map(|(label, share)| format!("{} {}%", wording::name(label), wording::coarse_points(share))),
    ) {
        none if none.is_empty() => none,
        shares => format!("{shares} at the end"),
    }
}

fn limits(step: &Step) -> String {
    // An idle workload gets too few requests for its bound to mean much.
    let bound = notes::error_rate_bound(step.clusters.iter(), step.confidence)
        .filter(|_| !workloads::has_workloads(step));
    let others = by_cluster(step, |cluster| {
        let pages = cluster.page_loads.map(|loads| {
            format!(
                "{} of {} broken",
                wording::count(loads.broken),
                counted(loads.count, "page load", "page loads")
            )
        });
        joined(
            [typed_limits(cluster)]
                .into_iter()
                .chain(pages)
                .chain(cluster.held_connections.as_ref().map(notes::held)),
        )
    });
    joined(bound.into_iter().chain([others]))
}

fn typed_limits(cluster: &Cluster) -> String {
    if cluster.limits.is_empty() { String::new() } else { format!("kept {}", cluster.limits.join(" ")) }
}

/// Each sentence once, after the names of its clusters, unless it holds for all.
fn by_cluster(step: &Step, sentence: impl Fn(&Cluster) -> String) -> String {
    let mut clusters: Vec<&Cluster> = step.clusters.iter().collect();
    clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.verdict));
    let sentences = clusters.into_iter().map(|cluster| (sentence(cluster), cluster));
    let groups = grouped(sentences.filter(|(sentence, _)| !sentence.is_empty()));
    if let [(sentence, all)] = &groups[..]
        && all.len() == step.clusters.len()
        && !workloads::has_workloads(step)
    {
        return sentence.clone();
    }
    let shown = groups.iter().take(MOST_SENTENCES).map(|(sentence, clusters)| {
        format!(
            "{}: {sentence}",
            some_of(clusters.iter().map(|cluster| workloads::short_name(step, cluster)))
        )
    });
    let hidden: usize = groups.iter().skip(MOST_SENTENCES).map(|(_, clusters)| clusters.len()).sum();
    joined(shown.chain((hidden > 0).then(|| format!("and {hidden} more (see -v)"))))
}

fn joined(sentences: impl IntoIterator<Item = String>) -> String {
    sentences.into_iter().filter(|sentence| !sentence.is_empty()).collect::<Vec<_>>().join("; ")
}
