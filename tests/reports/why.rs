//! What the reports make of sampled stacks.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::samples::{self, HOSTILE, render};
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::iotoll;

/// Each case used a quarter of a core: for copying, for `function`, and in user space.
fn sampled(function: &str, samples: [[u64; 3]; 2]) -> Value {
    let mut record = samples::pair();
    record["settings"]["why"] = true.into();
    for (index, [copying, other, user]) in samples.into_iter().enumerate() {
        let stacks = json!([[0, [], user], [0, [0, 1], copying], [1, [2], other]]);
        record["cases"][index]["profiles"] = json!([{
            "functions": ["filemap_read", "_copy_to_iter", function],
            "tasks": [{"kind": "own", "stacks": stacks}],
        }]);
    }
    record
}

#[test]
fn a_comparison_and_a_diff_say_where_the_time_went() {
    let old = sampled("xas_load", [[6000, 3000, 1000], [0, 7000, 3000]]);
    let report = render("--markdown", &[&old]);
    assert!(report.contains("direct costs 16.7 µs more per I/O than buffered: 15.0 µs copying, 1.67 µs in the page cache."), "{report}");

    let mut new = old.clone();
    new["cases"][1]["profiles"][0]["tasks"][0]["stacks"][1][2] = 10_000.into();
    for trial in new["cases"][1]["trials"].as_array_mut().unwrap() {
        trial["hosts"][0]["cpu"]["own"]["system_ns"] = 450_000_000.into();
    }
    let dir = Dir::temporary();
    let [old, new] = [("old", old), ("new", new)].map(|(name, record)| {
        std::fs::write(dir.join(name), record.to_string()).unwrap();
        dir.join(name)
    });
    let outcome = iotoll("diff").arg(&old).arg(&new).exits(0);
    outcome
        .prints("NEW costs 8.33 µs more per I/O than OLD: 8.33 µs copying.")
        .prints("_copy_to_iter");
    assert!(!outcome.stdout.contains("Why direct"), "{outcome}");
}

#[test]
fn folded_stacks_add_up_to_the_toll_and_keep_one_to_a_line() {
    let folded = render("--folded", &[&sampled("a;b\nc", [[6, 3, 1], [0, 1, 1]])]);
    let direct: Vec<_> =
        folded.lines().filter_map(|line| line.strip_prefix("direct;iotoll;")).collect();
    assert_eq!(
        direct,
        ["[user space] 50000", "filemap_read;_copy_to_iter 300000", "filemap_read;a,b\\nc 150000"]
    );
}

#[test]
fn what_the_sampling_missed_is_a_finding() {
    let clean = sampled("xas_load", [[60, 30, 10]; 2]);
    let has = |record: &Value, code| {
        let dir = Dir::temporary();
        samples::report(&dir, &[record]).record().has_finding(code)
    };
    for (field, value, code) in [
        ("functions", json!(["[unknown]"]), "hidden-symbols"),
        ("throttles", json!(3), "sampling-throttled"),
        ("lost_samples", json!(20), "lost-samples"),
    ] {
        let mut record = clean.clone();
        record["cases"][0]["profiles"][0][field] = value;
        assert!(has(&record, code) && !has(&clean, code), "{code}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_flame_graph_zooms_and_searches_and_names_stay_text() {
    let mut browser = Browser::start();
    browser.open(&render("--html", &[&sampled(HOSTILE[0], [[6, 3, 1], [0, 1, 1]])]));
    browser.evaluate(
        "var box = (name) => [...document.querySelectorAll('.flame button')].find((one) => one.textContent == name)",
    );
    assert_eq!(browser.evaluate("box('_copy_to_iter').style.width"), "60%");
    assert_eq!(browser.evaluate(&format!("box({}).style.width", json!(HOSTILE[0]))), "30%");
    assert_eq!(
        browser.evaluate("box('_copy_to_iter').click(); box('_copy_to_iter').style.width"),
        "100%"
    );
    let search = "var input = document.getElementById('flame-search'); input.value = 'FILEMAP';
        input.dispatchEvent(new Event('input')); document.querySelector('.matched').textContent";
    assert_eq!(browser.evaluate(search), "90.0% matches");
    assert_eq!(browser.disturbances(), Vec::<Value>::new());
}
