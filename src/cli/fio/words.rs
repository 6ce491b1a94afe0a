//! Sorts the words of a fio command line into the command's own options and those of its jobs.

use std::ffi::OsString;

use clap::{Arg, Command};

use crate::fio::{command_line, options};

/// These of fio's own options may be cut short, as its job options may.
const ABBREVIATED: [&str; 12] = [
    "output",
    "output-format",
    "minimal",
    "append-terse",
    "terse-version",
    "status-interval",
    "section",
    "readonly",
    "parse-only",
    "warnings-fatal",
    "version",
    "help",
];

/// fio's options of one letter.
const SHORT: [(&str, &str); 15] = [
    ("o", "output"),
    ("F", "output-format"),
    ("m", "minimal"),
    ("V", "terse-version"),
    ("L", "status-interval"),
    ("x", "section"),
    ("r", "readonly"),
    ("P", "parse-only"),
    ("w", "warnings-fatal"),
    ("v", "version"),
    ("h", "help"),
    ("e", "eta"),
    ("E", "eta-newline"),
    ("b", "bandwidth-log"),
    ("I", "idle-prof"),
];

/// Puts the options of `command` first, with two hyphens, and those of the jobs after a `--`.
pub fn reorder(words: Vec<OsString>, command: &Command) -> Vec<OsString> {
    let (mut own, mut of_jobs, mut words) = (Vec::new(), vec!["--".into()], words.into_iter());
    while let Some(word) = words.next() {
        let Some((typed, value)) = word.to_str().and_then(command_line::split_option) else {
            of_jobs.push(word);
            continue;
        };
        let name = full_name(typed);
        let argument = command.get_arguments().find(|argument| argument.get_long() == Some(name));
        let takes_value = argument.map_or(command_line::takes_value(name), |argument: &Arg| {
            argument.get_action().takes_values()
        });
        let next = if takes_value && value.is_none() { words.next() } else { None };
        let spelt =
            format!("--{name}{}", value.map(|value| format!("={value}")).unwrap_or_default());
        if argument.is_some() { &mut own } else { &mut of_jobs }
            .extend([spelt.into()].into_iter().chain(next));
    }
    [own, of_jobs].concat()
}

fn full_name(typed: &str) -> &str {
    let mut fitting = ABBREVIATED.into_iter().filter(|name| name.starts_with(typed));
    match (SHORT.iter().find(|(letter, _)| *letter == typed), fitting.next(), fitting.next()) {
        (Some((_, name)), ..) => name,
        (None, Some(only), None) if !options::has_option_starting_with(typed) => only,
        _ => typed,
    }
}
