//! A bare URL, `--label auto` and `--missing-label`: any app, with nothing else typed.

use crate::harness::http::get;
use crate::harness::{
    Marker, Reply, ReservedPort, Rollcheck, Server, assert_mentions, side_by_side, wait_until,
};

fn page() -> Reply {
    Reply::new(200, "<h1>Welcome</h1>")
}

fn versioned(version: &str) -> Reply {
    page().header("X-Version", version)
}

fn url(server: &Server) -> String {
    format!("http://{}", server.address)
}

fn check(server: &Server) -> Rollcheck {
    Rollcheck::checking().flags(&url(server))
}

/// A server that answers with `old` until the returned command has run, and then with `new`.
fn release(old: fn() -> Reply, new: fn() -> Reply) -> (Server, String) {
    let deployed = Marker::new();
    let command = deployed.command();
    (Server::start(move |_| if deployed.is_set() { new() } else { old() }), command)
}

#[test]
fn a_plain_page_passes_with_no_flag_about_its_replies() {
    let (server, deploy) = release(page, page);
    let outcome = check(&server).flags("-v -d 1s").wrapping(&deploy).passes();
    let cluster = outcome.cluster();
    assert_eq!((cluster.name.as_str(), cluster.labels_seen()), ("127.0.0.1", vec!["(none)"]));
    assert_eq!(cluster.requests, server.count());
    assert_mentions(outcome.stderr.split_once("$ sh").unwrap().0, &["--label none"]);
}

#[test]
fn a_url_is_probed_as_it_was_typed() {
    let forms =
        [("", "", "/"), ("?a=1", "", "/?a=1"), ("/cart?a=1#top", "", "/cart?a=1"), ("", "--path /x", "/x")];
    side_by_side(forms, |(rest, flags, path)| {
        let server = Server::start(|_| page());
        Rollcheck::checking().flags(&(url(&server) + rest)).flags(flags).briefly().passes();
        let request = &server.requests()[0].message;
        assert_eq!(request.start_line, format!("GET {path} HTTP/1.1"));
        assert_eq!(request.header("host"), Some(server.address.to_string()));
    });
}

#[test]
fn a_command_without_its_dashes_is_refused() {
    let server = Server::start(|_| page());
    let message = check(&server).flags("kubectl apply -f app.yaml").refuses(&server);
    assert_mentions(&message, &["kubectl", "--"]);
    assert_mentions(&Rollcheck::checking().flags(&server.address.to_string()).refuses(&server), &["http://"]);
}

#[test]
fn each_url_gets_its_own_name_and_source() {
    let header = Server::start(|_| page().header("X-Release", "r7"));
    let field = Server::start(|_| Reply::gzipped(200, br#"{"build": {"version": "1.2"}}"#));
    let outcome = check(&header).flags(&url(&field)).flags("-v").briefly().passes();
    for (server, label, source) in [(header, "r7", "header:x-release"), (field, "1.2", "json:build.version")]
    {
        let name = format!("127.0.0.1-{}", server.port());
        assert_eq!(outcome.step().cluster(&name).labels_seen(), [label]);
        assert_mentions(
            &outcome.stderr,
            &[&format!("{name}: replies state their version: --label {source}")],
        );
    }
}

#[test]
fn the_label_is_found_on_any_load_and_without_a_body() {
    side_by_side(["--connections 1", "--rate 10", "--rate max --threads 2", "--method HEAD"], |flags| {
        let server = Server::start(|_| Reply::new(200, "").header("X-Version", "v1"));
        let outcome = check(&server).flags(flags).until(&server, 31).exits(0);
        assert_eq!(outcome.cluster().labels_seen(), ["v1"], "{flags}");
        assert_eq!(outcome.cluster().requests, server.count(), "{flags}");
    });
}

#[test]
fn an_error_among_the_first_replies_counts_and_keeps_the_command_from_running() {
    let server =
        Server::start(|request| if request.number == 0 { Reply::new(502, "") } else { versioned("v1") });
    let deploy = Marker::new();
    let outcome = check(&server).wrapping(&deploy.command()).fails();
    assert_eq!((outcome.cluster().errors, deploy.is_set()), (1, false));
}

#[test]
fn a_dead_server_gives_the_usual_report() {
    let dead = ReservedPort::new();
    let outcome = Rollcheck::checking().flags(&format!("http://127.0.0.1:{}", dead.port())).briefly().fails();
    assert_eq!(outcome.cluster().error_kinds(), ["refused"]);
}

#[test]
fn an_expectation_that_no_source_can_serve_stops_the_run_before_its_command() {
    let (server, deploy) = (Server::start(|_| page()), Marker::new());
    side_by_side(["v2", "v2=0%"], |expectation| {
        let outcome = check(&server).args(["-e", expectation]).wrapping(&deploy.command()).fails();
        assert_eq!((outcome.cluster().error_kinds(), deploy.is_set()), (vec!["no_label"], false));
        assert_mentions(&outcome.stdout, &["x-version", "--label", "--missing-label"]);
    });
}

#[test]
fn with_no_expectation_a_release_may_add_the_version_but_not_drop_it() {
    let (server, deploy) = release(page, || versioned("v2"));
    assert!(check(&server).briefly().wrapping(&deploy).passes().cluster().labels_seen().contains(&"(none)"));
    let (server, deploy) = release(|| versioned("v1"), page);
    let outcome = check(&server).flags("--fail-fast").briefly().wrapping(&deploy).fails();
    assert_eq!(outcome.cluster().error_kinds(), ["no_label"]);
}

#[test]
fn with_an_expectation_a_reply_that_drops_the_version_is_an_error() {
    let (server, deploy) = release(|| versioned("v1"), page);
    let outcome = check(&server).flags("-e v1=0% --settle 0s").briefly().wrapping(&deploy).fails();
    assert_eq!(outcome.cluster().error_kinds(), ["no_label"]);
}

#[test]
fn the_first_release_that_states_its_version_is_judged_with_a_missing_label() {
    side_by_side(["auto", "header:x-version"], |label| {
        let (server, deploy) = release(page, || versioned("v2"));
        let run = check(&server).args(["--label", label]).flags("--missing-label v1 -e v2");
        assert_eq!(run.fast().briefly().wrapping(&deploy).passes().cluster().labels_seen(), ["v1", "v2"]);
    });
}

#[test]
fn a_percentage_leaves_the_rest_to_other_versions() {
    let server = Server::start(|request| if request.number % 4 == 3 { versioned("v2") } else { page() });
    let expecting =
        |share| check(&server).flags("--missing-label v1 --tolerance 10pp").fast().args(["-e", share]);
    assert_eq!(expecting("v2=25%").passes().cluster().labels["v2"].expected, Some(0.25));
    expecting("v2=60%").fails();
}

#[test]
fn serve_finds_the_version_of_an_app_that_was_down_at_the_start() {
    let is_up = Marker::new();
    let server = Server::start({
        let is_up = is_up.clone();
        move |_| if is_up.is_set() { versioned("v2") } else { Reply::reset() }
    });
    let run = Rollcheck::new("serve --listen 127.0.0.1:0 --window 3s -v").flags(&url(&server)).fast().start();
    let verdict = || get(run.address(), "/verdict?expect=v2").json()["verdict"].clone();
    wait_until("a failure", || verdict() == "fail");
    is_up.set();
    wait_until("a pass", || verdict() == "pass");
    wait_until("the choice", || run.read("stderr").contains("--label header:x-version"));
}

#[test]
fn serve_refuses_an_expectation_for_an_app_that_states_no_version() {
    let server = Server::start(|_| page());
    let run = Rollcheck::new("serve --listen 127.0.0.1:0 -v").flags(&url(&server)).start();
    wait_until("the choice", || run.read("stderr").contains("--label none"));
    assert_eq!(get(run.address(), "/verdict?expect=v2=0%25").status(), 400);
}

#[test]
fn watch_takes_a_url() {
    let server = Server::start(|_| versioned("v7"));
    let run = Rollcheck::new("watch -v").flags(&url(&server)).start();
    wait_until("the version", || run.read("stdout").contains("v7"));
    wait_until("the choice", || run.read("stderr").contains("--label header:x-version"));
}

#[test]
fn a_cluster_that_the_tutorials_defaults_do_not_fit_is_told_the_flag_that_does() {
    let cases: [(fn() -> Reply, _); 3] = [
        (|| Reply::new(404, ""), "--path"),
        (page, "--label none"),
        (|| versioned("v1"), "--label header:x-version"),
    ];
    side_by_side(cases, |(reply, flag)| {
        let server = Server::start(move |_| reply());
        assert_mentions(&Rollcheck::check(&server).briefly().fails().stdout, &[flag]);
    });
}
