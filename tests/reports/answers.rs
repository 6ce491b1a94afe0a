//! What each report opens with, and the charts that go with its question.

use serde_json::{Value, json};

use crate::samples::{self, case, record, render, texts_of};
use crate::support::files::Dir;
use crate::support::run::iotoll;

/// The bold lines between the title and the machine.
fn answer(record: &Value) -> String {
    let text = render("--markdown", &[record]).replace('\\', "").replace("&lt;", "<");
    let bold = text.lines().skip(1).filter(|line| !line.is_empty());
    let bold = bold.map_while(|line| line.strip_prefix("**")?.strip_suffix("**"));
    bold.collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_opens(record: &Value, start: &str) {
    let answer = answer(record);
    assert!(answer.starts_with(start), "{answer}");
}

fn trials(case: &mut Value) -> &mut Vec<Value> {
    case["trials"].as_array_mut().unwrap()
}

/// Each load is its IOPS, and its latency from the due time in milliseconds.
fn rates(loads: [(u64, u64); 3]) -> Value {
    record(loads.map(|(iops, ms)| {
        let rate = format!("{iops}iops");
        let mut case = case(&rate, json!({"rate": rate}), 4096, iops);
        case["paced_iops"] = json!(iops);
        for trial in trials(&mut case) {
            let ns = ms * 1_000_000;
            trial["hosts"][0]["workloads"][0]["latency_from_due"] =
                json!({"sum_ns": ns * iops, "max_ns": ns, "buckets": [[ns, iops]]});
        }
        case
    }))
}

#[test]
fn one_case_gives_its_figures_and_no_chart_of_one_point() {
    let one = record([case("direct", json!({}), 4096, 10_000)]);
    assert_opens(&one, "direct: 41.0 MB/s, for 0.250 cores of CPU.");
    let page = render("--html", &[&one]);
    assert!(page.contains("<h1>iotoll run on /mnt/data: 4 KiB random reads</h1>"));
    assert!(!page.contains("by case"));
}

#[test]
fn rivals_are_ranked_only_as_far_as_the_trials_allow() {
    assert_opens(&samples::pair(), "buffered is 3.0 times faster than direct (3.0 to 3.0).");
    let targets = [("a", 10_000), ("b", 10_100), ("c", 1000)];
    let mut close =
        record(targets.map(|(name, iops)| case(name, json!({"target": name}), 4096, iops)));
    trials(&mut close["cases"][1]).iter_mut().zip([2, 1]).for_each(|(t, n)| t["round"] = json!(n));
    assert_opens(&close, "b and a are the fastest, in no clear order.");
    let targets = [("a", 10_000), ("b", 1000), ("c", 5000)];
    let apart = record(targets.map(|(name, iops)| case(name, json!({"target": name}), 4096, iops)));
    assert_opens(&apart, "a is the fastest. Next is c, which is 2.0 times slower");
    let mut noisy = samples::pair();
    noisy["cases"][1]["trials"][1] = case("", json!({}), 4096, 9000)["trials"][1].clone();
    assert_opens(&noisy, "The trials cannot tell which is the fastest of buffered");
    let ops = record(["write", "read"].map(|op| case(op, json!({"op": op}), 4096, 1000)));
    assert_opens(&ops, "write: 4.10 MB/s");
}

#[test]
fn each_stream_is_ranked_and_drawn_in_its_own_unit() {
    let database = record([("a", 4000, 1000), ("b", 700, 9000)].map(|(name, commits, reads)| {
        let mut both = case(name, json!({"target": name}), 4096, reads);
        let mut log = case(name, json!({}), 4096, commits);
        both["workloads"][0]["name"] = json!("pages");
        for (field, value) in [("name", "log"), ("op", "write"), ("flush", "1")] {
            log["workloads"][0][field] = json!(value);
        }
        both["workloads"].as_array_mut().unwrap().push(log["workloads"][0].take());
        for (trial, logged) in trials(&mut both).iter_mut().zip(trials(&mut log)) {
            let stream = &logged["hosts"][0]["workloads"][0]["read"];
            let counters = json!({"write": stream, "flush": stream, "transfer_seconds": 1.0});
            trial["hosts"][0]["workloads"].as_array_mut().unwrap().push(counters);
        }
        both
    }));
    let answer = answer(&database);
    assert!(answer.starts_with("pages: b is 9.0 times faster than a"), "{answer}");
    assert!(answer.contains("log: b is 5.7 times slower than a"), "{answer}");
    assert!(texts_of(&render("--svg", &[&database])).contains(&"log: commits/s".to_owned()));
}

#[test]
fn a_sweep_of_rates_gives_the_turn_in_the_charts_own_p99_and_compares_no_speeds() {
    let rising = rates([(1000, 9), (3000, 10), (9000, 75)]);
    assert_opens(&rising, "Latency turns up at 9.00k IOPS: p99 is 75.0 ms there, against 9.00 ms");
    let page = render("--html", &[&rising]);
    assert!(page.contains("p99 from due: 75.0 ms") && !page.contains("higher speed"));
    assert!(!page.contains("fastest") && !page.contains("x higher"));
    assert_opens(&rates([(1000, 9), (3000, 75), (9000, 10)]), "Latency does not turn up");
}

#[test]
fn a_bound_on_latency_gives_the_iops_within_it_and_what_breaks_it() {
    let mut search =
        record([(8, 9800, 200_000), (16, 12_000, 900_000)].map(|(depth, iops, ns)| {
            let mut case = case(&format!("deep {depth}"), json!({}), 4096, iops);
            case["workloads"][0]["depth"] = json!(depth);
            for trial in trials(&mut case) {
                trial["hosts"][0]["workloads"][0]["read"]["latency"] =
                    json!({"sum_ns": ns * iops, "max_ns": ns, "buckets": [[ns, iops]]});
            }
            case
        }));
    search["tuning"] = json!({"candidates": 2, "max_p99_ns": 300e3});
    assert_opens(
        &search,
        "9.80k IOPS (40.1 MB/s) with p99 under 300 µs, from deep 8; deep 16 breaks it",
    );
    assert!(texts_of(&render("--svg", &[&search])).contains(&"the bound, 300 µs".to_owned()));
    search["tuning"]["max_p99_ns"] = json!(100e3);
    assert!(render("--html", &[&search]).contains("failure\"><p>Out of reach"));
}

#[test]
fn failures_come_first_and_look_the_part() {
    let mut failed = samples::pair();
    failed["cases"][0]["status"] = json!("failed");
    failed["cases"][0]["reason"] = json!("a block is wrong");
    failed["cases"][0]["failure"] = json!({"kind": "corrupt"});
    failed["settings"]["require"] = json!(["p99<1us"]);
    let answer = answer(&failed);
    assert!(answer.starts_with("direct failed verification: a block is wrong.\np99<1"), "{answer}");
    assert!(!answer.contains("fastest"), "{answer}");
    let page = render("--html", &[&failed]);
    let first_lines = page.split_once("<div class=\"lines ").unwrap().1;
    assert!(first_lines.starts_with("failure\"><p>direct failed"), "{first_lines}");
}

#[test]
fn a_diff_opens_with_what_changed() {
    let (dir, mut slower) = (Dir::temporary(), samples::pair());
    slower["cases"][0] = case("direct", json!({"mode": "direct"}), 4096, 1000);
    std::fs::write(dir.join("a"), samples::pair().to_string()).unwrap();
    std::fs::write(dir.join("b"), slower.to_string()).unwrap();
    iotoll("diff a b").in_directory(dir.path()).exits(0).prints("to b\nNEW is worse in");
    iotoll("diff b a").in_directory(dir.path()).exits(0).prints("to a\nNEW is better in");
}
