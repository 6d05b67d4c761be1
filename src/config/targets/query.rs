//! Where one request to one cluster goes, as far as that was typed.

use std::net::IpAddr;

use hyper::http::uri::{Authority, PathAndQuery};
use hyper::{HeaderMap, Method};

use super::address::{self, Address, TUTORIAL_HOST, TUTORIAL_PATH};
use super::clusters::TypedCluster;
use crate::config::options::{CLUSTER, GRPC_HEALTH, HOST, PATH};
use crate::config::requests::named_request::NamedRequest;
use crate::config::requests::request;
use crate::config::sources::layer::Layer;
use crate::config::sources::node::ConfigError;
use crate::model::grpc;
use crate::model::plan::TargetUrl;
use crate::model::secrets::Secrets;

/// Discovery fills in what is `None`.
#[derive(Clone, Debug, Default)]
pub struct ClusterQuery {
    pub name: String,
    /// The request's key in `requests`.
    pub request: Option<String>,
    pub address: Option<TargetUrl>,
    pub host: Option<Authority>,
    pub path: Option<PathAndQuery>,
    /// A route may match on these too.
    pub method: Method,
    pub headers: HeaderMap,
}

impl ClusterQuery {
    /// The layer is the pair's. Unless a route is to be found, the tutorial's host and path are the defaults.
    pub(in crate::config) fn read(
        cluster: &TypedCluster,
        request: &NamedRequest,
        Layer { settings, headers }: &Layer,
        finds_a_route: bool,
        secrets: &mut Secrets,
    ) -> Result<Self, ConfigError> {
        let named = Self {
            name: cluster.name.clone(),
            request: request.name.clone(),
            method: request::method_of(settings)?,
            headers: headers.clone(),
            ..Self::default()
        };
        let (host, path) = (settings.parse(&HOST, address::host)?, settings.parse(&PATH, address::path)?);
        path.iter().for_each(|path| address::hide_query(path, secrets));
        let health_path =
            settings.switch(&GRPC_HEALTH)?.then(|| PathAndQuery::from_static(grpc::HEALTH_PATH));
        let Some(address) = &cluster.address else {
            return Ok(Self {
                host: host.or((!finds_a_route).then(|| Authority::from_static(TUTORIAL_HOST))),
                path: health_path
                    .or(path)
                    .or((!finds_a_route).then(|| PathAndQuery::from_static(TUTORIAL_PATH))),
                ..named
            });
        };
        let (has_own_path, mut url) = (address.parse(|text| {
            let address = Address::parse(text)?;
            Ok((address.has_path(), address.url(host.clone(), path.clone(), secrets)?))
        }))
        .map_err(|error| error.about(&CLUSTER))?;
        // Any other `path` is only for an address that has none.
        if let Some(path) = path.clone().filter(|_| request.settings.node(&PATH).is_some()) {
            url.path = path;
        }
        // An IP address or a local port says nothing about the host that a route expects.
        let names_a_host = url.dial.parse::<IpAddr>().is_err() && !url.is_loopback();
        Ok(Self {
            host: (host.is_some() || names_a_host || !finds_a_route).then(|| url.host.clone()),
            path: health_path
                .or((path.is_some() || has_own_path || !finds_a_route).then(|| url.path.clone())),
            address: Some(url),
            ..named
        })
    }

    /// The target for what discovery chose, with the typed address's credentials and query.
    pub fn url(&self, url: &str, host: Option<&str>, path: &str) -> Result<TargetUrl, String> {
        let query =
            self.address.as_ref().and_then(|typed| typed.path.query()).filter(|_| self.path.is_none());
        let path = address::path(&query.map_or(path.to_owned(), |query| format!("{path}?{query}")))?;
        let host = host.map(address::host).transpose()?;
        let url = Address::parse(url)?.url(host, Some(path), &mut Secrets::default())?;
        Ok(TargetUrl {
            authorization: self.address.as_ref().and_then(|typed| typed.authorization.clone()),
            is_websocket: url.is_websocket || self.address.as_ref().is_some_and(|typed| typed.is_websocket),
            ..url
        })
    }
}
