//! Errors as watched pods stop, explained by a preStop hook that is missing, too short, failing or cut off.

use std::collections::BTreeSet;

use super::advice::{NEXT_ROLLOUT, hint};
use super::patch::{Template, patched};
use crate::decide::drain::stops::Stop;
use crate::decide::drain::{Drain, Suggestion};
use crate::decide::evidence::Evidence;
use crate::model::pod_settings::PreStop;
use crate::model::replica::StopReason;
use crate::model::wording::{counted, duration, some_of};
use crate::report::Hint;

pub fn pre_stop(evidence: &Evidence<'_>) -> Option<Hint> {
    let drain = Drain::of(evidence).filter(Drain::explains_most_errors)?;
    let pods = some_of(drain.blamed().map(|stop| &stop.pod.name).collect::<BTreeSet<_>>());
    if !drain.tied().any(|spell| spell.shows_a_lag(&drain.stops, evidence)) {
        let message = format!(
            "requests were cut as pods quit after their preStop sleep ({pods}), and none was sent to them later: \
             on SIGTERM, finish open requests and close idle connections before exiting"
        );
        return Some(hint("no_draining", message));
    }
    let (cause, fault) = fault(drain.weakest());
    let stops = counted(drain.stops.len() as u64, "stop", "stops");
    let bound = if drain.is_cut_short() { "at least" } else { "up to" };
    let mut message = format!(
        "requests kept reaching {} pods for {bound} {} ({stops}), and {fault} ({pods}). ",
        described(drain.weakest().reason),
        duration(drain.lag()?),
    );
    let (present, suggestion) = (drain.present(), drain.suggestion());
    if suggestion.is_none() && !drain.is_cure_on_its_way() {
        return Some(hint("no_draining", message + &early_exit(&drain)?));
    }
    let mut template = Template::new(present);
    message += &match (suggestion, drain.is_cure_on_its_way()) {
        (None, _) => NEXT_ROLLOUT.to_owned(),
        (Some(suggestion), true) => {
            format!("The new pods do better, but not by enough. {}", cure(&drain, suggestion))
        }
        (Some(suggestion), false) => cure(&drain, suggestion),
    };
    // An unreadable hook cannot be patched, and a longer grace period alone would fix nothing.
    if let Some(suggestion) = suggestion.filter(|_| present.sleep().is_some()) {
        template = template.draining(suggestion, drain.is_hook_broken());
    }
    // A pod is told to stop as its successor gets ready, so the two faults can look alike.
    if !present.has_readiness_probe && drain.tied().any(|spell| spell.follows_an_unprobed_pod(evidence)) {
        message += ". New pods have no readiness probe, which gives the same errors: add one too";
        template = template.readiness_probe(drain.weakest().pod.port);
    }
    if drain.is_cut_short() {
        message += ". Requests were still failing when probing ended, so the lag may be longer";
    }
    Some(patched(hint(cause, message), template.spec(), evidence))
}

/// Explains errors from pods whose sleep is long enough. `None` unless one of them was gone before it ended.
fn early_exit(drain: &Drain<'_>) -> Option<String> {
    let mut lives = drain.blamed().filter_map(|stop| Some((stop.gone_at?.since(stop.at), stop.hold())));
    let (life, _) = lives.find(|(life, hold)| life < hold)?;
    Some(format!(
        "That is long enough, but a pod was gone in {}: it was deleted with a shorter grace period, or its \
         process ended during the sleep",
        duration(life)
    ))
}

fn fault(stop: &Stop<'_>) -> (&'static str, String) {
    let settings = stop.settings();
    let (life, grace) = (duration(stop.ended_by().since(stop.at)), duration(settings.grace));
    match settings.sleep().map(|sleep| (sleep, duration(sleep))) {
        _ if settings.pre_stop == PreStop::Absent => ("no_draining", "they have no preStop hook".to_owned()),
        None => ("short_pre_stop", "their preStop hook ends sooner".to_owned()),
        Some((_, sleep)) if stop.has_broken_hook() => (
            "broken_pre_stop",
            format!("their preStop hook fails: it is to sleep for {sleep}, yet a pod was gone in {life}"),
        ),
        Some((length, sleep)) if length > settings.grace => {
            ("short_grace", format!("their grace period of {grace} cuts off their preStop sleep of {sleep}"))
        }
        Some((_, sleep)) => ("short_pre_stop", format!("they sleep for {sleep}")),
    }
}

fn cure(drain: &Drain<'_>, Suggestion { sleep, grace }: Suggestion) -> String {
    let (present, seconds) = (drain.present(), sleep.as_secs());
    let hook = match present.sleep() {
        _ if drain.is_hook_broken() => {
            Some(format!("The image may have no `sleep`: use Kubernetes' own sleep action, for {seconds}s"))
        }
        None => Some(format!("Make the hook last {seconds}s")),
        Some(_) if present.pre_stop == PreStop::Absent => Some(format!("Add a preStop sleep of {seconds}s")),
        Some(length) => (length < sleep).then(|| format!("Raise the preStop sleep to {seconds}s")),
    };
    let raise = format!("terminationGracePeriodSeconds to {}", grace.as_secs());
    match hook {
        Some(hook) if grace > present.grace => format!("{hook}, and raise {raise}"),
        Some(hook) => hook,
        None => format!("Raise {raise}"),
    }
}

fn described(reason: Option<StopReason>) -> &'static str {
    match reason {
        Some(StopReason::Deleted) => "deleted",
        Some(StopReason::Evicted) => "evicted",
        Some(StopReason::Preempted) => "preempted",
        _ => "stopping",
    }
}
