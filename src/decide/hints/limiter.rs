//! Requests that a rate limiter rejects.

use std::time::Duration;

use super::advice::hint;
use super::stops;
use crate::decide::bursts::{self, NEARBY};
use crate::decide::evidence::Evidence;
use crate::model::wording::{count, duration};
use crate::report::Hint;

/// Fewer errors, or a shorter burst, show no pattern.
const FEWEST_503S: u64 = 20;
const SHORTEST_BURST: Duration = Duration::from_secs(1);

pub fn rate_limited(evidence: &Evidence<'_>) -> Option<Hint> {
    let tally = evidence.tally;
    let limited = Some(tally.errors.with_status(429..=429)).filter(|&limited| limited > 0)?;
    let message = format!(
        "{} of {} requests got a 429, as from a rate limiter: {}, or exempt rollcheck from the limit",
        count(limited),
        count(tally.requests()),
        slow_down(evidence),
    );
    Some(hint("rate_limited", message))
}

/// nginx's rate limiter answers 503 by default. So does a failing backend; only a lower rate tells which.
pub fn intermittent_503(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { tally, timeline, .. } = evidence;
    let burst = bursts::all(evidence).next_back()?;
    let unavailable = burst.errors.with_status(503..=503);
    let is_steady = unavailable >= FEWEST_503S
        && 2 * unavailable > tally.errors.total()
        && burst.errors.by_label.is_empty()
        && burst.span.length() >= SHORTEST_BURST
        && tally.last_reply()? <= burst.span.last + NEARBY
        && timeline.outages.longest?.length() * 2 < burst.span.length();
    let is_before_any_stop = || {
        stops::by_each_source(evidence)
            .iter()
            .flatten()
            .all(|stop| stop.span.first > burst.span.first + NEARBY)
    };
    (is_steady && is_before_any_stop()).then(|| {
        let message = format!(
            "{} requests got a 503 between good replies, throughout the last {}. A rate limiter such as nginx's \
             does that, and so does one failing backend: {} to tell which",
            count(unavailable),
            duration(burst.span.length()),
            slow_down(evidence),
        );
        hint("intermittent_503", message)
    })
}

fn slow_down(Evidence { target, .. }: &Evidence<'_>) -> String {
    match target.load.rate {
        Some(rate) => format!("lower --rate from {rate} a second"),
        None => "lower --rate to a number of requests a second".to_owned(),
    }
}
