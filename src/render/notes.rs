//! The sentences of a report: reasons, hints, warnings, and what a pass rests on.

use std::collections::BTreeMap;

use super::patch;
use super::tone::{Phrase, Tone};
use super::workloads;
use crate::model::verdict::Verdict;
use crate::model::wording::{self, counted};
use crate::report::grouping::grouped;
use crate::report::{Cluster, Command, Drain, Report, Rollback, Rollout, RolloutState, Shift, Step};

/// `FAIL member2: 3 x 502 in 0.4s`
#[derive(Clone)]
pub struct Note {
    pub tag: Phrase,
    pub sentence: Phrase,
}

impl Note {
    pub fn new(tag: Phrase, clusters: &[&str], sentence: &str) -> Self {
        let sentence = match clusters {
            [] => sentence.to_owned(),
            _ => format!("{}: {sentence}", wording::some_of(clusters)),
        };
        Self { tag, sentence: Phrase::normal(sentence) }
    }
}

/// Why a step did not pass, and what to do about it.
pub struct Findings {
    /// Reasons that belong to no one cluster.
    own: Vec<Note>,
    failed: Vec<Note>,
    undecided: Vec<Note>,
    pub cures: Vec<Note>,
}

impl Findings {
    pub fn of(step: &Step) -> Self {
        let reasons = |verdict: Verdict| {
            once_each(step, &verdict.into(), |cluster| {
                if cluster.verdict == verdict { cluster.reasons.clone() } else { Vec::new() }
            })
        };
        let hints = |cluster: &Cluster| cluster.hints.iter().map(|hint| hint.message.clone()).collect();
        let cures = |tag: &str, sentences: &dyn Fn(&Cluster) -> Vec<String>| match &step.clusters[..] {
            [only] => sentences(only)
                .iter()
                .map(|cure| Note::new(Phrase::new(tag, Tone::Advice), &[], cure))
                .collect(),
            _ => once_each(step, &Phrase::new(tag, Tone::Advice), sentences),
        };
        Self {
            own: step.reasons.iter().map(|reason| Note::new(step.verdict.into(), &[], reason)).collect(),
            failed: reasons(Verdict::Fail),
            undecided: reasons(Verdict::Inconclusive),
            cures: [cures("hint", &hints), cures("fix", &fixes)].concat(),
        }
    }

    /// For a page, which is read from its top.
    pub fn worst_first(self) -> Vec<Note> {
        [self.own, self.failed, self.undecided, self.cures].concat()
    }

    /// For a log, which is read from its end.
    pub fn worst_last(self) -> Vec<Note> {
        [self.undecided, self.own, self.failed, self.cures].concat()
    }
}

/// Each hint's patch, as YAML.
pub fn fixes(cluster: &Cluster) -> Vec<String> {
    cluster.hints.iter().filter_map(|hint| hint.patch.as_ref()).map(patch::line).collect()
}

/// `6 pods stopped, with a preStop sleep of 20s and a grace period of 35s; requests reached them for up to 11.4s`
fn drain(Drain { stops, lag_ms, at_least, pre_stop_ms, grace_ms, .. }: &Drain) -> String {
    let hook = match pre_stop_ms {
        Some(sleep) if *sleep > 0.0 => format!("a preStop sleep of {}", wording::millis(*sleep)),
        Some(_) => "no preStop sleep".to_owned(),
        None => "a preStop hook of unknown length".to_owned(),
    };
    let bound = if *at_least { "at least" } else { "up to" };
    let lag = lag_ms.map(|lag| format!("; requests reached them for {bound} {}", wording::millis(lag)));
    let (pods, grace) = (counted(*stops, "pod", "pods"), wording::millis(*grace_ms));
    format!("{pods} stopped, with {hook} and a grace period of {grace}{}", lag.unwrap_or_default())
}

/// What the user should know although it does not change the verdict, and the workloads that have none.
pub fn warnings(step: &Step) -> Vec<Note> {
    let warning = Phrase::new("warning", Tone::Caution);
    let own = step.warnings.iter().map(|text| Note::new(warning.clone(), &[], text));
    let left_out = grouped(step.left_out.iter().map(|own| (&own.reason, own.workload.as_str())));
    let left_out = left_out
        .iter()
        .map(|(reason, names)| Note::new(Phrase::new("left out", Tone::Caution), names, reason));
    own.chain(once_each(step, &warning, |cluster| cluster.warnings.clone())).chain(left_out).collect()
}

/// What limits the verdict: warnings, what was not judged, and the strength of "no errors".
pub fn caveats(step: &Step) -> Vec<Note> {
    let (mut notes, note) = (warnings(step), Phrase::faint("note"));
    notes.extend(once_each(step, &note, |cluster| {
        cluster.drain.iter().filter(|_| fixes(cluster).is_empty()).map(drain).collect()
    }));
    if workloads::has_workloads(step) {
        notes.extend(accounts_of_workloads(step, &note));
        return notes;
    }
    notes.extend(once_each(step, &note, |cluster| time_of_shares(step, cluster).into_iter().collect()));
    notes.extend(once_each(step, &note, |cluster| cluster.rollout.iter().map(rollout).collect()));
    notes.extend(once_each(step, &note, |cluster| cluster.shifts.iter().map(shift).collect()));
    notes.extend(once_each(step, &note, |cluster| cluster.held_connections.iter().map(held).collect()));
    notes.extend(once_each(step, &note, |cluster| not_judged(cluster).into_iter().collect()));
    let clean: Vec<&Cluster> =
        step.clusters.iter().filter(|cluster| cluster.errors == 0 && cluster.requests > 0).collect();
    if !clean.is_empty() {
        let names: Vec<&str> = clean.iter().map(|cluster| cluster.name.as_str()).collect();
        notes.push(Note::new(note, &names, &no_errors(&clean, step.confidence)));
    }
    notes
}

/// What the table of workloads does not say: those that did not change, or are only followed.
fn accounts_of_workloads(step: &Step, note: &Phrase) -> Vec<Note> {
    let (_, unchanged) = workloads::notable_and_rest(step);
    let names = wording::some_of(unchanged.iter().map(|cluster| workloads::short_name(step, cluster)));
    let count = counted(unchanged.len() as u64, "workload", "workloads");
    let unchanged = (!unchanged.is_empty())
        .then(|| Note::new(note.clone(), &[], &format!("{count} did not change, and passed: {names}")));
    let followed = once_each(step, note, |cluster| {
        cluster.coverage_reason.iter().map(|reason| format!("followed only: {reason}")).collect()
    });
    let annotated = once_each(step, note, |cluster| {
        cluster.annotations.iter().map(|(key, value)| format!("annotated {key}: {value}")).collect()
    });
    unchanged.into_iter().chain(followed).chain(annotated).collect()
}

/// Said only after a command, which may have changed the shares.
fn time_of_shares(step: &Step, cluster: &Cluster) -> Option<String> {
    step.command.as_ref().filter(|_| cluster.labels.len() > 1)?;
    Some(match cluster.shares_from_ms {
        Some(from) => {
            format!("the shares are those of the last {}", wording::millis(step.duration_ms - from))
        }
        None => "the shares are an average over the whole step, not those at its end".to_owned(),
    })
}

pub fn held(counts: &crate::report::HeldConnections) -> String {
    let [ended, cut, open] = [counts.ended, counts.cut, counts.open].map(wording::count);
    format!("held connections: {ended} ended properly, {cut} cut, {open} still open")
}

/// A sentence that several clusters share is said once, for all of them.
fn once_each(step: &Step, tag: &Phrase, sentences: impl Fn(&Cluster) -> Vec<String>) -> Vec<Note> {
    let said = grouped(step.clusters.iter().flat_map(|cluster| {
        sentences(cluster).into_iter().map(|sentence| (sentence, workloads::short_name(step, cluster)))
    }));
    said.iter().map(|(sentence, clusters)| Note::new(tag.clone(), clusters, sentence)).collect()
}

/// The weakest bound among the clusters, so that it holds for each.
pub fn error_rate_bound<'a>(
    mut clusters: impl Iterator<Item = &'a Cluster>,
    confidence: Option<f64>,
) -> Option<String> {
    let bound = clusters.try_fold(0.0, |most, cluster| Some(cluster.error_rate_bound?.max(most)))?;
    let confidence =
        confidence.map(|confidence| format!(" at {} confidence", wording::round_percent(confidence)));
    Some(format!("error rate below {}{}", wording::percent(bound), confidence.unwrap_or_default()))
}

fn no_errors(clusters: &[&Cluster], confidence: Option<f64>) -> String {
    let gap = clusters.iter().map(|cluster| cluster.longest_gap_ms).fold(0.0, f64::max);
    let mut sentence = "no errors".to_owned();
    if let Some(bound) = error_rate_bound(clusters.iter().copied(), confidence) {
        sentence += &format!("; {bound}");
    }
    if gap > 0.0 {
        sentence += &format!("; longest gap between probes {}", wording::millis(gap));
    }
    sentence
}

/// `deployment/web went from revision 3 to 4 in 21s`
pub fn rollout(
    Rollout { workload, state, from_revision, to_revision, duration_ms, restarts }: &Rollout,
) -> String {
    let [from, to] = [from_revision, to_revision].map(|revision| revision.as_deref().unwrap_or("(unknown)"));
    let time = wording::millis(duration_ms.unwrap_or_default());
    let progress = match state {
        RolloutState::Unchanged => format!("{workload} stayed on revision {to}"),
        RolloutState::Complete => format!("{workload} went from revision {from} to {to} in {time}"),
        RolloutState::InProgress => format!("{workload} was still rolling out, on revision {to}"),
        RolloutState::Stalled => format!("{workload} stalled on revision {to}"),
        RolloutState::Aborted => format!("revision {to} of {workload} was aborted by its controller"),
    };
    match restarts {
        0 => progress,
        _ => format!("{progress}, with {}", wording::counted(*restarts, "restart", "restarts")),
    }
}

/// `weights changed to v1=75% v2=25% at 10:41:14.210Z: traffic followed in 1.2s to 2.9s`
pub fn shift(Shift { at, expected, verdict, converged_ms }: &Shift) -> String {
    let shares = expected
        .iter()
        .map(|(label, share)| format!(" {}={}", wording::name(label), wording::round_percent(*share)));
    let to = if expected.is_empty() { String::new() } else { format!(" to{}", shares.collect::<String>()) };
    let at = at.map(|at| format!(" at {}", wording::time_of_day(at))).unwrap_or_default();
    let Some((lower, upper)) = converged_ms else {
        return format!("weights changed{to}{at}: traffic was not seen to follow");
    };
    let doubt = if *verdict == Verdict::Inconclusive { "; shares not judged yet, or too short" } else { "" };
    format!(
        "weights changed{to}{at}: traffic followed in {} to {}{doubt}",
        wording::millis(*lower),
        wording::millis(*upper)
    )
}

fn not_judged(cluster: &Cluster) -> Option<String> {
    let short = cluster.stretches.iter().filter(|stretch| stretch.verdict.is_none());
    let short: Vec<String> = short
        .map(|stretch| format!("{} for {}", ready(&stretch.ready), wording::millis(stretch.duration_ms)))
        .collect();
    (!short.is_empty()).then(|| format!("shares not judged, too short: {}", wording::some_of(short)))
}

/// `3 x status, 1 x reset`
pub fn kinds(counts: &BTreeMap<String, u64>) -> String {
    let seen = counts.iter().filter(|(_, count)| **count > 0);
    wording::some_of(seen.map(|(kind, count)| format!("{} x {kind}", wording::count(*count))))
}

/// `v1=4 v2=2`
pub fn ready(pods: &BTreeMap<String, u64>) -> String {
    if pods.values().all(|count| *count == 0) {
        return "no pod".to_owned();
    }
    pods.iter()
        .map(|(label, count)| format!("{}={count}", wording::name(label)))
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn exit_status(command: &Command) -> Phrase {
    match command.exit_code {
        _ if command.not_run => Phrase::new("not run", Tone::Caution),
        Some(code) => Phrase::new(format!("exit {code}"), if code == 0 { Tone::Faint } else { Tone::Bad }),
        None => Phrase::new("did not finish", Tone::Caution),
    }
}

/// A script of several lines reads better with its breaks marked than spelt out.
pub fn one_line(command: &Command) -> String {
    command.line.replace('\n', " ↵ ")
}

/// The end of a failed command's output.
pub fn last_lines(command: Option<&Command>) -> Vec<Phrase> {
    let lines = command.into_iter().flat_map(|command| &command.last_lines);
    lines.map(|line| Phrase::faint(line.replace('\t', "    "))).collect()
}

/// `traffic recovered after 12s`
pub fn recovery(rollback: &Rollback) -> Phrase {
    let has_failed = rollback.clusters.iter().any(|cluster| cluster.verdict == Verdict::Fail);
    match rollback.recovered_after_ms {
        _ if !rollback.recovered && has_failed => Phrase::new("traffic did not recover", Tone::Bad),
        _ if !rollback.recovered => Phrase::new("traffic was not seen to recover", Tone::Bad),
        Some(time) => Phrase::new(format!("traffic recovered after {}", wording::millis(time)), Tone::Good),
        None => Phrase::new("traffic recovered", Tone::Good),
    }
}

/// What happened after the last step.
pub fn closing_notes(report: &Report) -> Vec<Note> {
    [skipped(report), report.rollback.iter().map(rollback).collect(), on_failure(report)].concat()
}

pub fn skipped(report: &Report) -> Vec<Note> {
    let names = Some(report.skipped_steps.join(", ")).filter(|names| !names.is_empty());
    names.iter().map(|names| Note::new(Phrase::new("skipped", Tone::Caution), &[], names)).collect()
}

/// `rollback traffic recovered after 12s: helm rollback shop (exit 0)`
pub fn rollback(rollback: &Rollback) -> Note {
    let recovery = recovery(rollback);
    let sentence = format!("{}: {}", recovery.text(), with_status(&rollback.command));
    Note::new(Phrase::new("rollback", recovery.tone), &[], &sentence)
}

pub fn on_failure(report: &Report) -> Vec<Note> {
    let tag = Phrase::new("on_failure", Tone::Caution);
    report.on_failure.iter().map(|command| Note::new(tag.clone(), &[], &with_status(command))).collect()
}

fn with_status(command: &Command) -> String {
    format!("{} ({})", one_line(command), exit_status(command).text())
}

/// What follows the verdict: `3 clusters, 4,440 requests, no errors in 12s`
pub fn summary(report: &Report) -> Phrase {
    let mut parts = Vec::new();
    if report.interrupted {
        parts.push("interrupted".to_owned());
    }
    let steps = report.planned_steps();
    match report.steps.iter().find(|step| step.verdict != Verdict::Pass) {
        Some(step) if steps > 1 => parts.push(format!("at step \"{}\"", wording::name(&step.name))),
        _ if steps > 1 => parts.push(format!("{steps} steps")),
        _ => {}
    }
    if let [step] = &report.steps[..] {
        let passed = step.clusters.iter().filter(|cluster| cluster.verdict == Verdict::Pass).count();
        let all = workloads::counted(step, step.clusters.len());
        match step.clusters.len() {
            0 => {}
            1 if !workloads::has_workloads(step) => {}
            count if count == passed => parts.push(all),
            _ => parts.push(format!("{passed} of {all} passed")),
        }
        parts.extend((!step.left_out.is_empty()).then(|| format!("{} left out", step.left_out.len())));
    }
    parts.push(counted(report.total(|cluster| cluster.requests), "request", "requests"));
    match report.total(|cluster| cluster.errors) {
        0 if report.verdict == Verdict::Pass => parts.push("no errors".to_owned()),
        0 => {}
        errors => parts.push(counted(errors, "error", "errors")),
    }
    let time = wording::millis(report.steps.iter().map(|step| step.duration_ms).sum());
    let is_end_unseen = report.steps.iter().flat_map(|step| &step.clusters).any(|cluster| cluster.end_unseen);
    let caveat = match report.verdict {
        Verdict::Pass if is_end_unseen => "; nothing showed when the release ended",
        _ => "",
    };
    Phrase::normal(format!("{} in {time}{caveat}", parts.join(", ")))
}

/// What a pass rests on, for the top of a report that has no reason to give.
pub fn grounds(report: &Report) -> Option<Phrase> {
    let clusters = || report.steps.iter().flat_map(|step| &step.clusters);
    let is_compared = |cluster: &Cluster| cluster.labels.values().any(|label| !label.slowdown.is_empty());
    let grounds = [
        Some(if report.total(|cluster| cluster.errors) == 0 {
            "No request failed."
        } else {
            "The errors were within what is tolerated."
        }),
        Some(if clusters().any(|cluster| cluster.expectation.is_some()) {
            "Traffic was split as expected."
        } else {
            "Shares were not judged."
        }),
        clusters().any(is_compared).then_some("The table compares each version with the baseline."),
    ];
    (report.verdict == Verdict::Pass)
        .then(|| Phrase::normal(grounds.into_iter().flatten().collect::<Vec<_>>().join(" ")))
}

/// `Probed eu (https://shop.example:443/) from ci-1 on 2026-01-31 at 10:41:10 UTC, with rollcheck 1.0.0.`
pub fn origin(report: &Report) -> Phrase {
    let clusters = grouped(
        report
            .steps
            .iter()
            .flat_map(|step| &step.clusters)
            .filter(|cluster| !cluster.address.is_empty())
            .map(|cluster| (&cluster.name, &cluster.address)),
    );
    let probed =
        clusters.iter().map(|(name, addresses)| format!("{} ({})", wording::name(name), addresses[0]));
    let mut origin = format!("Probed {}", wording::some_of(probed));
    if !report.prober.is_empty() {
        origin += &format!(" from {}", report.prober);
    }
    if let Some(at) = report.steps.first().and_then(|step| step.started_at) {
        origin += &at.strftime(" on %Y-%m-%d at %H:%M:%S UTC").to_string();
    }
    Phrase::normal(format!("{origin}, with rollcheck {}.", report.rollcheck_version))
}

/// The only step of `check` needs no heading. A scenario may give one of its steps the same name.
pub fn heading(step: &Step, planned_steps: usize) -> Option<Phrase> {
    (planned_steps > 1 || step.name != "check").then(|| Phrase::new(&step.name, Tone::Strong))
}
