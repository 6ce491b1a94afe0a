//! Findings that the load was not the one asked for, or did not hold still.

use serde_json::json;

use super::device_kind::DeviceKind;
use super::{Subject, advice, finding};
use crate::analysis::bottleneck::is_serialised;
use crate::analysis::compare::widest_margin;
use crate::analysis::devices::top_device;
use crate::analysis::statistics::{Mean, per};
use crate::plan::format::{count, digits, nanoseconds, percent, rate, seconds, size};
use crate::plan::{Mode, Pattern};
use crate::record::{Finding, Record, WorkloadCounters};

/// A stall is this long, and this many times the median latency.
const SHORTEST_STALL_NS: f64 = 200e6;
const STALL_FACTOR: f64 = 20.0;
/// Other tasks' clocks can lag by a tick, which is up to this long.
const SHORTEST_TRIAL_SECONDS: f64 = 0.01;
const MIN_OVERLAP_SHARE: f64 = 0.75;
const MIN_RATE_SHARE: f64 = 0.95;
const MIN_DEPTH_SHARE: f64 = 0.5;
/// A device that never held more requests than this had them one at a time.
const SERIAL_QUEUE_DEPTH: f64 = 1.2;
const MAX_VARIATION_SHARE: f64 = 0.3;

pub fn stall(subject: &Subject) -> Option<Finding> {
    // A tape always waits to get moving, and has a rule of its own.
    if subject.case.workloads.iter().any(|workload| workload.target.tape.is_some()) {
        return None;
    }
    let stall_ns = subject.summary.longest_stall_ns? as f64;
    let mut median_ns = subject.summary.overall.latency_ns?.p50;
    if subject.case.flushes_often()
        && let Some(flush) = &subject.summary.streams.flush
    {
        median_ns = flush.latency_ns.map_or(median_ns, |latency| latency.p50.max(median_ns));
    }
    if stall_ns < SHORTEST_STALL_NS.max(STALL_FACTOR * median_ns) {
        return None;
    }
    let evidence = json!({"longest_stall_ns": stall_ns, "median_latency_ns": median_ns});
    let message = format!(
        "No request finished for {}, though one usually takes {}.",
        nanoseconds(stall_ns),
        nanoseconds(median_ns)
    );
    let cause = DeviceKind::under(subject).stall_cause();
    let advice = &format!("{cause} {}", advice::STALL.given(subject.record));
    finding("stall", evidence, message, advice)
}

pub fn unsteady(subject: &Subject) -> Option<Finding> {
    // Another program sets its own pace.
    subject.case.workloads.first()?;
    let summary = subject.summary;
    if let Some(steady) = summary.steady.as_ref().filter(|steady| !steady.settled) {
        let message =
            format!("The speed never settled in {} of warming up.", seconds(steady.warmup_seconds));
        let advice = &advice::NEVER_SETTLED.given(subject.record);
        return finding("unsteady", json!(steady), message, advice);
    }
    let warmup_seconds = summary.steady.as_ref().map_or(0.0, |steady| steady.warmup_seconds);
    // A cliff that --steady waited out is no longer in the figures, and nor is a cap's burst.
    let is_capped = subject.record.caps.iter().any(|cap| cap.covers(subject.case));
    let cliff = summary.cliff.as_ref().filter(|_| !is_capped);
    if let Some(cliff) = cliff.filter(|cliff| cliff.after_seconds > warmup_seconds) {
        let before = rate(cliff.before_bytes_per_second);
        let after = rate(cliff.after_bytes_per_second);
        let message = format!(
            "The speed fell from {before} to {after} after {} ({}).",
            size(cliff.after_bytes),
            seconds(cliff.after_seconds)
        );
        let cause = DeviceKind::under(subject).slowdown_cause();
        let advice = &format!("{cause} {}", advice::CLIFF.given(subject.record));
        return finding("unsteady", json!(cliff), message, advice);
    }
    let rates: Vec<_> = subject.trials.iter().map(|trial| trial.bytes_per_second()).collect();
    let mean = Mean::of(rates.iter().copied());
    let variation = per(mean.deviation(), mean.value)
        .filter(|share| *share > MAX_VARIATION_SHARE && rates.len() > 2)?;
    let slowest = rates.iter().copied().reduce(f64::min)?;
    let fastest = rates.iter().copied().reduce(f64::max)?;
    let evidence = json!({"variation_share": variation, "slowest_bytes_per_second": slowest, "fastest_bytes_per_second": fastest});
    let message =
        format!("The speed varied between trials, from {} to {}.", rate(slowest), rate(fastest));
    let advice = &advice::VARYING.given(subject.record);
    finding("unsteady", evidence, message, advice)
}

pub fn rate_not_reached(subject: &Subject) -> Option<Finding> {
    let (case, summary) = (subject.case, subject.summary);
    let counters =
        |index| subject.trials.iter().filter_map(move |trial| trial.workloads().nth(index));
    let own = case.workloads.iter().zip(&summary.workloads).enumerate();
    let own = own.map(|(index, (workload, figures))| {
        let seconds = counters(index).map(|own| own.seconds - own.delay_seconds.unwrap_or(0.0));
        (workload.paced_iops, &figures.overall, seconds.sum(), index)
    });
    let mut paces =
        [(case.paced_iops, &summary.overall, summary.wall_seconds, 0)].into_iter().chain(own);
    let trials = f64::from(summary.trials);
    let (asked, reached) = paces.find_map(|(asked, figures, seconds, index)| {
        let requests = match counters(index).find_map(|own| own.paced_block_bytes) {
            Some(block_bytes) => per(figures.bytes as f64, block_bytes as f64)?,
            None => figures.ios as f64,
        };
        // However well a trial keeps its pace, it may be one request short, and must wait for
        // its last.
        let streams = counters(index).flat_map(WorkloadCounters::transfers);
        let quickest_ns =
            streams.filter_map(|stream| Some(stream.latency.buckets.first()?.0)).min();
        let drain_seconds = trials * quickest_ns.unwrap_or(0) as f64 / 1e9;
        let is_short = requests + trials < MIN_RATE_SHARE * asked? * (seconds - drain_seconds);
        is_short.then_some((asked?, requests / seconds))
    })?;
    let evidence = json!({"asked_iops": asked, "reached_iops": reached});
    let message = format!(
        "{} IOPS were asked for but only {} reached. Requests fell ever further behind, so the latency from due time only grows with the length of the trial.",
        count(asked),
        count(reached)
    );
    let advice = &advice::RATE_NOT_REACHED.given(subject.record);
    finding("rate-not-reached", evidence, message, advice)
}

pub fn depth_not_reached(subject: &Subject) -> Option<Finding> {
    let workload = subject.workload(|workload| {
        workload.depth > 1 && subject.case.paced_iops.is_none() && !workload.is_held_back()
    })?;
    let (asked, in_flight) = (f64::from(workload.depth), subject.summary.depth_reached?);
    // Sequential requests merge, and the page cache has its own ideas of what to queue.
    let queue_is_comparable =
        workload.mode == Mode::Direct && workload.pattern != Pattern::Sequential.to_string();
    let at_device = top_device(&workload.target)
        .and_then(|layer| subject.summary.devices.iter().find(|device| device.name == layer.name))
        .filter(|device| queue_is_comparable && asked >= 4.0 && device.busy_share > Some(0.5))
        .and_then(|device| device.mean_queue.filter(|queue| *queue < SERIAL_QUEUE_DEPTH));
    let (reached, why, advice) = if is_serialised(workload) {
        let why = format!(
            "the {} engine does {} I/O one request at a time",
            workload.engine, workload.mode
        );
        (in_flight, why, advice::ENGINE_SERIALISES)
    } else if in_flight < MIN_DEPTH_SHARE * asked {
        let why = "requests finished faster than they could be made, or had to wait for a flush";
        (in_flight, why.to_owned(), advice::QUEUE_DRAINS)
    } else {
        let why = "the filesystem passed requests to the device one at a time";
        (at_device?, why.to_owned(), advice::FILESYSTEM_SERIALISES)
    };
    let evidence = json!({"asked_depth": asked, "reached_depth": reached});
    let message = format!(
        "The queue depth reached only {} of the {asked} asked for: {why}.",
        digits(reached)
    );
    finding("depth-not-reached", evidence, message, &advice.given(subject.record))
}

pub fn too_short(subject: &Subject) -> Option<Finding> {
    let trial_seconds = subject.summary.wall_seconds / f64::from(subject.summary.trials);
    if trial_seconds >= SHORTEST_TRIAL_SECONDS {
        return None;
    }
    let message = format!(
        "A trial took only {}, too short to measure its CPU cost well.",
        seconds(trial_seconds)
    );
    let advice = &advice::TOO_SHORT.given(subject.record);
    finding("too-short", json!({"trial_seconds": trial_seconds}), message, advice)
}

pub fn not_together(subject: &Subject) -> Option<Finding> {
    let Subject { case, summary, trials, .. } = subject;
    if case.workloads.len() < 2 {
        return None;
    }
    let shares = case.workloads.iter().enumerate().filter_map(|(index, workload)| {
        let seconds = trials.iter().filter_map(|trial| Some(trial.workloads().nth(index)?.seconds));
        Some((&workload.target.path, per(seconds.sum(), summary.wall_seconds)?))
    });
    let early = shares.filter(|(_, share)| *share < MIN_OVERLAP_SHARE);
    let (path, share) = early.min_by(|a, b| a.1.total_cmp(&b.1))?;
    let message = format!(
        "{path} finished after {} of the trial, so the total understates what all can do at once.",
        percent(share)
    );
    let advice = &advice::NOT_TOGETHER.given(subject.record);
    finding("not-together", json!({"target": path, "time_share": share}), message, advice)
}

pub fn imprecise(record: &Record) -> Option<Finding> {
    let asked = record.settings.precision_share?;
    record.summarised().next()?;
    let reached = widest_margin(record);
    let message = match reached {
        Some(reached) if reached <= asked => return None,
        Some(reached) if reached < 1.0 => format!(
            "The run ended with figures known only to ±{}, not the ±{} asked for.",
            percent(reached),
            percent(asked)
        ),
        _ => format!("The run ended before every figure was known to ±{}.", percent(asked)),
    };
    let evidence = json!({"asked_share": asked, "reached_share": reached});
    let advice = &advice::IMPRECISE.given(record);
    let found = finding("imprecise", evidence, message, advice);
    Some(Finding { cases: record.summarised().map(|(index, ..)| index).collect(), ..found? })
}
