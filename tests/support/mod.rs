//! What tests and benchmarks share: running the binary, and devices of known behaviour to run it on.
//!
//! Whatever is made here is undone when its value is dropped, so a failing test cleans up too.
//! Declare things in the order they stack (backing, loop device, mount); Rust drops them in reverse.

pub mod block;
pub mod cgroup;
mod clean_start;
pub mod files;
pub mod findings;
pub mod fuse;
pub mod json;
pub mod mount;
pub mod neighbours;
pub mod programs;
pub mod run;
mod subprocess;
mod terminal;
pub mod waits;
pub mod watch;

use std::process::Command;
use std::time::{Duration, Instant};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;

/// How long anything may take before it counts as hung. Generous, since the machine may be loaded.
const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `condition` holds, and panics if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Runs another program, which must succeed, and returns its trimmed standard output.
#[track_caller]
pub fn tool(program: &str, args: &[&str]) -> String {
    let output = Command::new(program)
        .args(args)
        .output()
        .unwrap_or_else(|e| panic!("cannot run {program}: {e}"));
    assert!(
        output.status.success(),
        "{program} {args:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// Like [`tool`], for `Drop`, where a panic would abort and skip the rest of the cleaning.
fn undo(program: &str, args: &[&str]) {
    if !Command::new(program).args(args).status().is_ok_and(|status| status.success()) {
        eprintln!("could not clean up: {program} {args:?} failed");
    }
}

/// Keeps this thread busy for so much of its own CPU time, however often it is preempted.
pub fn burn_cpu(amount: Duration) {
    let used = || {
        Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime))
            .unwrap()
    };
    let until = used() + amount;
    // Reading the thread's clock is a system call, and reading the time of day is not.
    while let Some(left) = until.checked_sub(used()).filter(|left| !left.is_zero()) {
        let began = std::time::Instant::now();
        while began.elapsed() < left {}
    }
}

/// The CPU time of a process so far, with that of its threads that have ended. `None` once it is gone.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only to the local that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
