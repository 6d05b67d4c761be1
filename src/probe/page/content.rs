//! Judges an asset's body as it comes, and keeps only its first bytes and its hash.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use flate2::write::MultiGzDecoder;
use ring::digest::{Context, SHA256, SHA384, SHA512};

use crate::model::asset::{Asset, Role, Symptom};
use crate::model::headers::Headers;
use crate::model::limits;
use crate::probe::response::is_html;

const START_BYTES: usize = 256;

pub struct Content {
    decoder: Decoder,
    /// False once a piece was skipped, which leaves the hash unknown.
    is_read: bool,
    is_called_html: bool,
    /// Browsers run a classic script whatever its type, unless the server forbids that.
    is_type_binding: bool,
}

enum Decoder {
    Plain(Box<Sink>),
    Gzip(Box<MultiGzDecoder<Sink>>),
}

/// Takes decoded bytes, and refuses those that it has no use for.
struct Sink {
    start: Vec<u8>,
    length: usize,
    integrity: Option<Integrity>,
}

struct Integrity {
    hash: Context,
    /// In base64, without padding.
    allowed: Vec<String>,
}

impl Content {
    pub fn new(asset: &Asset, headers: &Headers) -> Self {
        let sink = Sink {
            start: Vec::new(),
            length: 0,
            integrity: asset.integrity.as_deref().and_then(Integrity::parse),
        };
        let codings: Vec<_> = headers.get_all("content-encoding").collect();
        let is_gzip = matches!(codings[..], [only] if only.eq_ignore_ascii_case(b"gzip"));
        Self {
            decoder: if is_gzip {
                Decoder::Gzip(Box::new(MultiGzDecoder::new(sink)))
            } else {
                Decoder::Plain(Box::new(sink))
            },
            is_read: is_gzip || codings.iter().all(|coding| *coding == b"identity"),
            is_called_html: is_html(headers),
            is_type_binding: asset.role != Role::Script || headers.get("x-content-type-options").is_some(),
        }
    }

    pub fn add(&mut self, piece: &[u8]) {
        self.is_read = self.is_read
            && match &mut self.decoder {
                Decoder::Plain(sink) => sink.write_all(piece).is_ok(),
                Decoder::Gzip(gzip) => gzip.write_all(piece).and_then(|()| gzip.flush()).is_ok(),
            };
    }

    /// `is_whole` is false if the body was not read to its end.
    pub fn symptom(&self, is_whole: bool) -> Option<Symptom> {
        let Sink { start, integrity, .. } = match &self.decoder {
            Decoder::Plain(sink) => &**sink,
            Decoder::Gzip(gzip) => gzip.get_ref(),
        };
        let start = start
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(start)
            .trim_ascii_start()
            .to_ascii_lowercase();
        let is_html = start.starts_with(b"<!doctype html")
            || start.starts_with(b"<html")
            || (self.is_called_html && (self.is_type_binding || start.starts_with(b"<")));
        if is_html {
            return Some(Symptom::Html);
        }
        let integrity = integrity.as_ref().filter(|_| is_whole && self.is_read)?;
        let actual = BASE64_STANDARD_NO_PAD.encode(integrity.hash.clone().finish());
        (!integrity.allowed.contains(&actual)).then_some(Symptom::OtherBytes)
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.start.extend(bytes.iter().take(START_BYTES - self.start.len()));
        self.length += bytes.len();
        match &mut self.integrity {
            Some(integrity) if self.length <= limits::HASHED_ASSET_BYTES => integrity.hash.update(bytes),
            None if self.length <= START_BYTES => {}
            _ => return Err(io::ErrorKind::FileTooLarge.into()),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Integrity {
    /// As in browsers, only the strongest algorithm counts, and with no known one nothing is checked.
    fn parse(attribute: &str) -> Option<Self> {
        [("sha512-", &SHA512), ("sha384-", &SHA384), ("sha256-", &SHA256)].into_iter().find_map(
            |(prefix, algorithm)| {
                let digests = attribute
                    .split_ascii_whitespace()
                    .filter_map(|word| word.strip_prefix(prefix)?.split(['=', '?']).next());
                let allowed: Vec<String> = digests
                    .filter(|digest| !digest.is_empty())
                    .map(|digest| digest.replace('-', "+").replace('_', "/"))
                    .collect();
                (!allowed.is_empty()).then(|| Self { hash: Context::new(algorithm), allowed })
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    /// The hash of `abc`.
    const HASH: &str = "sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=";

    fn symptom(role: Role, integrity: &str, [kind, coding]: [&str; 2], body: &[u8]) -> Option<Symptom> {
        let headers = [("content-type", kind), ("content-encoding", coding)];
        let asset = Asset { address: "/a".into(), role, integrity: Some(integrity.into()) };
        let mut content = Content::new(&asset, &Headers::from_iter(headers));
        body.chunks(7).for_each(|piece| content.add(piece));
        content.symptom(true)
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn html_is_known_by_its_start_or_where_a_browser_goes_by_its_type() {
        let (html, page) = (["Text/HTML; charset=utf-8", "identity"], b"\n<!DOCTYPE html>".repeat(100));
        assert_eq!(symptom(Role::Script, "", ["text/javascript", "gzip"], &gzip(&page)), Some(Symptom::Html));
        assert_eq!(symptom(Role::Script, "", html, b"<div>"), Some(Symptom::Html));
        assert_eq!(symptom(Role::Module, "", html, b"run()"), Some(Symptom::Html));
        assert_eq!(symptom(Role::Script, "", html, b"run()"), None);
    }

    #[test]
    fn integrity_is_of_the_decoded_bytes_by_the_strongest_algorithm() {
        let check = |integrity: &str, coding, body: &[u8]| {
            symptom(Role::Script, integrity, ["text/javascript", coding], body)
        };
        assert_eq!(check(&format!("sha256-other {HASH}?option"), "identity", b"abc"), None);
        assert_eq!(check(HASH, "gzip", &gzip(b"abc")), None);
        assert_eq!(check(HASH, "gzip", &gzip(b"abd")), Some(Symptom::OtherBytes));
        assert_eq!(check(&format!("{HASH} sha384-other"), "identity", b"abc"), Some(Symptom::OtherBytes));
        assert_eq!(check("md5-other", "identity", b"abc"), None);
        assert_eq!(check(HASH, "br", b"unreadable"), None);
    }
}
