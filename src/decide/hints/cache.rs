//! Replies that came from a cache instead of the app.

use super::advice::hint;
use crate::decide::evidence::Evidence;
use crate::model::wording::counted;
use crate::report::Hint;

pub fn cached(Evidence { target, tally, .. }: &Evidence<'_>) -> Option<Hint> {
    let hits = &tally.caveats.cache_hits;
    let header = hits.header.as_ref()?;
    let meaning = match hits.are_any_stale {
        true => "It served stale ones, as caches do when the origin is down",
        false => "Those say nothing about the app",
    };
    let cure = match target.request.variations.is_empty() {
        true => "get past it with --vary query:NAME, or probe a path that is not cached",
        false => "it ignores what is varied, so probe a path that is not cached",
    };
    let replies = counted(hits.count, "reply came", "replies came");
    Some(hint(
        "cached",
        format!("at least {replies} from a cache, by the {header} header. {meaning}: {cure}"),
    ))
}
