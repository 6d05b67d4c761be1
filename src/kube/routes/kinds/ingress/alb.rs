//! The AWS load balancer controller: its listeners, its order of rules, and its actions and conditions.

use std::cmp::Reverse;

use serde_json::Value;

use super::controller::{Controller, Path, PathKind, listener, own_front};
use crate::kube::routes::entrance::{Access, Entrance};
use crate::kube::routes::json::{self, entries, items, text};
use crate::kube::routes::request::{Condition, Text};
use crate::kube::routes::rule::{Action, Backend, Rank, Rule, Scope};
use crate::model::route::Upstream;

const PREFIX: &str = "alb.ingress.kubernetes.io/";

pub struct Alb;

impl Controller for Alb {
    fn name(&self) -> &'static str {
        "alb"
    }

    fn annotations(&self) -> &'static [&'static str] {
        &[PREFIX]
    }

    /// The first rule that matches wins, however general it is.
    fn rules(&self, paths: &[Path<'_>]) -> Vec<Rule> {
        let mut paths: Vec<&Path> = paths.iter().collect();
        paths.sort_by_cached_key(|path| {
            let order =
                path.annotation(PREFIX, "group.order").and_then(|order| order.parse().ok()).unwrap_or(0);
            let length = if path.kind == PathKind::Prefix { path.text.len() } else { 0 };
            let is_default = path.kind == PathKind::DefaultBackend;
            (is_default, order, own_front(&path.ingress.object), path.section, path.kind, Reverse(length))
        });
        (0..).zip(paths).flat_map(|(place, path)| rules_of(path, -place)).collect()
    }

    /// `spec.tls` only says which certificates to look for. It opens no listener.
    fn entrances(&self, ingress: &Value, _: bool) -> Vec<Entrance> {
        let setting = |key: &str| json::annotation(ingress, &format!("{PREFIX}{key}"));
        let listed: Value =
            setting("listen-ports").and_then(|ports| serde_json::from_str(ports).ok()).unwrap_or_default();
        let listed = items(&listed).iter().flat_map(entries);
        let mut ports: Vec<(bool, u16)> =
            listed.filter_map(|(protocol, port)| Some((protocol == "HTTPS", json::port(port)?))).collect();
        if ports.is_empty() {
            ports.push(if setting("certificate-arn").is_some() { (true, 443) } else { (false, 80) });
        }
        let front = setting("group.name").map_or_else(|| own_front(ingress), str::to_owned);
        let at = |(tls, port): (bool, u16)| Entrance {
            access: if !tls && setting("ssl-redirect").is_some() { Access::Redirects } else { Access::Open },
            upstream: if setting("target-type") == Some("ip") { Upstream::Pods } else { Upstream::NodePort },
            ..listener(&front, ingress, tls, port)
        };
        ports.into_iter().map(at).collect()
    }
}

/// A rule for each host and path that the Ingress, or the backend's `conditions` annotation, gives.
fn rules_of(path: &Path, priority: i64) -> Vec<Rule> {
    let name = text(&path.backend["service"]["name"]);
    let added = parsed(path, &format!("conditions.{name}")).unwrap_or(Ok(Value::Null));
    let mut matches = Matches {
        hosts: Vec::from_iter(path.host),
        matchers: Vec::from_iter(matcher(path)),
        conditions: Vec::new(),
    };
    match &added {
        Ok(added) => items(added).iter().for_each(|condition| matches.add(condition)),
        Err(doubt) => matches.conditions.push(Condition::Unknown(doubt.clone())),
    }
    let Matches { mut hosts, mut matchers, conditions } = matches;
    let (action, scope) = match path.backend["service"]["port"]["name"].as_str() {
        Some("use-annotation") => action(path, &format!("actions.{name}")),
        _ => (path.rule().action, Scope::default()),
    };
    hosts.extend(hosts.is_empty().then_some("*"));
    matchers.extend(matchers.is_empty().then(Text::any));
    let rule = |host: &str, matcher: &Text| {
        let conditions = [Condition::Path(matcher.clone())].into_iter().chain(conditions.clone()).collect();
        let rule = Rule::new(path.ingress, Some(host), conditions, Rank::Priority(priority), action.clone());
        Rule { scope: scope.clone(), ..rule }
    };
    hosts.iter().flat_map(|host| matchers.iter().map(|matcher| rule(host, matcher))).collect()
}

/// A request needs any of the hosts, any of the paths, and all of the conditions.
struct Matches<'a> {
    hosts: Vec<&'a str>,
    matchers: Vec<Text>,
    conditions: Vec<Condition>,
}

impl<'a> Matches<'a> {
    fn add(&mut self, condition: &'a Value) {
        let Self { hosts, matchers, conditions } = self;
        let values = |config| items(field(field(condition, config), "values")).iter();
        let has_regex = entries(condition).any(|(_, config)| !items(field(config, "regexValues")).is_empty());
        match text(field(condition, "field")) {
            kind if has_regex => conditions.push(Condition::Unknown(format!("its pattern for {kind}"))),
            "host-header" => hosts.extend(values("hostHeaderConfig").map(text)),
            "path-pattern" => matchers.extend(values("pathPatternConfig").map(|value| glob(text(value), ""))),
            "http-header" => {
                let name = text(field(field(condition, "httpHeaderConfig"), "httpHeaderName"));
                let header = |value| Condition::Header(name.to_owned(), glob(text(value), "(?i)"));
                conditions.push(Condition::AnyOf(values("httpHeaderConfig").map(header).collect()));
            }
            "http-request-method" => {
                let method = |value| Condition::Method(Text::Exact(text(value).to_owned()));
                conditions.push(Condition::AnyOf(values("httpRequestMethodConfig").map(method).collect()));
            }
            "query-string" => {
                let pair = |pair| match field(pair, "key").as_str() {
                    Some(key) => Condition::Query(key.to_owned(), glob(text(field(pair, "value")), "(?i)")),
                    None => Condition::Unknown("its condition on the query".to_owned()),
                };
                conditions.push(Condition::AnyOf(values("queryStringConfig").map(pair).collect()));
            }
            kind => conditions.push(Condition::Unknown(format!("its condition on {kind}"))),
        }
    }
}

fn matcher(path: &Path) -> Option<Text> {
    match path.kind {
        _ if path.text.is_empty() => None,
        PathKind::ImplementationSpecific
            if path.annotation(PREFIX, "use-regex-path-match") == Some("true") =>
        {
            Some(Text::Regex(path.text.strip_prefix('/').unwrap_or(path.text).to_owned()))
        }
        PathKind::ImplementationSpecific => Some(glob(path.text, "")),
        _ => Some(path.matcher()),
    }
}

/// `*` is any text, and `?` any character.
fn glob(pattern: &str, flags: &str) -> Text {
    match pattern.split_once(['*', '?']) {
        None if flags.is_empty() => Text::Exact(pattern.to_owned()),
        Some((start, "")) if flags.is_empty() && pattern.ends_with('*') => Text::Prefix(start.to_owned()),
        _ => Text::Regex(format!(
            "{flags}^{}$",
            regex::escape(pattern).replace("\\*", ".*").replace("\\?", ".")
        )),
    }
}

fn action(path: &Path, key: &str) -> (Action, Scope) {
    let action = match parsed(path, key).unwrap_or_else(|| Err(format!("it has no annotation {PREFIX}{key}")))
    {
        Ok(action) => action,
        Err(doubt) => return (Action::Unreadable(doubt), Scope::default()),
    };
    let groups = items(field(field(&action, "forwardConfig"), "targetGroups"));
    let backend = |group| match (field(group, "serviceName").as_str(), field(group, "weight")) {
        (None, _) => Ok(Backend::Unknown("a target group".to_owned())),
        (Some(service), Value::Null) if groups.len() > 1 => {
            Err(format!("{PREFIX}{key} gives {service} no weight"))
        }
        (Some(service), weight) => {
            Ok(path.service(service, field(group, "servicePort"), json::weight(weight, 1)?))
        }
    };
    // The controller drops a redirect to HTTPS from the HTTPS listener, where it would loop.
    let redirect = field(&action, "redirectConfig");
    let is_kept =
        |part: &&str| field(redirect, part).as_str().is_none_or(|own| own.ends_with(&format!("#{{{part}}}")));
    let only_adds_tls =
        field(redirect, "protocol") == "HTTPS" && ["host", "path", "query"].iter().all(is_kept);
    let action = match text(field(&action, "type")) {
        "redirect" => Action::Answer("a redirect"),
        "fixed-response" => Action::Answer("a fixed reply"),
        "forward" if !groups.is_empty() => Action::forward(groups.iter().map(backend)),
        _ => Action::Unreadable(format!("{PREFIX}{key} does not forward to Services")),
    };
    (action, Scope { tls: only_adds_tls.then_some(false), ..Scope::default() })
}

/// `None` if the Ingress has no such annotation.
fn parsed(path: &Path, key: &str) -> Option<Result<Value, String>> {
    let parsed = serde_json::from_str(path.annotation(PREFIX, key)?);
    Some(parsed.map_err(|error| format!("{PREFIX}{key} is not JSON: {error}")))
}

/// The controller reads keys in any case, and Argo writes them capitalised.
fn field<'a>(map: &'a Value, wanted: &str) -> &'a Value {
    entries(map).find(|(key, _)| key.eq_ignore_ascii_case(wanted)).map_or(&Value::Null, |(_, value)| value)
}
