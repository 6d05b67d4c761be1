//! Chooses the one request to probe, or says what was seen and which flag chooses.

use hyper::Method;

use super::candidate::{Candidate, is_wildcard, without_redundant};
use super::choice::{Choice, Goal, Refusal};
use super::entrance::Access;
use super::matcher::Way;
use super::proof::{Proof, Prover, is_inside, prefer};
use super::request::is_service_name;
use super::rule::Action;
use crate::model::route::{AttachedRoute, RouteKind};
use crate::model::wording::shell_word;

pub struct Found {
    pub choice: Choice,
    pub warning: Option<String>,
    /// Whether the request is just what the rule declares, so that another namespace is unlikely to take it.
    pub is_settled: bool,
}

pub struct Chooser<'a>(pub Prover<'a>);

impl<'a> Chooser<'a> {
    pub fn choose(&self) -> Result<Found, Refusal> {
        let Prover { typed, goal, .. } = self.0;
        let mut ways: Vec<&Way> = self.own_ways().filter(|way| self.is_usable(way)).collect();
        prefer(&mut ways, |way| typed.host().is_none_or(|host| way.takes_host(host)));
        let mut candidates: Vec<Candidate> = ways.into_iter().map(|way| self.candidate(way)).collect();
        let Some(best) = candidates.iter().map(|own| own.proof.order()).min() else {
            return self.without_a_route();
        };
        candidates.retain(|own| own.proof.order() == best);
        if let (Goal::Pods { .. }, Some(Candidate { proof: Proof::Misses(what), .. })) =
            (goal, candidates.last())
        {
            return Err(self.missed(what));
        }
        self.narrow(&mut candidates);
        match without_redundant(&candidates).as_slice() {
            [candidate] => self.found(candidate),
            several if typed.takes_any => {
                let mut found = several.iter().map(|candidate| self.found(candidate));
                found
                    .clone()
                    .find(Result::is_ok)
                    .or(found.next())
                    .unwrap_or_else(|| Err(self.several(several)))
            }
            several => Err(self.several(several)),
        }
    }

    fn own_ways(&self) -> impl Iterator<Item = &'a Way> {
        self.0.ways.iter().filter(|way| self.0.leads_to_goal(way))
    }

    fn is_usable(&self, way: &Way) -> bool {
        let Prover { typed, goal, .. } = self.0;
        match way.entrance.access {
            Access::Open => true,
            Access::Undeclared | Access::Redirects => typed.query.address.is_some(),
            Access::Inside(_) => {
                let is_meant =
                    matches!(goal, Goal::Route(_)) || way.rule.is_weighted() || typed.host().is_some();
                typed.is_addressed() && is_meant
            }
            Access::Closed(_) => {
                self.0.is_served(way) && (typed.is_addressed() || !way.entrance.entry.addresses.is_empty())
            }
        }
    }

    fn candidate(&self, from: &'a Way) -> Candidate<'a> {
        let Prover { typed, goal, .. } = self.0;
        let host = typed.query.host.as_ref().map(ToString::to_string).or(from.host.clone());
        let path = typed.path().map(str::to_owned).or_else(|| from.rule.example_path());
        let entry = typed.entry(&from.entrance.entry);
        let proof = match &path {
            Some(path) if !is_wildcard(host.as_deref()) => {
                self.0.prove(&typed.request(host.as_deref(), path, &entry), Some(from))
            }
            _ => Proof::Incomplete,
        };
        let way = match proof {
            Proof::Reaches(way) | Proof::MayReach(way, _) if self.0.leads_to_goal(way) => way,
            _ => from,
        };
        let service = goal.destinations(&way.rule).find_map(|destination| destination.service.as_deref());
        Candidate { way, service, host, path, entry, proof }
    }

    /// Keeps the candidates that say the most about a release.
    fn narrow(&self, candidates: &mut Vec<Candidate<'a>>) {
        let Prover { typed, goal, .. } = self.0;
        let typed_path = typed.path().and_then(|path| path.split('?').next());
        prefer(candidates, |own| typed_path.is_none_or(|path| own.way.rule.takes_path(path)));
        prefer(candidates, |own| !is_inside(own.way));
        prefer(candidates, |own| own.way.rule.is_weighted());
        prefer(candidates, |own| (own.way.router == RouteKind::GrpcRoute) == typed.is_grpc());
        // Flagger adds the Service's name to the hosts, for callers inside the mesh.
        prefer(candidates, |own| !own.host.as_deref().is_some_and(is_service_name));
        if matches!(goal, Goal::Pods { .. }) {
            // A controller's own route is the one that has all of its Services.
            let reached = |own: &Candidate| goal.destinations(&own.way.rule).count();
            let most = candidates.iter().map(reached).max();
            prefer(candidates, |own| Some(reached(own)) == most);
        }
    }

    fn found(&self, candidate: &Candidate<'a>) -> Result<Found, Refusal> {
        let (Prover { typed, goal, .. }, Candidate { way, host, entry, proof, .. }) = (&self.0, candidate);
        let lacking = |what: &str, cure: &str| Refusal::because(format!("{way} {what}; {cure}"));
        if is_wildcard(host.as_deref()) {
            return Err(lacking("has a wildcard for its host", "name one with --host HOST"));
        }
        let path = candidate.path.clone();
        let path = path.ok_or_else(|| lacking("has a pattern for its path", "name one with --path PATH"))?;
        if entry.addresses.is_empty() && !typed.is_forwarded {
            let tunnel = "tunnel to the ingress controller with --forward NAMESPACE/SERVICE";
            let unpublished = Refusal::Unpublished(format!(
                "{way} has no published address; {tunnel}, or give {}",
                self.cluster_flag("URL")
            ));
            return Err(way.entrance.forbidden.clone().map_or(unpublished, Refusal::Forbidden));
        }
        let is_named = matches!(goal, Goal::Route(_));
        let is_routed = is_named || matches!(proof, Proof::Reaches(_) | Proof::MayReach(..));
        let has_others = matches!(&way.rule.action, Action::Forward { others, .. } if !others.is_empty());
        let is_weighted = is_routed && way.rule.is_weighted() && !has_others;
        let service = candidate.service.unwrap_or_default();
        let warning = match proof {
            // A route that is followed says itself why it cannot be read.
            _ if is_named || is_weighted => None,
            Proof::MayReach(_, why) if typed.query.address.is_none() => {
                let cure = format!("if you know that it does, give {}", self.cluster_flag("URL"));
                return Err(Refusal::Unreadable(format!(
                    "the request may not reach the Service {service}: {why}; {cure}"
                )));
            }
            Proof::MayReach(_, why) => {
                Some(format!("the request may not reach the Service {service}: {why}"))
            }
            Proof::UnknownHost => Some(format!(
                "the typed host or path may not lead to the Service {service}, whose route is {way}"
            )),
            Proof::Reaches(_) if has_others => Some(format!(
                "{way} sends only a part of its requests to the Service {service}, and its weights are not judged"
            )),
            _ => None,
        };
        let is_as_declared = way.rule.example_path().as_ref() == Some(&path)
            && typed.query.headers.is_empty()
            && typed.query.method == Method::GET;
        let choice = Choice {
            service: candidate.service.map(str::to_owned),
            port: goal.destinations(&way.rule).next().and_then(|destination| destination.port.clone()),
            host: host.clone(),
            path,
            entry: entry.clone(),
            route: is_routed.then(|| self.attached(way)),
            is_weighted,
            upstream: is_routed.then_some(way.entrance.upstream),
        };
        Ok(Found {
            choice,
            warning,
            is_settled: is_routed && is_as_declared || matches!(proof, Proof::Direct),
        })
    }

    /// The route to follow for a way: the named one, or else the object that has the weights.
    fn attached(&self, way: &Way) -> AttachedRoute {
        let (namespace, rule) = (self.0.namespace, &way.rule);
        // Following reads only the pods' namespace and the route's.
        let abroad = rule.origins().find(|origin| origin.namespace() != namespace);
        let weighted = rule.parts.first().filter(|part| part.kind != rule.route.kind);
        let route = abroad.or(weighted).unwrap_or(&rule.route);
        let (namespace, name) = match self.0.goal {
            Goal::Route(name) => (namespace, name.clone()),
            Goal::Pods { .. } => (route.namespace(), route.name()),
        };
        AttachedRoute { namespace: namespace.to_owned(), name, entrance: Some(way.entrance.id.clone()) }
    }

    /// Falls back on the address that the user gave, when no route is usable.
    fn without_a_route(&self) -> Result<Found, Refusal> {
        let Prover { typed, goal, namespace, .. } = self.0;
        if !typed.is_addressed() {
            return Err(Refusal::NoRoute { seen: self.own_ways_shown() });
        }
        let mut choice = Choice::unrouted(typed);
        let proof = self.0.prove(&typed.request(None, &choice.path, &choice.entry), None);
        let warning = match (goal, &proof) {
            (Goal::Route(name), _) => {
                let (namespace, name) = (namespace.to_owned(), name.clone());
                choice.route = Some(AttachedRoute { namespace, name, entrance: None });
                None
            }
            (_, Proof::Misses(what)) => return Err(self.missed(what)),
            (_, Proof::MayReach(_, why)) => Some(format!("the request may not reach the workload: {why}")),
            _ => None,
        };
        Ok(Found { choice, warning, is_settled: matches!(proof, Proof::Direct) })
    }

    fn missed(&self, what: &str) -> Refusal {
        let seen = self.own_ways_shown();
        let cure = if seen.is_empty() { "no known route leads to it" } else { "these routes lead to it" };
        Refusal::Unresolved {
            message: format!("the request would not reach the workload: {what}; {cure}"),
            seen,
        }
    }

    /// A line for each way to the goal: the flags that take it, or why it is of no use.
    fn own_ways_shown(&self) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for way in self.own_ways() {
            let host = way.host.as_ref().map(|host| format!("--host {}", shell_word(host)));
            let flags = host.into_iter().chain(way.rule.flags()).collect::<Vec<_>>().join(" ");
            let line = match way.entrance.access {
                Access::Closed(why) | Access::Inside(why) => format!("{way}: {why}"),
                Access::Open => format!("{flags}  ({way})").trim_start().to_owned(),
                Access::Undeclared | Access::Redirects => continue,
            };
            lines.extend((!lines.contains(&line)).then_some(line));
        }
        lines
    }

    /// Lists each with the flags in which they differ.
    fn several(&self, candidates: &[&Candidate<'_>]) -> Refusal {
        let line = |own: &&Candidate<'_>| {
            let any_other =
                |differs: &dyn Fn(&Candidate) -> bool| candidates.iter().any(|other| differs(other));
            let flag = |name: &str, value: Option<&str>| {
                value.map(|value| format!("--{name} {}", shell_word(value)))
            };
            let flags = [
                flag("service", own.service).filter(|_| any_other(&|other| other.service != own.service)),
                flag("host", own.host.as_deref()).filter(|_| any_other(&|other| other.host != own.host)),
                flag("path", own.path.as_deref()).filter(|_| any_other(&|other| other.path != own.path)),
                Some(self.cluster_flag(&own.entry.url()))
                    .filter(|_| any_other(&|other| other.has_host_of(own) && other.entry != own.entry)),
            ];
            format!("{}  ({})", flags.into_iter().flatten().collect::<Vec<_>>().join(" "), own.way)
        };
        let message = match self.0.goal {
            Goal::Route(name) => format!("several requests fit {name}; choose one"),
            Goal::Pods { .. } => "several routes lead to the workload; choose one".to_owned(),
        };
        Refusal::Unresolved { message, seen: candidates.iter().map(line).collect() }
    }

    fn cluster_flag(&self, url: &str) -> String {
        format!("--cluster {}", shell_word(&format!("{}={url}", self.0.typed.query.name)))
    }
}
