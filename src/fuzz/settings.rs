//! What is typed: splits, addresses, durations, label paths and scenario files.

use std::path::Path;

use super::{fuzz, mutation};
use crate::config::options::{self, OptionSpec};
use crate::config::tests::flags;
use crate::config::{Scenario, Settings, Steps, compile};
use crate::decide::feasibility;
use crate::decide::gate::Gate;
use crate::model::headers::Headers;
use crate::model::label::Source;
use crate::model::limits;
use crate::model::plan::Plan;
use crate::model::time::Epoch;
use crate::simulation::{Served, World};

const CASES: usize = 1000;

fn fuzz_text(cases: usize, seeds: &[&str], words: &str, check: impl Fn(&str) -> Result<String, String>) {
    let seeds = seeds.iter().map(|&seed| seed.to_owned()).collect();
    fuzz(cases, seeds, mutation::of_text(words), |text| check(text));
}

fn compiled(flags: &Settings, yaml: &str) -> Result<Plan, String> {
    let scenario = Scenario::parse(yaml, Path::new("s.yaml")).map_err(|error| error.to_string())?;
    compile(flags, scenario, Steps::FromFile).map_err(|error| error.to_string())
}

/// Sets `insecure`, because loading certificates would take most of the time.
fn with_flag(option: &'static OptionSpec, value: &str) -> Result<Plan, String> {
    compiled(&flags(&[(option, value)]), "{insecure: true, clusters: {eu: 1}, steps: [name: a]}")
}

#[test]
fn a_split_adds_up_and_can_be_typed_as_it_is_shown() {
    let seeds = [
        "v2",
        "v1=4,v2=2",
        "eu:v1=90%,v2=10%",
        "v2=0.5%",
        r#""* "=1," a"=2"#,
        "v2=20%,*=80%",
        r#""a:b,c=""d"""=1,"*"=2"#,
    ];
    fuzz_text(CASES, &seeds, r#"v1 eu: *: *=1 ,v3=1 =0 =0% 33.3% "*" " ""#, |text| {
        let Some(split) = with_flag(&options::EXPECT, text)?.targets[0].splits[0].clone() else {
            return Ok("any".to_owned());
        };
        assert!((split.served().map(|(_, share)| share).sum::<f64>() - 1.0).abs() < 1e-9, "{split:?}");
        let again = with_flag(&options::EXPECT, &split.to_string()).unwrap().targets[0].splits[0].clone();
        let served =
            |split: &crate::model::split::Split| format!("{:.9?}", split.served().collect::<Vec<_>>());
        // A lone `*` with a count is shown as `*`, which allows the same traffic.
        assert!(
            again.map_or(split.to_string() == "*", |again| served(&again) == served(&split)),
            "{split:?}"
        );
        Ok(split.to_string())
    });
}

#[test]
fn an_address_is_shown_as_the_same_place_and_without_its_password() {
    let seeds =
        ["8090", "a.test:81/é x", "[::1]:80", "https://ann:hunter2@a.test/b?k=v#top", "http://10.0.0.1:8/"];
    fuzz_text(
        CASES,
        &seeds,
        "http:// https:// ws:// :// [::1] [ ] %25 %2f %zz :80 :0 .. xn--a localhost",
        |text| {
            let target_of = |text: &str| {
                with_flag(&options::CLUSTER, &format!("a={text}"))
                    .map(|plan| plan.targets[0].cluster.url.clone())
            };
            let outcome = target_of(text);
            let shown = outcome.as_ref().map_or_else(String::clone, ToString::to_string);
            assert!(
                !(text.starts_with("https://ann:hunter2@")
                    && text.matches("hunter2").count() == 1
                    && shown.contains("hunter2"))
            );
            let (url, again) = (outcome?, target_of(&shown).unwrap());
            assert!(url.port > 0 && !url.dial.is_empty());
            assert_eq!(
                (again.tls, &again.dial, again.port, again.path.path()),
                (url.tls, &url.dial, url.port, url.path.path())
            );
            Ok(shown)
        },
    );
}

#[test]
fn a_duration_is_within_its_limit_and_never_hides_a_sign() {
    let seeds = ["90s", "1m30s", "1.5h", "1 minute 30 secs", "250ms", "0", "PT1M"];
    fuzz_text(CASES, &seeds, "ns us µs ms s m h d w y ago PT 01:02:03 8784h 9223372036854775807s", |text| {
        let duration = with_flag(&options::DURATION, text)?.steps[0].duration;
        assert!(duration <= limits::DURATION);
        assert!(duration.is_zero() || !(text.trim_start().starts_with('-') || text.contains("ago")));
        let again = with_flag(&options::DURATION, &format!("{}ns", duration.as_nanos())).unwrap();
        assert_eq!(again.steps[0].duration, duration);
        Ok(format!("{duration:?}"))
    });
}

#[test]
fn a_label_source_reads_any_reply_and_can_be_typed_as_it_is_shown() {
    let seeds = [
        "json:build.version",
        "json:/a~1b/0",
        "json:/a.b/",
        "json:/$/a",
        "json:$.a.0",
        "header:x-version",
        r"regex:v=(\w+)",
        "body",
    ];
    let bodies: [&[u8]; 4] =
        [br#"{"build": {"version": 1.10}, "a/b": ["x"], "a": [null], "": {}}"#, b"[[[", b"v=\xff2", b""];
    fuzz_text(CASES, &seeds, "json: header: regex: ~0 ~1 $. /a .b (?i) (a)|(b) a{9} auto none", |text| {
        let reader_of =
            |text: &str| with_flag(&options::LABEL, text).map(|plan| plan.targets[0].request.reader.clone());
        let (reader, headers) = (reader_of(text)?, Headers::default());
        let (label, again) = (&reader.label, reader_of(&reader.label.to_string()).unwrap().label);
        if let Source::Json(path) = label {
            assert!(matches!(&again, Source::Json(same) if same == path), "{path:?} is shown as {label}");
        }
        Ok(format!("{label} {:?}", bodies.map(|body| reader.read(&headers, body).0.is_some())))
    });
}

#[test]
fn a_scenario_that_is_accepted_can_be_estimated_and_played() {
    let seeds = [
        include_str!("../../tests/fixtures/scenarios/version-1.yaml"),
        "clusters: {a: 1, b: 2}\nrate: 100\nconnect_rate: 100\nconnections: 8\nrequest_timeout: 2s\nconfidence: 99%\n\
         steps:\n- expect: {v1: 4, v2: 2}\n  tolerance: 5pp\n  max_errors: 3\n  max_outage: 1s\n  duration: 0s\n",
        "clusters: {a: 1}\nbaseline: v1\nmax_slowdown: p90=25%+5ms\nmax_latency: {p99: 300ms, max: 1s}\n\
         max_error_rate: 0.5%\nsteps:\n- &s {expect: 'v2=10%', settle: 1m, timeout: 5m}\n- *s\n",
    ];
    let words =
        "${A:-1} ${ $$ &a *a <<: !!str --- | >- null ~ true 1ns 8784h max p100 p1e-9 1e-300% 0.001 1000000";
    fuzz_text(CASES / 4, &seeds, words, |yaml| {
        let plan = compiled(&flags(&[(&options::INSECURE, "true")]), yaml)?;
        let warnings = feasibility::of_steps(&plan);
        if plan.targets.iter().all(|target| target.load.rate.is_some_and(|rate| rate <= 1000.0)) {
            let backend = |_| Box::new(|_, random| Served::by(if random < 0.3 { "v2" } else { "v1" })) as _;
            let mut world = World::new(&plan, plan.targets.iter().map(backend).collect(), 1);
            let mut gate = Gate::new(&plan, Epoch::default());
            for _ in 0..3 {
                world.tick(&mut gate);
                gate.advance(world.now);
            }
            crate::render::text(&gate.finish(world.now));
        }
        Ok(warnings.join(" "))
    });
}
