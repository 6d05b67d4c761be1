//! Wrong usage exits 2 before anything is sent, says what is wrong and shows what is right.

use crate::harness::{Marker, Rollcheck, Server, assert_mentions};

/// Each case is the flags, and what the message must mention.
fn assert_refused(cases: &[(&str, &[&str])]) {
    let (server, deploy) = (Server::labelled("v1"), Marker::new());
    for (flags, phrases) in cases {
        let message = Rollcheck::check(&server).flags(flags).wrapping(&deploy.command()).refuses(&server);
        assert!(message.starts_with("error:"), "{flags}: {message}");
        assert_mentions(&message, phrases);
        assert!(!deploy.is_set(), "{flags}: the command ran");
    }
}

#[test]
fn a_bad_expectation_is_refused_with_an_example() {
    assert_refused(&[
        ("--expect v1=,v2=2", &["v1", "v1=4,v2=2"]),
        ("--expect v1=four", &["four", "v1=4,v2=2"]),
        ("--expect v1=-1,v2=2", &["-1", "v1=4,v2=2"]),
        ("--expect v1=0,v2=0", &["v1=4,v2=2"]),
        ("--expect v1=60%,v2=60%", &["120%", "100%"]),
        ("--expect v1=50%,v2=2", &["percent", "count"]),
        ("--expect v1=1,v1=2", &["v1", "twice"]),
        ("--expect v1=NaN%,v2=50%", &["NaN"]),
        ("--expect v1=99,5%,v2=0,5%", &["comma"]),
        ("--expect \"v1", &["quote"]),
        ("--expect=", &["empty"]),
        ("--expect app:", &["empty"]),
    ]);
}

#[test]
fn expectations_must_match_the_clusters() {
    assert_refused(&[("--expect apq:v1", &["apq", "app"]), ("--expect app:v1 --expect app:v2", &["app"])]);
    let server = Server::labelled("v1");
    let run = Rollcheck::check(&server).cluster("forgotten", server.port()).flags("--expect app:v1");
    assert_mentions(&run.refuses(&server), &["forgotten"]);
}

#[test]
fn an_ambiguous_number_is_refused_with_its_cause() {
    assert_refused(&[
        ("--tolerance 5", &["5pp", "%"]),
        ("--tolerance 2,5pp", &["comma"]),
        ("--duration 30", &["unit", "30s"]),
        ("--settle 1,5m", &["comma"]),
        ("--max-latency p99=300", &["unit", "ms"]),
    ]);
}

#[test]
fn a_value_out_of_range_is_refused() {
    assert_refused(&[
        ("--rate 0", &["--rate", "max"]),
        ("--rate inf", &["--rate"]),
        ("--connections 0", &["--connections"]),
        ("--threads 0", &["--threads"]),
        ("--confidence 100%", &["--confidence", "99%"]),
        ("--tolerance 0pp", &["--tolerance"]),
        ("--request-timeout 0s", &["--request-timeout"]),
        ("--duration 99999999999999999999h", &["--duration"]),
        ("--max-latency p200=1s", &["p99=300ms"]),
        ("--ok-status 2000", &["2xx"]),
    ]);
}

#[test]
fn an_unknown_word_is_refused_with_the_known_ones() {
    assert_refused(&[
        ("--expcet v1", &["--expect"]),
        ("--allow-error timeuot", &["timeout"]),
        ("--label xml:version", &["json:", "header:"]),
        ("--label regex:(", &["regex"]),
        ("--header no-colon", &["--header", ":"]),
        ("--cluster other=ftp://127.0.0.1", &["http"]),
        ("--cluster other=99999", &["port"]),
    ]);
}

#[test]
fn a_cluster_named_twice_is_refused() {
    let server = Server::labelled("v1");
    assert_mentions(&Rollcheck::check(&server).cluster("app", server.port()).refuses(&server), &["app"]);
}

#[test]
fn a_file_that_cannot_be_used_is_refused_before_probing() {
    assert_refused(&[
        ("--junit missing/out.xml", &["missing/out.xml"]),
        ("--html .", &["directory"]),
        ("--junit same --html same", &["same"]),
        ("--junit - --markdown -", &["standard output"]),
        ("--body @missing.json", &["missing.json"]),
        ("--bearer-file missing.token", &["missing.token"]),
        ("--cacert missing.pem", &["missing.pem"]),
        ("--file missing.yaml", &["missing.yaml"]),
    ]);
}

#[test]
fn help_and_completions_go_to_standard_output() {
    for command in ["check", "run", "watch", "serve", "report", "demo"] {
        assert_mentions(
            &Rollcheck::new(command).flags("--help").exits(0).stdout,
            &[&format!("rollcheck {command}")],
        );
    }
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(&Rollcheck::new("completions").flags(shell).exits(0).stdout, &["max-latency"]);
    }
}

#[test]
fn the_short_help_fits_a_screen_and_the_long_one_has_every_flag() {
    for command in ["check", "run", "watch", "serve"] {
        let help = |flag| Rollcheck::new(command).flags(flag).env("COLUMNS", 80).exits(0).stdout;
        let (short, long) = (help("-h"), help("--help"));
        assert!(short.lines().count() <= 40 && !short.contains("--connect-rate"), "{short}");
        assert_mentions(&short, &["--workload", "--release", "--help"]);
        assert_mentions(&long, &["--workload", "--connect-rate"]);
    }
}

#[test]
fn every_flag_that_the_manual_gives_a_command_is_one_of_its_own() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let text = ["README.md", "docs", "deploy"].map(|path| markdown_in(&root.join(path))).concat();
    for command in ["check", "run", "serve", "watch", "report", "demo"] {
        let help = Rollcheck::new(command).flags("--help").exits(0).stdout;
        let uses = regex::Regex::new(&format!(r"(?:`|rollcheck ){command} ([^`\n#|]*)")).unwrap();
        for found in uses.captures_iter(&text) {
            let own_words = found[1]
                .split_whitespace()
                .take_while(|word| *word != "--" && !word.starts_with(['\'', '"']));
            own_words.filter(|word| word.starts_with("--")).for_each(|flag| assert_mentions(&help, &[flag]));
        }
    }
    assert_mentions(&Rollcheck::new("serve --help").exits(0).stdout, &["--quiet"]);
}

/// The text of a Markdown file, or of all those under a folder.
fn markdown_in(path: &std::path::Path) -> String {
    if path.is_dir() {
        std::fs::read_dir(path).unwrap().map(|entry| markdown_in(&entry.unwrap().path())).collect()
    } else if path.extension().is_some_and(|extension| extension == "md") {
        std::fs::read_to_string(path).unwrap()
    } else {
        String::new()
    }
}
