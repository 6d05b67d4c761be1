//! Errors as old pods stop: requests that were cut in flight, and requests sent to a pod that had exited.

use std::collections::BTreeSet;
use std::time::Duration;

use super::advice::{NEXT_ROLLOUT, has_pods, hint};
use super::patch::{Template, patched};
use super::stops::{self, Stop};
use crate::decide::bursts::{self, Burst, INGRESS_LAG, NEARBY, overlap};
use crate::decide::drain::Drain;
use crate::decide::evidence::Evidence;
use crate::model::label::Name;
use crate::model::time::Span;
use crate::model::wording::{counted, duration, some_of};
use crate::report::Hint;

/// Errors that go on for longer than this after an unwatched pod's last reply are not blamed on its stop.
const LONGEST_LAG: Duration = Duration::from_secs(15);

pub fn short_grace(evidence: &Evidence<'_>) -> Option<Hint> {
    let cuts = bursts::explained_by(evidence, |burst| burst.is_cut_in_flight(evidence));
    let longest = duration(cuts.iter().map(Burst::first_wait).max()?);
    let pods = stops::by_each_source(evidence)
        .iter()
        .map(|stops| names(stops, &cuts))
        .find(|names| !names.is_empty());
    let when = match pods {
        Some(pods) if has_pods(evidence) => format!("as old pods stopped ({pods})"),
        Some(versions) => format!("as {versions} stopped"),
        None if evidence.period.command_started.is_some() && cuts.iter().all(Burst::are_cut_together) => {
            "together".to_owned()
        }
        None => return None,
    };
    let requests = counted(cuts.iter().map(|cut| cut.errors.total()).sum(), "request", "requests");
    let seen = format!("{requests}, open for up to {longest}, got cut {when}, and new ones were served");
    if let Some(drain) = Drain::of(evidence).filter(Drain::explains_most_errors) {
        return drain.weakest().was_killed().then(|| of_killed_pods(&seen, &drain, evidence));
    }
    let cure = match has_pods(evidence) {
        true => {
            "Raise terminationGracePeriodSeconds above any preStop sleep plus the slowest request, and finish \
             open requests on SIGTERM"
        }
        false => "Let the old server finish its open requests before it is stopped",
    };
    Some(hint("short_grace", format!("{seen}: the grace period is too short. {cure}")))
}

fn of_killed_pods(seen: &str, drain: &Drain<'_>, evidence: &Evidence<'_>) -> Hint {
    let (stop, present) = (drain.weakest(), drain.present());
    let grace = duration(stop.settings().grace);
    let needed =
        drain.suggestion().map(|suggestion| suggestion.grace).filter(|&needed| needed > present.grace);
    let cure = match needed {
        Some(needed) => format!("Raise terminationGracePeriodSeconds to {}", needed.as_secs()),
        None if drain.is_cure_on_its_way() => NEXT_ROLLOUT.to_owned(),
        None => "On SIGTERM, take no new requests, and finish the open ones".to_owned(),
    };
    let message = format!("{seen}: the grace period of {grace} is too short. {cure}");
    patched(
        hint("short_grace", message),
        needed.and_then(|needed| Template::new(present).grace(needed).spec()),
        evidence,
    )
}

/// The hint for pods that are not watched, where only their last replies show when they stopped.
pub fn no_draining(evidence: &Evidence<'_>) -> Option<Hint> {
    let [stops, _] = stops::by_each_source(evidence);
    if Drain::of(evidence).is_some() || bursts::are_background(evidence, stops.iter().map(|stop| stop.span)) {
        return None;
    }
    let bursts = bursts::explained_by(evidence, |burst| follows_a_stop(burst, &stops, evidence));
    let pods = Some(names(&stops, &bursts)).filter(|names| !names.is_empty())?;
    if !has_pods(evidence) {
        let message = format!(
            "errors came just as {pods} stopped answering: traffic still reached a server that had quit. Take it \
             out of the balancer first, and let it finish its open requests"
        );
        return Some(hint("no_draining", message));
    }
    let mut message = format!(
        "errors came just as old pods stopped ({pods}): traffic still reached a pod that had quit. Their preStop \
         sleep is missing or too short: with -w, rollcheck measures how long it must be"
    );
    // A new pod that is sent traffic before it listens gives the same errors at the same time.
    let ends_a_burst = |at| bursts.iter().any(|burst| burst.sent.last.distance(at) <= NEARBY);
    if evidence.tally.pods.values().any(|pod| ends_a_burst(pod.span.first)) {
        message += ". New pods that are ready before they listen give the same errors";
    }
    Some(hint("no_draining", message))
}

fn follows_a_stop(burst: &Burst<'_>, stops: &[Stop<'_>], evidence: &Evidence<'_>) -> bool {
    let onset = Span { first: burst.sent.first, last: burst.span.first };
    // A burst that was under way before any pod stopped, or goes on long after, has another cause.
    stops.iter().any(|stop| overlap(reach(stop, burst), onset))
        && stops.iter().any(|stop| (stop.span.first - NEARBY..=stop.span.last + LONGEST_LAG).contains(&burst.sent.last))
        && burst.is_undelivered()
        && !burst.is_from_a_new_version(evidence)
        // If nothing answered afterwards, the pods had no successors, and draining would not have helped.
        && evidence.tally.last_reply() > Some(burst.sent.first + NEARBY)
}

/// The range of send times of requests that this stop could have made fail.
fn reach(stop: &Stop<'_>, burst: &Burst<'_>) -> Span {
    // An ingress that retries hides refused connections. Requests hang only later, once the pod's IP is gone.
    let lag = if burst.first_wait() >= NEARBY || stop.is_watched { INGRESS_LAG } else { NEARBY };
    Span { first: stop.span.first - NEARBY, last: stop.span.last + lag }
}

/// The names of the stops that coincide with any of the bursts.
fn names(stops: &[Stop<'_>], bursts: &[Burst<'_>]) -> String {
    let came_with = |stop: &Stop<'_>, burst: &Burst<'_>| {
        overlap(reach(stop, burst), Span { first: burst.sent.first, last: burst.span.last })
    };
    let stops = stops.iter().filter(|stop| bursts.iter().any(|burst| came_with(stop, burst)));
    some_of(stops.map(|stop| stop.name).collect::<BTreeSet<&Name>>())
}
