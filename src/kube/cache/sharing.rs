//! Shared watches for a set of workloads: one watch of each kind answers every query, so a workload needs no
//! API call of its own.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::query::{PODS, Query, SLICES};
use crate::model::time::Moment;

pub struct Sharing {
    /// Empty for all namespaces.
    namespace: String,
    /// The answers that verdicts rest on, and until when each is proven to have missed nothing.
    pub proven_at: BTreeMap<Query, Moment>,
    /// Counts the changes of any answer.
    pub changes: u64,
    /// What has been worked out from the routes and Services as they are now, by its key.
    pub remembered: HashMap<String, Rc<dyn Any>>,
}

impl Sharing {
    pub fn new(namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            proven_at: BTreeMap::new(),
            changes: 0,
            remembered: HashMap::new(),
        }
    }

    /// The query for all objects of that kind. `None` if `query` reaches beyond the set's namespace.
    pub fn whole(&self, query: &Query) -> Option<Query> {
        (self.namespace.is_empty() || self.namespace == query.namespace)
            .then(|| Query { server: query.server, ..Query::all(query.kind, &self.namespace) })
    }

    /// A kind that the cluster lacks, or that is forbidden, has nothing to prove.
    pub fn require_proof(&mut self, query: &Query, is_required: bool) {
        if !is_required {
            self.proven_at.remove(query);
        } else if !self.proven_at.contains_key(query) {
            self.proven_at.insert(query.clone(), Moment::ZERO);
        }
    }

    pub fn on_proof(&mut self, query: &Query, moment: Moment) {
        self.proven_at.get_mut(query).into_iter().for_each(|proven_at| *proven_at = moment);
    }

    pub fn proven_until(&self) -> Moment {
        self.proven_at.values().copied().min().unwrap_or_default()
    }

    pub fn on_change(&mut self, query: &Query) {
        self.changes += 1;
        // Pods, slices and workloads change constantly in a rollout, and no remembered route depends on them.
        if ![PODS, SLICES].contains(&query.kind) && query.kind.api_version != "apps/v1" {
            self.remembered.clear();
        }
    }
}
