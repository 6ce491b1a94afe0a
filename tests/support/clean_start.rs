//! Every suite starts in the same state, whatever started it: `nohup`, a strict umask, a batch job.
//!
//! This runs before `main`, so it also holds for every program that a test starts. Raising a hard
//! limit or a priority needs root; anyone else gets as near as the kernel allows.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::{env, mem, ptr};

use rustix::process::{Resource, Rlimit, getrlimit, setpriority_process, setrlimit, umask};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::MIB;

/// The variables that say where tools and their caches are, and how to reach a package mirror.
const KEPT_NAMES: [&str; 6] =
    ["PATH", "HOME", "XDG_CACHE_HOME", "LD_LIBRARY_PATH", "FIO", "APT_CONFIG"];
const KEPT_PREFIXES: [&str; 7] =
    ["CARGO_HOME", "RUSTUP_", "RUST_TEST_", "RUST_BACKTRACE", "NEXTEST", "PIP_", "SSL_CERT_"];
const KEPT_SUFFIXES: [&str; 3] = ["_proxy", "_PROXY", "_CA_BUNDLE"];

/// `None` is no limit.
const LIMITS: [(Resource, Option<u64>); 9] = [
    (Resource::As, None),
    (Resource::Cpu, None),
    (Resource::Data, None),
    (Resource::Fsize, None),
    (Resource::Nproc, None),
    (Resource::Core, Some(0)),
    (Resource::Memlock, Some(8 * MIB)),
    (Resource::Nofile, Some(4096)),
    (Resource::Stack, Some(8 * MIB)),
];

#[used]
// SAFETY: the section holds pointers to C functions that return nothing and may ignore their arguments.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = before_main;

extern "C" fn before_main() {
    super::subprocess::play_role_if_ordered();
    // A benchmark is to run as it was started, as under `taskset`.
    if env::args_os().any(|arg| arg == "--bench") {
        return;
    }
    reset_environment();
    reset_signals();
    reset_descriptors();
    reset_limits();
    reset_scheduling();
    umask(0o022.into());
}

fn reset_environment() {
    let is_kept = |name: &str| {
        KEPT_NAMES.contains(&name)
            || KEPT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || KEPT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
    };
    let mut path = env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    path.push(":/usr/sbin:/sbin");
    // SAFETY: before `main` there is no other thread.
    unsafe {
        for (name, _) in env::vars_os() {
            if !name.to_str().is_some_and(is_kept) {
                env::remove_var(name);
            }
        }
        env::set_var("PATH", path);
        env::set_var("LANG", "C.UTF-8");
    }
}

fn reset_signals() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    // SAFETY: the handler does nothing, and the set is initialised before it is used.
    unsafe {
        for signal in 1..=libc::SIGRTMAX() {
            // Under `nohup` the suite must still outlive a hangup. Children inherit no handler.
            if libc::signal(signal, libc::SIG_DFL) == libc::SIG_IGN && signal == libc::SIGHUP {
                libc::signal(signal, do_nothing as *const () as libc::sighandler_t);
            }
        }
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
    }
}

fn reset_descriptors() {
    let null = File::open("/dev/null").unwrap();
    // SAFETY: both calls take only numbers, and neither frees a descriptor.
    unsafe {
        libc::dup2(null.as_raw_fd(), libc::STDIN_FILENO);
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
    }
}

fn reset_limits() {
    for (resource, wanted) in LIMITS {
        let hard = getrlimit(resource).maximum;
        let raised = hard.zip(wanted).map(|(hard, wanted)| hard.max(wanted));
        setrlimit(resource, Rlimit { current: wanted, maximum: raised })
            .or_else(|_| setrlimit(resource, Rlimit { current: hard, maximum: hard }))
            .unwrap();
    }
}

fn reset_scheduling() {
    let mut every_cpu = CpuSet::new();
    (0..CpuSet::MAX_CPU).for_each(|cpu| every_cpu.set(cpu));
    let _ = sched_setaffinity(None, &every_cpu);
    let _ = setpriority_process(None, 0);
    // SAFETY: zeros are the parameters of the ordinary policy, and they outlive the call.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_OTHER, &mem::zeroed()) };
}
