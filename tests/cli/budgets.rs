//! `--max-errors`, `--allow-error` and `--max-latency`.

use crate::harness::{Reply, Rollcheck, Server, assert_mentions, ms, side_by_side};

fn three_bad_gateways() -> Server {
    Server::start(|request| match request.number {
        2 | 4 | 6 => Reply::new(502, ""),
        _ => Reply::labelled("v1"),
    })
}

/// The expectation keeps the run going until all three errors have been served.
fn check(server: &Server) -> Rollcheck {
    Rollcheck::check(server).fast().flags("--expect v1")
}

#[test]
fn max_errors_tolerates_that_many_and_still_counts_them() {
    side_by_side([("3", 0, "3 errors"), ("2", 1, "3 x 502")], |(allowed, code, words)| {
        let server = three_bad_gateways();
        let outcome = check(&server).args(["--max-errors", allowed]).exits(code);
        assert_eq!(outcome.cluster().errors, 3);
        assert_mentions(&outcome.stdout, &[words]);
    });
}

#[test]
fn max_errors_is_for_each_cluster() {
    let (first, second) = (three_bad_gateways(), three_bad_gateways());
    let outcome = check(&first).cluster("second", second.port()).flags("--max-errors 3").passes();
    assert!(outcome.step().clusters.iter().all(|cluster| cluster.errors == 3));
}

#[test]
fn allow_error_tolerates_only_its_kind() {
    side_by_side([("status", 0), ("timeout", 1)], |(kind, code)| {
        let server = three_bad_gateways();
        let outcome = check(&server).args(["--allow-error", kind]).exits(code);
        assert_eq!(outcome.cluster().error_kinds(), ["status"]);
    });
}

#[test]
fn tolerated_errors_alone_are_no_evidence_of_health() {
    let server = Server::start(|_| Reply::new(503, ""));
    side_by_side(["--allow-error status", "--max-errors 100000"], |budget| {
        let run = Rollcheck::check(&server).flags(budget).flags("--timeout 1s").briefly();
        assert_eq!(run.fails().cluster().labels_seen(), [""; 0]);
    });
}

#[test]
fn max_latency_finds_a_slow_canary_that_the_whole_would_hide() {
    let server = Server::start(|request| match request.number % 10 {
        0 => Reply::labelled("v2").after(ms(1000)),
        _ => Reply::labelled("v1"),
    });
    // A pause of the prober is left out of latencies. In a run this long, one cannot move the median.
    let outcome = Rollcheck::check(&server)
        .flags("--max-latency p50=900ms --duration 6s --request-timeout 20s")
        .fails();
    let cluster = outcome.cluster();
    assert!(cluster.labels["v2"].latency_ms["p50"].unwrap() >= 990.0);
    assert_eq!(cluster.errors, 0);
    assert_mentions(&cluster.reasons.join("\n"), &["v2", "p50", "900ms"]);
}

#[test]
fn a_latency_limit_that_is_kept_passes() {
    let server = Server::labelled("v1");
    // A pass takes 10 s, or a quarter of the time allowed.
    let limits = "--max-latency p50=10s --max-latency p99=20s --timeout 12s";
    Rollcheck::check(&server).flags(limits).fast().briefly().passes();
}

#[test]
fn time_spent_queued_behind_a_stall_counts_as_latency_or_as_missed_sends() {
    // Two stalls, as a pause of the prober would be left out of the one that it met.
    let server = Server::start(|request| match request.number {
        10 | 150 => Reply::labelled("v1").after(ms(1000)),
        _ => Reply::labelled("v1"),
    });
    let outcome = Rollcheck::check(&server)
        .flags("--connections 1 --request-timeout 20s")
        .until(&server, 300)
        .exits(0)
        .with_verdict("pass");
    let cluster = outcome.cluster();
    assert!(cluster.latency_ms["max"].unwrap() >= 990.0);
    assert!(cluster.missed_sends >= 50 || cluster.latency_ms["p90"].unwrap() >= 500.0, "{cluster:?}");
}
