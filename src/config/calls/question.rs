//! What a caller of `serve` may ask. It can choose among the clusters, workloads and requests, but never names a URL or a file.

use std::collections::BTreeSet;

use crate::config::sources::node::{ConfigError, Node, unknown};
use crate::config::targets::service;
use crate::config::{expect, values};
use crate::decide::monitor::Question;
use crate::model::plan::{Criteria, Plan, TargetSpec};
use crate::model::wording::some_of;

const KEYS: [&str; 12] = [
    "cluster",
    "workload",
    "request",
    "expect",
    "tolerance",
    "baseline",
    "max_slowdown",
    "max_latency",
    "max_error_rate",
    "since",
    "wait",
    "inconclusive",
];

/// An empty value is refused, so that a template's unset argument cannot switch a check off. Only
/// the tolerance, whose default is strict, and the cluster, workload and request, whose default is all, may be left blank.
pub fn question(plan: &Plan, parameters: &[(String, String)]) -> Result<Question, ConfigError> {
    if let Some((key, _)) = parameters.iter().find(|(key, _)| !KEYS.contains(&key.as_str())) {
        return Err(ConfigError::new(unknown("option", key, &KEYS)));
    }
    let given = |wanted: &'static str| {
        parameters.iter().filter(move |(key, _)| key == wanted).map(|(_, value)| value.trim())
    };
    let named = |key: &'static str| move |message: String| ConfigError::new(format!("{key}: {message}"));
    let mut question = Question::of(plan);

    let requests = names(plan, |target| target.id.request.as_deref());
    if requests.is_empty() && given("request").any(|name| !name.is_empty()) {
        return Err(named("request")("this prober's scenario has no requests".to_owned()));
    }
    let chosen = |key: &'static str, known: &[&str]| -> Result<Vec<&str>, ConfigError> {
        let checked = |name| {
            if known.contains(&name) { Ok(name) } else { Err(ConfigError::new(unknown(key, name, known))) }
        };
        given(key).filter(|name| !name.is_empty()).map(checked).collect()
    };
    let (clusters, requests) = (chosen("cluster", &cluster_names(plan))?, chosen("request", &requests)?);
    question.targets.retain(|(target, _)| {
        (clusters.is_empty() || clusters.contains(&&*target.id.cluster))
            && (requests.is_empty()
                || target.id.request.as_deref().is_some_and(|name| requests.contains(&name)))
    });
    let workloads: Vec<&str> = given("workload").filter(|name| !name.is_empty()).collect();
    keep_workloads(&mut question, plan, &workloads).map_err(named("workload"))?;
    if given("expect").next().is_some() {
        set_splits(&mut question, plan, &Node::flags(given("expect")), !requests.is_empty())
            .map_err(named("expect"))?;
    }
    match given("tolerance").collect::<Vec<_>>().as_slice() {
        [] | [""] => {}
        [tolerance] => {
            question.criteria.tolerance = values::tolerance(tolerance).map_err(named("tolerance"))?
        }
        _ => return Err(named("tolerance")("given twice".to_owned())),
    }
    set_limits(&mut question.criteria, plan, parameters)?;
    Ok(question)
}

/// A name with no namespace must be that of one workload only.
fn keep_workloads(question: &mut Question, plan: &Plan, typed: &[&str]) -> Result<(), String> {
    let (known, mut kept) = (names(plan, |target| target.id.workload.as_deref()), Vec::new());
    for text in typed {
        let (namespace, workload) = service::workload(text)?;
        let ending = format!("/{}{workload}", namespace.map(|own| own + "/").unwrap_or_default());
        match *Vec::from_iter(known.iter().filter(|own| format!("/{own}").ends_with(&ending))) {
            [only] => kept.push(*only),
            [] if known.is_empty() => return Err("this prober follows none".to_owned()),
            [] => return Err(format!("this prober does not follow {text}; choose from {}", some_of(&known))),
            ref several => return Err(format!("name its namespace too: {}", some_of(several))),
        }
    }
    question.targets.retain(|(target, _)| {
        kept.is_empty() || target.id.workload.as_deref().is_some_and(|own| kept.contains(&own))
    });
    Ok(())
}

/// Each once, in the order of the plan.
fn names(plan: &Plan, name: fn(&TargetSpec) -> Option<&str>) -> Vec<&str> {
    let mut seen = BTreeSet::new();
    plan.targets.iter().filter_map(|target| name(target)).filter(|name| seen.insert(*name)).collect()
}

fn cluster_names(plan: &Plan) -> Vec<&str> {
    names(plan, |target| Some(&target.cluster.name))
}

/// A request keeps its own expectation, unless the caller has named that request.
fn set_splits(
    question: &mut Question,
    plan: &Plan,
    typed: &Node,
    names_requests: bool,
) -> Result<(), String> {
    let clusters = cluster_names(plan);
    let expectations = expect::read(typed, &clusters).map_err(|error| error.message)?;
    let is_bound = |target: &TargetSpec| names_requests || !target.has_own_split;
    if !question.targets.iter().any(|(target, _)| is_bound(target)) {
        return Err("every request has its own; name the one that this is for with request=NAME".to_owned());
    }
    for (target, split) in question.targets.iter_mut().filter(|(target, _)| is_bound(target)) {
        let name = &target.cluster.name;
        *split = expect::for_cluster(&expectations, expect::find_cluster(name, &clusters)?, name)?;
        if split.is_some() && target.request.reader.label.is_none() {
            let cure = "restart it with --label or --missing-label";
            return Err(format!("this prober reads no labels from {}; {cure}", target.name()));
        }
    }
    Ok(())
}

/// Each replaces the prober's own limit of that name.
fn set_limits(
    criteria: &mut Criteria,
    plan: &Plan,
    parameters: &[(String, String)],
) -> Result<(), ConfigError> {
    for (key, value) in parameters {
        let given: Vec<&str> =
            parameters.iter().filter(|(other, _)| other == key).map(|(_, value)| value.trim()).collect();
        let (list, message) = (Node::flags(given.iter().copied()), |error: ConfigError| error.message);
        let set = match key.as_str() {
            "baseline" | "max_error_rate" if given.len() > 1 => Err("given twice".to_owned()),
            "max_latency" | "max_slowdown" if value.trim().is_empty() => Err("is empty".to_owned()),
            "baseline" => values::baseline(value).map(|label| criteria.baseline = Some(label)),
            "max_error_rate" => values::error_rate(value).map(|rate| criteria.max_error_rate = Some(rate)),
            "max_latency" => {
                values::latency_limits(&list).map(|limits| criteria.latency_limits = limits).map_err(message)
            }
            "max_slowdown" => values::slowdown_limits(&list)
                .map(|limits| criteria.slowdown_limits = limits)
                .map_err(message),
            _ => Ok(()),
        };
        set.map_err(|message| ConfigError::new(format!("{key}: {message}")))?;
    }
    let finds_a_baseline = plan.targets.iter().all(|target| {
        target.cluster.pods.as_ref().is_some_and(|pods| pods.workload.is_some() || pods.route.is_some())
    });
    if !criteria.slowdown_limits.is_empty() && criteria.baseline.is_none() && !finds_a_baseline {
        return Err(ConfigError::new("max_slowdown: name the version to compare with, as in baseline=v1"));
    }
    Ok(())
}
