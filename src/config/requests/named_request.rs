//! The entries of a scenario's `requests`.

use std::collections::BTreeSet;

use crate::config::file::{flow, section};
use crate::config::options::{EXPECT, LABEL, PATH, Place};
use crate::config::sources::node::{ConfigError, Node, Value};
use crate::config::sources::settings::Settings;
use crate::config::{size, values};
use crate::model::limits;

const KEYS: [&str; 2] = ["expect", "websocket"];

/// The default is the one request of a run that has no `requests`.
#[derive(Clone, Debug, Default)]
pub struct NamedRequest {
    pub name: Option<String>,
    pub settings: Settings,
    pub expect: Option<Node>,
    /// `None` leaves it to the scheme of the cluster's address.
    pub is_websocket: Option<bool>,
}

impl NamedRequest {
    /// Whether it says `label: none` itself, and so that no split is about it.
    pub fn ignores_labels(&self) -> bool {
        self.settings.text(&LABEL).is_ok_and(|label| label.as_deref() == Some("none"))
    }
}

pub fn read(node: &Node) -> Result<Vec<NamedRequest>, ConfigError> {
    let entries = match &node.value {
        Value::Map(entries) if entries.len() > limits::CLUSTERS => {
            return Err(node.error(format!("more than the limit of {} requests", limits::CLUSTERS)));
        }
        Value::Map(entries) if !entries.is_empty() => entries,
        _ => return Err(node.error("requests maps each name to its settings, as in \"cart: {path: /cart}\"")),
    };
    // Keys that differ may be equal once their variables are filled in.
    let mut names = BTreeSet::new();
    let named = entries.iter().map(|(key, value)| {
        let name = key.parse(request_name)?;
        if !names.insert(name.clone()) {
            return Err(key.error(format!("the request {name} is named twice")));
        }
        Ok(NamedRequest { name: Some(name), ..request(value)? })
    });
    named.collect()
}

/// A cluster's name may hold a slash, so with one here two pairs could get the same name.
fn request_name(name: &str) -> Result<String, String> {
    size::check_name("a request's name", name, size::NAME_BYTES)?;
    if name.contains('/') {
        return Err("a request's name holds no slash; write NAME: {path: PATH}".to_owned());
    }
    Ok(name.to_owned())
}

fn request(node: &Node) -> Result<NamedRequest, ConfigError> {
    if !matches!(node.value, Value::Map(_)) {
        if !node.text().is_ok_and(|path| path.starts_with('/')) {
            return Err(node.error("expected a path such as /cart, or settings such as {path: /cart}"));
        }
        let mut request = NamedRequest::default();
        request.settings.set(&PATH, node.clone());
        return Ok(request);
    }
    let (settings, [expect, websocket]) = section::read(node, Place::Request, KEYS)?;
    expect.iter().try_for_each(|expect| flow::check_list(&EXPECT, expect))?;
    let is_websocket = websocket.map(|node| node.parse(values::switch)).transpose()?;
    Ok(NamedRequest { name: None, settings, expect: expect.cloned(), is_websocket })
}
