//! What one step expects, and how long it may take.

use std::time::Duration;

use super::expect::{self, Expectations};
use super::options;
use super::requests::pair::Pair;
use super::sources::node::ConfigError;
use super::sources::settings::Settings;
use super::values;
use crate::model::plan::{Command, Criteria, Step};
use crate::model::split::Split;

const DEFAULT_CONFIDENCE: f64 = 0.99;
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);
const SETTLE_AFTER_A_COMMAND: Duration = Duration::from_mins(5);
const LEAST_DEFAULT_CONVERGENCE: Duration = Duration::from_mins(1);
const DURATION_AFTER_A_COMMAND: Duration = Duration::from_secs(5);
const DURATION_WITH_NO_EXPECTATION: Duration = Duration::from_secs(10);

/// Also returns the split that the step expects of each pair. `clusters` are the names that an expectation may use.
pub fn read(
    index: usize,
    name: String,
    command: Option<Command>,
    settings: &Settings,
    clusters: &[&str],
    pairs: &[Pair<'_>],
) -> Result<(Step, Vec<Option<Split>>), ConfigError> {
    let splits = splits(settings, clusters, pairs)?;
    let has_workload = pairs.iter().all(|pair| pair.has(&options::WORKLOAD));
    let follows_a_release = |pair: &Pair<'_>| pair.has(&options::WORKLOAD) || pair.has(&options::ROUTE);
    let mut criteria = criteria(settings, pairs.iter().all(follows_a_release))?;
    if criteria.requires_rollout && !has_workload {
        return Err(
            settings.error(&options::REQUIRE_ROLLOUT, "needs -w for every cluster, to say whose rollout")
        );
    }
    let max_convergence = settings.parse(&options::MAX_CONVERGENCE, values::positive_duration)?;
    if max_convergence.is_some() && !pairs.iter().any(follows_a_release) {
        return Err(settings.error(&options::MAX_CONVERGENCE, "needs --route or -w, to say whose weights"));
    }
    let compares = criteria.baseline.is_some() || !criteria.slowdown_limits.is_empty();
    if compares && !pairs.iter().any(|pair| pair.request.reader.reads_labels()) {
        let message = "versions are compared, but no label is read from the replies";
        return Err(pairs[0].settings.error(&options::LABEL, message));
    }
    // One request's own split says nothing of how long the others should be watched for errors.
    let are_all_own = pairs.iter().all(|pair| pair.own_split.is_some());
    let expects_nothing = pairs.iter().zip(&splits).all(|(pair, split)| {
        !pair.judges_pods() && (split.is_none() || (pair.own_split.is_some() && !are_all_own))
    });
    let awaits_a_change = command.is_some() || criteria.requires_rollout;
    let (settle, duration) = match awaits_a_change {
        true => (SETTLE_AFTER_A_COMMAND, DURATION_AFTER_A_COMMAND),
        false => (Duration::ZERO, Duration::ZERO),
    };
    // The end of a workload's rollout says when the change has had its effect.
    let follows_a_rollout = awaits_a_change && has_workload;
    let duration =
        if expects_nothing && !follows_a_rollout { DURATION_WITH_NO_EXPECTATION } else { duration };
    let settle = settings.parse(&options::SETTLE, values::duration)?.unwrap_or(settle);
    criteria.max_convergence = max_convergence.unwrap_or(criteria.max_convergence.max(settle));
    let step = Step {
        index,
        name,
        command,
        criteria,
        fails_fast: settings.switch(&options::FAIL_FAST)?,
        settle,
        is_duration_typed: settings.node(&options::DURATION).is_some(),
        duration: settings.parse(&options::DURATION, values::duration)?.unwrap_or(duration),
        timeout: settings.parse(&options::TIMEOUT, values::duration)?.unwrap_or(DEFAULT_TIMEOUT),
    };
    Ok((step, splits))
}

/// The step by which `serve` judges a rollout: that of `check -w`, with the time that it allows after a command.
pub fn of_a_rollout(step: &Step, settings: &Settings) -> Result<Step, ConfigError> {
    let settle = settings.parse(&options::SETTLE, values::duration)?.filter(|settle| !settle.is_zero());
    let mut step = Step { settle: settle.unwrap_or(SETTLE_AFTER_A_COMMAND), ..step.clone() };
    if !step.is_duration_typed {
        step.duration = DURATION_AFTER_A_COMMAND;
    }
    if settings.node(&options::MAX_CONVERGENCE).is_none() {
        step.criteria.max_convergence = step.criteria.max_convergence.max(step.settle);
    }
    (step.criteria.requires_rollout, step.fails_fast) = (false, false);
    Ok(step)
}

/// One for each pair. A request's own expectation wins over the step's.
pub fn splits(
    settings: &Settings,
    clusters: &[&str],
    pairs: &[Pair<'_>],
) -> Result<Vec<Option<Split>>, ConfigError> {
    let of_step = settings.read(&options::EXPECT, |node| expect::read(node, clusters))?;
    let unlabelled = |pair: &Pair<'_>| {
        let cure =
            pair.named.name.as_ref().map(|name| format!("; give the request {name} a label, or expect: '*'"));
        let message =
            format!("a split is expected, but no label is read from the replies{}", cure.unwrap_or_default());
        pair.settings.error(&options::LABEL, message)
    };
    let expects_a_split = of_step.iter().flatten().any(|(_, split)| split.is_some());
    if expects_a_split && !pairs.iter().any(|pair| pair.request.reader.reads_labels()) {
        return Err(unlabelled(&pairs[0]));
    }
    let split = |pair: &Pair<'_>| {
        let inherited = |expectations: &Expectations| {
            expect::for_cluster(expectations, pair.cluster_number, &pair.cluster.name)
        };
        let split = match (&pair.own_split, &of_step, &pair.named.expect) {
            (Some(own), ..) => own.clone(),
            (None, Some(of_step), _) => {
                inherited(of_step).map_err(|text| settings.error(&options::EXPECT, text))?
            }
            // The request names only other clusters, and this one must not go unjudged by accident.
            (None, None, Some(node)) => {
                inherited(&Vec::new()).map_err(|text| node.error(text).about(&options::EXPECT))?
            }
            (None, None, None) => None,
        };
        if split.is_some() && !pair.request.reader.reads_labels() { Err(unlabelled(pair)) } else { Ok(split) }
    };
    pairs.iter().map(split).collect()
}

fn criteria(settings: &Settings, finds_a_baseline: bool) -> Result<Criteria, ConfigError> {
    let criteria = Criteria {
        tolerance: settings.parse(&options::TOLERANCE, values::tolerance)?.unwrap_or_default(),
        confidence: settings.parse(&options::CONFIDENCE, values::confidence)?.unwrap_or(DEFAULT_CONFIDENCE),
        max_errors: settings.parse(&options::MAX_ERRORS, |text| values::whole_number(text, 0..=1 << 50))?,
        max_error_rate: settings.parse(&options::MAX_ERROR_RATE, values::error_rate)?,
        max_outage: settings.parse(&options::MAX_OUTAGE, values::positive_duration)?,
        max_convergence: LEAST_DEFAULT_CONVERGENCE,
        is_for_a_controller: false,
        requires_rollout: settings.switch(&options::REQUIRE_ROLLOUT)?,
        allowed_errors: settings.parse_list(&options::ALLOW_ERROR, values::error_kind)?.unwrap_or_default(),
        latency_limits: settings.read(&options::MAX_LATENCY, values::latency_limits)?.unwrap_or_default(),
        baseline: settings.parse(&options::BASELINE, values::baseline)?,
        slowdown_limits: settings.read(&options::MAX_SLOWDOWN, values::slowdown_limits)?.unwrap_or_default(),
    };
    if !criteria.slowdown_limits.is_empty() && criteria.baseline.is_none() && !finds_a_baseline {
        let message = "needs a baseline: name the version to compare with, as in --baseline v1";
        return Err(settings.error(&options::MAX_SLOWDOWN, message));
    }
    Ok(criteria)
}
