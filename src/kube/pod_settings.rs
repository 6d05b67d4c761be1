//! Reads hooks, grace periods and probes from a pod's spec, and the strategy from a workload's.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::objects::{Container, Handler, PodSpec};
use crate::model::limits;
use crate::model::pod_settings::{PodSettings, PreStop, Strategy, WorkloadSettings};

pub fn of_container(container: &Container, pod: &PodSpec) -> PodSettings {
    let probes = [&container.readiness_probe, &container.liveness_probe];
    PodSettings {
        container: container.name.as_str().into(),
        pre_stop: container.lifecycle.pre_stop.as_ref().map_or(PreStop::Absent, pre_stop),
        other_hook: (container.lifecycle.pre_stop.as_ref())
            .filter(|hook| pre_stop(hook) == PreStop::Unreadable)
            .map(|hook| BuildHasherDefault::<DefaultHasher>::new().hash_one(hook)),
        grace: pod.termination_grace_period_seconds.map_or(PodSettings::default().grace, seconds),
        has_readiness_probe: container.readiness_probe.is_some(),
        probe_path: probes.into_iter().find_map(|probe| probe.as_ref()?.http_get.as_ref()?.path.clone()),
    }
}

pub fn of_workload(workload: &Value) -> WorkloadSettings {
    let spec = &workload["spec"];
    let pod = PodSpec::deserialize(&spec["template"]["spec"]).unwrap_or_default();
    let replicas = spec["replicas"].as_u64();
    let wanted = replicas.or(workload["status"]["desiredNumberScheduled"].as_u64()).unwrap_or(1);
    let strategy = spec.get("strategy").unwrap_or(&spec["updateStrategy"]);
    let limit = |key, round| pods(&strategy["rollingUpdate"][key], wanted, round);
    let strategy = match (limit("maxUnavailable", f64::floor), limit("maxSurge", f64::ceil)) {
        _ if strategy["type"] == "Recreate" => Strategy::Recreate,
        (Some(max_unavailable), Some(max_surge)) => Strategy::Rolling { max_unavailable, max_surge },
        _ => Strategy::Other,
    };
    let containers = pod.containers.iter().map(|container| of_container(container, &pod)).collect();
    let template = BuildHasherDefault::<DefaultHasher>::new().hash_one(&spec["template"]);
    WorkloadSettings { replicas, strategy, template, containers }
}

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or_default()).min(limits::DURATION)
}

/// A number of pods, or a percentage of those `wanted`.
fn pods(limit: &Value, wanted: u64, round: fn(f64) -> f64) -> Option<u64> {
    let percent = || limit.as_str()?.strip_suffix('%')?.parse::<f64>().ok();
    limit.as_u64().or_else(|| Some(round(percent()? * wanted as f64 / 100.0) as u64))
}

fn pre_stop(hook: &Handler) -> PreStop {
    match (&hook.sleep, &hook.exec) {
        (Some(sleep), _) => PreStop::Sleep(seconds(sleep.seconds)),
        (None, Some(exec)) => length_of_sleep(&exec.command)
            .map_or(PreStop::Unreadable, |length| PreStop::Command(exec.command.clone(), length)),
        (None, None) => PreStop::Unreadable,
    }
}

/// The duration of `sleep 5` or `sh -c "sleep 5"`. Any other command is not kept: it may contain a secret.
fn length_of_sleep(command: &[String]) -> Option<Duration> {
    let words: Vec<&str> = match command {
        [_shell, flag, script] if flag == "-c" => script.split_whitespace().collect(),
        _ => command.iter().map(String::as_str).collect(),
    };
    let [program, length] = words[..] else { return None };
    let length = Duration::try_from_secs_f64(length.trim_end_matches('s').parse().ok()?).ok()?;
    (Path::new(program).file_name()? == "sleep").then_some(length.min(limits::DURATION))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sleep_of(hook: &Value) -> Option<u64> {
        let container = json!({"name": "app", "lifecycle": {"preStop": hook}});
        let settings = of_workload(&json!({"spec": {"template": {"spec": {"containers": [container]}}}}));
        settings.containers[0].sleep().map(|length| length.as_secs())
    }

    #[test]
    fn only_a_hook_that_does_nothing_but_sleep_has_a_length() {
        let exec = |command: &[&str]| sleep_of(&json!({"exec": {"command": command}}));
        assert_eq!(sleep_of(&Value::Null), Some(0));
        assert_eq!(sleep_of(&json!({"sleep": {"seconds": 5}})), Some(5));
        assert_eq!([exec(&["/bin/sleep", "7"]), exec(&["sh", "-c", "sleep 7s"])], [Some(7); 2]);
        assert_eq!(
            [exec(&["sh", "-c", "sleep 7; quit"]), exec(&["sleep", "-1"]), exec(&["kill", "1"])],
            [None; 3]
        );
        assert_eq!(sleep_of(&json!({"httpGet": {"path": "/drain"}})), None);
    }

    #[test]
    fn percentages_are_rounded_as_kubernetes_does() {
        let strategy = json!({"rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}});
        let settings = of_workload(&json!({"spec": {"replicas": 3, "strategy": strategy}}));
        assert_eq!(settings.strategy, Strategy::Rolling { max_unavailable: 0, max_surge: 1 });
    }
}
