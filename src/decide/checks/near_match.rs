//! Ends the wait for an expected version that answers with another spelling, or elsewhere in the reply.

use std::time::Duration;

use crate::decide::evidence::Evidence;
use crate::decide::finding::{Finding, Severity};
use crate::model::label::spelling::{is_same_hash, is_same_version, normalised};
use crate::model::label::{Name, Source};
use crate::model::split::Group;
use crate::model::wording::shell_word;
use crate::sampling::caveats::Sighting;

/// How long to wait for the expected spelling, in case other pods use it.
const LEAST_TIME_SEEN: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("{expected} is expected, but the app gives {seen}")]
pub struct NearMatch {
    pub expected: Name,
    pub seen: Name,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{expected} is not in {read}, which is read for the version, but in {found}: use --label {}",
    shell_word(found)
)]
pub struct OtherSource {
    pub expected: Name,
    pub read: String,
    pub found: String,
}

pub fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { tally, period, .. } = evidence;
    let Some(judged_since) = period.judged_since.filter(|_| !period.settle.is_zero()) else {
        return Vec::new();
    };
    let is_final = |NearMatch { expected, seen }: &NearMatch| {
        tally.labels.get(seen).is_some_and(|totals| {
            // The command may be replacing `1.2` with `v1.2`. Two spellings of one commit hash are never two
            // releases.
            let may_be_replaced = period.command_started.is_some_and(|started| totals.sent.first <= started)
                && !is_same_hash(&normalised(expected), &normalised(seen));
            !may_be_replaced && totals.span.last >= totals.span.first.max(judged_since) + LEAST_TIME_SEEN
        })
    };
    let near = find(evidence).filter(is_final).map(|near| Severity::Misspelt.because(near));
    near.or_else(|| {
        let (other, sighting) = find_elsewhere(evidence).filter(|(_, sighting)| sighting.is_new)?;
        // The field may only announce an upcoming version, so keep waiting if the user chose `--label`.
        let is_guess = matches!(evidence.target.request.reader.label, Source::Auto(_));
        let has_lasted = sighting.span.last >= sighting.span.first.max(judged_since) + LEAST_TIME_SEEN;
        Some(if is_guess && has_lasted { Severity::Inconclusive } else { Severity::Settling }.because(other))
    })
    .into_iter()
    .collect()
}

/// An `--expect` label that no reply has as its version, and where else in the reply it was seen.
pub fn find_elsewhere<'a>(
    Evidence { target, tally, splits, .. }: &Evidence<'a>,
) -> Option<(OtherSource, &'a Sighting)> {
    let split = splits.iter().find_map(|tracker| tracker.source.typed())?;
    let mut absent =
        split.labels().filter(|&label| !split.forbids(label) && !tally.labels_seen().contains(label));
    absent.find_map(|expected| {
        let (sighting, read) =
            (tally.caveats.sightings.get(expected)?, target.request.reader.label.resolved().to_string());
        Some((OtherSource { expected: expected.clone(), read, found: sighting.source.clone() }, sighting))
    })
}

/// An `--expect` label that no reply and no starting pod has, and a similar label that answers instead.
pub fn find(Evidence { tally, splits, workload_state, .. }: &Evidence<'_>) -> Option<NearMatch> {
    let split = splits.iter().find_map(|tracker| tracker.source.typed())?;
    let labels = tally.labels_seen();
    let is_absent = |label: &Name| {
        !labels.contains(label) && !workload_state.unready().any(|pod| pod.label.as_ref() == Some(label))
    };
    let mut absent = split.served().filter_map(|(group, _)| match group {
        Group::Label(label) => Some(label).filter(|label| is_absent(label)),
        Group::Rest => None,
    });
    absent.find_map(|expected| {
        let mut unnamed = labels.iter().filter(|seen| split.group_of(seen) == Group::Rest);
        let seen = unnamed.find(|seen| is_same_version(expected, seen))?;
        Some(NearMatch { expected: expected.clone(), seen: (*seen).clone() })
    })
}
