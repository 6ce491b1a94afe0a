//! Checks for tapes, and for drivers that copy data on its way to the device.

use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use crate::advice::{Flag, lower, raise, set, step};
use crate::analysis::statistics::{per, total};
use crate::plan::format::{plural, size};
use crate::plan::{Bytes, Mode, Op};
use crate::record::{COPIED_TRANSFER, Histogram, Trial};

/// The count of pinned pages lags by up to this much on each CPU, so less data proves nothing.
const MIN_BYTES: u64 = Bytes::mib(1).0;
/// A drive that runs dry must stop, back up and start again, which takes longer than this.
const SHORTEST_REPOSITION_NS: u64 = 500_000_000;

/// Whether st moved the data directly, where that can be told.
fn went_direct(subject: &Subject) -> Option<bool> {
    let tape = subject.tape_workload()?.target.tape.as_ref()?;
    if tape.driver_tries_direct == Some(false) {
        return Some(false);
    }
    let bytes = Some(subject.summary.overall.bytes).filter(|bytes| *bytes >= MIN_BYTES)?;
    let pinned = subject.counters().map(|counters| counters.pinned_bytes);
    match per(total(pinned.collect::<Option<Vec<_>>>()?) as f64, bytes as f64)? {
        ..0.25 => Some(false),
        0.6.. => Some(true),
        _ => None,
    }
}

pub fn other_path(subject: &Subject) -> Option<Occurrence> {
    let (mode, direct) = (&subject.tape_workload()?.mode, went_direct(subject)?);
    let evidence = json!({"asked_mode": mode, "went_direct": direct});
    if direct == (*mode == Mode::Direct) {
        None
    } else if direct {
        let message = "The tape driver moved the data directly, though buffered I/O was asked for: this adapter takes any address.";
        Some(
            found(evidence, message, "load st with try_direct_io=0 for the buffered run")
                .cause("direct"),
        )
    } else {
        let message = "The tape driver copied the data through its own buffer, though direct I/O was asked for.";
        Some(found(evidence, message, [step("load st with try_direct_io=1"), lower(Flag::Bs)]))
    }
}

pub fn path_unknown(subject: &Subject) -> Option<Occurrence> {
    let evidence = json!({"asked_mode": subject.tape_workload()?.mode});
    let message =
        "iotoll cannot tell whether the tape driver moved the data directly or through its buffer.";
    let advice = "move more data, with no other direct I/O on the machine";
    went_direct(subject).is_none().then(|| found(evidence, message, advice))
}

pub fn copied_by_sg(subject: &Subject) -> Option<Occurrence> {
    let mut features = subject.counters().flat_map(|counters| &counters.features);
    features.find(|feature| *feature == COPIED_TRANSFER)?;
    let message = "The sg driver copied the data through its own buffer.";
    let allow = step("allow direct transfers with `echo 1 > /sys/module/sg/parameters/allow_dio`");
    Some(found(json!({"engine": "sg"}), message, [allow, set(Flag::Engine, "sg-mmap")]))
}

pub fn end_of_medium(subject: &Subject) -> Option<Occurrence> {
    subject.workload(|workload| workload.op == Op::Write)?;
    let ran_out = |trial: &&Trial| trial.workloads().any(|counters| counters.ran_out);
    let trial = subject.case.trials.iter().find(ran_out)?;
    let message = format!(
        "The tape ended after {}, so the write stopped there, with its filemark.",
        size(trial.bytes)
    );
    let advice = "write less, or use an emptier tape";
    Some(found(json!({"bytes": trial.bytes}), message, advice).extent(trial.bytes as f64))
}

pub fn not_streaming(subject: &Subject) -> Option<Occurrence> {
    subject.tape_workload()?;
    let streams = subject.counters().flat_map(|counters| counters.transfers());
    let latency = Histogram::sum(streams.map(|stream| &stream.latency));
    let slow = latency.buckets.iter().filter(|(ns, _)| *ns >= SHORTEST_REPOSITION_NS);
    let waits = total(slow.map(|(_, count)| *count));
    // Each trial may wait once, for the tape to get moving.
    let stalls = waits.checked_sub(subject.summary.trials.into()).filter(|stalls| *stalls > 0)?;
    let evidence = json!({"stalls": stalls, "longest_stall_ns": latency.max_ns});
    let message = format!(
        "The drive paused {} in mid-transfer, so the tape is probably stopping and rewinding instead of streaming.",
        plural(stalls, "time")
    );
    let advice = [raise(Flag::Bs), raise(Flag::Rate), step("check the tape and clean the head")];
    Some(found(evidence, message, advice).extent(stalls as f64))
}
