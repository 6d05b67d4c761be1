//! Compiles each pair of a cluster and a request to a probe.

use std::sync::Arc;

use hyper::http::uri::PathAndQuery;

use super::loader::Loader;
use super::named_request::NamedRequest;
use super::{behaviour, request};
use crate::config::expect;
use crate::config::options::{
    DEPLOY_ANYWAY, EXPECT, LABEL, OptionSpec, POD_VERSION, ROUTE, SERVICE, WORKLOAD,
};
use crate::config::sources::layer::Layer;
use crate::config::sources::node::ConfigError;
use crate::config::sources::precedence::Layers;
use crate::config::sources::settings::Settings;
use crate::config::targets::clusters::TypedCluster;
use crate::model::grpc;
use crate::model::label::Source;
use crate::model::plan::{Cluster, Load, Protocol, Request, TargetId, TargetSpec, Terms};
use crate::model::secrets::Secrets;
use crate::model::split::Split;

/// A probe before the steps are known.
pub struct Pair<'a> {
    pub cluster: Cluster,
    pub cluster_number: usize,
    pub named: &'a NamedRequest,
    pub settings: Settings,
    pub request: Request,
    pub load: Load,
    deploys_anyway: bool,
    /// What the request itself expects of this cluster, if anything. The inner `None` is any split.
    pub own_split: Option<Option<Split>>,
}

/// In the order of the clusters, and within each of the requests. `typed` has an entry for each of `found`.
pub fn read_all<'a>(
    layers: &'a Layers,
    typed: &[&TypedCluster],
    found: Vec<Vec<Cluster>>,
    names: &[&str],
    secrets: &mut Secrets,
) -> Result<Vec<Pair<'a>>, ConfigError> {
    let (mut pairs, mut loader) = (Vec::new(), Loader::default());
    for (number, (typed, found)) in typed.iter().zip(found).enumerate() {
        for ((named, layer), cluster) in layers.of_pairs(typed).zip(found) {
            pairs.push(Pair::read(cluster, number, named, layer, &mut loader, secrets)?);
        }
    }
    pairs.iter_mut().try_for_each(|pair| pair.read_own_split(names))?;
    Ok(pairs)
}

impl<'a> Pair<'a> {
    pub fn read(
        mut cluster: Cluster,
        cluster_number: usize,
        named: &'a NamedRequest,
        Layer { settings, headers }: Layer,
        loader: &mut Loader,
        secrets: &mut Secrets,
    ) -> Result<Self, ConfigError> {
        cluster.url.is_websocket = named.is_websocket.unwrap_or(cluster.url.is_websocket);
        behaviour::check(&settings, &cluster.url)?;
        let request = request::request(&settings, headers, cluster.url.tls, loader, secrets)?;
        if request.protocol == Protocol::GrpcHealth {
            cluster.url.path = PathAndQuery::from_static(grpc::HEALTH_PATH);
        }
        request.reader.missing_label.iter().for_each(|label| secrets.allow_name(label));
        let refusal = match request.reader.label {
            Source::None if settings.node(&ROUTE).is_some() && !named.ignores_labels() => {
                Some("--route expects a split, but no label is read from the replies")
            }
            Source::Pod if cluster.pods.is_none() => {
                Some("pod needs -w, --route or --service, to know each pod's version")
            }
            _ => None,
        };
        if let Some(message) = refusal {
            return Err(settings.error(&LABEL, message));
        }
        let own_split = (named.ignores_labels() && !request.reader.reads_labels()).then_some(None);
        Ok(Self {
            load: behaviour::with_sessions(request::load(&settings)?, &request, &cluster.url),
            deploys_anyway: settings.switch(&DEPLOY_ANYWAY)?,
            cluster,
            cluster_number,
            named,
            settings,
            request,
            own_split,
        })
    }

    /// `clusters` are the names that the request's expectation may use.
    pub fn read_own_split(&mut self, clusters: &[&str]) -> Result<(), ConfigError> {
        if let Some(node) = &self.named.expect {
            let expectations = expect::read(node, clusters).map_err(|error| error.about(&EXPECT))?;
            self.own_split = expect::for_cluster(&expectations, self.cluster_number, &self.cluster.name).ok();
        }
        Ok(())
    }

    pub fn has(&self, option: &OptionSpec) -> bool {
        self.settings.node(option).is_some()
    }

    /// Whether its Service or route gives it a split to expect.
    pub fn judges_pods(&self) -> bool {
        self.request.reader.reads_labels()
            && (self.has(&ROUTE) || (self.has(&SERVICE) && !self.has(&WORKLOAD)))
    }

    /// `splits` are what each step expects of it.
    pub fn into_target(mut self, splits: Vec<Option<Split>>) -> TargetSpec {
        let judges_shares =
            splits.iter().any(Option::is_some) || (self.has(&SERVICE) && !self.has(&WORKLOAD));
        // A typed split names versions, which the pods' revisions would never match.
        let names_versions = self.has(&POD_VERSION) || !(self.has(&WORKLOAD) || self.has(&ROUTE));
        let reader = &mut self.request.reader;
        if let Source::Auto(auto) = &mut reader.label {
            auto.may_use_pods = self.cluster.pods.is_some() && (names_versions || !judges_shares);
            auto.is_optional = !judges_shares && reader.missing_label.is_none();
        }
        TargetSpec {
            id: TargetId::new(&self.cluster, self.named.name.as_deref()),
            cluster: self.cluster,
            splits,
            request: Arc::new(self.request),
            load: self.load,
            has_own_split: self.own_split.is_some(),
            terms: Terms { deploys_anyway: self.deploys_anyway, ..Terms::default() },
        }
    }
}
