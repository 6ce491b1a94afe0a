//! Makes flags of the table of workload options.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::plan::{Matrix, Setting, Share, WorkloadOption, WorkloadSpec, options};

const HEADING: &str = "Workload (a list such as 4k,1m compares the values)";

pub struct WorkloadFlags<const FOR_RUN: bool = false> {
    /// Each flag that was given has one list.
    pub lists: Vec<Vec<Setting>>,
    read_share: Option<Share>,
}

impl<const FOR_RUN: bool> WorkloadFlags<FOR_RUN> {
    /// `targets` is the list of targets to compare, which may be empty.
    pub fn matrix(&self, base: WorkloadSpec, targets: Vec<Setting>) -> Matrix {
        Matrix {
            base: WorkloadSpec { read_share: self.read_share.unwrap_or(base.read_share), ..base },
            lists: [targets].into_iter().chain(self.lists.clone()).collect(),
        }
    }

    fn options() -> impl Iterator<Item = &'static WorkloadOption> {
        let flags = options::ALL.iter().filter(|option| option.help.is_some());
        flags.filter(|option| FOR_RUN || !option.is_only_for_run)
    }
}

impl<const FOR_RUN: bool> Args for WorkloadFlags<FOR_RUN> {
    fn augment_args(command: Command) -> Command {
        let flag = |option: &'static WorkloadOption| {
            Arg::new(option.name)
                .long(option.name)
                .help(option.help.unwrap_or_default().replace("{}", &option.words.join(", ")))
                .value_name("LIST")
                .value_delimiter(',')
                .action(ArgAction::Append)
                .value_parser(move |text: &str| Setting::typed(option, text))
        };
        let read_share = Arg::new("read-share")
            .long("read-share")
            .help("The share of reads in mixed I/O [default: 70]")
            .value_name("PERCENT")
            .value_parser(value_parser!(Share));
        command.next_help_heading(HEADING).args(Self::options().map(flag)).arg(read_share)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const FOR_RUN: bool> FromArgMatches for WorkloadFlags<FOR_RUN> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let lists = Self::options().filter_map(|option| matches.get_many(option.name));
        Ok(Self {
            lists: lists.map(|list| list.cloned().collect()).collect(),
            read_share: matches.get_one("read-share").copied(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
