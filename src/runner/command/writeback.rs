//! Makes a command pay for writing out what it left in the page cache, and leaves other
//! filesystems alone.

use std::path::Path;

use crate::meter::DirtyData;
use crate::record::TaskIo;
use crate::runner::io_timeout::PendingIo;
use crate::sys::signal;
use crate::target::{FlushScope, UsedFiles};

/// Less than this is lost in the rounding of the kernel's counters, and costs next to nothing.
const MIN_SOUGHT_BYTES: u64 = 256 << 10;

pub fn flush(scope: &FlushScope) {
    if signal::interrupted().is_none() {
        let _pending = PendingIo::work("a flush of the command's filesystems".to_owned()).track();
        scope.flush();
    }
}

/// Flushes the filesystems that the run was seen to change, and then any that it must have changed
/// unseen. `before` is from the start of the run.
pub fn after_run(files: &mut UsedFiles, io: TaskIo, before: Option<DirtyData>, uses_fuse: bool) {
    let dirtied_bytes = io.write_bytes.saturating_sub(io.cancelled_write_bytes);
    let is_guess = files.changed.is_empty() && dirtied_bytes > 0;
    if is_guess {
        files.changed.add(Path::new("."));
    }
    flush(&files.changed);
    // The kernel charges what goes through FUSE to the daemon.
    let bytes = if uses_fuse { dirtied_bytes.max(io.write_call_bytes) } else { dirtied_bytes };
    if files.changed.is_whole_machine || bytes < MIN_SOUGHT_BYTES {
        return;
    }
    let Some((before, now)) = before.zip(DirtyData::now()) else { return };
    let still_dirty_bytes = now.bytes.saturating_sub(before.bytes);
    let written_back_bytes = now.written_back_bytes.saturating_sub(before.written_back_bytes);
    let is_unwritten = uses_fuse || written_back_bytes < bytes / 2;
    // Far more than the command wrote is a neighbour's, and says nothing against what was seen.
    let is_its_own = is_guess || uses_fuse || still_dirty_bytes < 2 * bytes;
    if still_dirty_bytes > bytes / 2 && is_unwritten && is_its_own {
        files.changed.is_whole_machine = true;
        flush(&files.changed);
    }
}
