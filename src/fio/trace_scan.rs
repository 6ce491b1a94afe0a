//! Reads a job's trace once through, so that the guard knows all that it will do.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::job::Job;
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, Op, Trace, TracedFile};
use crate::runner::RequestKind;
use crate::runner::block::trace::{Step, TraceEntry, TraceReader};

pub struct ScannedTrace {
    pub trace: Trace,
    /// Each file of the trace has a path, and an offset up to which the requests reach.
    pub files: Vec<(PathBuf, Bytes)>,
    pub bytes: Bytes,
}

#[derive(Clone, Copy, Default)]
struct Use {
    kinds: [bool; 3],
    largest_bytes: u64,
    end: u64,
}

pub fn scan(job: &Job, path: &str) -> Result<ScannedTrace> {
    let mut reader = TraceReader::open(Path::new(path))?;
    let (mut uses, mut grain, mut transfers, mut bytes) = (Vec::<Use>::new(), Bytes(0), 0, 0u64);
    while let Some(TraceEntry { step, range, .. }) = reader.next_entry()? {
        let (part, length) = (
            if job.replay_redirect.is_some() { 0 } else { range.file as usize },
            u64::from(range.length),
        );
        uses.resize(uses.len().max(part + 1), Use::default());
        let (Step::Request(kind), used) = (step, &mut uses[part]) else { continue };
        used.kinds[kind as usize] = true;
        used.end = used.end.max(range.offset + length);
        grain = Bytes::common_divisor([grain, Bytes(range.offset), Bytes(length)]);
        if kind != RequestKind::Trim {
            used.largest_bytes = used.largest_bytes.max(length);
            (transfers, bytes) = (transfers + 1, bytes.saturating_add(length));
        }
    }
    if grain == Bytes(0) {
        return Err(Failure::usage(
            format!("the trace {path} holds no request"),
            "record it again",
        ));
    } else if reader.is_blktrace()
        && job.section.last("iodepth").is_none()
        && !job.ioengine.kind.is_synchronous()
    {
        let cause = "the depth is not taken from the trace";
        return Err(job.section.error(&["read_iolog"], cause, "give an iodepth"));
    }
    let speed = if reader.has_times() { f64::from(job.replay_time_scale) / 100.0 } else { 1.0 };
    let names: HashMap<_, _> =
        reader.names.iter().map(|(name, number)| (*number as usize, name)).collect();
    let file = |(part, used): (usize, &Use)| {
        (job.replay_redirect.as_ref().unwrap_or(names[&part]).into(), Bytes(used.end).max(grain))
    };
    let traced = |used: &Use| TracedFile {
        op: match used.kinds {
            [_, false, false] => Op::Read,
            [false, ..] => Op::Write,
            _ => Op::Mixed,
        },
        has_trims: used.kinds[RequestKind::Trim as usize],
        largest_block: Bytes(used.largest_bytes).max(grain),
    };
    let trace = Trace {
        path: path.into(),
        files: uses.iter().map(traced).collect(),
        parts: (0..names.len() as u32).map(|name| name.min(uses.len() as u32 - 1)).collect(),
        grain,
        mean_block: bytes.checked_div(transfers).map_or(grain, Bytes),
        speed: (!job.replay_no_stall).then_some(speed),
    };
    Ok(ScannedTrace {
        trace,
        files: uses.iter().enumerate().map(file).collect(),
        bytes: Bytes(bytes),
    })
}
