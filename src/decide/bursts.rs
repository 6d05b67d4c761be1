//! Bursts of errors, and what their kinds and timing show.

use std::time::Duration;

use crate::decide::evidence::Evidence;
use crate::model::failure::Kind;
use crate::model::time::Span;
use crate::sampling::errors::Errors;

/// Two events this close together may have one cause.
pub const NEARBY: Duration = Duration::from_secs(1);
/// How long an ingress takes to follow a change of endpoints: ingress-nginx needs up to 4.3 s.
pub const INGRESS_LAG: Duration = Duration::from_secs(5);
/// How long after a pod's process has ended the kubelet may remove the pod.
pub const REMOVAL_LAG: Duration = Duration::from_secs(3);
/// When a process is killed, all its connections are seen to close within this time.
pub const AT_ONCE: Duration = Duration::from_millis(100);
/// A request that was open this long before it failed was being served. A refusal comes sooner.
const SLOW: Duration = Duration::from_millis(200);
/// The kinds of error in which a connection closed before its reply was complete.
pub const CUTS: [Kind; 3] = [Kind::Reset, Kind::Closed, Kind::StaleConnection];

#[derive(Clone, Copy)]
pub struct Burst<'a> {
    pub errors: &'a Errors,
    /// When its requests failed.
    pub span: Span,
    /// When its requests were sent.
    pub sent: Span,
}

pub fn all<'a>(evidence: &Evidence<'a>) -> impl DoubleEndedIterator<Item = Burst<'a>> + use<'a> {
    let bursts = evidence.timeline.bursts.iter();
    bursts.filter_map(|errors| Some(Burst { errors, span: errors.span?, sent: errors.sent? }))
}

/// The last burst, if no good reply has followed it.
pub fn ongoing<'a>(evidence: &Evidence<'a>) -> Option<Burst<'a>> {
    all(evidence).next_back().filter(|_| evidence.timeline.outages.is_ongoing)
}

/// The bursts for which `fits` is true, provided that they contain most errors. Otherwise none, because in a
/// long run some burst fits any cause by chance.
pub fn explained_by<'a>(evidence: &Evidence<'a>, fits: impl Fn(&Burst<'a>) -> bool) -> Vec<Burst<'a>> {
    // Leave out 429s, which have their own hint.
    let unexplained = |errors: &Errors| errors.total() - errors.with_status(429..=429);
    let bursts: Vec<Burst<'a>> = all(evidence).filter(fits).collect();
    let explained: u64 = bursts.iter().map(|burst| unexplained(burst.errors)).sum();
    if 2 * explained > unexplained(&evidence.tally.errors) { bursts } else { Vec::new() }
}

/// Whether the errors are unrelated to the `stops`: they began earlier, came in several bursts while no pod
/// was stopping, and had about the same rate while pods were.
pub fn are_background(evidence: &Evidence<'_>, stops: impl Iterator<Item = Span>) -> bool {
    let Some(stops) = stops.reduce(|mut all, stop| {
        all.cover(stop);
        all
    }) else {
        return false;
    };
    let during =
        Span { first: stops.first - AT_ONCE * 3, last: (stops.last + INGRESS_LAG).min(evidence.now) };
    let (inside, outside): (Vec<_>, Vec<_>) = all(evidence).partition(|burst| overlap(burst.span, during));
    let rate = |bursts: &[Burst<'_>], time: Duration| {
        bursts.iter().map(|burst| burst.errors.total()).sum::<u64>() as f64 / time.max(NEARBY).as_secs_f64()
    };
    let rest = evidence.now.since(evidence.period.start).saturating_sub(during.length());
    let ratio = rate(&inside, during.length()) / rate(&outside, rest);
    outside.len() > 1 && outside[0].span.last < during.first && (1.0 / 3.0..=3.0).contains(&ratio)
}

pub fn slowest_reply(Evidence { tally, .. }: &Evidence<'_>) -> Duration {
    tally.labels.values().filter_map(|totals| totals.latencies.quantile(1.0)).max().unwrap_or_default()
}

impl Burst<'_> {
    pub fn is_mostly(&self, errors: u64) -> bool {
        2 * errors > self.errors.total()
    }

    /// How long its oldest request had been waiting when the burst began.
    pub fn first_wait(&self) -> Duration {
        self.span.first.since(self.sent.first)
    }

    /// How many of its requests got no reply, or a gateway error that says the backend gave none.
    pub fn undelivered(&self) -> u64 {
        let errors = self.errors;
        let unconnected = errors.of_kinds(&[Kind::Refused, Kind::Connect, Kind::Tls, Kind::Timeout]);
        // 520 to 524 are Cloudflare's gateway errors. A gRPC failure has no HTTP status.
        let gateways = errors.with_status(502..=504) + errors.with_status(520..=524);
        let grpc = errors.by_kind.get(Kind::Status).saturating_sub(errors.with_status(..));
        unconnected + errors.of_kinds(&CUTS) + gateways + grpc + errors.undelivered_assets
    }

    pub fn is_undelivered(&self) -> bool {
        self.is_mostly(self.undelivered())
    }

    /// How many of its replies name a version other than the one that served first.
    pub fn of_new_versions(&self, Evidence { tally, .. }: &Evidence<'_>) -> u64 {
        let oldest = tally.labels.iter().min_by_key(|(_, totals)| totals.span.first).map(|(label, _)| label);
        let newer = self.errors.by_label.iter().filter(|(label, _)| Some(*label) != oldest);
        newer.map(|(_, kinds)| kinds.total()).sum()
    }

    pub fn is_from_a_new_version(&self, evidence: &Evidence<'_>) -> bool {
        self.is_mostly(self.of_new_versions(evidence))
    }

    /// Whether its requests were being served when they failed, and those sent afterwards did not fail.
    pub fn is_cut_in_flight(&self, evidence: &Evidence<'_>) -> bool {
        let Self { errors, span, sent } = self;
        let has_given_up = errors.by_kind.get(Kind::Timeout) + errors.with_status(504..=504) > 0;
        // The times of a page load cover several requests, so they do not show how long one was open.
        let is_of_page_loads = self.is_mostly(errors.by_kind.get(Kind::Asset));
        let is_broken_off = self.is_undelivered()
            && !has_given_up
            && !is_of_page_loads
            && !self.is_from_a_new_version(evidence);
        // A gateway's time-out on a vanished pod also takes seconds, but is far slower than good replies.
        let is_as_slow_as_replies = self.first_wait() <= slowest_reply(evidence).mul_f64(1.25);
        let was_being_served = self.is_mostly(errors.mid_reply.total())
            || (is_as_slow_as_replies && (self.are_cut_together() || errors.total() == 1));
        // The second condition covers a burst that contains the cuts of several pods.
        let spares_later_requests = sent.last <= span.first + AT_ONCE || sent.last + SLOW <= span.last;
        is_broken_off
            && self.first_wait() >= SLOW
            && was_being_served
            && spares_later_requests
            && evidence.tally.labels.values().any(|totals| totals.sent.last > span.first)
    }

    /// Whether requests of different ages failed at the same time. Only a stop does that: a slow gateway or a
    /// proxy's time-out fails each request at the same age.
    pub fn are_cut_together(&self) -> bool {
        self.sent.length() >= self.span.length() + AT_ONCE
    }
}

pub fn overlap(one: Span, other: Span) -> bool {
    one.first <= other.last && other.first <= one.last
}
