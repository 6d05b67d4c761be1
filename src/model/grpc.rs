//! The two messages of the gRPC health protocol, which are too small to need a protobuf library.

use bytes::Bytes;
use percent_encoding::percent_decode;

use crate::model::headers::Headers;

pub const HEALTH_PATH: &str = "/grpc.health.v1.Health/Check";
const FIELD_1_TEXT: u8 = 0x0a;
const FIELD_1_NUMBER: u8 = 0x08;
const SERVING: u8 = 1;

/// A framed `HealthCheckRequest`.
pub fn request_body(service: &str) -> Bytes {
    let mut message = Vec::new();
    if !service.is_empty() {
        message.push(FIELD_1_TEXT);
        let mut length = service.len();
        while length >= 0x80 {
            message.push(length as u8 | 0x80);
            length >>= 7;
        }
        message.push(length as u8);
        message.extend(service.bytes());
    }
    [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat().into()
}

#[derive(Debug, Eq, PartialEq)]
pub enum Unhealthy {
    /// The server said so: in `grpc-status`, or in the serving status.
    Status(String),
    Malformed(&'static str),
}

/// `trailers` are the headers if the reply had no others.
pub fn check_reply(trailers: &Headers, body: &[u8]) -> Result<(), Unhealthy> {
    let status = trailers.get("grpc-status").ok_or(Unhealthy::Malformed("the reply has no grpc-status"))?;
    if status != b"0" {
        let message = trailers.get("grpc-message").unwrap_or_default();
        let (status, message) =
            (String::from_utf8_lossy(status), percent_decode(message).decode_utf8_lossy());
        return Err(Unhealthy::Status(format!("grpc-status {status} {message}")));
    }
    let message = match body.split_first_chunk() {
        Some((&[0, a, b, c, d], message)) if u32::from_be_bytes([a, b, c, d]) as usize == message.len() => {
            message
        }
        _ => return Err(Unhealthy::Malformed("the body is not one uncompressed gRPC message")),
    };
    let name = match message {
        [FIELD_1_NUMBER, SERVING, ..] => return Ok(()),
        [FIELD_1_NUMBER, 2, ..] => "NOT_SERVING",
        [FIELD_1_NUMBER, 3, ..] => "SERVICE_UNKNOWN",
        _ => "UNKNOWN",
    };
    Err(Unhealthy::Status(format!("the serving status is {name}")))
}
