//! fio's `--minimal`, where a field is known by its place.

use super::fields::{Direction, Disk, JobStats, Latency};
use super::stats;
use crate::fio::job::{Directions, Job};
use crate::fio::{Translation, VERSION};
use crate::record::Analysed;

const PERCENTILE_FIELDS: usize = 20;

/// Version 3 has no trims, 2 no disks, and 5 adds the samples' statistics.
pub fn render(translation: &Translation, record: &Analysed, version: u8) -> String {
    let disks: Vec<_> =
        stats::disks(translation, record).iter().filter(|_| version > 2).map(disk).collect();
    let rows = translation.rows.iter().zip(stats::of_rows(translation, record, false));
    let lines = rows.map(|(row, stats)| {
        let job = &translation.jobs[row.job];
        let mut fields = vec![version.to_string()];
        fields.extend((version > 2).then(|| VERSION.to_owned()));
        fields.extend([as_field(job.name()), row.group.to_string()]);
        fields.extend(figures(&stats, job, version));
        fields.extend(disks.iter().cloned());
        fields.extend(
            stats.total_err.zip(stats.first_error).map(|(total, first)| format!("{total};{first}")),
        );
        fields.extend(job.section.last("description").map(|entry| as_field(entry.value.trim())));
        fields.join(";") + "\n"
    });
    lines.collect()
}

fn as_field(text: &str) -> String {
    text.replace([';', '\n', '\r'], " ")
}

fn figures(stats: &JobStats, job: &Job, version: u8) -> Vec<String> {
    let none = &Direction::default();
    let directions = match (&stats.mixed, job.unified_rw_reporting) {
        (Some(mixed), Directions::Mixed) => [mixed, none, none],
        _ => [&stats.read, &stats.write, &stats.trim],
    };
    let mut fields = vec![stats.error.to_string()];
    fields.extend(
        directions
            .iter()
            .take(if version == 3 { 2 } else { 3 })
            .map(|one| direction(one, job, version)),
    );
    fields.push(format!(
        "{:.6}%;{:.6}%;{};{};{}",
        stats.usr_cpu, stats.sys_cpu, stats.ctx, stats.majf, stats.minf
    ));
    fields.extend(stats.iodepth_level.0.iter().map(|(_, percent)| format!("{percent:.1}%")));
    // There are no classes of nanoseconds here, so they join the first.
    let mut below = stats.latency_ns.0.iter().map(|(_, percent)| percent).sum::<f64>();
    let classes = stats.latency_us.0.iter().chain(&stats.latency_ms.0);
    fields.extend(classes.map(|(_, share)| format!("{:.2}%", share + std::mem::take(&mut below))));
    fields
}

fn direction(all: &Direction, job: &Job, version: u8) -> String {
    let Direction { io_kbytes, bw, runtime, bw_min, bw_max, bw_agg, bw_mean, bw_dev, .. } = all;
    let shown = if job.lat_percentiles { &all.lat_ns } else { &all.clat_ns };
    let values = shown.percentile.0.iter().map(|(_, ns)| ns / 1000).chain(std::iter::repeat(0));
    let known =
        job.percentile_list.iter().zip(values).map(|(percent, us)| format!("{percent:.6}%={us}"));
    let percentiles = known.chain(std::iter::repeat("0%=0".to_owned())).take(PERCENTILE_FIELDS);
    let percentiles = percentiles.collect::<Vec<_>>().join(";");
    let [slat, clat, lat] = [&all.slat_ns, &all.clat_ns, &all.lat_ns].map(microseconds);
    let iops = all.iops as u64;
    let mut samples = format!("{bw_min};{bw_max};{bw_agg:.6}%;{bw_mean:.6};{bw_dev:.6}");
    if version == 5 {
        let Direction {
            bw_samples, iops_min, iops_max, iops_mean, iops_stddev, iops_samples, ..
        } = all;
        samples += &format!(
            ";{bw_samples};{iops_min};{iops_max};{iops_mean:.6};{iops_stddev:.6};{iops_samples}"
        );
    }
    format!("{io_kbytes};{bw};{iops};{runtime};{slat};{clat};{percentiles};{lat};{samples}")
}

fn microseconds(&Latency { min, max, mean, stddev, .. }: &Latency) -> String {
    format!("{};{};{:.6};{:.6}", min / 1000, max / 1000, mean / 1e3, stddev / 1e3)
}

fn disk(disk: &Disk) -> String {
    let Disk { name, read_ios, write_ios, read_merges, write_merges, .. } = disk;
    let times =
        format!("{};{};{};{:.2}%", disk.read_ticks, disk.write_ticks, disk.in_queue, disk.util);
    format!("{name};{read_ios};{write_ios};{read_merges};{write_merges};{times}")
}
