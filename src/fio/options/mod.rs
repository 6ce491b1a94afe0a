//! Every option that fio knows, and what becomes of it here.

mod arithmetic;
mod honoured;
mod ignored;
mod parse;
mod refused;
mod value;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::section::{Entry, Messages, OptionInfo, Section, Support, check_dashes, quote};
use crate::failure::{Failure, Result};
pub use honoured::{Directions, Job, SyncFlag, Units};
pub use parse::Distribution;
use value::{Parsed, Value};

/// Each alias is followed by the name that it stands for.
const ALIASES: &str = "
    readwrite=rw blocksize=bs blocksize_range=bsrange blocksize_unaligned=bs_unaligned blockalign=ba
    timeout=runtime io_limit=io_size wait_for_previous=stonewall allrandrepeat=randrepeat
    iodepth_batch_submit=iodepth_batch iodepth_batch_complete=iodepth_batch_complete_min
    nr_files=nrfiles fileoffset=offset fill_fs=fill_device iomem=mem mem_align=iomem_align
    ratemin=rate_min ratecycle=rate_cycle disable_bw=disable_bw_measurement ss=steadystate
    ss_dur=steadystate_duration ss_ramp=steadystate_ramp_time ss_interval=steadystate_check_interval
    data_placement=dataplacement fdp_pli_select=plid_select fdp_pli=plids
    log_max_value=log_window_value log_unix_epoch=log_alternate_epoch proto=protocol";

/// These options need no value.
const FLAGS: &str = "
    time_based group_reporting stonewall thread norandommap refill_buffers zero_buffers new_group
    exitall exitall_on_error hipri fixedbufs registerfiles sqthread_poll bs_unaligned verify_only
    userspace_reap write_bw_log write_lat_log write_iops_log write_hist_log listen
    bandwidth-log cpuclock-test crctest cmdhelp enghelp showcmd merge-blktrace-only server";

static KNOWN: LazyLock<BTreeMap<&str, OptionInfo>> = LazyLock::new(|| {
    let honoured = honoured::NAMES.iter().map(|&name| (name, Support::Honoured));
    let ignored = ignored::GROUPS.iter().flat_map(|&(names, why)| {
        names.split_whitespace().map(move |name| (name, Support::Ignored { why }))
    });
    let refused = refused::GROUPS.iter().flat_map(|&(names, why)| {
        names.split_whitespace().map(move |name| {
            let (name, no_op) = name.split_once('=').unwrap_or((name, ""));
            (name, Support::Refused { why, no_op })
        })
    });
    let mut known = BTreeMap::new();
    for (name, support) in honoured.chain(ignored).chain(refused) {
        let earlier = known.insert(name, OptionInfo { name, spelling: name, support });
        debug_assert!(earlier.is_none(), "{name} is listed twice");
    }
    for (spelling, name) in ALIASES.split_whitespace().filter_map(|pair| pair.split_once('=')) {
        known.insert(spelling, OptionInfo { spelling, ..known[name] });
    }
    known
});

impl OptionInfo {
    pub fn may_be_bare(self) -> bool {
        FLAGS.split_whitespace().any(|flag| flag == self.name)
    }
}

pub fn find(spelling: &str) -> Option<OptionInfo> {
    KNOWN.get(spelling).copied()
}

/// Lists the names and the aliases.
pub fn spellings() -> impl Iterator<Item = &'static str> {
    KNOWN.keys().copied()
}

/// On a command line, the start of a name will do if it fits only one option.
pub fn completed(start: &str) -> &str {
    let mut fitting = KNOWN.range(start..).take_while(|(spelling, _)| spelling.starts_with(start));
    match fitting.next() {
        Some((spelling, first)) if fitting.all(|(_, other)| other.name == first.name) => spelling,
        _ => start,
    }
}

pub fn has_option_starting_with(start: &str) -> bool {
    KNOWN.range(start..).next().is_some_and(|(spelling, _)| spelling.starts_with(start))
}

/// Says what to do about a name that is no option.
pub fn suggestion(typed: &str) -> String {
    const MIN_SIMILARITY: f64 = 0.8;
    let typed = quote(typed).to_lowercase();
    let similarities = spellings().map(|name| (strsim::jaro_winkler(&typed, name), name));
    match similarities.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((MIN_SIMILARITY.., name)) => format!("did you mean {name}=VALUE?"),
        _ => "`iotoll fio --options` lists those of a job, and `--help` the others".to_owned(),
    }
}

/// Lists each option with what becomes of it.
pub fn listing() -> String {
    let line = |known: &OptionInfo| {
        let text = match known.support {
            _ if known.spelling != known.name => format!("means {}", known.name),
            Support::Honoured => "honoured".to_owned(),
            Support::Ignored { why } => format!("ignored: {why}"),
            Support::Refused { why, no_op: "" } => format!("refused: {why}"),
            Support::Refused { why, no_op } => format!("refused unless {no_op}: {why}"),
        };
        format!("{:30} {text}\n", known.spelling)
    };
    KNOWN.values().map(line).collect()
}

/// Applies the options of a section to fio's defaults.
pub fn job_of(section: &Section, messages: &mut Messages) -> Result<Job> {
    let mut job = honoured::with_defaults(section.clone());
    let mut decimal_k = false;
    for entries in [&section.inherited, &section.own] {
        // `kb_base` holds for its whole section, wherever it stands.
        if let Some(base) = entries.iter().rfind(|entry| entry.option.name == "kb_base") {
            decimal_k = read(base, false, messages, parse::is_decimal_base)?;
        }
        for entry in entries {
            apply(entry, &mut job, decimal_k, messages)?;
        }
    }
    Ok(job)
}

fn apply(entry: &Entry, job: &mut Job, decimal_k: bool, messages: &mut Messages) -> Result<()> {
    let name = entry.option.name;
    match entry.option.support {
        Support::Honoured
            if name.ends_with("_log") && (entry.is_bare || entry.value.trim().is_empty()) =>
        {
            let named = Entry { value: job.section.name.clone(), ..entry.clone() };
            read(&named, decimal_k, messages, |value| honoured::apply(name, job, value))?;
        }
        Support::Honoured if entry.value.trim().is_empty() => {
            if !["filename", "directory", "description"].contains(&name) {
                let cause = format!("{entry}: the value is empty");
                return Err(Failure::usage(cause, "give one, or leave the option out"));
            }
            messages.warn(format!("{entry} is empty and is left out; fio would refuse it"));
        }
        Support::Honoured => {
            read(entry, decimal_k, messages, |value| honoured::apply(name, job, value))?;
        }
        Support::Ignored { why } if ignored::LIKELY_SLIPS.split(' ').any(|slip| slip == name) => {
            messages.warn(format!("{entry} is ignored: {why}"));
        }
        Support::Ignored { why } => messages.note(format!("{entry} is ignored: {why}.")),
        Support::Refused { why, no_op } => {
            let last = job.section.last(name).unwrap_or(entry).value.trim();
            if no_op.is_empty() || !no_op.split('|').any(|harmless| harmless == last) {
                return Err(entry.unsupported(why));
            }
        }
    }
    Ok(())
}

fn read<T>(
    entry: &Entry,
    decimal_k: bool,
    messages: &mut Messages,
    parse: impl FnOnce(Value) -> Parsed<T>,
) -> Result<T> {
    let is_misread = &Cell::new(false);
    let (typed, had_keyword) = (entry.value.as_str(), entry.had_keyword);
    let value = Value { typed, decimal_k, had_keyword, is_misread };
    let parsed = parse(value).or_else(|why| {
        check_dashes(typed, &entry.origin)?;
        Err(Failure::usage(format!("{entry} cannot be used"), why))
    })?;
    if is_misread.get() {
        messages.warn(format!("{entry} is taken as it is meant; fio would misread it"));
    } else if entry.option.name == "bs"
        && typed.contains(parse::RANGE_SIGNS)
        && !typed.contains('(')
    {
        messages
            .warn(format!("{entry}: as in fio, only the first size counts; bsrange takes a range"));
    }
    Ok(parsed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_is_an_option() {
        for flag in FLAGS.split_whitespace() {
            assert_eq!(find(flag).map(|known| known.name), Some(flag));
        }
    }

    #[test]
    fn only_an_unambiguous_start_is_completed() {
        let completions = ["numjob", "group_rep", "rwmix", "bs", "blocksize_r"].map(completed);
        assert_eq!(completions, ["numjobs", "group_reporting", "rwmix", "bs", "blocksize_range"]);
    }
}
