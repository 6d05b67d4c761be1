//! A cluster's address. No message here repeats it, as it may hold credentials.

use std::net::{IpAddr, Ipv6Addr};

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::HeaderValue;
use hyper::http::uri::{Authority, PathAndQuery};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use rustls::pki_types::ServerName;

use crate::model::plan::TargetUrl;
use crate::model::secrets::Secrets;

pub const TUTORIAL_HOST: &str = "http-probe.local";
pub const TUTORIAL_PATH: &str = "/info";
const NOT_IN_A_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

pub struct Address<'a> {
    tls: bool,
    is_websocket: bool,
    credentials: Option<&'a str>,
    /// Where to connect.
    authority: Authority,
    /// The Host header, unless one is given.
    host: Authority,
    path_and_query: &'a str,
}

impl<'a> Address<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let (scheme, rest) = (text.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?', ':'])))
            .map_or((None, text), |(scheme, rest)| (Some(scheme.to_ascii_lowercase()), rest));
        let (tls, is_websocket) = match scheme.as_deref() {
            Some(scheme @ ("http" | "https")) => (Some(scheme == "https"), false),
            Some(scheme @ ("ws" | "wss")) => (Some(scheme == "wss"), true),
            Some(_) => return Err("the scheme is neither http nor https, nor ws or wss".to_owned()),
            None => (None, false),
        };
        let rest = rest.split('#').next().unwrap_or_default();
        let (server, path_and_query) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (credentials, server) =
            server.rsplit_once('@').map_or((None, server), |(user, host)| (Some(user), host));
        let is_bare_port = tls.is_none() && server.bytes().all(|byte| byte.is_ascii_digit());
        let authority = host(&if is_bare_port { format!("127.0.0.1:{server}") } else { server.to_owned() })?;
        if tls.is_none() && authority.port().is_none() {
            return Err(
                "the address is not a URL, HOST:PORT or a port; start it with http:// or https://".to_owned()
            );
        }
        let host = if is_bare_port { Authority::from_static(TUTORIAL_HOST) } else { authority.clone() };
        Ok(Self { tls: tls == Some(true), is_websocket, credentials, authority, host, path_and_query })
    }

    pub fn has_path(&self) -> bool {
        self.path_and_query.starts_with('/')
    }

    pub fn url(
        self,
        host: Option<Authority>,
        default_path: Option<PathAndQuery>,
        secrets: &mut Secrets,
    ) -> Result<TargetUrl, String> {
        let default_path = default_path.unwrap_or(PathAndQuery::from_static(TUTORIAL_PATH));
        let path = match self.path_and_query {
            "" => default_path,
            query if query.starts_with('?') => path(&format!("{}{query}", default_path.path()))?,
            own => path(own)?,
        };
        hide_query(&path, secrets);
        let url = TargetUrl {
            tls: self.tls,
            is_websocket: self.is_websocket,
            dial: self.authority.host().trim_matches(['[', ']']).to_owned(),
            other_dials: Vec::new(),
            port: self.authority.port_u16().unwrap_or(if self.tls { 443 } else { 80 }),
            host: host.unwrap_or(self.host),
            path,
            authorization: self.credentials.and_then(|credentials| basic_authorization(credentials, secrets)),
        };
        if url.tls && ServerName::try_from(url.server_name()).is_err() {
            return Err(format!("{} cannot be a TLS server name", url.server_name()));
        }
        Ok(url)
    }
}

pub fn host(text: &str) -> Result<Authority, String> {
    let authority = (text.parse::<Authority>().ok())
        .filter(|authority| is_host(authority.host()) && !text.contains('@'))
        .ok_or(
            "not a host name or an IP address, with or without a port; an IPv6 address goes in brackets",
        )?;
    if authority.as_str() != authority.host() && authority.port_u16().is_none_or(|port| port == 0) {
        return Err("the port is not a number from 1 to 65535".to_owned());
    }
    Ok(authority)
}

/// Brackets hold an IP address, with or without a zone.
fn is_host(host: &str) -> bool {
    let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let is_ip = |text: &str| {
        text.parse::<IpAddr>().is_ok()
            || text.split_once('%').is_some_and(|(ip, _)| ip.parse::<Ipv6Addr>().is_ok())
    };
    let name = bracketed.unwrap_or(host);
    !name.is_empty() && !name.contains(['[', ']']) && bracketed.is_none_or(is_ip)
}

pub fn path(text: &str) -> Result<PathAndQuery, String> {
    let slash = if text.starts_with('/') { "" } else { "/" };
    let encoded = format!("{slash}{}", utf8_percent_encode(text, NOT_IN_A_PATH));
    encoded.parse().map_err(|error| format!("the path is not valid: {error}"))
}

pub fn hide_query(path: &PathAndQuery, secrets: &mut Secrets) {
    for pair in path.query().unwrap_or_default().split('&') {
        let value = pair.split_once('=').map_or(pair, |(_, value)| value);
        secrets.add(value);
        secrets.add(&percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy());
    }
}

fn basic_authorization(credentials: &str, secrets: &mut Secrets) -> Option<HeaderValue> {
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let [user, password] = [user, password].map(|part| percent_decode_str(part).decode_utf8_lossy());
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    [&*user, &*password, &*encoded].into_iter().for_each(|secret| secrets.add(secret));
    let mut header = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
    header.set_sensitive(true);
    Some(header)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> Result<String, String> {
        let url = Address::parse(text)?.url(None, None, &mut Secrets::default())?;
        Ok(format!("{url} {} {}", url.host, url.path))
    }

    #[test]
    fn each_form_has_its_own_host_and_path() {
        for (text, expected) in [
            ("8090", "http://127.0.0.1:8090/info http-probe.local /info"),
            ("[::1]:80", "http://[::1]:80/info [::1]:80 /info"),
            ("http://a.test/", "http://a.test:80/ a.test /"),
            ("HTTPS://me:pw@a.test?k=v#top", "https://a.test:443/info a.test /info?k=v"),
            ("a.test:81/é x", "http://a.test:81/%C3%A9%20x a.test:81 /%C3%A9%20x"),
        ] {
            assert_eq!(shown(text).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_doubtful_address_is_refused() {
        for text in [
            "0",
            "70000",
            "a.test",
            "a.test:http",
            "http://a.test:99999",
            "ftp://a.test",
            "http://",
            "::1:80",
            "[%2f]:80",
            "http://a[b]",
        ] {
            assert!(shown(text).is_err(), "{text}");
        }
    }
}
