//! `--why`, on loads whose work is known.

use std::time::Duration;

use serde_json::Value;

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::BurningDaemon;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::neighbours::Spinner;
use crate::support::run::{iotoll, run_on};

#[track_caller]
fn assert_share(case: &Value, activity: &str, range: std::ops::RangeInclusive<f64>) {
    let share = case.activity_share(activity);
    assert!(
        range.contains(&share),
        "{activity} is {share} in {}",
        case.at("summary.cpu.activities")
    );
}

#[test]
#[ignore = "needs root and perf events"]
fn cached_reads_are_mostly_copying_and_direct_ones_are_not() {
    let (dir, _bystander) = (Dir::temporary(), Spinner::start("bystander"));
    let (json, folded) = (dir.join("record.json"), dir.join("stacks"));
    let command =
        run_on(dir.path(), "--size 64m --mode direct,cached --time 300ms --trials 3 --why");
    command.arg("--json").arg(&json).arg("--folded").arg(&folded).exits(0).prints("µs copying");
    let text = std::fs::read_to_string(json).unwrap();
    let record: Value = serde_json::from_str(&text).unwrap();
    let [direct, cached] = record.list("cases") else { panic!("{}", record["cases"]) };
    assert_share(direct, "copy", 0.0..=0.05);
    assert_share(cached, "copy", 0.6..=1.0);
    for case in [direct, cached] {
        assert_share(case, "other", 0.0..=0.1);
        let activities = case.list("summary.cpu.activities").iter();
        let cores: f64 = activities.map(|activity| activity.number("cores")).sum();
        assert!((cores / case.number("summary.cpu.cores.mean") - 1.0).abs() < 1e-9);
        let sampled = case.list("trials").iter().filter(|trial| trial["role"] == "profile");
        assert_eq!((sampled.count(), case.count("summary.trials")), (3, 3));
        assert!(case.list("profiles.0.tasks").iter().all(|task| task["kind"] != "process"));
    }
    assert!(
        !text.contains("ffffff") && !text.contains("1844674407"),
        "an address is in the record"
    );
    let stacks = std::fs::read_to_string(folded).unwrap();
    assert!(
        stacks
            .lines()
            .any(|line| line.starts_with("cached;iotoll;") && line.contains("filemap_read"))
    );
}

#[test]
#[ignore = "needs root, FUSE and perf events"]
fn a_daemon_that_burns_is_user_time() {
    let daemon = BurningDaemon::start("daemon", Duration::from_micros(500));
    let record = run_on(daemon.file(), "--bs 4k --time 300ms --why").record();
    assert_share(record.at("cases.0"), "user", 0.7..=1.0);
}

#[test]
#[ignore = "needs root, btrfs and perf events"]
fn btrfs_shows_its_checksums_and_its_compression() {
    let case = |options| {
        let mount = Mount::btrfs(options);
        let write = "--op write --mode buffered --size 64m --bytes 64m --data 2:1 --why";
        run_on(mount.path(), write).record().at("cases.0").clone()
    };
    let (plain, compressed) = (case("defaults"), case("compress-force=zstd"));
    assert!(plain.activity_share("checksum") > 0.0);
    assert_share(&plain, "compression", 0.0..=0.0);
    assert_share(&compressed, "compression", 0.05..=1.0);
}

#[test]
#[ignore = "needs root and perf events"]
fn every_command_that_measures_explains_its_toll() {
    let dir = Dir::temporary();
    let file = dir.file("data", 8 * MIB);
    for words in [
        "survey --time 30ms --trials 1 --warmup 0",
        "layers --time 30ms --trials 1 --warmup 0",
        "tune --engine sync --mode direct --bs 64k --threads 1 --time 50ms --trials 2",
        "zones --bs 64k --budget 1s",
        "fio --name=a --rw=randread --time_based --runtime=1 --filename",
    ] {
        let record = iotoll(words).arg(&file).arg("--why").record();
        // The kernel's work for the reads must be found, and all activities must add up to the toll.
        let is_explained = |case: &Value| {
            let Some(activities) = case["summary"]["cpu"]["activities"].as_array() else {
                return false;
            };
            let share = |activity: &Value| case.activity_share(activity.text("name"));
            case.left_out("cpu").is_none()
                && (activities.iter().map(share).sum::<f64>() - 1.0).abs() < 1e-6
                && activities.iter().any(|one| !["user", "other"].contains(&one.text("name")))
                && case.at("profiles").to_string().contains("vfs_read")
        };
        assert!(record.list("cases").iter().any(is_explained), "{words}");
    }
}

#[test]
#[ignore = "needs root, to become another user"]
fn without_the_privilege_nothing_is_measured() {
    let dir = Dir::public();
    let marker = dir.join("ran");
    for command in [run_on(dir.path(), "--why"), iotoll("watch --why -- touch").arg(&marker)] {
        command.unprivileged().exits(2).complains("run as root");
    }
    assert!(!std::fs::exists(marker).unwrap());
    run_on(dir.path(), "--folded -").exits(2).complains("--why");
}
