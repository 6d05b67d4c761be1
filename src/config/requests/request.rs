//! What is sent, and how hard.

use std::time::Duration;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method};

use super::behaviour;
use super::loader::Loader;
use crate::config::options::{self, OptionSpec};
use crate::config::sources::node::ConfigError;
use crate::config::sources::settings::Settings;
use crate::config::values;
use crate::model::label::{Name, Reader, Source};
use crate::model::plan::{Load, Protocol, Request};
use crate::model::secrets::Secrets;
use crate::model::{grpc, limits};

const DEFAULT_RATE: f64 = 100.0;
/// Each stream is a new connection.
const DEFAULT_STREAM_RATE: f64 = 20.0;
const MODEST_RATE: f64 = 200.0;
const FEWEST_DEFAULT_CONNECTIONS: usize = 64;
const MOST_DEFAULT_CONNECTIONS: usize = 2048;
/// Beyond those of the requests in flight: the idle ones, and the ups and downs of the schedule.
const SPARE_CONNECTIONS: usize = 32;
/// In their place, for the streams that are held.
const STREAM_CONNECTIONS: usize = 256;
const DEFAULT_CONNECT_RATE: usize = 200;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2);
/// Through a tunnel, each connection costs the API server a TLS handshake and an upgrade.
const FORWARDED_CONNECT_RATE: usize = 60;
/// Half of it is for opening the tunnel.
const FORWARDED_TIMEOUT: Duration = Duration::from_secs(4);

pub fn request(
    settings: &Settings,
    mut headers: HeaderMap,
    uses_tls: bool,
    loader: &mut Loader,
    secrets: &mut Secrets,
) -> Result<Request, ConfigError> {
    let protocol = match (settings.switch(&options::GRPC_HEALTH)?, settings.switch(&options::HTTP2)?) {
        (true, _) => Protocol::GrpcHealth,
        (false, true) => Protocol::Http2,
        (false, false) => Protocol::Http1,
    };
    let body = if protocol == Protocol::GrpcHealth {
        refuse_any(settings, &[&options::METHOD, &options::BODY], "does not go with --grpc-health")?;
        grpc::request_body(&settings.text(&options::GRPC_SERVICE)?.unwrap_or_default())
    } else {
        refuse_any(settings, &[&options::GRPC_SERVICE], "needs --grpc-health")?;
        let body = settings.read(&options::BODY, |node| loader.body(node))?;
        if body.is_some() {
            // As curl does.
            headers
                .entry(CONTENT_TYPE)
                .or_insert(HeaderValue::from_static("application/x-www-form-urlencoded"));
        }
        body.unwrap_or_default()
    };
    let method = method_of(settings)?;
    if headers.contains_key(AUTHORIZATION) {
        refuse_any(
            settings,
            &[&options::BEARER_FILE],
            "an Authorization header is set too; keep one of the two",
        )?;
    }
    let ok_statuses = settings.parse_list(&options::OK_STATUS, values::statuses)?.unwrap_or(vec![200..=299]);
    if ok_statuses.is_empty() {
        return Err(settings.error(&options::OK_STATUS, "the list is empty"));
    }
    let has_no_body = protocol == Protocol::GrpcHealth || method == Method::HEAD;
    Ok(Request {
        reader: reader(settings, has_no_body, loader)?,
        requirements: behaviour::requirements(settings, has_no_body, loader)?,
        variations: behaviour::variations(settings)?,
        proxy: behaviour::proxy(settings, secrets)?,
        wait_ready: behaviour::wait_ready(settings)?,
        is_sticky: settings.switch(&options::STICKY)?,
        is_stream: settings.switch(&options::STREAM)?,
        loads_assets: !settings.switch(&options::NO_ASSETS)?,
        protocol,
        method,
        headers,
        body,
        bearer: settings.read(&options::BEARER_FILE, |node| loader.bearer(node, secrets))?,
        tls: loader.tls(settings, protocol, uses_tls)?,
        timeout: settings
            .parse(&options::REQUEST_TIMEOUT, values::positive_duration)?
            .unwrap_or(if is_forwarded(settings) { FORWARDED_TIMEOUT } else { DEFAULT_TIMEOUT }),
        ok_statuses,
        max_reply_bytes: settings
            .parse(&options::MAX_REPLY_SIZE, values::size)?
            .unwrap_or(limits::DEFAULT_REPLY_BYTES),
    })
}

pub fn method_of(settings: &Settings) -> Result<Method, ConfigError> {
    let has_body = settings.switch(&options::GRPC_HEALTH)? || settings.node(&options::BODY).is_some();
    Ok(settings.parse(&options::METHOD, method)?.unwrap_or(if has_body { Method::POST } else { Method::GET }))
}

pub fn load(settings: &Settings) -> Result<Load, ConfigError> {
    let count = |option: &'static OptionSpec, most: u64| {
        settings.parse(option, |text| values::whole_number(text, 1..=most).map(|count| count as usize))
    };
    let keep_alive = !settings.switch(&options::NO_KEEP_ALIVE)?;
    let connect_rate = match (keep_alive, is_forwarded(settings)) {
        // Every request connects, and the schedule is limit enough.
        (false, _) => limits::RATE as usize,
        (true, true) => FORWARDED_CONNECT_RATE,
        (true, false) => DEFAULT_CONNECT_RATE,
    };
    let is_stream = settings.switch(&options::STREAM)?;
    let usual_rate = if is_stream { DEFAULT_STREAM_RATE } else { DEFAULT_RATE };
    let rate = settings.parse(&options::RATE, values::rate)?.unwrap_or(Some(usual_rate));
    let timeout =
        settings.parse(&options::REQUEST_TIMEOUT, values::positive_duration)?.unwrap_or(DEFAULT_TIMEOUT);
    // Connections open only as they are needed. With this many, however slow the replies, no request waits
    // for one. At a high rate, so many would turn a busy prober or server into time-outs.
    let in_flight =
        rate.filter(|&rate| rate <= MODEST_RATE).map_or(0, |rate| (rate * timeout.as_secs_f64()) as usize);
    let spare = if is_stream { STREAM_CONNECTIONS } else { SPARE_CONNECTIONS };
    let connections = (in_flight + spare).clamp(FEWEST_DEFAULT_CONNECTIONS, MOST_DEFAULT_CONNECTIONS);
    Ok(Load {
        rate,
        idle_rate: None,
        connections: count(&options::CONNECTIONS, limits::CONNECTIONS)?.unwrap_or(connections),
        connect_rate: count(&options::CONNECT_RATE, limits::RATE as u64)?.unwrap_or(connect_rate),
        keep_alive,
        always_samples: settings.node(&options::CONNECT_RATE).is_some(),
        sessions: None,
    })
}

fn is_forwarded(settings: &Settings) -> bool {
    settings.node(&options::FORWARD).is_some()
}

fn refuse_any(settings: &Settings, options: &[&'static OptionSpec], why: &str) -> Result<(), ConfigError> {
    options
        .iter()
        .find(|option| settings.node(option).is_some())
        .map_or(Ok(()), |option| Err(settings.error(option, why)))
}

fn reader(settings: &Settings, has_no_body: bool, loader: &mut Loader) -> Result<Reader, ConfigError> {
    let source =
        |option: &'static OptionSpec, typed: Option<Source>, usual: &str| match typed {
            Some(source) if has_no_body && source.reads_body() => Err(settings
                .error(option, "the reply to this request has no body to read; use header:NAME or none")),
            Some(source) => Ok(source),
            None if has_no_body => Ok(Source::None),
            None => Ok(Source::Json(vec![usual.to_owned()])),
        };
    let for_an_object = || {
        settings
            .node(&options::WORKLOAD)
            .or(settings.node(&options::ROUTE))
            .map(|_| Source::Auto(Box::default()))
    };
    let label = settings
        .parse(&options::LABEL, |text| loader.source(text, values::label_source))?
        .or_else(for_an_object);
    let label = source(&options::LABEL, label, "rollout_label")?;
    if label.is_none() {
        refuse_any(settings, &[&options::MISSING_LABEL], "no label is read from the replies; set --label")?;
    }
    let pod = source(
        &options::POD,
        settings.parse(&options::POD, |text| loader.source(text, values::source))?,
        "hostname",
    )?;
    if matches!(label, Source::Pod) && pod.is_none() {
        return Err(settings.error(&options::LABEL, "pod needs --pod, to say where a reply names its pod"));
    }
    Ok(Reader {
        label,
        pod,
        directory: Default::default(),
        missing_label: settings.parse(&options::MISSING_LABEL, missing_label)?,
    })
}

fn missing_label(text: &str) -> Result<Name, String> {
    let too_long = || format!("longer than the limit of {} bytes", limits::LABEL_BYTES);
    (text.len() <= limits::LABEL_BYTES).then(|| text.into()).ok_or_else(too_long)
}

fn method(text: &str) -> Result<Method, String> {
    (text.to_uppercase().parse().ok())
        .filter(|method| method != Method::CONNECT)
        .ok_or_else(|| format!("\"{text}\" is not a method to probe with"))
}
