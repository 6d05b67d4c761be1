//! A run whose workloads are found one by one, at its start and as it goes on: a set, or several that are typed.

use std::collections::BTreeMap;

use super::set::Set;
use super::workloads::{ANNOTATION_PREFIX, Entry, Member, SKIP};
use crate::config::file::scenario::Scenario;
use crate::config::options::{
    BEARER_FILE, BODY, CERT, DEPLOY_ANYWAY, HEADER, HOST, NAMESPACE, OptionSpec, ROUTE, SERVICE, WORKLOAD,
};
use crate::config::sources::layer::Layer;
use crate::config::sources::node::{ConfigError, Node, Value};
use crate::config::sources::precedence::Layers;
use crate::config::sources::settings::Settings;
use crate::config::targets::clusters::TypedCluster;
use crate::config::targets::lookup::{ClusterLookup, Lookup};
use crate::config::targets::service;
use crate::model::plan::Workload;
use crate::model::secrets::Secrets;

pub struct Selection {
    pub set: Option<Set>,
    /// The clusters, with what holds for all of their workloads.
    pub lookup: Lookup,
    /// Whether reports must say which workload each target is.
    pub has_several: bool,
    pub deploys_anyway: bool,
    pub(in crate::config) flags: Settings,
    pub(in crate::config) scenario: Scenario,
    layers: Layers,
    /// By the name of the cluster. The empty name is for those that discovery names.
    typed: BTreeMap<String, Typed>,
}

/// What was typed for one cluster.
struct Typed {
    namespace: Option<String>,
    workloads: Vec<(Option<String>, Workload)>,
}

/// All settings of one workload in one cluster.
pub(in crate::config) struct OwnSettings {
    pub layers: Layers,
    pub cluster: TypedCluster,
    /// The settings from the workload's entry and annotations.
    pub own: Settings,
    pub annotations: BTreeMap<String, String>,
}

impl Selection {
    /// `None` unless every cluster has a workload or a set.
    pub fn read(flags: &Settings, scenario: &Scenario) -> Result<Option<Self>, ConfigError> {
        let (mut scenario, secrets) = (scenario.clone(), &mut Secrets::default());
        let settings = flags.over(&scenario.settings);
        let set = Set::read(&settings)?;
        if set.is_none()
            && settings.node(&WORKLOAD).is_none()
            && let Some(first) = scenario.workloads.first()
        {
            let keys = scenario.workloads.iter().map(|entry| entry.key.clone()).collect();
            let list = Node::new(Value::List(keys), first.key.origin.clone());
            scenario.settings.set(&WORKLOAD, list);
        }
        let layers = Layers::read(flags, &scenario, secrets)?;
        let (lookup, untyped) = (Lookup::read(&layers, secrets)?, [TypedCluster::default()]);
        if !lookup.has_workloads() {
            return Ok(None);
        }
        let clusters = if lookup.named.is_empty() { &untyped[..] } else { &layers.clusters };
        let (mut typed, mut has_several) = (BTreeMap::new(), set.is_some());
        for (cluster, own) in clusters.iter().zip(lookup.named.iter().chain([&lookup.common])) {
            let settings = layers.of_cluster(cluster);
            let mut workloads = settings.parse_list(&WORKLOAD, service::workload)?.unwrap_or_default();
            let mut namespace = settings.text(&NAMESPACE)?;
            if set.is_some() || workloads.len() > 1 {
                has_several = true;
                if let Some(option) =
                    [&SERVICE, &ROUTE].into_iter().find(|option| settings.node(option).is_some())
                {
                    return Err(settings.error(
                        option,
                        "is about one workload; with several, set it in its entry under `workloads`",
                    ));
                }
            } else {
                // `-n` may win over the namespace in a file's `workload`.
                namespace.clone_from(&own.objects.namespace);
                workloads.iter_mut().for_each(|(own, _)| *own = None);
            }
            if set.is_some() {
                refuse_unaimed_credentials(&layers, cluster, own)?;
            }
            typed.insert(cluster.name.clone(), Typed { namespace, workloads });
        }
        let deploys_anyway = settings.switch(&DEPLOY_ANYWAY)?;
        Ok(Some(Self {
            set,
            lookup,
            has_several,
            deploys_anyway,
            flags: flags.clone(),
            scenario,
            layers,
            typed,
        }))
    }

    /// Whether it is one workload that must exist, with no settings of its own in the file.
    pub fn is_plain(&self) -> bool {
        !self.has_several && !self.deploys_anyway && self.scenario.workloads.is_empty()
    }

    /// `None` leaves it to the cluster's context.
    pub fn namespace(&self, cluster: &str) -> Option<&str> {
        self.typed_in(cluster)?.namespace.as_deref()
    }

    /// Each once, with its namespace, which is `usual` unless it names one.
    pub fn typed(&self, cluster: &str, usual: &str) -> Vec<(String, Workload)> {
        let mut typed = Vec::new();
        for (namespace, workload) in self.typed_in(cluster).iter().flat_map(|own| &own.workloads) {
            let own = (namespace.as_deref().unwrap_or(usual).to_owned(), workload.clone());
            typed.extend((!typed.contains(&own)).then_some(own));
        }
        typed
    }

    fn typed_in(&self, cluster: &str) -> Option<&Typed> {
        self.typed.get(cluster).or(self.typed.get(""))
    }

    /// An entry that names no namespace is for the `usual` one only, so its token goes to no namesake elsewhere.
    pub fn entry_of(&self, namespace: &str, workload: &Workload, usual: &str) -> Option<usize> {
        let is_own = |entry: &Entry| {
            entry.workload == *workload && entry.namespace.as_deref().unwrap_or(usual) == namespace
        };
        self.scenario.workloads.iter().position(is_own)
    }

    /// The entries under `workloads` that are not skipped: each one's index, and its name as it was typed.
    pub fn entries(&self) -> impl Iterator<Item = (usize, String)> {
        let kept = self.scenario.workloads.iter().enumerate().filter(|(_, entry)| entry.skip != Some(true));
        kept.map(|(index, entry)| (index, entry.key.text().unwrap_or_default()))
    }

    /// The workload of the entry with that index, unless the entry is skipped or sets nothing.
    pub fn with_settings(&self, index: usize) -> Option<&Workload> {
        let Entry { workload, skip, layer, .. } = &self.scenario.workloads[index];
        (*skip != Some(true) && !layer.settings.is_empty()).then_some(workload)
    }

    /// Whether the entry with that index may have been meant for `member`, which has none, or for one of its `parts`.
    pub fn may_mean(&self, index: usize, member: &Member, parts: &[Workload]) -> bool {
        let is_similar = |workload| self.scenario.workloads[index].is_similar_to(&member.namespace, workload);
        member.entry.is_none() && parts.iter().chain([&member.workload]).any(is_similar)
    }

    /// The namespace and the workload that the entry with that index names.
    pub fn named_by<'a>(&'a self, index: usize, usual: &'a str) -> (&'a str, &'a Workload) {
        let Entry { namespace, workload, .. } = &self.scenario.workloads[index];
        (namespace.as_deref().unwrap_or(usual), workload)
    }

    /// The indexes of the entries that are not skipped, and whose namespace no set lists.
    pub fn unlisted_entries(&self, usual: &str) -> impl Iterator<Item = usize> {
        let listed = self.set.as_ref().map(|set| set.namespace(usual));
        let is_listed =
            move |index| listed.is_some_and(|own| own.is_empty() || own == self.named_by(index, usual).0);
        self.entries().map(|(index, _)| index).filter(move |&index| !is_listed(index))
    }

    pub fn why_skipped(&self, member: &Member) -> Option<String> {
        match self.entry(member).and_then(|entry| entry.skip) {
            Some(skip) => skip.then(|| format!("the file says {SKIP}")),
            None => (!member.is_typed && member.asks_to_be_skipped())
                .then(|| format!("it has the annotation {ANNOTATION_PREFIX}{SKIP}")),
        }
    }

    /// What is left to find for one workload. It fails on a bad annotation.
    pub fn lookup_of(&self, cluster: &ClusterLookup, member: &Member) -> Result<ClusterLookup, ConfigError> {
        let OwnSettings { layers, cluster: typed, .. } = self.settings_of(&cluster.name, member)?;
        let mut lookup = ClusterLookup::read(&layers, &typed, &mut Secrets::default())?;
        (lookup.context, lookup.objects.is_in_set) = (cluster.context.clone(), !member.is_typed);
        Ok(lookup)
    }

    /// Flags win over a request, that over the entry, then come the cluster, the top of the file and the annotations.
    pub(in crate::config) fn settings_of(
        &self,
        cluster: &str,
        member: &Member,
    ) -> Result<OwnSettings, ConfigError> {
        let typed = self.layers.clusters.iter().find(|typed| typed.name == cluster).cloned();
        let mut cluster = TypedCluster { name: cluster.to_owned(), ..typed.unwrap_or_default() };
        let entry = self.entry(member).map(|entry| entry.layer.clone()).unwrap_or_default();
        cluster.layer = entry.over(&cluster.layer);
        let pairs: Vec<Layer> = self.layers.of_pairs(&cluster).map(|(_, layer)| layer).collect();
        let is_set = |option: &OptionSpec| {
            pairs.iter().all(|pair| pair.settings.node(option).is_some())
                || self.scenario.steps.iter().any(|step| step.settings.node(option).is_some())
        };
        let (annotated, annotations) = member.annotated(is_set)?;
        let layers = self.layers.of_workload(&member.to_string(), &annotated);
        Ok(OwnSettings { layers, cluster, own: entry.settings.over(&annotated), annotations })
    }

    fn entry(&self, member: &Member) -> Option<&Entry> {
        self.scenario.workloads.get(member.entry?)
    }
}

/// Anyone who can add a route to a set would get them.
fn refuse_unaimed_credentials(
    layers: &Layers,
    cluster: &TypedCluster,
    lookup: &ClusterLookup,
) -> Result<(), ConfigError> {
    const RISK: &str = "would go to every host that a route of the set names";
    const CURE: &str =
        "name the one that may have it with --host, or set it for single workloads under `workloads`";
    for ((_, Layer { settings, headers }), query) in layers.of_pairs(cluster).zip(&lookup.queries) {
        if query.host.is_some() {
            continue;
        }
        let secret = [&BEARER_FILE, &CERT, &BODY].into_iter().find(|option| settings.node(option).is_some());
        if let Some(option) = secret.or((!headers.is_empty()).then_some(&HEADER)) {
            return Err(settings.error(option, format!("it {RISK}; {CURE}")));
        }
        let mut paths = query.path.iter().chain(query.address.iter().map(|url| &url.path));
        if paths.any(|path| path.query().is_some())
            || query.address.as_ref().is_some_and(|url| url.authorization.is_some())
        {
            return Err(settings.error(&HOST, format!("needed, as the URL's password or query {RISK}")));
        }
    }
    Ok(())
}
