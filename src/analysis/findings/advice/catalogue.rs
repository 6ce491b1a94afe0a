//! All advice that names an option of iotoll's or of fio's. A test in `cli` holds it against the
//! parsers. fio's options, and the commands of other programs, go in backquotes.

use super::Advice;
use super::Command::{self, *};

pub const ANY: &[Command] =
    &[Survey, Run, RunJob, Layers, Tune, Zones, Files, Compare, WatchRuns, WatchLive, Fio];
const FIO: &[Command] = &[Fio];
/// These take `--bs`, `--depth`, `--data` and `--flush`.
const SHAPED: &[Command] = &[Run, Layers, Tune, Zones];
/// These take `--threads` and `--allocation` too.
const THREADED: &[Command] = &[Run, Layers, Tune];
/// These take `--mode` and `--engine`.
const ROUTED: &[Command] = &[Run, Tune, Zones];
const TIMED: &[Command] = &[Survey, Run, RunJob, Layers, Tune];
const SIZED: &[Command] = &[Survey, Run, Layers, Tune, Zones];
const REPEATED: &[Command] = &[Survey, Run, RunJob, Layers, Tune, Files, WatchRuns];

macro_rules! catalogue {
    ($($name:ident: $remark:literal, $steps:expr;)*) => {
        $(pub const $name: Advice = Advice { remark: $remark, steps: &$steps };)*
        #[cfg(test)]
        pub const ALL: &[Advice] = &[$($name),*];
    };
}

catalogue! {
    COMMAND_FAILED: "A command that gives up early looks fast.", [
        (&[Compare], "add --show-output to see its errors"),
    ];
    SLOW_START: "The first run probably filled a cache.", [
        (&[Compare], "add --warmup 1 to time only warm runs"),
        (&[Compare], "--cold PATH to time only cold ones"),
        (&[WatchRuns], "use `iotoll compare --warmup 1` to time only warm runs"),
    ];

    FILESYSTEM_CACHE: "", [
        (SIZED, "use a --size well above the machine's memory"),
        (FIO, "use a `size` well above the machine's memory"),
        (ANY, "switch the filesystem's cache off"),
    ];
    PAGE_CACHE: "", [
        (ROUTED, "use --mode direct to bypass the cache"),
        (&[Run], "--mode cached to measure the cache on purpose"),
        (&[Survey, Layers], "go by the rows for direct I/O, which bypasses the cache"),
        (FIO, "set `direct=1` to bypass the cache"),
    ];
    FILES_IN_OWN_CACHE: "The filesystem has a cache of its own.", [
        (&[Files], "raise --count until the files no longer fit in memory"),
    ];
    FILES_IN_PAGE_CACHE: "That is normal for files in recent use.", [
        (&[Files], "to time the storage, add --drop-caches and run as root"),
    ];
    UNFLUSHED: "", [
        (SHAPED, "use --flush end to include that wait in the speed"),
        (FIO, "set `end_fsync=1` to include that wait in the speed"),
    ];
    ZFS_RECORDS: "", [
        (SHAPED, "make --bs and --offset multiples of that size"),
        (FIO, "make `bs` and `offset` multiples of that size"),
        (ANY, "use a dataset with a smaller recordsize"),
    ];
    COMPRESSIBLE: "", [
        (SHAPED, "compare with --data random"),
        (FIO, "compare with data that does not compress"),
    ];
    READ_FOR_WRITE: "", [
        (SHAPED, "write whole pages (--bs 4k or more, and not through mmap)"),
        (ROUTED, "use --mode direct"),
        (FIO, "write whole pages (`bs=4k` or more, and not through mmap)"),
        (FIO, "set `direct=1`"),
    ];
    REWRITTEN: "", [
        (SIZED, "raise --size"),
        (&[Run, Layers], "end each trial after one pass with --bytes"),
        (FIO, "raise `size`"),
    ];
    REREAD: "", [
        (&[Run], "give both the same amount with --bytes"),
        (&[Survey], "raise --time so that the write covers more"),
        (ANY, "measure the read alone"),
    ];
    UNVERIFIED: "", [
        (&[Run, Zones], "write the whole region first with --op write,read"),
        (&[Run, Zones], "check an earlier run's data with --op read"),
        (FIO, "write the whole region first, in a job with `rw=write`"),
    ];

    STALL: "", [
        (TIMED, "raise --time to see how often it happens"),
        (FIO, "run longer, with `time_based` and `runtime=60`, to see how often it happens"),
        (&[Zones], "run it again to see whether it happens at the same place"),
    ];
    LOST_REVOLUTION: "", [
        (ANY, "switch the drive's write cache on"),
        (SHAPED, "raise --depth or --bs"),
    ];
    NEVER_SETTLED: "", [
        (&[Run, RunJob], "raise --budget to wait longer"),
        (&[Run, RunJob], "raise --warmup to average over longer periods"),
        (FIO, "raise `runtime` to wait longer"),
    ];
    CLIFF: "", [
        (&[Run, RunJob], "add --steady to measure only the later speed"),
        (&[Survey, Layers, Tune], "raise --warmup to measure only the later speed"),
        (FIO, "set `ramp_time` to measure only the later speed"),
    ];
    VARYING: "", [
        (TIMED, "raise --time to even that out"),
        (FIO, "raise `runtime` to even that out"),
        (ANY, "measure when nothing else uses the device"),
    ];
    RATE_NOT_REACHED: "", [
        (THREADED, "raise --depth or --threads"),
        (&[Run, Layers], "lower --rate"),
        (&[RunJob], "ask for a lower rate in the job"),
        (FIO, "raise `iodepth` or `numjobs`"),
        (FIO, "ask for a lower `rate`"),
    ];
    ENGINE_SERIALISES: "", [
        (ROUTED, "use --mode direct"),
        (THREADED, "use --threads instead of --depth"),
        (FIO, "set `direct=1`"),
        (FIO, "use `numjobs` instead of `iodepth`"),
    ];
    QUEUE_DRAINS: "", [
        (THREADED, "raise --threads"),
        (TIMED, "raise --time"),
        (FIO, "raise `numjobs`"),
        (&[Run, Layers, Tune, Zones, Fio], "flush less often"),
    ];
    FILESYSTEM_SERIALISES: "", [
        (THREADED, "write over existing data with --allocation overwrite"),
        (THREADED, "raise --threads"),
        (FIO, "write over existing data with `overwrite=1`"),
        (FIO, "raise `numjobs`"),
    ];
    TOO_SHORT: "", [
        (TIMED, "raise --time"),
        (&[Run, Layers], "raise --bytes or --max-write if one of those ended the trials"),
        (&[Survey, RunJob, Tune], "raise --max-write if that ended the trials"),
        (&[Zones], "raise --size"),
        (&[Files], "raise --count"),
        (&[Compare, WatchRuns], "give the command more to do; the time itself is still right"),
        (&[WatchLive], "raise --interval"),
        (FIO, "raise `size`"),
        (FIO, "set `time_based` and a `runtime`"),
    ];
    NOT_TOGETHER: "", [
        (&[Run], "end the trials with --time rather than --bytes or --max-write"),
        (&[RunJob], "raise --max-write if that ended the trials"),
        (FIO, "give every job `time_based` and the same `runtime`"),
    ];
    IMPRECISE: "", [
        (&[Run, RunJob, Compare], "raise --budget"),
        (&[Run, RunJob], "raise --time"),
        (ANY, "measure when the machine is quieter"),
    ];
    MORE_TRIALS: "", [
        (REPEATED, "raise --trials"),
        (&[Compare], "raise --runs"),
        (&[Zones], "raise --budget"),
        (&[WatchLive], "watch for longer"),
        (ANY, "measure when the machine is quieter"),
    ];

    CPUS_FULL: "", [
        (SHAPED, "raise --bs"),
        (FIO, "raise `bs`"),
        (ANY, "let `iotoll tune` search for settings that need less CPU"),
    ];
    THREAD_FULL: "", [
        (THREADED, "raise --threads"),
        (SHAPED, "raise --bs"),
        (FIO, "raise `numjobs` or `bs`"),
    ];
    UNREGISTERED_BUFFERS: "", [
        (ANY, "raise `ulimit -l`"),
        (SHAPED, "lower --bs or --depth"),
        (FIO, "lower `bs` or `iodepth`"),
    ];

    TAPE_COPIED: "", [
        (ANY, "check that the st driver was loaded with try_direct_io=1"),
        (&[Run], "lower --bs"),
    ];
    SG_COPIED: "", [
        (ANY, "allow direct transfers with `echo 1 > /sys/module/sg/parameters/allow_dio`"),
        (ROUTED, "use --engine sg-mmap"),
    ];
    NOT_STREAMING: "The data may arrive too slowly, or the tape is worn or the head dirty.", [
        (&[Run], "raise --bs"),
        (&[Run], "leave out --rate"),
        (FIO, "raise `bs`"),
    ];
}
