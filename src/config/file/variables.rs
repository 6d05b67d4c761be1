//! `${VAR}` and `${VAR:-default}` in a scenario's values. `$${` is a literal `${`.

/// As for a whole scenario file.
const EXPANDED_BYTES: usize = 1 << 20;

pub fn expand(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (reference, after) =
            after.split_once('}').ok_or("a ${ has no closing }; write $${ for a literal one")?;
        let (name, default) =
            reference.split_once(":-").map_or((reference, None), |(name, text)| (name, Some(text)));
        if name.is_empty()
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            || reference.contains("${")
        {
            return Err(
                "a variable is written ${NAME} or ${NAME:-default}, and cannot hold another".to_owned()
            );
        }
        let value = match default {
            Some(default) => {
                lookup(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.to_owned())
            }
            None => lookup(name).ok_or_else(|| {
                format!("the variable {name} is not set; set it, or write ${{{name}:-default}}")
            })?,
        };
        expanded.extend([before, &value]);
        if expanded.len() > EXPANDED_BYTES {
            return Err(format!("with its variables, longer than the limit of {} MiB", EXPANDED_BYTES >> 20));
        }
        rest = after;
    }
    Ok(expanded + rest)
}

/// The text that expands to `text`.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> Result<String, String> {
        expand(text, |name| {
            [("SET", "v2"), ("EMPTY", "")].iter().find(|known| known.0 == name).map(|known| known.1.into())
        })
    }

    #[test]
    fn defaults_stand_in_as_in_a_shell() {
        assert_eq!(expanded("${SET:-a} ${EMPTY:-b} ${UNSET:-c} $SET $${SET}").unwrap(), "v2 b c $SET ${SET}");
    }

    #[test]
    fn an_unset_variable_is_named() {
        assert!(expanded("${UNSET}").unwrap_err().contains("UNSET is not set"));
    }

    #[test]
    fn escaped_text_comes_back_whole() {
        for text in ["${SET}", "$${SET}", "a$$${"] {
            assert_eq!(expanded(&escape(text)).unwrap(), text);
        }
    }
}
