//! What the CPU was doing. The bill says how much each part cost, and the part's own samples say
//! only how that divides. So the activities sum to the toll, and bystanders have no share in them.

mod activities;
pub mod calls;
mod difference;
#[cfg(test)]
mod tests;
pub mod waits;

use std::collections::{BTreeMap, HashMap};

pub use activities::{ACTIVITIES, ActivityKind};
use activities::{FunctionClass, INTERRUPT, OTHER, classify};
pub use difference::{between, explain};

use super::bill::{Helpers, ThreadFilter, role};
use super::statistics::per;
use crate::record::{Activity, Case, CpuSummary, Evidence, Owner, Part, PartKind, Record, Role};

/// This many standard errors make an interval of 95%.
const MARGIN_ERRORS: f64 = 1.96;

/// A part of the toll with its samples. The load's own user and system time make one part.
pub struct SampledPart<'a> {
    pub name: String,
    pub cores: f64,
    /// A part without samples has one stack, which stands for all of it.
    samples: f64,
    pub stacks: Vec<Stack<'a>>,
}

#[derive(Clone)]
pub struct Stack<'a> {
    /// The frames run from the outermost call in. A sample in user space has none.
    pub frames: Vec<&'a str>,
    pub activity: &'static str,
    pub cores: f64,
}

impl<'a> Stack<'a> {
    /// Returns the frames, with a made-up one for user space.
    pub fn named_frames(&self) -> impl Iterator<Item = &'a str> {
        self.frames.iter().copied().chain(self.frames.is_empty().then_some("[user space]"))
    }
}

/// A part's kind, and its name if there can be several.
type Key<'a> = (PartKind, &'a str);

/// Returns the toll of a case stack by stack, or nothing without `--why`.
pub fn sources<'a>(case: &'a Case, cpu: &CpuSummary) -> Vec<SampledPart<'a>> {
    if case.profiles.is_empty() || cpu.parts_cores() <= 0.0 {
        return Vec::new();
    }
    let mut cores = BTreeMap::<Key, f64>::new();
    for part in cpu.parts.iter().filter(|part| part.cores > 0.0) {
        *cores.entry(key_of_part(part)).or_default() += part.cores;
    }
    // Noise can leave the remainder below zero, which all the rest then share.
    let scale = per(cpu.parts_cores(), cores.values().sum()).unwrap_or(0.0);
    let sampled = sampled_stacks(case);
    let source = |((kind, name), cores): (Key, f64)| {
        let cores = cores * scale;
        let mut stacks = sampled.get(&(kind, name.to_owned())).cloned().unwrap_or_default();
        match kind {
            PartKind::User => leave_out_payload(&mut stacks, cpu),
            PartKind::Interrupt => add_hard_interrupts(&mut stacks, case, cores),
            // A worker is named after the queue that it served last, which may not be its usual one.
            PartKind::KernelThread if stacks.is_empty() => {
                let pool = sampled.iter().filter(|((other, _), _)| *other == kind);
                stacks.extend(pool.flat_map(|(_, stacks)| stacks).cloned());
            }
            _ => {}
        }
        stacks.retain(|stack| stack.cores > 0.0);
        let samples: f64 = stacks.iter().map(|stack| stack.cores).sum();
        stacks.iter_mut().for_each(|stack| stack.cores *= cores / samples);
        if stacks.is_empty() {
            stacks.push(Stack { frames: vec!["[no samples]"], activity: OTHER, cores });
        }
        let name = match kind {
            PartKind::User if !case.load.is_own() => case.label.clone(),
            PartKind::User => "iotoll".to_owned(),
            PartKind::KernelThread => format!("kernel: {name}"),
            _ => name.to_owned(),
        };
        SampledPart { name, cores, samples, stacks }
    };
    cores.into_iter().map(source).collect()
}

/// The kernel only estimates how our own time divides into user and system, so they are one part.
fn key_of_part(part: &Part) -> Key<'_> {
    if part.evidence == Evidence::Own { (PartKind::User, "") } else { (part.kind, &part.name) }
}

/// The `cores` of these stacks are still counts of samples.
fn sampled_stacks(case: &Case) -> BTreeMap<(PartKind, String), Vec<Stack<'_>>> {
    let (mut classes, mut stacks) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
    for (owner, frames, samples) in case.profiles.iter().flat_map(|profile| profile.stacks()) {
        let class =
            |&function| *classes.entry(function).or_insert_with(|| FunctionClass::of(function));
        let Some(activity) = classify(&frames.iter().map(class).collect::<Vec<_>>()) else {
            continue;
        };
        let key = match owner {
            Owner::Own => (PartKind::User, String::new()),
            Owner::Interrupt => (PartKind::Interrupt, "interrupts".to_owned()),
            Owner::KernelThread { name } => (PartKind::KernelThread, role(name).to_owned()),
            Owner::Process { name, .. } => (PartKind::Process, name.clone()),
        };
        stacks.entry(key).or_default().push(Stack { frames, activity, cores: samples as f64 });
    }
    stacks
}

/// The timer cannot fire in a hard interrupt, so their time is what the soft ones leave over.
fn add_hard_interrupts(stacks: &mut Vec<Stack>, case: &Case, cores: f64) {
    let trials = Some(case.trials_in(Role::Profile)).filter(|trials| !trials.is_empty());
    let seconds: f64 =
        trials.unwrap_or_else(|| case.measured()).iter().map(|trial| trial.wall_seconds).sum();
    let expected = per(cores * seconds * 1e9, case.profiles[0].period_ns as f64).unwrap_or(1.0);
    let missing = expected - stacks.iter().map(|stack| stack.cores).sum::<f64>();
    stacks.push(Stack { frames: vec!["[hard interrupts]"], activity: INTERRUPT, cores: missing });
}

/// Making and checking test data is in our user time, and is no part of the toll.
fn leave_out_payload(stacks: &mut [Stack], cpu: &CpuSummary) {
    let payload_cores = cpu.payload_cores.mean;
    let share = per(payload_cores, payload_cores + cpu.own_cores.mean).unwrap_or(0.0);
    let mut left = share * stacks.iter().map(|stack| stack.cores).sum::<f64>();
    for stack in stacks.iter_mut().filter(|stack| stack.frames.is_empty()) {
        let taken = left.min(stack.cores);
        (stack.cores, left) = (stack.cores - taken, left - taken);
    }
}

/// Returns the cores of each `group` of stacks, and their variance from sampling.
fn grouped<'a>(
    sources: &[SampledPart<'a>],
    group: fn(&Stack<'a>) -> &'a str,
) -> BTreeMap<&'a str, (f64, f64)> {
    let mut all = BTreeMap::<_, (f64, f64)>::new();
    for source in sources {
        let mut own = BTreeMap::<_, f64>::new();
        source.stacks.iter().for_each(|stack| *own.entry(group(stack)).or_default() += stack.cores);
        for (name, cores) in own {
            // Agresti and Coull's estimate of the share is never so sure as to be 0 or 1.
            let samples = source.samples + 4.0;
            let share = (cores / source.cores * source.samples + 2.0) / samples;
            let variance = source.cores.powi(2) * share * (1.0 - share) / samples;
            let sum = all.entry(name).or_default();
            *sum = (sum.0 + cores, sum.1 + if source.samples > 0.0 { variance } else { 0.0 });
        }
    }
    all
}

/// Returns the largest first.
pub fn activities(case: &Case, cpu: &CpuSummary) -> Vec<Activity> {
    let all = grouped(&sources(case, cpu), |stack| stack.activity).into_iter();
    let mut all: Vec<_> = all
        .map(|(name, (cores, variance))| Activity {
            name: name.to_owned(),
            cores,
            margin_cores: MARGIN_ERRORS * variance.sqrt(),
        })
        .collect();
    all.sort_by(|a, b| b.cores.total_cmp(&a.cores));
    all
}

/// Others' stacks are not ours to post, and who is billed is known only once a record is complete.
pub fn drop_bystanders_samples(record: &mut Record) {
    for index in 0..record.cases.len() {
        let case = &record.cases[index];
        let profiles = case.profiles.iter().map(|profile| {
            let helpers = Helpers::of(case, record.observations.get(profile.host));
            profile.with_stacks(profile.stacks().filter(|(owner, ..)| match owner {
                Owner::Process { pid, .. } => helpers.evidence_for(*pid).is_some(),
                Owner::KernelThread { name } => ThreadFilter::of(case).includes(name),
                Owner::Own | Owner::Interrupt => true,
            }))
        });
        record.cases[index].profiles = profiles.collect();
    }
}
