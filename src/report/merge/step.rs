//! Merges one step, on the clock of the prober that began it first.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::cluster;
use super::part::{Part, agreed, attributed};
use crate::model::verdict::Verdict;
use crate::report::grouping::grouped;
use crate::report::model::{Command, Event, EventKind, Step};

pub(super) fn merge(mut parts: Vec<Part<Step>>) -> Step {
    let started_at = parts.iter().filter_map(|part| part.value.started_at).min();
    for part in &mut parts {
        part.delay_ms = delay_ms(part.value.started_at, started_at);
    }
    let clusters = grouped(
        parts
            .iter()
            .flat_map(|part| part.value.clusters.iter().map(|cluster| (&cluster.name, part.with(cluster)))),
    );
    let steps = || parts.iter().map(|part| part.value);
    Step {
        name: agreed(steps().map(|step| &step.name)).cloned().unwrap_or_default(),
        verdict: Verdict::worst(steps().map(|step| step.verdict)),
        reasons: attributed(&parts, |step| &step.reasons),
        warnings: attributed(&parts, |step| &step.warnings),
        started_at,
        duration_ms: parts.iter().map(|part| part.delay_ms + part.value.duration_ms).fold(0.0, f64::max),
        confidence: steps().filter_map(|step| step.confidence).reduce(f64::min),
        command: worst_command(steps().filter_map(|step| step.command.as_ref())),
        clusters: clusters.iter().map(|(_, parts)| cluster::merge(parts)).collect(),
        left_out: steps()
            .flat_map(|step| step.left_out.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
        timeline: timeline(&parts),
        is_rollback: steps().any(|step| step.is_rollback),
    }
}

pub(super) fn delay_ms(own: Option<Timestamp>, first: Option<Timestamp>) -> f64 {
    own.zip(first).map_or(0.0, |(own, first)| own.duration_since(first).as_micros() as f64 / 1e3)
}

pub(super) fn worst_command<'a>(commands: impl Iterator<Item = &'a Command>) -> Option<Command> {
    commands.max_by_key(|command| (command.exit_code != Some(0), command.exit_code)).cloned()
}

/// Keeps the earliest first reply, the latest last reply, and each change in Kubernetes once.
fn timeline(parts: &[Part<Step>]) -> Vec<Event> {
    let delayed = |part: &Part<Step>, event: &Event| Event {
        offset_ms: event.offset_ms + part.delay_ms,
        ..event.clone()
    };
    let mut events: Vec<Event> = parts
        .iter()
        .flat_map(|part| part.value.timeline.iter().map(move |event| delayed(part, event)))
        .collect();
    events.sort_by_key(|event| event.at);

    let (mut firsts, mut ready_pods) = (HashSet::new(), HashMap::new());
    let (mut pod_states, mut rollouts) = (HashMap::new(), HashMap::new());
    events.retain(|Event { cluster, what, .. }| match what {
        EventKind::LabelFirst { label } => firsts.insert((cluster.clone(), label.clone(), None)),
        EventKind::PodFirst { pod, label } => {
            firsts.insert((cluster.clone(), label.clone(), Some(pod.clone())))
        }
        EventKind::PodReady { pod }
        | EventKind::PodUnready { pod }
        | EventKind::PodStopping { pod, .. }
        | EventKind::PodGone { pod } => {
            // Each prober measures its own lag.
            let state = std::mem::discriminant(what);
            pod_states.insert((cluster.clone(), pod.clone()), state) != Some(state)
        }
        EventKind::RolloutStarted { .. } | EventKind::RolloutComplete => {
            rollouts.insert(cluster.clone(), what.clone()).as_ref() != Some(what)
        }
        EventKind::Replicas { ready } => {
            ready_pods.insert(cluster.clone(), ready.clone()).as_ref() != Some(ready)
        }
        _ => true,
    });
    let mut lasts = HashSet::new();
    events.reverse();
    events.retain(|Event { cluster, what, .. }| match what {
        EventKind::LabelLast { label } => lasts.insert((cluster.clone(), label.clone(), None)),
        EventKind::PodLast { pod, label } => {
            lasts.insert((cluster.clone(), label.clone(), Some(pod.clone())))
        }
        _ => true,
    });
    events.reverse();
    events
}
