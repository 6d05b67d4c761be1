//! The options that make a probe act as a service's own clients do.

use std::time::Duration;

use hyper::header::{CONNECTION, CONTENT_LENGTH, COOKIE, HOST, HeaderName, TRANSFER_ENCODING};

use super::loader::Loader;
use crate::config::options::{
    BODY, FORWARD, GRPC_HEALTH, HTTP2, METHOD, NO_KEEP_ALIVE, OptionSpec, PROXY, REQUIRE, STICKY, STREAM,
    VARY, WAIT_READY,
};
use crate::config::sources::node::{ConfigError, Node};
use crate::config::sources::settings::Settings;
use crate::config::targets::address::Address;
use crate::config::values;
use crate::model::behaviour::{Requirement, Variation};
use crate::model::label::Source;
use crate::model::plan::{Load, Request, SessionKind, TargetUrl};
use crate::model::secrets::Secrets;

/// For `--require` and for `--vary`; each costs time on every request.
const MOST_ITEMS: usize = 32;

pub fn requirements(
    settings: &Settings,
    has_no_body: bool,
    loader: &mut Loader,
) -> Result<Vec<Requirement>, ConfigError> {
    let requirements = list(settings, &REQUIRE, |text| requirement(text, loader))?;
    if has_no_body && requirements.iter().any(|requirement| requirement.source.reads_body()) {
        return Err(
            settings.error(&REQUIRE, "the reply to this request has no body to read; use header:NAME")
        );
    }
    Ok(requirements)
}

pub fn variations(settings: &Settings) -> Result<Vec<Variation>, ConfigError> {
    list(settings, &VARY, variation)
}

pub fn wait_ready(settings: &Settings) -> Result<Duration, ConfigError> {
    Ok(settings.parse(&WAIT_READY, values::duration)?.unwrap_or_default())
}

pub fn proxy(settings: &Settings, secrets: &mut Secrets) -> Result<Option<TargetUrl>, ConfigError> {
    settings.parse(&PROXY, |text| {
        let is_http = text.split_once("://").is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("http"));
        if !is_http {
            return Err(
                "a proxy's URL starts with http://; TLS to the cluster goes inside its tunnel".to_owned()
            );
        }
        Address::parse(text)?.url(None, None, secrets)
    })
}

/// The load, fitted to the sessions that this request keeps with this target.
pub fn with_sessions(load: Load, request: &Request, url: &TargetUrl) -> Load {
    let (sessions, keep_alive) = match request {
        _ if url.is_websocket => (SessionKind::WebSockets, true),
        Request { is_stream: true, .. } => (SessionKind::Streams, false),
        Request { is_sticky: true, .. } => (SessionKind::StickyClients, true),
        _ => return load,
    };
    // Every visit of a sticky client connects, so a new client costs no more than one that returns.
    let always_samples = load.always_samples || request.is_sticky;
    Load { sessions: Some(sessions), keep_alive, always_samples, ..load }
}

/// Refuses options that contradict each other, or this target.
pub fn check(settings: &Settings, url: &TargetUrl) -> Result<(), ConfigError> {
    let refuse = |options: &[&'static OptionSpec], other: &str| {
        for &option in options {
            if settings.is_on(option)? {
                return Err(settings.error(option, format!("does not go with {other}")));
            }
        }
        Ok(())
    };
    if url.is_websocket {
        refuse(&[&HTTP2, &GRPC_HEALTH, &METHOD, &BODY, &NO_KEEP_ALIVE, &STICKY, &STREAM], "a WebSocket")?;
    }
    if settings.is_on(&STREAM)? {
        refuse(&[&GRPC_HEALTH, &STICKY], "--stream")?;
    }
    if settings.is_on(&FORWARD)? {
        refuse(&[&PROXY], "--forward, which takes the kubeconfig's proxy")?;
    }
    Ok(())
}

fn list<T>(
    settings: &Settings,
    option: &'static OptionSpec,
    mut parse: impl FnMut(&str) -> Result<T, String>,
) -> Result<Vec<T>, ConfigError> {
    let read = |node: &Node| {
        if node.items().len() > MOST_ITEMS {
            return Err(node.error(format!("more than the limit of {MOST_ITEMS}")));
        }
        node.items().iter().map(|item| item.parse(&mut parse)).collect()
    };
    Ok(settings.read(option, read)?.unwrap_or_default())
}

fn requirement(text: &str, loader: &mut Loader) -> Result<Requirement, String> {
    if text.starts_with("regex:") {
        return Ok(Requirement { source: loader.source(text, values::source)?, value: None });
    }
    let (source, value) = text.split_once('=').ok_or("expected SOURCE=VALUE, or regex:PATTERN")?;
    match (loader.source(source, values::source)?, value.trim()) {
        (Source::None, _) => Err("none is no part of a reply".to_owned()),
        (_, "") => Err("the value is empty".to_owned()),
        (source, value) => Ok(Requirement { source, value: Some(value.to_owned()) }),
    }
}

fn variation(text: &str) -> Result<Variation, String> {
    let (kind, name) = text.split_once(':').map_or((text, ""), |(kind, name)| (kind.trim(), name.trim()));
    // A cookie's name is a token, as a header's is.
    let token = || name.parse::<HeaderName>().map_err(|_| format!("\"{name}\" is not a {kind}'s name"));
    match kind {
        "query" if !name.is_empty() => {
            Ok(Variation::Query(form_urlencoded::byte_serialize(name.as_bytes()).collect()))
        }
        "cookie" => token().map(|_| Variation::Cookie(name.to_owned())),
        "header" => match token()? {
            header if [HOST, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, COOKIE].contains(&header) => {
                Err(format!("a random {header} header would break the request"))
            }
            header => Ok(Variation::Header(header)),
        },
        _ => Err(format!("\"{text}\" is not query:NAME, header:NAME or cookie:NAME")),
    }
}
