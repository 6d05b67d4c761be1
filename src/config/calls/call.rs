//! The options of a call to `serve` that say when and how it is answered.

use std::collections::BTreeSet;
use std::time::Duration;

use super::question::question;
use crate::config::sources::node::ConfigError;
use crate::config::values;
use crate::decide::monitor::{Hook, Question};
use crate::model::limits;
use crate::model::plan::{Plan, TargetSpec, WorkloadKind};
use crate::model::time::Moment;
use crate::model::wording::{duration, some_of};

pub struct Call {
    pub question: Question,
    /// How long the reply may be held while the verdict is inconclusive.
    pub wait: Duration,
    pub passes_inconclusive: bool,
}

/// `hook` is `None` unless Flagger calls.
pub fn call(
    plan: &Plan,
    options: &[(String, String)],
    hook: Option<Hook>,
    now: Moment,
) -> Result<Call, ConfigError> {
    let mut question = question(plan, options)?;
    let names_a_workload = options.iter().any(|(key, value)| key == "workload" && !value.trim().is_empty());
    if let Some(hook) = &hook {
        let has_several = plan.has_set || plan.targets.iter().any(|target| target.terms.is_one_of_several);
        keep_targets_of(hook, has_several && !names_a_workload, &mut question)?;
        question.criteria.is_for_a_controller = true;
    }
    // An analysis of Argo's names its Rollout, which cannot end before it has the answer.
    question.criteria.is_for_a_controller |= names_a_workload
        && question.targets.iter().all(|(target, _)| {
            let route = target.cluster.pods.as_ref().and_then(|pods| pods.route.as_ref());
            let workload = target.cluster.pods.as_ref().and_then(|pods| pods.workload.as_ref());
            workload.is_some_and(|workload| workload.kind == WorkloadKind::Rollout)
                || route.is_some_and(|route| route.controller.is_some())
        });
    let since = single(options, "since", values::duration)?.map_or(Moment::ZERO, |age| now - age);
    let wait = wait(options, limits::WAIT)?;
    let passes_inconclusive = single(options, "inconclusive", |text| match text {
        _ if hook.is_none() => Err("is only for /hooks/flagger; /verdict names the verdict".to_owned()),
        "pass" => Ok(()),
        _ => Err(format!("\"{text}\" is not known; write pass, or leave the option out")),
    })?;
    Ok(Call {
        question: Question { since, hook, ..question },
        wait,
        passes_inconclusive: passes_inconclusive.is_some(),
    })
}

/// Keeps the targets of the Canary that calls. If no target has a known controller, all are kept, unless the
/// call `is_ambiguous`: the prober has several workloads, and the call names none.
fn keep_targets_of(
    Hook { namespace, name, .. }: &Hook,
    is_ambiguous: bool,
    question: &mut Question,
) -> Result<(), ConfigError> {
    let asking = format!("{namespace}/canary/{name}");
    let controller = |target: &TargetSpec| {
        let pods = target.cluster.pods.as_ref()?;
        Some(format!("{}/{}", pods.namespace.as_ref()?, pods.route.as_ref()?.controller.as_ref()?))
    };
    let followed: BTreeSet<String> =
        question.targets.iter().filter_map(|(target, _)| controller(target)).collect();
    if followed.is_empty() && is_ambiguous {
        return Err(ConfigError::new(format!(
            "this prober does not know which workload {asking} releases; let it list canaries, or add \
             `workload: deploy/NAME` to the hook's metadata"
        )));
    }
    if !followed.is_empty() && !followed.contains(&asking) {
        return Err(ConfigError::new(format!(
            "this prober follows {}, and knows nothing of {asking}; run one with --route {asking}",
            some_of(followed)
        )));
    }
    // Other workloads are no part of this canary's release.
    let is_asked_about = |target: &TargetSpec| {
        controller(target).map_or(followed.is_empty() || !target.terms.is_one_of_several, |own| own == asking)
    };
    question.targets.retain(|(target, _)| is_asked_about(target));
    Ok(())
}

pub fn wait(options: &[(String, String)], longest: Duration) -> Result<Duration, ConfigError> {
    let wait = single(options, "wait", |text| match values::duration(text)? {
        wait if wait > longest => Err(format!("a call is held for {} at most", duration(longest))),
        wait => Ok(wait),
    });
    Ok(wait?.unwrap_or_default())
}

pub fn single<T>(
    options: &[(String, String)],
    key: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, ConfigError> {
    let mut given = options.iter().filter(|(own, _)| own == key).map(|(_, value)| value.trim());
    let parsed = match (given.next(), given.next()) {
        (None, _) => Ok(None),
        (Some(""), None) => Err("is empty".to_owned()),
        (Some(value), None) => parse(value).map(Some),
        (Some(_), Some(_)) => Err("given twice".to_owned()),
    };
    parsed.map_err(|message| ConfigError::new(format!("{key}: {message}")))
}
