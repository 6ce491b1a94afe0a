//! `iotoll diff`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::Args;

use super::Status;
use super::console::warn;
use super::gate::{self, GateFlags};
use super::output::Formats;
use crate::analysis::diff::{DEFAULT_ALLOWANCE_SHARE, Diff, DiffSettings, Side};
use crate::failure::{Failure, Result};
use crate::plan::format::plural;
use crate::plan::{MetricKind, Share};
use crate::record::{Gate, Record, Settings};
use crate::{analysis, report};

/// Compare saved results, and optionally fail on a regression
#[derive(Args)]
#[command(
    mut_arg("fail_on", |limit| limit.help("Exit with 4 if NEW is surely this much worse, or a case failed in it")),
    mut_arg("metrics", |metrics| metrics.help("What --fail-on looks at: rate (or time), cpu, p99, flushes, written [default: all]")),
    after_help = "Cases are matched by their settings, wherever they ran. Invocations vary far more than their
trials do, so a folder of three or more records a side tells much more than one record.
Records that were made in turns are compared in pairs, so that drift cancels.

Examples:
  iotoll diff before.json after.json
  iotoll diff baseline/ candidate/ --fail-on 10% --metrics rate,cpu --markdown -"
)]
pub struct Arguments {
    /// A record saved with --json, a list of them from `report --json`, or a folder
    old: PathBuf,
    /// The same, after the change
    new: PathBuf,
    #[command(flatten)]
    gate: GateFlags,
    /// The difference put down to chance when each side is one record [default: 50%]
    #[arg(long, value_name = "PERCENT", help_heading = "Verdicts")]
    allowance: Option<Share>,
    /// How close two figures must be to count as the same [default: 5%]
    #[arg(long, value_name = "PERCENT", help_heading = "Verdicts")]
    margin: Option<Share>,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let destinations = arguments.formats.check(&[])?.keeping_records();
    let old_paths = records_at(&arguments.old)?;
    let paths = [old_paths.clone(), records_at(&arguments.new)?].concat();
    destinations.protect_inputs(&paths)?;
    let mut files = paths.iter().zip(Record::load_all(&paths)?);
    let mut records = side(files.by_ref().take(old_paths.len()).collect());
    let old_count = records.len();
    records.extend(side(files.collect()));
    let records = Vec::from_iter(records.iter().map(analysis::analyse));

    let terms = DiffSettings {
        margin_share: arguments.margin.map_or(Settings::DEFAULT_MARGIN_SHARE, |share| share.0),
        allowance_share: arguments.allowance.map_or(DEFAULT_ALLOWANCE_SHARE, |share| share.0),
        fail_on_share: arguments.gate.fail_on.map(|share| share.0),
        strict: arguments.gate.strict,
        metrics: arguments.gate.metrics_or(MetricKind::ALL),
    };
    let (old, new) = records.split_at(old_count);
    let diff = Diff::of(old, new, terms);
    let [old, new] = [&arguments.old, &arguments.new].map(|path| path.display().to_string());
    destinations.deliver_about(&report::diff::of_diff(&diff, [&old, &new]), &diff, &records)?;

    if diff.comparisons.is_empty() && diff.gate != Some(Gate::Fail) {
        return Err(nothing_in_common(&diff, &old, &new));
    }
    gate::status(diff.outcome(), || format!("{new} is a regression from {old}"))
}

/// The records of one side's files. A list that lies beside the files it was made from must not
/// count them again, which would narrow the intervals.
fn side(mut files: Vec<(&PathBuf, Vec<Record>)>) -> Vec<Record> {
    files.sort_by_key(|(_, records)| records.len() > 1);
    let (mut side, mut seen) = (Vec::new(), BTreeSet::new());
    for (path, records) in files {
        let (path, is_list) = (path.display(), records.len() > 1);
        let (runs, mut repeats): (Vec<_>, u64) = (records.iter().map(run_of).collect(), 0);
        for (index, mut record) in records.into_iter().enumerate() {
            if is_list && seen.contains(&runs[index]) {
                repeats += 1;
                continue;
            }
            // Charts and CSV rows tell records apart by their labels.
            let label = if is_list { format!("{path} #{}", index + 1) } else { path.to_string() };
            record.settings.label.get_or_insert(label);
            side.push(record);
        }
        seen.extend(runs);
        if repeats > 0 {
            let repeats = plural(repeats, "record");
            warn(&format!("{path} repeats {repeats} of the files beside it; each counts once"));
        }
    }
    side
}

/// What tells one invocation from another, even after `report` has saved its record anew.
fn run_of(record: &Record) -> (String, Vec<(u64, u64)>) {
    let trials = record.cases.iter().flat_map(|case| &case.trials);
    let trials = trials.map(|trial| (trial.ios, trial.wall_seconds.to_bits()));
    (record.started.clone(), trials.collect())
}

fn nothing_in_common(diff: &Diff, old: &str, new: &str) -> Failure {
    let has_figures = |side| diff.unmatched.iter().any(|case| case.side == side);
    let cure = if !diff.cases.is_empty() {
        "the cases that match moved no data; measure a real load"
    } else if has_figures(Side::Old) && has_figures(Side::New) {
        "cases match by their settings, so measure both sides with the same options"
    } else {
        "a side has no finished case; `iotoll report` shows why"
    };
    Failure::usage(format!("{old} and {new} have nothing in common to compare"), cure)
}

/// A file is itself; a folder is the `.json` files directly in it, in the order of their names.
fn records_at(path: &Path) -> Result<Vec<PathBuf>> {
    if path == Path::new("-") || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let unreadable = |error| Failure::unusable(format_args!("read {}", path.display()), error);
    let entries = fs::read_dir(path).map_err(unreadable)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>().map_err(unreadable)?;
    // A link that leads nowhere stays, so that reading it says so.
    let is_file = |path: &Path| !path.metadata().is_ok_and(|metadata| !metadata.is_file());
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with(".json") && !name.starts_with('.') && is_file(path)
    });
    paths.sort();
    if paths.is_empty() {
        let cause = format!("the folder {} holds no records", path.display());
        return Err(Failure::usage(cause, "save some there with --json, under names ending .json"));
    }
    Ok(paths)
}
