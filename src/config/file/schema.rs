//! The JSON Schema of a scenario file, for editors.

use serde_json::{Map, Value, json};

use super::scenario::FORMAT_VERSION;
use crate::config::options::{self, OptionSpec, Place, Takes};
use crate::config::sets::workloads::SKIP;
use crate::config::targets::clusters;

pub fn schema() -> String {
    let command = |what: &str| json!({"type": "string", "description": format!("{what}; run by sh -c in this file's folder")});
    let mut step = properties(Place::Step);
    step.insert("name".into(), json!({"$ref": "#/definitions/text"}));
    step.insert("run".into(), command("The command that starts this step"));

    let mut top = properties(Place::Top);
    top.insert("requests".into(), requests());
    top.insert("workloads".into(), workloads());
    top.insert("version".into(), json!({"enum": [FORMAT_VERSION.parse::<u32>().ok(), FORMAT_VERSION]}));
    top.insert("on_failure".into(), command("The command to run after a step that does not pass"));
    top.insert("steps".into(), json!({"type": "array", "minItems": 1, "items": closed(step)}));

    let text = json!({"$ref": "#/definitions/text"});
    let mut cluster = properties(Place::Cluster);
    cluster.extend(clusters::KEYS.map(|key| (key.to_owned(), text.clone())));
    let mut schema = closed(top);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("rollcheck scenario");
    schema["definitions"] = json!({
        "text": {"type": ["string", "number", "boolean"]},
        "clusters": {"type": ["string", "array", "object"], "additionalProperties": {"anyOf": [text, closed(cluster)]}},
    });
    format!("{schema:#}\n")
}

fn requests() -> Value {
    let mut request = properties(Place::Request);
    request.extend(properties(Place::Step).remove_entry("expect"));
    let description = "Hold a WebSocket, or do not [default: by the scheme of the cluster's address]";
    request.insert("websocket".into(), json!({"type": ["boolean", "string"], "description": description}));
    json!({
        "type": "object",
        "description": "Requests by name; each goes to every cluster, and is judged on its own",
        "minProperties": 1,
        "propertyNames": {"pattern": "^[^/]+$"},
        "additionalProperties": {"anyOf": [{"type": "string"}, closed(request)]},
    })
}

fn workloads() -> Value {
    let mut workload = properties(Place::Workload);
    workload.insert(SKIP.into(), json!({"type": ["boolean", "string"], "description": "Leave it out"}));
    json!({
        "type": ["object", "array"],
        "description": "Settings for some workloads of the set, by [NAMESPACE/]KIND/NAME; without a set, the list of workloads",
        "additionalProperties": {"anyOf": [{"type": "null"}, closed(workload)]},
    })
}

fn closed(properties: Map<String, Value>) -> Value {
    json!({"type": "object", "additionalProperties": false, "properties": properties})
}

fn properties(place: Place) -> Map<String, Value> {
    let describe = |option: &OptionSpec| {
        let mut property = match option.takes {
            _ if option.flag == options::CLUSTER.flag => {
                json!({"allOf": [{"$ref": "#/definitions/clusters"}]})
            }
            Takes::Nothing => json!({"type": ["boolean", "string"]}),
            Takes::One(_) => json!({"type": ["string", "number"]}),
            Takes::Many(_) => json!({"type": ["string", "number", "boolean", "array", "object"]}),
        };
        property["description"] = json!(option.help);
        property
    };
    let options = options::all().filter(|option| option.fits(place));
    options.flat_map(|option| option.keys().map(move |key| (key, describe(option)))).collect()
}
