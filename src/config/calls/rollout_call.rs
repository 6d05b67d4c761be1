//! The options of a call to `serve` about its records.

use std::time::Duration;

use super::call::{self, single};
use crate::config::sources::node::{ConfigError, unknown};
use crate::config::targets::service;
use crate::config::values;
use crate::decide::monitor::{Revision, RolloutQuestion, TargetFilter};
use crate::model::limits;
use crate::model::time::{Epoch, Moment};

/// The workload is read again before `rollout=current` is answered.
const TIME_TO_READ: Duration = Duration::from_secs(3);

pub struct RolloutCall {
    pub question: RolloutQuestion,
    /// How long the reply may be held until the rollout has begun and ended.
    pub wait: Duration,
}

pub fn rollout_call(
    options: &[(String, String)],
    epoch: Epoch,
    now: Moment,
) -> Result<RolloutCall, ConfigError> {
    let targets = filter(options, &["cluster", "workload", "rollout", "image", "since", "wait"])?;
    let revision = single(options, "rollout", |text| {
        Ok(if text == "current" { Revision::Current(now) } else { Revision::Named(text.to_owned()) })
    })?;
    let least_wait =
        if matches!(revision, Some(Revision::Current(_))) { TIME_TO_READ } else { Duration::ZERO };
    let image = single(options, "image", |text| Ok(text.to_owned()))?;
    let since = single(options, "since", |text| {
        epoch.at(now).checked_sub(values::duration(text)?).map_err(|error| error.to_string())
    })?;
    Ok(RolloutCall {
        question: RolloutQuestion { targets, revision, image, since },
        wait: call::wait(options, limits::WAIT_FOR_A_ROLLOUT)?.max(least_wait),
    })
}

/// Whose records `/rollouts` lists, and how many at most.
pub fn record_listing(options: &[(String, String)]) -> Result<(TargetFilter, usize), ConfigError> {
    let limit = single(options, "limit", |text| values::whole_number(text, 0..=u32::MAX.into()))?;
    Ok((
        filter(options, &["cluster", "workload", "limit"])?,
        limit.map_or(usize::MAX, |limit| limit as usize),
    ))
}

fn filter(options: &[(String, String)], keys: &[&str]) -> Result<TargetFilter, ConfigError> {
    if let Some((key, _)) = options.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
        return Err(ConfigError::new(unknown("option", key, keys)));
    }
    let workload = single(options, "workload", |text| {
        let (namespace, workload) = service::workload(text)?;
        Ok(format!("{}{workload}", namespace.map(|own| own + "/").unwrap_or_default()))
    })?;
    Ok(TargetFilter { cluster: single(options, "cluster", |text| Ok(text.to_owned()))?, workload })
}
