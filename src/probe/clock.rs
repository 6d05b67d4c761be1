//! The one place where time enters: every thread reads the same clock.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::task::unconstrained;
use tokio::time::Sleep;

use crate::model::time::{Epoch, Moment};
use crate::sampling::waking_time::Reading;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    start: Instant,
    pub epoch: Epoch,
}

impl Clock {
    pub fn start() -> Self {
        Self { start: Instant::now(), epoch: Epoch(Timestamp::now()) }
    }

    pub fn now(&self) -> Moment {
        Moment::after_start(self.start.elapsed())
    }
}

/// One thread's view of the [`Clock`], which notices when the thread itself stood still.
#[derive(Debug)]
pub struct WakingClock {
    pub clock: Clock,
    last: Cell<Reading>,
}

impl WakingClock {
    pub fn new(clock: Clock) -> Self {
        Self { clock, last: Cell::new(Reading::first(clock.now())) }
    }

    pub fn read(&self) -> Reading {
        self.last.update(|last| last.next(self.clock.now()));
        self.last.get()
    }

    pub async fn sleep_until(&self, moment: Moment) {
        tokio::time::sleep_until((self.clock.start + moment.elapsed()).into()).await;
    }
}

/// Times out one request after another. It is set anew only when it fires, and not for each request.
pub struct Timer<'a> {
    pub clock: &'a WakingClock,
    /// In waking time, so a pause of the thread moves it. It may be put later, but not earlier.
    pub deadline: Duration,
    sleep: Pin<Box<Sleep>>,
}

impl<'a> Timer<'a> {
    pub fn new(clock: &'a WakingClock, deadline: Duration) -> Self {
        let sleep = tokio::time::sleep(deadline.saturating_sub(clock.read().awake));
        Self { clock, deadline, sleep: Box::pin(sleep) }
    }

    /// `None` at the deadline. The work stays where it is, as a request's future is costly to move.
    pub async fn limit<T>(&mut self, mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        poll_fn(|cx| {
            if let Poll::Ready(output) = work.as_mut().poll(cx) {
                return Poll::Ready(Some(output));
            }
            // A server that never stops sending uses up the task's budget, which must not hold back its timer.
            while pin!(unconstrained(self.sleep.as_mut())).poll(cx).is_ready() {
                let Some(left) = self.deadline.checked_sub(self.clock.read().awake) else {
                    return Poll::Ready(None);
                };
                self.sleep.as_mut().reset(tokio::time::Instant::now() + left);
            }
            Poll::Pending
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_that_always_has_more_to_do_still_times_out() {
        let clock = WakingClock::new(Clock::start());
        let reading = async {
            while clock.read().awake < Duration::from_secs(20) {
                tokio::task::consume_budget().await;
            }
        };
        assert_eq!(Timer::new(&clock, Duration::from_millis(10)).limit(pin!(reading)).await, None);
    }
}
