//! The answers that open a survey.

use crate::plan::format::{count, digits, nanoseconds, rate, size};
use crate::record::{
    Analysed, Assessment, CommitFitness, CommitSpeed, Obstacle, Question, ReadCost, ReadSpeed,
    StorageClass, total,
};
use crate::report::document::{Document, Tone};
use crate::report::lists::{joined, non_empty};

/// The survey's rows and answers both use these words.
pub const GLOSSARY: &str = "Buffered I/O goes through the kernel's page cache, as in most programs; direct I/O bypasses it.";

pub fn add(document: &mut Document, record: &Analysed) {
    let Some(assessment) = &record.assessment else { return };
    let is_virtual = assessment.virtual_disk;
    let doubted = assessment.commits.filter(|commits| commits.durability_in_doubt);
    let lines = [
        assessment.performs_like.map(|read_speed| performs_like(read_speed, is_virtual)),
        short_seeks(assessment),
        assessment.commits.map(commits),
        doubted.map(|commits| durability(commits, is_virtual)),
        assessment.cpu.map(cpu),
    ];
    let unjudged = assessment.obstacles.chunk_by(|a, b| a.cause == b.cause).map(not_judged);
    document.lines(Tone::Strong, lines.into_iter().flatten().chain(unjudged));
}

/// Says how little a survey does.
pub fn extent(record: &Analysed) -> Option<String> {
    let moved = total(record.summarised().map(|(.., summary)| summary.overall.bytes));
    let region_bytes = record.assessment.as_ref()?.region_bytes;
    Some(format!("a burst of {} within {}", size(moved), size(region_bytes)))
}

fn short_seeks(assessment: &Assessment) -> Option<String> {
    let disk = assessment.short_seeks_on.as_ref().filter(|_| assessment.performs_like.is_some())?;
    Some(format!(
        "The random figures hold within {} only, as seeks across the whole disk take longer. For \
         those, survey /dev/{disk}, which is only read.",
        size(assessment.region_bytes)
    ))
}

fn name(class: StorageClass) -> &'static str {
    match class {
        StorageClass::HardDisk => "a hard disk",
        StorageClass::SdCard => "an SD card",
        StorageClass::NetworkVolume => "a network volume",
        StorageClass::SataSsd => "a SATA SSD",
        StorageClass::Nvme => "an NVMe SSD",
    }
}

fn performs_like(read_speed: ReadSpeed, is_virtual: bool) -> String {
    let speed = rate(read_speed.sequential_bytes_per_second);
    let wait = nanoseconds(read_speed.random_median_ns);
    let other = read_speed.could_be.map(|other| format!(", or perhaps {}", name(other)));
    let opening = match read_speed.class {
        Some(class) => {
            format!("Performs like {}{}: it reads", name(class), other.unwrap_or_default())
        }
        None => "It reads".to_owned(),
    };
    let host = if is_virtual { " Its host's cache may help." } else { "" };
    format!("{opening} {speed} in sequence, and a random 4k block in {wait}.{host}")
}

fn commits(commits: CommitFitness) -> String {
    let verdict = match commits.speed {
        CommitSpeed::FastEnough => "Fast enough for a database's commits",
        CommitSpeed::Borderline if commits.p99_ns < commits.p99_limit_ns => {
            "Probably fast enough for a database's commits"
        }
        CommitSpeed::Borderline => "Probably too slow for a busy database's commits",
        CommitSpeed::TooSlow => "Too slow for a busy database's commits",
    };
    let spread = match commits.speed {
        CommitSpeed::Borderline => ", and the trials varied",
        _ => "",
    };
    format!(
        "{verdict}: they take {} at p99, where etcd asks for under {:.0} ms{spread}.",
        nanoseconds(commits.p99_ns),
        commits.p99_limit_ns / 1e6,
    )
}

fn durability(commits: CommitFitness, is_virtual: bool) -> String {
    let safe = if is_virtual { "the host protects it" } else { "it has power-loss protection" };
    format!(
        "Commits of {} probably reach only a cache, and survive a power cut only if {safe}.",
        nanoseconds(commits.median_ns)
    )
}

fn cpu(cost: ReadCost) -> String {
    let modes = [
        (cost.buffered_cores_per_gb_per_second, "buffered"),
        (cost.direct_cores_per_gb_per_second, "direct"),
    ];
    let in_mode =
        |(cores, mode): (Option<f64>, _)| Some(format!("{} cores {mode}", digits(cores?)));
    let modes = non_empty(joined(modes.map(in_mode), ", or "));
    match modes {
        Some(modes) => format!("Reading 1 GB/s would take {modes}."),
        None => format!(
            "One core could drive about {} random reads a second.",
            count(cost.random_reads_per_core_second)
        ),
    }
}

/// The obstacles must share one cause.
fn not_judged(obstacles: &[Obstacle]) -> String {
    let topics = obstacles.iter().map(|obstacle| match obstacle.question {
        Question::PerformsLike => "the class of storage",
        Question::Commits => "database commits",
        Question::Cpu => "the CPU cost",
    });
    let topics = joined(topics.map(str::to_owned), " or ");
    let why = match obstacles[0].cause.as_str() {
        "memory" => "the target is in memory, not on a disk",
        "cached" => "a cache did much of the work, not the device",
        "direct-fallback" => "direct I/O went through a cache",
        "unwritten" => "part of the target was never written, so the device had nothing to read",
        "throttled" => "a control group's limit held the I/O back",
        "suspended" => "iotoll was suspended while it measured",
        "failed" | "io-errors" => "some of the I/O failed",
        "read-only" => "this survey only read. A survey of a directory also writes",
        "several-ranks" => "the rates are those of several ranks together",
        _ => "the rows needed for that gave no figures",
    };
    format!("Cannot judge {topics}: {why}.")
}
