//! Fixtures that are processes of their own, for the CPU meter to find by name.
//!
//! Each is another copy of this executable. A test harness offers no way into its `main`, so the
//! copy is diverted earlier, by a constructor that looks for its orders in the environment.

use std::ffi::CString;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::{fuse, neighbours, programs, wait_until};

const ORDERS: &str = "IOTOLL_TEST_SUBPROCESS";

#[derive(Serialize, Deserialize)]
pub enum Role {
    Fuse(fuse::Role),
    Neighbour(neighbours::Role),
    Program(programs::Role),
}

impl Role {
    /// `name` has at most 15 bytes.
    pub fn command(&self, name: &str) -> Command {
        // This link holds even if a build replaces the executable meanwhile.
        let mut command = Command::new("/proc/self/exe");
        command.arg0(name).env(ORDERS, serde_json::to_string(&(name, self)).unwrap());
        command
    }
}

/// A process that cleans up and ends when its input closes: when this is dropped, or when we die.
pub struct Subprocess {
    child: Child,
    name: String,
}

impl Subprocess {
    /// Returns once the process has taken its name.
    pub fn start(name: &str, role: Role) -> Self {
        Self::reading(Stdio::piped(), name, role)
    }

    pub fn reading(input: Stdio, name: &str, role: Role) -> Self {
        // In a group of its own, it outlives a Ctrl-C and so can unmount or detach what it made.
        let child = role.command(name).stdin(input).stdout(Stdio::piped()).process_group(0).spawn();
        let mut process = Self { child: child.unwrap(), name: name.to_owned() };
        let comm = format!("/proc/{}/comm", process.pid());
        process.wait_until("it has its name", || {
            fs::read_to_string(&comm).is_ok_and(|comm| comm.trim_end() == name)
        });
        process
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn take_output(&mut self) -> ChildStdout {
        self.child.stdout.take().unwrap()
    }

    /// Polls until `condition` holds; fails at once if the process ends first.
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_until(what, || {
            assert!(self.child.try_wait().unwrap().is_none(), "{} ended before {what}", self.name);
            condition()
        });
    }
}

impl Drop for Subprocess {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.child.wait();
    }
}

/// Called before `main`. In a subprocess it never returns.
pub fn play_role_if_ordered() {
    let Ok(orders) = env::var(ORDERS) else { return };
    let (name, role): (String, Role) = serde_json::from_str(&orders).unwrap();
    rustix::thread::set_name(&CString::new(name).unwrap()).unwrap();
    match role {
        Role::Fuse(role) => role.play(),
        Role::Neighbour(role) => role.play(),
        Role::Program(role) => role.play(),
    }
    std::process::exit(0);
}
