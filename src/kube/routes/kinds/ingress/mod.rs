//! The Ingress. Each controller reads it in its own way, and has a file here.

mod alb;
mod controller;
mod gke;
mod nginx;
mod traefik;

use serde_json::Value;

use self::controller::{Controller, Path, Standard, class};
use crate::kube::cache::{Kind, Unread};
use crate::kube::routes::entrance::Entrance;
use crate::kube::routes::json::{self, entries, items, text};
use crate::kube::routes::request::host_fits;
use crate::kube::routes::router::{Router, Routes};
use crate::kube::routes::rule::Rule;
use crate::model::route::RouteKind;

const KINDS: [(RouteKind, Kind); 1] =
    [(RouteKind::Ingress, Kind::new("networking.k8s.io/v1", "Ingress", "ingresses"))];
const CONTROLLERS: [&dyn Controller; 5] = [&alb::Alb, &gke::Gke, &nginx::Nginx, &traefik::Traefik, &Standard];

pub struct Ingresses;

impl Router for Ingresses {
    fn kinds(&self) -> &'static [(RouteKind, Kind)] {
        &KINDS
    }

    fn rules(&self, routes: &Routes<'_>) -> Result<Vec<Rule>, Unread> {
        let signs = signs(routes);
        let names: Vec<&str> =
            routes.all.iter().map(|ingress| controller(&ingress.object, &signs).name()).collect();
        let rules_of = |controller: &&dyn Controller| {
            let own = routes.all.iter().zip(&names).filter(|(_, name)| **name == controller.name());
            controller.rules(
                &own.flat_map(|(ingress, _)| Path::all_of(ingress, routes.watched)).collect::<Vec<_>>(),
            )
        };
        Ok(CONTROLLERS.iter().flat_map(rules_of).collect())
    }

    fn entrances(&self, rule: &Rule, routes: &Routes<'_>) -> Result<Vec<Entrance>, Unread> {
        let ingress = &rule.route.object;
        let key = || format!("ingresses {:?}", routes.namespaces);
        let known = routes.snapshot.remembered(key, || Ok((signs(routes), certified_hosts(routes))))?;
        let ((signs, certified), own_class) = (&*known, class(ingress));
        let covers = |(class, name): &(Option<String>, String)| {
            class.as_deref() == own_class && rule.host.as_ref().is_some_and(|host| host_fits(name, host))
        };
        let has_certificate =
            items(&ingress["spec"]["tls"]).iter().any(|tls| items(&tls["hosts"]).is_empty())
                || certified.iter().any(covers);
        let controller = controller(ingress, signs);
        Ok(controller.entrances(ingress, has_certificate))
    }
}

/// An Ingress's class and addresses, with the controller that it shows.
type Sign = (Option<String>, Vec<String>, &'static dyn Controller);

fn signs(routes: &Routes<'_>) -> Vec<Sign> {
    let sign = |ingress: &Value| {
        Some((class(ingress).map(str::to_owned), json::published_addresses(ingress), shown_by(ingress)?))
    };
    routes.all.iter().filter_map(|ingress| sign(&ingress.object)).collect()
}

/// Each host that a `tls` names, after its Ingress's class.
fn certified_hosts(routes: &Routes<'_>) -> Vec<(Option<String>, String)> {
    let mut hosts = Vec::new();
    for ingress in routes.all.iter() {
        let names = items(&ingress.spec()["tls"]).iter().flat_map(|tls| items(&tls["hosts"]));
        hosts.extend(names.map(|name| (class(&ingress.object).map(str::to_owned), text(name).to_owned())));
    }
    hosts
}

/// The one that the Ingress shows, or else that of another Ingress with its class, or with none, at its address.
/// The IngressClass would tell, but reading it takes a right on the whole cluster.
fn controller(ingress: &Value, signs: &[Sign]) -> &'static dyn Controller {
    let (own, addresses) = (class(ingress), json::published_addresses(ingress));
    let at_its_address =
        || signs.iter().find(|sign| own.is_none() && !addresses.is_empty() && sign.1 == addresses);
    let sibling =
        || at_its_address().or_else(|| signs.iter().find(|sign| sign.0.as_deref() == own)).map(|sign| sign.2);
    shown_by(ingress).or_else(sibling).unwrap_or(&Standard)
}

/// The class counts first, since charts often write the annotations of several controllers.
fn shown_by(ingress: &Value) -> Option<&'static dyn Controller> {
    let is_in_class =
        |own: &&dyn Controller| class(ingress).unwrap_or_default().split('-').any(|word| word == own.name());
    let has_annotated = |own: &&dyn Controller| {
        let mut keys = entries(&ingress["metadata"]["annotations"]).map(|(key, _)| key);
        keys.any(|key| own.annotations().iter().any(|start| key.starts_with(start)))
    };
    CONTROLLERS.into_iter().find(is_in_class).or_else(|| CONTROLLERS.into_iter().find(has_annotated))
}
