//! Chooses which streams, WebSockets or sticky clients are kept, so that every version and pod has some.

use std::collections::{BTreeMap, VecDeque};

use crate::model::label::Name;

pub const KEPT_PER_VERSION: usize = 32;
/// Each pod gets this many sessions, even if its version has enough already.
const KEPT_PER_POD: usize = 2;

#[derive(Clone, Debug)]
pub struct Session<T> {
    /// Unique within one [`Sessions`].
    pub number: u64,
    pub label: Name,
    pub pod: Option<Name>,
    pub state: T,
}

#[derive(Debug)]
pub struct Sessions<T> {
    kept: VecDeque<Session<T>>,
    most: usize,
    admitted: u64,
}

impl<T> Sessions<T> {
    pub fn new(most: usize) -> Self {
        Self { kept: VecDeque::new(), most, admitted: 0 }
    }

    /// Keeps a new session if its version or pod has too few. `state` builds its state from its number.
    pub fn offer(&mut self, label: &str, pod: Option<&str>, state: impl FnOnce(u64) -> T) {
        let of_version = self.kept.iter().filter(|session| *session.label == *label).count();
        let of_pod = || self.kept.iter().filter(|session| session.pod.as_deref() == pod).count();
        // No version gets more than half of the capacity, which leaves room for the next version.
        let is_wanted = of_version < KEPT_PER_VERSION || (pod.is_some() && of_pod() < KEPT_PER_POD);
        if is_wanted && of_version < self.most.div_ceil(2) && self.make_room(of_version) {
            self.admitted += 1;
            let (number, label, pod) = (self.admitted, label.into(), pod.map(Into::into));
            self.kept.push_back(Session { number, label, pod, state: state(number) });
        }
    }

    /// Returns whether there is room. When full, evicts a session of a version with far more than
    /// `of_version`.
    fn make_room(&mut self, of_version: usize) -> bool {
        if self.kept.len() < self.most {
            return true;
        }
        let largest = self.by_label().into_iter().max_by_key(|&(_, count)| count);
        let largest = largest.filter(|&(_, count)| count > 2 * of_version as u64 + 1);
        let place =
            largest.and_then(|(label, _)| self.kept.iter().rposition(|session| session.label == label));
        place.and_then(|place| self.kept.remove(place)).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    /// The next session, in round-robin order.
    pub fn next(&mut self) -> Option<&Session<T>> {
        let session = self.kept.pop_front()?;
        self.kept.push_back(session);
        self.kept.back()
    }

    pub fn remove(&mut self, number: u64) -> Option<Session<T>> {
        self.kept.remove(self.kept.iter().position(|session| session.number == number)?)
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.kept.retain(|session| keep(&session.state));
    }

    pub fn by_label(&self) -> BTreeMap<Name, u64> {
        let mut counts = BTreeMap::new();
        self.kept.iter().for_each(|session| *counts.entry(session.label.clone()).or_default() += 1);
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_version_and_a_late_pod_get_their_sessions() {
        let mut sessions = Sessions::new(200);
        for (label, pod) in [("v1", "a"), ("v1", "b"), ("v2", "c")] {
            (0..100).for_each(|_| sessions.offer(label, Some(pod), |_| ()));
        }
        assert_eq!(sessions.by_label(), BTreeMap::from([("v1".into(), 34), ("v2".into(), 32)]));
    }

    #[test]
    fn a_third_version_gets_places_when_two_have_taken_all() {
        let mut sessions = Sessions::new(32);
        for label in ["v1", "v2", "v3"] {
            (0..100).for_each(|_| sessions.offer(label, None, |_| ()));
        }
        assert_eq!((sessions.by_label()["v3"], sessions.kept.len()), (6, 32));
    }

    #[test]
    fn ever_new_pods_and_labels_do_not_grow_it() {
        let mut sessions = Sessions::new(100);
        (0..1000).for_each(|pod| sessions.offer("v1", Some(&pod.to_string()), |_| ()));
        assert_eq!(sessions.kept.len(), 50);
        (0..1000).for_each(|label| sessions.offer(&label.to_string(), None, |_| ()));
        assert_eq!(sessions.kept.len(), 100);
    }
}
