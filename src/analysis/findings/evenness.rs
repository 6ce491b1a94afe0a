//! Checks for a speed that did not hold still.

use itertools::Itertools;
use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use crate::advice::{Command, Flag, raise, set, step};
use crate::analysis::statistics::{Mean, median, per};
use crate::analysis::why::calls::trace_of;
use crate::analysis::why::waits;
use crate::analysis::zones::Fit;
use crate::plan::format::{nanoseconds, rate, seconds, size};
use crate::record::LoadKind;

/// A stall is this long, and this many times the median latency.
const SHORTEST_STALL_NS: f64 = 200e6;
const STALL_FACTOR: f64 = 20.0;
const MAX_VARIATION_SHARE: f64 = 0.3;
/// A first run that takes this many times as long as each of the others found its data elsewhere.
const SLOW_START_FACTOR: f64 = 2.0;

pub fn stall(subject: &Subject) -> Option<Occurrence> {
    let Subject { case, summary, .. } = subject;
    let stall_ns = summary.longest_stall_ns? as f64;
    let flush = summary.streams.flush.as_ref().filter(|_| case.flushes_often());
    let flush_ns = flush.and_then(|flush| flush.latency_ns).map_or(0.0, |latency| latency.p50);
    let median_ns = summary.overall.latency_ns?.p50.max(flush_ns);
    // A tape always waits to get moving, and has a check of its own.
    if stall_ns < SHORTEST_STALL_NS.max(STALL_FACTOR * median_ns)
        || subject.tape_workload().is_some()
        || fits_slow_zone(subject, stall_ns)
    {
        return None;
    }
    let evidence = json!({"longest_stall_ns": stall_ns, "median_latency_ns": median_ns});
    let [stall, usual] = [stall_ns, median_ns].map(nanoseconds);
    let mut message = format!("No request finished for {stall}, though one usually takes {usual}.");
    let traced =
        trace_of(case).and_then(|trace| waits::of_longest_call(&trace.calls, stall_ns / 2.0));
    message.extend(
        traced.map(|wait| format!(" A traced stall was a wait for {}.", waits::phrase(&wait))),
    );
    let advice = [
        raise(Flag::Time).words("to see how often it happens"),
        step("look for errors in `dmesg`"),
    ];
    Some(found(evidence, message, advice).extent(stall_ns))
}

/// Whether the wait was just a request in a slow zone of the case's map, give or take a seek.
fn fits_slow_zone(subject: &Subject, stall_ns: f64) -> bool {
    let case = subject.case;
    case.map.as_ref().zip(case.workloads.first()).is_some_and(|(map, workload)| {
        let request_ns = |rate: f64| workload.block_bytes as f64 / rate * 1e9;
        Fit::of(&map.points)
            .zones
            .iter()
            .any(|zone| stall_ns < 2.0 * request_ns(zone.bytes_per_second))
    })
}

pub fn unsteady(subject: &Subject) -> Option<Occurrence> {
    let Subject { case, summary, .. } = subject;
    // Another program sets its own pace, and the rate of a sweep is meant to vary.
    if !case.load.is_own() || case.map.is_some() {
        return None;
    }
    let warmup_seconds = summary.steady.as_ref().map_or(0.0, |steady| steady.warmup_seconds);
    if let Some(steady) = summary.steady.as_ref().filter(|steady| !steady.settled) {
        let message =
            format!("The speed never settled in {} of warming up.", seconds(warmup_seconds));
        let advice = [raise(Flag::Budget), raise(Flag::Time).only_for(&[Command::Fio])];
        return Some(found(json!(steady), message, advice).cause("unsettled"));
    }
    // A cliff that --steady waited out is no longer in the figures, and nor is a cap's burst.
    let is_capped = subject.record.caps.iter().any(|cap| cap.covers(case));
    if let Some(cliff) =
        summary.cliff.as_ref().filter(|cliff| !is_capped && cliff.after_seconds > warmup_seconds)
    {
        let (before, after) = (cliff.before_bytes_per_second, cliff.after_bytes_per_second);
        let (bytes, time) = (size(cliff.after_bytes), seconds(cliff.after_seconds));
        let message = format!(
            "The speed fell from {} to {} after {bytes} ({time}), as when a cache fills.",
            rate(before),
            rate(after)
        );
        let advice =
            [set(Flag::Steady, ""), raise(Flag::Warmup).words("to measure only the later speed")];
        return Some(found(json!(cliff), message, advice).cause("cliff").extent(before / after));
    }
    let rates = subject.trials.iter().map(|trial| trial.bytes_per_second());
    let mean = Mean::of(rates.clone());
    let variation = per(mean.deviation(), mean.value)
        .filter(|share| *share > MAX_VARIATION_SHARE && rates.len() > 2)?;
    let (slowest, fastest) = rates.minmax().into_option()?;
    let evidence = json!({"variation_share": variation, "slowest_bytes_per_second": slowest, "fastest_bytes_per_second": fastest});
    let message =
        format!("The speed varied between trials, from {} to {}.", rate(slowest), rate(fastest));
    let advice = [
        raise(Flag::Time).words("to even that out"),
        step("measure when nothing else uses the device"),
    ];
    Some(found(evidence, message, advice).cause("variation").extent(variation))
}

pub fn slow_start(subject: &Subject) -> Option<Occurrence> {
    let times = subject.case.runs().iter().map(|run| run.seconds).collect_vec();
    let (&first, later) = times.split_first().filter(|(_, later)| later.len() > 1)?;
    if subject.case.load != LoadKind::Command
        || later.iter().any(|time| SLOW_START_FACTOR * time > first)
    {
        return None;
    }
    let usual = median(later.iter().copied())?;
    let message =
        format!("The first run took {}, and the others about {}.", seconds(first), seconds(usual));
    let advice =
        step("add --warmup 1 to time only warm runs, or --cold PATH to time only cold ones");
    let evidence = json!({"first_seconds": first, "usual_seconds": usual});
    Some(found(evidence, message, [advice.only_for(&[Command::Compare])]).extent(first / usual))
}
