//! What Kubernetes and its controllers say about a workload's rollout, and how that has changed.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::pod_settings::WorkloadSettings;
use super::time::Moment;

/// Just after a command, a controller may not have cleared the failure of the release before.
pub const TIME_TO_CLEAR: Duration = Duration::from_secs(3);
const MOST_REMEMBERED: usize = 64;

/// One reading of the workload.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct WorkloadStatus {
    /// `None` until the controller has assigned one.
    pub revision: Option<String>,
    /// The object's `metadata.uid`. Adoption by Argo or Flagger does not change it.
    pub uid: Option<String>,
    /// The images in the pod template.
    pub images: Vec<String>,
    /// `None` once the controller has nothing left to do. Old pods may still be stopping.
    pub obstacle: Option<Obstacle>,
    /// The controller's current step. `None` unless a controller releases the workload in steps.
    pub step: Option<ControllerStep>,
    /// Why the controller undid the latest release that it ran. It stays until the controller begins another.
    pub abort: Option<String>,
    /// Whether pods of an old revision are meant to stay, as below a StatefulSet's partition.
    pub keeps_old_pods: bool,
    pub wants_no_pods: bool,
    /// Whether the workload is scaled to zero, as under Flagger or Argo, and the account may not list them.
    pub may_have_a_controller: bool,
    /// The Karmada members that get the workload.
    pub members: Vec<String>,
    pub settings: WorkloadSettings,
}

/// A revision of one object. An object that is deleted and created again repeats its revisions.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct RevisionId {
    pub revision: String,
    pub uid: Option<String>,
}

impl RevisionId {
    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Self {
        let (revision, uid) =
            text.split_once(' ').map_or((text, None), |(revision, uid)| (revision, Some(uid)));
        Self { revision: revision.to_owned(), uid: uid.map(str::to_owned) }
    }

    /// Whether both are the same revision. An unknown UID matches any.
    pub fn matches(&self, other: &Self) -> bool {
        self.revision == other.revision
            && (self.uid.is_none() || other.uid.is_none() || self.uid == other.uid)
    }
}

/// `REVISION UID`, or only the revision if the UID is unknown.
impl fmt::Display for RevisionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.revision)?;
        self.uid.iter().try_for_each(|uid| write!(f, " {uid}"))
    }
}

/// The step that Argo or Flagger is at.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ControllerStep {
    /// Differs from one step to the next.
    pub id: String,
    /// How long the controller means to stay at it, as in a timed pause.
    pub planned: Duration,
}

/// A revision that Argo or Flagger is trying out beside the stable one.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Canary {
    /// `the canary of rollout/web`
    pub name: String,
    /// What to do if the route gives it none of the probes.
    pub cure: String,
}

/// Why a rollout is not complete.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("the workload does not exist")]
    Missing,
    #[error("its controller has not seen the latest change")]
    NotObserved,
    #[error("it is paused; `kubectl rollout resume` continues it")]
    Paused,
    #[error("its update strategy is OnDelete, so old pods stay until they are deleted")]
    OnDelete,
    #[error("{updated} of {wanted} pods are updated")]
    Updating { updated: i64, wanted: i64 },
    #[error("old pods are still running")]
    OldPods,
    #[error("{available} of {wanted} pods are available")]
    Unavailable { available: i64, wanted: i64 },
    #[error("pods cannot be created: {0}")]
    CannotCreate(String),
    #[error("Kubernetes has given up on it (ProgressDeadlineExceeded)")]
    DeadlineExceeded,
    /// Argo or Flagger is moving pods or traffic.
    #[error("{0}")]
    Progressing(String),
    /// Argo or Flagger waits for a person, a timer or an analysis.
    #[error("{0}")]
    Waiting(String),
    /// Argo has given up, and has not undone the release.
    #[error("{0}")]
    Degraded(String),
    #[error("{0}")]
    Aborted(String),
    #[error("Karmada has not scheduled the latest change")]
    NotScheduled,
    #[error("Karmada cannot place it ({reason}): {message}")]
    Unschedulable { reason: String, message: String },
    #[error("Karmada does not place it in this member")]
    NotPlacedHere,
    #[error("Karmada cannot apply an override: {0}")]
    OverrideFailed(String),
    #[error(
        "this member has not received the release: it has generation {received} of the template, which is at \
         {latest}; the template's events on the control plane show why"
    )]
    NotDelivered { received: i64, latest: i64 },
}

impl Obstacle {
    pub fn is_given_up(&self) -> bool {
        matches!(
            self,
            Self::DeadlineExceeded | Self::Degraded(_) | Self::Aborted(_) | Self::Unschedulable { .. }
        )
    }

    /// Whether pods are being replaced or added, as opposed to being unwell.
    pub fn is_change(&self) -> bool {
        matches!(
            self,
            Self::NotObserved
                | Self::Updating { .. }
                | Self::OldPods
                | Self::Progressing(_)
                | Self::Waiting(_)
        )
    }

    /// Whether the release stands still by someone's choice, which says nothing against it.
    pub fn is_pause(&self) -> bool {
        matches!(self, Self::Paused | Self::Waiting(_))
    }
}

/// A Karmada member that joined the placement, or left it.
#[derive(Clone, Debug)]
pub struct MemberChange {
    pub at: Moment,
    pub member: String,
    pub has_joined: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Rollout {
    /// `None` until the first reading.
    pub status: Option<WorkloadStatus>,
    /// When the latest reading was asked for.
    pub read_at: Moment,
    /// Why there is no newer one.
    pub lost: Option<String>,
    /// Since when the rollout has been complete and its old pods gone. The start, if it was complete when
    /// first seen.
    pub complete_since: Option<Moment>,
    pub incomplete_since: Option<Moment>,
    /// When the latest revision was first complete. Later scaling is no rollout, and does not move it.
    pub ended_at: Option<Moment>,
    /// When the controller began its latest step or, if it planned to stay there, the last time within that plan.
    pub progressed_at: Moment,
    /// When the controller was last seen to abort a release, and why.
    pub aborted: Option<(Moment, String)>,
    /// The latest ones, oldest first.
    pub member_changes: VecDeque<MemberChange>,
    /// The latest times at which its pod template changed.
    pub template_changes: VecDeque<Moment>,
    /// The latest times at which it asked for fewer pods.
    pub scale_downs: VecDeque<Moment>,
    step_began: Moment,
    /// The latest revisions, each with when it was first seen.
    revisions: VecDeque<(Moment, String)>,
    /// The ID of the latest revision.
    revision_id: Option<RevisionId>,
}

impl Rollout {
    pub fn read(&mut self, status: WorkloadStatus, asked_at: Moment, now: Moment) {
        let before = self.status.take();
        self.note_revision(&status, if before.is_none() { Moment::ZERO } else { now });
        if let Some(before) = before {
            self.note_changes(&before, &status, now);
        }
        if let Some(step) = &status.step {
            self.progressed_at = self.progressed_at.max(now.min(self.step_began + step.planned));
        }
        (self.status, self.read_at, self.lost) = (Some(status), asked_at, None);
    }

    pub fn set_complete(&mut self, is_complete: bool, now: Moment) {
        let is_first_sight = self.complete_since.is_none() && self.incomplete_since.is_none();
        let since = Some(if is_first_sight { Moment::ZERO } else { now });
        self.complete_since = self.complete_since.or(since).filter(|_| is_complete);
        self.ended_at = self.ended_at.or(since.filter(|_| is_complete));
        self.incomplete_since = self.incomplete_since.or(since).filter(|_| !is_complete);
    }

    pub fn obstacle(&self) -> Option<&Obstacle> {
        self.status.as_ref()?.obstacle.as_ref()
    }

    pub fn latest_revision(&self) -> Option<&String> {
        self.revisions.back().map(|(_, revision)| revision)
    }

    pub fn revision_id(&self) -> Option<&RevisionId> {
        self.revision_id.as_ref()
    }

    pub fn revision_at(&self, moment: Moment) -> Option<&String> {
        self.revisions.iter().rfind(|(since, _)| *since <= moment).map(|(_, revision)| revision)
    }

    /// The revisions that began after that moment, with their times.
    pub fn revisions_after(&self, moment: Moment) -> impl Iterator<Item = &(Moment, String)> {
        self.revisions.iter().filter(move |(since, _)| *since > moment)
    }

    fn note_revision(&mut self, status: &WorkloadStatus, since: Moment) {
        let Some(revision) = &status.revision else { return };
        // An object that was created from a copy has the old object's revision until its controller sees it.
        let is_unobserved = status.obstacle == Some(Obstacle::NotObserved);
        if self.latest_revision() == Some(revision) && (status.uid.is_none() || is_unobserved) {
            return;
        }
        let id = RevisionId { revision: revision.clone(), uid: status.uid.clone() };
        if !self.revision_id.as_ref().is_some_and(|known| known.matches(&id)) {
            remember(&mut self.revisions, (since, revision.clone()));
            self.ended_at = None;
        }
        self.revision_id = Some(id);
    }

    fn note_changes(&mut self, before: &WorkloadStatus, after: &WorkloadStatus, now: Moment) {
        let id = |status: &WorkloadStatus| status.step.as_ref().map(|step| step.id.clone());
        if after.step.is_some() && id(before) != id(after) {
            (self.step_began, self.ended_at) = (now, None);
        }
        if after.settings.template != before.settings.template {
            remember(&mut self.template_changes, now);
        }
        if after.settings.replicas < before.settings.replicas {
            remember(&mut self.scale_downs, now);
        }
        if let (None, Some(cause)) = (&before.abort, &after.abort) {
            self.aborted = Some((now, cause.clone()));
        }
        for (from, to, has_joined) in [(after, before, false), (before, after, true)] {
            for member in to.members.iter().filter(|member| !from.members.contains(member)) {
                remember(
                    &mut self.member_changes,
                    MemberChange { at: now, member: member.clone(), has_joined },
                );
            }
        }
    }
}

fn remember<T>(latest: &mut VecDeque<T>, item: T) {
    latest.push_back(item);
    latest.drain(..latest.len().saturating_sub(MOST_REMEMBERED));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(revision: &str, uid: Option<&str>) -> WorkloadStatus {
        WorkloadStatus {
            revision: Some(revision.to_owned()),
            uid: uid.map(str::to_owned),
            ..WorkloadStatus::default()
        }
    }

    /// The revisions that begin after the first reading.
    fn new_revisions(readings: impl IntoIterator<Item = WorkloadStatus>) -> Vec<String> {
        let (mut rollout, now) = (Rollout::default(), Moment::from_secs(1.0));
        readings.into_iter().for_each(|status| rollout.read(status, now, now));
        rollout.revisions_after(Moment::ZERO).map(|(_, revision)| revision.clone()).collect()
    }

    #[test]
    fn a_revision_begins_again_only_when_a_known_uid_changes() {
        let with_uid = |uid| status("1", uid);
        assert!(new_revisions([None, Some("a"), None, Some("a")].map(with_uid)).is_empty());
        assert_eq!(new_revisions([None, Some("a"), None, Some("b")].map(with_uid)), ["1"]);
    }

    #[test]
    fn the_revision_that_a_new_object_was_copied_with_is_no_rollout() {
        let copy = WorkloadStatus { obstacle: Some(Obstacle::NotObserved), ..status("5", Some("b")) };
        assert_eq!(new_revisions([status("5", Some("a")), copy, status("1", Some("b"))]), ["1"]);
    }
}
