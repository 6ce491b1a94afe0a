//! The limits that this process runs under, and its end.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Instant;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities};

use super::{signal, sysfs};

/// Lifts a soft limit to the hard one, and returns what it was.
pub fn raise_limit(resource: Resource) -> Rlimit {
    let before = getrlimit(resource);
    let _ = setrlimit(resource, Rlimit { current: before.maximum, ..before });
    before
}

/// Starts a program with the limit on open files that we had at first, and without the signals that
/// we block. Also returns when its start began.
pub fn spawn(command: &mut Command, open_files: Rlimit) -> io::Result<(Child, Instant)> {
    const SPARE_DESCRIPTORS: u64 = 8;
    let _signals = signal::take_on_this_thread();
    let lowest_free = rustix::io::dup(io::stderr()).map_or(i32::MAX, |free| free.as_raw_fd());
    // A hook in the child would make this a `fork`, whose copying would count as the program's time.
    if open_files.current.is_none_or(|most| lowest_free as u64 + SPARE_DESCRIPTORS < most) {
        let raised = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, open_files)?;
        let (began, child) = (Instant::now(), command.spawn());
        setrlimit(Resource::Nofile, raised)?;
        // Only the other way hands a script that names no interpreter to the shell.
        if !child.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::ENOEXEC)) {
            return Ok((child?, began));
        }
    }
    // SAFETY: the hook makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, open_files)?)) };
    let began = Instant::now();
    Ok((command.spawn()?, began))
}

/// Returns what `ulimit -v` and `ulimit -d` leave to be mapped, if either is set.
pub fn spare_address_bytes() -> Option<u64> {
    let status = sysfs::text("/proc/self/status").unwrap_or_default();
    let spare = |(resource, used): (Resource, &str)| {
        let used_kib = sysfs::field(&status, used).and_then(|text| text.split(' ').next());
        let used_bytes = used_kib.and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0) << 10;
        Some(getrlimit(resource).current?.saturating_sub(used_bytes))
    };
    [(Resource::As, "VmSize"), (Resource::Data, "VmData")].into_iter().filter_map(spare).min()
}

/// Returns what `ulimit -l` allows, unless this process is exempt.
pub fn lockable_bytes() -> Option<u64> {
    let may_lock =
        capabilities(None).is_ok_and(|set| set.effective.contains(CapabilitySet::IPC_LOCK));
    // The capability counts only in the first user namespace, which maps every id.
    let is_first_namespace =
        sysfs::text("/proc/self/uid_map").is_none_or(|map| map.ends_with(&u32::MAX.to_string()));
    if may_lock && is_first_namespace { None } else { getrlimit(Resource::Memlock).current }
}

/// glibc sets 64 MiB of address space aside for each thread that allocates, unless told not to.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call only sets an option of the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// A thread that is stuck in the kernel would keep our output open, and its readers waiting.
pub fn exit_leaving_threads(status: u8) -> ! {
    // SAFETY: nothing uses these descriptors again, as the process ends.
    unsafe {
        libc::close(libc::STDOUT_FILENO);
        libc::close(libc::STDERR_FILENO);
        libc::_exit(status.into())
    }
}

/// The system's allocator, except that running out is an error with a cure rather than an abort.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call is passed on to the system's allocator as it came.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones that this needs.
        exit_if_null(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        exit_if_null(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        exit_if_null(unsafe { System.realloc(start, layout, bytes) })
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

fn exit_if_null(start: *mut u8) -> *mut u8 {
    const MESSAGE: &[u8] =
        b"error: out of memory\n  tip: raise `ulimit -v` and `ulimit -d`, or ask for less\n";
    if start.is_null() {
        // SAFETY: the message is that long. Printing in any other way might allocate.
        unsafe { libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
        exit_leaving_threads(1);
    }
    start
}
