//! The HTTP/1.1 side of a connection: writes a request, and reads its reply as it comes.
//!
//! With hyper's client, a request takes twice the instructions; see docs/performance.md.
//! The tests here hold this one to the same reading of a reply.

mod body;
mod head;

pub mod request;
#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::buf::Chain;
use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWrite};

use self::body::{Body, Decoded};
use self::request::Encoded;
use super::errors::Error;
use super::stream::ObservedStream;
use crate::probe::response::{Frame, Framing, Head};

const SMALLEST_READ_BYTES: usize = 4 << 10;
const LARGEST_READ_BYTES: usize = 64 << 10;

pub struct Http1 {
    stream: ObservedStream,
    unsent: Chain<Bytes, Bytes>,
    is_sending: bool,
    received: BytesMut,
    /// Doubles whenever a read fills it.
    read_bytes: usize,
    has_replied: bool,
    body: Body,
    keeps_alive: bool,
}

impl Http1 {
    pub fn new(stream: ObservedStream) -> Self {
        Self {
            stream,
            unsent: Bytes::new().chain(Bytes::new()),
            is_sending: false,
            received: BytesMut::new(),
            read_bytes: SMALLEST_READ_BYTES,
            has_replied: false,
            body: Body::ENDED,
            keeps_alive: true,
        }
    }

    /// Sends the request, and waits for the head of its final reply.
    pub async fn send(&mut self, request: &Encoded) -> Result<Head, Error> {
        // A farewell to an idle connection, such as a 408, is not the reply to anything.
        if self.has_replied && poll_fn(|cx| Poll::Ready(self.poll_receive(cx).is_ready())).await {
            return Err(Error::Ended);
        }
        (self.unsent, self.is_sending) = (request.bytes(), true);

        let mut head = loop {
            match self.take_head()? {
                Some(head) if head.is_interim() => {}
                Some(head) => break head,
                None if self.receive().await? => {}
                None => return Err(Error::Ended),
            }
        };
        if request.asks_for_head_only {
            head.framing = Framing::Length(0);
        }
        self.body = Body::new(head.framing);
        self.keeps_alive &= head.framing != Framing::UntilClose && !request.asks_to_close;
        Ok(head)
    }

    /// The next piece of the reply's body, or its trailers. `None` at its end.
    pub async fn next_frame(&mut self) -> Result<Option<Frame>, Error> {
        loop {
            match self.body.decode(&mut self.received)? {
                Decoded::Frame(frame) => return Ok(Some(frame)),
                Decoded::End => return Ok(None),
                Decoded::Partial if self.receive().await? => {}
                Decoded::Partial if self.body == Body::UntilClose => return Ok(None),
                Decoded::Partial => return Err(Error::Ended),
            }
        }
    }

    /// After a whole reply: whether all was sent, and nothing else has come.
    pub fn is_idle(&self) -> bool {
        !self.is_sending && self.received.is_empty()
    }

    pub fn is_reusable(&self) -> bool {
        self.keeps_alive && self.is_idle()
    }

    /// After a 101: the stream, and what was read beyond the reply's head.
    pub fn into_upgraded(self) -> (ObservedStream, Bytes) {
        (self.stream, self.received.freeze())
    }

    /// `None` until a whole head has been received.
    fn take_head(&mut self) -> Result<Option<Head>, Error> {
        if self.received.is_empty() {
            return Ok(None);
        }
        let Some(parsed) = head::parse(&self.received)? else { return Ok(None) };
        self.received.advance(parsed.length);
        (self.keeps_alive, self.has_replied) = (parsed.keeps_alive, true);
        Ok(Some(parsed.head))
    }

    /// Returns `false` at the end of the stream. It sends meanwhile, as a server may answer before it has read all.
    fn receive(&mut self) -> impl Future<Output = Result<bool, Error>> {
        poll_fn(|cx| {
            self.is_sending = self.is_sending && self.poll_send(cx).is_pending();
            self.poll_receive(cx)
        })
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<bool, Error>> {
        self.received.reserve(self.read_bytes);
        let length = ready!(pin!(self.stream.read_buf(&mut self.received)).poll(cx)).or(Err(Error::Ended))?;
        if length >= self.read_bytes {
            self.read_bytes = LARGEST_READ_BYTES.min(2 * self.read_bytes);
        }
        Poll::Ready(Ok(length > 0))
    }

    /// The stream keeps a write's error until reading ends too.
    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while self.unsent.has_remaining() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, self.unsent.chunk())) {
                Ok(length @ 1..) => self.unsent.advance(length),
                _ => self.unsent.advance(self.unsent.remaining()),
            }
        }
        Pin::new(&mut self.stream).poll_flush(cx).map(drop)
    }
}
