//! Claims on something that is to be divided.

use std::collections::HashMap;

use super::layout::Account;

/// Smaller claims from earlier periods go to nobody, which bounds their number.
const SMALLEST_SHARE: f64 = 1e-4;

/// Every weight is above zero.
#[derive(Clone, Default)]
pub struct Weights(HashMap<Account, f64>);

impl Weights {
    pub fn only(owner: Account) -> Self {
        Self([(owner, 1.0)].into())
    }

    pub fn claim(&mut self, owner: Account, weight: f64) {
        if weight > 0.0 {
            *self.0.entry(owner).or_default() += weight;
        }
    }

    /// Adds claims that come to `amount`, in the proportions of `others`.
    pub fn claim_like(&mut self, others: &Self, amount: f64) {
        others.shares().for_each(|(owner, share)| self.claim(owner, share * amount));
    }

    /// Adds the claims of a new period to those of earlier ones, of which `kept_share` remains.
    pub fn carry_on(&mut self, kept_share: f64, more: &Self) {
        self.0.values_mut().for_each(|weight| *weight *= kept_share);
        self.claim_like(more, more.whole());
        let smallest = SMALLEST_SHARE * self.whole();
        let small =
            self.0.extract_if(|_, weight| *weight <= smallest).map(|(_, weight)| weight).sum();
        self.claim(Account::Nobody, small);
    }

    pub fn remove(&mut self, owner: Account) {
        self.0.remove(&owner);
    }

    pub fn of(&self, owner: Account) -> f64 {
        self.0.get(&owner).copied().unwrap_or(0.0)
    }

    /// Returns these claims, unless there are none.
    pub fn or<'a>(&'a self, others: &'a Self) -> &'a Self {
        if self.0.is_empty() { others } else { self }
    }

    pub fn whole(&self) -> f64 {
        self.0.values().sum()
    }

    pub fn shares(&self) -> impl Iterator<Item = (Account, f64)> {
        let whole = self.whole();
        self.0.iter().map(move |(owner, weight)| (*owner, weight / whole))
    }
}
