//! Finds the way to each cluster's API server, as kubectl would.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use hyper::Uri;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::config::ConfigError;
use crate::model::plan::{Kubernetes, TargetSpec};
use crate::model::wording::some_of;

/// The context that stands for a pod's own account, where there is no kubeconfig.
pub const IN_CLUSTER: &str = "in-cluster";
const KARMADA_CLUSTERS: &str = "apis/cluster.karmada.io/v1alpha1/clusters";
pub const NOT_IN_A_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The way to one cluster's API server, and the probes that share it.
pub struct ClusterApi {
    /// Never empty.
    pub targets: Vec<Arc<TargetSpec>>,
    pub config: Config,
    pub control_plane: Option<Config>,
}

/// The API access of each cluster that uses Kubernetes. No request is sent yet.
pub async fn cluster_apis(targets: &[Arc<TargetSpec>]) -> Result<Vec<ClusterApi>, ConfigError> {
    let clusters: Vec<_> = targets
        .chunk_by(|a, b| a.id.cluster == b.id.cluster)
        .filter_map(|targets| Some((targets[0].cluster.kubernetes.as_ref()?, targets)))
        .collect();
    let all: Vec<&Kubernetes> = clusters.iter().map(|&(kubernetes, _)| kubernetes).collect();
    let (mut kubeconfigs, mut apis) = (Kubeconfigs::default(), Vec::new());
    for (kubernetes, targets) in clusters {
        let (access, cluster) = (kubeconfigs.access(kubernetes)?, &targets[0].cluster);
        let context = match &cluster.context {
            Some(context) => context,
            None if is_only_user(kubernetes, &all) => access.only_context().unwrap_or(&cluster.name),
            None => &cluster.name,
        };
        let config = access.cluster(&cluster.name, context).await?;
        apis.push(ClusterApi {
            targets: targets.to_vec(),
            config,
            control_plane: access.control_plane().await?,
        });
    }
    Ok(apis)
}

/// Whether no other of `all` clusters has this one's kubeconfig, so that it need not name a context.
pub fn is_only_user(own: &Kubernetes, all: &[&Kubernetes]) -> bool {
    all.iter().filter(|other| other.kubeconfigs == own.kubeconfigs).nth(1).is_none()
}

/// Reads each list of kubeconfig files once.
#[derive(Default)]
pub struct Kubeconfigs(BTreeMap<Vec<PathBuf>, Arc<Source>>);

impl Kubeconfigs {
    pub fn access<'a>(&mut self, kubernetes: &'a Kubernetes) -> Result<Access<'a>, ConfigError> {
        let source = match self.0.entry(kubernetes.kubeconfigs.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Source::load(&kubernetes.kubeconfigs)?.into()),
        };
        Ok(Access { source: source.clone(), karmada: kubernetes.karmada.as_deref() })
    }
}

/// The contexts that can be used, and Karmada's among them.
pub struct Access<'a> {
    source: Arc<Source>,
    karmada: Option<&'a str>,
}

enum Source {
    Kubeconfig(Box<Kubeconfig>),
    OwnAccount(Box<Config>),
}

impl Source {
    fn load(paths: &[PathBuf]) -> Result<Self, ConfigError> {
        Ok(match kubeconfig(paths)? {
            Some(kubeconfig) => Self::Kubeconfig(kubeconfig.into()),
            None => Self::OwnAccount(Config::incluster().map(Box::new).map_err(|_| {
                ConfigError::new(
                    "no kubeconfig was found, and this is not a pod; name one with --kubeconfig FILE",
                )
            })?),
        })
    }
}

impl Access<'_> {
    pub fn contexts(&self) -> Vec<&str> {
        match &*self.source {
            Source::Kubeconfig(kubeconfig) => {
                kubeconfig.contexts.iter().map(|context| &*context.name).collect()
            }
            Source::OwnAccount(_) => vec![IN_CLUSTER],
        }
    }

    pub fn current_context(&self) -> Result<&str, ConfigError> {
        let current = match &*self.source {
            Source::Kubeconfig(kubeconfig) => kubeconfig.current_context.as_deref(),
            Source::OwnAccount(_) => None,
        };
        current.filter(|name| !name.is_empty()).or(self.only_context()).ok_or_else(|| {
            let known = some_of(self.contexts());
            ConfigError::new(format!(
                "the kubeconfig has no current context (it has: {known}); choose one with --context CONTEXT"
            ))
        })
    }

    fn only_context(&self) -> Option<&str> {
        <[&str; 1]>::try_from(self.contexts()).ok().map(|[only]| only)
    }

    /// Karmada's own API server, with `--karmada`.
    pub async fn control_plane(&self) -> Result<Option<Config>, ConfigError> {
        let Some(context) = self.karmada else { return Ok(None) };
        let context = if matches!(*self.source, Source::OwnAccount(_)) { IN_CLUSTER } else { context };
        self.config(context, "--karmada", "--karmada CONTEXT").await.map(Some)
    }

    /// The cluster's client settings. With `--karmada`, `name` is a member's name and `context` is not used.
    pub async fn cluster(&self, name: &str, context: &str) -> Result<Config, ConfigError> {
        let Some(mut config) = self.control_plane().await? else {
            let flag = if name == context {
                "--context [CLUSTER=]CONTEXT"
            } else {
                &format!("--context {name}=CONTEXT")
            };
            return self.config(context, name, flag).await;
        };
        let (server, member) = (config.cluster_url.to_string(), utf8_percent_encode(name, NOT_IN_A_SEGMENT));
        config.cluster_url = format!("{}/{KARMADA_CLUSTERS}/{member}/proxy", server.trim_end_matches('/'))
            .parse()
            .map_err(|error| ConfigError::new(format!("--karmada: no proxy address for {name}: {error}")))?;
        Ok(config)
    }

    /// `subject` and `flag` say in an error what needs the context, and how to choose another.
    async fn config(&self, context: &str, subject: &str, flag: &str) -> Result<Config, ConfigError> {
        let config = match &*self.source {
            Source::OwnAccount(config) if context == IN_CLUSTER => Ok(Config::clone(config)),
            Source::OwnAccount(_) => Err(format!(
                "there is no context \"{context}\", as this pod has no kubeconfig; name one with --kubeconfig FILE, \
                 or, if this is the pod's own cluster, use the context {IN_CLUSTER} with {flag}"
            )),
            Source::Kubeconfig(_) if !self.contexts().contains(&context) => Err(format!(
                "the kubeconfig has no context \"{context}\" (it has: {}); choose one with {flag}",
                some_of(self.contexts()),
            )),
            Source::Kubeconfig(kubeconfig) => (from_context(kubeconfig, context).await)
                .map_err(|error| format!("the context \"{context}\" cannot be used: {error}")),
        };
        let mut config = config.map_err(|message| ConfigError::new(format!("{subject}: {message}")))?;
        // A failure must show at once, as stale counts.
        config.default_retry = false;
        Ok(config)
    }
}

fn kubeconfig(typed: &[PathBuf]) -> Result<Option<Kubeconfig>, ConfigError> {
    let mut paths = typed.to_vec();
    if paths.is_empty() {
        paths = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => std::env::home_dir().into_iter().map(|home| home.join(".kube/config")).collect(),
        };
        paths.retain(|path| path.exists());
    }
    let mut merged: Option<Kubeconfig> = None;
    for path in paths {
        let unusable = |error: KubeconfigError| {
            // The parser's message quotes the lines around the mistake, and those may hold a key.
            let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
            ConfigError::new(format!("the kubeconfig {} cannot be used: {cause}", path.display()))
        };
        let next = Kubeconfig::read_from(&path).map_err(unusable)?;
        merged = Some(merged.unwrap_or_default().merge(next).map_err(unusable)?);
    }
    Ok(merged)
}

async fn from_context(kubeconfig: &Kubeconfig, context: &str) -> Result<Config, KubeconfigError> {
    let options = KubeConfigOptions { context: Some(context.to_owned()), ..KubeConfigOptions::default() };
    let mut config = Config::from_custom_kubeconfig(kubeconfig.clone(), &options).await?;
    config.proxy_url = match own_proxy(kubeconfig, context) {
        // NO_PROXY does not apply to the kubeconfig's own proxy, nor HTTPS_PROXY to loopback. kubectl does
        // the same.
        Some(url) => Some(url.parse().map_err(KubeconfigError::ParseProxyUrl)?),
        None if is_loopback(&config.cluster_url) => None,
        None => config.proxy_url.map(with_scheme),
    };
    Ok(config)
}

fn own_proxy<'a>(kubeconfig: &'a Kubeconfig, context: &str) -> Option<&'a str> {
    let context = kubeconfig.contexts.iter().find(|named| named.name == context)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.as_deref().filter(|url| !url.is_empty())
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// `HTTPS_PROXY=proxy:3128` means an HTTP proxy.
fn with_scheme(proxy: Uri) -> Uri {
    if proxy.scheme().is_some() { proxy } else { format!("http://{proxy}").parse().unwrap_or(proxy) }
}
