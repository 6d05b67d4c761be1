//! Any error fails, unless `--max-errors` or `--allow-error` tolerates it or `--max-error-rate` judges it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::decide::bursts;
use crate::decide::drain::Drain;
use crate::decide::drain::stops::Stop;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::failure::Kind;
use crate::model::label::{Name, OVERFLOW};
use crate::model::pod_history::{PodChange, Transition};
use crate::model::time::Epoch;
use crate::model::wording::{count, counted, duration, some_of, time_of_day};
use crate::model::workload_state::WATCH_DELAY;
use crate::sampling::errors::Errors;

/// A pod's last reply is mentioned if it came at most this long before the first error.
const NEARBY: Duration = Duration::from_secs(1);
/// The same limit for a pod change that Kubernetes reports. It is longer, to allow for a request's time-out.
const NEARBY_CHANGE: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
enum Reason {
    #[error("{0}")]
    Any(ErrorSummary),
    #[error("{0} (--max-errors is {1})")]
    BeyondBudget(ErrorSummary, u64),
    #[error("{} tolerated", counted(*.0, "error was", "errors were"))]
    Tolerated(u64),
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let errors = &evidence.tally.errors;
    vec![match evidence.criteria.error_budget().unwrap_or_default() {
        _ if errors.total() == 0 => return Vec::new(),
        _ if evidence.criteria.error_budget().is_none() && evidence.criteria.allowed_errors.is_empty() => {
            return Vec::new();
        }
        _ if are_tolerated(evidence) => Severity::Warning.because(Reason::Tolerated(errors.total())),
        0 => Severity::Failed.because(Reason::Any(ErrorSummary::of(evidence))),
        budget => Severity::Failed.because(Reason::BeyondBudget(ErrorSummary::of(evidence), budget)),
    }]
}

pub fn are_tolerated(Evidence { tally, criteria, .. }: &Evidence<'_>) -> bool {
    criteria
        .error_budget()
        .is_none_or(|budget| tally.errors.by_kind.total_without(&criteria.allowed_errors) <= budget)
}

/// `3 x 502 in 0.4s, first at 10:41:14.210Z, 0.2s after the last v1 reply from pod app-5d8f7: Bad Gateway`
#[derive(Debug)]
pub struct ErrorSummary {
    errors: Errors,
    epoch: Epoch,
    stopped_pod: Option<StoppedPod>,
    /// The change that Kubernetes reported closest to the first error.
    pod_change: Option<PodChange>,
    /// Whether errors were as frequent while no pod was stopping.
    are_background: bool,
}

/// A pod whose last reply came just before the first error, while other pods kept answering.
#[derive(Debug)]
struct StoppedPod {
    name: Name,
    label: Name,
    lead: Duration,
}

impl ErrorSummary {
    pub fn of(evidence: &Evidence<'_>) -> Self {
        let Evidence { tally, workload_state, epoch, .. } = evidence;
        let drain = Drain::of(evidence);
        let stops = drain.iter().flat_map(|drain| &drain.stops);
        let are_background = bursts::are_background(evidence, stops.map(Stop::span));
        // Prefer the stop that the errors are tied to. Stops overlap, so that is seldom the latest one.
        let first_stop =
            drain.as_ref().and_then(|drain| Some(drain.stops[*drain.spells.first()?.stops.first()?]));
        let told = first_stop.and_then(|stop| {
            let mut changes = workload_state.history.since(stop.at);
            changes.find(|change| change.pod.name == stop.pod.name).cloned()
        });
        let stopped_pod = tally.errors.span.and_then(|span| {
            tally.last_reply().filter(|&last| last > span.first + NEARBY)?;
            let stopped = tally.pods.iter().filter(|(name, pod)| {
                &***name != OVERFLOW && (pod.span.last..=pod.span.last + NEARBY).contains(&span.first)
            });
            let (name, pod) = stopped.max_by_key(|(_, pod)| pod.span.last)?;
            Some(StoppedPod {
                name: name.clone(),
                label: pod.label.clone(),
                lead: span.first.since(pod.span.last),
            })
        });
        let pod_change = tally.errors.span.and_then(|span| {
            let nearby = workload_state
                .history
                .since(span.first - NEARBY_CHANGE)
                .take_while(|change| change.at <= span.first + WATCH_DELAY);
            // Prefer a stop: a new pod becomes ready at the same instant as an old one is told to stop.
            nearby
                .min_by_key(|change| {
                    (change.transition != Transition::Stopping, change.at.distance(span.first))
                })
                .cloned()
        });
        Self {
            errors: tally.errors.clone(),
            epoch: *epoch,
            stopped_pod,
            pod_change: told.or(pod_change),
            are_background,
        }
    }
}

impl fmt::Display for ErrorSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = &self.errors;
        let statuses = errors.by_status.iter().map(|(status, &n)| (n, status.to_string()));
        let without_status = errors.by_kind.seen().map(|(kind, n)| match kind {
            Kind::Status => (n - errors.by_status.values().sum::<u64>(), kind.name().to_owned()),
            _ => (n, kind.name().to_owned()),
        });
        let mut causes: Vec<(u64, String)> = statuses.chain(without_status).filter(|&(n, _)| n > 0).collect();
        causes.sort_by_key(|&(n, _)| std::cmp::Reverse(n));
        f.write_str(&some_of(causes.iter().map(|(n, cause)| format!("{} x {cause}", count(*n)))))?;
        write_addresses(f, &errors.by_address)?;
        write_origins(f, errors)?;

        let (Some(span), Some((_, example))) = (errors.span, errors.examples.first()) else { return Ok(()) };
        if errors.total() > 1 {
            write!(f, " in {}, first", duration(span.length()))?;
        }
        write!(f, " at {}", time_of_day(self.epoch.at(span.first)))?;
        if self.are_background {
            f.write_str(", as often while no pod was stopping, so they are not the rollout's")?;
        } else if let Some(StoppedPod { name, label, lead }) = &self.stopped_pod {
            write!(f, ", {} after the last {label} reply from pod {name}", duration(*lead))?;
        } else if let Some(PodChange { at, pod, transition, .. }) = &self.pod_change {
            let side = if *at <= span.first { "after" } else { "before" };
            let what = match transition {
                Transition::Ready => "became ready",
                Transition::Unready => "stopped being ready",
                Transition::Stopping => "was told to stop",
                Transition::Gone => "was gone",
            };
            write!(f, ", {} {side} pod {} {what}", duration(at.distance(span.first)), pod.name)?;
        }
        write!(f, ": {}", example.detail)
    }
}

/// ` (3 from v2, 3 from pod app-5d8f7)`, as far as the failed replies say.
fn write_origins(f: &mut fmt::Formatter<'_>, errors: &Errors) -> fmt::Result {
    let labels =
        errors.by_label.iter().map(|(label, kinds)| format!("{} from {label}", count(kinds.total())));
    let pods = errors.by_pod.iter().map(|(pod, errors)| format!("{} from pod {pod}", count(errors.count)));
    match some_of(labels.chain(pods)).as_str() {
        "" => Ok(()),
        origins => write!(f, " ({origins})"),
    }
}

fn write_addresses(f: &mut fmt::Formatter<'_>, by_address: &BTreeMap<std::net::IpAddr, u64>) -> fmt::Result {
    match by_address.len() {
        0 => Ok(()),
        1 => write!(f, " from {}", some_of(by_address.keys().map(ToString::to_string))),
        _ => {
            let counts = by_address.iter().map(|(address, n)| format!("{} from {address}", count(*n)));
            write!(f, " ({})", some_of(counts))
        }
    }
}
