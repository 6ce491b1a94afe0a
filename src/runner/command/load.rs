//! One trial of a command: a single run, or a batch of short ones.

use std::io;
use std::time::{Duration, Instant};

use super::history::History;
use super::input::Input;
use super::launcher::Launcher;
use super::process::{self, Process};
use super::{cold, writeback};
use crate::failure::{Failure, Kind, Result};
use crate::meter::{DirtyData, Load, LoadTime, OnProgress, Processes};
use crate::plan::compare::{CommandCase, Program};
use crate::plan::format;
use crate::record::{HostCounters, Run, TaskIo, Trial};
use crate::runner::{TrialLoad, TrialSpec};
use crate::sys::{signal, sysfs};

/// The command's open files are looked at early, as it may be short, and then ever less often.
const FIRST_LOOK: Duration = Duration::from_millis(2);
/// A look can delay a short run, and the first run has had one already.
const FIRST_LOOK_IF_LIGHT: Duration = Duration::from_millis(20);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_millis(200);
/// A process that a command leaves running counts as part of it. One that runs on for longer than
/// this may be a server, which would never end.
const LONGEST_LEFT_RUNNING: Duration = Duration::from_secs(5);

pub struct CommandLoad<'a> {
    case: &'a CommandCase,
    history: &'a mut History,
    launcher: &'a mut Launcher,
    spec: TrialSpec,
    /// The name of the present run, for the commands to see.
    iteration: String,
    process: Option<Process>,
    started: Instant,
    /// When the command itself exited.
    exited: Option<Instant>,
    /// When to look at its processes next, counted from the start.
    next_look: Duration,
    dirty_before: Option<DirtyData>,
    /// The command's I/O, and whether any went through FUSE, once it has ended.
    io: (TaskIo, bool),
    /// The I/O of `--prepare` and `--conclude`.
    untimed_io: TaskIo,
    /// What went wrong with the run itself, so that it has no figures.
    failure: Option<Failure>,
    trial: Trial,
}

impl<'a> CommandLoad<'a> {
    pub fn new(
        case: &'a CommandCase,
        history: &'a mut History,
        launcher: &'a mut Launcher,
        spec: TrialSpec,
    ) -> Self {
        launcher.status = None;
        Self {
            case,
            iteration: history.iteration(spec.role),
            history,
            launcher,
            spec,
            process: None,
            started: Instant::now(),
            exited: None,
            next_look: FIRST_LOOK,
            dirty_before: None,
            io: Default::default(),
            untimed_io: TaskIo::default(),
            failure: None,
            trial: Trial::default(),
        }
    }

    fn run_untimed(&mut self, option: &str, text: &Option<String>, tick: OnProgress) -> Result<()> {
        let Some(text) = text else { return Ok(()) };
        let (before, _) = self.launcher.descendants.usage();
        self.launcher.run_untimed(option, text, Some(&self.iteration), tick)?;
        self.untimed_io =
            self.untimed_io.plus(self.launcher.descendants.usage().0.since(before).io);
        Ok(())
    }

    /// Returns the command if its shell is started early. While calls are traced it is not, as the
    /// shell's wait would count as the command's.
    fn text_to_hold(&self) -> Option<&'a str> {
        let Program::Shell(text) = &self.case.program else { return None };
        (!self.spec.is_sampled && self.launcher.handling.can_hold_shell()).then_some(text)
    }

    fn hold(&mut self, text: &str) -> Result<()> {
        let held = self.launcher.start_held(text, &self.case.output, &self.iteration);
        self.process = Some(held.map_err(|error| self.cannot_start(error))?);
        Ok(())
    }

    /// Starts the next run of a batch, and returns whether there is one.
    fn start_next(&mut self) -> bool {
        let Launcher { status, handling, .. } = &self.launcher;
        let may_go_on = status.is_some_and(|status| handling.tolerates(status))
            && self.failure.is_none()
            && signal::interrupted().is_none();
        if !may_go_on || self.trial.batch.len() >= self.spec.runs as usize {
            return false;
        }
        (self.iteration, self.exited) = (self.history.iteration(self.spec.role), None);
        if let Some(text) = self.text_to_hold() {
            let before = self.launcher.descendants.usage();
            self.failure = self.hold(text).err();
            self.launcher.descendants.leave_out_since(before);
        }
        self.failure = self.failure.take().or_else(|| self.start().err());
        self.failure.is_none()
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
        let has_failed = launcher.status.is_none_or(|status| !launcher.handling.tolerates(status));
        if launcher.descendants.children().is_empty() || has_failed {
            return true;
        }
        let is_overdue = self.exited.is_some_and(|exited| exited.elapsed() > LONGEST_LEFT_RUNNING);
        if is_overdue {
            let pids = launcher.descendants.pids();
            let name = pids.last().and_then(|pid| sysfs::text(format!("/proc/{pid}/comm")));
            self.failure = Some(self.left_running_failure(name.as_deref().unwrap_or("a process")));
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
            (Program::Shell(_), _) => (Kind::Io, self.launcher.handling.shell[0].as_ref()),
        };
        Failure { kind, ..Failure::io(format_args!("run {}", name.display()), error) }
    }
}

impl TrialLoad for CommandLoad<'_> {
    fn prepare(&mut self, tick: OnProgress) -> Result<()> {
        if signal::interrupted().is_none() {
            self.run_untimed("--prepare", &self.case.prepare, tick)?;
        }
        let (files, has_run) = (&self.history.files, self.history.has_run());
        if self.launcher.handling.syncs {
            writeback::flush(&if has_run { files.changed.clone() } else { files.likely_scope() });
        }
        if !self.case.cold.is_empty() && signal::interrupted().is_none() {
            self.trial.eviction = Some(cold::evict(&self.case.cold, tick)?);
        }
        Ok(())
    }

    fn finish(
        mut self: Box<Self>,
        host: HostCounters,
        tick: OnProgress,
    ) -> (Trial, Option<Failure>) {
        let launcher = &mut *self.launcher;
        let (status, is_watched) = (launcher.status.unwrap_or(0), launcher.handling.is_watched);
        let is_interrupted = Launcher::is_interrupted(status);
        let failure =
            (!is_interrupted && !launcher.handling.tolerates(status)).then(|| match is_watched {
                true => launcher.failure("the command", status),
                false => launcher
                    .failure(&self.case.label, status)
                    .with_cure("fix that, or time it anyway with -i"),
            });
        if !is_watched {
            if is_interrupted {
                launcher.descendants.end();
            }
            launcher.descendants.disown();
        }
        let concluded = self.run_untimed("--conclude", &self.case.conclude, tick);

        let mut trial = self.trial;
        // A watched command may handle a signal and still succeed.
        trial.cut_short = failure.is_some() || is_interrupted && (status != 0 || !is_watched);
        trial.exit_status = trial.batch.iter().find_map(|run| run.exit_status);
        trial.bytes = host.program_bytes(self.history.files.has_tape());
        trial.hosts = vec![host];
        if trial.batch.len() == 1 {
            trial.batch.clear();
        }
        if self.failure.is_some() {
            (trial.cut_short, trial.wall_seconds) = (true, 0.0);
        }
        self.history.note_trial(&trial, self.untimed_io);
        (trial, self.failure.or(failure).or(concluded.err()))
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
        self.text_to_hold().map_or(Ok(()), |text| self.hold(text))?;
        self.launcher.descendants.start_count();
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.next_look = if self.history.is_light { FIRST_LOOK_IF_LIGHT } else { FIRST_LOOK };
        if let Some(held) = &mut self.process {
            held.release();
            self.started = held.began;
            return Ok(());
        }
        let process = self.launcher.start(&self.case.program, &self.case.output, &self.iteration);
        let process = process.map_err(|error| self.cannot_start(error))?;
        self.started = process.began;
        if self.launcher.handling.is_watched {
            signal::relay_to(Some(process.pid()));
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
        let seconds = (ended - self.started).as_secs_f64();
        let exit_status = self.launcher.status.filter(|&status| status != 0);
        self.trial.batch.push(Run { seconds, exit_status });
        self.trial.wall_seconds += seconds;
        self.history.count_run(self.spec.role);
        if self.start_next() {
            return false;
        }
        let (launcher, files) = (&mut self.launcher, &mut self.history.files);
        // This is done here, as what `settle` does is billed.
        files.end_run();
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
