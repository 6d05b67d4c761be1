//! The report for a terminal or a CI log. A failure ends with its reason and its cure, where people look first.

use super::notes::{self, Findings, Note};
use super::tables::{self, Table};
use super::terminal::{aligned, paint};
use super::tone::{Phrase, Tone};
use super::{outline, timeline};
use crate::model::plan::Detail;
use crate::model::verdict::Verdict;
use crate::report::{Command, Report, Rollback, Step};

const MOST_PODS: usize = 12;
const MOST_POD_TABLES: usize = 3;

type Lines = Vec<String>;

#[derive(Clone, Copy)]
pub struct Text {
    pub detail: Detail,
    pub colour: bool,
}

impl Text {
    pub const VERBOSE: Self = Self { detail: Detail::Verbose, colour: false };

    pub fn report(self, report: &Report) -> String {
        let steps = report.steps.iter().map(|step| self.step(step, report.planned_steps()));
        steps.collect::<String>() + &self.closing(report)
    }

    /// What a step saw. The reasons why it did not pass are left for [`Self::closing`].
    pub fn step(self, step: &Step, planned_steps: usize) -> String {
        let name = notes::heading(step, planned_steps);
        let heading = name.as_ref().map(|name| self.heading(name, &step.verdict.into()));
        let mut remarks = match self.detail {
            Detail::Verbose => notes::caveats(step),
            _ => notes::warnings(step),
        };
        if step.verdict == Verdict::Pass {
            remarks.extend(Findings::of(step).cures);
        }
        let remarks = self.notes(&remarks);
        match (self.detail, step.verdict, name) {
            (Detail::Verbose, ..) => self.details(heading, step, remarks),
            (_, Verdict::Pass, Some(_)) => {
                let line = Note::new(step.verdict.into(), &[&step.name], &outline::one_line(step));
                text(&[self.notes(&[line]), remarks].concat())
            }
            (_, Verdict::Pass, None) => text(&[self.outline(step), remarks].concat()),
            _ => {
                let evidence = [self.pods(step), self.timeline(step).into_iter().collect()].concat();
                let failed_command =
                    self.command(step.command.as_ref().filter(|command| command.exit_code != Some(0)));
                let summary = [self.outline(step), remarks, failed_command].concat();
                format!(
                    "\n{}",
                    paragraphs(&[vec![heading.into_iter().collect()], evidence, vec![summary]].concat())
                )
            }
        }
    }

    /// A step and its findings, for a format that shows each step on its own.
    pub fn step_with_findings(self, step: &Step, planned_steps: usize) -> String {
        self.step(step, planned_steps) + &text(&self.findings(step))
    }

    pub fn rollback(self, rollback: &Rollback) -> String {
        let heading = self.heading(&Phrase::new("rollback", Tone::Strong), &notes::recovery(rollback));
        let step = rollback.as_step();
        self.details(Some(heading), &step, self.notes(&notes::caveats(&step)))
    }

    /// What follows the steps: the verdict of a pass, or else the reasons and their cures.
    pub fn closing(self, report: &Report) -> String {
        let is_verbose = self.detail == Detail::Verbose;
        let rollback =
            report.rollback.as_ref().filter(|_| is_verbose).map(|rollback| self.rollback(rollback));
        let mut lines = self.notes(&notes::skipped(report));
        lines.extend(self.notes(&notes::on_failure(report)));
        lines.extend(self.output(report.on_failure.as_ref()));
        let (recovered, still_bad): (Vec<_>, Vec<_>) =
            report.rollback.iter().partition(|rollback| rollback.recovered);
        lines.extend(recovered.into_iter().flat_map(|rollback| self.recovery(rollback)));

        // With several steps, only the summary says which one the reasons are about.
        let has_reasons = report.steps.iter().any(|step| step.has_a_reason_for(report.verdict));
        if report.interrupted || report.planned_steps() > 1 || !has_reasons {
            let verdict = paint(&report.verdict.into(), self.colour);
            lines.push(format!("{verdict}: {}", notes::summary(report).text()));
        }
        lines.extend(report.steps.iter().flat_map(|step| self.findings(step)));
        // Traffic that is still bad is the first thing to act on.
        lines.extend(still_bad.into_iter().flat_map(|rollback| self.recovery(rollback)));
        rollback.unwrap_or_default()
            + &paragraphs(&[self.table(tables::probers(&report.probers))])
            + &text(&lines)
    }

    /// Why a step did not pass, and the cures.
    fn findings(self, step: &Step) -> Lines {
        if step.verdict == Verdict::Pass { Vec::new() } else { self.notes(&Findings::of(step).worst_last()) }
    }

    fn recovery(self, rollback: &Rollback) -> Lines {
        let outcome = notes::rollback(rollback);
        let reasons = Findings::of(&rollback.as_step()).worst_last().into_iter();
        let reasons = reasons.map(|reason| Note { tag: outcome.tag.clone(), ..reason });
        [
            self.output(Some(&rollback.command)),
            self.notes(&reasons.collect::<Vec<_>>()),
            self.notes(&[outcome]),
        ]
        .concat()
    }

    /// Every column, note and event, ending in an empty line.
    fn details(self, heading: Option<String>, step: &Step, remarks: Lines) -> String {
        let top = heading.into_iter().chain(self.command(step.command.as_ref())).collect();
        let blocks = vec![top, self.table(tables::clusters(step)), remarks];
        paragraphs(&[blocks, self.pods(step), self.timeline(step).into_iter().collect()].concat())
    }

    fn outline(self, step: &Step) -> Lines {
        let padded = |note: Note| Note { tag: Phrase::faint(format!("{:8}", note.tag.text())), ..note };
        self.notes(&outline::of(step).into_iter().map(padded).collect::<Vec<_>>())
    }

    fn pods(self, step: &Step) -> Vec<Lines> {
        let explained = step.clusters.iter().filter(|cluster| tables::pods_explain(cluster));
        let tables = explained.take(MOST_POD_TABLES).map(|cluster| {
            let mut pods = tables::pods(cluster).cut_to(MOST_PODS);
            pods.headers[0] = format!("pods of {}", Phrase::name(&cluster.name).text());
            self.table(pods)
        });
        tables.collect()
    }

    fn timeline(self, step: &Step) -> Option<Lines> {
        let has_errors = step.clusters.iter().any(|cluster| cluster.errors > 0);
        let events = timeline::brief(step).filter(|_| has_errors || self.detail == Detail::Verbose)?;
        Some(self.table(events))
    }

    fn heading(self, name: &Phrase, outcome: &Phrase) -> String {
        format!("== {}: {}", paint(name, self.colour), paint(outcome, self.colour))
    }

    fn command(self, command: Option<&Command>) -> Lines {
        let line = command.map(|command| {
            let status = paint(&notes::exit_status(command), self.colour);
            format!("$ {}  ({status})", Phrase::normal(notes::one_line(command)).text())
        });
        line.into_iter().chain(self.output(command)).collect()
    }

    fn output(self, command: Option<&Command>) -> Lines {
        notes::last_lines(command).iter().map(|line| format!("  | {}", paint(line, self.colour))).collect()
    }

    fn table(self, table: Table) -> Lines {
        if table.rows.is_empty() {
            return Vec::new();
        }
        let headers = table.headers.iter().map(|header| Phrase::new(header, Tone::Faint)).collect();
        let rows: Vec<_> = [headers].into_iter().chain(table.rows).collect();
        aligned(&table.aligns, &rows, self.colour)
    }

    fn notes(self, notes: &[Note]) -> Lines {
        notes
            .iter()
            .map(|note| format!("{} {}", paint(&note.tag, self.colour), note.sentence.text()))
            .collect()
    }
}

fn text(lines: &[String]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn paragraphs(blocks: &[Lines]) -> String {
    blocks.iter().filter(|lines| !lines.is_empty()).map(|lines| text(lines) + "\n").collect()
}
