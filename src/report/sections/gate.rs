//! The answer to `--fail-on`.

use crate::analysis::gate::{counts, outcome};
use crate::plan::format::{percent, plural};
use crate::record::{Gate, Record};
use crate::report::describe::{factor, factor_interval};
use crate::report::document::Document;
use crate::report::gate;
use crate::report::lists::joined;
use crate::report::table::Row;

/// More rounds than this many times those that were made are not worth advising.
const MAX_ROUNDS_FACTOR: u32 = 50;

pub fn headline(record: &Record) -> Option<String> {
    let outcome = outcome(record)?;
    let more = match outcome.gate() {
        Gate::Pass => None,
        Gate::Unsure if outcome.lacks_a_case() => None,
        Gate::Unsure => advice(record),
        Gate::Fail => counts(record),
    };
    Some(joined([Some(gate::headline(&outcome)), more], " "))
}

/// Of the first case that is a regression.
fn counts(record: &Record) -> Option<String> {
    let failed = record.gate_checks.iter().find(|check| check.gate == Gate::Fail)?;
    let [baseline, other] = [failed.baseline, failed.other].map(|case| &record.cases[case]);
    let both = |metric| Some((metric, [counts::of(baseline, metric)?, counts::of(other, metric)?]));
    let all = counts::METRICS.into_iter().filter_map(both);
    gate::counts(&other.label, all.filter(|&(metric, both)| counts::differ(metric, both)))
}

/// What would settle the figures that are unsure.
fn advice(record: &Record) -> Option<String> {
    let unsure = record.gate_checks.iter().filter(|check| check.gate == Gate::Unsure);
    let unsure = unsure.filter_map(|check| Some((check, check.ratio?)));
    let (hardest, ratio) = unsure.max_by_key(|(check, _)| check.more_rounds.unwrap_or(u32::MAX))?;
    let rounds = record.summarised().map(|(.., summary)| summary.trials).max()?;
    let Some(more) =
        hardest.more_rounds.filter(|more| *more <= MAX_ROUNDS_FACTOR.saturating_mul(rounds))
    else {
        let loss = percent(hardest.metric.loss(ratio.mean));
        return Some(format!(
            "The estimate so far, {loss}, is too near the limit for this much noise. Raise --budget; if the estimate stays there, only another limit will settle it."
        ));
    };
    let seconds = record.background.last()?.start_seconds;
    let budget_seconds =
        (seconds * (1.0 + f64::from(more) / f64::from(rounds)) / 10.0).ceil() * 10.0;
    Some(format!(
        "About {} would settle it: --budget {budget_seconds:.0}s.",
        plural(more, "more round")
    ))
}

pub fn table(document: &mut Document, record: &Record) {
    let mut previous = None;
    document.table(record.gate_checks.iter().map(|check| {
        let is_first = previous.replace(check.other) != Some(check.other);
        let label = |case: usize| if is_first { record.cases[case].label.as_str() } else { "" };
        Row::new("case", label(check.other))
            .text("against", label(check.baseline).to_owned())
            .text("metric", gate::wording(check.metric).0.to_owned())
            .text(
                "ratio",
                check.ratio.map(|ratio| factor(ratio.mean) + "x" + &factor_interval(ratio)),
            )
            .text("gate", gate::cell(check.gate))
    }));
}
