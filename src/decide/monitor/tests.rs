use super::*;
use crate::config::tests::plan;
use crate::model::failure::Kind;
use crate::model::replica::Replica;
use crate::model::verdict::Verdict::{self, Fail, Inconclusive, Pass};
use crate::simulation::{Api, Served, World};

/// The cluster's report at each of the given seconds.
fn snapshots<const N: usize>(
    yaml: &str,
    api: Option<Api<'_>>,
    script: impl FnMut(f64, f64) -> Served,
    seconds: [u64; N],
) -> [report::Cluster; N] {
    let plan = plan(&format!("{{clusters: {{a: 1}}, steps: [name: a], {yaml}}}"));
    let (mut monitor, mut world) =
        (Monitor::new(&plan, Epoch::default()), World::new(&plan, vec![Box::new(script)], 1));
    world.api = api;
    seconds.map(|second| {
        while world.now.elapsed().as_secs() < second {
            world.tick(&mut monitor);
        }
        monitor.snapshot(world.now).remove(0)
    })
}

fn verdicts<const N: usize>(
    yaml: &str,
    api: Option<Api<'_>>,
    script: impl FnMut(f64, f64) -> Served,
    seconds: [u64; N],
) -> [Verdict; N] {
    snapshots(yaml, api, script, seconds).map(|cluster| cluster.verdict)
}

#[test]
fn an_error_counts_for_the_whole_window_and_then_expires() {
    let script =
        |time, _| if (20.0..20.2).contains(&time) { Served::failed(Kind::Reset) } else { Served::by("v1") };
    assert_eq!(verdicts("", None, script, [5, 15, 21, 80, 83]), [Inconclusive, Pass, Fail, Fail, Pass]);
}

#[test]
fn a_pass_ends_soon_after_the_replies_do() {
    let script = |time, _| Served {
        latency: Duration::from_secs(if time < 30.0 { 0 } else { 999 }),
        ..Served::by("v1")
    };
    assert_eq!(
        verdicts("expect: v1, request_timeout: 1h", None, script, [30, 34, 200]),
        [Pass, Inconclusive, Inconclusive]
    );
}

#[test]
fn a_window_that_only_averages_to_the_expected_split_does_not_pass() {
    let script = |time, _| Served::by(if time < 100.0 { "v1" } else { "v2" });
    assert_eq!(verdicts("expect: 'v1=4,v2=2'", None, script, [120]), [Fail]);
}

#[test]
fn ready_pods_are_judged_from_their_last_change_and_not_while_the_api_is_silent() {
    let label = |time: f64| if time < 30.0 { "v1" } else { "v2" };
    let api = |now: Moment| {
        let name = label(now.as_secs());
        let pod = Replica { name: name.into(), label: Some(name.into()), ready: true, ..Replica::default() };
        if now.elapsed().as_secs() < 60 {
            vec![ClusterEvent::Pods(vec![pod]), ClusterEvent::Confirmed(now)]
        } else {
            Vec::new()
        }
    };
    let seen =
        verdicts("service: app", Some(&api), |time, _| Served::by(label(time - 2.0)), [29, 33, 55, 65]);
    assert_eq!(seen, [Pass, Inconclusive, Pass, Inconclusive]);
}

#[test]
fn a_split_that_jumps_across_the_band_never_passes() {
    let script =
        |time, random| Served::by(if random < if time < 60.0 { 0.1 } else { 0.3 } { "v2" } else { "v1" });
    let seen =
        verdicts("expect: 'v2=20%,*=80%'", None, script, std::array::from_fn::<_, 130, _>(|at| at as u64));
    assert!(!seen.contains(&Pass), "{seen:?}");
}

#[test]
fn samples_that_a_slow_request_holds_back_end_a_pass() {
    let mut slow_ones = 4;
    let script = |time, random| {
        let is_slow = time > 50.0 && slow_ones > 0;
        slow_ones -= u32::from(is_slow);
        let label = if time < 51.0 && random < 0.5 { "v2" } else { "v1" };
        Served { latency: Duration::from_millis(if is_slow { 30_000 } else { 2 }), ..Served::by(label) }
    };
    assert_eq!(
        verdicts("expect: 'v1=1,v2=1', request_timeout: 40s", None, script, [49, 58]),
        [Pass, Inconclusive]
    );
}

#[test]
fn a_new_label_on_every_reply_never_passes() {
    let script = |_, random: f64| Served::by(random.to_string().leak());
    assert_eq!(verdicts("", None, script, [11, 70]), [Inconclusive; 2]);
}

#[test]
fn tolerated_errors_do_not_pass_a_cluster_that_has_gone_down() {
    let script = |time, _| if time < 20.0 { Served::by("v1") } else { Served::failed(Kind::Status) };
    assert_eq!(verdicts("allow_error: status", None, script, [19, 21, 31]), [Pass, Inconclusive, Fail]);
}

#[test]
fn an_outage_and_its_hint_are_shown_until_they_have_left_the_window() {
    let script = |time, _| match time {
        ..20.0 => Served::by("v1"),
        ..25.0 => Served::failed(Kind::Status),
        _ => Served::by("v2"),
    };
    let [during, after, later] = snapshots("", None, script, [23, 40, 90]);
    assert!((2900.0..3100.0).contains(&during.longest_outage_ms));
    assert!((5000.0..5150.0).contains(&after.longest_outage_ms) && after.hints[0].cause == "total_gap");
    assert!(later.longest_outage_ms == 0.0 && later.hints.is_empty());
}
