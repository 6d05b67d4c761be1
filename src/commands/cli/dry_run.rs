//! What `--dry-run` prints for a scenario or a set: the plan, with every default filled in.

use std::sync::Arc;

use crate::commands::target_lines;
use crate::decide::feasibility;
use crate::model::plan::{LeftOut, Plan, Step, TargetSpec};

use crate::model::wording::{counted, duration, percent, plain};
use crate::report::grouping::grouped;

/// The probes, under a heading for each rate and source of labels.
pub fn probe_lines(plan: &Plan) -> Vec<String> {
    let alike = plan.targets.iter().filter(|target| target.is_probed()).map(|target| {
        let rate = (target.load.rate)
            .map_or("as fast as they answer".to_owned(), |rate| format!("at {rate} requests a second"));
        (format!("{rate}, reading the label from {}", target.request.reader.label), target)
    });
    let mut lines = Vec::new();
    for (manner, targets) in grouped(alike) {
        let (one, many) = if plan.has_requests() {
            ("pair", "pairs")
        } else if plan.has_set {
            ("workload", "workloads")
        } else {
            ("cluster", "clusters")
        };
        lines.push(format!("Probe {} {manner}:", counted(targets.len() as u64, one, many)));
        lines.extend(targets.into_iter().map(|target| format!("  {}", target_lines::line(target))));
    }
    lines
}

pub fn split_lines(plan: &Plan, step: &Step) -> Vec<String> {
    let line = |target: &Arc<TargetSpec>| {
        format!(
            "   {}: {}",
            target.name(),
            target.split_in(step).map_or("any split".into(), ToString::to_string)
        )
    };
    plan.targets.iter().filter(|target| !plan.has_set || target.split_in(step).is_some()).map(line).collect()
}

pub fn describe(plan: &Plan, left_out: &[LeftOut]) -> String {
    let mut lines = probe_lines(plan);
    lines.extend(
        plan.targets.iter().filter(|target| !target.is_probed()).map(|target| target_lines::line(target)),
    );
    lines.extend(left_out.iter().map(target_lines::left_out));
    lines.extend(plan.has_set.then(|| target_lines::total(&plan.targets)));
    for (number, step) in (1..).zip(&plan.steps) {
        lines.extend([String::new(), format!("{number}. {}", step.name)]);
        let command = step.command.as_ref().map(|command| plan.shown(command)).unwrap_or_default();
        lines.extend(command.lines().map(|line| format!("   $ {line}")));
        lines.extend(split_lines(plan, step));
        let [settle, least, timeout] = [step.settle, step.duration, step.timeout].map(duration);
        let (confidence, errors) = (percent(step.criteria.confidence), step.criteria.error_budget());
        let errors = errors.map_or_else(|| "by rate".to_owned(), |budget| budget.to_string());
        lines.push(format!("   settle {settle}, duration {least}, timeout {timeout}, confidence {confidence}, max errors {errors}"));
        lines.extend(feasibility::times(plan, step).iter().map(|time| format!("   {time}")));
    }
    let afterwards = [
        ("To undo a release that failed:", &plan.rollback),
        ("After a step that does not pass:", &plan.on_failure),
    ];
    for (heading, command) in afterwards {
        let Some(command) = command else { continue };
        lines.extend([String::new(), heading.to_owned()]);
        lines.extend(plan.shown(command).lines().map(|line| format!("   $ {line}")));
    }
    lines.iter().map(|line| plain(line) + "\n").collect()
}
