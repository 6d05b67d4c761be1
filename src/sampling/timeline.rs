//! When things happened to one cluster. Old history is coarsened, so its memory is bounded.

use std::collections::BTreeMap;
use std::time::Duration;

use super::batch::Batch;
use super::errors::Errors;
use super::outages::Outages;
use super::overflow::place_in;
use super::tally::Tally;
use crate::model::label::Name;
use crate::model::limits;
use crate::model::time::{Moment, Span};

const FIRST_SLOT_WIDTH: Duration = Duration::from_millis(250);
const MOST_SLOTS: usize = 200;
const MOST_BURSTS: usize = 50;
/// Errors closer together than this belong to one burst.
const BURST_GAP: Duration = Duration::from_secs(1);

/// Each label's count in each time slot, up to the label's latest slot.
pub type Series = BTreeMap<Name, Vec<u64>>;

#[derive(Clone, Debug)]
pub struct Timeline {
    start: Moment,
    pub slot_width: Duration,
    pub replies: Series,
    /// The sum of the latencies of the `replies` in each slot.
    pub latency_us: Series,
    /// The errors in each slot. Unlike a [`Series`], this has an entry for every slot.
    pub errors: Vec<u64>,
    pub label_errors: Series,
    pub bursts: Vec<Errors>,
    pub outages: Outages,
    /// Every request sent before this has ended.
    pub complete_until: Moment,
    /// First requests on new connections, by the slot in which they were sent. `failed_connections` counts
    /// those that failed.
    connections: Vec<u64>,
    failed_connections: Vec<u64>,
}

impl Timeline {
    pub fn new(start: Moment) -> Self {
        Self {
            start,
            slot_width: FIRST_SLOT_WIDTH,
            replies: Series::new(),
            latency_us: Series::new(),
            errors: Vec::new(),
            label_errors: Series::new(),
            bursts: Vec::new(),
            outages: Outages::new(start),
            complete_until: Moment::MAX,
            connections: Vec::new(),
            failed_connections: Vec::new(),
        }
    }

    /// Builds a timeline with one slot for each slice. A slice is its start and its tally, and lasts `width`.
    pub fn of_slices<'a>(
        start: Moment,
        width: Duration,
        slices: impl Iterator<Item = (Moment, &'a Tally)>,
        outages: Outages,
    ) -> Self {
        let mut timeline = Self { slot_width: width, outages, ..Self::new(start) };
        for (at, tally) in slices {
            let slot = timeline.slot(at + width / 2);
            for (label, totals) in &tally.labels {
                timeline.count_replies(slot, label, totals.latencies.count(), totals.latencies.total_us());
            }
            timeline.count_errors(slot, &tally.errors);
            if tally.errors.span.is_some() {
                timeline.add_to_bursts(&tally.errors);
            }
        }
        timeline
    }

    pub fn record(&mut self, batch: &Batch) {
        self.outages.record(&batch.streaks);
        self.complete_until = batch.complete_until;
        for measurement in &batch.measurements {
            let slot = self.slot(measurement.sent);
            for (counts, by) in
                [(&mut self.connections, true), (&mut self.failed_connections, measurement.error.is_some())]
            {
                counts.resize(counts.len().max(slot + 1), 0);
                counts[slot] += u64::from(by);
            }
        }
        for replies in &batch.labels {
            let (count, latency_us) =
                (replies.latencies_us.len(), replies.latencies_us.iter().copied().map(u64::from).sum());
            let slot = self.slot(replies.span.last);
            self.count_replies(slot, &replies.label, count as u64, latency_us);
        }
        if let Some(span) = batch.errors.span {
            let slot = self.slot(span.last);
            self.count_errors(slot, &batch.errors);
            self.add_to_bursts(&batch.errors);
        }
    }

    /// The good replies in the slots after the one that contains `at`. A batch is counted in the slot where
    /// it ends, so this may include up to one batch of earlier replies.
    pub fn replies_after(&self, at: Moment) -> u64 {
        self.replies.values().flat_map(|counts| counts.iter().skip(self.index(at) + 1)).sum()
    }

    /// Slides a window of at least `length` over `span`. Yields each window, its failed new connections, and
    /// all its new connections.
    pub fn connections_within(&self, span: Span, length: Duration) -> impl Iterator<Item = (Span, u64, u64)> {
        let slots = length.div_duration_f64(self.slot_width).ceil().max(1.0) as usize;
        let at = |slot: usize| self.start + self.slot_width * slot as u32;
        let end = self.index(span.last).min(self.connections.len());
        (self.index(span.first) + 1..(end + 1).saturating_sub(slots)).map(move |first| {
            let sum = |counts: &[u64]| counts[first..first + slots].iter().sum();
            (
                Span { first: at(first), last: at(first + slots) },
                sum(&self.failed_connections),
                sum(&self.connections),
            )
        })
    }

    /// Whether the last burst of errors is over.
    pub fn is_calm(&self, now: Moment) -> bool {
        let last_error = self.bursts.last().and_then(|burst| burst.span);
        !self.outages.is_ongoing && last_error.is_none_or(|span| now >= span.last + BURST_GAP)
    }

    fn index(&self, at: Moment) -> usize {
        at.since(self.start).div_duration_f64(self.slot_width) as usize
    }

    /// Returns the index of the slot that contains `at`, adding or widening slots as needed.
    fn slot(&mut self, at: Moment) -> usize {
        while self.index(at) >= MOST_SLOTS {
            self.slot_width *= 2;
            let series = [&mut self.replies, &mut self.latency_us, &mut self.label_errors];
            let plain = [&mut self.errors, &mut self.connections, &mut self.failed_connections];
            for counts in series.into_iter().flat_map(Series::values_mut).chain(plain) {
                *counts = counts.chunks(2).map(|pair| pair.iter().sum()).collect();
            }
        }
        let index = self.index(at);
        self.errors.resize(self.errors.len().max(index + 1), 0);
        index
    }

    fn count_replies(&mut self, slot: usize, label: &Name, replies: u64, latency_us: u64) {
        increase(&mut self.replies, label, slot, replies);
        increase(&mut self.latency_us, label, slot, latency_us);
    }

    fn count_errors(&mut self, slot: usize, errors: &Errors) {
        self.errors[slot] += errors.total();
        for (label, kinds) in &errors.by_label {
            increase(&mut self.label_errors, label, slot, kinds.total());
        }
    }

    fn add_to_bursts(&mut self, errors: &Errors) {
        match self.bursts.last_mut() {
            Some(burst) if gap(burst, errors) < BURST_GAP => burst.add(errors),
            _ => self.bursts.push(errors.clone()),
        }
        if self.bursts.len() > MOST_BURSTS {
            let closest = (1..self.bursts.len()).min_by_key(|&i| gap(&self.bursts[i - 1], &self.bursts[i]));
            if let Some(index) = closest {
                let later = self.bursts.remove(index);
                self.bursts[index - 1].add(&later);
            }
        }
    }
}

fn gap(earlier: &Errors, later: &Errors) -> Duration {
    earlier.span.zip(later.span).map_or(Duration::ZERO, |(earlier, later)| later.first.since(earlier.last))
}

fn increase(series: &mut Series, label: &Name, slot: usize, by: u64) {
    let counts = series.entry(place_in(series, label, limits::LABELS_PER_CLUSTER)).or_default();
    counts.resize(counts.len().max(slot + 1), 0);
    counts[slot] += by;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::failure::{Failure, Kind};
    use crate::sampling::batch::{Recorder, Reply};

    /// One request every 10 ms, in batches of ten.
    fn timeline(seconds: u64, fails: impl Fn(u64) -> bool) -> Timeline {
        let (mut timeline, mut recorder) = (Timeline::new(Moment::ZERO), Recorder::default());
        for millis in (0..seconds * 1000).step_by(10) {
            let now = Moment::ZERO + Duration::from_millis(millis);
            if fails(millis) {
                recorder.failure(Failure::new(Kind::Reset, ""), now, now);
            } else {
                recorder.reply(Reply {
                    label: "v1",
                    pod: None,
                    sent: now,
                    done: now,
                    latency: Duration::ZERO,
                });
            }
            if millis % 100 == 90 {
                timeline.record(&recorder.take(Vec::new(), now));
            }
        }
        timeline
    }

    #[test]
    fn an_outage_runs_from_the_last_good_reply_to_the_next() {
        let timeline = timeline(10, |millis| (2000..3500).contains(&millis) || millis == 7000);
        assert_eq!(timeline.outages.longest.unwrap().length(), Duration::from_millis(1510));
        assert_eq!(timeline.bursts.iter().map(Errors::total).collect::<Vec<_>>(), [150, 1]);
    }

    #[test]
    fn scattered_errors_are_no_long_outage() {
        let timeline = timeline(10, |millis| millis % 60 == 10);
        assert_eq!(timeline.outages.longest.unwrap().length(), Duration::from_millis(20));
    }

    #[test]
    fn an_hour_is_coarsened_and_nothing_is_lost() {
        let timeline = timeline(3600, |millis| millis % 5000 == 0);
        assert!(timeline.errors.len() <= MOST_SLOTS && timeline.bursts.len() <= MOST_BURSTS);
        assert_eq!(timeline.bursts.iter().map(Errors::total).sum::<u64>(), 720);
        assert_eq!(timeline.errors.iter().chain(&timeline.replies["v1"]).sum::<u64>(), 360_000);
    }
}
