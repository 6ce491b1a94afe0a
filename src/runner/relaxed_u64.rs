//! A number that one thread writes and any may read.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// One writer needs no locked instruction, so each access compiles to a plain load or store.
#[derive(Debug, Default)]
pub struct RelaxedU64(AtomicU64);

impl RelaxedU64 {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    /// Leaves zero.
    #[inline(always)]
    pub fn take(&self) -> u64 {
        let value = self.get();
        self.set(0);
        value
    }

    #[inline(always)]
    pub fn add(&self, more: u64) {
        self.set(self.get() + more);
    }

    #[inline(always)]
    pub fn raise_to(&self, value: u64) {
        if value > self.get() {
            self.set(value);
        }
    }
}
