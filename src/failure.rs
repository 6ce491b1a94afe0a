//! The one error type: what went wrong, what to do about it, and which exit status it earns.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::advice::{Advice, Command, Flag, change, lower, set, step};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Io = 1,
    Usage = 2,
    Refused = 3,
    Unmet = 4,
    /// A gate could not decide, and may not be let through.
    Unsure = 5,
    /// `watch` found its command and could not start it. The number is the shell's.
    CommandUnusable = 126,
    /// `watch` did not find its command. The number is the shell's.
    NoSuchCommand = 127,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: Kind,
    pub cause: String,
    pub cure: Advice,
    pub fault: FaultKind,
    /// Where in its target a request failed.
    pub offset_bytes: Option<u64>,
    /// The `errno` that a request failed with.
    pub error_number: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultKind {
    Io,
    Stuck,
    /// Verification found altered data.
    Corrupt,
    /// Verification found data that was meant for another offset.
    Misplaced,
    /// Verification found that a write was lost.
    Stale,
}

impl FaultKind {
    /// Returns the kind as records spell it.
    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Failure {
    pub fn new(kind: Kind, cause: impl Into<String>, cure: impl Into<Advice>) -> Self {
        Self::without_cure(kind, cause).with_cure(cure)
    }

    pub fn without_cure(kind: Kind, cause: impl Into<String>) -> Self {
        let (cause, fault) = (cause.into(), FaultKind::Io);
        Self { kind, cause, cure: Advice::default(), fault, offset_bytes: None, error_number: None }
    }

    pub fn usage(cause: impl Into<String>, cure: impl Into<Advice>) -> Self {
        Self::new(Kind::Usage, cause, cure)
    }

    pub fn refused(cause: impl Into<String>, cure: impl Into<Advice>) -> Self {
        Self::new(Kind::Refused, cause, cure)
    }

    /// A system call failed in the middle of the work. `action` follows the word "cannot".
    pub fn io(action: impl fmt::Display, error: impl Into<io::Error>) -> Self {
        let error = error.into();
        let cause = format!("cannot {action}: {}", describe(&error));
        Self { cure: usual_cure(&error), ..Self::without_cure(Kind::Io, cause) }
    }

    /// A system call failed on something that the user named, before any work began.
    pub fn unusable(action: impl fmt::Display, error: impl Into<io::Error>) -> Self {
        Self { kind: Kind::Usage, ..Self::io(action, error) }
    }

    pub fn with_cure(self, cure: impl Into<Advice>) -> Self {
        Self { cure: cure.into(), ..self }
    }

    /// Says in which job, case or rank it happened.
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self { cause: format!("{place}: {}", self.cause), ..self }
    }

    /// Whether one place on the medium may be to blame, so that others may still work. The numbers
    /// are what the block layer, checksumming filesystems and a mapping say of a bad sector.
    pub fn blames_medium(&self) -> bool {
        use libc::{EBADMSG, EFAULT, EILSEQ, EIO, ENODATA, EREMOTEIO, ETIMEDOUT};
        let bad_sector = [EIO, ENODATA, EILSEQ, EREMOTEIO, ETIMEDOUT, EBADMSG, EFAULT];
        match self.fault {
            FaultKind::Io => self.error_number.is_some_and(|number| bad_sector.contains(&number)),
            FaultKind::Stuck => false,
            FaultKind::Corrupt | FaultKind::Misplaced | FaultKind::Stale => true,
        }
    }

    /// Returns the error number that fio would report.
    pub fn number(&self) -> i32 {
        match self.fault {
            FaultKind::Io | FaultKind::Stuck => {
                self.error_number.filter(|number| *number > 0).unwrap_or(libc::EIO)
            }
            FaultKind::Corrupt | FaultKind::Misplaced | FaultKind::Stale => libc::EILSEQ,
        }
    }

    pub fn is_lack_of_space(&self) -> bool {
        matches!(self.error_number, Some(libc::ENOSPC | libc::EDQUOT))
    }

    /// Returns the failure nearest the start of the target, whichever thread met it first.
    pub fn earliest(failures: impl IntoIterator<Item = Self>) -> Option<Self> {
        failures.into_iter().min_by_key(|failure| failure.offset_bytes.unwrap_or(u64::MAX))
    }
}

/// This text is saved as the reason why a case did not run. It names the options of `iotoll run`.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cure.spell(Command::Run) {
            Some(cure) => write!(f, "{}; {cure}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

/// Returns the system's words for an error, without Rust's "(os error N)".
pub fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}

fn usual_cure(error: &io::Error) -> Advice {
    match error.raw_os_error().unwrap_or(0) {
        libc::ENOSPC | libc::EDQUOT => [step("free some space"), lower(Flag::Size)].into(),
        libc::EFBIG => [step("check `ulimit -f` and the filesystem's limit"), lower(Flag::Size), lower(Flag::Offset)].into(),
        libc::EACCES | libc::EPERM => "check the permissions, or run as root".into(),
        libc::EROFS => "choose a writable place, or read an existing file instead".into(),
        libc::ENOENT | libc::ENOTDIR => "check the spelling of the path".into(),
        libc::EMFILE | libc::ENFILE => "raise the limit on open files with `ulimit -n`".into(),
        libc::ENOMEM | libc::EAGAIN => {
            "free some memory, raise the limit that was hit (`ulimit -a`), or ask for a smaller load".into()
        }
        libc::EINVAL => [set(Flag::Bs, "4k").words("for a larger alignment"), set(Flag::Mode, "buffered")].into(),
        libc::EOPNOTSUPP | libc::ENOSYS | libc::ESPIPE => [Flag::Op, Flag::Mode, Flag::Allocation].map(change).into(),
        libc::ENODEV | libc::ENXIO | libc::ENOTCONN | libc::ECONNABORTED | libc::ESTALE => {
            "the device may have been removed, or its server gone; the kernel's log (`dmesg`) may say why".into()
        }
        libc::EIO | libc::ENODATA => "the kernel's log (`dmesg`) may say why".into(),
        _ => Advice::default(),
    }
}
