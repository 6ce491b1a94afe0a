//! The options that are honoured, and what each sets.

use super::parse;
use super::value::{MICROSECOND, Parsed, SECOND, Value};
use crate::fio::job::{Job, SyncFlag};
use crate::plan::{Bytes, Files, Hint, Reserve, Share};

/// fio's own limit.
const MAX_CLONES: u32 = 4096;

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
    "kb_base" => _ = parse::is_decimal_base(value)?,
    // Every job is a thread, every write gets fresh data, and latency costs no extra clock reading.
    "thread" => _ = value.boolean()?,
    "refill_buffers" => _ = value.boolean()?,
    "gtod_reduce" => _ = value.boolean()?,

    "numjobs" => job.numjobs = value.count_in(1, MAX_CLONES)?,
    "stonewall" => job.stonewall = value.boolean()?,
    "new_group" => job.new_group = value.boolean()?,
    "group_reporting" => job.group_reporting = value.boolean()?,
    "percentile_list" => job.percentiles = parse::percentiles(value)?,
    "cpus_allowed" => job.cpus = parse::cpu_list(value)?,
    "cpumask" => job.cpus = parse::cpu_mask(value)?,
    "cpus_allowed_policy" => job.splits_cpus = value.choice(&[("shared", false), ("split", true)])?,

    "filename" => job.files.names = parse::paths(value)?,
    "directory" => job.files.directories = parse::paths(value)?,
    "filename_format" => job.files.name_format = value.text().to_owned(),
    "nrfiles" => job.files.count = Some(value.count_in(1, Files::MOST as u32)?),
    "openfiles" => job.files.at_once = value.count_in(0, u32::MAX)?,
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
    "allow_file_create" => job.files.may_create = value.boolean()?,
    "unlink" => job.files.unlink = value.boolean()?,

    "rw" => (job.op, job.is_random) = parse::direction(value)?,
    "rwmixread" => job.read_share = value.percentage()?,
    "rwmixwrite" => job.read_share = Share(1.0 - value.percentage()?.0),
    "bs" => value.set_by_direction(&mut job.bs, parse::block)?,
    "bsrange" => value.set_by_direction(&mut job.bsrange, |range| parse::block_range(range).map(Some))?,
    "bssplit" => value.set_by_direction(&mut job.bssplit, |split| parse::block_split(split).map(Some))?,
    "ba" => value.set_by_direction(&mut job.align, |align| parse::block(align).map(Some))?,
    "norandommap" => job.norandommap = value.boolean()?,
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
    "thinktime" => job.thinktime = value.time(MICROSECOND)?,
    "thinktime_blocks" => job.thinktime_blocks = value.count()?,

    "ioengine" => job.queue.engine = parse::engine(value)?,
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

    "direct" => job.cache.direct = value.boolean()?,
    "buffered" => job.cache.direct = !value.boolean()?,
    "uncached" => job.cache.uncached = value.boolean()?,
    "pre_read" => job.cache.pre_read = value.boolean()?,
    "invalidate" => job.cache.invalidate = value.boolean()?,
    "fadvise_hint" => job.cache.hint = value.choice(&[
        ("0", Some(Hint::Normal)), ("1", None),
        ("sequential", Some(Hint::Sequential)), ("random", Some(Hint::Random)),
    ])?,

    "fsync" => job.flush.fsync_after = value.count()?,
    "fdatasync" => job.flush.fdatasync_after = value.count()?,
    "end_fsync" => job.flush.at_end = value.boolean()?,
    "fsync_on_close" => job.flush.on_close = value.boolean()?,
    "sync" => job.flush.flag = value.choice(&[
        ("0", None), ("none", None), ("1", Some(SyncFlag::All)), ("sync", Some(SyncFlag::All)),
        ("dsync", Some(SyncFlag::Data)),
    ])?,

    // Whichever call fio would allocate with, only the size of the pages shows in the I/O.
    "mem" => job.has_huge_pages = value.text().to_lowercase().split(':').next().is_some_and(|kind| kind.ends_with("huge")),
    "zero_buffers" => job.data.zeros = value.boolean()?,
    "buffer_compress_percentage" => job.data.compressible = value.percentage()?,
    "buffer_pattern" => job.data.buffer_pattern = Some(parse::buffer_pattern(value)?),
    "verify" => job.data.verify = parse::verifies(value)?,
    "do_verify" => job.data.do_verify = value.boolean()?,
    "verify_only" => job.data.verify_only = value.boolean()?,
}
