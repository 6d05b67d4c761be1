//! Plans for the tests of `serve`.

use std::sync::Arc;

use crate::config::tests::plan;
use crate::model::plan::{Plan, TargetId, TargetSpec, Terms, Workload, WorkloadKind};

/// The plan of a set with a Deployment of each name, in the namespace `shop` of the cluster `a`. `settings`
/// are further keys of the scenario.
pub fn set_of(names: &[&str], settings: &str) -> Plan {
    let plan =
        plan(&format!("{{clusters: {{a: 1}}, service: web, label: none, steps: [name: a], {settings}}}"));
    let target = |name: &&str| {
        let mut spec = TargetSpec::clone(&plan.targets[0]);
        let pods = spec.cluster.pods.as_mut().unwrap();
        pods.namespace = Some("shop".to_owned());
        pods.workload = Some(Workload { kind: WorkloadKind::Deployment, name: (*name).to_owned() });
        (spec.id, spec.load.idle_rate) = (TargetId::new(&spec.cluster, None), Some(2.0));
        spec.terms =
            Terms { is_in_set: true, is_one_of_several: true, deploys_anyway: true, ..Terms::default() };
        Arc::new(spec)
    };
    let targets = names.iter().map(target).collect();
    Plan { targets, has_set: true, ..plan }
}
