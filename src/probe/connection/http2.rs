//! The HTTP/2 side of a connection. A task runs it, and ends soon after its last user.
//!
//! This is h2, which hyper is built on. hyper's own client adds a channel and a task for each request.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::net::IpAddr;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use h2::RecvStream;
use h2::client::{Builder, ResponseFuture, SendRequest};
use hyper::Request;
use hyper::header::CONTENT_LENGTH;
use tokio::sync::oneshot;

use super::errors::Error;
use super::stream::{Activity, ObservedStream};
use crate::model::limits;
use crate::probe::response::{Frame, Framing, Head};
use crate::probe::tasks::Tasks;

/// How long the task may outlive its last user. It would never end if the server had stopped reading.
const SHUTDOWN_TIME: Duration = Duration::from_millis(100);
/// The protocol's own 64 KiB would cost a large reply many round trips.
const STREAM_WINDOW_BYTES: u32 = 2 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 5 << 20;

/// Common to all who send on one connection.
pub struct Shared {
    sender: SendRequest<Bytes>,
    pub has_failed: Cell<bool>,
    pub address: Option<IpAddr>,
    pub activity: Rc<RefCell<Activity>>,
    _ends_task: oneshot::Sender<()>,
}

impl Shared {
    /// How many streams at a time the server takes.
    pub fn most_streams(&self) -> usize {
        self.sender.current_max_send_streams()
    }

    pub fn is_closed(&self) -> bool {
        is_closed(&mut self.sender.clone())
    }
}

/// One user of a connection, with one stream at a time.
pub struct Http2 {
    pub shared: Rc<Shared>,
    sender: SendRequest<Bytes>,
    /// `None` once the reply has ended.
    body: Option<RecvStream>,
}

impl Http2 {
    pub async fn handshake(
        stream: ObservedStream,
        address: Option<IpAddr>,
        tasks: &Tasks,
    ) -> Result<Self, Error> {
        let activity = stream.activity.clone();
        let (sender, connection) = Builder::new()
            .enable_push(false)
            .initial_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_header_list_size(limits::REPLY_HEAD_BYTES as u32)
            .handshake(stream)
            .await?;
        let (ends_task, dropped) = oneshot::channel();
        let overdue = async move {
            let _ = dropped.await;
            tokio::time::sleep(SHUTDOWN_TIME).await;
        };
        // The connection's errors reach the requests that they concern.
        tasks.spawn(async {
            tokio::select! {
                biased;
                _ = connection => {}
                () = overdue => {}
            }
        });
        let has_failed = Cell::new(false);
        Ok(Self::on(Rc::new(Shared { sender, has_failed, address, activity, _ends_task: ends_task })))
    }

    pub fn on(shared: Rc<Shared>) -> Self {
        Self { sender: shared.sender.clone(), shared, body: None }
    }

    /// Sends the request, and waits for the head of its reply.
    pub async fn send(&mut self, request: &Request<Bytes>) -> Result<Head, Error> {
        poll_fn(|cx| self.sender.poll_ready(cx)).await.map_err(Error::Unsent)?;
        let (head, body) = self.open_stream(request)?.await?.into_parts();
        self.body = (!body.is_end_stream()).then_some(body);
        // h2 holds a body to its stated length.
        let length = head.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let framing = match self.body {
            Some(_) => length.map_or(Framing::Chunks, Framing::Length),
            None => Framing::Length(0),
        };
        Ok(Head { status: head.status, headers: (&head.headers).into(), framing })
    }

    fn open_stream(&mut self, request: &Request<Bytes>) -> Result<ResponseFuture, Error> {
        let (head, body) = (request.clone().map(drop), request.body());
        let (reply, mut upload) = self.sender.send_request(head, body.is_empty()).map_err(Error::Unsent)?;
        if !body.is_empty() {
            upload.send_data(body.clone(), true)?;
        }
        Ok(reply)
    }

    /// The next piece of the reply's body, or its trailers. `None` at its end.
    pub async fn next_frame(&mut self) -> Result<Option<Frame>, Error> {
        let Some(body) = &mut self.body else { return Ok(None) };
        let Some(data) = body.data().await.transpose()? else {
            let trailers = body.trailers().await?;
            self.body = None;
            return Ok(trailers.map(|trailers| Frame::Trailers(Box::new((&trailers).into()))));
        };
        // This fails only for more than was received.
        let _ = body.flow_control().release_capacity(data.len());
        self.body.take_if(|body| body.is_end_stream());
        Ok(Some(Frame::Data(data)))
    }

    pub fn is_reusable(&mut self) -> bool {
        !is_closed(&mut self.sender)
    }
}

/// Whether the connection has ended, or the server has sent GOAWAY.
fn is_closed(sender: &mut SendRequest<Bytes>) -> bool {
    matches!(sender.poll_ready(&mut Context::from_waker(Waker::noop())), Poll::Ready(Err(_)))
}
