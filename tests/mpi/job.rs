//! Starts the binary under `mpirun`, in a network namespace that has only loopback.

use std::fs;

use rustix::process::Pid;

use crate::support::files::Dir;
use crate::support::run::Iotoll;

const OPTIONS: &str = "--allow-run-as-root --oversubscribe --bind-to none --mca plm isolated --mca pml ob1 \
    --mca btl self,vader --mca oob_tcp_if_include lo";

pub struct Job {
    /// Each rank's host name, in a UTS namespace of its own.
    hosts: Vec<&'static str>,
    /// Shell commands that single ranks run first. They may change the arguments.
    preambles: String,
    grace_seconds: u32,
    /// Holds the process ids, and whatever Open MPI leaves when it is killed.
    dir: Dir,
}

impl Job {
    /// `hosts` has a name for each rank, as in `a a b`.
    pub fn on(hosts: &'static str) -> Self {
        Self {
            hosts: hosts.split(' ').collect(),
            preambles: String::new(),
            grace_seconds: 0,
            dir: Dir::temporary(),
        }
    }

    pub fn where_rank(mut self, rank: u32, runs_first: &str) -> Self {
        self.preambles += &format!("if [ $rank = {rank} ]; then {runs_first}; fi; ");
        self
    }

    /// Has `mpirun` wait between SIGTERM and SIGKILL, as by default it does for one second.
    pub fn with_grace(self) -> Self {
        Self { grace_seconds: 2, ..self }
    }

    pub fn of(&self, command: Iotoll) -> Iotoll {
        let Self { hosts, preambles, grace_seconds, .. } = self;
        let dir = self.dir.path();
        let launcher = format!(
            "{OPTIONS} --mca odls_base_sigkill_timeout {grace_seconds} \
             --mca btl_vader_backing_directory {dir} -n {}",
            hosts.len()
        );
        let rank = format!(
            "rank=$OMPI_COMM_WORLD_RANK; echo $$ > {dir}/pid$rank; \
             hostname $(echo {} | cut -d ' ' -f $((rank + 1))); {preambles} exec \"$@\"",
            hosts.join(" ")
        );
        let mut wrapper =
            vec!["unshare", "--net", "sh", "-c", "ip link set lo up && exec mpirun \"$@\"", "-"];
        wrapper.extend(launcher.split_whitespace());
        // A test that fails kills mpirun, and the ranks must go with it.
        wrapper.extend(["setpriv", "--pdeathsig", "KILL"]);
        wrapper.extend(["unshare", "--uts", "--mount", "sh", "-c", &rank, "-"]);
        command.under(&wrapper).env("TMPDIR", dir)
    }

    pub fn pid(&self, rank: u32) -> Pid {
        let text = fs::read_to_string(self.dir.join(&format!("pid{rank}"))).unwrap();
        Pid::from_raw(text.trim().parse().unwrap()).unwrap()
    }

    /// Whether every rank's process has ended.
    pub fn is_gone(&self) -> bool {
        (0..self.hosts.len() as u32).all(|rank| {
            let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid(rank).as_raw_pid()));
            stat.map_or(true, |stat| stat.contains(") Z "))
        })
    }
}
