//! A tape drive: what is in it, where the tape stands, and its settings.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use super::{Identity, Target};
use crate::advice::{Flag, set};
use crate::failure::{Failure, Kind, Result};
use crate::plan::{Alignment, Bytes, Switch, TargetFacts, TargetKind};
use crate::record::{self, Layer, Tape};
use crate::sys::scsi::ModeBit;
use crate::sys::sysfs;
use crate::sys::tape::{self, BUFFERING_OPTIONS, CLEAR_OPTIONS, Operation, SET_OPTIONS, Status};

/// A record's length has 24 bits.
const LARGEST_RECORD: Bytes = Bytes::mib(8);

/// Opens without waiting for a tape. The driver admits one opener at a time.
pub(super) fn open(path: &Path, name: &str, writable: bool) -> Result<File> {
    let opened =
        File::options().read(true).write(writable).custom_flags(libc::O_NONBLOCK).open(path);
    opened.map_err(|error| match error.raw_os_error() {
        Some(libc::EBUSY) => {
            Failure::refused(format!("{name} is in use by another program"), "wait for it to end")
        }
        _ => Failure::unusable(format_args!("open {name}"), error),
    })
}

pub fn identify(path: &Path, name: String, folder: &Path, identity: Identity) -> Result<Target> {
    let drive = open(path, &name, false)?;
    let status = tape::status(drive.as_fd())
        .map_err(|error| Failure::unusable(format_args!("ask {name} for its status"), error))?;
    let tape = Tape {
        loaded: status.is_loaded(),
        write_protected: status.is_write_protected(),
        block_bytes: status.block_bytes().into(),
        compression: compression(&drive),
        driver_tries_direct: sysfs::number("/sys/bus/scsi/drivers/st/try_direct_io")
            .map(|flag: u8| flag == 1),
    };
    let model = ["vendor", "model"]
        .map(|part| sysfs::text(folder.join("device").join(part)).unwrap_or_default());
    let node = sysfs::name(folder);
    let layer = Layer {
        kind: TargetKind::Tape.to_string(),
        // The name under which the meter counts all of this drive's nodes.
        name: node.trim_start_matches('n').trim_end_matches(['a', 'l', 'm']).to_owned(),
        driver: Some(super::device::drivers_above(folder).join(" on ")),
        model: Some(model.join(" ").trim().to_owned()),
        ..Layer::default()
    };
    let lacks = |what: &str| Some(format!("{name} is a tape, which has no {what}"));
    let facts = TargetFacts {
        path: path.to_owned(),
        kind: TargetKind::Tape,
        size: Bytes::LARGEST,
        direct: Ok(Alignment::ANY),
        no_dontcache: lacks("page cache"),
        no_trim: lacks("trim"),
        no_write_cache: lacks("write cache to switch"),
        no_medium: (!tape.loaded).then(|| format!("there is no tape in {name}")),
        no_compression: tape.compression.is_none().then(|| why_no_compression(&drive, &name)),
        name: name.clone(),
        ..TargetFacts::null()
    };
    let description = record::Target { stack: vec![layer], tape: Some(tape), ..Default::default() };
    let options_file = Some(folder.join("options"));
    Ok(Target { options_file, ..Target::new(facts, description, identity) })
}

fn compression(drive: &File) -> Option<bool> {
    ModeBit::CAN_COMPRESS.get(drive.as_fd()).ok().filter(|can| *can)?;
    ModeBit::COMPRESSES.get(drive.as_fd()).ok()
}

/// Anyone may switch compression, but st lets only root ask the drive how it is set.
fn why_no_compression(drive: &File, name: &str) -> String {
    match ModeBit::CAN_COMPRESS.get(drive.as_fd()) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => format!(
            "switching the compression of {name} needs root (CAP_SYS_RAWIO), to read the setting and restore it"
        ),
        _ => format!("{name} does not say that it can compress"),
    }
}

pub(super) fn is_blank(target: &Target) -> Result<bool> {
    open(&target.facts.path, &target.facts.name, false).map(|drive| is_blank_at_start(&drive))
}

/// Only a tape that stands at its start, with neither a record nor a filemark to move over, is
/// blank. It is left there.
fn is_blank_at_start(drive: &File) -> bool {
    let can_pass = |step| {
        let passed = tape::operate(drive.as_fd(), step, 1).is_ok();
        tape::operate(drive.as_fd(), Operation::Rewind, 1).is_err() || passed
    };
    tape::status(drive.as_fd()).is_ok_and(Status::is_at_start)
        && !can_pass(Operation::ForwardRecords)
        && !can_pass(Operation::ForwardFiles)
}

/// An open drive. Dropping it restores the settings, and leaves the tape where the next program
/// to write would harm nothing that it would not have harmed before.
pub struct TapeDrive {
    file: Arc<File>,
    name: String,
    /// Whether writing starts after the recorded data, rather than over it.
    appends: bool,
    old_status: Status,
    old_options: Option<u32>,
    old_compression: Option<bool>,
    has_written: Cell<bool>,
}

impl TapeDrive {
    pub(super) fn new(file: Arc<File>, target: &Target, appends: bool) -> Result<Self> {
        let name = target.facts.name.clone();
        let old_status = tape::status(file.as_fd())
            .map_err(|error| Failure::io(format_args!("ask {name} for its status"), error))?;
        let options = target.options_file.as_ref().and_then(sysfs::text);
        let options =
            options.and_then(|text| u32::from_str_radix(text.trim_start_matches("0x"), 16).ok());
        // A buffered write would return early, and report its errors one call late. Turning that
        // off needs root, and is left undone without.
        let clear = CLEAR_OPTIONS | BUFFERING_OPTIONS;
        let is_cleared =
            options.is_some() && tape::operate(file.as_fd(), Operation::SetOptions, clear).is_ok();
        let old_options = if is_cleared { options } else { None };
        let old_compression = compression(&file);
        let has_written = Cell::new(false);
        Ok(Self { file, name, appends, old_status, old_options, old_compression, has_written })
    }

    fn operate(&self, operation: Operation, count: u32, action: &str) -> Result<()> {
        tape::operate(self.file.as_fd(), operation, count)
            .map_err(|error| Failure::io(format_args!("{action} {}", self.name), error))
    }

    /// A `block` of zero means variable.
    pub fn configure(&self, block: Bytes, compress: Option<Switch>) -> Result<()> {
        let status = tape::status(self.file.as_fd());
        if !status.is_ok_and(|status| u64::from(status.block_bytes()) == block.0) {
            self.operate(Operation::SetBlockSize, block.0 as u32, "set the block size of")?;
        }
        let on = compress == Some(Switch::On);
        if compress.is_none() || compression(&self.file) == Some(on) {
            return Ok(());
        }
        let action = "switch the compression of";
        self.operate(Operation::SetCompression, on.into(), action)?;
        // The call succeeds on some drives that then do nothing.
        if compression(&self.file) != Some(on) {
            let cause = format!("cannot {action} {}: the drive ignored the command", self.name);
            return Err(Failure::new(Kind::Io, cause, "leave --compression out"));
        }
        Ok(())
    }

    /// Writing anywhere else would lose all that lies beyond.
    pub fn go_to_writing_place(&self) -> Result<()> {
        self.has_written.set(true);
        if self.appends { self.go_to_end() } else { self.rewind() }
    }

    /// Winds to the start of the file that was written last, if `reads_back`, and otherwise of the
    /// tape.
    pub fn go_to_reading_place(&self, reads_back: bool) -> Result<()> {
        if !(reads_back && self.appends) {
            self.rewind()?;
            if !reads_back && is_blank_at_start(&self.file) {
                let cause =
                    format!("the tape in {} is blank, so there is nothing to read", self.name);
                return Err(Failure::new(
                    Kind::Io,
                    cause,
                    [set(Flag::Op, "write,read").words("to write it first")],
                ));
            }
            return Ok(());
        }
        self.go_to_writing_place()?;
        // This goes back over that file's mark and the one before. The first file has none before
        // it.
        match self.operate(Operation::BackFiles, 2, "go back on") {
            Ok(()) => self.forward(Operation::ForwardFiles, 1),
            Err(_) => self.rewind(),
        }
    }

    fn forward(&self, step: Operation, count: u32) -> Result<()> {
        if count == 0 { Ok(()) } else { self.operate(step, count, "go forward on") }
    }

    fn go_to_end(&self) -> Result<()> {
        self.operate(Operation::ToEndOfData, 1, "find the end of the data on")
    }

    fn rewind(&self) -> Result<()> {
        self.operate(Operation::Rewind, 1, "rewind")
    }

    /// Returns the length of the record that follows so many others at the start of the tape.
    pub fn record_size(&self, after_records: u32) -> Option<Bytes> {
        let mut buffer = vec![0; LARGEST_RECORD.0 as usize];
        // Each adapter has a limit of its own on the length of a read.
        (16..=LARGEST_RECORD.0.ilog2()).find_map(|power| {
            self.rewind().ok()?;
            self.forward(Operation::ForwardRecords, after_records).ok()?;
            (&*self.file).read(&mut buffer[..1 << power]).ok().map(|length| Bytes(length as u64))
        })
    }

    fn restore_position(&self) -> Result<()> {
        let Status { file: files, record: records, .. } = self.old_status;
        if files < 0 || records < 0 || self.has_written.get() {
            return self.go_to_end();
        }
        self.rewind()?;
        self.forward(Operation::ForwardFiles, files as u32)?;
        self.forward(Operation::ForwardRecords, records as u32)
    }
}

impl Drop for TapeDrive {
    fn drop(&mut self) {
        if self.restore_position().is_err() {
            let _ = self.go_to_end();
        }
        let compress = self.old_compression.map(|on| if on { Switch::On } else { Switch::Off });
        let _ = self.configure(Bytes(self.old_status.block_bytes().into()), compress);
        if let Some(options) = self.old_options {
            let set = SET_OPTIONS | options & BUFFERING_OPTIONS;
            let _ = self.operate(Operation::SetOptions, set, "");
        }
    }
}
