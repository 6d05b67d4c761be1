//! Parses the head of an HTTP/1.1 reply, and says where its body ends (RFC 9112, section 6.3).

use std::mem::MaybeUninit;

use httparse::{EMPTY_HEADER, Header, ParserConfig, Status};
use hyper::StatusCode;

use crate::model::headers::Headers;
use crate::model::limits;
use crate::probe::connection::errors::Error;
use crate::probe::response::{Framing, Head};

pub struct ParsedHead {
    /// With the empty line that ends it.
    pub length: usize,
    pub head: Head,
    pub keeps_alive: bool,
}

/// `None` if `received` is only the start of a head.
pub fn parse(received: &[u8]) -> Result<Option<ParsedHead>, Error> {
    let mut lines = [MaybeUninit::uninit(); limits::REPLY_HEADERS];
    let mut reply = httparse::Response::new(&mut []);
    // Folded and malformed lines are tolerated, as curl and browsers do.
    let parsed = ParserConfig::default()
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .parse_response_with_uninit_headers(&mut reply, received, &mut lines)?;
    let Some(length) = within_limit(parsed, received)? else { return Ok(None) };
    let status = StatusCode::from_u16(reply.code.unwrap_or_default()).or(Err(httparse::Error::Status))?;
    let headers = collect(&received[..length], reply.headers);
    let connection_has = |option| has_option(headers.get_all("connection"), option);
    let is_persistent = reply.version == Some(1) || connection_has(b"keep-alive");
    Ok(Some(ParsedHead {
        length,
        keeps_alive: is_persistent && !connection_has(b"close") && status != StatusCode::SWITCHING_PROTOCOLS,
        head: Head { status, framing: framing(status, &headers)?, headers },
    }))
}

/// The trailers at the start of `received` and their length, or `None` if they are not whole yet.
pub fn parse_trailers(received: &[u8]) -> Result<Option<(Headers, usize)>, Error> {
    let mut lines = [EMPTY_HEADER; limits::REPLY_HEADERS];
    let (parsed, lines) = match httparse::parse_headers(received, &mut lines)? {
        Status::Complete((length, lines)) => (Status::Complete(length), lines),
        Status::Partial => (Status::Partial, &[][..]),
    };
    Ok(within_limit(parsed, received)?.map(|length| (collect(&received[..length], lines), length)))
}

pub fn has_option<'a>(lines: impl Iterator<Item = &'a [u8]>, option: &[u8]) -> bool {
    items(lines).any(|item| item.eq_ignore_ascii_case(option))
}

/// The length of a whole head.
fn within_limit(parsed: Status<usize>, received: &[u8]) -> Result<Option<usize>, Error> {
    match parsed {
        Status::Complete(length) if length <= limits::REPLY_HEAD_BYTES => Ok(Some(length)),
        Status::Partial if received.len() < limits::REPLY_HEAD_BYTES => Ok(None),
        _ => Err(Error::HeadTooLarge),
    }
}

fn collect<'a>(head: &'a [u8], lines: &[Header<'a>]) -> Headers {
    let lines = lines.iter().map(|line| (line.name, line.value));
    // A head is rarely folded, and this test for it costs less than one on each value.
    let is_folded = head
        .iter()
        .zip(&head[1..])
        .fold(false, |any, (&byte, &next)| any | ((byte == b'\n') & ((next == b' ') | (next == b'\t'))));
    if is_folded {
        lines.map(|(name, value)| (name, unfolded(value))).collect()
    } else {
        Headers::within(head, lines)
    }
}

fn unfolded(value: &[u8]) -> Vec<u8> {
    value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect::<Vec<_>>().join(&b' ')
}

fn framing(status: StatusCode, headers: &Headers) -> Result<Framing, Error> {
    if status.is_informational() || [StatusCode::NO_CONTENT, StatusCode::NOT_MODIFIED].contains(&status) {
        return Ok(Framing::Length(0));
    }
    if let Some(coding) = items(headers.get_all("transfer-encoding")).last() {
        return Ok(if coding.eq_ignore_ascii_case(b"chunked") {
            Framing::Chunks
        } else {
            Framing::UntilClose
        });
    }
    let mut lengths = items(headers.get_all("content-length")).map(decimal);
    match lengths.next() {
        None => Ok(Framing::UntilClose),
        Some(Some(length)) if lengths.all(|other| other == Some(length)) => Ok(Framing::Length(length)),
        Some(_) => Err(Error::Malformed("Content-Length is not one number")),
    }
}

fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?.parse().ok()
}

/// The items of a header that is a list with commas, on any number of lines.
fn items<'a>(lines: impl Iterator<Item = &'a [u8]>) -> impl Iterator<Item = &'a [u8]> {
    lines.flat_map(|line| line.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}
