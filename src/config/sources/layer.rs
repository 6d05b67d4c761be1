//! One source of a request's settings, and how it is laid over a weaker one.

use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, CONTENT_LENGTH, HOST, HeaderName, HeaderValue, TRANSFER_ENCODING};

use super::node::{ConfigError, Node};
use super::settings::Settings;
use crate::config::options::{self, BEARER_FILE, CERT, HEADER, KEY, OptionSpec, Place};
use crate::model::limits;
use crate::model::secrets::Secrets;

/// The limit on one request's headers, and on a token. Every connection holds a copy.
pub const HEADER_BYTES: usize = 64 << 10;

/// The flags, a request, a cluster or the top of the file, or several of them together.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub settings: Settings,
    /// Without `Host`, which is the setting `host`, as it is also the TLS server name.
    pub headers: HeaderMap,
}

impl Layer {
    pub fn read(settings: &Settings, secrets: &mut Secrets) -> Result<Self, ConfigError> {
        let mut layer = Self { settings: settings.clone(), headers: HeaderMap::new() };
        let pairs = settings.read(&HEADER, |node| node.pairs(':', "NAME: VALUE"))?;
        for (name, value) in pairs.unwrap_or_default() {
            layer.add_header(&name, value, secrets).map_err(|error| error.about(&HEADER))?;
        }
        let text = |settings: &Settings| settings.node(&options::HOST).map(|host| host.text().ok());
        if text(settings).is_some_and(|host| Some(host) != text(&layer.settings)) {
            return Err(settings.error(&options::HOST, "a Host header says otherwise; keep one of the two"));
        }
        Ok(layer)
    }

    fn add_header(&mut self, name: &Node, value: Node, secrets: &mut Secrets) -> Result<(), ConfigError> {
        let (header, text) = (name.parse(header_name)?, value.expanded()?);
        if header == HOST {
            self.settings.set(&options::HOST, value);
            return Ok(());
        }
        let sent = HeaderValue::try_from(text.trim()).map_err(|_| {
            value.error(format!("the value of {header} holds a line break or a control character"))
        })?;
        self.headers.append(header, sent);
        self.check_headers().map_err(|message| name.error(message))?;
        secrets.add(text.trim());
        Ok(())
    }

    pub fn check_headers(&self) -> Result<(), String> {
        if self.headers.len() > limits::HEADERS {
            Err(format!("more than the limit of {} headers", limits::HEADERS))
        } else if self.header_bytes() > HEADER_BYTES {
            Err(format!("the headers are larger than the limit of {} KiB", HEADER_BYTES >> 10))
        } else {
            Ok(())
        }
    }

    /// Headers merge by name. Credentials replace the weaker layer's, in whichever form those are.
    pub fn over(&self, weaker: &Self) -> Self {
        let mut weaker = weaker.clone();
        if self.headers.contains_key(AUTHORIZATION) {
            weaker.settings.remove(&BEARER_FILE);
        }
        if self.settings.node(&BEARER_FILE).is_some() {
            weaker.headers.remove(AUTHORIZATION);
        }
        // That key is for that certificate. Only `--cert` keeps it, as it may name a renewed one.
        if self.settings.node(&CERT).is_some_and(|cert| !cert.is_flag())
            && weaker.settings.node(&CERT).is_some()
        {
            weaker.settings.remove(&KEY);
        }
        weaker.headers.extend(self.headers.clone());
        Self { settings: self.settings.over(&weaker.settings), headers: weaker.headers }
    }

    /// About the bytes of text that a pair with these settings holds.
    pub fn size(&self) -> usize {
        let is_counted = |option: &OptionSpec| option.fits(Place::Cluster) && option.flag != HEADER.flag;
        self.settings.size(is_counted) + self.header_bytes()
    }

    fn header_bytes(&self) -> usize {
        self.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
    }
}

fn header_name(text: &str) -> Result<HeaderName, String> {
    // Not quoted: with its colon misplaced, it holds the secret value too.
    match text.parse::<HeaderName>().map_err(|_| "expected NAME: VALUE, with no space in the name")? {
        name if name == CONTENT_LENGTH || name == TRANSFER_ENCODING => {
            Err(format!("{name} follows from the body"))
        }
        name => Ok(name),
    }
}
