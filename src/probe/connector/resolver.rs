//! Keeps a name's addresses fresh in the background, so that no request waits for DNS.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::model::failure::{Failure, Kind, RequestError};
use crate::probe::socket_errors;
use crate::sampling::caveats::FailedLookups;

const REFRESH_EVERY: Duration = Duration::from_secs(1);
const RETRY_EVERY: Duration = Duration::from_millis(100);
/// The last addresses are given up after this many failed lookups in a row, over this long.
/// By then the name has gone for new clients too.
const FAILURES_TO_GIVE_UP: u32 = 3;
const TIME_TO_GIVE_UP: Duration = Duration::from_secs(5);

type Lookup = Result<Arc<[SocketAddr]>, RequestError>;

/// The lookups that failed while earlier addresses stayed in use.
#[derive(Default)]
struct Failures {
    uncollected: AtomicU64,
    /// Whether the latest lookup was one of them. The next may take seconds to fail too.
    is_ongoing: AtomicBool,
}

pub struct Resolver {
    /// `None` until the first lookup ends.
    latest: watch::Receiver<Option<Lookup>>,
    failed_lookups: Arc<Failures>,
}

impl Resolver {
    /// `hosts` are names or IP addresses. Their addresses make one list.
    pub fn start(hosts: Vec<String>, port: u16) -> Self {
        let literal = |host: &String| Some(SocketAddr::new(host.parse::<IpAddr>().ok()?, port));
        let literal = hosts.iter().map(literal).collect::<Option<_>>().map(|addresses| Ok(usable(addresses)));
        let is_name = literal.is_none();
        let (publisher, latest) = watch::channel(literal);
        let failed_lookups = Arc::<Failures>::default();
        if is_name {
            tokio::spawn(refresh(hosts, port, publisher, failed_lookups.clone()));
        }
        Self { latest, failed_lookups }
    }

    /// Waits for the first lookup only.
    pub async fn addresses(&self) -> Lookup {
        if let Some(lookup) = self.latest.borrow().clone() {
            return lookup;
        }
        let lookup =
            self.latest.clone().wait_for(Option::is_some).await.ok().and_then(|lookup| lookup.clone());
        lookup.unwrap_or_else(|| Err(Failure::new(Kind::Dns, "the lookup was given up").into()))
    }

    pub fn take_failed_lookups(&self) -> FailedLookups {
        let Failures { uncollected, is_ongoing } = &*self.failed_lookups;
        FailedLookups {
            count: uncollected.swap(0, Ordering::Relaxed),
            is_ongoing: is_ongoing.load(Ordering::Relaxed),
        }
    }
}

async fn refresh(
    hosts: Vec<String>,
    port: u16,
    latest: watch::Sender<Option<Lookup>>,
    failed: Arc<Failures>,
) {
    let (mut failures, mut first_failure) = (0_u32, None);
    while !latest.is_closed() {
        let lookup = look_up(&hosts, port).await;
        if lookup.is_ok() {
            (failures, first_failure) = (0, None);
            failed.is_ongoing.store(false, Ordering::Relaxed);
            latest.send_replace(Some(lookup));
            tokio::time::sleep(REFRESH_EVERY).await;
            continue;
        }
        failures = failures.saturating_add(1);
        let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
        let has_addresses = matches!(*latest.borrow(), Some(Ok(_)));
        if has_addresses && (failures < FAILURES_TO_GIVE_UP || failing_for < TIME_TO_GIVE_UP) {
            failed.uncollected.fetch_add(1, Ordering::Relaxed);
            failed.is_ongoing.store(true, Ordering::Relaxed);
        } else {
            failed.is_ongoing.store(false, Ordering::Relaxed);
            latest.send_replace(Some(lookup));
        }
        tokio::time::sleep(RETRY_EVERY).await;
    }
}

/// Fails if any name does, so that one that is gone cannot hide behind the others.
async fn look_up(hosts: &[String], port: u16) -> Lookup {
    let mut addresses = Vec::new();
    for host in hosts {
        let found = tokio::net::lookup_host((host.as_str(), port)).await;
        addresses.extend(found.map_err(|error| socket_errors::of_lookup(&error, host))?);
    }
    Ok(usable(addresses))
}

fn usable(mut addresses: Vec<SocketAddr>) -> Arc<[SocketAddr]> {
    // DNS servers rotate their answers, which would upset the turns.
    addresses.sort();
    addresses.dedup();
    of_routable_families(addresses).into()
}

/// Leaves out IPv4 or IPv6 as a whole, if this machine has a route to the other family only.
fn of_routable_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let (v4, v6): (Vec<_>, Vec<_>) = addresses.iter().partition(|address| address.is_ipv4());
    if v4.is_empty() || v6.is_empty() {
        return addresses;
    }
    match [&v4, &v6].map(|family| family.iter().copied().any(socket_errors::has_route)) {
        [true, false] => v4,
        [false, true] => v6,
        _ => addresses,
    }
}
