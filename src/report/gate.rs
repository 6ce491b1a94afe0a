//! The words of a gate's verdict, for a run and for `diff`.

use super::document::Tone;
use super::lists::{in_prose, joined};
use crate::analysis::gate::{Cause, Figure, Gap, MIN_ROUNDS_TO_PASS, Outcome};
use crate::plan::format::{self, percent, plural};
use crate::plan::{MetricKind, Share};
use crate::record::{Gate, Metric};

/// With more figures than this, the rest are left to the table.
const MAX_NAMED: usize = 3;

/// A metric's name, and how its values are shown.
pub fn wording(metric: Metric) -> (&'static str, fn(f64) -> String) {
    match metric {
        Metric::WallSeconds => ("time", format::seconds),
        Metric::CpuSeconds => ("CPU time", format::seconds),
        Metric::BytesPerSecond => ("rate", format::rate),
        Metric::Iops => ("files a second", format::count),
        Metric::CpuNsPerIo => ("CPU per I/O", format::nanoseconds),
        Metric::CpuSecondsPerGib => ("CPU per GiB", format::seconds),
        Metric::LatencyP99Ns => ("p99", format::nanoseconds),
        Metric::FlushP99Ns => ("flush p99", format::nanoseconds),
        Metric::Flushes => ("flush count", |count| format!("{count:.0}")),
        Metric::WrittenBytes => ("amount written", |bytes| format::size(bytes as u64)),
        _ => (metric.key(), format::digits),
    }
}

pub fn cell(gate: Gate) -> String {
    match gate {
        Gate::Pass => "pass",
        Gate::Unsure => "unsure",
        Gate::Fail => "FAIL",
    }
    .to_owned()
}

pub fn tone(outcome: Option<Outcome>) -> Tone {
    if outcome.is_none_or(|outcome| outcome.is_accepted()) { Tone::Strong } else { Tone::Failure }
}

pub fn headline(outcome: &Outcome) -> String {
    let (gate, limit) = (outcome.gate(), Share(outcome.limit_share));
    let alike = || outcome.figures.iter().filter(|figure| figure.gate == Some(gate));
    let (worse, others): (Vec<_>, Vec<_>) = alike().partition(|figure| figure.is_beyond(limit.0));
    let is_early = |figure: &&Figure| {
        figure.metric.losses(figure.ratio).is_some_and(|(_, most)| most <= limit.0)
    };
    let (early, doubted): (Vec<_>, Vec<_>) = others.into_iter().partition(is_early);
    let gaps = outcome.gaps.iter().filter(|gap| gap.gate() == gate);
    let mut reasons = first_few(gaps.map(gap).collect(), "more case");
    reasons.extend(named(&worse, if gate == Gate::Fail { loss } else { likely_loss }));
    reasons.extend(named(&doubted, could_be_missed));
    if reasons.is_empty() {
        reasons.push(match early.is_empty() {
            true => "the cases have none of the chosen metrics".to_owned(),
            false => {
                format!("a slowdown that comes and goes takes {MIN_ROUNDS_TO_PASS} runs to show")
            }
        });
    }
    let reasons = joined(reasons, "; ");
    match gate {
        Gate::Pass => format!("Pass: no figure is more than {limit} worse."),
        Gate::Fail => format!("Regression beyond {limit}: {reasons}."),
        Gate::Unsure if outcome.is_accepted() => {
            format!("Unsure, which does not fail the gate of {limit}: {reasons}.")
        }
        Gate::Unsure if outcome.is_strict => {
            format!("Unsure, which --strict does not accept: {reasons}.")
        }
        Gate::Unsure => format!("Unsure, which the gate of {limit} does not accept: {reasons}."),
    }
}

fn gap(Gap { label, cause }: &Gap) -> String {
    match cause {
        Cause::Failed => format!("{label} failed"),
        Cause::BaselineFailed => format!("{label} failed as the baseline"),
        Cause::NotMeasured => format!("{label} was skipped or is missing"),
        Cause::NoFigure(MetricKind::Cpu) => format!("the CPU of {label} could not be compared"),
        Cause::NoFigure(kind) => format!("{label} has no figure for `{kind}`"),
    }
}

/// What a failure says of the counts that differ. Each is the baseline's and the other's.
pub fn counts(label: &str, counts: impl Iterator<Item = (Metric, [f64; 2])>) -> Option<String> {
    let parts = counts.filter_map(|(metric, both)| {
        let [old, new] = both.map(wording(metric).1);
        (old != new).then(|| match metric {
            Metric::Flushes => format!("makes {new} flushes against {old}"),
            _ => format!("writes {new} against {old}"),
        })
    });
    let parts: Vec<_> = parts.collect();
    (!parts.is_empty()).then(|| format!("A run of {label} {}.", in_prose(parts)))
}

/// The worst first.
pub fn named(figures: &[&Figure], reason: fn(&Figure) -> String) -> Vec<String> {
    let mut figures = figures.to_vec();
    figures.sort_by(|a, b| b.metric.loss(b.ratio.mean).total_cmp(&a.metric.loss(a.ratio.mean)));
    first_few(figures.into_iter().map(reason).collect(), "more figure")
}

fn first_few(mut reasons: Vec<String>, noun: &str) -> Vec<String> {
    let rest = reasons.len().saturating_sub(MAX_NAMED) as u64;
    reasons.truncate(MAX_NAMED);
    reasons.extend((rest > 0).then(|| format!("likewise {}", plural(rest, noun))));
    reasons
}

fn likely_loss(figure: &Figure) -> String {
    loss(figure) + " so far"
}

pub fn loss(&Figure { label, metric, ratio, .. }: &Figure) -> String {
    format!("the {} of {label} is {} worse", wording(metric).0, percent(metric.loss(ratio.mean)))
}

pub fn could_be_missed(&Figure { label, metric, ratio, .. }: &Figure) -> String {
    let name = wording(metric).0;
    match metric.losses(ratio) {
        Some((_, most)) if most < 9.0 => {
            format!("the {name} of {label} may be up to {} worse", percent(most))
        }
        _ => format!("any change in the {name} of {label} could have been missed"),
    }
}
