//! Settings that are lawful, but probably not meant.

use hyper::Method;

use super::options::{KARMADA, KUBECONFIG, POD_VERSION, RATE};
use super::requests::pair::Pair;
use super::targets::clusters::TypedCluster;
use super::values;
use crate::model::plan::Protocol;

/// `clusters` are in the order in which the pairs number them.
pub fn of(pairs: &[Pair<'_>], clusters: &[&TypedCluster]) -> Vec<String> {
    let mut warnings: Vec<String> = Vec::new();
    let uses_kubernetes = pairs.iter().any(|pair| pair.cluster.kubernetes.is_some());
    for pair in pairs {
        // What a cluster only inherits may be there for another.
        let settings =
            if uses_kubernetes { &clusters[pair.cluster_number].layer.settings } else { &pair.settings };
        let idle = ([&KUBECONFIG, &KARMADA, &POD_VERSION].into_iter())
            .find(|option| pair.cluster.kubernetes.is_none() && settings.node(option).is_some())
            .map(|option| {
                let flag = option.flag;
                format!("--{flag} does nothing without --service, --workload or --route: no pods are watched")
            });
        for warning in idle.into_iter().chain(unchosen_rate(pair)) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings
}

/// For a request that may change something each time, at a rate that was not chosen for it.
fn unchosen_rate(Pair { request, named, settings, load, .. }: &Pair<'_>) -> Option<String> {
    if request.protocol == Protocol::GrpcHealth || [Method::GET, Method::HEAD].contains(&request.method) {
        return None;
    }
    let (method, rate) = (&request.method, load.rate.unwrap_or(f64::INFINITY));
    let (subject, cure) = match &named.name {
        Some(name) => (format!("the request {name}, a {method},"), "give it a rate of its own"),
        None => (format!("this {method}"), "choose its rate with --rate"),
    };
    if settings.node(&RATE).is_none() {
        return Some(format!(
            "{subject} is sent at the default rate of {rate} a second to each cluster; if it changes anything, {cure}"
        ));
    }
    let own = named.settings.parse(&RATE, values::rate).ok()???;
    (rate > own).then(|| format!("--rate raises {subject} above its own rate of {own} a second"))
}
