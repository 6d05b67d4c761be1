//! The one place where a cluster gets its verdict, for `check`, `run`, `serve` and `watch` alike.

use std::collections::BTreeMap;

use super::checks::{ADVISORIES, Applies, CHECKS, Check, ERROR_CHECKS};
use super::drain;
use super::evidence::Evidence;
use super::finding::{Finding, Severity};
use crate::model::verdict::Verdict;

/// Runs every check, and remembers final findings so that later evidence cannot undo them.
#[derive(Default)]
pub struct Evaluator {
    /// Keyed by the check's index in the order of running.
    final_findings: BTreeMap<usize, Vec<Finding>>,
}

#[derive(Clone, Default)]
pub struct Evaluation {
    pub findings: Vec<Finding>,
}

impl Evaluator {
    pub fn evaluate(&self, evidence: &Evidence<'_>) -> Evaluation {
        self.evaluate_with_errors_of(evidence, evidence)
    }

    /// Like [`Self::evaluate`], but the error checks use `longer`, which covers more time.
    pub fn evaluate_with_errors_of(&self, longer: &Evidence<'_>, evidence: &Evidence<'_>) -> Evaluation {
        let advice = ADVISORIES.iter().map(|check| check(evidence));
        Evaluation { findings: self.run_checks(longer, evidence).chain(advice).flatten().collect() }
    }

    /// Like [`Self::evaluate`] without the advisories. Final findings are kept from now on, even if their
    /// cause goes away.
    pub fn evaluate_and_remember(&mut self, evidence: &Evidence<'_>) -> Evaluation {
        let by_check: Vec<Vec<Finding>> = self.run_checks(evidence, evidence).collect();
        for (place, findings) in by_check.iter().enumerate().filter(|(_, findings)| has_final(findings)) {
            self.final_findings.insert(place, findings.clone());
        }
        Evaluation { findings: by_check.concat() }
    }

    fn run_checks<'a>(
        &self,
        of_errors: &'a Evidence<'a>,
        evidence: &'a Evidence<'a>,
    ) -> impl Iterator<Item = Vec<Finding>> {
        let run = |&(applies, check): &(Applies, Check), evidence| {
            if applies.to(evidence) { check(evidence) } else { Vec::new() }
        };
        let errors = ERROR_CHECKS.iter().map(move |check| run(check, of_errors));
        let is_inherited = drain::are_errors_inherited(of_errors);
        errors.chain(CHECKS.iter().map(move |check| run(check, evidence))).enumerate().map(
            move |(place, findings)| {
                let remembered = self.final_findings.get(&place).filter(|_| !has_final(&findings));
                let mut findings = remembered.cloned().unwrap_or(findings);
                for finding in findings.iter_mut().filter(|_| place < ERROR_CHECKS.len()) {
                    finding.is_inherited = is_inherited;
                }
                findings
            },
        )
    }
}

fn has_final(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.severity.is_final())
}

impl Evaluation {
    pub fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.severity.verdict()).max().unwrap_or(Verdict::Pass)
    }

    /// Whether no further traffic could lead to a pass.
    pub fn is_final(&self) -> bool {
        has_final(&self.findings)
    }

    /// Whether there is a final failure that is this release's fault.
    pub fn is_certain_failure(&self) -> bool {
        self.with(|severity| severity == Severity::Failed).any(|finding| !finding.is_inherited)
    }

    pub fn shows_a_bad_release(&self) -> bool {
        self.with(|severity| matches!(severity, Severity::Failing | Severity::Failed))
            .any(|finding| !finding.is_inherited)
    }

    pub fn is_settling(&self) -> bool {
        self.with(|severity| severity == Severity::Settling).next().is_some()
    }

    /// Whether any check is waiting for more evidence or time.
    pub fn is_waiting(&self) -> bool {
        self.with(|severity| severity.is_undecided() || severity == Severity::Unknown).next().is_some()
    }

    /// Why the cluster does not pass.
    pub fn reasons(&self) -> impl Iterator<Item = &Finding> {
        let is_decisive = |severity: Severity| severity != Severity::Warning && !severity.is_undecided();
        let has_decisive = self.with(is_decisive).next().is_some();
        self.with(move |severity| if has_decisive { is_decisive(severity) } else { severity.is_undecided() })
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.with(|severity| severity == Severity::Warning)
    }

    fn with(&self, wanted: impl Fn(Severity) -> bool) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| wanted(finding.severity))
    }
}
