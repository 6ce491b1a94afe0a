//! `iotoll diff`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::Args;

use super::Status;
use super::output::Formats;
use crate::analysis::diff::{Diff, Gate, Side, Terms, USUAL_ALLOWANCE_SHARE};
use crate::failure::{Failure, Kind, Result};
use crate::plan::{MetricKind, Share};
use crate::record::{Record, Settings};
use crate::{analysis, report};

/// Compare saved records; a regression gate
#[derive(Args)]
#[command(
    after_help = "Cases are matched by their settings, wherever they ran. Invocations vary far more than their
trials do, so a folder of three or more records a side tells much more than one record.

Examples:
  iotoll diff before.json after.json
  iotoll diff baseline/ candidate/ --fail-on 10% --metrics rate,cpu --markdown -"
)]
pub struct Arguments {
    /// A record saved with --json, or a folder of them
    old: PathBuf,
    /// The same, after the change
    new: PathBuf,
    /// Exit with 4 if a whole interval lies beyond this much worse, or a case failed in NEW
    #[arg(long, value_name = "PERCENT", help_heading = "Verdicts")]
    fail_on: Option<Share>,
    /// What --fail-on looks at
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Verdicts")]
    #[arg(default_value = "rate,cpu,p99")]
    metrics: Vec<MetricKind>,
    /// How far two lone records may differ by chance [default: 50%]
    #[arg(long, value_name = "PERCENT", help_heading = "Verdicts")]
    allowance: Option<Share>,
    /// How close two figures must be to count as the same [default: 5%]
    #[arg(long, value_name = "PERCENT", help_heading = "Verdicts")]
    margin: Option<Share>,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let destinations = arguments.formats.check(&[])?;
    let old_paths = records_at(&arguments.old)?;
    let paths = [old_paths.clone(), records_at(&arguments.new)?].concat();
    destinations.spare(&paths)?;
    let mut records = Record::load_all(&paths)?;
    for (record, path) in records.iter_mut().zip(&paths) {
        // Charts and CSV rows tell records apart by their labels.
        record.settings.label.get_or_insert_with(|| path.display().to_string());
        analysis::analyse(record);
    }

    let terms = Terms {
        margin_share: arguments.margin.map_or(Settings::USUAL_MARGIN_SHARE, |share| share.0),
        allowance_share: arguments.allowance.map_or(USUAL_ALLOWANCE_SHARE, |share| share.0),
        fail_on_share: arguments.fail_on.map(|share| share.0),
        metrics: arguments.metrics.clone(),
    };
    let (old, new) = records.split_at(old_paths.len());
    let diff = Diff::of(old, new, terms);
    let [old, new] = [&arguments.old, &arguments.new].map(|path| path.display().to_string());
    destinations.deliver_about(&report::diff::of_diff(&diff, [&old, &new]), &diff, &records)?;

    if diff.gate == Some(Gate::Fail) {
        let cause = format!("{new} is a regression from {old}");
        Err(Failure { kind: Kind::Unmet, cause, cure: None })
    } else if diff.comparisons.is_empty() {
        Err(nothing_in_common(&diff, &old, &new))
    } else {
        Ok(0)
    }
}

fn nothing_in_common(diff: &Diff, old: &str, new: &str) -> Failure {
    let has_figures = |side| diff.unmatched.iter().any(|stray| stray.side == side);
    let cure = match () {
        () if !diff.cases.is_empty() => "the cases that match moved no data; measure a real load",
        () if has_figures(Side::Old) && has_figures(Side::New) => {
            "cases match by their settings, so measure both sides with the same options"
        }
        () => "a side has no finished case; `iotoll report` shows why",
    };
    Failure::usage(format!("{old} and {new} have nothing in common to compare"), cure)
}

/// A file is itself; a folder is the `.json` files directly in it, in the order of their names.
fn records_at(path: &Path) -> Result<Vec<PathBuf>> {
    if path == Path::new("-") || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let list =
        || fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut paths = list()
        .map_err(|error| Failure::unusable(format_args!("read {}", path.display()), error))?;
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
