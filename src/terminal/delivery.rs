//! Writes the reports at the end of a run. A reader that has stalled is waited for only until a signal comes.

use std::io;
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

use super::outputs::Outputs;
use super::signals::Signals;
use super::streams::Queueing;
use crate::model::plan::{Detail, Output, Plan};
use crate::model::verdict::{Verdict, exit};

use crate::report::Report;

/// So that a report on a terminal or a pipe comes after the text before it.
const WAIT_FOR_TEXT: Duration = Duration::from_millis(300);
const WAIT_AFTER_A_SIGNAL: Duration = Duration::from_millis(1500);

/// Returns the exit code.
pub async fn deliver(
    plan: &Plan,
    outputs: Outputs,
    report: &mut Report,
    signals: &mut Signals,
) -> io::Result<u8> {
    let _ = timeout(WAIT_FOR_TEXT, Queueing::flushed()).await;
    let mut writing = write(outputs, report.clone());
    let late_signal = tokio::select! {
        code = &mut writing, if !report.interrupted => {
            signals.flush_streams().await;
            return Ok(code?);
        }
        caught = signals.next(), if !report.interrupted => Some(caught.number()),
        else => None,
    };
    let patience = if plan.outputs.iter().any(has_reader) { WAIT_AFTER_A_SIGNAL } else { Duration::MAX };
    if let Ok(code) = timeout(patience, writing).await {
        return Ok(code?);
    }
    if let Some(signal) = late_signal {
        // The files came before the report that is stuck, and must agree with the exit code.
        interrupt(report, signal);
        if let Ok(outputs) = Outputs::check(&plan.outputs, Detail::Quiet) {
            let _ = timeout(patience, write(outputs, report.clone())).await;
        }
    }
    Ok(report.exit_code.unwrap_or(exit::INCONCLUSIVE))
}

/// For a signal that comes after the steps.
pub fn interrupt(report: &mut Report, signal: u8) {
    (report.interrupted, report.exit_code) = (true, Some(exit::SIGNAL_BASE + signal));
    report.verdict = report.verdict.max(Verdict::Inconclusive);
}

fn write(outputs: Outputs, report: Report) -> JoinHandle<u8> {
    spawn_blocking(move || {
        let code = outputs.write(&report);
        outputs.show(|text| text.closing(&report));
        code
    })
}

fn has_reader(Output { file, .. }: &Output) -> bool {
    file.as_ref().is_none_or(|path| path.exists() && !path.is_file())
}
