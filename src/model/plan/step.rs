//! One step: its command, and what it must show.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::model::failure::Kind;
use crate::model::label::Name;
use crate::model::split::Tolerance;
use crate::model::wording::{duration, round_percent};

#[derive(Clone, Debug)]
pub struct Step {
    /// The step's index in the plan, from 0.
    pub index: usize,
    pub name: String,
    pub command: Option<Command>,

    pub criteria: Criteria,
    pub fails_fast: bool,
    pub settle: Duration,
    pub duration: Duration,
    /// A typed `--duration` is the user's word that the command waits for its release.
    pub is_duration_typed: bool,
    pub timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct Criteria {
    pub tolerance: Tolerance,
    pub confidence: f64,
    /// `--max-errors`, if given. [`Self::error_budget`] applies the default.
    pub max_errors: Option<u64>,
    pub max_error_rate: Option<f64>,
    pub max_outage: Option<Duration>,
    pub allowed_errors: Vec<Kind>,
    pub latency_limits: Vec<LatencyLimit>,
    pub baseline: Option<Name>,
    pub slowdown_limits: Vec<SlowdownLimit>,
    pub requires_rollout: bool,
    /// Whether a controller asks about the step that it is at, so that the release cannot end before the verdict.
    pub is_for_a_controller: bool,
    /// How long traffic may take to follow a change of a route's weights.
    pub max_convergence: Duration,
}

impl Criteria {
    /// The accepted chance of a wrong verdict.
    pub fn alpha(&self) -> f64 {
        1.0 - self.confidence
    }

    /// How many errors are tolerated; `None` where only their rate is limited.
    pub fn error_budget(&self) -> Option<u64> {
        self.max_errors.or(self.max_error_rate.is_none().then_some(0))
    }

    /// How many limits on latency, slowdown and error rate there are.
    pub fn limits(&self) -> usize {
        self.latency_limits.len() + self.slowdown_limits.len() + usize::from(self.max_error_rate.is_some())
    }

    /// The limits that were set, as flags.
    pub fn limit_flags(&self) -> Vec<String> {
        let errors = self.max_errors.map(|count| format!("--max-errors {count}"));
        let rate = self.max_error_rate.map(|rate| format!("--max-error-rate {}", round_percent(rate)));
        let outage = self.max_outage.map(|outage| format!("--max-outage {}", duration(outage)));
        let latency = self.latency_limits.iter().map(|limit| format!("--max-latency {limit}"));
        let slowdown = self.slowdown_limits.iter().map(|limit| format!("--max-slowdown {limit}"));
        [errors, rate, outage].into_iter().flatten().chain(latency).chain(slowdown).collect()
    }

    /// The accepted chance of a wrong failure by a share. Limits, if there are any, get as much again.
    pub fn fail_alpha(&self) -> f64 {
        if self.limits() == 0 { self.alpha() } else { self.alpha() / 2.0 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LatencyLimit {
    /// The quantile as the user wrote it, such as `p99` or `max`.
    pub name: String,
    pub quantile: f64,
    pub limit: Duration,
}

/// `p99=300ms`
impl fmt::Display for LatencyLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, duration(self.limit))
    }
}

/// How much slower than the baseline a version may be at one quantile.
#[derive(Clone, Debug, PartialEq)]
pub struct SlowdownLimit {
    /// The quantile as the user wrote it, such as `p90`.
    pub name: String,
    pub quantile: f64,
    /// A part of the baseline's latency.
    pub relative: f64,
    pub allowance: Duration,
}

impl SlowdownLimit {
    /// The most that a version may take where the baseline takes this long.
    pub fn allowed(&self, baseline: Duration) -> Duration {
        baseline.mul_f64(1.0 + self.relative) + self.allowance
    }
}

/// `p90=25%+5ms`
impl fmt::Display for SlowdownLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, round_percent(self.relative))?;
        if self.allowance.is_zero() { Ok(()) } else { write!(f, "+{}", duration(self.allowance)) }
    }
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Command {
    Arguments(Vec<String>),
    Shell { script: String, folder: PathBuf },
}

impl Command {
    /// The tool, if this is one `kubectl` or `helm` call that returns before the rollout that it starts.
    pub fn returns_before_its_rollout(&self) -> Option<String> {
        // Other verbs are listed so that one of their arguments is not taken for the verb.
        const RETURN_AT_ONCE: [&str; 14] = [
            "apply", "create", "replace", "patch", "set", "scale", "edit", "delete", "restart", "undo",
            "resume", "install", "upgrade", "rollback",
        ];
        const OTHER_VERBS: [&str; 9] =
            ["status", "wait", "drain", "exec", "run", "get", "logs", "test", "argo"];
        let words = match self {
            Self::Arguments(arguments) => arguments.clone(),
            Self::Shell { script, .. } if script.trim().contains(['\n', ';', '&', '|']) => return None,
            Self::Shell { script, .. } => shlex::split(script)?,
        };
        let (program, arguments) = words.split_first()?;
        let tool = program.rsplit('/').next().filter(|tool| ["kubectl", "helm"].contains(tool))?;
        let mut arguments = arguments.iter().map(String::as_str);
        let verb =
            arguments.clone().find(|word| RETURN_AT_ONCE.contains(word) || OTHER_VERBS.contains(word))?;
        let waits = arguments.any(|word| {
            let (flag, value) = word.split_once('=').unwrap_or((word, ""));
            ["--wait", "--atomic", "--rollback-on-failure"].contains(&flag)
                && !["false", "hookOnly"].contains(&value)
        });
        // kubectl's own --wait is only for the objects that it deletes.
        (RETURN_AT_ONCE.contains(&verb) && !(tool == "helm" && waits)).then(|| tool.to_owned())
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Arguments(arguments) => {
                // The line is only shown, so a NUL is no reason to refuse it.
                let line = shlex::Quoter::new().allow_nul(true).join(arguments.iter().map(String::as_str));
                f.write_str(&line.unwrap_or_default())
            }
            Self::Shell { script, .. } => f.write_str(script.trim()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectl_and_helm_are_known_to_return_early_unless_they_wait() {
        let tool = |script: &str| {
            Command::Shell { script: script.into(), folder: ".".into() }.returns_before_its_rollout()
        };
        for script in [
            "kubectl apply -f web.yaml\n",
            "/usr/bin/kubectl --context prod -n shop set image deploy/web app=shop:2",
            "kubectl rollout restart deploy/web",
            "kubectl apply --prune --wait -f web.yaml",
            "helm upgrade --install shop ./chart",
            "helm upgrade shop ./chart --wait=false",
        ] {
            assert!(tool(script).is_some(), "{script}");
        }
        for script in [
            "./deploy.sh apply",
            "kubectl rollout status deploy/web",
            "kubectl exec web -- set x",
            "kubectl apply -f web.yaml && kubectl rollout status deploy/web",
            "helm upgrade shop ./chart --wait",
            "helm upgrade --atomic shop ./chart",
        ] {
            assert_eq!(tool(script), None, "{script}");
        }
    }
}
