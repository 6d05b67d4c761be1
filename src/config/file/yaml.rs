//! Builds [`Node`]s from the YAML parser's events.
//!
//! Going through serde would guess a type for every value that may be either text or a map, and
//! turn the label `1.10` into `1.1`.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, Marker, Options, Parser, ScalarStyle, ScanError, Span, StrInput};

use super::flow;
use crate::config::sources::node::{Comma, ConfigError, Node, Origin, Value};
use crate::model::limits;
use crate::model::wording::count;

const MERGE_KEY: &str = "<<";
/// Text copied from a web page holds these, and YAML does not take them for white space.
const NO_BREAK_SPACE: char = '\u{a0}';
const NO_BREAK_ADVICE: &str =
    "; replace the no-break spaces on this line or the one before with ordinary ones";
/// Long text counts as several nodes, so that aliases and variables cannot fill the memory either.
const BYTES_PER_NODE: usize = 64;

/// The file's one document.
pub fn parse(text: &str, path: &Path) -> Result<Node, ConfigError> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let parser = Parser::new_from_str_with_options(text, options);
    let mut loader =
        Loader { text, parser, path: path.into(), anchors: HashMap::new(), size: 0, plain_end: None };
    let mut document = None;
    loop {
        match loader.next()? {
            (Event::StreamEnd, _) => {
                return document.ok_or_else(|| {
                    ConfigError::at(loader.origin(&Marker::new(0, 1, 0)), "the file is empty")
                });
            }
            (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
            first => match loader.node(first, 0)? {
                Node { value: Value::Missing, .. } => {}
                second if document.is_some() => {
                    return Err(second.error("a second document; a scenario is one"));
                }
                node => document = Some(node),
            },
        }
    }
}

struct Loader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    path: Arc<Path>,
    /// Each anchored node, with its size.
    anchors: HashMap<usize, (Node, usize)>,
    size: usize,
    /// The byte at which the latest value ended, if it was unquoted text.
    plain_end: Option<usize>,
}

impl<'a> Loader<'a> {
    fn origin(&self, marker: &Marker) -> Origin {
        Origin::File { path: self.path.clone(), line: marker.line(), column: marker.col() + 1 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), ConfigError> {
        match self.parser.next_event() {
            Some(Ok(next)) => Ok(next),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Ok((Event::StreamEnd, Span::empty(Marker::new(0, 1, 0)))),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> ConfigError {
        // A key that is read as text shows only at the next key.
        let nearby = || self.text.lines().skip(error.marker().line().saturating_sub(2)).take(2);
        let advice = match error.kind() {
            ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName => {
                "; for a star, write \"*\" in quotes"
            }
            // The parser points at the value before the line with the tab.
            ErrorKind::TabInPlainScalar => "; indent the next line with spaces",
            _ if nearby().any(|line| line.contains(NO_BREAK_SPACE)) => NO_BREAK_ADVICE,
            _ if nearby().any(|line| line.starts_with("```")) => "; remove the Markdown fence",
            _ => "",
        };
        ConfigError::at(self.origin(error.marker()), format!("not valid YAML: {}{advice}", error.info()))
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Node, ConfigError> {
        let origin = self.origin(&span.start);
        let comma_before = self.comma_before(&event, span);
        let error = |message: String| ConfigError::at(origin.clone(), message);
        if depth > limits::SCENARIO_DEPTH {
            return Err(error(format!("nested deeper than the limit of {}", limits::SCENARIO_DEPTH)));
        }
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            return Err(error("a value that starts with ! is a YAML tag; put it in quotes".to_owned()));
        }
        let (size_before, anchor) = (self.size, event.anchor_id());
        let value = match event {
            Event::Scalar(text, ScalarStyle::Plain, _, None) if ["", "~", "null"].contains(&&*text) => {
                Value::Missing
            }
            Event::Scalar(text, ..) => {
                let value = Value::Text(text.into_owned());
                self.size += Node::new(value.clone(), origin.clone()).size() / BYTES_PER_NODE;
                value
            }
            Event::SequenceStart(..) => Value::List(self.children(depth)?),
            Event::MappingStart(..) => Value::Map(entries(self.children(depth)?)?),
            Event::Alias(id) => {
                let (node, size) =
                    self.anchors.get(&id).ok_or_else(|| error("an alias inside its own anchor".into()))?;
                if depth + height(node) > limits::SCENARIO_DEPTH {
                    return Err(error(format!(
                        "aliases nest deeper than the limit of {}",
                        limits::SCENARIO_DEPTH
                    )));
                }
                self.size += size;
                node.value.clone()
            }
            _ => return Err(error("not valid YAML: a value is missing".to_owned())),
        };
        self.size += 1;
        if self.size > limits::SCENARIO_NODES {
            return Err(error(format!(
                "more than the limit of {} values, with aliases and variables expanded",
                count(limits::SCENARIO_NODES as u64)
            )));
        }
        let node = Node { value, origin, comma_before };
        if let Some(id) = anchor {
            self.anchors.insert(id, (node.clone(), self.size - size_before));
        }
        Ok(node)
    }

    fn comma_before(&mut self, event: &Event, span: Span) -> Option<Comma> {
        let previous_end = self.plain_end.take();
        let Event::Scalar(_, ScalarStyle::Plain, ..) = event else { return None };
        let bytes = span.byte_range()?;
        self.plain_end = Some(bytes.end);
        match self.text.get(previous_end?..bytes.start)? {
            "," => Some(Comma::Unspaced),
            between => between.trim_start().starts_with(',').then_some(Comma::Spaced),
        }
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>, ConfigError> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd | Event::MappingEnd, _) => return Ok(children),
                first => children.push(self.node(first, depth + 1)?),
            }
        }
    }
}

fn height(node: &Node) -> usize {
    match &node.value {
        Value::List(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Map(entries) => 1 + entries.iter().map(|(_, value)| height(value)).max().unwrap_or(0),
        Value::Text(_) | Value::Missing => 0,
    }
}

/// Pairs up a map's keys and values, and fills in from `<<` what it does not set itself.
fn entries(children: Vec<Node>) -> Result<Vec<(Node, Node)>, ConfigError> {
    let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(mut value)) = (children.next(), children.next()) {
        let name = key.literal()?;
        if name.starts_with(NO_BREAK_SPACE) {
            return Err(key.error(format!("this is not indentation{NO_BREAK_ADVICE}")));
        }
        flow::check_entry(&key, &value)?;
        if !keys.insert(name.to_owned()) {
            return Err(key.error(format!("duplicate key \"{name}\"; keep one of the two")));
        }
        if matches!(value.value, Value::Missing) {
            // The parser places an absent value at whatever follows it.
            value.origin = key.origin.clone();
        }
        if name != MERGE_KEY {
            entries.push((key, value));
            continue;
        }
        for source in value.items() {
            let Value::Map(more) = &source.value else { return Err(source.error("<< merges maps only")) };
            merged.extend(more.iter().cloned());
        }
    }
    entries.extend(
        merged.into_iter().filter(|(key, _)| key.literal().is_ok_and(|name| keys.insert(name.to_owned()))),
    );
    Ok(entries)
}
