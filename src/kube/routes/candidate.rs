//! The requests that could be probed, and which of them add nothing to another.

use super::entrance::Entry;
use super::matcher::Way;
use super::proof::Proof;

/// A request that is made from one of the ways to the goal.
#[derive(Clone)]
pub struct Candidate<'a> {
    /// The way that takes it, or else the one that it was made from.
    pub way: &'a Way,
    pub service: Option<&'a str>,
    pub host: Option<String>,
    pub path: Option<String>,
    pub entry: Entry,
    pub proof: Proof<'a>,
}

impl Candidate<'_> {
    pub fn has_host_of(&self, other: &Self) -> bool {
        (self.service, &self.host) == (other.service, &other.host)
    }

    /// Whether probing `self` leaves no reason to ask about `other`.
    fn supersedes(&self, other: &Self) -> bool {
        // A plain listener beside one with TLS mostly redirects.
        let rank =
            |own: &Self| (!own.entry.addresses.is_empty(), own.entry.tls, own.path.as_deref() == Some("/"));
        self.has_host_of(other) && rank(self) > rank(other)
            || self.service == other.service && self.host.is_some() && other.host.is_none()
    }
}

/// Drops redundant candidates. Of several paths or ports to one Service at one host and address, the first
/// declared is kept.
pub fn without_redundant<'c, 'a>(candidates: &'c [Candidate<'a>]) -> Vec<&'c Candidate<'a>> {
    let mut kept: Vec<&Candidate> = Vec::new();
    for own in candidates.iter().filter(|own| !candidates.iter().any(|other| other.supersedes(own))) {
        if !kept
            .iter()
            .any(|earlier| earlier.has_host_of(own) && earlier.entry.addresses == own.entry.addresses)
        {
            kept.push(own);
        }
    }
    kept
}

pub fn is_wildcard(host: Option<&str>) -> bool {
    host.is_some_and(|host| host.starts_with('*'))
}
