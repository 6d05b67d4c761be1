//! Refuses a value that YAML has cut in two.
//!
//! Inside `[...]` and `{...}` a comma ends an unquoted value, so `[eu:v1=4,v2=2]` is two items. Both
//! may be valid alone, and the step would then check something other than what was written.

use crate::config::options::{CLUSTER, EXPECT, HEADER, OptionSpec};
use crate::config::sources::node::{Comma, ConfigError, Node, Value};

/// Quotes no value, since a header or a query may be secret.
const CAUSE: &str = "inside [...] or {...}, YAML ends a value at each comma";

/// Two unquoted texts with only a comma between them.
struct Neighbours<'a> {
    before: &'a str,
    comma: Comma,
    after: &'a str,
    /// `before` is the value of a `name: value` item.
    follows_pair: bool,
}

/// Refuses a list in which two items could as well be one value of `option`.
pub fn check_list(option: &'static OptionSpec, list: &Node) -> Result<(), ConfigError> {
    let may_be_one: fn(&Neighbours) -> bool = match option.flag {
        flag if flag == EXPECT.flag => may_be_one_split,
        flag if flag == CLUSTER.flag => may_be_one_url,
        flag if flag == HEADER.flag => may_be_one_header,
        // In other lists a comma separates values anyway, or a piece is not valid alone.
        _ => return Ok(()),
    };
    for [first, second] in list.items().array_windows() {
        if neighbours(first, second).is_some_and(|pair| may_be_one(&pair)) {
            let message = format!(
                "{CAUSE}, and this may be the rest of the value before it; \
                 put each whole value in quotes, or on a line of its own after \"- \""
            );
            return Err(second.error(message).about(option));
        }
    }
    Ok(())
}

/// In a map, the rest of a cut value becomes a key with no value.
pub fn check_entry(key: &Node, value: &Node) -> Result<(), ConfigError> {
    if key.comma_before.is_some() && matches!(value.value, Value::Missing) {
        return Err(key.error(format!(
            "a key with no value: {CAUSE}; if this is the rest of the value before it, put the whole in quotes"
        )));
    }
    Ok(())
}

fn neighbours<'a>(first: &'a Node, second: &'a Node) -> Option<Neighbours<'a>> {
    let (before, follows_pair) = match &first.value {
        Value::Map(entries) => (&entries.last()?.1, true),
        _ => (first, false),
    };
    Some(Neighbours {
        before: before.literal().ok()?,
        comma: second.comma_before?,
        after: second.literal().ok()?,
        follows_pair,
    })
}

/// `[eu:v1=4, v2=2]` and `[eu:v1,v2]`, but not `[eu:v1, v2]` or `[eu:v1,us:v2]`.
fn may_be_one_split(&Neighbours { before, comma, after, .. }: &Neighbours) -> bool {
    let is_part_of_a_mix = |text: &str| text.contains('=') && !text.ends_with("100%");
    let names_a_cluster = after.contains(':');
    !names_a_cluster && (comma == Comma::Unspaced || is_part_of_a_mix(before) || is_part_of_a_mix(after))
}

/// `[eu=http://a/?x=1,y=2]`, but not `[eu=8090,us=8091]` or `[eu=http://a,us=http://b]`.
fn may_be_one_url(&Neighbours { before, comma, after, .. }: &Neighbours) -> bool {
    comma == Comma::Unspaced && (before.contains('?') || (before.contains('/') && !after.contains("://")))
}

/// `[Accept: a, b]` and `[Via: a:80, b:80]`, but not `[A: 1, B: 2]` or `[A:1, B:2]`.
fn may_be_one_header(&Neighbours { before, comma, after, follows_pair }: &Neighbours) -> bool {
    let value_has_colon = before.matches(':').count() > 1;
    comma == Comma::Unspaced || follows_pair || value_has_colon || !after.contains(':')
}
