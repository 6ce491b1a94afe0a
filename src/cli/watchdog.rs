//! A thread that names a request that is stuck, and delivers the record if the main thread is.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use super::console::warn;
use super::{Status, exit_status};
use crate::failure::{Failure, Result};
use crate::record::Record;
use crate::runner::io_timeout;
use crate::study::{Recorder, SharedRecord};
use crate::sys::{process, signal};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Takes the record, and what ended the run.
type Deliver<'a> = &'a (dyn Fn(&mut Record, Option<Failure>) -> Result<Status> + Sync);

pub enum Ending<T> {
    Returned(T),
    /// The work came back, but only after its record was delivered.
    Delivered(Status),
}

/// If `work` is given up on, the process ends without it, unless it `restores_drives`: then it has
/// a drive's settings to put back, and must not be cut off.
pub fn run<T>(
    recorder: &mut Recorder,
    deliver: Deliver,
    restores_drives: bool,
    work: impl FnOnce(&mut Recorder) -> T,
) -> Result<Ending<T>> {
    let shared = recorder.shared_record.clone();
    thread::scope(|scope| {
        io_timeout::pending();
        let (working, done) = channel::<()>();
        let watch = move || watch(&shared, deliver, restores_drives, &done);
        let thread = thread::Builder::new().name("iotoll-watchdog".to_owned());
        let thread = thread.spawn_scoped(scope, watch);
        let thread = thread.map_err(|error| Failure::io("start a thread", error))?;
        let _signals = signal::leave_to_other_threads();
        let outcome = work(recorder);
        drop(working);
        let delivered = thread.join().expect("the watchdog panicked");
        Ok(delivered.map_or(Ending::Returned(outcome), Ending::Delivered))
    })
}

fn watch(
    shared: &SharedRecord,
    deliver: Deliver,
    restores_drives: bool,
    done: &Receiver<()>,
) -> Option<Status> {
    // Each warning doubles this, or a slow device would fill the screen.
    let mut next_warning = Duration::ZERO;
    while done.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let (own, pool) = io_timeout::pending();
        let mut waits = own.iter().chain(&pool);
        if let Some(late) = waits.find(|wait| wait.is_overdue() && wait.age() >= next_warning) {
            next_warning = 2 * late.age();
            erase_progress();
            warn(&format!("{late}; Ctrl-C ends the run and keeps its record"));
        }
        let Some(stuck) = own.filter(|wait| wait.is_timed_out(wait.age())) else { continue };
        let failure = stuck.give_up();
        let Some(mut record) = shared.salvage(failure.as_ref()) else { continue };
        erase_progress();
        let status = exit_status(deliver(&mut record, failure));
        if !restores_drives {
            process::exit_leaving_threads(status);
        }
        warn("waiting to put the drive's settings back; Ctrl-C ends that too");
        // No other thread takes signals meanwhile.
        let _ = done.recv();
        return Some(status);
    }
    None
}

/// The bar belongs to the main thread, which draws it again if it can.
fn erase_progress() {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K");
    }
}
