//! GKE's own controller, which makes a load balancer for each Ingress.

use serde_json::Value;

use super::controller::{Controller, Path, PathKind, listener, own_front};
use crate::kube::routes::entrance::Entrance;
use crate::kube::routes::json::{self, items};
use crate::kube::routes::request::Text;
use crate::kube::routes::rule::Rule;
use crate::model::route::Upstream;

/// The controller writes here the health of each backend, by its name.
const BACKENDS: &str = "ingress.kubernetes.io/backends";
/// Annotations that give the load balancer a certificate, or say that it has one.
const CERTIFICATES: [&str; 3] = [
    "networking.gke.io/managed-certificates",
    "ingress.gcp.kubernetes.io/pre-shared-cert",
    "ingress.kubernetes.io/https-forwarding-rule",
];

pub struct Gke;

impl Controller for Gke {
    fn name(&self) -> &'static str {
        "gce"
    }

    fn annotations(&self) -> &'static [&'static str] {
        &[
            "networking.gke.io/",
            "ingress.gcp.kubernetes.io/",
            "kubernetes.io/ingress.global-static-ip-name",
            BACKENDS,
        ]
    }

    fn rules(&self, paths: &[Path<'_>]) -> Vec<Rule> {
        let rule = |path: &Path| match path.kind {
            // Only a path that ends in `/*` is a prefix.
            PathKind::ImplementationSpecific if !path.text.is_empty() && !path.text.ends_with("/*") => {
                path.rule_with(Text::Exact(path.text.to_owned()))
            }
            _ => path.rule(),
        };
        paths.iter().map(rule).collect()
    }

    fn entrances(&self, ingress: &Value, _: bool) -> Vec<Entrance> {
        let has_http = json::annotation(ingress, "kubernetes.io/ingress.allow-http") != Some("false");
        let has_https = !has_http
            || !items(&ingress["spec"]["tls"]).is_empty()
            || CERTIFICATES.iter().any(|key| json::annotation(ingress, key).is_some());
        // Backends that are groups of pods have names like this. The others are node ports.
        let dials_pods =
            json::annotation(ingress, BACKENDS).is_some_and(|backends| backends.contains("\"k8s1-"));
        let upstream = if dials_pods { Upstream::Pods } else { Upstream::NodePort };
        let ports = [has_http.then_some((false, 80)), has_https.then_some((true, 443))].into_iter().flatten();
        ports
            .map(|(tls, port)| Entrance { upstream, ..listener(&own_front(ingress), ingress, tls, port) })
            .collect()
    }
}
