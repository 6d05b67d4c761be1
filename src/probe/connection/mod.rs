//! One HTTP/1.1 or HTTP/2 connection, as one request at a time sees it.
//!
//! Nothing here pools or retries: that would hide which connection answered, and which failed.

mod errors;
mod http1;
mod http2;
mod multiplexer;
mod outgoing;
mod stream;

use std::cell::RefCell;
use std::net::IpAddr;
use std::rc::Rc;

use bytes::Bytes;

use self::errors::{Circumstances, Error};
use self::http1::Http1;
use self::http2::Http2;
pub use self::multiplexer::Multiplexer;
pub use self::outgoing::Outgoing;
use self::stream::Activity;
pub use self::stream::{End, ObservedStream};
use super::connector::ByteStream;
use super::descriptors::Descriptor;
use super::response::{Collector, Frame, Head, Response};
use super::tasks::Tasks;
use crate::model::failure::{Kind, RequestError};
use crate::model::plan::{Protocol, TargetSpec};
use crate::model::time::Moment;

enum Sender {
    Http1(Box<Http1>),
    Http2(Http2),
}

pub struct Connection {
    /// Set if the cluster's name has several addresses.
    pub address: Option<IpAddr>,
    sender: Sender,
    activity: Rc<RefCell<Activity>>,
    uses_tls: bool,
    max_reply_bytes: usize,
    is_reused: bool,
    /// Whether a [`Multiplexer`] has seen it.
    is_shared: bool,
    has_unread_body: bool,
}

impl Connection {
    pub async fn open(
        stream: Box<dyn ByteStream>,
        descriptor: Option<Descriptor>,
        address: Option<IpAddr>,
        target: &TargetSpec,
        tasks: &Tasks,
    ) -> Result<Self, RequestError> {
        let activity = Rc::<RefCell<Activity>>::default();
        let stream = ObservedStream::new(stream, descriptor, activity.clone());
        let sender = if target.request.protocol == Protocol::Http1 {
            Ok(Sender::Http1(Box::new(Http1::new(stream))))
        } else {
            Box::pin(Http2::handshake(stream, address, tasks)).await.map(Sender::Http2)
        };
        let sender = sender.map_err(|error| {
            let end = activity.borrow().end.clone();
            errors::classify(&error, Circumstances { end, is_reused: false, has_reply_begun: false })
        })?;
        Ok(Self {
            address,
            sender,
            activity,
            uses_tls: target.cluster.url.tls,
            max_reply_bytes: target.request.max_reply_bytes,
            is_reused: false,
            is_shared: false,
            has_unread_body: false,
        })
    }

    pub fn is_reusable(&mut self) -> bool {
        let is_open = match &mut self.sender {
            Sender::Http1(http1) => http1.is_reusable(),
            Sender::Http2(http2) => http2.is_reusable(),
        };
        is_open && !self.has_unread_body
    }

    /// Whether a reply's head has come, and its body has not been read to the end.
    pub fn has_unread_body(&self) -> bool {
        self.has_unread_body
    }

    /// The first time, moves to another HTTP/2 connection that has room. Returns whether it did.
    pub fn share(&mut self, multiplexer: &mut Multiplexer, now: Moment) -> bool {
        let Sender::Http2(own) = &mut self.sender else { return false };
        let is_first_time = !std::mem::replace(&mut self.is_shared, true);
        let Some(shared) = is_first_time.then(|| multiplexer.find(&own.shared, now)).flatten() else {
            return false;
        };
        (self.address, self.activity) = (shared.address, shared.activity.clone());
        *own = Http2::on(shared);
        true
    }

    /// Keeps other requests from joining a connection on which one has got no reply.
    pub fn distrust(&self) {
        if let Sender::Http2(http2) = &self.sender {
            http2.shared.has_failed.set(true);
        }
    }

    /// Sends the request, and waits for the head of its reply.
    pub async fn send(&mut self, outgoing: &Outgoing) -> Result<Head, RequestError> {
        let writes = self.activity.borrow_mut().begin_request();
        let head = match &mut self.sender {
            Sender::Http1(http1) => http1.send(outgoing.as_http1()).await,
            Sender::Http2(http2) => http2.send(&outgoing.request).await,
        };
        // The server had given the connection up while it was idle.
        if self.is_reused && self.activity.borrow().writes == writes {
            return Err(RequestError::Unsent);
        }
        self.has_unread_body = head.is_ok();
        head.map_err(|error| self.classify_before_head(&error))
    }

    /// Reads the reply to its end. Past the size limit it gives up on a body that is needed, and discards any other.
    pub async fn finish(&mut self, head: Head, needs_body: bool) -> Result<Response, RequestError> {
        let mut collector = Collector::new(head, self.max_reply_bytes);
        while (collector.has_room() || !needs_body)
            && let Some(frame) = self.next_frame().await?
        {
            collector.add(frame);
        }
        (self.is_reused, self.has_unread_body) = (true, needs_body && !collector.has_room());
        // TLS and HTTP/2 have messages of their own that may follow a reply.
        let is_idle = matches!(&self.sender, Sender::Http1(http1) if http1.is_idle());
        self.activity.borrow_mut().is_quiet = is_idle && !self.uses_tls && !self.has_unread_body;
        Ok(collector.finish())
    }

    /// The next piece of the reply's body, or its trailers. `None` at its end. Nothing is lost if this is cancelled.
    pub async fn next_frame(&mut self) -> Result<Option<Frame>, RequestError> {
        let frame = match &mut self.sender {
            Sender::Http1(http1) => http1.next_frame().await,
            Sender::Http2(http2) => http2.next_frame().await,
        };
        frame.map_err(|error| self.classify(&error, true))
    }

    /// After a 101: the stream, and what was read beyond the reply's head.
    pub fn into_upgraded(self) -> Option<(ObservedStream, Bytes)> {
        match self.sender {
            Sender::Http1(http1) => Some(http1.into_upgraded()),
            Sender::Http2(_) => None,
        }
    }

    fn classify_before_head(&self, error: &Error) -> RequestError {
        // HTTP/2 exchanges other frames too, so there its bytes say nothing about the reply.
        let has_reply_begun = matches!(self.sender, Sender::Http1(_)) && self.activity.borrow().has_received;
        let is_unsent = matches!(error, Error::Unsent(_));
        match self.classify(error, has_reply_begun) {
            _ if is_unsent && self.is_reused => RequestError::Unsent,
            // A new HTTP/2 connection can get a GOAWAY before its first request.
            RequestError::Remote(failure) if is_unsent && failure.kind != Kind::Tls => {
                RequestError::Unprocessed(failure)
            }
            error => error,
        }
    }

    fn classify(&self, error: &Error, has_reply_begun: bool) -> RequestError {
        let end = self.activity.borrow().end.clone();
        errors::classify(error, Circumstances { end, is_reused: self.is_reused, has_reply_begun })
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use hyper::Request;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
    use tokio::task::LocalSet;

    use super::*;
    use crate::model::failure::Fault;
    use crate::probe::connector::LocalError;

    const OK: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

    async fn open(stream: impl ByteStream + 'static) -> Connection {
        let plan = crate::config::tests::plan("{clusters: {a: 8080}, steps: [name: x]}");
        Connection::open(Box::new(stream), None, None, &plan.targets[0], &Tasks::default()).await.unwrap()
    }

    impl Connection {
        async fn exchange(&mut self, request: Request<Bytes>) -> Result<Response, RequestError> {
            let reply = self.send(&Outgoing::new(request)).await?;
            self.finish(reply, true).await
        }
    }

    async fn answer(server: &mut DuplexStream, reply: &[u8]) {
        assert!(server.read(&mut [0; 1024]).await.unwrap() > 0);
        server.write_all(reply).await.unwrap();
    }

    #[tokio::test]
    async fn a_farewell_to_an_idle_connection_is_no_reply_and_no_error() {
        let farewells: [&[u8]; 4] = [
            b"",
            b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n",
            b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 99\r\n\r\ncut short",
            OK,
        ];
        for (farewell, is_noticed_first) in farewells.into_iter().flat_map(|f| [(f, false), (f, true)]) {
            let second = LocalSet::new()
                .run_until(async {
                    let (client, mut server) = tokio::io::duplex(1024);
                    let mut connection = open(client).await;
                    let (first, ()) =
                        tokio::join!(connection.exchange(Request::default()), answer(&mut server, OK));
                    assert!(first.is_ok());
                    server.write_all(farewell).await.unwrap();
                    drop(server);
                    if is_noticed_first {
                        tokio::task::yield_now().await;
                    }
                    connection.exchange(Request::default()).await
                })
                .await;
            assert!(matches!(second, Err(RequestError::Unsent)), "{farewell:?}");
        }
    }

    #[tokio::test]
    async fn a_reply_that_is_sent_on_accept_is_read() {
        let (client, mut server) = tokio::io::duplex(1024);
        server.write_all(b"HTTP/1.1 503 Service Unavailable\r\n\r\n").await.unwrap();
        server.shutdown().await.unwrap();
        let exchange = async { open(client).await.exchange(Request::default()).await };
        assert_eq!(LocalSet::new().run_until(exchange).await.unwrap().status, 503);
    }

    #[tokio::test]
    async fn a_connection_that_is_dropped_mid_reply_is_shut_down_and_read_to_its_end() {
        let (client, mut server) = tokio::io::duplex(1024);
        let tasks = LocalSet::new();
        let closing = tasks.run_until(async {
            let mut connection = open(client).await;
            let head = answer(&mut server, b"HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n");
            assert!(tokio::join!(connection.exchange(Request::default()), head).0.unwrap().is_too_large);
            drop(connection);
            assert_eq!(server.read(&mut [0; 1]).await.unwrap(), 0);
            server.write_all(&[0; 4096]).await
        });
        closing.await.unwrap();
    }

    struct BrokenTunnel;

    impl tokio::io::AsyncRead for BrokenTunnel {
        fn poll_read(
            self: std::pin::Pin<&mut Self>,
            _: &mut std::task::Context<'_>,
            _: &mut tokio::io::ReadBuf<'_>,
        ) -> std::task::Poll<io::Result<()>> {
            Err(io::Error::other(LocalError(Fault::Memory))).into()
        }
    }

    #[tokio::test]
    async fn a_stream_that_breaks_on_the_probers_side_is_a_local_fault() {
        let stream = tokio::io::join(BrokenTunnel, tokio::io::sink());
        let exchange = async { open(stream).await.exchange(Request::default()).await };
        assert!(matches!(LocalSet::new().run_until(exchange).await, Err(RequestError::Local(Fault::Memory))));
    }
}
