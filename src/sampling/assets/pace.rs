//! Keeps one target's page loads, and its requests for assets, within their limits.

use std::collections::VecDeque;
use std::time::Duration;

use crate::model::limits::{ASSET_REQUESTS_A_SECOND, PAGE_LOADS_A_SECOND};
use crate::model::time::Moment;

const SECOND: Duration = Duration::from_secs(1);
const IDLE_GAP: Duration = Duration::from_secs(5);
/// Keeps hanging assets from piling up connections.
const MOST_OPEN_LOADS: usize = 3;

#[derive(Debug, Default)]
pub struct LoadPace {
    pub is_idle: bool,
    last_load: Option<Moment>,
    /// How many assets the latest load asked for. The next is likely to need as many.
    pub load_size: usize,
    open_loads: usize,
    /// When the latest requests for assets were sent, newest first.
    requests: VecDeque<Moment>,
}

impl LoadPace {
    /// Begins a load if one is due and all its requests can go at once, as a browser's would.
    pub fn begin_load(&mut self, now: Moment) -> bool {
        let gap = if self.is_idle { IDLE_GAP } else { SECOND / PAGE_LOADS_A_SECOND };
        let is_due = self.open_loads < MOST_OPEN_LOADS
            && self.last_load.is_none_or(|last| now >= last + gap)
            && now >= self.room_for(self.load_size);
        if is_due {
            (self.last_load, self.open_loads) = (Some(now), self.open_loads + 1);
        }
        is_due
    }

    pub fn end_load(&mut self) {
        self.open_loads -= 1;
    }

    /// Books one request for an asset, and returns when it may be sent.
    pub fn book_request(&mut self, now: Moment) -> Moment {
        let at = now.max(self.room_for(1));
        self.requests.push_front(at);
        self.requests.truncate(ASSET_REQUESTS_A_SECOND);
        at
    }

    /// The earliest time at which `requests` more requests fit within the limit per second.
    fn room_for(&self, requests: usize) -> Moment {
        let in_the_way = self.requests.get(ASSET_REQUESTS_A_SECOND.saturating_sub(requests));
        in_the_way.map_or(Moment::ZERO, |&sent| sent + SECOND)
    }
}
