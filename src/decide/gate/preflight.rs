//! What must be known before the first command, so that nothing is deployed with settings that cannot pass.

use std::time::Duration;

use super::baseline::Baseline;
use super::step_run::{StepRun, has_only_traffic_to_go_by};
use crate::decide::checks::LEAST_GOOD_REPLIES;
use crate::decide::durations::LONGEST_BACKGROUND;
use crate::decide::evidence::{Target, Targets};
use crate::decide::feasibility;
use crate::decide::limits::cost::ASSUMED_SHARE;
use crate::model::label::{Name, UNLABELLED};
use crate::model::plan::{ByTarget, Plan, Step, TargetSpec};
use crate::model::split::Split;

/// The longest that the first command waits while the traffic before it is sampled.
pub const LONGEST_BASELINE: Duration = Duration::from_secs(4);

/// Sample enough traffic before the command to expect this many errors, at a rate that could hide a canary's.
const BACKGROUND_ERRORS: f64 = 5.0;

#[derive(Debug, thiserror::Error)]
pub enum Gap {
    #[error(
        "{0} returns before its rollout is over, and replies state no version to show the end. Follow the rollout \
         with -w deploy/NAME, or say how long to watch with -d"
    )]
    EndUnseen(String),
    #[error(
        "--max-slowdown cannot be tested: the baseline {baseline} does not answer in {target}, and no step expects it"
    )]
    BaselineAbsent { baseline: Name, target: String },
    #[error(
        "--max-slowdown cannot be tested: no one version serves {0}, so none is the baseline; name it with --baseline"
    )]
    NoBaseline(String),
    #[error("--max-slowdown cannot be tested: no step expects a version to compare with the baseline {0}")]
    OnlyBaseline(Name),
    #[error("{0}")]
    TooLittleEvidence(String),
}

/// Whether enough is known about the traffic to start the first command. `watched` is the time spent so far.
pub fn has_seen_enough(
    plan: &Plan,
    step_run: &StepRun,
    targets: &Targets,
    baselines: &ByTarget<Baseline>,
    watched: Duration,
) -> bool {
    let step = &step_run.step;
    let needs_full_baseline = plan.rollback.is_some()
        || has_only_traffic_to_go_by(step, targets)
        || plan.steps.iter().any(|step| {
            !step.criteria.latency_limits.is_empty() || !step.criteria.slowdown_limits.is_empty()
        });
    targets.iter().all(|(id, Target { spec, workload_state, .. })| {
        let (run, baseline) = (&step_run.runs[id], &baselines[id]);
        if run.state.tally.caveats.page_loads.is_surveying() && watched < LONGEST_BACKGROUND {
            return false;
        }
        if spec.terms.deploys_anyway || !spec.is_probed() {
            // It takes a while to see whether the target is failing.
            return watched >= LONGEST_BASELINE;
        }
        let has_baseline = run.holds_enough(spec)
            && match step_run.expectation(spec) {
                _ if needs_full_baseline => baseline.is_full(),
                Some(_) if step.fails_fast => baseline.is_full(),
                Some(criteria) => baseline.replies >= criteria.preview_replies(),
                // Collect enough replies for the checks to detect a cache.
                None => {
                    baseline.replies >= LEAST_GOOD_REPLIES || run.state.tally.caveats.cache_hits.count == 0
                }
            };
        // Wait for the backends' versions. If replies do not show them, the route check ends the step.
        let has_named_route = spec.cluster.route().is_some_and(|route| route.named.is_some());
        let can_judge_weights =
            !has_named_route || !spec.request.reader.reads_labels() || workload_state.knows_versions();
        let has_background = run.state.phases.before.count as f64 >= background_requests(step, spec);
        (has_baseline || watched >= LONGEST_BASELINE)
            && (has_background && can_judge_weights || watched >= LONGEST_BACKGROUND)
    })
}

/// How many requests it takes to tell background errors from those of the step's canary.
fn background_requests(step: &Step, target: &TargetSpec) -> f64 {
    let rarest = |split: &Split| split.served().map(|(_, share)| share).fold(1.0, f64::min);
    let share = target.split_in(step).map_or(ASSUMED_SHARE, rarest);
    let may_have_a_canary = share < 1.0 && !target.request.reader.label.is_none();
    step.criteria
        .max_error_rate
        .filter(|_| may_have_a_canary)
        .map_or(0.0, |limit| BACKGROUND_ERRORS / (limit * share))
}

/// The first reason why some step could never pass, however good its release.
pub fn gap(plan: &Plan, targets: &Targets, baselines: &ByTarget<Baseline>) -> Option<Gap> {
    let has_no_version =
        baselines.values().all(|own| own.by_label().keys().all(|label| &**label == UNLABELLED));
    let mut blind =
        plan.steps.iter().filter(|step| has_no_version && has_only_traffic_to_go_by(step, targets));
    (blind.find_map(|step| step.command.as_ref()?.returns_before_its_rollout()).map(Gap::EndUnseen))
        .or_else(|| untestable_slowdown(plan, targets, baselines))
        .or_else(|| feasibility::hopeless(plan).into_iter().next().map(Gap::TooLittleEvidence))
}

fn untestable_slowdown(plan: &Plan, targets: &Targets, baselines: &ByTarget<Baseline>) -> Option<Gap> {
    let (mut only_baseline, mut is_any_compared) = (None, false);
    for step in plan.steps.iter().filter(|step| !step.criteria.slowdown_limits.is_empty()) {
        for (id, Target { spec, workload_state, .. }) in
            targets.iter().filter(|(_, target)| !target.spec.terms.deploys_anyway && target.spec.is_probed())
        {
            let Some(baseline) = step.criteria.baseline.as_ref().or(workload_state.first_version()) else {
                if spec.has_own_split { continue } else { return Some(Gap::NoBaseline(spec.name())) }
            };
            let is_expected = spec
                .splits
                .iter()
                .flatten()
                .any(|split| split.labels().any(|label| label == baseline && !split.forbids(label)));
            if !spec.has_own_split && !is_expected && !baselines[id].by_label().contains_key(baseline) {
                return Some(Gap::BaselineAbsent { baseline: baseline.clone(), target: spec.name() });
            }
            match spec.split_in(step) {
                Some(split) if split.is_exact() && !split.forbids(baseline) => only_baseline = Some(baseline),
                _ => is_any_compared = true,
            }
        }
    }
    only_baseline.filter(|_| !is_any_compared).cloned().map(Gap::OnlyBaseline)
}
