//! fio's ordinary output. Scripts search it, so its layout and units are fio's to the space.

use std::fmt::Write;

use super::fields::{Direction, JobStats, Latency, OrderedMap};
use super::{stats, units};
use crate::fio::job::{Directions, Job, Units};
use crate::fio::to_plan::Row;
use crate::fio::{Translation, VERSION};
use crate::plan::Op;
use crate::record::Analysed;
use crate::report::printable;
use crate::sys::clock::local_time_text;

/// Adds a line to a string, which cannot fail.
macro_rules! line {
    ($($arguments:tt)*) => { _ = writeln!($($arguments)*) };
}

/// What fio says before it starts.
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
            ends.map(|size| units::bytes(size.0, &job.units)[0].clone()).join("-")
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

pub fn results(translation: &Translation, record: &Analysed) -> String {
    let rows: Vec<_> =
        translation.rows.iter().zip(stats::of_rows(translation, record, false)).collect();
    let mut text = "\n".to_owned();
    for (row, stats) in &rows {
        job(&mut text, &translation.jobs[row.job], row, stats);
    }
    for group in rows.chunk_by(|(a, _), (b, _)| a.group == b.group) {
        line!(text, "\nRun status group {} (all jobs):", group[0].0.group);
        let first = &translation.jobs[group[0].0.job];
        for (name, _) in directions(first, &group[0].1) {
            let of_rows = group.iter().flat_map(|(_, stats)| directions(first, stats));
            let all: Vec<_> = of_rows
                .filter(|(own, one)| *own == name && one.total_ios > 0)
                .map(|(_, one)| one)
                .collect();
            group_status(&mut text, &name.to_uppercase(), &all, &first.units);
        }
    }
    for (index, disk) in stats::disks(translation, record).iter().enumerate() {
        text.extend((index == 0).then_some("\nDisk stats (read/write):\n"));
        let counts = format!(
            "ios={}/{}, sectors={}/{}, merge={}/{}",
            disk.read_ios,
            disk.write_ios,
            disk.read_sectors,
            disk.write_sectors,
            disk.read_merges,
            disk.write_merges
        );
        line!(
            text,
            "  {}: {counts}, ticks={}/{}, in_queue={}, util={:.2}%",
            disk.name,
            disk.read_ticks,
            disk.write_ticks,
            disk.in_queue,
            disk.util
        );
    }
    if let Some(idle) = stats::idleness(record)
        .filter(|_| translation.jobs.iter().any(|job| job.section.last("idle-prof").is_some()))
    {
        line!(text, "\nCPU idleness:\n  system: {idle:.2}%");
    }
    text
}

fn directions<'a>(job: &Job, stats: &'a JobStats) -> Vec<(&'static str, &'a Direction)> {
    let apart = [("read", &stats.read), ("write", &stats.write), ("trim", &stats.trim)];
    let apart = apart.into_iter().filter(|_| job.unified_rw_reporting != Directions::Mixed);
    apart.chain(stats.mixed.as_ref().map(|mixed| ("mixed", mixed))).collect()
}

fn job(text: &mut String, job: &Job, row: &Row, stats: &JobStats) {
    let (name, jobs, pid) = (printable(job.name()), row.workloads.len().max(1), std::process::id());
    line!(
        text,
        "{name}: (groupid={}, jobs={jobs}): err={:2}: pid={pid}: {}",
        row.group,
        stats.error,
        local_time_text()
    );
    if let Some(entry) = job.section.last("description") {
        line!(text, "  Description  : [{}]", printable(entry.value.trim()));
    }
    for (name, one) in directions(job, stats).into_iter().filter(|(_, one)| one.total_ios > 0) {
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
    let issued =
        [stats.read.total_ios, stats.write.total_ios, stats.trim.total_ios, stats.sync.total_ios];
    line!(
        text,
        "     issued rwts: total={} short=0,0,0,0 dropped=0,0,0,0",
        issued.map(|count| count.to_string()).join(",")
    );
    if let Some((total, first)) = stats.total_err.zip(stats.first_error) {
        let words = crate::failure::describe(&std::io::Error::from_raw_os_error(first));
        line!(text, "     errors    : total={total}, first_error={first}/<{words}>");
    }
    let JobStats {
        latency_target: target,
        latency_window: window,
        latency_percentile: percent,
        latency_depth: depth,
        ..
    } = stats;
    line!(
        text,
        "     latency   : target={target}, window={window}, percentile={percent:.2}%, depth={depth}"
    );
}

fn spread(classes: &OrderedMap<&str, f64>) -> String {
    let shown = |(class, percent): &(&str, f64)| {
        format!("{class}={:.1}%", if *percent > 0.0 { percent.max(0.1) } else { 0.0 })
    };
    classes.0.iter().map(shown).collect::<Vec<_>>().join(", ")
}

fn direction(text: &mut String, name: &str, all: &Direction, job: &Job) {
    let [rate, other_rate] = units::rate(all.bw_bytes, &job.units);
    let [moved, _] = units::bytes(all.io_bytes, &job.units);
    let (iops, resets) = (
        units::count(all.iops, job.units.digits),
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
    let Direction {
        iops_min: least,
        iops_max: most,
        iops_mean: mean,
        iops_stddev: deviation,
        iops_samples: samples,
        ..
    } = all;
    line!(
        text,
        "   iops        : min={least:5}, max={most:5}, avg={mean:5.2}, stdev={deviation:5.2}, samples={samples}"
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
    let lines = all
        .chunks(ROOM / (precision + 10 + width))
        .map(|some| some.iter().map(shown).collect::<Vec<_>>().join(","));
    line!(
        text,
        "    {name} percentiles ({unit}):\n     |{}",
        lines.collect::<Vec<_>>().join(",\n     |")
    );
}

/// The rate of a group is its bytes over the time of its longest job.
fn group_status(text: &mut String, name: &str, all: &[&Direction], units: &Units) {
    let ends = |figure: fn(&Direction) -> u64| {
        all.iter().map(|one| figure(one)).min().zip(all.iter().map(|one| figure(one)).max())
    };
    let Some(((slowest, fastest), (shortest_ms, longest_ms))) =
        ends(|one| one.bw_bytes).zip(ends(|one| one.runtime))
    else {
        return;
    };
    let moved: u64 = all.iter().map(|one| one.io_bytes).sum();
    let whole = if let [only] = all {
        only.bw_bytes
    } else {
        (moved as f64 / longest_ms as f64 * 1e3) as u64
    };
    let [whole, slowest, fastest] = [whole, slowest, fastest].map(|rate| units::rate(rate, units));
    let moved = units::bytes(moved, units);
    let rates = format!(
        "{}/s ({}/s), {}/s-{}/s ({}/s-{}/s)",
        whole[0], whole[1], slowest[0], fastest[0], slowest[1], fastest[1]
    );
    line!(
        text,
        "{name:>7}: bw={rates}, io={} ({}), run={shortest_ms}-{longest_ms}msec",
        moved[0],
        moved[1]
    );
}
