//! Writes a request as HTTP/1.1.

use bytes::buf::Chain;
use bytes::{Buf, BufMut, Bytes, BytesMut};
use hyper::header::{CONNECTION, HeaderName};
use hyper::{Method, Request};

use super::head;

/// One write is cheaper than two, but a large body would be copied for each request that varies.
const MOST_COPIED_BODY_BYTES: usize = 4096;
const USUAL_REQUEST_BYTES: usize = 256;

pub struct Encoded {
    /// The head, and the body unless it is large.
    start: Bytes,
    rest: Bytes,
    pub asks_for_head_only: bool,
    pub asks_to_close: bool,
}

impl Encoded {
    pub fn new(request: &Request<Bytes>) -> Self {
        let (mut start, mut rest) = (BytesMut::with_capacity(USUAL_REQUEST_BYTES), request.body().clone());
        write_head(request, &mut start);
        if rest.len() <= MOST_COPIED_BODY_BYTES {
            start.put(std::mem::take(&mut rest));
        }
        Self {
            start: start.freeze(),
            rest,
            asks_for_head_only: request.method() == Method::HEAD,
            asks_to_close: head::has_option(
                request.headers().get_all(CONNECTION).iter().map(AsRef::as_ref),
                b"close",
            ),
        }
    }

    pub fn bytes(&self) -> Chain<Bytes, Bytes> {
        self.start.clone().chain(self.rest.clone())
    }
}

fn write_head(request: &Request<Bytes>, out: &mut BytesMut) {
    let uri = request.uri();
    write_all(&[request.method().as_str(), " "], out);
    // Only a request that a proxy is to forward has these.
    if let (Some(scheme), Some(authority)) = (uri.scheme_str(), uri.authority()) {
        write_all(&[scheme, "://", authority.as_str()], out);
    }
    write_all(&[uri.path()], out);
    if let Some(query) = uri.query() {
        write_all(&["?", query], out);
    }
    out.extend_from_slice(b" HTTP/1.1\r\n");
    for (name, value) in request.headers() {
        write_in_title_case(name, out);
        out.extend_from_slice(b": ");
        out.extend_from_slice(value.as_bytes());
        out.extend_from_slice(b"\r\n");
    }
    out.extend_from_slice(b"\r\n");
}

fn write_all(texts: &[&str], out: &mut BytesMut) {
    texts.iter().for_each(|text| out.extend_from_slice(text.as_bytes()));
}

/// As curl does, for servers that know a header in no other case.
fn write_in_title_case(name: &HeaderName, out: &mut BytesMut) {
    let (start, mut begins_word) = (out.len(), true);
    out.put_slice(name.as_ref());
    for byte in &mut out[start..] {
        if begins_word {
            byte.make_ascii_uppercase();
        }
        begins_word = *byte == b'-';
    }
}
