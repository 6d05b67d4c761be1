//! `--stream`: a reply whose first line stands for its body, and whose rest is read and dropped.

use bytes::Bytes;
use tokio::sync::mpsc::UnboundedReceiver;

use super::handle::{Ending, Ping};
use super::opening;
use crate::model::failure::RequestError;
use crate::model::plan::Request;
use crate::probe::connection::Connection;
use crate::probe::response::{Framing, Head, Response};

pub struct Stream {
    connection: Connection,
    framing: Framing,
}

pub async fn begin(
    connection: &mut Connection,
    head: Head,
    request: &Request,
) -> Result<Response, RequestError> {
    let has_events =
        head.headers.get("content-type").is_some_and(|kind| kind.starts_with(b"text/event-stream"));
    let reading = first_line(connection, has_events, request.max_reply_bytes);
    let line = opening::first_content(request, &head.headers, reading).await.transpose()?;
    let is_too_large = matches!(line, Some(None));
    Ok(Response { is_too_large, ..Response::of(head, line.flatten().unwrap_or_default()) })
}

impl Stream {
    pub fn new(connection: Connection, framing: Framing) -> Self {
        Self { connection, framing }
    }

    /// Nothing is sent on `handle`; the stream is held until that closes.
    pub async fn hold(mut self, mut handle: UnboundedReceiver<Ping>) -> Ending {
        let reading = async {
            while self.connection.next_frame().await?.is_some() {}
            Ok(())
        };
        tokio::select! {
            biased;
            _ = handle.recv() => Ending::Released,
            end = reading => match end {
                Ok(()) if self.framing == Framing::UntilClose => Ending::Unframed,
                Ok(()) => Ending::Proper,
                Err(error) => Ending::Broken(error),
            },
        }
    }
}

/// `None` if it does not come within `most_bytes`.
async fn first_line(
    connection: &mut Connection,
    has_events: bool,
    most_bytes: usize,
) -> Result<Option<Bytes>, RequestError> {
    let (mut line, mut bytes_read) = (Vec::new(), 0);
    while let Some(frame) = connection.next_frame().await? {
        let data = frame.into_data().unwrap_or_default();
        for piece in data.split_inclusive(|byte| b"\r\n".contains(byte)) {
            bytes_read += piece.len();
            if bytes_read > most_bytes {
                return Ok(None);
            }
            line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || piece.ends_with(b"\r") {
                match content(&line, has_events) {
                    [] => line.clear(),
                    content => return Ok(Some(Bytes::copy_from_slice(content))),
                }
            }
        }
    }
    Ok(Some(Bytes::copy_from_slice(content(&line, has_events))))
}

/// In server-sent events, only the data counts: not a comment, or an event's name.
fn content(line: &[u8], has_events: bool) -> &[u8] {
    if has_events { line.strip_prefix(b"data:").unwrap_or_default() } else { line }.trim_ascii()
}
