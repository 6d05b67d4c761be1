//! A workload's own settings: its annotations, and its entry under `workloads`.

use super::*;
use crate::model::wording::some_of;

/// Like [`routed`], and the Deployment is the template of a Rollout.
fn released_by_argo(name: &str, rollout: &str) -> Vec<Value> {
    let mut objects = routed(name, |_| {});
    objects.push(json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Rollout",
        "metadata": {"name": rollout},
        "spec": {"workloadRef": {"kind": "Deployment", "name": name}, "strategy": {"canary": {}}},
    }));
    objects
}

#[test]
fn credentials_go_only_where_they_were_aimed() {
    let objects = [routed("web", |_| {}), routed("other", |_| {})];
    for flags in [
        "-H 'X-Key: secret'",
        "--cert a.pem",
        "--bearer-file token",
        "--path /?key=secret",
        "-c prod=http://a:secret@192.0.2.1",
    ] {
        assert!(refusal(&format!("--all {flags}"), &objects).contains("would go to every host"), "{flags}");
    }
    let with_a_key = |run: Run| {
        let targets =
            run.plan.targets.iter().filter(|target| target.is_probed() && !target.request.headers.is_empty());
        Vec::from_iter(targets.map(|target| target.name() + " " + target.cluster.url.host.as_str()))
    };
    let aimed = ["prod/shop/deployment/web web.test"];
    assert_eq!(with_a_key(run("--all --host web.test -H 'X-Key: secret'", &objects)), aimed);
    let mut namesake = routed("web", |_| {});
    namesake.iter_mut().for_each(|object| object["metadata"]["namespace"] = json!("eu"));
    namesake[4]["spec"]["rules"][0]["host"] = json!("eu.test");
    let file = "workloads: {deploy/web: {header: 'X-Key: secret'}}";
    let run = started("-A", file, &[objects.concat(), namesake]).unwrap();
    assert_eq!((run.plan.targets.len(), &*run.plan.secrets.hide("secret") == "secret"), (3, false));
    assert_eq!(with_a_key(run), aimed);
}

#[test]
fn flags_and_the_file_win_over_annotations_and_a_bad_one_is_its_own_fault() {
    let objects = [
        annotated("a", "rollcheck/path", "/a"),
        annotated("b", "rollcheck/path", "/b"),
        annotated("c", "rollcheck/path", "http://elsewhere.test/"),
        annotated("d", "rollcheck/host", "elsewhere.test"),
        annotated("e", "rollcheck/max-error-rate", "1%"),
    ];
    let run = started("--all", "workloads: {deploy/b: {path: /file, max_error_rate: 2%}}", &objects).unwrap();
    let (targets, terms) =
        (run.targets(), Vec::from_iter(run.plan.targets.iter().map(|target| &target.terms)));
    assert_eq!(targets[..2], ["a a.test/a", "b b.test/file"]);
    assert!(targets[2].contains("rollcheck/path is wrong") && targets[3].contains("rollcheck/host is wrong"));
    assert_eq!(
        Vec::from_iter(terms.iter().map(|own| (
            own.annotations.len(),
            own.max_error_rate,
            own.fault.is_some()
        ))),
        [(1, None, false), (0, Some(0.02), false), (0, None, true), (0, None, true), (1, Some(0.01), false)]
    );
    assert_eq!(self::run("--all --max-error-rate 3%", &objects).plan.targets[4].terms.max_error_rate, None);
}

#[test]
fn an_entry_is_missing_until_its_workload_exists_selected_or_not() {
    let front = routed("web", |own| own["metadata"]["labels"]["tier"] = json!("front"));
    let file = "workloads: {deploy/web: {}, deploy/api: {}, deploy/wbe: {}, deploy/new: {}, \
                sts/old: {skip: true}, eu/deploy/far: {}}";
    let mut run = started("-l tier=front", file, &[front, routed("api", |_| {})]).unwrap();
    let subjects = |run: &Run| Vec::from_iter(run.set.left_out().into_iter().map(|own| own.subject));
    let missing = |name: &str| Unjudged::Missing(MissingEntry { name: name.to_owned(), similar: [].into() });
    assert_eq!(subjects(&run), [missing("deploy/wbe"), missing("deploy/new")]);
    run.receive(app("new").map(Event::Apply));
    run.receive([Event::Delete(app("new")[0].clone())]);
    assert_eq!(subjects(&run), [missing("deploy/wbe")]);
}

#[test]
fn a_missing_entry_knows_the_workloads_that_it_may_have_been_meant_for() {
    let objects = ["web", "shop-cart", "shop-search", "db"].map(|name| app(name).to_vec());
    for (entries, expected) in [
        ("deploy/wbe", "shop/deployment/web"),
        ("sts/web", "shop/deployment/web"),
        ("deploy/cart", "shop/deployment/shop-cart"),
        ("deploy/shop-web", "shop/deployment/web"),
        ("shpo/deploy/web", "shop/deployment/web"),
        ("blog/deploy/web", ""),
        ("deploy/shop-serach", "shop/deployment/shop-search"),
        ("deploy/shop-mail", ""),
        ("deploy/web-admin", ""),
        ("deploy/dc", ""),
        ("deploy/wbe, deploy/web", ""),
    ] {
        let run = started("--all", &format!("workloads: [{entries}]"), &objects).unwrap();
        assert_eq!(some_of(&run.set.missing[0].similar), expected, "{entries}");
    }
}

#[test]
fn an_entry_in_a_namespace_that_is_not_listed_is_missing_only_beside_a_similar_workload() {
    let mut namesake = app("web").to_vec();
    namesake.iter_mut().for_each(|object| object["metadata"]["namespace"] = json!("shop2"));
    for (entry, is_missing) in
        [("shpo/deploy/web", true), ("shop2/deploy/web", false), ("blog/deploy/web", false)]
    {
        let mut run = started("--all", &format!("workloads: [{entry}]"), &[namesake.clone()]).unwrap();
        assert_eq!(run.set.left_out(), [], "{entry}");
        run.receive(app("web").map(Event::Apply));
        assert_eq!(run.set.left_out().len(), usize::from(is_missing), "{entry}");
    }
}

#[test]
fn settings_for_another_part_of_a_release_are_neither_dropped_nor_passed_on() {
    let mut flagger = [routed("web", |_| {}), app("web-primary")[..1].to_vec()].concat();
    flagger[5]["metadata"]["ownerReferences"] = json!([{"kind": "Canary", "name": "web"}]);
    flagger.push(json!({
        "apiVersion": "flagger.app/v1beta1",
        "kind": "Canary",
        "metadata": {"name": "web"},
        "spec": {"targetRef": {"kind": "Deployment", "name": "web"}},
    }));
    let argo = released_by_argo("web", "release");
    for (flags, entry, objects) in [
        ("--all", "deploy/web", &argo),
        ("-w rollout/release", "deploy/web", &argo),
        ("-w deploy/web", "rollout/release", &argo),
        ("--all", "deploy/web-primary", &flagger),
    ] {
        let file = format!("workloads: {{{entry}: {{header: 'X-Key: secret'}}}}");
        let run = started(flags, &file, std::slice::from_ref(objects)).unwrap();
        assert!(run.fault().is_some_and(|fault| fault.contains("move its settings")), "{flags} with {entry}");
        assert!(run.plan.targets.iter().all(|target| !target.is_probed()));
    }
    let start = |entries: &str| {
        started("--all", &format!("workloads: {{{entries}}}"), std::slice::from_ref(&argo)).unwrap()
    };
    assert!(start("rollout/release: {path: /a}, deploy/web: {max_error_rate: 2%}").fault().is_some());
    for harmless in ["deploy/web: {}", "deploy/web: {skip: true, path: /a}"] {
        assert_eq!(start(harmless).targets(), ["release web.test/"]);
    }
    assert_eq!(some_of(&start("deploy/wbe: {}").set.missing[0].similar), "shop/rollout/release");
}

#[test]
fn the_right_to_list_rollouts_is_enough_to_find_one() {
    let objects = [released_by_argo("template", "api"), routed("shop-api", |_| {})];
    assert_eq!(run("-w rollout/api -w deploy/shop-api", &objects).targets().len(), 2);
    assert!(started("-w deploy/shop-api", "workloads: [rollout/api]", &objects).is_ok());
}

#[test]
fn a_typed_workload_is_refused_beside_an_entry_that_misspells_it() {
    let objects = [routed("web", |_| {}), routed("web2", |_| {})];
    let start = |entries: &str| started("-w deploy/web", &format!("workloads: [{entries}]"), &objects);
    let refusal = start("deploy/wbe").map(drop).unwrap_err().to_string();
    assert!(
        refusal.contains("deploy/wbe") && refusal.contains("give shop/deployment/web an entry"),
        "{refusal}"
    );
    for entries in ["deploy/web2", "deploy/other", "deploy/wbe, deploy/web"] {
        assert_eq!(start(entries).unwrap().set.left_out(), [], "{entries}");
    }
}

#[test]
fn without_a_set_the_file_lists_the_workloads() {
    let objects = [routed("a", |_| {}), routed("b", |_| {}), routed("c", |_| {})];
    let run =
        started("", "workloads: {deploy/a: {path: /x}, deploy/b: {}, deploy/c: {skip: true}}", &objects)
            .unwrap();
    assert_eq!(run.targets(), ["a a.test/x", "b b.test/"]);
    assert!(
        run.plan.targets.iter().all(|target| !target.terms.deploys_anyway && target.load.idle_rate.is_none())
    );
}
