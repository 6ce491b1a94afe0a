//! `iotoll watch`, attached to a program that runs already.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::support::block::LoopDevice;
use crate::support::cgroup::Cgroup;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::neighbours::Spinner;
use crate::support::run::{Iotoll, Running, iotoll};
use crate::support::watch::saved;
use crate::support::{MIB, wait_until};

/// Does all its work in children that live for some tens of milliseconds.
const FORKING: &str =
    "while :; do (i=0; while [ $i -lt 10000 ]; do i=$((i+1)); done); sleep 0.02; done";

/// A shell script, which is killed with its children when this is dropped.
pub struct Server(Child);

impl Server {
    pub fn start(script: &str) -> Self {
        Self(Command::new("sh").args(["-c", script]).process_group(0).spawn().unwrap())
    }

    pub fn pid(&self) -> String {
        self.0.id().to_string()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

/// Starts `watch`, and returns once it has shown an interval. It prints to the file `shown`.
pub fn attach(command: Iotoll, shown: &str) -> Running {
    let mut running = command.under(&["sh", "-c", "exec \"$@\" > $0", shown]).spawn();
    running.wait_until("it has attached", || {
        fs::read_to_string(shown).is_ok_and(|text| text.contains(" cores"))
    });
    running
}

fn cpu_seconds(record: &Value) -> f64 {
    record.number("cases.0.summary.cpu.own_cores.mean")
        * record.number("cases.0.summary.wall_seconds")
}

#[test]
#[ignore = "needs root and cgroup v1"]
fn a_tree_and_its_cgroup_are_billed_what_the_cgroup_counts() {
    let (group, _bystander) = (Cgroup::new("cpuacct"), Spinner::start("bystander"));
    let server = Server::start(&format!("echo $$ > {}/cgroup.procs; {FORKING}", group.0));
    let used_seconds = || {
        fs::read_to_string(format!("{}/cpuacct.usage", group.0))
            .unwrap()
            .trim()
            .parse::<f64>()
            .unwrap()
            / 1e9
    };
    wait_until("the server works", || used_seconds() > 0.05);
    for option in [format!("--pid {}", server.pid()), format!("--cgroup {}", group.0)] {
        let before = used_seconds();
        let record = iotoll("watch --time 3s").words(&option).unprivileged().record();
        let (billed, counted) = (cpu_seconds(&record), used_seconds() - before);
        assert!(
            (0.85..1.05).contains(&(billed / counted)),
            "{billed} against {counted} for {option}"
        );
    }
}

#[test]
fn it_never_signals_the_program_and_keeps_the_record_when_interrupted() {
    let dir = Dir::temporary();
    let (heard, json) = (dir.join("heard"), dir.join("record.json"));
    let mut server = Server::start(&format!("trap ': > {heard}' INT TERM HUP CONT; {FORKING}"));
    let command = iotoll("watch --interval 100ms --json").arg(&json).arg("--pid");
    let running = attach(command.arg(&server.pid()), &dir.join("shown"));
    running.signal(Signal::INT);
    running.exits(130);
    assert!(fs::read_to_string(dir.join("shown")).unwrap().contains("cores of CPU"));
    assert!(server.0.try_wait().unwrap().is_none() && !fs::exists(heard).unwrap());
    assert!(cpu_seconds(&saved(&dir)) > 0.0);
}

#[test]
#[ignore = "needs root and loop devices"]
fn it_ends_with_the_program_and_shows_the_chosen_devices_waits_and_flushes() {
    let (device, other) = (LoopDevice::settled(8 * MIB), LoopDevice::settled(8 * MIB));
    let _neighbour = Server::start(&format!(
        "while :; do dd if={} of=/dev/null iflag=direct bs=1M status=none; sleep 0.1; done",
        other.path()
    ));
    let dir = Dir::temporary();
    let go = dir.join("go");
    crate::support::tool("mkfifo", &[&go]);
    // The writing falls well inside the second interval, as devices are not counted between two.
    let server = Server::start(&format!(
        "read _ < {go}; sleep 0.4; dd if=/dev/zero of={} bs=64k count=128 oflag=direct,dsync status=none; sleep 0.3",
        device.path()
    ));
    let command = iotoll("watch --interval 2s --json").arg(&dir.join("record.json"));
    let command = command.arg("--pid").arg(&server.pid()).arg("--device").arg(device.path());
    let running = attach(command, &dir.join("shown"));
    fs::write(&go, "\n").unwrap();
    running.exits(0);
    let record = saved(&dir);
    let summary = record.at("cases.0.summary");
    let [shown] = summary.list("devices") else { panic!("{}", summary["devices"]) };
    assert_eq!((shown.text("name"), shown.count("write_bytes")), (device.name(), 8 * MIB));
    assert!((8 * MIB..9 * MIB).contains(&summary.count("bytes")), "{summary}");
    let flushes = shown.number("flushes_per_second") * summary.number("wall_seconds");
    assert!((127.5..260.0).contains(&flushes) && shown.number("write_wait_ns") >= 0.0, "{shown}");
    assert_eq!(record["notes"][0], "sh ended.");
}

#[test]
#[ignore = "needs root, with which wake-ups could be traced"]
fn a_client_that_the_server_wakes_is_not_billed() {
    let dir = Dir::temporary();
    let fifo = dir.join("fifo");
    crate::support::tool("mkfifo", &[&fifo]);
    let _client = Server::start(&format!("exec md5sum {fifo}"));
    let server = Server::start(&format!(
        "while :; do echo answer; i=0; while [ $i -lt 100 ]; do i=$((i+1)); done; done > {fifo}"
    ));
    let record = iotoll("watch --time 1s --pid").arg(&server.pid()).record();
    assert!(crate::helpers::billed(&record).is_empty() && cpu_seconds(&record) > 0.1);
}

#[test]
fn what_is_not_there_is_named() {
    iotoll("watch --pid 4194305").exits(2).complains("no process 4194305");
    iotoll("watch --pid postgres").exits(2).complains("pidof");
    iotoll("watch --cgroup no-such.service").exits(2).complains("no cgroup");
    iotoll("watch --device no-such-disk").exits(2).complains("no device");
    iotoll("watch --pid 1 -- true").exits(2);
}
