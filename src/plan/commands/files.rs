//! The cases of `files`: each phase, in each directory, with each combination of the lists.

use std::fmt::Display;
use std::rc::Rc;

use itertools::Itertools;

use super::matrix::{Combination, combinations};
use crate::advice::Flag;
use crate::failure::{Failure, Result};
use crate::plan::{
    Bytes, Case, FileFlush, FileSizes, FileWork, MachineFacts, Phase, Plan, Schedule, Setting,
    Sharing, TargetFacts, TargetKind, TreeShape, check,
};

const MAX_FILES: u64 = 1_000_000_000;
const MAX_FILE: Bytes = Bytes::gib(1);
/// An inode and its name take no more than this.
const METADATA_BYTES: f64 = 1024.0;
/// A count that iotoll chooses takes at most this share of the free space and inodes.
const MAX_CHOSEN_SHARE: f64 = 0.25;

/// The lists of a command line, each of which has a value or more.
pub struct FileLists {
    /// What the user calls the first few targets.
    pub names: Vec<String>,
    pub phases: Vec<Phase>,
    /// A count is for all the ranks together.
    pub counts: Vec<u64>,
    pub sizes: Vec<FileSizes>,
    pub per_dir: Vec<u64>,
    pub threads: Vec<u32>,
    pub sharing: Vec<Sharing>,
    pub flushes: Vec<FileFlush>,
    pub drops_caches: bool,
}

#[derive(Clone)]
struct FileSetting {
    name: &'static str,
    value: String,
    label: String,
    apply: Rc<dyn Fn(&mut FileWork)>,
}

/// `label` has `{}` in the value's place. A value that is given twice would only repeat a case.
fn list<T: Display + Clone + 'static>(
    (name, label): (&'static str, &str),
    values: &[T],
    set: impl Fn(&mut FileWork, T) + Clone + 'static,
) -> Vec<FileSetting> {
    let setting = |typed: &T| {
        let (value, typed, set) = (typed.to_string(), typed.clone(), set.clone());
        let apply = Rc::new(move |work: &mut FileWork| set(work, typed.clone()));
        FileSetting { name, label: label.replace("{}", &value), value, apply }
    };
    values.iter().map(setting).unique_by(|setting| setting.value.clone()).collect()
}

impl FileLists {
    pub fn plan(
        &self,
        targets: Vec<TargetFacts>,
        machine: &MachineFacts,
        schedule: Schedule,
    ) -> Result<Plan> {
        check::schedule(&schedule, machine)?;
        self.check(&targets)?;
        let ranks = u64::from(schedule.rank_info.ranks);
        let target = |(index, setting): (usize, Setting)| FileSetting {
            name: "target",
            label: setting.label(),
            value: setting.spelling,
            apply: Rc::new(move |work| work.target = index),
        };
        let lists = [
            Setting::targets(&targets, &self.names)?.into_iter().enumerate().map(target).collect(),
            list(("count", "{} files"), &self.counts, move |work, all| {
                work.shape.files = all / ranks
            }),
            list(("file-size", "size {}"), &self.sizes, |work, sizes| work.shape.sizes = sizes),
            list(("per-dir", "{} per dir"), &self.per_dir, |work, each| work.shape.per_dir = each),
            list(("threads", "threads {}"), &self.threads, |work, all| work.shape.threads = all),
            list(("dirs", "{}"), &self.sharing, |work, sharing| work.shape.sharing = sharing),
            list(("flush", "flush {}"), &self.flushes, |work, flush| work.flush = flush),
        ];
        let phases = list(("op", "{}"), &self.phases, |work, phase| work.phase = phase);
        let case = |Combination::<FileSetting> { settings, variant, chain }| {
            let (sizes, sharing) = (FileSizes(None), Sharing::Private);
            let shape = TreeShape { files: 0, sizes, per_dir: 1, threads: 1, sharing };
            let (phase, flush, drops_caches) = (Phase::Create, FileFlush::End, self.drops_caches);
            let mut work = FileWork { target: 0, phase, shape, flush, drops_caches };
            settings.iter().for_each(|setting| (setting.apply)(&mut work));
            let label = variant.iter().map(|setting| &setting.label).join(" ");
            Case {
                label: if label.is_empty() { work.phase.to_string() } else { label },
                other_variant: variant.into_iter().map(|one| (one.name, one.value)).collect(),
                chain,
                file_work: Some(work),
                ..Case::default()
            }
        };
        let cases = combinations(&lists, &phases)?.into_iter().map(case).collect();
        let plan = Plan { cases, targets, schedule, ..Plan::default() };
        plan.check_room_for_files().map(|()| plan)
    }

    fn check(&self, targets: &[TargetFacts]) -> Result<()> {
        self.threads.iter().try_for_each(|&threads| check::threads(threads))?;
        self.counts.iter().try_for_each(|&count| check::from_one(Flag::Count, count, MAX_FILES))?;
        self.per_dir.iter().try_for_each(|&each| check::from_one(Flag::PerDir, each, MAX_FILES))?;
        for TargetFacts { name, kind, .. } in targets {
            require!(
                *kind == TargetKind::Directory,
                "{name} is no directory",
                "name a directory on the filesystem to measure",
            );
        }
        for sizes in &self.sizes {
            require!(
                sizes.largest() <= MAX_FILE,
                "--file-size {sizes} is over {MAX_FILE}",
                "measure large files with `iotoll run`",
            );
        }
        Ok(())
    }
}

impl Plan {
    pub fn file_works(&self) -> impl Iterator<Item = &FileWork> {
        self.cases.iter().filter_map(|case| case.file_work.as_ref())
    }

    /// Returns the same plan with so many files for each rank.
    pub fn with_files(&self, files: u64) -> Self {
        let mut plan = self.clone();
        plan.cases
            .iter_mut()
            .filter_map(|case| case.file_work.as_mut())
            .for_each(|work| work.shape.files = files);
        plan
    }

    /// Returns the most files that iotoll would choose itself, once `written` is spent.
    pub fn usual_most_files(&self, written: Bytes) -> u64 {
        let limits =
            self.file_works().flat_map(|work| self.limits(work, MAX_CHOSEN_SHARE, written));
        limits.map(|(files, _)| files).fold(MAX_FILES as f64, f64::min) as u64
    }

    fn check_room_for_files(&self) -> Result<()> {
        for work in self.file_works() {
            let TreeShape { files, threads, .. } = work.shape;
            require!(
                files >= threads.into(),
                "{files} files are too few for {threads} threads",
                "raise --count, or make more room",
            );
            for (most, what) in self.limits(work, 1.0, Bytes(0)) {
                let most = most as u64;
                require!(
                    files <= most,
                    "a tree of {files} files needs more than {what}",
                    "lower --count to {most} or less",
                );
            }
        }
        Ok(())
    }

    /// Lists each limit on the files of a tree, with what sets it. The tree may take `share` of
    /// the free space and inodes.
    fn limits(&self, work: &FileWork, share: f64, written: Bytes) -> Vec<(f64, String)> {
        let (target, shape) = (&self.targets[work.target], &work.shape);
        let (name, free, directories_each) =
            (&target.name, target.size, 1.0 / shape.per_dir as f64);
        // Each directory on one filesystem may hold a tree at the same time.
        let trees = self.targets.iter().filter(|other| other.filesystem == target.filesystem);
        let share = share / trees.count() as f64;
        let pages = shape.sizes.cycle().map(|bytes| bytes.div_ceil(Bytes::PAGE.0) as f64);
        let pages_each = pages.iter().sum::<f64>() / pages.len() as f64 + directories_each;
        let bytes_each = pages_each * Bytes::PAGE.0 as f64 + METADATA_BYTES;
        let mut limits = vec![(
            share * free.0 as f64 / bytes_each,
            format!("the {free} that is free in {name}"),
        )];
        if let Some(inodes) = target.free_inodes {
            let own = share * inodes as f64 / f64::from(self.schedule.rank_info.ranks);
            let files = (own - f64::from(shape.threads + 2)).max(0.0) / (1.0 + directories_each);
            limits.push((files, format!("the {inodes} free inodes of {name}")));
        }
        // Each chain makes one tree in each round.
        let firsts =
            self.cases.iter().unique_by(|case| case.chain).flat_map(|case| &case.file_work);
        let rounds = f64::from(self.schedule.rounds + self.extra_rounds());
        let written_each = rounds * firsts.map(|work| work.shape.sizes.mean_bytes()).sum::<f64>();
        if let Some(cap) = self.schedule.max_write.filter(|_| written_each > 0.0) {
            let files = cap.0.saturating_sub(written.0) as f64 / written_each;
            limits.push((files, format!("the {cap} of --max-write, over all rounds")));
        }
        limits
    }
}
