//! What `--workload`, `--route` and `--forward` leave for Kubernetes to fill in, and what comes back.

use super::clusters::{TypedCluster, name_of_context};
use super::query::ClusterQuery;
use super::service::{self, Objects};
use crate::config::file::scenario::Scenario;
use crate::config::sources::node::ConfigError;
use crate::config::sources::precedence::Layers;
use crate::config::sources::settings::Settings;
use crate::model::plan::{Cluster, Kubernetes};
use crate::model::secrets::Secrets;

pub struct Lookup {
    /// Empty if discovery is to name them.
    pub named: Vec<ClusterLookup>,
    /// What holds for a cluster that has no address and no settings of its own.
    pub common: ClusterLookup,
}

#[derive(Clone)]
pub struct ClusterLookup {
    pub name: String,
    pub context: Option<String>,
    pub kubernetes: Option<Kubernetes>,
    pub objects: Objects,
    /// One for each request.
    pub queries: Vec<ClusterQuery>,
}

pub struct Discovery {
    /// For each cluster, the way to it for each request. Never empty. They hold what was typed too.
    pub clusters: Vec<Vec<Cluster>>,
    pub warnings: Vec<String>,
}

/// `None` if the settings are complete as they are.
pub fn lookup(flags: &Settings, scenario: &Scenario) -> Result<Option<Lookup>, ConfigError> {
    // Compiling the plan collects the same secrets again.
    let mut secrets = Secrets::default();
    let layers = Layers::read(flags, scenario, &mut secrets)?;
    let lookup = Lookup::read(&layers, &mut secrets)?;
    let is_needed = lookup.named.is_empty() || lookup.named.iter().any(|own| own.objects.need_discovery());
    Ok(is_needed.then_some(lookup))
}

impl Lookup {
    pub(in crate::config) fn read(layers: &Layers, secrets: &mut Secrets) -> Result<Self, ConfigError> {
        let mut read = |cluster: &TypedCluster| ClusterLookup::read(layers, cluster, secrets);
        let named = layers.clusters.iter().map(&mut read).collect::<Result<_, _>>()?;
        Ok(Self { named, common: read(&TypedCluster::default())? })
    }

    /// Whether every cluster has a workload or a set.
    pub fn has_workloads(&self) -> bool {
        let has_some = |own: &ClusterLookup| own.objects.workload.is_some() || own.objects.is_in_set;
        if self.named.is_empty() { has_some(&self.common) } else { self.named.iter().all(has_some) }
    }

    /// The cluster of a context or of a Karmada member, named after it.
    pub fn of_context(&self, context: &str) -> ClusterLookup {
        let name = name_of_context(context);
        let mut cluster = ClusterLookup { name, context: Some(context.to_owned()), ..self.common.clone() };
        cluster.queries.iter_mut().for_each(|query| query.name.clone_from(&cluster.name));
        cluster
    }
}

impl ClusterLookup {
    pub(in crate::config) fn read(
        layers: &Layers,
        cluster: &TypedCluster,
        secrets: &mut Secrets,
    ) -> Result<Self, ConfigError> {
        let settings = layers.of_cluster(cluster);
        let objects = Objects::read(&settings)?;
        let queries = layers.of_pairs(cluster).map(|(request, layer)| {
            ClusterQuery::read(cluster, request, &layer, objects.find_a_route(), secrets)
        });
        Ok(Self {
            name: cluster.name.clone(),
            context: cluster.context.clone(),
            queries: queries.collect::<Result<_, _>>()?,
            kubernetes: service::kubernetes(&settings, &objects)?,
            objects,
        })
    }

    /// For each request, with nothing discovered. `None` if the cluster has no address.
    pub fn as_typed(&self) -> Option<Vec<Cluster>> {
        let cluster = |query: &ClusterQuery| {
            Some(Cluster {
                name: self.name.clone(),
                url: query.address.clone()?,
                context: self.context.clone(),
                kubernetes: self.kubernetes.clone(),
                pods: self.objects.pods(),
                forward: None,
            })
        };
        self.queries.iter().map(cluster).collect()
    }
}
