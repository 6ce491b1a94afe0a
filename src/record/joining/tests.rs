use serde_json::{Value, json};

use super::*;
use crate::record::{OwnedIo, OwnerCounters};

/// An interval with every counter that `watch` can give, each of them `factor` times its own prime.
fn interval(round: u32, factor: u64) -> Trial {
    let n = |prime: u64| prime * factor;
    let task = |name: &str, kernel| json!({ "name": name, "kernel": kernel, "cpu_ns": n(2), "ns_by_pid": { "7": n(3) } });
    let io = json!({ "requests": n(5), "read_bytes": n(7), "written_bytes": n(11),
        "metadata_bytes": n(13), "flushes": n(17) });
    let task_io = json!({ "read_bytes": n(19), "write_bytes": n(23), "cancelled_write_bytes": n(29),
        "write_calls": n(31), "write_call_bytes": n(37) });
    let own = json!({ "user_ns": n(41), "system_ns": n(43), "payload_ns": n(47), "meter_ns": n(53),
        "scan_ns": n(59), "ring": [task("ring", false)], "io": task_io, "loop_workers_io": task_io,
        "unaccounted_ns": n(61), "limits": [{ "amount": n(67) }] });
    let caused = json!({ "tasks": [task("jbd2", true)], "interrupts_ns": n(71), "io": io,
        "closing_flushes": n(73), "shared_pids": [7], "follows_fuse": true });
    let ticks = json!({ "cpu": 1, "user_ns": n(79), "system_ns": n(83), "irq_ns": n(89),
        "softirq_ns": n(97), "idle_ns": n(101), "steal_ns": n(103) });
    let cpu = json!({ "seconds": n(107), "own": own, "caused": caused, "cpus": [ticks],
        "tasks": [task("same", true), task("same", false)], "all_tasks_visible": true,
        "interrupts": { "source": "x", "total_ns": n(109), "outside_tasks_ns": n(113) },
        "cgroup_surplus_ns": n(127), "interrupt_count": n(131), "context_switches": n(137),
        "cycles": n(139), "instructions": n(149), "written_back_bytes": n(151),
        "dirtied_bytes": n(157) });
    let device = json!({ "name": "sda", "kind": "disk", "read_ios": n(163), "read_merges": n(167),
        "read_bytes": n(173), "write_ios": n(179), "write_merges": n(181), "write_bytes": n(191),
        "trim_ios": n(193), "trim_bytes": n(197), "flush_ios": n(199), "closing_flush_ios": n(211),
        "read_ns": n(223), "write_ns": n(227), "busy_ns": n(229), "queue_ns": n(233) });
    let row = json!({ "owner": { "name": "logger" }, "cpu_ns": n(239), "devices": { "sda": io } });
    let owners = json!({ "rows": [row], "totals": { "sda": io }, "lost_events": n(241) });
    let trial = json!({ "round": round, "role": "measure", "start_seconds": round,
        "wall_seconds": n(251), "ios": n(257), "bytes": n(263),
        "hosts": [{ "cpu": cpu, "devices": [device], "owners": owners }] });
    serde_json::from_value(trial).unwrap()
}

fn saved(trials: &[Trial]) -> Value {
    serde_json::to_value(trials).unwrap()
}

#[test]
fn many_intervals_become_few_of_equal_span_with_every_counter_added_up() {
    let mut case = Case::default();
    (1..=256).for_each(|round| case.add_interval(interval(round, 1)));
    assert_eq!(case.trials.len(), 256);

    (257..=1027).for_each(|round| case.add_interval(interval(round, 1)));
    let whole = (0..128).map(|index| interval(8 * index + 1, 8));
    assert_eq!(saved(&case.trials), saved(&Vec::from_iter(whole.chain([interval(1025, 3)]))));
}

#[test]
fn an_interval_that_was_cut_short_counts() {
    let mut case = Case::default();
    case.add_interval(interval(1, 10));
    case.add_interval(Trial { cut_short: true, ..interval(2, 1) });
    assert_eq!(saved(&case.trials), saved(&[interval(1, 11)]));
}

#[test]
fn what_one_interval_lacks_is_unknown_unless_there_was_nothing_to_count() {
    let (mut first, mut next) = (interval(1, 1), interval(2, 1));
    let cpu = &mut next.hosts[0].cpu;
    (cpu.caused, cpu.own.io, cpu.own.unaccounted_ns) = (None, None, None);
    next.hosts[0].devices[0].name = "sdb".to_owned();
    first.extend(next);
    let HostCounters { cpu, devices, .. } = &first.hosts[0];
    assert_eq!((&cpu.caused, cpu.own.io, cpu.own.unaccounted_ns), (&None, None, Some(61)));
    assert_eq!(Vec::from_iter(devices.iter().map(|one| one.write_bytes)), [191, 191]);
}

#[test]
fn endless_new_programs_take_bounded_room_and_keep_their_totals() {
    let of_new_program = |number: u32| {
        let name = format!("program {number}");
        let task = TaskTime { name: name.clone(), cpu_ns: 3, ..TaskTime::default() };
        let io = OwnedIo { written_bytes: 5, ..OwnedIo::default() };
        let (owner, devices) = (Some(OwnerName::only(&name)), [("sda".to_owned(), io)].into());
        let rows = vec![OwnerCounters { owner, cpu_ns: 0, devices }];
        HostCounters {
            cpu: CpuCounters { tasks: vec![task], ..CpuCounters::default() },
            owners: Some(Owners { rows, ..Owners::default() }),
            ..HostCounters::default()
        }
    };
    let joined = (0..500).map(of_new_program).reduce(Plus::plus).unwrap();
    let (tasks, rows) = (joined.cpu.tasks, joined.owners.unwrap().rows);
    assert!(tasks.len() <= 201 && rows.len() <= 130, "{} and {}", tasks.len(), rows.len());
    assert_eq!(total(tasks.iter().map(|task| task.cpu_ns)), 1500);
    assert_eq!(total(rows.iter().map(|row| row.devices["sda"].written_bytes)), 2500);
}
