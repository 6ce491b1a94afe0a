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
    // Each job's last request is due at least half a second before its end.
    let output = run("[a] numjobs=8 group_reporting rate_iops=1 time_based runtime=1500ms");
    assert_eq!(output.count("jobs.0.read.total_ios"), 12);
}

#[test]
fn a_rate_in_bytes_holds_over_mixed_sizes() {
    let output = run("[a] numjobs=6 rw=randread bssplit=4k/90:1m/10 rate=3m time_based runtime=1");
    for job in output.list("jobs") {
        // One request may be a MiB, and a delay of a third of a second at the end costs another.
        assert!((1 << 20..=4 << 20).contains(&job.count("read.io_bytes")), "{job}");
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
    assert!(
        ramp.number("start_seconds") >= 0.1 && measured.number("wall_seconds") >= 0.19,
        "{record}"
    );
}

#[test]
fn exitall_ends_the_others_and_the_run_is_still_complete() {
    let output = run("[short] number_ios=1 exitall [endless] time_based runtime=1h rate_iops=100");
    assert_eq!(output.at("iotoll.complete"), true);
}

#[test]
fn a_steady_rate_ends_a_job_and_an_unsteady_one_runs_out_its_time() {
    let steady = "time_based rate_iops=1000 ss_dur=300ms ss_interval=100ms";
    // The first job has an hour to outlast any delay, and no rate can meet the second's criterion.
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

#[test]
fn a_delay_counts_from_the_start_of_the_run_and_not_from_the_stonewall() {
    let job = "--ioengine=null --size=1g --rate_iops=100 --runtime=1 --name=a --name=b --stonewall --startdelay=1500ms";
    let record = WorkDir::new().iotoll(job).record();
    let [first, second] = [0, 1].map(|case| record.at(&format!("cases.{case}.trials.0")));
    // Counted from the stonewall, the delay would end a second later than it should.
    let stonewall = first.number("start_seconds") + first.number("wall_seconds");
    let start = second.number("start_seconds");
    assert!((1.5..stonewall + 1.5).contains(&start), "{start}, after {stonewall}");
    assert!(second.number("wall_seconds") < 2.0, "{second}");
}

#[test]
#[ignore = "needs fio"]
fn a_rate_on_one_direction_leaves_the_other_free() {
    for program in crate::work_dir::BOTH {
        let job = format!("{NULL} [a] rw=randrw rate_iops=,100 time_based runtime=500ms");
        let output = WorkDir::new().run(program, &job, &[]);
        let [reads, writes] =
            ["read", "write"].map(|op| output.count(&format!("jobs.0.{op}.total_ios")));
        assert!(
            (20..=52).contains(&writes) && reads > 20 * writes,
            "{program:?}: {reads} and {writes}"
        );
    }
}

/// Exponential gaps are shorter than half their mean 39% of the time, and over twice it 14%. A delay
/// makes one long gap and many short ones, so it cannot make an even pace pass.
#[test]
#[ignore = "needs fio"]
fn a_poisson_rate_has_uneven_gaps_around_the_same_mean() {
    for program in crate::work_dir::BOTH {
        let work = WorkDir::new();
        work.run(
            program,
            &format!(
                "{NULL} [a] rate_iops=200 rate_process=poisson number_ios=400 write_iolog=trace"
            ),
            &[],
        );
        let text = work.read("trace");
        let times_us: Vec<f64> = text
            .lines()
            .filter(|line| line.contains(" read "))
            .map(|line| line.split(' ').next().unwrap().parse().unwrap())
            .collect();
        let share = |test: fn(f64) -> bool| {
            times_us.windows(2).filter(|pair| test(pair[1] - pair[0])).count() as f64 / 400.0
        };
        let shares = [share(|gap_us| gap_us < 2500.0), share(|gap_us| gap_us > 10_000.0)];
        assert!(shares[0] > 0.3 && (0.05..0.25).contains(&shares[1]), "{program:?}: {shares:?}");
        assert!((1.6e6..3e6).contains(&times_us[399]), "{program:?}: {}", times_us[399]);
    }
}
