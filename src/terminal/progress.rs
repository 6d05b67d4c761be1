//! Decides which lines of progress to show, and when.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use crate::model::time::Moment;
use crate::model::wording::duration;
use crate::render::live;
use crate::report::Cluster;

/// A log gets its first lines after this long, and is checked for news this often.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const REPEAT_EVERY: Duration = Duration::from_secs(30);
pub const MOST_LINES: usize = 20;

/// Progress where lines cannot be redrawn, as in CI. It prints what has changed, and otherwise a sign of life.
#[derive(Default)]
pub struct ProgressLog {
    looked_at: Moment,
    printed_at: Moment,
    /// What was last printed about each target, by its name.
    states: HashMap<String, String>,
}

impl ProgressLog {
    /// The targets to print now. `None` if nothing is due, and an empty list if there is no target.
    pub fn news(&mut self, now: Moment, snapshot: impl FnOnce() -> Vec<Cluster>) -> Option<Vec<Cluster>> {
        if now < self.looked_at + LOOK_EVERY {
            return None;
        }
        self.looked_at = now;
        let (is_overdue, mut clusters) = (now >= self.printed_at + REPEAT_EVERY, snapshot());
        let starts_empty = clusters.is_empty() && self.printed_at == Moment::ZERO;
        clusters.retain(|cluster| {
            let state = live::progress_state(cluster);
            let has_changed = self.states.insert(cluster.name.clone(), state.clone()) != Some(state);
            is_overdue || (has_changed && !cluster.is_idle())
        });
        (is_overdue || starts_empty || !clusters.is_empty()).then(|| {
            self.printed_at = now;
            clusters
        })
    }
}

/// At most `room` targets get a line, the worst first. One idle workload stands for the others.
pub fn lines(mut clusters: Vec<Cluster>, room: usize, now: Moment, colour: bool) -> Vec<String> {
    let (all, busy) = (clusters.len(), clusters.iter().filter(|cluster| !cluster.is_idle()).count());
    let shown = busy.max(1).min(room);
    if shown < all {
        clusters.sort_by_key(|cluster| (cluster.is_idle(), Reverse(cluster.verdict)));
        clusters.truncate(shown);
    }
    let rest = match all {
        0 => Some("waiting: there is no workload to judge yet".to_owned()),
        _ => (shown < all).then(|| format!("and {} more", all - shown)),
    };
    let elapsed = duration(Duration::from_secs(now.elapsed().as_secs()));
    let lines = live::progress_lines(&clusters, colour).into_iter().chain(rest);
    lines.map(|line| format!("[{elapsed:>5}] {line}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::verdict::Verdict;
    use crate::report::examples;

    fn waiting(name: &str, reason: String) -> Cluster {
        let passing = examples::cluster(name, &[("v1", 800, 1.0)]);
        Cluster { verdict: Verdict::Inconclusive, reasons: vec![reason], ..passing }
    }

    #[test]
    fn a_log_gets_a_line_on_a_change_and_otherwise_once_in_30_seconds() {
        let (mut log, mut printed) = (ProgressLog::default(), Vec::new());
        for second in 0..90 {
            let growing = format!("too little evidence: {} samples so far", second * 100);
            let eu = waiting("eu", if second < 10 { "waiting for the command".to_owned() } else { growing });
            let us = waiting("us", "waiting for pods to stop".to_owned());
            let news = log.news(Moment::ZERO + Duration::from_secs(second), || vec![eu, us]);
            printed.extend(news.into_iter().flatten().map(|cluster| format!("{second} {}", cluster.name)));
        }
        assert_eq!(printed, ["2 eu", "2 us", "10 eu", "40 eu", "40 us", "70 eu", "70 us"]);
    }

    #[test]
    fn an_empty_set_says_what_it_waits_for() {
        let mut log = ProgressLog::default();
        let printed = (0..40).map(|second| Moment::ZERO + Duration::from_secs(second)).flat_map(|now| {
            log.news(now, Vec::new).into_iter().flat_map(move |news| lines(news, MOST_LINES, now, false))
        });
        let expected =
            ["2s", "32s"].map(|at| format!("[{at:>5}] waiting: there is no workload to judge yet\n"));
        assert_eq!(Vec::from_iter(printed), expected);
    }

    #[test]
    fn idle_workloads_are_only_counted() {
        let workload = |number: usize| Cluster {
            workload: Some(format!("shop/deployment/{number}")),
            errors: u64::from(number == 7),
            ..waiting(&format!("app-{number}"), "waiting for the command".to_owned())
        };
        let lines = lines((0..40).map(workload).collect(), MOST_LINES, Moment::ZERO, false);
        assert!(
            matches!(&lines[..], [own, rest] if own.contains("app-7") && rest.contains("and 39 more")),
            "{lines:?}"
        );
    }
}
