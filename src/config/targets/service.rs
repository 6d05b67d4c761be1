//! The Kubernetes objects that are named, and how to reach their API servers.

use std::time::Duration;

use crate::config::options;
use crate::config::sets::set::Set;
use crate::config::sources::node::{ConfigError, unknown};
use crate::config::sources::settings::Settings;
use crate::config::values;
use crate::model::plan::{Kubernetes, PodVersion, WatchedPods, Workload, WorkloadKind};
use crate::model::route::{RouteKind, RouteName};

/// ingress-nginx takes up to about 4.3 s to act on a change of endpoints.
const DEFAULT_GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Objects {
    /// The namespace of the Service, the workload and the route. `None` is the context's.
    pub namespace: Option<String>,
    pub service: Option<String>,
    /// The first, if several are typed.
    pub workload: Option<Workload>,
    /// Whether a set selects the workloads.
    pub is_in_set: bool,
    pub route: Option<RouteName>,
    pub forward: Option<ForwardQuery>,
}

#[derive(Clone, Debug)]
pub struct ForwardQuery {
    pub namespace: Option<String>,
    pub service: String,
    /// A number or a name.
    pub port: Option<String>,
}

impl Objects {
    pub fn read(settings: &Settings) -> Result<Self, ConfigError> {
        let (service_namespace, service) = settings.parse(&options::SERVICE, namespaced_name)?.unzip();
        let (workload_namespace, workload) =
            settings.parse_list(&options::WORKLOAD, workload)?.into_iter().flatten().next().unzip();
        let (of_service, of_workload) = (service_namespace.flatten(), workload_namespace.flatten());
        if of_service.as_ref().zip(of_workload.as_ref()).is_some_and(|(a, b)| a != b) {
            return Err(settings.error(&options::SERVICE, "it must be in the workload's namespace"));
        }
        let (route_namespace, route) = settings.parse(&options::ROUTE, route)?.unzip();
        let of_route = route_namespace.flatten();
        if of_route.as_ref().zip(of_workload.as_ref()).is_some_and(|(a, b)| a != b) {
            return Err(settings.error(&options::ROUTE, "it must be in the workload's namespace"));
        } else if route.is_some() && service.is_some() {
            return Err(
                settings.error(&options::SERVICE, "a route names its own Services; keep only --route")
            );
        }
        let mut namespaces = [
            (&options::ROUTE, of_route),
            (&options::WORKLOAD, of_workload),
            (&options::SERVICE, of_service),
            (&options::NAMESPACE, settings.parse(&options::NAMESPACE, object_name)?),
        ];
        namespaces.sort_by_key(|(option, _)| settings.rank(option));
        Ok(Self {
            namespace: namespaces.into_iter().find_map(|(_, namespace)| namespace),
            service,
            workload,
            is_in_set: Set::read(settings)?.is_some(),
            route,
            forward: settings.parse(&options::FORWARD, forward)?,
        })
    }

    /// Whether the cluster must be asked before there is a plan.
    pub fn need_discovery(&self) -> bool {
        self.find_a_route() || self.forward.is_some()
    }

    /// Whether the host, the path and the address come from the cluster, and not from the tutorial.
    pub fn find_a_route(&self) -> bool {
        self.workload.is_some() || self.is_in_set || self.route.is_some()
    }

    pub fn pods(&self) -> Option<WatchedPods> {
        let Self { namespace, service, workload, .. } = self.clone();
        Some(WatchedPods { namespace, service: service?, workload, route: None, front: None })
    }
}

/// `None` if no object is named.
pub fn kubernetes(settings: &Settings, objects: &Objects) -> Result<Option<Kubernetes>, ConfigError> {
    let kubeconfigs = settings.read(&options::KUBECONFIG, |node| {
        Ok(std::env::split_paths(&node.text()?).map(|path| node.path(path)).collect())
    })?;
    let kubernetes = Kubernetes {
        kubeconfigs: kubeconfigs.unwrap_or_default(),
        karmada: settings.text(&options::KARMADA)?,
        version: (settings.parse(&options::POD_VERSION, values::pod_version)?).unwrap_or(
            match objects.find_a_route() {
                true => PodVersion::Replies,
                false => PodVersion::Env(PodVersion::USUAL_VARIABLE.to_owned()),
            },
        ),
        grace: settings.parse(&options::GRACE, values::duration)?.unwrap_or(DEFAULT_GRACE),
    };
    Ok((objects.service.is_some() || objects.need_discovery()).then_some(kubernetes))
}

pub fn workload(text: &str) -> Result<(Option<String>, Workload), String> {
    let (namespace, kind, name) = kind_and_name(text)?;
    Ok((namespace, Workload { kind: workload_kind(kind)?, name }))
}

fn route(text: &str) -> Result<(Option<String>, RouteName), String> {
    let (namespace, kind, name) = kind_and_name(text)?;
    Ok((namespace, RouteName { kind: route_kind(kind)?, name }))
}

/// With the namespace first, if there is one.
fn kind_and_name(text: &str) -> Result<(Option<String>, &str, String), String> {
    let (namespace, kind, name) = match *text.split('/').map(str::trim).collect::<Vec<_>>() {
        [kind, name] => (None, kind, name),
        [namespace, kind, name] => (Some(object_name(namespace)?), kind, name),
        _ => return Err(format!("\"{text}\" is not KIND/NAME or NAMESPACE/KIND/NAME")),
    };
    // Unlike a Service's, the name of a workload or a route may hold dots.
    if name.len() > 253 || !name.split('.').all(is_dns_label) {
        return Err(format!("\"{name}\" is not a Kubernetes name: up to 253 of a-z, 0-9, - and ."));
    }
    Ok((namespace, kind, name.to_owned()))
}

/// As kubectl takes it: short, plural, or with its API group.
fn route_kind(text: &str) -> Result<RouteKind, String> {
    match text.to_lowercase().split('.').next().unwrap_or_default() {
        "ing" | "ingresses" => Ok(RouteKind::Ingress),
        "vs" => Ok(RouteKind::VirtualService),
        "ro" => Ok(RouteKind::Rollout),
        "canaries" => Ok(RouteKind::Canary),
        name => (RouteKind::ALL.into_iter())
            .find(|kind| [Some(name), name.strip_suffix('s')].contains(&Some(kind.name())))
            .ok_or_else(|| unknown("kind", text, &RouteKind::ALL.map(RouteKind::name))),
    }
}

/// Spelt in any way that kubectl takes.
fn workload_kind(text: &str) -> Result<WorkloadKind, String> {
    match text.to_lowercase().trim_end_matches(".apps").trim_end_matches(".argoproj.io") {
        "deploy" | "deployment" | "deployments" => Ok(WorkloadKind::Deployment),
        "sts" | "statefulset" | "statefulsets" => Ok(WorkloadKind::StatefulSet),
        "ds" | "daemonset" | "daemonsets" => Ok(WorkloadKind::DaemonSet),
        "ro" | "rollout" | "rollouts" => Ok(WorkloadKind::Rollout),
        "svc" | "service" | "services" => Err("a Service is no workload; name it with --service".to_owned()),
        _ => Err(unknown("kind", text, &WorkloadKind::ALL.map(WorkloadKind::name))),
    }
}

fn forward(text: &str) -> Result<ForwardQuery, String> {
    let (name, port) = text.split_once(':').map_or((text, None), |(name, port)| (name, Some(port.trim())));
    if port.is_some_and(|port| !is_dns_label(port)) {
        return Err("after the colon comes one port of the Service, by number or name".to_owned());
    }
    // As `kubectl port-forward` spells it.
    let name = name.strip_prefix("svc/").or(name.strip_prefix("service/")).unwrap_or(name);
    let (namespace, service) = namespaced_name(name)?;
    Ok(ForwardQuery { namespace, service, port: port.map(str::to_owned) })
}

fn namespaced_name(text: &str) -> Result<(Option<String>, String), String> {
    match text.split_once('/') {
        Some((namespace, name)) => Ok((Some(object_name(namespace)?), object_name(name)?)),
        None => Ok((None, object_name(text)?)),
    }
}

fn object_name(text: &str) -> Result<String, String> {
    let name = text.trim();
    if name.len() <= 63 && is_dns_label(name) {
        Ok(name.to_owned())
    } else {
        Err(format!("\"{name}\" is not a Kubernetes name: up to 63 of a-z, 0-9 and -"))
    }
}

fn is_dns_label(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_is_spelt_as_for_kubectl() {
        let shown = |text| workload(text).map(|(namespace, workload)| format!("{namespace:?} {workload}"));
        assert_eq!(shown("deploy/web").unwrap(), "None deployment/web");
        assert_eq!(shown("shop/StatefulSets.apps/db.v2").unwrap(), "Some(\"shop\") statefulset/db.v2");
        assert_eq!(shown("rollouts.argoproj.io/web").unwrap(), "None rollout/web");
        for (text, cause) in [
            ("web", "is not KIND/NAME"),
            ("deploymnet/web", "did you mean \"deployment\""),
            ("shop/web", "choose from deployment, statefulset, daemonset"),
            ("svc/web", "--service"),
            ("ds/..", "not a Kubernetes name"),
        ] {
            assert!(shown(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
