//! Made-up reports for the renderers' tests.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::model::*;
use crate::model::latency::Latencies;
use crate::model::verdict::Verdict;

/// Markup for every format, a line break, and terminal escapes.
pub const HOSTILE: &str = "<script>\"'&|`*[x](y)]]>\n\r\u{1b}[2J\u{0}\u{9b}\u{202e}";

pub fn at(offset_ms: f64) -> Timestamp {
    "2026-03-04T10:41:10Z".parse::<Timestamp>().unwrap() + SignedDuration::from_millis(offset_ms as i64)
}

/// Passes with each `(label, replies, expected share)`, served by one pod a label over 8 seconds.
pub fn cluster(name: &str, split: &[(&str, u64, f64)]) -> Cluster {
    let requests = split.iter().map(|(_, count, _)| count).sum();
    let mut cluster = Cluster {
        name: name.to_owned(),
        address: format!("http://{name}.example/info"),
        verdict: Verdict::Pass,
        requests,
        samples: requests,
        shares_from_ms: Some(0.0),
        error_rate_bound: Some(4.6 / requests as f64),
        longest_gap_ms: 31.0,
        history: History { slot_ms: 1000.0, errors: vec![0; 8], ..History::default() },
        ..Cluster::default()
    };
    for &(name, count, expected) in split {
        let latencies: Latencies = [(1200, count - count / 20), (4000, count / 20)].into_iter().collect();
        let observed = count as f64 / requests as f64;
        let share = Share {
            share: Some(observed),
            interval: Some(((observed - 0.037).max(0.0), (observed + 0.037).min(1.0))),
            expected: Some(expected),
            tolerance: Some(if expected == 1.0 { 0.0 } else { 0.05 }),
        };
        let label = Label {
            count,
            share,
            latency_ms: (&latencies).into(),
            histogram_us: latencies.buckets(),
            ..Label::default()
        };
        let (first_reply_at, last_reply_at) = (Some(at(10.0)), Some(at(7990.0)));
        let pod = Pod {
            label: name.to_owned(),
            count,
            errors: 0,
            mean_latency_ms: Some(1.3),
            first_reply_at,
            last_reply_at,
        };
        cluster.latency_ms = label.latency_ms.clone();
        cluster.labels.insert(name.to_owned(), label);
        cluster.pods.insert(format!("app-{name}"), pod);
        cluster.history.replies.insert(name.to_owned(), vec![count / 8; 8]);
    }
    cluster
}

pub fn step(name: &str, clusters: Vec<Cluster>) -> Step {
    Step {
        name: name.to_owned(),
        verdict: Verdict::worst(clusters.iter().map(|cluster| cluster.verdict)),
        started_at: Some(at(0.0)),
        duration_ms: 8000.0,
        confidence: Some(0.99),
        clusters,
        ..Step::default()
    }
}

pub fn report(prober: &str, steps: Vec<Step>) -> Report {
    let verdict = Verdict::worst(steps.iter().map(|step| step.verdict));
    Report {
        schema_version: SCHEMA_VERSION,
        verdict,
        exit_code: Some(verdict.exit_code()),
        rollcheck_version: "0.1.0".to_owned(),
        prober: prober.to_owned(),
        steps,
        ..Report::default()
    }
}

fn wave() -> Cluster {
    cluster("member1", &[("v1", 984, 2.0 / 3.0), ("v2", 496, 1.0 / 3.0)])
}

pub fn passing() -> Report {
    report("ci-1", vec![step("check", vec![wave(), cluster("member2", &[("v1", 1480, 1.0)])])])
}

/// A baseline, then a step in which member2 drops requests and member3 has the wrong split.
pub fn failing() -> Report {
    let event = |offset_ms, cluster: Option<&str>, what| Event {
        at: at(offset_ms),
        offset_ms,
        cluster: cluster.map(str::to_owned),
        what,
    };
    let last_reply = |pod: &str| EventKind::PodLast { pod: pod.to_owned(), label: "v1".to_owned() };
    let kinds = [("status".to_owned(), 3)].into();
    let burst =
        EventKind::Errors { count: 3, duration_ms: 400.0, kinds, sample: "502 Bad Gateway".to_owned() };
    let mut wave = step("wave", vec![wave(), dropping_requests(), skewed()]);
    wave.command = Some(command("kubectl apply -f wave.yaml", 0));
    wave.timeline = vec![
        event(10.0, Some("member2"), EventKind::LabelFirst { label: "v1".to_owned() }),
        event(1000.0, None, EventKind::CommandStarted),
        event(1300.0, None, EventKind::CommandEnded { exit_code: 0 }),
        event(2000.0, Some("member2"), last_reply("app-drained")),
        event(2500.0, Some("member1"), EventKind::LabelFirst { label: "v2".to_owned() }),
        event(4010.0, Some("member2"), last_reply("app-5d8f7")),
        event(4210.0, Some("member2"), burst),
        event(7990.0, Some("member2"), EventKind::LabelLast { label: "v1".to_owned() }),
    ];
    Report {
        skipped_steps: vec!["promote".to_owned()],
        on_failure: Some(command("kubectl delete -f wave.yaml", 0)),
        ..report("ci-2", vec![step("baseline", vec![cluster("member1", &[("v1", 760, 1.0)])]), wave])
    }
}

fn command(line: &str, exit_code: i32) -> Command {
    Command { line: line.to_owned(), exit_code: Some(exit_code), ..Command::default() }
}

/// [`failing`], but with a failed command, and a rollback that cures one of two requests.
pub fn rolled_back() -> Report {
    let mut report = failing();
    let last_lines = vec!["Error: UPGRADE FAILED".to_owned(), "  timed out".to_owned()];
    report.steps[1].command = Some(Command { last_lines, ..command("helm upgrade shop", 1) });
    let cart = Cluster { name: "eu/cart".to_owned(), ..dropping_requests() };
    report.rollback = Some(Rollback {
        command: command("helm rollback shop", 0),
        started_at: Some(at(8000.0)),
        duration_ms: 8000.0,
        clusters: vec![cluster("eu/home", &[("v1", 800, 1.0)]), cart],
        ..Rollback::default()
    });
    report
}

fn dropping_requests() -> Cluster {
    let detail = "502 Bad Gateway".to_owned();
    let mut cluster = Cluster {
        verdict: Verdict::Fail,
        reasons: vec!["3 x 502 in 0.4s, first at 10:41:14.210Z".to_owned()],
        hints: vec![Hint {
            cause: "no_draining".to_owned(),
            message: "add a preStop sleep".to_owned(),
            patch: None,
        }],
        requests: 1480,
        errors: 3,
        errors_by_kind: [("status".to_owned(), 3)].into(),
        errors_by_status: [("502".to_owned(), 3)].into(),
        error_examples: vec![ErrorExample {
            at: Some(at(4210.0)),
            kind: "status".to_owned(),
            status: Some(502),
            detail,
        }],
        ..cluster("member2", &[("v1", 1477, 1.0)])
    };
    cluster.history.errors[4] = 3;
    cluster
}

fn skewed() -> Cluster {
    let replica = |name: &str, label: &str, ready| Replica {
        name: name.to_owned(),
        label: Some(label.to_owned()),
        ready,
        terminating: false,
    };
    Cluster {
        verdict: Verdict::Fail,
        reasons: vec!["v2 has 10.0% of the traffic, not 50.0%".to_owned()],
        warnings: vec!["the expected split held before the command ran".to_owned()],
        replicas: Some(vec![
            replica("app-v1", "v1", true),
            replica("app-v2", "v2", true),
            replica("app-new", "v2", false),
        ]),
        stretches: vec![Stretch {
            duration_ms: 2500.0,
            ready: [("v1".to_owned(), 1)].into(),
            ..Stretch::default()
        }],
        ..cluster("member3", &[("v1", 720, 0.5), ("v2", 80, 0.5)])
    }
}

/// [`rolled_back`] with [`HOSTILE`] in every text that a server or a user supplies.
pub fn hostile() -> Report {
    fn spoil(key: &str, value: &mut Value) {
        const MAPS: [&str; 7] =
            ["labels", "pods", "replies", "ready", "kinds", "errors_by_kind", "errors_by_status"];
        match value {
            Value::String(text)
                if !["verdict", "coverage", "event", "at"].contains(&key) && !key.ends_with("_at") =>
            {
                text.insert_str(0, HOSTILE);
            }
            Value::Array(items) => items.iter_mut().for_each(|item| spoil(key, item)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, field)| spoil(key, field));
                if MAPS.contains(&key) {
                    *fields = fields
                        .iter()
                        .map(|(key, field)| (format!("{HOSTILE}{key}"), field.clone()))
                        .collect();
                }
            }
            _ => {}
        }
    }
    let probers = vec![Prober::default()];
    let mut json = serde_json::to_value(Report { probers, ..rolled_back() }).unwrap();
    spoil("", &mut json);
    serde_json::from_value(json).unwrap()
}

/// [`rolled_back`] with numbers at the edges of their types, and lists cut short, all at random.
pub fn absurd(seed: u64) -> Report {
    fn spoil(key: &str, value: &mut Value, random: &mut fastrand::Rng) {
        let is_narrow = ["schema_version", "exit_code", "status"].contains(&key);
        match value {
            Value::Number(_) if is_narrow || random.bool() => {}
            Value::Number(number) if number.is_f64() => {
                *value = random.choice([0.0, -1.0, 1e-300, 1e18, f64::MAX, f64::MIN]).into();
            }
            Value::Number(_) => *value = random.choice([0, u64::MAX / 2, u64::MAX]).into(),
            Value::Array(buckets) if key == "histogram_us" => {
                for bucket in buckets {
                    bucket[0] = random.choice([0, 1200, u32::MAX]).into();
                    spoil(key, &mut bucket[1], random);
                }
            }
            Value::Array(items) => {
                if !["interval", "steps"].contains(&key) && random.u8(..8) == 0 {
                    items.truncate(random.usize(..2));
                }
                items.iter_mut().for_each(|item| spoil(key, item, random));
            }
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| spoil(key, field, random)),
            Value::String(_) if key.ends_with("_at") || key == "at" => {
                *value = random.choice([Timestamp::MIN, at(0.0), Timestamp::MAX]).unwrap().to_string().into();
            }
            _ => {}
        }
    }
    let mut json = serde_json::to_value(Report { prober: seed.to_string(), ..rolled_back() }).unwrap();
    spoil("", &mut json, &mut fastrand::Rng::with_seed(seed));
    serde_json::from_value(json).unwrap()
}
