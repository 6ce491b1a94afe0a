//! The targets of the jobs, and what must be made of each first.

use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rand_xoshiro::Xoshiro256PlusPlus;

use super::job::Job;
use super::section::Messages;
use super::to_workload::{self, Placement};
use super::{file_names, regions, trace_scan};
use crate::failure::{Failure, Result};
use crate::plan::{
    Bytes, DataFile, FileCalls, FileRegion, Layout, Op, Phase, Region, Reserve, SizeOrShare,
    TargetFacts, TargetKind,
};
use crate::target::{CreatedFiles, Target, TargetResolver};

/// The limit is for all jobs together, and counts a file once for each clone that uses it.
const MAX_FILES: usize = 100_000;
/// A file that is never held open counts for this fraction of one.
const NAMES_FOR_A_FILE: usize = 20;

/// The targets of all the jobs so far. The size of a file is what it will be once laid out.
pub struct JobTargets {
    pub targets: Vec<Target>,
    pub data_files: BTreeMap<usize, DataFile>,
    /// The jobs so far need data up to this offset in each target.
    read_until: HashMap<usize, Bytes>,
    by_path: HashMap<PathBuf, usize>,
    resolver: TargetResolver,
    uses: usize,
}

impl JobTargets {
    pub fn new(resolver: TargetResolver) -> Self {
        let (data_files, read_until, by_path) = Default::default();
        Self { targets: Vec::new(), data_files, read_until, by_path, resolver, uses: 0 }
    }

    pub fn place(
        &mut self,
        job: &Job,
        clone: u32,
        rng: &mut Xoshiro256PlusPlus,
        messages: &mut Messages,
    ) -> Result<Placement> {
        if let Some(path) = &job.read_iolog {
            return self.place_trace(job, path, messages);
        }
        let paths = file_names::paths(job, clone, messages)?;
        self.uses += uses(job, paths.len());
        check_file_count(job, self.uses)?;
        if let Some(phase) = job.ioengine.phase {
            return self.place_calls(job, phase, &paths, messages);
        }
        let (mut parts, mut reaches_end) = (Vec::new(), true);
        for path in &paths {
            let target = self.find(path, job, messages)?;
            let facts = &self.targets[target].facts;
            let is_dry_run = self.resolver.is_dry_run();
            let region =
                regions::region(job, clone, paths.len() as u64, is_dry_run, facts, rng, messages)?;
            if facts.kind == TargetKind::File {
                self.plan_layout(target, region, job, job.rw.op)?;
            }
            let facts = &self.targets[target].facts;
            reaches_end &= facts.kind == TargetKind::Null || region.range().end >= facts.size.0;
            parts.push(FileRegion { target, region: regions::in_whole_blocks(job, region, facts) });
        }
        Ok(Placement { reaches_end, paths, ..Placement::of(parts) })
    }

    fn place_trace(&mut self, job: &Job, path: &str, messages: &mut Messages) -> Result<Placement> {
        let scanned = trace_scan::scan(job, path)?;
        self.uses += scanned.files.len();
        check_file_count(job, self.uses)?;
        let mut parts = Vec::new();
        for ((file, end), traced) in scanned.files.iter().zip(&scanned.trace.files) {
            let (target, region) =
                (self.find(file, job, messages)?, Region { offset: Bytes(0), size: *end });
            match &mut self.targets[target].facts {
                TargetFacts { kind: TargetKind::File, .. } => {
                    self.plan_layout(target, region, job, traced.op)?
                }
                TargetFacts { kind: TargetKind::Null, size, .. } => *size = *end.max(size),
                TargetFacts { name, size, .. } if *size < *end => {
                    let cause = format!(
                        "the trace reaches to byte {} of {name}, which holds {size}",
                        end.0
                    );
                    return Err(job.section.error(
                        &["read_iolog"],
                        &cause,
                        "name a larger device with replay_redirect",
                    ));
                }
                _ => {}
            }
            parts.push(FileRegion { target, region });
        }
        let paths = scanned.files.into_iter().map(|(path, _)| path).collect();
        Ok(Placement {
            trace: Some((Arc::new(scanned.trace), scanned.bytes)),
            paths,
            ..Placement::of(parts)
        })
    }

    /// The target is the files' directory. Only a file whose loss needs consent is one too.
    fn place_calls(
        &mut self,
        job: &Job,
        phase: Phase,
        paths: &[PathBuf],
        messages: &mut Messages,
    ) -> Result<Placement> {
        let noted = CreatedFiles::load();
        let is_of_worth = |path: &&PathBuf| {
            path.symlink_metadata().is_ok_and(|file| file.is_file() && noted.is_of_worth(&file))
        };
        for path in paths.iter().filter(|_| phase == Phase::Delete).filter(is_of_worth) {
            let target = self.find(path, job, messages)?;
            self.data_files.entry(target).or_insert(DataFile::as_found(target)).is_removed = true;
        }
        self.check_directories(job, messages)?;
        let first = Path::new(".").join(&paths[0]);
        let directory =
            first.ancestors().skip(1).find(|above| above.is_dir()).unwrap_or(Path::new("."));
        let found = self.resolver.identify(directory)?;
        let target = self.add(found);
        let (files, block) = (paths.len() as u64, job.smallest_block());
        let file_size = match (job.filesize, job.size) {
            (Some((least, _)), _) => least,
            (_, Some(SizeOrShare::Bytes(size))) => Bytes(size.0 / files),
            _ => block,
        };
        if file_size >= Bytes(2 * block.0) {
            messages.note(format!(
                "{} counts one request for each file; fio would count one for each block of it.",
                job.section
            ));
        }
        let names = paths
            .iter()
            .map(|path| CString::new(path.as_os_str().as_bytes()))
            .collect::<std::result::Result<_, _>>();
        let names = names.map_err(|_| {
            job.section.error(&["filename"], "a name holds a zero byte", "remove it")
        })?;
        let file_calls =
            Some(FileCalls { phase, paths: names, file_size, removes_files: job.unlink });
        let region = Region { offset: Bytes(0), size: Bytes(block.0.saturating_mul(files)) };
        Ok(Placement { file_calls, ..Placement::of(vec![FileRegion { target, region }]) })
    }

    /// Returns its index, which may be that of the same target under another name.
    fn add(&mut self, target: Target) -> usize {
        self.resolver.earlier_index_of(&target, self.targets.len()).unwrap_or_else(|| {
            self.targets.push(target);
            self.targets.len() - 1
        })
    }

    fn find(&mut self, path: &Path, job: &Job, messages: &mut Messages) -> Result<usize> {
        let is_null = !job.ioengine.kind.does_io() && job.ioengine.phase.is_none();
        let path = if is_null { Path::new("") } else { path };
        if let Some(&known) = self.by_path.get(path) {
            return Ok(known);
        }
        let target = if is_null { Target::null() } else { self.identify(path, job, messages)? };
        let index = self.add(target);
        self.by_path.insert(path.to_owned(), index);
        Ok(index)
    }

    fn check_directories(&self, job: &Job, messages: &mut Messages) -> Result<()> {
        let section = &job.section;
        for directory in job.directory.iter().filter(|name| !Path::new(name).is_dir()) {
            let cause = format!("{directory} is no directory");
            if !self.resolver.is_dry_run() {
                return Err(section.error(&["directory"], &cause, "make it, or name another"));
            }
            messages.note(format!("{cause} here, and must be one when the job is run."));
        }
        Ok(())
    }

    fn identify(&mut self, path: &Path, job: &Job, messages: &mut Messages) -> Result<Target> {
        self.check_directories(job, messages)?;
        let (section, blame) = (
            &job.section,
            ["replay_redirect", "read_iolog", "filename", "directory", "filename_format"],
        );
        let target = self.resolver.identify(path).map_err(|why| section.locate(&blame, why))?;
        let TargetFacts { name, size, kind, .. } = &target.facts;
        match kind {
            TargetKind::Directory => {
                let cause = format!("{name} is a directory");
                return Err(section.error(&blame, &cause, "give it as directory=, or name a file"));
            }
            TargetKind::Tape => {
                let cause = format!("{name} is a tape, which a job cannot position");
                return Err(section.error(&blame, &cause, "measure it with `iotoll run`"));
            }
            TargetKind::Block if target.is_absent() => {
                messages.note(format!("{name} is not here; the plan supposes a device of {size}."));
            }
            _ => {}
        }
        Ok(target)
    }

    /// As in fio, a file that is too short for a job is made anew.
    fn plan_layout(&mut self, target: usize, region: Region, job: &Job, op: Op) -> Result<()> {
        let length = Bytes(region.range().end);
        let found = &mut self.targets[target];
        if found.is_absent() && !job.allow_file_create && !self.data_files.contains_key(&target) {
            let cause = format!("{} is not there", found.facts.name);
            return Err(job.section.error(&["allow_file_create"], &cause, "check the path"));
        }
        let needs_data =
            op != Op::Write || job.overwrite || job.rw.trims_first || job.ioengine.kind.maps_file();
        let file = self.data_files.entry(target).or_insert(DataFile::as_found(target));
        file.is_removed |= job.unlink;
        let present = file.layout.as_ref().map_or(found.facts.size, Layout::present_length);
        if job.create_on_open && length > present {
            return Err(made_on_open(job));
        } else if (job.file_append || job.read_iolog.is_some())
            && !needs_data
            && !found.is_absent()
            && file.layout.is_none()
        {
            // Appends, and a trace that only writes, extend their file and keep the rest.
            found.facts.size = found.facts.size.max(length);
        } else if job.file_append && length > present && present > Bytes(0) && needs_data {
            let cause = "only a job that writes can append";
            return Err(job.section.error(&["file_append"], cause, "use rw=write"));
        } else if length > present {
            let (data, buffer_pattern) = to_workload::data(job);
            // With the pattern laid out, a file that was never written would pass verification.
            let buffer_pattern = buffer_pattern.filter(|_| !job.verifies());
            let filled = if needs_data { length } else { Bytes(0) };
            // What an earlier job reads must still hold data.
            let filled = filled.max(self.read_until.get(&target).copied().unwrap_or_default());
            found.facts.size = found.facts.size.max(length);
            let is_made_by_writes = job.fill_device || job.read_iolog.is_some();
            let (length, reserve) = (
                found.facts.size,
                if is_made_by_writes { Reserve::Nothing } else { job.fallocate },
            );
            file.layout = Some(Layout { length, filled, reserve, data, buffer_pattern });
        }
        if needs_data {
            let until = self.read_until.entry(target).or_default();
            *until = length.max(*until);
        }
        Ok(())
    }
}

pub fn made_on_open(job: &Job) -> Failure {
    let cause = "fio would make the files on the clock, and iotoll makes them before it starts";
    let cure = "use fallocate=none to have the writes allocate; `iotoll files` times making files";
    job.section.error(&["create_on_open"], cause, cure)
}

fn uses(job: &Job, files: usize) -> usize {
    if job.ioengine.phase.is_some() { files.div_ceil(NAMES_FOR_A_FILE) } else { files }
}

/// Refuses too large a `nrfiles` before any of those files is looked for.
pub fn check_numbered_files(jobs: &[Job]) -> Result<()> {
    let is_numbered =
        |job: &&Job| job.filename.is_empty() && job.opendir.is_empty() && job.read_iolog.is_none();
    let mut in_all = 0;
    jobs.iter().filter(is_numbered).try_for_each(|job| {
        in_all += job.numjobs as usize * uses(job, job.nrfiles.unwrap_or(1) as usize);
        check_file_count(job, in_all)
    })
}

pub fn check_file_count(job: &Job, files: usize) -> Result<()> {
    if files <= MAX_FILES {
        return Ok(());
    }
    let cause = format!("the jobs come to more than {MAX_FILES} files");
    Err(job.section.error(&["nrfiles", "numjobs"], &cause, "use fewer"))
}
