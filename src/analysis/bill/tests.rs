//! The bill on made-up counters, where the true toll is known.

use crate::analysis::spoilt_trials;
use crate::analysis::testing::{analysed, case, changed, record, trial};
use crate::record::{
    Analysed, CpuCounters, CpuSummary, CpuTicks, Disturbance, Evidence, IdleWindow, InterruptTime,
    Layer, LeftOutCause, LoadKind, Observations, PartKind, Probe, ProbedProcess, Record, Server,
    Slice, TaskTime,
};

const MS: u64 = 1_000_000;
/// The process id of whatever is called `daemon`, unless a test gives it another.
const DAEMON_PID: u32 = 7;

fn task(name: &str, cpu_ms: u64) -> TaskTime {
    let (kernel, cpu_ns) = (name.contains('/'), cpu_ms * MS);
    let pid = if name == "daemon" { DAEMON_PID } else { 100 };
    let ns_by_pid = (!kernel).then_some((pid, cpu_ns)).into_iter().collect();
    TaskTime { name: name.to_owned(), kernel, cpu_ns, ns_by_pid }
}

/// Six trials of a second, 1,000 I/Os and 200 ms of our own time, between windows of 200 ms.
/// They read `loop3`, which lies on a mount that `daemon` serves.
fn billed(
    when_idle: impl Fn(u32, &mut CpuCounters),
    in_trial: impl Fn(u32, &mut CpuCounters),
) -> Analysed<'static> {
    let trials = (0..6).map(|round| {
        let mut trial = trial(round, 1000, 0.2);
        in_trial(round, &mut trial.hosts[0].cpu);
        trial
    });
    let mut record = record(vec![case("mode", "direct", trials.collect())]);
    let layer = |level, kind: &str, name: &str, driver: &str| {
        let (kind, name, driver) = (kind.to_owned(), name.to_owned(), Some(driver.to_owned()));
        Layer { level, kind, name, driver, ..Layer::default() }
    };
    record.cases[0].workloads[0].target.stack =
        vec![layer(0, "loop", "loop3", "loop"), layer(1, "filesystem", "/mnt", "fuse")];
    let servers = vec![Server { pid: DAEMON_PID, layer: "/mnt".to_owned() }];
    record.observations = vec![Observations { servers, ..Observations::default() }];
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
    analysed(record)
}

/// With these tasks in each window and in each trial.
fn steady(when_idle: &[(&str, u64)], in_trial: &[(&str, u64)]) -> Analysed<'static> {
    let tasks = |times: &[(&str, u64)]| times.iter().map(|(name, ms)| task(name, *ms)).collect();
    billed(|_, cpu| cpu.tasks = tasks(when_idle), |_, cpu| cpu.tasks = tasks(in_trial))
}

const LEFT_OUT: i64 = -1;

/// The toll and the unproven work, in millicores.
fn toll(record: &Analysed) -> [i64; 2] {
    [
        cpu(record).cores.map_or(LEFT_OUT, |cores| millicores(cores.mean)),
        millicores(cpu(record).unproven_cores),
    ]
}

fn left_out(record: &Analysed) -> (LeftOutCause, Vec<String>) {
    let first = &record.cases[0].summary.as_ref().unwrap().left_out[0];
    (first.cause, first.programs.clone())
}

fn evidence(record: &Analysed, name: &str) -> Option<Evidence> {
    cpu(record).parts.iter().find(|part| part.name == name).map(|part| part.evidence)
}

/// Without `cached`, which trials that have no device counters all earn.
fn codes<'a>(record: &'a Analysed) -> Vec<&'a str> {
    record.findings.iter().map(|finding| finding.code).filter(|code| *code != "cached").collect()
}

fn cpu<'a>(record: &'a Analysed) -> &'a CpuSummary {
    &record.cases[0].summary.as_ref().unwrap().cpu
}

fn millicores(cores: f64) -> i64 {
    (cores * 1000.0).round() as i64
}

fn noise<'a>(record: &'a Analysed) -> Option<&'a str> {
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
            cpu.tasks.push(task("make", 10));
            cpu.interrupts = interrupts(45);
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
        (PartKind::Unattributed, "remainder", 0),
    ];
    assert_eq!(parts, expected);
    let figures =
        [cpu.cores.unwrap().mean, cpu.own_cores.mean, cpu.payload_cores.mean, cpu.meter_cores];
    assert_eq!(figures.map(millicores), [1000, 730, 70, 3]);
    assert_eq!(cpu.ns_per_io.unwrap().mean.round(), 1_000_000.0);
    assert_eq!(millicores(cpu.unproven_cores), 10);
    assert_eq!(
        (cpu.method.as_str(), &cpu.parts[3].threads[..]),
        ("scheduler+tracepoints", &["kworker-loop3".to_owned()][..])
    );
}

#[test]
fn a_daemon_that_burns_500_microseconds_more_costs_500_more() {
    let ns_per_io =
        |burn_ms| cpu(&steady(&[("daemon", 1)], &[("daemon", burn_ms)])).ns_per_io.unwrap().mean;
    assert_eq!((ns_per_io(600) - ns_per_io(100)).round(), 500_000.0);
}

fn wavering(name: &'static str) -> impl Fn(u32, &mut CpuCounters) {
    move |round, cpu| cpu.tasks = vec![task(name, if round % 2 == 0 { 94 } else { 108 })]
}

#[test]
fn a_steady_bystander_costs_nothing() {
    let record = billed(wavering("encoder"), |_, cpu| cpu.tasks = vec![task("encoder", 520)]);
    let cores = cpu(&record).cores.unwrap();
    assert_eq!([cores.mean, cores.high.unwrap()].map(millicores), [200, 200]);
    assert_eq!((millicores(cpu(&record).background_cores.unwrap()), noise(&record)), (500, None));
}

#[test]
fn the_error_of_a_background_that_is_taken_out_widens_the_interval() {
    // Seven windows of 0.47 and 0.54 cores have a standard error of 0.01414. An eighth of their
    // mean is 0.0625, the two together make 0.0641, and t is 2.571.
    for (name, cpu_ms) in [("daemon", 800), ("kworker/0:1", 800)] {
        let record = billed(wavering(name), |_, cpu| cpu.tasks = vec![task(name, cpu_ms)]);
        let cores = cpu(&record).cores.unwrap();
        assert_eq!([cores.mean, cores.high.unwrap()].map(millicores), [500, 665]);
    }
    let name = "kworker/0:1";
    let hidden = billed(wavering(name), |_, cpu| {
        (cpu.tasks, cpu.written_back_bytes) = (vec![task(name, 500)], Some(0))
    });
    assert_eq!((toll(&hidden)[0], left_out(&hidden).0), (LEFT_OUT, LeftOutCause::OtherIo));
}

/// Our worker takes 50 ms in each trial. A neighbour's writeback adds 0.8 cores to the same worker.
fn beside_writeback(in_rests: &[u32], in_trials: &[u32]) -> Analysed<'static> {
    let add = |cpu: &mut CpuCounters, own_ms: u64, has_burst: bool| {
        let burst_ms = if has_burst { (cpu.seconds * 800.0) as u64 } else { 0 };
        cpu.tasks = vec![task("kworker/u8:0-loop3", own_ms + burst_ms)];
        cpu.written_back_bytes = Some(burst_ms * 120_000);
    };
    billed(
        |round, cpu| add(cpu, 0, in_rests.contains(&round)),
        |round, cpu| add(cpu, 50, in_trials.contains(&round)),
    )
}

#[test]
fn the_bursts_of_a_neighbour_that_writes_are_not_billed_and_give_no_discount() {
    for (in_rests, in_trials) in [(&[][..], &[1, 2, 3][..]), (&[2, 3], &[1, 2, 3]), (&[4], &[])] {
        let cores = cpu(&beside_writeback(in_rests, in_trials)).cores.unwrap();
        assert_eq!([cores.mean, cores.high.unwrap()].map(millicores), [250, 250]);
    }
}

#[test]
fn writeback_that_most_trials_have_and_no_rest_has_leaves_no_toll() {
    let record = beside_writeback(&[], &[0, 1, 2, 3, 4]);
    assert_eq!((toll(&record)[0], left_out(&record).0), (LEFT_OUT, LeftOutCause::OtherIo));
    let required = changed(record, |record| record.settings.require = vec!["cores<9".to_owned()]);
    assert!(!required.requirements[0].met);
}

#[test]
fn a_starved_trial_takes_nothing_from_the_cost_of_an_io() {
    let record = changed(steady(&[], &[]), |record| {
        let starved = &mut record.cases[0].trials[2];
        (starved.ios, starved.bytes, starved.hosts[0].cpu.own.system_ns) = (0, 0, 0);
    });
    assert_eq!(cpu(&record).ns_per_io.unwrap().mean.round(), 200_000.0);
}

#[test]
fn reading_small_files_pays_for_the_journal_that_records_their_times_of_access() {
    let record = steady(&[], &[("jbd2/loop3-8", 100)]);
    let of_files = |record: &mut Record| record.cases[0].load = LoadKind::Files;
    assert_eq!([toll(&record)[0], toll(&changed(record, of_files))[0]], [200, 300]);
}

#[test]
fn a_squeezed_bystander_gives_no_discount() {
    let record = steady(&[("encoder", 100)], &[("encoder", 300)]);
    assert_eq!(millicores(cpu(&record).cores.unwrap().mean), 200);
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
    assert_eq!(
        noise(&record),
        Some(
            "Other work took 1.90 cores and left none spare, so the speed may be lower than on an idle machine."
        )
    );
    assert_eq!(codes(&record), ["noisy"]);
}

#[test]
fn a_burst_spoils_its_trial_and_is_neither_billed_nor_unproven() {
    let record = billed(
        |_, _| (),
        |round, cpu| {
            cpu.tasks = vec![task("updatedb", if round == 3 { 600 } else { 1 })];
            cpu.cpus = vec![CpuTicks::default(); 2];
        },
    );
    assert_eq!(toll(&record), [200, 0]);
    assert_eq!(crate::analysis::spoilt_trials(&record.cases[0], &record.observations).len(), 1);
    assert_eq!(noise(&record), None, "the figures are exact all the same");
}

#[test]
fn a_trial_is_spoilt_by_its_disturbance_and_not_by_its_result_or_its_helper() {
    let record = billed(
        |_, _| (),
        |round, cpu| {
            let steal_ns = if round == 4 { 90 * MS } else { 0 };
            cpu.cpus = vec![CpuTicks { steal_ns, ..CpuTicks::default() }; 2];
            cpu.tasks = vec![task("daemon", if round == 1 { 900 } else { 10 })];
        },
    );
    let record = changed(record, |record| record.cases[0].trials[2].ios = 10);
    let spoilt = spoilt_trials(&record.cases[0], &record.observations);
    let spoilt: Vec<_> = spoilt.iter().map(|spoilt| (spoilt.trial, spoilt.by)).collect();
    assert_eq!(spoilt, [(4, Disturbance::Steal)]);
}

#[test]
fn a_program_that_runs_with_every_trial_leaves_no_toll_until_there_is_evidence() {
    let record = steady(&[], &[("scanner", 100)]);
    assert_eq!(toll(&record), [LEFT_OUT, 100]);
    assert_eq!(left_out(&record), (LeftOutCause::UnprovenWork, vec!["scanner".to_owned()]));

    let probed = |ms_when_off: u64| {
        let is_on = |slice: u32| slice % 4 < 2;
        let slices = (0..40).map(|slice| Slice { seconds: 0.02, on_share: is_on(slice).into() });
        let cpu_ns = (0..40).map(|slice| if is_on(slice) { 10 * MS } else { ms_when_off * MS });
        let processes = vec![ProbedProcess { pid: 100, cpu_ns: cpu_ns.collect() }];
        let probe = Probe { targets: vec![String::new()], slices: slices.collect(), processes };
        changed(record.clone(), |record| record.observations[0].probes = vec![probe])
    };
    assert_eq!(
        (toll(&probed(1)), evidence(&probed(1), "scanner")),
        ([300, 0], Some(Evidence::FollowsLoad))
    );
    assert_eq!(toll(&probed(9)), [LEFT_OUT, 100]);
}

#[test]
fn a_steady_neighbour_that_gets_dearer_costs_a_local_disk_no_toll() {
    let record = changed(steady(&[("writer", 10)], &[("writer", 150)]), |record| {
        record.cases[0].workloads[0].target.stack.truncate(1)
    });
    assert_eq!(toll(&record), [200, 100]);
}

#[test]
fn of_two_daemons_with_one_name_only_the_targets_is_billed() {
    let both = |ms: u64| {
        let ns_by_pid = [(DAEMON_PID, ms * MS), (8, 20 * MS)].into();
        vec![TaskTime { ns_by_pid, ..task("daemon", ms + 20) }]
    };
    let record = billed(|_, _| (), |_, cpu| cpu.tasks = both(50));
    assert_eq!(
        (toll(&record), evidence(&record, "daemon")),
        ([250, 20], Some(Evidence::ServesTarget))
    );
}

#[test]
fn work_that_a_helper_does_after_each_trial_is_not_taken_for_its_background() {
    let record = billed(
        |round, cpu| cpu.tasks = vec![task("daemon", if round == 0 { 0 } else { 21 })],
        |_, cpu| cpu.tasks = vec![task("daemon", 80)],
    );
    assert_eq!(toll(&record), [280, 18]);
}

#[test]
fn a_command_whose_rests_are_missing_is_not_billed_for_the_whole_machine() {
    let record = changed(steady(&[], &[("encoder", 500)]), |record| {
        record.background.clear();
        record.cases[0].load = LoadKind::Command;
    });
    assert_eq!(toll(&record)[0], 200);
    assert_eq!(toll(&changed(record, |record| record.cases[0].load = LoadKind::Machine))[0], 700);
}

#[test]
fn kernel_threads_that_this_load_cannot_have_set_to_work_are_not_billed() {
    for thread in ["kworker/u8:0-iou_exit", "jbd2/vdb1-8", "kworker/u8:1-flush-254:16"] {
        assert_eq!(toll(&steady(&[], &[(thread, 100)]))[0], 200, "{thread}");
    }
    let on_a_disk = |record: &mut Record| {
        let disk = Layer { kind: "disk".to_owned(), name: "sda".to_owned(), ..Layer::default() };
        let workload = &mut record.cases[0].workloads[0];
        (workload.target.stack, workload.op) = (vec![disk], "write".to_owned());
    };
    for (thread, expected) in
        [("kworker/u8:0-loop1", 200), ("jbd2/sdaa-8", 200), ("jbd2/sda-8", 300)]
    {
        assert_eq!(
            toll(&changed(steady(&[], &[(thread, 100)]), on_a_disk))[0],
            expected,
            "{thread}"
        );
    }
}

#[test]
fn a_worker_that_changes_queues_does_not_move_the_total() {
    let record = steady(&[("kworker/u8:0-events_unbound", 10)], &[("kworker/u8:0-loop3", 150)]);
    assert_eq!((toll(&record), evidence(&record, "loop")), ([300, 0], Some(Evidence::Shared)));
    assert!(cpu(&record).parts.iter().all(|part| part.cores >= 0.0));
}

#[test]
fn steal_is_taken_out_where_the_clocks_of_tasks_count_it() {
    let ticks = CpuTicks { system_ns: 150 * MS, steal_ns: 50 * MS, ..CpuTicks::default() };
    let record = billed(|_, _| (), |_, cpu| cpu.cpus = vec![ticks.clone()]);
    assert_eq!(toll(&record)[0], 200);
    assert_eq!(toll(&changed(record, |record| record.host.clocks_count_steal = true))[0], 150);
}

#[test]
fn time_that_only_the_tick_saw_is_unproven() {
    let ticks = |ms: u64| vec![CpuTicks { user_ns: ms * MS, ..CpuTicks::default() }];
    let record = billed(|_, cpu| cpu.cpus = ticks(0), |_, cpu| cpu.cpus = ticks(700));
    assert_eq!(toll(&record), [LEFT_OUT, 500]);
}

#[test]
fn in_a_container_there_is_no_toll_where_hidden_kernel_threads_did_much_of_the_work() {
    let beside = |hidden_ms: u64| {
        let ticks = |ms: u64| vec![CpuTicks { system_ns: ms * MS, ..CpuTicks::default() }];
        toll(&billed(
            |_, cpu| (cpu.cpus, cpu.all_tasks_visible) = (ticks(0), false),
            |_, cpu| (cpu.cpus, cpu.all_tasks_visible) = (ticks(200 + hidden_ms), false),
        ))
    };
    assert_eq!([beside(10), beside(100)], [[200, 10], [LEFT_OUT, 100]]);
}

#[test]
fn deferred_work_cannot_come_to_more_cores_than_there_are() {
    let record = billed(
        |_, _| (),
        |_, cpu| (cpu.seconds, cpu.tasks) = (2.0, vec![task("kworker/u8:0-loop3", 2000)]),
    );
    let parts_cores = cpu(&record).parts.iter().map(|part| part.cores).sum();
    assert_eq!([toll(&record)[0], millicores(parts_cores)], [2000, 2000]);
    assert_eq!(cpu(&record).ns_per_io.unwrap().mean.round(), 2_200_000.0);
}

#[test]
fn the_cgroup_count_covers_hidden_tasks() {
    let record = billed(
        |_, cpu| cpu.cgroup_surplus_ns = Some(4 * MS as i64),
        |_, cpu| (cpu.cgroup_surplus_ns, cpu.all_tasks_visible) = (Some(70 * MS as i64), false),
    );
    assert_eq!(
        (millicores(cpu(&record).cores.unwrap().mean), cpu(&record).method.as_str()),
        (250, "scheduler-partial+cpuacct")
    );
    assert_eq!(codes(&record), ["partial-cpu"]);
}
