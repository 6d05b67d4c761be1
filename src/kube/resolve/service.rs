//! A Service: which pods it selects, on which ports, and whether it keeps traffic on a node.

use std::net::IpAddr;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use super::error::{Cause, Gap};
use crate::config::nearest;
use crate::kube::cache::{Labels, Object, Optional, SERVICES, Snapshot, Unread, has_labels, selector};
use crate::kube::objects::EndpointSlice;
use crate::kube::routes::{self, json};
use crate::model::plan::Workload;
use crate::model::route::Upstream;
use crate::model::wording::some_of;

#[derive(Clone)]
pub struct Service {
    pub name: String,
    pub selector: Labels,
    object: Object,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub name: String,
    pub port: u16,
    protocol: Option<String>,
    pub app_protocol: String,
    /// A number, or the name of a container's port.
    pub target_port: Value,
}

impl Service {
    pub fn get(snapshot: &Snapshot, namespace: &str, name: &str) -> Result<Option<Self>, Unread> {
        Ok(snapshot.get(SERVICES, namespace, name)?.map(Self::of))
    }

    pub fn of(object: Object) -> Self {
        Self {
            name: json::name(&object).to_owned(),
            selector: json::labels(&object["spec"]["selector"]),
            object,
        }
    }

    /// The one that `flag` names.
    pub fn typed(snapshot: &Snapshot, namespace: &str, name: &str, flag: &str) -> Result<Self, Cause> {
        if let Some(service) = Self::get(snapshot, namespace, name)? {
            return Ok(service);
        }
        let services = snapshot.list(SERVICES, namespace).if_permitted()?;
        let names: Vec<&str> = services.iter().map(|service| json::name(service)).collect();
        let cure = match nearest(name, &names) {
            Some(similar) => format!("did you mean {flag} {namespace}/{similar}?"),
            None if names.is_empty() => format!("check {flag} NAMESPACE/SERVICE"),
            None => format!("give {flag} one of {}, or another namespace", some_of(&names)),
        };
        Err(Cause::unresolved(format!("there is no Service {namespace}/{name}; {cure}"), []))
    }

    pub fn all(snapshot: &Snapshot, namespace: &str) -> Result<Rc<Vec<Self>>, Unread> {
        let read = || Ok(snapshot.list(SERVICES, namespace)?.into_iter().map(Self::of).collect());
        snapshot.remembered(|| format!("services {namespace}"), read)
    }

    /// The Services that select the workload's pods, or only the `typed` one if it does. Never empty.
    pub fn of_workload(
        snapshot: &Snapshot,
        namespace: &str,
        workload: &Workload,
        pod_labels: &Labels,
        typed: Option<&str>,
    ) -> Result<Vec<Self>, Cause> {
        let all = match typed {
            Some(name) => Rc::new(vec![Self::typed(snapshot, namespace, name, "--service")?]),
            None => Self::all(snapshot, namespace)?,
        };
        let fits = |own: &Self| own.selects(pod_labels) || (typed.is_some() && own.may_select(pod_labels));
        let fitting: Vec<Self> = all.iter().filter(|own| fits(own)).cloned().collect();
        if !fitting.is_empty() {
            return Ok(fitting);
        }
        let labels = selector(pod_labels);
        let message = match typed {
            Some(name) => format!(
                "the Service {name} does not select the pods of {workload} ({labels}); leave out --service"
            ),
            None => format!(
                "no Service in namespace {namespace} selects the pods of {workload} ({labels}); \
                 add one, or probe a URL without --workload"
            ),
        };
        let others = all.iter().filter(|other| !other.selector.is_empty());
        let seen =
            others.map(|other| format!("service/{} selects {}", other.name, selector(&other.selector)));
        Err(Cause::unresolved(message, seen).for_lack_of(if typed.is_some() {
            Gap::Other
        } else {
            Gap::NoService
        }))
    }

    pub fn selects(&self, pod_labels: &Labels) -> bool {
        !self.selector.is_empty() && has_labels(pod_labels, &self.selector)
    }

    /// Pods may gain a label as they run, as a leader does. So it is enough that some agree and none differs.
    fn may_select(&self, template_labels: &Labels) -> bool {
        let mut known =
            self.selector.iter().filter_map(|(key, value)| Some(template_labels.get(key)? == value));
        known.clone().next().is_some() && known.all(|agrees| agrees)
    }

    pub fn is_headless(&self) -> bool {
        self.object["spec"]["clusterIP"] == "None"
    }

    pub fn cluster_ip(&self) -> Option<IpAddr> {
        self.object["spec"]["clusterIP"].as_str()?.parse().ok()
    }

    pub fn load_balancer(&self) -> Option<&str> {
        let mut addresses = json::items(&self.object["status"]["loadBalancer"]["ingress"]).iter();
        addresses.find_map(|address| address["ip"].as_str().or(address["hostname"].as_str()))
    }

    pub fn tcp_ports(&self) -> Vec<Port> {
        let ports = json::items(&self.object["spec"]["ports"]).iter().flat_map(Port::deserialize);
        ports.filter(|port| port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP")).collect()
    }

    /// Whether a request reaches only the pods on the node that it arrives at. A traffic policy is kube-proxy's,
    /// so it binds no router that dials pods itself. `upstream` is `None` if the router is not known.
    pub fn is_node_local(&self, upstream: Option<Upstream>) -> bool {
        let [internal, external] = ["internalTrafficPolicy", "externalTrafficPolicy"]
            .map(|policy| self.object["spec"][policy] == "Local");
        match upstream {
            Some(Upstream::Pods) => internal && routes::asks_to_be_dialled(&self.object),
            Some(Upstream::ClusterIp) => internal,
            Some(Upstream::NodePort) => external,
            None => internal || external,
        }
    }

    /// Whether the slice's pods take the traffic for that port, or for any if it is not known. Pods that lack a
    /// named `targetPort` are listed as ready all the same, in a slice without the port.
    pub fn sends_to(&self, slice: &EndpointSlice, port: Option<&str>) -> bool {
        let mut ports = self.tcp_ports();
        ports.retain(|own| port.is_none_or(|wanted| own.is_called(wanted)));
        ports.is_empty()
            || ports.iter().any(|own| !own.target_port.is_string() || slice.port(&own.name).is_some())
    }
}

impl Port {
    pub fn is_called(&self, name_or_number: &str) -> bool {
        self.name == name_or_number || self.port.to_string() == name_or_number
    }

    /// Whether it takes TLS, if its number or name is one that ingress controllers use.
    pub fn is_tls(&self) -> Option<bool> {
        match (self.port, self.name.as_str()) {
            (443, _) | (_, "https" | "websecure") => Some(true),
            (80, _) | (_, "http" | "web") => Some(false),
            _ => None,
        }
    }
}
