//! One run of a command.

use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::cold;
use super::launcher::Launcher;
use super::process::{self, Process};
use crate::failure::{Failure, Kind, Result};
use crate::meter::{Load, LoadTime, OnProgress, Processes};
use crate::plan::compare::{CommandCase, Program};
use crate::record::{HostCounters, OwnTime, Trial};
use crate::runner::io_timeout::PendingIo;
use crate::runner::{HelperSigns, TrialLoad};
use crate::sys::signal;

/// The command's open files are looked at early, as it may be short, and then ever less often.
const FIRST_LOOK: Duration = Duration::from_millis(2);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// What outlives a run.
pub struct Shared {
    pub launcher: Launcher,
    /// Until the study has taken them.
    pub signs: Option<HelperSigns>,
    pub has_tape: bool,
    pub status: Option<u8>,
}

pub struct CommandLoad<'a> {
    case: &'a CommandCase,
    shared: &'a mut Shared,
    keeps_stdout: bool,
    /// A held shell's wait would pass for the command's.
    is_traced: bool,
    process: Option<Process>,
    started: Instant,
    /// Since the start.
    next_look: Duration,
    trial: Trial,
}

impl<'a> CommandLoad<'a> {
    pub fn new(
        case: &'a CommandCase,
        shared: &'a mut Shared,
        keeps_stdout: bool,
        is_traced: bool,
    ) -> Self {
        shared.status = None;
        Self {
            case,
            shared,
            keeps_stdout,
            is_traced,
            process: None,
            started: Instant::now(),
            next_look: FIRST_LOOK,
            trial: Trial::default(),
        }
    }

    /// Does what is due while the command runs, and returns the time until more is.
    fn observe(&mut self, command: u32) -> Duration {
        let Shared { launcher: Launcher { descendants, .. }, signs, has_tape, .. } =
            &mut *self.shared;
        let elapsed = self.started.elapsed();
        if elapsed >= self.next_look {
            descendants.reap(Some(command));
            let pids = descendants.pids();
            descendants.note_lost_children(&pids);
            if let Some(HelperSigns { open_files, .. }) = signs {
                open_files.look_at(&pids);
                *has_tape = open_files.has_tape();
            }
            self.next_look = elapsed + (elapsed / 2).clamp(FIRST_LOOK, LONGEST_BETWEEN_LOOKS);
        }
        let until_poll =
            signs.as_mut().map_or(Duration::MAX, |signs| signs.poll(|| descendants.pids()));
        until_poll.min(self.next_look.saturating_sub(self.started.elapsed()))
    }

    fn sync(&self) {
        if self.shared.launcher.handling.syncs && signal::interrupted().is_none() {
            let _pending = PendingIo::work("a sync of all filesystems".to_owned()).track();
            rustix::fs::sync();
        }
    }

    /// `watch` stands in for its command, and so follows the shell.
    fn cannot_start(&self, error: io::Error) -> Failure {
        let (kind, name) = match (&self.case.program, error.kind()) {
            (Program::Words(words), _) if !self.shared.launcher.handling.is_watched => {
                (Kind::Io, words[0].as_os_str())
            }
            (Program::Words(words), io::ErrorKind::NotFound) => {
                (Kind::NoSuchCommand, words[0].as_os_str())
            }
            (Program::Words(words), _) => (Kind::CommandUnusable, words[0].as_os_str()),
            (Program::Shell(_), _) => (Kind::Io, "the shell".as_ref()),
        };
        Failure { kind, ..Failure::io(format_args!("run {}", name.display()), error) }
    }
}

impl TrialLoad for CommandLoad<'_> {
    fn finish(self: Box<Self>, host: HostCounters, _: OnProgress) -> (Trial, Option<Failure>) {
        let (launcher, exit_status) =
            (&mut self.shared.launcher, self.shared.status.filter(|&status| status != 0));
        let handling = launcher.handling;
        let is_interrupted = Launcher::is_interrupted(exit_status.unwrap_or(0));
        let failure =
            exit_status.filter(|_| !is_interrupted && !handling.ignores_failure).map(|status| {
                match handling.is_watched {
                    true => launcher.failure("the command", status),
                    false => launcher
                        .failure(&self.case.label, status)
                        .with_cure("fix that, or time it anyway with -i"),
                }
            });
        // A watched command may take a signal in its stride.
        let cut_short =
            failure.is_some() || is_interrupted && (exit_status.is_some() || !handling.is_watched);
        if !handling.is_watched {
            if is_interrupted {
                launcher.descendants.end();
            }
            launcher.descendants.disown();
        }
        (Trial { cut_short, exit_status, hosts: vec![host], ..self.trial }, failure)
    }
}

impl Load for CommandLoad<'_> {
    fn prepare(&mut self, tick: OnProgress) -> Result<()> {
        if let Some(text) = self.case.prepare.as_ref().filter(|_| signal::interrupted().is_none()) {
            self.shared.launcher.run_untimed("--prepare", text, tick)?;
        }
        self.sync();
        if !self.case.cold.is_empty() && signal::interrupted().is_none() {
            self.trial.eviction = Some(cold::evict(&self.case.cold, tick)?);
        }
        Ok(())
    }

    fn arm(&mut self) -> Result<()> {
        if let Program::Shell(text) = &self.case.program
            && !self.is_traced
        {
            let command = self.shared.launcher.command(&process::held(text), self.keeps_stdout);
            self.process = Some(
                command.and_then(Process::start_held).map_err(|error| self.cannot_start(error))?,
            );
        }
        self.shared.launcher.descendants.start_count();
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        if let Some(held) = &mut self.process {
            self.started = Instant::now();
            held.release();
            return Ok(());
        }
        let command = self.shared.launcher.command(&self.case.program, self.keeps_stdout);
        self.started = Instant::now();
        let process = command.and_then(Process::start).map_err(|error| self.cannot_start(error))?;
        if self.shared.launcher.handling.is_watched {
            signal::relay_to(Some(process.pid()));
            // A signal that came before there was anyone to pass it to.
            let early = signal::interrupted().and_then(Signal::from_named_raw);
            early
                .zip(Pid::from_raw(process.pid() as i32))
                .map(|(signal, pid)| kill_process(pid, signal));
        }
        self.process = Some(process);
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        let command = self.process.as_ref().map(Process::pid);
        let at_most = command.map_or(at_most, |pid| self.observe(pid).min(at_most));
        let Some(process) = &mut self.process else { return true };
        let Shared { launcher, signs, status, .. } = &mut *self.shared;
        let Some((code, ended)) = process.wait(at_most, launcher.output.as_mut()) else {
            if signal::interrupted().is_some() && !launcher.handling.is_watched {
                launcher.descendants.end();
            }
            return false;
        };
        signal::relay_to(None);
        (*status, self.trial.wall_seconds) = (Some(code), (ended - self.started).as_secs_f64());
        signs.iter_mut().for_each(|signs| signs.pause(|| launcher.descendants.pids()));
        launcher.descendants.reap(None);
        true
    }

    /// A command that did next to nothing would only be billed for others' dirty pages.
    fn settle(&mut self) {
        let LoadTime { own, io, .. } = self.time();
        let own =
            OwnTime { user_ns: own.user_ns, system_ns: own.system_ns, io, ..OwnTime::default() };
        let began = Instant::now();
        if !own.is_next_to_idle() {
            self.sync();
        }
        let syncs = self.shared.launcher.handling.syncs;
        self.trial.writeback_seconds = syncs.then(|| began.elapsed().as_secs_f64());
    }

    fn processes(&self) -> Processes {
        Processes::Started
    }

    fn pids(&self) -> Vec<u32> {
        self.shared.launcher.descendants.pids()
    }

    fn time(&mut self) -> LoadTime {
        let used = self.shared.launcher.descendants.count();
        LoadTime { own: used.time, io: Some(used.io), ..LoadTime::default() }
    }
}
