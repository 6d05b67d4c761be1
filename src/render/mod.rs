//! Turns reports into text: for a terminal, Markdown, JUnit, HTML, Prometheus and the live view.
//!
//! `outline`, `tables`, `notes` and `timeline` decide what is said; each format only lays it out and escapes it.

mod html;
mod junit;
pub mod live;
mod markdown;
pub mod metrics;
mod notes;
pub mod notification;
mod outline;
mod patch;
pub mod redaction;
mod shares_over_time;
mod tables;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod timeline;
mod tone;
mod workloads;

pub use html::{html, overview, record_page};
pub use junit::junit;
pub use markdown::markdown;
pub use text::Text;

/// The report as it is shown by default.
#[cfg(test)]
pub fn text(report: &crate::report::Report) -> String {
    Text { detail: crate::model::plan::Detail::Normal, colour: false }.report(report)
}
