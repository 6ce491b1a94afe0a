//! Starts one program, and waits for its end.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Rlimit, pidfd_open};

use super::output::Output;
use crate::sys::process::spawn;

/// How often to look for the program's end, on a kernel that cannot wake us for it.
const POLL_EVERY: Duration = Duration::from_millis(2);

pub struct Process {
    child: Child,
    /// When it was started, or else released.
    pub began: Instant,
    ending: Option<OwnedFd>,
    /// A held shell's standard input.
    hold: Option<UnixStream>,
}

impl Process {
    pub fn start(mut command: Command, open_files: Rlimit) -> io::Result<Self> {
        let (child, began) = spawn(&mut command, open_files)?;
        Ok(Self { ending: ending_of(child.id()), child, began, hold: None })
    }

    pub fn start_held(mut command: Command, open_files: Rlimit) -> io::Result<Self> {
        let (mut ours, theirs) = UnixStream::pair()?;
        command.stdin(OwnedFd::from(theirs));
        let process = Self::start(command, open_files)?;
        // A shell that finds a syntax error says nothing here, and its status tells the rest.
        let _ = ours.read_exact(&mut [0]);
        Ok(Self { hold: Some(ours), ..process })
    }

    pub fn release(&mut self) {
        self.began = Instant::now();
        self.hold.iter_mut().for_each(|hold| _ = hold.write_all(b"\n"));
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Once the process has ended, returns its status as a shell would, and when that was seen.
    pub fn wait(
        &mut self,
        at_most: Duration,
        output: Option<&mut Output>,
    ) -> Option<(u8, Instant)> {
        let seen = wait_for(self.ending.as_ref(), at_most, output.as_deref());
        let status = self.child.try_wait().transpose();
        output.into_iter().for_each(Output::drain);
        let code = status?
            .ok()
            .and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
        Some((code.unwrap_or(1) as u8, seen))
    }
}

/// Returns a descriptor that becomes readable when the process ends.
pub fn ending_of(pid: u32) -> Option<OwnedFd> {
    pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok()
}

/// Sleeps until the process ends or prints, and returns when it woke.
pub fn wait_for(ending: Option<&OwnedFd>, at_most: Duration, output: Option<&Output>) -> Instant {
    let at_most = if ending.is_some() { at_most } else { at_most.min(POLL_EVERY) };
    let events = ending.map(AsFd::as_fd).into_iter().chain(output.map(Output::reader));
    let mut events: Vec<_> = events.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let _ = poll(&mut events, Timespec::try_from(at_most).ok().as_ref());
    Instant::now()
}
