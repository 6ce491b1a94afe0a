//! Sorts the words of a fio command line into the command's own options and those of its jobs.

use std::ffi::OsString;

use clap::{Arg, Command};

use crate::fio::command_line;

/// Puts the options of `command` first, with two hyphens, and those of the jobs after a `--`.
pub fn reorder(words: Vec<OsString>, command: &Command) -> Vec<OsString> {
    let (mut own, mut of_jobs, mut words) = (Vec::new(), vec!["--".into()], words.into_iter());
    while let Some(word) = words.next() {
        let Some((typed, value)) = word.to_str().and_then(command_line::split_option) else {
            of_jobs.push(word);
            continue;
        };
        let argument = command.get_arguments().find(|argument| {
            argument.get_long() == Some(typed)
                || argument.get_short().is_some_and(|letter| typed.chars().eq([letter]))
        });
        let name = argument.and_then(Arg::get_long).unwrap_or(typed);
        let takes_value =
            argument.map_or(command_line::takes_value(name), |own| own.get_action().takes_values());
        let next = if takes_value && value.is_none() { words.next() } else { None };
        let spelt = value.map_or(format!("--{name}"), |value| format!("--{name}={value}"));
        if argument.is_some() { &mut own } else { &mut of_jobs }
            .extend([spelt.into()].into_iter().chain(next));
    }
    [own, of_jobs].concat()
}
