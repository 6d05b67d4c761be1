//! A request that is ready to be sent, on any number of connections.

use std::sync::OnceLock;

use bytes::Bytes;
use hyper::Request;

use super::http1::request::Encoded;

pub struct Outgoing {
    pub request: Request<Bytes>,
    http1: OnceLock<Encoded>,
}

impl Outgoing {
    pub fn new(request: Request<Bytes>) -> Self {
        Self { request, http1: OnceLock::new() }
    }

    pub(super) fn as_http1(&self) -> &Encoded {
        self.http1.get_or_init(|| Encoded::new(&self.request))
    }
}
