//! Proves that watches are not behind the API server.
//!
//! A watch whose packets are lost looks just like a quiet one. So each second the versions of the watched
//! EndpointSlices are listed, and the watches must have shown every one of them, or soon do. A set watches its
//! workloads too, and proves those in the same way.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::time::Moment;

const MOST_FAILED_PROOFS: u32 = 3;

/// The resource version of each object, by its namespace and name.
pub type Versions = BTreeMap<String, String>;

#[derive(Default)]
pub struct Freshness {
    /// The proof in progress. It is dropped when it succeeds or the next one begins.
    proof: Option<Proof>,
    failed_proofs: u32,
}

struct Proof {
    asked_at: Moment,
    /// What the watches had shown when the list was asked for.
    before: Versions,
    /// What they have shown since. `None` is a deletion.
    since: BTreeSet<(String, Option<String>)>,
    /// `None` while the list is on its way.
    listed: Option<Versions>,
}

impl Freshness {
    pub fn begin(&mut self, asked_at: Moment, before: Versions) {
        let unfinished = self.proof.replace(Proof { asked_at, before, since: BTreeSet::new(), listed: None });
        self.failed_proofs = if unfinished.is_some() { self.failed_proofs + 1 } else { 0 };
    }

    pub fn on_event(&mut self, name: String, version: Option<String>) {
        self.proof.iter_mut().for_each(|proof| _ = proof.since.insert((name.clone(), version.clone())));
    }

    pub fn on_list(&mut self, listed: Versions) {
        if let Some(proof) = &mut self.proof {
            proof.listed = Some(listed);
        }
    }

    /// The moment until which the watches have missed nothing, if that has just been proven.
    pub fn take_confirmation(&mut self) -> Option<Moment> {
        let holds = |Proof { before, since, listed, .. }: &mut Proof| {
            let Some(listed) = listed else { return false };
            listed.keys().chain(before.keys()).all(|name| {
                let version = listed.get(name);
                before.get(name) == version || since.contains(&(name.clone(), version.cloned()))
            })
        };
        Some(self.proof.take_if(holds)?.asked_at)
    }

    pub fn has_fallen_behind(&self) -> bool {
        self.failed_proofs > MOST_FAILED_PROOFS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(slices: &[(&str, &str)]) -> Versions {
        slices.iter().map(|&(name, version)| (name.to_owned(), version.to_owned())).collect()
    }

    fn asked(before: &[(&str, &str)], listed: &[(&str, &str)]) -> Freshness {
        let mut freshness = Freshness::default();
        freshness.begin(Moment::from_secs(7.0), versions(before));
        freshness.on_list(versions(listed));
        freshness
    }

    #[test]
    fn a_watch_is_fresh_once_it_has_shown_each_change_creation_and_deletion() {
        let mut freshness = asked(&[("changed", "1"), ("gone", "2")], &[("changed", "3"), ("new", "4")]);
        for (name, version) in [("changed", Some("3")), ("new", Some("4")), ("gone", None)] {
            assert_eq!(freshness.take_confirmation(), None);
            freshness.on_event(name.to_owned(), version.map(str::to_owned));
        }
        assert_eq!(freshness.take_confirmation(), Some(Moment::from_secs(7.0)));
    }

    #[test]
    fn a_watch_that_is_ahead_of_the_list_is_fresh_and_one_that_only_moves_is_not() {
        for (listed, is_fresh) in [("1", true), ("2", true), ("4", false)] {
            let mut freshness = asked(&[("busy", "1")], &[("busy", listed)]);
            ["2", "3"].iter().for_each(|&version| freshness.on_event("busy".into(), Some(version.into())));
            assert_eq!(freshness.take_confirmation().is_some(), is_fresh, "{listed}");
        }
    }

    #[test]
    fn a_silent_watch_is_given_up_after_a_few_seconds() {
        let mut freshness = asked(&[("web", "1")], &[("web", "2")]);
        let after_each_second = [(); 4].map(|()| {
            freshness.begin(Moment::ZERO, versions(&[("web", "1")]));
            freshness.on_list(versions(&[("web", "2")]));
            (freshness.take_confirmation(), freshness.has_fallen_behind())
        });
        assert_eq!(after_each_second, [(None, false), (None, false), (None, false), (None, true)]);
    }
}
