//! Whether a request reaches the goal, by the ways that are known.

use serde_json::Value;

use super::choice::{Goal, Typed};
use super::entrance::{Access, public_addresses};
use super::json::{self, items};
use super::matcher::{self, Outcome, Way};
use super::request::{Request, host_fits, service_name};
use super::rule::Action;
use crate::kube::cache::Object;

/// The best comes first.
#[derive(Clone, Debug)]
pub enum Proof<'a> {
    /// The request reaches the goal by this way.
    Reaches(&'a Way),
    /// The request reaches the goal by this way, unless another rule takes it. The text says why one might.
    MayReach(&'a Way, String),
    /// The host or the path is only a pattern, so there is no request to follow.
    Incomplete,
    /// What becomes of it instead.
    Misses(String),
    /// No known route has its host.
    UnknownHost,
    /// The request goes to the goal's own Service, with no route between.
    Direct,
}

impl Proof<'_> {
    pub fn order(&self) -> u8 {
        match self {
            Self::Reaches(_) => 0,
            Self::MayReach(..) => 1,
            Self::Incomplete => 2,
            Self::Misses(_) => 3,
            Self::UnknownHost => 4,
            Self::Direct => 5,
        }
    }
}

pub struct Prover<'a> {
    pub ways: &'a [Way],
    pub goal: &'a Goal,
    pub namespace: &'a str,
    pub typed: &'a Typed<'a>,
    /// The goal's Services, if an address was typed.
    pub services: &'a [Object],
}

impl<'a> Prover<'a> {
    pub fn leads_to_goal(&self, way: &Way) -> bool {
        self.goal.is_met_by(&way.rule, self.namespace)
    }

    /// A route that is named is followed even where it is refused, so that its verdict says why.
    pub fn is_served(&self, way: &Way) -> bool {
        !matches!(way.entrance.access, Access::Closed(_))
            || matches!(self.goal, Goal::Route(_)) && self.leads_to_goal(way)
    }

    /// `from` is the way whose address is dialled, unless one was typed.
    pub fn prove(&self, request: &Request, from: Option<&'a Way>) -> Proof<'a> {
        let mut ways: Vec<&Way> =
            self.ways.iter().filter(|way| self.is_served(way) && way.takes_host(&request.host)).collect();
        let is_direct = self.is_direct(&ways);
        let from = from.filter(|_| self.typed.query.address.is_none());
        match from {
            Some(from) => ways.retain(|way| way.competes_with(from) || is_in_the_same_proxy(way, from)),
            None if is_direct => ways.retain(|way| is_inside(way) && way.host.is_some()),
            None => self.keep_those_at_the_typed_address(&mut ways),
        }
        if ways.is_empty() {
            return if is_direct { Proof::Direct } else { Proof::UnknownHost };
        }
        let mut entrances = Vec::from_iter(from);
        for way in ways.iter().filter(|way| from.is_none_or(|from| !way.competes_with(from))) {
            if !entrances.iter().any(|known| known.competes_with(way) && known.entrance.id == way.entrance.id)
            {
                entrances.push(way);
            }
        }
        let at =
            |entered: &&Way| self.at(ways.iter().copied().filter(|way| way.competes_with(entered)), request);
        let mut proofs: Vec<(Proof, bool)> = entrances.iter().map(at).collect();
        proofs.sort_by_key(|(proof, is_taken)| (proof.order(), !is_taken));
        match proofs.as_slice() {
            [(Proof::Reaches(way), _), rest @ ..] => {
                let elsewhere = rest.iter().find_map(|own| match own {
                    (Proof::Misses(what), true) => Some(format!("at another entrance, {what}")),
                    _ => None,
                });
                elsewhere.map_or(Proof::Reaches(way), |why| Proof::MayReach(way, why))
            }
            [(proof, _), ..] => proof.clone(),
            [] => Proof::UnknownHost,
        }
    }

    /// The proof at one entrance, and whether any rule there takes the request.
    fn at(&self, rivals: impl Iterator<Item = &'a Way>, request: &Request) -> (Proof<'a>, bool) {
        // A proxy in front that has ended TLS says so, and is not redirected.
        let is_secure = request.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let misses = |what: String| Proof::Misses(format!("{request} {what}"));
        let proof = match matcher::find(rivals, request) {
            Outcome::NoRule => return (misses("matches no rule".to_owned()), false),
            Outcome::Taken(way) if way.entrance.access == Access::Redirects && !is_secure => {
                misses(format!("is redirected to HTTPS by {}", way.label))
            }
            Outcome::Taken(way) if self.leads_to_goal(way) => Proof::Reaches(way),
            Outcome::Taken(way) => match &way.rule.action {
                Action::Unreadable(doubt) if self.typed.query.address.is_some() => {
                    Proof::MayReach(way, format!("{} cannot be read: {doubt}", way.label))
                }
                action => misses(format!("{action}, by {}", way.label)),
            },
            Outcome::Uncertain { why, contenders } => {
                match contenders.iter().rfind(|way| self.leads_to_goal(way)) {
                    Some(way) if contenders.iter().all(|way| self.leads_to_goal(way)) => Proof::Reaches(way),
                    Some(way) => Proof::MayReach(way, why),
                    None => Proof::Misses(why),
                }
            }
        };
        (proof, true)
    }

    /// Whether the typed address is that of one of the goal's Services. So is a router's, if the router is the goal.
    fn is_direct(&self, ways: &[&Way]) -> bool {
        let Some(typed) = &self.typed.query.address else { return false };
        let is_dialled = |service: &Value| {
            let (spec, addresses) = (&service["spec"], public_addresses(service));
            addresses.contains(&typed.dial)
                || spec["clusterIP"] == typed.dial
                || host_fits(&service_name(json::name(service), self.namespace), &typed.dial)
                || items(&spec["ports"]).iter().any(|port| port["nodePort"] == typed.port)
                || ways
                    .iter()
                    .any(|way| way.entrance.entry.has_any_of(&addresses) && !self.leads_to_goal(way))
        };
        self.services.iter().any(|service| is_dialled(service))
    }

    /// A name, a tunnel or a node's address may lead to any entrance, so the likeliest are kept.
    fn keep_those_at_the_typed_address(&self, ways: &mut Vec<&'a Way>) {
        let address = self.typed.query.address.as_ref();
        let is_dialled = |way: &Way| {
            let entry = &way.entrance.entry;
            address.is_some_and(|typed| {
                entry.port == typed.port && entry.has_any_of(std::slice::from_ref(&typed.dial))
            })
        };
        let is_published = self.ways.iter().any(is_dialled);
        ways.retain(|way| !is_published || is_dialled(way) || way.entrance.entry.addresses.is_empty());
        // A rule for any host says nothing about a host that may be a CDN's, unless the goal is served like that.
        let mut anchors = ways.clone();
        anchors.retain(|way| way.host.is_some() || is_dialled(way) || self.leads_to_goal(way));
        prefer(&mut anchors, |way| !is_inside(way) || way.host.is_some());
        prefer(&mut anchors, |way| way.host.is_some());
        prefer(&mut anchors, |way| !is_inside(way));
        if let Some(typed) = address.filter(|typed| typed.tls || !self.typed.is_forwarded) {
            prefer(&mut anchors, |way| {
                way.entrance.entry.tls == typed.tls || way.entrance.id.listener.is_none()
            });
            prefer(&mut anchors, |way| {
                way.entrance.entry.port == typed.port || way.entrance.id.listener.is_none()
            });
        } else {
            prefer(&mut anchors, |way| way.entrance.access == Access::Open && self.leads_to_goal(way));
        }
        ways.retain(|way| anchors.iter().any(|anchor| anchor.competes_with(way)));
    }
}

/// Whether a route of another kind, at the address of `own`, names the host with a path as long as that of `own`.
/// A proxy that serves both kinds may well prefer it.
fn is_in_the_same_proxy(way: &Way, own: &Way) -> bool {
    let (entry, own_entry) = (&way.entrance.entry, &own.entrance.entry);
    let length = |way: &Way| way.rule.example_path().map_or(usize::MAX, |path| path.len());
    way.router != own.router
        && (entry.port == own_entry.port && entry.has_any_of(&own_entry.addresses))
        && (way.host.is_some() && length(way) >= length(own))
}

pub fn is_inside(way: &Way) -> bool {
    matches!(way.entrance.access, Access::Inside(_))
}

/// Keeps those that are wanted, if any is.
pub fn prefer<T>(items: &mut Vec<T>, is_wanted: impl Fn(&T) -> bool) {
    if items.iter().any(&is_wanted) {
        items.retain(is_wanted);
    }
}
