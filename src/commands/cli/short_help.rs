//! What `-h` shows of a command's options: those that most people need, each with an example.

use crate::config::options::{OptionSpec, Takes};
use crate::model::wording::shell_word;

const WIDEST_USAGE: usize = 30;

pub fn of<'a>(options: impl Iterator<Item = &'a OptionSpec>) -> String {
    let lines = options.filter_map(|option| Some(line(option, option.brief?)));
    format!("Common options (--help has all):\n{}", lines.collect::<String>())
}

fn line(option: &OptionSpec, brief: &str) -> String {
    let short = option.short.map(|short| format!("-{short},")).unwrap_or_default();
    let usage = match option.takes {
        Takes::Nothing => format!("--{}", option.flag),
        Takes::One(name) | Takes::Many(name) => {
            let example = format!("--{} {}", option.flag, shell_word(option.example));
            if example.len() <= WIDEST_USAGE { example } else { format!("--{} {name}", option.flag) }
        }
    };
    format!("  {short:3} {usage:WIDEST_USAGE$} {brief}\n")
}
