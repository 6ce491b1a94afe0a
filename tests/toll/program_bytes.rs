//! The bytes that `watch` gives for a program: its own, or none.

use std::fs;

use crate::attach::{Server, attach};
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::neighbours::Neighbour;
use crate::support::run::iotoll;
use crate::support::watch::{saved, watch};
use crate::support::{MIB, tool, wait_until};

const PYTHON: &str = "/usr/bin/python3 -ISc";

#[test]
#[ignore = "needs root, XFS and Python"]
fn small_overwrites_come_to_no_more_than_the_device_took() {
    let (dir, mount, _reader) = (Dir::temporary(), Mount::xfs(), Neighbour::Io.start());
    let file = mount.dir().join("file");
    // Large writes leave the file in large pieces of the page cache.
    tool("dd", &["if=/dev/zero", &format!("of={file}"), "bs=4M", "count=2", "conv=fsync"]);
    let script = format!(
        "{PYTHON} 'import os; f = os.open(\"{file}\", os.O_WRONLY)\n\
         for _ in range(200): os.pwrite(f, bytes(100), 0); os.fdatasync(f)'"
    );
    let command = watch(&dir, "--require rate>1GB/s", &script);
    let (_, counters) = mount.device().counting(|| command.exits(4));
    let record = saved(&dir);
    let summary = record.at("cases.0.summary");
    let bytes = summary.number("written_bytes_per_run.mean") as u64;
    assert!(
        (200 * 4096..=counters.write_bytes).contains(&bytes),
        "{bytes} of {}",
        counters.write_bytes
    );
    assert!((200.0..=410.0).contains(&summary.number("flushes_per_run.mean")));
    assert!((200..=counters.write_bytes / 512).contains(&summary.count("ios")), "{summary}");
}

#[test]
#[ignore = "needs root and loop devices"]
fn another_users_program_has_no_bytes_and_meets_no_condition_on_them() {
    let (_reader, sleeper) = (Neighbour::Io.start(), Server::start("exec sleep 60"));
    let command =
        iotoll("watch --time 200ms --json - --require rate>1kB/s --pid").arg(&sleeper.pid());
    let record = command.unprivileged().exits(4).json();
    assert_eq!(record.at("cases.0").left_out("bytes").unwrap()["cause"], "hidden");
    assert!(record.at("cases.0.summary")["bytes_per_second"].is_null());
}

#[test]
#[ignore = "needs root and loop devices"]
fn what_a_process_writes_just_before_it_is_reaped_counts() {
    let (dir, mount) = (Dir::temporary(), Mount::ext4(64 * MIB));
    let (pid, go) = (dir.join("pid"), dir.join("go"));
    tool("mkfifo", &[&go]);
    let dd = format!("dd if=/dev/zero of={}/file bs=4M count=4 status=none", mount.path());
    // The wrapper ends with it, and passes its account on.
    let _parent = Server::start(&format!(
        "timeout 60 sh -c 'echo $$ > {pid}; read _ < {go}; exec {dd}'; exec sleep 60"
    ));
    wait_until("it runs", || fs::read_to_string(&pid).is_ok_and(|text| text.ends_with('\n')));
    let command =
        iotoll("watch --interval 100ms --json").arg(&dir.join("record.json")).arg("--pid");
    let running = attach(command.arg(fs::read_to_string(&pid).unwrap().trim()), &dir.join("shown"));
    fs::write(&go, "\n").unwrap();
    running.exits(0);
    let bytes = saved(&dir).count("cases.0.summary.bytes");
    assert!((16 * MIB..17 * MIB).contains(&bytes), "{bytes}");
}

#[test]
#[ignore = "needs root, loop devices and Python"]
fn children_that_leave_no_account_leave_no_figure_for_bytes() {
    let (dir, mount) = (Dir::temporary(), Mount::ext4(64 * MIB));
    let script = format!(
        "{PYTHON} 'import os, signal, time; signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n\
         for n in range(4):\n    if os.fork() == 0:\n        \
         time.sleep(0.15); open(f\"{}/{{n}}\", \"wb\").write(bytes(4 << 20)); os._exit(0)\n    \
         time.sleep(0.25)'",
        mount.path()
    );
    let server = Server::start(&format!("exec {script}"));
    let attached = iotoll("watch --pid").arg(&server.pid()).record();
    watch(&dir, "", &script).exits(0).complains("SIGCHLD");
    for record in [attached, saved(&dir)] {
        assert_eq!(record.at("cases.0").left_out("bytes").unwrap()["cause"], "unaccounted_exits");
        assert!(record.at("cases.0.summary")["bytes"].is_null());
    }
}
