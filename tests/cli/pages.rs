//! The pages under the buffers, against the kernel's own account of the process.

use std::fs;

use serde_json::Value;

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::{Iotoll, iotoll, run_on};

fn pages(record: &Value) -> Vec<&str> {
    record.list("cases").iter().map(|case| case.text("workloads.0.pages")).collect()
}

/// Starts it as a program that has set `PR_SET_THP_DISABLE`.
fn without_huge_pages(command: Iotoll) -> Iotoll {
    let script = "import ctypes, os, sys; ctypes.CDLL(None).prctl(41, 1, 0, 0, 0); \
                  os.execv(sys.argv[1], sys.argv[1:])";
    command.under(&["python3", "-c", script])
}

/// The huge pages of the mapping that holds 22 MiB of buffers, once the kernel shows it filled.
fn huge_kib_while_running(options: &str) -> u64 {
    let command = iotoll("run --engine null --bs 22m --time 60 --warmup 0").words(options);
    let mut running = command.spawn();
    let (smaps, mut huge_kib) = (format!("/proc/{}/smaps", running.pid()), None);
    running.wait_until("the buffers are filled", || {
        let text = fs::read_to_string(&smaps).unwrap();
        let kib = |name: &str| -> Vec<u64> {
            let values = text.lines().filter_map(|line| line.strip_prefix(name));
            values.map(|value| value.trim_end_matches("kB").trim().parse().unwrap()).collect()
        };
        let filled = kib("Anonymous:").iter().position(|kib| *kib >= 22 * 1024);
        huge_kib = filled.map(|mapping| kib("AnonHugePages:")[mapping]);
        huge_kib.is_some()
    });
    huge_kib.unwrap()
}

#[test]
#[ignore = "needs transparent huge pages"]
fn the_kernel_shows_the_pages_that_were_asked_for() {
    assert_eq!(huge_kib_while_running("--pages normal"), 0);
    assert_eq!(huge_kib_while_running("--pages huge"), 22 * 1024);
    assert_eq!(huge_kib_while_running(""), 0);
}

#[test]
#[ignore = "needs transparent huge pages"]
fn the_record_and_the_verdicts_name_the_pages() {
    let dir = Dir::temporary();
    let file = dir.file("data", 4 * MIB);
    let record = run_on(&file, "--bs 4k --pages Normal,huge").record();
    assert_eq!(pages(&record), ["normal", "huge"]);
    assert_eq!(record.text("comparisons.0.setting"), "pages");
    assert_eq!(pages(&run_on(&file, "--bs 64k,1m").record()), ["normal", "normal"]);
}

#[test]
#[ignore = "needs python3"]
fn huge_pages_that_the_kernel_withholds_are_not_claimed() {
    let command = |options| without_huge_pages(iotoll("run --engine null").words(options).quick());
    let record = command("--pages normal,huge").record();
    assert_eq!(pages(&record), ["normal", "normal"]);
    assert!(record.has_finding("no-huge-pages"));
    assert!(record.list("comparisons").is_empty());
    let record = command("").record();
    assert_eq!(pages(&record), ["normal"]);
    assert!(!record.has_finding("no-huge-pages"));
}

#[test]
#[ignore = "needs transparent huge pages"]
fn a_fio_job_gets_huge_pages_only_if_it_asks() {
    let job = |mem| iotoll("fio --name=a --ioengine=null --bs=1m --size=8m").words(mem).record();
    let given = ["", "--mem=malloc", "--mem=shmhuge", "--iomem=mmaphuge:/huge/a"].map(job);
    assert_eq!(
        given.each_ref().map(|record| pages(record)[0]),
        ["normal", "normal", "huge", "huge"]
    );
}

#[test]
#[ignore = "needs transparent huge pages"]
fn diff_matches_cases_by_the_pages_that_they_asked_for() {
    let dir = Dir::temporary();
    let saved = |name: &str, options| {
        iotoll("run --engine null --json").arg(&dir.join(name)).words(options).quick().exits(0);
        dir.join(name)
    };
    let (usual, both) = (saved("usual.json", ""), saved("both.json", "--pages normal,huge"));
    let outcome = iotoll("diff --json -").arg(&usual).arg(&both).spawn().finish();
    let unmatched = outcome.json().at("unmatched").to_string();
    assert!(unmatched.contains("huge pages") && !unmatched.contains("normal"), "{unmatched}");
}

#[test]
#[ignore = "needs root, prlimit and io_uring"]
fn the_usual_limit_on_locked_memory_lets_many_rings_register_their_buffers() {
    let dir = Dir::public();
    let file = dir.file("data", 16 * MIB);
    let command = |options| {
        let command = run_on(&file, "--engine uring --bs 128k").words(options);
        command.unprivileged().under(&["prlimit", "--memlock=8388608"])
    };
    let record = command("--threads 24").record();
    assert_eq!(pages(&record), ["normal"]);
    assert!(!record.has_finding("unregistered-buffers"));
    // Twice what the limit holds, which must leave room for every ring.
    assert!(command("--threads 128").record().has_finding("unregistered-buffers"));
}
