//! A user's command: its state, its output, and its part of the report.

use std::collections::VecDeque;

use super::events::StepClock;
use crate::model::plan::{Command, Plan};
use crate::model::secrets::Secrets;
use crate::model::time::Moment;
use crate::report::{self, Event, EventKind};

/// A shell's exit code for a command that it cannot start.
const NOT_STARTED: i32 = 127;
const TAIL_BYTES: usize = 64 << 10;
const MOST_LINES: usize = 20;
/// A longer line is shortened in the middle, because tools put the cause of an error at either end.
const LONGEST_LINE: usize = 400;

/// How a command ended.
#[derive(Clone, Debug)]
pub struct Exit {
    /// The exit code, or why the command could not be started.
    pub code: Result<i32, String>,
    pub output: OutputTail,
}

impl From<Result<i32, String>> for Exit {
    fn from(code: Result<i32, String>) -> Self {
        Self { code, output: OutputTail::default() }
    }
}

/// The end of what a command wrote.
#[derive(Clone, Debug, Default)]
pub struct OutputTail {
    bytes: VecDeque<u8>,
    is_cut: bool,
    /// The secrets that only this command has.
    secrets: Secrets,
}

impl OutputTail {
    pub fn hiding(secrets: Secrets) -> Self {
        Self { secrets, ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let excess = self.bytes.len().saturating_sub(TAIL_BYTES);
        self.bytes.drain(..excess);
        self.is_cut |= excess > 0;
    }

    /// Secrets are hidden before any line is shortened, or half of one would show.
    fn last_lines(&self, secrets: &Secrets) -> Vec<String> {
        let bytes = Vec::from(self.bytes.clone());
        let text = String::from_utf8_lossy(&bytes);
        let text = secrets.hide(&text);
        let text = self.secrets.hide(&text);
        // A progress bar redraws its line after each carriage return.
        let mut lines: Vec<&str> =
            text.lines().filter_map(|line| line.trim_end().rsplit('\r').next()).collect();
        if let Some(first) = lines.first_mut().filter(|_| self.is_cut) {
            // The cut may have fallen inside a secret, whose remainder would not be hidden.
            *first = "…";
        }
        lines.retain(|line| !line.is_empty());
        lines[lines.len().saturating_sub(MOST_LINES)..].iter().copied().map(without_middle).collect()
    }
}

fn without_middle(line: &str) -> String {
    let characters: Vec<char> = line.chars().collect();
    if characters.len() <= LONGEST_LINE {
        return line.to_owned();
    }
    let (start, end) = (&characters[..LONGEST_LINE / 2], &characters[characters.len() - LONGEST_LINE / 2..]);
    start.iter().chain(&['…']).chain(end).collect()
}

pub struct CommandRun {
    command: Command,
    pub started_at: Option<Moment>,
    pub ended: Option<(Moment, Exit)>,
}

impl CommandRun {
    pub fn new(command: &Command) -> Self {
        Self { command: command.clone(), started_at: None, ended: None }
    }

    pub fn started(command: &Command, now: Moment) -> Self {
        Self { started_at: Some(now), ..Self::new(command) }
    }

    pub fn is_running(&self) -> bool {
        self.started_at.is_some() && self.ended.is_none()
    }

    /// Whether the command's process was ever started.
    pub fn has_run(&self) -> bool {
        self.started_at.is_some() && self.ended.as_ref().is_none_or(|(_, exit)| exit.code.is_ok())
    }

    pub fn has_failed(&self) -> bool {
        self.exit_code().is_some_and(|code| code != 0)
    }

    /// Why the command has not succeeded. `None` if it has, or was never started.
    pub fn failure(&self) -> Option<String> {
        self.started_at?;
        Some(match self.ended.as_ref().map(|(_, exit)| &exit.code) {
            Some(Ok(0)) => return None,
            Some(Ok(code)) => format!("the command exited with {code}"),
            Some(Err(cause)) => format!("the command could not be started: {cause}"),
            None => "the command was still running".to_owned(),
        })
    }

    pub fn report(&self, plan: &Plan) -> report::Command {
        let failed = self.ended.as_ref().filter(|_| self.has_failed());
        report::Command {
            line: plan.shown(&self.command),
            exit_code: self.exit_code(),
            not_run: !self.has_run(),
            last_lines: failed.map(|(_, exit)| exit.output.last_lines(&plan.secrets)).unwrap_or_default(),
        }
    }

    pub(super) fn events(&self, clock: StepClock) -> impl Iterator<Item = Event> {
        let started = self.started_at.map(|at| (at, EventKind::CommandStarted));
        let ended = self.ended.as_ref().zip(self.exit_code());
        let ended = ended.map(|((at, _), exit_code)| (*at, EventKind::CommandEnded { exit_code }));
        started.into_iter().chain(ended).map(move |(at, what)| clock.event(at, None, what))
    }

    fn exit_code(&self) -> Option<i32> {
        self.ended.as_ref().map(|(_, exit)| exit.code.clone().unwrap_or(NOT_STARTED))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "Zq7Zq7Zq7Zq7Zq7Z";

    fn last_lines(output: &str) -> Vec<String> {
        let (mut tail, mut secrets) = (OutputTail::default(), Secrets::default());
        secrets.add(SECRET);
        output.as_bytes().chunks(1000).for_each(|chunk| tail.push(chunk));
        tail.last_lines(&secrets)
    }

    #[test]
    fn lines_are_kept_as_a_terminal_would_leave_them() {
        assert_eq!(last_lines("10%\r90%\rdone\r\n\n  no such chart"), ["done", "  no such chart"]);
    }

    #[test]
    fn no_cut_leaves_a_part_of_a_secret() {
        let at_the_start = format!("{SECRET}{}\nend", "x".repeat(TAIL_BYTES - 12));
        let in_the_middle = format!("{}{SECRET}{}", "x".repeat(LONGEST_LINE / 2 - 8), "x".repeat(999));
        for output in [at_the_start, in_the_middle] {
            let lines = last_lines(&output);
            assert!(lines.iter().all(|line| line.chars().count() <= LONGEST_LINE + 1));
            assert!(!lines.concat().contains("Zq"), "{lines:?}");
        }
    }
}
