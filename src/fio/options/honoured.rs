//! The options that are honoured. A row gives a field of [`Job`], fio's default, and how the value
//! is read. The field has the option's name, unless `as` gives that.

use std::mem::take;
use std::num::NonZeroU32;
use std::time::Duration;

use itertools::concat;

use super::parse::{self, Distribution, IoEngine, Rw};
use super::value::{MICROSECOND, MILLISECOND, Parsed, SECOND, Value};
use crate::fio::section::Section;
use crate::plan::{
    BlockMix, BufferPattern, Bytes, Criterion, EngineKind, Hint, Op, Reserve, Service, Share,
    SizeOrShare,
};

/// This is fio's own limit.
const MAX_CLONES: u32 = 4096;
const MAX_FILES: u32 = 1_000_000;
const ANY: u32 = u32::MAX;
const NO_BYTES: SizeOrShare = SizeOrShare::Bytes(Bytes(0));
const DEFAULT_PERCENTILES: [f64; 17] = [
    1.0, 5.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0, 90.0, 95.0, 99.0, 99.5, 99.9, 99.95,
    99.99,
];

/// Values for reads, writes and trims.
type ByDirection<T> = [T; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncFlag {
    Data,
    All,
}

/// Whether the output gives reads, writes and trims apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Directions {
    Apart,
    Mixed,
    Both,
}

/// How the text output writes its numbers.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    pub is_decimal: bool,
    /// Whether rates are in bits.
    pub in_bits: bool,
    pub digits: usize,
}

impl Default for Units {
    fn default() -> Self {
        Self { is_decimal: false, in_bits: false, digits: 4 }
    }
}

/// The `others` have no field of their own. A field without a default has its type's.
macro_rules! options {
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
    (
        |$job:ident, $value:ident|
        $($field:ident $(as $name:literal)?: $type:ty $(= $default:expr)? => $read:expr,)+
        @others $($other:literal => $effect:expr,)+
    ) => {
        /// One section with its values read. As in fio, zero mostly means that there is no limit.
        #[derive(Clone, Debug)]
        pub struct Job {
            pub section: Section,
            /// Whether one of fio's formats is to be written at all.
            pub has_fio_output: bool,
            $(pub $field: $type,)+
        }

        pub const NAMES: &[&str] = &[$([$($name,)? stringify!($field)][0],)+ $($other,)+];

        pub fn with_defaults(section: Section) -> Job {
            Job { section, has_fio_output: false, $($field: options!(@default $($default)?),)+ }
        }

        pub fn apply(name: &str, $job: &mut Job, $value: Value) -> Parsed<()> {
            match name {
                $(_ if name == [$($name,)? stringify!($field)][0] => $job.$field = $read,)+
                $($other => $effect,)+
                _ => unreachable!("{name} is not honoured"),
            }
            Ok(())
        }
    };
}

options! { |job, value|
    numjobs: u32 = 1 => value.count_in(1, MAX_CLONES)?,
    stonewall: bool => value.boolean()?,
    new_group: bool => value.boolean()?,
    group_reporting: bool => value.boolean()?,
    cpus_allowed: Vec<usize> => parse::cpu_list(value)?,
    splits_cpus as "cpus_allowed_policy": bool => value.choice(&[("shared", false), ("split", true)])?,

    filename: Vec<String> => concat([take(&mut job.filename), parse::paths(value)?]),
    opendir: Vec<String> => concat([take(&mut job.opendir), parse::paths(value)?]),
    directory: Vec<String> => parse::paths(value)?,
    filename_format: String = "$jobname.$jobnum.$filenum".to_owned() => value.text().to_owned(),
    nrfiles: Option<u32> => Some(value.count_in(1, MAX_FILES)?),
    openfiles: u32 => value.count_in(0, ANY)?,
    file_service_type: (Service, NonZeroU32) = (Service::RoundRobin, NonZeroU32::MIN) => parse::service(value)?,
    size: Option<SizeOrShare> => parse::nonzero(value.extent()?),
    filesize: Option<(Bytes, Bytes)> => Some(value.size_range()?).filter(|range| range.1.0 > 0),
    offset: SizeOrShare = NO_BYTES => value.extent()?,
    offset_increment: SizeOrShare = NO_BYTES => value.extent()?,
    offset_align: Option<Bytes> => Some(value.size()?).filter(|size| size.0 > 0),
    fallocate: Reserve = Reserve::Allocate => value.choice(&[
        ("native", Reserve::Allocate), ("posix", Reserve::Allocate), ("1", Reserve::Allocate),
        ("keep", Reserve::AllocateBeyondEnd), ("truncate", Reserve::Hole),
        ("none", Reserve::Nothing), ("0", Reserve::Nothing),
    ])?,
    overwrite: bool => value.boolean()?,
    create_only: bool => value.boolean()?,
    create_on_open: bool => value.boolean()?,
    file_append: bool => value.boolean()?,
    fill_device: bool => value.boolean()?,
    allow_file_create: bool = true => value.boolean()?,
    unlink: bool => value.boolean()?,

    rw: Rw = Rw { op: Op::Read, is_random: false, trims_first: false, step: 0 } => parse::rw(value)?,
    repeats_offsets as "rw_sequencer": bool => value.choice(&[("sequential", false), ("identical", true)])?,
    percentage_random: ByDirection<Share> = [Share(1.0); 3] => value.by_direction(&job.percentage_random, Value::percentage)?,
    rwmixread: Share = Share(0.5) => value.percentage()?,
    bs: ByDirection<Bytes> = [Bytes::kib(4); 3] => value.by_direction(&job.bs, parse::first_block)?,
    bsrange: ByDirection<Option<BlockMix>> => value.by_direction(&job.bsrange, |range| parse::block_range(range).map(Some))?,
    bssplit: ByDirection<Option<BlockMix>> => value.by_direction(&job.bssplit, |split| parse::block_split(split).map(Some))?,
    blockalign as "ba": ByDirection<Option<Bytes>> => value.by_direction(&job.blockalign, |align| parse::block(align).map(Some))?,
    norandommap: bool => value.boolean()?,
    uses_lfsr as "random_generator": bool => value.choice(&[("tausworthe", false), ("tausworthe64", false), ("lfsr", true)])?,
    random_distribution: Distribution = Distribution::None => parse::distribution(value)?,
    randrepeat: bool = true => value.boolean()?,
    randseed: Option<u64> => Some(parse::seed(value)?),

    io_size: Option<SizeOrShare> => parse::nonzero(value.extent()?),
    number_ios: Option<u64> => Some(value.count()?).filter(|ios| *ios > 0),
    loops: u32 = 1 => value.count_in(1, ANY)?,
    runtime: Option<Duration> => Some(value.time(SECOND)?).filter(|time| !time.is_zero()),
    time_based: bool => value.boolean()?,
    ramp_time: Duration => value.time(SECOND)?,
    startdelay: (Duration, Duration) => parse::delay(value)?,
    exitall: bool => value.boolean()?,
    steadystate: Option<Criterion> => Some(parse::criterion(value)?),
    steadystate_duration: Duration => value.time(SECOND)?,
    steadystate_ramp_time: Duration => value.time(SECOND)?,
    steadystate_check_interval: Duration = SECOND => value.time(SECOND)?,

    rate: ByDirection<u64> => value.by_direction(&job.rate, Value::count)?,
    rate_iops: ByDirection<u64> => value.by_direction(&job.rate_iops, Value::count)?,
    is_poisson as "rate_process": bool => value.choice(&[("linear", false), ("poisson", true)])?,
    rate_min: ByDirection<u64> => value.by_direction(&job.rate_min, Value::count)?,
    rate_iops_min: ByDirection<u64> => value.by_direction(&job.rate_iops_min, Value::count)?,
    rate_cycle: Duration = SECOND => value.time(MILLISECOND)?.max(MILLISECOND),
    max_latency: ByDirection<Duration> => value.by_direction(&job.max_latency, |most| most.time(MICROSECOND))?,
    latency_target: Duration => value.time(MICROSECOND)?,
    latency_window: Duration => value.time(MICROSECOND)?,
    latency_percentile: f64 = 100.0 => parse::percent(value)?,
    latency_run: bool => value.boolean()?,
    thinktime: Duration => value.time(MICROSECOND)?,
    thinktime_blocks: u64 = 1 => value.count()?,

    ioengine: IoEngine = IoEngine { kind: EngineKind::Sync, phase: None } => parse::engine(value)?,
    iodepth: u32 = 1 => value.count_in(1, ANY)?,
    iodepth_batch: u32 = 1 => value.count_in(0, ANY)?,
    iodepth_batch_complete_min: u32 = 1 => value.count_in(0, ANY)?,
    iodepth_batch_complete_max: Option<u32> => Some(value.count_in(0, ANY)?),
    iodepth_low: Option<u32> => Some(value.count_in(0, ANY)?),
    hipri: bool => value.boolean()?,
    sqthread_poll: bool => value.boolean()?,
    sqthread_poll_cpu: Option<u32> => Some(value.count_in(0, u16::MAX.into())?),
    fixedbufs: bool => value.boolean()?,
    registerfiles: bool => value.boolean()?,
    serialize_overlap: bool => value.boolean()?,
    userspace_reap: bool => value.boolean()?,
    force_async: u32 => value.count_in(0, ANY)?,

    nice: Option<i32> => Some(parse::nice(value)?).filter(|nice| *nice != 0),
    prioclass: Option<u32> => Some(value.count_in(0, 3)?),
    prio: Option<u32> => Some(value.count_in(0, 7)?),
    cmdprio_percentage: ByDirection<Share> = [Share(0.0); 3] => value.by_direction(&job.cmdprio_percentage, Value::percentage)?,
    cmdprio_class: ByDirection<u32> => value.by_direction(&job.cmdprio_class, |class| class.count_in(0, 3))?,
    cmdprio: ByDirection<u32> => value.by_direction(&job.cmdprio, |level| level.count_in(0, 7))?,

    // Errors are listed for reads, writes and verification, in that order.
    ignore_error: [Vec<i32>; 3] => parse::error_numbers(value)?,
    continue_on_error: [bool; 3] => value.choice(&[
        ("none", [false; 3]), ("0", [false; 3]), ("all", [true; 3]), ("1", [true; 3]),
        ("read", [true, false, false]), ("write", [false, true, false]),
        ("io", [true, true, false]), ("verify", [false, false, true]),
    ])?,
    exitall_on_error: bool => value.boolean()?,
    verify_fatal: bool => value.boolean()?,

    read_iolog: Option<String> => Some(parse::one_path(value)?),
    replay_redirect: Option<String> => Some(value.text().to_owned()),
    replay_no_stall: bool => value.boolean()?,
    replay_time_scale: u32 = 100 => value.count_in(1, ANY)?,

    write_iolog: Option<String> => Some(value.text().to_owned()),
    write_bw_log: Option<String> => Some(value.text().to_owned()),
    write_iops_log: Option<String> => Some(value.text().to_owned()),
    write_lat_log: Option<String> => Some(value.text().to_owned()),
    per_job_logs: bool = true => value.boolean()?,
    log_window as "log_avg_msec": Duration => value.time(MILLISECOND)?,
    logs_mean_and_max as "log_window_value": [bool; 2] = [true, false] => value.choice(&[
        ("0", [true, false]), ("avg", [true, false]), ("1", [false, true]), ("max", [false, true]),
        ("2", [true; 2]), ("both", [true; 2]),
    ])?,
    log_offset: bool => value.boolean()?,
    log_alternate_epoch: bool => value.boolean()?,

    units as "kb_base": Units => Units { is_decimal: parse::is_decimal_base(value)?, ..job.units },
    unified_rw_reporting: Directions = Directions::Apart => value.choice(&[
        ("0", Directions::Apart), ("none", Directions::Apart), ("1", Directions::Mixed),
        ("mixed", Directions::Mixed), ("2", Directions::Both), ("both", Directions::Both),
    ])?,
    stats: bool = true => value.boolean()?,
    disk_util: bool = true => value.boolean()?,
    bwavgtime: Duration = SECOND / 2 => value.time(MILLISECOND)?.max(MILLISECOND),
    iopsavgtime: Duration = SECOND / 2 => value.time(MILLISECOND)?.max(MILLISECOND),
    percentile_list: Vec<f64> = DEFAULT_PERCENTILES.into() => parse::percentiles(value)?,
    slat_percentiles: bool => value.boolean()?,
    clat_percentiles: bool = true => value.boolean()?,
    lat_percentiles: bool => value.boolean()?,
    disable_slat: bool => value.boolean()?,

    direct: bool => value.boolean()?,
    uncached: bool => value.boolean()?,
    pre_read: bool => value.boolean()?,
    invalidate: bool = true => value.boolean()?,
    // The value 1 leaves the hint to the pattern.
    fadvise_hint: Option<Hint> => value.choice(&[
        ("0", Some(Hint::Normal)), ("1", None), ("sequential", Some(Hint::Sequential)),
        ("random", Some(Hint::Random)), ("noreuse", Some(Hint::NoReuse)),
    ])?,

    fsync: u64 => value.count()?,
    fdatasync: u64 => value.count()?,
    end_fsync: bool => value.boolean()?,
    fsync_on_close: bool => value.boolean()?,
    sync: Option<SyncFlag> => value.choice(&[
        ("0", None), ("none", None), ("1", Some(SyncFlag::All)), ("sync", Some(SyncFlag::All)),
        ("dsync", Some(SyncFlag::Data)),
    ])?,

    has_huge_pages as "mem": bool => parse::has_huge_pages(value)?,
    iomem_align: Bytes => Bytes(value.size()?.0 % Bytes::PAGE.0),
    refill_buffers: bool => value.boolean()?,
    scramble_buffers: bool = true => value.boolean()?,
    zero_buffers: bool => value.boolean()?,
    buffer_compress_chunk: Bytes = Bytes(512) => value.size()?,
    buffer_compress_percentage: Share = Share(0.0) => value.percentage()?,
    dedupe_percentage: Share = Share(0.0) => value.percentage()?,
    buffer_pattern: Option<BufferPattern> => Some(parse::buffer_pattern(value)?),
    verify_pattern: Option<BufferPattern> => Some(parse::buffer_pattern(value)?),
    verify: bool => parse::verifies(value)?,
    do_verify: bool = true => value.boolean()?,
    verify_backlog: u64 => value.count()?,
    verify_backlog_batch: u64 => value.count()?,
    verify_only: bool => value.boolean()?,

    @others
    "buffered" => job.direct = !value.boolean()?,
    "rwmixwrite" => job.rwmixread = Share(1.0 - value.percentage()?.0),
    "cpumask" => job.cpus_allowed = parse::cpu_mask(value)?,
    "gtod_reduce" => job.disable_slat = value.boolean()?,
    "significant_figures" => job.units.digits = value.count_in(1, 10)? as usize,
    "unit_base" => job.units.in_bits = value.choice(&[("0", false), ("8", false), ("1", true)])?,
    "name" => (),
    "description" => (),
    // Every job is a thread, every trace is streamed, and idle time is always measured.
    "thread" => _ = value.boolean()?,
    "read_iolog_chunked" => _ = value.boolean()?,
    "idle-prof" => value.choice(&[("system", ()), ("percpu", ())])?,
}
