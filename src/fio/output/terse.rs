//! fio's `--minimal`: version 3 of its terse output, where a field is known by its place.

use super::stats::{self, Direction, Disk, JobStats, Latency};
use crate::fio::{Translation, VERSION};
use crate::record::Record;

const PERCENTILE_FIELDS: usize = 20;
/// Context switches, and major and minor faults.
const UNCOUNTED_FIELDS: [&str; 3] = ["0"; 3];
/// How often the queue had each depth.
const DEPTH_FIELDS: [&str; 7] = ["0.0%"; 7];

pub fn render(translation: &Translation, record: &Record) -> String {
    let disks: String = stats::disks(record).iter().map(disk).collect();
    let rows = translation.rows.iter().zip(stats::of_rows(translation, record, false));
    let lines = rows.map(|(row, stats)| {
        let name = translation.jobs[row.job].name().replace([';', '\n'], " ");
        format!("3;{VERSION};{name};{};{}{disks}\n", row.group, job(&stats).join(";"))
    });
    lines.collect()
}

fn job(job: &JobStats) -> Vec<String> {
    let mut fields = vec![job.error.to_string(), direction(&job.read), direction(&job.write)];
    fields.push(format!("{:.6}%;{:.6}%", job.usr_cpu, job.sys_cpu));
    fields.extend(UNCOUNTED_FIELDS.into_iter().chain(DEPTH_FIELDS).map(str::to_owned));
    // There are no classes of nanoseconds here, so they join the first.
    let mut below = job.latency_ns.0.iter().map(|(_, percent)| percent).sum::<f64>();
    let classes = job.latency_us.0.iter().chain(&job.latency_ms.0);
    fields.extend(classes.map(|(_, share)| format!("{:.2}%", share + std::mem::take(&mut below))));
    fields
}

fn direction(all: &Direction) -> String {
    let Direction { io_kbytes, bw, runtime, bw_min, bw_max, bw_agg, bw_mean, bw_dev, .. } = all;
    let known =
        all.clat_ns.percentile.0.iter().map(|(percent, ns)| format!("{percent}%={}", ns / 1000));
    let percentiles = known.chain(std::iter::repeat("0%=0".to_owned())).take(PERCENTILE_FIELDS);
    let percentiles = percentiles.collect::<Vec<_>>().join(";");
    let [slat, clat, lat] = [&all.slat_ns, &all.clat_ns, &all.lat_ns].map(microseconds);
    let iops = all.iops as u64;
    let bandwidth = format!("{bw_min};{bw_max};{bw_agg:.6}%;{bw_mean:.6};{bw_dev:.6}");
    format!("{io_kbytes};{bw};{iops};{runtime};{slat};{clat};{percentiles};{lat};{bandwidth}")
}

fn microseconds(&Latency { min, max, mean, stddev, .. }: &Latency) -> String {
    format!("{};{};{:.6};{:.6}", min / 1000, max / 1000, mean / 1e3, stddev / 1e3)
}

fn disk(disk: &Disk) -> String {
    let Disk { name, read_ios, write_ios, read_merges, write_merges, .. } = disk;
    let times =
        format!("{};{};{};{:.2}%", disk.read_ticks, disk.write_ticks, disk.in_queue, disk.util);
    format!(";{name};{read_ios};{write_ios};{read_merges};{write_merges};{times}")
}
