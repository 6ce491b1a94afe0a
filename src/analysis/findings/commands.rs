//! Findings about other programs, and the runs of a command.

use serde_json::json;

use super::{Subject, advice, finding};
use crate::analysis::statistics::{median, per};
use crate::plan::format::{plural, seconds, size};
use crate::record::{Eviction, Finding, LoadKind, Trial};

/// Of the files' bytes.
const MAX_WARM_SHARE: f64 = 0.01;
/// A first run that takes this many times as long as each of the others found its data elsewhere.
const SLOW_START_FACTOR: f64 = 2.0;

pub fn failed_runs(subject: &Subject) -> Option<Finding> {
    let statuses: Vec<_> = subject
        .trials
        .iter()
        .filter(|trial| !trial.cut_short)
        .filter_map(|trial| trial.exit_status)
        .collect();
    let message = format!(
        "The command failed in {} of {} (first with status {}), and the figures include those.",
        statuses.len(),
        plural(subject.summary.trials, "run"),
        statuses.first()?
    );
    let advice = &advice::COMMAND_FAILED.given(subject.record);
    finding("command-failed", json!({"failed_runs": statuses.len()}), message, advice)
}

pub fn not_cold(subject: &Subject) -> Option<Finding> {
    let evictions = subject.trials.iter().filter_map(|trial| trial.eviction);
    let worst = evictions.max_by_key(|one| one.cached_bytes.saturating_add(one.unchecked_bytes))?;
    let Eviction { bytes, cached_bytes, unchecked_bytes } = worst;
    let matters = |part: u64| per(part as f64, bytes as f64) > Some(MAX_WARM_SHARE);
    let (message, advice) = if matters(cached_bytes) {
        (
            format!(
                "{} of the {} named by --cold stayed in memory.",
                size(cached_bytes),
                size(bytes)
            ),
            "Files on tmpfs, and files that a running program has mapped, cannot be dropped from memory.",
        )
    } else if matters(unchecked_bytes) {
        (
            format!(
                "{} of the {} named by --cold may have stayed in memory.",
                size(unchecked_bytes),
                size(bytes)
            ),
            "The kernel shows what is cached only to a user who owns the file or may write it.",
        )
    } else {
        return None;
    };
    finding("not-cold", json!(worst), message, advice)
}

pub fn slow_start(subject: &Subject) -> Option<Finding> {
    let (first, later) = subject.trials.split_first().filter(|(_, later)| later.len() > 1)?;
    let usual_seconds = median(later.iter().map(|trial| trial.wall_seconds))?;
    let is_near_first =
        |trial: &&Trial| SLOW_START_FACTOR * trial.wall_seconds > first.wall_seconds;
    if subject.record.load() != LoadKind::Command || later.iter().any(is_near_first) {
        return None;
    }
    let message = format!(
        "The first run took {}, and the others about {}.",
        seconds(first.wall_seconds),
        seconds(usual_seconds)
    );
    let advice = &advice::SLOW_START.given(subject.record);
    let evidence = json!({"first_seconds": first.wall_seconds, "usual_seconds": usual_seconds});
    finding("unsteady", evidence, message, advice)
}
