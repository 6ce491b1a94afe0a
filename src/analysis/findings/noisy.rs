//! The finding that other work disturbed the run, and which figures hold all the same.

use serde_json::json;

use super::{Subject, advice, cpu, finding, pace};
use crate::analysis::bill::{Account, Standing};
use crate::analysis::disturbance::spoilt_trials;
use crate::analysis::statistics::{median, per};
use crate::plan::format::{digits, plural};
use crate::record::{Disturbance, Estimate, Finding, LoadKind, PartKind};

/// A bystander of this many cores that lost this share of them in most trials was squeezed.
const MIN_SQUEEZED_CORES: f64 = 0.1;
const SQUEEZED_SHARE: f64 = 0.15;
/// A figure that is known this closely is sound.
const SOUND_SHARE: f64 = 0.05;
const MAX_CAUSES: usize = 3;

/// What disturbed one case.
struct Noise {
    causes: Vec<String>,
    repeated_trials: usize,
    spoilt_trials: usize,
    /// Whether the load had to compete for the CPUs throughout, which no interval shows.
    competed: bool,
    speed_share: Option<f64>,
    cpu_share: Option<f64>,
}

pub fn noisy(subjects: &[(usize, Subject)]) -> Option<Finding> {
    let noises = subjects.iter().filter_map(|(index, subject)| Some((*index, of(subject)?)));
    let (cases, noises): (Vec<_>, Vec<_>) = noises.unzip();
    let count = |trials: fn(&Noise) -> usize| noises.iter().map(trials).sum::<usize>();
    let (repeated, spoilt) = (count(|one| one.repeated_trials), count(|one| one.spoilt_trials));
    let mut sentences = noises.iter().max_by_key(|noise| noise.causes.len())?.causes.clone();
    sentences.truncate(MAX_CAUSES);
    if repeated + spoilt > 0 {
        let disturbed = subjects.iter().map(|(_, subject)| subject);
        let mut trials = disturbed.flat_map(|subject| {
            let kept = spoilt_trials(subject.case, subject.record).into_iter().map(|one| one.by);
            subject.case.trials.iter().filter_map(|trial| trial.spoilt_by).chain(kept)
        });
        let by = if trials.all(|by| by == Disturbance::Steal) {
            "The virtual machine's host"
        } else {
            "Other work"
        };
        let outcome = match (repeated, spoilt) {
            (_, 0) => "which iotoll replaced".to_owned(),
            (0, _) => "which the figures include".to_owned(),
            _ => format!("of which iotoll replaced {repeated}"),
        };
        let trials = plural((repeated + spoilt) as u64, "trial");
        sentences.push(format!("{by} disturbed {trials}, {outcome}."));
    }

    let widest = |share: fn(&Noise) -> Option<f64>| {
        noises.iter().try_fold(0.0, |widest, noise| Some(share(noise)?.max(widest)))
    };
    let (speed_share, cpu_share) = (widest(|one| one.speed_share), widest(|one| one.cpu_share));
    let competed = noises.iter().any(|noise| noise.competed);
    let speed = if competed {
        "may be lower than on an idle machine".to_owned()
    } else {
        holds(speed_share)
    };
    let has_tolls = subjects.iter().all(|(_, subject)| subject.summary.cpu.cores.is_some());
    let cpu = has_tolls.then(|| format!(", and CPU cost {}", holds(cpu_share)));
    sentences.push(format!("Speed {speed}{}.", cpu.unwrap_or_default()));
    let is_sound = |share: Option<f64>| share.is_some_and(|share| share <= SOUND_SHARE);
    let advice = if !competed && is_sound(speed_share) && is_sound(cpu_share) {
        "You can use the figures as they are.".to_owned()
    } else {
        advice::MORE_TRIALS.given(subjects.first()?.1.record)
    };
    let bills = subjects.iter().filter(|(index, _)| cases.contains(index));
    let first = bills.map(|(_, subject)| subject.bill).next()?;
    let tasks = first.accounts.iter().filter(|account| is_squeezed(account)).map(|account| {
        json!({
            "name": account.title(), "background_cores": account.background_cores,
            "mean_excess_cores": account.mean_excess_cores(),
            "most_excess_cores": account.excess_cores.iter().copied().reduce(f64::max),
        })
    });
    let evidence = json!({
        "tasks": Vec::from_iter(tasks), "background_cores": first.background_cores,
        "repeated_trials": repeated, "spoilt_trials": spoilt,
        "speed_within_share": speed_share, "cpu_within_share": cpu_share,
    });
    Some(Finding { cases, ..finding("noisy", evidence, sentences.join(" "), &advice)? })
}

fn of(subject: &Subject) -> Option<Noise> {
    if pace::too_short(subject).is_some() {
        return None;
    }
    let Subject { bill, summary, case, record, .. } = subject;
    let mut causes = Vec::new();
    if let Some(cores) = bill.background_cores.filter(|_| cpu::is_crowded(subject)) {
        causes.push(format!("Other work took {} cores and left none spare.", digits(cores)));
    }
    for account in bill.accounts.iter().filter(|account| is_squeezed(account)) {
        let from = account.background_cores;
        let [from, to] = [from, (from + account.mean_excess_cores()).max(0.0)].map(digits);
        causes.push(format!(
            "The I/O took CPU from {}, which fell from {from} cores to {to}.",
            account.title()
        ));
    }
    let competed = !causes.is_empty();

    let repeated_trials = case.trials.iter().filter(|trial| trial.spoilt_by.is_some()).count();
    let spoilt_trials = spoilt_trials(case, record).len();
    let margin =
        |figure: Estimate| Some(f64::max(figure.mean - figure.low?, figure.high? - figure.mean));
    let speed = summary.run.seconds_per_run.unwrap_or(if case.load == LoadKind::Files {
        summary.overall.iops
    } else {
        summary.overall.bytes_per_second
    });
    (causes.len() + repeated_trials + spoilt_trials > 0).then(|| Noise {
        causes,
        repeated_trials,
        spoilt_trials,
        competed,
        speed_share: margin(speed).and_then(|margin| per(margin, speed.mean)),
        cpu_share: summary.cpu.cores.and_then(|toll| per(margin(toll)?, toll.mean)),
    })
}

fn is_squeezed(account: &Account) -> bool {
    let at_rest = median(account.rest_cores.iter().copied()).unwrap_or(0.0);
    let most_left = (1.0 - SQUEEZED_SHARE) * at_rest.min(account.background_cores);
    let is_lower = |excess: &f64| account.background_cores + excess <= most_left;
    account.standing == Standing::Unknown
        && account.kind >= PartKind::Process
        && at_rest >= MIN_SQUEEZED_CORES
        && account.rest_cores.iter().all(|cores| *cores > most_left)
        && account.excess_cores.iter().all(is_lower)
}

fn holds(within_share: Option<f64>) -> String {
    match within_share {
        Some(share) if share <= SOUND_SHARE => "is reliable".to_owned(),
        Some(share) if share < 1.0 => format!("may be off by {:.0}%", (share * 100.0).ceil()),
        Some(_) => "is only a rough guide".to_owned(),
        None => "cannot be checked from one trial".to_owned(),
    }
}
