//! A value as it was typed, on the command line or in a file, with the place that it came from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::file::variables;
use crate::config::options::OptionSpec;
use crate::model::{encoding, limits};

#[derive(Clone, Debug)]
pub enum Origin {
    Flag,
    File { path: Arc<Path>, line: usize, column: usize },
}

/// Every scalar is text, so `1.10`, `007` and `no` stay what they were.
#[derive(Clone, Debug)]
pub enum Value {
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    Missing,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub origin: Origin,
    /// Set on unquoted YAML text that only a comma parts from the unquoted text before it.
    pub comma_before: Option<Comma>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Comma {
    /// `a, b`
    Spaced,
    /// `a,b`
    Unspaced,
}

impl Node {
    pub fn new(value: Value, origin: Origin) -> Self {
        Self { value, origin, comma_before: None }
    }

    pub fn flag(text: impl Into<String>) -> Self {
        Self::new(Value::Text(text.into()), Origin::Flag)
    }

    /// A flag that was repeated.
    pub fn flags<T: Into<String>>(texts: impl IntoIterator<Item = T>) -> Self {
        Self::new(Value::List(texts.into_iter().map(Self::flag).collect()), Origin::Flag)
    }

    pub fn is_flag(&self) -> bool {
        matches!(self.origin, Origin::Flag)
    }

    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError::at(self.origin.clone(), message)
    }

    /// The text, with variables left as they are.
    pub fn literal(&self) -> Result<&str, ConfigError> {
        match &self.value {
            Value::Text(text) => Ok(text),
            Value::List(_) => Err(self.error("expected one value, found a list")),
            Value::Map(_) => Err(self.error("expected one value, found a map")),
            Value::Missing => Err(self.error("the value is missing")),
        }
    }

    /// The text, with a file's variables filled in. The shell has done that for a flag.
    pub fn expanded(&self) -> Result<String, ConfigError> {
        match self.origin {
            Origin::Flag => self.literal().map(str::to_owned),
            Origin::File { .. } => variables::expand(self.literal()?, |name| std::env::var(name).ok())
                .map_err(|message| self.error(message)),
        }
    }

    /// The expanded text, trimmed. Never empty: an unset shell variable must not switch a check off.
    pub fn text(&self) -> Result<String, ConfigError> {
        let text = self.expanded()?.trim().to_owned();
        if text.is_empty() { Err(self.error("the value is empty")) } else { Ok(text) }
    }

    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, ConfigError> {
        parse(&self.text()?).map_err(|message| self.error(message))
    }

    /// About the bytes of its text, with variables filled in.
    pub fn size(&self) -> usize {
        1 + match &self.value {
            Value::Text(text) => self.expanded().map_or(text.len(), |text| text.len()),
            Value::List(items) => items.iter().map(Self::size).sum(),
            Value::Map(entries) => entries.iter().map(|(key, value)| key.size() + value.size()).sum(),
            Value::Missing => 0,
        }
    }

    /// A list's items, or else the node itself.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Each `NAME<separator>VALUE` among the items, or each entry of a map.
    pub fn pairs(&self, separator: char, form: &str) -> Result<Vec<(Node, Node)>, ConfigError> {
        let mut pairs = Vec::new();
        for item in self.items() {
            if let Value::Map(entries) = &item.value {
                pairs.extend(entries.iter().cloned());
            } else {
                let text = item.text()?;
                let (name, value) =
                    text.split_once(separator).ok_or_else(|| item.error(format!("expected {form}")))?;
                pairs.push((item.part(name), item.part(value)));
            }
        }
        Ok(pairs)
    }

    /// A piece of this node's expanded text, as a node in the same place.
    pub fn part(&self, text: &str) -> Self {
        let text = if self.is_flag() { text.to_owned() } else { variables::escape(text) };
        Self::new(Value::Text(text), self.origin.clone())
    }

    /// What relative paths start from.
    pub fn folder(&self) -> &Path {
        match &self.origin {
            Origin::File { path, .. } => path.parent().unwrap_or(Path::new("")),
            Origin::Flag => Path::new(""),
        }
    }

    pub fn path(&self, typed: impl AsRef<Path>) -> PathBuf {
        match (typed.as_ref().strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder().join(typed),
        }
    }

    /// Reads a file that this node names. An error points at the node.
    pub fn read_file(&self, path: &Path) -> Result<Vec<u8>, ConfigError> {
        encoding::read(path, limits::SIDE_FILE_BYTES)
            .map_err(|error| self.error(format!("{}: {error}", path.display())))
    }
}

/// Wrong usage or input.
#[derive(Clone, Debug)]
pub struct ConfigError {
    origin: Origin,
    option: Option<&'static OptionSpec>,
    pub message: String,
}

impl ConfigError {
    pub fn new(message: impl Into<String>) -> Self {
        Self::at(Origin::Flag, message)
    }

    pub fn at(origin: Origin, message: impl Into<String>) -> Self {
        Self { origin, option: None, message: message.into() }
    }

    pub fn about(self, option: &'static OptionSpec) -> Self {
        Self { option: self.option.or(Some(option)), ..self }
    }

    /// The option with a right value, spelt for the place where the wrong one was typed.
    pub fn example(&self) -> Option<String> {
        let OptionSpec { flag, example, .. } = self.option?;
        let quote = if example.contains(' ') || example.starts_with('@') { "'" } else { "" };
        Some(match self.origin {
            Origin::Flag if *example == "true" => format!("--{flag}"),
            Origin::Flag => format!("--{flag} {quote}{example}{quote}"),
            Origin::File { .. } => format!("{}: {quote}{example}{quote}", flag.replace('-', "_")),
        })
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Origin::File { path, line, column } = &self.origin {
            write!(f, "{}:{line}:{column}: ", path.display())?;
        }
        match (&self.origin, self.option) {
            (Origin::Flag, Some(option)) => write!(f, "--{}: ", option.flag)?,
            (Origin::File { .. }, Some(option)) => write!(f, "{}: ", option.flag.replace('-', "_"))?,
            (_, None) => {}
        }
        f.write_str(&self.message)
    }
}

/// `unknown key "setle"; did you mean "settle"?`
pub fn unknown<T: AsRef<str>>(what: &str, typed: &str, known: &[T]) -> String {
    let shown = crate::model::wording::shortened(typed, 80);
    match nearest(typed, known) {
        Some(name) => format!("unknown {what} \"{shown}\"; did you mean \"{name}\"?"),
        None => {
            let listed: Vec<&str> = known.iter().take(60).map(AsRef::as_ref).collect();
            let more = if listed.len() < known.len() { ", and more" } else { "" };
            format!("unknown {what} \"{shown}\"; choose from {}{more}", listed.join(", "))
        }
    }
}

pub fn nearest<'a, T: AsRef<str>>(typed: &str, known: &'a [T]) -> Option<&'a str> {
    const CLOSE_ENOUGH: f64 = 0.6;
    // The work grows with the product of two lengths. Long names, such as ARNs, differ at their ends.
    const COMPARED_CHARACTERS: usize = 48;
    let end = |name: &str| name.chars().rev().take(COMPARED_CHARACTERS).collect::<String>().to_lowercase();
    let typed = end(typed);
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&typed, &end(name));
    let scored = known.iter().rev().map(|name| (name.as_ref(), likeness(name.as_ref())));
    scored
        .filter(|&(_, score)| score >= CLOSE_ENOUGH)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(name, _)| name)
}
