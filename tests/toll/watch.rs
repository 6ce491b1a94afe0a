//! The figures of `iotoll watch`, with a command and without.

use std::process::Command;

use rustix::process::Signal;

use crate::helpers::{BURN, billed};
use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::fuse::{BurningDaemon, FuseTree};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::neighbours::Neighbour;
use crate::support::run::iotoll;
use crate::support::watch::{saved, watch};

#[test]
#[ignore = "needs root and loop devices"]
fn what_a_command_leaves_running_counts() {
    let (dir, mount) = (Dir::temporary(), Mount::ext4(64 * MIB));
    let script = format!(
        "(sleep 0.2; dd if=/dev/zero of={}/file bs=1M count=8 status=none) &",
        mount.path()
    );
    watch(&dir, "", &script).exits(0);
    let record = saved(&dir);
    let figure = |name: &str| record.number(&format!("cases.0.summary.{name}.mean"));
    assert!(figure("seconds_per_run") > 0.2);
    assert_eq!((figure("written_bytes_per_run") / MIB as f64).floor(), 8.0);
}

#[test]
fn the_commands_own_time_is_the_shells_count_and_is_billed_once() {
    let dir = Dir::temporary();
    let outcome =
        watch(&dir, "--no-sync", "(i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done); times")
            .exits(0);
    // The last line of `times` is the children's, as in `0m0.410000s 0m0.000000s`.
    let seconds =
        |time: &str| time.trim_start_matches("0m").trim_end_matches('s').parse::<f64>().unwrap();
    let by_shell: f64 = outcome.stdout.lines().last().unwrap().split(' ').map(seconds).sum();
    let record = saved(&dir);
    let case = record.at("cases.0");
    let own = case.number("summary.cpu.own_cores.mean") * case.number("summary.wall_seconds");
    assert!((by_shell - 0.001..by_shell + 0.05).contains(&own), "{own} against {by_shell}");
    assert!(case.part_cores("process", "sh") < 0.2 * case.number("summary.cpu.own_cores.mean"));
}

#[test]
#[ignore = "needs Python, and perf events for a task's own clock"]
fn descendants_count_though_they_are_orphaned_or_never_waited_for() {
    let burn = "import time\nwhile time.process_time() < 0.3: pass\n";
    let ignoring = format!(
        "import os, signal, time\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)\n\
         if os.fork(): time.sleep(1); os._exit(0)\n{burn}"
    );
    let python = "/usr/bin/python3 -ISc";
    for script in [format!("({python} '{burn}' &) | cat"), format!("{python} '{ignoring}'")] {
        let dir = Dir::temporary();
        watch(&dir, "--no-sync", &script).exits(0);
        let record = saved(&dir);
        let summary = record.at("cases.0.summary");
        let own = summary.number("cpu.own_cores.mean") * summary.number("wall_seconds");
        assert!((0.29..0.55).contains(&own), "{own} s for {script}");
    }
}

#[test]
#[ignore = "needs root, loop devices and the initial PID namespace"]
fn sleep_is_billed_for_none_of_its_neighbours_work_or_bytes() {
    let dir = Dir::public();
    let neighbours = Neighbour::ALL.map(Neighbour::start);
    let command = iotoll("watch --long --json").arg(&dir.join("record.json")).words("-- sleep 1");
    let other_device = neighbours.iter().find_map(|one| one.device_name()).unwrap();
    for command in [command.clone().unprivileged(), command] {
        command.exits(0).complains(&format!("{other_device} (all programs)"));
        let record = saved(&dir);
        let summary = record.at("cases.0.summary");
        // Loading a program that is not in the page cache is I/O of its own.
        assert!(
            summary.number("cpu.cores.mean") < 0.02 && summary.count("bytes") < 4 * MIB,
            "{summary}"
        );
    }
}

#[test]
#[ignore = "needs root, FUSE, tracepoints and the initial PID namespace"]
fn a_command_is_billed_for_the_daemon_that_serves_it_and_the_process_that_it_wakes() {
    let (dir, daemon) = (Dir::public(), BurningDaemon::start("daemon", BURN));
    let dd = format!("dd if={} iflag=direct bs=4k count=2000 status=none", daemon.file());
    watch(&dir, "--no-sync", &format!("{dd} of=/dev/null")).unprivileged().exits(0);
    assert_eq!(billed(&saved(&dir)), [("daemon", "serves_target")]);

    let fifo = dir.join("fifo");
    crate::support::tool("mkfifo", &[&fifo]);
    let pipe = std::fs::File::options().read(true).write(true).open(&fifo).unwrap();
    let mut reader = Command::new("timeout").args(["20", "md5sum"]).stdin(pipe).spawn().unwrap();
    let outcome = watch(&dir, "--no-sync", &format!("{dd} of={fifo}")).spawn().finish();
    rustix::process::kill_process(rustix::process::Pid::from_child(&reader), Signal::TERM).unwrap();
    reader.wait().unwrap();
    assert_eq!(
        billed(&saved(&dir)),
        [("daemon", "serves_target"), ("md5sum", "traced")],
        "{}",
        outcome.stderr
    );
}

#[test]
#[ignore = "needs root, loop devices and the initial PID namespace"]
fn buffered_writes_are_counted_on_their_device_and_pay_for_their_writeback() {
    let (dir, mount) = (Dir::temporary(), Mount::ext4(128 * MIB));
    let script = format!("dd if=/dev/zero of={}/file bs=1M count=48 status=none", mount.path());
    let (outcome, counters) = mount.device().counting(|| watch(&dir, "--long", &script).exits(0));
    outcome.complains(mount.device().name());
    let record = saved(&dir);
    let case = record.at("cases.0");
    let device = case
        .list("summary.devices")
        .iter()
        .find(|device| device["name"] == mount.device().name())
        .unwrap();
    assert!(
        (48 * MIB..=counters.write_bytes).contains(&(device.number("write_bytes") as u64)),
        "{device}"
    );
    assert!(case.part_cores("kernel_thread", "loop") > 0.0, "{}", case.at("summary.cpu"));
    assert!(
        case.number("summary.bytes") >= 48.0 * MIB as f64
            && !case.text("summary.busiest.resource").is_empty()
    );
}

#[test]
#[ignore = "needs root and loop devices"]
fn writes_that_are_deleted_before_they_reach_a_device_do_not_count() {
    let (dir, mount) = (Dir::temporary(), Mount::ext4(128 * MIB));
    let file = mount.dir().join("file");
    let script = format!("dd if=/dev/zero of={file} bs=1M count=48 status=none");
    let options = format!("--device {}", mount.device().path());
    for (ending, mib) in [(format!("; rm {file}"), 0.0), (String::new(), 48.0)] {
        watch(&dir, &options, &format!("{script}{ending}")).exits(0);
        let bytes = saved(&dir).number("cases.0.summary.written_bytes_per_run.mean");
        assert_eq!((bytes / MIB as f64).floor(), mib);
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_run_has_its_own_bytes_its_writeback_and_only_the_flushes_that_were_counted() {
    let (dir, mount) = (Dir::temporary(), Mount::ext4(128 * MIB));
    let dd = format!("dd if=/dev/zero of={}/file bs=1M status=none", mount.path());
    let script = format!("{dd} count=8 oflag=dsync; {dd} count=24 seek=8");
    let command = watch(&dir, &format!("--device {}", mount.device().path()), &script);
    command.exits(0);
    let record = saved(&dir);
    let figure = |name: &str| record.number(&format!("cases.0.summary.{name}.mean"));
    assert!(figure("seconds_until_on_disk") > figure("seconds_per_run") + 0.001);
    assert!(
        figure("written_bytes_per_run") >= (32 * MIB) as f64 && figure("flushes_per_run") >= 8.0
    );

    let idle = crate::support::block::LoopDevice::settled(MIB);
    watch(&dir, &format!("--no-sync --device {}", idle.path()), "true").exits(0);
    assert!(saved(&dir).at("cases.0.summary")["flushes_per_run"].is_null());
}

#[test]
fn without_root_the_live_view_gives_a_pipe_plain_lines_and_redraws_a_terminal() {
    let command = iotoll("watch --interval 100ms --trials 3").unprivileged();
    let piped = command.clone().exits(0).stdout;
    assert_eq!(
        piped.lines().filter(|line| line.contains(" cores") && !line.contains('\x1b')).count(),
        3,
        "{piped}"
    );
    let drawn = command.on_terminal(80).exits(0).stdout;
    assert_eq!(
        (drawn.matches("iotoll watch:").count(), drawn.matches("\x1b[J").count()),
        (3, 2),
        "{drawn}"
    );
}

#[test]
#[ignore = "needs root and FUSE"]
fn what_a_daemon_may_still_hold_has_no_time_until_on_disk() {
    let (dir, tree) = (Dir::temporary(), FuseTree::mount(std::time::Duration::ZERO));
    let case_after = |script: String| {
        watch(&dir, "", &script).exits(0);
        saved(&dir).at("cases.0").clone()
    };
    let written = case_after(format!("exec 3> {}/file; echo data >&3; sleep 0.3", tree.path()));
    assert_eq!(written.left_out("until_on_disk").unwrap()["cause"], "held_by_daemon");
    assert!(written["summary"]["seconds_until_on_disk"].is_null());
    let read = case_after(format!("cat {}/file", tree.path()));
    assert!(read.number("summary.seconds_until_on_disk.mean") > 0.0);
}
