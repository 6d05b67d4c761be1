//! ingress-nginx: its patterns, its redirects and its canaries.

use std::collections::BTreeSet;

use serde_json::Value;

use super::controller::{Controller, Path, PathKind, class, listeners, open_if};
use crate::kube::routes::entrance::{Access, Entrance};
use crate::kube::routes::json;
use crate::kube::routes::request::{Condition, Text};
use crate::kube::routes::rule::{Action, Rank, Rule};
use crate::model::route::Upstream;

const PREFIX: &str = "nginx.ingress.kubernetes.io/";

pub struct Nginx;

impl Controller for Nginx {
    fn name(&self) -> &'static str {
        "nginx"
    }

    fn annotations(&self) -> &'static [&'static str] {
        &[PREFIX]
    }

    fn rules(&self, paths: &[Path<'_>]) -> Vec<Rule> {
        let (canaries, mains): (Vec<&Path>, Vec<&Path>) =
            paths.iter().partition(|path| is_on(path, "canary"));
        // If one Ingress enables regular expressions, they apply to all paths of its host.
        let has_patterns =
            |path: &&&Path| is_on(path, "use-regex") || setting(path, "rewrite-target").is_some();
        let with_patterns: BTreeSet<_> = mains.iter().filter(has_patterns).map(|path| server(path)).collect();
        let rule = |path: &Path, juniority| rule(path, with_patterns.contains(&server(path)), juniority);
        let twins: Vec<Option<&Path>> =
            canaries.iter().map(|canary| mains.iter().copied().find(|main| is_twin(main, canary))).collect();
        let mut rules = Vec::new();
        for (juniority, main) in (0..).zip(&mains) {
            // A canary splits every path to the Service of the one that it pairs with. Only the first counts.
            let splits = |twin: &Path| {
                twin.backend == main.backend && twin.ingress.namespace() == main.ingress.namespace()
            };
            match canaries.iter().zip(&twins).find(|(_, twin)| twin.is_some_and(splits)) {
                Some((canary, _)) => rules.extend(with_canary(&rule(main, juniority), main, canary)),
                None => rules.push(rule(main, juniority)),
            }
        }
        let unpaired = canaries.iter().zip(&twins).filter(|(_, twin)| twin.is_none());
        let doubt = "it is a canary, and no other Ingress has the same host, path and pathType";
        rules.extend(
            unpaired
                .map(|(canary, _)| Rule { action: Action::Unreadable(doubt.to_owned()), ..rule(canary, 0) }),
        );
        rules
    }

    fn entrances(&self, ingress: &Value, has_certificate: bool) -> Vec<Entrance> {
        let is_on = |key: &str| json::annotation(ingress, &format!("{PREFIX}{key}")) == Some("true");
        // ingress-nginx also redirects by default, but its global settings may turn that off, so that is not
        // assumed.
        let redirects = is_on("force-ssl-redirect") || has_certificate && is_on("ssl-redirect");
        let http = if redirects { Access::Redirects } else { Access::Open };
        let https = open_if(has_certificate || redirects || is_on("ssl-passthrough"));
        let dials_the_service = is_on("service-upstream") || is_on("ssl-passthrough");
        let upstream = if dials_the_service { Upstream::ClusterIp } else { Upstream::Pods };
        listeners(ingress, http, https)
            .into_iter()
            .map(|entrance| Entrance { upstream, ..entrance })
            .collect()
    }
}

fn setting<'a>(path: &Path<'a>, key: &str) -> Option<&'a str> {
    path.annotation(PREFIX, key)
}

fn is_on(path: &Path, key: &str) -> bool {
    setting(path, key) == Some("true")
}

fn server<'a>(path: &Path<'a>) -> (Option<&'a str>, Option<&'a str>) {
    (class(&path.ingress.object), path.host)
}

fn is_twin(main: &Path, canary: &Path) -> bool {
    (main.host, main.text, main.kind) == (canary.host, canary.text, canary.kind)
        && server(main).0.zip(server(canary).0).is_none_or(|(own, other)| own == other)
}

fn rule(path: &Path, is_pattern: bool, juniority: i64) -> Rule {
    let mut rule = match path.kind {
        PathKind::DefaultBackend => path.rule(),
        _ if is_pattern => path.rule_with(Text::Regex(format!("(?i)^{}", path.text))),
        _ => path.rule(),
    };
    if let Rank::AfterHost(order) = &mut rule.rank {
        order.push(-juniority);
    }
    if ["permanent-redirect", "temporal-redirect"].iter().any(|key| setting(path, key).is_some()) {
        rule.action = Action::Answer("a redirect");
    }
    rule
}

/// The canary's rules, in ingress-nginx's order: by header, by cookie, by weight.
fn with_canary(rule: &Rule, main: &Path, canary: &Path) -> Vec<Rule> {
    let number = |key| setting(canary, key).and_then(|number| number.parse::<u32>().ok()).unwrap_or(0);
    let total = f64::from(number("canary-weight-total").max(100));
    let exact = |value: &str| Text::Exact(value.to_owned());
    let always_or_never = || vec![(exact("always"), total), (exact("never"), 0.0)];
    let mut cases: Vec<(Option<Condition>, f64)> = Vec::new();
    if let Some(header) = setting(canary, "canary-by-header") {
        let values =
            match (setting(canary, "canary-by-header-value"), setting(canary, "canary-by-header-pattern")) {
                (Some(value), _) => vec![(exact(value), total)],
                (None, Some(pattern)) => vec![(Text::Regex(pattern.to_owned()), total)],
                (None, None) => always_or_never(),
            };
        cases.extend(
            values.into_iter().map(|(value, weight)| (Some(Condition::Header(header.into(), value)), weight)),
        );
    }
    if let Some(cookie) = setting(canary, "canary-by-cookie") {
        let values = always_or_never().into_iter();
        cases.extend(values.map(|(value, weight)| (Some(Condition::Cookie(cookie.into(), value)), weight)));
    }
    cases.push((None, f64::from(number("canary-weight")).min(total)));
    let split = |(condition, weight): (Option<Condition>, f64)| Rule {
        parts: vec![canary.ingress.clone()],
        conditions: rule.conditions.iter().cloned().chain(condition).collect(),
        action: Action::forward([main.backend_with(total - weight), canary.backend_with(weight)].map(Ok)),
        ..rule.clone()
    };
    cases.into_iter().map(split).collect()
}
