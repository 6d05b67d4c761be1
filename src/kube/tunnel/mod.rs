//! `--forward`: connections to a Service's pods through the API server, one port-forward for each.
//!
//! Whatever goes wrong with a tunnel, or with the pod at its end, is a fault of the prober's. Only a
//! tunnel that is shown to work leaves a silence or a hang-up to count against the cluster.

mod endpoints;
mod error;
mod pod;
mod stream;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use kube::Config;
use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use self::endpoints::Endpoints;
use self::error::TunnelError;
use self::pod::{Limits, Pod};
use self::stream::{FarEnd, TunnelStream};
use super::access::ClusterApi;
use super::client::{connect, within};
use crate::model::failure::{Fault, RequestError};
use crate::model::plan::{Forward, TargetId};
use crate::probe::connector::{ByteStream, Connecting, Connector, Progress, WaitingFor};
use crate::report::grouping::grouped;

const FIRST_TUNNEL_TIMEOUT: Duration = Duration::from_secs(15);
/// Tunnels are asked for at a rate that keeps about this many opening at once. At a fixed
/// rate, an API server that has fallen behind would never catch up.
const OPENING_AT_ONCE: f64 = 4.0;
/// Assumed at first, so that the requests of the first moments do not each open a tunnel.
const FIRST_OPENING_MICROS: u64 = 250_000;
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// The connector of each probe that is forwarded. Each has opened a tunnel once.
pub async fn connectors(apis: &[ClusterApi]) -> io::Result<BTreeMap<TargetId, Arc<dyn Connector>>> {
    // A cluster's requests share one, unless their routes enter at different ports.
    let mut groups = Vec::new();
    for api in apis {
        let forwarded =
            (api.targets.iter()).filter_map(|target| Some((target.cluster.forward.as_ref()?, target)));
        groups.extend(grouped(forwarded).into_iter().map(|(forward, targets)| (api, forward, targets)));
    }
    if groups.is_empty() {
        return Ok(BTreeMap::new());
    }
    let runtime = start_runtime()?;
    let started = groups.into_iter().map(|(api, forward @ Forward { namespace, service, .. }, targets)| {
        let timeout = targets.iter().map(|target| target.request.timeout).min().unwrap_or_default();
        let starting = TunnelConnector::start(
            forward.clone(),
            api.config.clone(),
            Limits::within(timeout),
            targets.len(),
        );
        let started = runtime.spawn(starting);
        async move {
            let connector: Arc<dyn Connector> = Arc::new(started.await?.map_err(|error| {
                let cluster = &targets[0].cluster.name;
                io::Error::other(format!("{cluster}: no tunnel to {namespace}/{service}: {error}"))
            })?);
            io::Result::Ok(targets.into_iter().map(move |target| (target.id.clone(), connector.clone())))
        }
    });
    Ok(try_join_all(started).await?.into_iter().flatten().collect())
}

/// Starts a runtime on its own thread, so that handshakes with the API server do not hold up the probing
/// threads.
fn start_runtime() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_io().enable_time().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name("tunnels".to_owned())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

struct TunnelConnector {
    endpoints: watch::Receiver<Endpoints>,
    /// The pods take turns, as they would behind the Service.
    turn: AtomicUsize,
    limits: Limits,
    /// A moving average of the time that a tunnel takes to open.
    opening_micros: AtomicU64,
    /// How many share it, and so the rate at which it can open tunnels.
    targets: usize,
}

impl TunnelConnector {
    async fn start(
        forward: Forward,
        config: Config,
        limits: Limits,
        targets: usize,
    ) -> Result<Self, TunnelError> {
        let mut endpoints = endpoints::follow(connect(config).await?, forward, limits);
        let first_tunnel = async {
            let _ = endpoints.changed().await;
            let first = endpoints.borrow().ready.first().cloned();
            let tried = match first {
                Some(pod) => pod.try_connection().await,
                None => Err(TunnelError::NoPod),
            };
            // A forbidden watch has also failed by now, so report its error first.
            endpoints.borrow().error.clone().map_or(tried, |error| Err(error.into()))
        };
        within(FIRST_TUNNEL_TIMEOUT, first_tunnel).await?;
        Ok(Self {
            endpoints,
            turn: AtomicUsize::new(0),
            limits,
            opening_micros: AtomicU64::new(FIRST_OPENING_MICROS),
            targets,
        })
    }

    /// Tries pod after pod. Nothing has been sent yet, so that hides nothing.
    async fn open(&self) -> TunnelStream<Arc<Pod>> {
        loop {
            if let Some(pod) = self.next_pod()
                && let Some(port_forward) = pod.clone().open().await
            {
                return TunnelStream::new(port_forward, pod, self.limits.silence);
            }
            sleep(RETRY_AFTER).await;
        }
    }

    async fn open_in_time(&self) -> Result<Box<dyn ByteStream>, RequestError> {
        let began = Instant::now();
        let opened = timeout(self.limits.opening, self.open()).await;
        let average = self.opening_micros.load(Ordering::Relaxed);
        self.opening_micros.store((7 * average + began.elapsed().as_micros() as u64) / 8, Ordering::Relaxed);
        let has_replied = |pod: &Arc<Pod>| pod.has_replied_since(began + self.limits.silence);
        match opened {
            Ok(stream) => Ok(Box::new(stream)),
            // Nothing was sent, and the tunnels that are open can take the request.
            Err(_) if self.endpoints.borrow().ready.iter().any(has_replied) => Err(RequestError::Unsent),
            Err(_) => Err(RequestError::Local(Fault::Tunnel)),
        }
    }

    fn next_pod(&self) -> Option<Arc<Pod>> {
        let ready = &self.endpoints.borrow().ready;
        ready.get(self.turn.fetch_add(1, Ordering::Relaxed).checked_rem(ready.len())?).cloned()
    }
}

impl Connector for TunnelConnector {
    fn connect<'a>(&'a self, progress: &'a mut Progress) -> Connecting<'a> {
        progress.waiting_for = WaitingFor::Local(Fault::Tunnel);
        self.open_in_time().boxed_local()
    }

    fn affordable_rate(&self) -> f64 {
        OPENING_AT_ONCE / self.targets as f64 * 1e6
            / self.opening_micros.load(Ordering::Relaxed).max(1) as f64
    }
}
