//! A step of several workloads: which of them a report shows, in what order, and under what name.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::model::verdict::Verdict;
use crate::model::wording;
use crate::report::{Cluster, EventKind, Step};

pub fn has_workloads(step: &Step) -> bool {
    !step.left_out.is_empty() || step.clusters.iter().any(|cluster| cluster.workload.is_some())
}

/// `3 clusters`, or `3 workloads`
pub fn counted(step: &Step, count: usize) -> String {
    let (one, many) = if has_workloads(step) { ("workload", "workloads") } else { ("cluster", "clusters") };
    wording::counted(count as u64, one, many)
}

/// The entries that get a line, failures first, and those that are only counted: they passed, and nothing changed.
pub fn notable_and_rest(step: &Step) -> (Vec<&Cluster>, Vec<&Cluster>) {
    let stops = step
        .timeline
        .iter()
        .filter(|event| matches!(event.what, EventKind::PodStopping { .. } | EventKind::PodReady { .. }));
    let with_other_pods: HashSet<&str> = stops.filter_map(|event| event.cluster.as_deref()).collect();
    let (mut notable, rest): (Vec<_>, Vec<_>) = step.clusters.iter().partition(|cluster| {
        !cluster.is_idle()
            || cluster.verdict != Verdict::Pass
            || with_other_pods.contains(cluster.name.as_str())
    });
    if has_workloads(step) {
        notable.sort_by_key(|cluster| Reverse(cluster.verdict));
    }
    (notable, rest)
}

/// A workload's name leaves out the cluster where the step has only one.
pub fn short_name<'a>(step: &Step, cluster: &'a Cluster) -> &'a str {
    let is_only_cluster = || step.clusters.iter().all(|other| other.cluster == cluster.cluster);
    let own = cluster.cluster.as_ref().filter(|_| cluster.workload.is_some() && is_only_cluster());
    own.and_then(|own| cluster.name.strip_prefix(own.as_str())?.strip_prefix('/')).unwrap_or(&cluster.name)
}

#[cfg(test)]
mod tests {
    use crate::model::verdict::Verdict;
    use crate::render::{html, junit, markdown, text};
    use crate::report::{Cluster, Coverage, LeftOut, Report, Rollout, RolloutState, examples};

    fn workload(name: &str, state: RolloutState) -> Cluster {
        let to_revision = if state == RolloutState::Unchanged { "1" } else { "2" };
        Cluster {
            cluster: Some("prod".to_owned()),
            workload: Some(format!("shop/deployment/{name}")),
            rollout: Some(Rollout {
                workload: format!("deployment/{name}"),
                state,
                from_revision: Some("1".to_owned()),
                to_revision: Some(to_revision.to_owned()),
                duration_ms: Some(6000.0),
                restarts: 0,
            }),
            ..examples::cluster(&format!("prod/shop/deployment/{name}"), &[("v2", 800, 1.0)])
        }
    }

    /// Among 200 workloads, `web` is upgraded and the last one, `worker`, crashes. One more is left out.
    fn large_release() -> Report {
        let named = workload("worker", RolloutState::InProgress);
        let worker = Cluster {
            verdict: Verdict::Fail,
            reasons: vec!["pod worker-1 restarted after it was ready".to_owned()],
            coverage: Coverage::RolloutOnly,
            coverage_reason: Some("it has no Service".to_owned()),
            name: named.name,
            cluster: named.cluster,
            workload: named.workload,
            rollout: named.rollout,
            ..Cluster::default()
        };
        let idle = (0..198).map(|number| workload(&format!("idle-{number}"), RolloutState::Unchanged));
        let mut step =
            examples::step("check", idle.chain([workload("web", RolloutState::Complete), worker]).collect());
        step.left_out.push(LeftOut {
            workload: "shop/deployment/legacy".to_owned(),
            reason: "it failed before the command, which did not change it".to_owned(),
        });
        examples::report("ci-1", vec![step])
    }

    #[test]
    fn a_large_release_shows_its_failure_first_and_counts_what_did_not_change() {
        insta::assert_snapshot!(text(&large_release()));
    }

    #[test]
    fn pages_grow_with_what_changed_and_junit_has_every_workload() {
        let report = large_release();
        for page in [html(&report), markdown(&report)] {
            assert!(!page.contains("idle-197") && page.contains("198 workloads did not change"), "{page}");
            assert!(page.find("deployment/worker") < page.find("deployment/web"), "{page}");
            assert!(page.contains("deployment/legacy") && page.contains("it has no Service"), "{page}");
        }
        let xml = junit(&report);
        let count = |text: &str| xml.matches(text).count();
        assert_eq!([count("shop/deployment/idle-197\""), count("<failure"), count("<skipped")], [1, 1, 1]);
    }
}
