//! Tells what is probed, and how hard.

use std::sync::Arc;

use hyper::Method;

use crate::model::plan::{Cluster, LeftOut, Load, TargetSpec};
use crate::model::wording::{count, counted};

/// `eu  http://10.0.0.1:80/cart  Host: shop.example  deployment/web behind service/web`
pub fn line(target: &TargetSpec) -> String {
    let (name, Cluster { url, pods, forward, .. }) = (target.name(), &target.cluster);
    if let Some(why) = target.terms.fault.as_ref().or(target.terms.unprobed.as_ref()) {
        return format!("{name}  followed only: {why}");
    }
    let method = if target.request.method == Method::GET {
        String::new()
    } else {
        format!("{} ", target.request.method)
    };
    let tunnel = if forward.is_some() { " (through the API server)" } else { "" };
    let pods = pods.as_ref().map(|pods| {
        let owner = pods.workload.as_ref().map_or("the ready pods".to_owned(), ToString::to_string);
        let owner = if target.terms.is_one_of_several { String::new() } else { owner + " " };
        match &pods.route {
            Some(route) => format!("  {owner}behind {}, by its weights", route.followed),
            None => format!("  {owner}behind service/{}", pods.service),
        }
    });
    format!("{name}  {method}{url}{tunnel}  Host: {}{}", url.host, pods.unwrap_or_default())
}

pub fn left_out(LeftOut { subject, reason }: &LeftOut) -> String {
    format!("{subject}  left out: {reason}")
}

/// `3 targets probed, 1 followed only: 6 requests a second while nothing changes, and 300 if all do`
pub fn total(targets: &[Arc<TargetSpec>]) -> String {
    let loads = || targets.iter().filter(|target| target.is_probed()).map(|target| target.load);
    let sum = |rate: fn(Load) -> Option<f64>| {
        loads().map(rate).sum::<Option<f64>>().map_or("unlimited".to_owned(), |sum| count(sum.ceil() as u64))
    };
    let (idle, full) = (sum(|load| load.at_its_slowest().rate), sum(|load| load.rate));
    let when =
        if idle == full { String::new() } else { format!(" while nothing changes, and {full} if all do") };
    let (probed, followed) = (loads().count(), targets.len() - loads().count());
    format!(
        "{} probed, {followed} followed only: {idle} requests a second{when}",
        counted(probed as u64, "target", "targets")
    )
}
