//! Parses arguments and runs the command. Each command has a file of its own.

#[cfg(test)]
mod advice_tests;
mod common_flags;
mod compare;
mod console;
mod diff;
mod execute;
mod files;
mod fio;
mod gate;
mod generate;
mod inspect;
mod layers;
mod live_view;
mod output;
mod output_path;
mod progress;
mod report;
mod requirements;
mod restore;
mod run;
mod run_job;
mod server_flags;
mod setup;
mod survey;
mod tune;
mod watch;
mod watchdog;
mod workload_flags;
mod zones;

use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::advice;
use crate::cluster::Ranks;
use crate::failure::Result;
use crate::runner::io_timeout;
use crate::sys::{process, signal};

/// How fast is this storage, and what does that speed cost the whole machine in CPU?
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "With no command, iotoll surveys the storage under the current directory.
The toll is all the CPU time that I/O costs: in the program, the kernel and any daemons.

Examples:
  iotoll survey /mnt/data
  iotoll run /mnt/data --mode direct,buffered --bs 4k,1m
  iotoll compare 'cp -r src /mnt/a' 'rsync -a src /mnt/b'
  iotoll watch -- tar -cf /mnt/backup/home.tar /home

Exit status: 0 done, 1 I/O error or failed verification, 2 unusable arguments,
3 refused to protect data, 4 a regression or a condition not met,
5 a gate or a proof left undecided, 128+N ended by signal N."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Survey(survey::Arguments),
    Run(Box<run::Arguments>),
    Files(Box<files::Arguments>),
    Layers(Box<layers::Arguments>),
    Zones(Box<zones::Arguments>),
    Tune(Box<tune::Arguments>),
    Compare(Box<compare::Arguments>),
    Watch(Box<watch::Arguments>),
    Inspect(inspect::Arguments),
    Report(report::Arguments),
    Diff(Box<diff::Arguments>),
    Fio(Box<fio::Arguments>),
    Restore(restore::Arguments),
    Generate(generate::Arguments),
}

impl Command {
    fn for_advice(&self) -> advice::Command {
        match self {
            Self::Survey(_) => advice::Command::Survey,
            Self::Run(_) => advice::Command::Run,
            Self::Files(_) => advice::Command::Files,
            Self::Layers(_) => advice::Command::Layers,
            Self::Zones(_) => advice::Command::Zones,
            Self::Tune(_) => advice::Command::Tune,
            Self::Compare(_) => advice::Command::Compare,
            Self::Fio(_) => advice::Command::Fio,
            // The others take no option of a workload either.
            _ => advice::Command::WatchLive,
        }
    }
}

/// How a command that did its work wants the process to exit.
type Status = u8;

pub fn main() -> ExitCode {
    signal::survive_large_files();
    let (name, command) = parse();
    console::COMMAND.get_or_init(|| command.for_advice());
    let status = match Ranks::join() {
        Ok(ranks) => {
            let outcome = run_command(&name, command, &ranks);
            ranks.leave(outcome, exit_status)
        }
        Err(failure) => exit_status(Err(failure)),
    };
    if io_timeout::has_given_up() {
        process::exit_leaving_threads(status);
    }
    ExitCode::from(status)
}

fn run_command(name: &str, command: Command, ranks: &Ranks) -> Result<Status> {
    if !matches!(command, Command::Run(_) | Command::Survey(_) | Command::Files(_)) {
        ranks.require_alone(name)?;
    }
    // mpirun gives each rank a terminal of its own, wherever the output goes from there.
    if ranks.rank_info().ranks > 1 && std::env::var_os("CLICOLOR_FORCE").is_none() {
        anstream::ColorChoice::Never.write_global();
    }
    if ranks.watches_host() && !matches!(command, Command::Restore(_)) {
        restore::warn_of_unrestored();
    }
    match command {
        Command::Layers(arguments) => layers::run(&arguments),
        Command::Restore(arguments) => restore::run(&arguments),
        Command::Survey(arguments) => survey::run(&arguments, ranks),
        Command::Run(arguments) => run::run(&arguments, ranks),
        Command::Files(arguments) => files::run(&arguments, ranks),
        Command::Zones(arguments) => zones::run(&arguments),
        Command::Tune(arguments) => tune::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Watch(arguments) => watch::run(&arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Fio(arguments) => fio::run(&arguments),
        Command::Generate(arguments) => generate::run(&arguments),
    }
}

/// `iotoll` alone, or followed by an option or a path, is a survey. Also returns the name.
fn parse() -> (String, Command) {
    let mut words = words();
    let starts_survey = |word: &std::ffi::OsString| {
        let bytes = word.as_encoded_bytes();
        let is_option = bytes.starts_with(b"--") && word != "--help" && word != "--version";
        let is_command =
            || word.to_str().is_some_and(|name| name == "help" || Command::has_subcommand(name));
        let is_path = bytes.starts_with(b".") || bytes.contains(&b'/');
        is_option || is_path || (!is_command() && Path::new(word).exists())
    };
    if words.get(1).is_none_or(starts_survey) {
        words.insert(words.len().min(1), "survey".into());
    }
    if words.get(1).is_some_and(|command| command == "fio") {
        let rest = words.split_off(2);
        words.extend(fio::reorder_arguments(rest));
    }
    let command = Arguments::parse_from(&words).command;
    (words[1].to_string_lossy().into_owned(), command)
}

/// Started under the name `fio`, iotoll stands in for it.
fn words() -> Vec<std::ffi::OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.first().is_some_and(|program| Path::new(program).ends_with("fio")) {
        words.insert(1, "fio".into());
    }
    words
}

fn exit_status(outcome: Result<Status>) -> Status {
    outcome.unwrap_or_else(|failure| {
        console::print_error(&failure);
        failure.kind as Status
    })
}
