//! `run FILE`, `--dry-run` and `-f FILE`.

use crate::harness::{Marker, Reply, Rollcheck, Server, assert_mentions, ms};
use crate::rollouts::switching;

const UPGRADE: &str = r#"
version: 1
clusters:
  app: ${PORT}
rate: 1000
connect_rate: 1000
duration: 200ms
settle: ${SETTLE:-1m}
steps:
  - name: baseline
    expect: v1
  - name: upgrade
    run: touch "$DEPLOYED"
    expect:
      "*": {v2: 2}
  - name: tidy up
    run: touch tidied
on_failure: touch rolled-back
"#;

fn upgrade(server: &Server, deploy: &Marker) -> Rollcheck {
    Rollcheck::scenario(server, UPGRADE).env("DEPLOYED", deploy.path().display())
}

#[test]
fn steps_run_in_order_and_share_out_every_request() {
    let deploy = Marker::new();
    let server = switching(&deploy, 200);
    let outcome = upgrade(&server, &deploy).passes();
    let steps = &outcome.report().steps;
    assert_eq!(steps.iter().map(|step| &step.name).collect::<Vec<_>>(), ["baseline", "upgrade", "tidy up"]);
    assert_eq!(steps[0].clusters[0].labels_seen(), ["v1"]);
    assert_eq!(steps.iter().map(|step| step.clusters[0].requests).sum::<u64>(), server.count());
    assert!(outcome.wrote("tidied") && !outcome.wrote("rolled-back"));
}

#[test]
fn a_step_that_fails_runs_on_failure_and_skips_the_rest() {
    let server = Server::labelled("v1");
    let outcome = upgrade(&server, &Marker::new()).env("SETTLE", "500ms").fails();
    let report = outcome.report();
    assert_eq!(report.steps.iter().map(|step| &step.verdict).collect::<Vec<_>>(), ["pass", "fail"]);
    assert_eq!(report.skipped_steps, ["tidy up"]);
    assert!(outcome.wrote("rolled-back") && !outcome.wrote("tidied"));
}

#[test]
fn an_inconclusive_step_runs_on_failure_too() {
    let server = Server::labelled("v1");
    let yaml = "clusters:\n  app: ${PORT}\nsteps:\n  - {expect: v1, timeout: 300ms}\non_failure: touch rolled-back; exit 9";
    assert!(Rollcheck::scenario(&server, yaml).ends_inconclusive().wrote("rolled-back"));
}

#[test]
fn a_step_whose_command_fails_exits_4_and_runs_on_failure() {
    let server = Server::labelled("v1");
    let yaml = "clusters:\n  app: ${PORT}\nsteps:\n  - {run: exit 3, duration: 200ms}\non_failure: touch rolled-back";
    assert!(Rollcheck::scenario(&server, yaml).exits(4).wrote("rolled-back"));
}

#[test]
fn a_slow_error_is_not_lost_between_steps() {
    let server = Server::start(|request| match request.number {
        5 => Reply::new(502, "").after(ms(1000)),
        _ => Reply::labelled("v1"),
    });
    let yaml =
        "clusters:\n  app: ${PORT}\nrequest_timeout: 20s\nsteps:\n  - duration: 300ms\n  - duration: 2s\n";
    let outcome = Rollcheck::scenario(&server, yaml).fails();
    assert_eq!(outcome.report().steps.iter().map(|step| step.clusters[0].errors).sum::<u64>(), 1);
}

#[test]
fn a_dry_run_prints_the_plan_and_does_nothing() {
    let (server, deploy) = (Server::labelled("v1"), Marker::new());
    let outcome = upgrade(&server, &deploy).flags("--dry-run --rollback ./undo").exits(0);
    assert_mentions(
        &outcome.stdout,
        &[&server.port().to_string(), "baseline", "v2", "touch tidied", "rolled-back", "$ ./undo"],
    );
    assert_eq!(server.count(), 0);
    assert!(!deploy.is_set() && !outcome.wrote("tidied") && !outcome.wrote("report.json"));
}

#[test]
fn paths_and_commands_are_relative_to_the_file() {
    let server = Server::labelled("v1");
    let yaml = format!(
        "clusters:\n  app: {}\nbearer_file: token\njunit: out.xml\nsteps:\n  - {{run: touch ran, duration: 200ms}}",
        server.port()
    );
    let run = Rollcheck::new("run déploiement/计划.yaml").file("déploiement/计划.yaml", yaml);
    let outcome = run.file("déploiement/token", "open-sesame").exits(0);
    assert!(outcome.wrote("déploiement/ran") && outcome.wrote("déploiement/out.xml"));
    assert_eq!(server.requests()[0].message.header("authorization").unwrap(), "Bearer open-sesame");
}

#[test]
fn variables_in_a_command_are_left_to_the_shell() {
    let server = Server::labelled("v1");
    let yaml = "clusters:\n  app: ${PORT}\nduration: 200ms\nsteps:\n  - run: PORT=own; echo ${PORT} > seen";
    assert_eq!(Rollcheck::scenario(&server, yaml).passes().read("seen"), "own\n");
}

#[test]
fn check_takes_settings_from_a_file_and_flags_win() {
    let (in_the_file, on_the_line) = (Server::labelled("v1"), Server::labelled("v1"));
    let yaml = format!(
        "clusters:\n  other: {}\nhost: file.test\npath: /from-file\nduration: 1h",
        in_the_file.port()
    );
    Rollcheck::check(&on_the_line)
        .file("plan.yaml", yaml)
        .flags("-f plan.yaml --host flag.test")
        .briefly()
        .passes();
    let request = &on_the_line.requests()[0].message;
    assert_eq!(request.start_line, "GET /from-file HTTP/1.1");
    assert_eq!(request.header("host").unwrap(), "flag.test");
    assert_eq!(in_the_file.count(), 0);
}

#[test]
fn a_step_overrides_the_files_defaults_for_itself_only() {
    let server = Server::labelled("v1");
    let yaml =
        "clusters:\n  app: ${PORT}\nduration: 1s\nexpect: v2\nsteps:\n  - expect: '*'\n  - name: default\n";
    let outcome = Rollcheck::scenario(&server, yaml).fails();
    let steps = &outcome.report().steps;
    assert_eq!(steps.iter().map(|step| &step.verdict).collect::<Vec<_>>(), ["pass", "fail"]);
    assert!(steps[0].duration_ms >= 1000.0);
}
