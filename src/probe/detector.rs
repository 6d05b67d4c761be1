//! Resolves `--label auto` from a target's first good replies, and keeps looking for a version that it would miss.
//!
//! The first requests are ordinary, and are counted once the choice is made. So detection sends nothing
//! of its own, loses no error, and also works for an app that comes up late.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::sync::watch;

use super::decoding::decode;
use super::reply;
use super::response::Response;
use crate::model::label::detection::Survey;
use crate::model::label::spelling::is_same_version;
use crate::model::label::{Name, Source, sightings};
use crate::model::limits::LABEL_BYTES;
use crate::model::plan::TargetSpec;
use crate::model::secrets::Secrets;
use crate::model::split::Split;
use crate::model::time::{Moment, Span};
use crate::sampling::caveats::{Caveats, Sighting};

const REPLIES_WANTED: usize = 20;
const LONGEST_WAIT: Duration = Duration::from_millis(300);

#[derive(Default)]
struct State {
    survey: Survey,
    /// How many of the surveyed replies name a known pod.
    pod_names: usize,
    has_waited: bool,
}

/// Shared by the worker threads of one probe.
pub struct Detector {
    state: watch::Sender<State>,
    /// The sources that a release may yet add.
    unseen_sources: OnceLock<Vec<&'static Source>>,
    /// The labels that any step expects.
    expected: Vec<Name>,
    /// Where the first sampled reply held each of them.
    first_sightings: OnceLock<Vec<(Name, String)>>,
}

impl Detector {
    pub fn new(target: &TargetSpec) -> Self {
        let expected: BTreeSet<&Name> = target.splits.iter().flatten().flat_map(Split::labels).collect();
        Self {
            state: watch::Sender::default(),
            unseen_sources: OnceLock::new(),
            expected: expected.into_iter().cloned().collect(),
            first_sightings: OnceLock::new(),
        }
    }

    /// For each sampled reply, before it is given its label. A canary may be the first release to state its version.
    pub fn look_for_a_better_source(&self, response: &Response, target: &TargetSpec) {
        let (Source::Auto(auto), Some(unseen)) = (&target.request.reader.label, self.unseen_sources.get())
        else {
            return;
        };
        if auto.later_choice.get().is_some() {
            return;
        }
        // A gateway's error page may have a version of its own in its body.
        let body = decode(&response.headers, &response.body, target.request.max_reply_bytes).ok();
        let body = body.filter(|_| target.accepts(response.status)).unwrap_or_default();
        let is_stated = |source: &Source| {
            source.read(&response.headers, &body).is_some_and(|label| label.len() <= LABEL_BYTES)
        };
        if let Some(&source) = unseen.iter().find(|source| is_stated(source)) {
            let _ = auto.later_choice.set(source.clone());
        }
    }

    /// For each sampled reply with that label. Notes where it holds an expected label that is not its own.
    pub fn look_for_expected_labels(
        &self,
        label: &str,
        response: &Response,
        target: &TargetSpec,
        caveats: &mut Caveats,
        now: Moment,
    ) {
        if self.expected.is_empty() || matches!(&self.expected[..], [only] if **only == *label) {
            return;
        }
        let body =
            decode(&response.headers, &response.body, target.request.max_reply_bytes).unwrap_or_default();
        let found = sightings::find(&self.expected, &response.headers, &body).into_iter();
        let found: Vec<_> = found.map(|(expected, source)| (expected.clone(), source.to_string())).collect();
        let first = self.first_sightings.get_or_init(|| found.clone());
        for place in found.into_iter().filter(|(expected, _)| !is_same_version(expected, label)) {
            let (is_new, (expected, source)) = (!first.contains(&place), place);
            caveats.sight(&expected, Sighting { source, is_new, span: Span::at(now) });
        }
    }

    /// Returns when `response` can be given its label, which is at once after the first few replies.
    pub async fn examine(&self, response: &Response, target: &TargetSpec, secrets: &Secrets) {
        let Source::Auto(auto) = target.request.reader.label.resolved() else { return };
        let Ok(body) = reply::good_body(response, target, secrets) else { return };
        self.state.send_modify(|state| {
            state.survey.add(&response.headers, &body);
            state.pod_names += usize::from(
                auto.may_use_pods && target.request.reader.names_a_known_pod(&response.headers, &body),
            );
        });

        // A reply that waits here keeps its connection, and other requests must not queue for that.
        let wanted = REPLIES_WANTED.min(target.load.connections.min(target.load.connect_rate) / 2);
        let is_enough = |state: &State| state.has_waited || state.survey.replies >= wanted;
        let _ = tokio::time::timeout(LONGEST_WAIT, self.state.subscribe().wait_for(is_enough)).await;

        self.state.send_modify(|state| {
            state.has_waited = true;
            // Where a label is needed, later replies are searched too: a release may add it.
            let source = state
                .survey
                .best_source()
                .or((state.pod_names > 0).then_some(&Source::Pod))
                .or(auto.is_optional.then_some(&Source::None));
            let Some(source) = source.filter(|_| auto.choice.get().is_none()) else { return };
            let is_always_stated = match source {
                Source::Pod => state.pod_names == state.survey.replies,
                _ => state.survey.is_unanimous(),
            };
            if is_always_stated {
                let _ = auto.was_always_stated.set(());
            }
            let _ = self.unseen_sources.set(state.survey.unseen_above_best());
            let _ = auto.choice.set(source.clone());
        });
    }
}
