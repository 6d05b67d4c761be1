//! Compiles the targets of a [`Selection`] one by one, as its workloads are found.

use std::sync::Arc;

use super::selection::{OwnSettings, Selection};
use super::workloads::Member;
use crate::config::options::{IDLE_RATE, MAX_ERROR_RATE, MAX_LATENCY, OptionSpec};
use crate::config::requests::loader::Loader;
use crate::config::requests::pair::Pair;
use crate::config::sources::layer::Layer;
use crate::config::sources::node::ConfigError;
use crate::config::sources::settings::Settings;
use crate::config::targets::lookup::ClusterLookup;
use crate::config::targets::query::ClusterQuery;
use crate::config::{step, values};
use crate::model::label::Source;
use crate::model::plan::{Cluster, TargetSpec, Terms, WatchedPods, Workload, WorkloadKind};
use crate::model::secrets::Secrets;

const DEFAULT_IDLE_RATE: f64 = 2.0;

pub struct Compiler {
    pub selection: Arc<Selection>,
    /// The names that an expectation may use.
    pub clusters: Vec<String>,
    /// The settings of each step.
    steps: Vec<Settings>,
    loader: Loader,
}

impl Compiler {
    /// Compiles each entry under `workloads` once, so that its mistakes and its secrets are known at the start.
    pub(in crate::config) fn new(
        selection: &Arc<Selection>,
        clusters: &[ClusterLookup],
        steps: Vec<Settings>,
        secrets: &mut Secrets,
    ) -> Result<Self, ConfigError> {
        let names = clusters.iter().map(|cluster| cluster.name.clone()).collect();
        let mut compiler =
            Self { selection: selection.clone(), clusters: names, steps, loader: Loader::default() };
        let entries = selection
            .scenario
            .workloads
            .iter()
            .enumerate()
            .map(|(index, entry)| (entry.namespace.as_ref(), Some(index)));
        for ((namespace, entry), cluster) in
            entries.chain([(None, None)]).zip(clusters.iter().take(1).cycle())
        {
            let mut member = Member { entry, ..any_member() };
            namespace
                .or(cluster.objects.namespace.as_ref())
                .into_iter()
                .for_each(|own| member.namespace.clone_from(own));
            let own = selection.settings_of(&cluster.name, &member)?;
            Layer::read(&own.own, secrets)?;
            ClusterLookup::read(&own.layers, &own.cluster, secrets)?;
            for request in 0..cluster.queries.len() {
                compiler.compile(&member, request, nowhere(cluster, &member)?, secrets)?;
            }
        }
        Ok(compiler)
    }

    /// For that one of the scenario's requests.
    pub fn probed(
        &mut self,
        member: &Member,
        request: usize,
        way: Cluster,
    ) -> Result<TargetSpec, ConfigError> {
        self.compile(member, request, way, &mut Secrets::default())
    }

    pub fn followed(
        &mut self,
        cluster: &ClusterLookup,
        member: &Member,
        request: usize,
        why: &str,
    ) -> Result<TargetSpec, ConfigError> {
        let mut target = self.probed(member, request, nowhere(cluster, member)?)?;
        Arc::make_mut(&mut target.request).reader.label = Source::None;
        target.splits.fill(None);
        target.terms.unprobed = Some(why.to_owned());
        Ok(target)
    }

    fn compile(
        &mut self,
        member: &Member,
        request: usize,
        way: Cluster,
        secrets: &mut Secrets,
    ) -> Result<TargetSpec, ConfigError> {
        let selection = &self.selection;
        let OwnSettings { layers, cluster, own, annotations } = selection.settings_of(&way.name, member)?;
        let names: Vec<&str> = self.clusters.iter().map(String::as_str).collect();
        let number = names.iter().position(|name| *name == way.name).unwrap_or(names.len());
        let (named, layer) = layers
            .of_pairs(&cluster)
            .nth(request)
            .ok_or_else(|| ConfigError::new("there is no such request"))?;
        let mut pair = Pair::read(way, number, named, layer, &mut self.loader, secrets)?;
        pair.read_own_split(&names)?;
        let splits = self
            .steps
            .iter()
            .map(|step| Ok(step::splits(step, &names, std::slice::from_ref(&pair))?.pop().flatten()));
        let splits = splits.collect::<Result<_, ConfigError>>()?;
        let idle_rate = pair.settings.parse(&IDLE_RATE, idle_rate)?.unwrap_or(DEFAULT_IDLE_RATE);
        let is_own = |option: &OptionSpec| selection.flags.node(option).is_none();
        let mut target = pair.into_target(splits);
        target.load.idle_rate =
            (!member.is_typed).then(|| target.load.rate.map_or(idle_rate, |rate| rate.min(idle_rate)));
        target.terms = Terms {
            is_in_set: !member.is_typed,
            deploys_anyway: !member.is_typed || selection.deploys_anyway,
            max_error_rate: own
                .parse(&MAX_ERROR_RATE, values::error_rate)?
                .filter(|_| is_own(&MAX_ERROR_RATE)),
            latency_limits: own.read(&MAX_LATENCY, values::latency_limits)?.filter(|_| is_own(&MAX_LATENCY)),
            annotations,
            is_one_of_several: selection.has_several,
            ..Terms::default()
        };
        Ok(target)
    }
}

/// Stands in for the workloads that may come, so that the settings can be checked without them.
pub(in crate::config) fn any_member() -> Member {
    let workload = Workload { kind: WorkloadKind::Deployment, name: "any".to_owned() };
    Member {
        namespace: "default".to_owned(),
        workload,
        annotations: Default::default(),
        is_typed: false,
        entry: None,
    }
}

/// The workload with no way to it. The URL is never used, and its name is reserved never to resolve.
pub(in crate::config) fn nowhere(cluster: &ClusterLookup, member: &Member) -> Result<Cluster, ConfigError> {
    let (namespace, workload) = (Some(member.namespace.clone()), Some(member.workload.clone()));
    Ok(Cluster {
        name: cluster.name.clone(),
        url: ClusterQuery::default().url("http://unprobed.invalid", None, "/").map_err(ConfigError::new)?,
        context: cluster.context.clone(),
        kubernetes: cluster.kubernetes.clone(),
        pods: Some(WatchedPods { namespace, service: String::new(), workload, route: None, front: None }),
        forward: None,
    })
}

fn idle_rate(text: &str) -> Result<f64, String> {
    values::rate(text)?.ok_or_else(|| "an idle target needs a number of requests a second".to_owned())
}
