//! Reads the signs in a reply: of a cache, a cookie, an idle time-out, and the wrong scheme.

use std::io;
use std::time::Duration;

use hyper::StatusCode;

use super::response::Response;
use crate::model::headers::Headers;
use crate::sampling::caveats::{CacheHits, Caveats};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Stored {
    Fresh,
    Stale,
}

/// For each sampled reply. `label` is that of a good one.
pub fn note(caveats: &mut Caveats, headers: &Headers, label: Option<&str>) {
    let signs =
        headers.iter().filter_map(|(name, value)| cache_sign(&name, value).map(|stored| (name, stored)));
    if let Some((name, stored)) = signs.max_by_key(|&(_, stored)| stored == Stored::Stale) {
        let hit = CacheHits { count: 1, header: name.parse().ok(), are_any_stale: stored == Stored::Stale };
        caveats.cache_hits.add(&hit);
    }
    let Some(label) = label else { return };
    for cookie in headers.get_all("set-cookie").filter_map(cookie_name) {
        caveats.cookies.count(label, cookie, 1);
    }
}

/// Whether this header says that a cache answered without the origin.
fn cache_sign(name: &str, value: &[u8]) -> Option<Stored> {
    let words = || value.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let says = |wanted: &str| words().any(|word| word.eq_ignore_ascii_case(wanted.as_bytes()));
    let is_number = |word: &[u8]| word.iter().all(u8::is_ascii_digit);
    let is_positive = || words().any(|word| is_number(word) && word.iter().any(|&digit| digit != b'0'));
    let is_hit = match name {
        "age" | "x-cache-hits" | "x-cache-age" => is_positive(),
        // The second number is that of the request which filled the cache.
        "x-varnish" => words().count() == 2 && words().all(is_number),
        // RFC 7234: the reply is stale, or could not be revalidated.
        "warning" => return matches!(words().next(), Some(b"110" | b"111")).then_some(Stored::Stale),
        // RFC 9211, in which `fwd=stale` means that the origin was asked.
        "cache-status" if says("fwd") => says("hit"),
        "server-timing" => value.split(|&byte| byte == b',').any(|metric| {
            let metric = metric.trim_ascii().to_ascii_lowercase();
            metric.starts_with(b"cdn-cache") && metric.windows(3).any(|word| word == b"hit")
        }),
        name if name.contains("cache") && !name.contains("control") => {
            if says("stale") || says("updating") {
                return Some(Stored::Stale);
            }
            // A hit for pass or for miss only remembers to ask the origin.
            says("hit") && !says("for")
        }
        _ => false,
    };
    is_hit.then_some(Stored::Fresh)
}

/// `None` for a cookie that is being cleared.
fn cookie_name(header: &[u8]) -> Option<&str> {
    let pair = header.split(|&byte| byte == b';').next()?;
    let (name, value) = str::from_utf8(pair).ok()?.split_once('=')?;
    Some(name.trim()).filter(|name| !name.is_empty() && !value.trim().is_empty())
}

/// How long the server says that it keeps an idle connection, as in `Keep-Alive: timeout=5, max=100`.
pub fn keep_alive_timeout(headers: &Headers) -> Option<Duration> {
    let mut parameters =
        str::from_utf8(headers.get("keep-alive")?).ok()?.split(',').filter_map(|one| one.split_once('='));
    let (_, seconds) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("timeout"))?;
    seconds.trim().trim_matches('"').parse().ok().map(Duration::from_secs)
}

/// Whether this is the page with which a TLS port turns plain HTTP away. Only its words set it apart.
pub fn asks_for_tls(response: &Response) -> bool {
    // The phrases of nginx, Go, Apache and Tomcat.
    const PHRASES: [&str; 4] =
        ["sent to HTTPS port", "to an HTTPS server", "to an SSL-enabled server", "requires TLS"];
    let page = || String::from_utf8_lossy(response.body.get(..1024).unwrap_or(&response.body));
    response.status == StatusCode::BAD_REQUEST && PHRASES.iter().any(|phrase| page().contains(phrase))
}

/// Whether a handshake failed because the server's bytes were no TLS record.
pub fn is_not_tls(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sign(line: &str) -> Option<Stored> {
        let (name, value) = line.split_once(": ").unwrap();
        cache_sign(&name.to_lowercase(), value.as_bytes())
    }

    #[test]
    fn the_common_caches_are_known_by_their_headers() {
        for line in [
            "Age: 120",
            "X-Cache: Hit from cloudfront",
            "X-Cache: TCP_MEM_HIT from a23",
            "X-Cache: MISS, HIT",
            "X-Cache-Hits: 0, 4",
            "X-Vercel-Cache: HIT",
            "X-Varnish: 32770 3",
            "Cache-Status: origin; fwd=miss, edge; hit",
            "Server-Timing: edge; dur=1, cdn-cache; desc=HIT",
        ] {
            assert_eq!(sign(line), Some(Stored::Fresh), "{line}");
        }
        for line in
            ["X-Cache-Status: STALE", "CF-Cache-Status: UPDATING", "Warning: 110 - \"Response is Stale\""]
        {
            assert_eq!(sign(line), Some(Stored::Stale), "{line}");
        }
    }

    #[test]
    fn a_reply_that_only_passed_through_a_cache_shows_no_sign() {
        for line in [
            "Age: 0",
            "X-Cache: MISS",
            "X-Cache: hit-for-pass",
            "X-Cache-Hits: 0, 0",
            "X-Cache-Status: EXPIRED",
            "CF-Cache-Status: DYNAMIC",
            "X-Varnish: 32770",
            "Cache-Status: edge; fwd=stale; fwd-status=200",
            "Cache-Control: max-age=1, stale-while-revalidate=9",
            "Server-Timing: cdn-cache; desc=MISS, db; desc=hit",
            "Warning: 299 - \"deprecated\"",
        ] {
            assert_eq!(sign(line), None, "{line}");
        }
    }

    #[test]
    fn cookies_with_ever_new_names_take_no_more_memory() {
        let mut caveats = Caveats::default();
        for number in 0..1000 {
            let cookie = ("set-cookie", format!("c{number}=1; Path=/"));
            note(&mut caveats, &Headers::from_iter([cookie]), Some("v1"));
        }
        assert!(caveats.cookies.are_too_many && caveats.cookies.by_label["v1"].len() < 100);
    }
}
