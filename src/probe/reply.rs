//! Decides whether a reply is a good one, and reads who gave it.

use std::borrow::Cow;

use hyper::StatusCode;

use super::decoding::{DecodeError, decode};
use super::response::Response;
use super::signs;
use crate::config::TUTORIAL_PATH;
use crate::model::behaviour::Requirement;
use crate::model::failure::{Failure, Kind};
use crate::model::grpc::{self, Unhealthy};
use crate::model::headers::Headers;
use crate::model::label::detection::{CANDIDATES, Survey};
use crate::model::label::{Reader, Source};
use crate::model::limits;
use crate::model::plan::{Protocol, TargetSpec};
use crate::model::secrets::Secrets;
use crate::model::wording::{count, shortened};
use crate::sampling::accounting::Responder;

const EXCERPT_CHARACTERS: usize = 120;
const EXCERPT_BYTES: usize = 1024;

/// Calls `conclude` with who gave the reply, or with what is wrong with it.
pub fn examine(
    response: &Response,
    target: &TargetSpec,
    secrets: &Secrets,
    conclude: impl FnOnce(Result<Responder<'_>, Failure>),
) {
    let body = match good_body(response, target, secrets) {
        Ok(body) => body,
        Err(failure) => return conclude(Err(attributed(failure, response, target))),
    };
    let reader = &target.request.reader;
    if let Some(failure) = mismatch(&target.request.requirements, &response.headers, &body, secrets) {
        return conclude(Err(attributed(failure, response, target)));
    }
    let (label, pod) = reader.read(&response.headers, &body);
    conclude(match label.as_deref() {
        Some(label) => responder(label, pod.as_deref(), secrets),
        None => Err(attributed(no_label(reader, &response.headers, &body, secrets), response, target)),
    });
}

/// The failure, with the version and the pod that its reply names.
fn attributed(failure: Failure, response: &Response, target: &TargetSpec) -> Failure {
    let body = decode(&response.headers, &response.body, target.request.max_reply_bytes).unwrap_or_default();
    let (label, pod) = target.request.reader.read_failed(&response.headers, &body);
    let name =
        |found: Option<Cow<'_, str>>| found.filter(|name| name.len() <= limits::LABEL_BYTES).map(Into::into);
    Failure { label: name(label), pod: name(pod), ..failure }
}

/// The decoded body of a reply that is good so far. It is empty if it is unreadable and not needed.
pub fn good_body<'a>(
    response: &'a Response,
    target: &TargetSpec,
    secrets: &Secrets,
) -> Result<Cow<'a, [u8]>, Failure> {
    let (request, limit) = (&target.request, target.request.max_reply_bytes);
    if !target.accepts(response.status) {
        return Err(bad_status(response, target, secrets));
    }
    let needs_body = request.needs_body();
    if response.is_too_large && !needs_body && request.protocol != Protocol::GrpcHealth {
        return Ok(Cow::Borrowed(&[]));
    }
    if response.is_too_large {
        return Err(too_large(limit, ""));
    }
    if request.protocol == Protocol::GrpcHealth {
        grpc::check_reply(response.trailers.as_deref().unwrap_or(&response.headers), &response.body)
            .map_err(|why| match why {
                Unhealthy::Status(detail) => Failure::new(Kind::Status, excerpt(detail.as_bytes(), secrets)),
                Unhealthy::Malformed(detail) => Failure::new(Kind::Protocol, detail),
            })?;
    }
    // A range of a compressed body cannot be decompressed, so it proves no damage.
    let is_whole = response.status != StatusCode::PARTIAL_CONTENT;
    decode(&response.headers, &response.body, limit).or_else(|error| match error {
        DecodeError::Damaged(error) if needs_body || is_whole => {
            Err(Failure::new(Kind::Protocol, format!("the compressed body is damaged: {error}")))
        }
        DecodeError::UnknownCoding if needs_body => {
            Err(Failure::new(Kind::Protocol, "the body is compressed with neither gzip nor deflate; ask for one of those, or for identity, with -H 'Accept-Encoding: gzip'"))
        }
        DecodeError::TooLarge if needs_body => Err(too_large(limit, " once decompressed")),
        _ => Ok(Cow::Borrowed(&[])),
    })
}

fn mismatch(
    requirements: &[Requirement],
    headers: &Headers,
    body: &[u8],
    secrets: &Secrets,
) -> Option<Failure> {
    let missed = requirements.iter().find(|requirement| !requirement.is_met_by(headers, body))?;
    let found = match missed.source.read(headers, body) {
        Some(value) => format!("it is {}", excerpt(value.as_bytes(), secrets)),
        None if missed.source.reads_body() => format!("the body {}", start_of(body, secrets)),
        None => "there is no such header".to_owned(),
    };
    Some(Failure::new(
        Kind::Mismatch,
        format!("{} is required, but {found}", secrets.hide(&missed.to_string())),
    ))
}

fn start_of(body: &[u8], secrets: &Secrets) -> String {
    if body.is_empty() { "is empty".to_owned() } else { format!("starts: {}", excerpt(body, secrets)) }
}

/// Gives the flag that would fit this reply.
fn no_label(reader: &Reader, headers: &Headers, body: &[u8], secrets: &Secrets) -> Failure {
    let mut survey = Survey::default();
    survey.add(headers, body);
    let finding = match (reader.label.resolved(), survey.best_source()) {
        (Source::Pod, _) => {
            format!("found no pod in {}: say where replies name their pod with --pod", reader.pod)
        }
        (Source::Auto(_), _) => format!(
            "a split is expected, but found no version in {}: say where it is with --label, or use \
             --missing-label LABEL if only the new release states it",
            CANDIDATES.each_ref().map(Source::to_string).join(", "),
        ),
        (source, None) if matches!(&reader.label, Source::Auto(auto) if auto.is_optional) => format!(
            "the first replies stated their version in {source}, and this one states none, as a default page would. \
             If that is right, use --missing-label LABEL"
        ),
        (source, Some(seen)) => format!("found no {source}, but --label {seen} would fit"),
        (source, None) => format!(
            "found no {source}: use --label none if the app states no version, or --missing-label LABEL \
             if only some releases do"
        ),
    };
    Failure::new(Kind::NoLabel, format!("{finding}; the body {}", start_of(body, secrets)))
}

fn responder<'a>(label: &'a str, pod: Option<&'a str>, secrets: &Secrets) -> Result<Responder<'a>, Failure> {
    if label.len() > limits::LABEL_BYTES {
        let (limit, start) = (limits::LABEL_BYTES, excerpt(label.as_bytes(), secrets));
        return Err(Failure::new(
            Kind::TooLarge,
            format!("the label is longer than the limit of {limit} bytes: {start}"),
        ));
    }
    Ok(Responder { label, pod: pod.filter(|pod| pod.len() <= limits::LABEL_BYTES) })
}

fn too_large(limit: usize, when: &str) -> Failure {
    let limit = count(limit as u64);
    Failure::new(
        Kind::TooLarge,
        format!("the body is larger than the limit of {limit} bytes{when}; see --max-reply-size"),
    )
}

fn bad_status(response: &Response, target: &TargetSpec, secrets: &Secrets) -> Failure {
    let limit = target.request.max_reply_bytes;
    let (code, reason) = (response.status.as_u16(), response.status.canonical_reason());
    let mut detail = reason.map_or_else(|| format!("HTTP {code}"), |reason| format!("HTTP {code} {reason}"));
    let body = excerpt(&decode(&response.headers, &response.body, limit).unwrap_or_default(), secrets);
    // A proxy's stock page only repeats the status.
    let is_stock = reason.is_some_and(|reason| body == reason)
        || (body.starts_with('<') && body.contains(&format!(">{code} ")));
    if let Some(location) = response.headers.get("location") {
        detail += &format!(", Location: {}", excerpt(location, secrets));
    } else if !body.is_empty() && !is_stock {
        detail += &format!(": {body}");
    }
    if target.cluster.url.is_websocket && response.status.is_success() {
        detail += " (the connection was not upgraded to a WebSocket)";
    }
    if response.status == StatusCode::NOT_FOUND && target.cluster.url.path == TUTORIAL_PATH {
        detail += &format!(" (if the app has no {TUTORIAL_PATH}, set --path)");
    }
    let is_wrong_scheme = !target.cluster.url.tls && signs::asks_for_tls(response);
    Failure { status: Some(code), is_wrong_scheme, ..Failure::new(Kind::Status, detail) }
}

/// The start of what a server sent, on one line, with no secret or part of one.
fn excerpt(bytes: &[u8], secrets: &Secrets) -> String {
    let text = secrets.hide_in_start(bytes, EXCERPT_BYTES);
    shortened(&text.split_whitespace().collect::<Vec<_>>().join(" "), EXCERPT_CHARACTERS)
}
