//! Our request as a router sees it, and the conditions that routes set on requests.

use hyper::{HeaderMap, Method};

use crate::model::grpc;
use crate::model::plan::TargetSpec;
use crate::model::wording::shell_word;

/// Headers that the client or a proxy on the way may add, so that their absence here proves nothing.
const ADDED_ON_THE_WAY: [&str; 5] =
    ["user-agent", "authorization", "accept-encoding", "x-forwarded-", "x-real-ip"];

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The host in lower case, without a port.
    pub host: String,
    pub path: String,
    pub query: String,
    pub method: Method,
    pub headers: HeaderMap,
}

impl Request {
    pub fn of(TargetSpec { cluster, request, .. }: &TargetSpec) -> Self {
        Self {
            host: cluster.url.server_name().to_ascii_lowercase(),
            path: cluster.url.path.path().to_owned(),
            query: cluster.url.path.query().unwrap_or_default().to_owned(),
            method: request.method.clone(),
            headers: request.headers.clone(),
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        match name.to_ascii_lowercase().as_str() {
            "host" => Some(&self.host),
            "content-type" if self.path == grpc::HEALTH_PATH => Some("application/grpc"),
            _ => self.headers.get(name)?.to_str().ok(),
        }
    }

    fn may_gain(&self, header: &str) -> bool {
        let (header, may_have_a_body) = (header.to_ascii_lowercase(), !self.method.is_safe());
        ADDED_ON_THE_WAY.iter().any(|added| header.starts_with(added))
            || may_have_a_body && header.starts_with("content-")
    }
}

/// Leaves out the query and the headers, which may be secret.
impl std::fmt::Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}{}", self.method, self.host, self.path)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// A host name, which may start with `*`.
    Host(String),
    Path(Text),
    Method(Text),
    Header(String, Text),
    Query(String, Text),
    Cookie(String, Text),
    Not(Box<Condition>),
    AnyOf(Vec<Condition>),
    /// Something that cannot be told from the request, such as the client's address.
    Unknown(String),
}

impl Condition {
    /// The error names what cannot be told.
    fn holds(&self, request: &Request) -> Result<bool, String> {
        let of = |value: Option<&str>, text: &Text| value.map_or(Ok(false), |value| text.fits(value));
        match self {
            Self::Host(pattern) => Ok(host_fits(pattern, &request.host)),
            Self::Path(text) => text.fits(&request.path),
            Self::Method(text) => text.fits(request.method.as_str()),
            Self::Header(name, text) => match request.header(name) {
                None if request.may_gain(name) => Err(format!("the header {name} (set it with --header)")),
                value => of(value, text),
            },
            Self::Query(name, text) => {
                let mut pairs = form_urlencoded::parse(request.query.as_bytes());
                of(pairs.find(|(key, _)| key == name).map(|(_, value)| value).as_deref(), text)
            }
            Self::Cookie(name, text) => {
                let cookies = request.header("cookie").unwrap_or_default().split(';');
                let mut cookies = cookies.filter_map(|cookie| cookie.trim().split_once('='));
                of(cookies.find(|(key, _)| key == name).map(|(_, value)| value), text)
            }
            Self::Not(condition) => condition.holds(request).map(|holds| !holds),
            Self::AnyOf(conditions) => decided_by(true, conditions, request),
            Self::Unknown(what) => Err(what.clone()),
        }
    }

    /// The flag with which a request meets it, if it is about the method or a header.
    pub fn flag(&self) -> Option<String> {
        let value = |text: &Text| text.example().unwrap_or_else(|| "VALUE".to_owned());
        let header = |line: String| Some(format!("--header {}", shell_word(&line)));
        match self {
            Self::Method(text) if text.fits("GET") == Ok(true) => None,
            Self::Method(text) => Some(format!("--method {}", shell_word(&value(text)))),
            Self::Header(name, text) if name == "host" => {
                Some(format!("--host {}", shell_word(&value(text))))
            }
            Self::Header(name, text) => header(format!("{name}: {}", value(text))),
            Self::Cookie(name, text) => header(format!("Cookie: {name}={}", value(text))),
            Self::AnyOf(conditions) => conditions.first()?.flag(),
            _ => None,
        }
    }
}

/// One condition that fails makes the result false, even if others cannot be evaluated.
pub fn all_hold(conditions: &[Condition], request: &Request) -> Result<bool, String> {
    decided_by(false, conditions, request)
}

/// `decisive` if any condition comes out so. Otherwise the first doubt, or else the opposite.
fn decided_by(decisive: bool, conditions: &[Condition], request: &Request) -> Result<bool, String> {
    let outcomes: Vec<_> = conditions.iter().map(|condition| condition.holds(request)).collect();
    if outcomes.contains(&Ok(decisive)) {
        Ok(decisive)
    } else {
        outcomes.into_iter().find(Result::is_err).unwrap_or(Ok(!decisive))
    }
}

/// What a part of the request must be like.
#[derive(Clone, Debug, PartialEq)]
pub enum Text {
    Exact(String),
    Prefix(String),
    /// A prefix that ends where a segment of the path does.
    Segments(String),
    /// A regular expression, which may match anywhere in the text.
    Regex(String),
}

impl Text {
    pub fn any() -> Self {
        Self::Prefix(String::new())
    }

    /// A regular expression that must match all of the text, as in Envoy.
    pub fn whole_regex(pattern: &str) -> Self {
        Self::Regex(format!("^(?:{pattern})$"))
    }

    pub fn fits(&self, value: &str) -> Result<bool, String> {
        match self {
            Self::Exact(exact) => Ok(value == exact),
            Self::Prefix(prefix) => Ok(value.starts_with(prefix)),
            Self::Segments(prefix) => Ok((value.strip_prefix(prefix.trim_end_matches('/')))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))),
            Self::Regex(pattern) => (regex::Regex::new(pattern).map(|regex| regex.is_match(value)))
                .map_err(|_| format!("the regular expression {pattern}")),
        }
    }

    /// A text that fits. For a regular expression only its literal start is tried, such as `/api` for `/api(/|$)(.*)`.
    pub fn example(&self) -> Option<String> {
        match self {
            Self::Exact(text) | Self::Prefix(text) | Self::Segments(text) => Some(text.clone()),
            Self::Regex(pattern) => {
                let start = literal_start(pattern);
                [start.clone(), start + "/"].into_iter().find(|text| self.fits(text) == Ok(true))
            }
        }
    }

    /// The text as it was written in the route.
    pub fn shown(&self) -> &str {
        let (Self::Exact(text) | Self::Prefix(text) | Self::Segments(text) | Self::Regex(text)) = self;
        let whole = text.strip_prefix("^(?:").and_then(|rest| rest.strip_suffix(")$"));
        whole.unwrap_or(text.trim_start_matches("(?i)").trim_start_matches('^'))
    }
}

fn literal_start(mut pattern: &str) -> String {
    while let Some(rest) = ["^", "(?i)", "(?:", "("].iter().find_map(|opening| pattern.strip_prefix(opening))
    {
        pattern = rest;
    }
    let (mut start, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        let literal = match character {
            '\\' => characters.next().filter(char::is_ascii_punctuation),
            _ => Some(character).filter(|character| !".()[]{}*+?|$".contains(*character)),
        };
        let Some(literal) = literal else { break };
        start.push(literal);
    }
    start
}

/// `pattern` may start with `*`. A Service's full name also stands for its short names, as it does in a mesh.
pub fn host_fits(pattern: &str, host: &str) -> bool {
    let same = |part: Option<&str>, other: &str| part.is_some_and(|part| part.eq_ignore_ascii_case(other));
    match pattern.strip_prefix('*') {
        Some(domain) => same(host.len().checked_sub(domain.len()).and_then(|at| host.get(at..)), domain),
        None => {
            same(pattern.get(..host.len()), host)
                && match pattern.as_bytes().get(host.len()) {
                    None => true,
                    Some(next) => *next == b'.' && is_service_name(&pattern.to_ascii_lowercase()),
                }
        }
    }
}

pub fn service_name(service: &str, namespace: &str) -> String {
    format!("{service}.{namespace}.svc.cluster.local")
}

pub fn is_service_name(host: &str) -> bool {
    host.split('.').nth(2) == Some("svc")
}

/// The hosts that fit both patterns, as a pattern. The inner `None` is any host.
pub fn common_hosts<'a>(a: Option<&'a str>, b: Option<&'a str>) -> Option<Option<&'a str>> {
    match (a, b) {
        (Some(a), Some(b)) if host_fits(a, b) => Some(Some(b)),
        (Some(a), Some(b)) => host_fits(b, a).then_some(Some(a)),
        _ => Some(a.or(b)),
    }
}
