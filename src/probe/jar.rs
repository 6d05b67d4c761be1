//! One client's cookies for one path.

use std::collections::BTreeMap;
use std::time::Duration;

use cookie::Cookie;

use super::clock::Clock;
use crate::model::headers::Headers;
use crate::model::time::Moment;

/// What RFC 6265 asks a browser to keep for one host.
const MOST_COOKIES: usize = 50;
const MOST_COOKIE_BYTES: usize = 4096;

#[derive(Default)]
pub struct Jar {
    cookies: BTreeMap<String, String>,
    /// No later than a cookie expires: a session that has run out is not a lost one.
    pub leaves_at: Moment,
}

impl Jar {
    pub fn until(leaves_at: Moment) -> Self {
        Self { cookies: BTreeMap::new(), leaves_at }
    }

    pub fn has(&self, name: &str) -> bool {
        self.cookies.contains_key(name)
    }

    /// Whether it has another value for a cookie of `earlier`.
    pub fn replaces_any_of(&self, earlier: &Self) -> bool {
        self.cookies.iter().any(|(name, value)| earlier.cookies.get(name).is_some_and(|old| old != value))
    }

    /// As `name=value`.
    pub fn cookies(&self) -> Vec<String> {
        self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    /// Keeps the cookies of a reply from the path `from` that a browser would send to the path `to`.
    /// `Domain` and `Secure` are ignored, as a probe often reaches an ingress by another name or scheme.
    pub fn store(&mut self, headers: &Headers, from: &str, to: &str, clock: Clock) {
        let lines = headers.get_all("set-cookie").filter(|line| line.len() <= MOST_COOKIE_BYTES);
        let cookies = lines.filter_map(|line| Cookie::parse(str::from_utf8(line).ok()?).ok());
        let folder = from.rsplit_once('/').map_or("", |(folder, _)| folder);
        let applies = |cookie: &Cookie<'_>| {
            covers(cookie.path().filter(|own| own.starts_with('/')).unwrap_or(folder), to)
        };
        for cookie in cookies.filter(applies) {
            let now = clock.now();
            let until_expiry = |at: i64| at.saturating_sub(clock.epoch.at(now).as_second());
            let seconds = (cookie.max_age().map(|age| age.whole_seconds()))
                .or(cookie.expires_datetime().map(|at| until_expiry(at.unix_timestamp())));
            self.cookies.remove(cookie.name());
            if seconds.is_none_or(|seconds| seconds > 0) && self.cookies.len() < MOST_COOKIES {
                self.cookies.insert(cookie.name().to_owned(), cookie.value().to_owned());
                // Servers round to seconds.
                let left = seconds.and_then(|seconds| u32::try_from(seconds - 1).ok());
                self.leaves_at = left.map_or(self.leaves_at, |left| {
                    self.leaves_at.min(now + Duration::from_secs(left.into()))
                });
            }
        }
    }
}

/// Whether a cookie's `Path` covers the request's, by RFC 6265.
fn covers(own: &str, path: &str) -> bool {
    let is_prefix = |rest: &str| rest.is_empty() || own.ends_with('/') || rest.starts_with('/');
    path.strip_prefix(own).is_some_and(is_prefix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jar_keeps_what_a_browser_would_send_to_that_path() {
        let lines = [
            "a=1",
            "a=2; Path=/; Secure; HttpOnly",
            "b=3; Path=/shop; Max-Age=9223372036854775807",
            "c=4; Path=/sho",
            "d=5",
            "d=; Max-Age=0",
            "e=6; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
            "nonsense",
            "f=7; Max-Age=10",
        ];
        let headers = lines.map(|line| ("set-cookie", line)).into_iter().collect();
        let mut jar = Jar::until(Moment::MAX);
        let clock = Clock::start();
        jar.store(&headers, "/shop/cart", "/shop/cart", clock);
        assert_eq!(jar.cookies(), ["a=2", "b=3", "f=7"]);
        assert!(jar.leaves_at < clock.now() + Duration::from_secs(10));

        let mut jar = Jar::default();
        jar.store(&headers, "/shop/cart", "/app.js", clock);
        assert_eq!(jar.cookies(), ["a=2"]);
    }
}
