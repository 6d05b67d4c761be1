//! Warns when pods stopped without errors, but their preStop sleep left little margin.

use crate::decide::drain::Drain;
use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::wording::{counted, duration};

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    // If the stops caused errors, a hint gives more detail instead.
    let drain = Drain::of(evidence).filter(|drain| drain.tied().next().is_none());
    let warning = drain.and_then(|drain| {
        Some(format!(
            "little room to spare: requests kept reaching stopping pods for up to {} ({}), and they sleep for {}; \
             a preStop sleep of {}s is safer",
            duration(drain.lag()?),
            counted(drain.stops.len() as u64, "stop", "stops"),
            duration(drain.present().hold()),
            drain.suggestion()?.sleep.as_secs(),
        ))
    });
    warning.map(|warning| Severity::Warning.because(warning)).into_iter().collect()
}
