//! Another program, as a load for the meter.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Rlimit, Signal, pidfd_open};

use super::factory::{LoadFactory, TrialLoad, TrialSpec};
use super::io_timeout::PendingIo;
use crate::failure::{Failure, Kind, Result};
use crate::meter::{Load, LoadTime, OnProgress};
use crate::record::{HostCounters, Trial};
use crate::sys::cpu::{self, CpuTime};
use crate::sys::{process, signal};

/// How often to look for the program's end, on a kernel that cannot wake us for it.
const POLL_EVERY: Duration = Duration::from_millis(2);

/// Runs one program in each trial.
pub struct CommandRunner<'a> {
    pub program: &'a OsString,
    pub arguments: &'a [OsString],
    /// Whether to write dirty pages out before the program, and to bill it for those it leaves.
    pub syncs: bool,
    /// The limit that the program is to inherit.
    pub open_files: Rlimit,
    /// Of the latest run, as a shell would report it.
    pub status: u8,
}

struct CommandLoad<'a> {
    command: Command,
    syncs: bool,
    child: Option<(Child, Option<OwnedFd>)>,
    started: Instant,
    children_before: CpuTime,
    wall: Duration,
    status: &'a mut u8,
}

impl LoadFactory for CommandRunner<'_> {
    fn load(&mut self, _: TrialSpec) -> Box<dyn TrialLoad + '_> {
        let mut command = Command::new(self.program);
        process::reset_for_child(command.args(self.arguments), self.open_files);
        Box::new(CommandLoad {
            command,
            syncs: self.syncs,
            child: None,
            started: Instant::now(),
            children_before: cpu::reaped_children_time(),
            wall: Duration::ZERO,
            status: &mut self.status,
        })
    }

    fn may_repeat(&self, _: usize) -> bool {
        false
    }
}

impl TrialLoad for CommandLoad<'_> {
    fn finish(self: Box<Self>, host: HostCounters, _: OnProgress) -> (Trial, Option<Failure>) {
        let (wall_seconds, cut_short) = (self.wall.as_secs_f64(), *self.status != 0);
        (Trial { wall_seconds, cut_short, hosts: vec![host], ..Trial::default() }, None)
    }
}

impl Load for CommandLoad<'_> {
    fn prepare(&mut self, _: OnProgress) -> Result<()> {
        self.settle();
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.started = Instant::now();
        let child = self.command.spawn().map_err(|error| {
            let missing = error.kind() == std::io::ErrorKind::NotFound;
            let kind = if missing { Kind::NoSuchCommand } else { Kind::CommandUnusable };
            let program = self.command.get_program().display();
            Failure { kind, ..Failure::io(format_args!("run {program}"), error) }
        })?;
        signal::relay_to(Some(child.id()));
        let pid = Pid::from_child(&child);
        // A signal that came before there was anyone to pass it to.
        if let Some(early) = signal::interrupted().and_then(Signal::from_named_raw) {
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
        *self.status = code.unwrap_or(1) as u8;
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
        let own = cpu::reaped_children_time().since(self.children_before);
        LoadTime { own, ..LoadTime::default() }
    }
}
