//! PostgreSQL and redis, each on a folder of ours and with a paced client.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::cgroup::Cgroup;
use crate::support::wait_until;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
const COMMITS_A_SECOND: u32 = 50;

pub struct Database {
    server: Child,
    client: Vec<String>,
    pub cgroup: Cgroup,
}

impl Database {
    pub fn postgres(mount: &str) -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is installed");
        let programs = versions.map(|version| version.unwrap().path().join("bin")).max().unwrap();
        let program = |name| programs.join(name).display().to_string();
        let (folder, port) = (format!("{mount}/postgres"), free_port());
        fs::create_dir(&folder).unwrap();
        chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        let mut make = Command::new(program("initdb"));
        make.args(["--username=bench", "--no-sync", &folder]).current_dir("/");
        assert!(make.uid(NOBODY).gid(NOBODY).output().unwrap().status.success());

        let settings = format!("-D {folder} -h 127.0.0.1 -p {port} -k {folder} -c autovacuum=off");
        let server = format!("setpriv --reuid={NOBODY} {} {settings}", program("postgres"));
        let script = format!("{folder}/insert.sql");
        fs::write(&script, "insert into log values (1);").unwrap();
        let address = format!("-h 127.0.0.1 -p {port} -U bench");
        let client = format!("{} {address} -n -f {script} postgres", program("pgbench"));
        let database = Self::start(&server, port, &client);
        wait_until("PostgreSQL has its table", || {
            let mut create = Command::new(program("psql"));
            create.args(address.split(' ')).args(["-c", "create table log (x int)", "postgres"]);
            create.output().unwrap().status.success()
        });
        database
    }

    pub fn redis(mount: &str) -> Self {
        let port = free_port();
        let settings = "--appendonly yes --appendfsync always --bind 127.0.0.1";
        let server = format!("redis-server --port {port} --dir {mount} {settings}");
        Self::start(&server, port, &format!("redis-cli -h 127.0.0.1 -p {port}"))
    }

    fn start(server: &str, port: u16, client: &str) -> Self {
        let cgroup = Cgroup::new("cpuacct");
        let mut command = Command::new("sh");
        command.args(["-c", &format!("echo $$ > {}/cgroup.procs && exec {server}", cgroup.0)]);
        let server = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let client = client.split(' ').map(str::to_owned).collect();
        let database = Self { server, client, cgroup };
        wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        database
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    /// Returns the client's command line, to which options may be added.
    pub fn client_words(&self) -> &[String] {
        &self.client
    }

    /// Starts a client that makes its commits over about this time.
    pub fn start_client(&self, time: Duration) -> Child {
        let commits = (time.as_secs_f64() * f64::from(COMMITS_A_SECOND)) as u32;
        let options = match self.client[0].as_str() {
            "redis-cli" => {
                format!("-r {commits} -i {} incr count", 1.0 / f64::from(COMMITS_A_SECOND))
            }
            _ => format!("--transactions {commits} --rate {COMMITS_A_SECOND} --random-seed 1"),
        };
        let mut client = Command::new(&self.client[0]);
        client.args(&self.client[1..]).args(options.split(' '));
        client.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        _ = kill_process(Pid::from_child(&self.server), Signal::INT);
        _ = self.server.wait();
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
