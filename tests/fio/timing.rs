//! When jobs start and end. A busy machine can only make things slower, so each bound is one-sided.

use crate::support::json::Fields;
use crate::work_dir::{Program, WorkDir};

const NULL: &str = "[global] ioengine=null size=1g";

fn run(job: &str) -> serde_json::Value {
    WorkDir::new().run(Program::Iotoll, &format!("{NULL} {job}"), &[])
}

#[test]
fn rates_and_think_times_hold_each_job_back() {
    let output =
        run("number_ios=50 [a] rate_iops=200 [b] rate=800k [c] thinktime=10ms thinktime_blocks=2");
    for job in output.list("jobs") {
        assert_eq!(job.count("read.total_ios"), 50);
        assert!(job.count("read.runtime") >= 235, "{job}");
    }
}

#[test]
fn no_rate_or_think_time_keeps_a_job_past_its_end() {
    let output = run("bs=1m time_based runtime=300ms [a] rate=10k [b] thinktime=100s");
    let ended = run("[short] number_ios=2 thinktime=200ms exitall [slow] bs=1m rate=10k");
    for job in output.list("jobs").iter().chain([ended.at("jobs.1")]) {
        assert_eq!(job.count("read.total_ios"), 1);
        assert!(job.count("read.runtime") < 10_000, "{job}");
    }
}

#[test]
fn the_rates_of_many_jobs_add_up() {
    let output = run("[a] numjobs=8 group_reporting rate_iops=3 time_based runtime=500ms");
    assert_eq!(output.count("jobs.0.read.total_ios"), 12);
}

#[test]
fn a_rate_in_bytes_holds_over_mixed_sizes() {
    let output =
        run("[a] numjobs=6 rw=randread bssplit=4k/90:1m/10 rate=10m time_based runtime=300ms");
    for job in output.list("jobs") {
        assert!(job.count("read.io_bytes").abs_diff(3 << 20) <= 1 << 20, "{job}");
    }
}

#[test]
fn ramp_and_delay_take_their_time_and_are_not_counted() {
    let work = WorkDir::new();
    let job = "--name=a --ioengine=null --size=4k --time_based --runtime=200ms --ramp_time=300ms \
               --startdelay=100ms --rate_iops=100 --json record --output-format=json";
    let ios = work.iotoll(job).exits(0).json().count("jobs.0.read.total_ios");
    assert!(ios <= 21, "{ios}");
    let record: serde_json::Value =
        serde_json::from_slice(&std::fs::read(work.dir.join("record")).unwrap()).unwrap();
    let [ramp, measured] = record.list("cases.0.trials") else { panic!("{record}") };
    assert!(ramp["role"] == "warmup" && ramp.number("wall_seconds") >= 0.29, "{ramp}");
    assert!(measured.number("wall_seconds") >= 0.29, "{measured}");
}

#[test]
fn exitall_ends_the_others_and_the_run_is_still_complete() {
    let output = run("[short] number_ios=1 exitall [endless] time_based runtime=1h rate_iops=100");
    assert_eq!(output.at("iotoll.complete"), true);
}

#[test]
fn a_steady_rate_ends_a_job_and_an_unsteady_one_runs_out_its_time() {
    let steady = "time_based rate_iops=1000 ss_dur=300ms ss_interval=100ms";
    let output =
        run(&format!("{steady} [a] runtime=1h ss=iops:50% [b] stonewall runtime=500ms ss=bw:0"));
    assert_eq!([0, 1].map(|job| output.count(&format!("jobs.{job}.steadystate.attained"))), [1, 0]);
    assert_eq!(output.list("jobs.0.steadystate.data.iops").len(), 3);
}

#[test]
fn trials_repeat_every_case_and_the_output_adds_them_up() {
    let (work, job) = (WorkDir::new(), "--ioengine=null --size=1m --name=a --name=b --stonewall");
    let trials = |record: serde_json::Value| {
        [0, 1].map(|case| record.list("cases")[case].list("trials").len())
    };
    assert_eq!(trials(work.iotoll(job).record()), [1, 1]);
    assert_eq!(trials(work.iotoll(job).words("--trials 3").record()), [3, 3]);
    let output = work.iotoll(job).words("--trials 3 --output-format=json").exits(0).json();
    assert_eq!(output.count("jobs.1.read.total_ios"), 3 * 256);
}

#[test]
fn the_cap_on_writing_ends_a_timed_job_and_leaves_one_that_fits_whole() {
    let run = |job: &str| {
        let output =
            WorkDir::new().iotoll(job).words("--max-write 2m --output-format=json").exits(0);
        output.json().count("jobs.0.write.io_bytes")
    };
    assert_eq!(run("--name=a --rw=write --size=64k --time_based --runtime=1h"), 2 << 20);
    assert_eq!(run("--name=a --rw=write --size=2m --name=b --ioengine=null --size=1m"), 2 << 20);
}
