//! What the ranks did together, held against the kernel's counters and a device's own log.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::job::Job;
use crate::support::block::LoopDevice;
use crate::support::files::{Dir, names_in};
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{iotoll, run_on};
use crate::support::{KIB, MIB};

fn bytes_of_all_trials(case: &Value) -> u64 {
    case.list("trials").iter().map(|trial| trial.count("bytes")).sum()
}

#[test]
#[ignore = "needs root, for namespaces and a loop device"]
fn total_bytes_equal_the_kernels_count() {
    let device = LoopDevice::filled(12 * MIB);
    let command = run_on(device.path(), "--op write,read --bs 64k --verify --warmup 50ms");
    let job = Job::on("a b a");
    let (record, kernel) = device.counting(|| job.of(command.destroy(device.path())).record());
    let [write, read] = record.list("cases") else { panic!("{record}") };
    assert_eq!(bytes_of_all_trials(write), kernel.write_bytes);
    assert_eq!(record.count("written_bytes"), kernel.write_bytes);
    assert_eq!(record.at("cluster.hosts.0.ranks"), &json!([0, 2]));
    assert_eq!(record.text("cluster.hosts.1.name"), "b");

    for trial in read.measured_trials() {
        let (hosts, bytes) = (trial.list("hosts"), trial.count("bytes"));
        let ranks = || hosts.iter().flat_map(|host| host.list("ranks"));
        assert_eq!(ranks().map(|rank| rank.count("bytes")).sum::<u64>(), bytes);
        let longest = ranks().map(|rank| rank.number("seconds")).fold(0.0, f64::max);
        assert_eq!(trial.number("wall_seconds"), longest);
        let buckets = hosts.iter().flat_map(|host| host.list("workloads.0.read.latency.buckets"));
        assert_eq!(buckets.map(|bucket| bucket.count("1")).sum::<u64>(), trial.count("ios"));
        // Both hosts are this machine, so each one's window must hold the work of all three ranks.
        for host in hosts {
            let seen = host.list("devices").iter().find(|seen| seen["name"] == device.name());
            assert_eq!(seen.unwrap().count("read_bytes"), bytes);
        }
    }
    assert_eq!(read.count("summary.devices.0.read_bytes"), read.count("summary.bytes"));
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn ranks_write_disjoint_parts_of_one_file_and_no_two_blocks_alike() {
    let device = FuseDevice::sized(8 * MIB).mount();
    let options =
        "--op write --pattern random --bs 64k --offset 1m --size 6m --bytes 6m --trials 1";
    let record =
        Job::on("a a b").of(run_on(device.file(), options).destroy(device.file())).record();
    let mut offsets: Vec<_> = device.requests(Op::Write).iter().map(|write| write.offset).collect();
    offsets.sort();
    assert_eq!(offsets, (16..112).map(|block| block * 64 * KIB).collect::<Vec<_>>());
    assert_eq!(record.count("cases.0.trial_bytes"), 6 * MIB);
    let data = std::fs::read(device.file()).unwrap();
    let blocks = data[MIB as usize..7 * MIB as usize].chunks(4096);
    assert_eq!(blocks.collect::<BTreeSet<_>>().len(), 1536);
}

#[test]
#[ignore = "needs root, for namespaces and a mount"]
fn each_rank_has_a_scratch_file_and_all_share_the_space_and_the_cap() {
    let mount = Mount::ext4(64 * MIB);
    let (job, free_bytes) = (Job::on("a a a a"), mount.free_bytes());
    let record = job.of(run_on(mount.path(), "--op read,write --bs 256k --max-write 24m")).record();
    let size_bytes = record.count("cases.0.workloads.0.size_bytes");
    assert_eq!(size_bytes, free_bytes / 4 / 4 / MIB * MIB);
    let written_bytes = 4 * size_bytes + bytes_of_all_trials(record.at("cases.1"));
    assert_eq!(record.count("written_bytes"), written_bytes);
    assert!(written_bytes <= 24 * MIB, "{written_bytes}");
    assert_eq!(record.count("settings.max_write_bytes"), 24 * MIB);
    assert_eq!(names_in(mount.path()), ["lost+found"]);
    job.of(run_on(mount.path(), "--size 20m")).exits(2).complains("share of one of 4 ranks");
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn ranks_start_together_though_one_comes_late_and_its_clock_is_wrong() {
    let device = FuseDevice::sized(4 * MIB).latency(Duration::from_millis(2)).mount();
    let skewed = "sleep 0.3; set -- unshare --time --monotonic 9999 --boottime 777 --fork \"$@\"";
    // The ranks overlap unless one is held up for nearly a whole trial.
    let command = run_on(device.file(), "--bs 4k,8k --time 700ms --trials 2");
    let record = Job::on("a b").where_rank(1, skewed).of(command).record();
    // The size of a request tells its case, and its offset its rank.
    let reads = device.requests(Op::Read);
    let runs: Vec<_> = reads.chunk_by(|a, b| a.length == b.length).collect();
    assert!((3..=4).contains(&runs.len()), "the cases overlapped {} times", runs.len());
    for run in runs {
        let turns = run.chunk_by(|a, b| a.offset / (2 * MIB) == b.offset / (2 * MIB));
        assert!(turns.count() > 4, "the ranks took turns, instead of running together");
    }
    let trials = record.list("cases").iter().flat_map(|case| case.list("trials"));
    assert_eq!(trials.map(|trial| trial.count("ios")).sum::<u64>(), reads.len() as u64);
}

#[test]
#[ignore = "needs root, for namespaces and FUSE"]
fn a_slow_host_is_named_and_the_others_wait_for_it() {
    let slow = 2 * MIB..3 * MIB;
    let device = FuseDevice::sized(4 * MIB)
        .service_time(move |read| Duration::from_millis(if read.touches(&slow) { 250 } else { 0 }))
        .mount();
    // No delay makes another rank take the second that this one does.
    let record = Job::on("a a b c").of(run_on(device.file(), "--bs 256k --bytes 4m")).record();
    let summary = record.at("cases.0.summary");
    assert_eq!((summary.count("straggler.rank"), summary.text("straggler.host")), (2, "b"));
    assert!(record.has_finding("straggler"), "{record}");
    assert!(summary.number("bytes_per_second.mean") <= 4.0 * MIB as f64);
    let bytes: Vec<_> = summary.list("hosts").iter().map(|host| host.count("bytes")).collect();
    assert_eq!(bytes, [4 * MIB, 2 * MIB, 2 * MIB]);
}

#[test]
#[ignore = "needs root, for namespaces"]
fn decisions_that_rest_on_results_are_the_same_on_every_rank() {
    let dir = Dir::temporary();
    let options = "--size 1m --bs 4k --time 30ms --warmup 20ms --rate 50%,3000iops --steady \
                   --precision 0.01% --budget 2s --headroom";
    let record = Job::on("a b a").of(run_on(dir.path(), options)).record();
    assert!(record.at("complete") == true && record.has_finding("imprecise"), "{record}");
    let [share, fixed] = record.list("cases") else { panic!("{record}") };
    let mut peaks: Vec<_> = share.list("trials")[..3]
        .iter()
        .map(|trial| trial.number("ios") / trial.number("wall_seconds"))
        .collect();
    peaks.sort_by(f64::total_cmp);
    assert_eq!(share.number("paced_iops"), peaks[1] / 2.0);
    // The rate is for all ranks together: 90 requests in 30 ms.
    assert!(fixed.measured_trials().iter().all(|trial| trial.count("ios") <= 93), "{fixed}");
    assert!(fixed.number("summary.headroom.kept_share.mean") <= 1.0);
}

#[test]
#[ignore = "needs root, for namespaces"]
fn a_survey_runs_across_ranks() {
    let dir = Dir::temporary();
    let command =
        iotoll("survey --time 20ms --trials 1 --warmup 0 --max-write 80m").arg(dir.path());
    let record = Job::on("a b").of(command).record();
    assert!(record.list("cases").iter().all(|case| case.list("summary.hosts").len() == 2));
    assert!(record.count("written_bytes") <= 80 * MIB);
    assert_eq!(names_in(dir.path()), Vec::<String>::new());
}

#[test]
#[ignore = "needs root, for namespaces"]
fn one_rank_or_no_launcher_makes_an_ordinary_record() {
    let command = || iotoll("run --engine null").quick();
    for record in [command().record(), Job::on("a").of(command()).record()] {
        assert_eq!((record.get("cluster"), record.at("complete")), (None, &json!(true)));
    }
}
