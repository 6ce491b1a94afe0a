//! Divides work with several causes among its owners. `docs/toll.md` states the rules.

use std::collections::HashMap;
use std::time::Duration;

use super::devices::Devices;
use super::layout::Counter::{
    Changes, CommitBlockBytes, Commits, CpuNs, Flushes, ForcedWrites, MetadataBytes, ReadBytes,
    Reads, Writes, WrittenBytes,
};
use super::layout::{Account, Sum, SumKey, Sums};

/// Metadata and cached data are written up to half a minute after their cause.
const MEMORY: Duration = Duration::from_secs(30);
/// Smaller claims on an account go to nobody, which bounds their number.
const SMALLEST_SHARE: f64 = 1e-4;
/// Older claims than this weight are forgotten.
const SMALLEST_WEIGHT: f64 = 1e-4;
/// A request costs a device's driver about as much as moving this many bytes does.
const REQUEST_BYTES: f64 = 32.0 * 1024.0;
/// A flush costs about as much as this many requests.
const FLUSH_REQUESTS: f64 = 4.0;
/// Beside its changes, a commit writes a block that lists them and a block that ends it.
const COMMIT_BLOCKS: f64 = 2.0;
/// A write counts as this much of a change, so that it matters only where changes are not seen.
const CHANGES_IN_A_WRITE: f64 = 0.01;
/// One change adds no more than this to a journal, even if it has a commit to itself.
const MOST_BYTES_OF_A_CHANGE: f64 = 3.0 * 4096.0;
/// Work passes through at most this many shared accounts, as from a journal to a loop device.
const MAX_DEPTH: usize = 6;

type Weights = HashMap<Account, f64>;

/// The claims on one shared account, from the sums of one period.
#[derive(Default)]
struct Claims {
    /// The bytes that each owner is known to have caused. They are settled first.
    certain_bytes: Weights,
    /// The part of those that was metadata.
    metadata_bytes: Weights,
    /// The most that changes can add to the journal's next commit. They are settled next.
    pending_bytes: Weights,
    /// The claims on whatever else is written, now or later.
    lasting: Weights,
    read_bytes: Weights,
    flushes: Weights,
    cpu: Weights,
}

#[derive(Default)]
pub struct Sharing {
    /// The lasting claims of this period and earlier ones, which fade.
    lasting: HashMap<Account, Weights>,
    /// The pending claims since each account last wrote anything.
    pending_bytes: HashMap<Account, Weights>,
}

impl Sharing {
    /// Returns the sums of one `period`, with the shared accounts divided. What a counted device
    /// passes on to another stays in its account, so that no owner has those bytes twice.
    pub fn divide(&mut self, mut sums: Sums, period: Duration, devices: &Devices) -> Sums {
        let claims = claims_in(&sums, devices);
        self.remember(&claims, period);
        // A reply's time is only a claim. The daemon's thread was charged for it.
        let replies = sums.iter_mut().filter(|(key, _)| matches!(key.through, Account::Daemon(_)));
        replies.for_each(|(_, sum)| sum[CpuNs] = 0.0);

        let is_to_divide = |key: &SumKey| match (key.owner, key.through) {
            (Account::Device(device), Account::Device(_)) => !devices.is_counted(device),
            (owner, _) => owner.is_shared(),
        };
        let (no_claims, mut have_written) = (Claims::default(), Vec::new());
        for depth in 0..=MAX_DEPTH {
            let shared = Vec::from_iter(sums.extract_if(|key, _| is_to_divide(key)));
            let mut written_bytes = Weights::new();
            for (key, sum) in &shared {
                *written_bytes.entry(key.owner).or_default() += sum[WrittenBytes];
            }
            have_written.extend(written_bytes.iter().filter(|one| *one.1 > 0.0).map(|one| *one.0));
            for (SumKey { owner: account, through }, sum) in shared {
                let claims = claims.get(&account).unwrap_or(&no_claims);
                let is_upkeep = matches!(account, Account::Upkeep(device) if devices.holders(device).is_empty());
                let parts = self.parts(account, &sum, claims, written_bytes[&account], is_upkeep);
                for (owner, part) in parts {
                    let is_stuck = owner.is_shared() && depth == MAX_DEPTH;
                    let owner = if is_stuck { Account::Nobody } else { owner };
                    sums.entry(SumKey { owner, through }).or_default().add(&part);
                }
            }
        }
        self.pending_bytes.retain(|account, _| {
            !have_written.contains(account) && self.lasting.contains_key(account)
        });
        sums
    }

    /// Drops what an owner has claimed so far.
    pub fn forget(&mut self, owner: Account) {
        let all = self.lasting.values_mut().chain(self.pending_bytes.values_mut());
        all.for_each(|weights| _ = weights.remove(&owner));
    }

    fn remember(&mut self, claims: &HashMap<Account, Claims>, period: Duration) {
        let fading = (-period.div_duration_f64(MEMORY)).exp();
        self.lasting.values_mut().flat_map(Weights::values_mut).for_each(|one| *one *= fading);
        for (account, claims) in claims {
            add_claims(self.lasting.entry(*account).or_default(), &claims.lasting);
            add_claims(self.pending_bytes.entry(*account).or_default(), &claims.pending_bytes);
        }
        self.lasting.retain(|_, weights| whole(weights) > SMALLEST_WEIGHT);
    }

    /// Divides one sum of an account that wrote `written_bytes` in all.
    fn parts(
        &self,
        account: Account,
        sum: &Sum,
        claims: &Claims,
        written_bytes: f64,
        is_upkeep: bool,
    ) -> HashMap<Account, Sum> {
        let unclaimed = match account {
            Account::Daemon(process) => Account::Process(process),
            _ => Account::Nobody,
        };
        let unclaimed = Weights::from([(unclaimed, 1.0)]);
        let lasting = self.lasting.get(&account).filter(|weights| !weights.is_empty());
        let lasting = lasting.unwrap_or(&unclaimed);

        let mut writes = claims.certain_bytes.clone();
        let mut left_bytes = written_bytes - whole(&writes);
        for pending in self.pending_bytes.get(&account).into_iter() {
            let bytes = left_bytes.min(whole(pending));
            shares(pending).for_each(|(owner, share)| claim(&mut writes, owner, share * bytes));
            left_bytes -= bytes;
        }
        shares(lasting).for_each(|(owner, share)| claim(&mut writes, owner, share * left_bytes));
        let writes = if writes.is_empty() { lasting } else { &writes };
        // What a daemon does while nobody asks is its own business.
        let cpu = if let Account::Daemon(_) = account { &unclaimed } else { writes };

        let mut parts = HashMap::<Account, Sum>::new();
        for (counters, weights, otherwise) in [
            (&[CpuNs][..], &claims.cpu, cpu),
            (&[Reads, ReadBytes], &claims.read_bytes, lasting),
            (&[Writes, WrittenBytes, MetadataBytes], writes, writes),
            (&[Flushes, ForcedWrites], &claims.flushes, writes),
        ] {
            let counters = Vec::from_iter(counters.iter().filter(|counter| sum[**counter] > 0.0));
            let weights = if weights.is_empty() { otherwise } else { weights };
            for (owner, share) in shares(weights).filter(|_| !counters.is_empty()) {
                let part = parts.entry(owner).or_default();
                counters.iter().for_each(|&&counter| part[counter] = share * sum[counter]);
            }
        }
        for (owner, part) in &mut parts {
            let above = claims.certain_bytes.get(owner).filter(|_| !is_upkeep);
            let metadata_share = above.map(|bytes| {
                claims.metadata_bytes.get(owner).map_or(0.0, |metadata| metadata / bytes)
            });
            if let Some(share) = metadata_share.or(is_upkeep.then_some(1.0)) {
                part[MetadataBytes] = share * part[WrittenBytes];
            }
        }
        parts
    }
}

fn claims_in(sums: &Sums, devices: &Devices) -> HashMap<Account, Claims> {
    let mut all = HashMap::<Account, Claims>::new();
    for (&SumKey { owner, through }, sum) in sums {
        let mut claim_on = |account: Account, how: fn(&mut Claims, Account, &Sum)| {
            if account != owner {
                how(all.entry(account).or_default(), owner, sum);
            }
        };
        match through {
            Account::Daemon(_) => claim_on(through, Claims::add_replies),
            Account::Device(device) => {
                if devices.holders(device).is_empty() {
                    claim_on(Account::Upkeep(device), Claims::add_changes);
                }
                for device in devices.with_disk(device) {
                    claim_on(Account::Device(device), Claims::add_requests);
                    // The threads of dm-crypt and md pass on the requests of the device above.
                    let beneath =
                        devices.known.iter().filter(|(_, one)| one.holders.contains(&device));
                    beneath
                        .for_each(|(one, _)| claim_on(Account::Upkeep(*one), Claims::add_requests));
                }
            }
            _ => {}
        }
    }
    all
}

impl Claims {
    fn add_replies(&mut self, owner: Account, sum: &Sum) {
        claim(&mut self.cpu, owner, sum[CpuNs]);
        claim(&mut self.lasting, owner, sum[CpuNs]);
    }

    fn add_requests(&mut self, owner: Account, sum: &Sum) {
        let flushes = sum[Flushes] + sum[ForcedWrites];
        let requests = sum[Reads] + sum[Writes] + FLUSH_REQUESTS * flushes;
        claim(&mut self.cpu, owner, sum[ReadBytes] + sum[WrittenBytes] + REQUEST_BYTES * requests);
        claim(&mut self.certain_bytes, owner, sum[WrittenBytes]);
        claim(&mut self.metadata_bytes, owner, sum[MetadataBytes]);
        claim(&mut self.lasting, owner, sum[WrittenBytes]);
        claim(&mut self.read_bytes, owner, sum[ReadBytes]);
        claim(&mut self.flushes, owner, flushes);
    }

    /// Whoever waits for a commit pays what it would have written for them alone. That is at least
    /// one changed block, even if somebody else changed it first.
    fn add_changes(&mut self, owner: Account, sum: &Sum) {
        let mut unpaid_changes = sum[Changes];
        if sum[Commits] > 0.0 {
            let blocks = COMMIT_BLOCKS + (sum[Changes] / sum[Commits]).max(1.0);
            claim(&mut self.certain_bytes, owner, blocks * sum[CommitBlockBytes]);
            claim(&mut self.flushes, owner, sum[Commits]);
            unpaid_changes = 0.0;
        }
        claim(&mut self.pending_bytes, owner, unpaid_changes * MOST_BYTES_OF_A_CHANGE);
        claim(&mut self.lasting, owner, unpaid_changes + CHANGES_IN_A_WRITE * sum[Writes]);
    }
}

fn claim(weights: &mut Weights, owner: Account, weight: f64) {
    if weight > 0.0 {
        *weights.entry(owner).or_default() += weight;
    }
}

/// Adds claims to those of earlier periods.
fn add_claims(weights: &mut Weights, more: &Weights) {
    more.iter().for_each(|(owner, weight)| claim(weights, *owner, *weight));
    let smallest = SMALLEST_SHARE * whole(weights);
    let small = weights.extract_if(|_, weight| *weight < smallest).map(|(_, weight)| weight).sum();
    claim(weights, Account::Nobody, small);
}

fn whole(weights: &Weights) -> f64 {
    weights.values().sum()
}

fn shares(weights: &Weights) -> impl Iterator<Item = (Account, f64)> {
    let whole = whole(weights);
    weights.iter().map(move |(owner, weight)| (*owner, weight / whole))
}

#[cfg(test)]
mod tests;
