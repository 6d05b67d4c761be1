//! How numbers and other people's text are written for a person to read.

use std::time::Duration;

use jiff::Timestamp;

/// `1,480`
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 reply`, `2 replies`
pub fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// `33.3%`. Only an exact 0 or 1 reads as `0%` or `100%`.
pub fn percent(share: f64) -> String {
    format!("{}%", points(share))
}

/// [`percent`] without the sign.
pub fn points(share: f64) -> String {
    let distance = share.min(1.0 - share) * 100.0;
    let decimals =
        if distance <= 0.0 { 0 } else { (1.0 - distance.log10().floor()).clamp(1.0, 9.0) as usize };
    format!("{:.decimals$}", share * 100.0)
}

/// [`points`] in whole numbers, except near 0 and 100.
pub fn coarse_points(share: f64) -> String {
    if (0.05..=0.95).contains(&share) { format!("{:.0}", share * 100.0) } else { round_points(share) }
}

/// `99%`, `99.9%`: for a figure that someone chose, rather than measured.
pub fn round_percent(share: f64) -> String {
    format!("{}%", round_points(share))
}

/// [`round_percent`] without the sign.
pub fn round_points(share: f64) -> String {
    let points = points(share);
    if points.contains('.') { points.trim_end_matches('0').trim_end_matches('.').to_owned() } else { points }
}

/// `1.2ms`, `40ms`, `1.5s`, `2m30s`
pub fn duration(duration: Duration) -> String {
    millis(duration.as_secs_f64() * 1e3)
}

/// [`duration`] for the milliseconds that a report holds.
pub fn millis(millis: f64) -> String {
    let seconds = (millis / 1e3).round() as u64;
    match millis {
        ..=0.0 => "0s".to_owned(),
        ..9.95 => format!("{millis:.1}ms"),
        ..999.5 => format!("{millis:.0}ms"),
        ..59_950.0 => format!("{:.1}s", millis / 1e3).replace(".0s", "s"),
        _ if seconds >= 3600 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        _ if seconds.is_multiple_of(60) => format!("{}m", seconds / 60),
        _ => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

/// `+12.34s`: milliseconds from the start of a step.
pub fn offset(millis: f64) -> String {
    format!("{:+.2}s", millis / 1e3)
}

/// `10:41:14.210Z`
pub fn time_of_day(at: Timestamp) -> String {
    at.strftime("%H:%M:%S%.3fZ").to_string()
}

/// `a, b, c and 4 more`
pub fn some_of<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 6;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Whether the character could move a cursor, break a line or reorder text.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Escapes each character that [`is_unprintable`], as `\n` or `\u{1b}`, and the start of a CI runner's command.
pub fn plain(text: &str) -> String {
    let (mut shown, indent) = (String::with_capacity(text.len()), text.len() - text.trim_start().len());
    for (index, character) in text.char_indices() {
        if is_unprintable(character) {
            shown.extend(character.escape_default());
        } else if is_runner_command(&text[index..], index == indent) {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// GitHub Actions obeys `::name::` at the start of a line. It, Azure and TeamCity obey `##name[` anywhere.
fn is_runner_command(text: &str, may_start_a_line: bool) -> bool {
    let after_name =
        |rest: &str| rest.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()).starts_with('[');
    // An IPv6 address, such as `::1`, stays readable.
    let is_named = |rest: &str| rest.starts_with(|first: char| first.is_ascii_alphabetic() || first == ' ');
    text.strip_prefix("##").is_some_and(after_name)
        || (may_start_a_line && text.strip_prefix("::").is_some_and(is_named))
}

/// Quoted if a shell needs that.
pub fn shell_word(text: &str) -> String {
    // shlex would quote these too, though no shell reads them inside a word.
    if text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '/')
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "-_./:=,%@+".contains(character))
    {
        return text.to_owned();
    }
    shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
}

/// A cluster, label or pod as it stands in a table or a list.
pub fn name(name: &str) -> String {
    if name.is_empty() { "\"\"".to_owned() } else { shortened(name, 64) }
}

/// Cuts `text` to `limit` characters, and adds `…` if it was longer.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_never_rounded_to_all_or_nothing() {
        assert_eq!(percent(1.0 - 3.0 / 751_000.0), "99.99960%");
        assert_eq!(percent(0.005), "0.50%");
        assert_eq!(percent(1.0 / 3.0), "33.3%");
        assert_eq!((percent(0.0), percent(1.0)), ("0%".into(), "100%".into()));
    }

    #[test]
    fn durations_take_the_unit_that_suits_them() {
        let shown = [1.24, 40.4, 1500.0, 5000.0, 150_000.0, 300_000.0, 3_900_000.0].map(millis);
        assert_eq!(shown, ["1.2ms", "40ms", "1.5s", "5s", "2m30s", "5m", "1h05m"]);
    }

    #[test]
    fn counts_are_grouped_in_thousands() {
        assert_eq!([0, 999, 1480, 1_234_567].map(count), ["0", "999", "1,480", "1,234,567"]);
    }

    #[test]
    fn no_text_reads_as_a_command_to_a_ci_runner() {
        let shown = [" ::error::x", "a ##[error]x", "##vso[task.complete]", "::1", "a::b ## [c]"].map(plain);
        assert_eq!(
            shown,
            [r" \u{3a}:error::x", r"a \u{23}#[error]x", r"\u{23}#vso[task.complete]", "::1", "a::b ## [c]"]
        );
    }

    #[test]
    fn terminal_escapes_are_spelt_out() {
        assert_eq!(plain("é\u{1b}[2J\n\u{202e}"), r"é\u{1b}[2J\n\u{202e}");
    }
}
