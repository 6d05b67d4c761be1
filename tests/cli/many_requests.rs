//! A scenario's `requests`, and settings for each cluster: every pair is probed and judged on its own.

use crate::harness::{Metrics, Reply, Request, Rollcheck, Server, assert_mentions, http, wait_until};

const SHOP: &str = "
clusters:
  eu: {url: 'http://127.0.0.1:${EU}', bearer_file: eu.token}
  us: {url: 'http://127.0.0.1:${US}', bearer_file: us.token, headers: {X-Region: us}}
rate: 400
requests:
  home: {path: /}
  cart: {path: /cart, method: POST, body: '@cart.json', ok_status: 201, rate: 100}
  testers: {path: /, headers: {X-Canary: always}, expect: v2}
tolerance: 20pp
expect: v1
";
const PAIRS: [&str; 6] = ["eu/home", "eu/cart", "eu/testers", "us/home", "us/cart", "us/testers"];

/// It takes only its own token, and only the requests as the scenario has them.
fn region(name: &'static str, cart_status: u16) -> Server {
    Server::start(move |Request { message, .. }| {
        let token = format!("Bearer secret-of-{name}");
        let is_own = message.header("authorization") == Some(token.clone())
            && message.header("x-region").is_some() == (name == "us");
        let reply = |status, label| {
            Reply::new(status, format!(r#"{{"rollout_label": "{label}", "seen": "{token}"}}"#))
        };
        match (message.start_line.as_str(), message.body.as_str()) {
            _ if !is_own => reply(401, "v1"),
            ("POST /cart HTTP/1.1", r#"{"sku": 7}"#) => reply(cart_status, "v1"),
            ("GET / HTTP/1.1", "") => {
                reply(200, if message.header("x-canary").is_some() { "v2" } else { "v1" })
            }
            _ => reply(404, "v1"),
        }
    })
}

/// The regions `eu` and `us`.
struct Shop([Server; 2]);

impl Shop {
    fn with_us_cart(status: u16) -> Self {
        Self([region("eu", 201), region("us", status)])
    }

    fn rollcheck(&self, words: &str) -> Rollcheck {
        Rollcheck::new(words)
            .file("shop.yaml", SHOP)
            .file("steps.yaml", format!("{SHOP}steps: [name: release]"))
            .file("eu.token", "secret-of-eu\n")
            .file("us.token", "secret-of-us\n")
            .file("cart.json", r#"{"sku": 7}"#)
            .env("EU", self.0[0].port())
            .env("US", self.0[1].port())
    }
}

fn failing_pairs(metrics: &Metrics) -> Vec<&'static str> {
    let has_failed = |pair: &&str| {
        let (cluster, request) = pair.split_once('/').unwrap();
        let labels = [("cluster", cluster), ("request", request), ("verdict", "fail")];
        metrics.sum("rollcheck_verdict", &labels).unwrap() == 1.0
    };
    PAIRS.into_iter().filter(has_failed).collect()
}

#[test]
fn three_requests_pass_in_two_regions_each_at_its_own_rate() {
    let shop = Shop::with_us_cart(201);
    let run = shop.rollcheck("check --file shop.yaml --json report.json").passes();
    assert_eq!(run.step().clusters.iter().map(|pair| &pair.name).collect::<Vec<_>>(), PAIRS);
    assert_eq!(run.step().cluster("us/testers").labels_seen(), ["v2"]);
    let scheduled = |name| run.step().cluster(name).requests + run.step().cluster(name).missed_sends;
    assert!(scheduled("eu/home") > 2 * scheduled("eu/cart"));
    assert!(!run.stderr.contains("default rate"), "{}", run.stderr);
}

#[test]
fn a_fault_in_one_pair_fails_that_pair_alone_in_every_format_and_in_a_merge() {
    let shop = Shop::with_us_cart(500);
    let formats = "-v --json report.json --junit r.xml --html r.html --markdown r.md --metrics-file r.prom";
    let run = shop.rollcheck("run steps.yaml").flags(formats).fails();
    let json = run.read("report.json");
    let merged = Rollcheck::new("report a.json b.json").file("a.json", &json);
    let merged =
        merged.file("b.json", json.replace(r#""prober": ""#, r#""prober": "other-"#)).flags(formats).fails();
    for outcome in [&run, &merged] {
        let verdicts: Vec<&str> = outcome.step().clusters.iter().map(|pair| pair.verdict.as_str()).collect();
        assert_eq!(verdicts, ["pass", "pass", "pass", "pass", "fail", "pass"]);
        let report: serde_json::Value = serde_json::from_str(&outcome.read("report.json")).unwrap();
        let cart = &report["steps"][0]["clusters"][4];
        assert_eq!([&cart["name"], &cart["cluster"], &cart["request"]], ["us/cart", "us", "cart"]);

        let junit = outcome.read("r.xml");
        let failures: Vec<&str> =
            junit.split("<testcase ").filter(|case| case.contains("<failure")).collect();
        assert!(matches!(failures[..], [only] if only.starts_with(r#"name="us/cart""#)), "{junit}");
        assert_eq!(failing_pairs(&Metrics::parse(&outcome.read("r.prom"))), ["us/cart"]);
        let [markdown, html] = ["r.md", "r.html"].map(|file| outcome.read(file));
        for (text, row_end) in [(&outcome.stdout, "\n"), (&markdown, "\n"), (&html, "</tr>")] {
            for pair in PAIRS {
                let verdict = if pair == "us/cart" { "fail" } else { "pass" };
                let mut rows = text.split(row_end).map(str::to_lowercase);
                assert!(rows.any(|row| row.contains(pair) && row.contains(verdict)), "{pair}: {text}");
            }
            assert!(!text.contains("secret-of"), "{text}");
        }
    }
}

#[test]
fn serve_answers_for_each_pair_and_its_callers_name_clusters() {
    let shop = Shop::with_us_cart(500);
    let run = shop.rollcheck("serve --file shop.yaml --listen 127.0.0.1:0").start();
    let ask = |query: &str| http::get(run.address(), &format!("/verdict?{query}"));
    let verdicts = |query: &str| {
        let verdict =
            |pair: &serde_json::Value| format!("{} {}", pair["name"], pair["verdict"]).replace('"', "");
        ask(query).json()["clusters"].as_array().unwrap().iter().map(verdict).collect::<Vec<_>>()
    };
    let meant = PAIRS.map(|pair| format!("{pair} {}", if pair == "us/cart" { "fail" } else { "pass" }));
    wait_until("every verdict", || verdicts("expect=eu:v1&expect=us:v1") == meant);
    assert_eq!(failing_pairs(&Metrics::scrape(run.address())), ["us/cart"]);
    assert_eq!(verdicts("cluster=eu&expect=v3"), ["eu/home fail", "eu/cart fail", "eu/testers pass"]);
    assert_eq!(verdicts("request=testers&expect=eu:v2&expect=v3"), ["eu/testers pass", "us/testers fail"]);
    assert_mentions(&ask("request=crat").body, &["did you mean \"cart\""]);

    let hook = |cluster| {
        let payload = format!(r#"{{"metadata": {{"cluster": "{cluster}", "expect": "v1"}}}}"#);
        http::post(run.address(), "/hooks/flagger", &payload)
    };
    assert_eq!([hook("eu").status(), hook("us").status()], [200, 412]);
    assert_mentions(&hook("us").body, &["us/cart: "]);
}

#[test]
fn watch_shows_each_pair() {
    let shop = Shop::with_us_cart(201);
    let run = shop.rollcheck("watch --file shop.yaml").start();
    wait_until("every pair", || PAIRS.iter().all(|pair| run.read("stdout").contains(pair)));
}

#[test]
fn a_dry_run_shows_each_pair_and_no_flag_that_would_override_a_request() {
    let shop = Shop::with_us_cart(201);
    let cart = format!("us/cart  POST http://127.0.0.1:{}/cart", shop.0[1].port());
    let [steps, check] = ["run steps.yaml --dry-run", "check --file shop.yaml --dry-run"]
        .map(|words| shop.rollcheck(words).exits(0).stdout);
    for text in [&steps, &check] {
        assert_mentions(text, &[&cart, "2 pairs at 100 requests a second", "eu/testers: v2", "eu/home: v1"]);
    }
    assert!(check.ends_with("\nrollcheck check \\\n  --file shop.yaml\n"), "{check}");
    let moved =
        shop.rollcheck("check --file shop.yaml --dry-run -c eu=http://me:hunter22@localhost:1/?k=hunter23");
    let moved = moved.exits(0).stdout;
    assert!(moved.contains("--cluster eu=http://localhost:1/ ") && !moved.contains("hunter"), "{moved}");
    assert_eq!(shop.0.each_ref().map(Server::count), [0, 0]);
}

#[test]
fn without_requests_a_cluster_has_its_own_settings_and_nothing_names_a_request() {
    let server =
        Server::start(|request| Reply::labelled(&request.message.header("authorization").unwrap()[..5]));
    let yaml = "bearer_file: token\nduration: 500ms\nsteps: [name: a]\n\
                clusters: {eu: '${PORT}', us: {url: '${PORT}', headers: {Authorization: Basic abc}}}";
    let run =
        Rollcheck::scenario(&server, yaml).file("token", "t0ken").flags("--metrics-file r.prom").passes();
    assert_eq!(["eu", "us"].map(|name| run.step().cluster(name).labels_seen()), [["Beare"], ["Basic"]]);
    assert!(!run.read("r.prom").contains("request=") && !run.read("report.json").contains("\"request\":"));
}

#[test]
fn a_requests_label_wins_over_the_default_of_a_bare_url() {
    let server = Server::start(|_| Reply::labelled("v1").header("X-Build", "b7"));
    let run = Rollcheck::checking().flags(&format!("http://{} --file r.yaml", server.address)).briefly();
    let run = run.file("r.yaml", "requests: {a: /a, b: {label: 'header:x-build'}}").passes();
    let labels = ["127.0.0.1/a", "127.0.0.1/b"].map(|name| run.step().cluster(name).labels_seen());
    assert_eq!(labels, [["v1"], ["b7"]]);
}

#[test]
fn too_little_evidence_is_warned_of_only_for_the_request_that_has_too_little() {
    let yaml = "clusters: {eu: '${PORT}'}\nsteps: [expect: 'v1=9,v2=1']\n\
                requests: {home: /, slow: {rate: 0.5}, unjudged: {rate: 0.5, label: none}}";
    let warnings = Rollcheck::scenario(&Server::labelled("v1"), yaml).flags("--dry-run").exits(0).stderr;
    assert!(
        warnings.starts_with("warning: slow: v1=9,v2=1 needs") && warnings.lines().count() == 1,
        "{warnings}"
    );
}

#[test]
fn a_request_that_is_pinned_to_one_version_has_none_to_compare_it_with() {
    let server = Server::start(|request| {
        let is_new = request.message.header("x-canary").is_some() || request.number % 4 < 2;
        Reply::labelled(if is_new { "v2" } else { "v1" })
    });
    let yaml = "clusters: {eu: '${PORT}'}\nbaseline: v1\nmax_slowdown: p50=100%+1s\ntolerance: 20pp\n\
                requests: {home: /, testers: {headers: {X-Canary: always}, expect: v2}}\nsteps: [duration: 1s]";
    Rollcheck::scenario(&server, yaml).passes();
}
