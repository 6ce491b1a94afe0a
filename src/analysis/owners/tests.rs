use super::blame::Direction;
use super::*;
use crate::analysis::summarise;
use crate::analysis::testing::{record, trial};
use crate::record::Summary;

fn io(read_bytes: u64, written_bytes: u64, flushes: f64) -> OwnedIo {
    OwnedIo { read_bytes, written_bytes, metadata_bytes: written_bytes / 2, flushes, requests: 0 }
}

/// A process that used a tenth of a core.
fn row(name: &str, pid: u32, devices: &[(&str, OwnedIo)]) -> OwnerCounters {
    OwnerCounters {
        owner: Some(OwnerName { process_id: Some(pid), ..OwnerName::only(name) }),
        cpu_ns: 100_000_000,
        devices: by_name(devices),
    }
}

fn by_name(devices: &[(&str, OwnedIo)]) -> BTreeMap<String, OwnedIo> {
    devices.iter().map(|&(name, io)| (name.to_owned(), io)).collect()
}

/// One second of the machine.
fn interval(rows: Vec<OwnerCounters>, totals: &[(&str, OwnedIo)]) -> Trial {
    let mut trial = trial(1, 1, 0.0);
    trial.hosts[0].owners = Some(Owners { rows, totals: by_name(totals), lost_events: 0 });
    trial
}

fn machine(trials: Vec<Trial>) -> Case {
    Case { load: LoadKind::Machine, trials, ..Case::default() }
}

fn summary(case: &Case) -> Summary {
    summarise(case, &record(Vec::new())).unwrap()
}

fn written(rows: &[OwnerSummary]) -> Vec<(&str, u64)> {
    rows.iter().map(|row| (row.name.as_str(), row.io.device_written_bytes)).collect()
}

#[test]
fn a_request_that_ends_in_the_next_interval_keeps_its_owner() {
    let began = interval(vec![row("logger", 1, &[("sda", io(0, 4096, 1.0))])], &[]);
    let ended = interval(Vec::new(), &[("sda", io(0, 4096, 1.0))]);
    let rows = summary(&machine(vec![began, ended])).owners;
    assert_eq!(written(&rows), [("logger", 4096), ("unattributed", 0)]);
    assert_eq!((rows[0].pid, rows[0].io.flushes, rows[0].cores), (Some(1), 1.0, Some(0.05)));
}

#[test]
fn one_devices_excess_is_scaled_down_and_does_not_hide_anothers_shortfall() {
    let rows = vec![
        row("small", 1, &[("sda", io(0, 100, 2.0))]),
        row("large", 2, &[("sda", io(0, 200, 6.0)), ("sdb", io(10, 50, 1.0))]),
    ];
    let totals = [("sda", io(0, 200, 4.0)), ("sdb", io(15, 150, 3.0))];
    let rows = summary(&machine(vec![interval(rows, &totals)])).owners;
    assert_eq!(written(&rows), [("large", 133 + 50), ("small", 67), ("unattributed", 100)]);
    let others =
        |row: &OwnerSummary| (row.io.device_read_bytes, row.io.metadata_bytes, row.io.flushes);
    assert_eq!(
        Vec::from_iter(rows.iter().map(others)),
        [(10, 66 + 25, 4.0), (0, 33, 1.0), (5, 0, 2.0)]
    );
}

#[test]
fn where_the_kernel_counts_no_flushes_the_traced_ones_stand() {
    let rows = vec![row("logger", 1, &[("sda1", io(0, 10, 7.0))])];
    let trial = interval(rows, &[("sda1", io(0, 10, 0.0))]);
    assert_eq!(summary(&machine(vec![trial])).owners[0].io.flushes, 7.0);
}

#[test]
fn a_ninth_process_of_one_name_makes_them_one_row() {
    let pids_of = |processes: u32| {
        let one = |pid| {
            interval(vec![row("cc", pid, &[("sda", io(0, 1, 0.0))])], &[("sda", io(0, 1, 0.0))])
        };
        let rows = summary(&machine((1..=processes).map(one).collect())).owners;
        Vec::from_iter(rows.iter().map(|row| (row.pid.is_some(), row.io.device_written_bytes)))
    };
    assert_eq!(pids_of(8)[..8], [(true, 1); 8]);
    assert_eq!(pids_of(9), [(false, 9), (false, 0)]);
}

#[test]
fn named_devices_leave_only_their_users_with_all_their_cpu_time() {
    let idle = interval(vec![row("writer", 1, &[]), row("elsewhere", 2, &[])], &[]);
    let moved = [("sda", io(0, 8, 0.0))];
    let busy = interval(vec![row("writer", 1, &moved)], &moved);
    let rows = of_machine(&[&idle, &busy], true);
    assert_eq!(
        (written(&rows), rows[0].cores),
        (vec![("writer", 8), ("unattributed", 0)], Some(0.1))
    );
    assert_eq!(of_machine(&[&idle, &busy], false).len(), 3);
}

/// Twenty small writers, and a heavy reader of another device.
fn crowd() -> Case {
    let writer = |pid: u32| row(&format!("w{pid}"), pid, &[("sda", io(0, pid.into(), 0.0))]);
    let rows = (1..=20).map(writer).chain([row("reader", 99, &[("sdb", io(9000, 0, 0.0))])]);
    machine(vec![interval(rows.collect(), &[("sda", io(0, 250, 0.0)), ("sdb", io(9000, 0, 0.0))])])
}

#[test]
fn a_short_table_keeps_a_heavy_reader_and_still_adds_up() {
    assert_eq!(
        written(&worst(&summary(&crowd()).owners, 3)),
        [("w20", 20), ("w19", 19), ("reader", 0), ("others", 171), ("unattributed", 40)]
    );
}

#[test]
fn the_answer_names_the_worst_writer_and_then_a_heavy_reader() {
    let summary = summary(&crowd());
    let blames = blame::of(&summary).into_iter();
    let said = blames.map(|one| {
        (one.direction, one.device, &*one.owner.unwrap().name, one.share, one.bytes_per_day)
    });
    assert_eq!(
        Vec::from_iter(said),
        [
            (Direction::Writes, "sda", "w20", 0.08, 20.0 * 86_400.0),
            (Direction::Reads, "sdb", "reader", 1.0, 9000.0 * 86_400.0)
        ]
    );
}

#[test]
fn over_time_the_rest_has_all_that_the_worst_do_not() {
    let case = crowd();
    let rows = summary(&case).owners;
    let histories = over_time::of(&case, &rows, 2);
    let rates = histories.iter().map(|one| one.intervals[0]);
    let rates = rates.map(|one| {
        (one.written_bytes_per_second, one.read_bytes_per_second, (one.cores * 10.0).round())
    });
    assert_eq!(Vec::from_iter(rates), [(20.0, 0.0, 1.0), (0.0, 9000.0, 1.0), (230.0, 0.0, 19.0)]);
}

#[test]
fn lost_events_matter_only_where_bytes_have_no_owner() {
    let lost = |counted_bytes| {
        let rows = vec![row("logger", 1, &[("sda", io(0, 1000, 0.0))])];
        let mut case = machine(vec![interval(rows, &[("sda", io(0, counted_bytes, 0.0))])]);
        case.trials[0].hosts[0].owners.as_mut().unwrap().lost_events = 3;
        lost_events(&case, &summary(&case).owners)
    };
    assert_eq!((lost(1005), lost(1100)), (None, Some(3)));
}
