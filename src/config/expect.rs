//! Expected splits, and which cluster each one is for.

use std::collections::BTreeSet;

use super::sources::node::{ConfigError, Node, Value, nearest, unknown};
use super::values;
use crate::model::limits;
use crate::model::split::{Group, Split};

/// So that 33.3% three times is accepted.
const PERCENT_SLACK: f64 = 0.1001;

/// Each named cluster's number, or `None` for all others, with its split, or `None` for any.
pub type Expectations = Vec<(Option<usize>, Option<Split>)>;

pub fn read(node: &Node, clusters: &[&str]) -> Result<Expectations, ConfigError> {
    let mut expectations = Expectations::new();
    let mut add = |place: &Node, cluster: Option<&str>, split: Option<Split>| {
        let index =
            cluster.map(|name| find_cluster(name, clusters)).transpose().map_err(|text| place.error(text))?;
        if expectations.iter().any(|(earlier, _)| *earlier == index) {
            let whom = cluster.unwrap_or("all clusters");
            return Err(place.error(format!("two expectations for {whom}; to expect a mix, write v1=4,v2=2")));
        }
        expectations.push((index, split));
        Ok(())
    };
    for item in node.items() {
        match &item.value {
            Value::Map(entries) if is_a_split(entries, clusters) => add(item, None, split_of(item)?)?,
            Value::Map(entries) => {
                for (key, value) in entries {
                    add(key, Some(key.text()?.as_str()).filter(|name| *name != "*"), split_of(value)?)?;
                }
            }
            _ => match pieces(&item.text()?, ':').map_err(|text| item.error(text))?.as_slice() {
                [split] => add(item, None, split_of(&item.part(split))?)?,
                [cluster, split]
                    if *cluster == "*"
                        || clusters.contains(cluster)
                        || nearest(cluster, clusters).is_some() =>
                {
                    add(item, Some(*cluster).filter(|name| *name != "*"), split_of(&item.part(split))?)?;
                }
                [first, ..] => {
                    let cause =
                        find_cluster(first, clusters).err().unwrap_or("more than one colon".to_owned());
                    return Err(
                        item.error(format!("{cause}. Put a label that holds a colon in double quotes"))
                    );
                }
                [] => {}
            },
        }
    }
    if expectations.is_empty() { Err(node.error("the value is empty")) } else { Ok(expectations) }
}

/// The split for cluster number `index`. No cluster is ever left unjudged by accident.
pub fn for_cluster(expectations: &Expectations, index: usize, name: &str) -> Result<Option<Split>, String> {
    let find = |wanted: Option<usize>| expectations.iter().find(|(cluster, _)| *cluster == wanted);
    let (_, split) = find(Some(index)).or_else(|| find(None)).ok_or_else(|| {
        format!("{name} has no expectation, while other clusters do; add one for all the rest, such as v1, or '*' for any split")
    })?;
    Ok(split.clone())
}

pub fn find_cluster(name: &str, clusters: &[&str]) -> Result<usize, String> {
    clusters.iter().position(|known| *known == name).ok_or_else(|| unknown("cluster", name, clusters))
}

/// `{v1: 4, v2: 2}` where a map of clusters could stand too.
fn is_a_split(entries: &[(Node, Node)], clusters: &[&str]) -> bool {
    // Each search for a misspelt cluster reads all their names, and two keys show what the map is about.
    let is_like_a_cluster =
        |(key, _): &(Node, Node)| key.text().is_ok_and(|name| nearest(&name, clusters).is_some());
    let names: BTreeSet<&str> = clusters.iter().copied().collect();
    let is_weighted_label = |(key, value): &(Node, Node)| {
        key.text().is_ok_and(|name| !names.contains(name.as_str()))
            && value.text().is_ok_and(|weight| values::number(weight.trim_end_matches('%')).is_ok())
    };
    entries.len() > 1
        && entries.iter().all(is_weighted_label)
        && !entries.iter().take(2).any(is_like_a_cluster)
}

fn split_of(node: &Node) -> Result<Option<Split>, ConfigError> {
    let Value::Map(entries) = &node.value else { return node.parse(split) };
    let weights = entries.iter().map(|(key, value)| {
        let name = key.text()?;
        Ok((if name == "*" { Group::Rest } else { Group::Label(name.into()) }, value.parse(weight)?))
    });
    weighted(weights.collect::<Result<_, ConfigError>>()?).map(Some).map_err(|message| node.error(message))
}

fn split(text: &str) -> Result<Option<Split>, String> {
    let parts = pieces(text, ',')?;
    let mut weights = Vec::new();
    for part in &parts {
        weights.push(match pieces(part, '=')?.as_slice() {
            ["*"] if parts.len() == 1 => return Ok(None),
            [label] if parts.len() == 1 => (group(label)?, Weight::Count(1.0)),
            [label, ""] => return Err(format!("the count of {label} is empty")),
            [label, count] => (group(label)?, weight(count)?),
            [""] => return Err(format!("\"{text}\" has an empty part; remove the stray comma")),
            [lone] => {
                let has_no_label = lone.trim_end_matches('%').bytes().all(|byte| byte.is_ascii_digit());
                values::refuse_comma(if has_no_label { text } else { "" })?;
                return Err(format!("{lone} has no count or percentage"));
            }
            _ => return Err(format!("\"{part}\" has more than one =; separate labels with commas")),
        });
    }
    weighted(weights).map(Some)
}

enum Weight {
    Count(f64),
    Percent(f64),
}

fn weight(text: &str) -> Result<Weight, String> {
    match text.strip_suffix('%') {
        Some(percent) => values::number(percent).map(Weight::Percent),
        None if values::number(text)?.fract() != 0.0 => {
            Err(format!("{text} is neither a whole count nor a percentage"))
        }
        None => values::whole_number(text, 0..=1_000_000_000).map(|count| Weight::Count(count as f64)),
    }
}

fn weighted(weights: Vec<(Group, Weight)>) -> Result<Split, String> {
    let percentages = weights.iter().filter(|(_, weight)| matches!(weight, Weight::Percent(_))).count();
    let (mut seen, mut numbers) = (BTreeSet::new(), Vec::new());
    for (group, Weight::Count(number) | Weight::Percent(number)) in weights {
        if matches!(&group, Group::Label(label) if label.len() > limits::LABEL_BYTES) {
            return Err(format!("a label is longer than the limit of {} bytes", limits::LABEL_BYTES));
        }
        if !seen.insert(group.clone()) {
            return Err(format!("{group} is named twice"));
        }
        numbers.push((group, number));
    }
    let total: f64 = numbers.iter().map(|(_, number)| number).sum();
    if numbers.len() > limits::LABELS_PER_CLUSTER {
        Err(format!("more than the limit of {} labels", limits::LABELS_PER_CLUSTER))
    } else if percentages != 0 && percentages != numbers.len() {
        Err("counts and percentages are mixed; use one or the other".to_owned())
    } else if percentages != 0 && 100.0 - total > PERCENT_SLACK && !seen.contains(&Group::Rest) {
        numbers.push((Group::Rest, without_noise(100.0 - total)));
        Split::new(numbers, "%").ok_or("every percentage is zero".to_owned())
    } else if percentages != 0 && (total - 100.0).abs() > PERCENT_SLACK {
        Err(format!("the percentages add up to {}%, not 100%", without_noise(total)))
    } else {
        Split::new(numbers, if percentages == 0 { "" } else { "%" }).ok_or("every count is zero".to_owned())
    }
}

/// Rounds away the error of adding floating-point numbers.
fn without_noise(percent: f64) -> f64 {
    (percent * 1e6).round() / 1e6
}

fn group(text: &str) -> Result<Group, String> {
    match text.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
        Some("") => Err("a label is empty".to_owned()),
        Some(quoted) => Ok(Group::Label(quoted.replace("\"\"", "\"").into())),
        None if text.is_empty() => Err("a label is empty".to_owned()),
        None if text == "*" => Ok(Group::Rest),
        None => Ok(Group::Label(text.into())),
    }
}

/// Cuts at each `separator` outside double quotes, and trims the pieces.
fn pieces(text: &str, separator: char) -> Result<Vec<&str>, String> {
    let mut is_quoted = false;
    let cut = text.split(|character: char| {
        is_quoted ^= character == '"';
        character == separator && !is_quoted
    });
    let pieces = cut.map(str::trim).collect();
    if is_quoted { Err(format!("{text} has a double quote that is never closed")) } else { Ok(pieces) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(text: &str) -> Vec<(String, f64)> {
        split(text).unwrap().unwrap().served().map(|(group, share)| (group.to_string(), share)).collect()
    }

    #[test]
    fn counts_and_percentages_become_shares() {
        assert_eq!(shares("v1 = 3 , v2=1, v3=0"), [("v1".into(), 0.75), ("v2".into(), 0.25)]);
        assert_eq!(shares("v2=20%,*=80%"), [("v2".into(), 0.2), ("*".into(), 0.8)]);
        assert_eq!(shares("1.10"), [("1.10".into(), 1.0)]);
        assert_eq!(split("*"), Ok(None));
    }

    #[test]
    fn what_percentages_leave_goes_to_all_other_labels() {
        for (typed, meant) in [
            ("v2=10%", "v2=10%,*=90%"),
            ("v2=0%", "v2=0%,*=100%"),
            ("a=0.1%,b=70.2%", "a=0.1%,b=70.2%,*=29.7%"),
            ("a=33.3%,b=33.3%,c=33.3%", "a=33.3%,b=33.3%,c=33.3%"),
        ] {
            assert_eq!(split(typed).unwrap().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn a_split_is_shown_as_it_can_be_typed() {
        for text in ["v2", "v1=4,v2=2", "v2=0.5%,*=99.5%", r#""a:b,c=""d"""=1,"*"=2"#] {
            assert_eq!(split(text).unwrap().unwrap().to_string(), text);
        }
    }

    #[test]
    fn each_error_names_its_cause() {
        for (text, cause) in [
            ("v1=,v2=2", "is empty"),
            ("v1,v2", "no count"),
            ("v1=99,5%,v2=0,5%", "decimal comma"),
            ("v1=90%,v2=1", "mixed"),
            ("v2=20%,*=70%", "add up to 90%"),
            ("v1=0", "zero"),
            ("v1=1,v1=2", "twice"),
            ("v1=-1,v2=2", "negative"),
            ("\"v1", "never closed"),
        ] {
            assert!(split(text).unwrap_err().contains(cause), "{text}: {:?}", split(text));
        }
    }
}
