//! One run of a command.

use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::input::Input;
use super::launcher::Launcher;
use super::process::{self, Process};
use super::{cold, writeback};
use crate::failure::{Failure, Kind, Result};
use crate::meter::{DirtyData, Load, LoadTime, OnProgress, Processes};
use crate::plan::compare::{CommandCase, Program};
use crate::plan::format;
use crate::record::{HostCounters, TaskIo, Trial};
use crate::runner::TrialLoad;
use crate::sys::{signal, sysfs};
use crate::target::UsedFiles;

/// The command's open files are looked at early, as it may be short, and then ever less often.
const FIRST_LOOK: Duration = Duration::from_millis(2);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// A process that a command leaves running counts as part of it. One that runs on for longer than
/// this may be a server, which would never end.
const LONGEST_LEFT_RUNNING: Duration = Duration::from_secs(5);

/// What is known of a case from its earlier runs.
pub struct History {
    pub files: UsedFiles,
    pub has_run: bool,
    /// The processes of the server that the user named, as they were at the start.
    pub server_pids: Vec<u32>,
}

pub struct CommandLoad<'a> {
    case: &'a CommandCase,
    history: &'a mut History,
    launcher: &'a mut Launcher,
    /// The shell is not started early when tracing, as its wait would count as the command's.
    is_traced: bool,
    process: Option<Process>,
    started: Instant,
    /// When the command itself exited.
    exited: Option<Instant>,
    /// When to look at its processes next, counted from the start.
    next_look: Duration,
    dirty_before: Option<DirtyData>,
    /// The command's I/O, and whether any went through FUSE, once it has ended.
    io: (TaskIo, bool),
    /// The name of a process that the command left running for too long.
    left_running: Option<String>,
    trial: Trial,
}

impl<'a> CommandLoad<'a> {
    pub fn new(
        case: &'a CommandCase,
        history: &'a mut History,
        launcher: &'a mut Launcher,
        is_traced: bool,
    ) -> Self {
        launcher.status = None;
        Self {
            case,
            history,
            launcher,
            is_traced,
            process: None,
            started: Instant::now(),
            exited: None,
            next_look: FIRST_LOOK,
            dirty_before: None,
            io: Default::default(),
            left_running: None,
            trial: Trial::default(),
        }
    }

    /// Does what is due while the command runs, and returns the time until more is.
    fn observe(&mut self) -> Duration {
        let descendants = &mut self.launcher.descendants;
        let elapsed = self.started.elapsed();
        if elapsed >= self.next_look {
            if let Some(command) = &self.process {
                descendants.reap(Some(command.pid()));
            }
            let pids = descendants.pids();
            descendants.note_lost_children(&pids);
            self.history.files.look_at(&pids);
            self.next_look = elapsed + (elapsed / 2).clamp(FIRST_LOOK, LONGEST_BETWEEN_LOOKS);
        }
        self.next_look.saturating_sub(self.started.elapsed())
    }

    /// Returns when the command, or a process that it left running, was seen to end.
    fn wait_for_an_end(&mut self, at_most: Duration) -> Option<Instant> {
        let Launcher { descendants, output, status, .. } = self.launcher;
        if let Some(process) = &mut self.process {
            let (code, seen) = process.wait(at_most, output.as_mut())?;
            signal::relay_to(None);
            (*status, self.process, self.exited) = (Some(code), None, Some(seen));
            return Some(seen);
        }
        let ending = descendants.children().first().and_then(|&pid| process::ending_of(pid));
        let seen = process::wait_for(ending.as_ref(), at_most, output.as_ref());
        output.iter_mut().for_each(|output| output.drain());
        Some(seen)
    }

    /// Whether nothing of the command is left to wait for.
    fn has_ended(&mut self) -> bool {
        let launcher = &*self.launcher;
        launcher.descendants.reap(None);
        let has_failed = launcher.status != Some(0) && !launcher.handling.ignores_failure;
        if launcher.descendants.children().is_empty() || has_failed {
            return true;
        }
        let is_overdue = self.exited.is_some_and(|exited| exited.elapsed() > LONGEST_LEFT_RUNNING);
        if is_overdue {
            let pids = launcher.descendants.pids();
            let name = pids.last().and_then(|pid| sysfs::text(format!("/proc/{pid}/comm")));
            self.left_running = Some(name.unwrap_or_else(|| "a process".to_owned()));
        }
        is_overdue || signal::interrupted().is_some()
    }

    /// The run's figures would lack whatever that process has still to do.
    fn left_running_failure(&self, name: &str) -> Failure {
        let time = format::seconds(LONGEST_LEFT_RUNNING.as_secs_f64());
        let cause =
            format!("{} left {name} running, and it had not ended {time} later", self.case.label);
        let cure = match self.launcher.handling.is_watched {
            true => "end the command with `wait`, or watch a server with --pid",
            false => "end the command with `wait`, or start a server in --setup",
        };
        Failure::without_cure(Kind::Io, cause).with_cure(cure)
    }

    /// `watch` stands in for its command, and so gives the statuses that a shell would.
    fn cannot_start(&self, error: io::Error) -> Failure {
        let (kind, name) = match (&self.case.program, error.kind()) {
            (Program::Words(words), _) if !self.launcher.handling.is_watched => {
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
    fn prepare(&mut self, tick: OnProgress) -> Result<()> {
        if let Some(text) = self.case.prepare.as_ref().filter(|_| signal::interrupted().is_none()) {
            self.launcher.run_untimed("--prepare", text, tick)?;
        }
        let History { files, has_run, .. } = &*self.history;
        if self.launcher.handling.syncs {
            writeback::flush(&if *has_run { files.changed.clone() } else { files.likely_scope() });
        }
        if !self.case.cold.is_empty() && signal::interrupted().is_none() {
            self.trial.eviction = Some(cold::evict(&self.case.cold, tick)?);
        }
        Ok(())
    }

    fn finish(self: Box<Self>, host: HostCounters, _: OnProgress) -> (Trial, Option<Failure>) {
        let left_running = self.left_running.as_ref().map(|name| self.left_running_failure(name));
        let launcher = self.launcher;
        let exit_status = launcher.status.filter(|&status| status != 0);
        let handling = launcher.handling.clone();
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
        // A watched command may handle a signal and still succeed.
        let cut_short =
            failure.is_some() || is_interrupted && (exit_status.is_some() || !handling.is_watched);
        if !handling.is_watched {
            if is_interrupted {
                launcher.descendants.end();
            }
            launcher.descendants.disown();
        }
        let bytes = host.program_bytes(self.history.files.has_tape());
        let trial = Trial { bytes, cut_short, exit_status, hosts: vec![host], ..self.trial };
        match left_running {
            Some(failure) => (Trial { cut_short: true, wall_seconds: 0.0, ..trial }, Some(failure)),
            None => (trial, failure),
        }
    }
}

impl Load for CommandLoad<'_> {
    fn arm(&mut self) -> Result<()> {
        if self.launcher.handling.is_watched {
            match self.launcher.input {
                Some(input) => input.restore()?,
                None => self.launcher.input = Some(Input::now()),
            }
        }
        self.history.files.look_at(&self.history.server_pids);
        self.history.files.begin_run();
        self.dirty_before = DirtyData::now();
        if let Program::Shell(text) = &self.case.program
            && !self.is_traced
        {
            let command = self.launcher.command(&process::held(text), true);
            self.process = Some(
                command.and_then(Process::start_held).map_err(|error| self.cannot_start(error))?,
            );
        }
        self.launcher.descendants.start_count();
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        if let Some(held) = &mut self.process {
            self.started = Instant::now();
            held.release();
            return Ok(());
        }
        let command = self.launcher.command(&self.case.program, true);
        self.started = Instant::now();
        let process = command.and_then(Process::start).map_err(|error| self.cannot_start(error))?;
        if self.launcher.handling.is_watched {
            signal::relay_to(Some(process.pid()));
            // A signal may have come before there was a process to pass it to.
            let early = signal::interrupted().and_then(Signal::from_named_raw);
            early
                .zip(Pid::from_raw(process.pid() as i32))
                .map(|(signal, pid)| kill_process(pid, signal));
        }
        self.process = Some(process);
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        let at_most = self.observe().min(at_most);
        let Some(ended) = self.wait_for_an_end(at_most).filter(|_| self.has_ended()) else {
            let launcher = &mut self.launcher;
            if signal::interrupted().is_some() && !launcher.handling.is_watched {
                launcher.descendants.end();
            }
            return false;
        };
        self.trial.wall_seconds = (ended - self.started).as_secs_f64();
        let launcher = &mut self.launcher;
        // This is done here, as what `settle` does is billed.
        let History { files, has_run, .. } = self.history;
        files.end_run();
        *has_run = true;
        let io = launcher.descendants.count().io.unwrap_or_default();
        self.io = (io, launcher.handling.syncs && files.has_changed_fuse());
        true
    }

    fn settle(&mut self) {
        if self.launcher.handling.syncs {
            let (began, (io, uses_fuse)) = (Instant::now(), self.io);
            writeback::after_run(&mut self.history.files, io, self.dirty_before, uses_fuse);
            self.trial.writeback_seconds = Some(began.elapsed().as_secs_f64());
        }
    }

    fn processes(&self) -> Processes {
        Processes::Started(self.launcher.descendants.pids())
    }

    fn time(&mut self) -> LoadTime {
        self.launcher.descendants.count()
    }
}
