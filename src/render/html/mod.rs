//! The report as one HTML file that fetches nothing and needs no script.

mod card;
mod chart;
mod lives;
mod overview;
mod palette;
mod release;
mod scale;
mod trend;

use std::cmp::Reverse;

use askama::Template;

use self::card::Card;
use self::chart::Chart;
pub use self::overview::overview;
use self::palette::Palette;
use super::notes::{self, Findings, Note};
use super::tables::{self, Table};
use super::terminal::Align;
use super::timeline;
use super::tone::{Phrase, Tone};
use super::workloads;
use crate::model::verdict::Verdict;
use crate::report::{Report, Step};

/// On a page with more cards than this, the uneventful ones start folded.
const MOST_OPEN_CARDS: usize = 3;
const MOST_EVENTS: usize = 500;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
    links_to_overview: bool,
    summary: Phrase,
    grounds: Option<Phrase>,
    origin: Phrase,
    /// For each cluster, all steps in one chart.
    release: Vec<(Phrase, Chart)>,
    probers: Table,
    closing_notes: Vec<Note>,
    /// The last output of `on_failure`.
    last_lines: Vec<Phrase>,
    sections: Vec<Section>,
}

struct Section {
    heading: Option<Phrase>,
    /// The step's verdict or, for the rollback, whether traffic recovered.
    outcome: Phrase,
    /// The command line, and how the command ended.
    command: Option<(Phrase, Phrase)>,
    last_lines: Vec<Phrase>,
    findings: Vec<Note>,
    caveats: Vec<Note>,
    clusters: Table,
    cards: Vec<Card>,
    timeline: Table,
}

pub fn html(report: &Report) -> String {
    report_page(report, false)
}

/// The report for `/rollouts/ID.html` of `serve`, with a link to `/`.
pub fn record_page(report: &Report) -> String {
    report_page(report, true)
}

#[expect(clippy::expect_used, reason = "the template writes to a string and calls nothing that can fail")]
fn report_page(report: &Report, links_to_overview: bool) -> String {
    let palette = Palette::new(report);
    let is_short = report.total(|_| 1) <= MOST_OPEN_CARDS as u64;
    let steps = report.steps.iter().map(|step| section(report, step, &palette, is_short));
    let rollback = report.rollback.as_ref().map(|rollback| {
        let mut section = section(report, &rollback.as_step(), &palette, is_short);
        for finding in &mut section.findings {
            finding.sentence = Phrase::normal(format!("after the rollback, {}", finding.sentence.text()));
        }
        Section { outcome: notes::recovery(rollback), ..section }
    });
    let page = Page {
        report,
        links_to_overview,
        summary: notes::summary(report),
        grounds: notes::grounds(report),
        origin: notes::origin(report),
        release: release::charts(report, &palette),
        probers: tables::probers(&report.probers),
        closing_notes: notes::closing_notes(report),
        last_lines: notes::last_lines(report.on_failure.as_ref()),
        sections: steps.chain(rollback).collect(),
    };
    page.render().expect("an infallible template") + "\n"
}

fn section(report: &Report, step: &Step, palette: &Palette, is_short: bool) -> Section {
    let events = timeline::notable(step);
    let mut cards: Vec<Card> = workloads::notable_and_rest(step)
        .0
        .into_iter()
        .map(|cluster| Card::new(cluster, step, &events, palette, is_short))
        .collect();
    cards.sort_by_key(|card| Reverse(card.verdict));
    Section {
        heading: notes::heading(step, report.planned_steps()),
        outcome: step.verdict.into(),
        last_lines: notes::last_lines(step.command.as_ref()),
        command: step
            .command
            .as_ref()
            .map(|command| (Phrase::normal(notes::one_line(command)), notes::exit_status(command))),
        findings: Findings::of(step).worst_first(),
        caveats: notes::caveats(step),
        clusters: tables::clusters(step),
        cards,
        timeline: timeline::whole(step).cut_to(MOST_EVENTS),
    }
}

fn tone_class(phrase: &Phrase) -> &'static str {
    match phrase.tone {
        Tone::Normal | Tone::Strong => "normal",
        Tone::Faint => "faint",
        Tone::Good => "pass",
        Tone::Caution => "inconclusive",
        Tone::Bad => "fail",
        Tone::Advice => "advice",
    }
}

fn align_class(table: &Table, column: &usize) -> &'static str {
    if table.aligns.get(*column) == Some(&Align::Right) { "right" } else { "left" }
}
