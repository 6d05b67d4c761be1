//! Is the new version worse? `--max-error-rate`, `--max-slowdown`, and what reports say of each version.

use fastrand::Rng;
use serde_json::Value;

use crate::harness::{Reply, Rollcheck, Server, assert_mentions, http, ms, side_by_side, wait_until};

/// Fast enough for a test, with a connection for every measurement.
const QUICKLY: &str = "--rate 2000 --connect-rate 2500 --duration 0s";
const SLOWDOWN: &str = "--baseline v1 --max-slowdown p90=25% --duration 0s --rate 200 --connect-rate 250";

/// A 10% canary. One request in a thousand gets a 502 that names no version.
fn noisy(canary_errors: f64) -> Server {
    Server::start(move |request| match request.number {
        number if number % 1000 == 501 => Reply::new(502, ""),
        number if number % 10 != 0 => Reply::from_pod("v1", "old"),
        number if Rng::with_seed(number as u64).f64() < canary_errors => {
            Reply::new(500, r#"{"rollout_label": "v2", "hostname": "new"}"#)
        }
        _ => Reply::from_pod("v2", "new"),
    })
}

fn a_third_taking(millis: u64) -> Server {
    Server::start(move |request| match request.number % 3 {
        0 => Reply::labelled("v2").after(ms(millis)),
        _ => Reply::labelled("v1").after(ms(100)),
    })
}

fn first_cluster(json: &str) -> Value {
    serde_json::from_str::<Value>(json).unwrap()["steps"][0]["clusters"][0].take()
}

#[test]
fn a_healthy_canary_passes_an_error_budget_despite_background_errors() {
    let server = noisy(0.0);
    let outcome = Rollcheck::check(&server).flags("--max-error-rate 0.5%").flags(QUICKLY).passes();
    assert!(outcome.cluster().errors > 0 && outcome.cluster().labels["v2"].count > 1000);
}

#[test]
fn a_canary_that_fails_one_request_in_fifty_is_blamed_for_it() {
    let server = noisy(0.02);
    let outcome = Rollcheck::check(&server)
        .flags("--max-error-rate 0.5% --metrics-file m.prom -v")
        .flags(QUICKLY)
        .fails();
    assert_mentions(&outcome.cluster().reasons[0], &["v2 failed", "0.5%", "from pod new"]);
    let named = outcome.cluster().errors_by_status["500"];
    assert_mentions(
        &outcome.read("m.prom"),
        &["rollcheck_label_errors_total", &format!("rollout_label=\"v2\"}} {named}\n")],
    );
    let row = outcome.stdout.lines().find(|line| line.trim_start().starts_with("v2 ")).unwrap();
    assert!(row.contains(&format!(" {named} ")), "{row}");
}

#[test]
fn an_error_rate_on_the_limit_is_inconclusive() {
    let server =
        Server::start(
            |request| if request.number % 200 == 100 { Reply::new(502, "") } else { Reply::labelled("v1") },
        );
    Rollcheck::check(&server).flags("--max-error-rate 0.5% --timeout 3s").flags(QUICKLY).ends_inconclusive();
}

#[test]
fn equal_versions_keep_a_slowdown_limit() {
    let server = a_third_taking(100);
    let outcome = Rollcheck::check(&server).flags(SLOWDOWN).flags("-v").passes();
    assert_mentions(&outcome.stdout, &["baseline", "p90"]);
}

#[test]
fn a_version_three_times_as_slow_fails_and_a_merge_keeps_its_ratio() {
    let server = a_third_taking(300);
    let outcome = Rollcheck::check(&server).flags(SLOWDOWN).fails();
    assert_mentions(&outcome.cluster().reasons[0], &["v2 takes", "p90=25%"]);
    let json = outcome.read("report.json");
    let other = json.replacen("\"prober\": \"", "\"prober\": \"other-", 1);
    let merged = Rollcheck::new("report a.json b.json --json merged.json")
        .file("a.json", &json)
        .file("b.json", other)
        .exits(1);
    let ratio =
        |json: &str| first_cluster(json)["labels"]["v2"]["slowdown"]["p90"]["ratio"].as_f64().unwrap();
    assert!(ratio(&json) > 1.25 && (ratio(&merged.read("merged.json")) - ratio(&json)).abs() < 1e-9);
}

#[test]
fn serve_judges_the_limits_that_a_caller_names() {
    let server = a_third_taking(300);
    let run = Rollcheck::serve(&server).flags("--rate 200 --window 5s --baseline v1").start();
    let ask = |query: &str| http::get(run.address(), &format!("/verdict?{query}"));
    for (query, verdict) in [
        ("max_slowdown=p50=25%25", "fail"),
        ("max_latency=p50=200ms", "fail"),
        ("baseline=v2&max_slowdown=p50=25%25+5ms&max_latency=p50=2s&max_error_rate=5%25", "pass"),
    ] {
        wait_until(query, || ask(query).json()["verdict"] == verdict);
    }
    for query in ["max_error_rate=", "max_latency=", "max_slowdown=", "baseline=", "baseline=a&baseline=b"] {
        assert_eq!(ask(query).status(), 400, "{query}");
    }
    assert_mentions(&http::get(run.address(), "/metrics").body, &["rollcheck_slowdown_ratio{"]);
}

#[test]
fn a_dry_run_says_how_long_each_limit_takes() {
    let server = Server::labelled("v1");
    let limits =
        "--expect v1=9,v2=1 --baseline v1 --max-slowdown p90=25% --max-error-rate 0.5% --max-latency p99=1s";
    let outcome = Rollcheck::new("check --dry-run").cluster("a", server.port()).flags(limits).exits(0);
    assert_mentions(&outcome.stdout, &["0.5% takes about 2m", "p90=25% takes about", "p99=1s takes about"]);
    assert_eq!(server.count(), 0);
}

#[test]
fn limits_that_cannot_be_meant_are_refused() {
    let mistakes = [
        ("--max-error-rate 0.5", "0.5%"),
        ("--max-error-rate 0%", "any error fails"),
        ("--max-slowdown p90=25%", "--baseline"),
        ("--baseline v1 --max-slowdown p90=25", "percentage"),
        ("--baseline v1 --max-slowdown max=25%", "p99"),
        ("--baseline v1 --label none", "no label"),
    ];
    side_by_side(mistakes, |(flags, words)| {
        let server = Server::labelled("v1");
        assert_mentions(&Rollcheck::check(&server).flags(flags).refuses(&server), &[words]);
    });
}
