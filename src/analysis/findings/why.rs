//! Checks for what `--why` could not see.

use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use crate::analysis::statistics::total;
use crate::analysis::why::calls::trace_of;
use crate::plan::Bytes;
use crate::plan::format::{plural, size};
use crate::record::{CallKind, Profile};

/// Losing less than this share of the samples moves no activity visibly.
const MIN_LOST_SHARE: f64 = 0.01;
/// Loading a program reads its files through mappings too.
const MIN_UNCALLED: Bytes = Bytes::mib(64);
/// SQLite maps a small index beside its log, and makes all its requests by calls.
const MIN_MAPPED: Bytes = Bytes::mib(1);

pub fn hidden_symbols(subject: &Subject) -> Option<Occurrence> {
    subject.case.profiles.iter().find(|profile| profile.functions == [Profile::UNKNOWN])?;
    let message =
        "The kernel hides the addresses of its functions, so its time is all under `other`.";
    Some(found(json!({}), message, "run as root, with `sysctl kernel.kptr_restrict=1`"))
}

pub fn sampling_throttled(subject: &Subject) -> Option<Occurrence> {
    let throttles = total(subject.case.profiles.iter().map(|profile| profile.throttles));
    let message = "The kernel limited the sampling, so the breakdown of CPU time may be skewed.";
    let advice = "raise `sysctl kernel.perf_event_max_sample_rate` to 10000 or more";
    (throttles > 0).then(|| found(json!({"throttles": throttles}), message, advice))
}

pub fn lost_samples(subject: &Subject) -> Option<Occurrence> {
    let sum = |count: fn(&Profile) -> u64| total(subject.case.profiles.iter().map(count));
    let (lost, kept) = (sum(|profile| profile.lost_samples), sum(Profile::samples));
    let lost_events = trace_of(subject.case).map_or(0, |trace| trace.lost_events);
    if lost_events == 0 && (lost as f64) < MIN_LOST_SHARE * total([lost, kept, 1]) as f64 {
        return None;
    }
    let events = total([lost, lost_events]);
    let message = format!(
        "The kernel dropped {}, so the breakdown of CPU time and calls may be skewed.",
        plural(events, "sample")
    );
    let evidence = json!({"lost_samples": lost, "lost_events": lost_events});
    Some(
        found(evidence, message, "leave iotoll a CPU, or run it with `nice -n -10`")
            .extent(events as f64),
    )
}

pub fn hidden_requests(subject: &Subject) -> Option<Occurrence> {
    let trace = trace_of(subject.case).filter(|_| subject.case.load.is_program())?;
    let summary = subject.summary;
    let submitted = summary.calls.iter().find(|call| call.kind == CallKind::Submit);
    let called_bytes = total(summary.calls.iter().map(|call| call.bytes));
    let runs = summary.run.runs.unwrap_or(1).max(1);
    let moved_bytes = summary.overall.bytes / u64::from(runs);
    let (cause, how) = match submitted {
        Some(call) if call.name == "io_submit" => ("aio", "uses asynchronous I/O".to_owned()),
        Some(_) => ("uring", "uses io_uring".to_owned()),
        None if trace.mapped_bytes >= MIN_MAPPED.0 => {
            ("mapped", format!("maps {} of files with mmap", size(trace.mapped_bytes)))
        }
        None if moved_bytes / 2 > called_bytes.max(MIN_UNCALLED.0 / 2) => {
            ("uncalled", "moved far more bytes than its calls did, as happens with mmap".to_owned())
        }
        None => return None,
    };
    let evidence = json!({"mapped_bytes": trace.mapped_bytes, "called_bytes": called_bytes, "submitted_by": submitted.map(|call| &call.name)});
    let message =
        format!("The command {how}, so the calls and request sizes leave out some of its I/O.");
    Some(found(evidence, message, "go by the devices' requests instead").cause(cause))
}
