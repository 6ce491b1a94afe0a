//! Holds the options that advice may name against the parsers.

use clap::{CommandFactory, Parser};

use super::Arguments;
use crate::advice::{Command, FIO_SETTINGS, FLAGS};
use crate::fio;

fn subcommand(command: Command) -> &'static str {
    match command {
        Command::Survey => "survey",
        Command::Run | Command::RunJob => "run",
        Command::Layers => "layers",
        Command::Tune => "tune",
        Command::Zones => "zones",
        Command::Files => "files",
        Command::Compare => "compare",
        Command::WatchRuns | Command::WatchLive => "watch",
        Command::Fio => "fio",
    }
}

#[test]
fn each_command_takes_the_flags_that_advice_offers_it() {
    for (flag, commands, _) in FLAGS {
        for &command in *commands {
            assert!(takes(subcommand(command), flag), "{command:?} {flag}");
            let is_of_workload = crate::plan::options::named(&flag[2..]).is_some();
            assert!(command != Command::RunJob || !is_of_workload, "a job refuses {flag}");
        }
    }
    assert!(!takes("survey", "--steady") && !takes("zones", "--threads"));
}

#[test]
fn what_advice_offers_to_a_fio_job_is_honoured_and_means_a_real_value() {
    let quoted =
        FLAGS.iter().filter_map(|row| row.2).flat_map(|text| text.split('`').skip(1).step_by(2));
    let settings = FIO_SETTINGS.iter().map(|row| row.2.split('=').next().unwrap());
    for name in quoted.chain(settings) {
        assert!(
            fio::options::find(name).is_some_and(|one| one.support == fio::Support::Honoured),
            "{name}"
        );
    }
    for (flag, value, _) in FIO_SETTINGS {
        Arguments::try_parse_from(["iotoll", "run", "/mnt", FLAGS[*flag as usize].0, value])
            .unwrap();
    }
}

/// An option is hidden where it is only there to be refused with a reason.
fn takes(command: &str, option: &str) -> bool {
    Arguments::command().find_subcommand(command).is_some_and(|command| {
        let mut shown = command.get_arguments().filter(|argument| !argument.is_hide_set());
        shown.any(|argument| argument.get_long() == option.strip_prefix("--"))
    })
}
