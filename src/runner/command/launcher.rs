//! What every process that iotoll starts has in common, timed or not.

use std::fs::File;
use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::Rlimit;

use super::input::Input;
use super::output::{Output, OutputChoice};
use super::process::{self, Process};
use crate::failure::{Failure, Kind, Result};
use crate::meter::{Descendants, OnProgress};
use crate::plan::compare::Program;
use crate::sys::{self, signal};

const BETWEEN_TICKS: Duration = Duration::from_millis(20);

/// How the commands are run.
#[derive(Clone)]
pub struct Handling {
    /// Whether the command keeps our input and output, and is passed our signals.
    pub is_watched: bool,
    pub output: OutputChoice,
    pub ignores_failure: bool,
    /// Whether to write dirty pages out before a run, and to bill it for those it leaves.
    pub syncs: bool,
    /// Whether a spoilt run may be made again.
    pub may_repeat: bool,
    /// The limit on open files that a command is to inherit.
    pub file_limit: Rlimit,
}

pub struct Launcher {
    pub handling: Handling,
    pub descendants: Descendants,
    pub output: Option<Output>,
    /// The end of what the first command to fail had printed.
    pub failed_output: Option<String>,
    /// The standard input of a watched command, once it has run.
    pub input: Option<Input>,
    /// The status of the latest timed run as a shell would report it, unless that never began.
    pub status: Option<u8>,
}

impl Launcher {
    pub fn new(handling: Handling) -> Result<Self> {
        let output = (handling.output != OutputChoice::Inherit).then(Output::open).transpose();
        let output = output.map_err(|error| Failure::io("make a pipe", error))?;
        Ok(Self {
            handling,
            descendants: Descendants::adopt(),
            output,
            failed_output: None,
            input: None,
            status: None,
        })
    }

    pub fn command(&mut self, program: &Program, is_timed: bool) -> io::Result<Command> {
        let mut command = process::command(program);
        sys::process::reset_for_child(&mut command, self.handling.file_limit);
        if !self.handling.is_watched {
            command.stdin(Stdio::null());
        }
        if let Some(output) = &mut self.output {
            output.clear();
            command.stderr(output.writer()?);
            command.stdout(match &self.handling.output {
                OutputChoice::Null if is_timed => Stdio::null(),
                OutputChoice::File(path) if is_timed => File::create(path)?.into(),
                _ => output.writer()?.into(),
            });
        }
        Ok(command)
    }

    /// Runs the shell command of `option` off the clock. One that begins after an interruption is a
    /// cleanup, and is let finish.
    pub fn run_untimed(&mut self, option: &str, text: &str, tick: OnProgress) -> Result<()> {
        let was_interrupted = signal::interrupted().is_some();
        let is_cut_short = || !was_interrupted && signal::interrupted().is_some();
        let command = self.command(&Program::Shell(text.to_owned()), false);
        let mut process = command
            .and_then(Process::start)
            .map_err(|error| Failure::io(format_args!("run {option}"), error))?;
        let status = loop {
            if let Some((status, _)) = process.wait(BETWEEN_TICKS, self.output.as_mut()) {
                break status;
            } else if is_cut_short() {
                self.descendants.end();
            }
            // It may be waiting for a server to be gone.
            self.descendants.reap(Some(process.pid()));
            self.descendants.reap_disowned();
            tick(0);
        };
        self.descendants.disown();
        if status == 0 || Self::is_interrupted(status) && !was_interrupted {
            return Ok(());
        }
        Err(self
            .failure(option, status)
            .with_cure("if that does not matter, end it with `|| true`"))
    }

    /// A key at the terminal reaches a command as it reaches us, and the command may be the quicker.
    pub fn is_interrupted(status: u8) -> bool {
        if status > 128 && signal::interrupted().is_none() {
            std::thread::sleep(BETWEEN_TICKS);
        }
        signal::interrupted().is_some()
    }

    pub fn failure(&mut self, what: &str, status: u8) -> Failure {
        self.failed_output = self.failed_output.take().or(self.output.as_ref().map(Output::tail));
        Failure::without_cure(Kind::Io, format!("{what} exited with status {status}"))
    }
}
