//! Low limits on what a process may use, and a forbidden io_uring.

use crate::commands::{ONCE, RECORD, briefly, for_all, succeeds};
use crate::support::MIB;
use crate::support::files::{Dir, names_in};
use crate::support::json::Fields;
use crate::support::run::{Iotoll, iotoll, run_on};

fn limited(limit: &str, command: Iotoll) -> Iotoll {
    command.under(&["prlimit", limit])
}

/// Raises a limit until the command works. Up to there it must name the `cure`.
#[track_caller]
fn climb(option: &str, values: impl Iterator<Item = u64>, command: Iotoll, cure: &str) {
    for (step, value) in values.enumerate() {
        let outcome = limited(&format!("{option}={value}"), command.clone()).spawn().finish();
        match outcome.status.code() {
            Some(0) => return assert!(step > 0, "the lowest limit was no hindrance"),
            Some(1 | 2) => _ = outcome.complains(cure),
            _ => panic!("with {option}={value}: {outcome}"),
        }
    }
    panic!("no limit was high enough");
}

#[test]
#[ignore = "needs prlimit and io_uring"]
fn too_few_files_are_an_error_and_never_a_wrong_bill() {
    let dir = Dir::temporary();
    let command = run_on(dir.path(), ONCE).words("--engine uring --threads 2");
    climb("--nofile", 5..32, command.clone(), "ulimit -n");
    // The meter's optional counters must leave the work its share.
    for_all(&[16, 26, 28], |files| {
        let method = |command| succeeds(command).text("cases.0.summary.cpu.method").to_owned();
        let is_partial = method(command.clone()).contains("partial");
        let few = limited(&format!("--nofile={files}"), command.clone());
        assert_eq!(method(few).contains("partial"), is_partial);
    });
    assert!(names_in(dir.path()).is_empty());
}

#[test]
#[ignore = "needs prlimit"]
fn a_watched_command_inherits_the_limit_as_it_was() {
    let command = iotoll("watch --no-sync -- sh -c").arg("ulimit -Sn");
    assert_eq!(limited("--nofile=12:", command).exits(0).stdout, "12\n");
}

#[test]
#[ignore = "needs prlimit"]
fn too_little_address_space_is_refused_with_the_limit_named() {
    let dir = Dir::temporary();
    let command = run_on(dir.path(), ONCE).words("--threads 8");
    climb("--as", (64..400).step_by(16).map(|mib| mib * MIB), command.clone(), "ulimit -v");
    climb("--data", (8..400).step_by(16).map(|mib| mib * MIB), command, "-d");
    let sparse = dir.sparse_file("sparse", 1 << 40);
    for options in ["--engine mmap", "--bs 512m", "--threads 500"] {
        limited("--as=400000000", run_on(&sparse, options)).exits(2).complains("address space");
    }
}

#[test]
#[ignore = "needs prlimit"]
fn running_out_of_memory_is_an_error_and_not_an_abort() {
    let dir = Dir::temporary();
    let sparse = dir.sparse_file("sparse", 256 << 30);
    let verified = run_on(&sparse, "--op write --bs 4k --verify").destroy(&sparse);
    let records = (0..1000).fold(iotoll("report"), |command, _| command.arg(RECORD));
    limited("--data=100000000", verified).exits(1).complains("out of memory");
    limited("--data=4000000", records).exits(1).complains("out of memory");
}

#[test]
#[ignore = "needs prlimit"]
fn a_limit_on_file_size_is_named_and_leaves_nothing() {
    let dir = Dir::temporary();
    limited("--fsize=100000", briefly("run", dir.path())).exits(2).complains("ulimit -f");
    let report = iotoll("report").arg(RECORD).arg("--html").arg(&dir.join("page.html"));
    limited("--fsize=1000", report).exits(1).complains("too large");
    assert!(names_in(dir.path()).is_empty());
}

#[test]
#[ignore = "needs root and prlimit"]
fn a_user_who_may_lock_no_memory_or_start_no_thread() {
    let dir = Dir::public();
    let file = dir.file("file", MIB);
    let queued = briefly("run", &file).words("--depth 8").unprivileged();
    let record = succeeds(limited("--memlock=0", queued.clone()));
    assert!(!record.at("cases.0.trials.0").to_string().contains("registered-buffers"));
    limited("--nproc=1", queued).exits(1).complains("thread").complains("raise the limit");
}

#[test]
#[ignore = "needs seccomp and AIO"]
fn without_io_uring_every_command_does_without() {
    let dir = Dir::temporary();
    let file = dir.file("file", 4 * MIB);
    let tune = "--size 1m --time 20ms --trials 2 --mode direct --bs 64k --threads 1 --depth 4";
    let zones = briefly("zones", &file).words("--depth 4");
    let tune = iotoll("tune").arg(&file).words(tune);
    for_all(&[briefly("survey", &file), briefly("layers", &file), zones, tune], |command| {
        let record = succeeds(command.clone().without_io_uring());
        let done = record.list("cases").iter().filter(|case| case["status"] == "done");
        assert!(done.into_iter().all(|case| !case.text("workloads.0.engine").contains("uring")));
    });
    iotoll("inspect").arg(&file).without_io_uring().exits(0).prints("io_uring is forbidden");
}

/// Only some kernels count rings as locked memory, so their refusal is injected.
#[test]
#[ignore = "needs strace and io_uring"]
fn a_ring_that_passes_the_limit_on_locked_memory_names_it() {
    let dir = Dir::temporary();
    let strace = "strace -f -qq -o /dev/null -e inject=io_uring_setup:error=ENOMEM";
    let command = run_on(&dir.file("data", MIB), "--engine uring");
    command.under(&strace.split(' ').collect::<Vec<_>>()).exits(2).complains("ulimit -l");
}

/// The meter of a large machine takes the low descriptors, as these inherited ones do.
#[test]
#[ignore = "needs bash, and Linux 5.9"]
fn a_thread_of_cached_reads_has_its_own_descriptors_however_high_they_are() {
    let dir = Dir::temporary();
    let inherit = r#"for fd in {3..600}; do eval "exec $fd</dev/null"; done; exec "$0" "$@""#;
    let command = run_on(&dir.file("data", MIB), "--mode cached --time 60");
    let mut running = command.under(&["bash", "-c", inherit]).spawn();
    let pid = running.pid();
    running.wait_until("a thread has a table of its own", || {
        names_in(&format!("/proc/{pid}/task")).iter().any(|thread| {
            const KCMP_FILES: i32 = 2;
            let thread: u32 = thread.parse().unwrap();
            // SAFETY: the call takes only numbers. It gives 0 for one table, and -1 for an error.
            unsafe { libc::syscall(libc::SYS_kcmp, pid, thread, KCMP_FILES, 0, 0) > 0 }
        })
    });
}
