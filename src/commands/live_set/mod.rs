//! Keeps the targets in step with the selected workloads, as those come, go and change their routes.

mod slot;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use self::slot::{Offer, Slot};
use super::error::CliError;
use crate::config::{self, ClusterLookup, Compiler, ConfigError, Selection, Steps};
use crate::kube::{self, Cause, Coverage, DiscoveryError, Gap, Listing, News, Selected, Selector};
use crate::model::limits;
use crate::model::plan::{ByTarget, Cluster, LeftOut, MissingEntry, Plan, TargetId, TargetSpec, Unjudged};
use crate::model::time::Moment;
use crate::model::wording::count;
use crate::sampling::batch::Batch;

pub struct LiveSet {
    /// The selectors that the session has not started yet.
    pub selectors: Vec<Selector>,
    compiler: Compiler,
    clusters: IndexMap<String, Listed>,
    slots: ByTarget<Slot>,
    /// The entries under `workloads` whose workload has not been seen in any cluster, by their index.
    missing: IndexMap<usize, MissingEntry>,
    /// Whether a listing or a route has changed since the slots were last brought up to date.
    is_outdated: bool,
    /// Why some workloads have no target, so that no step may pass.
    failure: Option<String>,
}

struct Listed {
    lookup: ClusterLookup,
    listing: Listing,
    /// Whether a route from before the run had no address, which suggests that the cluster publishes none.
    had_a_route_with_no_address: bool,
    known_until: Moment,
    /// Why there is no newer listing.
    lost: Option<String>,
}

impl LiveSet {
    /// The plan has the targets as they are now. No probe is sent.
    pub async fn discover(selection: Selection, steps: Steps) -> Result<(Plan, Self), CliError> {
        let selection = Arc::new(selection);
        let to_list = selection.clone();
        let listed = kube::thread::run(async move || kube::selectors(&to_list).await).await??;
        let (selectors, listings): (Vec<Selector>, Vec<Listing>) = listed.into_iter().unzip();
        let clusters = selectors.iter().map(|own| own.cluster.clone()).zip(listings).collect();
        // Karmada's control plane comes first, and has no targets.
        let control_planes = usize::from(selectors.len() > 1 && selectors[0].is_control_plane);
        let (plan, set) = Self::new(&selection, steps, clusters, control_planes)?;
        Ok((plan, Self { selectors, ..set }))
    }

    fn new(
        selection: &Arc<Selection>,
        steps: Steps,
        clusters: Vec<(ClusterLookup, Listing)>,
        control_planes: usize,
    ) -> Result<(Plan, Self), CliError> {
        let lookups: Vec<ClusterLookup> =
            clusters.iter().skip(control_planes).map(|(own, _)| own.clone()).collect();
        let (mut plan, compiler) = config::compile_selection(selection, steps, &lookups)?;
        let mut unused: IndexMap<usize, String> = selection.entries().collect();
        for (ClusterLookup { name, .. }, listing) in &clusters {
            for Selected { member, coverage, .. } in &listing.workloads {
                member.entry.iter().for_each(|entry| _ = unused.shift_remove(entry));
                for coverage in coverage.iter().flatten() {
                    match coverage.clone() {
                        Coverage::Traffic { warnings, .. } => plan
                            .warnings
                            .extend(warnings.iter().map(|warning| format!("{name}/{member}: {warning}"))),
                        Coverage::Followed { gap, why, seen }
                            if member.is_typed && gap != Gap::NoService && !selection.deploys_anyway =>
                        {
                            return Err(DiscoveryError::new(
                                &format!("{name}/{member}"),
                                Cause::unresolved(why, seen),
                            )
                            .into());
                        }
                        Coverage::Followed { .. } => {}
                    }
                }
            }
        }
        plan.warnings.extend(unused.values().map(|entry| {
            format!("{entry} has settings under `workloads`, and is not among those selected now")
        }));
        let clusters = clusters
            .into_iter()
            .map(|(lookup, listing)| (lookup.name.clone(), Listed::new(lookup, listing)))
            .collect();
        let mut set = Self {
            selectors: Vec::new(),
            compiler,
            clusters,
            slots: ByTarget::new(),
            missing: unused
                .into_iter()
                .map(|(index, name)| (index, MissingEntry { name, ..MissingEntry::default() }))
                .collect(),
            is_outdated: true,
            failure: None,
        };
        set.update(None)?;
        plan.targets = set.targets();
        // Without a set, no workload can join later, so a missing one is not waited for.
        if selection.set.is_none()
            && let Some(doubt) = set.missing.values().find_map(MissingEntry::doubt)
        {
            return Err(ConfigError::new(doubt).into());
        }
        if plan.targets.is_empty() && selection.set.is_none() && !selection.deploys_anyway {
            return Err(ConfigError::new("each named workload is skipped, or is placed in no member").into());
        }
        Ok((plan, set))
    }

    pub fn targets(&self) -> Vec<Arc<TargetSpec>> {
        self.slots.values().filter_map(|slot| slot.spec.clone()).collect()
    }

    /// The targets whose path is a guess that a few replies will settle.
    pub fn on_trial(&self) -> Vec<Arc<TargetSpec>> {
        self.slots
            .values()
            .filter(|slot| slot.awaits_replies())
            .filter_map(|slot| slot.spec.clone())
            .collect()
    }

    pub fn on_news(&mut self, news: &News) {
        match news {
            News::Event(id, event) => {
                self.is_outdated |= self.slots.get_mut(id).is_some_and(|slot| slot.on_event(event))
            }
            News::Listing(cluster, listing) => {
                self.clusters.get_mut(cluster).into_iter().for_each(|own| own.listing.clone_from(listing));
                self.is_outdated = true;
            }
            News::ListedUntil(cluster, moment) => {
                self.clusters
                    .get_mut(cluster)
                    .into_iter()
                    .for_each(|own| (own.known_until, own.lost) = (*moment, None));
            }
            News::Unlisted(cluster, why) => {
                self.clusters.get_mut(cluster).into_iter().for_each(|own| own.lost = Some(why.clone()))
            }
        }
    }

    pub fn on_batch(&mut self, id: &TargetId, batch: &Batch, now: Moment) {
        self.slots.get_mut(id).into_iter().for_each(|slot| slot.on_batch(batch, now));
    }

    /// `None` if the running targets are now the wanted ones.
    pub fn on_sync(&mut self, failure: Option<String>) {
        self.failure = failure;
    }

    /// Adds a selector for each Karmada member that has come to hold a selected workload. Typed clusters stay as typed.
    pub async fn find_new_members(&mut self) -> Result<(), ConfigError> {
        let selection = &self.compiler.selection;
        let placed = self
            .clusters
            .values()
            .flat_map(|own| &own.listing.members)
            .filter(|_| selection.lookup.named.is_empty());
        let new: BTreeSet<String> =
            placed.filter(|member| !self.clusters.contains_key(*member)).cloned().collect();
        for selector in Selector::of_members(selection, &Vec::from_iter(new)).await? {
            let name = &selector.cluster.name;
            self.clusters.insert(name.clone(), Listed::new(selector.cluster.clone(), Listing::default()));
            self.compiler.clusters.push(name.clone());
            self.selectors.push(selector);
        }
        Ok(())
    }

    /// Brings the targets up to date, and returns whether they may have changed. `now` is `None` before the run.
    pub fn update(&mut self, now: Option<Moment>) -> Result<bool, ConfigError> {
        if !self.is_outdated && self.slots.values().all(|slot| !slot.is_stale) {
            return Ok(false);
        }
        let targets: usize =
            self.clusters.values().map(|own| own.listing.workloads.len() * own.lookup.queries.len()).sum();
        if targets > limits::CLUSTERS {
            let [targets, most] = [targets, limits::CLUSTERS].map(|own| count(own as u64));
            return Err(ConfigError::new(format!(
                "the selection has {targets} targets, more than the limit of {most}; narrow it with -n or -l"
            )));
        }
        self.is_outdated = false;
        self.update_missing_entries();
        let (mut earlier, mut compiled) = (std::mem::take(&mut self.slots), Ok(true));
        for Listed { lookup, listing, had_a_route_with_no_address, .. } in self.clusters.values() {
            let are_addresses_published = !had_a_route_with_no_address || has_a_published_address(listing);
            for Selected { member, is_up, coverage, .. } in &listing.workloads {
                for (request, query) in lookup.queries.iter().enumerate() {
                    let (cluster, workload) = (lookup.name.as_str().into(), Some(member.to_string().into()));
                    let id =
                        TargetId { cluster, workload, request: query.request.as_deref().map(Into::into) };
                    let coverage = coverage.as_ref().map(|all| all[request].clone()).map_err(Clone::clone);
                    let offer = Offer { member: member.clone(), coverage };
                    let mut slot =
                        earlier.swap_remove(&id).unwrap_or_else(|| Slot::new(offer.clone(), *is_up, now));
                    slot.consider(offer, *is_up, now.unwrap_or_default());
                    slot.expect_an_address(are_addresses_published);
                    if slot.is_stale {
                        compiled = slot.compile(&mut self.compiler, lookup, request).and(compiled);
                    }
                    self.slots.insert(id, slot);
                }
            }
        }
        compiled
    }

    fn update_missing_entries(&mut self) {
        let listings = self.clusters.values().map(|own| &own.listing);
        self.missing.retain(|index, _| listings.clone().all(|own| !own.found_entries.contains(index)));
        for (&index, entry) in &mut self.missing {
            let selected = listings.clone().flat_map(|own| &own.workloads);
            let similar =
                selected.filter(|own| self.compiler.selection.may_mean(index, &own.member, &own.parts));
            entry.similar = similar.map(|own| own.member.to_string()).collect();
        }
    }

    /// The workloads that are not judged, each once.
    pub fn left_out(&self) -> Vec<LeftOut> {
        let of_all = |subject: Unjudged, reason: &String| LeftOut { subject, reason: reason.clone() };
        let mut left_out =
            Vec::from_iter(self.failure.iter().map(|failure| of_all(Unjudged::Unstarted, failure)));
        let is_unlisted =
            |index| self.clusters.values().any(|own| own.listing.unlisted_entries.contains(index));
        let missing =
            self.missing.iter().filter(|(index, entry)| !entry.similar.is_empty() || !is_unlisted(*index));
        left_out.extend(missing.map(|(_, entry)| LeftOut {
            subject: Unjudged::Missing(entry.clone()),
            reason: "it has settings under `workloads`, but was not found".to_owned(),
        }));
        for (name, Listed { listing, lost, .. }) in &self.clusters {
            let lost = lost.as_ref().map(|why| of_all(Unjudged::Unlisted(name.clone()), why));
            for own in listing.left_out.iter().cloned().chain(lost) {
                left_out.extend((!left_out.contains(&own)).then_some(own));
            }
        }
        left_out
    }

    /// Until when every selected workload is known to have had its target.
    pub fn known_until(&mut self, now: Moment) -> Moment {
        let awaited =
            self.slots.values_mut().map(|slot| slot.awaits_a_route(now)).fold(false, |any, own| any | own);
        let listed = self.clusters.values().map(|own| own.known_until).min();
        listed.filter(|_| !awaited && self.failure.is_none()).unwrap_or_default()
    }
}

impl Listed {
    fn new(lookup: ClusterLookup, listing: Listing) -> Self {
        let had_a_route_with_no_address = listing.coverages().any(Coverage::lacks_an_address);
        Self { lookup, listing, had_a_route_with_no_address, known_until: Moment::ZERO, lost: None }
    }
}

/// Whether some selected workload is probed through a route, at an address that needs no tunnel.
fn has_a_published_address(listing: &Listing) -> bool {
    let is_published =
        |way: &Cluster| way.forward.is_none() && way.pods.as_ref().is_some_and(|pods| pods.front.is_some());
    listing
        .coverages()
        .any(|coverage| matches!(coverage, Coverage::Traffic { ways, .. } if ways.iter().any(is_published)))
}
