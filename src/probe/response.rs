//! A reply as it came, before anything is made of it.

use bytes::Bytes;

use hyper::StatusCode;

use crate::model::headers::Headers;
use crate::model::limits;

pub struct Head {
    pub status: StatusCode,
    pub headers: Headers,
    pub framing: Framing,
}

impl Head {
    /// Whether another head follows, as after a 100 or a 103.
    pub fn is_interim(&self) -> bool {
        self.status.is_informational() && self.status != StatusCode::SWITCHING_PROTOCOLS
    }
}

/// How the end of a body is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Length(u64),
    /// The last chunk, or the last HTTP/2 frame, is marked.
    Chunks,
    UntilClose,
}

/// A reply with its whole body, unless that is too large. A page that is too large keeps its start.
pub struct Response {
    pub status: StatusCode,
    /// With the trailers after them, as a label may stand in either.
    pub headers: Headers,
    pub trailers: Option<Box<Headers>>,
    pub body: Bytes,
    pub is_too_large: bool,
}

impl Response {
    pub fn of(head: Head, body: Bytes) -> Self {
        Self { status: head.status, headers: head.headers, trailers: None, body, is_too_large: false }
    }
}

pub fn is_html(headers: &Headers) -> bool {
    let kind = headers.get("content-type").and_then(|kind| kind.split(|&byte| byte == b';').next());
    kind.is_some_and(|kind| kind.trim_ascii().eq_ignore_ascii_case(b"text/html"))
}

/// A piece of a reply, after its head.
pub enum Frame {
    Data(Bytes),
    Trailers(Box<Headers>),
}

impl Frame {
    pub fn into_data(self) -> Option<Bytes> {
        if let Self::Data(data) = self { Some(data) } else { None }
    }
}

/// Puts a reply together from its frames.
pub struct Collector {
    response: Response,
    /// The body, once it has a second piece. Most have one, which needs no copy.
    joined: Vec<u8>,
    most_bytes: usize,
}

impl Collector {
    pub fn new(head: Head, most_bytes: usize) -> Self {
        let is_too_large = matches!(head.framing, Framing::Length(length) if length > most_bytes as u64);
        let response = Response { is_too_large, ..Response::of(head, Bytes::new()) };
        Self { response, joined: Vec::new(), most_bytes }
    }

    pub fn has_room(&self) -> bool {
        !self.response.is_too_large
    }

    pub fn add(&mut self, frame: Frame) {
        let Self { response, joined, most_bytes } = self;
        match frame {
            Frame::Data(data)
                if response.is_too_large || response.body.len() + joined.len() + data.len() > *most_bytes =>
            {
                response.is_too_large = true;
                let room =
                    limits::PAGE_BYTES.min(*most_bytes).saturating_sub(response.body.len() + joined.len());
                if room > 0 && is_html(&response.headers) {
                    joined.extend_from_slice(&std::mem::take(&mut response.body));
                    joined.extend_from_slice(&data[..room.min(data.len())]);
                }
            }
            Frame::Data(data) if response.body.is_empty() && joined.is_empty() => response.body = data,
            Frame::Data(data) => {
                joined.extend_from_slice(&std::mem::take(&mut response.body));
                joined.extend_from_slice(&data);
            }
            Frame::Trailers(trailers) => response.trailers = Some(trailers),
        }
    }

    pub fn finish(self) -> Response {
        let mut response = self.response;
        if !self.joined.is_empty() {
            response.body = self.joined.into();
        }
        for (name, value) in response.trailers.iter().flat_map(|trailers| trailers.iter()) {
            response.headers.push(&name, value);
        }
        response
    }
}
