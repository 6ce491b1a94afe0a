//! Identifies targets that need not be there yet.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::paths::{is_under_dev, resolve_absent};
use super::{Identity, SampleFile, Target};
use crate::failure::{Failure, Result};
use crate::plan::{Alignment, Bytes, EngineKind, TargetFacts, TargetKind};
use crate::record;

/// A dry run assumes this size for a device that is not there.
const ASSUMED_SIZE: Bytes = Bytes::gib(1024);

pub struct TargetResolver {
    is_dry_run: bool,
    /// Each directory is identified once, and stands for every new file in it.
    directories: HashMap<PathBuf, Target>,
    numbers: HashMap<(Identity, PathBuf), usize>,
}

impl TargetResolver {
    pub fn new(is_dry_run: bool) -> Self {
        Self { is_dry_run, directories: HashMap::new(), numbers: HashMap::new() }
    }

    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    /// A path that leads to nothing is an empty file that is yet to be made.
    pub fn identify(&mut self, typed: &Path) -> Result<Target> {
        let sample_file =
            if self.is_dry_run { SampleFile::Nameless } else { SampleFile::MayHaveName };
        if !typed.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Target::identify(typed, sample_file);
        }
        let name = typed.display().to_string();
        let (directory, path) = resolve_absent(typed).ok_or_else(|| {
            Failure::usage(format!("no file can be made at {name}"), "check the path")
        })?;
        if is_under_dev(&path) {
            let cause = format!("there is no device {name}, and no file is ever made in /dev");
            let refusal = Failure::usage(cause, "check the name with lsblk");
            return if self.is_dry_run { Ok(assumed_device(name, path)) } else { Err(refusal) };
        }
        if !self.directories.contains_key(&directory) {
            self.directories.insert(directory.clone(), Target::identify(&directory, sample_file)?);
        }
        let Target { facts, description, .. } = self.directories[&directory].clone();
        let facts = TargetFacts { name, path, kind: TargetKind::File, size: Bytes(0), ..facts };
        let description = record::Target { free_bytes: None, ..description };
        Ok(Target::new(facts, description, Identity::Nothing))
    }

    /// Returns the number of the same target under an earlier name. If there is none, it gets
    /// `number`.
    pub fn earlier_index_of(&mut self, target: &Target, number: usize) -> Option<usize> {
        // Targets without an identity can be told apart only by their paths.
        let has_identity = target.identity != Identity::Nothing;
        let path = if has_identity { PathBuf::new() } else { target.facts.path.clone() };
        let first = *self.numbers.entry((target.identity, path)).or_insert(number);
        (first != number).then_some(first)
    }
}

impl Target {
    /// Returns how much the target holds, if its data lives in memory as on tmpfs. An absent one
    /// holds none.
    pub fn held_in_memory(&self) -> Option<Bytes> {
        self.description.stack.first().filter(|top| top.is_memory())?;
        let file = self.facts.path.metadata().ok().filter(|found| found.is_file());
        Some(Bytes(file.map_or(0, |file| file.blocks() * Bytes::SECTOR.0)))
    }
}

fn assumed_device(name: String, path: PathBuf) -> Target {
    let passthrough = EngineKind::ALL.iter().filter(|engine| engine.is_passthrough());
    let facts = TargetFacts {
        name,
        path,
        kind: TargetKind::Block,
        size: ASSUMED_SIZE,
        direct: Ok(Alignment { block: Bytes::SECTOR, memory: Bytes::SECTOR }),
        passthrough: passthrough.map(|engine| (*engine, Ok(Bytes::LARGEST))).collect(),
        ..TargetFacts::null()
    };
    Target::new(facts, record::Target::default(), Identity::Nothing)
}
