//! Who has a part in each shared account, going by the sums of one period. The test of a rule is
//! that each owner's share comes near what it would cost alone. `docs/toll.md` states the rules.

use std::collections::HashMap;

use super::devices::Devices;
use super::layout::Counter::{
    Changes, CommitBlockBytes, Commits, CpuNs, DirtiedRuns, Flushes, ForcedWrites, MetadataBytes,
    ReadBytes, Reads, Writes, WrittenBytes,
};
use super::layout::{Account, Sum, SumKey, Sums};
use super::weights::Weights;

/// A request costs a device's driver about as much as moving this many bytes does.
const REQUEST_BYTES: f64 = 32.0 * 1024.0;
/// A flush costs about as much as this many requests.
const FLUSH_REQUESTS: f64 = 4.0;
/// Beside its changes, a commit writes a block that lists them and a block that ends it.
const COMMIT_BLOCKS: f64 = 2.0;
/// One change adds no more than this to a journal, even if it has a commit to itself.
const MOST_BYTES_OF_A_CHANGE: f64 = (1.0 + COMMIT_BLOCKS) * 4096.0;
/// A write counts as this much of a change, so that it matters only where changes are not seen.
const CHANGES_IN_A_WRITE: f64 = 0.01;
/// A run of dirty pages has up to this many bytes.
const RUN_BYTES: f64 = 1024.0 * 1024.0;

#[derive(Default)]
pub struct Claims {
    /// The bytes that each owner is known to have caused. They are settled first.
    pub certain_bytes: Weights,
    /// The part of those that was metadata.
    pub metadata_bytes: Weights,
    /// The most that changes can add to the journal's next commit. They are settled next.
    pub pending_bytes: Weights,
    /// The claims on whatever else is written, now or later.
    pub lasting: Weights,
    pub read_bytes: Weights,
    pub flushes: Weights,
    pub cpu: Weights,
}

pub fn of(sums: &Sums, devices: &Devices) -> HashMap<Account, Claims> {
    let (mut all, mut by_filesystem) = (HashMap::<_, Claims>::new(), HashMap::<_, Vec<_>>::new());
    for (&SumKey { owner, through }, sum) in sums {
        match through {
            Account::Daemon(_) if owner != through => {
                all.entry(through).or_default().add_replies(owner, sum);
            }
            Account::Device(device) => {
                if devices.holders(device).is_empty() && owner != Account::Upkeep(device) {
                    by_filesystem.entry(device).or_default().push((owner, sum));
                }
                // The threads of dm-crypt and md pass on the requests of the device above.
                let accounts = devices.with_disk(device).flat_map(|device| {
                    devices.beneath(device).map(Account::Upkeep).chain([Account::Device(device)])
                });
                for account in accounts.filter(|account| *account != owner) {
                    all.entry(account).or_default().add_requests(owner, sum);
                }
            }
            _ => {}
        }
    }
    for (device, users) in by_filesystem {
        all.insert(Account::Upkeep(device), Claims::on_journal(&users));
    }
    all
}

impl Claims {
    fn add_replies(&mut self, owner: Account, sum: &Sum) {
        self.cpu.claim(owner, sum[CpuNs]);
        self.lasting.claim(owner, sum[CpuNs]);
    }

    fn add_requests(&mut self, owner: Account, sum: &Sum) {
        let flushes = sum[Flushes] + sum[ForcedWrites];
        let requests = sum[Reads] + sum[Writes] + FLUSH_REQUESTS * flushes;
        self.cpu.claim(owner, sum[ReadBytes] + sum[WrittenBytes] + REQUEST_BYTES * requests);
        self.certain_bytes.claim(owner, sum[WrittenBytes]);
        self.metadata_bytes.claim(owner, sum[MetadataBytes]);
        self.lasting.claim(owner, sum[WrittenBytes]);
        self.read_bytes.claim(owner, sum[ReadBytes]);
        self.flushes.claim(owner, flushes);
    }

    fn on_journal(users: &[(Account, &Sum)]) -> Self {
        let in_all = |counter| users.iter().map(|(_, sum)| sum[counter]).sum::<f64>();
        let (commits, commit_block_bytes) = (in_all(Commits), in_all(CommitBlockBytes));
        let block_bytes = commit_block_bytes / commits.max(1.0);
        let (mut claims, mut sizes, mut repeated_bytes) =
            (Self::default(), Weights::default(), 0.0);
        for &(owner, sum) in users.iter().filter(|(_, sum)| sum[Changes] + sum[Commits] > 0.0) {
            let journal_bytes = if sum[Commits] > 0.0 {
                // Whoever waits for a commit pays what it would have written for them alone. That
                // is at least one changed block, even if somebody else changed it first.
                let bytes =
                    (COMMIT_BLOCKS * sum[Commits] + sum[Changes].max(sum[Commits])) * block_bytes;
                claims.certain_bytes.claim(owner, bytes);
                claims.flushes.claim(owner, sum[Commits]);
                bytes
            } else {
                // Others' commits write a file's times again and again, which alone they would not be.
                let (repeated, own) =
                    (sum[Changes].min(commits), (sum[Changes] - commits).max(0.0));
                repeated_bytes += repeated * block_bytes;
                claims.pending_bytes.claim(owner, own * MOST_BYTES_OF_A_CHANGE);
                claims.lasting.claim(owner, own);
                sum[Changes] * block_bytes
            };
            sizes.claim(owner, journal_bytes + sum[WrittenBytes].max(sum[DirtiedRuns] * RUN_BYTES));
        }
        // No one causes that alone, so it adds the same proportion to what each of them writes.
        claims.pending_bytes.claim_like(&sizes, repeated_bytes);
        users.iter().for_each(|(owner, sum)| {
            claims.lasting.claim(*owner, CHANGES_IN_A_WRITE * sum[Writes])
        });
        claims
    }
}
