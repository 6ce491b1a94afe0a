//! The options that are honoured, and what each sets.

use super::parse;
use super::value::{MICROSECOND, MILLISECOND, Parsed, SECOND, Value};
use crate::fio::job::{Job, SyncFlag};
use crate::plan::{Bytes, Hint, Reserve, Share};

/// fio's own limit.
const MAX_CLONES: u32 = 4096;
const MAX_FILES: u32 = 1_000_000;

/// Keeps the list of names and their effects in one place.
macro_rules! options {
    ($job:ident, $value:ident; $($name:literal => $effect:expr,)+) => {
        pub const NAMES: &[&str] = &[$($name,)+];

        pub fn apply(name: &str, $job: &mut Job, $value: Value) -> Parsed<()> {
            match name {
                $($name => $effect,)+
                _ => unreachable!("{name} is not honoured"),
            }
            Ok(())
        }
    };
}

options! { job, value;
    "name" => (),
    "description" => (),
    "kb_base" => job.report.is_decimal = parse::is_decimal_base(value)?,
    // Every job is a thread, every trace is streamed, and idle time is always measured.
    "thread" => _ = value.boolean()?,
    "read_iolog_chunked" => _ = value.boolean()?,
    "idle-prof" => value.choice(&[("system", ()), ("percpu", ())])?,

    "numjobs" => job.numjobs = value.count_in(1, MAX_CLONES)?,
    "stonewall" => job.stonewall = value.boolean()?,
    "new_group" => job.new_group = value.boolean()?,
    "group_reporting" => job.group_reporting = value.boolean()?,
    "cpus_allowed" => job.cpus = parse::cpu_list(value)?,
    "cpumask" => job.cpus = parse::cpu_mask(value)?,
    "cpus_allowed_policy" => job.splits_cpus = value.choice(&[("shared", false), ("split", true)])?,

    "filename" => job.files.names.extend(parse::paths(value)?),
    "opendir" => job.files.trees.extend(parse::paths(value)?),
    "directory" => job.files.directories = parse::paths(value)?,
    "filename_format" => job.files.name_format = value.text().to_owned(),
    "nrfiles" => job.files.count = Some(value.count_in(1, MAX_FILES)?),
    "openfiles" => job.files.open_at_once = value.count_in(0, u32::MAX)?,
    "file_service_type" => (job.files.service, job.files.turn_ios) = parse::service(value)?,
    "size" => job.files.size = parse::nonzero(value.extent()?),
    "filesize" => job.files.filesize = Some(value.size_range()?).filter(|range| range.1.0 > 0),
    "offset" => job.files.offset = value.extent()?,
    "offset_increment" => job.files.offset_increment = value.extent()?,
    "offset_align" => job.files.offset_align = Some(value.size()?).filter(|size| size.0 > 0),
    "fallocate" => job.files.reserve = value.choice(&[
        ("native", Reserve::Allocate), ("posix", Reserve::Allocate), ("1", Reserve::Allocate),
        ("keep", Reserve::AllocateBeyondEnd), ("truncate", Reserve::Hole),
        ("none", Reserve::Nothing), ("0", Reserve::Nothing),
    ])?,
    "overwrite" => job.files.overwrite = value.boolean()?,
    "create_only" => job.files.create_only = value.boolean()?,
    "create_on_open" => job.files.create_on_open = value.boolean()?,
    "fill_device" => job.files.fills_device = value.boolean()?,
    "allow_file_create" => job.files.may_create = value.boolean()?,
    "unlink" => job.files.unlink = value.boolean()?,

    "rw" => parse::order(value, job)?,
    "rw_sequencer" => job.repeats_offsets = value.choice(&[("sequential", false), ("identical", true)])?,
    "percentage_random" => value.set_by_direction(&mut job.random_share, Value::percentage)?,
    "rwmixread" => job.read_share = value.percentage()?,
    "rwmixwrite" => job.read_share = Share(1.0 - value.percentage()?.0),
    "bs" => value.set_by_direction(&mut job.bs, parse::first_block)?,
    "bsrange" => value.set_by_direction(&mut job.bsrange, |range| parse::block_range(range).map(Some))?,
    "bssplit" => value.set_by_direction(&mut job.bssplit, |split| parse::block_split(split).map(Some))?,
    "ba" => value.set_by_direction(&mut job.align, |align| parse::block(align).map(Some))?,
    "norandommap" => job.norandommap = value.boolean()?,
    "random_generator" => job.uses_lfsr = value.choice(&[("tausworthe", false), ("tausworthe64", false), ("lfsr", true)])?,
    "random_distribution" => job.distribution = parse::distribution(value)?,
    "randrepeat" => job.randrepeat = value.boolean()?,
    "randseed" => job.seed = Some(parse::seed(value)?),

    "io_size" => job.length.io_size = parse::nonzero(value.extent()?),
    "number_ios" => job.length.ios = Some(value.count()?).filter(|ios| *ios > 0),
    "loops" => job.length.loops = value.count_in(1, u32::MAX)?,
    "runtime" => job.length.runtime = Some(value.time(SECOND)?).filter(|time| !time.is_zero()),
    "time_based" => job.length.time_based = value.boolean()?,
    "ramp_time" => job.length.ramp = value.time(SECOND)?,
    "startdelay" => job.length.delay = parse::delay(value)?,
    "exitall" => job.length.ends_all = value.boolean()?,
    "steadystate" => job.length.steady = Some(parse::criterion(value)?),
    "steadystate_duration" => job.length.steady_window = value.time(SECOND)?,
    "steadystate_ramp_time" => job.length.steady_ramp = value.time(SECOND)?,
    "steadystate_check_interval" => job.length.steady_interval = value.time(SECOND)?,

    "rate" => value.set_by_direction(&mut job.rate_bytes, |rate| rate.size().map(|Bytes(rate)| rate))?,
    "rate_iops" => value.set_by_direction(&mut job.rate_iops, Value::count)?,
    "rate_process" => job.is_poisson = value.choice(&[("linear", false), ("poisson", true)])?,
    "rate_min" => value.set_by_direction(&mut job.min_rate_bytes, |rate| rate.size().map(|Bytes(rate)| rate))?,
    "rate_iops_min" => value.set_by_direction(&mut job.min_rate_iops, Value::count)?,
    "rate_cycle" => job.rate_cycle = value.time(MILLISECOND)?.max(MILLISECOND),
    "max_latency" => value.set_by_direction(&mut job.max_latency, |most| most.time(MICROSECOND))?,
    "latency_target" => job.latency.target = value.time(MICROSECOND)?,
    "latency_window" => job.latency.window = value.time(MICROSECOND)?,
    "latency_percentile" => job.latency.share = Share(parse::percent(value)? / 100.0),
    "latency_run" => job.latency.keeps_running = value.boolean()?,
    "thinktime" => job.thinktime = value.time(MICROSECOND)?,
    "thinktime_blocks" => job.thinktime_blocks = value.count()?,

    "ioengine" => (job.queue.engine, job.queue.phase) = parse::engine(value)?,
    "iodepth" => job.queue.depth = value.count_in(1, u32::MAX)?,
    "iodepth_batch" => job.queue.submit = value.count_in(0, u32::MAX)?,
    "iodepth_batch_complete_min" => job.queue.complete = value.count_in(0, u32::MAX)?,
    "iodepth_batch_complete_max" => job.queue.complete_max = Some(value.count_in(0, u32::MAX)?),
    "iodepth_low" => job.queue.low = Some(value.count_in(0, u32::MAX)?),
    "hipri" => job.queue.hipri = value.boolean()?,
    "sqthread_poll" => job.queue.sqthread_poll = value.boolean()?,
    "sqthread_poll_cpu" => job.queue.poller_cpu = Some(value.count_in(0, u16::MAX.into())?),
    "fixedbufs" => job.queue.fixedbufs = value.boolean()?,
    "registerfiles" => job.queue.registerfiles = value.boolean()?,
    "serialize_overlap" => job.queue.serialize_overlap = value.boolean()?,
    "userspace_reap" => job.queue.userspace_reap = value.boolean()?,
    "force_async" => job.queue.force_async = value.count_in(0, u32::MAX)?,

    "nice" => job.priority.nice = Some(parse::nice(value)?).filter(|nice| *nice != 0),
    "prioclass" => job.priority.class = Some(value.count_in(0, 3)?),
    "prio" => job.priority.level = Some(value.count_in(0, 7)?),
    "cmdprio_percentage" => value.set_by_direction(&mut job.priority.request_share, Value::percentage)?,
    "cmdprio_class" => value.set_by_direction(&mut job.priority.request_class, |class| class.count_in(0, 3))?,
    "cmdprio" => value.set_by_direction(&mut job.priority.request_level, |level| level.count_in(0, 7))?,

    "continue_on_error" => job.errors.continues = value.choice(&[
        ("none", [false; 3]), ("0", [false; 3]), ("all", [true; 3]), ("1", [true; 3]),
        ("read", [true, false, false]), ("write", [false, true, false]),
        ("io", [true, true, false]), ("verify", [false, false, true]),
    ])?,
    "exitall_on_error" => job.errors.ends_all = value.boolean()?,
    "verify_fatal" => job.errors.mismatch_is_fatal = value.boolean()?,
    "ignore_error" => job.errors.ignored = parse::error_numbers(value)?,

    "read_iolog" => job.replay.path = Some(parse::one_path(value)?),
    "replay_redirect" => job.replay.redirect = Some(value.text().to_owned()),
    "replay_no_stall" => job.replay.no_stall = value.boolean()?,
    "replay_time_scale" => job.replay.speed_percent = value.count_in(1, u32::MAX)?,

    "write_iolog" => job.logs.trace = Some(value.text().to_owned()),
    "write_bw_log" => job.logs.bandwidth = Some(value.text().to_owned()),
    "write_iops_log" => job.logs.iops = Some(value.text().to_owned()),
    "write_lat_log" => job.logs.latency = Some(value.text().to_owned()),
    "per_job_logs" => job.logs.per_job = value.boolean()?,
    "log_avg_msec" => job.logs.window = value.time(MILLISECOND)?,
    "log_window_value" => job.logs.values = value.choice(&[
        ("0", [true, false]), ("avg", [true, false]), ("1", [false, true]), ("max", [false, true]),
        ("2", [true; 2]), ("both", [true; 2]),
    ])?,
    "log_offset" => job.logs.has_offsets = value.boolean()?,
    "log_alternate_epoch" => job.logs.has_unix_times = value.boolean()?,

    "stats" => job.report.has_stats = value.boolean()?,
    "disk_util" => job.report.shows_disks = value.boolean()?,
    "bwavgtime" => job.report.sample_times[0] = value.time(MILLISECOND)?.max(MILLISECOND),
    "iopsavgtime" => job.report.sample_times[1] = value.time(MILLISECOND)?.max(MILLISECOND),
    "percentile_list" => job.report.percentiles = parse::percentiles(value)?,
    "slat_percentiles" => job.report.shows_percentiles[0] = value.boolean()?,
    "clat_percentiles" => job.report.shows_percentiles[1] = value.boolean()?,
    "lat_percentiles" => job.report.shows_percentiles[2] = value.boolean()?,
    "gtod_reduce" => job.report.splits_latency = !value.boolean()?,
    "disable_slat" => job.report.splits_latency = !value.boolean()?,

    "direct" => job.cache.direct = value.boolean()?,
    "buffered" => job.cache.direct = !value.boolean()?,
    "uncached" => job.cache.uncached = value.boolean()?,
    "pre_read" => job.cache.pre_read = value.boolean()?,
    "invalidate" => job.cache.invalidate = value.boolean()?,
    "fadvise_hint" => job.cache.hint = value.choice(&[
        ("0", Some(Hint::Normal)), ("1", None),
        ("sequential", Some(Hint::Sequential)), ("random", Some(Hint::Random)),
        ("noreuse", Some(Hint::NoReuse)),
    ])?,

    "fsync" => job.flush.fsync_after = value.count()?,
    "fdatasync" => job.flush.fdatasync_after = value.count()?,
    "end_fsync" => job.flush.at_end = value.boolean()?,
    "fsync_on_close" => job.flush.on_close = value.boolean()?,
    "sync" => job.flush.flag = value.choice(&[
        ("0", None), ("none", None), ("1", Some(SyncFlag::All)), ("sync", Some(SyncFlag::All)),
        ("dsync", Some(SyncFlag::Data)),
    ])?,

    "mem" => job.has_huge_pages = parse::has_huge_pages(value)?,
    "iomem_align" => job.buffer_offset = Bytes(value.size()?.0 % Bytes::PAGE.0),
    "refill_buffers" => job.data.refills = value.boolean()?,
    "scramble_buffers" => job.data.scrambles = value.boolean()?,
    "buffer_compress_chunk" => job.data.compress_chunk = value.size()?,
    "zero_buffers" => job.data.zeros = value.boolean()?,
    "buffer_compress_percentage" => job.data.compressible = value.percentage()?,
    "dedupe_percentage" => job.data.duplicates = value.percentage()?,
    "verify_pattern" => job.data.verify_pattern = Some(parse::buffer_pattern(value)?),
    "buffer_pattern" => job.data.buffer_pattern = Some(parse::buffer_pattern(value)?),
    "verify" => job.data.verify = parse::verifies(value)?,
    "do_verify" => job.data.do_verify = value.boolean()?,
    "verify_backlog" => job.data.backlog = value.count()?,
    "verify_backlog_batch" => job.data.backlog_batch = value.count()?,
    "verify_only" => job.data.verify_only = value.boolean()?,
}
