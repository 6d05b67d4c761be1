//! Which workloads of one cluster are selected, and how each is covered.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use super::coverage::{Candidate, Coverage, HealthCheck};
use super::error::{Cause, Gap};
use super::workload;
use crate::config::{ANNOTATION_PREFIX, ClusterLookup, Member, Selection};
use crate::kube::cache::{Object, Optional, Snapshot, Unread};
use crate::kube::routes::json;
use crate::kube::workloads::{self, Release, karmada};
use crate::model::plan::{LeftOut, Unjudged, Workload, WorkloadKind};
use crate::model::route::RouteKind;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    pub workloads: Vec<Selected>,
    pub left_out: Vec<LeftOut>,
    /// The Karmada members that any selected workload is placed in.
    pub members: BTreeSet<String>,
    /// The indexes of the entries under `workloads` whose workload was found, selected or not.
    pub found_entries: BTreeSet<usize>,
    /// The indexes of the entries whose namespace is not listed. Their workloads may be for another run.
    pub unlisted_entries: BTreeSet<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Selected {
    pub member: Member,
    /// The workloads that its controller releases as one. Empty without a controller.
    pub parts: Vec<Workload>,
    /// Whether it has pods and its rollout is complete, so that a reply through its route is its own.
    pub is_up: bool,
    /// The coverage of each request, or what is wrong with the workload's own settings.
    pub coverage: Result<Vec<Coverage>, String>,
}

/// `namespace` is that of `-n` or of the context.
pub fn listing(
    snapshot: &Snapshot,
    namespace: &str,
    selection: &Selection,
    cluster: &ClusterLookup,
) -> Result<Listing, Unread> {
    let control_plane = snapshot.control_plane();
    let source = control_plane.as_ref().unwrap_or(snapshot);
    let (members, mut listing) = members(source, namespace, selection, cluster)?;
    let used_entries: BTreeSet<usize> = members.iter().filter_map(|(member, _)| member.entry).collect();
    let mut selected = Vec::new();
    for (member, object) in members {
        let is_here = match &control_plane {
            Some(control_plane) => listing.place(control_plane, &member, &cluster.name)?,
            None => true,
        };
        // Collect the results before checking any, so that all queries are issued together.
        selected.extend(is_here.then(|| select(snapshot, selection, cluster, member, &object)));
    }
    listing.workloads = selected.into_iter().collect::<Result<_, _>>()?;
    listing.refuse_settings_of_parts(selection, namespace, &used_entries);
    listing.look_up_doubtful_entries(source, selection, namespace)?;
    Ok(listing)
}

/// Reads Karmada's control plane alone, so it lists only the members.
pub fn placed_members(
    control_plane: &Snapshot,
    namespace: &str,
    selection: &Selection,
    common: &ClusterLookup,
) -> Result<Listing, Unread> {
    let (members, mut listing) = members(control_plane, namespace, selection, common)?;
    for (member, _) in members {
        listing.place(control_plane, &member, "")?;
    }
    Ok(listing)
}

/// The annotations that set how the workload is probed and judged.
pub fn annotations(workload: &Value) -> BTreeMap<String, String> {
    let own = json::entries(&workload["metadata"]["annotations"])
        .filter(|(key, _)| key.starts_with(ANNOTATION_PREFIX));
    own.map(|(key, value)| (key.clone(), json::text(value).to_owned())).collect()
}

impl Listing {
    /// The coverage of each request to each workload.
    pub fn coverages(&self) -> impl Iterator<Item = &Coverage> {
        self.workloads.iter().flat_map(|workload| workload.coverage.iter().flatten())
    }

    /// Gives a fault to each workload whose settings are on another part of its release. They are not applied,
    /// because several Rollouts may share a template, and its token must not go to them all.
    fn refuse_settings_of_parts(
        &mut self,
        selection: &Selection,
        usual: &str,
        used_entries: &BTreeSet<usize>,
    ) {
        for Selected { member: Member { namespace, workload, .. }, parts, coverage, .. } in
            &mut self.workloads
        {
            let entries = parts.iter().filter_map(|part| selection.entry_of(namespace, part, usual));
            let mut unused = entries.filter(|index| !used_entries.contains(index));
            if let Some(other) = unused.find_map(|index| selection.with_settings(index)) {
                *coverage = Err(format!(
                    "{other} is judged as a part of {workload}; under `workloads`, move its settings there"
                ));
            }
        }
    }

    /// Of the entries that no set lists, looks up only those that may be misspelt.
    fn look_up_doubtful_entries(
        &mut self,
        snapshot: &Snapshot,
        selection: &Selection,
        usual: &str,
    ) -> Result<(), Unread> {
        let may_be_misspelt =
            |index| self.workloads.iter().any(|own| selection.may_mean(index, &own.member, &own.parts));
        for &index in self.unlisted_entries.iter().filter(|&&index| may_be_misspelt(index)) {
            let (namespace, workload) = selection.named_by(index, usual);
            let object = workloads::object(&snapshot.once(), namespace, workload).if_permitted()?;
            self.found_entries.extend(object.map(|_| index));
        }
        Ok(())
    }

    /// Returns whether that Karmada member judges the workload. One that fits nowhere is a failure of them all.
    fn place(&mut self, control_plane: &Snapshot, member: &Member, cluster: &str) -> Result<bool, Unread> {
        let Member { namespace, workload, .. } = member;
        match karmada::members(control_plane, namespace, workload)? {
            Ok(placed) => {
                let is_here = placed.iter().any(|name| name == cluster);
                self.members.extend(placed);
                Ok(is_here)
            }
            Err(_) if member.is_typed || karmada::is_unschedulable(control_plane, namespace, workload)? => {
                Ok(true)
            }
            Err(error) => {
                self.left_out.push(LeftOut {
                    subject: Unjudged::Workload(member.to_string()),
                    reason: error.to_string(),
                });
                Ok(false)
            }
        }
    }
}

/// Workloads and their objects. The object is null for a workload that the user named but that is missing.
type Members = Vec<(Member, Object)>;

/// The selected workloads, and a listing that has none of them yet.
fn members(
    snapshot: &Snapshot,
    namespace: &str,
    selection: &Selection,
    cluster: &ClusterLookup,
) -> Result<(Members, Listing), Unread> {
    let member = |namespace: &str, workload: Workload, object: Object, is_typed| {
        let (namespace, annotations) = (namespace.to_owned(), annotations(&object));
        (Member { namespace, workload, annotations, is_typed, entry: None }, object)
    };
    let typed = selection.typed(&cluster.name, namespace).into_iter().map(|(namespace, workload)| {
        let object = workloads::object(snapshot, &namespace, &workload)?;
        Ok(member(&namespace, workload, object.unwrap_or_default(), true))
    });
    let mut members = Vec::from_iter(typed).into_iter().collect::<Result<Vec<_>, Unread>>()?;
    let typed: Vec<String> = members.iter().map(|(member, _)| member.to_string()).collect();
    let mut listing =
        Listing { unlisted_entries: selection.unlisted_entries(namespace).collect(), ..Listing::default() };
    if let Some(set) = &selection.set {
        let lists = WorkloadKind::ALL
            .map(|kind| (kind, snapshot.list(workloads::kind(kind), set.namespace(namespace))));
        for (kind, objects) in lists {
            // A 403 for Argo's kind comes even if the cluster lacks it.
            for object in if kind == WorkloadKind::Rollout { objects.if_permitted()? } else { objects? } {
                let metadata = &object["metadata"];
                let is_selected = set.selects(
                    |key| metadata["labels"][key].as_str(),
                    |key| metadata["annotations"][key].as_str(),
                );
                // Flagger's primary is followed as a part of the workload that it is a copy of.
                let is_copy =
                    json::items(&metadata["ownerReferences"]).iter().any(|owner| owner["kind"] == "Canary");
                let workload = Workload { kind, name: json::name(&object).to_owned() };
                listing.found_entries.extend(selection.entry_of(
                    json::namespace(&object),
                    &workload,
                    namespace,
                ));
                if is_selected && !is_copy && metadata["deletionTimestamp"].is_null() {
                    let found = member(json::namespace(&object), workload, object.clone(), false);
                    members.extend((!typed.contains(&found.0.to_string())).then_some(found));
                }
            }
        }
    }
    // A Deployment that is only the template of a selected Rollout is followed as that Rollout.
    let templates = members.iter().filter(|(member, _)| member.workload.kind == WorkloadKind::Rollout);
    let templates: BTreeSet<String> = templates
        .map(|(member, object)| {
            format!("{}/deployment/{}", member.namespace, json::text(&object["spec"]["workloadRef"]["name"]))
        })
        .collect();
    members.retain_mut(|(member, _)| {
        member.entry = selection.entry_of(&member.namespace, &member.workload, namespace);
        let skipped = selection
            .why_skipped(member)
            .map(|reason| LeftOut { subject: Unjudged::Workload(member.to_string()), reason });
        let is_kept = skipped.is_none() && (member.is_typed || !templates.contains(&member.to_string()));
        listing.left_out.extend(skipped);
        is_kept
    });
    Ok((members, listing))
}

fn select(
    snapshot: &Snapshot,
    selection: &Selection,
    cluster: &ClusterLookup,
    member: Member,
    object: &Value,
) -> Result<Selected, Unread> {
    let Member { namespace, workload, .. } = &member;
    let Some(release) = workloads::release(snapshot, namespace, workload)? else {
        let must_exist = member.is_typed && !selection.deploys_anyway;
        let coverage = match must_exist.then(|| workload::missing(snapshot, namespace, workload)) {
            Some(Cause::Unread(unread)) => return Err(unread),
            Some(Cause::Unresolved { message, seen, gap }) => Coverage::Followed { gap, why: message, seen },
            _ => Coverage::followed(Gap::NoWorkload, "it is not in this cluster yet"),
        };
        let coverage = Ok(vec![coverage; cluster.queries.len()]);
        return Ok(Selected { member, parts: Vec::new(), is_up: false, coverage });
    };
    let Release { status, pod_labels, services, controller, declaration, parts, .. } = &release;
    let checks = HealthCheck::all(object);
    let key = || {
        format!(
            "coverage {member:?} {pod_labels:?} {services:?} {controller:?} {checks:?} {:?}",
            (declaration.is_some(), status.wants_no_pods)
        )
    };
    let coverage = snapshot.remembered(key, || {
        let lookup = match selection.lookup_of(cluster, &member) {
            Ok(lookup) => lookup,
            Err(error) => return Ok(Err(error.to_string())),
        };
        let candidate = Candidate {
            snapshot: &snapshot.watched(),
            namespace,
            lookup: &lookup,
            release: &release,
            checks: &checks,
        };
        lookup.queries.iter().map(|query| candidate.coverage(query)).collect::<Result<Vec<_>, _>>().map(Ok)
    })?;
    let is_canary = controller.as_ref().is_some_and(|controller| controller.kind == RouteKind::Canary);
    let is_up = status.obstacle.is_none() && (is_canary || !status.wants_no_pods);
    Ok(Selected { member, parts: parts.clone(), is_up, coverage: Rc::unwrap_or_clone(coverage) })
}
