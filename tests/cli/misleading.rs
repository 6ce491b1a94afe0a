//! Runs whose figures would mislead unless they were refused, flagged or put right.

use std::time::Duration;

use crate::support::MIB;
use crate::support::files::{Dir, assert_untouched};
use crate::support::findings::{provoked, silent};
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::neighbours::Spinner;
use crate::support::run::{iotoll, run_on};

const MS: Duration = Duration::from_millis(1);

#[test]
fn an_output_option_that_swallowed_a_target_or_a_record_replaces_neither() {
    let dir = Dir::temporary();
    let (image, record) = (dir.file("image", MIB), dir.join("record.json"));
    assert_untouched(&image, || {
        iotoll("survey --json").arg(&image).in_directory(dir.path()).exits(3)
    });
    for _ in 0..2 {
        iotoll("run --engine null --json").arg(&record).quick().exits(0);
    }
    assert_untouched(&record, || iotoll("run --engine null --markdown").arg(&record).exits(3));
}

#[test]
fn an_inherited_descriptor_is_appended_to_and_a_link_is_followed() {
    let dir = Dir::temporary();
    let (log, link) = (dir.join("log"), dir.join("link"));
    std::fs::write(&log, "kept\n").unwrap();
    std::os::unix::fs::symlink("new.md", &link).unwrap();
    let shell = format!("exec \"$@\" 3>> {log}");
    let command = iotoll("run --engine null --csv /dev/fd/3 --markdown").arg(&link).quick();
    command.under(&["sh", "-c", &shell, "sh"]).exits(0);
    assert!(std::fs::read_to_string(&log).unwrap().starts_with("kept\nlabel,"));
    assert!(std::fs::read_to_string(dir.join("new.md")).unwrap().starts_with("### iotoll"));
}

#[test]
#[ignore = "needs FUSE"]
fn targets_that_share_out_bytes_keep_their_own_rates() {
    let [fast, slow] = [2, 150].map(|ms| FuseDevice::sized(MIB).latency(ms * MS).mount());
    let command = |options| {
        iotoll("run --together --bs 4k --trials 1")
            .arg(fast.file())
            .arg(slow.file())
            .words(options)
            .quick()
    };
    let record = command("--bytes 64k").record();
    let iops =
        |workload: usize| record.number(&format!("cases.0.summary.workloads.{workload}.iops.mean"));
    // The slow one takes 1.2 s, and the fast one has half of that to spare.
    assert!(iops(1) <= 1.0 / 0.15 && iops(0) > 2.0 * iops(1), "{}, {}", iops(0), iops(1));
    assert!(record.has_finding("not-together"));
    silent("not-together", command("--time 1500ms"));
}

#[test]
fn a_trial_of_a_moment_is_too_short_to_bill() {
    // A delay can lengthen the first trial, so the record says which to expect.
    for length in ["--bytes 4k", "--time 20ms"] {
        let record = iotoll("run --engine null --bs 4k --trials 1").words(length).quick().record();
        let seconds = record.number("cases.0.summary.wall_seconds");
        assert_eq!(record.has_finding("too-short"), seconds < 0.01, "{seconds} s");
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn what_an_earlier_trial_trimmed_is_unwritten() {
    let mount = Mount::ext4(32 * MIB);
    let trim = |options| {
        let file = mount.dir().file("file", 4 * MIB);
        run_on(&file, options).destroy(&file)
    };
    assert_eq!(provoked("unwritten", trim("--op trim,read --bytes 4m")).list("cases").len(), 2);
    silent("unwritten", trim("--op trim --bytes 4m --trials 1"));
}

#[test]
fn a_rate_of_under_a_block_for_each_trial_is_refused() {
    iotoll("run --engine null --rate 100kB/s").exits(2).complains("less than one block");
}

#[test]
fn a_skipped_case_meets_no_condition() {
    iotoll("run --engine null --depth 1,5000 --require iops>1")
        .quick()
        .exits(4)
        .prints("depth 5000 has no such figure");
}

#[test]
fn doubtful_values_and_conditions_are_refused() {
    iotoll("run --engine null --op mixed --read-share 0.7").exits(2).complains("70% or 0.7%");
    iotoll("run --engine null --op write --flush-with dsync --require flush.p99<1s")
        .exits(2)
        .complains("write.p99");
}

#[test]
#[ignore = "needs taskset"]
fn time_off_the_cpu_is_not_taken_for_making_data() {
    let (dir, _rival) = (Dir::temporary(), Spinner::start("rival"));
    let record =
        run_on(dir.path(), "--op write --mode buffered --bs 16m --bytes 64m --cpus 0 --trials 1")
            .record();
    let own = record.at("cases.0.trials.0.hosts.0.cpu.own");
    // Copying into the page cache cannot take under a millisecond.
    assert!(
        own.count("user_ns") + own.count("system_ns") > own.count("payload_ns") + 1_000_000,
        "{own}"
    );
}

#[test]
fn waiting_for_a_steady_rate_leaves_every_round_its_share_of_the_cap() {
    let dir = Dir::temporary();
    let record = run_on(
        dir.path(),
        "--op write --size 2m --steady --max-write 16m --trials 3 --warmup 50ms",
    )
    .record();
    assert_eq!(record.at("cases.0").measured_trials().len(), 3);
    assert!(record.count("written_bytes") <= 16 * MIB);
}

#[test]
fn a_small_cap_costs_a_survey_rounds() {
    let dir = Dir::temporary();
    let command = |cap| iotoll("survey --time 20ms --max-write").arg(cap).arg(dir.path());
    let record = command("16m").record();
    assert!(record.count("written_bytes") <= 16 * MIB && record.count("settings.rounds") == 2);
    command("4m").exits(2).complains("--max-write 4 MiB is too little");
}

#[test]
fn reads_that_could_not_be_verified_are_owned_up_to() {
    let dir = Dir::temporary();
    let file = dir.file("file", MIB);
    run_on(&file, "--verify").exits(1).complains("only what --op write --verify wrote");
    let command = |ops| {
        iotoll("run --verify --bytes 1m --trials 1 --op").arg(ops).arg(&file).quick().destroy(&file)
    };
    assert_eq!(
        provoked("unverified", command("read,write")).count("evidence.unverified_bytes"),
        MIB
    );
    silent("unverified", command("write,read"));
}

#[test]
#[ignore = "needs FUSE"]
fn a_few_blocks_read_back_over_and_over_are_reread() {
    let disk = FuseDevice::sized(MIB)
        .service_time(|request| if request.op == Op::Write { 50 * MS } else { Duration::ZERO })
        .mount();
    let command = |options| {
        run_on(disk.file(), options).words("--op write,read --bs 4k").destroy(disk.file())
    };
    provoked("reread", command("--time 200ms"));
    silent("reread", command("--bytes 16k"));
}

#[test]
#[ignore = "needs FUSE"]
fn a_flush_that_freezes_is_a_stall() {
    let freezes = |request: &crate::support::fuse::Request| {
        request.op == Op::Fdatasync && request.written_bytes == 8192
    };
    let disk = FuseDevice::sized(MIB)
        .service_time(move |request| if freezes(request) { 600 * MS } else { MS })
        .mount();
    provoked(
        "stall",
        run_on(disk.file(), "--op write --bs 4k --flush 1 --bytes 40k --trials 1")
            .destroy(disk.file()),
    );
}

#[test]
#[ignore = "needs root"]
fn directories_on_one_filesystem_share_its_space_and_memory_is_flagged_in_company() {
    let (mount, dir) = (Mount::tmpfs(16 * MIB), Dir::temporary());
    let [first, second] = ["a", "b"].map(|name| mount.dir().join(name));
    [&first, &second].into_iter().for_each(|path| std::fs::create_dir(path).unwrap());
    iotoll("run --size 10m").arg(&first).arg(&second).exits(2).complains("need 20 MiB");
    provoked(
        "cached",
        iotoll("run --together --size 4m --bytes 8m").arg(dir.path()).arg(&first).quick(),
    );
}

#[test]
fn a_label_gives_no_home_away() {
    let record = iotoll("run --engine null --label /home/ann/x").quick().record();
    assert_eq!(record.text("settings.label"), "~/x");
}
