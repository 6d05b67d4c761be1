//! The report for a job summary or a pull request, in GitHub's and GitLab's Markdown.

use super::notes::{self, Findings, Note};
use super::tables::{self, Table};
use super::terminal::Align;
use super::timeline;
use super::tone::{Phrase, Tone};
use crate::report::{Command, Report, Step};

const MOST_PODS: usize = 30;

pub fn markdown(report: &Report) -> String {
    let findings: Vec<Note> = report.steps.iter().flat_map(|step| Findings::of(step).worst_first()).collect();
    let mut blocks = vec![
        format!("## rollcheck: {}", report.verdict),
        notes::grounds(report).map(|grounds| escaped(grounds.text())).unwrap_or_default(),
        list(&findings),
        escaped(&format!("{}. {}", notes::summary(report).text(), notes::origin(report).text())),
        table(&tables::probers(&report.probers)),
    ];
    for step in &report.steps {
        blocks.extend(
            notes::heading(step, report.planned_steps())
                .map(|name| format!("### {}: {}", escaped(name.text()), step.verdict)),
        );
        blocks.extend(step_blocks(step));
    }
    if let Some(rollback) = &report.rollback {
        let step = rollback.as_step();
        blocks.extend([
            format!("### Rollback: {}", notes::recovery(rollback).text()),
            list(&Findings::of(&step).worst_first()),
        ]);
        blocks.extend(step_blocks(&step));
    }
    let closing_notes = notes::closing_notes(report);
    if !closing_notes.is_empty() {
        blocks.extend([
            "### Afterwards".to_owned(),
            list(&closing_notes),
            output(report.on_failure.as_ref()),
        ]);
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn step_blocks(step: &Step) -> Vec<String> {
    let mut blocks = Vec::new();
    if let Some(command) = &step.command {
        blocks.push(format!(
            "Ran {} ({})",
            code(&Phrase::normal(notes::one_line(command))),
            marked(&notes::exit_status(command))
        ));
    }
    blocks.push(output(step.command.as_ref()));
    blocks.push(table(&tables::clusters(step)));
    blocks.push(list(&notes::caveats(step)));
    for cluster in step.clusters.iter().filter(|cluster| tables::pods_explain(cluster)) {
        let title = format!("**Pods of {}:**", marked(&Phrase::name(&cluster.name)));
        blocks.extend([title, table(&tables::pods(cluster).cut_to(MOST_PODS))]);
    }
    if let Some(events) = timeline::brief(step) {
        blocks.push(format!("<details><summary>Timeline</summary>\n\n{}\n\n</details>", table(&events)));
    }
    blocks
}

/// A fenced block, which no line of the output can close.
fn output(command: Option<&Command>) -> String {
    let lines: String =
        notes::last_lines(command).iter().map(|line| format!("| {}\n", line.text())).collect();
    if lines.is_empty() { lines } else { format!("```text\n{lines}```") }
}

fn table(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rules =
        table.aligns.iter().map(|align| if *align == Align::Right { "--:" } else { "---" }.to_owned());
    let mut lines = vec![line(table.headers.clone()), line(rules.collect())];
    lines.extend(table.rows.iter().map(|row| line(row.iter().map(marked).collect())));
    lines.join("\n")
}

fn list(notes: &[Note]) -> String {
    let item = |note: &Note| format!("- **{}** {}", escaped(note.tag.text()), escaped(note.sentence.text()));
    notes.iter().map(item).collect::<Vec<_>>().join("\n")
}

fn marked(phrase: &Phrase) -> String {
    match phrase.tone {
        Tone::Bad | Tone::Caution => format!("**{}**", escaped(phrase.text().trim_end())),
        _ => escaped(phrase.text()),
    }
}

/// A code span, fenced by more backticks than the text holds in a row.
fn code(phrase: &Phrase) -> String {
    let longest = phrase.text().split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    format!("{fence} {} {fence}", phrase.text())
}

/// Escapes markup, and keeps text from becoming a link, an emoji, or a mention that notifies someone.
fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        match character {
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            '@' => safe.push_str("@&#8203;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => safe.extend(['\\', character]),
            ':' if after.starts_with(|next: char| next == '/' || next.is_alphabetic()) => {
                safe.push_str("\\:")
            }
            '.' if before.ends_with("www") => safe.push_str("\\."),
            _ => safe.push(character),
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_links_and_mentions_are_disarmed() {
        assert_eq!(escaped("<b>|*a*|[x](y)`"), r"&lt;b&gt;\|\*a\*\|\[x\](y)\`");
        assert_eq!(escaped("http://a www.b @c 10:41"), r"http\://a www\.b @&#8203;c 10:41");
    }

    #[test]
    fn a_command_cannot_close_its_own_fence() {
        assert_eq!(code(&Phrase::normal("echo ``date`")), "``` echo ``date` ```");
    }
}
