//! A step's timeline, for the report.

use std::collections::BTreeMap;

use super::stretches::Stretches;
use crate::decide::drain::{Drain, stops};
use crate::decide::evidence::Evidence;
use crate::decide::summary;
use crate::model::label::Name;
use crate::model::pod_history::{PodChange, Transition};
use crate::model::time::{Epoch, Moment};
use crate::report::{self, Event, EventKind, millis};

/// Gives a moment as a time of day and as an offset from the step's start.
#[derive(Clone, Copy)]
pub struct StepClock {
    pub epoch: Epoch,
    pub start: Moment,
}

impl StepClock {
    pub fn event(self, at: Moment, cluster: Option<&str>, what: EventKind) -> Event {
        let offset_ms = millis(at.since(self.start));
        Event { at: self.epoch.at(at), offset_ms, cluster: cluster.map(str::to_owned), what }
    }

    pub fn events_of(self, evidence: &Evidence<'_>, stretches: &Stretches) -> Vec<Event> {
        let Evidence { target, tally, timeline, splits, period, .. } = *evidence;
        let cluster = &*target.name();
        let mut events = Vec::new();
        let mut note = |at: Moment, what: EventKind| events.push(self.event(at, Some(cluster), what));
        for (label, totals) in &tally.labels {
            note(totals.span.first, EventKind::LabelFirst { label: label.to_string() });
            note(totals.span.last, EventKind::LabelLast { label: label.to_string() });
        }
        for (pod, replies) in &tally.pods {
            let (pod, label) = (pod.to_string(), replies.label.to_string());
            note(replies.span.first, EventKind::PodFirst { pod: pod.clone(), label: label.clone() });
            note(replies.span.last, EventKind::PodLast { pod, label });
        }
        for burst in &timeline.bursts {
            if let (Some(span), Some((_, example))) = (burst.span, burst.examples.first()) {
                let (kinds, sample) = (summary::by_name(&burst.by_kind), example.detail.clone());
                note(
                    span.first,
                    EventKind::Errors {
                        count: burst.total(),
                        duration_ms: millis(span.length()),
                        kinds,
                        sample,
                    },
                );
            }
        }
        let mut stretches: Vec<_> = stretches.history.iter().collect();
        stretches.dedup_by(|later, earlier| later.ready == earlier.ready);
        for stretch in stretches {
            match &stretch.ready {
                Ok(ready) => note(stretch.since, EventKind::Replicas { ready: owned(ready) }),
                Err(cause) => note(stretch.since, EventKind::ReplicasStale { cause: cause.clone() }),
            }
        }
        let stops = Drain::of(evidence).map(|drain| drain.stops).unwrap_or_default();
        for change @ PodChange { at, transition, .. } in evidence.workload_state.history.since(period.start) {
            let pod = change.pod.name.to_string();
            note(
                *at,
                match transition {
                    Transition::Ready => EventKind::PodReady { pod },
                    Transition::Unready => EventKind::PodUnready { pod },
                    Transition::Stopping => {
                        let stop =
                            stops.iter().find(|stop| stop.at == *at && stop.pod.name == change.pod.name);
                        EventKind::PodStopping {
                            pod,
                            reason: stops::reason(change, evidence).map(|reason| reason.name().to_owned()),
                            slept_ms: stop
                                .filter(|stop| stop.settings().sleep().is_some())
                                .map(|stop| millis(stop.hold())),
                            lag_ms: stop.and_then(|stop| stop.lag).map(millis),
                        }
                    }
                    Transition::Gone => EventKind::PodGone { pod },
                },
            );
        }
        if let Some(rollout) = &evidence.workload_state.rollout {
            for (at, revision) in rollout.revisions_after(period.start) {
                note(*at, EventKind::RolloutStarted { revision: revision.clone() });
            }
            if let Some(at) = rollout.ended_at.filter(|&at| at > period.start) {
                note(at, EventKind::RolloutComplete);
            }
        }
        let is_awaited = !period.settle.is_zero() && (!splits.is_empty() || target.cluster.pods.is_some());
        if let Some(at) = period.settled_at.filter(|_| is_awaited) {
            note(at, EventKind::Settled);
        }
        events
    }
}

/// The intervals in which the ready pods were known, for the report.
pub fn stretches(stretches: &Stretches, start: Moment, now: Moment) -> Vec<report::Stretch> {
    let history = || stretches.history.iter();
    let ends = history().skip(1).map(|next| next.since).chain([now]);
    let stretches = history().zip(ends).filter_map(|(stretch, end)| {
        Some(report::Stretch {
            offset_ms: millis(stretch.since.since(start)),
            duration_ms: millis(end.since(stretch.since)),
            ready: owned(stretch.ready.as_ref().ok()?),
            verdict: stretch.verdict,
        })
    });
    stretches.collect()
}

fn owned(counts: &BTreeMap<Name, u64>) -> BTreeMap<String, u64> {
    counts.iter().map(|(label, &count)| (label.to_string(), count)).collect()
}
