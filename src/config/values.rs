//! Single values, as people type them. What could mean two things is refused, with the cause.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::SignedDuration;

use super::sources::node::{ConfigError, Node, Value, unknown};
use crate::model::failure::Kind;
use crate::model::label::{Name, Source};
use crate::model::limits;
use crate::model::plan::{LatencyLimit, PodVersion, SlowdownLimit};
use crate::model::split::Tolerance;

/// Each is judged for every label of every pair.
const MOST_QUANTILES: usize = 32;

type Parsed<T> = Result<T, String>;

/// Whether a comma stands between two digits, where it is 1.5 to some and a thousand to others.
pub fn refuse_comma(text: &str) -> Parsed<()> {
    if text.as_bytes().windows(3).any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9'])) {
        return Err(format!("\"{text}\" has a decimal comma or a thousands separator; write 1.5 or 1500"));
    }
    Ok(())
}

/// Zero or more.
pub fn number(text: &str) -> Parsed<f64> {
    refuse_comma(text)?;
    match text.trim().parse::<f64>() {
        Ok(number) if number.is_finite() && number.is_sign_positive() => Ok(number),
        Ok(number) if number.is_finite() => Err(format!("\"{text}\" is negative")),
        _ => Err(format!("\"{text}\" is not a number")),
    }
}

pub fn whole_number(text: &str, range: RangeInclusive<u64>) -> Parsed<u64> {
    let number = number(text)?;
    if number.fract() != 0.0 || !range.contains(&(number as u64)) {
        return Err(format!("\"{text}\" is not a whole number from {} to {}", range.start(), range.end()));
    }
    Ok(number as u64)
}

pub fn switch(text: &str) -> Parsed<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(format!("\"{text}\" is neither true nor false")),
    }
}

pub fn duration(text: &str) -> Parsed<Duration> {
    refuse_comma(text)?;
    match number(text) {
        Ok(0.0) => return Ok(Duration::ZERO),
        Ok(_) => return Err(format!("\"{text}\" has no unit; write {text}s, {text}ms or {text}m")),
        Err(_) => {}
    }
    let typed = text.to_lowercase().replace(char::is_whitespace, " ");
    let signed: SignedDuration = typed
        .parse()
        .map_err(|_| format!("\"{text}\" is not a duration in ms, s, m or h, such as 90s or 1m30s"))?;
    match Duration::try_from(signed) {
        Ok(duration) if duration <= limits::DURATION => Ok(duration),
        Ok(_) => Err(format!("\"{text}\" is longer than the limit of a year")),
        Err(_) => Err(format!("\"{text}\" is negative")),
    }
}

pub fn positive_duration(text: &str) -> Parsed<Duration> {
    Some(duration(text)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "must be longer than 0".to_owned())
}

/// `None` is `max`.
pub fn rate(text: &str) -> Parsed<Option<f64>> {
    const LOWEST: f64 = 0.001;
    if text.eq_ignore_ascii_case("max") {
        return Ok(None);
    }
    match number(text.strip_suffix("/s").unwrap_or(text))? {
        rate @ LOWEST..=limits::RATE => Ok(Some(rate)),
        _ => Err(format!("\"{text}\" is not from {LOWEST} to {} requests a second, or max", limits::RATE)),
    }
}

pub fn size(text: &str) -> Parsed<usize> {
    const UNITS: [(&str, f64); 7] = [
        ("kib", 1024.0),
        ("mib", 1_048_576.0),
        ("gib", 1_073_741_824.0),
        ("kb", 1e3),
        ("mb", 1e6),
        ("gb", 1e9),
        ("b", 1.0),
    ];
    let typed = text.to_lowercase();
    let (count, unit) = (UNITS.iter().find_map(|&(name, unit)| Some((typed.strip_suffix(name)?, unit))))
        .ok_or_else(|| format!("\"{text}\" has no unit; write B, KiB or MiB after the number"))?;
    let bytes = (number(count)? * unit) as usize;
    if (1..=limits::REPLY_BYTES).contains(&bytes) {
        Ok(bytes)
    } else {
        Err(format!("\"{text}\" is not from 1B to 1GiB"))
    }
}

pub fn tolerance(text: &str) -> Parsed<Tolerance> {
    let fraction = |digits: &str| match number(digits)? / 100.0 {
        fraction if fraction > 0.0 && fraction < 1.0 => Ok(fraction),
        _ => Err(format!("\"{text}\" is not above 0 and below 100")),
    };
    match (text.to_lowercase().strip_suffix("pp"), text.strip_suffix('%')) {
        (Some(points), _) => fraction(points).map(Tolerance::Points),
        (_, Some(percent)) => fraction(percent).map(Tolerance::OfShare),
        _ => Err(format!(
            "\"{text}\" is ambiguous with no unit; write 5pp for percentage points, or 20% for a part of the expected share"
        )),
    }
}

pub fn confidence(text: &str) -> Parsed<f64> {
    let level =
        text.strip_suffix('%').map_or_else(|| number(text), |percent| Ok(number(percent)? / 100.0))?;
    if (0.5..=1.0 - 1e-10).contains(&level) {
        Ok(level)
    } else {
        Err(format!("\"{text}\" is not at least 50% and below 100%; write 99% or 0.99"))
    }
}

pub fn latency_limits(node: &Node) -> Result<Vec<LatencyLimit>, ConfigError> {
    by_quantile(node, "QUANTILE=DURATION", latency_limit)
}

pub fn slowdown_limits(node: &Node) -> Result<Vec<SlowdownLimit>, ConfigError> {
    by_quantile(node, "QUANTILE=PERCENT", slowdown_limit)
}

fn by_quantile<T>(
    node: &Node,
    form: &str,
    parse: fn(&str, &str) -> Result<T, String>,
) -> Result<Vec<T>, ConfigError> {
    let mut parts = Vec::new();
    for item in node.items() {
        if let Value::Map(_) = item.value {
            parts.push(item.clone());
        } else {
            item.parse(refuse_comma)?;
            parts.extend(item.text()?.split(',').map(|part| item.part(part)));
        }
    }
    let pairs = Node::new(Value::List(parts), node.origin.clone()).pairs('=', form)?;
    if pairs.len() > MOST_QUANTILES {
        return Err(node.error(format!("more than the limit of {MOST_QUANTILES} quantiles")));
    }
    let limits = pairs.iter().map(|(quantile, limit)| {
        let quantile = quantile.text()?;
        limit.parse(|limit| parse(&quantile, limit))
    });
    limits.collect()
}

pub fn latency_limit(name: &str, limit: &str) -> Parsed<LatencyLimit> {
    let (name, quantile) = quantile(name)?;
    Ok(LatencyLimit { name, quantile, limit: positive_duration(limit.trim())? })
}

/// `25%` or `25%+5ms`. A query string turns the plus into a space, so that is taken too.
pub fn slowdown_limit(name: &str, limit: &str) -> Parsed<SlowdownLimit> {
    const MOST_PERCENT: f64 = 100_000.0;
    let (name, quantile) = quantile(name)?;
    if quantile >= 1.0 {
        return Err(
            "the slowest replies of two versions cannot be compared; use a quantile such as p99".to_owned()
        );
    }
    let (percent, rest) = (limit.split_once('%')).ok_or_else(|| {
        format!("\"{limit}\" is not a percentage such as 25%, or 25%+5ms with an allowance")
    })?;
    let allowance = match rest.trim() {
        "" => Duration::ZERO,
        rest => duration(rest.strip_prefix('+').unwrap_or(rest).trim())?,
    };
    match number(percent)? {
        0.0 if allowance.is_zero() => Err("equal versions could never be shown to be within 0%".to_owned()),
        percent @ ..=MOST_PERCENT => {
            Ok(SlowdownLimit { name, quantile, relative: percent / 100.0, allowance })
        }
        _ => Err(format!("\"{limit}\" is above the limit of {MOST_PERCENT}%")),
    }
}

fn quantile(text: &str) -> Parsed<(String, f64)> {
    let name = text.trim().to_lowercase();
    let percent = if name == "max" {
        Some(100.0)
    } else {
        name.strip_prefix('p').and_then(|digits| number(digits).ok())
    };
    let percent = (percent.filter(|&percent| percent > 0.0 && percent <= 100.0))
        .ok_or_else(|| format!("\"{name}\" is not a quantile such as p50, p99.9 or max"))?;
    Ok((name, percent / 100.0))
}

pub fn error_rate(text: &str) -> Parsed<f64> {
    let percent = (text.trim().strip_suffix('%'))
        .ok_or_else(|| format!("\"{text}\" is ambiguous with no unit; write a percentage such as 0.5%"))?;
    match number(percent)? / 100.0 {
        0.0 => Err("no rate can be shown to be below 0%; without this option, any error fails".to_owned()),
        rate @ ..1.0 => Ok(rate),
        _ => Err(format!("\"{text}\" is not below 100%")),
    }
}

pub fn baseline(text: &str) -> Parsed<Name> {
    match text.trim() {
        label if (1..=limits::LABEL_BYTES).contains(&label.len()) => Ok(label.into()),
        _ => Err(format!("a label has 1 to {} bytes", limits::LABEL_BYTES)),
    }
}

pub fn error_kind(text: &str) -> Parsed<Kind> {
    let name = text.to_lowercase().replace('-', "_");
    (Kind::ALL.into_iter().find(|kind| kind.name() == name))
        .ok_or_else(|| unknown("kind of error", text, &Kind::ALL.map(Kind::name)))
}

/// `200`, `2xx` or `200-204`.
pub fn statuses(text: &str) -> Parsed<RangeInclusive<u16>> {
    let typed = text.to_lowercase();
    let (low, high) = typed.split_once('-').unwrap_or((&typed, &typed));
    let code = |text: &str, fill: &str| {
        text.trim().replace("xx", fill).parse().ok().filter(|code| (200..600).contains(code))
    };
    match (code(low, "00"), code(high, "99")) {
        (Some(low), Some(high)) if low <= high => Ok(low..=high),
        _ => Err(format!("\"{text}\" is not a status from 200 to 599, a class such as 2xx, or a range")),
    }
}

pub fn label_source(text: &str) -> Parsed<Source> {
    match text {
        "auto" => Ok(Source::Auto(Box::default())),
        "pod" => Ok(Source::Pod),
        _ => source(text),
    }
}

pub fn source(text: &str) -> Parsed<Source> {
    let (kind, argument) = text.split_once(':').unwrap_or((text, ""));
    match (kind.trim(), argument.trim()) {
        ("body", "") => Ok(Source::Body),
        ("none", "") => Ok(Source::None),
        ("json", path) if !path.is_empty() => json_path(path).map(Source::Json),
        ("header", name) => {
            name.parse().map(Source::Header).map_err(|_| format!("\"{name}\" is not a header name"))
        }
        ("regex", pattern) if !pattern.is_empty() => {
            regex::bytes::Regex::new(argument).map(|regex| Source::Regex(regex.into())).map_err(|error| {
                format!(
                    "bad regex: {}",
                    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
                )
            })
        }
        _ => Err(format!(
            "\"{text}\" is not json:FIELD, header:NAME, regex:PATTERN, body or none, or auto for --label"
        )),
    }
}

fn json_path(path: &str) -> Parsed<Vec<String>> {
    if let Some(pointer) = path.strip_prefix('/') {
        return Ok(pointer.split('/').map(|key| key.replace("~1", "/").replace("~0", "~")).collect());
    }
    let dotted = path.strip_prefix("$.").or(path.strip_prefix('.')).unwrap_or(path);
    let keys: Vec<String> = dotted.split('.').map(str::to_owned).collect();
    if keys.iter().any(String::is_empty) { Err(format!("\"{path}\" has an empty key")) } else { Ok(keys) }
}

pub fn pod_version(text: &str) -> Parsed<PodVersion> {
    match text.split_once(':').map(|(kind, key)| (kind.trim(), key.trim().to_owned())) {
        None if text == "revision" => Ok(PodVersion::Revision),
        None if text == "image" => Ok(PodVersion::Image),
        Some(("env", name)) if !name.is_empty() => Ok(PodVersion::Env(name)),
        Some(("label", key)) if !key.is_empty() => Ok(PodVersion::Label(key)),
        Some(("annotation", key)) if !key.is_empty() => Ok(PodVersion::Annotation(key)),
        _ => Err(format!("\"{text}\" is not env:NAME, label:KEY, annotation:KEY, image or revision")),
    }
}

/// A bare port is on loopback; `:PORT` is on every interface, as for other exporters.
pub fn listen_address(text: &str) -> Parsed<SocketAddr> {
    let on = |ip: Ipv4Addr, port: &str| port.parse::<u16>().ok().map(|port| SocketAddr::from((ip, port)));
    (text.parse().ok())
        .or_else(|| on(Ipv4Addr::LOCALHOST, text.strip_prefix("localhost:").unwrap_or(text)))
        .or_else(|| on(Ipv4Addr::UNSPECIFIED, text.strip_prefix(':')?))
        .ok_or_else(|| format!("\"{text}\" is not IP:PORT or a port"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_reads_as_people_write_it() {
        for text in ["90s", "1m30s", "1m 30s", "1.5m", "90 seconds", "1 minute 30 secs", "90000ms", "90S"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        assert_eq!(duration("0"), Ok(Duration::ZERO));
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_cause() {
        assert!(duration("90").unwrap_err().contains("no unit"));
        assert!(duration("1,5s").unwrap_err().contains("decimal comma"));
        assert!(rate("1,000").unwrap_err().contains("thousands separator"));
        assert!(tolerance("5").unwrap_err().contains("ambiguous"));
        assert!(confidence("99").unwrap_err().contains("99%"));
    }

    #[test]
    fn statuses_come_as_codes_classes_and_ranges() {
        assert_eq!(["204", "2XX", "200 - 302"].map(statuses), [Ok(204..=204), Ok(200..=299), Ok(200..=302)]);
        assert!(statuses("2x").is_err() && statuses("302-200").is_err());
    }
}
