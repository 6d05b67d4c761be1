//! Strategic merge patches for the workload. Each holds only what differs from the present settings.

use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::decide::drain::Suggestion;
use crate::decide::evidence::Evidence;
use crate::model::plan::WorkloadKind;
use crate::model::pod_settings::{PodSettings, PreStop};
use crate::report::Hint;

/// Changes to the pod template.
pub struct Template<'a> {
    present: &'a PodSettings,
    pod: Map<String, Value>,
    container: Map<String, Value>,
}

impl<'a> Template<'a> {
    pub fn new(present: &'a PodSettings) -> Self {
        Self { present, pod: Map::new(), container: Map::new() }
    }

    /// A hook that does more than sleep is left alone.
    pub fn draining(mut self, Suggestion { sleep, grace }: Suggestion, is_hook_broken: bool) -> Self {
        let seconds = sleep.as_secs();
        let hook = match &self.present.pre_stop {
            PreStop::Command(..) if is_hook_broken => {
                Some(json!({"exec": null, "sleep": {"seconds": seconds}}))
            }
            _ if self.present.sleep().is_none_or(|present| present >= sleep) => None,
            // Keep the command: the cluster may be too old for the built-in sleep action.
            PreStop::Command(command, _) => Some(json!({"exec": {"command": with_length(command, seconds)}})),
            _ => Some(json!({"sleep": {"seconds": seconds}})),
        };
        self.container.extend(hook.map(|hook| ("lifecycle".to_owned(), json!({"preStop": hook}))));
        self.grace(grace)
    }

    pub fn grace(mut self, grace: Duration) -> Self {
        if grace > self.present.grace {
            self.pod.insert("terminationGracePeriodSeconds".to_owned(), grace.as_secs().into());
        }
        self
    }

    /// `port` is the Service's target port, if it has only one.
    pub fn readiness_probe(mut self, port: Option<u16>) -> Self {
        if let Some(port) = port.filter(|_| !self.present.has_readiness_probe) {
            let probe = json!({"tcpSocket": {"port": port}, "periodSeconds": 2});
            self.container.insert("readinessProbe".to_owned(), probe);
        }
        self
    }

    /// The changes to the workload's `spec`.
    pub fn spec(mut self) -> Option<Value> {
        if !self.container.is_empty() {
            self.container.insert("name".to_owned(), json!(&*self.present.container));
            self.pod.insert("containers".to_owned(), json!([self.container]));
        }
        (!self.pod.is_empty()).then(|| json!({"template": {"spec": self.pod}}))
    }
}

/// Attaches the patch to the hint, except for an Argo Rollout. That takes no strategic merge patch, and a
/// plain merge would replace its list of containers.
pub fn patched(hint: Hint, spec: Option<Value>, Evidence { target, .. }: &Evidence<'_>) -> Hint {
    let takes_one = target.cluster.pods.as_ref().is_none_or(|pods| match &pods.workload {
        Some(workload) => workload.kind != WorkloadKind::Rollout,
        None => pods.route.as_ref().is_none_or(|route| route.controller.is_none()),
    });
    Hint { patch: spec.filter(|_| takes_one).map(|spec| json!({"spec": spec})), ..hint }
}

fn with_length(command: &[String], seconds: u64) -> Vec<String> {
    let mut command = command.to_vec();
    if let Some(last) = command.last_mut() {
        let program =
            last.trim_end().rsplit_once(char::is_whitespace).map(|(program, _)| format!("{program} "));
        *last = format!("{}{seconds}", program.unwrap_or_default());
    }
    command
}
