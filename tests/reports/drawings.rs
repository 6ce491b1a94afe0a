//! `--svg` and `--gnuplot`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::samples::{self, HOSTILE, render, texts_of};
use crate::support::files::{Dir, names_in};

#[track_caller]
fn assert_says(records: &[&Value], words: &[&str]) {
    let texts = texts_of(&render("--svg", records));
    for word in words {
        assert!(texts.iter().any(|text| text == word), "no {word:?} in {texts:?}");
    }
}

#[test]
fn the_slide_is_the_chart_that_suits_the_record() {
    assert_says(
        &[&samples::pair()],
        &["Speed and CPU by case", "41.0 MB/s", "123 MB/s", "CPU per GiB"],
    );
    let by_block_size = "Speed, CPU and latency by block size";
    assert_says(&[&samples::forty()], &[by_block_size, "256k", "uring-sqpoll buffered"]);
    assert_says(
        &[&samples::map(40)],
        &["Speed by position", "read", "write", "bad range", "2 GiB"],
    );
    assert_says(
        &[&samples::search()],
        &["p99 latency against IOPS", "the bound, 1.00 s", "best: fast"],
    );
    assert_says(&[&samples::barren()], &["Nothing was measured", "Skipped or failed: 2 cases."]);
    assert_says(&[&samples::with_zeros()], &["idle", "0 B/s", "4.10 GB/s"]);
    for (option, noun) in [("depth", "queue depth"), ("threads", "threads"), ("rate", "load")] {
        let sweep = samples::record([1, 8].map(|value| {
            let mut case =
                samples::case("x", json!({option: value.to_string()}), 4096, value * 1000);
            case["workloads"][0][option] = json!(value);
            case
        }));
        assert_says(&[&sweep], &[&format!("Speed, CPU and latency by {noun}")]);
    }
}

#[test]
fn bars_are_as_long_as_their_values() {
    let svg = render("--svg", &[&samples::pair()]);
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let bars = svg.descendants().filter(|node| node.has_tag_name("rect")).skip(1);
    let widths: Vec<f64> =
        bars.map(|bar| bar.attribute("width").unwrap().parse().unwrap()).collect();
    // Three times the speed, for the same cores.
    for (panel, ratio) in [3.0, 1.0 / 3.0, 1.0 / 3.0].into_iter().enumerate() {
        let drawn = widths[2 * panel + 1] / widths[2 * panel];
        assert!((drawn / ratio - 1.0).abs() < 0.03, "{widths:?}");
    }
}

#[test]
fn a_stacked_bar_adds_up_to_the_toll_though_noise_made_a_part_negative() {
    let record = fs::read_to_string("tests/fixtures/format-1/why.json").unwrap();
    let record: Value = serde_json::from_str(&record).unwrap();
    let figures = samples::report(&Dir::temporary(), &[&record]).record();
    let cpu = &figures["cases"][1]["summary"]["cpu"];
    assert!(cpu["parts"].as_array().unwrap().iter().any(|part| part["cores"].as_f64() < Some(0.0)));
    let toll = format!(">{:.2} s<", cpu["seconds_per_gib"]["mean"].as_f64().unwrap());
    let page = render("--html", &[&record]);
    let (_, chart) = page.split_once("Where the CPU went").unwrap();
    assert!(chart.split_once("</svg>").unwrap().0.contains(&toll), "{toll}");
}

#[test]
fn a_surveys_chart_gives_the_latency_of_a_commit_with_its_flush() {
    let mut survey = samples::pair();
    survey["settings"]["subcommand"] = json!("survey");
    let case = &mut survey["cases"][0];
    case["workloads"][0]["op"] = json!("write");
    case["workloads"][0]["flush"] = json!("1");
    for trial in case["trials"].as_array_mut().unwrap() {
        let counters = &mut trial["hosts"][0]["workloads"][0];
        let writes = counters["read"].take();
        let (ios, ns) = (writes["ios"].as_u64().unwrap(), 7_000_000);
        let commits = json!({"sum_ns": ns * ios, "max_ns": ns, "buckets": [[ns, ios]]});
        *counters = json!({
            "write": writes, "flush": writes, "commit_latency": commits, "transfer_seconds": 1.0,
        });
    }
    assert_says(&[&survey], &["7.00 ms"]);
}

#[test]
fn several_records_share_a_chart() {
    let mut labelled = samples::pair();
    labelled["settings"]["label"] = json!("after");
    assert_says(&[&samples::pair(), &labelled], &["direct, record 1", "direct, after"]);
}

#[test]
fn a_long_map_stays_small_and_keeps_its_one_slow_spot() {
    let mut record = samples::map(20_000);
    record["cases"][0]["map"]["points"][777]["seconds"] = json!(8.0);
    let script = render("--gnuplot", &[&record]);
    assert!(script.len() < 300_000, "{} bytes", script.len());
    // The spot, at 0.131072 MB/s, is there once as a sample and once as an outlier.
    assert_eq!(script.lines().filter(|line| line.contains(" 0.131072 ")).count(), 2);
    assert!(script.contains("'outlier'"));
}

#[test]
fn labels_stay_text_in_svg() {
    assert_says(
        &[&samples::hostile()],
        &[HOSTILE[0], HOSTILE[3], HOSTILE[4], HOSTILE[5], HOSTILE[6]],
    );
}

#[test]
#[ignore = "needs gnuplot"]
fn gnuplot_draws_every_chart_and_runs_no_label() {
    let mut hostile_sweep = samples::forty();
    for (case, text) in hostile_sweep["cases"].as_array_mut().unwrap().iter_mut().zip(HOSTILE) {
        case["variant"]["bs"] = json!(text);
    }
    for record in samples::made_up().iter().chain([&hostile_sweep]) {
        let dir = Dir::temporary();
        fs::write(dir.join("chart.gp"), render("--gnuplot", &[record])).unwrap();
        let mut gnuplot = Command::new("gnuplot");
        let output =
            gnuplot.arg("chart.gp").current_dir(dir.path()).env_remove("DISPLAY").output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(output.status.success());
        assert_eq!(names_in(dir.path()), ["chart.gp", "chart.gp.svg"]);

        let theirs = texts_of(&fs::read_to_string(dir.join("chart.gp.svg")).unwrap());
        let title = &texts_of(&render("--svg", &[record]))[0];
        assert!(theirs.contains(title), "no {title:?} in {theirs:?}");
        if *record == samples::hostile() {
            for label in [0, 1, 3, 4, 5, 6].map(|index| HOSTILE[index]) {
                let is_label = |text: &String| text.replace('\u{200b}', "") == label;
                assert!(theirs.iter().any(is_label), "no {label:?} in {theirs:?}");
            }
        }
    }
}

#[test]
fn a_script_holds_its_data_in_the_unit_of_its_axis() {
    let script = render("--gnuplot", &[&samples::pair()]);
    assert!(script.contains("set xlabel 'rate (MB/s)'"), "{script}");
    assert!(script.contains("\n0.0 40.96 ") && script.contains("\n1.0 122.88 "), "{script}");
}
