//! `--pid` and `--cgroup`, which name a program that is running already.

use std::path::PathBuf;

use clap::Args;

use crate::failure::{Failure, Result};
use crate::meter::Attached;
use crate::record::without_ids;

#[derive(Args)]
pub struct ServerFlags {
    /// Count these running processes and their descendants, such as a server
    #[arg(long, value_name = "PID", value_delimiter = ',', value_parser = parse_pids)]
    pid: Vec<Pids>,
    /// Count a running service or container, by its cgroup
    #[arg(long, value_name = "PATH", conflicts_with = "pid")]
    cgroup: Option<PathBuf>,
}

/// A list of process ids, as `pidof` or `pgrep` prints them.
#[derive(Clone)]
struct Pids(Vec<u32>);

fn parse_pids(text: &str) -> std::result::Result<Pids, &'static str> {
    let pids = text
        .split_whitespace()
        .map(|pid| pid.parse().ok().filter(|pid| (1..1 << 28).contains(pid)));
    let pids = pids.collect::<Option<Vec<_>>>().filter(|pids| !pids.is_empty());
    pids.map(Pids).ok_or("expected the id of a process, as `pidof NAME` prints it")
}

impl ServerFlags {
    /// The program, with what to call it.
    pub fn attach(&self) -> Result<Option<(Attached, String)>> {
        let pids: Vec<_> = self.pid.iter().flat_map(|Pids(pids)| pids.clone()).collect();
        Ok(match &self.cgroup {
            Some(path) => {
                let name = path
                    .file_name()
                    .map_or("the root cgroup".into(), |name| name.to_string_lossy());
                Some((Attached::to_cgroup(path)?, without_ids(&name)))
            }
            None if pids.is_empty() => None,
            None => Some(Attached::to_processes(&pids)?),
        })
    }

    /// Attaches to a server, whose work for a command is to be billed to that command.
    pub fn attach_beside_command(&self) -> Result<Option<(Attached, String)>> {
        let mut attached = self.attach()?;
        if let Some((server, name)) = &mut attached {
            if server.includes_this_process() {
                let cause = format!("iotoll runs inside {name}, so the command would count twice");
                return Err(Failure::usage(cause, "name only the server"));
            }
            server.look();
        }
        Ok(attached)
    }

    /// Takes the ids of containers and users out of the cgroup's path in a command line.
    pub fn without_ids(&self, words: Vec<String>) -> Vec<String> {
        let Some(path) = self.cgroup.as_ref().map(|path| path.to_string_lossy()) else {
            return words;
        };
        words.iter().map(|word| word.replace(&*path, &without_ids(&path))).collect()
    }
}
