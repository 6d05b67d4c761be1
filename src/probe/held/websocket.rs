//! A WebSocket: its handshake, its pings and its end.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use hyper::header::HeaderValue;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::handle::{Ending, Handle, Ping};
use super::opening;
use crate::model::failure::{Failure, Kind, RequestError};
use crate::model::plan::Request;
use crate::probe::connection::{Connection, End, ObservedStream};
use crate::probe::response::{Head, Response};

/// Normal closure, going away, and service restart.
const PROPER_CODES: [CloseCode; 3] = [CloseCode::Normal, CloseCode::Away, CloseCode::Restart];
const LONGEST_GOODBYE: Duration = Duration::from_secs(1);
const READ_BUFFER_BYTES: usize = 4096;

pub struct Socket {
    stream: Box<WebSocketStream<ObservedStream>>,
    /// The pings that await their pong. Each carries its number.
    unanswered: VecDeque<(u64, Ping)>,
}

/// Takes a reply with status 101 to the request that had `key`.
pub async fn begin(
    connection: Connection,
    head: Head,
    key: &HeaderValue,
    request: &Request,
) -> Result<(Response, Socket), RequestError> {
    let is_accepted = head
        .headers
        .get("sec-websocket-accept")
        .is_some_and(|accept| accept == derive_accept_key(key.as_bytes()).as_bytes());
    let Some((stream, read)) = connection.into_upgraded().filter(|_| is_accepted) else {
        return Err(Failure::new(Kind::Protocol, "the server's 101 has no right Sec-WebSocket-Accept").into());
    };
    let limit = Some(request.max_reply_bytes);
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(limit)
        .max_frame_size(limit);
    let stream = WebSocketStream::from_partially_read(stream, read.into(), Role::Client, Some(config)).await;
    let mut socket = Socket { stream: Box::new(stream), unanswered: VecDeque::new() };
    let body = match opening::first_content(request, &head.headers, socket.next_message()).await.transpose() {
        Ok(message) => message.unwrap_or_default(),
        Err(Ending::Broken(error)) => return Err(error),
        Err(_) => {
            return Err(Failure::new(
                Kind::Closed,
                "the server closed the WebSocket before its first message",
            )
            .into());
        }
    };
    Ok((Response::of(head, body), socket))
}

/// Whether the pong came. If not, the socket has ended, and that is counted by itself.
pub async fn ping(handle: &Handle) -> bool {
    let (ping, pong) = oneshot::channel();
    handle.send(ping).is_ok() && pong.await.is_ok()
}

impl Socket {
    pub async fn hold(mut self, mut pings: mpsc::UnboundedReceiver<Ping>) -> Ending {
        let mut sent: u64 = 0;
        let ending = loop {
            tokio::select! {
                message = self.next_message() => if let Err(ending) = message { break ending },
                ping = pings.recv() => {
                    let Some(ping) = ping else { break Ending::Released };
                    sent += 1;
                    self.unanswered.push_back((sent, ping));
                    // A failed write shows in the next read, after any close frame that came before it.
                    let _ = timeout(LONGEST_GOODBYE, self.stream.send(Message::Ping(sent.to_string().into()))).await;
                }
            }
        };
        if !matches!(ending, Ending::Broken(_)) {
            let goodbye = CloseFrame { code: CloseCode::Normal, reason: "".into() };
            // After the server's close frame, the flush sends the answer to it.
            let _ = timeout(LONGEST_GOODBYE, async {
                let _ = self.stream.send(Message::Close(Some(goodbye))).await;
                self.stream.flush().await
            })
            .await;
        }
        ending
    }

    async fn next_message(&mut self) -> Result<Bytes, Ending> {
        loop {
            match self.stream.next().await.unwrap_or(Err(Error::ConnectionClosed)) {
                Ok(Message::Text(text)) => return Ok(text.into()),
                Ok(Message::Binary(bytes)) => return Ok(bytes),
                Ok(Message::Pong(payload)) => self.answer(&payload),
                Ok(Message::Ping(_) | Message::Frame(_)) => {}
                Ok(Message::Close(frame)) => return Err(closed_with(frame.map(|frame| frame.code))),
                Err(error) => return Err(Ending::Broken(self.classify(&error))),
            }
        }
    }

    /// A server may answer only the latest of several pings.
    fn answer(&mut self, payload: &[u8]) {
        let number: u64 = String::from_utf8_lossy(payload).parse().unwrap_or_default();
        while let Some((_, ping)) = self.unanswered.pop_front_if(|(own, _)| *own <= number) {
            let _ = ping.send(());
        }
    }

    fn classify(&self, error: &Error) -> RequestError {
        let (kind, detail) = match (error, self.stream.get_ref().end()) {
            (_, Some(End::Local(fault))) => return RequestError::Local(fault),
            (Error::Capacity(_), _) => (Kind::TooLarge, "a message is larger than --max-reply-size"),
            (Error::Io(_), _) => (Kind::Reset, "the connection was reset, with no close frame"),
            (Error::ConnectionClosed | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake), _) => {
                (Kind::Closed, "the connection was closed with no close frame")
            }
            _ => (Kind::Protocol, "the server sent an invalid WebSocket frame"),
        };
        Failure { has_reply_begun: true, ..Failure::new(kind, detail) }.into()
    }
}

fn closed_with(code: Option<CloseCode>) -> Ending {
    let code = match code {
        Some(code) if PROPER_CODES.contains(&code) => return Ending::Proper,
        Some(code) => format!("code {code}"),
        None => "no code".to_owned(),
    };
    let detail = format!("the server's close frame has {code}, and not 1000, 1001 or 1012");
    Ending::Broken(Failure::new(Kind::Closed, detail).into())
}
