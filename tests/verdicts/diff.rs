use std::fs;

use serde_json::Value;

use crate::support::MIB;
use crate::support::files::{Dir, assert_untouched};
use crate::support::fuse::{Fault, FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::run::{Iotoll, iotoll, run_on};

fn diff(dir: &Dir, words: &str) -> Iotoll {
    iotoll("diff").words(words).in_directory(dir.path())
}

/// Saves `record` as if every trial had taken `seconds` for a thousand requests.
fn save_timed(dir: &Dir, name: &str, record: &Value, seconds: f64) {
    let mut record = record.clone();
    for case in record["cases"].as_array_mut().unwrap() {
        for trial in case["trials"].as_array_mut().unwrap() {
            (trial["ios"], trial["bytes"]) = (1000.into(), 4_096_000.into());
            trial["wall_seconds"] = seconds.into();
        }
    }
    let path = dir.join(name);
    fs::create_dir_all(std::path::Path::new(&path).parent().unwrap()).unwrap();
    fs::write(path, record.to_string()).unwrap();
}

#[test]
fn the_gate_passes_doubts_and_fails() {
    let dir = Dir::temporary();
    let mut record = run_on(&dir.file("data", MIB), "--bs 4k").record();
    for (name, seconds) in [("a", 0.99), ("b", 1.0), ("c", 1.01)] {
        save_timed(&dir, &format!("old/{name}.json"), &record, seconds);
    }
    record["host"]["kernel"] = "9.9.9".into();
    for (name, seconds) in [("a", 1.24), ("b", 1.25), ("c", 1.26), ("d", 1.25)] {
        save_timed(&dir, &format!("new/{name}.json"), &record, seconds);
    }
    fs::write(dir.join("new/README"), "not a record").unwrap();

    let gate = |words| diff(&dir, words).words("--fail-on 10% --metrics rate");
    gate("old new").exits(4).prints("0.80x").prints("is 20% worse (rate").prints("→ 9.9.9");
    gate("new old").exits(0).prints("Pass: no figure is more than 10% worse");
    gate("old/b.json new/b.json")
        .exits(5)
        .prints("allowance of 50%")
        .prints("20% worse (rate 3.28 MB/s against 4.10 MB/s) so far");
    gate("old/b.json old/c.json").exits(0).prints("Unsure, which does not fail");
    gate("old/b.json old/c.json --strict").exits(5).prints("up to 34% worse").prints("in turns");
    gate("old new").exits(4).prints("corrected for 1 comparison");
    gate("old/b.json new/b.json --allowance 5%").exits(4).prints("allowance of 5%");
    diff(&dir, "old new --fail-on 10% --metrics cpu,p99").exits(0);
    diff(&dir, "old new --markdown -").exits(0).prints("| seq read 4k | rate |");

    let result = gate("old new --json -").exits(4).json();
    let rate = result.at("comparisons.0");
    assert_eq!((rate.text("metric"), rate.text("verdict")), ("bytes_per_second", "lower"));
    assert!((rate.number("ratio.mean") - 0.8).abs() < 1e-4 && rate.number("ratio.high") < 0.9);
    assert_eq!((result.count("cases.0.new_records"), result.text("gate")), (4, "fail"));
    assert_eq!(result.text("differences.0.name"), "kernel");
}

#[test]
fn paths_labels_seeds_and_sizes_do_not_matter_and_strays_are_listed() {
    let dir = Dir::temporary();
    let save = |target: &str, words| run_on(target, words).in_directory(dir.path()).exits(0);
    save(&dir.file("one", MIB), "--bs 4k,8k --seed 1 --label x --json old.json");
    save(&dir.file("two", 2 * MIB), "--bs 16k,4k --seed 2 --json new.json");
    save(&dir.join("two"), "--bs 4k --pattern random --json other.json");

    let result = diff(&dir, "old.json new.json").record();
    assert_eq!((result.list("cases").len(), result.text("cases.0.label")), (1, "4k"));
    diff(&dir, "old.json new.json").exits(0).prints("only in OLD 8k").prints("only in NEW 16k");
    diff(&dir, "old.json new.json --fail-on 100% --metrics rate")
        .exits(5)
        .prints("8k was skipped or is missing");
    diff(&dir, "old.json other.json").exits(2).complains("nothing in common");
    assert_untouched(&dir.join("old.json"), || diff(&dir, ". new.json --json old.json").exits(3));
}

#[test]
fn unusable_sides_are_named() {
    let (dir, empty) = (Dir::temporary(), Dir::temporary());
    let record = iotoll("run --engine null").quick().record().to_string();
    fs::write(dir.join("good.json"), &record).unwrap();
    fs::write(dir.join("torn.json"), &record[..record.len() / 2]).unwrap();
    diff(&dir, "good.json").arg(empty.path()).exits(2).complains("holds no records");
    diff(&dir, "good.json .").exits(2).complains("torn.json is a damaged record");
    diff(&dir, "gone.json good.json").exits(2).complains("cannot read gone.json");
    diff(&dir, "good.json good.json --metrics speed").exits(2).complains("rate, cpu, p99");
}

#[test]
fn watched_commands_are_compared_whatever_their_programs() {
    let dir = Dir::temporary();
    for words in ["a.json -- sleep 0.01", "b.json -- sleep 0.02", "c.json -- true"] {
        iotoll("watch --no-sync --json").words(words).in_directory(dir.path()).exits(0);
    }
    let result = diff(&dir, "a.json b.json").record();
    assert_eq!(result.text("comparisons.0.metric"), "wall_seconds");
    assert!(result.number("comparisons.0.new") >= 0.02);
    diff(&dir, "a.json c.json").exits(0).prints("sleep → true");
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_device_that_breaks_fails_the_gate() {
    let (dir, device) = (Dir::temporary(), FuseDevice::sized(MIB).mount());
    let save = |name| run_on(device.file(), "--bs 4k --json").arg(name).in_directory(dir.path());
    save("sound.json").exits(0);
    device.inject(Fault::Error { op: Op::Read, range: 0..MIB, errno: libc::EIO });
    save("broken.json").exits(1);

    diff(&dir, "sound.json broken.json --fail-on 10%").exits(4).prints("failed in NEW");
    diff(&dir, "sound.json broken.json").exits(2).prints("Input/output error");
}
