//! What goes to the terminal, to report files and to `/metrics`.

use rustix::process::Signal;

use crate::harness::report::Report;
use crate::harness::{
    Marker, Metrics, Pods, Reply, Rollcheck, Server, assert_mentions, wait_for, wait_until,
};

const ERROR_KINDS: &str = "dns refused connect tls reset closed stale_connection timeout protocol status too_large no_label mismatch unstuck asset";

#[test]
fn a_plain_pass_is_a_few_lines_and_names_the_limits_that_it_kept() {
    let server = Server::labelled("v1");
    let outcome = Rollcheck::check(&server).fast().flags("--max-latency p50=1s").briefly().passes();
    let tags: Vec<&str> = outcome.stdout.lines().filter_map(|line| line.split(' ').next()).collect();
    // A busy machine adds warnings.
    let tags: Vec<&str> = tags.into_iter().filter(|tag| *tag != "warning").collect();
    assert_eq!(tags, ["probed", "versions", "limits", "PASS:"]);
    assert_mentions(&outcome.stdout, &["v1 100%", "kept --max-latency p50=1s"]);
}

#[test]
fn with_verbose_the_table_and_a_reason_for_each_failure_go_to_standard_output() {
    let (good, bad) = (Server::labelled("v1"), Server::start(|_| Reply::new(502, "")));
    let outcome = Rollcheck::check(&good).cluster("bad", bad.port()).flags("-v").briefly().fails();
    let row = |name| outcome.stdout.lines().find(|line| line.starts_with(name)).unwrap();
    assert_mentions(row("cluster"), &["label", "observed", "requests", "errors", "p99"]);
    assert_mentions(row("app"), &["v1", &good.count().to_string(), "PASS"]);
    assert_mentions(row("bad"), &["FAIL"]);
    assert_mentions(row("FAIL bad:"), &["502"]);
}

#[test]
fn progress_is_plain_lines_when_not_on_a_terminal() {
    let server = Server::labelled("v1");
    let run = Rollcheck::check(&server).flags("--duration 10m").start();
    wait_until("progress", || {
        run.read("stderr").lines().any(|line| line.contains("app") && line.contains("v1"))
    });
    assert_eq!(run.read("stdout"), "");
    run.signal(Signal::TERM);
    let outcome = run.exits(143);
    assert!(!(outcome.stderr + &outcome.stdout).contains(['\u{1b}', '\r']));
}

#[test]
#[ignore = "needs script"]
fn a_terminal_gets_progress_in_place_and_colour_unless_no_color_is_set() {
    let server = Server::labelled("v1");
    let on_a_terminal = |setting: &str| {
        let script = format!(r#"exec script -qec "stty cols 120 rows 40; env {setting} $0 $*" /dev/null"#);
        let run = Rollcheck::check(&server).flags("--duration 2s").env("TERM", "xterm");
        run.launched_by(["sh", "-c", &script]).passes().stdout
    };
    let colour = regex::Regex::new("\u{1b}\\[[0-9;]*3[0-9][0-9;]*m").unwrap();
    let erasure = regex::Regex::new("\u{1b}\\[[0-9]*[JK]").unwrap();
    let screen = on_a_terminal("-u NO_COLOR -u CI");
    assert!(colour.is_match(&screen) && erasure.is_match(&screen), "{screen:?}");
    assert!(!colour.is_match(&on_a_terminal("NO_COLOR=1")));
}

#[test]
fn json_on_standard_output_is_all_that_goes_there() {
    let server = Server::labelled("v1");
    let run = Rollcheck::new("check --json -").cluster("app", server.port()).briefly();
    let outcome = run.wrapping("echo deploying").exits(0);
    assert_eq!(Report::parse(&outcome.stdout).verdict, "pass");
    assert_mentions(&outcome.stderr, &["deploying", "PASS"]);
}

#[test]
fn quiet_leaves_only_the_report_even_where_both_streams_are_mixed() {
    let server = Server::start(|_| Reply::new(502, ""));
    let outcome = Rollcheck::new("check --quiet --json -").cluster("app", server.port()).briefly().exits(1);
    assert_eq!(Report::parse(&(outcome.stderr + &outcome.stdout)).verdict, "fail");
}

#[test]
fn every_report_format_tells_the_same_failure() {
    let (good, bad) = (Server::labelled("v1"), Server::start(|_| Reply::new(502, "")));
    let run = Rollcheck::check(&good).cluster("bad", bad.port()).briefly().file("out.md", "stale");
    let outcome =
        run.flags("--junit out.xml --markdown out.md --html out.html --metrics-file out.prom").fails();
    let junit = outcome.read("out.xml");
    assert_eq!((junit.matches("<testcase ").count(), junit.matches("<failure").count()), (2, 1), "{junit}");
    for file in ["out.xml", "out.md", "out.html"] {
        assert_mentions(&outcome.read(file), &["fail", "bad", "502"]);
    }
    let metrics = Metrics::parse(&outcome.read("out.prom"));
    assert_eq!(metrics.sum("rollcheck_errors_total", &[("cluster", "bad")]), Some(bad.count() as f64));
    assert_eq!(metrics.sum("rollcheck_responses_total", &[("cluster", "app")]), Some(good.count() as f64));
    assert_eq!(metrics.sum("rollcheck_verdict", &[("cluster", "bad"), ("verdict", "fail")]), Some(1.0));
    assert_eq!(metrics.sum("rollcheck_verdict", &[("cluster", "bad"), ("verdict", "pass")]), Some(0.0));
}

#[test]
fn junit_does_not_show_an_inconclusive_run_as_green() {
    let server = Server::labelled("v1");
    let outcome =
        Rollcheck::check(&server).flags("--expect v1 --timeout 500ms --junit out.xml").ends_inconclusive();
    let junit = outcome.read("out.xml");
    assert!(junit.contains("<error") && !junit.contains("<failure"), "{junit}");
}

#[test]
fn listen_serves_responses_and_latency_while_checking() {
    let server = Pods::new(&[("v1", 1), ("v2", 1)]).behind_an_ingress();
    let run = Rollcheck::check(&server).flags("--listen 127.0.0.1:0 --duration 10m").start();
    let v2 = [("cluster", "app"), ("rollout_label", "v2")];
    let metrics = wait_for("replies", || {
        Some(Metrics::scrape(run.address()))
            .filter(|metrics| metrics.sum("rollcheck_responses_total", &v2) > Some(9.0))
    });
    let replies = metrics.sum("rollcheck_responses_total", &v2);
    assert!(replies <= Some(server.count() as f64 / 2.0));
    assert_eq!(metrics.sum("rollcheck_request_duration_seconds_count", &v2), replies);
    assert_eq!(metrics.sum("rollcheck_request_duration_seconds_bucket", &[v2[1], ("le", "+Inf")]), replies);
}

#[test]
fn error_counters_are_born_at_zero_so_the_first_error_shows_as_a_rise() {
    let broken = Marker::new();
    let seen = broken.clone();
    let server =
        Server::start(move |_| if seen.is_set() { Reply::new(502, "") } else { Reply::labelled("v1") });
    let run =
        Rollcheck::check(&server).flags("--listen 127.0.0.1:0 --duration 10m --allow-error status").start();
    let first = Metrics::scrape(run.address());
    for kind in ERROR_KINDS.split(' ') {
        assert_eq!(
            first.sum("rollcheck_errors_total", &[("cluster", "app"), ("kind", kind)]),
            Some(0.0),
            "{kind}"
        );
    }
    broken.set();
    wait_until("an error", || {
        Metrics::scrape(run.address()).sum("rollcheck_errors_total", &[("kind", "status")]) > Some(0.0)
    });
}

#[test]
fn a_command_is_shown_as_a_shell_would_take_it_and_without_secrets() {
    let (server, secret) = (Server::labelled("v1"), r"first'$half\second");
    let run = Rollcheck::check(&server).args(["--header", &format!("X-Key: {secret}")]).briefly();
    let report = run.args(["-v", "--", "true", "it's", "$HOME", secret]).passes().stdout;
    assert_mentions(&report, &[r#"true "it's" '$HOME' '[redacted]'"#]);
}

#[test]
fn two_reports_cannot_go_to_one_file_under_different_names() {
    let server = Server::labelled("v1");
    for (setup, flags) in [
        ("", "--html out --junit ./out"),
        ("mkdir a", "--html out --junit a/../out"),
        ("ln -s . here", "--html out --junit here/out"),
        ("touch out; ln -s out link", "--html out --junit link"),
        ("", "--html - --junit /dev/stdout"),
        ("exec >out", "--html - --junit out"),
    ] {
        let script = format!("{setup}\nexec \"$0\" \"$@\"");
        let run = Rollcheck::check(&server).flags(flags).launched_by(["sh", "-c", &script]);
        assert_mentions(&run.refuses(&server), &["another report goes to"]);
    }
}

#[test]
fn a_report_to_standard_output_by_its_path_is_not_mixed_with_text() {
    let server = Server::labelled("v1");
    let outcome = Rollcheck::new("check --json /dev/stdout").cluster("app", server.port()).briefly().exits(0);
    assert_eq!(Report::parse(&outcome.stdout).verdict, "pass");
}

#[test]
fn a_format_that_cannot_be_written_makes_every_other_inconclusive() {
    let server = Server::labelled("v1");
    for (flags, command) in [("--junit gone/out.xml", "rm -r gone"), ("--junit /dev/full", "true")] {
        let run = Rollcheck::check(&server)
            .file("gone/file", "")
            .flags(flags)
            .flags("--html out.html --markdown -");
        let outcome = run.briefly().wrapping(command).ends_inconclusive();
        assert_mentions(&outcome.read("report.json"), &[r#""exit_code": 3"#, "could not be written"]);
        for text in [&outcome.read("out.html"), &outcome.stdout] {
            assert_mentions(text, &["rollcheck: INCONCLUSIVE"]);
        }
        assert!(outcome.stderr.lines().last().unwrap().starts_with("INCONCLUSIVE"), "{}", outcome.stderr);
    }
}
