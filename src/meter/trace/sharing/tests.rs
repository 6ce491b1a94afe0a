use super::super::devices::Device;
use super::super::layout::Counter::{Changes, CommitBlockBytes, Commits};
use super::super::layout::{Counter, DeviceNumber};
use super::*;

const DISK: DeviceNumber = DeviceNumber(1);
const UPPER: DeviceNumber = DeviceNumber(2);
const LOGGER: Account = Account::Process(10);
const BULK: Account = Account::Process(11);
const THREAD: Account = Account::Process(12);
const BLOCK: f64 = 4096.0;
const SECOND: Duration = Duration::from_secs(1);

type Counts<'a> = &'a [(Counter, f64)];

fn sums(entries: &[(Account, Account, Counts)]) -> Sums {
    let entry = |&(owner, through, counters): &(_, _, &[(Counter, f64)])| {
        let mut sum = Sum::default();
        counters.iter().for_each(|&(counter, value)| sum[counter] = value);
        (SumKey { owner, through }, sum)
    };
    entries.iter().map(entry).collect()
}

fn of(sums: &Sums, owner: Account, through: Account, counter: Counter) -> f64 {
    sums.get(&SumKey { owner, through }).map_or(0.0, |sum| sum[counter].round())
}

#[test]
fn a_commit_is_paid_as_if_alone_and_a_block_that_it_only_repeats_by_all() {
    let (disk, journal) = (Account::Device(DISK), Account::Upkeep(DISK));
    // The neighbour is the first to change the logger's block, or else changes one of its own too.
    for (journal_blocks, neighbours_data, loggers_blocks) in
        [(60.0, 0.0, 60.0), (80.0, 20.0, 70.0), (80.0, 1e9, 60.0)]
    {
        let changes = journal_blocks - 60.0;
        let period = sums(&[
            (
                LOGGER,
                disk,
                &[(Commits, 20.0), (CommitBlockBytes, 20.0 * BLOCK), (Changes, changes)],
            ),
            (BULK, disk, &[(Changes, 20.0), (WrittenBytes, 2.0 * neighbours_data * BLOCK)]),
            (journal, disk, &[(WrittenBytes, journal_blocks * BLOCK), (Flushes, 20.0)]),
            (journal, THREAD, &[(CpuNs, journal_blocks * 1000.0)]),
        ]);
        let divided = Sharing::default().divide(period, SECOND, &Devices::default());
        assert_eq!(of(&divided, LOGGER, disk, MetadataBytes), loggers_blocks * BLOCK);
        assert_eq!(
            of(&divided, BULK, disk, MetadataBytes),
            (journal_blocks - loggers_blocks) * BLOCK
        );
        assert_eq!(of(&divided, LOGGER, disk, Flushes), 20.0);
        assert_eq!(of(&divided, LOGGER, THREAD, CpuNs), loggers_blocks * 1000.0);
    }
}

#[test]
fn a_late_commit_goes_to_the_changes_in_it_and_later_metadata_to_all_of_them() {
    let (disk, journal) = (Account::Device(DISK), Account::Upkeep(DISK));
    let (mut sharing, devices) = (Sharing::default(), Devices::default());
    let mut divide =
        |entries: &[(_, _, &[_])]| sharing.divide(sums(entries), Duration::ZERO, &devices);
    divide(&[(BULK, disk, &[(Changes, 990.0)]), (journal, disk, &[(WrittenBytes, 992.0 * BLOCK)])]);
    divide(&[(LOGGER, disk, &[(Changes, 10.0)])]);
    let commit = divide(&[(journal, disk, &[(WrittenBytes, 12.0 * BLOCK)])]);
    assert_eq!(of(&commit, LOGGER, disk, WrittenBytes), 12.0 * BLOCK);
    let checkpoint = divide(&[(journal, disk, &[(WrittenBytes, 1000.0 * BLOCK)])]);
    assert_eq!(of(&checkpoint, BULK, disk, WrittenBytes), 990.0 * BLOCK);
}

#[test]
fn the_thread_of_a_stacked_device_writes_for_the_owners_above_and_for_their_journal() {
    let (disk, upper) = (Account::Device(DISK), Account::Device(UPPER));
    let devices = Devices {
        known: [(DISK, Device { holders: vec![UPPER], ..Device::default() })].into(),
        ..Devices::default()
    };
    let period = sums(&[
        (LOGGER, upper, &[(WrittenBytes, BLOCK), (Commits, 1.0), (CommitBlockBytes, BLOCK)]),
        (BULK, upper, &[(WrittenBytes, 96.0 * BLOCK)]),
        (Account::Upkeep(UPPER), upper, &[(WrittenBytes, 3.0 * BLOCK)]),
        (Account::Upkeep(DISK), disk, &[(WrittenBytes, 100.0 * BLOCK)]),
    ]);
    let divided = Sharing::default().divide(period, SECOND, &devices);
    let blocks = |owner, counter| of(&divided, owner, disk, counter) / BLOCK;
    assert_eq!([blocks(LOGGER, WrittenBytes), blocks(LOGGER, MetadataBytes)], [4.0, 3.0]);
    assert_eq!([blocks(BULK, WrittenBytes), blocks(BULK, MetadataBytes)], [96.0, 0.0]);
}

#[test]
fn a_daemon_is_divided_by_its_replies_and_keeps_what_it_does_unasked() {
    let (daemon, mut sharing) = (Account::Daemon(12), Sharing::default());
    let busy = sums(&[
        (LOGGER, daemon, &[(CpuNs, 10.0)]),
        (BULK, daemon, &[(CpuNs, 90.0)]),
        (daemon, THREAD, &[(CpuNs, 200.0)]),
    ]);
    let divided = sharing.divide(busy, SECOND, &Devices::default());
    assert_eq!([LOGGER, BULK].map(|owner| of(&divided, owner, THREAD, CpuNs)), [20.0, 180.0]);
    let idle =
        sharing.divide(sums(&[(daemon, THREAD, &[(CpuNs, 7.0)])]), SECOND, &Devices::default());
    assert_eq!(of(&idle, THREAD, THREAD, CpuNs), 7.0);
}

#[test]
fn upkeep_that_nobody_claims_is_nobodys() {
    let disk = Account::Device(DISK);
    let period = sums(&[
        (LOGGER, Account::Device(UPPER), &[(Changes, 5.0), (Writes, 5.0)]),
        (Account::Upkeep(DISK), disk, &[(WrittenBytes, BLOCK)]),
    ]);
    let divided = Sharing::default().divide(period, SECOND, &Devices::default());
    assert_eq!(of(&divided, Account::Nobody, disk, WrittenBytes), BLOCK);
}
