//! Counts of held connections (streams and WebSockets) and of sticky clients.

use std::collections::BTreeMap;

use super::arrivals::Arrival;
use crate::model::label::Name;
use crate::model::time::Moment;

#[derive(Clone, Debug, Default)]
pub struct SessionCounts {
    /// The connections that were open at `held_at`, by version.
    pub held: BTreeMap<Name, Held>,
    pub held_at: Option<Moment>,
    /// Whether any batch so far had a connection open.
    pub was_any_held: bool,
    /// Held connections that the server ended properly.
    pub ended: u64,
    pub cut: u64,
    /// Streams with no length or chunks that ended with their connection, so a cut looks like a proper end.
    pub unframed_ends: u64,
    /// How often a sticky client came back and got the same version.
    pub returns: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub count: u64,
    /// Whether new connections still reach this version.
    pub arrival: Arrival,
}

impl SessionCounts {
    pub fn add(&mut self, other: &Self) {
        if other.held_at > self.held_at {
            (self.held, self.held_at) = (other.held.clone(), other.held_at);
        }
        self.was_any_held |= other.was_any_held || other.open() > 0;
        self.ended += other.ended;
        self.cut += other.cut;
        self.unframed_ends += other.unframed_ends;
        self.returns += other.returns;
    }

    pub fn open(&self) -> u64 {
        self.held.values().map(|held| held.count).sum()
    }
}
