//! Errors as pods are replaced, and labels that do not come.

use super::{assert_no_hint, assert_only_hint};
use crate::harness::{Pods, Reply, Rollcheck, Server};

#[test]
fn time_spent_waiting_for_hung_requests_is_not_taken_for_a_total_gap() {
    // New pods are up at once, but the last request to the old one holds each connection.
    let server = Server::start(|request| match request.number {
        ..200 => Reply::from_pod("v1", "app-v1-0"),
        200..205 => Reply::silence(),
        _ => Reply::from_pod("v2", "app-v2-0"),
    });
    let run = Rollcheck::check(&server).fast().flags("--connections 5 --request-timeout 3s --duration 6s");
    let outcome = run.fails();
    assert!(outcome.cluster().longest_outage_ms > 2000.0);
    assert!(!outcome.cluster().causes().contains(&"total_gap"));
}

#[test]
fn one_error_that_ends_a_check_is_not_blamed_on_draining() {
    let pods = Pods::new(&[("v1", 3)]);
    let server = Server::start(move |request| match request.number {
        100 => Reply::new(404, ""),
        _ => pods.in_rotation(request),
    });
    assert_no_hint(&Rollcheck::check(&server).fast().flags("--expect v1").fails());
}

#[test]
fn an_abbreviated_commit_is_not_waited_for() {
    let server = Server::labelled("3f2a9c1");
    let run =
        Rollcheck::check(&server).flags("--expect 3f2a9c1d5e7b8a6f4c2d0e1f3a5b7c9d8e6f4a2b --settle 1h");
    assert_only_hint(&run.briefly().wrapping("true").fails(), "near_match", &["expect 3f2a9c1"]);
}
