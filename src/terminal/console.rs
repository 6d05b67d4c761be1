//! Messages and progress on standard error. A closed stream is never a reason to stop.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::time::Duration;

use ratatui::crossterm::cursor::MoveToPreviousLine;
use ratatui::crossterm::terminal::{self, Clear, ClearType};

use super::progress::{self, MOST_LINES, ProgressLog};
use super::streams::Stream;
use crate::model::plan::Detail;
use crate::model::time::Moment;
use crate::model::wording::plain;

use crate::report::{Cluster, Step};

const REDRAW_EVERY: Duration = Duration::from_millis(250);

/// A line that wrapped would leave its first half behind when it is erased.
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    is_capable(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn write(text: &str) {
    Stream::Error.write(text.as_bytes());
}

/// To standard output. The exit code carries the verdict, whether or not anyone is still reading.
pub fn print(text: &str) {
    Stream::Output.write(text.as_bytes());
}

pub fn error(message: &str) {
    write(&format!("error: {}\n", plain(message)));
}

pub struct Console {
    detail: Detail,
    /// `None` prints no progress where it cannot be redrawn in place.
    pub log: Option<ProgressLog>,
    /// How many lines of progress are on the terminal, to be overwritten.
    drawn: u16,
    drawn_at: Option<Moment>,
    /// The warnings that have been printed.
    warned: BTreeSet<String>,
}

impl Console {
    pub fn new(detail: Detail) -> Self {
        Self { detail, log: Some(ProgressLog::default()), drawn: 0, drawn_at: None, warned: BTreeSet::new() }
    }

    pub fn verbose_note(&mut self, message: &str) {
        if self.detail == Detail::Verbose {
            self.note(message);
        }
    }

    pub fn note(&mut self, message: &str) {
        if self.detail != Detail::Quiet {
            self.clear();
            write(&format!("{}\n", plain(message)));
        }
    }

    pub fn warn(&mut self, message: &str) {
        if self.warned.insert(message.to_owned()) {
            self.note(&format!("warning: {message}"));
        }
    }

    /// The step as it is shown at its end: without the warnings that were printed at its start.
    pub fn without_repeats<'a>(&self, step: &'a Step) -> Cow<'a, Step> {
        if !step.warnings.iter().any(|warning| self.warned.contains(warning)) {
            return Cow::Borrowed(step);
        }
        let warnings = step.warnings.iter().filter(|warning| !self.warned.contains(*warning));
        Cow::Owned(Step { warnings: warnings.cloned().collect(), ..step.clone() })
    }

    /// Redraws progress in place on a terminal that no command writes to; otherwise logs its changes.
    pub fn progress(&mut self, now: Moment, is_shared: bool, snapshot: impl FnOnce() -> Vec<Cluster>) {
        let colour = has_colour(&io::stderr());
        if self.detail == Detail::Quiet {
        } else if is_shared || !is_capable(&io::stderr()) {
            if let Some(news) = self.log.as_mut().and_then(|log| log.news(now, snapshot)) {
                progress::lines(news, MOST_LINES, now, colour).iter().for_each(|line| write(line));
            }
        } else if self.drawn_at.is_none_or(|at| now >= at + REDRAW_EVERY) {
            let rows = terminal::size().ok().map(|(_, rows)| usize::from(rows)).filter(|&rows| rows > 0);
            let room = rows.map_or(MOST_LINES, |rows| rows.saturating_sub(2).min(MOST_LINES));
            let lines = progress::lines(snapshot(), room, now, colour);
            write(&format!("{}{NO_WRAP}{}{WRAP}", self.eraser(), lines.concat()));
            (self.drawn, self.drawn_at) = (lines.len() as u16, Some(now));
        }
    }

    pub fn clear(&mut self) {
        write(&self.eraser());
    }

    fn eraser(&mut self) -> String {
        match std::mem::take(&mut self.drawn) {
            0 => String::new(),
            lines => format!("{}{}", MoveToPreviousLine(lines), Clear(ClearType::FromCursorDown)),
        }
    }
}
