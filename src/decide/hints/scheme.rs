//! An address whose scheme is not what its port speaks.

use super::advice::hint;
use crate::decide::bursts::CUTS;
use crate::decide::evidence::Evidence;
use crate::model::failure::Kind;
use crate::model::plan::Protocol;
use crate::report::Hint;

const USUAL_TLS_PORTS: [u16; 2] = [443, 8443];

pub fn wrong_scheme(Evidence { target, tally, .. }: &Evidence<'_>) -> Option<Hint> {
    let (url, errors) = (&target.cluster.url, &tally.errors);
    let (port, scheme) = (url.port, if url.is_websocket { "ws" } else { "http" });
    let has_said_so = errors.examples.iter().any(|(_, failure)| failure.is_wrong_scheme);
    let is_unanswered = errors.of_kinds(&CUTS) + errors.by_kind.get(Kind::Protocol) == tally.requests();
    let message = match (url.tls, has_said_so) {
        _ if tally.replies() > 0 => return None,
        (true, true) => {
            format!("port {port} answered the TLS handshake with something else: use {scheme}://")
        }
        (false, true) => format!("port {port} answered that it speaks only TLS: use {scheme}s://"),
        (false, false) if is_unanswered && USUAL_TLS_PORTS.contains(&port) => {
            format!("port {port} gave no reply to plain HTTP, and is usually for TLS: try {scheme}s://")
        }
        _ => return None,
    };
    Some(hint("wrong_scheme", message))
}

pub fn not_http(Evidence { target, tally, .. }: &Evidence<'_>) -> Option<Hint> {
    let (url, errors) = (&target.cluster.url, &tally.errors);
    // A server that rejects the request may reset the connection before we read its reply, so cuts count too.
    let garbled = errors.mid_reply.get(Kind::Protocol);
    let is_garbled = garbled > 0 && garbled + errors.of_kinds(&CUTS) == tally.requests();
    (is_garbled && !url.tls && target.request.protocol == Protocol::Http1).then(|| {
        let cure = match url.is_websocket {
            true => "If it speaks TLS, use wss://",
            false => "If it speaks TLS, use https://; if only HTTP/2, add --http2",
        };
        hint("not_http", format!("port {} answers, but never with valid HTTP/1.1. {cure}", url.port))
    })
}
