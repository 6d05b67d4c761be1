//! The options that one source sets: the command line, the top of a scenario, a step, a cluster or a request.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::node::{ConfigError, Node};
use crate::config::options::{OptionSpec, Takes};
use crate::config::values;

#[derive(Clone, Debug, Default)]
pub struct Settings(BTreeMap<&'static str, Setting>);

#[derive(Clone, Debug)]
struct Setting {
    option: &'static OptionSpec,
    /// Shared, since every pair and step has the settings that it inherits.
    node: Arc<Node>,
    size: usize,
    /// Lower for a setting from a stronger source.
    rank: usize,
}

impl Settings {
    /// Returns whether the option was set already.
    pub fn set(&mut self, option: &'static OptionSpec, node: Node) -> bool {
        self.0
            .insert(option.flag, Setting { option, size: node.size(), node: node.into(), rank: 0 })
            .is_some()
    }

    pub fn remove(&mut self, option: &OptionSpec) {
        self.0.remove(option.flag);
    }

    /// These settings, and from `weaker` those that they lack.
    pub fn over(&self, weaker: &Self) -> Self {
        let below = self.0.values().map(|own| own.rank + 1).max().unwrap_or(0);
        let mut merged = weaker.0.clone();
        merged.values_mut().for_each(|setting| setting.rank += below);
        merged.extend(self.0.clone());
        Self(merged)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn node(&self, option: &OptionSpec) -> Option<&Node> {
        Some(&self.0.get(option.flag)?.node)
    }

    /// When two options say the same thing, the one with the lower rank wins.
    pub fn rank(&self, option: &OptionSpec) -> Option<usize> {
        Some(self.0.get(option.flag)?.rank)
    }

    /// About the bytes of text in these options.
    pub fn size(&self, is_counted: impl Fn(&OptionSpec) -> bool) -> usize {
        self.0.values().filter(|setting| is_counted(setting.option)).map(|setting| setting.size).sum()
    }

    pub fn read<T>(
        &self,
        option: &'static OptionSpec,
        read: impl FnOnce(&Node) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        self.node(option).map(read).transpose().map_err(|error| error.about(option))
    }

    pub fn parse<T>(
        &self,
        option: &'static OptionSpec,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, ConfigError> {
        self.read(option, |node| node.parse(parse))
    }

    /// For an option that may be repeated, or hold several values with commas between them.
    pub fn parse_list<T>(
        &self,
        option: &'static OptionSpec,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<Vec<T>>, ConfigError> {
        let parse_all =
            |text: &str| text.split(',').map(|part| parse(part.trim())).collect::<Result<Vec<T>, String>>();
        self.read(option, |node| {
            let lists: Result<Vec<Vec<T>>, ConfigError> =
                node.items().iter().map(|item| item.parse(parse_all)).collect();
            Ok(lists?.into_iter().flatten().collect())
        })
    }

    pub fn text(&self, option: &'static OptionSpec) -> Result<Option<String>, ConfigError> {
        self.read(option, Node::text)
    }

    pub fn switch(&self, option: &'static OptionSpec) -> Result<bool, ConfigError> {
        Ok(self.parse(option, values::switch)?.unwrap_or(false))
    }

    /// Whether a switch is true, or any other option is set.
    pub fn is_on(&self, option: &'static OptionSpec) -> Result<bool, ConfigError> {
        if option.takes == Takes::Nothing { self.switch(option) } else { Ok(self.node(option).is_some()) }
    }

    pub fn path(&self, option: &'static OptionSpec) -> Result<Option<PathBuf>, ConfigError> {
        self.read(option, |node| Ok(node.path(node.text()?)))
    }

    /// For a value that is wrong only together with others.
    pub fn error(&self, option: &'static OptionSpec, message: impl Into<String>) -> ConfigError {
        match self.node(option) {
            Some(node) => node.error(message),
            None => ConfigError::new(message),
        }
        .about(option)
    }
}
