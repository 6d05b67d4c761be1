//! Sends one probe's request once: connects if need be, and gives up at the deadline.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::net::IpAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use hyper::StatusCode;
use hyper::header::{HeaderValue, SEC_WEBSOCKET_KEY};
use tokio::sync::watch;

use super::clock::{Timer, WakingClock};
use super::connection::{Connection, Outgoing};
use super::connector::tls::TlsConnector;
use super::connector::{Connector, Progress, WaitingFor, proxy};
use super::detector::Detector;
use super::held::{Open, stream, websocket};
use super::request::Template;
use super::response::{Head, Response};
use super::tasks::Tasks;
use super::{bearer, descriptors};
use crate::model::failure::{Failure, Fault, Kind, RequestError};
use crate::model::plan::{Protocol, TargetId, TargetSpec};
use crate::model::secrets::Secrets;
use crate::model::wording::duration;
use crate::sampling::assets::ledger::Ledger;

const LONGEST_DETAIL: usize = 400;

/// Shared by the worker threads of one probe.
pub struct Client {
    pub target: Arc<TargetSpec>,
    pub secrets: Arc<Secrets>,
    pub connector: Arc<dyn Connector>,
    pub detector: Detector,
    pub template: Template,
    /// It outlives a change of the target's route or settings.
    pub ledger: Arc<Mutex<Ledger>>,
    bearer: Option<watch::Receiver<HeaderValue>>,
}

/// How one request went.
pub struct Exchange {
    pub result: Result<Response, RequestError>,
    /// The stream or WebSocket, if the reply has opened one.
    pub open: Option<Open>,
    /// Where it was sent, if the cluster's name has several addresses.
    pub address: Option<IpAddr>,
    /// When its new connection was ready, in waking time.
    pub connected: Option<Duration>,
    /// What was sent, if it differs from the template.
    pub varied: Option<Box<Outgoing>>,
}

/// Makes each target's client. Those with the same token file share one reader of it.
pub struct Clients {
    secrets: Arc<Secrets>,
    tokens: BTreeMap<PathBuf, watch::Receiver<HeaderValue>>,
    ledgers: BTreeMap<TargetId, Weak<Mutex<Ledger>>>,
}

impl Clients {
    pub fn new(secrets: &Secrets) -> Self {
        Self { secrets: Arc::new(secrets.clone()), tokens: BTreeMap::new(), ledgers: BTreeMap::new() }
    }

    /// TLS is added here, on top of the `transport`.
    pub fn for_target(&mut self, target: &Arc<TargetSpec>, transport: Arc<dyn Connector>) -> Arc<Client> {
        let bearer = target.request.bearer.as_ref().map(|bearer| {
            self.tokens
                .entry(bearer.file.clone())
                .or_insert_with(|| bearer::follow(bearer, &self.secrets))
                .clone()
        });
        self.ledgers.retain(|_, ledger| ledger.strong_count() > 0);
        let ledger = self.ledgers.get(&target.id).and_then(Weak::upgrade).unwrap_or_default();
        self.ledgers.insert(target.id.clone(), Arc::downgrade(&ledger));
        Arc::new(Client {
            ledger,
            target: target.clone(),
            secrets: self.secrets.clone(),
            connector: TlsConnector::if_needed(target, transport),
            detector: Detector::new(target),
            template: Template::new(target),
            bearer,
        })
    }
}

impl Client {
    /// Opens `connection` if it is `None`.
    pub async fn send(
        &self,
        connection: &mut Option<Connection>,
        cookies: Vec<String>,
        timer: &mut Timer<'_>,
        tasks: &Tasks,
    ) -> Exchange {
        let (mut progress, mut connected, mut open, clock) = (Progress::default(), None, None, timer.clock);
        progress.address = connection.as_ref().and_then(|connection| connection.address);
        let mut varied = None;
        let result = {
            let exchange = pin!(async {
                let usable = match connection {
                    Some(connection) => connection,
                    None => {
                        let opened = self.connect(&mut progress, clock, tasks).await?;
                        connected = Some(clock.read().awake);
                        connection.insert(opened)
                    }
                };
                let bearer = self.bearer.as_ref().map(|bearer| bearer.borrow().clone());
                varied = self.template.varied(bearer, cookies);
                let request = varied.as_deref().unwrap_or(&self.template.unvaried);
                if self.target.load.holds_connections() {
                    return Box::pin(self.begin(connection, request, &mut open)).await;
                }
                let head = self.unless_from_proxy(usable.send(request).await?)?;
                usable.finish(head, self.needs_body()).await
            });
            timer.limit(exchange).await
        };
        let result =
            result.unwrap_or_else(|| Err(self.timed_out(connection.as_ref(), connected.is_some(), progress)));
        let result = result.map_err(|mut error| {
            connection.iter().for_each(Connection::distrust);
            if let RequestError::Remote(failure) | RequestError::Unprocessed(failure) = &mut error {
                failure.address = progress.address;
            }
            self.redacted(error)
        });
        connection.take_if(|connection| !connection.is_reusable());
        Exchange { result, open, address: progress.address, connected, varied }
    }

    /// A GOAWAY's debug data and a certificate's names are the server's text too.
    pub fn redacted(&self, mut error: RequestError) -> RequestError {
        if let RequestError::Remote(failure) | RequestError::Unprocessed(failure) = &mut error {
            failure.detail = self.secrets.hide_in_start(failure.detail.as_bytes(), LONGEST_DETAIL);
        }
        error
    }

    /// Asks for a stream or a WebSocket. If one is granted, the connection moves from `place` to `open`.
    async fn begin(
        &self,
        place: &mut Option<Connection>,
        outgoing: &Outgoing,
        open: &mut Option<Open>,
    ) -> Result<Response, RequestError> {
        let key = outgoing.request.headers().get(SEC_WEBSOCKET_KEY).cloned();
        let connection = place.as_mut().ok_or(RequestError::Unsent)?;
        let head = self.unless_from_proxy(connection.send(outgoing).await?)?;
        if !self.target.accepts(head.status) {
            return connection.finish(head, self.needs_body()).await;
        }
        if let Some(key) = key {
            let connection = place.take().ok_or(RequestError::Unsent)?;
            let (response, socket) = websocket::begin(connection, head, &key, &self.target.request).await?;
            *open = Some(Open::WebSocket(socket));
            return Ok(response);
        }
        let framing = head.framing;
        let response = stream::begin(connection, head, &self.target.request).await?;
        *open = place.take().map(|connection| Open::Stream(stream::Stream::new(connection, framing)));
        Ok(response)
    }

    fn needs_body(&self) -> bool {
        self.target.request.needs_body() || self.target.request.protocol == Protocol::GrpcHealth
    }

    pub fn unless_from_proxy(&self, head: Head) -> Result<Head, RequestError> {
        let is_refusal = head.status == StatusCode::PROXY_AUTHENTICATION_REQUIRED
            && proxy::forwarding(&self.target).is_some();
        if is_refusal { Err(RequestError::Local(Fault::ProxyRefused)) } else { Ok(head) }
    }

    pub async fn connect(
        &self,
        progress: &mut Progress,
        clock: &WakingClock,
        tasks: &Tasks,
    ) -> Result<Connection, RequestError> {
        let descriptor = descriptors::take().ok_or(RequestError::Local(Fault::Descriptors))?;
        let mut connecting = self.connector.connect(progress);
        let stream = poll_fn(move |cx| {
            // Many handshakes in a row keep the thread busy, which must not be taken for a pause.
            clock.read();
            connecting.as_mut().poll(cx)
        })
        .await?;
        progress.waiting_for = WaitingFor::Server;
        Connection::open(stream, Some(descriptor), progress.address, &self.target, tasks).await
    }

    fn timed_out(
        &self,
        connection: Option<&Connection>,
        has_connected: bool,
        progress: Progress,
    ) -> RequestError {
        let has_reply_begun = connection.is_some_and(Connection::has_unread_body);
        let (kind, missing) = match progress.waiting_for {
            _ if has_reply_begun && self.target.request.is_stream => (Kind::Timeout, "no first line"),
            _ if has_reply_begun => (Kind::Timeout, "the reply began, but did not end"),
            _ if connection.is_some() => (Kind::Timeout, "no whole reply"),
            // Only a WebSocket takes its connection away.
            _ if has_connected => (Kind::Timeout, "no first message"),
            WaitingFor::Server => (Kind::Timeout, "no connection"),
            WaitingFor::Dns => (Kind::Dns, "no answer from DNS"),
            WaitingFor::Local(fault) => return RequestError::Local(fault),
        };
        let detail = format!("{missing} within {}", duration(self.target.request.timeout));
        Failure { has_reply_begun, ..Failure::new(kind, detail) }.into()
    }
}
