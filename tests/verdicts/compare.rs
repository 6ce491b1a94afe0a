//! `iotoll compare`: what it runs, in which order, and what it leaves behind.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll};

/// Each of `texts` is one argument. A flush would wait for what other tests have written.
pub fn compare(dir: &Dir, options: &str, texts: &[&str]) -> Iotoll {
    let command = iotoll("compare --no-sync").words(options).in_directory(dir.path());
    texts.iter().fold(command, |command, text| command.arg(text))
}

fn log(dir: &Dir) -> String {
    fs::read_to_string(dir.join("log")).unwrap().replace('\n', "")
}

fn labels(record: &Value) -> Vec<&str> {
    record.list("cases").iter().map(|case| case.text("label")).collect()
}

#[test]
fn hooks_surround_shuffled_rounds() {
    let dir = Dir::temporary();
    let hooks = ["-s", "echo '<' >>log", "-p", "echo . >>log", "-c", "echo '>' >>log"];
    compare(&dir, "-L x a,b --runs 8 --warmup 2 --seed 1", &hooks).arg("echo {x} >>log").exits(0);
    let log = log(&dir);
    let rounds = log.strip_prefix("<.a.a.b.b").and_then(|log| log.strip_suffix('>')).unwrap();
    let count = |order: &str| {
        rounds.as_bytes().chunks(4).filter(|round| *round == order.as_bytes()).count()
    };
    assert!(count(".a.b") > 0 && count(".b.a") > 0, "{log}");
    assert_eq!((count(".a.b") + count(".b.a"), rounds.len()), (8, 32), "{log}");
}

#[test]
fn each_case_runs_on_its_own_setup() {
    let dir = Dir::temporary();
    let setup = ["-s", "mkdir in-use && echo {n} >in", "-c", "rmdir in-use"];
    compare(&dir, "-L n 1,20 --runs 3", &setup).arg("cat in >>seen.{n}").exits(0);
    let seen = ["seen.1", "seen.20"].map(|name| fs::read_to_string(dir.join(name)).unwrap());
    assert_eq!(seen, ["1\n1\n1\n", "20\n20\n20\n"]);
    assert!(!Path::new(&dir.join("in-use")).exists());
}

#[test]
fn a_run_lasts_until_what_it_left_running_ends_or_the_comparison_stops() {
    let dir = Dir::temporary();
    let record = compare(&dir, "--runs 2", &["sleep 0.2 &"]).record();
    assert!(record.number("cases.0.summary.seconds_per_run.mean") >= 0.2);
    let cleanup = ["-c", "kill $(cat pid)", "sleep 60 & echo $! >pid"];
    let outcome = compare(&dir, "--json -", &cleanup).exits(1);
    assert!(outcome.complains("left sleep running").json().at("cases.0")["summary"].is_null());
}

#[test]
fn the_faster_command_is_named_and_preparation_is_off_the_clock_and_the_bill() {
    let dir = Dir::temporary();
    let burn = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; sleep 0.3";
    let command = compare(
        &dir,
        "-n slow -n quick --runs 4 --json r.json",
        &["-p", "true", "-p", burn, "sleep 0.3", "sleep 0.02"],
    );
    command.exits(0).prints("quick is ").prints(" times faster than slow");
    let record: Value = serde_json::from_slice(&fs::read(dir.join("r.json")).unwrap()).unwrap();
    assert!((0.02..0.2).contains(&record.number("cases.1.summary.seconds_per_run.mean")));
    let own_seconds = ["user", "system"]
        .map(|mode| record.number(&format!("cases.1.summary.cpu.{mode}_seconds")));
    assert!(own_seconds.iter().sum::<f64>() < 4.0 * 0.02);
    let first = record.at("comparisons.0");
    assert_eq!((first.text("metric"), first.text("verdict")), ("wall_seconds", "lower"));
}

#[test]
fn a_record_has_no_arguments_unless_asked() {
    let dir = Dir::temporary();
    dir.file("hunter2", MIB);
    let texts = ["--prepare=: hunter2", "-s: hunter2", "KEY=hunter2 /bin/true", "true hunter2"];
    let command = compare(&dir, "--runs 1 --cold hunter2", &texts);
    let record = command.clone().record();
    assert!(!record.to_string().contains("hunter2"), "{}", record["command"]);
    assert_eq!(labels(&record), ["true #1", "true #2"]);
    assert_eq!(labels(&command.arg("--keep-arguments").record()), texts[2..]);
}

#[test]
fn a_failure_stops_it_with_the_commands_output_and_cleans_up() {
    let dir = Dir::temporary();
    let texts = ["-c", "echo cleaned >log", "true", "echo said; echo grumbled >&2; exit 3"];
    let outcome = compare(&dir, "--json -", &texts).exits(1);
    outcome.complains("echo exited with status 3").complains("said grumbled");
    assert_eq!((outcome.json().text("cases.1.status"), &*log(&dir)), ("failed", "cleaned"));
    assert!(!outcome.stdout.contains("grumbled"));
    compare(&dir, "", &texts).exits(1).prints("echo cut short");

    let record = compare(&dir, "-i --runs 2", &texts).record();
    assert!(record.has_finding("command-failed") && record.count("cases.1.summary.trials") == 2);
    compare(&dir, "-i", &["-p", "echo why >&2; false", "true"])
        .exits(1)
        .complains("--prepare exited")
        .complains("why");
    compare(&dir, "", &["if then"]).exits(1).complains("syntax error");
    compare(&dir, "-N", &["no-such-program"]).exits(1).complains("no-such-program");
}

#[test]
fn a_setup_that_fails_is_not_cleaned_up() {
    let dir = Dir::temporary();
    let precious = dir.file("work", MIB);
    compare(&dir, "", &["-s", "mkdir work", "-c", "rm -r work", "true"]).exits(1);
    assert!(Path::new(&precious).exists());
}

#[test]
fn all_commands_print_to_the_same_kind_of_output_however_much_they_print() {
    let dir = Dir::temporary();
    assert!(!compare(&dir, "--runs 1", &["echo $((6 * 7))z"]).exits(0).stdout.contains("42z"));
    compare(&dir, "--runs 1 --show-output -N", &["echo 'a  $b' *"]).exits(0).prints("a $b *");
    let command = ["head -c {size} /dev/zero; readlink /proc/$$/fd/1 | cut -d: -f1 >>log"];
    let file = dir.join("out");
    for (option, kind) in [("", "pipe"), ("--output NULL", "/dev/null"), ("--output ./out", &file)]
    {
        compare(&dir, &format!("--runs 2 -L size 1,8M {option}"), &command).exits(0);
        assert_eq!(log(&dir), kind.repeat(4));
        fs::remove_file(dir.join("log")).unwrap();
    }
}

#[test]
fn an_interruption_ends_the_whole_tree_and_keeps_the_record() {
    let dir = Dir::temporary();
    let stubborn = "[ -e ran ] || exec touch ran; trap '' TERM INT; (setsid sleep 60 & echo $! >>pids); echo $$ >>pids; touch ready; sleep 60";
    let texts = ["-s", "sleep 60 & echo $! >pids", "-c", "echo cleaned >log", stubborn];
    let mut running = compare(&dir, "--json -", &texts).spawn();
    running.wait_until("the second run is under way", || Path::new(&dir.join("ready")).exists());
    running.signal(Signal::INT);
    let record = running.exits(130).json();
    assert_eq!(
        (record.count("cases.0.summary.trials"), &record["complete"], &*log(&dir)),
        (1, &false.into(), "cleaned")
    );
    let pids = fs::read_to_string(dir.join("pids")).unwrap();
    assert_eq!(pids.lines().filter(|pid| !Path::new("/proc").join(pid).exists()).count(), 3);
}

#[test]
fn cold_files_are_read_from_the_device_each_time_and_no_others_are_evicted() {
    let dir = Dir::temporary();
    fs::create_dir(dir.join("cold")).unwrap();
    dir.file("cold/data", 8 * MIB);
    dir.file("warm", 8 * MIB);
    let record = compare(
        &dir,
        "--cold cold --runs 2 --warmup 1",
        &["cat cold/data >/dev/null", "cat warm >/dev/null"],
    )
    .record();
    let [cold, warm] = [0, 1].map(|case| {
        record.number(&format!("cases.{case}.summary.read_bytes_per_run.mean")) / MIB as f64
    });
    assert!(
        (8.0..9.0).contains(&cold) && warm < 4.0 && !record.has_finding("not-cold"),
        "{cold} and {warm}"
    );
}

/// No file on tmpfs can be evicted, so following the link would be refused.
#[test]
#[ignore = "needs root, to mount tmpfs"]
fn a_link_among_cold_files_is_not_followed() {
    let (dir, memory) = (Dir::temporary(), Mount::tmpfs(8 * MIB));
    let pinned = memory.dir().file("data", MIB);
    fs::create_dir(dir.join("cold")).unwrap();
    dir.file("cold/data", 4096);
    std::os::unix::fs::symlink(&pinned, dir.join("cold/link")).unwrap();
    compare(&dir, "--runs 1 --cold", &["cold", "true"]).exits(0);
    compare(&dir, "--runs 1 --cold", &[&pinned, "true"]).exits(2);
}

#[test]
#[ignore = "needs root, to mount tmpfs and to become another user"]
fn files_in_memory_are_refused_and_an_eviction_that_cannot_be_checked_is_flagged() {
    let (dir, memory) = (Dir::public(), Mount::tmpfs(8 * MIB));
    let in_memory = compare(&dir, "--runs 1 --cold", &[&memory.dir().file("data", MIB), "true"]);
    for command in [in_memory.clone(), in_memory.unprivileged()] {
        command.exits(2).complains("is in memory").complains("move the files to a disk");
    }
    compare(&dir, "--runs 1 --cold", &[&dir.file("data", MIB), "true"])
        .unprivileged()
        .exits(0)
        .prints("may have stayed");
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    let dir = Dir::temporary();
    for (options, cause) in [
        ("-L Size 1,2", "no command uses the parameter Size"),
        ("-L size 1 -L size 2", "given twice"),
        ("-p a -p b -p c", "--prepare is given 3 times"),
        ("-n a -n b -n c", "-n is given 3 times"),
        ("--warmup 1.5", "whole runs"),
        ("--cold missing", "missing"),
        ("--output nul", "./nul"),
        ("--strict", "--fail-on"),
        ("--fail-on 10% --metrics p99", "no p99"),
        ("--show-output --json -", "standard output"),
    ] {
        compare(&dir, options, &["touch ran {size}", "touch ran"]).exits(2).complains(cause);
    }
    compare(&dir, "", &["touch ran", " "]).exits(2).complains("empty");
    compare(&dir, "--fail-on 10%", &["touch ran"]).exits(2).complains("only one case");
    assert!(!Path::new(&dir.join("ran")).exists());
}
