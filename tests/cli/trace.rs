//! A program's figures from the trace, beside neighbours that share its journal, daemon or server.
//! The work is counted in bytes and by CPU clocks, so a busy machine changes none of it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::Dir;
use crate::support::fuse::BurningDaemon;
use crate::support::json::Fields;
use crate::support::mount::{Mount, make_ext4};
use crate::support::neighbours::start_writer;
use crate::support::run::iotoll;
use crate::support::watch::{saved, watch};
use crate::support::{MIB, tool, wait_until};

/// One thread serves every client, and burns as many seconds as each line asks for.
const SERVER: &str = "
import select, socket, sys, time
open('/proc/self/comm', 'w').write('database')
listeners = [socket.create_server(('127.0.0.1', 0)), socket.create_server(sys.argv[1], family=socket.AF_UNIX)]
print(listeners[0].getsockname()[1], flush=True)
clients = []
while True:
    for ready in select.select(listeners + clients, [], [])[0]:
        if ready in listeners:
            clients.append(ready.accept()[0])
        elif request := ready.recv(99):
            until = time.process_time() + float(request)
            while time.process_time() < until: pass
            ready.send(b'.')
        else:
            clients.remove(ready)
";
const CLIENT: &str = "
import socket, sys
address, seconds, count = sys.argv[1:]
server = socket.socket(socket.AF_INET if address.isdigit() else socket.AF_UNIX)
server.connect(('127.0.0.1', int(address)) if address.isdigit() else address)
for _ in range(int(count)):
    server.send(seconds.encode())
    server.recv(1)
";

struct Background(Child);

impl Background {
    fn start(script: &str) -> Self {
        let mut shell = Command::new("sh");
        Self(shell.args(["-c", script]).stdout(Stdio::piped()).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

/// Returns the CPU time that the trace followed from the load to the processes of this name.
fn traced_seconds(record: &Value, name: &str) -> f64 {
    let case = record.at("cases.0");
    let part = case.list("summary.cpu.parts").iter().find(|part| part["name"] == name);
    assert_eq!(part.map(|part| part.text("evidence")), Some("traced"), "{}", case["summary"]);
    case.part_cores("process", name) * case.number("summary.wall_seconds")
}

#[test]
#[ignore = "needs root, eBPF and loop devices"]
fn a_logger_beside_a_bulk_writer_has_the_bytes_that_it_writes_alone() {
    for mount in [Mount::ext4(512 * MIB), Mount::xfs(), Mount::btrfs("defaults")] {
        let dir = Dir::temporary();
        let logger = |name: &str| {
            let options = "bs=100 count=40 oflag=sync status=none";
            format!("exec dd if=/dev/zero of={} {options}", mount.dir().join(name))
        };
        tool("sync", &["-f", mount.path()]);
        let (_, alone) = mount.device().counting(|| tool("sh", &["-c", &logger("alone")]));

        let _neighbour = start_writer(mount.path(), 16 * MIB);
        watch(&dir, "--no-sync", &logger("beside")).exits(0);
        let summary = saved(&dir).at("cases.0.summary").clone();
        let ratio = summary.number("owners.0.device_written_bytes") / alone.write_bytes as f64;
        assert!((0.8..1.25).contains(&ratio), "{ratio}: {summary}");
        assert!(summary.number("write_amplification") > 40.0, "{summary}");
    }
}

#[test]
#[ignore = "needs root, eBPF and loop devices"]
fn pages_that_a_loop_device_passes_on_count_once() {
    let device =
        LoopDevice::filled_with(64 * MIB, LoopOptions { direct_io: true, ..Default::default() });
    make_ext4(device.path());
    let (dir, mount) = (Dir::temporary(), Mount::of(device.path(), &[]));
    watch(&dir, "", &format!("head -c 16M /dev/zero > {}/file", mount.path())).exits(0);
    let bytes = saved(&dir).count("cases.0.summary.owners.0.device_written_bytes");
    assert!((16 * MIB..20 * MIB).contains(&bytes), "{bytes}");
}

#[test]
#[ignore = "needs root, eBPF and loop devices"]
fn data_is_written_for_whoever_dirtied_it_and_not_for_whoever_flushes_it() {
    let (dir, mount) = (Dir::temporary(), Mount::ext4(128 * MIB));
    mount.dir().file("earlier", 16 * MIB);
    let script = format!("head -c 1M /dev/zero > {0}/own; sync -f {0}", mount.path());
    let (_, counters) = mount.device().counting(|| watch(&dir, "--no-sync", &script).exits(0));
    let bytes = saved(&dir).count("cases.0.summary.owners.0.device_written_bytes");
    assert!((MIB..MIB + MIB / 4).contains(&bytes), "{bytes} of {}", counters.write_bytes);
}

#[test]
#[ignore = "needs root, eBPF and FUSE"]
fn a_light_client_pays_only_for_its_own_requests_to_a_daemon() {
    const BURN: Duration = Duration::from_millis(2);
    let (dir, daemon) = (Dir::temporary(), BurningDaemon::start("daemon", BURN));
    let read = format!("exec dd if={} of=/dev/null iflag=direct bs=4k status=none", daemon.file());
    let _heavy = [(); 3].map(|()| Background::start(&read));
    watch(&dir, "--no-sync", &format!("{read} count=50")).exits(0);
    let requests = traced_seconds(&saved(&dir), "daemon") / BURN.as_secs_f64();
    assert!((48.0..70.0).contains(&requests), "{requests}");

    let own = format!(
        "run {} --engine sync --rate 20iops --time 1s --trials 2 --warmup 0",
        daemon.file()
    );
    let record = iotoll(&own).record();
    let ratio = traced_seconds(&record, "daemon")
        / BURN.as_secs_f64()
        / record.number("cases.0.summary.ios");
    assert!((0.95..1.4).contains(&ratio), "{ratio}");
}

#[test]
#[ignore = "needs root, eBPF and Python"]
fn a_client_pays_for_its_share_of_a_server_that_is_never_idle() {
    let dir = Dir::temporary();
    let [server, client, socket] = ["server.py", "client.py", "socket"].map(|name| dir.join(name));
    fs::write(&server, SERVER).and_then(|()| fs::write(&client, CLIENT)).unwrap();
    let mut running = Background::start(&format!("exec /usr/bin/python3 -IS {server} {socket}"));
    let port = BufReader::new(running.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let client = format!("exec /usr/bin/python3 -IS {client}");
    let _heavy =
        [&port, &socket].map(|to| Background::start(&format!("{client} {to} 0.005 99999")));
    for address in [&port, &socket] {
        let dir = Dir::temporary();
        watch(&dir, "--no-sync", &format!("{client} {address} 0.003 40")).exits(0);
        let seconds = traced_seconds(&saved(&dir), "database");
        assert!((0.11..0.15).contains(&seconds), "{seconds} through {address}");
    }
}

#[test]
#[ignore = "needs root and eBPF"]
fn nothing_stays_attached_after_kill_9() {
    let mut running = iotoll("watch").spawn();
    let folder = format!("/proc/{}/fdinfo", running.pid());
    let mut ids = Vec::new();
    running.wait_until("its programs are attached", || {
        let files = fs::read_dir(&folder).unwrap().flatten();
        let links = files.filter_map(|file| fs::read_to_string(file.path()).ok());
        let id = |text: String| {
            text.lines().find_map(|line| line.strip_prefix("prog_id:")?.trim().parse::<u32>().ok())
        };
        ids = links.filter_map(id).collect();
        ids.len() > 10
    });
    let is_loaded =
        || aya::programs::loaded_programs().flatten().any(|one| ids.contains(&one.id()));
    assert!(is_loaded());
    running.signal(Signal::KILL);
    running.finish();
    wait_until("its programs are gone", || !is_loaded());
}
