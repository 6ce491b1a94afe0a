//! Gives each run of a watched command the same standard input.

use std::io;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, SeekFrom, fstat, seek, tell};
use rustix::io::ioctl_fionread;

use crate::failure::{Failure, Result};

/// Standard input as it was before the first run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    File {
        offset: u64,
    },
    Stream {
        waiting_bytes: u64,
        has_ended: bool,
    },
    /// It is a terminal, or a device such as `/dev/null`.
    Other,
}

impl Input {
    pub fn now() -> Self {
        let stdin = io::stdin();
        match fstat(&stdin).map(|stat| FileType::from_raw_mode(stat.st_mode)) {
            Ok(FileType::RegularFile | FileType::BlockDevice) => {
                tell(&stdin).map_or(Self::Other, |offset| Self::File { offset })
            }
            Ok(FileType::Fifo | FileType::Socket) => {
                let mut events = [PollFd::new(&stdin, PollFlags::RDHUP)];
                let has_ended = poll(&mut events, Some(&Timespec::default())) == Ok(1);
                Self::Stream { waiting_bytes: ioctl_fionread(&stdin).unwrap_or(0), has_ended }
            }
            _ => Self::Other,
        }
    }

    /// A run that found the input used up would be timed wrongly, and could overwrite good output.
    pub fn restore(self) -> Result<()> {
        match self {
            Self::File { offset } => seek(io::stdin(), SeekFrom::Start(offset))
                .map(drop)
                .map_err(|error| Failure::io("rewind standard input", error)),
            Self::Stream { .. } if Self::now() != self => Err(Failure::usage(
                "standard input is a pipe, which cannot give the next run what it gave the first",
                "redirect it from a file, or from /dev/null if the command needs none",
            )),
            _ => Ok(()),
        }
    }
}
