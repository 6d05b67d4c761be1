//! Decompresses a reply's body.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

use crate::model::headers::Headers;

const MOST_CODINGS: usize = 4;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Debug)]
pub enum DecodeError {
    Damaged(io::Error),
    UnknownCoding,
    TooLarge,
}

pub fn decode<'a>(headers: &Headers, body: &'a [u8], limit: usize) -> Result<Cow<'a, [u8]>, DecodeError> {
    let mut body = Cow::Borrowed(body);
    decode_in_place(headers, &mut body, limit).map(|()| body)
}

/// As much as can be decoded within the limit, and why that is not all.
pub fn decode_start(headers: &Headers, body: &[u8], limit: usize) -> (Vec<u8>, Option<DecodeError>) {
    let mut body = Cow::Borrowed(body);
    let error = decode_in_place(headers, &mut body, limit).err();
    (body[..body.len().min(limit)].to_vec(), error.or((body.len() > limit).then_some(DecodeError::TooLarge)))
}

/// After an error, `body` is what had been decoded by then.
fn decode_in_place(headers: &Headers, body: &mut Cow<'_, [u8]>, limit: usize) -> Result<(), DecodeError> {
    for header in ["transfer-encoding", "content-encoding"] {
        // Codings are listed in the order in which they were applied.
        let lines = headers.get_all(header).rev();
        let codings = lines.flat_map(|line| line.rsplit(|&byte| byte == b','));
        for coding in codings.take(MOST_CODINGS).filter(|&coding| coding != b"chunked") {
            let mut plain = Vec::new();
            let decoded = match coding.trim_ascii().to_ascii_lowercase().as_slice() {
                _ if body.is_empty() => continue,
                b"gzip" | b"x-gzip" => gunzip(body, &mut plain, limit),
                b"deflate" if has_zlib_header(body) => append(ZlibDecoder::new(&**body), &mut plain, limit),
                // Some servers leave out the zlib header, and clients accept that.
                b"deflate" => append(DeflateDecoder::new(&**body), &mut plain, limit),
                b"br" | b"zstd" | b"compress" | b"x-compress" => Err(DecodeError::UnknownCoding),
                // Besides `identity`, servers put `none`, `binary` or a charset here.
                _ => continue,
            };
            *body = plain.into();
            decoded?;
        }
    }
    Ok(())
}

/// Reads every member, and ignores padding after the last, as browsers do.
fn gunzip(mut rest: &[u8], plain: &mut Vec<u8>, limit: usize) -> Result<(), DecodeError> {
    loop {
        append(GzDecoder::new(&mut rest), plain, limit)?;
        if !rest.starts_with(&GZIP_MAGIC) {
            return Ok(());
        }
    }
}

/// RFC 1950: the method is 8, and the first two bytes are a multiple of 31.
fn has_zlib_header(body: &[u8]) -> bool {
    body.first_chunk()
        .is_some_and(|&head: &[u8; 2]| head[0] & 0x0f == 8 && u16::from_be_bytes(head) % 31 == 0)
}

fn append(decoder: impl Read, plain: &mut Vec<u8>, limit: usize) -> Result<(), DecodeError> {
    let room = limit.saturating_sub(plain.len()) as u64;
    decoder.take(room + 1).read_to_end(plain).map_err(DecodeError::Damaged)?;
    if plain.len() > limit { Err(DecodeError::TooLarge) } else { Ok(()) }
}
