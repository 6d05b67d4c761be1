//! A cookie that only one side of a split sets. Probes drop it, and browsers do not.

use std::collections::BTreeSet;

use super::advice::hint;
use crate::decide::evidence::Evidence;
use crate::model::label::Name;
use crate::model::split::Group;
use crate::model::wording::some_of;
use crate::report::Hint;

/// The replies needed from a version to say that it usually, or never, sets a cookie.
const FEWEST_REPLIES: f64 = 10.0;

pub fn sticky_cookie(evidence: &Evidence<'_>) -> Option<Hint> {
    let Evidence { target, tally, samples, .. } = evidence;
    let cookies = &tally.caveats.cookies;
    if target.request.is_sticky || cookies.by_label.is_empty() || cookies.are_too_many {
        return None;
    }
    // Ignore versions that have left: after a rolling update, users have no other version to drift from.
    let split = evidence.shown_split();
    let is_lasting = |label: &Name| match &split {
        Some(split) => !split.forbids(label),
        None => !evidence.has_left(label),
    };
    let replies = |label: &Name| samples.of(&Group::Label(label.clone())).totals().0;
    let versions: Vec<&Name> =
        tally.labels.keys().filter(|label| is_lasting(label) && replies(label) >= FEWEST_REPLIES).collect();
    let sets =
        |label: &Name, cookie: &Name| cookies.by_label.get(label).is_some_and(|own| own.contains_key(cookie));
    let own_cookies = |label: &Name| -> BTreeSet<&Name> {
        let usual = cookies.by_label.get(label).into_iter().flatten();
        let usual =
            usual.filter(|&(_, &count)| 2.0 * count as f64 > replies(label)).map(|(cookie, _)| cookie);
        usual.filter(|cookie| versions.iter().all(|&other| other == label || !sets(other, cookie))).collect()
    };
    let setters: Vec<&Name> =
        versions.iter().copied().filter(|label| !own_cookies(label).is_empty()).collect();
    // If each version sets its own cookie, as with Traefik, users stay on their first version.
    let ([label], true) = (&setters[..], versions.len() > 1) else { return None };
    let message = format!(
        "only {label} sets the cookie {}. If traffic is routed by it, real users will drift to {label}, beyond the \
         share that probes see without cookies: add --sticky to keep them as a browser does",
        some_of(own_cookies(label)),
    );
    Some(hint("sticky_cookie", message))
}
