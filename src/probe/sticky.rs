//! `--sticky`: clients that keep their cookies and return.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::clock::Clock;
use super::jar::Jar;
use crate::model::failure::{Failure, Kind};
use crate::model::headers::Headers;
use crate::model::secrets::Secrets;
use crate::model::time::Moment;
use crate::sampling::accounting::Responder;
use crate::sampling::pool::AGE_MS;
use crate::sampling::sessions::{Session, Sessions};

const MOST_CLIENTS: usize = 256;

pub type Visitor = Session<Rc<RefCell<Jar>>>;

pub struct StickyClients {
    clients: Sessions<Rc<RefCell<Jar>>>,
    path: String,
    clock: Clock,
}

impl StickyClients {
    pub fn new(path: String, clock: Clock) -> Self {
        Self { clients: Sessions::new(MOST_CLIENTS), path, clock }
    }

    pub fn next_visitor(&mut self, now: Moment) -> Option<Visitor> {
        self.clients.retain(|jar| jar.borrow().leaves_at > now);
        self.clients.next().cloned()
    }

    /// For the first good reply to a new client.
    pub fn welcome(&mut self, responder: Responder<'_>, headers: &Headers, now: Moment) {
        let (path, clock) = (&self.path, self.clock);
        self.clients.offer(responder.label, responder.pod, |_| {
            let leaves_at = now + Duration::from_millis(fastrand::u64(AGE_MS));
            let mut jar = Jar::until(leaves_at);
            jar.store(headers, path, path, clock);
            Rc::new(RefCell::new(jar))
        });
    }

    /// For a good reply to a returning client. One that has met another version does not return again.
    pub fn compare(
        &mut self,
        visitor: &Visitor,
        Responder { label, pod }: Responder<'_>,
        headers: &Headers,
        secrets: &Secrets,
    ) -> Result<(), Failure> {
        if *visitor.label == *label {
            visitor.state.borrow_mut().store(headers, &self.path, &self.path, self.clock);
            return Ok(());
        }
        self.clients.remove(visitor.number);
        let sent = match visitor.state.borrow().cookies().is_empty() {
            true => "had been given no cookie for this path",
            false => "sent its cookies",
        };
        let (first, second) = (secrets.hide_in_name(&visitor.label), secrets.hide_in_name(label));
        let detail = format!("a client of {first} came back and met {second}; it {sent}");
        Err(Failure {
            label: Some(label.into()),
            pod: pod.map(Into::into),
            ..Failure::new(Kind::Unstuck, detail)
        })
    }
}
