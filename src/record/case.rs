//! A case and its trials.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Footprint, HostCounters, Layer, LoadKind, Map, Profile, RankCounters, SteadyWindow, Target,
    Workload, WorkloadCounters,
};
use crate::failure::Failure;
use crate::plan::{FileFlush, Pages};

/// Among a workload's features in a trial when all its buffers lay in such pages.
pub fn pages_feature(pages: Pages) -> String {
    format!("{pages}-pages")
}

/// Workloads that ran at the same time: one row of a report.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    pub label: String,
    pub load: LoadKind,
    /// The options that set this case apart from the others, and their values.
    #[serde(default)]
    pub variant: BTreeMap<String, String>,
    pub status: Status,
    #[serialize_always]
    pub reason: Option<String>,
    pub failure: Option<Fault>,
    /// The `errno` of that failure.
    pub failure_number: Option<i32>,
    pub workloads: Vec<Workload>,
    /// The storage that a command or an attached program was seen to use.
    pub footprint: Option<Footprint>,
    /// The case whose writes this one read back.
    pub reads_back: Option<usize>,
    /// `--rate` as it would be typed.
    pub rate: Option<String>,
    /// The pace that `rate` came to.
    pub paced_iops: Option<f64>,
    pub trial_seconds: Option<f64>,
    pub trial_bytes: Option<u64>,
    pub trials: Vec<Trial>,
    /// With `--why`, one for each host.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub profiles: Vec<Profile>,
    /// `AnalysedCase` writes the map, together with its zones.
    #[serde(skip_serializing)]
    pub map: Option<Map>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Failed,
    Skipped,
    #[default]
    #[serde(other)]
    Partial,
}

/// Where a case failed, and how.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    /// `io`, `stuck`, or for a failed verification `corrupt`, `misplaced` or `stale`.
    pub kind: String,
    pub offset_bytes: Option<u64>,
}

/// One timed execution of a case.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub round: u32,
    pub role: Role,
    /// The time from the start of the invocation to that of the trial.
    pub start_seconds: f64,
    pub wall_seconds: f64,
    /// Reads, writes and trims; flushes never count.
    pub ios: u64,
    pub bytes: u64,
    /// True when an error or a signal ended the trial early.
    #[serde(default)]
    pub cut_short: bool,
    /// True when iotoll was stopped meanwhile, as by Ctrl-Z, so that its times are too long.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspended: bool,
    /// Why the trial was discarded, if it was not suspended.
    pub spoilt_by: Option<Disturbance>,
    /// Where a steady rate was to end the trial.
    pub steady: Option<SteadyWindow>,
    /// The time from a command's end until all that it wrote was on disk.
    pub writeback_seconds: Option<f64>,
    /// A command's exit status, unless it was 0. In a batch it is the first such status.
    pub exit_status: Option<u8>,
    /// The runs of a short command, where the trial had several. Its other figures are their sums.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub batch: Vec<Run>,
    pub eviction: Option<Eviction>,
    pub hosts: Vec<HostCounters>,
}

/// One run of a command.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub seconds: f64,
    /// It is absent if it was 0.
    pub exit_status: Option<u8>,
}

/// What became of the files of `--cold` before a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Eviction {
    pub bytes: u64,
    pub cached_bytes: u64,
    /// The size of the files whose place in the cache the kernel would not show.
    pub unchecked_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Measure,
    Warmup,
    /// The load was switched on and off at random, to see which processes follow it.
    Probe,
    Headroom,
    /// The kernel's stacks were sampled, for `--why`.
    Profile,
    /// Spoilt by something outside, and run again.
    Discarded,
    /// A trial of `tune`'s search. It also stands for any unknown role, as no summary uses it.
    #[serde(other)]
    Search,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Disturbance {
    Steal,
    /// Other programs worked in a burst. This also stands for any unknown disturbance.
    #[serde(other)]
    Burst,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Partial => "partial",
        }
    }
}

impl Case {
    pub fn fail(&mut self, failure: &Failure) {
        self.status = Status::Failed;
        self.reason = Some(failure.to_string());
        self.failure_number = Some(failure.number());
        // A fault describes an I/O error, which a command's failure is not.
        let fault = Fault { kind: failure.fault.word(), offset_bytes: failure.offset_bytes };
        self.failure = (self.load != LoadKind::Command).then_some(fault);
    }

    /// The trials that figures rest on: whole ones, or failing those the ones that were cut short
    /// or suspended.
    pub fn trials_in(&self, role: Role) -> Vec<&Trial> {
        let all = self.trials.iter().filter(|trial| trial.role == role && trial.wall_seconds > 0.0);
        let (cut, whole): (Vec<_>, Vec<_>) =
            all.partition(|trial| trial.cut_short || trial.suspended);
        if whole.is_empty() {
            cut.into_iter().filter(|trial| trial.ios > 0 || !self.load.is_own()).collect()
        } else {
            whole
        }
    }

    /// The targets that it really touches.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        let workloads = self.workloads.iter().filter(|workload| workload.engine().does_io());
        workloads.flat_map(|workload| [&workload.target].into_iter().chain(&workload.other_targets))
    }

    /// The layers under its targets, or under the files that its program was seen to use.
    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        let seen = self.footprint.iter().flat_map(|footprint| &footprint.layers);
        self.targets().flat_map(|target| &target.stack).chain(seen)
    }

    /// The names of its streams, each with the indexes of its workloads.
    pub fn jobs(&self) -> Vec<(&str, Vec<usize>)> {
        let mut jobs: Vec<(&str, Vec<usize>)> = Vec::new();
        for (index, name) in self
            .workloads
            .iter()
            .enumerate()
            .filter_map(|(index, one)| Some((index, one.name.as_deref()?)))
        {
            match jobs.last_mut().filter(|(known, _)| *known == name) {
                Some((_, indexes)) => indexes.push(index),
                None => jobs.push((name, vec![index])),
            }
        }
        jobs
    }

    /// Whether flushing is part of the workload. One closing flush gives no percentiles.
    pub fn flushes_often(&self) -> bool {
        let mut flushes = self.workloads.iter().filter_map(|workload| workload.flush.as_deref());
        flushes.any(|flush| flush.parse::<u64>().is_ok() || flush == FileFlush::Each.word())
    }

    /// What the buffers of all its workloads lay in, where that is known.
    pub fn pages(&self) -> Option<&str> {
        let mut all = self.workloads.iter().filter_map(|workload| workload.pages.as_deref());
        let first = all.next()?;
        Some(if all.all(|pages| pages == first) { first } else { Workload::MIXED_PAGES })
    }

    /// Files a trial, and with it the pages that the kernel gave each workload.
    pub fn add_trial(&mut self, trial: Trial) {
        // A thread that was given up on reports no pages.
        for host in trial.hosts.iter().filter(|_| !trial.cut_short) {
            for (workload, counters) in self.workloads.iter_mut().zip(&host.workloads) {
                let Some(pages) = &mut workload.pages else { continue };
                let is_given = |pages: &&Pages| counters.features.contains(&pages_feature(**pages));
                let given = Pages::ALL.iter().find(is_given).map(|pages| pages.word());
                let is_first = self.trials.is_empty() && std::ptr::eq(host, &trial.hosts[0]);
                *pages = match given {
                    Some(given) if is_first || pages == given => given.to_owned(),
                    _ => Workload::MIXED_PAGES.to_owned(),
                };
            }
        }
        self.trials.push(trial);
    }

    /// Files the samples of one more trial, given for each host.
    pub fn add_profiles(&mut self, profiles: Vec<Profile>) {
        for (host, more) in profiles.into_iter().enumerate() {
            match self.profiles.get_mut(host) {
                Some(profile) => profile.add(&more),
                None => self.profiles.push(Profile { host, ..more }),
            }
        }
    }

    pub fn measured(&self) -> Vec<&Trial> {
        self.trials_in(Role::Measure)
    }

    /// Returns every measured run of a command.
    pub fn runs(&self) -> Vec<Run> {
        self.measured().iter().flat_map(|trial| trial.runs().into_owned()).collect()
    }

    /// Whether it is a command that never ran to its end, so that its figures mean nothing.
    pub fn was_cut_short(&self) -> bool {
        self.load == LoadKind::Command && self.measured().iter().all(|trial| trial.cut_short)
    }
}

impl HostCounters {
    /// Returns the bytes that the kernel counted for a program. Only the drive counts a tape's.
    pub fn program_bytes(&self, has_tape: bool) -> u64 {
        let io = self.cpu.own.io.unwrap_or_default();
        let tapes = self.devices.iter().filter(|device| has_tape && device.kind == "tape");
        super::total(tapes.map(|tape| tape.bytes()).chain([io.read_bytes, io.write_bytes]))
    }
}

impl Trial {
    /// Returns the runs of a command's trial.
    pub fn runs(&self) -> Cow<'_, [Run]> {
        let only = Run { seconds: self.wall_seconds, exit_status: self.exit_status };
        if self.batch.is_empty() { vec![only].into() } else { (&self.batch).into() }
    }

    pub fn run_count(&self) -> u32 {
        self.batch.len().max(1) as u32
    }

    pub fn workloads(&self) -> impl Iterator<Item = &WorkloadCounters> {
        self.hosts.iter().flat_map(|host| &host.workloads)
    }

    /// Returns each rank's part, or nothing for a run of one rank.
    pub fn ranks(&self) -> impl Iterator<Item = &RankCounters> {
        self.hosts.iter().flat_map(|host| &host.ranks)
    }

    /// Forgets the devices that are not named, if any are.
    pub fn keep_devices(&mut self, names: &[String]) {
        for host in self.hosts.iter_mut().filter(|_| !names.is_empty()) {
            host.devices.retain(|device| names.contains(&device.name));
        }
    }

    pub fn iops(&self) -> f64 {
        self.ios as f64 / self.wall_seconds
    }

    pub fn bytes_per_second(&self) -> f64 {
        self.bytes as f64 / self.wall_seconds
    }
}
