//! `run --job` and `--like`.

use std::fs;
use std::time::Duration;

use crate::support::MIB;
use crate::support::files::{Dir, assert_untouched, names_in};
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::iotoll;

#[test]
#[ignore = "needs root and FUSE"]
fn each_stream_has_its_figures_its_verdicts_and_its_conditions() {
    let dir = Dir::temporary();
    let (precious, job) = (dir.file("precious", MIB), dir.join("job.fio"));
    let text = format!(
        "[global]\nsize=64k\ntime_based\nruntime=60\n[Log]\nrw=write\nfdatasync=1\nfilename={precious}\n[pages]\nrw=randread\nnumjobs=2\n"
    );
    fs::write(&job, text).unwrap();
    let [fast, slow] = [2, 12].map(|ms| {
        FuseDevice::sized(64 * MIB).scratch_files().latency(Duration::from_millis(ms)).mount()
    });
    let command = iotoll("run --time 150ms --trials 5 --warmup 0 --job")
        .arg(&job)
        .arg(fast.directory())
        .arg(slow.directory());
    let record = assert_untouched(&precious, || {
        command.clone().words("--require log.commit.mean_ns<20ms --json -").exits(4).json()
    });
    assert!(record.number("requirements.1.value") >= 24e6);
    let names: Vec<_> = record
        .list("cases.1.summary.jobs")
        .iter()
        .map(|job| (job.text("name"), job["flush"].is_object()))
        .collect();
    assert_eq!(names, [("Log", true), ("pages", false)]);
    let of_log = record.list("comparisons").iter().find(|one| one["job"] == "Log").unwrap();
    assert!(of_log.number("ratio.mean") < 1.0);
    command.clone().words("--require wal.p99<1ms").exits(2).complains("'wal'");
    command.words("--bs 4k").exits(2).complains("--bs cannot change a job");
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_database_leads_with_its_commits() {
    let mount = Mount::ext4(256 * MIB);
    iotoll("run --like Database --time 200ms --trials 2 --warmup 0")
        .arg(mount.path())
        .exits(0)
        .prints("commits/s")
        .prints("· log")
        .prints("· pages");
    assert_eq!(names_in(mount.path()), ["lost+found"]);
}

#[test]
#[ignore = "needs root and loop devices"]
fn write_amplification_is_the_devices_own_count() {
    let mount = Mount::ext4(64 * MIB);
    let command =
        iotoll("run --op write --bs 4k --bytes 2m --mode buffered --flush 1 --trials 1 --warmup 0")
            .arg(mount.path());
    let (record, counters) = mount.device().counting(|| command.record());
    let (found, counted) = (
        record.number("cases.0.summary.write_amplification"),
        counters.write_bytes as f64 / (2 * MIB) as f64,
    );
    assert!(found > 2.0 && (found / counted - 1.0).abs() < 0.03, "{found} against {counted}");
}

#[test]
fn the_manual_has_the_source_of_the_database() {
    assert!(
        include_str!("../../docs/workloads.md")
            .contains(include_str!("../../src/fio/like/database.fio"))
    );
}

#[test]
#[ignore = "needs root and FUSE"]
fn crystaldiskmarks_rows_have_its_names_sizes_and_units() {
    let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
    let (dir, run) = (Dir::temporary(), iotoll("run --like crystaldiskmark --size 8m"));
    let run = run.arg(device.directory()).words("--time 30ms --trials 1 --warmup 0 --json");
    let outcome = run.arg(&dir.join("record.json")).exits(0);
    let record: serde_json::Value =
        serde_json::from_slice(&fs::read(dir.join("record.json")).unwrap()).unwrap();
    let rows = [
        ("SEQ1M Q8T1", MIB, 8),
        ("SEQ1M Q1T1", MIB, 1),
        ("RND4K Q32T1", 4096, 32),
        ("RND4K Q1T1", 4096, 1),
    ];
    for (row, (name, block_bytes, depth)) in rows.into_iter().enumerate() {
        let line = outcome.stdout.lines().rfind(|line| line.starts_with(name)).unwrap();
        for (case, op) in [(row, "read"), (row + rows.len(), "write")] {
            let case = record.at(&format!("cases.{case}"));
            let workload = case.at("workloads.0");
            assert_eq!(
                (workload.text("op"), workload.count("block_bytes"), workload.count("depth")),
                (op, block_bytes, depth)
            );
            let megabytes = case.number("summary.bytes_per_second.mean") / 1e6;
            assert!(line.contains(&format!("{megabytes:.2}")), "{megabytes} in {outcome}");
        }
    }
}
