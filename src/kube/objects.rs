//! The few fields of pods and EndpointSlices that matter here.
//!
//! The full generated types would keep every pod's whole spec in memory, and their decoders take
//! minutes to compile.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{Metadata, Resource, api};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// The label that names an EndpointSlice's Service.
pub const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";

/// Lets kube fetch a cut-down type from where the full one lives.
macro_rules! stands_for {
    ($ours:ty, $full:ty) => {
        impl Resource for $ours {
            const API_VERSION: &'static str = <$full>::API_VERSION;
            const GROUP: &'static str = <$full>::GROUP;
            const KIND: &'static str = <$full>::KIND;
            const VERSION: &'static str = <$full>::VERSION;
            const URL_PATH_SEGMENT: &'static str = <$full>::URL_PATH_SEGMENT;
            type Scope = <$full as Resource>::Scope;
        }

        impl Metadata for $ours {
            type Ty = ObjectMeta;

            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

stands_for!(Pod, api::core::v1::Pod);
stands_for!(EndpointSlice, api::discovery::v1::EndpointSlice);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: ObjectMeta,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub termination_grace_period_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub conditions: Vec<PodCondition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
    #[serde(rename = "podIPs")]
    pub pod_ips: Vec<PodAddress>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodAddress {
    pub ip: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodCondition {
    pub r#type: String,
    pub status: String,
    #[serde(flatten)]
    pub cause: Cause,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub restart_count: u32,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub waiting: Option<Cause>,
    pub terminated: Option<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cause {
    pub reason: String,
    pub message: String,
    pub exit_code: Option<i32>,
    /// An RFC 3339 time in UTC, so it sorts as text.
    pub finished_at: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: Option<String>,
    pub env: Vec<Variable>,
    pub ports: Vec<ContainerPort>,
    pub lifecycle: Lifecycle,
    pub readiness_probe: Option<Handler>,
    pub liveness_probe: Option<Handler>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerPort {
    pub container_port: u16,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lifecycle {
    pub pre_stop: Option<Handler>,
}

/// What a hook or a probe does.
#[derive(Clone, Debug, Default, Deserialize, Hash)]
#[serde(default, rename_all = "camelCase")]
pub struct Handler {
    pub sleep: Option<Sleep>,
    pub exec: Option<Exec>,
    pub http_get: Option<HttpGet>,
}

#[derive(Clone, Debug, Default, Deserialize, Hash)]
#[serde(default)]
pub struct Sleep {
    pub seconds: i64,
}

#[derive(Clone, Debug, Default, Deserialize, Hash)]
#[serde(default)]
pub struct Exec {
    pub command: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Hash)]
#[serde(default)]
pub struct HttpGet {
    pub path: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub value_from: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct EndpointSlice {
    pub metadata: ObjectMeta,
    /// `null` in a slice with none.
    endpoints: Option<Vec<Endpoint>>,
    ports: Option<Vec<SlicePort>>,
}

impl EndpointSlice {
    pub fn service(&self) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(SERVICE_NAME_LABEL).map(String::as_str)
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().flatten()
    }

    /// An absent condition means ready.
    pub fn ready_endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints().filter(|endpoint| endpoint.conditions.ready != Some(false))
    }

    pub fn port_numbers(&self) -> impl Iterator<Item = u16> {
        self.ports.iter().flatten().filter_map(|port| port.port)
    }

    /// The pods' number for the Service's port of that name, which is empty for an only port.
    pub fn port(&self, name: &str) -> Option<u16> {
        self.ports.iter().flatten().find(|port| port.name.as_deref().unwrap_or_default() == name)?.port
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct SlicePort {
    name: Option<String>,
    port: Option<u16>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    pub conditions: Conditions,
    pub target_ref: Reference,
    pub node_name: Option<String>,
    pub hints: Hints,
}

/// Whose callers an endpoint is kept for.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hints {
    pub for_zones: Vec<Reference>,
    pub for_nodes: Vec<Reference>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub ready: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub name: String,
}
