//! `check` and `run`: drives a [`Gate`] from its first step to its report.

use std::time::Duration;

use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::error::CliError;
use super::label_notes::LabelNotes;
use super::live::Live;
use super::session::{Session, TICK};
use crate::decide::feasibility;
use crate::decide::gate::command_run::{CommandRun, Exit};
use crate::decide::gate::{Action, Gate};
use crate::decide::observer::Observer;
use crate::model::plan::{Command, Plan, TargetId};
use crate::model::time::Moment;
use crate::model::verdict::Verdict;
use crate::model::workload_state::ClusterEvent;

use crate::render::redaction::Redact;
use crate::report::{self, Report};
use crate::terminal::console::Console;
use crate::terminal::outputs::Outputs;
use crate::terminal::process::Process;
use crate::terminal::signals::{Caught, Signals};
use crate::terminal::{delivery, relay};

/// After a signal, how long the command and then the last requests are waited for. CI systems send
/// SIGKILL from about 7 s after SIGTERM, and the reports must be written by then.
const KILL_AFTER_A_SIGNAL: Duration = Duration::from_secs(4);
const LAST_WAIT_FOR_REPLIES: Duration = Duration::from_secs(2);
/// The rollback waits for the command's end, and must start within 3 s of a failure.
pub const KILL_AFTER_FAIL_FAST: Duration = Duration::from_secs(2);
/// How long a killed process is given to go.
const WAIT_FOR_KILL: Duration = Duration::from_millis(500);
/// A hang-up, or `timeout`, sends its signal twice. Only a later one means "now".
const SAME_SIGNAL_WITHIN: Duration = Duration::from_millis(500);

/// `launch` starts a command. Returns the report, which has been written, and the exit code.
pub async fn run(
    plan: &Plan,
    live: Option<Live>,
    launch: impl Fn(&Command) -> Process,
) -> Result<(Report, u8), CliError> {
    run_with(Console::new(plan.detail), plan, live, launch, |_| Vec::new()).await
}

/// `watch` tells of pods that no API server does.
pub async fn run_with(
    mut console: Console,
    plan: &Plan,
    live: Option<Live>,
    launch: impl Fn(&Command) -> Process,
    watch: impl Fn(Moment) -> Vec<(TargetId, ClusterEvent)>,
) -> Result<(Report, u8), CliError> {
    let outputs = Outputs::check(&plan.outputs, plan.detail)?;
    let signals = Signals::catch()?;
    let session = Session::start(
        plan,
        live,
        Gate::new,
        (|_, _, _: &_, _: &_| None, |_: &_, _| String::new()),
        &mut console,
    )
    .await?;
    feasibility::of_steps(plan).iter().for_each(|warning| console.warn(warning));

    let mut runner =
        Runner { plan, launch, session, signals, console, outputs, steps_shown: 0, interruption: None };
    runner.play_steps(watch).await;
    let mut report = runner.conclude().await;
    if let Some(command) =
        plan.on_failure.as_ref().filter(|_| report.verdict != Verdict::Pass && !report.interrupted)
    {
        runner.run_on_failure(command, &mut report).await;
    }
    // With many clusters, writing the reports needs the memory that the evidence has.
    drop(runner.session);
    let mut leftovers = runner.interruption.map(|_| Process::leftovers());
    leftovers.iter_mut().for_each(|leftovers| leftovers.end(Caught::TERMINATE, WAIT_FOR_KILL));
    let code = delivery::deliver(plan, runner.outputs, &mut report, &mut runner.signals).await;
    match &mut leftovers {
        Some(leftovers) => _ = leftovers.wait().await,
        None => relay::hand_over(),
    }
    Ok((report, code?))
}

/// The first signal.
#[derive(Clone, Copy)]
struct Interruption {
    signal: u8,
    at: Moment,
    /// A command that cannot be killed is not waited for beyond this.
    give_up_at: Moment,
}

struct Runner<'a, L> {
    plan: &'a Plan,
    launch: L,
    session: Session<Gate>,
    signals: Signals,
    console: Console,
    outputs: Outputs,
    steps_shown: usize,
    interruption: Option<Interruption>,
}

impl<L: Fn(&Command) -> Process> Runner<'_, L> {
    async fn play_steps(&mut self, watch: impl Fn(Moment) -> Vec<(TargetId, ClusterEvent)>) {
        let (gate, clock) = (self.session.observer.clone(), self.session.clock);
        let mut process: Option<Process> = None;
        let secrets = &self.plan.secrets;
        let mut label_notes = LabelNotes::new(self.plan);
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !self.has_given_up() {
            tokio::select! {
                biased;
                caught = self.signals.next() => self.interrupt(caught, process.as_mut()),
                Some(exit) = async { Some(process.as_mut()?.wait().await) } => {
                    process = None;
                    gate.borrow_mut().command_ended(exit, clock.now());
                }
                _ = ticks.tick() => {}
            }
            for (id, event) in watch(clock.now()) {
                gate.borrow_mut().on_cluster_event(&id, event, clock.now());
            }
            self.session.collect().await;
            self.session.follow_changes().await.iter().for_each(|note| self.console.note(note));
            label_notes.print(&mut self.console);
            let action = gate.borrow_mut().advance(clock.now());
            let gate = gate.borrow();
            self.show_steps(&gate.ended()[self.steps_shown..].to_vec().redacted(secrets));
            match action {
                Action::Probe => self.console.progress(clock.now(), process.is_some(), || {
                    gate.snapshot(clock.now()).redacted(secrets)
                }),
                Action::Run(command) => {
                    let warnings = gate.warnings().to_vec().redacted(secrets);
                    warnings.iter().for_each(|warning| self.console.warn(warning));
                    process = Some(self.start(&command));
                }
                Action::Terminate => {
                    self.console.note("the step has failed, so --fail-fast ends its command");
                    process.iter_mut().for_each(|process| process.abort(KILL_AFTER_FAIL_FAST));
                }
                Action::Stop => return,
            }
        }
    }

    async fn conclude(&mut self) -> Report {
        let (gate, clock) = (self.session.observer.clone(), self.session.clock);
        let patience =
            if self.interruption.is_some() { LAST_WAIT_FOR_REPLIES } else { crate::model::limits::DURATION };
        let caught = tokio::select! {
            _ = timeout(patience, self.session.drain()) => None,
            caught = self.signals.next() => Some(caught),
        };
        caught.into_iter().for_each(|caught| self.interrupt(caught, None));
        let late_rollback = gate.borrow_mut().late_rollback(clock.now());
        if let Some(command) = late_rollback
            && let Some(exit) = self.run_unprobed(&command).await
        {
            gate.borrow_mut().command_ended(exit, clock.now());
        }

        let mut report = gate.borrow().finish(clock.now()).redacted(&self.plan.secrets);
        report.prober = super::session::prober_name();
        if let Some(first) = report.steps.first_mut() {
            first.warnings.splice(..0, self.plan.warnings.iter().cloned());
        }
        self.show_steps(&report.steps[self.steps_shown..]);
        self.console.clear();
        report
    }

    async fn run_on_failure(&mut self, command: &Command, report: &mut Report) {
        let mut run = CommandRun::started(command, self.session.clock.now());
        run.ended = self.run_unprobed(command).await.map(|exit| (self.session.clock.now(), exit));
        if let Some(failure) = run.failure().filter(|_| !run.has_run()) {
            self.console.warn(&format!("on_failure: {failure}"));
        }
        report.on_failure = Some(run.report(self.plan));
        self.interruption.iter().for_each(|interruption| delivery::interrupt(report, interruption.signal));
    }

    /// `None` if a signal came, and the command could not be ended.
    async fn run_unprobed(&mut self, command: &Command) -> Option<Exit> {
        let mut process = self.start(command);
        while !self.has_given_up() {
            tokio::select! {
                biased;
                caught = self.signals.next() => self.interrupt(caught, Some(&mut process)),
                exit = process.wait() => return Some(exit),
                () = sleep(TICK) => {}
            }
        }
        None
    }

    fn show_steps(&mut self, steps: &[report::Step]) {
        for step in steps {
            let step = &self.console.without_repeats(step);
            self.console.clear();
            self.outputs.show(|text| text.step(step, self.plan.steps.len()));
        }
        self.steps_shown += steps.len();
    }

    fn start(&mut self, command: &Command) -> Process {
        self.plan.shown(command).lines().for_each(|line| self.console.note(&format!("$ {line}")));
        (self.launch)(command)
    }

    fn interrupt(&mut self, caught: Caught, process: Option<&mut Process>) {
        let now = self.session.clock.now();
        let (signal, at, patience) = match self.interruption {
            None => (caught.number(), now, KILL_AFTER_A_SIGNAL),
            Some(first) if now < first.at + SAME_SIGNAL_WITHIN => return,
            Some(first) => (first.signal, first.at, Duration::ZERO),
        };
        self.interruption = Some(Interruption { signal, at, give_up_at: now + patience + WAIT_FOR_KILL });
        self.session.observer.borrow_mut().interrupt(signal);
        process.into_iter().for_each(|process| process.end(caught, patience));
    }

    fn has_given_up(&self) -> bool {
        self.interruption.is_some_and(|interruption| self.session.clock.now() >= interruption.give_up_at)
    }
}
