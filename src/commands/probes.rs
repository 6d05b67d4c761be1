//! The targets that run, and the workers that probe them.

use std::sync::Arc;

use super::error::CliError;
use crate::kube::{self, ClusterApi};
use crate::model::plan::{ByTarget, Plan, TargetId, TargetSpec};
use crate::probe::Workers;
use crate::probe::client::{Client, Clients};
use crate::probe::connector::proxy;

type Targets = Vec<Arc<TargetSpec>>;

pub struct Probes {
    /// With those that are only followed.
    pub running: Targets,
    clients: Clients,
}

/// From the running targets to the wanted ones.
pub struct Change {
    pub gone: Vec<TargetId>,
    pub added: Targets,
    pub replaced: Targets,
    /// The APIs of the clusters with a target that is added or replaced.
    pub apis: Vec<ClusterApi>,
    clients: Vec<Arc<Client>>,
}

impl Probes {
    pub fn new(plan: &Plan) -> Self {
        Self { running: Vec::new(), clients: Clients::new(&plan.secrets) }
    }

    /// Makes a client for each new target, through its tunnel, its proxy or neither. No request is sent yet.
    pub async fn prepare(&mut self, wanted: Targets) -> Result<Change, CliError> {
        let mut gone: ByTarget<&Arc<TargetSpec>> =
            self.running.iter().map(|own| (own.id.clone(), own)).collect();
        let (mut new, mut added, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        for target in &wanted {
            match gone.swap_remove(&target.id) {
                Some(own) if Arc::ptr_eq(own, target) => continue,
                Some(_) => replaced.push(target.clone()),
                None => added.push(target.clone()),
            }
            new.push(target.clone());
        }
        let gone = gone.into_keys().collect();
        let apis = kube::cluster_apis(&new).await?;
        let mut tunnels = kube::tunnel::connectors(&apis).await?;
        let client = |target: &Arc<TargetSpec>| {
            self.clients
                .for_target(target, tunnels.remove(&target.id).unwrap_or_else(|| proxy::or_direct(target)))
        };
        let clients = new.iter().filter(|target| target.is_probed()).map(client).collect();
        self.running = wanted;
        Ok(Change { gone, added, replaced, apis, clients })
    }
}

impl Change {
    pub fn apply(&self, workers: &mut Workers) -> std::io::Result<()> {
        self.gone
            .iter()
            .chain(self.replaced.iter().map(|target| &target.id))
            .for_each(|id| workers.remove(id));
        workers.add(&self.clients)
    }
}
