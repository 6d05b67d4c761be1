//! Warns at the start if the evidence for a pass cannot arrive in the time allowed.

use std::sync::Arc;
use std::time::Duration;

use super::checks::LEAST_GOOD_REPLIES;
use super::limits::cost;
use super::shares::criteria::{Confidence, SplitCriteria};
use crate::model::plan::{Load, Plan, Step, TargetSpec};
use crate::model::split::{Group, Split};
use crate::model::wording::{count, duration, millis, some_of};
use crate::report::grouping::grouped;
use crate::sampling::pool;

/// Estimates are rough, so a pass counts as impossible only if it needs this many times the time allowed.
const BEYOND_ANY_LUCK: f64 = 2.0;

pub fn of_steps(plan: &Plan) -> Vec<String> {
    shortfalls_of_steps(plan, Outlook::Likely)
}

/// The shortfalls that rule a pass out.
pub fn hopeless(plan: &Plan) -> Vec<String> {
    shortfalls_of_steps(plan, Outlook::Best)
}

#[derive(Clone, Copy)]
enum Outlook {
    Likely,
    Best,
}

impl Outlook {
    /// Adjusts an estimate of `seconds` to this outlook.
    fn time(self, seconds: f64, load: &Load) -> f64 {
        match self {
            Self::Likely => seconds,
            // When new connections are the bottleneck, a sample may contain several replies.
            Self::Best => {
                seconds * pool::evidence_rate(load) / load.rate.unwrap_or(f64::INFINITY) / BEYOND_ANY_LUCK
            }
        }
    }
}

fn shortfalls_of_steps(plan: &Plan, outlook: Outlook) -> Vec<String> {
    let warnings = plan.steps.iter().flat_map(|step| {
        let prefix = if plan.steps.len() > 1 { format!("{}: ", step.name) } else { String::new() };
        let warnings =
            by_request(plan, step, step.settle + step.duration + step.timeout, "--timeout", outlook);
        warnings.into_iter().map(move |warning| format!("{prefix}{warning}"))
    });
    warnings.collect()
}

/// Callers may ask about any split, so this also warns if the window is too small for the easiest one.
pub fn of_window(plan: &Plan) -> Vec<String> {
    let mut warnings = by_request(plan, &plan.steps[0], plan.window, "--window", Outlook::Likely);
    let labelled =
        plan.targets.iter().filter(|target| !plan.has_requests() || target.request.reader.reads_labels());
    let Some(load) = lightest(labelled) else { return warnings };
    let samples = pool::evidence_rate(&load) * plan.window.as_secs_f64();
    let easiest = Split::new(vec![(Group::Rest, 1.0)], "")
        .map(|split| SplitCriteria::new(split, Confidence::new(&plan.steps[0].criteria, 1)));
    if let Some(needed) =
        easiest.map(|criteria| criteria.samples_to_pass()).filter(|&needed| samples < needed)
    {
        warnings.clear();
        warnings.push(format!(
            "at this rate a --window of {} holds about {} samples, too little evidence ever to pass a split: one \
             version alone needs {}. Raise --window or {}",
            duration(plan.window),
            count(samples as u64),
            count(needed as u64),
            bottleneck(&load),
        ));
    }
    warnings
}

/// One sentence for each of the step's limits, saying how long it will take to show.
pub fn times(plan: &Plan, step: &Step) -> Vec<String> {
    let splits: Vec<&Split> = plan.targets.iter().filter_map(|target| target.split_in(step)).collect();
    let estimates = lightest(&plan.targets).map(|load| cost::estimates(step, &splits, &load));
    estimates.iter().flatten().map(ToString::to_string).collect()
}

/// Checks each of a scenario's requests separately, since each has its own rate and may have its own split.
fn by_request(plan: &Plan, step: &Step, allowed: Duration, flag: &str, outlook: Outlook) -> Vec<String> {
    let targets = plan.targets.iter().map(|target| (&target.id.request, target));
    let warnings = grouped(targets).into_iter().flat_map(|(request, targets)| {
        let splits = targets.iter().filter_map(|target| target.split_in(step)).collect();
        let load = lightest(targets);
        let warnings =
            load.map(|load| shortfalls(step, splits, &load, allowed, flag, outlook)).unwrap_or_default();
        warnings.into_iter().map(move |warning| (warning, request))
    });
    let named = grouped(warnings).into_iter().map(|(warning, requests)| match plan.has_requests() {
        true => format!("{}: {warning}", some_of(requests.into_iter().flatten())),
        false => warning,
    });
    named.collect()
}

/// A warning for each split or limit of the step that needs more than `allowed`, which `flag` sets.
fn shortfalls(
    step: &Step,
    mut splits: Vec<&Split>,
    load: &Load,
    allowed: Duration,
    flag: &str,
    outlook: Outlook,
) -> Vec<String> {
    splits.sort_by_key(|split| split.to_string());
    splits.dedup();
    let faster = bottleneck(load);
    let is_too_long = |seconds| outlook.time(seconds, load) > allowed.as_secs_f64();
    let warnings = splits.iter().filter_map(|&split| {
        let samples = SplitCriteria::new(split.clone(), Confidence::new(&step.criteria, 1)).samples_to_pass();
        let seconds = samples / pool::evidence_rate(load);
        is_too_long(seconds).then(|| {
            format!(
                "{split} needs about {} samples, or {} at this rate, but {flag} allows {}: too little evidence \
                 can arrive, so expect inconclusive. Raise {flag}, {faster} or --tolerance",
                count(samples as u64),
                millis(seconds * 1e3),
                duration(allowed),
            )
        })
    });
    let too_few_requests = load.rate.filter(|rate| rate * allowed.as_secs_f64() < LEAST_GOOD_REPLIES as f64).map(|_| {
        let allowed = duration(allowed);
        format!(
            "a pass needs {LEAST_GOOD_REPLIES} good replies, and at this rate fewer arrive in the {allowed} that \
             {flag} allows. Raise {flag} or --rate"
        )
    });

    let estimates = cost::estimates(step, &splits, load)
        .into_iter()
        .filter(|estimate| estimate.is_binding && is_too_long(estimate.seconds));
    let warnings = warnings.chain(estimates.map(|estimate| {
        format!(
            "{estimate}, but {flag} allows {}: expect inconclusive. Raise {flag}, {faster} or the limit",
            duration(allowed)
        )
    }));
    too_few_requests.map_or_else(|| warnings.collect(), |warning| vec![warning])
}

/// The flag that limits the rate of evidence. Raising the other one would not help.
fn bottleneck(load: &Load) -> &'static str {
    let at_any_rate = pool::evidence_rate(&Load { rate: None, ..*load });
    if pool::evidence_rate(load) < at_any_rate { "--rate" } else { "--connect-rate" }
}

/// The load of the target that gathers evidence most slowly.
fn lightest<'a>(targets: impl IntoIterator<Item = &'a Arc<TargetSpec>>) -> Option<Load> {
    let loads = targets.into_iter().map(|target| target.load);
    loads.min_by(|a, b| pool::evidence_rate(a).total_cmp(&pool::evidence_rate(b)))
}

#[cfg(test)]
mod tests {
    use crate::config::tests::plan;

    #[test]
    fn only_the_rate_that_holds_evidence_back_is_to_be_raised() {
        for (load, advice) in
            [("rate: 20", ", --rate or"), ("rate: 5000, connect_rate: 20", ", --connect-rate or")]
        {
            let step = "{expect: 'v1=99,v2=1', timeout: 10s}";
            let warnings =
                super::of_steps(&plan(&format!("{{clusters: {{a: 1}}, {load}, steps: [{step}]}}")));
            assert!(warnings[0].contains(advice), "{warnings:?}");
        }
    }
}
