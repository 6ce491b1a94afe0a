//! How `iotoll watch` treats its command. `tests/toll` has its figures.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::iotoll;
use crate::support::watch::{saved, watch};

#[test]
fn input_output_and_exit_status_belong_to_the_command() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_iotoll"));
    command.args(["watch", "--no-sync", "--", "sh", "-c", "tr a-z A-Z; echo grumble >&2; exit 7"]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"hello").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"HELLO"[..]));
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.starts_with("grumble\n") && stderr.contains("exited with status 7"), "{stderr}");
}

#[test]
fn what_cannot_work_is_refused_as_a_shell_would() {
    iotoll("watch --no-sync -- /no/such/program").exits(127).complains("/no/such/program");
    iotoll("watch --no-sync -- /etc/passwd").exits(126);
    iotoll("watch --json - -- true").exits(2).complains("owns standard output");
}

#[test]
fn the_record_keeps_only_the_programs_name() {
    let dir = Dir::temporary();
    watch(&dir, "--no-sync", ": --password=hunter2").exits(0);
    let record = saved(&dir);
    assert!(!record.to_string().contains("hunter2") && !record.to_string().contains("/bin/sh"));
    assert_eq!((record.text("cases.0.label"), record.text("cases.0.status")), ("sh", "done"));
}

#[test]
fn trials_repeat_the_command_until_it_fails() {
    let dir = Dir::temporary();
    let runs = dir.join("runs");
    watch(&dir, "--no-sync --trials 3", &format!("echo >> {runs}")).exits(0);
    assert_eq!(
        (std::fs::read(&runs).unwrap().len(), saved(&dir).list("cases.0.trials").len()),
        (3, 3)
    );
    watch(&dir, "--no-sync --trials 3", &format!("echo >> {runs}; exit 9")).exits(9);
    assert_eq!(
        (std::fs::read(&runs).unwrap().len(), saved(&dir).text("cases.0.status")),
        (4, "failed")
    );
}

#[test]
fn each_run_gets_the_same_input_or_there_is_no_second_run() {
    let dir = Dir::temporary();
    let (input, copy) = (dir.file("input", 1000), dir.join("copy"));
    let watch = format!(
        "{} watch --no-sync --trials 3 -- sh -c 'cat > {copy}'",
        env!("CARGO_BIN_EXE_iotoll")
    );
    for (line, status) in [(format!("{watch} < {input}"), 0), (format!("cat {input} | {watch}"), 2)]
    {
        let output = Command::new("sh").args(["-c", &line]).output().unwrap();
        assert_eq!(
            output.status.code(),
            Some(status),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        assert_eq!(std::fs::read(&copy).unwrap(), std::fs::read(&input).unwrap());
    }
}

#[test]
fn signals_reach_the_command() {
    for (signal, trap, status) in [
        (Signal::TERM, "", 143),
        (Signal::TERM, "trap 'exit 42' TERM;", 42),
        (Signal::USR1, "trap 'exit 0' USR1;", 0),
    ] {
        let dir = Dir::temporary();
        let ready = dir.join("ready");
        let mut running =
            watch(&dir, "--no-sync", &format!("{trap} : > {ready}; while :; do sleep 0.05; done"))
                .spawn();
        running.wait_until("the command runs", || Path::new(&ready).exists());
        running.signal(signal);
        running.exits(status);
        assert_eq!(saved(&dir).list("cases.0.trials").len(), 1);
    }
}

#[test]
fn the_live_view_ends_quietly_when_its_reader_does() {
    let pipeline = format!("{} watch --interval 50ms | head -n 1", env!("CARGO_BIN_EXE_iotoll"));
    let output = Command::new("sh").args(["-c", &pipeline]).output().unwrap();
    assert_eq!(
        (output.stdout.iter().filter(|byte| **byte == b'\n').count(), &output.stderr[..]),
        (1, &b""[..])
    );
}
