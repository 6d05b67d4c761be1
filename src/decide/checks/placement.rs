//! Checks that each address leads to the cluster that is watched for it, and that no cluster is left out.

use jiff::Timestamp;

use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::label::{Name, OVERFLOW};
use crate::model::replica::PodReference;
use crate::model::rollout::MemberChange;
use crate::model::wording::{some_of, time_of_day};
use crate::model::workload_state::WATCH_DELAY;

/// If replies name something other than pods, every name is unknown, so looking up a few is enough.
const MOST_NAMES_LOOKED_UP: usize = 4;

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("the pods that answer have not been identified yet")]
    Unidentified,
    #[error(
        "replies came from pod {pod}, which runs in {cluster}, not here; check that each cluster's address goes \
         with its context"
    )]
    PodOfAnotherCluster { pod: Name, cluster: String },
    #[error(
        "replies came from pod {0} and from no pod of the watched Service; check that the address leads to the \
         cluster and namespace that are watched"
    )]
    UnwatchedPods(Name),
    #[error("Karmada also places the workload in {}, which this run does not probe", some_of(.0))]
    UnprobedMembers(Vec<String>),
    #[error("{member} joined Karmada's placement at {}", time_of_day(*at))]
    Joined { member: String, at: Timestamp },
    #[error("{member} joined Karmada's placement at {}, and is not probed", time_of_day(*at))]
    JoinedUnprobed { member: String, at: Timestamp },
    #[error("{member} left Karmada's placement at {}", time_of_day(*at))]
    Left { member: String, at: Timestamp },
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    if !evidence.workload_state.is_known() {
        return Vec::new();
    }
    unidentified_pods(evidence).into_iter().chain(foreign_pod(evidence)).chain(members(evidence)).collect()
}

/// Keeps a very short run from ending before [`foreign_pod`] has had time to identify the pods.
fn unidentified_pods(Evidence { tally, workload_state, .. }: &Evidence<'_>) -> Option<Finding> {
    let first =
        tally.pods.values().map(|pod| pod.span.first).min().filter(|_| !workload_state.seen.name_pods)?;
    (workload_state.confirmed_at <= first + WATCH_DELAY)
        .then(|| Severity::Pending.because(Reason::Unidentified))
}

fn foreign_pod(Evidence { target, tally, workload_state, targets, .. }: &Evidence<'_>) -> Option<Finding> {
    // Pods that answered, but that the watch has not reported in time. Pods named by IP address are skipped,
    // because clusters may share a pod network.
    let unknown = tally.pods.iter().filter(|(name, pod)| {
        pod.span.last > workload_state.listed_at
            && pod.span.first + WATCH_DELAY < workload_state.confirmed_at
            && &***name != OVERFLOW
            && matches!(PodReference::parse(name), PodReference::Name(_))
            && !workload_state.has_had(name)
    });
    let unknown: Vec<&Name> = unknown.map(|(name, _)| name).take(MOST_NAMES_LOOKED_UP).collect();
    let elsewhere = unknown.iter().find_map(|&pod| {
        let mut others = targets.values().filter(|other| other.spec.id.cluster != target.id.cluster);
        let other = &others.find(|other| other.workload_state.has_had(pod))?.spec;
        Some(Reason::PodOfAnotherCluster { pod: pod.clone(), cluster: other.cluster.name.clone() })
    });
    let workload = target.cluster.pods.as_ref()?.workload.as_ref().filter(|_| !workload_state.seen.name_pods);
    let prefix = workload.map(|workload| format!("{}-", workload.name));
    let namesake = prefix.and_then(|prefix| unknown.into_iter().find(|pod| pod.starts_with(&prefix)));
    (elsewhere.map(|reason| Severity::Failed.because(reason)))
        .or(namesake.map(|pod| Severity::Inconclusive.because(Reason::UnwatchedPods(pod.clone()))))
}

/// Findings about Karmada members, reported only on the first cluster. Leaving out a member that was there at
/// the start is the user's choice. A run that left out none covers all members, so it must probe each that
/// joins.
fn members(
    Evidence { target, workload_state, targets, period, epoch, now, .. }: &Evidence<'_>,
) -> Vec<Finding> {
    let rollout = workload_state.rollout.as_ref().filter(|_| targets.get_index_of(&target.id) == Some(0));
    let Some((rollout, status)) = rollout.and_then(|rollout| Some((rollout, rollout.status.as_ref()?)))
    else {
        return Vec::new();
    };
    let is_unprobed = |member: &String| {
        status.members.contains(member) && !targets.keys().any(|id| *id.cluster == **member)
    };
    let has_joined = |member: &String| rollout.member_changes.iter().any(|change| change.member == *member);
    let left_out: Vec<String> =
        status.members.iter().filter(|member| is_unprobed(member) && !has_joined(member)).cloned().collect();
    let say = |change: &MemberChange| {
        let (member, at) = (change.member.clone(), epoch.at(change.at));
        let is_unprobed = change.has_joined && is_unprobed(&member);
        Some(match change.has_joined {
            true if is_unprobed && left_out.is_empty() => {
                let is_overdue = period.has_stalled(change.at, *now);
                let severity = if is_overdue { Severity::Inconclusive } else { Severity::Settling };
                severity.because(Reason::JoinedUnprobed { member, at })
            }
            true if is_unprobed => Severity::Warning.because(Reason::JoinedUnprobed { member, at }),
            _ if change.at < period.start => return None,
            true => Severity::Warning.because(Reason::Joined { member, at }),
            false => Severity::Warning.because(Reason::Left { member, at }),
        })
    };
    let mut findings: Vec<Finding> = rollout.member_changes.iter().filter_map(say).collect();
    findings
        .extend((!left_out.is_empty()).then(|| Severity::Warning.because(Reason::UnprobedMembers(left_out))));
    findings
}
