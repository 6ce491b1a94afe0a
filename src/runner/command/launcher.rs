//! What every process that iotoll starts has in common, timed or not.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::Rlimit;

use super::input::Input;
use super::output::Output;
use super::process::Process;
use crate::failure::{Failure, Kind, Result};
use crate::meter::{Descendants, OnProgress};
use crate::plan::compare::{OutputChoice, Program};
use crate::plan::format::shell_word;
use crate::sys::signal;

const BETWEEN_TICKS: Duration = Duration::from_millis(20);
/// The shell says that it is ready and waits for a line, so that its own start is not timed.
const HOLD: &str = "echo >&0; read -r _ || exit; exec <";
/// These shells understand `HOLD`.
const POSIX_SHELLS: [&str; 7] = ["sh", "ash", "dash", "bash", "ksh", "mksh", "zsh"];

/// How the commands are run.
#[derive(Clone)]
pub struct Handling {
    /// Whether the command keeps our input and output, and is passed our signals.
    pub is_watched: bool,
    /// Whether the untimed commands print where iotoll does.
    pub shows_output: bool,
    /// The shell and its options. A watched command has none.
    pub shell: Vec<String>,
    /// The timed commands read this file.
    pub input: Option<PathBuf>,
    /// The exit statuses that do not stop a comparison.
    pub ignored_statuses: Vec<u8>,
    /// Whether to write dirty pages out before a run, and to bill it for those it leaves.
    pub syncs: bool,
    /// Whether a spoilt run may be made again.
    pub may_repeat: bool,
    /// The limit on open files that a command is to inherit.
    pub file_limit: Rlimit,
}

impl Handling {
    /// Whether the shell can be started ahead of a run, and made to wait for it.
    pub fn can_hold_shell(&self) -> bool {
        POSIX_SHELLS.iter().any(|name| std::path::Path::new(&self.shell[0]).ends_with(name))
    }

    pub fn tolerates(&self, status: u8) -> bool {
        status == 0 || self.ignored_statuses.contains(&status)
    }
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
        let output = (!handling.shows_output).then(Output::open).transpose();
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

    /// Starts one timed run.
    pub fn start(
        &mut self,
        program: &Program,
        output: &OutputChoice,
        iteration: &str,
    ) -> io::Result<Process> {
        let mut command = self.command(program, output, Some(iteration))?;
        if let Some(path) = &self.handling.input {
            command.stdin(File::open(path)?);
        }
        Process::start(command, self.handling.file_limit)
    }

    /// Starts the shell for one timed run, which then waits for [`Process::release`].
    pub fn start_held(
        &mut self,
        text: &str,
        output: &OutputChoice,
        iteration: &str,
    ) -> io::Result<Process> {
        let input = self.handling.input.as_deref().unwrap_or("/dev/null".as_ref());
        let held =
            Program::Shell(format!("{HOLD}{}; {text}", shell_word(&input.to_string_lossy())));
        Process::start_held(self.command(&held, output, Some(iteration))?, self.handling.file_limit)
    }

    fn command(
        &mut self,
        program: &Program,
        choice: &OutputChoice,
        iteration: Option<&str>,
    ) -> io::Result<Command> {
        let words = match program {
            Program::Shell(text) => {
                let shell = self.handling.shell.iter().map(String::as_str);
                &shell.chain(["-c", text]).map(Into::into).collect()
            }
            Program::Words(words) => words,
        };
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if !self.handling.is_watched {
            command.stdin(Stdio::null()).envs(iteration.map(|text| ("HYPERFINE_ITERATION", text)));
        }
        if let Some(output) = self.output.as_mut().filter(|_| *choice != OutputChoice::Inherit) {
            output.clear();
            command.stderr(output.writer()?);
            command.stdout(match choice {
                OutputChoice::Null => Stdio::null(),
                OutputChoice::File(path) => File::create(path)?.into(),
                _ => output.writer()?.into(),
            });
        }
        Ok(command)
    }

    /// Runs the shell command of `option` off the clock. One that begins after an interruption is a
    /// cleanup, and is let finish.
    pub fn run_untimed(
        &mut self,
        option: &str,
        text: &str,
        iteration: Option<&str>,
        tick: OnProgress,
    ) -> Result<()> {
        let was_interrupted = signal::interrupted().is_some();
        let is_cut_short = || !was_interrupted && signal::interrupted().is_some();
        let command =
            self.command(&Program::Shell(text.to_owned()), &OutputChoice::Pipe, iteration);
        let mut process = command
            .and_then(|command| Process::start(command, self.handling.file_limit))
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
