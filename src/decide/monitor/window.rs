//! One cluster's recent traffic. Whatever is older than the window is forgotten.

use std::collections::VecDeque;
use std::time::Duration;

use crate::decide::limits::measured::Measured;
use crate::decide::shares::sequential_test::Traffic;
use crate::model::label::Name;
use crate::model::limits;
use crate::model::time::{Moment, Span};
use crate::sampling::batch::{Batch, Measurement, Sample};
use crate::sampling::outages::Outages;
use crate::sampling::tally::Tally;
use crate::sampling::timeline::Timeline;

const SLICES: u32 = 30;

/// The totals of the traffic in some interval.
#[derive(Debug, Default)]
pub struct Totals {
    pub tally: Tally,
    /// Filled only as a slice leaves the window. Histograms in every slice would double an idle target's memory.
    pub measured: Measured,
    /// The longest outage that ended in the interval, or was still going on at its end.
    pub longest_outage: Option<Span>,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.tally.add(&other.tally);
        self.measured.add(&other.measured);
        let outages = self.longest_outage.into_iter().chain(other.longest_outage);
        self.longest_outage = outages.max_by_key(|outage| outage.length());
    }
}

#[derive(Debug)]
pub struct Slice {
    start: Moment,
    /// When its last error was recorded, which is a little after it happened.
    last_error_at: Option<Moment>,
    pub totals: Totals,
}

impl Slice {
    /// Whether the slice's last error was recorded at or after `moment`. With no error, its start is used.
    pub fn is_news_since(&self, moment: Moment) -> bool {
        self.last_error_at.unwrap_or(self.start) >= moment
    }
}

#[derive(Debug)]
pub struct Window {
    length: Duration,
    /// A slice is dropped only when all of it is too old, so an error counts for at least the whole window.
    slices: VecDeque<Slice>,
    samples: VecDeque<Sample>,
    measurements: VecDeque<Measurement>,
    outages: Outages,
    /// The last version that was the only one to answer in a whole window.
    pub last_alone: Option<Name>,
    /// The measurements of the last window in which only one version answered.
    pub before_the_canary: Measured,
}

impl Window {
    pub fn new(length: Duration, start: Moment) -> Self {
        Self {
            length,
            slices: VecDeque::new(),
            samples: VecDeque::new(),
            measurements: VecDeque::new(),
            outages: Outages::new(start),
            last_alone: None,
            before_the_canary: Measured::default(),
        }
    }

    /// `on_expiry` gets each slice that leaves.
    pub fn record(&mut self, batch: Batch, now: Moment, mut on_expiry: impl FnMut(&Slice)) {
        let (width, oldest) = (self.slice_width(), now - self.length);
        let start = Moment::ZERO + width.mul_f64(now.elapsed().div_duration_f64(width).floor());
        if self.slices.back().is_none_or(|slice| slice.start < start) {
            if let Some(label) = self.only_label().cloned() {
                (self.last_alone, self.before_the_canary) = (Some(label), Measured::default());
                self.measurements.iter().for_each(|measurement| self.before_the_canary.record(measurement));
            }
            self.slices.push_back(Slice { start, last_error_at: None, totals: Totals::default() });
            self.outages.longest = None;
        }
        self.outages.record(&batch.streaks);
        if let Some(slice) = self.slices.back_mut() {
            slice.last_error_at = batch.errors.span.map(|_| now).or(slice.last_error_at);
            slice.totals.tally.record(&batch);

            slice.totals.longest_outage = self.outages.longest;
        }
        self.measurements.extend(batch.measurements);
        self.measurements.drain(..self.measurements.len().saturating_sub(limits::SAMPLES_IN_A_WINDOW));
        while let Some(mut slice) = self.slices.pop_front_if(|slice| slice.start + width < oldest) {
            let end = slice.start + width;
            while let Some(measurement) = self.measurements.pop_front_if(|measurement| measurement.sent < end)
            {
                slice.totals.measured.record(&measurement);
            }
            on_expiry(&slice);
        }

        self.samples.extend(batch.samples);
        self.samples.drain(..self.samples.len().saturating_sub(limits::SAMPLES_IN_A_WINDOW));
        while self.samples.pop_front_if(|sample| sample.opened < oldest).is_some() {}

        shrink_if_mostly_empty(&mut self.samples);
        shrink_if_mostly_empty(&mut self.measurements);
    }

    /// The total of the slices that began at or after `since`.
    pub fn tally(&self, since: Moment) -> Tally {
        let mut total = Tally::default();
        self.slices
            .iter()
            .filter(|slice| slice.start >= since)
            .for_each(|slice| total.add(&slice.totals.tally));
        total
    }

    pub fn measurements(&self, since: Moment) -> impl Iterator<Item = &Measurement> {
        self.measurements.iter().filter(move |measurement| measurement.sent >= since)
    }

    /// The tally of each slice, oldest first.
    pub fn tallies(&self) -> impl Iterator<Item = &Tally> {
        self.slices.iter().map(|slice| &slice.totals.tally)
    }

    pub fn timeline(&self) -> Timeline {
        let start = self.slices.front().map_or(Moment::ZERO, |slice| slice.start);
        let outages = self.slices.iter().filter_map(|slice| slice.totals.longest_outage);
        let within = outages.map(|outage| Span { first: outage.first.max(start), ..outage });
        let mut outages = self.outages;
        outages.longest = within.max_by_key(|outage| outage.length());
        let slices = self.slices.iter().map(|slice| (slice.start, &slice.totals.tally));
        Timeline::of_slices(start, self.slice_width(), slices, outages)
    }

    /// `pods` is how many have answered in the window.
    pub fn traffic(&self, since: Moment, pods: usize) -> Traffic<'_> {
        let labels = self.tallies().flat_map(|tally| &tally.labels);
        let labels =
            labels.flat_map(|(label, totals)| [(label, totals.sent.first), (label, totals.sent.last)]);
        Traffic {
            labels: labels.filter(|&(_, sent)| sent >= since).collect(),
            samples: self.samples.iter().filter(|sample| sample.opened >= since).collect(),
            pods,
        }
    }

    fn only_label(&self) -> Option<&Name> {
        let mut labels = self.tallies().flat_map(|tally| tally.labels.keys());
        labels.next().filter(|&first| labels.all(|label| label == first))
    }

    fn slice_width(&self) -> Duration {
        (self.length / SLICES).max(Duration::from_millis(1))
    }
}

/// Frees the capacity that a target needed at its full rate, once it is idle again.
fn shrink_if_mostly_empty<T>(queue: &mut VecDeque<T>) {
    if queue.capacity() > 4 * queue.len().max(64) {
        queue.shrink_to(2 * queue.len());
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    /// Records that many samples and measurements in each second. Returns the capacities of both queues.
    fn record(window: &mut Window, seconds: Range<u32>, per_second: usize) -> [usize; 2] {
        for now in seconds.map(|second| Moment::from_secs(second.into())) {
            let sample = Sample { opened: now, ended: now, labels: vec!["v1".into()] };
            let measurement =
                Measurement { sent: now, label: None, error: None, latency_us: 1, service_us: 1 };
            let (samples, measurements) = (vec![sample; per_second], vec![measurement; per_second]);
            window.record(Batch { samples, measurements, ..Batch::default() }, now, |_| {});
        }
        [window.samples.capacity(), window.measurements.capacity()]
    }

    #[test]
    fn a_window_frees_its_memory_once_the_target_is_idle_again() {
        let mut window = Window::new(Duration::from_mins(1), Moment::ZERO);
        let (busy, idle) = (record(&mut window, 0..60, 90), record(&mut window, 60..180, 2));
        assert!(busy.iter().all(|&capacity| capacity >= 5400), "{busy:?}");
        assert!(idle.iter().all(|&capacity| capacity < 500), "{idle:?}");
    }
}
