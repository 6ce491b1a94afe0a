//! Checks for a load that was not the one asked for.

use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use crate::advice::{Advice, Command, Flag, lower, raise, set, step};
use crate::analysis::bottleneck::is_serialised;
use crate::analysis::devices::top_device;
use crate::analysis::statistics::per;
use crate::plan::format::{count, digits, percent};
use crate::plan::{Mode, Pattern};
use crate::record::WorkloadCounters;

const MIN_OVERLAP_SHARE: f64 = 0.75;
const MIN_RATE_SHARE: f64 = 0.95;
const MIN_DEPTH_SHARE: f64 = 0.5;
/// A device that never held more requests than this had them one at a time.
const SERIAL_QUEUE_DEPTH: f64 = 1.2;

pub fn rate_not_reached(subject: &Subject) -> Option<Occurrence> {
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
    let in_job = step("ask for a lower rate in the job").only_for(&[Command::RunJob]);
    let advice = [raise(Flag::Depth), raise(Flag::Threads), lower(Flag::Rate), in_job];
    Some(found(evidence, message, advice).extent(-reached / asked))
}

pub fn depth_not_reached(subject: &Subject) -> Option<Occurrence> {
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
    let threads = raise(Flag::Threads);
    let (cause, reached, why, advice): (_, _, _, Advice) = if is_serialised(workload) {
        let why = "this engine does I/O through the page cache one request at a time";
        ("engine", in_flight, why, [set(Flag::Mode, "direct"), threads].into())
    } else if in_flight < MIN_DEPTH_SHARE * asked {
        let why = "requests finished faster than they could be made, or had to wait for a flush";
        ("drained", in_flight, why, [threads, raise(Flag::Time), step("flush less often")].into())
    } else {
        let why = "the filesystem passed requests to the device one at a time";
        ("filesystem", at_device?, why, [set(Flag::Allocation, "overwrite"), threads].into())
    };
    let evidence = json!({"asked_depth": asked, "reached_depth": reached});
    let message = format!(
        "The queue depth reached only {} of the {asked} asked for: {why}.",
        digits(reached)
    );
    Some(found(evidence, message, advice).cause(cause).extent(-reached / asked))
}

pub fn not_together(subject: &Subject) -> Option<Occurrence> {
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
    let advice = "end all the streams by the same time limit, and not by a number of bytes";
    Some(found(json!({"target": path, "time_share": share}), message, advice).extent(-share))
}
