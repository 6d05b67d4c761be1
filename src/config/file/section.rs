//! Sorts the keys of one map in a scenario into options and the map's own keys, and refuses all others.

use super::flow;
use crate::config::options::{self, OptionSpec, Place};
use crate::config::sources::node::{ConfigError, Node, Value, unknown};
use crate::config::sources::settings::Settings;

pub fn entries(node: &Node) -> Result<&[(Node, Node)], ConfigError> {
    match &node.value {
        Value::Map(entries) => Ok(entries),
        _ => Err(node.error("expected keys with values, such as \"expect: v1\"")),
    }
}

/// Returns the options, and the value of each of the `own` keys.
pub fn read<'a, const N: usize>(
    node: &'a Node,
    place: Place,
    own: [&str; N],
) -> Result<(Settings, [Option<&'a Node>; N]), ConfigError> {
    let (mut settings, mut own_values) = (Settings::default(), [None; N]);
    for (key, value) in entries(node)? {
        let name = key.literal()?;
        if let Some(index) = own.iter().position(|own| *own == name) {
            own_values[index] = Some(value);
            continue;
        }
        let Some(option) = options::all().find(|option| option.has_key(name)) else {
            if let Some(home) = home_of(name) {
                return Err(key.error(format!("\"{name}\" {home}")));
            }
            let keys = options::all().filter(|option| option.fits(place)).flat_map(OptionSpec::keys);
            let known: Vec<String> = own.iter().map(|&own| own.to_owned()).chain(keys).collect();
            return Err(key.error(unknown("key", name, &known)));
        };
        if !option.fits(place) {
            return Err(key.error(format!("\"{name}\" {}", misplaced(option, place))));
        }
        if name == "request" && matches!(value.value, Value::Map(_)) {
            return Err(key.error("\"request\" is the method, as in curl; did you mean \"requests\"?"));
        }
        flow::check_list(option, value)?;
        if settings.set(option, value.clone()) {
            return Err(key.error(format!("duplicate key: \"{name}\" is already set under its other name")));
        }
    }
    Ok((settings, own_values))
}

/// Where a key belongs that is no option, and so has only one place.
fn home_of(key: &str) -> Option<&'static str> {
    Some(match key {
        "url" => "is set on a cluster, as in clusters: {shop: {url: https://shop.example/}}",
        "name" | "run" => "is set on a step, as in steps: [{name: deploy, run: ./deploy.sh}]",
        "skip" => "is set on a workload, as in workloads: {deploy/web: {skip: true}}",
        "version" | "steps" | "requests" | "workloads" | "on_failure" => "belongs at the top of the file",
        _ => return None,
    })
}

fn misplaced(option: &OptionSpec, place: Place) -> &'static str {
    match place {
        Place::Top | Place::Step => "holds for all steps; move it to the top of the file",
        Place::Workload => "is not set on a workload; move it to the top of the file",
        _ if option.flag == options::EXPECT.flag => {
            "is not set on a cluster; in a step or at the top of the file, write expect: {CLUSTER: SPLIT}"
        }
        Place::Request if option.fits(Place::Cluster) => {
            "holds for all requests; move it to a cluster, or to the top of the file"
        }
        _ if option.fits(Place::Step) => {
            "holds for all clusters and requests; move it to a step, or to the top of the file"
        }
        _ => "holds for all clusters and requests; move it to the top of the file",
    }
}
