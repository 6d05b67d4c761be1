//! Page loads: a probed HTML page has its scripts and stylesheets fetched.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{
    Marker, Metrics, Outcome, Reply, Request, Rollcheck, Server, assert_mentions, ms, wait_until,
};

/// Of `abc`.
const HASH: &str = "sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=";

type Answer = fn() -> Reply;

fn path(request: &Request) -> &str {
    request.message.start_line.split(' ').nth(1).unwrap()
}

fn page(html: &str) -> Reply {
    Reply::new(200, html).header("Content-Type", "text/html")
}

fn script(body: &str) -> Reply {
    Reply::new(200, body).header("Content-Type", "text/javascript")
}

fn check(server: &Server) -> Rollcheck {
    Rollcheck::checking().flags(&format!("http://{}/ --request-timeout 10s", server.address))
}

fn asked(server: &Server, wanted: &str) -> u64 {
    server.requests().iter().filter(|request| path(request) == wanted).count() as u64
}

/// The count, and how many were broken.
fn page_loads(outcome: &Outcome) -> Option<(u64, u64)> {
    let report: Value = serde_json::from_str(&outcome.read("report.json")).unwrap();
    let loads = &report["steps"][0]["clusters"][0]["page_loads"];
    loads["count"].as_u64().zip(loads["broken"].as_u64())
}

/// Runs a command that sets `released`, and ends once the asset has been asked for three more times.
fn release(check: Rollcheck, server: &Server, released: &Marker, asset: &str, code: i32) -> Outcome {
    let enough = Marker::new();
    let run =
        check.briefly().wrapping(&format!("{}; {}", released.command(), enough.waiting_command())).start();
    wait_until("the command", || released.is_set());
    let earlier = asked(server, asset);
    wait_until("page loads", || asked(server, asset) >= earlier + 3);
    enough.set();
    run.exits(code)
}

/// A site whose script is answered by `broken` once the marker is set.
fn breakable(broken: Answer) -> (Server, Marker) {
    let released = Marker::new();
    let seen = released.clone();
    let server = Server::start(move |request| match path(request) {
        "/" => {
            page(&format!("<script src=app.js integrity={HASH}></script><link rel=stylesheet href=lost.css>"))
        }
        "/app.js" if seen.is_set() => broken(),
        "/app.js" => script("abc"),
        "/login" => page("<!doctype html>"),
        _ => Reply::new(404, ""),
    });
    (server, released)
}

#[test]
fn each_way_to_break_an_asset_fails_with_version_skew() {
    let faults: [(Answer, &str); 4] = [
        (|| Reply::new(404, ""), "HTTP 404"),
        (|| page("<!doctype html>"), "as HTML"),
        (|| Reply::new(302, "").header("Location", "login"), "as HTML"),
        (|| script("abd"), "integrity"),
    ];
    crate::harness::side_by_side(&faults, |&(broken, symptom)| {
        let (server, released) = breakable(broken);
        let outcome =
            release(check(&server).flags("--metrics-file out.prom"), &server, &released, "/app.js", 1);
        let cluster = outcome.cluster();
        assert_eq!((cluster.error_kinds(), cluster.causes()), (vec!["asset"], vec!["version_skew"]));
        assert_mentions(&cluster.hints[0].message, &["page / needed /app.js", symptom, "page loads"]);
        assert_eq!(cluster.warnings.iter().filter(|warning| warning.contains("/lost.css")).count(), 1);
        assert_eq!(cluster.requests, asked(&server, "/"), "assets are not requests");
        assert_eq!(page_loads(&outcome), Some((asked(&server, "/app.js"), cluster.errors)));
        let metrics = Metrics::parse(&outcome.read("out.prom"));
        assert_eq!(metrics.sum("rollcheck_errors_total", &[("kind", "asset")]), Some(cluster.errors as f64));
    });
}

#[test]
fn an_asset_that_redirected_to_a_cdn_breaks_when_it_loops_leads_nowhere_or_is_gone() {
    let faults: [(Answer, &str); 3] = [
        (|| Reply::new(302, "").header("Location", "login?next="), "HTTP 302"),
        (|| Reply::new(302, ""), "HTTP 302"),
        (|| Reply::new(404, ""), "HTTP 404"),
    ];
    crate::harness::side_by_side(&faults, |&(broken, symptom)| {
        let (cdn, released) = (Server::labelled("v1"), Marker::new());
        let (elsewhere, seen) = (format!("http://{}/app.js", cdn.address), released.clone());
        let server = Server::start(move |request| match path(request) {
            "/" => page("<script src=app.js></script>"),
            "/app.js" if seen.is_set() => broken(),
            "/app.js" => Reply::new(302, "").header("Location", &elsewhere),
            login => Reply::new(302, "").header("Location", &format!("{login}x")),
        });
        let outcome = release(check(&server), &server, &released, "/app.js", 1);
        assert_eq!((outcome.cluster().error_kinds(), cdn.count()), (vec!["asset"], 0));
        assert_mentions(&outcome.cluster().reasons[0], &["needed /app.js", symptom]);
    });
}

#[test]
fn broken_loads_are_under_the_budgets_and_a_rate_is_of_the_loads_too() {
    let budgets = [("--allow-error asset", 0), ("--max-errors 1000", 0), ("--max-error-rate 10%", 1)];
    crate::harness::side_by_side(&budgets, |&(budget, code)| {
        let (server, released) = breakable(|| Reply::new(404, ""));
        let outcome = release(check(&server).flags(budget), &server, &released, "/app.js", code);
        assert_eq!(outcome.cluster().error_kinds(), ["asset"]);
    });
}

#[test]
fn visitors_whom_a_cookie_pins_meet_no_skew() {
    let (released, turn) = (Marker::new(), AtomicUsize::new(0));
    let seen = released.clone();
    let server = Server::start(move |request| {
        let next = if seen.is_set() { turn.fetch_add(1, Ordering::SeqCst) % 2 } else { 0 };
        let version =
            request.message.header("cookie").map_or(next.to_string(), |cookie| cookie.replace("pod=", ""));
        match path(request) {
            "/" => page(&format!("<script src=/{version}.js></script><script src=/all.js></script>"))
                .header("Set-Cookie", &format!("pod={version}")),
            path if path == "/all.js" || path == format!("/{version}.js") => script(""),
            _ => Reply::new(404, ""),
        }
    });
    release(check(&server), &server, &released, "/1.js", 0);
}

#[test]
fn serve_fails_a_new_page_whose_asset_never_loads() {
    let released = Marker::new();
    let seen = released.clone();
    let server = Server::start(move |request| match path(request) {
        "/" => {
            page(if seen.is_set() { "<script src=/v2.js></script>" } else { "<script src=/v1.js></script>" })
        }
        "/v1.js" => script(""),
        _ => Reply::new(404, ""),
    });
    let serve = Rollcheck::new(&format!("serve http://{}/ --listen 127.0.0.1:0", server.address)).start();
    wait_until("the first page's script", || asked(&server, "/v1.js") > 0);
    released.set();
    wait_until("the new page's script", || asked(&server, "/v2.js") > 10);
    let verdict = crate::harness::http::get(serve.address(), "/verdict").body;
    assert_mentions(&verdict, &["\"fail\"", "version_skew", "/v2.js", "never loaded"]);
}

#[test]
fn assets_go_the_pages_way_and_to_no_other_origin() {
    let other = Server::labelled("v1");
    let elsewhere = format!("http://{}/a.js", other.address);
    let server = Server::start(move |request| match path(request) {
        "/" => {
            let html = format!(
                "<script src={elsewhere}></script><script src=moved.js></script><script src=//shop.test/a.js></script>"
            );
            Reply::gzipped(200, html.as_bytes()).header("Content-Type", "text/html")
        }
        "/moved.js" => Reply::new(302, "").header("Location", &elsewhere),
        _ => script("").after(ms(400)),
    });
    let run = check(&server).flags("--host shop.test -H X-Canary:yes --vary cookie:user");
    let outcome = release(run, &server, &Marker::new(), "/a.js", 0);
    assert_eq!(other.count(), 0);
    assert!(outcome.cluster().warnings.iter().all(|warning| !warning.contains(".js")));
    let requests = server.requests();
    let (pages, assets): (Vec<_>, Vec<_>) = requests.iter().partition(|request| path(request) == "/");
    for Request { message, reused, .. } in assets {
        assert_eq!(
            [message.header("host"), message.header("x-canary")],
            [Some("shop.test".into()), Some("yes".into())]
        );
        assert!(
            !reused && pages.iter().any(|page| page.message.header("cookie") == message.header("cookie"))
        );
    }
}

#[test]
fn the_start_of_a_page_beyond_the_limit_is_read() {
    let server = Server::start(|request| match path(request) {
        "/" => page(&format!("<script src=a.js></script>{}<script src=b.js></script>", " ".repeat(1 << 20))),
        _ => script(""),
    });
    let outcome =
        release(check(&server).flags("--rate 10 --label none"), &server, &Marker::new(), "/a.js", 0);
    assert_mentions(&outcome.cluster().warnings.concat(), &["only the first 1,048,576 bytes"]);
    assert_eq!(asked(&server, "/b.js"), 0);
}

#[test]
fn a_page_with_more_than_200_assets_gets_a_warning() {
    let html: String = (0..=200).map(|number| format!("<script src=/{number}.js></script>")).collect();
    let server = Server::start(move |request| if path(request) == "/" { page(&html) } else { script("") });
    // A command would wait 10 s for every asset's turn, so this check has none, and is interrupted.
    let run = check(&server).flags("--rate 10 --label none --duration 10m").start();
    wait_until("a second page load", || asked(&server, "/20.js") > 0);
    run.signal(Signal::TERM);
    assert_mentions(&run.exits(143).cluster().warnings.concat(), &["more than 200 assets"]);
}

#[test]
fn nothing_is_loaded_with_no_assets_or_for_what_is_no_page() {
    for (flags, kind) in
        [("--no-assets", "text/html"), ("--method POST", "text/html"), ("", "application/json")]
    {
        let server = Server::start(move |_| {
            Reply::new(200, "\"<script src=a.js></script>\"").header("Content-Type", kind)
        });
        let outcome = check(&server).flags(flags).until(&server, 50).exits(0);
        assert_eq!((page_loads(&outcome), asked(&server, "/")), (None, server.count()), "{flags}");
    }
}
