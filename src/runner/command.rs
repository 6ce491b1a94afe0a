//! Another program, as a load for the meter.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::io_timeout::PendingIo;
use crate::failure::{Failure, Kind, Result};
use crate::meter::{Load, LoadTime, Tick};
use crate::sys::cpu::{self, CpuTime};
use crate::sys::signal;

/// How often to look for the program's end, on a kernel that cannot wake us for it.
const POLL_EVERY: Duration = Duration::from_millis(2);

pub struct CommandLoad {
    command: Command,
    /// Whether to write dirty pages out before the program, and to bill it for those it leaves.
    syncs: bool,
    child: Option<(Child, Option<OwnedFd>)>,
    started: Instant,
    children_before: CpuTime,
    pub wall: Duration,
    /// As a shell would report it.
    pub status: u8,
}

impl CommandLoad {
    pub fn new(command: Command, syncs: bool) -> Self {
        let (started, children_before) = (Instant::now(), cpu::reaped_children_time());
        Self {
            command,
            syncs,
            child: None,
            started,
            children_before,
            wall: Duration::ZERO,
            status: 0,
        }
    }
}

impl Load for CommandLoad {
    fn prepare(&mut self, _: Tick) -> Result<()> {
        self.settle();
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.started = Instant::now();
        let child = self.command.spawn().map_err(|error| {
            let missing = error.kind() == std::io::ErrorKind::NotFound;
            let kind = if missing { Kind::NoSuchCommand } else { Kind::CommandUnusable };
            Failure {
                kind,
                ..Failure::io(format_args!("run {}", self.command.get_program().display()), error)
            }
        })?;
        signal::relay_to(Some(child.id()));
        let pid = Pid::from_child(&child);
        // A signal that came before there was anyone to pass it to.
        if let Some(early) = signal::interrupted().and_then(rustix::process::Signal::from_named_raw)
        {
            let _ = rustix::process::kill_process(pid, early);
        }
        self.child = Some((child, pidfd_open(pid, PidfdFlags::empty()).ok()));
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        let Some((child, ending)) = &mut self.child else { return true };
        match ending.as_ref().zip(Timespec::try_from(at_most).ok()) {
            Some((ending, timeout)) => {
                _ = poll(&mut [PollFd::new(ending, PollFlags::IN)], Some(&timeout));
            }
            None => std::thread::sleep(at_most.min(POLL_EVERY)),
        }
        let Some(status) = child.try_wait().transpose() else { return false };
        signal::relay_to(None);
        self.wall = self.started.elapsed();
        let code = status
            .ok()
            .and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
        self.status = code.unwrap_or(1) as u8;
        true
    }

    fn settle(&mut self) {
        if self.syncs && signal::interrupted().is_none() {
            let _pending = PendingIo::work("a sync of all filesystems".to_owned()).track();
            rustix::fs::sync();
        }
    }

    fn has_children(&self) -> bool {
        true
    }

    fn time(&self) -> LoadTime {
        LoadTime {
            own: cpu::reaped_children_time().since(self.children_before),
            ..LoadTime::default()
        }
    }
}
