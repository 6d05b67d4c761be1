//! Detects a share that has crossed its band and left it on the far side from where it began.
//!
//! Any other wrong split may be a rollout in progress, but this cannot. `docs/methods.md` explains the
//! method.

use super::checkpoints::Checkpoints;
use super::counts::SampleCounts;
use super::criteria::{self, SplitCriteria};
use super::sequential_test::{Excursion, REPLIES_BETWEEN_LOOKS, Traffic};
use crate::model::label::UNKNOWN_POD;
use crate::model::split::Group;
use crate::model::time::{Moment, Span};
use crate::stats::Observations;

#[derive(Clone, Copy, Debug)]
enum Edge {
    Upper(f64),
    Lower(f64),
}

#[derive(Clone, Debug)]
struct Limit {
    group: Group,
    began: f64,
    edge: Edge,
}

#[derive(Clone, Debug)]
pub struct Overshoot {
    pub excursion: Excursion,
    /// The group's share before the command.
    pub began: f64,
}

#[derive(Clone, Debug)]
pub struct OvershootTest {
    pub criteria: SplitCriteria,
    limits: Vec<Limit>,
    /// The alpha of one test. Each limit has two tests: of where its share began, and of where it is now.
    alpha: f64,
    since: Moment,
    counts: SampleCounts,
    checkpoints: Checkpoints,
    /// The overshoot, once found. It is never cleared.
    pub found: Option<Overshoot>,
}

impl OvershootTest {
    /// `before` is the traffic up to `since`, when the command starts.
    pub fn new(criteria: SplitCriteria, before: &SampleCounts, since: Moment) -> Self {
        let alpha = criteria.fail_alpha() / (4 * criteria.bands().count()) as f64;
        let mut limits = Vec::new();
        for (group, lower, upper) in criteria.bands() {
            let shares = before.of(group);
            let Some((began, (least, most))) = shares.mean().zip(shares.interval(alpha)) else { continue };
            // The true share may have begun beyond the band, so move the edge past its initial confidence
            // interval.
            let edges = [
                (began <= upper).then_some(Edge::Upper(upper.max(most))),
                (began >= lower).then_some(Edge::Lower(lower.min(least))),
            ];
            limits.extend(edges.into_iter().flatten().map(|edge| Limit {
                group: group.clone(),
                began,
                edge,
            }));
        }
        let mut checkpoints = Checkpoints::default();
        checkpoints.push(since, 0, 0, vec![Observations::default(); limits.len()]);
        Self { criteria, limits, alpha, since, counts: SampleCounts::default(), checkpoints, found: None }
    }

    pub fn observe(&mut self, traffic: &Traffic<'_>) {
        for sample in &traffic.samples {
            // A pod that the watch has not reported yet may be of any version.
            let is_unknown = sample.labels.iter().any(|label| &**label == UNKNOWN_POD);
            if sample.opened < self.since || is_unknown || self.found.is_some() {
                continue;
            }
            self.counts.add(sample, Some(&self.criteria.split));
            let last_look = self.checkpoints.latest().map_or(0, |latest| latest.replies);
            if self.counts.replies >= last_look + REPLIES_BETWEEN_LOOKS {
                self.look(sample.opened, traffic.pods);
            }
        }
    }

    /// Tests the traffic since each checkpoint by itself, as shares may move only late in a command.
    fn look(&mut self, now: Moment, pods: usize) {
        let whole: Vec<Observations> = self.limits.iter().map(|limit| self.counts.of(&limit.group)).collect();
        let replies = self.counts.replies;
        let long_enough = self
            .checkpoints
            .newest_first()
            .filter(|old| replies - old.replies >= criteria::least_replies(pods));
        let overshoots = long_enough.flat_map(|old| {
            let alpha = self.alpha * criteria::part_for_attempt(old.number);
            self.limits.iter().zip(&whole).zip(&old.shares).filter_map(move |((limit, whole), earlier)| {
                let shares = whole.without(earlier);
                let is_beyond = match limit.edge {
                    Edge::Upper(edge) => shares.show_above(edge, alpha),
                    Edge::Lower(edge) => shares.show_below(edge, alpha),
                };
                let span = Span { first: old.at, last: now };
                let excursion = Excursion { group: limit.group.clone(), shares, span, is_whole: false };
                is_beyond.then_some(Overshoot { excursion, began: limit.began })
            })
        });
        // Report the version that began smallest: it is the new one, and usually the cause.
        self.found = overshoots.min_by(|a, b| a.began.total_cmp(&b.began));
        self.checkpoints.push(now, replies, pods, whole);
    }
}
