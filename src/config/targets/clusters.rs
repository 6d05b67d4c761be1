//! The clusters as they were typed: their names, addresses, kubeconfig contexts and own settings.

use super::service::Objects;
use crate::config::expect::find_cluster;
use crate::config::file::section;
use crate::config::options::{CLUSTER, CONTEXT, HOST, PATH, Place};
use crate::config::size;
use crate::config::sources::layer::Layer;
use crate::config::sources::node::{ConfigError, Node, Value};
use crate::config::sources::settings::Settings;
use crate::model::limits;
use crate::model::secrets::Secrets;

pub const TUTORIAL_CLUSTERS: [&str; 3] = ["member1", "member2", "member3"];
const TUTORIAL_FIRST_PORT: u16 = 8090;
pub const KEYS: [&str; 2] = ["url", "context"];

#[derive(Clone, Debug, Default)]
pub struct TypedCluster {
    pub name: String,
    pub context: Option<String>,
    /// `None` leaves it to discovery.
    pub address: Option<Node>,
    pub layer: Layer,
}

struct Entry {
    name: Node,
    address: Option<Node>,
    context: Option<String>,
    settings: Settings,
}

/// Empty if discovery is to name them.
pub fn read(
    flags: &Settings,
    file: &Settings,
    secrets: &mut Secrets,
) -> Result<Vec<TypedCluster>, ConfigError> {
    let settings = flags.over(file);
    let tutorial = Node::flags(
        TUTORIAL_CLUSTERS.iter().zip(TUTORIAL_FIRST_PORT..).map(|(name, port)| format!("{name}={port}")),
    );
    let listed =
        settings.node(&CLUSTER).or((!Objects::read(&settings)?.need_discovery()).then_some(&tutorial));
    let listed = listed.map(entries).transpose().map_err(|error| error.about(&CLUSTER))?;
    let replaced = if flags.node(&CLUSTER).is_some() { file.read(&CLUSTER, entries)? } else { None };
    let replaced: Vec<(Option<String>, Entry)> =
        replaced.into_iter().flatten().map(|entry| (entry.name.text().ok(), entry)).collect();

    let mut clusters: Vec<TypedCluster> = Vec::new();
    for mut entry in listed.unwrap_or_default() {
        let name =
            entry.name.parse(|name| cluster_name(name, &clusters)).map_err(|error| error.about(&CLUSTER))?;
        if let Some((_, twin)) = replaced.iter().find(|(twin, _)| twin.as_ref() == Some(&name)) {
            entry.take_over_from(twin);
        }
        let Entry { name: place, address, context, settings: own } = entry;
        if address.is_none() && !Objects::read(&flags.over(&own.over(file)))?.need_discovery() {
            let message = "the cluster has no url, and no workload, route or forward by which to find one";
            return Err(place.error(message).about(&CLUSTER));
        }
        clusters.push(TypedCluster { name, context, address, layer: Layer::read(&own, secrets)? });
    }
    settings.read(&CONTEXT, |node| read_contexts(node, &mut clusters))?;
    Ok(clusters)
}

impl Entry {
    /// A flag that moves a cluster to another address leaves its other settings as the file has them.
    fn take_over_from(&mut self, twin: &Self) {
        self.context = self.context.take().or(twin.context.clone());
        self.settings = twin.settings.clone();
        self.settings.remove(&HOST);
        self.settings.remove(&PATH);
    }
}

/// The name of the cluster of a context, or of a Karmada member.
pub fn name_of_context(context: &str) -> String {
    context.replace([':', '=', '*'], "-")
}

/// Gives typed clusters their contexts. If none is typed, each context is a cluster.
fn read_contexts(node: &Node, clusters: &mut Vec<TypedCluster>) -> Result<(), ConfigError> {
    let names: Vec<String> = clusters.iter().map(|cluster| cluster.name.clone()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    for item in node.items() {
        let pairs = match (item.text(), names.as_slice()) {
            (Ok(context), []) if !context.contains('=') => {
                vec![(item.part(&name_of_context(&context)), item.clone())]
            }
            (Ok(context), [only]) if !context.contains('=') && node.items().len() == 1 => {
                vec![(item.part(only), item.clone())]
            }
            _ => item.pairs('=', "CLUSTER=CONTEXT, as there are several clusters or contexts")?,
        };
        for (name, context) in pairs {
            let context = Some(context.text()?);
            if names.is_empty() {
                let name = name.parse(|name| cluster_name(name, clusters))?;
                clusters.push(TypedCluster { name, context, ..TypedCluster::default() });
                check_count(node, clusters.len())?;
            } else {
                clusters[name.parse(|name| find_cluster(name, &names))?].context = context;
            }
        }
    }
    if clusters.is_empty() { Err(node.error("no context is named")) } else { Ok(()) }
}

fn check_count(node: &Node, clusters: usize) -> Result<(), ConfigError> {
    if clusters > limits::CLUSTERS {
        return Err(node.error(format!("more than the limit of {} clusters", limits::CLUSTERS)));
    }
    Ok(())
}

fn cluster_name(name: &str, earlier: &[TypedCluster]) -> Result<String, String> {
    size::check_name("a cluster's name", name, size::NAME_BYTES)?;
    if name.contains(':') || name == "*" {
        // Not quoted: it may be a URL with credentials whose name was left out.
        Err("expected NAME=ADDRESS, with a name that is not * and holds no colon".to_owned())
    } else if earlier.iter().any(|cluster| cluster.name == name) {
        Err(format!("the cluster {name} is named twice"))
    } else {
        Ok(name.to_owned())
    }
}

fn entries(node: &Node) -> Result<Vec<Entry>, ConfigError> {
    let mut entries = Vec::new();
    for item in node.items() {
        if let Some(entry) = dashboard_form(item) {
            entries.push(entry);
        } else {
            for (name, value) in item.pairs('=', "NAME=ADDRESS")? {
                entries.push(entry(name, value)?);
                check_count(node, entries.len())?;
            }
        }
    }
    check_count(node, entries.len())?;
    if entries.is_empty() { Err(node.error("no cluster is named")) } else { Ok(entries) }
}

fn entry(name: Node, value: Node) -> Result<Entry, ConfigError> {
    if !matches!(value.value, Value::Map(_)) {
        return Ok(Entry { name, address: Some(value), context: None, settings: Settings::default() });
    }
    let (settings, [address, context]) = section::read(&value, Place::Cluster, KEYS)?;
    Ok(Entry { name, address: address.cloned(), context: context.map(Node::text).transpose()?, settings })
}

/// `name:context:port:metrics-port`, where the context may hold colons of its own.
fn dashboard_form(item: &Node) -> Option<Entry> {
    let text = item.text().ok().filter(|text| !text.contains('=') && !text.contains("://"))?;
    let (name, rest) = text.split_once(':')?;
    let (rest, _metrics_port) = rest.rsplit_once(':')?;
    let (context, port) =
        rest.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))?;
    let context = Some(context.to_owned()).filter(|context| !context.is_empty());
    Some(Entry {
        name: item.part(name),
        address: Some(item.part(port)),
        context,
        settings: Settings::default(),
    })
}
