//! Checks for other work that disturbed the run, and for figures that are less sure than was asked.

use serde_json::json;

use super::cpu;
use super::subject::{Occurrence, Subject, found};
use crate::advice::{Advice, Command, Flag, raise, step};
use crate::analysis::disturbance::spoilt_trials;
use crate::analysis::precision::widest_margin;
use crate::plan::format::{digits, percent, plural};
use crate::record::{Estimate, LoadKind};

/// A spoilt trial did no harm if the figures are still known this closely.
const SOUND_SHARE: f64 = 0.05;

const QUIETER: &str = "measure when the machine is quieter";

pub fn more_trials() -> Advice {
    let budget = raise(Flag::Budget).only_for(&[Command::Zones]);
    [raise(Flag::Trials), raise(Flag::Runs), budget, step(QUIETER)].into()
}

pub fn noisy(subject: &Subject) -> Option<Occurrence> {
    // Where the whole machine is watched, no work is other work.
    if subject.case.load == LoadKind::Machine || cpu::too_short(subject).is_some() {
        return None;
    }
    competed(subject).or_else(|| disturbed(subject))
}

/// The load had to compete for the CPUs throughout, which no interval shows.
fn competed(subject: &Subject) -> Option<Occurrence> {
    let bill = subject.bill;
    let cores = digits(bill.background_cores.filter(|_| cpu::is_crowded(subject))?);
    let message = format!(
        "Other work took {cores} cores and left none spare, so the speed may be lower than on an idle machine."
    );
    Some(
        found(json!({"background_cores": bill.background_cores}), message, QUIETER)
            .cause("competition"),
    )
}

fn disturbed(subject: &Subject) -> Option<Occurrence> {
    let Subject { summary, case, machine, .. } = subject;
    let spoilt = spoilt_trials(case, machine.observations).len();
    let is_sound =
        |figure: Estimate| figure.relative_margin().is_some_and(|share| share <= SOUND_SHARE);
    let speed = summary.run.seconds_per_run.unwrap_or(summary.overall.iops);
    // A running program's figures say what happened, and no interval can be repeated.
    if spoilt == 0
        || case.load.is_live()
        || (is_sound(speed) && summary.cpu.cores.is_none_or(is_sound))
    {
        return None;
    }
    let message = format!(
        "Other work disturbed {}, which the figures include.",
        plural(spoilt as u64, "trial")
    );
    Some(found(json!({"spoilt_trials": spoilt}), message, more_trials()).extent(spoilt as f64))
}

pub fn imprecise(subject: &Subject) -> Option<Occurrence> {
    let asked = subject.record.settings.precision_share?;
    let reached = widest_margin(subject.record);
    if reached.is_some_and(|reached| reached <= asked) {
        return None;
    }
    let message = format!("The run ended before every figure was known to ±{}.", percent(asked));
    let evidence = json!({"asked_share": asked, "reached_share": reached});
    Some(found(evidence, message, [raise(Flag::Budget), raise(Flag::Time), step(QUIETER)]))
}
