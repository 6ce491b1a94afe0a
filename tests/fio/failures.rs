//! Jobs that fail, and jobs that only seem to, under fio and under iotoll.

use std::fs;

use serde_json::Value;

use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::{KIB, MIB};
use crate::work_dir::{BOTH, Program, WorkDir};

/// The exit status, and the JSON.
fn outcome(work: &WorkDir, program: Program, words: &str) -> (i32, Value) {
    let mut command = work.command(program);
    let output = command.arg("--output-format=json").args(words.split_whitespace()).output();
    let (status, text) = output.map(|output| (output.status, output.stdout)).unwrap();
    let start = text.iter().position(|byte| *byte == b'{');
    let start = start.unwrap_or_else(|| panic!("{program:?} gave no JSON for {words}"));
    (status.code().unwrap(), serde_json::from_slice(&text[start..]).unwrap())
}

fn of_each_job(output: &Value, field: &str) -> Vec<u64> {
    output.list("jobs").iter().map(|job| job.count(field)).collect()
}

#[test]
#[ignore = "needs fio"]
fn a_slow_request_fails_its_own_job_and_no_other_unless_told_to() {
    let slow = "--size=1m --name=a --bs=1m --max_latency=1us";
    let later = "--name=c --stonewall --number_ios=5";
    for program in BOTH {
        let jobs = format!("{slow} --name=b --rate_iops=100 --number_ios=10 {later}");
        let (status, output) = outcome(&WorkDir::new(), program, &jobs);
        assert_eq!((status, of_each_job(&output, "error")), (1, vec![110, 0, 0]), "{program:?}");
        assert_eq!(of_each_job(&output, "read.total_ios"), [1, 10, 5], "{program:?}");

        let jobs = format!("{slow} --exitall_on_error --name=b --rate_iops=10 {later}");
        let (status, output) = outcome(&WorkDir::new(), program, &jobs);
        let ios = of_each_job(&output, "read.total_ios");
        assert!(status == 1 && ios[1] < 256 && ios[2] == 5, "{program:?}: {ios:?}");
    }
    WorkDir::new().iotoll("--name=a --size=64k --max_latency=60s,1us").exits(0);
}

#[test]
#[ignore = "needs fio"]
fn a_rate_below_its_minimum_fails_the_job() {
    let job = "--ioengine=null --size=1g --thinktime=10ms --rate_cycle=100 --runtime=2500ms \
               --name=a --rate_min=1m --name=b --rate_iops_min=1";
    std::thread::scope(|scope| {
        for program in BOTH {
            scope.spawn(move || {
                let (status, output) = outcome(&WorkDir::new(), program, job);
                assert_eq!((status, of_each_job(&output, "error")), (1, vec![5, 0]), "{program:?}");
            });
        }
    });
}

#[test]
#[ignore = "needs root and fio"]
fn a_full_filesystem_is_error_28_unless_the_job_is_to_fill_it() {
    for (options, status, error, written) in [
        ("--rw=write --size=8m --fallocate=none", 1, 28, Some(MIB)),
        ("--rw=write --size=8m", 1, 28, None),
        ("--rw=read --size=8m", 1, 28, None),
        ("--rw=write --fill_device=1", 0, 0, Some(MIB)),
        ("--rw=write --fill_fs=1 --size=8m --verify=md5 --verify_state_save=0", 0, 0, Some(MIB)),
    ] {
        for program in BOTH {
            let mount = Mount::tmpfs(MIB);
            let job = format!("--name=a --directory={} {options}", mount.path());
            let (own_status, output) = outcome(&WorkDir::new(), program, &job);
            let found = (own_status, output.count("jobs.0.error"));
            assert_eq!(found, (status, error), "{program:?} {options}");
            let bytes = output.count("jobs.0.write.io_bytes");
            assert!(written.is_none_or(|written| written == bytes), "{program:?} {options}");
        }
    }
}

#[test]
#[ignore = "needs fio"]
fn a_failed_check_ends_the_job_unless_it_is_to_continue() {
    let job = "--name=a --size=64k --verify=pattern --verify_pattern=0xab --verify_state_save=0";
    for (options, status, reads) in [("", 1, 3), ("--continue_on_error=verify", 0, 16)] {
        for program in BOTH {
            let (work, mut data) = (WorkDir::new(), vec![0xab; 64 * KIB as usize]);
            data[9000] = 0;
            fs::write(work.dir.join("a.0.0"), data).unwrap();
            let (own_status, output) = outcome(&work, program, &format!("{job} {options}"));
            let found = ["error", "read.total_ios"].map(|field| of_each_job(&output, field)[0]);
            assert_eq!((own_status, found), (status, [84, reads]), "{program:?} {options}");
        }
    }
}
