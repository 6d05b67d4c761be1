//! Takes the body of an HTTP/1.1 reply out of the bytes that have been received.

use bytes::{Buf, BytesMut};
use httparse::Status;

use super::head;
use crate::probe::connection::errors::Error;
use crate::probe::response::{Frame, Framing};

/// A chunk's size may have extensions after it.
const LONGEST_SIZE_LINE: usize = 16 << 10;
const LINE_END: &[u8; 2] = b"\r\n";

/// What is to come next. A number is of bytes that are left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body {
    Length(u64),
    UntilClose,
    ChunkSize,
    Chunk(u64),
    Trailers,
}

pub enum Decoded {
    Frame(Frame),
    /// More must be received first.
    Partial,
    End,
}

impl Body {
    pub const ENDED: Self = Self::Length(0);

    pub fn new(framing: Framing) -> Self {
        match framing {
            Framing::Length(length) => Self::Length(length),
            Framing::Chunks => Self::ChunkSize,
            Framing::UntilClose => Self::UntilClose,
        }
    }

    pub fn decode(&mut self, received: &mut BytesMut) -> Result<Decoded, Error> {
        loop {
            let (used, next) = match self {
                Self::Length(0) => return Ok(Decoded::End),
                _ if received.is_empty() => return Ok(Decoded::Partial),
                Self::UntilClose => return Ok(data(received.split())),
                Self::Length(left) | Self::Chunk(left @ 1..) => {
                    let length = (*left).min(received.len() as u64);
                    *left -= length;
                    return Ok(data(received.split_to(length as usize)));
                }
                Self::Chunk(0) => match received.first_chunk() {
                    None => return Ok(Decoded::Partial),
                    Some(LINE_END) => (LINE_END.len(), Self::ChunkSize),
                    Some(_) => return Err(Error::Malformed("a chunk is longer than its size says")),
                },
                Self::ChunkSize => match chunk_size(received)? {
                    None => return Ok(Decoded::Partial),
                    Some((used, 0)) => (used, Self::Trailers),
                    Some((used, size)) => (used, Self::Chunk(size)),
                },
                Self::Trailers if received.starts_with(LINE_END) => (LINE_END.len(), Self::ENDED),
                Self::Trailers => {
                    let Some((trailers, used)) = head::parse_trailers(received)? else {
                        return Ok(Decoded::Partial);
                    };
                    received.advance(used);
                    *self = Self::ENDED;
                    return Ok(Decoded::Frame(Frame::Trailers(trailers.into())));
                }
            };
            received.advance(used);
            *self = next;
        }
    }
}

fn data(piece: BytesMut) -> Decoded {
    Decoded::Frame(Frame::Data(piece.freeze()))
}

/// The length of the line, and the size that it states. `None` if the line is not whole yet.
fn chunk_size(received: &[u8]) -> Result<Option<(usize, u64)>, Error> {
    let line = received.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    // httparse takes an empty line for a size of 0, which would end the body.
    let may_be_valid = line.first().is_some_and(u8::is_ascii_hexdigit) && line.len() <= LONGEST_SIZE_LINE;
    match httparse::parse_chunk_size(line) {
        Ok(Status::Complete(sized)) if may_be_valid => Ok(Some(sized)),
        Ok(Status::Partial) if may_be_valid && !line.ends_with(b"\n") => Ok(None),
        _ => Err(Error::Malformed("invalid chunk size")),
    }
}
