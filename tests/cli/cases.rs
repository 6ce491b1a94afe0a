//! How lists and several targets become cases, and the order in which their trials run.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};

/// One setting of each case's first workload.
fn settings<'a>(record: &'a Value, field: &str) -> Vec<&'a Value> {
    record.list("cases").iter().map(|case| case.at("workloads.0").at(field)).collect()
}

/// One trial for each of five rounds. The repeat of a trial that other work spoilt comes after them.
fn first_tries(case: &Value) -> &[Value] {
    &case.list("trials")[..5]
}

/// The indexes of the cases, in the order in which their trials of one round started.
fn order_in_round(record: &Value, round: usize) -> Vec<usize> {
    let start =
        |&index: &usize| first_tries(&record.list("cases")[index])[round].number("start_seconds");
    let mut order: Vec<_> = (0..record.list("cases").len()).collect();
    order.sort_by(|a, b| start(a).total_cmp(&start(b)));
    order
}

#[test]
fn lists_multiply_and_the_first_values_are_the_baseline() {
    let record = iotoll("run --engine null --bs 8k,512 --threads 2,1 --time 20ms").quick().record();
    let pairs: Vec<_> =
        settings(&record, "block_bytes").into_iter().zip(settings(&record, "threads")).collect();
    assert_eq!(pairs[0], (&json!(8192), &json!(2)));
    assert_eq!((pairs.len(), pairs.iter().collect::<HashSet<_>>().len()), (4, 4));
    let labels: HashSet<_> = record.list("cases").iter().map(|case| case.text("label")).collect();
    assert_eq!(labels.len(), 4);
    assert!(record.list("comparisons").iter().any(|comparison| comparison["baseline"] == 0));
}

#[test]
fn the_block_size_defaults_by_pattern() {
    let record =
        iotoll("run --engine null --pattern SEQ,Random,zipf:1.2 --time 20ms").quick().record();
    assert_eq!(settings(&record, "block_bytes"), [MIB, 4096, 4096]);
}

#[test]
fn an_impossible_combination_in_a_list_is_a_skipped_row_with_its_reason() {
    let dir = Dir::temporary();
    let path = dir.join("record.json");
    let outcome =
        run_on(&dir.file("file", MIB), "--engine sync --depth 1,8 --json").arg(&path).exits(0);
    let record = iotoll("report").arg(&path).record();
    assert_eq!([record.text("cases.0.status"), record.text("cases.1.status")], ["done", "skipped"]);
    assert!(
        record.text("cases.1.reason").contains("depth") && record.list("cases.1.trials").is_empty()
    );
    outcome.prints(record.text("cases.1.reason"));
    assert_eq!(record["complete"], true);
}

#[test]
fn a_list_in_which_nothing_can_work_is_an_error() {
    let dir = Dir::temporary();
    run_on(&dir.file("file", MIB), "--engine sync --depth 4,8").exits(2).complains("depth");
}

#[test]
fn rounds_are_whole_shuffled_by_the_seed_and_keep_a_chain_in_order() {
    let run = || {
        iotoll("run --engine null --op write,read --bs 4k,8k,16k --time 2ms --trials 5 --seed 7")
            .quick()
            .record()
    };
    let orders =
        |record: &Value| (0..5).map(|round| order_in_round(record, round)).collect::<Vec<_>>();
    let record = run();
    assert!(orders(&record).iter().collect::<HashSet<_>>().len() > 1);
    assert_eq!(orders(&record), orders(&run()));

    let (ops, sizes) = (settings(&record, "op"), settings(&record, "block_bytes"));
    for chain in orders(&record).concat().chunks(2) {
        assert_eq!([ops[chain[0]], ops[chain[1]]], ["write", "read"]);
        assert_eq!(sizes[chain[0]], sizes[chain[1]]);
    }
    let mut trials: Vec<_> = record.list("cases").iter().flat_map(first_tries).collect();
    trials.sort_by(|a, b| a.number("start_seconds").total_cmp(&b.number("start_seconds")));
    assert!(trials.is_sorted_by_key(|trial| trial.count("round")));
}

#[test]
fn the_warm_up_is_recorded_but_left_out_of_the_summary() {
    let record = iotoll("run --engine null --warmup 50ms --trials 3 --time 20ms").record();
    let case = record.at("cases.0");
    let roles: Vec<_> = case.list("trials").iter().map(|trial| trial.text("role")).collect();
    assert_eq!(roles, ["warmup", "measure", "measure", "measure"]);
    assert_eq!(
        case.count("summary.read.ios"),
        case.measured_trials().iter().map(|t| t.count("ios")).sum::<u64>()
    );
}

#[test]
fn a_label_names_the_run() {
    iotoll("run --engine null --label after-the-upgrade")
        .quick()
        .exits(0)
        .prints("after-the-upgrade");
}

#[test]
fn a_dry_run_shows_every_case_and_measures_none() {
    let outcome = iotoll("run --engine null --bs 4k,2m --time 1h --dry-run").exits(0);
    outcome.prints("4 KiB").prints("2 MiB");
}

#[test]
fn several_targets_are_compared_or_run_together() {
    let dir = Dir::temporary();
    let (first, second) = (dir.file("first", MIB), dir.file("second", MIB));
    let apart = run_on(&first, "").arg(&second).record();
    let paths = settings(&apart, "target.path");
    assert!(
        paths[0].as_str().unwrap().ends_with("first")
            && paths[1].as_str().unwrap().ends_with("second")
    );

    let together = run_on(&first, "--together --bs 64k --bytes 1m").arg(&second).record();
    assert_eq!((together.list("cases").len(), together.list("cases.0.workloads").len()), (1, 2));
    let summary = together.at("cases.0.summary");
    let bytes = ["workloads.0.bytes", "workloads.1.bytes", "bytes"].map(|path| summary.count(path));
    assert_eq!(bytes, [MIB, MIB, 2 * MIB]);
}

#[test]
#[ignore = "needs root and FUSE"]
fn together_means_at_the_same_time() {
    let [first, second] = [(); 2].map(|()| FuseDevice::sized(MIB).mount());
    let mut running =
        run_on(first.file(), "--together --rate 200iops --time 10min").arg(second.file()).spawn();
    running.wait_until("both are being read", || {
        [&first, &second].iter().all(|d| d.requests(Op::Read).len() > 10)
    });
}
