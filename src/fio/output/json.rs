//! fio's `json` and `json+`, with what only iotoll knows under the key `iotoll`.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde_with::skip_serializing_none;

use super::fields::{Disk, JobStats};
use super::stats;
use crate::fio::job::Job;
use crate::fio::section::Entry;
use crate::fio::to_plan::{Row, Translation};
use crate::record::{Analysed, Case, CpuSummary, Finding};

/// Tools look these up even when they were left at their defaults.
const ALWAYS_GIVEN: [(&str, &str); 4] =
    [("rw", "read"), ("bs", "4k"), ("iodepth", "1"), ("numjobs", "1")];

type Options<'a> = BTreeMap<&'a str, &'a str>;

#[skip_serializing_none]
#[derive(Serialize)]
struct Output<'a> {
    #[serde(rename = "fio version")]
    version: &'a str,
    timestamp: u64,
    timestamp_ms: u128,
    time: String,
    #[serde(rename = "global options")]
    global_options: &'a Options<'a>,
    jobs: Vec<JobOutput<'a>>,
    disk_util: Vec<Disk>,
    cpu_idleness: Option<Idleness>,
    iotoll: Extra<'a>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct JobOutput<'a> {
    jobname: &'a str,
    groupid: usize,
    desc: Option<&'a str>,
    #[serde(rename = "job options")]
    options: Options<'a>,
    #[serde(flatten)]
    stats: JobStats,
    steadystate: Option<SteadyState<'a>>,
}

#[derive(Serialize)]
struct SteadyState<'a> {
    ss: &'a str,
    duration: u64,
    attained: u8,
    max_deviation: f64,
    slope: f64,
    data: SteadyData,
}

#[derive(Serialize)]
struct SteadyData {
    /// This is in bytes each second, unlike fio's other `bw`.
    bw_mean: u64,
    iops_mean: u64,
    iops: Vec<u64>,
    bw: Vec<u64>,
}

#[derive(Serialize)]
struct Idleness {
    system: f64,
}

#[derive(Serialize)]
struct Extra<'a> {
    version: &'a str,
    complete: bool,
    cases: Vec<Toll<'a>>,
    findings: &'a [Finding],
    notes: &'a [String],
}

/// The toll belongs to all the jobs that ran together.
#[derive(Serialize)]
struct Toll<'a> {
    label: &'a str,
    jobs: Vec<usize>,
    status: &'a str,
    cpu: Option<&'a CpuSummary>,
}

pub fn render(translation: &Translation, record: &Analysed, with_bins: bool) -> String {
    let (rows, now) = (&translation.rows, SystemTime::now());
    let global_options = &shared_options(&translation.jobs);
    let job = |(row, stats): (&Row, _)| {
        let job = &translation.jobs[row.job];
        JobOutput {
            jobname: job.name(),
            groupid: row.group,
            desc: job.section.last("description").map(typed),
            options: own_options(job, global_options),
            stats,
            steadystate: stats::case_of(row, record).and_then(|case| steady_state(job, case)),
        }
    };
    let tolls = record.cases.iter().enumerate().map(|(index, case)| Toll {
        label: &case.label,
        jobs: (0..rows.len())
            .filter(|&row| rows[row].case == index && !rows[row].workloads.is_empty())
            .collect(),
        status: case.status.word(),
        cpu: case.summary.as_ref().map(|summary| &summary.cpu),
    });
    let since_epoch = now.duration_since(UNIX_EPOCH).unwrap_or_default();
    let output = Output {
        version: crate::fio::VERSION,
        timestamp: since_epoch.as_secs(),
        timestamp_ms: since_epoch.as_millis(),
        time: humantime::format_rfc3339_seconds(now).to_string(),
        global_options,
        jobs: rows.iter().zip(stats::of_rows(translation, record, with_bins)).map(job).collect(),
        disk_util: stats::disks(translation, record),
        cpu_idleness: stats::idleness(record).map(|system| Idleness { system }),
        iotoll: Extra {
            version: &record.tool.version,
            complete: record.complete,
            cases: tolls.collect(),
            findings: &record.findings,
            notes: &record.notes,
        },
    };
    // Scripts search the text for fio's `"key" : value`.
    let text = serde_json::to_string_pretty(&output).expect("every key is a string");
    text.lines().map(|line| with_space_before_colon(line) + "\n").collect()
}

/// No key holds a quote, and a string by itself on a line holds none that is not escaped.
fn with_space_before_colon(line: &str) -> String {
    match line.split_once("\": ").filter(|(key, _)| !key.ends_with('\\') && key.contains('"')) {
        Some((key, value)) => format!("{key}\" : {value}"),
        None => line.to_owned(),
    }
}

fn typed(entry: &Entry) -> &str {
    if entry.is_bare { "" } else { entry.value.trim() }
}

fn options<'a>(entries: impl Iterator<Item = &'a Entry>) -> Options<'a> {
    entries.map(|entry| (entry.option.name, typed(entry))).collect()
}

/// Returns the global options that hold for every job. Some tools let them override a job's own.
fn shared_options(jobs: &[Job]) -> Options<'_> {
    let inherited = jobs.iter().take(1).flat_map(|job| &job.section.inherited);
    let mut shared = options(inherited.map(AsRef::as_ref));
    for own in jobs.iter().map(|job| options(job.section.entries())) {
        shared.retain(|name, value| own.get(name) == Some(value));
    }
    shared
}

fn own_options<'a>(job: &'a Job, shared: &Options) -> Options<'a> {
    let mut all = Options::from(ALWAYS_GIVEN);
    all.extend(options(job.section.entries()));
    let own = options(job.section.own.iter().map(AsRef::as_ref));
    let is_always = |name| ALWAYS_GIVEN.iter().any(|&(always, _)| always == name);
    all.retain(|name, _| own.contains_key(name) || !shared.contains_key(name) || is_always(*name));
    all
}

fn steady_state<'a>(job: &'a Job, case: &Case) -> Option<SteadyState<'a>> {
    let window = case.measured().last()?.steady.clone()?;
    let whole = |rates: &[f64]| rates.iter().map(|rate| *rate as u64).collect::<Vec<_>>();
    let mean = |rates: &[f64]| (rates.iter().sum::<f64>() / rates.len().max(1) as f64) as u64;
    Some(SteadyState {
        ss: typed(job.section.last("steadystate")?),
        duration: job.steadystate_duration.as_secs(),
        attained: window.attained.into(),
        max_deviation: window.deviation,
        slope: window.slope,
        data: SteadyData {
            bw_mean: mean(&window.bytes_per_second),
            iops_mean: mean(&window.iops),
            iops: whole(&window.iops),
            bw: whole(&window.bytes_per_second),
        },
    })
}
