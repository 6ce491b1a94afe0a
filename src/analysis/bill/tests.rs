//! The bill on made-up counters, where the true toll is known.

use crate::analysis::analyse;
use crate::analysis::testing::{case, record, trial};
use crate::record::{
    CpuCounters, CpuSummary, IdleWindow, InterruptTime, PartKind, Record, TaskTime,
};

const MS: u64 = 1_000_000;

fn task(name: &str, cpu_ms: u64) -> TaskTime {
    TaskTime {
        name: name.to_owned(),
        kernel: name.starts_with("kworker"),
        cpu_ns: cpu_ms * MS,
        ..TaskTime::default()
    }
}

/// Six trials of a second, 1,000 I/Os and 200 ms of our own time, between windows of 200 ms.
fn billed(
    when_idle: impl Fn(u32, &mut CpuCounters),
    in_trial: impl Fn(u32, &mut CpuCounters),
) -> Record {
    let trials = (0..6).map(|round| {
        let mut trial = trial(round, 1000, 0.2);
        in_trial(round, &mut trial.hosts[0].cpu);
        trial
    });
    let mut record = record(vec![case("mode", "direct", trials.collect())]);
    for round in 0..7 {
        let mut cpu =
            CpuCounters { seconds: 0.2, all_tasks_visible: true, ..CpuCounters::default() };
        when_idle(round, &mut cpu);
        record.background.push(IdleWindow {
            start_seconds: f64::from(round) * 2.0 - 0.5,
            host: 0,
            cpu,
        });
    }
    analyse(&mut record);
    record
}

fn cpu(record: &Record) -> &CpuSummary {
    &record.cases[0].summary.as_ref().unwrap().cpu
}

fn millicores(cores: f64) -> i64 {
    (cores * 1000.0).round() as i64
}

fn noise(record: &Record) -> Option<&str> {
    record
        .findings
        .iter()
        .find(|finding| finding.code == "noisy")
        .map(|finding| finding.message.as_str())
}

#[test]
fn each_part_is_billed_less_its_background_and_they_sum_to_the_toll() {
    let interrupts = |ms: u64| {
        Some(InterruptTime {
            source: "tracepoints".to_owned(),
            total_ns: 2 * ms * MS,
            outside_tasks_ns: ms * MS,
        })
    };
    let record = billed(
        |_, cpu| {
            (cpu.tasks, cpu.interrupts) = (vec![task("daemon", 2), task("cron", 4)], interrupts(1))
        },
        |_, cpu| {
            cpu.tasks = vec![
                task("daemon", 90),
                task("cron", 20),
                task("kworker/u8:1-loop3", 100),
                task("kworker/u8:2+loop3", 50),
            ];
            (cpu.interrupts, cpu.exited_ns) = (interrupts(45), 10 * MS);
            (cpu.own.user_ns, cpu.own.payload_ns, cpu.own.meter_ns) = (100 * MS, 70 * MS, 3 * MS);
            cpu.own.ring = vec![task("iou-sqp", 500)];
        },
    );
    let cpu = cpu(&record);
    let parts: Vec<_> = cpu
        .parts
        .iter()
        .map(|part| (part.kind, part.name.as_str(), millicores(part.cores)))
        .collect();
    let expected = [
        (PartKind::User, "user", 30),
        (PartKind::System, "system", 200),
        (PartKind::Ring, "iou-sqp", 500),
        (PartKind::KernelThread, "loop", 150),
        (PartKind::Process, "daemon", 80),
        (PartKind::Interrupt, "interrupts", 40),
        (PartKind::Unattributed, "remainder", 10),
    ];
    assert_eq!(parts, expected);
    let figures = [cpu.cores.mean, cpu.own_cores.mean, cpu.payload_cores.mean, cpu.meter_cores];
    assert_eq!(figures.map(millicores), [1010, 730, 70, 3]);
    assert_eq!(cpu.ns_per_io.unwrap().mean.round(), 1_010_000.0);
    assert_eq!(
        (cpu.method.as_str(), &cpu.parts[3].threads[..]),
        ("scheduler+tracepoints", &["kworker-loop3".to_owned()][..])
    );
}

#[test]
fn a_daemon_that_burns_500_microseconds_more_costs_500_more() {
    let ns_per_io = |burn_ms| {
        let record = billed(
            |_, cpu| cpu.tasks = vec![task("fused", 1)],
            |_, cpu| cpu.tasks = vec![task("fused", burn_ms)],
        );
        cpu(&record).ns_per_io.unwrap().mean
    };
    assert_eq!((ns_per_io(600) - ns_per_io(100)).round(), 500_000.0);
}

fn wavering(name: &'static str) -> impl Fn(u32, &mut CpuCounters) {
    move |round, cpu| cpu.tasks = vec![task(name, if round % 2 == 0 { 94 } else { 108 })]
}

#[test]
fn a_steady_bystander_costs_nothing() {
    let record = billed(wavering("encoder"), |_, cpu| cpu.tasks = vec![task("encoder", 520)]);
    let cores = cpu(&record).cores;
    assert_eq!([cores.mean, cores.high.unwrap()].map(millicores), [200, 200]);
    assert_eq!((millicores(cpu(&record).background_cores.unwrap()), noise(&record)), (500, None));
}

#[test]
fn the_error_of_a_background_that_is_taken_out_widens_the_interval() {
    // Seven windows of 0.47 and 0.54 cores have a standard error of 0.01414, and t is 2.571.
    for (name, cpu_ms, expected) in [("daemon", 800, 500), ("kworker/0:1", 500, 200)] {
        let record = billed(wavering(name), |_, cpu| cpu.tasks = vec![task(name, cpu_ms)]);
        let cores = cpu(&record).cores;
        assert_eq!([cores.mean, cores.high.unwrap()].map(millicores), [expected, expected + 36]);
    }
}

#[test]
fn a_squeezed_bystander_gives_no_discount_and_is_named() {
    let record = billed(
        |_, cpu| cpu.tasks = vec![task("encoder", 100)],
        |_, cpu| cpu.tasks = vec![task("encoder", 300)],
    );
    assert_eq!(millicores(cpu(&record).cores.mean), 200);
    assert!(noise(&record).unwrap().starts_with("encoder was squeezed from 0.500 cores to 0.300"));
}

#[test]
fn a_machine_that_others_fill_is_noisy_and_not_cpu_bound() {
    let record = billed(
        |_, cpu| cpu.tasks = vec![task("compiler", 380)],
        |_, cpu| {
            cpu.tasks = vec![task("compiler", 1790)];
            cpu.cpus = vec![Default::default(); 2];
        },
    );
    assert_eq!(noise(&record), Some("Other work took 1.90 cores and left none spare."));
    assert_eq!(record.findings.len(), 1);
}

#[test]
fn a_burst_in_one_trial_is_named() {
    let record = billed(
        |_, _| (),
        |round, cpu| cpu.tasks = vec![task("updatedb", if round == 3 { 600 } else { 1 })],
    );
    assert!(noise(&record).unwrap().starts_with("updatedb burst to 0.600 cores"));
}

#[test]
fn the_cgroup_count_replaces_the_parents_count_and_covers_hidden_tasks() {
    let record = billed(
        |_, cpu| cpu.cgroup_surplus_ns = Some(4 * MS as i64),
        |_, cpu| {
            (cpu.cgroup_surplus_ns, cpu.exited_ns, cpu.all_tasks_visible) =
                (Some(70 * MS as i64), 30 * MS, false)
        },
    );
    assert_eq!(
        (millicores(cpu(&record).cores.mean), cpu(&record).method.as_str()),
        (250, "scheduler-partial+cpuacct")
    );
    assert_eq!(
        record.findings.iter().map(|finding| &finding.code).collect::<Vec<_>>(),
        ["partial-cpu"]
    );
}
