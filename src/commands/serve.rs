//! `serve` and `watch`: probe until told to stop, and judge the recent window on demand.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{MissedTickBehavior, interval};

use super::error::CliError;
use super::label_notes::LabelNotes;
use super::live::Live;
use super::session::{Session, TICK, prober_name};
use crate::decide::feasibility;
use crate::decide::monitor::Monitor;
use crate::decide::observer::Observer;
use crate::model::failure::Fault;
use crate::model::plan::{Detail, Plan};
use crate::model::time::Moment;
use crate::render::redaction::Redact;
use crate::server::hooks::Hooks;
use crate::server::records::Records;
use crate::server::records::routes::RecordRoutes;
use crate::terminal::console::{self, Console};
use crate::terminal::signals::Signals;
use crate::terminal::watch;

const LONGEST_LAST_WRITE: Duration = Duration::from_secs(5);

pub async fn serve(plan: &Plan, live: Option<Live>) -> Result<(), CliError> {
    let mut signals = Signals::catch()?;
    let detail = plan.detail;
    let (log, warn) = (
        move |line: &str| Console::new(detail).note(line),
        move |line: &str| Console::new(detail).warn(line),
    );
    let records = Records::open(plan, prober_name(), log, warn)?;
    let mut session = start(plan, live, detail, Some(records.clone())).await?;
    records.resume(&mut session.observer.borrow_mut());
    let (mut label_notes, mut console) = (LabelNotes::new(plan), Console::new(detail));
    let after_each = |monitor: &mut Monitor, now| {
        records.advance(monitor, now);
        label_notes.print(&mut console);
    };
    tokio::select! {
        error = keep_collecting(&mut session, after_each) => return Err(error),
        _ = signals.next() => {}
    }
    let _ =
        tokio::time::timeout(LONGEST_LAST_WRITE, records.close(&session.observer, session.clock.now())).await;
    stop(session).await;
    Ok(())
}

pub async fn watch(plan: &Plan, live: Option<Live>) -> Result<(), CliError> {
    let mut signals = Signals::catch()?;
    // A note would garble the live view, so there the labels' wait for the end, and answers are not logged.
    let has_live_view = console::is_capable(&io::stdout());
    let mut session =
        start(plan, live, if has_live_view { Detail::Quiet } else { plan.detail }, None).await?;
    let (monitor, clock) = (session.observer.clone(), session.clock);
    let view =
        watch::show(|| monitor.borrow().snapshot(clock.now()).redacted(&plan.secrets), plan.window, async {
            _ = signals.next().await
        });
    let (mut label_notes, mut console) = (LabelNotes::new(plan), Console::new(plan.detail));
    let print_notes = |monitor: &mut Monitor, now| {
        // Nothing keeps the records here.
        monitor.advance(now);
        if !has_live_view {
            label_notes.print(&mut console);
        }
    };
    tokio::select! {
        error = keep_collecting(&mut session, print_notes) => return Err(error),
        shown = view => shown?,
    }
    label_notes.print(&mut console);
    stop(session).await;
    Ok(())
}

async fn start(
    plan: &Plan,
    live: Option<Live>,
    log_of_answers: Detail,
    records: Option<Rc<Records>>,
) -> Result<Session<Monitor>, CliError> {
    let mut console = Console::new(plan.detail);
    let hooks = Hooks::new(&plan.secrets, move |line| Console::new(log_of_answers).note(line));
    let record_routes = records.clone().map(RecordRoutes::new);
    let routes = move |monitor: Rc<RefCell<Monitor>>, clock, request: &_, body: &_| {
        let of_records =
            record_routes.clone().and_then(|routes| routes.route(monitor.clone(), clock, request));
        of_records.or_else(|| hooks.clone().route(monitor, clock, request, body))
    };
    let more_metrics = move |monitor: &Monitor, now| {
        records.as_ref().map(|records| records.metrics(monitor, now)).unwrap_or_default()
    };
    let session = Session::start(plan, live, Monitor::new, (routes, more_metrics), &mut console).await?;
    feasibility::of_window(plan).iter().for_each(|warning| console.warn(warning));
    Ok(session)
}

/// Ends only if a worker dies: a supervisor's restart is the cure.
async fn keep_collecting(
    session: &mut Session<Monitor>,
    mut after_each: impl FnMut(&mut Monitor, Moment),
) -> CliError {
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !session.has_dead_worker() {
        ticks.tick().await;
        session.collect().await;
        session.follow_changes().await;
        after_each(&mut session.observer.borrow_mut(), session.clock.now());
    }
    io::Error::other(Fault::DeadWorker.explanation()).into()
}

/// No report waits for the last replies, but cutting them off would reset their connections.
async fn stop(mut session: Session<Monitor>) {
    let _ = tokio::time::timeout(TICK * 5, session.drain()).await;
}
