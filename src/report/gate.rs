//! The sentence and the table for a contrast, and the headline of a gate. A run and `diff` share them.

use itertools::Itertools;

use super::describe::{factor, factor_interval};
use super::document::{Document, Tone};
use super::table::Row;
use crate::analysis::gate::{Cause, Gap, LabelledContrast, MIN_ROUNDS_TO_PASS, Outcome};
use crate::plan::Share;
use crate::plan::format::{percent, plural};
use crate::record::{Contrast, Gate, Verdict};

/// A headline names this many reasons, and leaves the rest to the table.
const MAX_NAMED: usize = 3;

/// `advice` says what would settle a gate that is unsure.
pub fn headline(document: &mut Document, outcome: &Outcome, advice: &str) {
    let (gate, limit) = (outcome.gate(), Share(outcome.limit_share));
    let gaps = outcome.gaps.iter().filter(|gap| gap.gate() == gate).map(gap);
    let alike = outcome.contrasts.iter().filter(|one| one.contrast.gate == Some(gate));
    let reasons = listed(gaps.chain(worst_first(alike).map(|one| reason(one, limit.0))).unique());
    let reasons = match reasons.is_empty() {
        true => "the cases have none of the chosen metrics".to_owned(),
        false => reasons,
    };
    let can_settle = !outcome.lacks_a_case() && !outcome.contrasts.is_empty();
    let advice = if can_settle { advice } else { "" };
    let line = match gate {
        Gate::Pass => format!("Pass: no figure is more than {limit} worse."),
        Gate::Fail => format!("Regression beyond {limit}: {reasons}."),
        Gate::Unsure if outcome.is_accepted() => {
            format!("Unsure, which does not fail the gate of {limit}: {reasons}. {advice}")
        }
        Gate::Unsure => {
            format!("Unsure, which the gate of {limit} does not accept: {reasons}. {advice}")
        }
    };
    let tone = if outcome.is_accepted() { Tone::Strong } else { Tone::Failure };
    document.lines(tone, [line.trim_end().to_owned()]);
}

fn gap(Gap { label, cause }: &Gap) -> String {
    match *cause {
        Cause::Failed => format!("{label} failed"),
        Cause::BaselineFailed => format!("{label} failed as the baseline"),
        Cause::NotMeasured => format!("{label} was skipped or is missing"),
        Cause::NoFigure(metric, load) => {
            format!("{label} could not be compared ({})", metric.title(load))
        }
    }
}

/// Says why a figure did not pass.
fn reason(one: &LabelledContrast, limit_share: f64) -> String {
    let Contrast { metric, ratio, gate, .. } = one.contrast;
    let (label, title) = (one.label, metric.title(one.load));
    match metric.losses(ratio) {
        _ if gate == Some(Gate::Fail) => change(one),
        _ if one.contrast.loss() > limit_share => change(one) + " so far",
        Some((_, most)) if most <= limit_share => {
            format!("a slowdown that comes and goes takes {MIN_ROUNDS_TO_PASS} runs to show")
        }
        Some((_, most)) if most < 9.0 => {
            format!("{label} may be up to {} worse ({title})", percent(most))
        }
        _ => format!("any change in {label} could have been missed ({title})"),
    }
}

/// Gives a clause such as `branch is 20% worse (time 1.20 s against 1.00 s)`.
pub fn change(&LabelledContrast { label, load, contrast, .. }: &LabelledContrast) -> String {
    let (title, loss) = (contrast.metric.title(load), contrast.loss());
    let [old, new] = [contrast.old, contrast.new].map(|value| contrast.metric.unit().show(value));
    let way = if loss > 0.0 { "worse" } else { "better" };
    format!("{label} is {} {way} ({title} {new} against {old})", percent(loss.abs()))
}

pub fn worst_first<'a>(
    contrasts: impl Iterator<Item = &'a LabelledContrast<'a>>,
) -> impl Iterator<Item = &'a LabelledContrast<'a>> {
    contrasts.sorted_by(|a, b| b.contrast.loss().total_cmp(&a.contrast.loss()))
}

pub fn listed(mut clauses: impl Iterator<Item = String>) -> String {
    let named = clauses.by_ref().take(MAX_NAMED).join("; ");
    match clauses.count() as u64 {
        0 => named,
        rest => format!("{named}; and {}", plural(rest, "other")),
    }
}

pub fn table(document: &mut Document, contrasts: &[LabelledContrast]) {
    let mut previous = None;
    document.table(contrasts.iter().map(
        |&LabelledContrast { label, baseline, load, contrast }| {
            let is_first = previous.replace(label) != Some(label);
            let Contrast { metric, old, new, ratio, verdict, gate } = contrast;
            let verdict = match verdict {
                Verdict::Same => "same",
                Verdict::Unsure => "unsure",
                _ if contrast.is_worse() => "worse",
                _ => "better",
            };
            let gate = gate.map(|gate| match gate {
                Gate::Pass => "pass",
                Gate::Unsure => "unsure",
                Gate::Fail => "FAIL",
            });
            Row::new("case", if is_first { label } else { "" })
                .text("against", baseline.filter(|_| is_first).map(str::to_owned))
                .text("metric", metric.title(load).to_owned())
                .number("old", metric.unit().show(old))
                .number("new", metric.unit().show(new))
                .text("new over old", factor(ratio.mean) + "x" + &factor_interval(ratio))
                .text("verdict", verdict.to_owned())
                .text("gate", gate.map(str::to_owned))
        },
    ));
}
