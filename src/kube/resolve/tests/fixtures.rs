//! Resolves each cluster in `tests/fixtures/clusters`. A file's first document has its cases, and the others are
//! its objects. `FIXTURE=TEXT` picks the files with that text in their names.

use std::fs;

use serde::Deserialize;
use serde_json::Value;

use super::{app, described, resolved, weighed};
use crate::kube::cache::Snapshot;
use crate::kube::resolve::Cause;
use crate::model::plan::TargetSpec;
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    cases: Vec<Case>,
    /// App names. Each adds the objects of [`app`], except those that the file defines itself.
    #[serde(default)]
    apps: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    flags: String,
    /// What the account may not read, as [`Snapshot::forbidding`] takes it.
    forbidden: Vec<String>,
    /// The target, as [`shown`].
    finds: Option<String>,
    /// Parts of the error, if there must be no target.
    refuses: Vec<String>,
    /// A part of each warning.
    warns: Vec<String>,
    pods: Option<Vec<String>>,
    weights: Option<Vec<String>>,
    /// `complete`, or a part of what is in the way.
    rollout: Option<String>,
    /// A part of why the pods or the route's weights cannot be followed. Without it, nothing may be amiss.
    amiss: Option<String>,
}

#[test]
fn every_cluster_resolves_as_its_file_says() {
    let (wanted, mut failures, mut cases) = (std::env::var("FIXTURE").unwrap_or_default(), Vec::new(), 0);
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/clusters")).unwrap() {
        let path = file.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if !name.contains(&wanted) {
            continue;
        }
        let documents = serde_saphyr::from_multiple::<Value>(&fs::read_to_string(&path).unwrap());
        let documents = documents.unwrap_or_else(|error| panic!("{name}: {error}"));
        let fixture = Fixture::deserialize(&documents[0]).unwrap_or_else(|error| panic!("{name}: {error}"));
        let objects = fixture.apps.iter().flat_map(|name| app(name)).chain(documents[1..].iter().cloned());
        for case in &fixture.cases {
            let snapshot =
                case.forbidden.iter().fold(Snapshot::of(objects.clone()), |own, what| own.forbidding(what));
            failures.extend(
                case.check(&snapshot).err().map(|failure| format!("{name}: {}\n  {failure}", case.flags)),
            );
            cases += 1;
        }
    }
    assert!(cases > 0 && failures.is_empty(), "\n{}", failures.join("\n"));
}

impl Case {
    fn check(&self, snapshot: &Snapshot) -> Result<(), String> {
        let (mut tracker, warnings) = match resolved(snapshot, &self.flags) {
            Ok(found) => found,
            Err(cause) => {
                let seen =
                    if let Cause::Unresolved { seen, .. } = &cause { seen.join("\n") } else { String::new() };
                let said = format!("{cause}\n{seen}");
                let is_expected =
                    !self.refuses.is_empty() && self.refuses.iter().all(|part| said.contains(part));
                return require(is_expected, "refused with", &said);
            }
        };
        let found = shown(&tracker.target);
        require(
            self.refuses.is_empty() && self.finds.as_ref().is_none_or(|own| *own == found),
            "found",
            &found,
        )?;
        let has_each = warnings.iter().zip(&self.warns).all(|(warning, part)| warning.contains(part));
        require(warnings.len() == self.warns.len() && has_each, "warned of", &warnings)?;

        snapshot.confirm(Moment::from_secs(1.0));
        let (mut pods, mut weights, mut rollout, mut amiss) = (None, None, String::new(), None);
        for event in tracker.update(snapshot) {
            match event {
                ClusterEvent::Pods(all) => pods = Some(all.iter().map(described).collect()),
                ClusterEvent::Weights(own) => {
                    weights = Some(own.backends.iter().map(weighed).collect());
                    amiss = amiss.or(own.fault.map(|fault| fault.to_string()));
                }
                ClusterEvent::Workload(status, _) => {
                    rollout = status.obstacle.map_or("complete".to_owned(), |obstacle| obstacle.to_string());
                }
                ClusterEvent::Lost(why)
                | ClusterEvent::WorkloadLost(why)
                | ClusterEvent::Diverted(Some(why)) => {
                    amiss = Some(why);
                }
                _ => {}
            }
        }
        let is_as_said =
            amiss.as_ref().zip(self.amiss.as_ref()).is_some_and(|(why, part)| why.contains(part));
        require(is_as_said || (amiss.is_none() && self.amiss.is_none()), "amiss is", &amiss)?;
        require(self.pods.is_none() || self.pods == pods, "the pods are", &pods)?;
        require(self.weights.is_none() || self.weights == weights, "the weights are", &weights)?;
        require(self.rollout.as_ref().is_none_or(|part| rollout.contains(part)), "the rollout is", &rollout)
    }
}

fn require(holds: bool, what: &str, found: &impl std::fmt::Debug) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("{what} {found:?}")) }
}

/// `GET http://192.0.2.1:80/ and 192.0.2.2 Host: shop.test, deployment/web behind service/web`
fn shown(TargetSpec { cluster, request, .. }: &TargetSpec) -> String {
    let (url, pods) = (&cluster.url, cluster.pods.as_ref().unwrap());
    let others: String = url.other_dials.iter().map(|address| format!(" and {address}")).collect();
    let workload = pods.workload.as_ref().map(|workload| format!("{workload} ")).unwrap_or_default();
    let front =
        pods.route.as_ref().map_or(format!("service/{}", pods.service), |route| route.followed.to_string());
    format!("{} {url}{others} Host: {}, {workload}behind {front}", request.method, url.host)
}
