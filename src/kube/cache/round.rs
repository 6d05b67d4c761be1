//! One round of readings, whose answers enter the snapshot together.

use std::time::Duration;

use futures_util::future::{join, join_all, try_join_all};
use kube::{Client, Config};
use serde::Deserialize;

use super::freshness::Versions;
use super::query::{Query, Server, Unread};
use super::request;
use super::store::Items;
use crate::kube::client::connect;
use crate::kube::error::ApiError;
use crate::model::time::Moment;

const FIRST_READING_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter, so that a lost API server shows soon.
const REPEATED_READING_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Clients {
    cluster: Client,
    pub control_plane: Option<Client>,
}

impl Clients {
    pub async fn connect(cluster: Config, control_plane: Option<Config>) -> Result<Self, ApiError> {
        let control_plane = match control_plane {
            Some(config) => Some(connect(config).await?),
            None => None,
        };
        Ok(Self { cluster: connect(cluster).await?, control_plane })
    }

    pub fn of(&self, query: &Query) -> &Client {
        self.control_plane.as_ref().filter(|_| query.server == Server::ControlPlane).unwrap_or(&self.cluster)
    }
}

pub struct Round {
    pub asked_at: Moment,
    /// Whether a second has passed. Otherwise it is for new queries, or for an urgent change.
    pub is_scheduled: bool,
    /// The queries to read, each with whether it has been read before.
    pub queries: Vec<(Query, bool)>,
    /// The objects whose watches are to be proven fresh, with a label selector. `None` selects nothing.
    pub proofs: Vec<(Query, Option<String>)>,
}

pub struct Readings {
    pub asked_at: Moment,
    pub is_scheduled: bool,
    pub answers: Vec<(Query, Result<Items, Unread>)>,
    pub versions: Vec<(Query, Versions)>,
}

impl Round {
    pub async fn read(self, clients: Clients) -> Result<Readings, ApiError> {
        let Self { asked_at, is_scheduled, queries, proofs } = self;
        let answers = async {
            let mut answers = Vec::new();
            for server in [Server::ControlPlane, Server::Cluster] {
                let own = queries.iter().filter(|(query, _)| query.server == server);
                let read = async |(query, is_repeated): &(Query, bool)| {
                    let timeout = if *is_repeated { REPEATED_READING_TIMEOUT } else { FIRST_READING_TIMEOUT };
                    (query.clone(), request::read(clients.of(query), query, timeout).await)
                };
                answers.extend(join_all(own.map(read)).await);
            }
            answers
        };
        let versions = proofs.into_iter().map(async |(query, labels)| {
            let objects: Vec<Versioned> = match labels {
                Some(labels) => {
                    request::list_metadata(clients.of(&query), &query, &labels, REPEATED_READING_TIMEOUT)
                        .await?
                }
                None => Vec::new(),
            };
            let version = |Versioned { metadata }| {
                (format!("{}/{}", metadata.namespace, metadata.name), metadata.resource_version)
            };
            Ok::<_, ApiError>((query, objects.into_iter().map(version).collect()))
        });
        let (answers, versions) = join(answers, try_join_all(versions)).await;
        if let Some((_, Err(Unread::Failed(error)))) =
            answers.iter().find(|(_, answer)| matches!(answer, Err(Unread::Failed(_))))
        {
            return Err(error.clone());
        }
        Ok(Readings { asked_at, is_scheduled, answers, versions: versions? })
    }
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Version {
    namespace: String,
    name: String,
    resource_version: String,
}
