//! A cluster's history regrouped into as many columns as a chart has room for.

use std::collections::BTreeMap;

use crate::report::History;

const LATEST_MS: f64 = 2000.0;

/// One column of a chart. Counts are floats because only their ratios are drawn.
pub struct Column {
    pub start_ms: f64,
    pub end_ms: f64,
    /// In the order of the history's labels; all 0 where nothing replied.
    pub shares: Vec<f64>,
    pub replies: f64,
    pub errors: f64,
}

/// The share of each label that replied in the history's last two seconds.
pub fn latest(history: &History) -> BTreeMap<&str, f64> {
    let slots = (LATEST_MS / history.slot_ms).ceil().max(2.0) as usize;
    let total = |counts: &[u64]| counts.iter().rev().take(slots).map(|count| *count as f64).sum::<f64>();
    let all: f64 = history.replies.values().map(|counts| total(counts)).sum();
    let shares = history.replies.iter().map(|(label, counts)| (label.as_str(), total(counts) / all));
    shares.filter(|(_, share)| *share > 0.0).collect()
}

/// At most `most` columns that cover the whole history; slots are repeated to fill `least`.
pub fn columns(history: &History, least: usize, most: usize) -> Vec<Column> {
    let slots = history.errors.len();
    let count = if slots == 0 { 0 } else { slots.max(least).min(most) };
    let column = |index: usize| {
        let start = index * slots / count;
        let end = ((index + 1) * slots / count).max(start + 1);
        let total = |counts: &Vec<u64>| {
            counts.iter().take(end).skip(start).fold(0.0, |sum, count| sum + *count as f64)
        };
        let counts: Vec<f64> = history.replies.values().map(total).collect();
        let replies: f64 = counts.iter().sum();
        Column {
            start_ms: start as f64 * history.slot_ms,
            end_ms: end as f64 * history.slot_ms,
            shares: counts.iter().map(|count| count / replies.max(1.0)).collect(),
            replies,
            errors: total(&history.errors),
        }
    };
    (0..count).map(column).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regrouping_loses_no_reply_and_no_error() {
        let replies =
            [("v1".to_owned(), vec![3, 3, 2, 0, 0, 0, 0]), ("v2".to_owned(), vec![0, 0, 1, 0, 3, 3, 3])];
        let history = History {
            slot_ms: 100.0,
            replies: replies.into(),
            errors: vec![0, 0, 0, 3, 0, 0, 1],
            ..History::default()
        };
        let columns = columns(&history, 0, 3);
        let seen: Vec<_> =
            columns.iter().map(|column| (column.end_ms, column.replies, column.errors)).collect();
        assert_eq!(seen, [(200.0, 6.0, 0.0), (400.0, 3.0, 3.0), (700.0, 9.0, 1.0)]);
        assert_eq!(columns[1].shares, [2.0 / 3.0, 1.0 / 3.0]);
    }
}
