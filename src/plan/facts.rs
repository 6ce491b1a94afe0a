//! What a plan needs to know about the machine and the targets. Higher folders find it out.

use std::path::PathBuf;

use super::choices::words;
use super::{Bytes, EngineKind, Mode};

words!(TargetKind {
    Directory = "directory",
    File = "file",
    Block = "block",
    /// Stands in where the null engine runs without a target.
    Null = "null",
});

#[derive(Clone, Debug)]
pub struct TargetFacts {
    /// As the user would recognise it.
    pub name: String,
    /// With every link resolved.
    pub path: PathBuf,
    pub kind: TargetKind,
    /// For a directory, the free space.
    pub size: Bytes,
    /// What direct I/O must obey, or why there is none.
    pub direct: Result<Alignment, String>,
    /// For each of these, why it cannot be used here.
    pub no_dontcache: Option<String>,
    pub no_polling: Option<String>,
    pub no_trim: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment {
    /// Of offsets and lengths.
    pub block: Bytes,
    /// Of addresses.
    pub memory: Bytes,
}

#[derive(Clone, Debug)]
pub struct MachineFacts {
    pub available_memory: Bytes,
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
            direct: Ok(Alignment::ANY),
            no_dontcache: None,
            no_polling: None,
            no_trim: None,
        }
    }

    /// Why the target does not offer `mode`.
    pub fn why_no(&self, mode: Mode) -> Option<&str> {
        match mode {
            Mode::Direct => self.direct.as_ref().err().map(String::as_str),
            Mode::Dontcache => self.no_dontcache.as_deref(),
            Mode::Buffered | Mode::Cached => None,
        }
    }
}

impl Alignment {
    pub const ANY: Self = Self { block: Bytes(1), memory: Bytes(1) };
}

impl MachineFacts {
    pub fn why_missing(&self, engine: EngineKind) -> Option<&str> {
        let missing = self.missing_engines.iter().find(|(missing, _)| *missing == engine);
        missing.map(|(_, why)| why.as_str())
    }

    /// Why `engine` cannot work on `target`, whatever the workload.
    pub fn why_unusable<'a>(
        &'a self,
        engine: EngineKind,
        target: &'a TargetFacts,
    ) -> Option<&'a str> {
        let no_polling = target.direct.as_ref().err().or(target.no_polling.as_ref());
        let no_polling = no_polling.filter(|_| engine == EngineKind::UringIopoll);
        self.why_missing(engine).or(no_polling.map(String::as_str))
    }
}
