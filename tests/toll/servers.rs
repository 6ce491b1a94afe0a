//! Commands whose work is done by a server.

use std::fs;

use crate::attach::Server;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::run::{Iotoll, iotoll};
use crate::support::wait_until;

/// Starts a process for each client, as PostgreSQL does, which burns as many seconds as it is asked to.
const SERVER: &str = "
import os, socket, sys, time
log = os.open(sys.argv[0] + '.log', os.O_WRONLY | os.O_CREAT | os.O_DSYNC)
listener = socket.create_server(('127.0.0.1', 0))
open('/proc/self/comm', 'w').write('database')
print(listener.getsockname()[1], flush=True)
while True:
    client, _ = listener.accept()
    if os.fork() == 0:
        seconds = float(client.recv(99))
        while time.process_time() < seconds: pass
        os.write(log, b'done')
        os._exit(0)
    os.wait()
    client.close()
";

/// Returns the server, and a comparison of two requests to it.
fn served(dir: &Dir) -> (Server, Iotoll) {
    let (script, port) = (dir.join("server.py"), dir.join("port"));
    fs::write(&script, SERVER).unwrap();
    let server = Server::start(&format!("exec /usr/bin/python3 -IS {script} > {port}"));
    wait_until("it listens", || fs::read_to_string(&port).is_ok_and(|text| text.ends_with('\n')));
    let port = fs::read_to_string(&port).unwrap();
    let client =
        format!("bash -c 'exec 3<>/dev/tcp/127.0.0.1/{}; echo {{s}} >&3; cat <&3'", port.trim());
    (server, iotoll("compare --runs 5 -N -L s 0.06,0.12").arg(&client).in_directory(dir.path()))
}

#[test]
#[ignore = "needs root, eBPF, Python and bash"]
fn why_covers_a_servers_new_process_and_times_the_clients_calls() {
    let dir = Dir::public();
    let (_server, command) = served(&dir);
    let record = command.arg("--why").record();
    let case = record.at("cases.1");
    assert!(case.part_cores("process", "database") > 0.0, "{}", case["summary"]["cpu"]);
    assert!(case.activity_share("other") < 0.2, "{}", case["summary"]["cpu"]);
    assert!(case.list("summary.calls").iter().any(|call| call["name"] == "read"));
    assert!(case["summary"]["write_amplification"].is_null());
}

#[test]
#[ignore = "needs Python, bash and the initial PID namespace"]
fn a_servers_work_is_billed_when_it_is_named_and_otherwise_there_is_no_verdict() {
    let dir = Dir::public();
    let (server, command) = served(&dir);
    let record = command.clone().unprivileged().record();
    let left_out = record.at("cases.1").left_out("cpu").unwrap();
    assert_eq!(
        (left_out.text("cause"), left_out.text("programs.0")),
        ("unproven_work", "database")
    );
    assert!(record.at("cases.1.summary.cpu")["cores"].is_null());
    assert!(record.list("comparisons").iter().all(|one| one["metric"] != "cpu_seconds"));

    let record = command.arg("--pid").arg(&server.pid()).unprivileged().record();
    for (case, true_seconds) in record.list("cases").iter().zip([0.06, 0.12]) {
        let seconds =
            case.part_cores("process", "database") * case.number("summary.seconds_per_run.mean");
        assert!((0.85..1.15).contains(&(seconds / true_seconds)), "{}", case["summary"]["cpu"]);
    }
    iotoll("compare --pid 1 true").exits(2).complains("count twice");
}
