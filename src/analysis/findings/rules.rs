//! The table of findings. Short checks follow it, and those that share helpers have a file for
//! their topic.

use std::io;

use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use super::{
    cache, cluster, cpu, evenness, files, noisy, pace, revolution, tape, throttled, why, writes,
};
use crate::advice::{Command, Flag, lower, set, step};
use crate::analysis::statistics::{per, total};
use crate::failure::describe;
use crate::plan::Pages;
use crate::plan::format::{plural, size};
use crate::record::{Subcommand, Workload};

type Check = fn(&Subject) -> Option<Occurrence>;

pub struct Rule {
    /// Records and reports spell the code so.
    pub word: &'static str,
    /// Each check looks for one cause.
    pub checks: &'static [Check],
    /// Whether it applies to a phase of small files too. Most rules speak of blocks and queues.
    pub suits_files: bool,
    /// Whether each MPI host is checked alone, because pooling would hide one odd host.
    pub is_by_host: bool,
    /// Whether it is left out when a cgroup's limit or a suspension held the load up, because it
    /// would blame the storage or the options for that.
    pub needs_free_run: bool,
}

macro_rules! rules {
    ($($code:ident = $word:literal, $checks:expr $(, $property:ident)*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($code),* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code),*];

            #[allow(clippy::needless_update)]
            pub fn rule(self) -> Rule {
                let plain = Rule { word: "", checks: &[], suits_files: false, is_by_host: false, needs_free_run: false };
                match self {
                    $(Self::$code => Rule { word: $word, checks: &$checks, $($property: true,)* ..plain }),*
                }
            }
        }
    };
}

// Reports keep this order: failures, figures of the wrong thing, limits, noise, and blind spots.
rules! {
    IoErrors = "io-errors", [io_errors], suits_files;
    CommandFailed = "command-failed", [command_failed];
    EndOfMedium = "end-of-medium", [tape::end_of_medium];
    HostsDiffer = "hosts-differ", [cluster::hosts_differ], suits_files;
    Unwritten = "unwritten", [cache::unwritten];
    Cached = "cached", [cache::in_memory, cache::cached, files::cached], suits_files, is_by_host;
    NotCold = "not-cold", [not_cold];
    Throttled = "throttled", [throttled::throttled], suits_files, is_by_host;
    DirectFallback = "direct-fallback",
        [cache::direct_fallback, cache::through_zfs_cache, tape::other_path, tape::copied_by_sg], is_by_host;
    Unflushed = "unflushed", [writes::unflushed];
    Compressible = "compressible", [writes::compressible];
    Reread = "reread", [cache::reread];
    Unverified = "unverified", [unverified];
    Suspended = "suspended", [suspended], suits_files;
    Stall = "stall", [evenness::stall, tape::not_streaming], needs_free_run;
    RateNotReached = "rate-not-reached", [pace::rate_not_reached], needs_free_run;
    CacheUnknown = "cache-unknown", [cache::cache_unknown];
    PathUnknown = "path-unknown", [tape::path_unknown];
    LostRevolution = "lost-revolution", [revolution::lost_revolution];
    Straggler = "straggler", [cluster::straggler], suits_files;
    NotTogether = "not-together", [pace::not_together];
    Rewritten = "rewritten", [writes::rewritten];
    ReadForWrite = "read-for-write", [writes::read_for_write];
    Unsteady = "unsteady", [evenness::unsteady, evenness::slow_start], needs_free_run;
    DepthNotReached = "depth-not-reached", [pace::depth_not_reached], needs_free_run;
    CpuBound = "cpu-bound", [cpu::cpu_bound], is_by_host, needs_free_run;
    PartialCpu = "partial-cpu", [cpu::partial_cpu], suits_files, is_by_host;
    SharedKernel = "shared-kernel", [cluster::shared_kernel], suits_files;
    // `diff` makes this one, as it needs two records.
    CpuMethod = "cpu-method", [];
    TooShort = "too-short", [cpu::too_short], suits_files;
    Noisy = "noisy", [noisy::noisy], suits_files, is_by_host;
    Steal = "steal", [cpu::steal], suits_files, is_by_host;
    Imprecise = "imprecise", [noisy::imprecise], suits_files;
    UnregisteredBuffers = "unregistered-buffers", [unregistered_buffers], is_by_host;
    NoHugePages = "no-huge-pages", [no_huge_pages];
    HiddenSymbols = "hidden-symbols", [why::hidden_symbols], suits_files;
    SamplingThrottled = "sampling-throttled", [why::sampling_throttled], suits_files;
    LostSamples = "lost-samples", [why::lost_samples], suits_files;
    HiddenRequests = "hidden-requests", [why::hidden_requests];
}

fn io_errors(subject: &Subject) -> Option<Occurrence> {
    let mut each = subject.counters().filter_map(|counters| counters.errors);
    let mut errors = each.next()?;
    each.for_each(|more| errors.add(&more));
    let message = format!(
        "{} failed and were left out of the figures. The first error was: {}.",
        plural(errors.count, "request"),
        describe(&io::Error::from_raw_os_error(errors.first_number))
    );
    let advice = "the kernel's log (`dmesg`) may say why";
    Some(found(json!(errors), message, advice).extent(errors.count as f64))
}

fn command_failed(subject: &Subject) -> Option<Occurrence> {
    let whole = subject.trials.iter().filter(|trial| !trial.cut_short);
    let statuses: Vec<_> = whole
        .flat_map(|trial| trial.runs().into_owned())
        .filter_map(|run| run.exit_status)
        .collect();
    let (failed, first) = (statuses.len(), statuses.first()?);
    let message = format!(
        "The command failed in {failed} of {} (first with status {first}), and the figures include those.",
        plural(subject.summary.run.runs?, "run")
    );
    let advice = [step("add --show-output to see its errors").only_for(&[Command::Compare])];
    Some(found(json!({"failed_runs": failed}), message, advice).extent(failed as f64))
}

fn not_cold(subject: &Subject) -> Option<Occurrence> {
    const MAX_WARM_SHARE: f64 = 0.01;
    let evictions = subject.trials.iter().filter_map(|trial| trial.eviction);
    let worst = evictions.max_by_key(|one| one.cached_bytes.saturating_add(one.unchecked_bytes))?;
    let matters = |bytes: u64| per(bytes as f64, worst.bytes as f64) > Some(MAX_WARM_SHARE);
    let (bytes, stayed, advice) = if matters(worst.cached_bytes) {
        (worst.cached_bytes, "stayed", "end any program that has them mapped")
    } else {
        (worst.unchecked_bytes, "may have stayed", "run as their owner, who may see what is cached")
    };
    let (warm, all) = (size(bytes), size(worst.bytes));
    let message = format!("{warm} of the {all} named by --cold {stayed} in memory.");
    matters(bytes).then(|| found(json!(worst), message, advice).extent(bytes as f64))
}

fn unverified(subject: &Subject) -> Option<Occurrence> {
    let bytes = total(subject.counters().map(|counters| counters.unverified_bytes));
    let message = format!(
        "{} of the reads went unchecked, as this run had not yet written those blocks.",
        size(bytes)
    );
    let advice = [set(Flag::Op, "write,read").words("to write the whole region first")];
    (bytes > 0)
        .then(|| found(json!({"unverified_bytes": bytes}), message, advice).extent(bytes as f64))
}

/// A suspended trial is normally discarded, and then there is nothing to report.
fn suspended(subject: &Subject) -> Option<Occurrence> {
    let trials = subject.trials.iter().filter(|trial| trial.suspended).count();
    let message = "The run was paused (by Ctrl-Z, for example), and the figures include the pause.";
    (trials > 0)
        .then(|| found(json!({"trials": trials}), message, "measure again without stopping it"))
}

fn unregistered_buffers(subject: &Subject) -> Option<Occurrence> {
    let mut workloads = subject.case.workloads.iter().zip(subject.trials.first()?.workloads());
    let (workload, counters) = workloads.find(|(workload, counters)| {
        let has_tried = workload.engine().uses_ring() && !workload.is_on("unregistered-buffers");
        has_tried && !counters.features.iter().any(|feature| feature == "registered-buffers")
    })?;
    let evidence = json!({"engine": workload.engine, "features": counters.features});
    let message =
        "io_uring could not register the buffers, so each request cost a little more CPU.";
    Some(found(evidence, message, [step("raise `ulimit -l`"), lower(Flag::Bs), lower(Flag::Depth)]))
}

fn no_huge_pages(subject: &Subject) -> Option<Occurrence> {
    let settings = &subject.record.settings;
    // The survey and `tune` try huge pages unasked, and label what they got.
    if settings.given("pages").is_none() && settings.subcommand != Subcommand::Fio {
        return None;
    }
    let is_huge = |pages: Option<&String>| pages.is_some_and(|pages| *pages == Pages::Huge);
    let mut workloads = subject.case.workloads.iter();
    let workload = workloads
        .find(|one| is_huge(one.requested_pages.as_ref()) && !is_huge(one.pages.as_ref()))?;
    let is_mixed = workload.pages.as_deref() == Some(Workload::MIXED_PAGES);
    let given = if is_mixed { "only some" } else { "none" };
    let message = format!("Huge pages were asked for, and the kernel gave {given}.");
    let advice = "set /sys/kernel/mm/transparent_hugepage/enabled to madvise, or free some memory";
    Some(found(json!({"pages": workload.pages}), message, advice).cause(is_mixed))
}
