//! What a plan needs to know about the machine and the targets. Higher folders find it out.

use std::path::PathBuf;

use super::values::words;
use super::{Bytes, EngineKind, IoPath, Mode, Polling, Protocol};

words!(TargetKind {
    Directory = "directory",
    File = "file",
    Block = "block",
    Tape = "tape",
    /// This kind stands in where the null engine runs without a target.
    Null = "null",
});

#[derive(Clone, Debug)]
pub struct TargetFacts {
    pub name: String,
    /// The path has every link resolved.
    pub path: PathBuf,
    pub kind: TargetKind,
    /// The size of a directory is its free space.
    pub size: Bytes,
    /// Only a directory on a filesystem that counts its inodes has this.
    pub free_inodes: Option<u64>,
    /// Such a directory's files can only be written from start to end, and then never again.
    pub is_write_once: bool,
    /// A target whose data lives in memory, as on tmpfs, holds this much already.
    pub held_in_memory: Option<Bytes>,
    /// A write may reach this far into a file. The text says what sets the limit.
    pub largest_file: Option<(Bytes, &'static str)>,
    /// Directories that share their free space have the same number.
    pub filesystem: u64,
    /// Direct I/O must obey this alignment. An error says why there is no direct I/O.
    pub direct: Result<Alignment, String>,
    /// Whether the filesystem accepts direct I/O, and then uses the page cache for it.
    pub pretends_direct: bool,
    /// Each `no_` field holds the reason why the target lacks that feature.
    pub no_dontcache: Option<String>,
    pub no_mapping: Option<String>,
    pub no_polling: Option<String>,
    pub no_trim: Option<String>,
    pub no_write_cache: Option<String>,
    pub no_compression: Option<String>,
    pub no_medium: Option<String>,
    /// Each passthrough or kernel engine that suits the kind of target has its largest transfer
    /// here, or the reason why it cannot be used.
    pub passthrough: Vec<(EngineKind, Result<Bytes, String>)>,
    /// `auto` means this engine if the target was named by a generic node.
    pub own_engine: Option<EngineKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment {
    /// Offsets and lengths must be multiples of this.
    pub block: Bytes,
    /// Addresses must be multiples of this.
    pub memory: Bytes,
}

#[derive(Clone, Debug)]
pub struct MachineFacts {
    pub available_memory: Bytes,
    /// This names the control group's limit, if that is what leaves no more memory.
    pub memory_limit: Option<String>,
    pub has_huge_pages: bool,
    /// This much is left to map, if the address space is limited.
    pub address_space: Option<Bytes>,
    pub allowed_cpus: Vec<usize>,
    /// The engines that this kernel or container does not offer, each with the reason.
    pub missing_engines: Vec<(EngineKind, String)>,
}

impl TargetFacts {
    pub fn null() -> Self {
        Self {
            name: "null".to_owned(),
            path: PathBuf::new(),
            kind: TargetKind::Null,
            size: Bytes(u64::MAX),
            free_inodes: None,
            is_write_once: false,
            held_in_memory: None,
            largest_file: None,
            filesystem: 0,
            direct: Ok(Alignment::ANY),
            pretends_direct: false,
            no_dontcache: None,
            no_mapping: None,
            no_polling: None,
            no_trim: None,
            no_write_cache: None,
            no_compression: None,
            no_medium: None,
            passthrough: Vec::new(),
            own_engine: None,
        }
    }

    /// Returns why the target does not offer `mode`.
    pub fn why_no(&self, mode: Mode) -> Option<&str> {
        match mode {
            Mode::Direct => self.direct.as_ref().err().map(String::as_str),
            Mode::Cached if self.kind != TargetKind::Tape => None,
            Mode::Cached | Mode::Dontcache => self.no_dontcache.as_deref(),
            Mode::Buffered => None,
        }
    }

    /// Returns the most that `engine` can move at once here, if it has a limit, or why it cannot
    /// work here.
    pub fn limit_of(&self, engine: EngineKind) -> Result<Option<Bytes>, &str> {
        if let Some((_, limit)) = self.passthrough.iter().find(|(known, _)| *known == engine) {
            return limit.as_ref().map(|limit| Some(*limit)).map_err(String::as_str);
        }
        let capabilities = engine.capabilities();
        if self.kind == TargetKind::Tape && !capabilities.serves_tapes {
            return Err("a tape takes one plain read or write at a time");
        }
        let lack = match capabilities.path {
            IoPath::Module(_) => Some("it needs a block device and the iotoll module"),
            IoPath::Passthrough(Protocol::Nvme, _) => Some("it needs an NVMe disk or partition"),
            IoPath::Passthrough(Protocol::Scsi, _) => {
                Some("it needs a SCSI or SATA disk or partition")
            }
            IoPath::Mapping => self.no_mapping.as_deref(),
            IoPath::File if capabilities.polling == Some(Polling::Completions) => {
                self.why_no(Mode::Direct).or(self.no_polling.as_deref())
            }
            IoPath::File | IoPath::Nowhere => None,
        };
        lack.map_or(Ok(None), Err)
    }
}

impl Alignment {
    pub const ANY: Self = Self { block: Bytes(1), memory: Bytes(1) };
}

impl MachineFacts {
    /// Says how much memory there is, and why no more.
    pub fn memory_in_words(&self) -> String {
        let limit = self.memory_limit.as_ref().map(|limit| format!(" under the {limit}"));
        format!("{} of memory is available{}", self.available_memory, limit.unwrap_or_default())
    }

    pub fn why_missing(&self, engine: EngineKind) -> Option<&str> {
        let missing = self.missing_engines.iter().find(|(missing, _)| *missing == engine);
        missing.map(|(_, why)| why.as_str())
    }

    /// Returns why `engine` cannot work on `target`, whatever the workload.
    pub fn why_unusable<'a>(
        &'a self,
        engine: EngineKind,
        target: &'a TargetFacts,
    ) -> Option<&'a str> {
        target.limit_of(engine).err().or(self.why_missing(engine))
    }
}
