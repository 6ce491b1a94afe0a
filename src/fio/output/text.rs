//! fio's ordinary output. Scripts search it, so its layout and units are fio's to the space.

use std::fmt::Write;

use itertools::Itertools;

use super::fields::{Direction, Disk, JobStats, Latency, OrderedMap};
use super::{stats, units};
use crate::fio::job::Job;
use crate::fio::to_plan::Row;
use crate::fio::{Translation, VERSION};
use crate::plan::Op;
use crate::record::Record;
use crate::report::printable;
use crate::sys::clock::local_time_text;

/// Adds a line to a string, which cannot fail.
macro_rules! line {
    ($($arguments:tt)*) => { _ = writeln!($($arguments)*) };
}

/// Renders what fio prints before it starts.
pub fn heading(translation: &Translation) -> String {
    let mut text = String::new();
    for (index, job) in translation.jobs.iter().enumerate() {
        let first = translation.threads.iter().find(|thread| thread.job == index);
        let group = first.map_or(0, |thread| thread.group);
        let typed =
            |option, usual| job.section.last(option).map_or(usual, |entry| entry.value.trim());
        let [read, write, trim] = [Op::Read, Op::Write, Op::Trim].map(|op| {
            let mix = job.mix(op);
            let ends = [mix.shares()[0].0, mix.largest()];
            ends.map(|size| units::bytes(size.0, job.is_decimal)[0].clone()).join("-")
        });
        let (name, rw) =
            (printable(job.name()), typed("rw", "read").split(':').next().unwrap_or_default());
        let (engine, depth) = (typed("ioengine", "psync"), job.iodepth);
        line!(
            text,
            "{name}: (g={group}): rw={rw}, bs=(R) {read}, (W) {write}, (T) {trim}, ioengine={engine}, iodepth={depth}"
        );
        text.extend((job.numjobs > 1).then_some("...\n"));
    }
    let threads = translation.threads.len();
    line!(text, "{VERSION}\nStarting {threads} thread{}", if threads == 1 { "" } else { "s" });
    text
}

pub fn results(translation: &Translation, record: &Record) -> String {
    let rows: Vec<_> =
        translation.rows.iter().zip(stats::of_rows(translation, record, false)).collect();
    let mut text = "\n".to_owned();
    for (row, stats) in &rows {
        job(&mut text, &translation.jobs[row.job], row, stats);
    }
    for group in rows.chunk_by(|(a, _), (b, _)| a.group == b.group) {
        line!(text, "\nRun status group {} (all jobs):", group[0].0.group);
        let first = &translation.jobs[group[0].0.job];
        for (index, (name, _)) in directions(&group[0].1).into_iter().enumerate() {
            let all = group.iter().map(|(_, stats)| directions(stats)[index].1);
            let all = all.filter(|one| one.total_ios > 0).collect_vec();
            group_status(&mut text, &name.to_uppercase(), &all, first.is_decimal);
        }
    }
    for (index, disk) in stats::disks(translation, record).iter().enumerate() {
        text.extend((index == 0).then_some("\nDisk stats (read/write):\n"));
        let Disk { name, read_ios, write_ios, read_sectors, write_sectors, .. } = disk;
        let Disk { read_merges, write_merges, read_ticks, write_ticks, in_queue, util, .. } = disk;
        line!(
            text,
            "  {name}: ios={read_ios}/{write_ios}, sectors={read_sectors}/{write_sectors}, \
             merge={read_merges}/{write_merges}, ticks={read_ticks}/{write_ticks}, \
             in_queue={in_queue}, util={util:.2}%"
        );
    }
    if let Some(idle) = stats::idleness(record)
        .filter(|_| translation.jobs.iter().any(|job| job.section.last("idle-prof").is_some()))
    {
        line!(text, "\nCPU idleness:\n  system: {idle:.2}%");
    }
    text
}

fn directions(stats: &JobStats) -> [(&'static str, &Direction); 3] {
    [("read", &stats.read), ("write", &stats.write), ("trim", &stats.trim)]
}

fn job(text: &mut String, job: &Job, row: &Row, stats: &JobStats) {
    let (name, jobs, pid) = (printable(job.name()), row.workloads.len().max(1), std::process::id());
    let (group, error, time) = (row.group, stats.error, local_time_text());
    line!(text, "{name}: (groupid={group}, jobs={jobs}): err={error:2}: pid={pid}: {time}");
    if let Some(entry) = job.section.last("description") {
        line!(text, "  Description  : [{}]", printable(entry.value.trim()));
    }
    for (name, one) in directions(stats).into_iter().filter(|(_, one)| one.total_ios > 0) {
        direction(text, name, one, job);
    }
    for (unit, classes) in
        [("nsec", &stats.latency_ns), ("usec", &stats.latency_us), ("msec", &stats.latency_ms)]
    {
        let used = classes.0.iter().filter(|(_, percent)| *percent > 0.0);
        let used: Vec<_> =
            used.map(|(end, percent)| format!("{end}={:.2}%", percent.max(0.01))).collect();
        used.chunks(5).for_each(|classes| line!(text, "  lat ({unit})   : {}", classes.join(", ")));
    }
    if stats.sync.total_ios > 0 {
        line!(text, "  fsync/fdatasync/sync_file_range:");
        latency(text, "sync", &stats.sync.lat_ns);
        percentiles(text, "sync", &stats.sync.lat_ns);
    }
    let JobStats { usr_cpu, sys_cpu, ctx, majf, minf, .. } = stats;
    line!(
        text,
        "  cpu          : usr={usr_cpu:.2}%, sys={sys_cpu:.2}%, ctx={ctx}, majf={majf}, minf={minf}"
    );
    line!(text, "  IO depths    : {}", spread(&stats.iodepth_level));
    line!(text, "     submit    : {}", spread(&stats.iodepth_submit));
    line!(text, "     complete  : {}", spread(&stats.iodepth_complete));
    let issued = directions(stats).map(|(_, one)| one.total_ios);
    let issued = issued.iter().chain([&stats.sync.total_ios]).join(",");
    line!(text, "     issued rwts: total={issued} short=0,0,0,0 dropped=0,0,0,0");
    if let Some((total, first)) = stats.total_err.zip(stats.first_error) {
        let words = crate::failure::describe(&std::io::Error::from_raw_os_error(first));
        line!(text, "     errors    : total={total}, first_error={first}/<{words}>");
    }
    let JobStats { latency_target, latency_window, latency_percentile, latency_depth, .. } = stats;
    line!(
        text,
        "     latency   : target={latency_target}, window={latency_window}, \
         percentile={latency_percentile:.2}%, depth={latency_depth}"
    );
}

fn spread(classes: &OrderedMap<&str, f64>) -> String {
    let shown = |(class, percent): &(&str, f64)| {
        format!("{class}={:.1}%", if *percent > 0.0 { percent.max(0.1) } else { 0.0 })
    };
    classes.0.iter().map(shown).join(", ")
}

fn direction(text: &mut String, name: &str, all: &Direction, job: &Job) {
    let [rate, other_rate] = units::bytes(all.bw_bytes, job.is_decimal);
    let [moved, _] = units::bytes(all.io_bytes, job.is_decimal);
    let (iops, resets) = (
        units::count(all.iops, units::DIGITS),
        if name == "write" { "; 0 zone resets" } else { "" },
    );
    line!(
        text,
        "  {name}: IOPS={iops}, BW={rate}/s ({other_rate}/s)({moved}/{}msec){resets}",
        all.runtime
    );
    let parts = [("slat", &all.slat_ns), ("clat", &all.clat_ns), (" lat", &all.lat_ns)];
    parts.iter().for_each(|(name, part)| latency(text, name, part));
    let shown = [job.slat_percentiles, job.clat_percentiles, job.lat_percentiles];
    for ((name, part), _) in parts.iter().zip(shown).filter(|(_, is_shown)| *is_shown) {
        percentiles(text, name.trim(), part);
    }
    let (unit, kib) = if all.bw_mean > f64::from(1 << 20) { ("MiB", 1024) } else { ("KiB", 1) };
    let (mean, deviation) = (all.bw_mean / kib as f64, all.bw_dev / kib as f64);
    let range =
        format!("min={:5}, max={:5}, per={:.2}%", all.bw_min / kib, all.bw_max / kib, all.bw_agg);
    line!(
        text,
        "   bw ({unit:>5}/s): {range}, avg={mean:5.2}, stdev={deviation:5.2}, samples={}",
        all.bw_samples
    );
    let Direction { iops_min, iops_max, iops_mean, iops_stddev, iops_samples, .. } = all;
    line!(
        text,
        "   iops        : min={iops_min:5}, max={iops_max:5}, avg={iops_mean:5.2}, \
         stdev={iops_stddev:5.2}, samples={iops_samples}"
    );
}

fn latency(
    text: &mut String,
    name: &str,
    &Latency { min, max, mean, stddev, count, .. }: &Latency,
) {
    let (unit, unit_ns) = units::time_unit(min, max, stddev);
    let [least, most] = [min, max].map(|ns| units::count((ns / unit_ns) as f64, 6));
    let [mean, deviation] = [mean, stddev].map(|ns| ns / unit_ns as f64);
    if count > 0 {
        line!(
            text,
            "    {name} ({unit}): min={least}, max={most}, avg={mean:5.2}, stdev={deviation:5.2}"
        );
    }
}

fn percentiles(text: &mut String, name: &str, latency: &Latency) {
    const ROOM: usize = 73;
    let all = &latency.percentile.0;
    let Some((&(_, least_ns), &(_, most_ns))) = all.first().zip(all.last()) else { return };
    let (unit, unit_ns) = units::time_unit(least_ns, most_ns, f64::INFINITY);
    let decimals = |percent: &str| {
        percent.trim_end_matches('0').split_once('.').map_or(0, |(_, decimals)| decimals.len())
    };
    let precision = all.iter().map(|(percent, _)| decimals(percent)).fold(2, usize::max);
    let width = (most_ns / unit_ns).to_string().len().max(5);
    let shown = |(percent, ns): &(String, u64)| {
        let percent: f64 = percent.parse().unwrap_or_default();
        format!(" {percent:0$.precision$}th=[{1:width$}]", precision + 3, ns / unit_ns)
    };
    let mut lines =
        all.chunks(ROOM / (precision + 10 + width)).map(|some| some.iter().map(shown).join(","));
    line!(text, "    {name} percentiles ({unit}):\n     |{}", lines.join(",\n     |"));
}

/// The rate of a group is its bytes over the time of its longest job.
fn group_status(text: &mut String, name: &str, all: &[&Direction], is_decimal: bool) {
    let rates = all.iter().map(|one| one.bw_bytes).minmax().into_option();
    let times = all.iter().map(|one| one.runtime).minmax().into_option();
    let Some(((least, most), (shortest_ms, longest_ms))) = rates.zip(times) else { return };
    let moved: u64 = all.iter().map(|one| one.io_bytes).sum();
    let whole = if all.len() == 1 { most } else { (moved as f64 / longest_ms as f64 * 1e3) as u64 };
    let [[whole, whole_too], [least, least_too], [most, most_too], [moved, moved_too]] =
        [whole, least, most, moved].map(|bytes| units::bytes(bytes, is_decimal));
    line!(
        text,
        "{name:>7}: bw={whole}/s ({whole_too}/s), {least}/s-{most}/s ({least_too}/s-{most_too}/s), \
         io={moved} ({moved_too}), run={shortest_ms}-{longest_ms}msec"
    );
}
