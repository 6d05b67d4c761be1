//! Stored reports.

use serde_json::Value;

use super::{fuzz, mutation};
use crate::commands::report::footprint::Footprint;
use crate::model::plan::Format;
use crate::model::verdict::{Verdict, exit};
use crate::render::{html, junit, markdown, metrics, text};
use crate::report::{Report, json, merge, parse};

const FIXTURES: [&str; 4] = [
    include_str!("../../tests/fixtures/reports/version-1-workload.json"),
    include_str!("../../tests/fixtures/reports/version-1-route.json"),
    include_str!("../../tests/fixtures/reports/version-1-service.json"),
    include_str!("../../tests/fixtures/reports/version-1-slowdown.json"),
];

/// Returns the length of the longest format.
fn render_all(report: &Report) -> usize {
    assert_eq!(
        report.exit_code.unwrap_or(report.verdict.exit_code()) == exit::PASS,
        report.verdict == Verdict::Pass
    );
    let formats = [
        crate::render::Text::VERBOSE.report(report),
        markdown(report),
        junit(report),
        html(report),
        metrics::of_report(report),
    ];
    formats.iter().map(String::len).max().unwrap()
}

#[test]
fn a_report_that_opens_is_rendered_and_merged_within_its_footprint() {
    /// The page's style, and whatever else does not grow with the report.
    const FIXED_BYTES: u64 = 20_000;
    let seeds = FIXTURES.map(|fixture| serde_json::from_str::<Value>(fixture).unwrap());
    let words = "pass fail inconclusive v1 status 9999-12-30T00:00:00Z -009999-01-03T00:00:00Z <b> ]]>";
    fuzz(100, seeds.into(), mutation::of_json(words), |input| {
        let (stored, mut footprint) =
            (input.to_string(), Footprint::new(&[Format::Html, Format::Metrics], false));
        footprint.add(&stored).map_err(|error| error.to_string())?;
        let report = parse(stored.as_bytes()).map_err(|error| error.to_string())?;
        assert!(render_all(&report) as u64 <= footprint.bytes() + FIXED_BYTES);
        assert_eq!(parse(json(&report).as_bytes()).unwrap(), report);
        let other = Report { prober: "other".to_owned(), ..report.clone() };
        let merged = merge(vec![report, other]).map_err(|error| error.to_string())?;
        render_all(&merged);
        // What rollcheck writes, it must read.
        parse(json(&merged).as_bytes()).unwrap();
        Ok(text(&merged).lines().map(|line| format!("{} ", "x".repeat(line.len() % 7))).collect())
    });
}
