//! Assets that are missing, each with the cure that fits.

use super::{DEPLOY, Fault};
use crate::simulation::Served;

/// One reply in five is a page. `asset` takes the time and a random number below 1, and gives the address of
/// the page's script and its status.
fn site(asset: impl Fn(f64, f64) -> (&'static str, u16)) -> impl Fn(f64, f64) -> Served {
    move |time, random| {
        let (address, status) = asset(time, random * 5.0);
        if random < 0.2 { Served::by("v1").with_asset(address, status) } else { Served::by("v1") }
    }
}

#[test]
fn a_file_that_only_the_other_version_has() {
    let script = site(|time, random| match time {
        ..5.0 => ("/v1.js", 200),
        ..10.0 if random < 0.5 => ("/v1.js", 404),
        _ => ("/v2.js", 200),
    });
    Fault::new(DEPLOY, &script).gives(1, &["version_skew"]).saying("While two versions serve");
}

#[test]
fn a_file_that_the_release_removes() {
    let script = site(|time, _| ("/app.js", if time < 5.0 { 200 } else { 404 }));
    Fault::new(DEPLOY, &script).gives(1, &["version_skew"]).saying("that the release still ships it");
}

#[test]
fn a_file_that_the_release_never_had() {
    let script = site(|time, _| if time < 5.0 { ("/v1.js", 200) } else { ("/v2.js", 404) });
    Fault::new(DEPLOY, &script).gives(1, &["version_skew"]).saying("never loaded");
}
