//! Assessments of known devices: their rated figures where published, and otherwise typical ones.

use super::*;
use crate::analysis::testing::{analysed, case, changed, record};
use crate::record::{CpuSummary, Figures, Finding, Record, Subcommand};
use StorageClass::{HardDisk, NetworkVolume, Nvme, SataSsd, SdCard};

fn exactly(mean: f64) -> Estimate {
    Estimate { mean, low: None, high: None }
}

fn figures(iops: f64, median_us: f64, p99_us: f64) -> Figures {
    let (p50, p99) = (median_us * 1e3, p99_us * 1e3);
    let (p50_estimate, p99_estimate) = (exactly(p50), exactly(p99));
    let latency_ns = Some(Latency { p50, p99, p50_estimate, p99_estimate, ..Latency::default() });
    Figures { iops: exactly(iops), latency_ns, ..Figures::default() }
}

/// Reads in MB/s, µs and IOPS; then the median and the p99 of a write and of its flush, in µs.
fn survey(
    (rate, wait, iops): (f64, f64, f64),
    write: [f64; 2],
    flush: [f64; 2],
) -> Analysed<'static> {
    let mut cases = vec![case("row", "any", Vec::new()); 4];
    cases[0].workloads[0].pattern = Pattern::Sequential.to_string();
    cases[2].workloads[0].depth = 32;
    cases[3].workloads[0].op = Op::Write.to_string();
    cases[3].workloads[0].flush = Some("1".to_owned());
    let overall = [
        Figures { bytes_per_second: exactly(rate * 1e6), ..Figures::default() },
        figures(1e6 / wait, wait, wait),
        figures(iops, wait, wait),
        figures(1e6 / (write[0] + flush[0]), write[0], write[1]),
    ];
    let commit_latency_ns = figures(0.0, write[0] + flush[0], write[1] + flush[1]).latency_ns;
    let mut raw = record(cases);
    raw.settings.subcommand = Subcommand::Survey;
    let mut record = analysed(raw);
    for (case, overall) in record.cases.iter_mut().zip(overall) {
        let cpu = CpuSummary { ns_per_io: Some(exactly(4000.0)), ..CpuSummary::default() };
        case.summary = Some(Summary { overall, commit_latency_ns, cpu, ..Summary::default() });
    }
    record
}

/// Keeps the made-up summaries.
fn edited(record: Analysed, change: impl FnOnce(&mut Record)) -> Analysed<'static> {
    let mut new = changed(record.clone(), change);
    new.cases.iter_mut().zip(record.cases).for_each(|(new, old)| new.summary = old.summary);
    new
}

fn disk(name: &str, model: &str, rotational: bool) -> Layer {
    let (kind, name, model) = ("disk".to_owned(), name.to_owned(), Some(model.to_owned()));
    Layer { kind, name, model, rotational: Some(rotational), ..Layer::default() }
}

fn nfs() -> Layer {
    Layer { kind: Layer::FILESYSTEM.into(), driver: Some("nfs4".into()), ..Layer::default() }
}

fn on(layer: Layer, record: Analysed) -> Analysed<'static> {
    edited(record, |raw| {
        raw.cases.iter_mut().for_each(|case| case.workloads[0].target.stack = vec![layer.clone()]);
    })
}

const SPINDLE: (f64, f64, f64) = (200.0, 8000.0, 180.0);
const CONSUMER_NVME: (f64, f64, f64) = (3500.0, 70.0, 380e3);

fn ordinary() -> Analysed<'static> {
    survey(CONSUMER_NVME, [20.0, 50.0], [900.0, 2000.0])
}

fn causes(record: &Analysed) -> Vec<(Question, String)> {
    of(record).unwrap().obstacles.into_iter().map(|one| (one.question, one.cause)).collect()
}

#[test]
fn a_class_is_named_only_where_the_figures_and_the_stack_agree() {
    let (spindle, card) = (|| disk("sda", "ST4000", true), || disk("mmcblk0", "", false));
    let ebs = || disk("nvme1n1", "Amazon Elastic Block Store", false);
    for (name, layer, reads, class) in [
        ("7,200 rpm", spindle(), SPINDLE, Some(HardDisk)),
        ("5,400 rpm over USB 2", spindle(), (35.0, 14_000.0, 75.0), Some(HardDisk)),
        ("15,000 rpm", spindle(), (250.0, 2900.0, 450.0), Some(HardDisk)),
        ("SD class A1", card(), (90.0, 667.0, 1500.0), Some(SdCard)),
        ("SD class A2", card(), (95.0, 500.0, 4000.0), Some(SdCard)),
        ("AWS gp3 baseline", ebs(), (131.0, 700.0, 3000.0), Some(NetworkVolume)),
        ("AWS gp3 at 16,000 IOPS", ebs(), (1048.0, 700.0, 16e3), Some(NetworkVolume)),
        ("a distant server", nfs(), (60.0, 3000.0, 3000.0), Some(NetworkVolume)),
        ("Kingston DC600M", disk("sda", "", false), (560.0, 130.0, 94e3), Some(SataSsd)),
        ("Samsung 960 Pro", disk("nvme0n1", "", false), CONSUMER_NVME, Some(Nvme)),
        ("a RAID controller's cache", spindle(), (2000.0, 60.0, 100e3), None),
        ("a NAS's cache", nfs(), (1100.0, 150.0, 80e3), None),
        ("eMMC", card(), (280.0, 300.0, 7000.0), None),
        ("a USB stick", spindle(), (150.0, 600.0, 2000.0), None),
        ("twelve spindles", spindle(), (1500.0, 8000.0, 1800.0), None),
        ("Azure P4 without credit", disk("sdc", "Virtual Disk", true), (25.0, 8300.0, 120.0), None),
        ("a capped virtio disk", disk("vda", "", true), (200.0, 5000.0, 200.0), None),
        ("a cached virtio disk", disk("vda", "", true), CONSUMER_NVME, None),
    ] {
        let record = on(layer, survey(reads, [20.0; 2], [900.0; 2]));
        let likeness = of(&record).unwrap().performs_like.unwrap();
        assert_eq!((likeness.class, likeness.could_be), (class, None), "{name}");
    }
}

#[test]
fn clouds_and_servers_are_not_taken_for_physical_drives() {
    let is_virtual = |layer| of(&on(layer, ordinary())).unwrap().virtual_disk;
    let models = ["Amazon Elastic Block Store", "PersistentDisk", "nvme_card-pd"];
    assert!(models.into_iter().all(|model| is_virtual(disk("sda", model, false))));
    assert!(is_virtual(nfs()) && is_virtual(disk("rbd0", "", false)));
    assert!(!is_virtual(disk("nvme0n1", "Samsung SSD 960 PRO", false)));
}

#[test]
fn a_small_region_of_a_hard_disk_is_said_to_have_short_seeks() {
    let short_seeks_on = |rotational, region_bytes| {
        let layer = Layer { size_bytes: Some(4 << 40), ..disk("sda", "", rotational) };
        let record = on(layer, survey(SPINDLE, [20.0; 2], [900.0; 2]));
        let record = edited(record, |raw| raw.cases[0].workloads[0].size_bytes = region_bytes);
        of(&record).unwrap().short_seeks_on
    };
    assert_eq!(short_seeks_on(true, 1 << 30).as_deref(), Some("sda"));
    assert_eq!((short_seeks_on(true, 4 << 40), short_seeks_on(false, 1 << 30)), (None, None));
}

#[test]
fn an_interval_across_a_threshold_leaves_the_answer_open() {
    let record = survey((650.0, 90.0, 90e3), [20.0, 50.0], [900.0, 9000.0]);
    let mut record = on(disk("nvme0n1", "", false), record);
    record.cases[0].summary.as_mut().unwrap().overall.bytes_per_second.low = Some(550e6);
    let commits = record.cases[3].summary.as_mut().unwrap();
    commits.commit_latency_ns.as_mut().unwrap().p99_estimate.high = Some(12e6);
    let assessment = of(&record).unwrap();
    assert_eq!(assessment.performs_like.unwrap().could_be, Some(SataSsd));
    assert_eq!(assessment.commits.unwrap().speed, CommitSpeed::Borderline);
}

#[test]
fn commits_are_judged_by_the_write_and_the_flush_together() {
    use CommitSpeed::{FastEnough, TooSlow};
    for (name, reads, write, flush, expected) in [
        ("Samsung 960 Pro", CONSUMER_NVME, [20.0, 50.0], [3500.0, 6000.0], (FastEnough, false)),
        ("a virtual disk", CONSUMER_NVME, [40.0, 90.0], [52.0, 170.0], (FastEnough, true)),
        ("a spindle", SPINDLE, [200.0, 400.0], [8300.0, 25e3], (TooSlow, false)),
        ("a spindle with no cache", SPINDLE, [8300.0, 17e3], [2.0, 5.0], (TooSlow, false)),
        ("a spindle that lies", SPINDLE, [300.0, 900.0], [500.0, 900.0], (FastEnough, true)),
    ] {
        let record = on(disk("sda", "", reads == SPINDLE), survey(reads, write, flush));
        let commits = of(&record).unwrap().commits.unwrap();
        assert_eq!((commits.speed, commits.durability_in_doubt), expected, "{name}");
    }
}

#[test]
fn a_spoilt_row_withholds_only_the_answers_that_rest_on_it() {
    let with_finding = |code, case| {
        let finding = Finding { code, cases: vec![case], ..Finding::default() };
        Analysed { findings: vec![finding], ..ordinary() }
    };
    assert_eq!(causes(&with_finding("noisy", 0)), []);
    assert_eq!(causes(&with_finding("cached", 0)), [(Question::PerformsLike, "cached".into())]);
    assert_eq!(causes(&with_finding("throttled", 3)), [(Question::Commits, "throttled".into())]);

    let record = edited(ordinary(), |raw| {
        raw.cases[1].status = Status::Failed;
        raw.cases.pop();
    });
    let expected =
        [(Question::PerformsLike, "failed".into()), (Question::Commits, "read-only".into())];
    assert_eq!(causes(&record), expected);
    assert_eq!(of(&record).unwrap().cpu.unwrap().random_reads_per_core_second, 250e3);
}

#[test]
fn memory_is_not_judged_and_other_commands_are_not_assessed() {
    let (kind, driver) = (Layer::FILESYSTEM.to_owned(), Some("tmpfs".to_owned()));
    let tmpfs = Layer { kind, driver, ..Layer::default() };
    let record = on(tmpfs, ordinary());
    assert_eq!(Vec::from_iter(causes(&record).into_iter().map(|(_, cause)| cause)), ["memory"; 3]);
    let record = edited(record, |raw| raw.settings.subcommand = Subcommand::Run);
    assert_eq!(of(&record), None);
}
