//! Streams and WebSockets that are held open, to see how they end.
//!
//! None is retired for its age: it might be the one that the next drain would have cut.

mod handle;
mod opening;
pub mod stream;
pub mod websocket;

use std::cell::RefCell;
use std::rc::Rc;

use tokio::sync::mpsc;

use self::handle::Ending;
pub use self::handle::Handle;
use super::clock::Clock;
use super::tasks::Tasks;
use crate::model::failure::{Failure, RequestError};
use crate::model::time::Moment;
use crate::model::wording::duration;
use crate::sampling::accounting::Responder;
use crate::sampling::arrivals::Arrivals;
use crate::sampling::session_counts::{Held, SessionCounts};
use crate::sampling::sessions::{Session, Sessions};

const MOST_HELD: usize = 256;

/// A connection whose reply has begun, and has not ended.
pub enum Open {
    Stream(stream::Stream),
    WebSocket(websocket::Socket),
}

type Ended = (Session<Handle>, Ending, Moment);

pub struct HeldConnections {
    sessions: Rc<RefCell<Sessions<Handle>>>,
    /// How each has ended, since the last call of [`Self::take_counts`].
    endings: Rc<RefCell<Vec<Ended>>>,
    arrivals: Arrivals,
    clock: Clock,
}

impl HeldConnections {
    /// How many of a probe's connections are for holding. The rest are for the requests that open new ones.
    pub fn share_of(connections: usize) -> usize {
        connections.div_ceil(2).min(MOST_HELD)
    }

    pub fn new(most: usize, clock: Clock) -> Self {
        let sessions = Rc::new(RefCell::new(Sessions::new(most)));
        Self { sessions, endings: Rc::default(), arrivals: Arrivals::default(), clock }
    }

    /// Holds the connection if its version or pod has too few, and otherwise closes it.
    pub fn offer(&mut self, open: Open, Responder { label, pod }: Responder<'_>, tasks: &Tasks) {
        self.arrivals.record(label);
        let (handle, pings) = mpsc::unbounded_channel();
        let mut kept_as = None;
        self.sessions.borrow_mut().offer(label, pod, |number| {
            kept_as = Some(number);
            handle
        });
        let (sessions, endings, clock) = (self.sessions.clone(), self.endings.clone(), self.clock);
        tasks.spawn(async move {
            let since = clock.now();
            let mut ending = match open {
                Open::Stream(stream) => stream.hold(pings).await,
                Open::WebSocket(socket) => socket.hold(pings).await,
            };
            if let Ending::Broken(RequestError::Remote(failure)) = &mut ending {
                let held = duration(clock.now().since(since));
                failure.detail = format!("cut after it had been held for {held}: {}", failure.detail);
            }
            let session = kept_as.and_then(|number| sessions.borrow_mut().remove(number));
            endings.borrow_mut().extend(session.map(|session| (session, ending, clock.now())));
        });
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.borrow().is_empty()
    }

    /// The next WebSocket to ping.
    pub fn next(&self) -> Option<Session<Handle>> {
        self.sessions.borrow_mut().next().cloned()
    }

    pub fn release(&self, number: u64) {
        self.sessions.borrow_mut().remove(number);
    }

    pub fn release_all(&self) {
        self.sessions.borrow_mut().retain(|_| false);
    }

    /// What is held now, and the errors that have ended connections, each with its time.
    pub fn take_counts(&mut self, now: Moment) -> (SessionCounts, Vec<(RequestError, Moment)>) {
        let held = self.sessions.borrow().by_label();
        self.arrivals.retain(|label| held.contains_key(label));
        let held = held.into_iter().map(|(label, count)| {
            let arrival = self.arrivals.of(&label);
            (label, Held { count, arrival })
        });
        let mut counts = SessionCounts { held: held.collect(), held_at: Some(now), ..Default::default() };
        let mut errors = Vec::new();
        for (Session { label, pod, .. }, ending, at) in self.endings.take() {
            match ending {
                Ending::Proper => counts.ended += 1,
                Ending::Unframed => counts.unframed_ends += 1,
                Ending::Broken(RequestError::Remote(failure)) => {
                    counts.cut += 1;
                    errors.push((Failure { label: Some(label), pod, ..*failure }.into(), at));
                }
                Ending::Broken(error) => errors.push((error, at)),
                Ending::Released => {}
            }
        }
        (counts, errors)
    }
}
