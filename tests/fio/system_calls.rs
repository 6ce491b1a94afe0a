//! Options whose effect shows only in the system calls, under fio and under iotoll.

use std::collections::BTreeSet;

use crate::work_dir::{BOTH, Program, WorkDir};

/// From the first mention of `start` in each call, to the bracket that closes it.
fn arguments(program: Program, call: &str, start: &str, words: &str) -> Vec<String> {
    let calls = WorkDir::new().calls(program, call, &format!("--size=64k {words}"));
    let argument =
        |call: &String| Some(call[call.find(start)?..].split([')', ']']).next()?.to_owned());
    calls.iter().filter_map(argument).collect()
}

#[test]
#[ignore = "needs root, strace and fio"]
fn priorities_reach_the_thread_and_each_request() {
    for (call, start, options) in [
        ("ioprio_set", "IOPRIO_CLASS", "--prio=3"),
        ("ioprio_set", "IOPRIO_CLASS", "--prioclass=3"),
        ("setpriority", ", 5", "--nice=5"),
        ("io_submit", "IOPRIO_CLASS", "--ioengine=libaio --cmdprio_percentage=100 --cmdprio=2"),
    ] {
        let [fio, ours] =
            BOTH.map(|program| arguments(program, call, start, &format!("--name=a {options}")));
        assert!(fio == ours && !ours.is_empty(), "{options}: {fio:?} {ours:?}");
    }
}

#[test]
#[ignore = "needs two CPUs, strace and fio"]
fn split_cpus_go_round_the_jobs_of_all_sections() {
    let job = "--cpus_allowed=0,1 --cpus_allowed_policy=split --name=a --name=b";
    let [fio, ours] =
        BOTH.map(|program| BTreeSet::from_iter(arguments(program, "sched_setaffinity", "[", job)));
    assert!(fio == ours && ours.len() == 2, "{fio:?} {ours:?}");
}

#[test]
#[ignore = "needs strace and fio"]
fn the_cache_is_dropped_between_passes_only_where_fio_drops_it() {
    for (options, drops) in [
        ("--rw=randread", true),
        ("--rw=randread --norandommap", false),
        ("--rw=randread --random_distribution=zipf:1.2", false),
        ("--rw=write", true),
    ] {
        for program in BOTH {
            // Five passes take 20 ms at this rate, which leaves most of the time for delays.
            let job = format!(
                "--name=a --size=16k --time_based --runtime=400ms --rate_iops=1000 {options}"
            );
            let calls = WorkDir::new().calls(program, "fadvise64,fdatasync", &job);
            let count = |mark| calls.iter().filter(|call| call.contains(mark)).count();
            assert!(
                (count("DONTNEED") > 4) == drops && count("fdatasync") <= 3,
                "{program:?} {options}: {calls:#?}"
            );
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn the_kernel_is_told_that_pages_will_not_be_reused() {
    let job = "--name=a --rw=write --fadvise_hint=noreuse";
    assert_eq!(arguments(Program::Iotoll, "fadvise64", "POSIX_FADV_NOREUSE", job).len(), 1);
}

#[test]
fn posix_aio_is_served_by_other_threads_and_they_are_billed() {
    let (work, job) = (
        WorkDir::new(),
        "--name=a --size=4m --ioengine=posixaio --iodepth=4 --time_based --runtime=300ms",
    );
    let record = work.iotoll(job).record();
    let parts = record["cases"][0]["summary"]["cpu"]["parts"].as_array().unwrap();
    let helpers = parts.iter().find(|part| part["name"] == "posix-aio").expect("they are a part");
    assert!(helpers["cores"].as_f64() > Some(0.02), "{parts:?}");
}

#[test]
#[ignore = "needs strace and fio"]
fn a_flush_takes_a_turn_among_the_files() {
    let job = "--name=a --rw=write --size=256k --nrfiles=4 --fsync=4";
    // Each call as the number of the first that has its descriptor.
    let [fio, ours] = BOTH.map(|program| {
        let calls = WorkDir::new().calls(program, "fsync", job);
        let calls = &calls[4..12];
        Vec::from_iter(calls.iter().map(|call| calls.iter().position(|first| first == call)))
    });
    assert!(fio == ours && BTreeSet::from_iter(&ours).len() == 4, "{fio:?} {ours:?}");
}
