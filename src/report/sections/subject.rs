//! The workload of a record in a few words, for its title.

use crate::plan::format::{first_few, size};
use crate::record::{LoadKind, Record, Subcommand, Workload};
use crate::report::lists::{distinct, joined, non_empty};

/// Longer commands would crowd out the rest of the title.
const MAX_COMMAND_CHARS: usize = 60;

/// `4 KiB random reads`. The other subcommands have a workload of their own, and so name it.
pub fn of(record: &Record) -> Option<String> {
    if record.load() == LoadKind::Command {
        let labels = distinct(record.cases.iter().map(|case| case.label.as_str()));
        return non_empty(first_few(&labels))
            .filter(|all| all.chars().count() <= MAX_COMMAND_CHARS);
    } else if ![Subcommand::Run, Subcommand::Tune, Subcommand::Layers]
        .contains(&record.settings.subcommand)
    {
        return None;
    }
    let workloads = || record.cases.iter().flat_map(|case| &case.workloads);
    let streams = distinct(workloads().filter_map(|workload| workload.name.as_deref()));
    if !streams.is_empty() {
        let streams = first_few(&streams);
        return Some(profile(record).map_or(streams, |name| format!("{name} workload")));
    }
    let shared = |of: fn(&Workload) -> Option<String>| match &distinct(workloads().map(of))[..] {
        [only] => only.clone(),
        _ => None,
    };
    let block = shared(|one| {
        let is_mix = one.read_block_mix.is_some() || one.write_block_mix.is_some();
        (!is_mix).then(|| size(one.block_bytes))
    });
    let pattern = shared(|one| Some(one.pattern.replace("seq", "sequential")));
    let ops = workloads().map(|workload| match workload.op.as_str() {
        "mixed" => "mixed I/O".to_owned(),
        op => format!("{op}s"),
    });
    non_empty(joined([block, pattern, non_empty(distinct(ops).join(" and "))], " "))
}

/// The value of `--like`.
fn profile(record: &Record) -> Option<&str> {
    let mut words = record.command.iter().skip_while(|word| !word.starts_with("--like"));
    words.next()?.strip_prefix("--like=").or_else(|| words.next().map(String::as_str))
}
