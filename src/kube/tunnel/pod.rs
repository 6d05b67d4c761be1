//! One pod at the far end of tunnels.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use k8s_openapi::api::core;
use kube::{Api, Client};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::error::TunnelError;
use super::stream::{FarEnd, PortForward};
use crate::kube::error::ApiCall;
use crate::model::wording::shortened;

/// The kubelet dials the pod only after the upgrade, and reports a refusal within this time.
const REFUSAL_TIME: Duration = Duration::from_millis(250);

/// Parts of a request's time-out, so that a tunnel's failure is known before the request is given up.
#[derive(Clone, Copy)]
pub struct Limits {
    pub opening: Duration,
    /// A silence this long puts the tunnel in doubt.
    pub silence: Duration,
}

impl Limits {
    pub fn within(request_timeout: Duration) -> Self {
        Self { opening: request_timeout / 2, silence: request_timeout / 8 }
    }
}

pub struct Pod {
    pub name: String,
    namespace: String,
    port: u16,
    client: Client,
    limits: Limits,
    /// Where the tunnels' tasks run.
    runtime: Handle,
    is_leaving: AtomicBool,
    listed_at: Instant,
    /// The time from `listed_at` to the latest reply.
    replied_micros: AtomicU64,
    /// When the latest check began, and whether it got through.
    checked: Mutex<Option<(Instant, bool)>>,
}

impl Pod {
    pub fn new(client: Client, namespace: &str, name: &str, port: u16, limits: Limits) -> Self {
        Self {
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            port,
            client,
            limits,
            runtime: Handle::current(),
            is_leaving: AtomicBool::new(false),
            listed_at: Instant::now(),
            replied_micros: AtomicU64::new(0),
            checked: Mutex::default(),
        }
    }

    pub fn mark_as_leaving(&self) {
        self.is_leaving.store(true, Ordering::Relaxed);
    }

    /// May be called from any thread.
    pub async fn open(self: Arc<Self>) -> Option<PortForward> {
        let runtime = self.runtime.clone();
        runtime
            .spawn(async move { timeout(self.limits.opening, self.port_forward()).await })
            .await
            .ok()?
            .ok()?
            .ok()
    }

    pub async fn try_connection(&self) -> Result<(), TunnelError> {
        let (_stream, broken) = self.port_forward().await?;
        timeout(REFUSAL_TIME, broken).await.map_or(Ok(()), |said| Err(self.refused(said)))
    }

    async fn port_forward(&self) -> Result<PortForward, TunnelError> {
        let call = ApiCall::new("get and create", "pods/portforward", Some(&self.namespace));
        let api = Api::<core::v1::Pod>::namespaced(self.client.clone(), &self.namespace);
        let mut forwarder =
            api.portforward(&self.name, &[self.port]).await.map_err(|error| call.failed(&error))?;
        let broken = forwarder.take_error(self.port).map(FutureExt::boxed);
        forwarder.take_stream(self.port).zip(broken).ok_or_else(|| self.refused(None))
    }

    fn refused(&self, said: Option<String>) -> TunnelError {
        let said = said.map_or("the tunnel closed".to_owned(), |said| shortened(&said, 400));
        TunnelError::Refused { pod: self.name.clone(), port: self.port, said }
    }

    /// Checks that the pod is reachable. One check serves all streams that were in doubt when it began.
    async fn has_been_reached_since(&self, doubted_at: Instant) -> bool {
        let mut checked = self.checked.lock().await;
        if let Some((_, is_reached)) = checked.filter(|&(began, _)| began >= doubted_at) {
            return is_reached;
        }
        let began = Instant::now();
        let is_reached = self.try_connection().await.is_ok();
        *checked = Some((began, is_reached));
        is_reached
    }
}

impl FarEnd for Arc<Pod> {
    fn is_leaving(&self) -> bool {
        self.is_leaving.load(Ordering::Relaxed)
    }

    fn note_reply(&self) {
        self.replied_micros.store(self.listed_at.elapsed().as_micros() as u64, Ordering::Relaxed);
    }

    fn has_replied_since(&self, moment: Instant) -> bool {
        self.replied_micros.load(Ordering::Relaxed) > moment.duration_since(self.listed_at).as_micros() as u64
    }

    fn is_reachable(&self) -> BoxFuture<'static, bool> {
        let (pod, doubted_at) = (self.clone(), Instant::now());
        let check = async move {
            timeout(pod.limits.opening + REFUSAL_TIME, pod.has_been_reached_since(doubted_at)).await
        };
        self.runtime.spawn(check).map(|outcome| matches!(outcome, Ok(Ok(true)))).boxed()
    }
}
