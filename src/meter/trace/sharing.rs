//! Divides work with several causes among its owners, by their claims.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use super::claims::{self, Claims};
use super::devices::Devices;
use super::layout::Counter::{
    CpuNs, Flushes, ForcedWrites, MetadataBytes, ReadBytes, Reads, Writes, WrittenBytes,
};
use super::layout::{Account, Sum, SumKey, Sums};
use super::weights::Weights;

/// Metadata and cached data are written up to half a minute after their cause.
const MEMORY: Duration = Duration::from_secs(30);
/// An account is forgotten once its lasting claims have faded to this.
const SMALLEST_WEIGHT: f64 = 1e-4;
/// Work passes through at most this many shared accounts, as from a journal to a loop device.
const MAX_DEPTH: usize = 6;

#[derive(Default)]
pub struct Sharing(HashMap<Account, History>);

/// The claims on one account from this period and earlier ones.
#[derive(Default)]
struct History {
    /// These fade with time.
    lasting: Weights,
    /// These hold until the account writes anything.
    pending_bytes: Weights,
}

impl Sharing {
    /// Returns the sums of one `period`, with the shared accounts divided. What a counted device
    /// passes on to another stays in its account, so that no owner has those bytes twice.
    pub fn divide(&mut self, mut sums: Sums, period: Duration, devices: &Devices) -> Sums {
        let mut claims = claims::of(&sums, devices);
        self.remember(&mut claims, period);

        let is_to_divide = |key: &SumKey| match (key.owner, key.through) {
            (Account::Device(device), Account::Device(_)) => !devices.is_counted(device),
            (owner, _) => owner.is_shared(),
        };
        for depth in 0..=MAX_DEPTH {
            let shared = sums.extract_if(|key, _| is_to_divide(key));
            for (account, shared) in shared.into_group_map_by(|(key, _)| key.owner) {
                let claims = claims.entry(account).or_default();
                let written_bytes = shared.iter().map(|(_, sum)| sum[WrittenBytes]).sum();
                let division =
                    self.0.entry(account).or_default().division(account, claims, written_bytes);
                let is_metadata = matches!(account, Account::Upkeep(device) if devices.holders(device).is_empty());
                for (SumKey { through, .. }, sum) in shared {
                    for (owner, mut part) in division.parts(&sum) {
                        let above_bytes = claims.certain_bytes.of(owner);
                        if is_metadata {
                            part[MetadataBytes] = part[WrittenBytes];
                        } else if above_bytes > 0.0 {
                            part[MetadataBytes] =
                                part[WrittenBytes] * claims.metadata_bytes.of(owner) / above_bytes;
                        }
                        let is_stuck = owner.is_shared() && depth == MAX_DEPTH;
                        let owner = if is_stuck { Account::Nobody } else { owner };
                        sums.entry(SumKey { owner, through }).or_default().add(&part);
                    }
                }
            }
        }
        sums
    }

    /// Drops what an owner has claimed so far.
    pub fn forget(&mut self, owner: Account) {
        for history in self.0.values_mut() {
            history.lasting.remove(owner);
            history.pending_bytes.remove(owner);
        }
    }

    fn remember(&mut self, claims: &mut HashMap<Account, Claims>, period: Duration) {
        self.0.retain(|_, history| history.lasting.whole() > SMALLEST_WEIGHT);
        claims.keys().for_each(|account| _ = self.0.entry(*account).or_default());
        for (account, history) in &mut self.0 {
            let claims = claims.entry(*account).or_default();
            history.lasting.carry_on((-period.div_duration_f64(MEMORY)).exp(), &claims.lasting);
            history.pending_bytes.carry_on(1.0, &claims.pending_bytes);
        }
    }
}

impl History {
    fn division(&mut self, account: Account, claims: &Claims, written_bytes: f64) -> Division {
        let unclaimed = Weights::only(match account {
            Account::Daemon(process) => Account::Process(process),
            _ => Account::Nobody,
        });
        let lasting = self.lasting.or(&unclaimed);
        let mut writes = claims.certain_bytes.clone();
        let left_bytes = written_bytes - writes.whole();
        let pending_bytes = left_bytes.min(self.pending_bytes.whole());
        writes.claim_like(&self.pending_bytes, pending_bytes);
        writes.claim_like(lasting, left_bytes - pending_bytes);
        if written_bytes > 0.0 {
            self.pending_bytes = Weights::default();
        }
        let writes = writes.or(lasting);
        // What a daemon does while nobody asks is its own business.
        let otherwise = if let Account::Daemon(_) = account { &unclaimed } else { writes };
        Division {
            cpu: claims.cpu.or(otherwise).clone(),
            reads: claims.read_bytes.or(lasting).clone(),
            flushes: claims.flushes.or(writes).clone(),
            writes: writes.clone(),
        }
    }
}

/// How each kind of work in one account is divided.
struct Division {
    cpu: Weights,
    reads: Weights,
    writes: Weights,
    flushes: Weights,
}

impl Division {
    fn parts(&self, sum: &Sum) -> HashMap<Account, Sum> {
        let mut parts = HashMap::<Account, Sum>::new();
        for (counters, weights) in [
            (&[CpuNs][..], &self.cpu),
            (&[Reads, ReadBytes], &self.reads),
            (&[Writes, WrittenBytes, MetadataBytes], &self.writes),
            (&[Flushes, ForcedWrites], &self.flushes),
        ] {
            for &counter in counters.iter().filter(|counter| sum[**counter] > 0.0) {
                for (owner, share) in weights.shares() {
                    parts.entry(owner).or_default()[counter] = share * sum[counter];
                }
            }
        }
        parts
    }
}

#[cfg(test)]
mod tests;
