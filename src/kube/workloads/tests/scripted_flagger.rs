//! Whole releases by Flagger, scripted from the source of its 1.44. It ticks every 30 s.

use serde_json::json;

use super::flagger::{canary, primary};
use super::objects::{counts, deployment, deployment_pod};
use super::script::{Scene, assert_ends, hook, in_state, ingress, release, seconds, service_with_slice};
use super::*;
use crate::model::verdict::Verdict;
use crate::report::RolloutState;

const NGINX: &str = "nginx.ingress.kubernetes.io";

/// The pods of the primary and of the target, whose template is `v2` from the third second on.
fn scene(at: u64, canary: Value, weight: u64, [primary_pods, target_pods]: [&str; 2]) -> Scene {
    let of = |owner, words: &str| -> Vec<Value> {
        words.split_terminator(' ').map(|word| in_state(deployment_pod(owner, &word[..2]), word)).collect()
    };
    let pods = [of("web-primary", primary_pods), of("web", target_pods)].concat();
    let services = [("web", "web-primary"), ("web-primary", "web-primary"), ("web-canary", "web")];
    let services =
        services.into_iter().flat_map(|(name, app)| service_with_slice(name, json!({"app": app}), &pods));
    let (replicas, ready) = (u64::from(matches!(target_pods, "v2" | "v2?")), u64::from(target_pods == "v2"));
    let target = match canary["status"]["phase"] == "Succeeded" && at == 0 {
        true => deployment("web", 1, "v1", 0, 0),
        false => with(
            deployment("web", 2, "v2", replicas, 3),
            json!({"status": counts(replicas, replicas, ready)}),
        ),
    };
    let primary = match primary_pods {
        "v1" => primary(1, "v1"),
        "v1 v2?" => with(primary(2, "v2"), json!({"status": counts(2, 1, 1)})),
        _ => primary(2, "v2"),
    };
    let annotations = json!({
        format!("{NGINX}/canary"): "true", format!("{NGINX}/canary-weight"): weight.to_string(),
        format!("{NGINX}/canary-by-header"): "x-canary",
    });
    let routes = [ingress("web", json!({})), ingress("web-canary", annotations)];
    let objects = services.chain(routes).chain([canary, target, primary]).chain(pods.clone()).collect();
    Scene { at, objects, share: if primary_pods.ends_with("v2") { 1.0 } else { weight as f64 / 100.0 } }
}

fn analysing(at: u64, weight: u64, pod: &str) -> Scene {
    scene(at, canary("Progressing", 30, json!({"canaryWeight": weight})), weight, ["v1", pod])
}

fn until_the_last_weight() -> Vec<Scene> {
    let idle = |at| scene(at, canary("Succeeded", 1, json!({})), 0, ["v1", ""]);
    vec![
        idle(0),
        idle(3),
        analysing(30, 0, "v2?"),
        analysing(35, 0, "v2"),
        analysing(60, 20, "v2"),
        analysing(90, 50, "v2"),
    ]
}

fn promoted() -> Vec<Scene> {
    let mut scenes = until_the_last_weight();
    let promoting = || canary("Promoting", 120, json!({"canaryWeight": 50}));
    scenes.extend([
        scene(120, promoting(), 50, ["v1 v2?", "v2"]),
        scene(125, promoting(), 50, ["v1x v2", "v2"]),
        scene(130, promoting(), 50, ["v2", "v2"]),
        scene(150, canary("Finalising", 150, json!({})), 0, ["v2", "v2"]),
        scene(180, canary("Succeeded", 180, json!({})), 0, ["v2", "v2x"]),
        scene(185, canary("Succeeded", 180, json!({})), 0, ["v2", ""]),
    ]);
    scenes
}

#[test]
fn a_release_is_followed_from_before_flagger_notices_it_until_the_canary_has_gone() {
    let report = release("-w deploy/web --settle 20s --timeout 10s", &promoted());
    let cluster = assert_ends(&report, 0, "");
    assert_eq!((cluster.rollout.as_ref().unwrap().state, seconds(&report)), (RolloutState::Complete, 190));
    let shifts: Vec<_> = cluster.shifts.iter().map(|shift| (shift.expected["v2"], shift.verdict)).collect();
    assert_eq!(shifts[..2], [(0.2, Verdict::Pass), (0.5, Verdict::Pass)]);
}

#[test]
fn a_return_to_an_earlier_template_is_followed_though_kubernetes_notes_no_time_for_it() {
    let mut scenes = promoted();
    let target = scenes[1].objects.iter_mut().find(|own| own["kind"] == "Deployment").unwrap();
    target["status"]["conditions"] = deployment("web", 1, "v1", 0, 0)["status"]["conditions"].take();
    let report = release("-w deploy/web", &scenes);
    assert_ends(&report, 0, "");
    assert_eq!(seconds(&report), 190);
    assert_ends(&release("-w deploy/web", &scenes[..2]), 3, "Flagger has not begun");
}

#[test]
fn a_weight_that_takes_no_effect_fails_though_flagger_promotes_the_release() {
    // Traffic stays at the weight before, when Flagger sets 20% and when it sets 50%.
    for (at, share) in [(60, 0.0), (90, 0.2)] {
        let mut scenes = promoted();
        scenes.iter_mut().find(|scene| scene.at == at).unwrap().share = share;
        let report = release("-w deploy/web --max-convergence 10s", &scenes);
        assert_ends(&report, 1, "follow the weights of");
        assert!((at + 10..at + 30).contains(&seconds(&report)), "{}", seconds(&report));
    }
}

#[test]
fn a_rollback_fails_at_once() {
    let mut scenes = until_the_last_weight();
    scenes.push(scene(120, canary("Failed", 120, json!({})), 0, ["v1", "v2x"]));
    let report = release("-w deploy/web", &scenes);
    let cluster = assert_ends(&report, 1, "Flagger rolled it back");
    assert_eq!(cluster.rollout.as_ref().unwrap().state, RolloutState::Aborted);
    assert!(seconds(&report) < 123, "{}", seconds(&report));
}

#[test]
fn a_gate_that_never_opens_is_inconclusive() {
    let mut scenes = until_the_last_weight();
    assert_ends(&release("-w deploy/web --settle 10s", &scenes[..2]), 3, "Flagger has not begun");
    scenes.push(scene(120, canary("WaitingPromotion", 120, json!({})), 50, ["v1", "v2"]));
    assert_ends(&release("-w deploy/web --settle 10s", &scenes), 3, "confirm-promotion");
}

#[test]
fn a_hook_passes_only_a_canary_that_probes_reach_once_it_has_traffic() {
    let matches = json!({"spec": {"analysis": {"match": [{"headers": {"x-canary": {"exact": "always"}}}]}}});
    let ab = scene(0, with(canary("Progressing", 0, json!({"iterations": 1})), matches), 0, ["v1", "v2"]);
    for flags in ["--route canary/web", "-w deploy/web"] {
        let ask = |more: &str, scene| hook(&format!("{flags} {more}"), scene, ["shop", "web"]).unwrap();
        for scene in [analysing(0, 0, "v2"), analysing(0, 20, "v2")] {
            let answer = ask("", scene);
            assert_eq!(answer.verdict, Verdict::Pass, "{flags}: {:?}", answer.reasons);
        }
        let unreached = ask("", ab.clone());
        assert_eq!(unreached.verdict, Verdict::Inconclusive);
        assert!(unreached.reasons[0].ends_with("-H 'x-canary: always'"), "{:?}", unreached.reasons);
        let reached = ask("-H 'x-canary: always'", Scene { share: 1.0, ..ab.clone() });
        assert_eq!(reached.verdict, Verdict::Pass, "{flags}: {:?}", reached.reasons);
    }
}

#[test]
fn a_hook_of_another_canary_gets_no_verdict() {
    for other in [["billing", "payments"], ["billing", "web"], ["shop", "payments"]] {
        let refusal = hook("--route canary/web", analysing(0, 20, "v2"), other).unwrap_err();
        assert!(refusal.contains("shop/canary/web"), "{refusal}");
    }
}
