//! Follows two paths through a JSON document in one pass, without building a tree.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

type Paths<'p> = [Option<&'p [String]>; 2];
type Values<'a> = [Option<&'a str>; 2];

/// The string, number or boolean at each path. A document that is not valid to its end has none.
pub fn scalars<'a>(body: &'a [u8], paths: Paths<'_>) -> [Option<Cow<'a, str>>; 2] {
    if paths == [None, None] {
        return [None, None];
    }
    let Ok(document) = str::from_utf8(body) else {
        // Another field may be in Latin-1. A value that is itself cannot be told from others like it.
        let whole = |value: Cow<'_, str>| {
            (!value.contains(char::REPLACEMENT_CHARACTER)).then(|| value.into_owned().into())
        };
        return scalars(String::from_utf8_lossy(body).as_bytes(), paths).map(|value| whole(value?));
    };
    let [first, second] = members(document, paths);
    [descend(first, paths[0]), descend(second, paths[1])]
}

/// Follows the rest of `path` from the value of its first key.
fn descend<'a>(value: Option<&'a str>, path: Option<&[String]>) -> Option<Cow<'a, str>> {
    let (mut value, mut rest) = (value?, path?.get(1..)?);
    while let Some(after) = rest.get(1..) {
        value = members(value, [Some(rest), None])[0]?;
        rest = after;
    }
    match value.as_bytes().first()? {
        b'"' if value.contains('\\') => serde_json::from_str(value).ok().map(Cow::Owned),
        b'"' => value.get(1..value.len() - 1).map(Cow::Borrowed),
        b'{' | b'[' | b'n' => None,
        // As it was written: 1.10 is not 1.1.
        _ => Some(Cow::Borrowed(value)),
    }
}

/// The raw value under each path's first key.
fn members<'a>(json: &'a str, paths: Paths<'_>) -> Values<'a> {
    let keys = Keys(paths.map(|path| path.and_then(<[String]>::first).map(String::as_str)));
    let mut parser = serde_json::Deserializer::from_str(json);
    match parser.deserialize_any(Members(keys)) {
        Ok(values) if parser.end().is_ok() => values,
        _ => [None, None],
    }
}

/// Says which of two wanted keys a key is, without keeping it.
#[derive(Clone, Copy)]
struct Keys<'p>([Option<&'p str>; 2]);

impl<'de> DeserializeSeed<'de> for Keys<'_> {
    type Value = [bool; 2];

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Keys<'_> {
    type Value = [bool; 2];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok([self.0[0] == Some(key), self.0[1] == Some(key)])
    }
}

struct Members<'p>(Keys<'p>);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = Values<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut values = [None, None];
        while let Some(wanted) = map.next_key_seed(self.0)? {
            if wanted == [false, false] {
                map.next_value::<IgnoredAny>()?;
            } else {
                keep(&mut values, wanted, map.next_value()?);
            }
        }
        Ok(values)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let indices = self.0.0.map(|key| key?.parse::<usize>().ok());
        let (mut values, mut index) = ([None, None], 0);
        while let Some(item) = items.next_element()? {
            keep(&mut values, indices.map(|wanted| wanted == Some(index)), item);
            index += 1;
        }
        Ok(values)
    }
}

fn keep<'a>(values: &mut Values<'a>, wanted: [bool; 2], value: &'a RawValue) {
    for (slot, _) in values.iter_mut().zip(wanted).filter(|&(_, wanted)| wanted) {
        *slot = Some(value.get());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::seeded;

    const KEY: &str = "a|b|0|1|é\"";

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            "(?s).{0,6}".prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 40, 5, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::btree_map(KEY, inner, 0..6).prop_map(Value::from_iter),
            ]
        })
    }

    fn by_full_parse(text: &[u8], path: &[String]) -> Option<String> {
        match serde_json::from_slice::<Value>(text).ok()?.pointer(&format!("/{}", path.join("/")))? {
            Value::String(text) => Some(text.clone()),
            scalar @ (Value::Bool(_) | Value::Number(_)) => Some(scalar.to_string()),
            _ => None,
        }
    }

    proptest! {
        #![proptest_config(seeded(3000))]

        #[test]
        fn agrees_with_a_full_parse(
            document in any_json(),
            paths in [prop::collection::vec(KEY, 1..3), prop::collection::vec(KEY, 1..3)],
            pretty in any::<bool>(),
            cut in prop::option::weighted(0.2, any::<prop::sample::Index>()),
        ) {
            let mut text = if pretty { format!("{document:#}") } else { document.to_string() }.into_bytes();
            if let Some(cut) = cut {
                text.truncate(cut.index(text.len()));
            }
            let found = scalars(&text, [Some(&paths[0]), Some(&paths[1])]).map(|found| found.map(String::from));
            prop_assert_eq!(found, paths.each_ref().map(|path| by_full_parse(&text, path)));
        }
    }

    /// Faster parsers refuse these, and JavaScript writes the first when it cuts a string short.
    #[test]
    fn a_lone_surrogate_or_deep_nesting_in_another_field_does_no_harm() {
        for other in [r#""\ud83d""#.to_owned(), "[".repeat(1000) + &"]".repeat(1000)] {
            let body = format!(r#"{{"other": {other}, "v": "v1"}}"#);
            assert_eq!(scalars(body.as_bytes(), [Some(&["v".into()]), None])[0].as_deref(), Some("v1"));
        }
    }

    #[test]
    fn numbers_stay_as_written_and_escaped_keys_match() {
        let body = br#"{"x": {"v": "nested"}, "\u0076": 1.10}"#;
        assert_eq!(scalars(body, [Some(&["v".into()]), None])[0].as_deref(), Some("1.10"));
    }
}
