//! Requests that all fail alike, because they are not what the server expects.

use std::ops::RangeBounds;

use super::advice::{hint, is_held};
use crate::decide::bursts;
use crate::decide::evidence::Evidence;
use crate::model::failure::Kind;
use crate::model::plan::TargetSpec;
use crate::model::wording::{count, counted, duration, shell_word, some_of};
use crate::report::Hint;

pub fn wrong_host(evidence: &Evidence<'_>) -> Option<Hint> {
    let url = &evidence.target.cluster.url;
    let status = only_statuses(evidence, 404..=404).or_else(|| only_statuses(evidence, 421..=421))?;
    let message = format!(
        "every reply was a {status}: nothing serves path {} for Host {}. Check the path, and that --host is a \
         host that the server or its routes know",
        url.path.path(),
        url.host,
    );
    Some(hint("wrong_host", message))
}

pub fn wrong_path(Evidence { target, tally, .. }: &Evidence<'_>) -> Option<Hint> {
    let (_, example) = tally.errors.examples.first()?;
    (tally.errors.by_kind.get(Kind::NoLabel) == tally.requests()).then(|| {
        let (path, detail) = (target.cluster.url.path.path(), &example.detail);
        hint(
            "wrong_path",
            format!("the path {path} answers, but never with a label: check --path and --label. {detail}"),
        )
    })
}

pub fn wrong_method(evidence: &Evidence<'_>) -> Option<Hint> {
    let (method, path) = (&evidence.target.request.method, evidence.target.cluster.url.path.path());
    only_statuses(evidence, 405..=405)?;
    let message =
        format!("every reply was a 405: {path} does not take {method}. Choose another --method or path");
    Some(hint("wrong_method", message))
}

pub fn redirect(evidence: &Evidence<'_>) -> Option<Hint> {
    let statuses = only_statuses(evidence, 301..=303).or_else(|| only_statuses(evidence, 307..=308))?;
    let (_, example) = evidence.tally.errors.examples.first()?;
    let message = format!(
        "every reply was a redirect ({}), and none is followed: probe the address that it leads to or, if the \
         redirect is what should be tested, add {statuses} to --ok-status",
        example.detail,
    );
    Some(hint("redirect", message))
}

pub fn denied(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { target, tally, timeline, .. } = evidence;
    let errors = bursts::ongoing(evidence)?.errors;
    let (unauthorised, forbidden) = (errors.with_status(401..=401), errors.with_status(403..=403));
    let has_answered = tally.replies() > 0;
    if unauthorised + forbidden < errors.total() || (has_answered && !timeline.outages.is_down()) {
        return None;
    }
    let cure = match (sends_credentials(target), has_answered) {
        (true, false) => "the credentials that were sent are not accepted for this request",
        (true, true) => "the credentials may have expired, or the rules of access changed",
        (false, true) => "the rules of access changed, or a firewall has begun to block the probes",
        (false, false) if forbidden == 0 => "send credentials with --bearer-file or --header",
        (false, false) => "send credentials with --bearer-file or --header, or have this address allowed",
    };
    let statuses = some_of(errors.by_status.keys().map(u16::to_string));
    let since = match has_answered {
        true => format!("after {}, ", counted(tally.replies(), "good reply", "good replies")),
        false => String::new(),
    };
    let own = evidence.workload_state.ready().find_map(|pod| pod.settings.probe_path.as_deref());
    let other_path = match own.filter(|own| *own != target.cluster.url.path.path()) {
        _ if has_answered || sends_credentials(target) => String::new(),
        Some(own) => format!("; or probe the pod's own probe path with --path {}", shell_word(own)),
        None => "; or probe a --path that needs none".to_owned(),
    };
    Some(hint("denied", format!("{since}every request got a {statuses}: {cure}{other_path}")))
}

fn sends_credentials(TargetSpec { cluster, request, .. }: &TargetSpec) -> bool {
    let holds_one =
        |name: &str| ["auth", "cookie", "key", "secret", "token"].iter().any(|word| name.contains(word));
    request.bearer.is_some()
        || cluster.url.authorization.is_some()
        || request.headers.keys().any(|name| holds_one(name.as_str()))
}

pub fn endless_reply(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { target, tally, .. } = evidence;
    let unfinished = tally.errors.mid_reply.get(Kind::Timeout);
    (tally.replies() == 0 && 2 * unfinished > tally.requests() && !is_held(evidence)).then(|| {
        let message = format!(
            "{} of {} replies began, and none ended within {}: add --stream if they are not meant to end, or \
             else raise --request-timeout",
            count(unfinished),
            count(tally.requests()),
            duration(target.request.timeout),
        );
        hint("endless_reply", message)
    })
}

/// The statuses received, if every request got one in `range`.
fn only_statuses(Evidence { tally, .. }: &Evidence<'_>, range: impl RangeBounds<u16>) -> Option<String> {
    let statuses = tally.errors.by_status.keys().map(u16::to_string);
    (tally.errors.with_status(range) == tally.requests()).then(|| statuses.collect::<Vec<_>>().join(","))
}
