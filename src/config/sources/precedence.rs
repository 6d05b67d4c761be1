//! Every source of settings, and which of them wins for a pair of a cluster and a request.

use super::layer::Layer;
use super::node::{ConfigError, Node};
use super::settings::Settings;
use crate::config::file::scenario::Scenario;
use crate::config::options::WORKLOAD;
use crate::config::requests::named_request::NamedRequest;
use crate::config::size::{self, TotalSize};
use crate::config::targets::clusters::{self, TypedCluster};
use crate::model::secrets::Secrets;

pub struct Layers {
    flags: Layer,
    file: Layer,
    /// Empty if discovery is to name them.
    pub clusters: Vec<TypedCluster>,
    /// Never empty.
    requests: Vec<(NamedRequest, Layer)>,
}

impl Layers {
    pub fn read(flags: &Settings, scenario: &Scenario, secrets: &mut Secrets) -> Result<Self, ConfigError> {
        let unnamed = [NamedRequest::default()];
        let requests = if scenario.requests.is_empty() { &unnamed[..] } else { &scenario.requests };
        let requests = requests.iter().map(|own| Ok((own.clone(), Layer::read(&own.settings, secrets)?)));
        let layers = Self {
            requests: requests.collect::<Result<_, ConfigError>>()?,
            file: Layer::read(&scenario.settings, secrets)?,
            flags: Layer::read(flags, secrets)?,
            clusters: clusters::read(flags, &scenario.settings, secrets)?,
        };
        // Before any work is done for each pair. Clusters that discovery names are counted when they are known.
        for clusters in [Vec::from_iter(&layers.clusters), vec![&TypedCluster::default()]] {
            layers.size(&clusters).map_err(|message| scenario.error(message))?;
        }
        Ok(layers)
    }

    /// As if just this workload had been typed. Its `annotations` are the weakest source. It has no clusters.
    pub fn of_workload(&self, workload: &str, annotations: &Settings) -> Self {
        let (mut flags, mut file) = (self.flags.clone(), self.file.clone());
        flags.settings.set(&WORKLOAD, Node::flag(workload));
        file.settings = file.settings.over(annotations);
        Self { flags, file, clusters: Vec::new(), requests: self.requests.clone() }
    }

    pub fn of_cluster(&self, cluster: &TypedCluster) -> Settings {
        self.flags.settings.over(&cluster.layer.settings.over(&self.file.settings))
    }

    /// For each request. Flags win over it, it over the cluster, and that over the top of the file.
    pub fn of_pairs(&self, cluster: &TypedCluster) -> impl Iterator<Item = (&NamedRequest, Layer)> {
        let inherited = cluster.layer.over(&self.file);
        self.requests.iter().map(move |(request, own)| (request, self.flags.over(&own.over(&inherited))))
    }

    /// The size of the settings of all pairs, if they are within the limits.
    pub fn size(&self, clusters: &[&TypedCluster]) -> Result<TotalSize, String> {
        size::check_pairs(clusters.len(), self.requests.len())?;
        let mut total = TotalSize::default();
        for cluster in clusters {
            let address = cluster.address.as_ref().map_or(0, Node::size);
            for (_, layer) in self.of_pairs(cluster) {
                layer.check_headers()?;
                total.add(layer.size() + address)?;
            }
        }
        Ok(total)
    }
}
