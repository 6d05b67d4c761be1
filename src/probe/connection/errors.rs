//! Sorts what goes wrong on a connection into kinds, by its type and never by its text.

use super::stream::End;
use crate::model::failure::{Failure, Kind, RequestError};
use crate::model::limits;
use crate::probe::tls_errors;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The stream's [`End`] says how.
    #[error("the connection ended")]
    Ended,
    #[error("the headers are beyond the limit of {} KiB or {} headers", limits::REPLY_HEAD_BYTES >> 10, limits::REPLY_HEADERS)]
    HeadTooLarge,
    #[error(transparent)]
    Syntax(#[from] httparse::Error),
    #[error("{0}")]
    Malformed(&'static str),
    #[error(transparent)]
    Http2(#[from] h2::Error),
    /// An HTTP/2 connection did not take the request.
    #[error(transparent)]
    Unsent(h2::Error),
}

/// What is known about a connection when a request on it fails.
pub struct Circumstances {
    pub end: Option<End>,
    pub is_reused: bool,
    pub has_reply_begun: bool,
}

pub fn classify(error: &Error, circumstances: Circumstances) -> RequestError {
    let cause = error.to_string();
    let http2 = match error {
        Error::Http2(http2) | Error::Unsent(http2) if !http2.is_io() => Some(http2),
        _ => None,
    };
    let Circumstances { end, is_reused, has_reply_begun } = circumstances;
    let (kind, detail) = match (http2, end) {
        (_, Some(End::Local(fault))) => return RequestError::Local(fault),
        (_, Some(End::Tls(error))) => (Kind::Tls, tls_errors::explain(&error)),
        (Some(http2), _) if !has_reply_begun && was_never_taken(http2) => {
            let detail = format!("the server keeps turning requests away: {cause}");
            return RequestError::Unprocessed(Failure::new(Kind::Reset, detail).into());
        }
        (Some(http2), _) if http2.is_remote() && http2.is_reset() => (Kind::Reset, cause),
        (Some(_), _) => (Kind::Protocol, format!("not valid HTTP/2: {cause}")),
        _ if matches!(error, Error::HeadTooLarge | Error::Syntax(httparse::Error::TooManyHeaders)) => {
            (Kind::TooLarge, Error::HeadTooLarge.to_string())
        }
        _ if matches!(error, Error::Syntax(_) | Error::Malformed(_)) => {
            (Kind::Protocol, format!("not valid HTTP/1.1: {cause}"))
        }
        (_, Some(_)) if is_reused && !has_reply_begun => {
            (Kind::StaleConnection, "a reused connection was closed before any reply".to_owned())
        }
        (_, Some(End::Reset)) => (Kind::Reset, "the connection was reset".to_owned()),
        (_, Some(End::Closed)) if has_reply_begun => {
            (Kind::Closed, "the connection was closed mid-reply".to_owned())
        }
        (_, Some(End::Closed)) => (Kind::Closed, "the connection was closed with no reply".to_owned()),
        (_, None) => (Kind::Protocol, format!("not a valid reply: {cause}")),
    };
    Failure { has_reply_begun: has_reply_begun || kind == Kind::Tls, ..Failure::new(kind, detail) }.into()
}

/// h2 reports a graceful GOAWAY only on streams above the last one that the server took.
fn was_never_taken(error: &h2::Error) -> bool {
    error.is_remote()
        && match error.reason() {
            Some(h2::Reason::NO_ERROR) => error.is_go_away(),
            reason => reason == Some(h2::Reason::REFUSED_STREAM),
        }
}
