//! One prober's part of a merged value, and the ways in which parts combine.

use crate::report::grouping::grouped;

/// A piece of one report, with the name to put before its sentences.
pub struct Part<'a, T> {
    /// `None` for a merged report, whose sentences name their probers already.
    pub prober: Option<&'a str>,
    /// How long after the earliest prober this one began the step.
    pub delay_ms: f64,
    pub value: &'a T,
}

impl<'a, T> Part<'a, T> {
    pub fn with<U>(&self, value: &'a U) -> Part<'a, U> {
        Part { prober: self.prober, delay_ms: self.delay_ms, value }
    }
}

/// Lists each distinct sentence once, prefixed with the probers that said it.
pub fn attributed<T>(parts: &[Part<T>], sentences: impl Fn(&T) -> &Vec<String>) -> Vec<String> {
    let said =
        grouped(parts.iter().flat_map(|part| sentences(part.value).iter().map(|said| (said, part.prober))));
    let line = |(sentence, probers): (&String, Vec<Option<&str>>)| match &probers
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()[..]
    {
        [] => sentence.clone(),
        [prober] => format!("prober {prober}: {sentence}"),
        probers => format!("probers {}: {sentence}", probers.join(", ")),
    };
    said.into_iter().map(line).collect()
}

pub fn sum(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// The value that all have, if they agree.
pub fn agreed<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = values.into_iter();
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}
