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
use crate::meter::{Descendants, Load, LoadTime, Meter, OnProgress, Usage, WakeUpTracer};
use crate::record::{HostCounters, OwnTime, Trial};
use crate::sys::{process, signal};
use crate::target::OpenFiles;

/// How often to look for the program's end, on a kernel that cannot wake us for it.
const POLL_EVERY: Duration = Duration::from_millis(2);

/// The command's open files are looked at early, as it may be short, and then ever less often.
const FIRST_LOOK: Duration = Duration::from_millis(2);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_millis(200);

pub struct Program<'a> {
    pub name: &'a OsString,
    pub arguments: &'a [OsString],
    /// Whether to write dirty pages out before the program, and to bill it for those it leaves.
    pub syncs: bool,
    /// The limit on open files that it is to inherit.
    pub file_limit: Rlimit,
}

/// Runs one program in each trial, and notes the signs of who works for it.
pub struct CommandRunner<'a> {
    program: Program<'a>,
    descendants: Descendants,
    pub open_files: OpenFiles,
    pub wake_ups: Option<WakeUpTracer>,
    /// Of the latest run, as a shell would report it.
    pub status: u8,
}

struct CommandLoad<'runner, 'a> {
    runner: &'runner mut CommandRunner<'a>,
    child: Option<(Child, Option<OwnedFd>)>,
    started: Instant,
    /// Since the start.
    next_look: Duration,
    before: Usage,
    wall: Duration,
}

impl<'a> CommandRunner<'a> {
    pub fn new(program: Program<'a>, meter: &Meter) -> Self {
        Self {
            program,
            descendants: Descendants::adopt(),
            open_files: OpenFiles::default(),
            wake_ups: meter.may_trace().then(WakeUpTracer::open).and_then(|tracer| tracer.ok()),
            status: 0,
        }
    }
}

impl LoadFactory for CommandRunner<'_> {
    fn load(&mut self, _: TrialSpec) -> Box<dyn TrialLoad + '_> {
        Box::new(CommandLoad {
            runner: self,
            child: None,
            started: Instant::now(),
            next_look: FIRST_LOOK,
            before: Usage::default(),
            wall: Duration::ZERO,
        })
    }

    fn may_repeat(&self, _: usize) -> bool {
        false
    }
}

impl CommandLoad<'_, '_> {
    /// Does what is due while the command runs, and returns the time until more is.
    fn observe(&mut self, command: u32) -> Duration {
        let CommandRunner { descendants, open_files, wake_ups, .. } = &mut *self.runner;
        let elapsed = self.started.elapsed();
        if elapsed >= self.next_look {
            descendants.reap(Some(command));
            let pids = descendants.pids();
            descendants.note_lost_children(&pids);
            open_files.look_at(&pids);
            self.next_look = elapsed + (elapsed / 2).clamp(FIRST_LOOK, LONGEST_BETWEEN_LOOKS);
        }
        let until_look = self.next_look.saturating_sub(self.started.elapsed());
        wake_ups.as_mut().map_or(until_look, |tracer| tracer.poll(descendants).min(until_look))
    }

    fn sync(&self) {
        if self.runner.program.syncs && signal::interrupted().is_none() {
            let _pending = PendingIo::work("a sync of all filesystems".to_owned()).track();
            rustix::fs::sync();
        }
    }
}

impl TrialLoad for CommandLoad<'_, '_> {
    fn finish(self: Box<Self>, host: HostCounters, _: OnProgress) -> (Trial, Option<Failure>) {
        let (wall_seconds, cut_short) = (self.wall.as_secs_f64(), self.runner.status != 0);
        (Trial { wall_seconds, cut_short, hosts: vec![host], ..Trial::default() }, None)
    }
}

impl Load for CommandLoad<'_, '_> {
    fn prepare(&mut self, _: OnProgress) -> Result<()> {
        self.sync();
        Ok(())
    }

    fn arm(&mut self) -> Result<()> {
        self.before = self.runner.descendants.usage();
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        let Program { name, arguments, file_limit, .. } = self.runner.program;
        let mut command = Command::new(name);
        process::reset_for_child(command.args(arguments), file_limit);
        self.started = Instant::now();
        let child = command.spawn().map_err(|error| {
            let missing = error.kind() == std::io::ErrorKind::NotFound;
            let kind = if missing { Kind::NoSuchCommand } else { Kind::CommandUnusable };
            Failure { kind, ..Failure::io(format_args!("run {}", name.display()), error) }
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
        let command = self.child.as_ref().map(|(child, _)| child.id());
        let at_most = command.map_or(at_most, |pid| self.observe(pid).min(at_most));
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
        self.runner.status = code.unwrap_or(1) as u8;
        let CommandRunner { descendants, wake_ups, .. } = &mut *self.runner;
        wake_ups.iter_mut().for_each(|tracer| tracer.close_window(descendants));
        descendants.reap(None);
        true
    }

    /// A command that did next to nothing would only be billed for others' dirty pages.
    fn settle(&mut self) {
        let LoadTime { own, io, .. } = self.time();
        let own =
            OwnTime { user_ns: own.user_ns, system_ns: own.system_ns, io, ..OwnTime::default() };
        if !own.is_next_to_idle() {
            self.sync();
        }
    }

    fn has_children(&self) -> bool {
        true
    }

    fn pids(&self) -> Vec<u32> {
        self.runner.descendants.pids()
    }

    fn time(&mut self) -> LoadTime {
        let (own, io) = self.runner.descendants.since(self.before);
        LoadTime { own, io: Some(io), ..LoadTime::default() }
    }
}
