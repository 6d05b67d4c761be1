//! What is known about the pods behind one cluster's Service, and about its workload's rollout.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::label::{Name, UNKNOWN_POD};
use super::pod_health::PodHealth;
use super::pod_history::{PodHistory, Transition};
use super::pod_settings::PodSettings;
use super::replica::{PodReference, Replica, Role};
use super::rollout::{Canary, Rollout, WorkloadStatus};
use super::route::{Backend, Weights};
use super::seen_in_replies::SeenInReplies;
use super::split::Split;
use super::time::Moment;
use super::version_clues::VersionClues;

/// How far a watch may lag behind what traffic shows.
pub const WATCH_DELAY: Duration = Duration::from_secs(1);
/// A pod that is still terminating after this is stuck, and no longer serving.
const LONGEST_DRAIN: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "the large one is among the commonest")]
pub enum ClusterEvent {
    /// The pods are now these.
    Pods(Vec<Replica>),
    /// The API server answered a question asked at this moment, so the pods were as told until then.
    Confirmed(Moment),
    /// The pods are unknown until the next [`ClusterEvent::Pods`], for this reason.
    Lost(String),
    /// What the route declares now.
    Weights(Weights),
    /// Why the route no longer sends the request to the workload; `None` once it does again.
    Diverted(Option<String>),
    /// The Service selects other pods than it did.
    SelectorChanged { from: String, to: String },
    /// What Argo or Flagger is trying out now.
    Canary(Option<Canary>),
    /// The workload, as it was no earlier than this moment.
    Workload(WorkloadStatus, Moment),
    /// The workload is unknown until the next [`ClusterEvent::Workload`], for this reason.
    WorkloadLost(String),
}

#[derive(Clone, Debug)]
pub struct SelectorChange {
    pub at: Moment,
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, Default)]
pub struct WorkloadState {
    /// `None` until the first listing.
    pub pods: Option<Vec<Replica>>,
    pub listed_at: Moment,
    pub lost: Option<String>,
    pub confirmed_at: Moment,
    /// When the ready pods last changed, or were last lost or found.
    pub changed_at: Moment,
    /// Since when there has always been at least one unready pod.
    pub unready_since: Option<Moment>,
    /// The last time at which no pod was ready.
    pub last_empty_at: Option<Moment>,
    pub history: PodHistory,
    pub health: PodHealth,
    pub seen: SeenInReplies,
    clues: VersionClues,
    /// The pods whose version is taken from a clue.
    labelled_by_clue: BTreeSet<Name>,
    /// `None` without `-w`.
    pub rollout: Option<Rollout>,
    /// `None` without a route, and until it has been read.
    pub weights: Option<Weights>,
    /// The latest cause of [`ClusterEvent::Diverted`], and when it ended; [`Moment::MAX`] while it lasts.
    pub diversion: Option<(String, Moment)>,
    pub canary: Option<Canary>,
    /// The latest one.
    pub selector_change: Option<SelectorChange>,
    /// Whether a pod's version is the label in its replies, rather than what `--pod-version` says.
    learns_versions: bool,
    /// How long the API server's latest answers took, about the pods and about the workload.
    answer_times: [Duration; 2],
    /// Whether the first pods to be ready were all of one version.
    began_with_one_version: Option<bool>,
    first_stable: FirstStable,
    /// The label of the first good reply.
    pub first_label: Option<Name>,
    /// The last time at which a version was seen to be draining.
    draining_until: Moment,
}

/// A route's stable backend as the run found it. A promotion puts the new version there, which must
/// not then be compared with itself.
#[derive(Clone, Debug, Default)]
enum FirstStable {
    #[default]
    Unread,
    /// No backend was plainly the stable one, or it had pods of several revisions.
    Unclear,
    Pods {
        backend: String,
        revision: Option<Name>,
        /// Replies may show it only later.
        version: Option<Name>,
    },
}

impl WorkloadState {
    pub fn new(follows_a_workload: bool, learns_versions: bool) -> Self {
        Self { rollout: follows_a_workload.then(Rollout::default), learns_versions, ..Self::default() }
    }

    /// Returns whether a stretch of constant ready pods ends here.
    pub fn update(&mut self, event: ClusterEvent, now: Moment) -> bool {
        self.change(now, |workload_state| match (event, &mut workload_state.rollout) {
            (ClusterEvent::Confirmed(at), _) => {
                (workload_state.confirmed_at, workload_state.answer_times[0]) = (at, now.since(at))
            }
            (ClusterEvent::Weights(weights), _) => workload_state.weights = Some(weights),
            (ClusterEvent::Diverted(Some(cause)), _) => workload_state.diversion = Some((cause, Moment::MAX)),
            (ClusterEvent::Diverted(None), _) => {
                workload_state.diversion.iter_mut().for_each(|(_, ended)| *ended = now.min(*ended))
            }
            (ClusterEvent::SelectorChanged { from, to }, _) => {
                workload_state.selector_change = Some(SelectorChange { at: now, from, to })
            }
            (ClusterEvent::Canary(canary), _) => workload_state.canary = canary,
            (ClusterEvent::Lost(cause), _) => workload_state.lost = Some(cause),
            (ClusterEvent::Pods(pods), _) => workload_state.set_pods(pods, now),
            (ClusterEvent::Workload(status, asked_at), Some(rollout)) => {
                workload_state.answer_times[1] = now.since(asked_at);
                rollout.read(status, asked_at, now);
            }
            (ClusterEvent::WorkloadLost(cause), Some(rollout)) => rollout.lost = Some(cause),
            (ClusterEvent::Workload(..) | ClusterEvent::WorkloadLost(_), None) => {}
        })
    }

    /// Takes each pod as a reply named it, with that reply's label. Returns as [`Self::update`] does.
    pub fn learn<'a>(&mut self, replies: impl Iterator<Item = (&'a Name, &'a Name)>, now: Moment) -> bool {
        let Some(pods) = &self.pods else { return false };
        let named = replies.filter(|(_, label)| &***label != UNKNOWN_POD).filter_map(|(named, label)| {
            let reference = PodReference::parse(named);
            Some((pods.iter().find(|pod| !pod.is_unready() && pod.is_named_by(reference))?, label))
        });
        let news: Vec<(Replica, &Name)> = named
            .filter(|(pod, label)| self.seen.is_news(pod, label))
            .map(|(pod, label)| (pod.clone(), label))
            .collect();
        !news.is_empty()
            && self.change(now, |workload_state| {
                news.iter().for_each(|(pod, label)| workload_state.seen.record(pod, label));
                workload_state.apply_learned_versions();
            })
    }

    /// Takes the versions in replies, by which a route's pods can be told apart though replies name none.
    /// Returns as [`Self::update`] does.
    pub fn learn_versions<'a>(&mut self, versions: impl Iterator<Item = &'a Name>, now: Moment) -> bool {
        let is_of_use = self.learns_versions && self.weights.is_some() && !self.seen.name_pods;
        let news: Vec<&Name> = versions.filter(|version| is_of_use && self.clues.is_news(version)).collect();
        !news.is_empty()
            && self.change(now, |workload_state| {
                news.iter().for_each(|version| workload_state.clues.note_reply(version));
                workload_state.apply_learned_versions();
            })
    }

    /// Makes the version that served until now the baseline of a new release, in a run that sees many.
    pub fn begin_a_release(&mut self, first_label: Option<Name>, now: Moment) {
        self.change(now, |state| {
            (state.first_label, state.began_with_one_version) = (first_label, None);
            state.first_stable = FirstStable::Unread;
        });
    }

    /// The latest time at which Argo or Flagger began a step, or was within a step's planned length.
    /// The start, without either.
    pub fn progressed_at(&self) -> Moment {
        self.rollout.as_ref().map_or(Moment::ZERO, |rollout| rollout.progressed_at)
    }

    /// The time up to which a Karmada member is known to have been in the placement. Karmada removes a
    /// member's pods as soon as it leaves, so a later failure may mean only that. [`Moment::MAX`] without
    /// Karmada.
    pub fn placed_until(&self) -> Moment {
        let is_member =
            |rollout: &&Rollout| rollout.status.as_ref().is_some_and(|own| !own.members.is_empty());
        self.rollout.as_ref().filter(is_member).map_or(Moment::MAX, |rollout| rollout.read_at)
    }

    /// The default baseline: with `-w` the version that all pods began as, or else that of a route's stable backend.
    pub fn first_version(&self) -> Option<&Name> {
        match &self.first_stable {
            _ if self.rollout.is_some() && self.began_with_one_version == Some(true) => {
                self.first_label.as_ref()
            }
            FirstStable::Pods { version, .. } => version.as_ref(),
            FirstStable::Unread | FirstStable::Unclear => None,
        }
    }

    /// The version of the backend that the route now names as stable.
    pub fn stable_version(&self) -> Option<&Name> {
        shared(self.pods_of(self.weights.as_ref()?.named_stable()?).map(|pod| &pod.label))?.as_ref()
    }

    pub fn is_known(&self) -> bool {
        self.pods.is_some() && self.lost.is_none()
    }

    /// Whether the pods and the workload are both known.
    pub fn is_wholly_known(&self) -> bool {
        self.is_known()
            && !self.is_any_lost()
            && self.rollout.as_ref().is_none_or(|rollout| rollout.status.is_some())
    }

    pub fn is_any_lost(&self) -> bool {
        self.why_lost().is_some()
    }

    /// Why the pods or the workload cannot be read at present.
    pub fn why_lost(&self) -> Option<&str> {
        self.lost.as_deref().or_else(|| self.rollout.as_ref()?.lost.as_deref())
    }

    /// The time up to which every change of the pods or the workload has been reported.
    pub fn known_until(&self) -> Moment {
        self.rollout.as_ref().map_or(Moment::MAX, |rollout| rollout.read_at).min(self.confirmed_at)
    }

    /// How long the API server has said nothing, beyond the time for its last answer and for its next.
    pub fn silence(&self, now: Moment) -> Duration {
        now.since(self.known_until() + self.answer_times[0].max(self.answer_times[1]) * 2)
    }

    pub fn all(&self) -> impl Iterator<Item = &Replica> + Clone {
        self.pods.iter().flatten()
    }

    pub fn ready(&self) -> impl Iterator<Item = &Replica> + Clone {
        self.all().filter(|pod| pod.ready)
    }

    pub fn unready(&self) -> impl Iterator<Item = &Replica> + Clone {
        self.all().filter(|pod| pod.is_unready())
    }

    /// Whether the pod is behind the Service, though it is not the workload's or, without one, is a Job's.
    pub fn is_foreign(&self, pod: &Replica) -> bool {
        if self.rollout.is_some() { !pod.is_of_workload } else { pod.is_of_a_job() }
    }

    /// The settings of `container` in the workload's template or else in the latest pod to get ready.
    pub fn next_settings(&self, container: &str) -> Option<&PodSettings> {
        let status = self.rollout.as_ref().and_then(|rollout| rollout.status.as_ref());
        let template = status.into_iter().flat_map(|status| &status.settings.containers);
        let arrivals = self.history.since(Moment::ZERO).rev();
        let arrivals =
            arrivals.filter(|change| change.transition == Transition::Ready && !self.is_foreign(&change.pod));
        template
            .chain(arrivals.map(|change| &change.pod.settings))
            .find(|settings| &*settings.container == container)
    }

    /// Whether the pod that a reply names is here, or was lately.
    pub fn has_had(&self, named: &str) -> bool {
        let reference = PodReference::parse(named);
        self.all().any(|pod| pod.is_named_by(reference))
            || self
                .history
                .since(Moment::ZERO)
                .any(|change| PodReference::Name(&change.pod.name) == reference)
    }

    /// Whether the Service keeps its ready pods for callers in different zones or on different nodes.
    pub fn has_localities(&self) -> bool {
        let localities: Option<BTreeSet<&Name>> = self.ready().map(|pod| pod.locality.as_ref()).collect();
        localities.is_some_and(|localities| localities.len() > 1)
    }

    /// The zone or node that all replies come from, if the Service has several and only one answers.
    pub fn reached_locality(&self) -> Option<&Name> {
        self.seen.localities.first().filter(|_| self.seen.localities.len() == 1 && self.has_localities())
    }

    /// The ready pods that probes can reach.
    pub fn reachable(&self) -> impl Iterator<Item = &Replica> {
        let reached = self.reached_locality();
        self.ready().filter(move |pod| reached.is_none() || pod.locality.as_ref() == reached)
    }

    /// Whether the version of every ready pod is known, or will be once the pod answers.
    pub fn knows_versions(&self) -> bool {
        let can_learn = self.learns_versions && self.seen.name_pods && !self.seen.mix_labels;
        can_learn || self.ready().all(|pod| pod.label.is_some())
    }

    pub fn ready_counts(&self) -> BTreeMap<Name, u64> {
        count_versions(self.reachable())
    }

    /// The backend's ready pods by version. `None` if it has none.
    pub fn versions_of(&self, backend: &Backend) -> Option<BTreeMap<Name, u64>> {
        Some(count_versions(self.pods_of(backend))).filter(|counts| !counts.is_empty())
    }

    /// Whether the route gives some of the requests to a ready pod of the latest revision.
    pub fn serves_new_pods(&self) -> bool {
        let mut served = self.weights.iter().flat_map(Weights::served);
        served.any(|backend| self.pods_of(backend).any(|pod| pod.role == Some(Role::New)))
    }

    /// The route's weights, each divided among the versions of its backend's ready pods.
    pub fn weighted_split(&self) -> Option<Split> {
        let weights = self.weights.as_ref().filter(|_| self.is_known() && self.knows_versions())?;
        let mut shares: BTreeMap<Name, f64> = BTreeMap::new();
        for backend in weights.served() {
            let counts = self.versions_of(backend)?;
            let pods = counts.values().sum::<u64>() as f64;
            for (label, count) in counts {
                *shares.entry(label).or_default() += backend.share * count as f64 / pods;
            }
        }
        Split::of_shares(shares)
    }

    /// The split of the ready pods, if they and their versions are known and there are any.
    pub fn ready_split(&self) -> Option<Split> {
        Split::of_counts(&self.ready_counts()).filter(|_| self.is_known() && self.knows_versions())
    }

    /// The time after which a version with no ready pod can no longer be answering on open connections.
    pub fn drained_at(&self) -> Moment {
        if self.is_draining() { self.changed_at + LONGEST_DRAIN } else { self.draining_until }
    }

    /// Applies an edit and brings every "since" up to date. Returns whether the ready pods changed.
    fn change(&mut self, now: Moment, edit: impl FnOnce(&mut Self)) -> bool {
        let ready = |workload_state: &Self| -> (bool, Vec<_>) {
            let pods = workload_state
                .reachable()
                .map(|pod| (pod.name.clone(), pod.label.clone(), pod.revision.clone()));
            (workload_state.lost.is_some(), pods.collect())
        };
        let (before, was_listed) = (ready(self), self.pods.is_some());
        if self.is_draining() {
            self.draining_until = now.min(self.changed_at + LONGEST_DRAIN);
        }
        edit(self);
        self.first_stable = self.updated_first_stable().unwrap_or_else(|| self.first_stable.clone());
        let after = ready(self);
        if let Some((_, label, revision)) = after.1.first() {
            let is_one = after.1.iter().all(|pod| (&pod.1, &pod.2) == (label, revision));
            self.began_with_one_version.get_or_insert(is_one);
        }
        if was_listed && (before.1.is_empty() || after.1.is_empty()) {
            self.last_empty_at = Some(now);
        }
        let has_unready = self.unready().next().is_some();
        self.unready_since = self.unready_since.or(Some(now)).filter(|_| has_unready);
        if let (Some(is_complete), Some(rollout)) = (self.is_rollout_complete(), &mut self.rollout) {
            rollout.set_complete(is_complete, now);
        }
        let has_changed = before != after || was_listed != self.pods.is_some();
        if has_changed {
            self.changed_at = now;
        }
        has_changed
    }

    fn pods_of(&self, backend: &Backend) -> impl Iterator<Item = &Replica> + Clone {
        self.ready().filter(|pod| backend.ready.binary_search(&pod.name).is_ok())
    }

    /// `None` if there is nothing to add to what is known of it.
    fn updated_first_stable(&self) -> Option<FirstStable> {
        let weights =
            self.weights.as_ref().filter(|weights| self.is_known() && !weights.backends.is_empty())?;
        let of = |backend: &Backend| {
            let revision = shared(self.pods_of(backend).map(|pod| &pod.revision))?.clone();
            let version = shared(self.pods_of(backend).map(|pod| &pod.label)).cloned().flatten();
            Some(FirstStable::Pods { backend: backend.name.clone(), revision, version })
        };
        match &self.first_stable {
            FirstStable::Unread => Some(
                weights.named_stable().or(weights.only_served()).and_then(of).unwrap_or(FirstStable::Unclear),
            ),
            FirstStable::Unclear => None,
            FirstStable::Pods { backend, revision, version } => {
                let backend = weights.backends.iter().find(|own| own.name == *backend)?;
                // Pods with no revision cannot be told from their successors, so their first version stands.
                let is_open = revision.is_some() || version.is_none();
                of(backend).filter(|_| is_open && self.pods_of(backend).all(|pod| pod.revision == *revision))
            }
        }
    }

    fn set_pods(&mut self, pods: Vec<Replica>, now: Moment) {
        match &self.pods {
            Some(before) => {
                self.history.record(before, &pods, now);
                self.clues.note_pods(before, &pods);
            }
            None => self.listed_at = now,
        }
        self.health.record(&pods, self.pods.is_none(), now);
        self.seen.forget_all_but(&pods);
        self.labelled_by_clue.clear();
        (self.pods, self.lost) = (Some(pods), None);
        self.apply_learned_versions();
    }

    /// What a pod has answered comes first, then what it states, then a clue.
    fn apply_learned_versions(&mut self) {
        let Some(pods) = self.pods.as_mut().filter(|_| self.learns_versions) else { return };
        let by_clue = self.clues.versions(pods);
        for (pod, clue) in pods.iter_mut().zip(by_clue) {
            let is_stated = !self.labelled_by_clue.remove(&pod.name) && !self.seen.mix_labels;
            pod.label = self.seen.label_of(pod).or(pod.label.take().filter(|_| is_stated));
            if pod.label.is_none() && clue.is_some() && !self.seen.name_pods {
                self.labelled_by_clue.insert(pod.name.clone());
                pod.label = clue;
            }
        }
    }

    /// A controller is done before its old pods have gone, and its status can run ahead of the watch.
    fn is_rollout_complete(&self) -> Option<bool> {
        let status = self
            .rollout
            .as_ref()?
            .status
            .as_ref()
            .filter(|status| self.is_known() || status.obstacle.is_some())?;
        let mut own = self.all().filter(|pod| pod.is_of_workload);
        let revisions: BTreeSet<_> = own.clone().map(|pod| &pod.revision).collect();
        let has_old_pods = revisions.len() > 1 && !status.keeps_old_pods;
        // Only a workload that is scaled to nothing may have no pod behind the Service.
        let is_unreached = revisions.is_empty() && !status.wants_no_pods;
        Some(
            status.obstacle.is_none()
                && !has_old_pods
                && !is_unreached
                && own.all(|pod| pod.ready && !pod.terminating),
        )
    }

    fn is_draining(&self) -> bool {
        self.all().any(|old| old.terminating && !self.ready().any(|pod| pod.label == old.label))
    }
}

/// The value that all have, if there are any.
fn shared<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|value| value == *first))
}

/// A pod of unknown version counts under its revision, which no reply will match.
fn count_versions<'a>(pods: impl Iterator<Item = &'a Replica>) -> BTreeMap<Name, u64> {
    let mut counts = BTreeMap::new();
    for pod in pods {
        let unknown = || format!("({})", pod.revision.as_ref().unwrap_or(&pod.name)).into();
        *counts.entry(pod.label.clone().unwrap_or_else(unknown)).or_default() += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The only pod, which is the stable backend's, becomes one of that revision and version.
    fn replace_pod(workload_state: &mut WorkloadState, revision: &str, version: &str) {
        let backend = Backend { name: "service/web-primary".to_owned(), share: 1.0, ready: vec!["a".into()] };
        let weights = Weights { declared_at: Moment::ZERO, backends: vec![backend], fault: None };
        let pod = Replica {
            name: "a".into(),
            revision: Some(revision.into()),
            label: Some(version.into()),
            ready: true,
            ..Replica::default()
        };
        workload_state.update(ClusterEvent::Weights(weights), Moment::ZERO);
        workload_state.update(ClusterEvent::Pods(vec![pod]), Moment::ZERO);
    }

    #[test]
    fn a_promotion_does_not_make_the_new_version_its_own_baseline() {
        let mut workload_state = WorkloadState::new(false, false);
        replace_pod(&mut workload_state, "1", "v1");
        replace_pod(&mut workload_state, "2", "v2");
        assert_eq!(
            [workload_state.first_version(), workload_state.stable_version()],
            [Some(&"v1".into()), Some(&"v2".into())]
        );
    }
}
