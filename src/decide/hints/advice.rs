//! Wording and conditions that all hints share.

use crate::decide::evidence::Evidence;
use crate::report::Hint;

/// The advice for a release that fixes the cause of its own errors.
pub const NEXT_ROLLOUT: &str = "This release adds the cure, but the old pods stopped without it: keep it, and the next rollout should pass";

/// `cause` is a stable identifier: never rename one, and list each in `docs/reference/hints.md`.
pub fn hint(cause: &str, message: String) -> Hint {
    Hint { cause: cause.to_owned(), message, patch: None }
}

/// Whether Kubernetes advice applies: pods are watched or reached through the API, or replies name them.
pub fn has_pods(Evidence { target, tally, .. }: &Evidence<'_>) -> bool {
    target.cluster.pods.is_some() || target.cluster.forward.is_some() || !tally.pods.is_empty()
}

/// Whether the address could be a tunnel that the user opened.
pub fn is_local_port(Evidence { target, .. }: &Evidence<'_>) -> bool {
    target.cluster.url.is_loopback() && target.cluster.forward.is_none() && target.request.proxy.is_none()
}

pub fn describe_pod(Evidence { target, .. }: &Evidence<'_>) -> &'static str {
    // Karmada's control plane has no pods for kubectl to describe.
    match target.cluster.kubernetes.as_ref().and_then(|kubernetes| kubernetes.karmada.as_ref()) {
        Some(_) => "`kubectl describe pod` in the member",
        None => "`kubectl describe pod`",
    }
}

pub fn is_held(Evidence { target, .. }: &Evidence<'_>) -> bool {
    target.request.is_stream || target.cluster.url.is_websocket
}
