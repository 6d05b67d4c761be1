//! Where one request to one cluster goes: its URL, its route, and the Service and workload behind them.

use super::error::{Cause, Gap};
use super::service::Service;
use super::{forward, workload};
use crate::config::{ClusterLookup, ClusterQuery, nearest};
use crate::kube::cache::Snapshot;
use crate::kube::routes::{self, Choice, Entry, Goal, Refusal, Typed};
use crate::kube::workloads::{self, Release};
use crate::model::plan::{Cluster, Front, WatchedPods, WatchedRoute, Workload};
use crate::model::route::{RouteKind, RouteName};
use crate::model::wording::{shell_word, some_of};

/// `lookup` says what was selected in the cluster, and `query` is the request, as far as it was typed.
pub fn target(
    snapshot: &Snapshot,
    namespace: &str,
    lookup: &ClusterLookup,
    query: &ClusterQuery,
    warnings: &mut Vec<String>,
) -> Result<Cluster, Cause> {
    let objects = &lookup.objects;
    let typed = Typed { query, is_forwarded: objects.forward.is_some(), takes_any: objects.is_in_set };
    let is_member = lookup.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.karmada.is_some());
    let finder = Finder { snapshot, namespace, typed: &typed, is_member };
    let Found { choice, service, services, weights, controller } = match (&objects.route, &objects.workload) {
        (Some(route), workload) => {
            workload.iter().try_for_each(|own| workload::release(snapshot, namespace, own).map(drop))?;
            finder.behind_route(route, warnings)?
        }
        (None, Some(workload)) => finder.in_front_of(workload, objects.service.as_deref(), warnings)?,
        (None, None) => Found {
            choice: Choice::unrouted(&typed),
            service: objects.service.clone(),
            services: Vec::new(),
            weights: None,
            controller: None,
        },
    };
    let Choice { port, host, path, mut entry, route, upstream, .. } = choice;
    let forward = objects.forward.as_ref().map(|own| forward::find(snapshot, namespace, own, &mut entry));
    let forward = forward.transpose()?;
    if let Some(own) =
        forward.as_ref().filter(|own| own.namespace == namespace && Some(&own.service) == service.as_ref())
    {
        let message = format!(
            "a tunnel to the Service {} would skip the ingress, and hide the errors of pods that stop; \
             give --forward the ingress controller's Service",
            own.service
        );
        return Err(Cause::unresolved(message, []));
    }
    let mut url = (query.url(&entry.url(), host.as_deref(), &path))
        .map_err(|cause| Cause::unresolved(format!("{} cannot be probed: {cause}", entry.url()), []))?;
    url.other_dials = entry.addresses.into_iter().skip(1).collect();
    let pods = service.map(|service| WatchedPods {
        namespace: Some(namespace.to_owned()),
        service,
        workload: objects.workload.clone(),
        route: weights.map(|followed| WatchedRoute { followed, named: objects.route.clone(), controller }),
        front: route.map(|route| Front { route, services, port, upstream }),
    });
    let (name, kubernetes) = (lookup.name.clone(), lookup.kubernetes.clone());
    Ok(Cluster { name, url, context: None, kubernetes, pods, forward })
}

struct Found {
    choice: Choice,
    /// The one that the request reaches, or one of them.
    service: Option<String>,
    /// Every Service through which the request would reach the right pods.
    services: Vec<String>,
    /// The object whose weights are followed.
    weights: Option<RouteName>,
    controller: Option<RouteName>,
}

struct Finder<'a> {
    snapshot: &'a Snapshot,
    namespace: &'a str,
    typed: &'a Typed<'a>,
    /// Whether the cluster is reached through Karmada.
    is_member: bool,
}

impl Finder<'_> {
    fn behind_route(&self, route: &RouteName, warnings: &mut Vec<String>) -> Result<Found, Cause> {
        let Self { snapshot, namespace, .. } = *self;
        if !matches!(route.kind, RouteKind::Rollout | RouteKind::Canary) {
            let choice = self.choose(&Goal::Route(route.clone()), &[], warnings)?;
            let service = Some(choice.service.clone().unwrap_or_else(|| route.name.clone()));
            return Ok(Found {
                choice,
                service,
                services: Vec::new(),
                weights: Some(route.clone()),
                controller: None,
            });
        }
        let Some(release) = workloads::release_of_route(snapshot, namespace, route)? else {
            return Err(missing_controller(
                route,
                namespace,
                &workloads::names(snapshot, namespace, route.kind)?,
            ));
        };
        let mut services = release.services.clone();
        if services.is_empty() {
            let all = Service::all(snapshot, namespace)?;
            services.extend(
                all.iter().filter(|own| own.selects(&release.pod_labels)).map(|own| own.name.clone()),
            );
        }
        let found = self.leading_to(&release, services, &[], warnings)?;
        if route.kind == RouteKind::Canary && found.choice.route.is_none() {
            let message = format!(
                "no route leads to the Service {} of {route}; Flagger must have made an HTTPRoute, a GRPCRoute, \
                 an Ingress, a VirtualService or a TraefikService",
                some_of(&release.services)
            );
            return Err(Cause::unresolved(message, []));
        }
        Ok(Found { service: found.service.or_else(|| Some(route.name.clone())), ..found })
    }

    fn in_front_of(
        &self,
        workload: &Workload,
        typed_service: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Result<Found, Cause> {
        let Self { snapshot, namespace, .. } = *self;
        let release = workload::release(snapshot, namespace, workload)?;
        if release.is_karmada_template && !self.is_member {
            let message = format!(
                "{workload} is a template on Karmada's control plane, which has no pods; name this context with --karmada"
            );
            return Err(Cause::unresolved(message, []));
        }
        let is_named = |typed: &str| release.services.iter().any(|own| own == typed);
        if !release.services.is_empty() && typed_service.is_none_or(is_named) {
            return self.leading_to(&release, release.services.clone(), &[], warnings);
        }
        let services =
            Service::of_workload(snapshot, namespace, workload, &release.pod_labels, typed_service)?;
        let names = services.iter().map(|service| service.name.clone()).collect();
        let found = self.leading_to(&release, names, &services, warnings)?;
        let service = found.choice.service.clone().map_or_else(|| only_one_with_traffic(&services), Ok)?;
        Ok(Found { service: Some(service), ..found })
    }

    /// `read` are those of the Services that have been read, for a message.
    fn leading_to(
        &self,
        release: &Release,
        services: Vec<String>,
        read: &[Service],
        warnings: &mut Vec<String>,
    ) -> Result<Found, Cause> {
        let goal = Goal::Pods { services: services.clone(), labels: release.pod_labels.clone() };
        let choice = self.choose(&goal, read, warnings)?;
        let route = choice.route.as_ref().map(|route| route.name.clone());
        // Argo states its weights itself. Flagger's own are 0 at times when its route still splits.
        let weights = match &release.controller {
            Some(controller) if release.declaration.is_some() => Some(controller.clone()),
            Some(controller) if controller.kind == RouteKind::Canary => route.or(Some(controller.clone())),
            controller => route.filter(|_| choice.is_weighted).or(controller.clone()),
        };
        let service = choice.service.clone().or_else(|| services.first().cloned());
        Ok(Found { choice, service, services, weights, controller: release.controller.clone() })
    }

    fn choose(&self, goal: &Goal, read: &[Service], warnings: &mut Vec<String>) -> Result<Choice, Cause> {
        routes::choose(self.snapshot, self.namespace, goal, self.typed, warnings).map_err(|refusal| {
            match refusal {
                Refusal::Unread(unread) => Cause::Unread(unread),
                Refusal::Forbidden(error) => Cause::RouteForbidden(error),
                Refusal::Unresolved { message, seen } => Cause::unresolved(message, seen),
                Refusal::Unpublished(message) => Cause::unresolved(message, []).for_lack_of(Gap::NoAddress),
                Refusal::Unreadable(message) => {
                    Cause::unresolved(message, []).for_lack_of(Gap::UnreadableRoute)
                }
                Refusal::NoRoute { seen } => self.no_route(goal, read, seen).for_lack_of(Gap::NoRoute),
            }
        })
    }

    /// The error when no route is found: the user must give the address to probe.
    fn no_route(&self, goal: &Goal, services: &[Service], mut seen: Vec<String>) -> Cause {
        let cluster_flag =
            |url: &str| format!("--cluster {}", shell_word(&format!("{}={url}", self.typed.query.name)));
        for service in services {
            let Some(address) = service.load_balancer() else { continue };
            seen.extend(service.tcp_ports().iter().map(|port| {
                let (tls, addresses) = (port.is_tls() == Some(true), vec![address.to_owned()]);
                let url = Entry { tls, addresses, port: port.port }.url();
                format!("{}  (the load balancer of {})", cluster_flag(&url), service.name)
            }));
        }
        let problem = match goal {
            Goal::Pods { services, .. } => {
                format!("no usable route leads to the Service {}", some_of(services))
            }
            Goal::Route(route) => format!("{route} cannot be entered from outside"),
        };
        let cure = match self.typed.is_forwarded {
            true => "give its host with --host HOST".to_owned(),
            false => format!("give its address with {}", cluster_flag("URL")),
        };
        Cause::unresolved(format!("{problem}; {cure}"), seen)
    }
}

/// A StatefulSet has a headless Service beside the one that takes its traffic.
fn only_one_with_traffic(services: &[Service]) -> Result<String, Cause> {
    let with_an_ip: Vec<&Service> = services.iter().filter(|service| !service.is_headless()).collect();
    match (services, with_an_ip.as_slice()) {
        ([service], _) | (_, &[service]) => Ok(service.name.clone()),
        _ => Err(Cause::unresolved(
            "several Services select the workload's pods; choose one".to_owned(),
            services.iter().map(|service| format!("--service {}", shell_word(&service.name))),
        )),
    }
}

fn missing_controller(route: &RouteName, namespace: &str, names: &[String]) -> Cause {
    let cure = match nearest(&route.name, names) {
        Some(similar) => format!("did you mean --route {}/{similar}?", route.kind.name()),
        None if names.is_empty() => {
            "check --route, --namespace and --context; it must exist before the command runs".to_owned()
        }
        None => format!("choose from {}", some_of(names)),
    };
    Cause::unresolved(format!("there is no {route} in namespace {namespace}; {cure}"), [])
}
