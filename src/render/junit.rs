//! The report as JUnit XML: a suite for each step, and a case for each cluster.
//!
//! CI systems show a skipped case as green, so whatever was not decided is an `<error>`.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::notes;
use super::text::Text;
use crate::model::verdict::Verdict;
use crate::model::wording::plain;
use crate::report::{Report, Rollback, Step};

#[expect(clippy::expect_used, reason = "only strings are written, and only to memory")]
pub fn junit(report: &Report) -> String {
    let mut document = quick_junit::Report::new("rollcheck");
    document.set_time(duration(report.steps.iter().map(|step| step.duration_ms).sum()));
    let output = |step| Text::VERBOSE.step_with_findings(step, report.planned_steps());
    document.add_test_suites(report.steps.iter().map(|step| step_suite(step, output(step))));
    document.add_test_suites(report.rollback.iter().map(rollback_suite).chain(run_suite(report)));
    document.to_string().expect("XML in memory")
}

fn rollback_suite(rollback: &Rollback) -> TestSuite {
    let mut step = rollback.as_step();
    step.reasons.extend((!rollback.recovered).then(|| notes::recovery(rollback).text().to_owned()));
    step_suite(&step, Text::VERBOSE.rollback(rollback))
}

fn step_suite(step: &Step, output: String) -> TestSuite {
    let mut cases = Vec::new();
    for cluster in &step.clusters {
        let hints = cluster.hints.iter().map(|hint| format!("hint: {}", hint.message));
        let fixes = notes::fixes(cluster).into_iter().map(|fix| format!("fix: {fix}"));
        let lines: Vec<String> = cluster.reasons.iter().cloned().chain(hints).chain(fixes).collect();
        cases.push((cluster.name.as_str(), status(cluster.verdict, &lines)));
    }
    for left_out in &step.left_out {
        let mut skipped = TestCaseStatus::skipped();
        skipped.set_message(plain(&left_out.reason));
        cases.push((left_out.workload.as_str(), skipped));
    }
    let worst = step.clusters.iter().map(|cluster| cluster.verdict).max();
    if step.verdict != Verdict::Pass && (!step.reasons.is_empty() || worst < Some(step.verdict)) {
        let output = notes::last_lines(step.command.as_ref()).into_iter().map(|line| line.text().to_owned());
        let lines: Vec<String> = step.reasons.iter().cloned().chain(output).collect();
        cases.push(("(step)", status(step.verdict, &lines)));
    }
    let mut suite = suite(&step.name, duration(step.duration_ms), cases, output);
    // `set_timestamp` would add a time zone, which Ant's JUnit schema forbids.
    let started_at = step.started_at.map(|at| at.strftime("%Y-%m-%dT%H:%M:%S").to_string());
    suite.extra.extend(started_at.map(|at| ("timestamp".into(), at.into())));
    suite
}

/// Skipped steps, and the run's own verdict where no other case shows it.
fn run_suite(report: &Report) -> Option<TestSuite> {
    let mut skipped = TestCaseStatus::skipped();
    skipped.set_message("an earlier step did not pass");
    let mut cases: Vec<_> =
        report.skipped_steps.iter().map(|name| (name.as_str(), skipped.clone())).collect();
    let of_clusters = report.steps.iter().flat_map(|step| &step.clusters).map(|cluster| cluster.verdict);
    let of_steps = report.steps.iter().map(|step| step.verdict).filter(|verdict| *verdict != Verdict::Pass);
    if report.interrupted || of_clusters.chain(of_steps).max() < Some(report.verdict) {
        let least = if report.interrupted { Verdict::Inconclusive } else { Verdict::Pass };
        let summary = notes::summary(report).text().to_owned();
        cases.push(("(run)", status(report.verdict.max(least), &[summary])));
    }
    (!cases.is_empty()).then(|| suite("run", Duration::ZERO, cases, Text::VERBOSE.closing(report)))
}

fn suite(name: &str, time: Duration, cases: Vec<(&str, TestCaseStatus)>, output: String) -> TestSuite {
    let mut suite = TestSuite::new(plain(name));
    suite.set_time(time).set_system_out(output);
    for (case_name, status) in cases {
        let mut case = TestCase::new(plain(case_name), status);
        case.set_classname(format!("rollcheck.{}", plain(name))).set_time(time);
        suite.add_test_case(case);
    }
    suite
}

/// The first of `lines` is the message, and all of them are the description.
fn status(verdict: Verdict, lines: &[String]) -> TestCaseStatus {
    let (kind, name) = match verdict {
        Verdict::Pass => return TestCaseStatus::success(),
        Verdict::Fail => (NonSuccessKind::Failure, "fail"),
        Verdict::Inconclusive => (NonSuccessKind::Error, "inconclusive"),
    };
    let lines: Vec<String> = lines.iter().map(|line| plain(line)).collect();
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(name).set_message(lines.first().map_or(name, String::as_str));
    status.set_description(lines.join("\n"));
    status
}

/// A stored report may hold any number.
fn duration(millis: f64) -> Duration {
    Duration::try_from_secs_f64(millis / 1e3).unwrap_or_default()
}
