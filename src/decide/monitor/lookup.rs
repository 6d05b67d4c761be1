//! Finds the record of the rollout that a caller asks about. An early or late caller never gets another
//! rollout's.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::recorder::Recorder;
use crate::decide::evidence::{Target, Targets};
use crate::model::plan::{ByTarget, TargetId};
use crate::model::rollout::Obstacle;
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::model::wording::some_of;
use crate::report::{RecordKind, RecordSummary};

/// The shortest abbreviation of a commit's hash that Git prints.
const SHORT_HASH: usize = 7;

/// The targets that a caller names. A field that is `None` matches any.
#[derive(Clone, Debug, Default)]
pub struct TargetFilter {
    pub cluster: Option<String>,
    /// `deployment/web` or `shop/deployment/web`
    pub workload: Option<String>,
}

impl TargetFilter {
    pub fn fits(&self, id: &TargetId) -> bool {
        let is_named = |own: &str, typed: &str| {
            own == typed || own.split_once('/').is_some_and(|(_, rest)| rest == typed)
        };
        self.cluster.as_deref().is_none_or(|cluster| *cluster == *id.cluster)
            && self
                .workload
                .as_deref()
                .is_none_or(|typed| id.workload.as_deref().is_some_and(|own| is_named(own, typed)))
    }
}

#[derive(Clone, Debug)]
pub enum Revision {
    /// The workload's current revision, as read after this moment.
    Current(Moment),
    Named(String),
}

#[derive(Clone, Debug, Default)]
pub struct RolloutQuestion {
    pub targets: TargetFilter,
    pub revision: Option<Revision>,
    pub image: Option<String>,
    /// Rollouts that began earlier do not count.
    pub since: Option<Timestamp>,
}

#[derive(Debug, thiserror::Error)]
#[error("workload: name one of {0}")]
pub struct SeveralWorkloads(String);

/// The record of each target asked about, or why there is none.
pub type Found<'a> = Vec<Result<&'a RecordSummary, String>>;

/// `summaries` are newest first, and include those that are running.
pub fn find<'a>(
    question: &RolloutQuestion,
    targets: &Targets,
    recorders: &ByTarget<Recorder>,
    summaries: &[&'a RecordSummary],
) -> Result<Found<'a>, SeveralWorkloads> {
    let is_asked_about = |id: &TargetId| id.workload.is_some() && question.targets.fits(id);
    let rollouts = summaries.iter().filter(|summary| summary.record.kind == RecordKind::Rollout);
    let rollouts: Vec<_> = rollouts
        .map(|&summary| (summary.record.target(), summary))
        .filter(|(id, _)| is_asked_about(id))
        .collect();
    let mut ids: BTreeSet<&TargetId> = targets.keys().filter(|id| is_asked_about(id)).collect();
    if ids.is_empty() {
        ids.extend(rollouts.iter().map(|(id, _)| id));
    }
    let workloads: BTreeSet<&str> = ids.iter().filter_map(|id| id.workload.as_deref()).collect();
    match workloads.len() {
        0 => return Ok(vec![Err("no such workload is watched".to_owned())]),
        1 => {}
        _ => return Err(SeveralWorkloads(some_of(workloads))),
    }
    let of_target = |id: &TargetId| {
        let mut own = rollouts.iter().filter(|(other, _)| other == id).map(|&(_, summary)| summary);
        let found = match &question.revision {
            Some(Revision::Current(asked_at)) => {
                let (target, recorder) = targets.get(id).zip(recorders.get(id)).ok_or("it is gone")?;
                current(target, recorder, own.next(), *asked_at)?.filter(|summary| fits(question, summary))
            }
            _ => own.find(|summary| fits(question, summary)),
        };
        found.ok_or("no such rollout has been watched")
    };
    Ok(ids.into_iter().map(|id| of_target(id).map_err(|cause| format!("{id}: {cause}"))).collect())
}

/// Returns the `latest` record if it matches the workload's current desired state.
fn current<'a>(
    target: &Target,
    recorder: &Recorder,
    latest: Option<&'a RecordSummary>,
    asked_at: Moment,
) -> Result<Option<&'a RecordSummary>, &'static str> {
    let state = &target.workload_state;
    let rollout =
        state.rollout.as_ref().filter(|rollout| state.is_wholly_known() && rollout.read_at >= asked_at);
    let rollout = rollout.ok_or("the workload has not been read since this call")?;
    // Until the recorder has seen a new object, `latest` may be the old object's record of the same revision.
    let latest = latest.filter(|summary| {
        recorder.has_seen_latest_revision(rollout)
            && summary.record.revision.as_ref() == rollout.latest_revision()
    });
    // A paused Deployment, for one, keeps its revision though its template has changed.
    let is_in_effect = matches!(rollout.obstacle(), None | Some(Obstacle::Unavailable { .. }));
    let is_outdated = recorder.unexplained_change.is_some()
        || rollout.obstacle() == Some(&Obstacle::NotObserved)
        || (latest.is_some_and(|summary| summary.verdict == Some(Verdict::Pass)) && !is_in_effect);
    if is_outdated { Err("the workload has a change that has no revision yet") } else { Ok(latest) }
}

fn fits(question: &RolloutQuestion, RecordSummary { record, .. }: &RecordSummary) -> bool {
    !matches!(&question.revision, Some(Revision::Named(named)) if record.revision.as_ref() != Some(named))
        && question.since.is_none_or(|since| record.started_at >= since)
        && question.image.as_ref().is_none_or(|text| record.images.iter().any(|image| holds(image, text)))
}

/// Whether `text` names `image` in whole parts: `v2` does not match `shop:v20` or `shop:v2-rc1`. A hash may
/// be abbreviated.
fn holds(image: &str, text: &str) -> bool {
    let is_hash = |part: &str| part.len() >= SHORT_HASH && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let ends_in_a_hash = text.rsplit([':', '-']).next().is_some_and(is_hash);
    image.match_indices(text).any(|(at, _)| {
        let (before, after) = (&image[..at], &image[at + text.len()..]);
        let after = after.trim_start_matches(|next: char| ends_in_a_hash && next.is_ascii_hexdigit());
        let starts_a_part =
            before.is_empty() || before.ends_with(['/', ':', '@']) || text.starts_with(['/', ':', '@']);
        (starts_a_part || (is_hash(text) && before.ends_with('-')))
            && (after.is_empty() || after.starts_with([':', '@']))
    })
}

#[cfg(test)]
mod tests {
    use super::holds;

    #[test]
    fn an_image_holds_whole_parts_and_abbreviated_hashes() {
        let held = [("shop/web:v2", "v2"), ("shop/web:v2", "web:v2"), ("web:v2@sha256:ab", ":v2")];
        let hashes = [("web:3f2a9c1de0", "3f2a9c1"), ("web:main-3f2a9c1de0", "3f2a9c1de0")];
        for (image, text) in held.into_iter().chain(hashes) {
            assert!(holds(image, text), "{text} in {image}");
        }
        for (image, text) in
            [("web:v20", "v2"), ("web:v2-rc1", "v2"), ("web:1.2", "2"), ("web:3f2a9c1-hotfix", "3f2a9c1")]
        {
            assert!(!holds(image, text), "{text} in {image}");
        }
    }
}
