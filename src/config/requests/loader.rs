//! Loads what is costly once, however many pairs use it: files, patterns and TLS settings.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use rustls::ClientConfig;

use super::tls;
use crate::config::options::{CACERT, CERT, INSECURE, KEY};
use crate::config::sources::layer::HEADER_BYTES;
use crate::config::sources::node::{ConfigError, Node};
use crate::config::sources::settings::Settings;
use crate::model::label::Source;
use crate::model::plan::{Bearer, Protocol};
use crate::model::secrets::Secrets;

const FILE_BYTES: u64 = 64 << 20;
/// A short pattern such as `\w{200}` compiles to megabytes.
const PATTERNS: usize = 32;
const SOURCE_BYTES: usize = 4096;

/// The files of `--cacert`, `--cert` and `--key`; `--insecure`; HTTP/1.1; and whether TLS is used.
type TlsKey = ([Option<PathBuf>; 3], [bool; 3]);

#[derive(Default)]
pub struct Loader {
    bodies: HashMap<PathBuf, Bytes>,
    bearers: HashMap<PathBuf, Bearer>,
    tls: HashMap<TlsKey, Option<Arc<ClientConfig>>>,
    patterns: HashMap<String, Source>,
    file_bytes: u64,
}

impl Loader {
    pub fn body(&mut self, node: &Node) -> Result<Bytes, ConfigError> {
        let text = node.expanded()?;
        let Some(file) = text.strip_prefix('@').map(|file| node.path(file)) else { return Ok(text.into()) };
        if let Some(body) = self.bodies.get(&file) {
            return Ok(body.clone());
        }
        let body = Bytes::from(node.read_file(&file)?);
        self.count_file(node, body.len() as u64)?;
        Ok(self.bodies.entry(file).or_insert(body).clone())
    }

    pub fn bearer(&mut self, node: &Node, secrets: &mut Secrets) -> Result<Bearer, ConfigError> {
        let file = node.path(node.text()?);
        if let Some(bearer) = self.bearers.get(&file) {
            return Ok(bearer.clone());
        }
        let contents = node.read_file(&file)?;
        if contents.len() > HEADER_BYTES {
            let most = HEADER_BYTES >> 10;
            return Err(node.error(format!("{} is larger than the limit of {most} KiB", file.display())));
        }
        let authorization = Bearer::header(&contents)
            .ok_or_else(|| node.error(format!("{} is empty, or is not one line of text", file.display())))?;
        secrets.add(authorization.to_str().unwrap_or_default());
        Ok(self.bearers.entry(file.clone()).or_insert(Bearer { file, authorization }).clone())
    }

    pub fn tls(
        &mut self,
        settings: &Settings,
        protocol: Protocol,
        is_needed: bool,
    ) -> Result<Option<Arc<ClientConfig>>, ConfigError> {
        let files = [settings.path(&CACERT)?, settings.path(&CERT)?, settings.path(&KEY)?];
        let key = (files, [settings.switch(&INSECURE)?, protocol == Protocol::Http1, is_needed]);
        if let Some(config) = self.tls.get(&key) {
            return Ok(config.clone());
        }
        for (option, file) in [&CACERT, &CERT, &KEY].into_iter().zip(&key.0) {
            // A file that is missing gets its error when it is read.
            let bytes = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |file| file.len());
            settings.read(option, |node| self.count_file(node, bytes))?;
        }
        let config = tls::client_config(settings, protocol, is_needed)?;
        Ok(self.tls.entry(key).or_insert(config).clone())
    }

    /// A part of a reply, as `--label`, `--pod` and `--require` name it.
    pub fn source(
        &mut self,
        text: &str,
        parse: fn(&str) -> Result<Source, String>,
    ) -> Result<Source, String> {
        if text.len() > SOURCE_BYTES {
            return Err(format!("longer than the limit of {} KiB", SOURCE_BYTES >> 10));
        }
        if let Some(pattern) = self.patterns.get(text) {
            return Ok(pattern.clone());
        }
        let source = parse(text)?;
        if matches!(source, Source::Regex(_)) {
            self.patterns.insert(text.to_owned(), source.clone());
        }
        if self.patterns.len() > PATTERNS {
            return Err(format!("more than the limit of {PATTERNS} different patterns"));
        }
        Ok(source)
    }

    fn count_file(&mut self, node: &Node, bytes: u64) -> Result<(), ConfigError> {
        self.file_bytes += bytes;
        if self.file_bytes <= FILE_BYTES {
            return Ok(());
        }
        let most = FILE_BYTES >> 20;
        Err(node
            .error(format!("bodies, certificates and keys are together larger than the limit of {most} MiB")))
    }
}
