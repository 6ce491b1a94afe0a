//! Readers that have gone, never come, or cannot take the output.

use std::fs;

use rustix::process::Signal;

use crate::commands::{MEASURING, RECORD, briefly, for_all};
use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::{FuseDevice, Op};
use crate::support::run::{Iotoll, iotoll};

fn named_pipe(dir: &Dir) -> String {
    let path = dir.join("pipe");
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, 0o600.into()).unwrap();
    path
}

/// Descriptor 4 is a pipe whose reader has gone, for `redirections` to use.
fn with_closed_pipe(command: Iotoll, redirections: &str, dir: &Dir) -> Iotoll {
    let pipe = named_pipe(dir);
    let script = format!("exec 3<>'{pipe}' 4>'{pipe}' 3<&-; exec \"$0\" \"$@\" {redirections}");
    command.under(&["sh", "-c", &script])
}

fn those_that_only_print() -> [Iotoll; 5] {
    let (report, diff) = (iotoll("report").arg(RECORD), iotoll("diff").arg(RECORD).arg(RECORD));
    [report, diff, iotoll("inspect"), iotoll("restore"), iotoll("watch --interval 50ms")]
}

#[test]
fn a_closed_pipe_ends_every_command_quietly_and_spares_its_files() {
    for_all(&those_that_only_print(), |command| {
        let dir = Dir::temporary();
        assert_eq!(with_closed_pipe(command.clone(), ">&4", &dir).exits(0).stderr, "");
    });
    for_all(&MEASURING, |command| {
        let dir = Dir::temporary();
        let (file, record) = (dir.file("file", 4 * MIB), dir.join("record.json"));
        let command = briefly(command, &file).arg("--json").arg(&record);
        with_closed_pipe(command, ">&4 2>&4", &dir).exits(0);
        iotoll("report").arg(&record).exits(0);
    });
}

#[test]
fn an_error_keeps_its_status_with_no_one_to_tell() {
    let dir = Dir::temporary();
    with_closed_pipe(iotoll("run").arg(&dir.join("missing")), "2>&4", &dir).exits(2);
}

#[test]
#[ignore = "needs root and FUSE"]
fn an_interrupted_map_survives_having_no_one_to_tell_how_to_carry_on() {
    let (dir, device) = (Dir::temporary(), FuseDevice::sized(1024 * MIB).rate(4e6).mount());
    let command = iotoll("zones --full --bs 64k --json -").arg(device.file());
    let mut running = with_closed_pipe(command, "2>&4", &dir).spawn();
    running.wait_until("it reads", || device.requests(Op::Read).len() > 4);
    running.signal(Signal::INT);
    assert!(running.exits(130).json()["cases"][0]["map"]["carry_on"].is_string());
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    for_all(&those_that_only_print(), |command| {
        let full = command.clone().under(&["sh", "-c", "exec \"$0\" \"$@\" >/dev/full"]);
        full.exits(1).complains("standard output");
    });
}

#[test]
fn a_named_pipe_is_waited_for_until_a_reader_or_a_signal_comes() {
    for_all(&[true, false], |&reads| {
        let dir = Dir::temporary();
        let (pipe, record) = (named_pipe(&dir), dir.join("record.json"));
        let command = iotoll("run --engine null --json").arg(&record).arg("--csv").arg(&pipe);
        let mut running = command.quick().spawn();
        running.wait_until("the record is saved", || fs::exists(&record).unwrap());
        if reads {
            assert!(fs::read_to_string(&pipe).unwrap().contains("iops"));
            running.exits(0);
        } else {
            running.signal(Signal::TERM);
            running.exits(143).complains("nothing is reading it").prints("IOPS");
        }
    });
}

#[test]
fn diff_passes_over_a_pipe_among_the_records() {
    let dir = Dir::temporary();
    fs::copy(RECORD, dir.join("record.json")).unwrap();
    fs::rename(named_pipe(&dir), dir.join("pipe.json")).unwrap();
    iotoll("diff").arg(dir.path()).arg(dir.path()).exits(0);
}
