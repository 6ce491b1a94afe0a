//! What a load's calls waited for, because of whom, and what usually cures it.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::analysis::statistics::{per, total};
use crate::record::{
    AnalysedCase, Call, CallCounters, CallTrace, Case, Cause, Growth, Histogram, LoadKind, Trial,
    Wait, WaitKind, WorkUnit,
};

const ITSELF: &str = "itself";
const SLOWEST_SHARE: f64 = 0.01;
/// An owner is listed from this share of a kind of wait, and named in a sentence from the second.
const MIN_LISTED_SHARE: f64 = 0.05;
const MIN_NAMED_SHARE: f64 = 0.25;
/// An owner is not listed for less than this share of all the known waits.
const MIN_SHARE_OF_ALL: f64 = 0.02;
/// Waiting matters from this share of the time in which the load was on a CPU.
const MIN_WAITING_SHARE: f64 = 0.1;
/// Each side has few traced runs, so a wait must change by this factor, and by this share of the
/// slower side's time.
const MIN_CHANGE_FACTOR: f64 = 1.5;
const MIN_CHANGE_SHARE: f64 = 0.1;

/// Returns what is waited for, and what usually cures it.
pub fn words(kind: WaitKind) -> (&'static str, &'static str) {
    match kind {
        WaitKind::Device => (
            "the device",
            "make fewer or larger requests, or use a device that is faster or not shared",
        ),
        WaitKind::Flush => (
            "the device to flush its cache",
            "commit several changes at once, or use a drive with power-loss protection",
        ),
        WaitKind::Journal => (
            "the journal",
            "use a filesystem that is not shared, or overwrite a file that is already laid out",
        ),
        WaitKind::Writeback => {
            ("dirty data to be written", "limit the heaviest writer, or have it use direct I/O")
        }
        WaitKind::Lock => ("a lock in the kernel", "spread the work over more files or folders"),
        WaitKind::Memory => ("memory to be freed", "add memory, or raise the cgroup's limit"),
        WaitKind::Daemon => (
            "the filesystem's daemon or server",
            "give it more threads, or use a mount that is not shared",
        ),
        WaitKind::Throttle => {
            ("a cgroup's limit on I/O", "raise that limit, which is usually in io.max")
        }
        WaitKind::Cpu => ("a CPU", "give the program its own, or a higher priority"),
        WaitKind::Other => ("something else", "look at its pipes, sockets and terminal"),
    }
}

pub fn in_all<'a>(calls: impl IntoIterator<Item = &'a CallCounters>) -> Vec<Wait> {
    summed(calls, |_, _| 1.0)
}

pub fn in_slowest<'a>(calls: impl IntoIterator<Item = &'a CallCounters>) -> Vec<Wait> {
    summed(calls, slowest_share)
}

/// Returns how many of the calls in the bucket of waits at `from_ns` are in the slowest hundredth.
fn slowest_share(latency: &Histogram, from_ns: u64) -> f64 {
    let to_ns = from_ns.saturating_add(1 << from_ns.max(1).ilog2().saturating_sub(2));
    let count_from = |least_ns| {
        total(latency.buckets.iter().filter(|(ns, _)| *ns >= least_ns).map(|(_, count)| *count))
    };
    let (slower, inside) = (count_from(to_ns), count_from(from_ns) - count_from(to_ns));
    let left = (SLOWEST_SHARE * latency.count() as f64).ceil() - slower as f64;
    (left / inside.max(1) as f64).clamp(0.0, 1.0)
}

fn summed<'a>(
    calls: impl IntoIterator<Item = &'a CallCounters>,
    share: fn(&Histogram, u64) -> f64,
) -> Vec<Wait> {
    let mut kinds = BTreeMap::<_, BTreeMap<_, f64>>::new();
    for call in calls {
        for wait in &call.waits {
            let neighbour = wait.neighbour.as_ref().map(|one| (one.name.as_str(), one.process_id));
            let cause = neighbour.or(wait.is_own.then_some((ITSELF, None)));
            let parts = wait.ns_by_latency.iter();
            let ns: f64 = parts.map(|(from, ns)| share(&call.latency, *from) * *ns as f64).sum();
            *kinds.entry(wait.kind).or_default().entry(cause).or_default() += ns / 1e9;
        }
    }
    let of_known = kinds.iter().filter(|(kind, _)| **kind != WaitKind::Other);
    let least = MIN_SHARE_OF_ALL * of_known.flat_map(|(_, causes)| causes.values()).sum::<f64>();
    let waits = kinds.into_iter().map(|(name, causes)| {
        let seconds = causes.values().sum();
        let causes = with_namesakes_joined(&causes, MIN_NAMED_SHARE * seconds);
        let listed =
            causes.into_iter().filter(|(_, part)| *part >= least.max(MIN_LISTED_SHARE * seconds));
        let causes = listed.filter_map(|(cause, seconds)| {
            cause.map(|(name, pid)| Cause { name: name.to_owned(), pid, seconds })
        });
        let caused_by = causes.sorted_by(|a, b| b.seconds.total_cmp(&a.seconds)).collect();
        Wait { name, seconds, caused_by }
    });
    let waits = waits.filter(|wait| wait.seconds > 0.0);
    waits.sorted_by(|a, b| b.seconds.total_cmp(&a.seconds)).collect()
}

/// The seconds of a wait by the name and id of the process that caused them, if any did.
type Causes<'a> = BTreeMap<Option<(&'a str, Option<u32>)>, f64>;

/// A script may run a program again and again. Its processes then count as one cause with no id,
/// unless one of them has `large_seconds` by itself.
fn with_namesakes_joined<'a>(causes: &Causes<'a>, large_seconds: f64) -> Causes<'a> {
    let by_name = causes.iter().into_group_map_by(|(cause, _)| cause.map(|(name, _)| name));
    let mut joined = Causes::new();
    for namesakes in by_name.values() {
        let keeps_ids =
            namesakes.len() == 1 || namesakes.iter().any(|(_, part)| **part >= large_seconds);
        for (cause, part) in namesakes {
            let cause = cause.map(|(name, pid)| (name, pid.filter(|_| keeps_ids)));
            *joined.entry(cause).or_default() += **part;
        }
    }
    joined
}

/// Gives words such as "dd (pid 4242)".
pub fn full_name(Cause { name, pid, .. }: &Cause) -> String {
    pid.map_or_else(|| name.clone(), |pid| format!("{name} (pid {pid})"))
}

/// Leaves out the waits for pipes and the like, which are a program's idle time.
pub fn known(waits: &[Wait]) -> impl Iterator<Item = &Wait> {
    waits.iter().filter(|wait| wait.name != WaitKind::Other)
}

/// Returns the call that waits most, if waiting matters more than the CPU does.
pub fn held_up_call<'a>(case: &'a AnalysedCase) -> Option<&'a Call> {
    let seconds = |call: &Call| known(&call.waits).map(|wait| wait.seconds).sum::<f64>();
    let call =
        case.summary.as_ref()?.calls.iter().max_by(|a, b| seconds(a).total_cmp(&seconds(b)))?;
    let running = call.seconds - call.waits.iter().map(|wait| wait.seconds).sum::<f64>();
    let on_cpu = total(traced_trials(case).iter().map(|(_, trace)| trace.on_cpu_ns)) as f64 / 1e9;
    (seconds(call) > running.max(MIN_WAITING_SHARE * on_cpu)).then_some(call)
}

/// Gives words such as "the journal, behind dd (pid 4242)".
pub fn phrase(wait: &Wait) -> String {
    let large = wait.caused_by.iter().filter(|one| one.seconds >= MIN_NAMED_SHARE * wait.seconds);
    let names =
        large.filter(|one| one.pid.is_some() || one.name != ITSELF).map(full_name).join(" and ");
    let work = match wait.name {
        WaitKind::Flush | WaitKind::Writeback => "writes from ",
        WaitKind::Journal | WaitKind::Device => "I/O from ",
        WaitKind::Daemon => "requests from ",
        _ => "",
    };
    let (awaited, _) = words(wait.name);
    if names.is_empty() { awaited.to_owned() } else { format!("{awaited}, behind {work}{names}") }
}

/// Returns what the longest call waited for most, if it took at least `least_ns`.
pub fn of_longest_call(calls: &[CallCounters], least_ns: f64) -> Option<Wait> {
    let longest = calls.iter().max_by_key(|call| call.latency.max_ns)?;
    let in_longest = |latency: &Histogram, from_ns| f64::from(from_ns >= latency.max_ns / 2);
    let waits = summed([longest], in_longest);
    known(&waits).next().filter(|_| longest.latency.max_ns as f64 >= least_ns).cloned()
}

/// Returns the waits that differ much between two sides, for each unit of work.
pub fn changes(sides: [&[&AnalysedCase]; 2], unit: WorkUnit) -> Vec<Growth> {
    let [Some((before, before_ns)), Some((after, after_ns))] =
        sides.map(|side| per_unit(side, unit))
    else {
        return Vec::new();
    };
    let change = |kind: &WaitKind| {
        let [old, new] = [&before, &after].map(|side| side.get(kind).copied().unwrap_or(0.0));
        let is_large = old.max(new) >= MIN_CHANGE_FACTOR * old.min(new)
            && (new - old).abs() > MIN_CHANGE_SHARE * before_ns.max(after_ns);
        is_large.then(|| Growth { name: kind.to_string(), more_ns: new - old })
    };
    let changes = WaitKind::ALL.iter().filter_map(change);
    changes.sorted_by(|a, b| b.more_ns.abs().total_cmp(&a.more_ns.abs())).collect()
}

/// Returns the nanoseconds of each known wait, and of the wall clock.
fn per_unit(cases: &[&AnalysedCase], unit: WorkUnit) -> Option<(BTreeMap<WaitKind, f64>, f64)> {
    let (mut waits, mut wall_ns, mut units) = (BTreeMap::<_, f64>::new(), 0.0, 0.0);
    // A program that was running already does no set amount of work.
    for case in cases.iter().filter(|case| case.load != LoadKind::Attached) {
        for (trial, trace) in traced_trials(case) {
            for wait in known(&in_all(&trace.calls)) {
                *waits.entry(wait.name).or_default() += wait.seconds * 1e9;
            }
            wall_ns += trial.wall_seconds * 1e9;
            units += match unit {
                WorkUnit::Run => 1.0,
                WorkUnit::Io => trial.ios as f64,
                WorkUnit::Mib => trial.bytes as f64 / f64::from(1 << 20),
            };
        }
    }
    waits.values_mut().for_each(|ns| *ns /= units);
    Some((waits, per(wall_ns, units)?))
}

/// Returns the last traced run of a command, and all the traced trials of any other load.
pub fn traced_trials(case: &Case) -> Vec<(&Trial, &CallTrace)> {
    let traced =
        case.trials.iter().filter_map(|one| Some((one, one.hosts.first()?.calls.as_ref()?)));
    let mut traced = Vec::from_iter(traced);
    if case.load == LoadKind::Command {
        traced.drain(..traced.len().saturating_sub(1));
    }
    traced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_short_processes_of_one_name_are_one_cause() {
        let cause = |name, pid, seconds| (Some((name, Some(pid))), seconds);
        let mut causes = Causes::from_iter((1..=6).map(|pid| cause("dd", pid, 1.0)));
        causes.extend([cause("tar", 7, 3.0), cause("tar", 8, 0.5), cause("cp", 9, 0.5)]);
        let expected = [
            (Some(("dd", None)), 6.0),
            cause("tar", 7, 3.0),
            cause("tar", 8, 0.5),
            cause("cp", 9, 0.5),
        ];
        assert_eq!(with_namesakes_joined(&causes, 2.5), Causes::from(expected));
    }
}
