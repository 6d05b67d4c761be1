//! Lists the selected workloads of one cluster: once before a run, and then as they change.

use std::sync::Arc;

use futures_util::future::try_join_all;
use kube::Config;

use super::access::Kubeconfigs;
use super::cache::{Cache, Labels, Snapshot, Unread};
use super::discover::{DiscoveryError, apis};
use super::error::ApiError;
use super::resolve::{self, Cause, Listing};
use crate::config::{ClusterLookup, ConfigError, Selection};
use crate::model::time::Moment;
use crate::probe::clock::Clock;

#[derive(Clone)]
pub struct Selector {
    /// The cluster to list, with its context filled in.
    pub cluster: ClusterLookup,
    pub selection: Arc<Selection>,
    /// Karmada's control plane has no targets. It is listed to learn of members.
    pub is_control_plane: bool,
    pub(super) config: Config,
    pub(super) control_plane: Option<Config>,
}

/// A selector for each cluster, with its current workloads. This only reads from API servers: no probes.
pub async fn selectors(selection: &Arc<Selection>) -> Result<Vec<(Selector, Listing)>, DiscoveryError> {
    let (lookup, mut kubeconfigs, mut listed) = (&selection.lookup, Kubeconfigs::default(), Vec::new());
    let mut clusters = lookup.named.clone();
    if let Some(kubernetes) = lookup.common.kubernetes.as_ref().filter(|_| clusters.is_empty()) {
        let access = kubeconfigs.access(kubernetes)?;
        match kubernetes.karmada.as_ref().zip(access.control_plane().await?) {
            Some((context, config)) => {
                let (cluster, selection) = (lookup.of_context(context), selection.clone());
                let (selector, listing) =
                    Selector { cluster, selection, is_control_plane: true, config, control_plane: None }
                        .list_once()
                        .await?;
                clusters.extend(listing.members.iter().map(|member| lookup.of_context(member)));
                listed.push((selector, listing));
            }
            None => clusters.push(lookup.of_context(access.current_context()?)),
        }
    }
    let selectors = Selector::of_each(selection, clusters, &mut kubeconfigs).await?;
    listed.extend(try_join_all(selectors.into_iter().map(Selector::list_once)).await?);
    Ok(listed)
}

impl Selector {
    /// Selectors for the Karmada members in which a selected workload has newly been placed.
    pub async fn of_members(
        selection: &Arc<Selection>,
        members: &[String],
    ) -> Result<Vec<Self>, ConfigError> {
        let clusters = members.iter().map(|member| selection.lookup.of_context(member)).collect();
        Self::of_each(selection, clusters, &mut Kubeconfigs::default()).await
    }

    async fn of_each(
        selection: &Arc<Selection>,
        clusters: Vec<ClusterLookup>,
        kubeconfigs: &mut Kubeconfigs,
    ) -> Result<Vec<Self>, ConfigError> {
        let mut selectors = Vec::new();
        for (api, cluster) in apis(&clusters, kubeconfigs).await?.into_iter().zip(clusters) {
            let Some(((context, config), kubernetes)) = api.zip(cluster.kubernetes.as_ref()) else {
                continue;
            };
            let control_plane = kubeconfigs.access(kubernetes)?.control_plane().await?;
            let cluster = ClusterLookup { context: Some(context), ..cluster };
            selectors.push(Self {
                cluster,
                selection: selection.clone(),
                is_control_plane: false,
                config,
                control_plane,
            });
        }
        Ok(selectors)
    }

    /// The namespace of `-n`, or else the context's.
    pub fn namespace(&self) -> &str {
        self.selection.namespace(&self.cluster.name).unwrap_or(&self.config.default_namespace)
    }

    /// Typed workloads keep their narrow watches, and so need no more rights than one.
    pub(super) async fn connect(&self, clock: Clock) -> Result<Cache, ApiError> {
        let mut cache = Cache::connect(self.config.clone(), self.control_plane.clone(), clock).await?;
        self.selection.set.iter().for_each(|set| cache.share(set.namespace(self.namespace())));
        Ok(cache)
    }

    pub(super) fn list(&self, snapshot: &Snapshot) -> Result<Listing, Unread> {
        if self.is_control_plane {
            return resolve::placed_members(snapshot, self.namespace(), &self.selection, &self.cluster);
        }
        // A set is ready for any workload, and a right that it lacks shows before anything is sent.
        let watched = self.selection.set.as_ref().map(|set| {
            let namespace = set.namespace(self.namespace());
            snapshot.pods(namespace, &Labels::new()).map(drop).and(snapshot.slices(namespace, None).map(drop))
        });
        let listing = resolve::listing(snapshot, self.namespace(), &self.selection, &self.cluster)?;
        watched.transpose().map(|_| listing)
    }

    async fn list_once(self) -> Result<(Self, Listing), DiscoveryError> {
        let listing = async {
            let mut cache = self.connect(Clock::start()).await?;
            if self.selection.set.is_none() {
                return Ok(cache.look_once(|snapshot| self.list(snapshot)).await??);
            }
            // Wait for the first proof of freshness. By then a forbidden watch has failed.
            let mut latest = Latest::default();
            loop {
                if cache.look(|snapshot| latest.update(&self, snapshot).map(|_| latest.known_until)).0?
                    > Moment::ZERO
                {
                    return Ok::<_, Cause>(latest.listing.unwrap_or_default());
                }
                cache.changed().await?;
            }
        };
        match listing.await {
            Ok(listing) => Ok((self, listing)),
            Err(cause) => Err(DiscoveryError::new(&self.cluster.name, cause)),
        }
    }
}

/// A cluster's latest listing.
#[derive(Default)]
pub struct Latest {
    pub listing: Option<Listing>,
    /// The list of workloads is known to be complete up to this time.
    pub known_until: Moment,
    /// The count of changes of the shared watches that it was made from.
    changes: Option<u64>,
}

impl Latest {
    /// Returns whether the listing has changed.
    pub fn update(&mut self, selector: &Selector, snapshot: &Snapshot) -> Result<bool, Unread> {
        let mut has_changed = false;
        if self.changes.is_none() || self.changes != snapshot.changes() {
            self.changes = None;
            let listing = match selector.list(snapshot) {
                Err(Unread::Pending) => return Ok(false),
                listing => Some(listing?),
            };
            has_changed = self.listing != listing;
            (self.listing, self.changes) = (listing, snapshot.changes());
        }
        self.known_until = self.known_until.max(snapshot.read_at());
        Ok(has_changed)
    }
}
