//! Outages: periods in which requests failed and a cluster gave no good reply.

use super::batch::Streak;
use crate::model::time::{Moment, Span};

/// The cluster is down once a run of failures is less likely than this at the background error rate.
const BY_CHANCE: f64 = 1e-4;
/// The background error rate is estimated over about this many recent requests.
const RECENT_REQUESTS: f64 = 2000.0;

#[derive(Clone, Copy, Debug)]
pub struct Outages {
    /// The longest outage. One runs from a good reply to the next or, while it lasts, to the latest failure.
    pub longest: Option<Span>,
    /// The time of the latest good reply or, before the first, the start of probing.
    pub last_good: Moment,
    /// Whether a request has failed since `last_good`.
    pub is_ongoing: bool,
    /// How many of the failures since `last_good` were sent after the latest successful request.
    pub latest_failures: u64,
    /// The good replies since the cluster was last down. `None` if it never was.
    pub replies_since_down: Option<u64>,
    /// The failed requests since `last_good`.
    failures: u64,
    /// The background error rate, as decaying counts of failures and requests while the cluster was up.
    scattered: (f64, f64),
}

impl Outages {
    pub fn new(start: Moment) -> Self {
        Self {
            longest: None,
            last_good: start,
            is_ongoing: false,
            latest_failures: 0,
            replies_since_down: None,
            failures: 0,
            scattered: (1.0, 2.0),
        }
    }

    pub fn record(&mut self, streaks: &[Streak]) {
        for streak in streaks {
            if self.is_ongoing || !streak.good {
                let end = if streak.good { streak.span.first } else { streak.span.last };
                let outage = Span { first: self.last_good, last: end };
                self.longest = self.longest.into_iter().chain([outage]).max_by_key(|span| span.length());
            }
            self.is_ongoing = !streak.good;
            if streak.good {
                self.end_failures(streak.requests);
                self.last_good = self.last_good.max(streak.span.last);
            } else {
                self.latest_failures += streak.latest_failures;
                self.failures += streak.requests;
            }
        }
    }

    pub fn is_down(&self) -> bool {
        let (failures, requests) = self.scattered;
        // One error never means down. Otherwise a tolerated error at the very end would decide the verdict.
        self.latest_failures > 1 && (failures / requests).powf(self.latest_failures as f64) < BY_CHANCE
    }

    fn end_failures(&mut self, replies: u64) {
        // Count an outage as one background error, or it would raise the rate enough to hide the next outage.
        let failures = if self.is_down() { 1.0 } else { self.failures as f64 };
        let earlier_replies = if self.is_down() { Some(0) } else { self.replies_since_down };
        self.replies_since_down = earlier_replies.map(|earlier| earlier + replies);
        let requests = self.scattered.1 + failures + replies as f64;
        let fading = (RECENT_REQUESTS / requests).min(1.0);
        self.scattered = ((self.scattered.0 + failures) * fading, requests * fading);
        (self.failures, self.latest_failures) = (0, 0);
    }
}
