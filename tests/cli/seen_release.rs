//! A pass means that the release was seen, and only a bad release is undone. These cases need real replies or
//! processes; the others are on the simulated clock.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use serde_json::json;

use crate::harness::{Marker, Reply, Request, Rollcheck, Server, assert_mentions, ms, side_by_side};
use crate::signals::is_alive;

fn url(server: &Server) -> String {
    format!("http://{}/", server.address)
}

fn checking(server: &Server) -> Rollcheck {
    Rollcheck::checking().args([url(server).as_str()])
}

/// `answer` is also told whether the marker is set.
fn deployable(answer: impl Fn(&Request, bool) -> Reply + Send + Sync + 'static) -> (Server, Marker) {
    let deployed = Marker::new();
    let seen = deployed.clone();
    (Server::start(move |request| answer(request, seen.is_set())), deployed)
}

fn page() -> Reply {
    Reply::new(200, "<html>Back soon</html>")
}

#[test]
fn a_default_page_in_place_of_replies_that_stated_a_version_fails() {
    let (server, deployed) =
        deployable(|_, is_deployed| if is_deployed { page() } else { Reply::labelled("v1") });
    let outcome = checking(&server).flags("--settle 1s --duration 1s").wrapping(&deployed.command()).fails();
    assert_eq!(outcome.cluster().error_kinds(), ["no_label"]);
    assert_mentions(&outcome.cluster().reasons[0], &["first replies stated their version", "Back soon"]);
}

#[test]
fn a_canary_that_is_the_first_to_state_a_version_answers_for_its_errors() {
    let old_replies: [fn() -> Reply; 2] = [page, || Reply::new(200, r#"{"version": "0.0.1"}"#)];
    side_by_side(old_replies, |old| {
        let (server, deployed) = deployable(move |request, is_deployed| match request.number % 40 {
            0 if is_deployed => Reply::new(500, "").header("X-Version", "v2"),
            10 | 20 | 30 if is_deployed => old().header("X-Version", "v2"),
            _ => old(),
        });
        let outcome = checking(&server)
            .fast()
            .flags("--max-error-rate 4% --duration 2s -v")
            .wrapping(&deployed.command())
            .fails();
        assert_mentions(&outcome.cluster().reasons[0], &["v2 failed"]);
        assert_mentions(&outcome.stderr, &["--label header:x-version"]);
    });
}

#[test]
fn a_field_or_header_that_comes_to_hold_the_expected_version_is_named_and_nothing_is_undone() {
    let whole_hash = "9f3c2a1d5e7b8a6f4c2d0e1f3a5b7c9d8e6f4a2b";
    side_by_side(
        [("9f3c2a1", "json:git.commit.id"), (whole_hash, "json:git.commit.id"), ("b7", "header:x-build")],
        |(expected, source)| {
            let (server, deployed) = deployable(|_, is_deployed| {
                let (commit, build) = if is_deployed { ("9f3c2a1", "b7") } else { ("41d8e0b", "b6") };
                let info = json!({"git": {"commit": {"id": commit}}, "build": {"version": "0.0.1-SNAPSHOT"}});
                Reply::new(200, info.to_string()).header("X-Build", build)
            });
            let run = checking(&server).fast().args(["--expect", expected, "--rollback", "touch undone"]);
            let outcome =
                run.flags("--duration 1s --settle 20s").wrapping(&deployed.command()).ends_inconclusive();
            assert_mentions(&outcome.cluster().reasons[0], &[&format!("use --label {source}")]);
            assert!(!outcome.wrote("undone"));
        },
    );
}

#[test]
fn a_field_that_always_held_the_expected_version_does_not_end_the_wait_for_it() {
    let (server, deployed) = deployable(|request, _| {
        Reply::new(
            200,
            json!({"api": "v2", "version": if request.number < 3000 { "v1" } else { "v2" }}).to_string(),
        )
    });
    checking(&server).fast().briefly().flags("--expect v2").wrapping(&deployed.command()).passes();
}

#[test]
fn a_command_that_returns_before_an_unseen_release_is_not_run() {
    let server = Server::start(|_| page());
    let kubectl = tempfile::tempdir().unwrap();
    let kubectl = kubectl.path().join("kubectl");
    std::os::unix::fs::symlink("/usr/bin/touch", &kubectl).unwrap();
    let run = |flags| checking(&server).fast().flags(flags).args(["--", kubectl.to_str().unwrap(), "apply"]);
    let outcome = run("").ends_inconclusive();
    assert_mentions(&outcome.step().reasons[0], &["not run", "-w", "-d"]);
    assert!(!outcome.wrote("apply") && run("--duration 500ms").passes().wrote("apply"));
}

#[test]
fn progress_says_what_a_bare_url_waits_for() {
    let server = Server::labelled("v1");
    let outcome = checking(&server).fast().flags("--settle 8s").wrapping("true").ends_inconclusive();
    assert_mentions(&outcome.stderr, &["waiting for replies to change from v1", "-d 10s"]);
}

#[test]
fn nothing_is_deployed_where_a_cache_would_hide_the_release() {
    let server = Server::start(|_| page().header("X-Cache", "HIT"));
    let outcome = checking(&server).briefly().wrapping("touch deployed").ends_inconclusive();
    assert!(!outcome.wrote("deployed") && outcome.cluster().causes() == ["cached"]);
}

#[test]
fn nothing_is_deployed_where_no_stream_stays_open_for_a_drain_to_cut() {
    let server = Server::start(|_| Reply::new(200, "data: bye\n\n"));
    let outcome =
        checking(&server).flags("--stream --duration 1s").wrapping("touch deployed").ends_inconclusive();
    assert!(!outcome.wrote("deployed"));
}

#[test]
fn a_large_page_is_discarded_where_no_label_is_read_from_it() {
    let server = Server::start(|_| Reply::new(200, vec![b'x'; 1_100_000]).header("X-Build", "7"));
    side_by_side(["", "--label none", "--label header:x-build"], |label| {
        checking(&server).flags("--rate 30 --duration 1s --request-timeout 30s").flags(label).passes();
    });
    assert!(server.requests().iter().any(|request| request.reused));
}

#[test]
fn a_connection_is_not_reused_near_the_idle_time_out_that_the_server_announces() {
    let answered_at = Mutex::new(HashMap::new());
    // The server gives a connection up just as a late request comes.
    let server = Server::start(move |request| {
        match answered_at.lock().unwrap().insert(request.connection, Instant::now()) {
            Some(answered) if answered.elapsed() >= ms(1000) => Reply::reset(),
            _ => Reply::labelled("v1").header("Keep-Alive", "timeout=1, max=100"),
        }
    });
    checking(&server).flags("--rate 4 --duration 20s").passes();
}

#[test]
fn fail_fast_leaves_a_daemon_that_the_command_started() {
    let (server, deployed) =
        deployable(|_, is_deployed| if is_deployed { Reply::new(502, "") } else { page() });
    let ended = Marker::new();
    let script = format!(
        "setsid sh -c \"echo \\$\\$ >pid; {}; {}\" >/dev/null 2>&1 & sleep 600",
        deployed.command(),
        ended.waiting_command()
    );
    let outcome = checking(&server).fast().flags("--fail-fast").wrapping(&script).fails();
    assert!(is_alive(&outcome.read("pid")));
}

#[test]
fn probes_that_hang_leave_the_rollback_its_descriptors() {
    let (server, deployed) = deployable(|_, is_deployed| if is_deployed { Reply::silence() } else { page() });
    let urls: Vec<String> = (0..3).map(|number| format!("{}{number}", url(&server))).collect();
    let cure = format!("touch undone; rm '{}'", deployed.path().display());
    let run = Rollcheck::checking().args(urls.iter().map(String::as_str)).args(["--rollback", &cure]);
    let run = run.flags("--fail-fast --duration 500ms --settle 5s").wrapping(&deployed.command());
    let outcome = run.launched_by(["sh", "-c", r#"ulimit -n 256; exec "$0" "$@""#]).fails();
    assert!(outcome.wrote("undone"));
}

#[test]
fn a_label_is_never_a_command_to_a_ci_runner() {
    let server = Server::start(|request| match request.number % 10 {
        9 => Reply::new(500, "##[error]x"),
        number => Reply::from_pod("::error::x", &format!("::warning::{}", number % 2)),
    });
    let outcome = Rollcheck::check(&server).flags("--expect v2").fails();
    for line in outcome.stdout.lines().chain(outcome.stderr.lines()) {
        assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{line}");
    }
}
