//! A page of one version needed a file that the other version's pods lack.

use super::advice::hint;
use crate::decide::evidence::Evidence;
use crate::model::wording::{count, counted, duration, percent};
use crate::report::Hint;
use crate::sampling::assets::counts::BrokenAsset;

pub fn version_skew(Evidence { target, tally, .. }: &Evidence<'_>) -> Option<Hint> {
    let loads = &tally.caveats.page_loads;
    let skew = loads.skew.as_ref()?;
    let (page, BrokenAsset { path, symptom }) = (target.cluster.url.path.path(), &skew.first);
    let extent = match skew.broken {
        1 => format!("That broke 1 of {}", counted(loads.count, "page load", "page loads")),
        broken => format!(
            "For {}, {} of {} page loads broke ({})",
            duration(skew.span.length()),
            count(broken),
            count(skew.loads()),
            percent(broken as f64 / skew.loads() as f64)
        ),
    };
    let cure = match &loads.notes {
        Some(notes) if notes.never_loaded.contains(path) => {
            "That file never loaded: check that the release ships it, and that the route leads to it"
        }
        Some(notes) if notes.still_broken.contains(path) => {
            "At the end that file failed every time: check that the release still ships it, and that the \
             route leads to it"
        }
        _ => {
            "While two versions serve, a page from one asks the other for its files. Serve assets from a store that \
             keeps both versions', or pin each visitor to a version with a cookie. Shipping the previous assets in \
             each image cures old pages; new ones need their assets shipped one release ahead"
        }
    };
    Some(hint("version_skew", format!("The page {page} needed {path}, which {symptom}. {extent}. {cure}.")))
}
