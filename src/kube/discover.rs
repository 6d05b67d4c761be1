//! Discovery before a run: finds the clusters, and resolves each of their requests to a target.

use std::fmt;

use futures_util::future::join_all;
use kube::Config;

use super::access::{Kubeconfigs, is_only_user};
use super::cache::{Cache, Snapshot};
use super::resolve::{self, Cause, Gap};
use super::workloads;
use crate::config::{ClusterLookup, ConfigError, Discovery, Lookup, TUTORIAL_CLUSTERS};
use crate::model::plan::{Cluster, Kubernetes};
use crate::model::wording::some_of;
use crate::probe::clock::Clock;

#[derive(Debug)]
pub struct DiscoveryError {
    /// The cluster or control plane that was being read.
    pub cluster: Option<String>,
    pub cause: Box<Cause>,
}

impl DiscoveryError {
    pub fn new(cluster: &str, cause: Cause) -> Self {
        Self { cluster: Some(cluster.to_owned()), cause: cause.into() }
    }
}

impl fmt::Display for DiscoveryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cluster.iter().try_for_each(|cluster| write!(f, "{cluster}: "))?;
        self.cause.fmt(f)
    }
}

impl From<ConfigError> for DiscoveryError {
    fn from(error: ConfigError) -> Self {
        Self { cluster: None, cause: Cause::Config(error).into() }
    }
}

/// Finds the targets. This only reads from API servers, and sends no probe.
pub async fn discover(lookup: &Lookup) -> Result<Discovery, DiscoveryError> {
    let (mut kubeconfigs, mut warnings) = (Kubeconfigs::default(), Vec::new());
    let wanted = clusters(lookup, &mut kubeconfigs, &mut warnings).await?;
    let found = in_clusters(&wanted, &mut kubeconfigs, lookup.has_workloads()).await?;
    warnings.extend(found.warnings);
    Ok(Discovery { warnings, ..found })
}

/// The way to a Karmada member that has joined the workload's placement, for each request.
pub async fn discover_member(lookup: &Lookup, member: &str) -> Result<Discovery, DiscoveryError> {
    in_clusters(&[lookup.of_context(member)], &mut Kubeconfigs::default(), false).await
}

async fn in_clusters(
    wanted: &[ClusterLookup],
    kubeconfigs: &mut Kubeconfigs,
    stops_at_annotations: bool,
) -> Result<Discovery, DiscoveryError> {
    let lookups = wanted
        .iter()
        .zip(apis(wanted, kubeconfigs).await?)
        .map(|(own, api)| in_cluster(own, api, stops_at_annotations));
    let (mut clusters, mut warnings) = (Vec::<Vec<Cluster>>::new(), Vec::new());
    for (own, found) in wanted.iter().zip(join_all(lookups).await) {
        let (ways, mut own_warnings) = found?;
        let is_twin =
            |other: &&Cluster| other.forward.is_none() && other.url.to_string() == ways[0].url.to_string();
        let twin = clusters.iter().map(|others| &others[0]).find(is_twin);
        own_warnings.extend(twin.filter(|_| own.queries[0].address.is_none()).map(|twin| {
            format!("it has the same address as {}, so its replies may come from either cluster", twin.name)
        }));
        warnings.extend(own_warnings.iter().map(|warning| format!("{}: {warning}", own.name)));
        clusters.push(ways);
    }
    Ok(Discovery { clusters, warnings })
}

/// Each cluster's context and client settings, or `None` for a cluster that needs no discovery.
pub async fn apis(
    wanted: &[ClusterLookup],
    kubeconfigs: &mut Kubeconfigs,
) -> Result<Vec<Option<(String, Config)>>, ConfigError> {
    let users: Vec<&Kubernetes> = wanted.iter().flat_map(|own| &own.kubernetes).collect();
    let mut apis = Vec::new();
    for own in wanted {
        let mut api = None;
        if let Some(kubernetes) = own.kubernetes.as_ref().filter(|_| own.objects.need_discovery()) {
            let access = kubeconfigs.access(kubernetes)?;
            let context = match &own.context {
                Some(context) => context,
                None if !is_only_user(kubernetes, &users) || access.contexts().contains(&&*own.name) => {
                    &own.name
                }
                None => access.current_context().unwrap_or(&own.name),
            };
            api = Some((context.to_owned(), access.cluster(&own.name, context).await?));
        }
        apis.push(api);
    }
    Ok(apis)
}

/// The typed clusters, or else those that the workload or the kubeconfig implies.
async fn clusters(
    lookup: &Lookup,
    kubeconfigs: &mut Kubeconfigs,
    warnings: &mut Vec<String>,
) -> Result<Vec<ClusterLookup>, DiscoveryError> {
    let Lookup { named, common: ClusterLookup { kubernetes, objects, .. } } = lookup;
    let Some(kubernetes) = kubernetes else { return Ok(named.clone()) };
    // The top of the file says nothing about a cluster with a control plane or a workload of its own.
    let inherits = |own: &&ClusterLookup| {
        own.kubernetes.as_ref().is_some_and(|own| {
            (&own.kubeconfigs, &own.karmada) == (&kubernetes.kubeconfigs, &kubernetes.karmada)
        }) && (&own.objects.namespace, &own.objects.workload) == (&objects.namespace, &objects.workload)
    };
    if !named.is_empty() && !named.iter().any(|own| inherits(&own)) {
        return Ok(named.clone());
    }
    let (access, karmada) = (kubeconfigs.access(kubernetes)?, kubernetes.karmada.as_deref());
    if let (Some(workload), Some(context), Some(config)) =
        (&objects.workload, karmada, access.control_plane().await?)
    {
        let namespace = objects.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let placed = read(config, |snapshot| resolve::members(snapshot, &namespace, workload));
        let placed = placed.await.flatten().map_err(|cause| DiscoveryError::new(context, cause))?;
        if named.is_empty() {
            return Ok(placed.iter().map(|member| lookup.of_context(member)).collect());
        }
        if let Some(stranger) = named.iter().filter(inherits).find(|own| !placed.contains(&own.name)) {
            let message =
                format!("{workload} is not placed in a member of this name; it is in {}", some_of(&placed));
            return Err(DiscoveryError::new(&stranger.name, Cause::unresolved(message, [])));
        }
        let unprobed: Vec<_> =
            placed.iter().filter(|member| named.iter().all(|own| own.name != **member)).collect();
        if !unprobed.is_empty() {
            warnings.push(format!(
                "{workload} is also placed in {}, which this run does not probe",
                some_of(unprobed)
            ));
        }
    }
    if !named.is_empty() {
        return Ok(named.clone());
    }
    let has_tutorial_contexts = TUTORIAL_CLUSTERS.iter().all(|member| access.contexts().contains(member));
    if objects.route.is_some() && objects.workload.is_none() && karmada.is_some() {
        let message =
            "with --karmada and --route, name the members with --context, or their workload with -w";
        return Err(ConfigError::new(message).into());
    } else if !objects.find_a_route() && (karmada.is_some() || has_tutorial_contexts) {
        return Ok(TUTORIAL_CLUSTERS.map(|member| lookup.of_context(member)).into());
    }
    Ok(vec![lookup.of_context(access.current_context()?)])
}

/// The way to the cluster for each request, and its warnings. `api` is its context and that context's
/// server, if anything is left to find.
async fn in_cluster(
    lookup: &ClusterLookup,
    api: Option<(String, Config)>,
    stops_at_annotations: bool,
) -> Result<(Vec<Cluster>, Vec<String>), DiscoveryError> {
    let Some((context, config)) = api else {
        let typed =
            lookup.as_typed().ok_or_else(|| ConfigError::new(format!("{} has no url", lookup.name)))?;
        return Ok((typed, Vec::new()));
    };
    let namespace = lookup.objects.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
    // Each request's host, path and headers may lead through another route.
    let resolve_each = |snapshot: &Snapshot| {
        let (mut ways, mut warnings) = (Vec::new(), Vec::new());
        if let Some(workload) = lookup.objects.workload.as_ref().filter(|_| stops_at_annotations) {
            let object = workloads::object(snapshot, &namespace, workload).ok().flatten();
            if object.is_some_and(|object| !resolve::annotations(&object).is_empty()) {
                let cause = Cause::unresolved(format!("{workload} has settings in its annotations"), []);
                return Err(DiscoveryError::new(&lookup.name, cause.for_lack_of(Gap::Annotations)));
            }
        }
        for query in &lookup.queries {
            let mut own = Vec::new();
            let found = resolve::target(snapshot, &namespace, lookup, query, &mut own);
            let pair = query.request.as_ref().map(|request| format!("{}/{request}", lookup.name));
            let found =
                found.map_err(|cause| DiscoveryError::new(pair.as_ref().unwrap_or(&lookup.name), cause))?;
            ways.push(Cluster { context: Some(context.clone()), ..found });
            let about = query.request.as_ref().map(|request| format!("for the request {request}, "));
            warnings.extend(
                own.iter().map(|warning| format!("{}{warning}", about.as_deref().unwrap_or_default())),
            );
        }
        Ok((ways, warnings))
    };
    read(config, resolve_each).await.map_err(|cause| DiscoveryError::new(&lookup.name, cause))?
}

async fn read<T>(config: Config, look: impl Fn(&Snapshot) -> T) -> Result<T, Cause> {
    Ok(Cache::connect(config, None, Clock::start()).await?.look_once(look).await?)
}
