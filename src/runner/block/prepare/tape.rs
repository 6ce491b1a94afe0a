//! A tape between trials: winding it to the right place, and reading back what was written.

use std::time::Instant;

use crate::advice::{Flag, raise, set};
use crate::engine::{self, Request};
use crate::failure::{Failure, Kind, Result};
use crate::meter::OnProgress;
use crate::plan::{Bytes, Op, Workload};
use crate::record::WorkloadCounters;
use crate::runner::RequestKind;
use crate::runner::block::data::generation_map::{Checked, GenerationMap};
use crate::runner::block::request_error;
use crate::sys::{signal, sysfs};
use crate::target::{TapeDrive, Volume};

#[derive(Clone, Copy)]
pub struct Positioning {
    seconds: f64,
    pinned_bytes: Option<u64>,
}

pub fn position(drive: &TapeDrive, workload: &Workload, reads_back: bool) -> Result<Positioning> {
    drive.configure(workload.drive.tape_block.unwrap_or_default().0, workload.drive.compression)?;
    let began = Instant::now();
    if workload.op == Op::Write {
        drive.go_to_writing_place()?;
    } else {
        drive.go_to_reading_place(reads_back)?;
    }
    Ok(Positioning { seconds: began.elapsed().as_secs_f64(), pinned_bytes: pinned_bytes() })
}

impl Positioning {
    pub fn add_to(self, counters: &mut WorkloadCounters) {
        counters.positioning_seconds = Some(self.seconds);
        let pinned = self.pinned_bytes.zip(pinned_bytes());
        counters.pinned_bytes = pinned.map(|(before, after)| after.saturating_sub(before));
    }
}

/// The driver does not say which path it took, but only the direct one pins our pages.
fn pinned_bytes() -> Option<u64> {
    // The count lags unless it is brought up to date, which only root may ask for.
    let _ = std::fs::write("/proc/sys/vm/stat_refresh", "1");
    let counters = sysfs::text("/proc/vmstat")?;
    let pages = counters.lines().find_map(|line| line.strip_prefix("nr_foll_pin_acquired "))?;
    Some(pages.parse::<u64>().ok()? * rustix::param::page_size() as u64)
}

/// Checks the file of `bytes` that was just written.
pub fn read_back(
    volume: &Volume,
    drive: &TapeDrive,
    generation_map: &GenerationMap,
    workload: &Workload,
    bytes: u64,
    progress: OnProgress,
) -> Result<u64> {
    drive.go_to_reading_place(true)?;
    let generation_map = generation_map.of_this_run();
    let mut record = vec![0; workload.block.0 as usize];
    let mut position = 0;
    while position < bytes && signal::interrupted().is_none() {
        let read = Request::read(Some(volume.handle(0, false).fd()), position, record.len() as u32);
        // SAFETY: `record` is borrowed for the length of the call.
        let result =
            unsafe { engine::perform_on_tape(read.with_buffer(0, record.as_mut_ptr(), 0)) }.result;
        if result <= 0 {
            return Err(request_error::of_result(
                RequestKind::Read,
                position,
                result,
                &volume.name,
            ));
        }
        let data = &record[..result as usize];
        generation_map.check(data, position, workload.data.into(), &mut Checked::default())?;
        position += data.len() as u64;
        progress(position);
    }
    Ok(position)
}

/// Says why a read of a tape failed or got nothing, where the error number alone would mislead.
pub fn explain(
    failure: Option<Failure>,
    drive: &TapeDrive,
    name: &str,
    workload: &Workload,
    records: u64,
) -> Option<Failure> {
    let failed = |cause: String, cure| Some(Failure::new(Kind::Io, cause, cure));
    match failure.as_ref().map(|failure| failure.error_number) {
        Some(Some(libc::ENOMEM)) => {
            let size = drive.record_size(records as u32);
            let cause =
                format!("a record on {name} is larger than the block size of {}", workload.block);
            let cure = |size: Bytes| {
                set(Flag::Bs, size.argument())
                    .words(format!("to fit its {size} ({} bytes)", size.0))
            };
            failed(cause, [size.map_or(raise(Flag::Bs), cure)])
        }
        None if records == 0 && signal::interrupted().is_none() => failed(
            format!("the file to be read on {name} is empty"),
            [set(Flag::Op, "write,read").words("to write one")],
        ),
        _ => failure,
    }
}
