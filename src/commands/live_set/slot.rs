//! One target of a live set: which way to its workload is probed, and when it takes another.

use std::sync::Arc;
use std::time::Duration;

use crate::config::{ClusterLookup, Compiler, ConfigError, Member};
use crate::kube::{Coverage, Gap};
use crate::model::plan::{Cluster, TargetSpec};
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;
use crate::sampling::batch::Batch;

/// A guessed path is given up after this many replies that turn it away, with no good one.
const REPLIES_TO_DECIDE: u64 = 2;
/// A router answers 404 until it has learnt of a new route, or of its first pods.
const TIME_TO_LEARN: Duration = Duration::from_secs(15);
/// How long a new workload that is up may lack a usable route. A cloud's balancer is slow to get its address.
const TIME_TO_BE_ROUTED: Duration = Duration::from_secs(90);

/// What the cluster says of the target.
#[derive(Clone, PartialEq)]
pub struct Offer {
    pub member: Member,
    /// The error is what is wrong with its own settings.
    pub coverage: Result<Coverage, String>,
}

impl Offer {
    fn lacks_an_address(&self) -> bool {
        self.coverage.as_ref().is_ok_and(Coverage::lacks_an_address)
    }
}

pub struct Slot {
    pub spec: Option<Arc<TargetSpec>>,
    /// The one that `spec` is made from. It may be older than the cluster's.
    offer: Offer,
    /// Whether `spec` must be made again.
    pub is_stale: bool,
    /// Since when the workload has been up behind this way. Only later replies are its own for certain.
    /// [`Moment::ZERO`] if it was up before the run, so that no router needs time to learn of it.
    up_since: Option<Moment>,
    /// Whether the offer is from before the run.
    is_from_the_start: bool,
    trial: Trial,
    /// Whether any way has ever answered well. From then on, a reply that turns the request away is an error.
    has_answered: bool,
    is_diverted: bool,
    has_waited_for_a_route: bool,
    /// Whether a route that cannot be probed is no sign of a bad release: it was like that before the run, or
    /// it has refused a request with a status other than 404. A router that rejects a new route answers 404,
    /// or gives it no address.
    may_go_unprobed: bool,
    /// Whether the route's lack of an address is a fault, once it has been waited for.
    must_get_an_address: bool,
}

#[derive(Default)]
struct Trial {
    /// The index of the way that is being tried. Past the last, all have been turned away.
    way: usize,
    is_over: bool,
    refusals: u64,
    failures: u64,
    /// `/ answers 404`, for each way that was given up.
    turned_away: Vec<String>,
}

impl Slot {
    /// `now` is `None` before the run.
    pub fn new(offer: Offer, is_up: bool, now: Option<Moment>) -> Self {
        Self {
            spec: None,
            has_waited_for_a_route: now.is_none() && !offer.member.is_typed,
            may_go_unprobed: now.is_none() && offer.lacks_an_address(),
            offer,
            is_stale: true,
            up_since: is_up.then(|| now.unwrap_or_default()),
            is_from_the_start: now.is_none(),
            trial: Trial::default(),
            has_answered: false,
            is_diverted: false,
            must_get_an_address: false,
        }
    }

    /// A way that works is kept, however good the new one: a change of way excuses errors for a while.
    pub fn consider(&mut self, offer: Offer, is_up: bool, now: Moment) {
        self.up_since = self.up_since.or(Some(now)).filter(|_| is_up);
        if offer == self.offer {
            return;
        }
        let same_request = self.way().and_then(|own| {
            ways(&offer)
                .iter()
                .position(|way| (&way.url.host, &way.url.path) == (&own.url.host, &own.url.path))
        });
        let has_new_settings = offer.member != self.offer.member;
        match same_request {
            Some(way) if self.trial.is_over => {
                self.is_stale |= has_new_settings || self.way() != ways(&offer).get(way);
                (self.offer, self.trial.way) = (offer, way);
            }
            _ if self.has_answered && matches!(offer.coverage, Ok(Coverage::Followed { .. })) => {}
            _ if self.has_answered && !self.is_diverted && !has_new_settings => {}
            _ => {
                *self = Self {
                    spec: self.spec.take(),
                    has_answered: self.has_answered,
                    is_diverted: self.is_diverted,
                    may_go_unprobed: self.may_go_unprobed,
                    ..Self::new(offer, is_up, Some(now))
                };
            }
        }
    }

    /// A new route must get an address, unless the cluster was seen to publish none.
    pub fn expect_an_address(&mut self, are_published: bool) {
        let is_expected = are_published && self.offer.lacks_an_address() && !self.may_go_unprobed;
        self.is_stale |= std::mem::replace(&mut self.must_get_an_address, is_expected) != is_expected;
    }

    /// Returns whether the route has just ceased to lead to the workload.
    pub fn on_event(&mut self, event: &ClusterEvent) -> bool {
        let is_diverted = match event {
            ClusterEvent::Diverted(cause) => cause.is_some(),
            ClusterEvent::Weights(weights) => weights.fault.is_some(),
            _ => return false,
        };
        !std::mem::replace(&mut self.is_diverted, is_diverted) && is_diverted
    }

    pub fn on_batch(&mut self, batch: &Batch, now: Moment) {
        if !batch.labels.is_empty() {
            (self.has_answered, self.trial.is_over) = (true, true);
        }
        let grace =
            self.way().and_then(|way| way.kubernetes.as_ref()).map(|own| own.grace).unwrap_or_default();
        let is_settled = self
            .up_since
            .is_some_and(|since| since == Moment::ZERO || now >= since + grace.max(TIME_TO_LEARN));
        let Some(path) =
            self.way().filter(|_| self.is_on_trial() && is_settled).map(|way| way.url.path.path().to_owned())
        else {
            return;
        };
        // A server that is failing or overloaded says nothing against the path.
        let mut refusals = batch
            .errors
            .by_status
            .iter()
            .filter(|(status, _)| matches!(status, 300..=499) && ![408, 429].contains(*status));
        self.trial.refusals += refusals.clone().map(|(_, count)| count).sum::<u64>();
        self.trial.failures += batch.errors.total();
        if let Some((status, _)) = refusals.next_back().filter(|_| self.trial.refusals >= REPLIES_TO_DECIDE) {
            self.may_go_unprobed |= self.is_from_the_start || *status != 404;
            self.trial.turned_away.push(format!("{path} answers {status}"));
            (self.trial.way, self.trial.refusals, self.trial.failures, self.is_stale) =
                (self.trial.way + 1, 0, 0, true);
            if self.has_answered && self.way().is_none() {
                (self.trial.way, self.trial.is_over) = (0, true);
            }
        }
    }

    /// Whether a few more replies will show if its path is one to probe.
    pub fn awaits_replies(&self) -> bool {
        self.is_on_trial()
            && self.up_since.is_some()
            && self.trial.failures < self.trial.refusals + REPLIES_TO_DECIDE
    }

    /// Whether a verdict would come too soon, as the workload is up and its route is not.
    pub fn awaits_a_route(&mut self, now: Moment) -> bool {
        let Some(since) = self.up_since.filter(|_| !self.has_waited_for_a_route && self.may_get_a_route())
        else {
            return false;
        };
        self.has_waited_for_a_route = now >= since + TIME_TO_BE_ROUTED;
        self.is_stale |= self.has_waited_for_a_route;
        true
    }

    /// Makes `spec` again. What cannot be compiled is a fault of this target alone.
    pub fn compile(
        &mut self,
        compiler: &mut Compiler,
        cluster: &ClusterLookup,
        request: usize,
    ) -> Result<(), ConfigError> {
        let Offer { member, coverage } = &self.offer;
        let compiled = match (coverage, self.way()) {
            (Err(fault), _) => Err(fault.clone()),
            (Ok(Coverage::Followed { why, .. }), _)
                if self.has_waited_for_a_route && self.must_get_a_route() =>
            {
                Err(why.clone())
            }
            (Ok(Coverage::Followed { why, .. }), _) => Ok(compiler.followed(cluster, member, request, why)),
            (_, Some(way)) => Ok(compiler.probed(member, request, way.clone())),
            (_, None) => {
                let why = format!(
                    "{}; name a path that answers well with the annotation rollcheck/path",
                    self.trial.turned_away.join(", and ")
                );
                if self.may_go_unprobed {
                    Ok(compiler.followed(cluster, member, request, &why))
                } else {
                    Err(why)
                }
            }
        };
        let mut spec =
            compiled.and_then(|spec| spec.map_err(|error| error.to_string())).or_else(|fault| {
                let plain = Member { annotations: Default::default(), ..member.clone() };
                let mut spec = compiler.followed(cluster, &plain, request, "it cannot be judged")?;
                spec.terms.fault = Some(fault);
                Ok::<_, ConfigError>(spec)
            })?;
        spec.terms.awaits_a_route = !self.has_waited_for_a_route && self.may_get_a_route();
        (self.spec, self.is_stale) = (Some(spec.into()), false);
        Ok(())
    }

    fn way(&self) -> Option<&Cluster> {
        ways(&self.offer).get(self.trial.way)
    }

    fn is_on_trial(&self) -> bool {
        matches!(self.offer.coverage, Ok(Coverage::Traffic { is_guess: true, .. }))
            && !self.trial.is_over
            && self.way().is_some()
    }

    /// Whether having no usable route, after the wait for one, keeps the workload from passing.
    fn must_get_a_route(&self) -> bool {
        matches!(self.offer.coverage, Ok(Coverage::Followed { gap: Gap::UnreadableRoute, .. }))
            || self.must_get_an_address
            || (self.offer.member.is_typed && self.may_get_a_route())
    }

    /// A typed workload with a Service must get one.
    fn may_get_a_route(&self) -> bool {
        match self.offer.coverage {
            Ok(Coverage::Followed { gap: Gap::NoAddress | Gap::UnreadableRoute, .. }) => true,
            Ok(Coverage::Followed { gap: Gap::NoRoute | Gap::Other, .. }) => self.offer.member.is_typed,
            _ => false,
        }
    }
}

fn ways(offer: &Offer) -> &[Cluster] {
    if let Ok(Coverage::Traffic { ways, .. }) = &offer.coverage { ways } else { &[] }
}
